"""dpx::submit: order, lifetimes, and NumPy's arrays."""

import contextlib
import itertools
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt
from dpx.engine.profiler import Recorder

SLOW = 10**7  # spins; long enough that work which is not ordered after it would come first


def zeros(queue, size=1000):
    return dpt.asarray(np.zeros(size, np.int64), sycl_queue=queue)


def test_it_returns_before_the_kernel_is_over(probe, any_queue):
    x = zeros(any_queue)
    spins = SLOW
    # A loaded machine may finish any given kernel first, but not ever longer ones.
    while (event := probe.increment(any_queue, x, x, spins)).execution_status.name == "complete":
        spins *= 4
        assert spins < 1000 * SLOW
    event.wait()


def test_dpx_work_before_and_after_is_ordered(probe, any_queue):
    host = np.arange(1000)
    x, out = dpt.asarray(host, sycl_queue=any_queue) * 3, zeros(any_queue)
    probe.increment(any_queue, x, out, SLOW)
    x *= 0  # must wait for the kernel's read
    np.testing.assert_array_equal(dpt.asnumpy(out * 2), (host * 3 + 1) * 2)


def test_dropped_inputs_are_not_reused_early(probe, any_queue):
    host = np.arange(1000)
    out = zeros(any_queue)
    probe.increment(any_queue, dpt.asarray(host, sycl_queue=any_queue), out, SLOW)
    others = [dpt.asarray(-host, sycl_queue=any_queue) for _ in range(4)]
    np.testing.assert_array_equal(dpt.asnumpy(out + others[0]), np.ones(1000))


def test_work_on_several_queues_is_ordered(probe, any_queue):
    x = zeros(any_queue)
    probe.increment(probe.new_queue(any_queue), x, x, SLOW)
    probe.increment_without_gil(probe.new_queue(any_queue), x, x, 0)
    probe.increment_on_thread(any_queue, x)
    np.testing.assert_array_equal(dpt.asnumpy(x), np.full(1000, 3))


def test_owners_outlive_the_kernel(probe, any_queue):
    class Owner:
        pass

    owner, blocks = Owner(), probe.live_blocks()
    alive = weakref.ref(owner)
    out = dpt.asarray(np.zeros((2, 3), np.int64), sycl_queue=any_queue)
    event = probe.increment(any_queue, probe.wrapped(any_queue), out, 5 * SLOW)
    probe.keep_alive(any_queue, event, owner)
    del owner
    held = alive() is not None and probe.live_blocks() > blocks
    assert held or event.execution_status.name == "complete"
    any_queue.wait()
    assert (alive(), probe.live_blocks()) == (None, blocks)
    assert dpt.asnumpy(out).tolist() == [[1, 2, 3], [4, 5, 6]]


def test_a_wrapped_part_of_an_array_is_ordered_with_the_array(probe, any_queue):
    x = zeros(any_queue)
    probe.increment(any_queue, x, x, 5 * SLOW)
    tail = probe.tail(x)
    assert dpt.asnumpy(tail).tolist() == [1] * 999
    probe.increment(any_queue, tail, tail, 5 * SLOW)
    assert dpt.asnumpy(x).tolist() == [1] + [2] * 999


def test_host_memory_in_a_dpx_array_is_awaited(probe, any_queue):
    if not any_queue.sycl_device.has_aspect_usm_system_allocations:
        pytest.skip("this device cannot reach host memory")
    host = np.zeros(3, np.int64)
    x = dpt.asarray(host, sycl_queue=any_queue, copy=False)
    probe.increment(any_queue, x, x, 5 * SLOW)
    assert host.tolist() == [1, 1, 1]


def test_another_context_is_refused(probe):
    x = zeros(dpx.SyclQueue())
    device = x.sycl_queue.sycl_device
    with pytest.raises(ValueError, match="to_device"):
        probe.increment(dpx.SyclQueue(dpx.SyclContext(device), device), x, x, 0)
    assert not dpt.asnumpy(x).any()


def test_an_extension_may_wait_while_it_holds_the_gil(in_new_process):
    code = """
import dpx, numpy, dpx.tensor as dpt, PROBE
q = dpx.SyclQueue()
out = dpt.asarray(numpy.zeros((2, 3), "int64"), sycl_queue=q)
PROBE.increment(q, PROBE.wrapped(q), out, 10**7)
PROBE.wait_holding_gil(q)
print(dpt.asnumpy(out).sum())
PROBE.increment(q, PROBE.wrapped(q), out, 10**8)  # and the script may end with work in flight
"""
    assert in_new_process(code) == "21"


