"""The order of a matrix product's tiles, which its rule asks for."""

import math
from dataclasses import dataclass

from dpx.compiler.kernels.matmul.schedule import Grid, Order, Sharing
from dpx.compiler.strides import Shape, cdiv
from dpx.compiler.target import Target
from dpx.swizzle import (
    GemmCoord,
    IdentitySwizzle1,
    IdentitySwizzle8,
    StreamKPartition,
    Swizzle,
    ThreadblockSwizzleStreamK,
    block_at,
    first_iteration,
)


@dataclass(frozen=True)
class Swizzling:
    """The compiler's `TileOrdering`: the order and the slices that the caller asked for, if any."""

    order: Swizzle | None = None
    slices: int | None = None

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
