"""Bounds inference: which box of each Func and Input a set of points needs."""

import functools
from collections.abc import Container, Iterable
from typing import Any, TypeAlias

from dpx.pipeline._definition import Definition, FuncState, LoopAlignStrategy, TailStrategy
from dpx.pipeline._expr import Expr, Input, PipelineError, split_offset, subexpressions
from dpx.pipeline._intervals import HostArithmetic, Interval, Intervals
from dpx.pipeline._nest import CheckedPipeline, LoopNode

Box: TypeAlias = list[Interval]
Boxes: TypeAlias = dict[FuncState | Input, Box]


class StageRanges:
    """The points that one stage visits to fill a box of its Func, and its loops over them.

    Attributes
    ----------
    ranges
        The interval of each variable and each loop, by qualified name.
    """

    def __init__(
        self, numbers: HostArithmetic, stage: Definition, box: Box, is_local: bool
    ) -> None:
        self._numbers = numbers
        self._stage = stage
        self._is_local = is_local
        self.ranges = {name: box[dimension] for name, dimension in stage.pure.items()}
        constants = Intervals(numbers, {})
        for r in stage.domain:
            if not (constants.is_single(r._min) and constants.is_single(r._extent)):
                raise PipelineError(f"the bounds of {r.name} may use + - * / % min and max only")
            (low, _), (extent, _) = constants(r._min), constants(r._extent)
            self.ranges[r.name] = (low, low + extent - 1)
        self.variables = dict(self.ranges)
        for split in stage.splits:
            low, high = self.ranges[split.old]
            self.ranges[split.outer] = (0, numbers.floor_divide(high - low, split.factor))
            self.ranges[split.inner] = (0, split.factor - 1)

    def check_tails(self) -> None:
        """On the host, refuse extents that a split's tail strategy cannot serve."""
        for old, _, _, factor, tail in self._stage.splits:
            extent = self.ranges[old][1] - self.ranges[old][0] + 1
            too_short = tail is TailStrategy.ShiftInwards and 0 < extent < factor
            if too_short or (tail is TailStrategy.RoundUp and extent % factor):
                raise PipelineError(
                    f"{self._stage} splits {old}, of extent {extent}, by {factor} with "
                    f"{tail.name}; use GuardWithIf for such sizes"
                )

    def at(self, loops: dict[str, Any]) -> tuple[dict[str, Any], list[tuple[Any, Any]]]:
        """Return the variables at given loop values, and the (a, b) for which a <= b must hold.

        Each variable grows with each loop, so the ends of intervals give the ends of intervals.
        """
        values, guards = dict(loops), []
        for old, outer, inner, factor, tail in reversed(self._stage.splits):
            low, high = self.ranges[old]
            start = low + values[outer] * factor
            if tail is TailStrategy.ShiftInwards and not self._is_local:
                start = self._numbers.minimum(start, high + 1 - factor)
            values[old] = start + values[inner]
            if tail is TailStrategy.GuardWithIf or self._is_local:
                guards.append((values[old], high))
        return {name: values[name] for name in self.variables}, guards

    def over(self, loops: dict[str, Interval], clipped: bool) -> dict[str, Interval]:
        """Return the variables' intervals for those of the loops, `clipped` as the guards do."""
        low, high = (self.at({k: x[end] for k, x in loops.items()})[0] for end in (0, 1))
        found = {name: (low[name], high[name]) for name in self.variables}
        if clipped:
            return {k: self._numbers.clipped(x, self.variables[k]) for k, x in found.items()}
        return found


def alignment_shifts(
    node: LoopNode, domains: dict[Definition, StageRanges]
) -> dict[Definition, Any]:
    """Return how far each stage's range is moved within a shared loop."""
    found: dict[Definition, Any] = {}
    for stage, loop in node.loops.items():
        found[stage] = 0
        if stage.fusion is not None and (parent := stage.fusion.parent) in node.loops:
            strategy = stage.fusion.align.get(loop.var, stage.fusion.align.get(None))
            if strategy in (LoopAlignStrategy.AlignStart, LoopAlignStrategy.AlignEnd):
                end = strategy is LoopAlignStrategy.AlignEnd
                theirs = domains[parent].ranges[node.loops[parent].name][end] + found[parent]
                found[stage] = theirs - domains[stage].ranges[loop.name][end]
    return found


def loop_range(
    numbers: HostArithmetic, node: LoopNode, domains: dict[Definition, StageRanges]
) -> Interval:
    """Return the union of the ranges of the stages that share a loop."""
    moved = [
        tuple(end + shift for end in domains[stage].ranges[node.loops[stage].name])
        for stage, shift in alignment_shifts(node, domains).items()
    ]
    return functools.reduce(numbers.union, moved)


