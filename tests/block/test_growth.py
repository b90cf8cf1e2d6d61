"""Long kernels work, and are traced at a cost in proportion to their length."""

import sys

import numpy as np
import pytest

import dpx.tensor as dpt
from dpx import block
from dpx.compiler.target import TARGETS

ROW = block.BlockedLayout([4], [8], [2], [0])
GPU = TARGETS["intel-gpu"]


def many_loads(x, out, n: block.constexpr):
    i = block.arange(0, 64, ROW)
    block.store(out, i, sum(block.load(x, i + k) for k in range(n)))


def many_loads_in_a_loop(x, out, n: block.constexpr):
    block.fori_loop(0, 2, lambda _: many_loads(x, out, n))


def many_loads_in_partitions(x, out, n: block.constexpr):
    block.warp_specialize([(many_loads, (x, out, n))] * 2, [2])


def long_offsets(x, out, n: block.constexpr):
    i, shift = block.arange(0, 64, ROW), block.program_id(0)
    for _ in range(n):
        shift = shift + shift
        i = i + shift
    block.store(out, i, block.load(x, i))


def layouts_tied_out_of_order(x, out, n: block.constexpr):
    tensors = [block.full([64], k, "i4") for k in range(n)]
    for k in [*range(1, n, 2), *range(2, n, 2)]:
        block.broadcast(tensors[k - 1], tensors[k])
    block.store(out, block.arange(0, 64, ROW), tensors[0])


@pytest.mark.parametrize(
    "function",
    [
        many_loads,
        many_loads_in_a_loop,
        many_loads_in_partitions,
        long_offsets,
        layouts_tied_out_of_order,
    ],
)
def test_the_work_is_linear(function, launch_of):
    x, out = dpt.empty(4, dtype="i4"), dpt.empty(4, dtype="i4")

    def calls(n):
        events = []
        sys.setprofile(lambda frame, event, arg: events.append(None))
        try:
            launch_of(block.kernel(function), x, out, n, target=GPU)
        finally:
            sys.setprofile(None)
        return len(events)

    assert calls(120) < 4.2 * calls(30)


def test_offsets_are_known_to_be_adjacent_after_many_sums(launch_of):
    x, out, kernel = (
        dpt.arange(64, dtype="i4"),
        dpt.empty(64, dtype="i4"),
        block.kernel(long_offsets),
    )
    assert "vload4" in launch_of(kernel, x, out, 1200, target=GPU).source
    kernel[1](x, out, 100)
    np.testing.assert_array_equal(dpt.asnumpy(out), np.arange(64))


def test_memory_may_be_reinterpreted_again_and_again():
    @block.kernel
    def kernel(out):
        i, plain = block.arange(0, 64, ROW), block.SwizzledSharedLayout(1, 1, 1, [0])
        memory = block.allocate_shared("i4", [64], plain, i)
        for dtype in ["f4", "i4"] * 600:
            memory = block.memdesc_reinterpret(memory, dtype, [64], plain)
        block.store(out, i, block.shared_load(memory, ROW))

    kernel[1](out := dpt.empty(64, dtype="i4"))
    assert out.tolist() == list(range(64))
