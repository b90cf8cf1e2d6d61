"""Large copies go through pinned pieces on a discrete GPU, and with DPX_COPY_NUMPY=1 anywhere."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt
from dpx.memory import MemoryUSMDevice

MIB = 1 << 20


@pytest.fixture(autouse=True)
def staged(monkeypatch):
    monkeypatch.setenv("DPX_COPY_NUMPY", "1")


def noise(nbytes):
    return np.frombuffer(np.random.default_rng(nbytes).bytes(nbytes), np.uint8)


@pytest.mark.parametrize("nbytes", [8 * MIB - 1, 8 * MIB, 10 * MIB + 1, 37 * MIB - 3])
def test_each_byte_arrives_and_no_other(any_queue, nbytes):
    """The other direction is the queue's own copy, so that two mistakes cannot cancel."""
    data, seen = noise(nbytes), np.empty(nbytes + 2, np.uint8)
    x = dpt.full(nbytes + 2, 7, dtype="uint8", sycl_queue=any_queue)
    inner = dpx.memory.as_usm_memory(x[1:-1])
    inner.copy_from_host(data)
    any_queue.memcpy(seen, x, x.size)
    assert np.array_equal(seen, np.r_[seen.dtype.type(7), data, seen.dtype.type(7)])
    room = np.empty(nbytes + 5 * MIB, np.uint8)
    boundary = -room.ctypes.data % (2 * MIB) + 2 * MIB
    for start in boundary - 1, boundary, boundary + 1:
        room[:] = 9
        inner.copy_to_host(room[start : start + nbytes])
        assert np.array_equal(room[start : start + nbytes], data)
        assert (room[:start] == 9).all() and (room[start + nbytes :] == 9).all()


def test_a_copy_follows_pending_work(any_queue, kernels):
    x, size = dpt.zeros(2 * MIB, dtype="int32", sycl_queue=any_queue), 64
    any_queue.submit_async(kernels["slow_fill"], [x[-size:], np.int32(5)], [size])
    assert dpt.asnumpy(x)[-size:].tolist() == [5] * size
    any_queue.submit_async(kernels["slow_fill"], [x[:size], np.int32(6)], [size])
    x.usm_data.copy_from_host(np.ones(x.size, np.int32))
    assert (dpt.asnumpy(x) == 1).all()


def test_jit_takes_and_changes_numpys_arrays():
    def step(x, y):
        x[::2] += y[::-2]
        return x ^ y

    x, y = noise(9 * MIB).copy(), noise(9 * MIB + 1)[1:]
    expected = step(changed := x.copy(), y)
    assert np.array_equal(dpx.jit(step)(x, y), expected) and np.array_equal(x, changed)


def test_threads_share_the_pieces(queue):
    def round_trips(number):
        data = noise(9 * MIB + number)
        memory = MemoryUSMDevice(data.size, queue=queue)
        for _ in range(3):
            memory.copy_from_host(data)
            assert np.array_equal(memory.copy_to_host(), data)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(round_trips, range(4)))


def test_another_threads_write_does_not_tear_a_download():
    x, is_over = dpt.zeros(4 * MIB, dtype="int32"), threading.Event()
    x += 1

    def write():
        while not is_over.wait(0.001):
            dpt.add(x, 1, out=x)[0].item()

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            spreads = [np.ptp(dpt.asnumpy(x)) for _ in range(20)]
        finally:
            is_over.set()
        writer.result()
    assert not any(spreads) and int(x[0]) > 1
