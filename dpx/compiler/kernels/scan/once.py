"""A scan of one long row that reads it once, for GPUs whose work-groups keep running.

A work-group draws the next tile, scans it in local memory and posts its total on a board. The
board is a tree: the last of each 32 tiles posts their total one level up, and so on. What precedes
a tile is the sum of at most 31 entries from each level, always the same ones, so that floats come
out the same in every run.

Nothing depends on work-groups running side by side. One that has waited too long for an entry
raises a flag and goes on. The kernel is then launched again with a single work-group, which leaves
at once if the flag is down, and otherwise redoes every tile in turn, with the same arithmetic.
"""

from collections.abc import Sequence

from dpx.caches import cached
from dpx.compiler import ir
from dpx.compiler.lowering import Context
from dpx.compiler.nest import Nest, Operands, Pattern
from dpx.compiler.reductions import Reduction
from dpx.compiler.strides import cdiv
from dpx.compiler.target import Target
from dpx.compiler.tuning import Tuning
from dpx.compiler.values import Value

_LANES, _BITS = 32, 5
_LEVELS = 4
_GROUP = 256  # a sub-group for each level, at least
_SPARE = 256  # bytes of local memory beside the tile
_POSTED = 1 << 32  # each word of an entry has this flag and 32 bits of the total
_DRAWN, _GAVE_UP, _ENTRIES = range(3)  # the board's first words


def suits(state: Sequence[Value], axis: int, reduction: Reduction, target: Target) -> bool:
    """Tell whether a scan is of one long row of plain numbers."""
    x = state[0]
    return (
        target.groups_keep_running
        and (target.sub_group_size, len(state)) == (_LANES, 1)
        and not reduction.in_order
        and x.dtype.kind in "iuf"
        and x.dtype.itemsize >= 4
        and _GROUP * _run(x.dtype, target.tuning) * x.dtype.itemsize + _SPARE <= target.local_memory
        and x.size == x.shape[axis]
        and 1 < _tiles(x, target.tuning) <= _LANES**_LEVELS
    )


def _run(dtype: ir.DType, tuning: Tuning) -> int:
    """Return the number of elements for each item."""
    return tuning.scan_once_runs[dtype.itemsize == 8]


def _tiles(x: Value, tuning: Tuning) -> int:
    return cdiv(x.size, _GROUP * _run(x.dtype, tuning))


