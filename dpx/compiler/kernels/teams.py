"""How reductions and scans share out their work.

The kept axes number the rows of an array, and the others its columns. A row is cut into chunks,
and each chunk goes to a team of work-items that take its columns in turn. A team is one item
where rows are short or lie side by side in memory, and otherwise part of a sub-group, a whole
one, or a work-group. On a CPU, the items of a sub-group are the lanes of a SIMD register.
A turn is one column for each item of a team. The thresholds, and their reasons, are in tuning.py.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from dpx.compiler import ir
from dpx.compiler.nest import Operands, Point
from dpx.compiler.steps import Launch
from dpx.compiler.strides import Shape, axis_order, cdiv, merge_axes
from dpx.compiler.target import Target
from dpx.compiler.tuning import Tuning
from dpx.compiler.values import Value, walk


class Form(NamedTuple):
    """What a schedule contributes to a kernel's text. `group` is 0 on a CPU.

    With `masked`, the rows that do not fill a CPU's last SIMD register still run in its lanes.
    """

    team: int
    split: bool
    group: int
    sub_group: int
    tuning: Tuning
    masked: bool


class Schedule(NamedTuple):
    """A division of an array's elements among teams.

    `groups` are those of the Nest: outer and inner rows, then outer and inner columns. Lanes
    run along an inner group, so only the outer ones cost divisions. `chunk` is the most outer
    and inner columns that a team takes.
    """

    groups: list[list[int]]
    extents: tuple[int, ...]
    team: int
    chunk: tuple[int, int]
    target: Target

    @property
    def rows(self) -> int:
        """The number of rows."""
        return self.extents[0] * self.extents[1]

    @property
    def chunks(self) -> int:
        """The number of chunks in a row."""
        return math.prod(map(cdiv, self.extents[2:], self.chunk))

    @property
    def form(self) -> Form:
        """The part that a kernel's text depends on."""
        target, tuning, inner = self.target, self.target.tuning, self.extents[1]
        group = 0 if target.shape == "cpu" else gpu_group(target)
        is_few = 1 < inner < tuning.cpu_most_masked
        masked = not group and self.team == 1 and is_few and inner % tuning.cpu_lanes != 0
        return Form(self.team, self.chunks > 1, group, target.sub_group_size, tuning, masked)

    def whole(self) -> "Schedule":
        """Return the schedule with one chunk in each row."""
        return self._replace(chunk=(self.extents[2], self.extents[3]))

    def launch(self, kernel: ir.Kernel, arguments: Sequence[Any]) -> Launch:
        """Launch a kernel whose last parameters are those of a `Team`."""
        arguments = [*arguments, *self.chunk] if self.chunks > 1 else arguments
        if self.target.shape == "gpu":
            groups = cdiv(self.rows * self.chunks * self.team, gpu_group(self.target))
            return Launch(kernel, self.target, arguments, (groups,))
        (outer, inner), tuning = self.extents[:2], self.target.tuning
        most, length = self.target.max_group_size, math.prod(self.chunk)
        rows = min(max(tuning.cpu_task // length, 1), most // self.team)
        # Rows that lie side by side are read fastest in long stretches, if enough tasks are left.
        if outer * self.chunks >= tuning.cpu_tasks_per_core * self.target.compute_units:
            rows = max(rows, min(inner, most))
        pieces, lanes = cdiv(inner, max(rows, tuning.cpu_least_width)), tuning.cpu_lanes
        width = inner if inner < lanes else lanes * cdiv(inner, lanes * pieces)
        # Rows that share cache lines should be one thread's.
        shared = tuning.cpu_shared_rows if self.chunks > 1 or inner > 1 else 1
        height = min(outer, max(rows // width, shared))
        size = (width * self.team, 1, min(height, most // (width * self.team)))
        groups3 = (cdiv(inner, width), self.chunks, cdiv(outer, size[2]))
        return Launch(kernel, self.target, arguments, groups3, size)


def gpu_group(target: Target) -> int:
    """Return the size of a work-group on a GPU: a power of two, so that teams divide it."""
    return 1 << target.group_size.bit_length() - 1


def memory_order(values: Sequence[Value]) -> list[int]:
    """Return the axes that are longer than 1, slowest first in the memory that is read."""
    shape = values[0].shape
    walks = [region.strides for value in values for region, pointwise in value.reads() if pointwise]
    return [axis for axis in axis_order(shape, *walks) if shape[axis] > 1]


class Axes:
    """The kept and the reduced axes of some values, in runs that can be walked as one."""

    def __init__(self, axes: Shape, read: Sequence[Value], others: Sequence[Value]) -> None:
        self.shape = read[0].shape
        order = memory_order(read)
        nodes = walk(value.node for value in (*read, *others))
        self._walks = list({node.strides: None for node in nodes if node.strides is not None})
        self.kept = [axis for axis in order if axis not in axes]
        self.reduced = [axis for axis in order if axis in axes]
        self.rows, self.columns = self.extent(self.kept), self.extent(self.reduced)
        # Whether neighbours in memory belong to different rows.
        self.across = bool(order) and order[-1] not in axes
        self._reads = [access for value in read for access in value.reads()]
        self._operations = sum(bool(node.args) for node in nodes)
        # Whether it pairs each of one set with each of another, as a table of distances does.
        self.pairs = all(
            pointwise
            and not (any(r.strides[a] for a in self.kept) and any(r.strides[a] for a in axes))
            for r, pointwise in self._reads
        )
        self.stored = max(
            (
                math.prod(n for n, s in zip(r.shape, r.strides, strict=True) if s)
                for r, _ in self._reads
            ),
            default=0,
        )

    def extent(self, axes: Sequence[int]) -> int:
        """Return the number of elements along some axes."""
        return math.prod(self.shape[axis] for axis in axes)

    def gathers(self, run: list[int], tuning: Tuning) -> bool:
        """Tell whether SIMD lanes along a run would spend most of their time on scattered loads."""
        scattered = sum(
            not pointwise or r.dtype.kind == "c" or r.strides[run[-1]] not in (0, 1)
            for r, pointwise in self._reads
        )
        return self._operations < tuning.cpu_gather_cost * scattered

    def divide(self, axes: list[int], enough: int) -> list[list[int]]:
        """Return outer axes and an inner run: the fastest of `enough` elements, or the longest."""
        runs, first = [], 0
        for _, last in merge_axes(self.shape, axes, self._walks):
            runs.append(axes[first : axes.index(last) + 1])
            first += len(runs[-1])
        inner = max(runs[::-1], key=lambda run: min(self.extent(run), enough), default=[])
        return [[axis for axis in axes if axis not in inner], inner]

    def schedule(self, rows: list[list[int]], team: int, length: int, target: Target) -> Schedule:
        """Return the schedule whose chunks have about `length` columns."""
        tuning = target.tuning
        # The inner run should give a team two turns. One item takes the fastest run if the SIMD
        # lanes are other rows, and otherwise one that fills them.
        enough = 2 * team if team > 1 else 1 if rows[1] else tuning.cpu_lanes
        groups = [*rows, *self.divide(self.reduced, enough)]
        extents = tuple(map(self.extent, groups))
        outer, inner = extents[2:]
        if length >= self.columns:
            chunk = (outer, inner)
        elif outer <= tuning.streams:
            step = tuning.reduce_unroll * team  # whole turns of the unrolled loop
            chunk = (outer, min(inner, step * cdiv(length, step * outer)))
        else:
            chunk = (max(length // inner, 1), min(length, inner))
        return Schedule(groups, extents, team, chunk, target)


def reduction_schedule(axes: Axes, target: Target, in_order: bool) -> Schedule:
    """Return the fastest way to reduce."""
    run = axes.divide(axes.reduced, 2 * target.sub_group_size)[1]  # two turns for a sub-group
    return (_cpu_reduction if target.shape == "cpu" else _gpu_reduction)(
        axes, run, target, in_order
    )


def _cpu_reduction(axes: Axes, run: list[int], target: Target, in_order: bool) -> Schedule:
    rows, columns, lanes, tuning = axes.rows, axes.columns, target.sub_group_size, target.tuning
    task, (tasks, tasks_if_busy) = tuning.cpu_task, tuning.reduce_cpu_whole_tasks
    groups = axes.divide(axes.kept, tuning.cpu_side_by_side)
    width = axes.extent(groups[1])
    is_fastest = axes.across and groups[1][-1] == axes.kept[-1]
    gathers = bool(run) and axes.gathers(run, tuning)
    # Even a few lanes pay if the other way would have none.
    side_by_side = (is_fastest and (width >= tuning.cpu_side_by_side or gathers)) or (
        axes.pairs and width >= tuning.cpu_side_by_side_pairs
    )
    if in_order or side_by_side or axes.extent(run) < 2 * lanes:  # SIMD lanes take a row each
        # Partial results stay a small part of what is read.
        most_chunks = max(axes.stored // tuning.streams, tasks * task) // rows
        length = max(tuning.streams, task // width, cdiv(columns, max(most_chunks, 1)))
        whole = in_order or columns <= tasks * length or rows * columns <= tasks * task
        return axes.schedule(groups, 1, columns if whole else length, target)
    length = max(task // rows, tuning.cpu_least_chunk) if axes.across else task
    is_busy = rows >= tuning.cpu_tasks_per_core * target.compute_units and not axes.across
    whole = columns <= (tasks_if_busy if is_busy else tasks) * length
    team = 1 if gathers else lanes
    return axes.schedule([axes.kept, []], team, columns if whole else length, target)


def _gpu_reduction(axes: Axes, run: list[int], target: Target, in_order: bool) -> Schedule:
    lanes, tuning, inner = target.sub_group_size, target.tuning, axes.extent(run)
    side_by_side = (axes.across or axes.pairs) and axes.rows >= lanes
    if in_order or side_by_side or inner <= tuning.gpu_small_team:
        team = 1
    elif inner <= tuning.gpu_short_row:
        team = min(tuning.gpu_small_team, lanes)
    else:
        team = lanes if inner < tuning.gpu_long_row else gpu_group(target)
    items = target.compute_units * tuning.gpu_resident
    wanted = items * tuning.reduce_gpu_waves if team > 1 else items
    turns = cdiv(axes.columns, team)
    if not in_order:
        turns = gpu_turns(turns, cdiv(wanted, axes.rows * team), tuning.reduce_unroll, tuning)
    return axes.schedule([[], axes.kept], team, turns * team, target)


def gpu_turns(turns: int, chunks: int, unroll: int, tuning: Tuning) -> int:
    """Return the turns in each of about so many chunks of a row, if it is worth cutting."""
    fewest, most = tuning.gpu_turns
    return turns if turns <= most else max(fewest, unroll * cdiv(turns, unroll * chunks))


def kernel_for(name: str, form: Form) -> Any:
    """Begin a kernel that has a `Team`."""
    sub_group = form.sub_group if form.team > 1 else None
    return ir.kernel(name, (form.group,) if form.group else None, sub_group)


class Team:
    """A work-item's place in a schedule, in the kernel being built.

    Attributes
    ----------
    row, chunk, lane
        The team's row, as an outer and an inner index; its chunk; the item's place in it.
    outer, inner
        The columns of the chunk, each as a start and a stop.
    leader
        Whether this is the item that stores what the team found.
    """

    def __init__(self, operands: Operands, form: Form) -> None:
        self.operands, self.form, self.size = operands, form, form.team
        index = operands.pattern.index_type
        outer_rows, inner_rows, *columns = operands.extents
        zero = ir.const(0, index)
        lengths = [ir.scalar("length", index) for _ in columns] if form.split else columns
        counts = [ir.const(1, index)] * 2
        for which, rank in enumerate(operands.pattern.ranks[2:]):
            if form.split and rank:
                counts[which] = ir.let("chunks", cdiv(columns[which], lengths[which]))
        self.chunks = ir.let("chunks", counts[0] * counts[1])
        if form.group:
            item = ir.let("item", ir.local_id(0, index))
            task = ir.group_id(0, index) * (form.group // self.size) + item // self.size
            task = ir.let("task", task)
            self.lane = ir.let("lane", item % self.size)
            live = task < inner_rows * self.chunks
            if self.size == 1:
                _leave_unless(live)
            if self.size in (1, form.group):
                live = ir.as_expr(True)
            # A team with no work still takes part in its sub-group's shuffles.
            live = ir.let("live", live)
            task = ir.let("task", ir.select(live, task, zero))
            self.row = (zero, ir.let("row", task % inner_rows if form.split else task))
            self.chunk = ir.let("chunk", task // inner_rows) if form.split else zero
        else:
            live = ir.as_expr(True)
            self.lane = ir.let("lane", ir.local_id(0, index)) if self.size > 1 else zero
            row = [zero, zero]
            for which, (axis, extent) in enumerate([(2, outer_rows), (0, inner_rows)]):
                if operands.pattern.ranks[which]:
                    row[which] = ir.let("row", ir.global_id(axis))
                    is_inside = row[which] < extent
                    if form.masked and which:
                        # Intel's compiler masks lanes only in a kernel that asks for its lane.
                        is_inside &= ir.lane_id() < 64
                    _leave_unless(is_inside)
            self.row = (row[0], row[1])
            self.chunk = ir.let("chunk", ir.global_id(1)) if form.split else zero
        self.live = live
        self.leader = live & (self.lane == 0) if self.size > 1 else live
        ranks = operands.pattern.ranks
        places = (
            (self.chunk // counts[1], self.chunk % counts[1]) if ranks[2] else (zero, self.chunk)
        )
        bounds = []
        for extent, length, place, rank in zip(columns, lengths, places, ranks[2:], strict=True):
            start, stop = zero, extent
            if form.split and rank:
                start = ir.let("start", place * length)
                stop = start + ir.minimum(length, extent - start)
            bounds.append((start, stop))
        self.outer = bounds[0][0], ir.let("stop", bounds[0][1])
        self.inner = bounds[1][0], ir.let("stop", ir.select(live, bounds[1][1], zero))

    def at(self, outer: ir.Operand, inner: ir.Operand, given: dict[int, ir.Expr]) -> Point:
        """Return the element of the team's row at an outer and an inner column."""
        return self.operands.at(*self.row, outer, inner, given=given)


def _leave_unless(condition: ir.Expr) -> None:
    with ir.if_(~condition):
        ir.return_()
