"""Queues, events, copies, timers, and the order of work."""

import ctypes
import threading
import weakref

import numpy as np
import pytest

import dpx
from dpx.memory import MemoryUSMDevice, MemoryUSMShared

DELAY = 5_000_000


def ints(memory):
    return memory.copy_to_host().view(np.int32).tolist()


def filled(queue, *values):
    memory = MemoryUSMDevice(4 * len(values), queue=queue)
    memory.copy_from_host(np.array(values, np.int32))
    return memory


def test_properties_and_identity(queue):
    device = queue.sycl_device
    assert queue.is_in_order
    assert queue is dpx.get_device_cached_queue(device)
    assert queue is dpx.get_device_cached_queue(device.filter_string)
    new = dpx.SyclQueue()
    assert (new.is_in_order, new.has_enable_profiling) == (False, False)
    assert new != queue
    assert (new.sycl_context, new.name) == (queue.sycl_context, device.name)
    both = dpx.SyclQueue(device, property=["in_order", "enable_profiling"])
    assert (both.is_in_order, both.has_enable_profiling) == (True, True)
    assert {dpx.SyclQueue(new), dpx.SyclQueue(new._get_capsule())} == {new}
    with pytest.raises(ValueError, match="'fast'.*in_order"):
        dpx.SyclQueue(property="fast")


def test_a_capsule_is_taken_once_and_only_as_what_it_is(queue):
    capsule = queue._get_capsule()
    with pytest.raises(TypeError):
        dpx.SyclContext(capsule)
    assert dpx.SyclQueue(capsule) == queue
    with pytest.raises(ValueError, match="only once"):
        dpx.SyclQueue(capsule)
    with pytest.raises(TypeError):
        dpx.SyclQueue(np.zeros(1).__dlpack__())


def test_memcpy_goes_every_way(any_queue):
    data, back = np.arange(100_000, dtype=np.int32), np.zeros(100_001, np.int32)
    first, second = (MemoryUSMDevice(data.nbytes, queue=any_queue) for _ in range(2))
    any_queue.memcpy_async(first, data, np.int64(data.nbytes))
    any_queue.memcpy_async(second, first, data.nbytes)
    any_queue.memcpy(back, second, data.nbytes)
    any_queue.memcpy(back, second, 0)
    np.testing.assert_array_equal(back, [*data, 0])


def test_a_bad_copy_is_refused_and_changes_nothing(queue):
    memory, host = filled(queue, 1, 2), np.zeros(4, np.int32)
    foreign = dpx.SyclQueue(dpx.SyclContext(queue.sycl_device), queue.sycl_device)
    for error, message, arguments in [
        (ValueError, "dest holds only 8", (memory, host, 16)),
        (ValueError, "src holds only 8", (host, memory, 9)),
        (ValueError, "count", (memory, host, -1)),
        (TypeError, "count", (memory, host, 4.0)),
        (ValueError, "read-only", (b"12345678", memory, 8)),
        (ValueError, "contiguous", (host[::2], memory, 8)),
        (ValueError, "overlap", (host[1:], host, 8)),
        (TypeError, "Python objects", (np.array([None]), memory, 8)),
        (TypeError, "list", ([0, 0], memory, 8)),
        (ValueError, "another context", (memory, filled(foreign, 3, 4), 8)),
    ]:
        with pytest.raises(error, match=message):
            queue.memcpy(*arguments)
    assert ints(memory) == [1, 2]
    assert not host.any()


def test_memset_and_hints(queue):
    memory = MemoryUSMShared(4, queue=queue)
    memory.memset(1)
    queue.memset_async(memory, 255, 2)
    queue.prefetch(memory)
    queue.mem_advise(memory, 4, 0)
    assert bytes(memory) == b"\xff\xff\x01\x01"
    with pytest.raises(ValueError, match="only 4"):
        queue.prefetch(memory, 5)
    with pytest.raises(ValueError, match="256"):
        memory.memset(256)


@pytest.mark.parametrize("same_queue", [True, False])
def test_reads_and_writes_keep_their_order(queue, any_queue, kernels, same_queue):
    other = any_queue if same_queue else queue
    slow_fill, add_to = kernels["slow_fill"], kernels["add_to"]
    source, first, second = filled(queue, 0), filled(queue, 10), filled(queue, 20)
    any_queue.submit_async(slow_fill, [source, 1], [1])
    other.submit_async(add_to, [first, source, 0], [1])  # a read after a write
    any_queue.submit_async(add_to, [second, source, DELAY], [1])
    other.memset_async(source, 0)  # a write after reads
    assert ints(first) + ints(second) + ints(source) == [11, 21, 0]
    any_queue.submit_async(slow_fill, [source, 5], [1])
    other.memcpy_async(source, np.int32([6]), 4)  # a write after a write
    any_queue.wait()
    assert ints(source) == [6]


