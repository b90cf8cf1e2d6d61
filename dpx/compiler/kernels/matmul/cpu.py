"""The CPU's matrix product: one thread packs a tile's operands, and sums them in registers.

For each stretch of the depth, the second operand is packed into strips that stay in the
cache. A few rows of the first, held in L1, then meet each strip in turn. If the first has
hardly more rows than that, packing would not pay, and the second is read where it lies.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from dpx.caches import cached
from dpx.compiler import ir
from dpx.compiler.kernels.matmul.direct import accumulator, add, multiply_add
from dpx.compiler.kernels.matmul.schedule import Grid, Panel, TiledForm, Work, assignments
from dpx.compiler.steps import Launch
from dpx.compiler.strides import Shape, cdiv
from dpx.compiler.target import Target
from dpx.compiler.values import Buffer, Region


class CPUBlocking(NamedTuple):
    """The registers hold `rows` by `vectors` vectors of sums."""

    lanes: int
    rows: int
    vectors: int
    depth: int
    most_rows: int
    most_columns: int
    packs: bool = True  # the whole second operand, and not only its last, partial strip
    occupancy: int = 1  # work-groups that it takes to keep a compute unit busy


def choose(
    dtype: ir.DType, size: Shape, batches: int, by_rows: bool, target: Target
) -> tuple[CPUBlocking, int, int]:
    """Return the blocking, and the rows and columns of tiles that share the work evenly.

    `size` is (m, n, k), and `by_rows` tells whether the second operand's rows are contiguous.
    """
    (m, n, _), itemsize = size, accumulator(dtype).itemsize
    lanes = min(16, target.vector_bytes // itemsize)
    tuning = target.tuning
    rows, vectors = (8, 1) if n <= lanes else (tuning.matmul_cpu_register_rows, 2)
    depth, columns = tuning.matmul_cpu_depth, tuning.matmul_cpu_row_bytes // itemsize
    blocking = CPUBlocking(lanes, rows, vectors, depth, tuning.matmul_cpu_rows, columns)
    most, few = tuning.matmul_cpu_few_rows
    if m <= most and 2 * n > columns and by_rows:
        # Reading the second operand is most of the work, and is fastest in long runs.
        blocking = CPUBlocking(lanes, rows, vectors, depth // 4, most, 4 * columns)
        if m <= few and dtype.itemsize == itemsize:
            rows = 8 if min(m, rows) > 6 else 4
            blocking = CPUBlocking(lanes, rows, 2, tuning.cpu_streams, few, 8 * columns, False)
    down, across = cdiv(m, blocking.most_rows), cdiv(n, blocking.most_columns)
    units = target.compute_units
    # Few tiles are cut further until the cores get equal shares, while their sides stay long.
    while (tiles := batches * down * across) < tuning.cpu_tasks_per_core * units and tiles % units:
        if m // down >= max(64, n // across):
            down += 1
        elif n // across >= 64:
            across += 1
        else:
            break
    rows, width = blocking.rows, lanes * blocking.vectors
    return blocking, cdiv(m, down * rows) * rows, cdiv(n, across * width) * width


def _in_vectors(
    name: str, count: ir.Expr, lanes: int, body: Callable[[ir.Expr, int], None]
) -> None:
    """Call `body(i, lanes)` for whole vectors below `count`, and `body(i, 1)` for the rest."""
    done: ir.Operand = 0
    if lanes > 1:
        done = ir.let("done", count & -lanes)
        with ir.for_(name, 0, done, lanes) as i:
            body(i, lanes)
    with ir.for_(name, done, count) as i:
        body(i, 1)


def _pack_strips(b: Panel, first: ir.Expr, depth: ir.Expr, to: ir.Expr, shape: CPUBlocking) -> None:
    """Copy the second operand so that each strip of columns is contiguous."""
    width = shape.lanes * shape.vectors

    def copy(j: ir.Expr, k: ir.Expr, lanes: int = 1) -> None:
        to[(j & -width) * _strip_rows(shape) + k * width + (j & (width - 1))] = b.load(
            j, first + k, lanes
        )

    with ir.if_(b.width % width != 0), ir.for_("k", 0, depth * width, shape.lanes) as k:
        zeros = ir.splat(ir.const(0, to.dtype), shape.lanes)
        to[(b.width & -width) * _strip_rows(shape) + k] = zeros
    if b.matrix.along_depth:
        with ir.for_("j", 0, b.width) as j, ir.for_("k", 0, depth, unroll=4) as k:
            copy(j, k)
    else:
        with ir.for_("k", 0, depth) as k:
            _in_vectors("j", b.width, b.matrix.lanes, lambda j, lanes: copy(j, k, lanes))


def _strip_rows(shape: CPUBlocking) -> int:
    return shape.depth + 1  # a power of two would put every strip in the same cache sets


def _row_pitch(shape: CPUBlocking) -> int:
    return shape.depth + shape.lanes * shape.packs  # for the same reason


def _pack_rows(
    a: Panel, top: ir.Expr, first: ir.Expr, depth: ir.Expr, to: ir.Expr, shape: CPUBlocking
) -> None:
    """Copy a few rows of the first operand; past the last row, that one is repeated."""
    rows = [ir.let("row", ir.minimum(top + i, a.width - 1)) for i in range(shape.rows)]

    def copy(k: ir.Expr, lanes: int) -> None:
        for i, row in enumerate(rows):
            to[k + i * _row_pitch(shape)] = a.load(row, first + k, lanes)

    _in_vectors("k", depth, a.matrix.lanes if a.matrix.along_depth else 1, copy)


def launch(
    form: TiledForm,
    shape: CPUBlocking,
    grid: Grid,
    blocks: int,
    arguments: list[Any],
    target: Target,
) -> Launch:
    """Launch a few work-groups for each core. Each has a workspace, as stacks may be small."""
    groups, wide = min(blocks, 4 * target.compute_units), accumulator(form.dtype)
    strips = grid.tile_n * _strip_rows(shape)
    each = strips + grid.tile_m * _pitch(shape)
    workspace = Region(Buffer(groups * each * wide.itemsize), wide, (groups, each), (each, 1))
    arguments = [workspace, each, strips, blocks, *arguments]
    return Launch(_kernel(form, shape), target, arguments, (groups,))


def _pitch(shape: CPUBlocking) -> int:
    """Return the room for a row of sums. Those that the registers hold together lie together."""
    return shape.most_columns + shape.lanes * shape.vectors


@cached
def _kernel(form: TiledForm, shape: CPUBlocking) -> ir.Kernel:
    """A work-group has one item, whose vectors are explicit."""
    with ir.kernel("matmul", (1,)) as built:
        workspace = ir.pointer("workspace", accumulator(form.dtype), writable=True)
        each, packed, blocks = (ir.scalar(name, ir.int64) for name in ("each", "packed", "blocks"))
        group, groups = ir.group_id(), ir.num_groups()
        strips = ir.let("strips", workspace + group * each)
        share = group * blocks // groups, ir.let("stop", (group + 1) * blocks // groups), 1
        with (
            # The runs of a triangle would be unequal.
            ir.for_("block", *((group, blocks, groups) if form.upper else share)) as block,
            assignments(form, block, shape.depth) as work,
        ):
            _tile(work, strips, ir.let("sums", strips + packed), form, shape)
    return built


class _Stretch(NamedTuple):
    """The part of a tile's depth that is summed in registers, and the tile's `sums`."""

    first: ir.Expr
    depth: ir.Expr
    sums: ir.Expr
    is_first: ir.Expr
    dtype: ir.DType
    shape: CPUBlocking

    def add_block(
        self,
        top: ir.Expr,
        left: ir.Expr,
        rows: ir.Expr,
        strip: ir.Expr,
        step: ir.Operand,
        ahead: Callable[[ir.Expr], ir.Expr],
    ) -> None:
        """Add the product of packed rows and a strip, whose rows are `step` apart, to the sums.

        Meanwhile it fetches what will be read later, from the address `ahead(k)` at the depth `k`.
        """
        shape, dtype = self.shape, self.dtype
        lanes, vectors = shape.lanes, range(shape.vectors)
        places = [(i, v) for i in range(shape.rows) for v in vectors]
        rows, strip = ir.let("rows", rows), ir.let("strip", strip)
        sums = ir.let("block", self.sums + (top * _pitch(shape) + left * shape.rows))
        totals = [ir.var("c", ir.splat(ir.const(0, sums.dtype), lanes)) for _ in places]

        def terms(first: ir.Expr, count: int) -> None:
            if count > 1 and shape.packs:
                ir.prefetch(ahead(first))
                ir.prefetch(sums + first * cdiv(len(places) * lanes, shape.depth))
            for k in (first + more for more in range(count)):
                for v in () if shape.packs else vectors:
                    ir.prefetch(ahead(k) + v * lanes)
                b = [ir.let("b", ir.load(strip, k * step + v * lanes, lanes)) for v in vectors]
                for (i, v), total in zip(places, totals, strict=True):
                    total.set(multiply_add(rows[k + i * _row_pitch(shape)], b[v], total, dtype))

        _in_vectors("k", self.depth, 2, terms)
        with ir.if_(~self.is_first):
            for place, total in enumerate(totals):
                total.set(add(ir.load(sums, place * lanes, lanes), total, dtype))
        for place, total in enumerate(totals):
            sums[place * lanes] = total


def _packed(work: Work, stretch: _Stretch, strips: ir.Expr, upper: bool) -> None:
    """Pack the second operand, and let a few rows of the first at a time meet all its strips."""
    a, b, (first, depth, sums, *_, shape) = work.a, work.b, stretch
    width = shape.lanes * shape.vectors
    rows = ir.private_array("packed_rows", sums.dtype, shape.rows * _row_pitch(shape))
    _pack_strips(b, first, depth, strips, shape)
    with ir.for_("i", 0, a.width, shape.rows) as top:
        start = ir.let("start", ir.maximum(top - work.diagonal, 0) & -width) if upper else 0
        with ir.if_(start < b.width):
            _pack_rows(a, top, first, depth, rows, shape)
        with ir.for_("j", start, b.width, width) as left:
            # Each strip fetches a part of the rows that will be packed next.
            turn = ir.let("turn", (left - start) >> width.bit_length() - 1)
            row = top + shape.rows + turn % shape.rows
            part = ir.let("part", a.address(row, first + (turn & 1)))
            strip = strips + left * _strip_rows(shape)
            stretch.add_block(top, left, rows, strip, width, lambda k: part + k * a.depth_stride)


def _in_place(work: Work, stretch: _Stretch, last_strip: ir.Expr) -> None:
    """Pack the first operand, and let each strip of the second meet all its rows."""
    a, b, (first, depth, sums, *_, shape) = work.a, work.b, stretch
    width = shape.lanes * shape.vectors
    rows = ir.private_array("packed_rows", sums.dtype, shape.most_rows * _row_pitch(shape))
    whole = ir.let("whole", b.width // width * width)
    with ir.for_("k", 0, depth) as k, ir.for_("j", 0, b.width - whole) as j:
        last_strip[k * width + j] = b.load(whole + j, first + k)
    with ir.for_("i", 0, a.width, shape.rows) as top:
        _pack_rows(a, top, first, depth, rows + top * _row_pitch(shape), shape)

    def meet_rows(left: ir.Expr, strip: ir.Expr, step: ir.Operand) -> None:
        below = ir.let("below", b.address(left, first + shape.depth))
        with ir.for_("i", 0, a.width, shape.rows) as top:
            some = rows + top * _row_pitch(shape)
            stretch.add_block(top, left, some, strip, step, lambda k: below + k * b.depth_stride)

    with ir.for_("j", 0, whole, width) as left:
        meet_rows(left, b.address(left, first), b.depth_stride)
    with ir.if_(whole < b.width):
        meet_rows(whole, last_strip, width)


def _tile(work: Work, strips: ir.Expr, sums: ir.Expr, form: TiledForm, shape: CPUBlocking) -> None:
    width = shape.lanes * shape.vectors
    with ir.for_("first", work.first, work.last, shape.depth) as first:
        depth = ir.let("depth", ir.minimum(work.last - first, shape.depth))
        is_first = ir.let("is_first", first == work.first)
        stretch = _Stretch(first, depth, sums, is_first, form.dtype, shape)
        if shape.packs:
            _packed(work, stretch, strips, form.upper)
        else:
            _in_place(work, stretch, strips)

    def store(tile: ir.Expr, step: ir.Expr) -> None:
        with ir.for_("i", 0, work.a.width) as i:
            within = ir.let("within", i % shape.rows)
            row = ir.let("row", sums + ((i - within) * _pitch(shape) + within * width))

            def copy(j: ir.Expr, count: int) -> None:
                at = (j & -width) * shape.rows + (j & (width - 1))
                tile[i * step + j] = ir.load(row, at, count)

            _in_vectors("j", work.b.width, form.out_lanes, copy)

    work.finish(store)
