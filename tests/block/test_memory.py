"""Where layouts put things, and the barriers that dpx places around memory.

A CPU runs a group's items one vector after another between barriers, so a missing one shows.
"""

import operator

import numpy as np
import pytest

import dpx.tensor as dpt
from dpx import block
from dpx.compiler.target import TARGETS

ROW = block.BlockedLayout([1], [32], [2], [0])
PAIRS = block.BlockedLayout([2], [32], [2], [0])
TILE = block.BlockedLayout([1, 2], [8, 4], [1, 2], [1, 0])
WORKER = block.BlockedLayout([1], [32], [1], [0])
PLAIN = block.SwizzledSharedLayout(1, 1, 1, [0])


def result(function, size, *args, dtype="i4"):
    block.kernel(function)[1](out := dpt.zeros(size, dtype=dtype), *args)
    return dpt.asnumpy(out)


def iota(rows, columns):
    i = block.arange(0, rows, block.SliceLayout(1, TILE))[:, None]
    return i * columns + block.arange(0, columns, block.SliceLayout(0, TILE))[None, :]


def test_a_blocked_layout_equals_its_bases(launch_of):
    """Element (5, 13) is register 5 of lane 5 in warp 1, and a larger tensor adds registers."""
    blocked = block.BlockedLayout([2, 4], [16, 2], [2, 2], [1, 0])
    registers, warps = [[0, 1], [0, 2], [1, 0]], [[0, 8], [32, 0]]
    lanes = [[0, 4], [2, 0], [4, 0], [8, 0], [16, 0]]
    assert np.sum([registers[0], registers[2], lanes[0], lanes[2], warps[0]], 0).tolist() == [5, 13]

    @block.kernel
    def convert(linear):
        x = block.full(linear.shape, 0, "i4", blocked)
        block.convert_layout(x, linear, assert_trivial=True)

    launch_of(convert, block.DistributedLinearLayout(registers, lanes, warps, [], [64, 16]))
    repeats = [[0, 16], [0, 32], [0, 64], [64, 0]]
    larger = block.DistributedLinearLayout(registers + repeats, lanes, warps, [], [128, 128])
    launch_of(convert, larger)
    swapped = block.DistributedLinearLayout(registers, lanes, warps[::-1], [], [64, 16])
    with pytest.raises(TypeError, match="not trivial"):
        launch_of(convert, swapped)


