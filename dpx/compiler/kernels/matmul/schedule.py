"""Which work-group computes what: the frame that the CPU's and the GPU's kernels share.

A position is a place in the order's grid, counted with x fastest, so no count of tiles or batches
meets a device's limits. A block is a unit of work: a GPU's work-group does one, and a CPU's does
several in turn. When blocks share the depth of the first positions, each writes its partial sums
to a workspace, and a second kernel adds them in a fixed order: no work-group waits for another,
and every run gives the same bits.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

from dpx.caches import cached
from dpx.compiler import ir
from dpx.compiler.kernels.matmul.direct import accumulator, add

COMBINE_GROUP = 256

# Stores a tile through a pointer to its first element, given the step between rows.
Store: TypeAlias = Callable[[ir.Expr, ir.Expr], None]


class Order(NamedTuple):
    """An order's arithmetic. The last two are None unless work-groups share tiles."""

    tile: Callable[..., tuple[Any, Any]]  # (m, n, log_tile, x, y) -> (row, column)
    first_iteration: Callable[..., Any] | None = None  # (blocks, iterations, block)
    block_at: Callable[..., Any] | None = None  # (blocks, iterations, iteration)


class Sharing(NamedTuple):
    """`blocks` work-groups share the first `positions`, cut as the order's functions say."""

    positions: Any
    blocks: Any
    iterations_per_tile: Any
    run_blocks: Any
    run_iterations: Any


class Grid(NamedTuple):
    """The size of a tile, and the numbers that an order needs."""

    tile_m: Any
    tile_n: Any
    tiles_m: Any
    tiles_n: Any
    log_tile: Any
    grid_x: Any
    grid_y: Any


class Matrix(NamedTuple):
    """How an operand is read. Its width is the rows of the first, the columns of the second."""

    along_depth: bool  # whether neighbours in memory are closer along the depth than the width
    lanes: int  # how many of them one load takes


class TiledForm(NamedTuple):
    """What shapes the text of a tiled kernel, apart from its blocking."""

    dtype: ir.DType
    index_type: ir.DType
    batch_rank: int
    a: Matrix
    b: Matrix
    out_lanes: int
    order: Order
    upper: bool  # whether what lies below the result's diagonal may be left out


class Panel(NamedTuple):
    """The part of an operand that one tile reads, from the tile's first row or column on."""

    matrix: Matrix
    start: ir.Expr
    width: ir.Expr
    width_stride: Any
    depth_stride: Any

    def address(self, across: ir.Operand, deep: ir.Operand) -> ir.Expr:
        """Return where an element is, or would be."""
        return self.start + (across * self.width_stride + deep * self.depth_stride)

    def load(self, across: ir.Operand, deep: ir.Operand, lanes: int = 1) -> ir.Expr:
        """Return an element, or a vector of its neighbours in memory, as an accumulator."""
        at = across * self.width_stride + deep * self.depth_stride
        value = ir.load(self.start, at, lanes) if lanes > 1 else self.start[at]
        return ir.cast(value, accumulator(value.dtype))


class Work(NamedTuple):
    """One tile, over the depths from `first` to `last`. `finish` says where it is stored.

    The result's diagonal meets the tile's first column in the row `diagonal`.
    """

    a: Panel
    b: Panel
    first: ir.Expr
    last: ir.Expr
    diagonal: ir.Expr
    finish: Callable[[Store], None]


