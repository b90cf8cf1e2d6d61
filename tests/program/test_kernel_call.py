"""Calling a SyclKernel, directly and under dpx.jit."""

import ctypes

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt
from dpx.tensor import _kernel_call

SOURCE = """
typedef struct { int low, high; } Pair;
kernel void axpy(float a, global const float *x, global float *y) {
    y[get_global_id(0)] += a * x[get_global_id(0)];
}
kernel void coordinates(global int *out) {
    out[get_global_id(1) * get_global_size(0) + get_global_id(0)] =
        100 * get_local_size(0) + 10 * get_global_id(1) + get_global_id(0);
}
kernel void reverse(global int *x, local int *tile) {
    tile[get_local_id(0)] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    x[get_global_id(0)] = tile[get_local_size(0) - 1 - get_local_id(0)];
}
kernel void widen(global Pair *pairs, Pair by) {
    pairs[get_global_id(0)].low -= by.low;
    pairs[get_global_id(0)].high += by.high;
}
"""


@pytest.fixture(scope="module")
def program(queue):
    return dpx.program.create_program_from_source(queue, SOURCE)


@pytest.fixture(scope="module")
def axpy(program):
    return program.get_sycl_kernel("axpy")


@pytest.fixture(params=["0", "1"], ids=["in-place", "copied"])
def both_ways(request, monkeypatch):
    monkeypatch.setenv("DPX_COPY_NUMPY", request.param)


def test_a_call_is_ordered_with_array_work(axpy, any_queue):
    x = dpt.arange(1000, dtype="float32", sycl_queue=any_queue)
    y = x + 1
    axpy(x.size, 2, x, y)
    assert np.array_equal(y + 1, 3 * np.arange(1000) + 2)


@pytest.mark.usefixtures("both_ways")
@pytest.mark.parametrize("dtype", ["<f4", ">f4"])
def test_numpy_arrays_are_read_and_written(axpy, dtype):
    x, y = np.arange(6).astype(dtype), np.ones((2, 3), dtype)
    x.flags.writeable = False
    axpy(6, 2.0, x, y)
    assert y.tolist() == [[1, 3, 5], [7, 9, 11]]
    axpy(6, 1.0, y, y)
    axpy(6, -1.0, dpt.arange(6, dtype="float32"), y)
    assert y.tolist() == [[2, 5, 8], [11, 14, 17]]


@pytest.mark.usefixtures("both_ways")
def test_structs_go_by_pointer_and_by_value(program):
    pairs = np.array([(1, 2), (3, 4)], "i4,i4")
    program.get_sycl_kernel("widen")(2, pairs, np.int32([10, 100]))
    assert pairs.tolist() == [(-9, 102), (-7, 104)]


def test_the_last_axis_of_a_range_is_the_fastest(program):
    out = np.zeros((2, 4), np.int32)
    program.get_sycl_kernel("coordinates")(out.shape, out, local_size=(1, 2))
    assert out.tolist() == [[200, 201, 202, 203], [210, 211, 212, 213]]


@pytest.mark.usefixtures("both_ways")
def test_bad_arguments_change_nothing(axpy):
    x, y = np.ones(4, np.float32), np.ones(4, np.float32)
    frozen = np.frombuffer(bytes(16), np.float32)
    for error, message, args in [
        (TypeError, "takes 3 arguments", (x, y)),
        (TypeError, "argument 1 .* float32", (1, x.astype("int32"), y)),
        (TypeError, "argument 1 .* list", (1, [1.0, 2.0], y)),
        (TypeError, "mask", (1, np.ma.array(x), y)),
        (ValueError, "argument 2 .* read-only", (1, x, frozen)),
        (ValueError, "argument 1 .* C-contiguous", (1, x[::2], y)),
        (ValueError, "argument 1 .* C-contiguous", (1, dpt.asarray(x)[::-1], y)),
        (ValueError, "overlaps", (1, y[1:], y[:3])),
    ]:
        with pytest.raises(error, match=message):
            axpy(2, *args)
    assert x.tolist() == y.tolist() == [1] * 4