@pytest.mark.parametrize(("vec", "per_phase", "max_phase"), [(1, 1, 4), (2, 2, 4)])
def test_swizzled_addresses(vec, per_phase, max_phase):
    def kernel(out):
        layout = block.SwizzledSharedLayout(vec, per_phase, max_phase, [1, 0])
        memory = block.allocate_shared("i4", [16, 8], layout, iota(16, 8))
        raw = block.memdesc_reinterpret(memory, "i4", [128], PLAIN)
        block.store(out, block.arange(0, 128, ROW), block.shared_load(raw, ROW))

    r, c = np.indices((16, 8))
    stored = result(kernel, 128).reshape(16, 8)
    at = ((c // vec) ^ (r // per_phase % max_phase)) * vec + c % vec
    np.testing.assert_array_equal(stored[r, at], r * 8 + c)


def test_padded_addresses():
    def kernel(out):
        raw = block.allocate_shared("i4", [64], PLAIN, block.full([64], -1, "i4", ROW))
        layout = block.PaddedSharedLayout([(4, 1), (16, 2)])
        padded = block.memdesc_reinterpret(raw, "i4", [32], layout)
        block.shared_store(padded, block.arange(0, 32, ROW))
        block.store(out, block.arange(0, 64, ROW), block.shared_load(raw, ROW))

    i, expected = np.arange(32), np.full(64, -1)
    expected[i + i // 4 + i // 16 * 2] = i
    np.testing.assert_array_equal(result(kernel, 64), expected)


def test_views_and_their_types():
    layout = block.SwizzledSharedLayout(2, 1, 2, [1, 0])

    def kernel(out):
        buffers = block.allocate_shared("i4", [3, 8, 16], layout)
        memory = block.memdesc_index(buffers, 1)
        block.shared_store(memory, iota(8, 16))
        part = block.memdesc_slice(block.memdesc_slice(memory, 4, 4), 8, 8, dim=1)
        assert (part.shape, part.alloc_shape, part.layout) == ((4, 8), (3, 8, 16), layout)
        assert block.memdesc_trans(part, [1, 0]).alloc_shape == (3, 16, 8)
        assert block.memdesc_reshape(part, [32]).alloc_shape == (3, 32)
        block.store(out, iota(4, 8), block.shared_load(part, TILE))
        halves = block.memdesc_reinterpret(block.memdesc_index(memory, 2), "u2", [32], PLAIN)
        block.store(out, block.arange(32, 64, ROW), block.shared_load(halves, ROW))

    x = np.arange(128, dtype="i4").reshape(8, 16)
    np.testing.assert_array_equal(result(kernel, 64), [*x[4:, 8:].flat, *x[2].view("u2")])


def test_released_memory_is_used_again_and_conversions_go_in_rounds(shape_target):
    shape_target(local_memory=512)

    def kernel(out):
        x = block.arange(0, 128, ROW)
        for _ in range(2):
            memory = block.allocate_shared("i4", [128], PLAIN, x)
            x = block.shared_load(memory, PAIRS if x.layout == ROW else ROW) + 1
            block.shared_dealloc(memory)
        block.store(out, block.arange(0, 128, ROW), x)
        large = block.convert_layout(block.arange(0, 512, ROW), PAIRS)
        block.store(out, block.arange(128, 640, PAIRS), large)

    np.testing.assert_array_equal(result(kernel, 640), [*range(2, 130), *range(512)])


def test_barriers_across_iterations():
    def kernel(out, n):
        memory = block.allocate_shared("i4", [8, 8], block.PaddedSharedLayout([(8, 1)]))

        def turn(i, x):
            block.shared_store(memory, x)  # must wait for the loads of the iteration before
            return block.shared_load(block.memdesc_trans(memory, [1, 0]), TILE) * 2 + iota(8, 8)

        def rounds(i, x):
            x = block.fori_loop(0, i, turn, x)  # which the first time does not run
            return turn(i, x)

        block.store(out, iota(8, 8), block.fori_loop(0, n, rounds, iota(8, 8)))

    expected = first = np.arange(64).reshape(8, 8)
    for _ in range(1 + 2 + 3):
        expected = expected.T * 2 + first
    np.testing.assert_array_equal(result(kernel, 64, 3), expected.ravel())


def test_barriers_in_global_memory_see_through_aliases():
    @block.kernel
    def rotate(x, y, n):
        i = block.arange(0, 64, ROW)
        block.fori_loop(0, n, lambda k: block.store(y, i, block.load(x, (i + 19) % 64)))

    x = dpt.arange(64, dtype="i4")
    rotate[1](x, y := dpt.empty_like(x), 3)
    np.testing.assert_array_equal(dpt.asnumpy(y), np.roll(np.arange(64), -19))
    rotate[1](x, x[:], 3)
    np.testing.assert_array_equal(dpt.asnumpy(x), np.roll(np.arange(64), -57))


def test_all_loads_of_repeated_offsets_come_before_the_stores():
    def kernel(out):
        i = block.arange(0, 64, ROW) % 4
        block.store(out, i, block.load(out, i) + 1)

    assert result(kernel, 4).tolist() == [1] * 4


def test_no_needless_barriers(launch_of):
    @block.kernel
    def kernel(x):
        i = block.arange(0, 64, ROW)
        block.store(x, i, block.load(x, i) * 2)
        buffers = block.allocate_shared("i4", [2, 64], PLAIN)
        for k in range(2):
            block.shared_store(block.memdesc_index(buffers, k), i)
        for k in range(2):
            block.shared_load(block.memdesc_index(buffers, k), PAIRS)
        block.reduce(block.arange(0, 32, ROW), 0, operator.add)

    source = launch_of(kernel, dpt.zeros(64, dtype="i4"), target=TARGETS["cuda"]).source
    assert source.count("__syncthreads") == 1 and source.count("__shfl_sync") == 5


@pytest.mark.parametrize("dtype", ["i1", "f2", "f4", "i8", "?", "c8"])
def test_vector_accesses_give_way_at_edges(dtype, shape_target, launch_of):
    shape_target(shape="gpu", vector_bytes=16)
    runs = block.BlockedLayout([4], [8], [2], [0])

    @block.kernel
    def copy(x, out, start, n):
        i = block.arange(0, 64, runs)
        memory = block.allocate_shared(x.dtype, [64], PLAIN, block.load(x, start + i, i < n))
        j = block.arange(0, 64, block.BlockedLayout([2], [8], [2], [0]))
        block.store(out, j + start, block.shared_load(memory, j.layout), j <= n)

    host = (np.arange(80) % 7).astype(dtype)
    x = dpt.asarray(host)
    for start, n in (0, 63), (16, 30), (3, 41):
        copy[1](x, out := dpt.ones_like(x), start, n)
        expected = np.ones_like(host)
        expected[start : start + n + 1] = [*host[start : start + n], 0]
        np.testing.assert_array_equal(dpt.asnumpy(out), expected)
    source = launch_of(copy, x, out, 0, 0, target=TARGETS["intel-gpu"]).source
    assert ("vload" in source and "vstore" in source) == (dtype not in ("?", "c8"))


def test_replicas_add_once_and_all_see_what_was_there():
    def kernel(out):
        ticket = block.atomic_add(out, 0, 5) + block.atomic_add(out, 0, 1)
        i = block.arange(0, 4, ROW)
        block.store(out, 1 + i, i + 10)
        before = block.atomic_add(out, 1 + i, 100, i != 2)
        total = block.reduce(before, 0, operator.add) + ticket
        block.store(out, block.arange(5, 69, ROW), total)

    np.testing.assert_array_equal(result(kernel, 69), [6, 110, 111, 12, 113] + [34 + 5] * 64)


def test_independent_partitions():
    def default(out, repeats, n):
        block.store(out, 0, n)
        return block.arange(0, 128, PAIRS) * 3, block.load(repeats, 0)

    def fill(memory, scale, layout):
        block.shared_store(memory, (block.arange(0, 64, layout) * scale).astype("i4"))

    def count(out, n):
        block.fori_loop(0, n, lambda i: block.store(out, 1 + i, i))

    def kernel(out, repeats, n):
        memory = block.allocate_shared("i4", [128], PLAIN)
        low, high = (block.memdesc_slice(memory, start, 64) for start in (0, 64))
        workers = [(fill, (low, n, WORKER)), (fill, (high, -1, ROW)), (count, (out, n))]
        partitions = [(default, (out, repeats, n)), *workers]
        x, times = block.warp_specialize(partitions, [1, 2, 1], [24] * 3)
        x += block.shared_load(memory, PAIRS)
        x = block.fori_loop(0, times, lambda i, x: block.associative_scan(x, 0, operator.add), x)
        block.atomic_add(out, block.arange(8, 136, PAIRS), x)

    i = np.arange(64)
    sums = np.cumsum(np.cumsum(3 * np.arange(128) + np.concatenate([7 * i, -i])))
    got = result(kernel, 136, dpt.asarray([2]), 7)
    np.testing.assert_array_equal(got, [7, *range(7), *sums])
