"""Operations that call a function of the user's, eagerly and as a step of a jit plan."""

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt

BOTH_WAYS = pytest.mark.parametrize("wrap", [lambda f: f, dpx.jit], ids=["eager", "jit"])
SOURCE = """
kernel void slow_scale(global const int *x, global int *out, int factor, int rounds) {
    size_t i = get_global_id(0);
    uint noise = i + 1;
    for (int k = 0; k < rounds; ++k) noise = noise * 1664525 + 1013904223 | 1;
    out[i] = x[i] * factor + (noise == 0);
}
"""


def like_first(x, *others, **parameters):
    return x.shape, x.dtype


def no_result(*arrays, **parameters):
    return None


@pytest.fixture(scope="module")
def scaled(queue):
    """An operation whose kernel dpx knows nothing of, as that of a library call."""
    kernel = dpx.program.create_program_from_source(queue, SOURCE).get_sycl_kernel("slow_scale")

    def untracked(x):
        interface = x.__sycl_usm_array_interface__ | {"syclobj": dpx.SyclQueue(x.sycl_device)}
        interface["data"] = (interface["data"][0], False)
        return type("Foreign", (), {"__sycl_usm_array_interface__": interface})()

    def call(x, out, factor):
        arguments = [untracked(x), untracked(out), np.int32(factor), np.int32(100_000)]
        x.sycl_queue.submit_async(kernel, arguments, [x.size])

    return dpt.operation("test.scaled", like_first, call=call)


@BOTH_WAYS
def test_the_call_is_ordered_with_the_kernels_around_it(wrap, scaled, any_queue):
    program = wrap(lambda x: scaled(scaled(x + 1, factor=3) - 2, factor=5) + 7)
    for start in range(3):
        x = dpt.arange(start, start + 256, dtype="int32", sycl_queue=any_queue)
        assert np.array_equal(program(x), ((np.arange(start, start + 256) + 1) * 3 - 2) * 5 + 7)


@BOTH_WAYS
def test_each_run_calls_with_real_arrays_and_the_parameters(wrap):
    seen = []

    def call(x, low, high, *, margin):
        seen.append((type(x), x.flags.writable, x.strides, low.flags.writable, margin))
        low[...], high[...] = x - margin, x + margin

    bounds = dpt.operation("test.bounds", lambda x, margin: [(x.shape, x.dtype)] * 2, call=call)
    program = wrap(lambda x: bounds((2 * x)[::-2], margin=1))
    for _ in range(3):
        low, high = program(dpt.arange(5))
        assert (low.tolist(), high.tolist()) == ([7, 3, -1], [9, 5, 1])
    assert seen == [(dpt.usm_ndarray, False, (-2,), True, 1)] * 3


def test_equal_and_unused_calls_all_happen():
    count = iter(range(100))
    draw = dpt.operation("test.draw", like_first, call=lambda x, out: out.fill(next(count)))
    program = dpx.jit(lambda x: (draw(x), draw(x) + 10 * draw(x))[1])
    assert [program(dpt.arange(1)).item() for _ in range(2)] == [21, 54]


@BOTH_WAYS
def test_written_inputs(wrap):
    def swap(a, b):
        a[...], b[...] = b.copy(), a.copy()

    swapped = dpt.operation("test.swap", no_result, call=swap, writes=(0, 1))

    @wrap
    def program(x):
        before, y = x * 1, x + 10
        swapped(x[:2], y[2:])
        swapped(x[:2], x[2:])
        return before, y, x * 1

    x = dpt.arange(4)
    assert [a.tolist() for a in program(x)] == [[0, 1, 2, 3], [10, 11, 0, 1], [2, 3, 12, 13]]
    assert x.tolist() == [2, 3, 12, 13]


def test_numpy_and_captured_arrays_are_written_under_jit():
    doubled = dpt.operation("test.double", no_result, call=lambda x: x.__imul__(2), writes=0)
    w, a = dpt.ones(2, dtype="int32"), np.ones(2, np.int32)

    @dpx.jit
    def step(a):
        doubled(w)
        doubled(a)
        return a * w

    assert [int(step(a)[0]) for _ in range(3)] == [4, 16, 64]
    assert (a.tolist(), w.tolist()) == ([8, 8], [8, 8])


def test_a_list_parameter_is_not_kept():
    filled = dpt.operation("test.fill", like_first, call=lambda x, out, row: out.fill(row[0]))
    x, row = dpt.arange(2), [1]
    assert filled(x, row=row, out=x) is x
    row[0] = 2
    assert filled(x, row=[1], out=x).tolist() == [1, 1]


@BOTH_WAYS
def test_an_error_in_the_call_leaves_later_destinations_alone(wrap):
    failing = dpt.operation("test.fail", no_result, call=lambda x: 1 / 0)

    def program(x, y):
        x += 1
        failing(x)
        y += 1

    x, y = dpt.zeros(2), dpt.zeros(2)
    with pytest.raises(ZeroDivisionError):
        wrap(program)(x, y)
    assert (x.tolist(), y.tolist()) == ([1, 1], [0, 0])


def test_mistakes_are_named():
    x = dpt.arange(3)
    with pytest.raises(ValueError, match="read-only"):
        dpt.operation("test.undeclared", no_result, call=lambda a: a.fill(9))(x)
    with pytest.raises(TypeError, match=r"test\.lost returned a new array"):
        dpt.operation("test.lost", like_first, call=lambda a, out: a + 1)(x)
    cleared = dpt.operation("test.clear", no_result, call=lambda a: a.fill(0), writes=0)
    with pytest.raises(TypeError, match="must be a dpx array, not a ndarray"):
        cleared(np.arange(3))
    with pytest.raises(TypeError, match="got 0 arrays"):
        cleared()
    with pytest.raises(ValueError, match="read-only"):
        cleared(dpt.broadcast_to(x, (2, 3)))
    with pytest.raises(TypeError, match="there is no call"):
        dpt.operation("test.ruled", like_first, writes=0)
    assert x.tolist() == [0, 1, 2]
