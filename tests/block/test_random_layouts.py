"""Every operation on tensors, over seeded random layouts, against NumPy.

Shapes are small beside the work-groups, so most tensors are replicated along some axis.
"""

import functools
import math
import operator

import numpy as np
import pytest

import dpx.tensor as dpt
from dpx import block


class Draw:
    """Random shapes and layouts for one kernel. Odd seeds get the GPU's vector accesses."""

    def __init__(self, seed, shape_target):
        self.random = np.random.default_rng(seed)
        self.lanes, self.warps = [(5, 2), (3, 2), (6, 1), (2, 1), (4, 3), (5, 0)][seed % 6]
        if seed % 2:
            shape_target(shape="gpu", vector_bytes=16)

    def extents(self, bits, rank):
        return [1 << int(n) for n in self.random.multinomial(bits, [1 / rank] * rank)]

    def blocked(self, shape):
        """Return a layout that gives a work-item at most 8 elements."""
        while True:
            lists = [self.extents(n, len(shape)) for n in (self.pick(3), self.lanes, self.warps)]
            layout = block.BlockedLayout(*lists, self.order(len(shape)))
            if math.prod(shape) >> sum(map(bool, layout._threads(tuple(shape)))) <= 8:
                return layout

    def shape(self, rank):
        return self.extents(self.lanes + self.warps + 2 - self.pick(3), rank)

    def order(self, rank):
        return self.random.permutation(rank).tolist()

    def pick(self, count):
        return int(self.random.integers(count))

    def numbers(self, shape, dtype="u4"):
        return self.random.integers(0, 2**32, shape).astype(dtype)


def positions(shape, layout):
    """The row-major position of each element, by AutoLayout's inference backwards."""
    if isinstance(layout, tuple):
        flat = block.reshape(block.arange(0, math.prod(shape)), shape)
        return block.set_auto_layout(flat, layout[0])
    total = 0
    for axis, extent in enumerate(shape):
        key = tuple(slice(None) if k == axis else None for k in range(len(shape)))
        total = total * extent + block.arange(0, extent)[key]
    return block.set_auto_layout(total, layout)


def run(compute, inputs, layout, expected):
    """Check that `compute` of the inputs, loaded in a layout, gives the expected arrays."""
    source = dpt.asarray(np.stack(inputs))
    flat = np.concatenate([np.ravel(x).astype(source.dtype) for x in expected])
    out = dpt.zeros(flat.size, dtype=source.dtype)

    @block.kernel
    def kernel(source, out):
        offsets, start = positions(inputs[0].shape, layout), 0
        loaded = [block.load(source, offsets + k * x.size) for k, x in enumerate(inputs)]
        for result, wanted in zip(compute(*loaded), expected, strict=True):
            assert result.shape == np.shape(wanted)
            places = positions(result.shape, (result.layout,)) if result.shape else 0
            # Unlike a store, this would show a replica that wrote too.
            block.atomic_add(out, start + places, result)
            start += np.size(wanted)

    kernel[1](source, out)
    np.testing.assert_array_equal(dpt.asnumpy(out), flat)


def compose(a1, b1, a2, b2):
    """Apply x -> a1 x + b1 and then x -> a2 x + b2: associative, and far from commutative."""
    return a1 * a2, b1 * a2 + b2


def scanned(a, b, axis, reverse=False):
    step = -1 if reverse else 1
    a, b = (np.moveaxis(x, axis, 0)[::step].copy() for x in (a, b))
    for k in range(1, len(a)):
        a[k : k + 1], b[k : k + 1] = compose(a[k - 1 : k], b[k - 1 : k], a[k : k + 1], b[k : k + 1])
    return [np.moveaxis(x[::step], 0, axis) for x in (a, b)]


@pytest.mark.parametrize("seed", range(12))
def test_reductions_and_scans_keep_their_operands_in_order(seed, shape_target):
    draw = Draw(seed, shape_target)
    shape = draw.shape(1 + seed % 3)
    axis, reverse = int(np.argmax(shape)), seed % 4 > 1
    a, b = draw.numbers(shape) | 1, draw.numbers(shape)

    def compute(a, b):
        yield from block.reduce((a, b), axis, compose)
        yield from block.associative_scan((a, b), axis - len(shape), compose, reverse)
        yield block.reduce(b, 0, operator.add)
        yield block.reduce(b, None, lambda first, second: second)

    expected = [x.take(-1, axis) for x in scanned(a, b, axis)] + scanned(a, b, axis, reverse)
    run(compute, [a, b], draw.blocked(shape), [*expected, b.sum(0, "u4"), b.flat[-1]])


