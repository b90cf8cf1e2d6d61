"""The step that reduces, and how it fuses with the steps around it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from dpx.compiler.footprint import Access, in_step
from dpx.compiler.kernels.map import Map, Stores, fits, written
from dpx.compiler.kernels.reduce.kernel import Reduced, reduce_kernel
from dpx.compiler.kernels.teams import Axes, Schedule, memory_order, reduction_schedule
from dpx.compiler.nest import Nest
from dpx.compiler.reductions import Reduction
from dpx.compiler.steps import Launch, Step
from dpx.compiler.strides import Shape, dense_strides
from dpx.compiler.target import Target
from dpx.compiler.values import Buffer, Node, Region, Value, rewrite, walk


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
        return Rows(self.shape, self.axes, self.folds, stores) if stores else None

    # Fusion

    def absorb(self, later: Step, target: Target) -> Step | None:
        if isinstance(later, Map):
            return self._then(self._from_map(later), target) if self._related(later) else None
        if isinstance(later, Rows) and (later.shape, later.axes) == (self.shape, self.axes):
            return self._then(later, target)
        return None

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

    def _schedule(self, target: Target) -> Schedule:
        in_order = any(fold.reduction.in_order for fold in self.folds)
        return reduction_schedule(Axes(self.axes, self._operands, self._stored()), target, in_order)

    def expand(self, target: Target) -> list[Launch]:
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