def widen_boxes(
    interval: Intervals,
    body: list[Expr],
    stage: Definition,
    boxes: Boxes,
    only: Container[FuncState] | None = None,
) -> None:
    """Widen `boxes`, or `only` some, to all that a stage touches over the intervals given."""
    accesses = [(x._detail, x._args) for x in subexpressions(body) if x._kind == "call"]
    if stage.index:
        accesses.append((stage.function, tuple(body[:-1])))
    points: dict[Any, list[tuple[Expr, ...]]] = {}
    for source, point in accesses:
        if only is None or source in only:
            points.setdefault(source, []).append(point)
    union = interval.numbers.union
    for source, found in points.items():
        axes = (dict.fromkeys(coordinates) for coordinates in zip(*found, strict=True))
        box = [functools.reduce(union, map(interval, coordinates)) for coordinates in axes]
        boxes[source] = list(map(union, boxes[source], box)) if source in boxes else box


def edge_guards(interval: Intervals, body: list[Expr]) -> list[tuple[Any, Any]]:
    """Return the (a, b) for which a <= b means that no boundary condition comes into play."""
    stencils: dict[tuple[Expr, ...], dict[int, Expr]] = {}  # only their outermost taps matter
    for x, low, high in (e._args[:3] for e in subexpressions(body) if e._kind == "edge"):
        base, offset = split_offset(x)
        stencils.setdefault((base, low, high), {})[offset] = x
    guards = []
    for (_, low, high), taps in stencils.items():
        first, last = interval(taps[min(taps)])[0], interval(taps[max(taps)])[1]
        guards += [(interval(low)[1], first), (last, interval(high)[0])]
    return guards


def infer_boxes(numbers: HostArithmetic, pipeline: CheckedPipeline, wanted: Boxes) -> Boxes:
    """Return the box of every stored Func and every Input, given those of the outputs."""
    boxes = {output: box for output, box in wanted.items() if not is_empty(box)}
    for function in reversed(pipeline.levels):
        if function not in boxes:
            boxes[function] = wanted.get(function, [(0, -1)] * len(function.pure.args))
            continue
        for _ in range(len(function.pure.args) + 2):  # an update may touch more than was asked for
            before = boxes[function]
            for stage in reversed(function.stages):
                variables = StageRanges(numbers, stage, boxes[function], False).variables
                if not is_empty(variables.values()):
                    single = [name for name, (low, high) in variables.items() if low == high]
                    interval = Intervals(numbers, variables, single)
                    widen_boxes(interval, pipeline.bodies[stage], stage, boxes)
            if boxes[function] == before:
                break
        else:
            raise PipelineError(f"the updates of {function.name} touch no bounded region")
    return boxes


def is_empty(box: Iterable[Interval]) -> bool:
    """Tell whether a box of integers holds no point."""
    return any(low > high for low, high in box)


class GroupFootprint:
    """What one work-group of a kernel covers, and what it needs of the Funcs computed in it.

    `fixed` gives the interval of the loops that do not run in full. `whole` has the boxes that
    all the work-groups need together.

    Attributes
    ----------
    boxes
        The box of each Func in local memory.
    interior
        The (a, b) for which a <= b means that no guard and no boundary condition has any effect.
    """

    def __init__(
        self,
        numbers: HostArithmetic,
        pipeline: CheckedPipeline,
        nest: LoopNode,
        domains: dict[Definition, StageRanges],
        fixed: dict[LoopNode, Interval],
        whole: Boxes,
    ) -> None:
        local = {f: None for node in nest.nodes() for r in node.producers for f in r.functions}
        needed: Boxes = {}
        self.boxes: Boxes = {}
        self.interior: list[tuple[Any, Any]] = []

        def visit(stage: Definition, variables: dict[str, Interval]) -> None:
            interval = Intervals(numbers, variables)
            widen_boxes(interval, pipeline.bodies[stage], stage, needed, local)
            self.interior += edge_guards(interval, pipeline.bodies[stage])

        for stage in nest.stages():
            loops, domain = {}, domains[stage]
            for node in nest.path(stage):
                name, shift = node.loops[stage].name, alignment_shifts(node, domains)[stage]
                low, high = fixed.get(node) or loop_range(numbers, node, domains)
                loops[name] = (low - shift, high - shift)
                self.interior += range_guards(node, domain.ranges[name], loops[name])
            self.interior += domain.at({name: x[1] for name, x in loops.items()})[1]
            visit(stage, domain.over(loops, clipped=bool(local)))
        for function in reversed(local):
            needed.setdefault(function, whole[function])  # inlining may leave it unread
            passes = len(function.pure.args) + 1 if function.stages[1:] else 1
            for stage in function.stages[::-1] * passes:
                box = list(map(numbers.intersection, needed[function], whole[function]))
                visit(stage, StageRanges(numbers, stage, box, True).variables)
            self.boxes[function] = box


def range_guards(node: LoopNode, own: Interval, values: Interval) -> list[tuple[Any, Any]]:
    """Return the (a, b) for which a <= b keeps a loop's values within one stage's own range."""
    constants = {loop.constant for loop in node.loops.values()}
    if len(node.loops) > 1 and (len(constants) > 1 or None in constants):
        return [(own[0], values[0]), (values[1], own[1])]
    return [(values[1], own[1])] if node.kind in ("parallel", "gpu_block") else []
