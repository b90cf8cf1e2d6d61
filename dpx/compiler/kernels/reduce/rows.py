"""The step that reduces, and how it fuses with the steps around it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from dpx.compiler.footprint import Access, in_step
from dpx.compiler.kernels.map import Map, Stores, fits, written
from dpx.compiler.kernels.reduce.bands import BandForm, band_kernel
from dpx.compiler.kernels.reduce.kernel import CASCADE, Reduced, reduce_kernel
from dpx.compiler.kernels.teams import Axes, Schedule, memory_order, reduction_schedule
from dpx.compiler.nest import Nest
from dpx.compiler.reductions import REDUCTIONS, Reduction
from dpx.compiler.steps import Launch, Step
from dpx.compiler.strides import Shape, cdiv, dense_strides
from dpx.compiler.target import Target
from dpx.compiler.values import Buffer, Node, Region, Value, is_built_in, rewrite, walk

_NODES_IN_ITEM = 16  # the length of recipe that one unit of `effort` stands for


class Fold(NamedTuple):
    """A reduction, with a value for each part of its state."""

    reduction: Reduction
    operands: tuple[Value, ...]


class Rows(Step):
    """Reduces values of one shape along `axes`, and stores what is computed from the results.

    Everything has the full shape: a destination with one element for each row repeats along
    `axes`. Values are recipes in terms of memory as it was before the step, and of `Reduced`s,
    which count through the operands of all the folds.
    """

    def __init__(self, shape: Shape, axes: Shape, folds: list[Fold], stores: Stores) -> None:
        self.shape = shape
        self.axes = axes
        self.folds = folds
        self.stores = stores
        self._operands = [x for fold in folds for x in fold.operands]
        self._map = Map(shape, stores)
        self._reads = [read for x in self._operands for read in x.reads()] + self._map.reads()

    @classmethod
    def into(cls, results: Sequence[Region], fold: Fold, axes: Shape) -> "Rows":
        """Return one reduction; `results` have the extent 1 along `axes`."""
        shape = fold.operands[0].shape
        stores = [
            (region.value().broadcast_to(shape), Value.apply(Reduced(number), region.dtype, shape))
            for number, region in enumerate(results)
        ]
        return cls(shape, axes, [fold], stores)

    def reads(self) -> list[Access]:
        return self._reads

    def writes(self) -> list[Access]:
        return self._map.writes()

    def keeping(self, needed: set[Buffer]) -> Step | None:
        stores = [pair for pair in self.stores if written(pair[0])[0].buffer in needed]
        if len(stores) == len(self.stores):
            return self
        return self._with(stores) if stores else None

    # Fusion

    def absorb(self, later: Step, target: Target) -> Step | None:
        if isinstance(later, Map):
            return self._then(self._from_map(later), target) if self._related(later) else None
        if not isinstance(later, Rows):
            return None
        is_alike = (later.shape, later.axes) == (self.shape, self.axes)
        return (self._then(later, target) if is_alike else None) or self._crossed(later, target)

    def follow(self, earlier: Step, target: Target) -> Step | None:
        if isinstance(earlier, Map) and earlier.shape == self.shape and self._related(earlier):
            first = self._from_map(earlier)
            return first and first._then(self, target)
        return None

    def _related(self, other: Step) -> bool:
        """Tell whether the two steps touch the same memory, so that joining them saves a trip."""
        mine, theirs = self.footprints, other.footprints
        return any(not a.buffers.keys().isdisjoint(b.buffers) for a in mine for b in theirs)

    def _from_map(self, step: Map) -> "Rows | None":
        """Return an elementwise step over the full shape, or over the rows, in this one's terms."""
        if not all(pointwise for _, pointwise in step.writes()):
            return None
        if step.shape == self.shape:
            # A destination that repeats along a row would pass for one element of each row.
            strides = (region.strides for region, _ in step.writes())
            whole = all(s[axis] for s in strides for axis in self.axes)
            return Rows(self.shape, self.axes, [], step.stores) if whole else None
        kept = [a for a, n in enumerate(self.shape) if n != 1 and a not in self.axes]
        given = [a for a, n in enumerate(step.shape) if n != 1]
        if [self.shape[a] for a in kept] != [step.shape[a] for a in given]:
            return None
        source = dict(zip(kept, given, strict=True))

        def over_rows(strides: Shape) -> tuple[Shape, int]:
            return tuple(
                strides[source[a]] if a in source else 0 for a in range(len(self.shape))
            ), 0

        stores = [
            (to.restrided(self.shape, over_rows), x.restrided(self.shape, over_rows))
            for to, x in step.stores
        ]
        return Rows(self.shape, self.axes, [], stores)

    def _then(self, later: "Rows | None", target: Target) -> "Rows | None":
        if later is None or not all(in_step(a, b) for a, b in self.conflicts(later)):
            return None

        def renumber(node: Node) -> Node:
            if not isinstance(node.detail, Reduced):
                return node
            return Node("apply", node.dtype, (), Reduced(node.detail.number + len(self._operands)))

        def forward(x: Value) -> Value:
            return self._map.forward(Value(x.shape, rewrite(x.node, renumber)))

        folds = self.folds + [Fold(r, tuple(map(forward, xs))) for r, xs in later.folds]
        stores = self._map.outlasting(later) + [(to, forward(x)) for to, x in later.stores]
        joined = Rows(self.shape, self.axes, folds, stores)
        return joined if joined._is_sensible(target) else None

    def _crossed(self, later: "Rows", target: Target) -> "Bands | None":
        """Return one step for reductions along the rows and down the columns of one matrix."""
        first, second = self._as_matrix(target), later._as_matrix(target)
        if not (first and second and first.shape == second.shape and first.axes != second.axes):
            return None
        if first._matrices().isdisjoint(second._matrices()):
            return None
        along, down = (first, second) if first.axes == (1,) else (second, first)
        if any(down._is_full(to) for to, _ in down.stores):
            return None
        if down is first and first.conflicts(second):
            return None
        if not all(in_step(*pair) for pair in along.conflicts(down._with(stores=[]))):
            return None
        folds = [Fold(r, tuple(map(along._map.forward, xs))) for r, xs in down.folds]
        down = Rows(down.shape, down.axes, folds, down.stores)
        values = along._operands + along._stored() + down._operands
        return Bands(along, down) if fits(values) else None

    def _with(self, stores: Stores) -> "Rows":
        return Rows(self.shape, self.axes, self.folds, stores)

    def _matrices(self) -> set[Region]:
        """Return what the reductions read that has the full shape."""
        return {region for x in self._operands for region, _ in x.reads() if all(region.strides)}

    def _as_matrix(self, target: Target) -> "Rows | None":
        """Return the step with only two axes, in memory's order, if it is best done in bands."""
        least, elements = target.tuning.reduce_cpu_least_matrix
        if target.shape != "cpu" or len(self.axes) != 1 or math.prod(self.shape) < elements:
            return None
        order = memory_order(self._operands)
        shape = tuple(self.shape[axis] for axis in order)
        if len(shape) != 2 or min(shape) < least or self._has_rounds():
            return None
        if any(r.in_order or len(xs) > 1 or xs[0].dtype.kind == "c" for r, xs in self.folds):
            return None
        accesses = self._reads + self.writes()
        if not all(pointwise and r.strides[order[1]] in (0, 1) for r, pointwise in accesses):
            return None
        if len(walk(x.node for x in self._operands)) > 2 * target.tuning.most_unrolled_terms:
            return None

        def moved(*values: Value) -> Any:
            return tuple(
                x.restrided(shape, lambda s: ((s[order[0]], s[order[1]]), 0)) for x in values
            )

        folds = [Fold(reduction, moved(*operands)) for reduction, operands in self.folds]
        matrix = Rows(shape, (order.index(self.axes[0]),), folds, [moved(*x) for x in self.stores])
        return matrix if matrix._matrices() else None

    def _is_sensible(self, target: Target) -> bool:
        """Tell whether one kernel can do all this, and would do it well."""
        if len(self.folds) > target.tuning.reduce_most_folds:
            return False
        if not fits(self._operands + self._stored()):
            return False
        large = filter(self._spans, self._operands + [to for to, _ in self.stores])
        if len({memory_order([x])[-1] in self.axes for x in large}) > 1:
            return False
        if not self._has_rounds():
            return True
        schedule = self._schedule(target)
        if schedule.chunks == 1:
            return True
        contiguous = not Axes(self.axes, self._operands, []).across
        return contiguous and schedule.rows >= target.compute_units

    def _spans(self, x: Value) -> bool:
        """Tell whether a value reads an array of the full shape, whose layout then matters."""
        return any(
            pointwise and all(s or n == 1 for n, s in zip(self.shape, region.strides, strict=True))
            for region, pointwise in x.reads()
        )

    def _stored(self) -> list[Value]:
        return [x for pair in self.stores for x in pair]

    def _is_full(self, destination: Value) -> bool:
        return any(written(destination)[0].strides[axis] for axis in self.axes)

    def _has_rounds(self) -> bool:
        """Tell whether a row must be visited again once something has been reduced."""
        values = self._operands + [x for to, x in self.stores if self._is_full(to)]
        return any(isinstance(node.detail, Reduced) for node in walk(x.node for x in values))

    # Launches

    def effort(self) -> int:
        nodes = walk(x.node for x in self._operands + self._stored())
        formulas = (x.detail for x in nodes if x.kind == "apply")
        if not all(isinstance(x, Reduced) or is_built_in(x) for x in formulas):
            return 0  # a user's formula may loop for ever
        if not all(fold.reduction in REDUCTIONS.values() for fold in self.folds):
            return 0
        return cdiv(math.prod(self.shape) * len(nodes), _NODES_IN_ITEM)

    def _schedule(self, target: Target) -> Schedule:
        in_order = any(fold.reduction.in_order for fold in self.folds)
        return reduction_schedule(Axes(self.axes, self._operands, self._stored()), target, in_order)

    def expand(self, target: Target) -> list[Launch]:
        if (matrix := self._as_matrix(target)) is not None:
            other = Rows(matrix.shape, (1 - matrix.axes[0],), [], [])
            bands = Bands(matrix, other) if matrix.axes == (1,) else Bands(other, matrix)
            return bands.expand(target)
        schedule = self._schedule(target)
        if self._has_rounds():
            schedule = schedule.whole()
        partials: list[Region] = []
        stores, rest = self.stores, []
        if schedule.chunks > 1:
            stores = [pair for pair in self.stores if self._is_full(pair[0])]
            partials, finish = self._second_pass(schedule)
            rest = finish.expand(target) if finish.stores else []
        destinations = [to for to, _ in stores]
        values = self._operands + [x for _, x in stores]
        nest = Nest(self.shape, schedule.groups, values, destinations, target=target)
        folds = tuple((reduction, len(operands)) for reduction, operands in self.folds)
        spare = self._spare() if target.shape == "cpu" and self._has_rounds() else None
        kernel = reduce_kernel(nest.pattern, folds, schedule.form, spare)
        return [schedule.launch(kernel, [*nest.arguments, *partials]), *rest]

    def _spare(self) -> int | None:
        """Return the number of a full destination that no recipe reads."""
        for which, (destination, _) in enumerate(self.stores):
            region = written(destination)[0]
            if self._is_full(destination) and not any(
                region.may_overlap(r) for r, _ in self._reads
            ):
                return which
        return None

    def _second_pass(self, schedule: Schedule) -> tuple[list[Region], "Rows"]:
        """Return memory for the states of the chunks, and the step that reduces them."""
        axis, kept = self.axes[0], schedule.groups[0] + schedule.groups[1]
        shape = tuple(
            schedule.chunks if a == axis else 1 if a in self.axes else n
            for a, n in enumerate(self.shape)
        )
        strides = dense_strides(shape, [axis, *kept] if schedule.team == 1 else [*kept, axis])
        partials, folds = [], []
        for reduction, operands in self.folds:
            regions = [
                Region(Buffer(math.prod(shape) * x.dtype.itemsize), x.dtype, shape, strides)
                for x in operands
            ]
            partials += regions
            if schedule.groups[2]:  # the chunks are in memory's order, which may not be C's
                reduction = replace(reduction, extend=None)
            folds.append(Fold(reduction, tuple(region.value() for region in regions)))
        stores = [
            (to.restrided(shape, lambda s: (s, 0)), x.restrided(shape, lambda s: (s, 0)))
            for to, x in self.stores
            if not self._is_full(to)
        ]
        return partials, Rows(shape, (axis,), folds, stores)


