"""What scripts written for dpctl rely on, beyond the classes' everyday use."""

import os
import pickle
import types

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt
from dpx.memory import IPCMemoryHandle, MemoryUSMDevice, MemoryUSMHost
from dpx.utils import SequentialOrderManager, intel_device_info, onetrace_enabled


@pytest.mark.parametrize("text", ["gpu:999", "no filter"])
@pytest.mark.parametrize(
    ("make", "theirs"),
    [
        (dpx.SyclQueue, dpx.SyclQueueCreationError),
        (dpx.get_device_cached_queue, dpx.SyclQueueCreationError),
        (dpx.SyclContext, dpx.SyclContextCreationError),
        (dpx.SyclPlatform, ValueError),
    ],
)
def test_an_absent_device_is_also_the_error_that_dpctl_raises(make, theirs, text):
    with pytest.raises(dpx.SyclDeviceCreationError, match=text) as caught:
        make(text)
    assert isinstance(caught.value, theirs)
    assert type(pickle.loads(pickle.dumps(caught.value))) is caught.type


def test_enumerated_properties_meet_the_minimum_of_sycl(queue):
    device, context = queue.sycl_device, queue.sycl_context
    assert {dpx.fp_config.round_to_nearest, dpx.fp_config.inf_nan} <= set(device.single_fp_config)
    assert bool(device.double_fp_config) == device.has_aspect_fp64
    assert device.partition_type_property is dpx.partition_property.no_partition
    assert device.partition_type_affinity_domain == "not_applicable"
    for owner in device, context:
        assert dpx.memory_order.relaxed in owner.atomic_memory_order_capabilities
        assert dpx.memory_order.acq_rel in owner.atomic_fence_order_capabilities
        assert dpx.memory_scope.work_group in owner.atomic_memory_scope_capabilities
        assert dpx.memory_scope.work_group in owner.atomic_fence_scope_capabilities
    assert context.sycl_platform == device.sycl_platform
    assert device.can_compile("opencl")
    with pytest.raises(ValueError, match="unknown language"):
        device.can_compile("fortran")


def test_copy_counts_elements(queue):
    source, memory, out = np.arange(1.0, 5), MemoryUSMDevice(32, queue=queue), np.zeros(4)
    queue.copy_async(memory, source, 4, dtype="f8")
    queue.copy(out, memory, 3, "f8")
    assert out.tolist() == [1, 2, 3, 0]
    for count, dtype in (5, "f8"), (2**62, "f8"), (1, "float"):
        with pytest.raises(ValueError, match=r"only 32|count|dtype"):
            queue.copy(out, memory, count, dtype)


def test_a_queue_comes_from_an_address_and_outlives_it(queue):
    theirs = dpx.SyclQueue(queue.sycl_device, property="in_order")
    ours = dpx.SyclQueue.from_address(theirs.addressof_ref())
    assert ours == theirs
    del theirs
    assert (dpt.arange(3, sycl_queue=ours) + 1).tolist() == [1, 2, 3]
    zeros = np.zeros(8)
    for wrong in 0, 1, 2**63 - 1, zeros.ctypes.data, queue.sycl_device.addressof_ref():
        with pytest.raises(ValueError, match="no sycl::queue"):
            dpx.SyclQueue.from_address(wrong)


def untracked(array):
    """The array's memory as another library would reach it, unknown to its record of work."""
    interface = array.__sycl_usm_array_interface__
    return dpx.memory.as_usm_memory(types.SimpleNamespace(__sycl_usm_array_interface__=interface))


@pytest.mark.parametrize("read", [lambda x: x, lambda x: x + 0], ids=["host", "kernel"])
def test_the_order_manager_orders_other_work_with_arrays(any_queue, kernels, read):
    x, out = (dpt.zeros(1, dtype="int32", sycl_queue=any_queue) for _ in range(2))
    read(out).tolist()
    operands, other = [untracked(out), untracked(x), 5_000_000], dpx.SyclQueue(x.sycl_device)
    order = SequentialOrderManager[any_queue]
    any_queue.submit_async(kernels["slow_fill"], [x, 7], [1])
    event = other.submit_async(kernels["add_to"], operands, [1], dEvents=order.submitted_events)
    order.add_event_pair(event, [event])
    assert read(out).tolist() == [7]
    assert order.num_submitted_events == 0


def test_the_order_manager_refuses_other_types(queue):
    with pytest.raises(TypeError, match="SyclQueue"):
        SequentialOrderManager[None]
    with pytest.raises(TypeError, match="SyclEvent"):
        SequentialOrderManager[queue].add_event_pair(1, 2)


def test_intel_device_info(queue):
    device = queue.sycl_device
    is_intel_gpu = device.is_gpu and device.vendor_id == 0x8086
    assert ("gpu_eu_count" in intel_device_info(device)) == is_intel_gpu
    with pytest.raises(TypeError, match="SyclDevice"):
        intel_device_info(queue)


def test_onetrace_collects_only_inside_the_block():
    with pytest.warns(RuntimeWarning, match="not started by"), onetrace_enabled():
        assert os.environ["PTI_ENABLE_COLLECTION"] == "1"
    assert "PTI_ENABLE_COLLECTION" not in os.environ


def test_ipc_says_what_it_needs(queue):
    assert IPCMemoryHandle.is_available() == (dpx.runtime.SYCL_VERSION[0] >= 9)
    with pytest.raises(TypeError, match="MemoryUSMDevice"):
        IPCMemoryHandle(MemoryUSMHost(4, queue=queue))
    with pytest.raises(dpx.SyclError, match="non-IPC"):
        IPCMemoryHandle.close_mapping(MemoryUSMDevice(4, queue=queue))
    if not queue.sycl_device.has_aspect_ext_oneapi_ipc_memory:
        with pytest.raises(dpx.SyclError, match="between processes"):
            IPCMemoryHandle(MemoryUSMDevice(4, queue=queue))
        with pytest.raises(dpx.SyclError, match="between processes"):
            IPCMemoryHandle.open(b"handle", queue.sycl_device, 4)


def test_ipc_shares_memory_with_another_process(queue, run_script):
    if not queue.sycl_device.has_aspect_ext_oneapi_ipc_memory:
        pytest.skip("the device cannot share memory between processes")
    memory = MemoryUSMDevice(4, queue=queue)
    memory.copy_from_host(b"ping")
    script = """
        import sys, dpx
        from dpx.memory import IPCMemoryHandle
        mapped = IPCMemoryHandle.open(bytes.fromhex(sys.argv[1]), dpx.SyclDevice(), 4)
        assert mapped.tobytes() == b"ping"
        mapped.copy_from_host(b"pong")
        IPCMemoryHandle.close_mapping(mapped)
        assert mapped.is_closed
    """
    run_script(script, IPCMemoryHandle(memory).to_bytes().hex())
    assert memory.tobytes() == b"pong"
