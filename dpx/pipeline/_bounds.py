"""Bounds inference: which box of each Func and Input a set of points needs.

The same arithmetic runs on the host, on integers or on arrays with an entry for each work-group,
and in kernels, on IR values. `HostArithmetic` holds what differs.
"""

import functools
from collections.abc import Container, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from dpx.compiler.strides import Shape
from dpx.pipeline._definition import Definition, FuncState, LoopAlignStrategy, TailStrategy
from dpx.pipeline._expr import Expr, Input, Param, PipelineError, subexpressions
from dpx.pipeline._nest import CheckedPipeline, LoopNode

Interval: TypeAlias = tuple[Any, Any]  # the lowest and the highest value
Box: TypeAlias = list[Interval]
Boxes: TypeAlias = dict[FuncState | Input, Box]


class HostArithmetic:
    """Exact arithmetic on the host, for the Inputs' shapes and the sizing Params of one run."""

    def __init__(self, shapes: Mapping[Input, Shape], sizes: Mapping[Param, int]) -> None:
        self.shapes, self.sizes = shapes, sizes

    def value_of(self, expr: Expr) -> Any:
        """Return a Param's value or an Input's extent."""
        if expr._kind == "param":
            return self.sizes[expr._detail]
        return self.shapes[expr._detail[0]][expr._detail[1]]

    def minimum(self, a: Any, b: Any) -> Any:
        return min(a, b) if type(a) is type(b) is int else np.minimum(a, b, dtype=object)

    def maximum(self, a: Any, b: Any) -> Any:
        return -self.minimum(-a, -b)

    def floor_divide(self, a: Any, b: Any) -> Any:
        return a // b if b else 0

    def wrapped(self, interval: Interval, limits: Interval) -> Interval:
        """Return the interval of a result that wraps outside `limits`."""
        fits = np.min(interval[0]) >= limits[0] and np.max(interval[1]) <= limits[1]
        return interval if fits else limits

    def hull(self, *values: Any) -> Interval:
        return functools.reduce(self.minimum, values), functools.reduce(self.maximum, values)

    def union(self, a: Interval, b: Interval) -> Interval:
        return a if a is b else (self.minimum(a[0], b[0]), self.maximum(a[1], b[1]))

    def intersection(self, a: Interval, b: Interval) -> Interval:
        return self.maximum(a[0], b[0]), self.minimum(a[1], b[1])

    def clipped(self, interval: Interval, to: Interval) -> Interval:
        low, high = (self.maximum(self.minimum(end, to[1]), to[0]) for end in interval)
        return low, high


