"""How reductions and scans share out their work.

The kept axes number the rows of an array, and the others its columns. A row is cut into chunks,
and each chunk goes to a team of work-items that take its columns in turn. A team is one item
where rows are short or lie side by side in memory, and otherwise part of a sub-group, a whole
one, or a work-group. On a CPU, the items of a sub-group are the lanes of a SIMD register.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from dpx.compiler import ir
from dpx.compiler.nest import Operands, Point
from dpx.compiler.steps import Launch
from dpx.compiler.strides import Shape, axis_order, cdiv, merge_axes
from dpx.compiler.target import Target
from dpx.compiler.values import Value, walk

CPU_TASK = 32768  # elements in a work-group, which is one thread's task
CPU_STREAMS = 16  # places in memory that a core reads from in turn at full speed
_GPU_GROUP = 256
_SHORT, _LONG = 64, 2048  # columns that go to less than a sub-group, and to a work-group
GPU_RESIDENT = 1024  # work-items that keep one compute unit busy


class Form(NamedTuple):
    """What a schedule contributes to a kernel's text. `group` is 0 on a CPU."""

    team: int
    split: bool
    group: int
    sub_group: int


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
        group = 0 if self.target.shape == "cpu" else gpu_group(self.target)
        return Form(self.team, self.chunks > 1, group, self.target.sub_group_size)

    def whole(self) -> "Schedule":
        """Return the schedule with one chunk in each row."""
        return self._replace(chunk=(self.extents[2], self.extents[3]))

    def launch(self, kernel: ir.Kernel, arguments: Sequence[Any]) -> Launch:
        """Launch a kernel whose last parameters are those of a `Team`."""
        arguments = [*arguments, *self.chunk] if self.chunks > 1 else arguments
        if self.target.shape == "gpu":
            groups = cdiv(self.rows * self.chunks * self.team, gpu_group(self.target))
            return Launch(kernel, self.target, arguments, (groups,))
        outer, inner = self.extents[:2]
        most, length = self.target.max_group_size, math.prod(self.chunk)
        rows = min(max(CPU_TASK // length, 1), most // self.team)
        # Rows that lie side by side are read fastest in long stretches, if enough tasks are left.
        if outer * self.chunks >= 8 * self.target.compute_units:
            rows = max(rows, min(inner, most))
        pieces = cdiv(inner, max(rows, 256))
        width = inner if inner < 16 else 16 * cdiv(inner, 16 * pieces)
        # Rows that share cache lines should be one thread's.
        height = min(outer, max(rows // width, 16 if self.chunks > 1 or inner > 1 else 1))
        size = (width * self.team, 1, min(height, most // (width * self.team)))
        groups3 = (cdiv(inner, width), self.chunks, cdiv(outer, size[2]))
        return Launch(kernel, self.target, arguments, groups3, size)


def gpu_group(target: Target) -> int:
    """Return the size of a work-group on a GPU."""
    return min(_GPU_GROUP, 1 << target.max_group_size.bit_length() - 1)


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

    def gathers(self, run: list[int]) -> bool:
        """Tell whether SIMD lanes along a run would spend most of their time on scattered loads."""
        scattered = sum(
            not pointwise or r.dtype.kind == "c" or r.strides[run[-1]] not in (0, 1)
            for r, pointwise in self._reads
        )
        return self._operations < 3 * scattered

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
        enough = 2 * team if team > 1 else 1 if rows[1] else 16
        groups = [*rows, *self.divide(self.reduced, enough)]
        extents = tuple(map(self.extent, groups))
        outer, inner = extents[2:]
        if length >= self.columns:
            chunk = (outer, inner)
        elif outer <= 16:
            chunk = (outer, min(inner, 4 * team * cdiv(length, 4 * team * outer)))
        else:
            chunk = (max(length // inner, 1), min(length, inner))
        return Schedule(groups, extents, team, chunk, target)


def reduction_schedule(axes: Axes, target: Target, in_order: bool) -> Schedule:
    """Return the fastest way to reduce."""
    rows, columns, lanes = axes.rows, axes.columns, target.sub_group_size
    run = axes.divide(axes.reduced, 2 * lanes)[1]
    inner = axes.extent(run)
    if target.shape == "cpu":
        groups = axes.divide(axes.kept, 8)
        width = axes.extent(groups[1])
        side_by_side = axes.across and width >= 8 and groups[1][-1] == axes.kept[-1]
        if in_order or side_by_side or (axes.pairs and width >= 64) or inner < 2 * lanes:
            # Partial results stay a small part of what is read.
            most = max(axes.stored // CPU_STREAMS, 2 * CPU_TASK) // rows
            length = max(CPU_STREAMS, CPU_TASK // width, cdiv(columns, max(most, 1)))
            whole = in_order or columns <= 2 * length or rows * columns <= 2 * CPU_TASK
            return axes.schedule(groups, 1, columns if whole else length, target)
        length = max(CPU_TASK // rows, 1024) if axes.across else CPU_TASK
        enough = rows >= 8 * target.compute_units and not axes.across
        whole = columns <= (16 if enough else 2) * length
        team = 1 if axes.gathers(run) else lanes
        return axes.schedule([axes.kept, []], team, columns if whole else length, target)
    if in_order or inner <= 8 or ((axes.across or axes.pairs) and rows >= lanes):
        team = 1
    else:
        team = min(8, lanes) if inner <= _SHORT else lanes if inner < _LONG else gpu_group(target)
    items = target.compute_units * GPU_RESIDENT * (16 if team > 1 else 1)
    turns = cdiv(columns, team)
    if not in_order and turns > 64:
        turns = max(16, 4 * cdiv(turns, 4 * cdiv(items, rows * team)))
    return axes.schedule([[], axes.kept], team, turns * team, target)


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
                    _leave_unless(row[which] < extent)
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