class Bands(Step):
    """Reduces one matrix `along` its rows and `down` its columns, in one trip through memory.

    Either may have no folds. In the operands of `down`, a `Reduced` is a result of `along`.
    """

    def __init__(self, along: Rows, down: Rows) -> None:
        self.along, self.down = along, down

    def reads(self) -> list[Access]:
        return self.along.reads() + self.down.reads()

    def writes(self) -> list[Access]:
        return self.along.writes() + self.down.writes()

    def effort(self) -> int:
        efforts = [x.effort() for x in (self.along, self.down) if x.folds]
        return sum(efforts) if all(efforts) else 0

    def keeping(self, needed: set[Buffer]) -> Step | None:
        if not isinstance(down := self.down.keeping(needed), Rows):
            return self.along.keeping(needed)
        needed = needed | {region.buffer for region, _ in down._map.reads()}
        stores = [pair for pair in self.along.stores if written(pair[0])[0].buffer in needed]
        return Bands(self.along._with(stores), down)

    def expand(self, target: Target) -> list[Launch]:
        along, down, tuning = self.along, self.down, target.tuning
        (rows, columns), operands = along.shape, along._operands + down._operands
        streams = len(along._matrices() | down._matrices())
        together = max(1, tuning.cpu_streams // streams)
        widest = max(4, *(x.dtype.itemsize for x in operands))
        room = tuning.reduce_cpu_revisited // (streams * columns * widest)
        while together > max(2, room) and down._has_rounds():
            together //= 2
        # A band costs nothing unless it has totals of its own, and small ones end more evenly.
        tasks = tuning.cpu_tasks_per_core * target.compute_units * (1 if down.folds else 4)
        height = together * min(cdiv(rows, together * tasks), CASCADE[0])
        partials, finish = down._second_pass(
            Schedule([[], [1], [], [0]], (1, columns, 1, rows), 1, (1, height), target)
        )
        stores = along.stores + [pair for pair in down.stores if down._is_full(pair[0])]
        values, destinations = operands + [x for _, x in stores], [to for to, _ in stores]
        nest = Nest(along.shape, [[], [0], [], [1]], values, destinations, target=target)
        form = BandForm(len(along.folds), max(4, target.vector_bytes // widest), together)
        folds = tuple((reduction, 1) for reduction, _ in along.folds + down.folds)
        arguments = [*nest.arguments, *partials, height]
        launch = Launch(
            band_kernel(nest.pattern, folds, form), target, arguments, (cdiv(rows, height),)
        )
        return [launch, *(finish.expand(target) if finish.stores else [])]