@pytest.mark.parametrize("seed", range(12, 24))
def test_shape_and_layout_changes(seed, shape_target):
    draw = Draw(seed, shape_target)
    shape = draw.shape(2 + seed % 2)
    order, other = draw.order(len(shape)), draw.blocked(shape)
    new = draw.extents(int(math.log2(math.prod(shape))), 1 + draw.pick(3))
    pairs = [math.prod(shape) // 2, 2]
    across = draw.blocked(pairs)
    a, b = draw.numbers(shape), draw.numbers(shape)

    def compute(a, b):
        yield block.convert_layout(a, other)
        yield block.reshape(block.permute(a, order), new)
        yield (joined := block.join(a, b))
        yield block.split(joined)[1] + a
        yield from block.split(block.convert_layout(block.reshape(b, pairs), across))
        yield a - block.expand_dims(block.reduce(a, len(shape) - 1, block.maximum), -1)

    expected = [a, a.transpose(order).reshape(new), np.stack([a, b], -1), a + b]
    expected += [*b.reshape(pairs).T, a - a.max(-1, keepdims=True)]
    run(compute, [a, b], draw.blocked(shape), expected)


@pytest.mark.parametrize("seed", range(24, 30))
def test_histograms_count_each_element_once(seed, shape_target):
    draw = Draw(seed, shape_target)
    shape, bins = draw.shape(1), 2 << draw.pick(4)
    x, layout = draw.random.integers(-2, bins + 2, shape).astype("i4"), draw.blocked([bins])
    x[:3] = bins, -1, -(2**31)

    def compute(x):
        return block.histogram(x, bins, layout=layout), block.histogram(x, bins, x > 0, layout)

    counts = np.bincount(x[(x >= 0) & (x < bins)], minlength=bins)
    run(compute, [x], draw.blocked(shape), [counts, counts * (np.arange(bins) > 0)])


@pytest.mark.parametrize("seed", range(30, 38))
def test_shared_memory_and_its_views(seed, shape_target):
    draw = Draw(seed, shape_target)
    rows, columns = shape = draw.shape(2)
    vec, per_phase, max_phase = (1 << draw.pick(3) for _ in range(3))
    shared = block.SwizzledSharedLayout(vec, per_phase, 2 * max_phase, draw.order(2))
    if seed % 4 > 1:
        shared = block.PaddedSharedLayout([(4 * vec, per_phase), (32, max_phase)], draw.order(2))
    a, b = draw.numbers(shape), draw.numbers(shape)
    expected = [b.T, a.reshape(columns, rows), a[rows - 1], b[rows // 2]]
    layouts = [draw.blocked(x.shape) for x in expected]

    def compute(a, b):
        buffers = block.allocate_shared(a.dtype, [3, *shape], shared)
        first = block.memdesc_index(buffers, 0)
        last = block.memdesc_index(buffers, block.program_id(0) + 2)
        block.shared_store(first, a)
        block.shared_store(last, b)
        views = [
            block.memdesc_trans(last, [1, 0]),
            block.memdesc_reshape(first, [columns, rows]),
            block.memdesc_index(first, rows - 1),
            block.memdesc_index(last, block.program_id(0) + rows // 2),
        ]
        return map(block.shared_load, views, layouts)

    run(compute, [a, b], draw.blocked(shape), expected)


@pytest.mark.parametrize(("seed", "dtype"), [(38, "i4"), (39, "f4"), (40, "i8"), (41, "f4")])
def test_dot(seed, dtype, shape_target):
    draw = Draw(seed, shape_target)
    shape = [1 << (draw.lanes + draw.warps) // 2] * 2
    a, b = (draw.random.integers(-9, 9, shape).astype(dtype) for _ in range(2))
    other = draw.blocked(shape)

    def compute(a, b):
        c = block.convert_layout(b, other)
        return block.dot(a, c), block.dot(block.permute(a, [1, 0]), b, c)

    run(compute, [a, b], draw.blocked(shape), [a @ b, b + a.T @ b])


def test_rounding_is_the_same_for_every_sub_group_size(queue, shape_target):
    x = np.random.default_rng(0).standard_normal(256, dtype=np.float32)

    def sums(x, out):
        i = block.arange(0, 256, block.BlockedLayout([2], [32], [2], [0]))
        values = block.load(x, i)
        block.store(out, i, block.associative_scan(values, 0, operator.add))
        block.store(out, 256, block.reduce(values, 0, operator.add))

    results = []
    # 1 uses local memory alone. No Target asks for 4, at which Intel's CPU compiler (2025.3) reads
    # two 32-bit indices of a gather as one of 64 bits, and the kernel faults.
    for size in [1, *(n for n in queue.sycl_device.sub_group_sizes if 8 <= n <= 32)]:
        shape_target(sub_group_size=size)
        block.kernel(sums)[1](dpt.asarray(x), out := dpt.empty(257, dtype="f4"))
        results.append(dpt.asnumpy(out))
    np.testing.assert_allclose(results[0], [*np.cumsum(x), x.sum()], atol=1e-4)
    assert len(results) > 1 and all(map(functools.partial(np.array_equal, results[0]), results))
