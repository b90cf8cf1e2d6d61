"""A scan of one long row that reads it once, for NVIDIA GPUs.

A work-group draws the next tile, scans it in local memory and posts its total on a board. The
board is a tree: the last of each 32 tiles posts their total one level up, and so on. What precedes
a tile is the sum of at most 31 entries from each level, always the same ones, so that floats come
out the same in every run.

Tiles are drawn in order, so a work-group waits only for ones that are already running. NVIDIA
promises that those go on; OpenCL does not, and other targets use the two passes of scan.py.
"""

import functools
from collections.abc import Sequence

from dpx.compiler import ir
from dpx.compiler.lowering import Context
from dpx.compiler.nest import Nest, Operands, Pattern
from dpx.compiler.reductions import Reduction
from dpx.compiler.target import Target
from dpx.compiler.values import Value

_LANES, _BITS = 32, 5
_LEVELS = 4
_GROUP = 256
_RUNS = {4: 41, 8: 23}  # elements for each item, by their size; odd, to miss each other's banks
_MOST_UNROLLED = 12  # terms in the recipe of an element
_POSTED = 1 << 32  # each word of an entry has this flag and 32 bits of the total


def suits(state: Sequence[Value], axis: int, reduction: Reduction, target: Target) -> bool:
    """Tell whether a scan is of one long row of plain numbers."""
    x = state[0]
    return (
        (target.name, target.sub_group_size, len(state)) == ("cuda", _LANES, 1)
        and target.local_memory >= 48 * 1024
        and not reduction.in_order
        and x.dtype.kind in "iuf"
        and x.dtype.itemsize in _RUNS
        and x.size == x.shape[axis]
        and 1 < _tiles(x) <= _LANES**_LEVELS
    )


