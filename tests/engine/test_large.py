"""One array past 2^31 elements, where 32-bit indices would wrap."""

import pytest

import dpx.tensor as xp

SIZE = 2**31 + 1000


def test_elementwise_reduction_and_strided_view(queue):
    if queue.sycl_device.max_mem_alloc_size < SIZE:
        pytest.skip("the device cannot allocate 2 GiB in one block")
    x = xp.zeros(SIZE, xp.int8)
    x[-1] = 5
    x += 1
    assert x[-3:].tolist() == [1, 1, 6]
    assert xp.sum(x).item() == SIZE + 5
    backwards = x[:: -(2**28)]
    backwards *= 2
    assert backwards.tolist() == [12] + [2] * 8
    assert x[[999, 1000, SIZE - 1]].tolist() == [2, 1, 12]
