"""How a stack of matrix products is computed: which kernel, which tiles, in which order."""

import math
from typing import Any

from dpx.compiler import ir
from dpx.compiler.kernels.matmul.schedule import Grid, Order, Sharing
from dpx.compiler.kernels.matmul.tiled import Tiling, generator
from dpx.compiler.strides import Shape, broadcast_shapes, cdiv, merge_axes
from dpx.engine.array import Layout
from dpx.engine.primitives import bind, cast, copied, deliver, index, mapped, scalar
from dpx.engine.trace import Tracer, current
from dpx.swizzle import (
    GemmCoord,
    IdentitySwizzle1,
    IdentitySwizzle8,
    StreamKPartition,
    Swizzle,
    ThreadblockSwizzleStreamK,
    block_at,
    checked_int,
    first_iteration,
)
from dpx.tensor import _reductions
from dpx.tensor._elementwise import multiply
from dpx.tensor._views import expand_dims, reshape

_SMALL_WORK = 2**14  # multiplications that take less time than a launch
_SMALL_MATRIX = {"cpu": 20, "gpu": 1024}  # multiplications that take less time than a tile
_SHORT_DEPTH = 64  # terms that one work-item sums accurately, and without keeping others waiting


def product(
    a: Tracer, b: Tracer, out: Tracer | None = None, swizzle: Any = None, slices: Any = None
) -> Tracer:
    """Return `a @ b` for stacks of matrices of one dtype whose shapes are known to fit."""
    if swizzle is not None and not isinstance(swizzle, Swizzle):
        raise TypeError(
            f"swizzle must be an order such as dpx.swizzle.IdentitySwizzle8(), not {swizzle!r}"
        )
    slices = None if slices is None else checked_int("split_k_slices", slices, 1)
    (m, k), n = a.shape[-2:], b.shape[-1]
    shape = (*broadcast_shapes(a.shape[:-2], b.shape[:-2]), m, n)
    layout = Layout(a.dtype, shape)
    if not a.size or not b.size:
        return deliver(copied(scalar(0, a.dtype), layout), out)
    if b.size == k * n and len(merge_axes(a.shape, range(a.ndim - 1), [a.strides])) <= 1:
        a, b = reshape(a, (a.size // k, k)), reshape(b, (k, n))  # one tall matrix tiles better
        m = a.shape[0]

    schedule, by_shape = None, swizzle is None and slices is None
    small = layout.size * k <= _SMALL_WORK or m * n * k <= _SMALL_MATRIX[current().target.shape]
    if by_shape and 1 in (m, n) and (k > _SHORT_DEPTH or not small):
        return deliver(reshape(_summed(a, b), shape), out)
    if not (by_shape and small):
        if a.dtype.kind == "c":
            real = product(*_as_real(a, b), None, swizzle, slices)
            return deliver(real._view(shape, None, 0, a.dtype), out)
        schedule = _schedule(a, b, layout.size // (m * n), swizzle, slices)

    stacked = (*broadcast_shapes(a.shape[:-2], b.shape[:-2]), m, n)
    if out is not None and out.dtype == a.dtype and out._layout.c_contiguous:
        current().write(out._view(stacked, None), "matmul_into", [a, b], schedule=schedule)
        return out
    (result,) = bind("matmul", [a, b], [Layout(a.dtype, stacked)], schedule=schedule)
    return deliver(result._view(shape, None), out)


def _summed(a: Tracer, b: Tracer) -> Tracer:
    """Return a product with a vector as one fused reduction: it reads each element once."""
    wide = ir.float32 if a.dtype == ir.float16 else a.dtype
    terms = multiply(cast(expand_dims(a, -1), wide), cast(expand_dims(b, -3), wide))
    return cast(_reductions.sum(terms, -2, wide), a.dtype)


def _times_i(z: ir.Expr, turned: ir.Expr) -> ir.Expr:
    return ir.select(turned, ir.make_complex(-z.imag, z.real), z)


def _as_real(a: Tracer, b: Tracer) -> tuple[Tracer, Tracer]:
    """Return real matrices whose product holds the parts of `a @ b`, side by side.

    A row of `a` becomes (re, im, re, im...), and a row of `b` is followed by i times itself.
    """
    real, (k, n) = ir.real_of(a.dtype), b.shape[-2:]
    if a.strides[-1] != 1:
        a = copied(a, Layout(a.dtype, a.shape))
    strides: Shape = (*(2 * stride for stride in a.strides[:-1]), 1)
    pairs = mapped(_times_i, b.dtype, expand_dims(b, -2), index((2, 1), (1, 0)), order="C")
    return (
        a._view((*a.shape[:-1], 2 * k), strides, 0, real),
        pairs._view((*b.shape[:-2], 2 * k, 2 * n), None, 0, real),
    )


def _schedule(
    a: Tracer, b: Tracer, batches: int, order: Swizzle | None, slices: int | None
) -> Tiling:
    target, size = current().target, GemmCoord(a.shape[-2], b.shape[-1], a.shape[-1])
    choose = generator(target).choose
    blocking, rows, columns = choose(a.dtype, size, batches, b.strides[-1] == 1, target)
    tile = GemmCoord(rows, columns, blocking.depth)
    tiled = GemmCoord(cdiv(size.m, rows), cdiv(size.n, columns), batches)
    depth = cdiv(size.k, tile.k)

    partition = StreamKPartition(tiled, depth)
    if slices is None and (order is None or isinstance(order, ThreadblockSwizzleStreamK)):
        stream = ThreadblockSwizzleStreamK()
        units = target.compute_units * blocking.occupancy
        offer = stream.get_partition(size, tile, units, batch_count=batches)
        longest = depth * cdiv(math.prod(tiled), units)
        # The second kernel has to be paid for.
        if order is not None or offer.score >= max(longest // 8, blocking.least_saving):
            order, partition = stream, offer
    # A CPU's cores take runs of positions, and idle ones would make the runs unequal.
    order = order or (IdentitySwizzle1() if target.shape == "cpu" else IdentitySwizzle8())

    grid_x, grid_y, _ = order.get_grid_shape(tiled)
    grid = Grid(rows, columns, tiled.m, tiled.n, order.get_log_tile(tiled), grid_x, grid_y)
    if slices is not None and (slices := min(slices, depth)) > 1:
        positions = grid_x * grid_y * batches
        partition = StreamKPartition(tiled, depth, positions, positions * slices)
    if not partition.sk_tiles:
        return Tiling(blocking, Order(order._tile), grid, None)
    sharing = Sharing(partition.sk_tiles, partition.sk_blocks, depth, *partition.cut)
    return Tiling(blocking, Order(order._tile, first_iteration, block_at), grid, sharing)
