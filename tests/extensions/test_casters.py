"""The pybind11 and nanobind casters: what they accept, decline and return."""

import gc
import sys

import numpy as np
import pytest

import dpx
import dpx.memory
import dpx.program
import dpx.tensor as dpt


def test_sycl_objects_convert_both_ways(probe):
    queue = dpx.SyclQueue(property="in_order")
    for value in (queue, queue.sycl_device, queue.sycl_context):
        back = probe.same(value)
        assert type(back) is type(value)
        assert back == value
    assert probe.in_order(queue)
    assert not probe.in_order(probe.new_queue(queue))
    assert probe.devices_of([queue, queue]) == [queue.sycl_device] * 2
    event = probe.same(queue.submit_barrier())
    event.wait()
    assert event.execution_status is dpx.event_status_type.complete


def test_a_kernel_converts_both_ways_and_still_runs(probe):
    queue = dpx.SyclQueue()
    if queue.sycl_device.backend.name == "cuda":
        pytest.skip("a CUDA kernel is not a sycl::kernel")
    source = "kernel void put(global int *x, int v) { x[get_global_id(0)] = v; }"
    kernel = dpx.program.create_program_from_source(queue, source).get_sycl_kernel("put")
    assert probe.kernel_arguments(kernel) == 2
    x = dpt.asarray(np.zeros(3, np.int32), sycl_queue=queue)
    queue.submit(probe.same(kernel), [x, np.int32(7)], [3])
    assert dpt.asnumpy(x).tolist() == [7, 7, 7]


def test_overloads_are_chosen_by_type_and_dtype(probe, host_route):
    assert probe.same(3) == "int"
    for value in (dpt.asarray([1]), np.ones(2), dpx.memory.MemoryUSMDevice(8)):
        assert probe.same(value) is value
    for dtype in ("float32", "int64"):
        for x in (np.ones(2, dtype), dpt.asarray(np.ones(2, dtype))):
            assert probe.dtype_name(x, 1.0) == dtype
            assert probe.dtype_name(x, np.float32(1)) == dtype  # needs the converting pass
    assert probe.dtype_name(np.ones(2, np.longlong), 1.0) == "int64"


@pytest.mark.parametrize("value", [None, "cpu", 1.5, [1], dpx.SyclQueue, np.array(["a"])], ids=repr)
def test_other_types_are_declined_and_the_error_names_real_types(probe, value):
    with pytest.raises(TypeError) as raised:
        probe.same(value)
    for name in ("dpx.SyclQueue", "dpx.SyclEvent", "dpx.program.SyclKernel", "usm_ndarray"):
        assert name in str(raised.value)
    assert "sycl::" not in str(raised.value)


def test_a_wrong_dtype_is_named(probe):
    x = dpt.asarray(np.ones(2, np.int32))
    with pytest.raises(TypeError, match=r'usm_ndarray, numpy.int64, "writable"'):
        probe.increment(x.sycl_queue, x, x, 0)
    with pytest.raises(TypeError, match="expected an array of float32, got one of int32"):
        probe.explicit_view(x)
    with pytest.raises(TypeError, match="expected an array of float32, got list"):
        probe.explicit_view([1.0])


def test_a_read_only_array_is_read_but_not_written(probe, host_route):
    queue = dpx.SyclQueue()
    host = np.arange(6)
    host.flags.writeable = False
    for source in (host[5::-2], probe.wrapped_backwards_readonly(queue)[:]):
        out = np.zeros(3, np.int64)
        probe.increment(queue, source, out, 0)
        assert out.tolist() == [6, 4, 2]
        with pytest.raises(ValueError, match="read-only"):
            probe.increment(queue, out, source, 0)
        assert np.asarray(source).tolist() == [5, 3, 1]


def test_a_masked_array_is_refused(probe):
    masked = np.ma.array([1, 2], mask=[False, True])
    with pytest.raises(TypeError, match="masked array would lose its mask"):
        probe.increment(dpx.SyclQueue(), masked, np.zeros(2, np.int64), 0)
    with pytest.raises(TypeError, match="masked array would lose its mask"):
        probe.explicit_view(masked.astype(np.float32))


def test_type_numbers_are_numpys(probe):
    assert probe.typenums() == [np.dtype(code).num for code in "?bBhHiIlLlefdFD"]