def _tiles(x: Value) -> int:
    return -(-x.size // (_GROUP * _RUNS[x.dtype.itemsize]))


def scan_once(
    context: Context, reduction: Reduction, x: Value, axis: int, destinations: Sequence[Value]
) -> None:
    """Store the running totals of `x`. A second destination gets the identity, once."""
    tiles = _tiles(x)
    words = (1 + (2 * tiles + _LEVELS) * x.dtype.itemsize // 4,)  # the first counts the tiles drawn
    board = context.copy(Value.scalar(0, ir.uint64).broadcast_to(words))
    nest = Nest(x.shape, [[axis]], [x], destinations, target=context.target)
    context.launch(_kernel(nest.pattern, reduction), [*nest.arguments, board], (tiles,))


class _Board:
    """The totals of tiles, and of 32, 1024 and 32768 of them."""

    def __init__(self, dtype: ir.DType) -> None:
        self.words = ir.pointer("board", ir.uint64, writable=True)
        self.dtype, self.width = dtype, dtype.itemsize // 4

    def _entry(self, level: ir.Expr, number: ir.Expr) -> ir.Expr:
        """Halving the room at each level wastes some, and keeps the sum short."""
        tiles = ir.num_groups(0, ir.int32)
        start = 2 * (tiles - (tiles >> level)) + level
        return ir.let("entry", self.words + (1 + (start + number) * self.width))

    def post(self, level: int, number: ir.Expr, total: ir.Expr) -> None:
        entry = self._entry(ir.as_expr(level), number)
        bits = ir.cast(ir.bitcast(total, ir.unsigned_of(self.dtype)), ir.uint64)
        for k in range(self.width):
            ir.atomic("exchange", entry + k, bits >> 32 * k & _POSTED - 1 | _POSTED)

    def wait_for(self, level: ir.Expr, number: ir.Expr) -> ir.Expr:
        entry = self._entry(level, number)
        words = [ir.var("word", ir.const(0, ir.uint64)) for _ in range(self.width)]
        with ir.while_(words[0] & words[-1] & _POSTED == 0):
            for k, word in enumerate(words):
                word.set(ir.atomic("load", entry + k))
        bits = words[1] << 32 | words[0] & _POSTED - 1 if self.width > 1 else words[0]
        return ir.bitcast(ir.cast(bits, ir.unsigned_of(self.dtype)), self.dtype)


@functools.lru_cache(maxsize=512)
def _kernel(pattern: Pattern, join: Reduction) -> ir.Kernel:
    dtype = pattern.terms[pattern.values[0]].dtype
    run, teams = _RUNS[dtype.itemsize], _GROUP // _LANES
    with ir.kernel(f"scan_once_{join.name}", (_GROUP,), _LANES) as kernel:
        operands, board = Operands(pattern), _Board(dtype)
        tile, drawn = (
            ir.local_array("tile", dtype, _GROUP * run),
            ir.local_array("drawn", ir.int32, 1),
        )
        sums, levels = (
            ir.local_array("sums", dtype, teams),
            ir.local_array("levels", dtype, _LEVELS),
        )
        identity = ir.as_expr(join.neutral([dtype])[0])
        item = ir.let("item", ir.local_id())
        lane, team = ir.let("lane", item % _LANES), ir.let("team", item // _LANES)
        with ir.if_(item == 0):
            drawn[0] = ir.cast(ir.atomic("add", board.words, 1), ir.int32)
        ir.barrier()
        number = ir.let("number", drawn[0])
        first = ir.let("first", ir.cast(number, pattern.index_type) * (_GROUP * run) + item)
        (count,) = operands.extents

        ir.comment("Past the end, the last element repeats; nothing that follows it is used.")
        with ir.for_("k", 0, run, unroll=len(pattern.terms) <= _MOST_UNROLLED) as k:
            point = operands.at(ir.minimum(first + k * _GROUP, count - 1))
            tile[item + k * _GROUP] = point.value(0)
        ir.barrier()

        ir.comment("The totals of each item's run, of each sub-group, and of the tile.")
        own = ir.let("own", tile + item * run)
        running = ir.var("running", own[0])
        with ir.for_("k", 1, run, unroll=True) as k:
            running.set(join(running, own[k]))
        for bit in range(_BITS):
            other = ir.shuffle(running, lane - (1 << bit) & _LANES - 1)
            running.set(ir.select(lane >= 1 << bit, join(other, running), running))
        with ir.if_(lane == _LANES - 1):
            sums[team] = running
        running.set(ir.select(lane > 0, ir.shuffle(running, lane - 1 & _LANES - 1), identity))
        ir.barrier()
        total = ir.var("total", identity)
        with ir.for_("k", 0, teams, unroll=True) as k:
            running.set(ir.select(k == team, join(total, running), running))
            total.set(join(total, sums[k]))
        with ir.if_(item == 0):
            board.post(0, number, total)

        ir.comment("A sub-group for each level sums the entries before this tile's.")
        with ir.if_(team < _LEVELS):
            place = ir.let("place", number >> _BITS * team)
            part = ir.var("part", identity)
            with ir.if_(lane < place % _LANES):
                part.set(board.wait_for(team, place - place % _LANES + lane))
            for bit in range(_BITS):
                part.set(join(part, ir.shuffle(part, lane ^ 1 << bit)))
            with ir.if_(lane == 0):
                levels[team] = part
            # This one must not wait for the higher levels, or the tiles would form one chain.
            with ir.if_((item == 0) & (number % _LANES == _LANES - 1)):
                board.post(1, number >> _BITS, join(part, total))
        ir.barrier()
        before = ir.let("before", levels[0])
        for level in range(1, _LEVELS):
            if level > 1:
                with ir.if_((item == 0) & ((number + 1) % _LANES**level == 0)):
                    board.post(level, number >> _BITS * level, join(before, total))
            before = join(levels[level], before)

        with ir.for_("k", 0, run, unroll=True) as k:
            running.set(join(running, own[k]))
            own[k] = join(before, running)
        ir.barrier()
        with ir.for_("k", 0, run, unroll=True) as k, ir.if_(first + k * _GROUP < count):
            operands.at(first + k * _GROUP).store(0, tile[item + k * _GROUP])
        if len(pattern.destinations) > 1:
            with ir.if_(first == 0):
                operands.at(0).store(1, identity)
    return kernel