class Intervals:
    """The intervals of integer expressions, given those of the variables."""

    def __init__(self, numbers: HostArithmetic, variables: dict[str, Interval]) -> None:
        self._numbers = numbers
        self._variables = variables
        self._known: dict[Expr, Interval] = {}

    def __call__(self, expr: Expr) -> Interval:
        if expr not in self._known:
            self._known[expr] = self._of(expr)
        return self._known[expr]

    def _of(self, expr: Expr) -> Interval:
        kind, numbers = expr._kind, self._numbers
        if expr.dtype.kind == "b":
            return 0, 1
        limits = int(np.iinfo(expr.dtype).min), int(np.iinfo(expr.dtype).max)
        if kind == "var":
            return self._variables[expr._detail]
        if kind in ("const", "param", "extent"):
            return (expr._detail if kind == "const" else numbers.value_of(expr),) * 2
        if kind == "edge":
            return self(expr._args[-1])
        if kind == "call" or any(arg.dtype.kind in "fc" for arg in expr._args):
            return limits
        if kind == "cast":
            result, exact = self(expr._args[0]), np.can_cast(expr._args[0].dtype, expr.dtype)
        else:
            result = self._of_op(expr._detail.name, *expr._args) or limits
            if result is not limits and all(low is high for low, high in map(self, expr._args)):
                result = self._of_points(expr._detail.name, result, *map(self, expr._args))
            exact = expr._detail.name not in ("add", "subtract", "multiply", "negative", "abs")
        if exact or result is limits:
            return result
        # A kernel cannot tell whether a result wraps, and small integers often do.
        return numbers.wrapped(result, limits) if limits[0] <= -(2**31) else limits

    def _of_points(self, name: str, result: Interval, *args: Interval) -> Interval:
        """Keep the ends one object where the operands are single values, so that stays known."""
        if name == "remainder" and not isinstance(divisor := args[1][0], np.ndarray):
            quotient = self._numbers.floor_divide(args[0][0], divisor)
            one = self._numbers.minimum(divisor * divisor, 1)  # a remainder by 0 is 0
            return ((args[0][0] - quotient * divisor) * one,) * 2
        return result if name in ("remainder", "where", "bitwise_and") else (result[0],) * 2

    def _of_op(self, name: str, *args: Expr) -> Interval | None:
        numbers = self._numbers
        (a, b), (c, d) = self(args[-2:][0]), self(args[-1])
        is_fixed = not any(x._kind in ("var", "call") for x in subexpressions(args[-1:]))
        match name:
            case "add":
                return a + c, b + d
            case "subtract":
                return a - d, b - c
            case "multiply":
                return (
                    numbers.hull(a * c, b * c)
                    if c is d
                    else numbers.hull(a * c, a * d, b * c, b * d)
                )
            case "negative":
                return -b, -a
            case "abs":
                return numbers.maximum(0, numbers.maximum(a, -b)), numbers.maximum(-a, b)
            case "minimum":
                return numbers.minimum(a, c), numbers.minimum(b, d)
            case "maximum":
                return numbers.maximum(a, c), numbers.maximum(b, d)
            case "where":
                return numbers.union((a, b), (c, d))
            case "floor_divide" if is_fixed and c is d:
                return numbers.hull(numbers.floor_divide(a, c), numbers.floor_divide(b, c))
            case "remainder":
                return numbers.minimum(0, c + 1), numbers.maximum(0, d - 1)
            case "bitwise_right_shift" if args[1]._kind == "const" and 0 <= c < 62:
                return numbers.floor_divide(a, 2**c), numbers.floor_divide(b, 2**c)
            case "bitwise_and" if args[1]._kind == "const" and c >= 0:
                return 0, c
        return None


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
            (low, low_too), (extent, extent_too) = constants(r._min), constants(r._extent)
            if low is not low_too or extent is not extent_too:
                raise PipelineError(f"the bounds of {r.name} may use + - * / % min and max only")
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
    numbers: HostArithmetic,
    body: list[Expr],
    stage: Definition,
    variables: dict[str, Interval],
    boxes: Boxes,
    only: Container[FuncState] | None = None,
) -> list[tuple[Any, Any]]:
    """Widen `boxes`, or `only` some, to all that a stage touches over intervals of its variables.

    Returns the (a, b) for which a <= b means that no boundary condition comes into play.
    """
    interval, exprs = Intervals(numbers, variables), list(subexpressions(body))
    accesses = [(x._detail, x._args) for x in exprs if x._kind == "call"]
    for source, point in accesses + [(stage.function, tuple(body[:-1]))] * bool(stage.index):
        if only is None or source in only:
            box = [interval(x) for x in point]
            boxes[source] = list(map(numbers.union, boxes.get(source, box), box))
    edges = [list(map(interval, x._args[:3])) for x in exprs if x._kind == "edge"]
    return [pair for x, low, high in edges for pair in ((low[1], x[0]), (x[1], high[0]))]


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
                    widen_boxes(numbers, pipeline.bodies[stage], stage, variables, boxes)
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
        local = [f for node in nest.nodes() for r in node.producers for f in r.functions]
        needed: Boxes = {}
        self.boxes: Boxes = {}
        self.interior: list[tuple[Any, Any]] = []
        for stage in nest.stages():
            loops, domain = {}, domains[stage]
            for node in nest.path(stage):
                name, shift = node.loops[stage].name, alignment_shifts(node, domains)[stage]
                low, high = fixed.get(node) or loop_range(numbers, node, domains)
                loops[name] = (low - shift, high - shift)
                self.interior += range_guards(node, domain.ranges[name], loops[name])
            self.interior += domain.at({name: x[1] for name, x in loops.items()})[1]
            body = pipeline.bodies[stage]
            variables = domain.over(loops, clipped=bool(local))
            self.interior += widen_boxes(numbers, body, stage, variables, needed, local)
        for function in reversed(local):
            passes = len(function.pure.args) + 1 if function.stages[1:] else 1
            for stage in function.stages[::-1] * passes:
                box = list(map(numbers.intersection, needed[function], whole[function]))
                variables = StageRanges(numbers, stage, box, True).variables
                body = pipeline.bodies[stage]
                self.interior += widen_boxes(numbers, body, stage, variables, needed, local)
            self.boxes[function] = box


def range_guards(node: LoopNode, own: Interval, values: Interval) -> list[tuple[Any, Any]]:
    """Return the (a, b) for which a <= b keeps a loop's values within one stage's own range."""
    constants = {loop.constant for loop in node.loops.values()}
    if len(node.loops) > 1 and (len(constants) > 1 or None in constants):
        return [(own[0], values[0]), (values[1], own[1])]
    return [(values[1], own[1])] if node.kind in ("parallel", "gpu_block") else []