@pytest.mark.parametrize("library", [np, dpt], ids=["numpy", "dpx"])
def test_layouts(probe, library, host_route):
    x = library.asarray(np.arange(24, dtype=np.int16).reshape(4, 6))
    assert probe.layout(x) == ([4, 6], [6, 1], True, False)
    assert probe.layout(x.T) == ([6, 4], [1, 6], False, True)
    assert probe.layout(x[::-2, 1::2]) == ([2, 3], [-12, 2], False, False)
    assert probe.layout(x[1:2]) == ([1, 6], [6, 1], True, True)
    assert probe.layout(x[1, 2, ...]) == ([], [], True, True)
    assert probe.extent(x, -1) == 6
    with pytest.raises(IndexError, match="axis 2 is out of bounds"):
        probe.extent(x, 2)


def test_the_offset_applies_once(probe):
    x = dpt.asarray(np.arange(10))
    assert probe.address(x[5:]) == probe.address(x) + 40
    assert probe.address(x[5:][2:]) == probe.address(x) + 56
    assert probe.address(x[5:].view(np.int32)[1:]) == probe.address(x) + 44


def test_sycl_exceptions_become_dpx_errors(probe):
    with pytest.raises(dpx.SyclError, match="probe failure") as raised:
        probe.fail(dpx.SyclQueue())
    assert raised.value.code == 8  # sycl::errc::invalid


@pytest.mark.parametrize(("kind", "name"), [(0, "host"), (1, "device"), (2, "shared")])
def test_new_arrays(probe, kind, name):
    queue = dpx.SyclQueue()
    for shape in [(), (0,), (2, 3)]:
        x = probe.empty(queue, shape, kind)
        assert type(x) is dpt.usm_ndarray
        assert (x.shape, x.dtype, x.usm_type, x.sycl_queue) == (shape, np.int64, name, queue)


@pytest.mark.parametrize(
    ("shape", "kind", "message"),
    [([-1], 1, "negative"), ([2**40] * 2, 1, "size"), ([1] * 65, 1, "64"), ([1], 3, "DPX_USM")],
)
def test_impossible_new_arrays(probe, shape, kind, message):
    with pytest.raises(ValueError, match=message):
        probe.empty(dpx.SyclQueue(), shape, kind)


def test_memory(probe):
    block = probe.allocate(dpx.SyclQueue(), 5)
    assert type(block) is dpx.memory.MemoryUSMShared
    probe.set_bytes(block, 7)
    assert bytes(block.copy_to_host()) == b"\7" * 5
    with pytest.raises(TypeError):
        probe.set_bytes(dpt.asarray([1]), 7)


def test_a_wrapped_pointer_is_freed_after_its_last_view(probe):
    queue = dpx.SyclQueue()
    gc.collect()
    before = probe.live_blocks()
    row = probe.wrapped(queue)[1]
    assert probe.live_blocks() == before + 1
    assert dpt.asnumpy(row).tolist() == [3, 4, 5]
    del row
    queue.wait()
    assert probe.live_blocks() == before


def test_calls_leak_no_references(probe, host_route):
    queue = dpx.SyclQueue()
    values = [queue, dpt.asarray([1], sycl_queue=queue), np.ones(1, np.int64)]
    before = [sys.getrefcount(value) for value in values]
    for _ in range(20):
        for value in values:
            probe.same(value)
        probe.increment(*values, 0)
        with pytest.raises(TypeError):
            probe.increment(*values, "wrong")
    del value
    queue.wait()
    assert [sys.getrefcount(value) for value in values] == before


def test_no_device_is_needed(in_new_process):
    code = """
import numpy, PROBE
assert PROBE.same(1) == "int"
print(PROBE.extent(numpy.ones((2, 3)), 1))
import dpx
print(dpx.get_num_devices())
try:
    PROBE.address(numpy.ones(1))
except dpx.SyclDeviceCreationError:
    print("no device")
"""
    assert in_new_process(code, ONEAPI_DEVICE_SELECTOR="!*:*").split("\n") == [
        "3",
        "0",
        "no device",
    ]


def test_threads_may_race_to_the_first_call(in_new_process):
    code = """
import sys, threading, PROBE
from concurrent.futures import ThreadPoolExecutor
assert "dpx" not in sys.modules
start = threading.Barrier(8)
def first_call(i):
    start.wait()
    return PROBE.same(i)
print(set(ThreadPoolExecutor(8).map(first_call, range(8))))
"""
    assert in_new_process(code) == "{'int'}"


def test_a_missing_dpx_is_an_import_error(in_new_process):
    code = """
import sys, PROBE
sys.modules["dpx"] = None
try:
    PROBE.in_order(1)
except ImportError as error:
    print(error)
"""
    assert "dpx" in in_new_process(code)
