"""The GPU's matrix product: tiles staged in local memory, and a tile of sums in each item.

Local memory holds two stretches of the depth. While one is multiplied, the next is on its way
from global memory, so there is one barrier for each stretch. An item sums its tile by itself, or
with its sub-group where the device has matrix units.
"""

from typing import Any, NamedTuple

from dpx.caches import cached
from dpx.compiler import ir
from dpx.compiler.kernels.matmul.direct import accumulator, multiply_add
from dpx.compiler.kernels.matmul.schedule import Grid, Panel, TiledForm, assignments
from dpx.compiler.steps import Launch
from dpx.compiler.strides import Shape, cdiv
from dpx.compiler.target import Target
from dpx.compiler.tuning import MatmulTile

_LANES = 32  # of a sub-group that multiplies fragments


class GPUBlocking(NamedTuple):
    """A `MatmulTile` as a kernel uses it, with the size of its work-group."""

    rows: int
    columns: int
    depth: int
    item_rows: int
    item_columns: int
    patch: int
    occupancy: int
    items: int
    unroll: bool
    sub_group_size: int | None
    by_fragments: bool


def choose(
    dtype: ir.DType, size: Shape, batches: int, by_rows: bool, target: Target
) -> tuple[GPUBlocking, int, int]:
    """Return the blocking that wastes least on a size (m, n, k), and its rows and columns."""
    (m, n, k), itemsize, tuning = size, accumulator(dtype).itemsize, target.tuning

    def items(tile: MatmulTile) -> int:
        return tile.rows * tile.columns // (tile.item_rows * tile.item_columns)

    def cost(tile: MatmulTile) -> float:
        tiles = batches * cdiv(m, tile.rows) * cdiv(n, tile.columns)
        idle = max(target.compute_units - tiles, 0)
        depths = tiles * k + idle * min(k, tuning.matmul_gpu_sharing_depth)
        return depths * tile.rows * tile.columns / tile.speed

    options = tuning.matmul_gpu_tiles[itemsize == 8]
    best = min((tile for tile in options if items(tile) <= target.max_group_size), key=cost)
    if 2 * best.depth * (best.rows + best.columns + 8) * itemsize > target.local_memory:
        best = best._replace(depth=best.depth // 2)
    # Left to itself, Intel's compiler takes sub-groups of 32, in which sums of 8 bytes spill.
    lanes = target.narrowest_sub_group if itemsize == 8 else None
    by_fragments = dtype == ir.float64 and target.fp64_matrix_units and _has_fragments(best)
    by_fragments &= target.sub_group_size == _LANES
    lanes = _LANES if by_fragments else lanes
    blocking = GPUBlocking(*best[:7], items(best), tuning.gpu_unrolls, lanes, by_fragments)
    return blocking, best.rows, best.columns


def _has_fragments(tile: MatmulTile) -> bool:
    """Tell whether a tile divides among sub-groups of 8 x 4 items, in squares of 16."""
    parts = [(tile.item_rows, 2), (tile.item_columns, 4), (tile.depth, 4)]
    parts += (tile.rows, 8 * tile.item_rows), (tile.columns, 4 * tile.item_columns)
    return all(whole % part == 0 for whole, part in parts)


class _Stage:
    """Carries one operand through registers into local memory, where its width is contiguous."""

    def __init__(self, panel: Panel, width: int, each: int, shape: GPUBlocking) -> None:
        wide = accumulator(panel.start.dtype)
        self.panel = panel
        self.chunk = min(each, 16 // wide.itemsize)
        along_depth, self.lanes = panel.matrix
        # The padding spreads a column, or the four depths of a fragment, over the banks.
        self.pitch = width + (4 if shape.by_fragments else 16 // wide.itemsize * along_depth)
        self.size = self.pitch * shape.depth
        self.memory = ir.local_array("staged", wide, 2 * self.size)
        line = (shape.depth if along_depth else width) // self.lanes
        count = width * shape.depth // self.lanes
        self.places = []
        for first in range(0, count, shape.items):
            # With fewer loads than items, some items repeat the loads of others.
            number = ir.local_id(0, ir.uint32) % min(count, shape.items)
            fast = (number % line + first % line) * self.lanes
            slow = number // line + first // line
            across, deep = (slow, fast) if along_depth else (fast, slow)
            across, deep = (ir.let("at", ir.cast(x, ir.int32)) for x in (across, deep))
            # Past the edge, the last elements are read again; their sums are never stored.
            inside = ir.minimum(across, panel.width - (1 if along_depth else self.lanes))
            self.places.append((across, deep, ir.let("inside", inside)))

    def fetch(self, first: ir.Expr, last: ir.Expr) -> list[ir.Expr]:
        """Load this item's part of a stretch; what lies past the depth is zero."""
        values = []
        for _, deep, inside in self.places:
            values.append(ir.var("next", ir.splat(ir.const(0, self.memory.dtype), self.lanes)))
            with ir.if_(deep < last - first):
                values[-1].set(self.panel.load(inside, first + deep, self.lanes))
        return values

    def put(self, values: list[ir.Expr], side: ir.Operand) -> None:
        """Store what `fetch` loaded in one side of local memory."""
        for (across, deep, _), value in zip(self.places, values, strict=True):
            at = deep * self.pitch + across + side * self.size  # type: ignore[operator]
            if self.lanes > 1 and self.panel.matrix.along_depth:
                for lane in range(self.lanes):
                    self.memory[at + lane * self.pitch] = value[lane]
            else:
                self.memory[at] = value

    def read(self, side: ir.Expr, k: ir.Expr, first: ir.Expr, starts: range) -> list[ir.Expr]:
        """Return the chunks at one depth that start at some distances from `first`, joined."""
        at = side * self.size + first + k * self.pitch
        chunks = [ir.let("v", ir.load(self.memory, at + start, self.chunk)) for start in starts]
        return [chunk[lane] for chunk in chunks for lane in range(self.chunk)]


def _offsets(starts: range, chunk: int) -> list[int]:
    return [start + lane for start in starts for lane in range(chunk)]


class _ItemSums:
    """An item's sums: for the `rows` from `top` on, and the `columns` from `left` on."""

    step = 1  # of the depth

    def __init__(self, a: _Stage, b: _Stage, shape: GPUBlocking, dtype: ir.DType) -> None:
        self.a, self.b, self.dtype = a, b, dtype
        item, high = ir.local_id(), shape.rows // shape.item_rows
        across = item // (shape.patch * high) * shape.patch + item % shape.patch
        self.top = ir.let("item_top", item // shape.patch % high * a.chunk)
        self.left = ir.let("item_left", across * b.chunk)
        self.down = range(0, shape.rows, high * a.chunk)
        self.across = range(0, shape.columns, shape.columns // shape.item_columns * b.chunk)
        self.rows, self.columns = _offsets(self.down, a.chunk), _offsets(self.across, b.chunk)
        zero = ir.const(0, accumulator(dtype))
        self.sums = [[ir.var("c", zero) for _ in self.columns] for _ in self.rows]

    def add(self, side: ir.Expr, k: ir.Expr) -> None:
        """Add the products at one step of the depth."""
        column = self.a.read(side, k, self.top, self.down)
        row = self.b.read(side, k, self.left, self.across)
        for x, totals in zip(column, self.sums, strict=True):
            for y, total in zip(row, totals, strict=True):
                total.set(multiply_add(x, y, total, self.dtype))


class _FragmentSums:
    """The same, where sub-groups multiply fragments.

    An item loads two neighbours at once. So a fragment's rows i and i + 8 are neighbours in the
    tile, and the columns of two fragments alternate.
    """

    step = 4

    def __init__(self, a: _Stage, b: _Stage, shape: GPUBlocking, dtype: ir.DType) -> None:
        self.a, self.b = a, b
        team, lane = ir.local_id() // _LANES, ir.let("lane", ir.local_id() % _LANES)
        height, width = 8 * shape.item_rows, 4 * shape.item_columns
        corner = ir.let("corner", team // (shape.rows // height) * width)
        self.top = ir.let("item_top", team % (shape.rows // height) * height + lane // 4 * 2)
        self.left = ir.let("item_left", corner + lane % 4 * 4)
        self.deep, self.loaded = ir.let("deep", lane % 4), ir.let("at", corner + lane // 4 * 2)
        self.down, self.across = range(0, height, 16), range(0, width, 16)
        self.rows, self.columns = _offsets(self.down, 2), _offsets(self.across, 4)
        zero = ir.splat(ir.const(0, dtype), 4)
        self.fragments = [[ir.var("c", zero) for _ in range(width // 8)] for _ in self.down]
        self.sums = [
            [line[j // 4 * 2 + j % 2][2 * i + j // 2 % 2] for j in range(shape.item_columns)]
            for line in self.fragments
            for i in range(2)
        ]

    def add(self, side: ir.Expr, k: ir.Expr) -> None:
        """Add the products at one step of the depth."""
        column = self.a.read(side, k + self.deep, self.top, self.down)
        row = self.b.read(side, k + self.deep, self.loaded, self.across)
        for upper, lower, line in zip(column[::2], column[1::2], self.fragments, strict=True):
            for y, total in zip(row, line, strict=True):
                total.set(ir.multiply_fragments((upper, lower), y, total))


def launch(
    form: TiledForm,
    shape: GPUBlocking,
    grid: Grid,
    blocks: int,
    arguments: list[Any],
    target: Target,
) -> Launch:
    """Launch a work-group for each block."""
    return Launch(_kernel(form, shape), target, arguments, (blocks,))


@cached
def _kernel(form: TiledForm, shape: GPUBlocking) -> ir.Kernel:
    block = ir.group_id(0, form.index_type)
    with (
        ir.kernel("matmul", (shape.items,), shape.sub_group_size) as built,
        assignments(form, block, shape.depth) as work,
    ):
        a = _Stage(work.a, shape.rows, shape.item_rows, shape)
        b = _Stage(work.b, shape.columns, shape.item_columns, shape)
        own = (_FragmentSums if shape.by_fragments else _ItemSums)(a, b, shape, form.dtype)
        top, left = own.top, own.left
        for stage in (a, b):
            stage.put(stage.fetch(work.first, work.last), 0)
        ir.barrier()
        side = ir.var("side", 0)
        with ir.for_("first", work.first, work.last, shape.depth) as first:
            coming = [stage.fetch(first + shape.depth, work.last) for stage in (a, b)]
            with ir.for_("k", 0, shape.depth, own.step, unroll=shape.unroll or 1) as k:
                own.add(side, k)
            side.set(side ^ 1)
            a.put(coming[0], side)
            b.put(coming[1], side)
            ir.barrier()

        def store(tile: ir.Expr, step: ir.Expr) -> None:
            lanes = min(form.out_lanes, b.chunk)
            for down, totals in zip(own.rows, own.sums, strict=True):
                with ir.if_(top + down < work.a.width):
                    line = ir.let("line", tile + ((top + down) * step + left))
                    for j, offset in list(enumerate(own.columns))[::lanes]:
                        with ir.if_(left + offset < work.b.width):
                            part = [ir.cast(x, tile.dtype) for x in totals[j : j + lanes]]
                            line[offset] = ir.vector(*part) if lanes > 1 else part[0]

        work.finish(store)
    return built
