"""Recording a stack of matrix products, and the orders of tiles that its rule may ask for."""

import importlib
import math
from dataclasses import dataclass
from typing import Any

from dpx.compiler.kernels.matmul.schedule import Grid, Order, Sharing
from dpx.compiler.strides import Shape, broadcast_shapes, cdiv, merge_axes
from dpx.compiler.target import Target
from dpx.engine.array import Layout
from dpx.engine.primitives import bind, copied, deliver, scalar
from dpx.engine.trace import Tracer, current
from dpx.runtime import SyclDevice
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
from dpx.tensor._views import reshape


@dataclass(frozen=True)
class DeviceBlas:
    """The compiler's `Blas`. Only a product that is worth it loads the library."""

    device: SyclDevice

    def load(self) -> Any:
        """Return the library's matrix product, if one is installed.

        It follows its arrays, since a staged loop serves all devices that have one Target.
        """
        gemm_for: Any = importlib.import_module("dpx.libraries").gemm_for
        if gemm_for(self.device) is None:
            return None
        return lambda numbers, a, b, c: gemm_for(c.sycl_device)(numbers, a, b, c)

    def __repr__(self) -> str:
        return "any"


def product_choices(device: SyclDevice, swizzle: Any = None, slices: Any = None) -> dict[str, Any]:
    """Return the parameters of a product's equation."""
    return {"ordering": _Swizzling(swizzle, slices), "blas": DeviceBlas(device)}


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

    choices = product_choices(current().queue.sycl_device, swizzle, slices)
    stacked = (*broadcast_shapes(a.shape[:-2], b.shape[:-2]), m, n)
    if out is not None and (out.dtype, out.shape) == (a.dtype, shape) and out._layout.c_contiguous:
        current().write(out._view(stacked, None), "matmul_into", [a, b], **choices)
        return out
    (result,) = bind("matmul", [a, b], [Layout(a.dtype, stacked)], **choices)
    return deliver(result._view(shape, None), out)


@dataclass(frozen=True)
class _Swizzling:
    """The compiler's `TileOrdering`: the order and the slices that the caller asked for, if any."""

    order: Swizzle | None
    slices: int | None

    @property
    def is_free(self) -> bool:
        return self.order is None and self.slices is None

    def arrange(
        self, size: Shape, tile: Shape, batches: int, occupancy: int, target: Target
    ) -> tuple[Order, Grid, Sharing | None]:
        order, slices = self.order, self.slices
        down, across, depth = map(cdiv, size, tile)
        tiled = GemmCoord(down, across, batches)
        partition = StreamKPartition(tiled, depth)
        if slices is None and (order is None or isinstance(order, ThreadblockSwizzleStreamK)):
            stream, units = ThreadblockSwizzleStreamK(), target.compute_units * occupancy
            offer = stream.get_partition(size, tile, units, batch_count=batches)
            longest = depth * cdiv(math.prod(tiled), units)
            # The second kernel has to be paid for, and a small gain is within the score's error.
            least = max(longest // 8, target.tuning.matmul_least_saving)
            if order is not None or offer.score >= least:
                order, partition = stream, offer
        # A CPU's cores take runs of positions, and idle ones would make the runs unequal.
        order = order or (IdentitySwizzle1() if target.shape == "cpu" else IdentitySwizzle8())

        grid_x, grid_y, _ = order.get_grid_shape(tiled)
        grid = Grid(tile[0], tile[1], down, across, order.get_log_tile(tiled), grid_x, grid_y)
        if slices is not None and (slices := min(slices, depth)) > 1:
            positions = grid_x * grid_y * batches
            partition = StreamKPartition(tiled, depth, positions, positions * slices)
        if not partition.sk_tiles:
            return Order(order._tile), grid, None
        sharing = Sharing(partition.sk_tiles, partition.sk_blocks, depth, *partition.cut)
        return Order(order._tile, first_iteration, block_at), grid, sharing

    def __repr__(self) -> str:
        return "any" if self.is_free else f"({self.order}, {self.slices})"