@pytest.mark.parametrize("order", ["in_order", "default"])
def test_host_tasks_are_ordered_and_their_events_are_usable(in_new_process, order):
    code = f"""
import dpx, numpy, dpx.tensor as dpt, PROBE
q = dpx.SyclQueue(property="{order}")
x = dpt.asarray(numpy.array([4]), usm_type="shared", sycl_queue=q)
PROBE.increment(q, x, x, 10**7)
event = PROBE.negate_on_host(q, x)
print(dpt.asnumpy(x * 2))
for each in (event, dpx.SyclEvent(event), q.submit_barrier([event]), *event.get_wait_list()):
    each.wait()
    assert each.backend in (q.backend, dpx.backend_type.all)
if q.sycl_device.has_aspect_usm_system_allocations:
    host = numpy.array([3])
    PROBE.negate_on_host(q, host)
    assert host == -3
"""
    assert in_new_process(code) == "[-10]"


def unaligned(values):
    array = np.zeros(values.nbytes + 1, np.uint8)[1:].view(np.int64).reshape(values.shape)
    array[...] = values
    return array


def field_of_records(values):
    records = np.zeros(values.shape, [("value", "i8"), ("other", "i4")])
    records["value"] = values
    return records["value"]


HOST_ARRAYS = {
    "plain": lambda a: a,
    "reversed": lambda a: a[::-1, ::-1],
    "gaps": lambda a: a[1::2, 1:5:3],
    "fortran": np.asfortranarray,
    "big-endian": lambda a: a.astype(">i8"),
    "unaligned": unaligned,
    "records": field_of_records,
    "0-d": lambda a: a[1, 1, ...],
    "empty": lambda a: a[:0],
}


@pytest.mark.parametrize("make", HOST_ARRAYS.values(), ids=HOST_ARRAYS)
def test_numpy_arrays_are_read_and_written_back(probe, host_route, make):
    queue = dpx.SyclQueue()
    source, base = make(np.arange(24).reshape(4, 6)), np.full((4, 6), -5)
    out, expected = make(base), base.copy()
    make(expected)[...] = source + 1
    probe.increment(queue, source, out, 0)
    np.testing.assert_array_equal(out, source + 1)
    np.testing.assert_array_equal(base, expected)  # nothing between the elements is touched


@pytest.mark.parametrize("make", HOST_ARRAYS.values(), ids=HOST_ARRAYS)
def test_an_array_that_is_open_twice_keeps_every_write(probe, host_route, make):
    x = make(np.arange(24).reshape(4, 6))
    expected = x + 3
    probe.increment_reopened(x)
    probe.increment_each(dpx.SyclQueue(), [x, x[...]])
    np.testing.assert_array_equal(x, expected)


@pytest.mark.parametrize(
    "keys",
    [np.s_[:6, 3:], np.s_[::2, 1::2], np.s_[:4, 6:, 3:7], np.s_[2:4, ::-1], np.s_[::3, ::2, :0]],
    ids=str,
)
def test_overlapping_numpy_arrays_keep_every_write(probe, host_route, keys):
    x, expected = np.arange(10), np.arange(10)
    probe.increment_each(dpx.SyclQueue(), [x[key] for key in keys])
    for key in keys:
        expected[key] += 1
    np.testing.assert_array_equal(x, expected)


@pytest.mark.parametrize("dtype", ["i8", ">i8"])
@pytest.mark.parametrize("kept", [np.s_[:], np.s_[2:4], np.s_[::2], np.s_[1, ...]], ids=str)
def test_a_kept_array_hides_nothing_from_later_calls(probe, host_route, queue, dtype, kept):
    x, out = np.zeros(6, dtype), np.zeros(6, np.int64)
    probe.keep(x[kept])
    try:
        for value in (10, 0, 20):
            x[:] = value
            probe.increment(queue, x, out, 0)
            assert (x.tolist(), out.tolist()) == ([value] * 6, [value + 1] * 6)
            x[1:] = 30
            probe.increment_reopened(x)
            assert x.tolist() == [value + 1] + [31] * 5
    finally:
        probe.let_go()
    assert x.tolist() == [21] + [31] * 5


@pytest.mark.parametrize("dtype", ["i8", ">i8"])
def test_an_array_that_is_opened_again_has_unrecorded_writes(probe, host_route, queue, dtype):
    x = np.arange(4, dtype=dtype)
    probe.increment_after_zeroing(queue, x)
    assert x.tolist() == [1, 1, 1, 1]


@pytest.mark.parametrize("dtype", ["i8", ">i8"])
@pytest.mark.parametrize(
    "keys",
    [np.s_[::3, 1::3, 2::3], np.s_[::-2, ::2], np.s_[::4, 1::6, 2::4], np.s_[:6, 6:]],
    ids=str,
)
def test_disjoint_writers_are_not_refused(probe, host_route, queue, dtype, keys):
    x, expected = np.zeros((2, 12), dtype), np.zeros((2, 12), dtype)
    probe.increment_each(queue, [x[:, key] for key in keys])
    for key in keys:
        expected[:, key] += 1
    np.testing.assert_array_equal(x, expected)


