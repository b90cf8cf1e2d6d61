"""A launch is a step of a plan: under dpx.jit it does what it does outside."""

import sys

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt
from dpx import block
from dpx.compiler.target import TARGETS

ROW = block.BlockedLayout([2], [8], [2], [0])


@block.kernel
def axpy(x, y, a, n, step=1, layout=ROW):
    i = block.program_id(0) * 32 + block.arange(0, 32, layout)
    block.store(y, i, a * block.load(x, i * step, i < n) + block.load(y, i, i < n), i < n)


@block.kernel
def swap_and_reverse(x, y):
    i = block.arange(0, 32, ROW)
    a, b = block.load(x, i), block.load(y, i)
    block.store(x, 31 - i, b)
    block.store(y, 31 - i, a + block.load(x, i))


def between_fused_kernels(x, y, a):
    before = y * 2 + 1  # reads what the launch then changes
    axpy[-(-y.size // 32)](dpt.abs(x - 9) * 3, y, a, y.size)
    y -= 1
    return before + y * y, before


def on_views_of_temporaries(x, y, a):
    source, out = x * 2, y + 1
    axpy[1](source[::-2], out[3:], a + 1, 20, step=-2)
    return out, source


def on_overlapping_views(x, y, a):
    swap_and_reverse[1](x[:32], x[5:37])
    total = x + y
    swap_and_reverse[1](total, total)
    return (total,)


def on_equal_temporaries(x, y, a):
    first, second = x + 1, x + 1
    swap_and_reverse[1](first, y)
    return (first * second,)


def on_a_copy(x, y, a):
    kept = x.copy()
    for _ in range(3):
        axpy[2](y, x, a, x.size)
    return (kept - x,)


@pytest.mark.parametrize("overlap", [False, True])
@pytest.mark.parametrize(
    "function",
    [
        between_fused_kernels,
        on_views_of_temporaries,
        on_overlapping_views,
        on_equal_temporaries,
        on_a_copy,
    ],
)
def test_jit_does_what_the_function_does(function, overlap, any_queue):
    def outcome(run):
        x, y = (dpt.arange(k, k + 50, dtype="i4", sycl_queue=any_queue) for k in (0, 7))
        results = [run(x, x if overlap else y, a) for a in (2, 3, -1)]
        return [array.tolist() for arrays in [*results, (x, y)] for array in arrays]

    assert outcome(dpx.jit(function)) == outcome(function)


def test_it_is_one_plan_with_the_kernels_around_it():
    x, y = dpt.arange(50, dtype="i4"), dpt.ones(50, dtype="i4")
    function = dpx.jit(between_fused_kernels)
    for target in (None, *TARGETS):
        lowered = function.lower(x, y, 2, target=target)
        names = [kernel.name for kernel in lowered.kernels]
        assert names.count("block") == 1 and 0 < names.index("block") < len(names) - 1 <= 4
    assert "axpy(" in str(lowered.graph) and y.tolist() == [1] * 50
    after = 2 * abs(np.arange(50) - 9) * 3
    assert function(x, y, 2)[0].tolist() == (3 + after * after).tolist()


def test_captured_arrays_are_read_and_written_on_each_call():
    w, ones = dpt.ones(4, dtype="f4"), dpt.ones(4, dtype="f4")

    @dpx.jit
    def step(a):
        axpy[1](ones, w, 1.0, 4)
        return a * w

    assert [float(step(dpt.ones(4, dtype="f4"))[0]) for _ in range(3)] == [2, 3, 4]
    ones *= 10
    assert step(w).tolist() == [14 * 14] * 4


def test_numpy_arguments_are_written_back():
    y = np.ones(40, "f4")
    dpx.jit(lambda x, y: axpy[2](x, y, 2.0, 40))(np.arange(40, dtype="f4"), y)
    np.testing.assert_array_equal(y, 2 * np.arange(40) + 1)


def test_a_misaligned_array_stays_so_after_it_is_written():
    def twice(x):
        x += 1
        axpy[1](x, x, 2.0, 30)

    x, function = dpt.ones(40, dtype="f4"), dpx.jit(twice)
    sources = [function.lower(v, target="intel-gpu").kernels[-1].source for v in (x, x[1:])]
    assert ["vload" in source for source in sources] == [True, False]


def test_debug_mode_raises_on_each_call_before_what_follows():
    checked = block.kernel(debug=True)(axpy.__wrapped__)

    @dpx.jit
    def function(x, y, n):
        checked[1](x, y, 1, n)
        x[:] = 0

    for n in 4, 5, 5, 3:
        x, y = dpt.ones(4, dtype="i4"), dpt.ones(8, dtype="i4")
        if n > 4:
            with pytest.raises(IndexError, match=r"offset 4 is outside x, which spans \[0, 4\)"):
                function(x, y, n)
        else:
            function(x, y, n)
        assert x.tolist() == [int(n > 4)] * 4


def test_the_function_may_run_array_code_while_it_is_traced():
    table = dpt.arange(5)
    kernel = block.kernel(lambda out: block.store(out, 0, int(dpt.sum(table))))
    for launch in kernel[1], dpx.jit(lambda out: block.kernel(kernel.__wrapped__)[1](out)):
        launch(out := dpt.zeros(1, dtype="i4"))
        assert out.tolist() == [10]


def test_a_warm_launch_runs_no_python():
    x, y, called = dpt.ones(8, dtype="f4"), dpt.ones(8, dtype="f4"), []
    for profiler in None, lambda frame, event, _: event == "call" and called.append(frame.f_code):
        sys.setprofile(profiler)
        try:
            axpy[1](x, y, 2.0, n=8)
        finally:
            sys.setprofile(None)
    assert called == [] and y.tolist() == [5] * 8
