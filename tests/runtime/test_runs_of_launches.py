"""On an NVIDIA GPU a run of launches is one native command. Each of them must keep its place."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import pytest

import dpx
import dpx.tensor as dpt


@pytest.fixture
def own_queue(queue):
    """An in-order queue that no extension has seen."""
    return dpx.SyclQueue(queue.sycl_device, property="in_order")


@pytest.mark.parametrize("by", ["the queue", "a barrier", "the array", "another queue"])
def test_a_wait_covers_the_last_launch(own_queue, queue, kernels, by):
    x = dpt.zeros(4, dtype="int32", usm_type="host", sycl_queue=own_queue)
    first = ctypes.c_int.from_address(x._pointer)
    for value in range(1, 4):
        x += 1
        kernels["slow_fill"](4, x, 10 * value)
        if by == "the queue":
            own_queue.wait()
        elif by == "a barrier":
            own_queue.submit_barrier().wait()
        elif by == "the array":
            assert int(x[0]) == 10 * value
        else:
            other = dpt.zeros(4, dtype="int32", sycl_queue=queue)
            assert (other + x).tolist() == [10 * value] * 4
        assert first.value == 10 * value


def test_launches_stay_behind_one_that_waits_for_another_context(own_queue, kernels):
    """SYCL holds that one back on the host."""
    device = own_queue.sycl_device
    elsewhere = dpx.SyclQueue(dpx.SyclContext(device), device, property="in_order")
    x, y = (dpt.zeros(4, dtype="int32", sycl_queue=q) for q in (own_queue, elsewhere))
    source = "kernel void spin(global int *y) { while (y[0] < 1 << 16) atomic_inc(y); }"
    spin = dpx.program.create_program_from_source(elsewhere, source).get_sycl_kernel("spin")
    for _ in range(2):  # the second time, nothing is compiled in between
        y[...] = 0
        x += 1
        late = elsewhere.submit_async(spin, [y], [1])
        own_queue.submit_async(kernels["slow_fill"], [x, 5], [4], dEvents=[late])
        x += 1
        x *= 2
        assert x.tolist() == [12] * 4


def test_a_new_thread_goes_on_with_a_run(own_queue):
    x = dpt.zeros(4, dtype="int32", sycl_queue=own_queue)
    for _ in range(3):
        x += 1
        with ThreadPoolExecutor(1) as pool:
            pool.submit(dpt.multiply, x, 2, x).result()
    assert x.tolist() == [14] * 4
