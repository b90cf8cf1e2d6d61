"""The pool: reuse, its limit, and running out of memory."""

import gc

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt
from dpx.memory import MemoryUSMDevice, pool_info, release_pool, set_pool_limit

MIB = 1 << 20


@pytest.fixture(autouse=True)
def empty_pool():
    gc.collect()
    release_pool()
    yield
    set_pool_limit(None)


def test_a_dropped_block_is_counted_reused_and_released():
    used = pool_info().used_bytes
    memory = MemoryUSMDevice(MIB)
    address = memory._pointer
    assert pool_info() == (used + MIB, 0, 0)
    del memory
    assert pool_info() == (used, MIB, 1)
    assert MemoryUSMDevice(MIB - 100)._pointer == address
    release_pool()
    assert pool_info() == (used, 0, 0)


def test_at_most_an_eighth_is_wasted():
    for nbytes in np.random.default_rng(0).integers(128, 4 * MIB, 50):
        used = pool_info().used_bytes
        memory = MemoryUSMDevice(nbytes)
        assert nbytes <= pool_info().used_bytes - used <= nbytes * 9 / 8
        del memory


def test_a_busy_block_does_not_go_to_another_queue(queue, kernels):
    other = dpx.SyclQueue(property="in_order")
    for make in MemoryUSMDevice, lambda n, queue: dpt.empty(n, dtype="u1", sycl_queue=queue):
        busy = MemoryUSMDevice(4, queue=queue)
        address = busy._pointer
        event = queue.submit_async(kernels["spin"], [busy, 10**7], [1])
        del busy
        new = make(4, queue=other)
        over = event.execution_status is dpx.event_status_type.complete
        assert over or dpx.memory.as_usm_memory(new)._pointer != address


def test_a_loop_that_drops_its_results_does_not_grow_or_corrupt(any_queue, kernels):
    for n in range(20):
        result = dpt.empty(MIB // 4, dtype="i4", sycl_queue=any_queue)
        any_queue.submit_async(kernels["slow_fill"], [result, n], [1])
        del result
    assert pool_info().cached_blocks <= (1 if any_queue.is_in_order else 4)
    result = dpt.empty(MIB // 4, dtype="i4", sycl_queue=any_queue)
    any_queue.memset_async(result, 0)
    any_queue.wait()
    assert not dpt.asnumpy(result).any()


def test_the_limit_holds():
    held = [MemoryUSMDevice(MIB) for _ in range(8)]
    assert set_pool_limit(3 * MIB) is None
    held.clear()
    assert pool_info().cached_bytes == 3 * MIB
    assert set_pool_limit(0) == 3 * MIB
    assert pool_info().cached_bytes == 0
    with pytest.raises(ValueError, match="-1"):
        set_pool_limit(-1)


@pytest.mark.skipif(not dpx.SyclDevice().is_cpu, reason="limits the memory of a CPU device")
def test_out_of_memory_gives_back_and_retries_then_raises(run_script):
    run_script(
        """
        import resource
        import pytest
        from dpx.memory import MemoryUSMDevice, USMAllocationError, pool_info, set_pool_limit
        from process_memory import mapped
        MIB = 1 << 20
        set_pool_limit(1 << 40)
        MemoryUSMDevice(8).memset(0)
        resource.setrlimit(resource.RLIMIT_AS, (mapped() + 700 * MIB, -1))

        MemoryUSMDevice(384 * MIB)
        assert pool_info().cached_bytes >= 384 * MIB
        held = MemoryUSMDevice(512 * MIB)
        assert pool_info().cached_bytes == 0
        with pytest.raises(MemoryError, match="536,870,912 bytes of device memory") as caught:
            MemoryUSMDevice(512 * MIB)
        assert caught.type is USMAllocationError

        cycle = [held]
        cycle.append(cycle)
        del held, cycle, caught
        MemoryUSMDevice(448 * MIB)
        small = MemoryUSMDevice(4)
        small.memset(1)
        assert bytes(small) == bytes([1] * 4)
        """
    )


def test_the_limit_is_the_devices_whatever_the_context(queue):
    set_pool_limit(3 * MIB)
    for n in range(8):
        own = dpx.SyclQueue(dpx.SyclContext(queue.sycl_device), queue.sycl_device)
        memory = MemoryUSMDevice(MIB, queue=own)
        assert pool_info().cached_blocks == min(n, 3)  # it took no other context's
        memory.memset(n)
        assert bytes(memory) == bytes([n]) * MIB
        del memory
    assert pool_info().cached_bytes == 3 * MIB


@pytest.mark.skipif(not dpx.SyclDevice().is_cpu, reason="limits the memory of a CPU device")
@pytest.mark.parametrize("limit", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_all_works_after_memory_has_run_out(run_script, limit):
    script = """
        import resource, sys
        import numpy as np
        import pytest
        import dpx.tensor as dpt
        from dpx.memory import USMAllocationError, set_pool_limit
        from process_memory import data, mapped
        MIB = 1 << 20
        x = dpt.asarray([1, 2, 3])
        x.usm_data.memset(0)
        most = (mapped() if sys.argv[1] == "RLIMIT_AS" else data()) + 600 * MIB
        resource.setrlimit(getattr(resource, sys.argv[1]), (most, most))

        def fill():
            held = []
            with pytest.raises(USMAllocationError):
                while True:
                    held.append(dpt.empty(16 * MIB, dtype="u1"))
            return held

        held = fill()
        with pytest.raises(USMAllocationError, match="building a kernel needs"):
            x + 1
        del held
        np.empty(400 * MIB, "u1")
        assert (x + 1).tolist() == [1, 1, 1]

        set_pool_limit(1 << 40)
        fill()
        assert dpt.cumsum(x - 1).tolist() == [-1, -2, -3]
    """
    run_script(script, limit, env={"DPX_CACHE_MAX_BYTES": 0})
