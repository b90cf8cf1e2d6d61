"""The casters, and the two libraries side by side, against the real dpctl."""

import shutil

import dpctl
import dpctl.memory as their_memory
import dpctl.tensor as theirs
import numpy as np
import pytest

import dpx
import dpx.tensor as dpt
from dpx.runtime.loader import loaded_library


def test_casters_take_dpctl_objects(probe):
    queue = dpctl.SyclQueue(property="in_order")
    ours = probe.same(queue)
    assert type(ours) is dpx.SyclQueue
    assert probe.in_order(queue)
    assert dpctl.SyclQueue(ours._get_capsule()) == queue
    assert probe.same(queue.sycl_device) == ours.sycl_device
    assert probe.same(queue.sycl_context) == ours.sycl_context
    assert type(probe.same(queue.submit_barrier())) is dpx.SyclEvent


def test_dpctl_arrays_are_used_without_a_copy(probe):
    queue = dpctl.SyclQueue()
    x = theirs.asarray(np.arange(10), sycl_queue=queue)
    assert probe.same(x) is x
    assert probe.address(x[5:]) == x._pointer + 40
    assert probe.layout(x[::-2]) == ([5], [-2], False, False)
    assert probe.queue_of(x) == probe.same(queue)
    probe.increment(queue, x[:5], x[5:], 10**7)
    assert theirs.asnumpy(x).tolist() == [0, 1, 2, 3, 4, 1, 2, 3, 4, 5]


def test_parts_of_dpctl_arrays_are_finished_when_the_call_returns(probe, toolkit):
    x = theirs.zeros(4, dtype="i8", usm_type="shared")
    host = np.asarray(x.usm_data).view("i8")
    probe.increment_tail(x)
    assert host.tolist() == [0, 1, 1, 1]
    assert toolkit.set_row_then_copy(x, 0, 255, False).tolist() == host.tolist() == [-1, 1, 1, 1]


def test_dpctl_arrays_are_checked(probe):
    x = theirs.asarray(np.arange(3))
    with pytest.raises(TypeError, match="float32, got one of int64"):
        probe.explicit_view(x)
    x.flags.writable = False
    with pytest.raises(ValueError, match="read-only"):
        probe.increment(x.sycl_queue, x, x, 0)


def test_dpctl_memory(probe):
    block = their_memory.MemoryUSMDevice(4)
    probe.set_bytes(block, 9)
    assert bytes(block.copy_to_host()) == b"\x09" * 4
    assert probe.same(block) is block


def test_dpctl_reads_what_an_extension_is_still_writing(probe):
    x = dpt.asarray(np.arange(10))
    probe.increment(x.sycl_queue, x, x, 10**7)
    shared = theirs.asarray(x[5:], copy=False)
    assert shared._pointer == probe.address(x[5:])
    assert theirs.asnumpy(shared).tolist() == [6, 7, 8, 9, 10]


@pytest.mark.parametrize("order", ["dpctl, dpx, PROBE", "PROBE, dpx, dpctl"])
def test_either_import_order(in_new_process, order):
    code = f"import {order}; print(PROBE.same(dpctl.SyclQueue()).sycl_device == dpx.SyclDevice())"
    assert in_new_process(code) == "True"


def test_casters_refuse_dpctl_when_a_second_libsycl_is_loaded(in_new_process, tmp_path):
    second = shutil.copy(loaded_library("libsycl"), tmp_path / "libsycl.so.99")
    code = f"""
import ctypes, os, dpx, dpctl.tensor, pytest, PROBE
array = dpctl.tensor.ones(1)
ctypes.CDLL({str(second)!r})
for value in (array, array.usm_data, array.sycl_queue, array.sycl_device):
    with pytest.raises(dpx.SyclError, match="libsycl.so.99"):
        PROBE.same(value)
print(PROBE.in_order(dpx.SyclQueue()), flush=True)
os._exit(0)  # two copies of libsycl do not shut down cleanly beside each other
"""
    assert in_new_process(code) == "False"
