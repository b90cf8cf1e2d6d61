"""A jit function pickles wherever the plain one does, and keeps none of its arguments."""

import gc
import pickle
import types
import weakref

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt


class Holder:
    def __init__(self, array):
        self.array = array

    @dpx.jit
    def doubled(self):
        return self.array * 2

    @dpx.jit
    def double(self):
        self.array = self.array * 2


@pytest.mark.parametrize("make", [np.ones, dpt.ones])
@pytest.mark.parametrize(
    "call",
    [
        lambda holder: holder.doubled(),
        lambda holder: holder.double(),
        dpx.jit(lambda holder: holder.doubled() + 1),
        lambda holder, f=dpx.jit(lambda g: g() + 1): f(lambda: holder.array),  # noqa: B008
        lambda holder, f=dpx.jit(lambda x: x[0][1:] * float(x[0][0])): f([holder.array]),  # noqa: B008
    ],
)
def test_no_argument_is_kept(make, call, numpy_memory, has_source):
    gc.disable()
    try:
        for _ in range(2):
            holder = Holder(make(4, "float32"))
            references = [weakref.ref(holder), weakref.ref(holder.array)]
            call(holder)
            dpx.get_device_cached_queue().wait()
            del holder
            assert [reference() for reference in references] == [None, None]
    finally:
        gc.enable()


def halved_while_large(x):
    steps = 0
    while 1 < x.max() < 99:
        x[:] = np.sort(x) / 2
        steps += 1
    return x + steps


def grown_in_a_live_call(x):
    total = x * float(x[0])
    for i in range(300):
        total = total + x[i % 4]
    return total


@pytest.mark.parametrize("make", [np.full, dpt.full])
@pytest.mark.parametrize(
    "function",
    [dpx.jit(halved_while_large), dpx.jit(grown_in_a_live_call), lambda x: np.block([x])],
)
def test_arrays_are_freed_without_the_cycle_collector(make, function, numpy_memory):
    gc.disable()
    try:
        for _ in range(2):
            x = make(4, 9, "float32")
            references = [weakref.ref(x), weakref.ref(function(x))]
            dpx.get_device_cached_queue().wait()
            del x
            assert [reference() for reference in references] == [None, None]
    finally:
        gc.enable()


def test_new_objects_of_one_class_share_a_plan(traces):
    f = dpx.jit(lambda box: box.array + 1)
    assert [f(types.SimpleNamespace(array=np.arange(k, k + 1)))[0] for k in range(3)] == [1, 2, 3]
    assert len(traces) == 1


def test_pickles(run_script):
    assert pickle.loads(pickle.dumps(dpx.jit(np.negative)))(np.int32([1])) == -1
    script = """
        import multiprocessing, pickle
        import numpy as np, dpx

        @dpx.jit
        def twice(x):
            return 2 * x

        def plain(x):
            return 3 * x

        class Model:
            @dpx.jit(strict=True)
            def apply(self, x):
                return 4 * x

        if __name__ == "__main__":
            assert pickle.loads(pickle.dumps(twice)) is twice
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                for f in twice, dpx.jit(plain), Model().apply:
                    print(*pool.map(f, [np.arange(3)]))
    """
    assert run_script(script).stdout.split("\n")[:3] == ["[0 2 4]", "[0 3 6]", "[0 4 8]"]


def test_a_pickle_of_the_first_release():
    stored = b"cdpx.tracing._jit\nJit\n(cnumpy\nnegative\nNI00\ntR."
    assert pickle.loads(stored)(np.int32([1])) == -1
