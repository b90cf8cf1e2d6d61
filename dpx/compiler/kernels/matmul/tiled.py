"""Launches a tiled matrix product: chooses tiles for the operands, and binds the arguments."""

import math
from typing import Any, Protocol

from dpx.compiler import ir
from dpx.compiler.kernels.matmul import cpu, gpu
from dpx.compiler.kernels.matmul.direct import INT32_LIMIT, accumulator
from dpx.compiler.kernels.matmul.schedule import (
    COMBINE_GROUP,
    Grid,
    Matrix,
    Order,
    Sharing,
    TiledForm,
    combine_kernel,
)
from dpx.compiler.steps import Launch
from dpx.compiler.strides import Shape, cdiv, merge_axes, span
from dpx.compiler.target import Target
from dpx.compiler.values import Buffer, Region


class TileOrdering(Protocol):
    """Says which work-groups take which tiles. The orders are in `dpx.swizzle`."""

    @property
    def is_free(self) -> bool:
        """Whether the caller asked for nothing, so that the product need not be tiled at all."""

    def arrange(
        self, size: Shape, tile: Shape, batches: int, occupancy: int, target: Target
    ) -> tuple[Order, Grid, Sharing | None]:
        """Return the arrangement of a stack of products in tiles; both sizes are (m, n, k)."""


def _lanes(x: Region, strides: Shape, axis: int, extent: int, target: Target) -> int:
    """Return how many elements along an axis can be moved at once."""
    if strides[axis] != 1 or x.dtype.kind == "b" or x.dtype == ir.float16:
        return 1
    lanes = min(16, target.vector_bytes // accumulator(x.dtype).itemsize)
    if target.shape == "cpu":
        return lanes
    others = [stride for which, stride in enumerate(strides) if which != axis % len(strides)]
    aligned = x.aligned and all(n % lanes == 0 for n in (extent, *others))
    return lanes if aligned and x.dtype.itemsize >= 4 else 1


def launch_tiled(
    a: Region, b: Region, out: Region, ordering: TileOrdering, target: Target, upper: bool = False
) -> list[Launch]:
    """Return the launches for operands with `out`'s batch axes; `out` is in C's order.

    With `upper`, what lies below the diagonal of `out` is left unspecified.
    """
    *stack, m, n = out.shape
    k, batches = a.shape[-1], math.prod(stack)
    generator: Any = cpu if target.shape == "cpu" else gpu
    blocking, *tile = generator.choose(out.dtype, (m, n, k), batches, b.strides[-1] == 1, target)
    tile.append(blocking.depth)
    order, grid, sharing = ordering.arrange(
        (m, n, k), tuple(tile), batches, blocking.occupancy, target
    )
    runs = merge_axes(out.shape, range(len(stack)), [a.strides, b.strides]) or [(1, -1)]
    matrices: list[Matrix] = []
    operands: list[Any] = []
    for x, width, steps in ((a, m, a.strides[-2:]), (b, n, b.strides[:-3:-1])):
        strides = (*(0 if axis < 0 else x.strides[axis] for _, axis in runs), *steps)
        along_depth = width == 1 or (k > 1 and abs(steps[1]) < abs(steps[0]))
        axis, extent = (-1, k) if along_depth else (-2, width)
        matrices.append(Matrix(along_depth, _lanes(x, strides, axis, extent, target)))
        operands += (x, *strides)

    blocks = grid.grid_x * grid.grid_y * batches
    tiles = [out, m, n, *grid]
    reach = [k, blocks, *(abs(end) for x in (a, b, out) for end in span(x.shape, x.strides))]
    if sharing is not None:
        wide = accumulator(out.dtype)
        size = (sharing.blocks + sharing.positions - 1) * grid.tile_m * grid.tile_n
        reach += (size, blocks * sharing.iterations_per_tile)
        blocks += sharing.blocks - sharing.positions
        tiles += (Region(Buffer(size * wide.itemsize), wide, (size,), (1,)), *sharing)
    index = ir.int32 if target.shape == "gpu" and max(reach) < INT32_LIMIT else ir.int64

    out_lanes = _lanes(out, (n, 1), 1, n, target)
    form = TiledForm(out.dtype, index, len(runs), matrices[0], matrices[1], out_lanes, order, upper)
    arguments = [*tiles, k, *(extent for extent, _ in runs), *operands]
    launches = [generator.launch(form, blocking, grid, blocks, arguments, target)]
    if sharing is not None:
        groups = cdiv(grid.tile_m * grid.tile_n, COMBINE_GROUP)
        kernel = combine_kernel(out.dtype, index, order)
        launches.append(Launch(kernel, target, [*tiles, groups], (groups * sharing.positions,)))
    return launches