def scan_once(
    context: Context, reduction: Reduction, x: Value, axis: int, destinations: Sequence[Value]
) -> None:
    """Store the running totals of `x` to new memory. A second destination gets the identity."""
    tuning = context.target.tuning
    tiles = _tiles(x, tuning)
    words = (_ENTRIES + (2 * tiles + _LEVELS) * x.dtype.itemsize // 4,)
    board = context.copy(Value.scalar(0, ir.uint64).broadcast_to(words))
    nest = Nest(x.shape, [[axis]], [x], destinations, target=context.target)
    for redo, groups, patience in (False, tiles, tuning.scan_once_patience), (True, 1, 0):
        kernel = _kernel(nest.pattern, reduction, redo, tuning)
        context.launch(kernel, [*nest.arguments, board, tiles, patience], (groups,))


class _Board:
    """The totals of tiles, and of 32, 1024 and 32768 of them."""

    def __init__(self, dtype: ir.DType) -> None:
        self.words = ir.pointer("board", ir.uint64, writable=True)
        self.tiles, self.patience = ir.scalar("tiles", ir.int32), ir.scalar("patience", ir.int32)
        self.dtype, self.width = dtype, dtype.itemsize // 4

    def _entry(self, level: ir.Expr, number: ir.Expr) -> ir.Expr:
        """Halving the room at each level wastes some, and keeps the sum short."""
        start = 2 * (self.tiles - (self.tiles >> level)) + level
        return ir.let("entry", self.words + (_ENTRIES + (start + number) * self.width))

    def post(self, level: int, number: ir.Expr, total: ir.Expr) -> None:
        entry = self._entry(ir.as_expr(level), number)
        bits = ir.cast(ir.bitcast(total, ir.unsigned_of(self.dtype)), ir.uint64)
        for k in range(self.width):
            ir.atomic("exchange", entry + k, bits >> 32 * k & _POSTED - 1 | _POSTED)

    def wait_for(self, level: ir.Expr, number: ir.Expr) -> ir.Expr:
        entry, looks = self._entry(level, number), ir.var("looks", 0)
        words = [ir.var("word", ir.const(0, ir.uint64)) for _ in range(self.width)]
        with ir.while_(words[0] & words[-1] & _POSTED == 0):
            with ir.if_(looks > self.patience):
                ir.atomic("exchange", self.words + _GAVE_UP, 1)
                ir.break_()
            looks.set(looks + 1)
            for k, word in enumerate(words):
                word.set(ir.atomic("load", entry + k))
        bits = words[1] << 32 | words[0] & _POSTED - 1 if self.width > 1 else words[0]
        return ir.bitcast(ir.cast(bits, ir.unsigned_of(self.dtype)), self.dtype)


@cached
def _kernel(pattern: Pattern, join: Reduction, redo: bool, tuning: Tuning) -> ir.Kernel:
    name = f"scan_{'again' if redo else 'once'}_{join.name}"
    with ir.kernel(name, (_GROUP,), _LANES) as kernel:
        operands, board = Operands(pattern), _Board(pattern.terms[pattern.values[0]].dtype)
        if redo:
            turns = ir.let("turns", ir.select(board.words[_GAVE_UP] != 0, board.tiles, 0))
            with ir.for_("number", 0, turns) as number:
                _scan_tile(operands, board, join, number, tuning, unroll=False)
                ir.barrier(global_memory=True)
        else:
            drawn = ir.local_array("drawn", ir.int32, 1)
            with ir.if_(ir.local_id() == 0):
                drawn[0] = ir.cast(ir.atomic("add", board.words + _DRAWN, 1), ir.int32)
            ir.barrier()
            _scan_tile(operands, board, join, ir.let("number", drawn[0]), tuning, unroll=True)
    return kernel


def _scan_tile(
    operands: Operands,
    board: _Board,
    join: Reduction,
    number: ir.Expr,
    tuning: Tuning,
    unroll: bool,
) -> None:
    pattern, dtype, (count,) = operands.pattern, board.dtype, operands.extents
    run, teams = _run(dtype, tuning), _GROUP // _LANES
    tile, sums = ir.local_array("tile", dtype, _GROUP * run), ir.local_array("sums", dtype, teams)
    identity, item = ir.as_expr(join.neutral([dtype])[0]), ir.let("item", ir.local_id())
    lane, team = ir.let("lane", item % _LANES), ir.let("team", item // _LANES)
    first = ir.let("first", ir.cast(number, pattern.index_type) * (_GROUP * run) + item)

    ir.comment("Past the end, the last element repeats; nothing that follows it is used.")
    is_short = len(pattern.terms) <= tuning.most_unrolled_terms
    with ir.for_("k", 0, run, unroll=unroll and is_short) as k:
        tile[item + k * _GROUP] = operands.at(ir.minimum(first + k * _GROUP, count - 1)).value(0)
    ir.barrier()

    ir.comment("The totals of each item's run, of each sub-group, and of the tile.")
    own = ir.let("own", tile + item * run)
    running = ir.var("running", own[0])
    with ir.for_("k", 1, run, unroll=unroll) as k:
        running.set(join(running, own[k]))
    for bit in range(_BITS):
        other = ir.shuffle(running, lane - (1 << bit) & _LANES - 1)
        running.set(ir.select(lane >= 1 << bit, join(other, running), running))
    with ir.if_(lane == _LANES - 1):
        sums[team] = running
    running.set(ir.select(lane > 0, ir.shuffle(running, lane - 1 & _LANES - 1), identity))
    ir.barrier()
    total = ir.var("total", identity)
    with ir.for_("k", 0, teams, unroll=unroll) as k:
        running.set(ir.select(k == team, join(total, running), running))
        total.set(join(total, sums[k]))

    before = _look_back(board, join, number, total, identity)
    with ir.for_("k", 0, run, unroll=unroll) as k:
        running.set(join(running, own[k]))
        own[k] = join(before, running)
    ir.barrier()
    with ir.for_("k", 0, run, unroll=unroll) as k, ir.if_(first + k * _GROUP < count):
        operands.at(first + k * _GROUP).store(0, tile[item + k * _GROUP])
    if len(pattern.destinations) > 1:
        with ir.if_(first == 0):
            operands.at(0).store(1, identity)


def _look_back(
    board: _Board, join: Reduction, number: ir.Expr, total: ir.Expr, identity: ir.Expr
) -> ir.Expr:
    """Post a tile's total, and return that of the tiles before it."""
    levels, item = ir.local_array("levels", board.dtype, _LEVELS), ir.local_id()
    with ir.if_(item == 0):
        board.post(0, number, total)
    ir.comment("A sub-group for each level sums the entries before this tile's.")
    with ir.if_(item < _LEVELS * _LANES):
        lane, level = ir.let("lane", item % _LANES), ir.let("level", item // _LANES)
        place, part = ir.let("place", number >> _BITS * level), ir.var("part", identity)
        with ir.if_(lane < place % _LANES):
            part.set(board.wait_for(level, place - place % _LANES + lane))
        for bit in range(_BITS):
            part.set(join(part, ir.shuffle(part, lane ^ 1 << bit)))
        with ir.if_(lane == 0):
            levels[level] = part
        # This one must not wait for the higher levels, or the tiles would form one chain.
        with ir.if_((item == 0) & (number % _LANES == _LANES - 1)):
            board.post(1, number >> _BITS, join(part, total))
    ir.barrier()
    before = ir.let("before", levels[0])
    for k in range(1, _LEVELS):
        if k > 1:
            with ir.if_((item == 0) & ((number + 1) % _LANES**k == 0)):
                board.post(k, number >> _BITS * k, join(before, total))
        before = join(levels[k], before)
    return before