def test_a_write_follows_every_one_of_many_readers(queue, kernels):
    out_of_order = dpx.SyclQueue()
    source, outputs = filled(queue, 3), [filled(queue, n) for n in range(40)]
    for out in outputs:
        out_of_order.submit_async(kernels["add_to"], [out, source, DELAY // 20], [1])
    source.memset(0)
    assert [ints(out)[0] for out in outputs] == list(range(3, 43))


@pytest.mark.parametrize("seed", range(3))
def test_random_work_on_many_queues_matches_the_same_work_in_turn(queue, kernels, seed):
    rng = np.random.default_rng(seed)
    queues = [queue, dpx.SyclQueue(property="in_order"), dpx.SyclQueue(), dpx.SyclQueue()]
    model = np.arange(6, dtype=np.int32)
    memory = [filled(queue, n) for n in model]
    for step in range(1500):
        on, action = queues[rng.integers(4)], rng.integers(20)
        out, source = rng.choice(6, 2, replace=False)
        if action < 12:
            delay = int(rng.choice([0, 100_000]))
            on.submit_async(kernels["add_to"], [memory[out], memory[source], delay], [1])
            model[out : out + 1] += model[source]
        elif action < 16:
            memory[out] = MemoryUSMDevice(4, queue=on)
            on.memcpy_async(memory[out], memory[source], 4)
            model[out] = model[source]
        elif action < 19:
            on.memcpy_async(memory[out], np.int32([step]), 4)
            model[out] = step
        else:
            assert ints(memory[out]) == [model[out]]
    assert [ints(each)[0] for each in memory] == model.tolist()


def test_taking_a_buffer_waits(any_queue, kernels):
    memory = MemoryUSMShared(4, queue=any_queue)
    memory.memset(0)
    any_queue.submit_async(kernels["slow_fill"], [memory, 9], [1])
    assert np.frombuffer(memory, np.int32)[0] == 9


def test_explicit_dependencies_and_barriers(queue, kernels):
    first, second = dpx.SyclQueue(), dpx.SyclQueue()
    for follow in (
        lambda event: second.submit_barrier([event]),
        lambda event: first.submit_barrier(),
        lambda event: second.memcpy_async(filled(queue, 0), b"1234", 4, [event]),
        lambda event: second.submit_async(
            kernels["spin"], [filled(queue, 0), 0], [1], None, [event]
        ),
        lambda event: second.submit_async(kernels["spin"], [None, 0], [0], None, [event]),
    ):
        held = filled(queue, 0)
        slow = first.submit_async(kernels["slow_fill"], [held, 1], [1])
        dpx.SyclEvent.wait_for([follow(slow)])
        assert slow.execution_status is dpx.event_status_type.complete
    with pytest.raises(TypeError, match="SyclEvent, got int"):
        first.submit_barrier([1])


def test_a_host_buffer_lives_until_its_copy_is_over(queue, kernels):
    memory, host = filled(queue, 0), np.int32([42])
    alive = weakref.ref(host)
    wrapper = dpx.SyclQueue(queue)
    wrapper.submit_async(kernels["slow_fill"], [memory, 1], [1])
    copy = wrapper.memcpy_async(memory, host, 4)
    del host, wrapper
    assert alive() is not None or copy.execution_status is dpx.event_status_type.complete
    assert ints(memory) == [42]
    queue.wait()
    assert alive() is None


def test_profiling(queue, kernels):
    profiling, timer = dpx.SyclQueue(property="enable_profiling"), dpx.SyclTimer(time_scale=1e9)
    memory = filled(queue, 0)
    with timer(profiling):
        event = profiling.submit_async(kernels["slow_fill"], [memory, 1], [1])
    assert event.profiling_info_submit <= event.profiling_info_start < event.profiling_info_end
    assert timer.dt.device_dt >= 0.99 * (event.profiling_info_end - event.profiling_info_start)
    assert timer.dt.host_dt > 0


@pytest.mark.parametrize("moment", ["submit", "start", "end"])
def test_timestamps_need_a_profiling_queue(queue, moment):
    for event in queue.memset_async(filled(queue, 0), 1), dpx.SyclEvent():
        with pytest.raises(dpx.SyclError, match="(?i)profiling"):
            getattr(event, f"profiling_info_{moment}")
    with pytest.raises(ValueError, match="enable_profiling"):
        dpx.SyclTimer()(queue)


def test_a_wait_lets_other_threads_run(queue, kernels):
    memory, seen, stop = filled(queue, 0), set(), threading.Event()
    event = queue.submit_async(kernels["spin"], [memory, ctypes.c_int64(20 * DELAY)], [1])
    waiter = threading.Thread(target=lambda: (event.wait(), stop.set()))
    waiter.start()
    while not stop.wait(0.001):
        seen.add(event.execution_status)
    waiter.join()
    assert seen - {dpx.event_status_type.complete}