@pytest.mark.usefixtures("both_ways")
@pytest.mark.parametrize("convert", [np.asarray, dpt.asarray])
def test_a_call_is_a_step_of_a_jit_function(axpy, convert):
    @dpx.jit
    def function(a, n, x, total):
        y = x + 1
        axpy(n, a, x * 2, y)
        axpy(x.size, x.max(), y, total)
        return y - 1

    for a, n in (1.0, 4), (10.0, 2):
        x, total = np.arange(4, dtype=np.float32), convert(np.zeros(4, np.float32))
        expected = x + 2 * a * x * (x < n)
        assert function(a, n, convert(x), total).tolist() == expected.tolist()
        assert total.tolist() == (3 * (expected + 1)).tolist()


def test_under_jit_a_kernel_writes_a_view_and_takes_constants(program, axpy):
    reverse, table = program.get_sycl_kernel("reverse"), np.float32([1, 2])

    @dpx.jit
    def function(x):
        before = x + 0
        reverse([4], x[1], dpx.LocalAccessor("i4", [2]), local_size=[2])
        y = dpt.zeros(2, dtype="float32")
        axpy(2, ctypes.c_float(3), table, y)
        return before, y

    x = dpt.reshape(dpt.arange(8, dtype="int32"), (2, 4))
    before, y = function(x)
    assert x.tolist() == [[0, 1, 2, 3], [5, 4, 7, 6]]
    assert before.tolist() == [[0, 1, 2, 3], [4, 5, 6, 7]]
    assert y.tolist() == [3, 6]


@pytest.mark.parametrize("make", [lambda: dpx.LocalAccessor("i4", [4]), lambda: None])
def test_a_launch_with_local_memory_is_replayed(program, make):
    reverse = program.get_sycl_kernel("reverse")

    @dpx.jit(strict=True)
    def function(x, tile):
        reverse([4], x, tile or dpx.WorkGroupMemory("i4", 4), local_size=[4])
        reverse([4], x, dpx.LocalAccessor("i4", [2]), local_size=[2])

    for _ in range(3):
        function(x := dpt.arange(4, dtype="int32"), make())
        assert x.tolist() == [2, 3, 0, 1]
    assert "is replayed" in str(function.explain(x, make()))


def test_a_live_call_plans_equal_launches_once(program, monkeypatch):
    reverse, planned = program.get_sycl_kernel("reverse"), []
    record = _kernel_call.native_call
    monkeypatch.setattr(
        _kernel_call, "native_call", lambda *a, **k: planned.append(a) or record(*a, **k)
    )

    @dpx.jit
    def function(x):
        if x[0] >= 0:
            reverse([4], x, dpx.LocalAccessor("i4", [4]), local_size=[4])

    x, counts = dpt.arange(4, dtype="int32"), []
    for _ in range(5):
        function(x)
        counts.append(len(planned))
    assert x.tolist() == [3, 2, 1, 0]
    assert 0 < counts[1] == counts[-1]


@pytest.mark.parametrize(
    "passed",
    [
        lambda by: by[0],
        lambda by: dpx.RawKernelArg(by),
        lambda by: (ctypes.c_int * 2).from_buffer(by),
    ],
    ids=["void", "raw", "ctypes"],
)
def test_under_jit_each_launch_gets_its_own_struct(program, passed):
    widen, by = program.get_sycl_kernel("widen"), np.zeros(1, "i4,i4")

    @dpx.jit
    def function(x, by):
        widen(1, x, by)

    on_device = dpt.zeros(8, dtype="uint8")
    for step in (1, 10, 1):
        by[0] = step, 2 * step
        function(on_device, passed(by))
    assert dpt.asnumpy(on_device).view(np.int32).tolist() == [-12, 24]


def test_a_call_needs_no_other_import(run_with_kernels):
    run_with_kernels(
        """
        import sys
        kernel = dpx.program.create_program_from_source(
            queue, "kernel void k(global int *x) { x[get_global_id(0)] = 7; }"
        ).get_sycl_kernel("k")
        assert "dpx.tensor" not in sys.modules
        kernel(2, x := np.zeros(3, np.int32))
        assert x.tolist() == [7, 7, 0]
        """
    )