def test_a_kernel_sees_numpy_arrays_overlap_on_every_device(probe, host_route):
    x = np.zeros(5, np.int64)
    probe.increment(dpx.SyclQueue(), x[:-1], x[1:], 0)  # one work-item, in order
    assert x.tolist() == [0, 1, 2, 3, 4]


def test_writers_that_cannot_share_a_copy_are_refused(probe, host_route):
    x = np.arange(5, dtype=">i8")
    with pytest.raises(ValueError, match="two writable NumPy arrays overlap"):
        probe.increment_each(dpx.SyclQueue(), [x[:-1], x[1:]])
    assert x.tolist() == [0, 1, 2, 3, 4]
    probe.increment_each(dpx.SyclQueue(), [x[::2], x[1::2]])
    assert x.tolist() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("dtype", ["i8", ">i8"])
def test_a_wrapped_part_of_a_numpy_array(probe, host_route, queue, dtype):
    x = np.arange(1000, dtype=dtype)
    probe.increment_tail(x)
    assert x.tolist() == [0, *range(2, 1001)]
    tail = probe.tail(x)
    reusers = [np.full(1000, -1), dpt.full(1000, -1, sycl_queue=queue)]
    assert dpt.asnumpy(tail).tolist() == list(range(2, 1001)), reusers


def test_threads_may_write_the_columns_of_one_numpy_array(probe, host_route):
    x, queue = np.zeros((50, 4), np.int64), dpx.SyclQueue()

    def count(column):
        for _ in range(25):
            probe.increment_without_gil(queue, x[:, column], x[:, column], 0)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, range(4)))
    assert (x == 25).all()


def test_numpy_broadcasts_and_memmaps(probe, host_route, tmp_path):
    out = np.memmap(tmp_path / "out", np.int64, "w+", shape=(2, 3))
    probe.increment(dpx.SyclQueue(), np.broadcast_to(np.arange(3), (2, 3)), out, SLOW)
    assert out.tolist() == [[1, 2, 3]] * 2


def test_numpy_is_in_place_only_where_the_device_reaches_it(probe, host_route):
    x = np.arange(4)
    assert (probe.address(x) == x.ctypes.data) == (host_route == "in_place")
    assert probe.queue_of(x) == dpx.get_device_cached_queue()


def test_a_numpy_array_may_be_used_twice_or_without_submit(probe, host_route, any_queue):
    x = np.arange(4)
    probe.increment_twice(any_queue, x)
    assert x.tolist() == [2, 3, 4, 5]
    probe.zero_unordered(any_queue, x[:2])
    assert x.tolist() == [0, 0, 4, 5]


def test_wait_orders_work_that_bypasses_submit(probe, any_queue):
    x = zeros(any_queue)
    probe.increment(any_queue, x, x, SLOW)
    probe.zero_unordered(probe.new_queue(any_queue), x)
    assert not dpt.asnumpy(x).any()


@pytest.mark.parametrize("waits", [True, False])
def test_a_profile_shows_each_submit(probe, any_queue, array_of, waits, monkeypatch):
    monkeypatch.setattr(Recorder, "waits_on", staticmethod(lambda queue: waits))
    x, out = array_of(np.arange(1000)), array_of(np.zeros(1000, np.int64))
    with dpx.profile() as recorded:
        probe.increment(any_queue, x, out, 0)
        probe.increment(any_queue, x, out, SLOW)
    first, second = (record for record in recorded.records if record.kind == "extension")
    assert (second.name, second.nbytes) == (probe.__name__, 16000)
    assert int(second.line.removeprefix(f"{__file__}:")) == int(first.line.split(":")[-1]) + 1
    assert second.seconds > SLOW * 1e-10  # no device spins faster
    np.testing.assert_array_equal(np.asarray(out), np.arange(1000) + 1)


def test_a_profile_may_close_at_any_moment(probe, any_queue):
    """As by another thread, which can run wherever Python is called."""
    host = np.arange(1000)
    x, out = dpt.asarray(host, sycl_queue=any_queue), zeros(any_queue)

    def work():
        event = probe.increment(any_queue, x, out, 0)
        any_queue.memcpy_async(out, x + out, x.nbytes, (item for item in [event]))
        any_queue.memset_async(out, 0, 8, (item for item in [event]))
        return dpt.asnumpy(out)

    def closes_during(call):
        calls = itertools.count()
        with contextlib.ExitStack() as stack:
            stack.enter_context(dpx.profile())
            sys.setprofile(
                lambda _, kind, __: kind == "call" and next(calls) == call and stack.close()
            )
            try:
                result = work()
            finally:
                sys.setprofile(None)
        np.testing.assert_array_equal(result, (2 * host + 1) * (host > 0))
        return next(calls) > call

    work()
    assert sum(itertools.takewhile(bool, map(closes_during, itertools.count()))) > 20
