"""A pipeline is part of a plan: under dpx.jit it does what it does outside."""

import numpy as np
import pytest

import dpx
import dpx.pipeline as pl
import dpx.tensor as dpt
from dpx.compiler.target import TARGETS
from dpx.pipeline import Func, Input, Param, Pipeline, PipelineError, Var

x, y, xo, yo, xi, yi = map(Var, "x y xo yo xi yi".split())
DATA = np.random.default_rng(0).integers(-99, 99, (21, 13)).astype(np.int32)


def blur(image, gain=1):
    source, across, down = pl.repeat_edge(image), Func("across"), Func("down")
    across[x, y] = source[x - 1, y] + source[x + 1, y]
    down[x, y] = gain * (across[x, y - 1] + across[x, y + 1])
    across.compute_root()
    return down


def numpy_blur(a):
    a = np.pad(a, 1, mode="edge")
    return a[:-2, :-2] + a[2:, :-2] + a[:-2, 2:] + a[2:, 2:]


def between_fused_kernels(a, k):
    doubled = a * 2 + 1
    result = blur(Input(doubled), Param(np.int32, k)).realize(a.shape)
    doubled -= 5  # after the pipeline has read it
    return (result * 3 - doubled,)


def in_place_on_views(a, k):
    inner = a[::-2, 1:]
    inner[...] = blur(Input(inner)).realize(inner.shape) % 50
    a += k
    result = blur(Input(a.T)).realize(a.T.shape)
    result[0] = 7
    return (result,)


def changed_between_runs(a, k):
    image, gain = Input(a), Param(np.int32, 2)
    func = blur(image, gain)
    first = func.realize(a.shape)
    image.set(first)
    gain.set(k)
    func.gpu_tile(x, y, xo, yo, xi, yi, 4, 4)
    return first, func.realize(a.shape)


def with_an_output_that_reads_another(a, k):
    shift, first, second = Param(np.int32, k), Func(), Func()
    first[x] = pl.repeat_edge(Input(a[:, 0]))[x]
    second[x] = first[x - shift] + first[x + 9]
    one, two = Pipeline([first, second]).realize([(4,), (6,)])
    return one + two[:4], one


@pytest.mark.parametrize(
    "function",
    [
        between_fused_kernels,
        in_place_on_views,
        changed_between_runs,
        with_an_output_that_reads_another,
    ],
)
def test_jit_does_what_the_function_does(function, any_queue):
    def outcome(run):
        a = dpt.asarray(DATA, sycl_queue=any_queue)
        results = [run(a, k) for k in (2, 3, 2)]
        return [(r.tolist(), r.strides) for arrays in [*results, [a]] for r in arrays]

    assert outcome(dpx.jit(function)) == outcome(function)


def test_it_is_one_plan_with_the_kernels_around_it():
    function, a = dpx.jit(between_fused_kernels), dpt.asarray(DATA)
    for target in (None, *TARGETS):
        kernels = function.lower(a, 2, target=target).kernels
        assert [k.name == "pipeline" for k in kernels] == [False, True, True, False]
        alone = Pipeline(blur(Input(a), Param(np.int32, 2))).sources(a.shape, target=target)
        assert [k.source for k in kernels[1:3]] == alone
    expected = 6 * numpy_blur(DATA * 2 + 1) - (DATA * 2 - 4)
    np.testing.assert_array_equal(dpx.jit(between_fused_kernels)(DATA, 2)[0], expected)


def test_a_captured_input_is_read_on_each_call_in_order_with_writes():
    state = dpt.asarray(DATA)
    func, expected = blur(Input(state)), DATA

    @dpx.jit
    def step(a):
        a += 1
        a[...] = func.realize(a.shape) % 17

    for _ in range(3):
        step(state)
        expected = numpy_blur(expected + 1) % 17
        np.testing.assert_array_equal(dpt.asnumpy(state), expected)


def test_errors_are_raised_by_the_call_itself():
    def function(a):
        func = Func()
        func[x] = Input(a)[x + 1]
        with pytest.raises(PipelineError, match="from 1 to 4"):
            func.realize(4)
        return func.realize(3)

    assert dpx.jit(function)(dpt.arange(4)).tolist() == [1, 2, 3]


def test_the_state_changes_with_all_that_a_run_depends_on():
    image, gain = Input(DATA), Param(np.float32, 0.0)
    func = blur(image, gain)
    for change in [
        lambda: gain.set(-0.0),
        lambda: gain.set(np.nan),
        lambda: image.set(DATA.copy()),
        lambda: func.split(x, xo, xi, 4),
        lambda: func.__setitem__((x, y), func[x, y] + 1),
    ]:
        before = func._state()
        assert func._state() == before
        change()
        assert func._state() != before
    before, array = func._state(), image._array
    image.set(DATA)
    image.set(array)
    assert func._state() == before