class _Tiles:
    """Declares the result, its grid and the sharing in the kernel being built."""

    def __init__(self, dtype: ir.DType, index: ir.DType, order: Order) -> None:
        self.order = order
        self.out = ir.pointer("out", dtype, writable=True)
        self.m, self.n = ir.scalar("m", index), ir.scalar("n", index)
        self.grid = Grid(*(ir.scalar(name, index) for name in Grid._fields))
        if order.first_iteration is not None:
            self.partials = ir.pointer("partials", accumulator(dtype), writable=True)
            self.sharing = Sharing(*(ir.scalar(name, index) for name in Sharing._fields))

    def locate(self, position: ir.Expr) -> tuple[ir.Expr, ir.Expr, ir.Expr]:
        """Return a position's batch, first row and first column; the last may be outside."""
        grid = self.grid
        x, line = ir.let("x", position % grid.grid_x), ir.let("line", position // grid.grid_x)
        y = ir.let("y", line % grid.grid_y)
        row, column = self.order.tile(grid.tiles_m, grid.tiles_n, grid.log_tile, x, y)
        batch = ir.let("batch", line // grid.grid_y)
        return batch, ir.let("top", row * grid.tile_m), ir.let("left", column * grid.tile_n)

    def partial(self, block: ir.Expr, position: ir.Expr) -> ir.Expr:
        """Return a block's sums for a position. Both only grow, so their sum is unique."""
        return self.partials + (block + position) * self.grid.tile_m * self.grid.tile_n


@contextmanager
def assignments(form: TiledForm, block: ir.Expr, depth: int) -> Iterator[Work]:
    """Declare a tiled kernel's parameters, and run the body for each of a block's tiles.

    An iteration covers `depth` elements of the summed axis.
    """
    index, order = form.index_type, form.order
    tiles = _Tiles(form.dtype, index, order)
    k = ir.scalar("k", index)
    wide = accumulator(form.dtype)
    element = wide if wide.itemsize == form.dtype.itemsize else form.dtype
    batches = [ir.scalar("batches", index) for _ in range(form.batch_rank)]
    operands = [
        (
            matrix,
            ir.pointer(name, element),
            [ir.scalar(f"{name}_stride", index) for _ in range(len(batches) + 2)],
        )
        for name, matrix in (("a", form.a), ("b", form.b))
    ]
    with _shares(tiles, block, k, depth) as (position, first, last):
        batch, top, left = tiles.locate(position)
        with ir.if_((left < tiles.n) & (top < left + tiles.grid.tile_n if form.upper else True)):
            places, rest = [], batch
            for count in batches[:0:-1]:
                places.append(ir.let("place", rest % count))
                rest = ir.let("rest", rest // count)
            places = [rest, *places[::-1]]
            rows = ir.let("rows", ir.minimum(tiles.grid.tile_m, tiles.m - top))
            columns = ir.let("columns", ir.minimum(tiles.grid.tile_n, tiles.n - left))
            panels = []
            for operand, corner, width in zip(operands, (top, left), (rows, columns), strict=True):
                matrix, pointer, strides = operand
                steps: list[Any] = strides[-2:]
                if matrix.lanes > 1:
                    steps[matrix.along_depth] = 1
                offset = sum(map(ir.Expr.__mul__, places, strides[:-2]), corner * steps[0])
                panels.append(Panel(matrix, ir.let("panel", pointer + offset), width, *steps))

            def finish(store: Store) -> None:
                corner = tiles.out + ((batch * tiles.m + top) * tiles.n + left)
                if order.first_iteration is None:
                    return store(ir.let("tile", corner), tiles.n)
                with ir.if_(block < tiles.sharing.blocks):
                    store(ir.let("tile", tiles.partial(block, position)), tiles.grid.tile_n)
                with ir.else_():
                    store(ir.let("tile", corner), tiles.n)

            yield Work(panels[0], panels[1], first, last, left - top, finish)


@contextmanager
def _shares(
    tiles: _Tiles, block: ir.Expr, k: ir.Expr, depth: int
) -> Iterator[tuple[ir.Expr, ir.Expr, ir.Expr]]:
    """Run the body for each position that a block has a share of, with the share's ends."""
    starts = tiles.order.first_iteration
    if starts is None:
        yield block, ir.const(0, k.dtype), k
        return
    positions, blocks, per_tile, *cut = tiles.sharing
    whole = ir.let("whole", (positions + block - blocks) * per_tile)
    begin = ir.let("begin", ir.select(block < blocks, starts(*cut, block), whole))
    end = ir.let("end", ir.select(block < blocks, starts(*cut, block + 1), whole + per_tile))
    with ir.for_("position", begin // per_tile, ir.let("stop", (end - 1) // per_tile + 1)) as at:
        first = ir.let("first", ir.maximum(begin - at * per_tile, 0) * depth)
        last = ir.let("last", ir.minimum(ir.minimum(end - at * per_tile, per_tile) * depth, k))
        yield at, first, last


@cached
def combine_kernel(dtype: ir.DType, index: ir.DType, order: Order) -> ir.Kernel:
    """Add up the partial sums of the shared positions; a work-item takes one element."""
    assert order.block_at is not None
    with ir.kernel("matmul_combine", (COMBINE_GROUP,)) as kernel:
        tiles = _Tiles(dtype, index, order)
        groups = ir.scalar("groups_per_tile", index)
        _, _, per_tile, *cut = tiles.sharing
        position = ir.let("position", ir.group_id(0, index) // groups)
        element = ir.let("element", ir.group_id(0, index) % groups * COMBINE_GROUP + ir.local_id())
        batch, top, left = tiles.locate(position)
        down = ir.let("down", ir.cast(element, ir.int32) // ir.cast(tiles.grid.tile_n, ir.int32))
        row = ir.let("row", top + down)
        column = ir.let("column", left + element - down * tiles.grid.tile_n)
        first = ir.let("first", order.block_at(*cut, position * per_tile))
        last = ir.let("last", order.block_at(*cut, (position + 1) * per_tile - 1))
        with ir.if_((down < tiles.grid.tile_m) & (row < tiles.m) & (column < tiles.n)):
            total = ir.var("total", tiles.partial(first, position)[element])
            with ir.for_("block", first + 1, last + 1) as block:
                total.set(add(total, tiles.partial(block, position)[element], dtype))
            tiles.out[(batch * tiles.m + row) * tiles.n + column] = total
    return kernel
