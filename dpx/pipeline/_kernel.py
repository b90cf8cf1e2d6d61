"""One loop nest as a kernel."""

import contextlib
import math
from collections.abc import Hashable, Mapping
from typing import Any

from dpx.compiler import ir
from dpx.compiler.steps import Launch
from dpx.compiler.strides import Shape
from dpx.compiler.target import Target
from dpx.pipeline._arguments import KernelArguments
from dpx.pipeline._bounds import (
    Box,
    Boxes,
    GroupFootprint,
    StageRanges,
    alignment_shifts,
    loop_range,
    range_guards,
)
from dpx.pipeline._definition import Definition, FuncState
from dpx.pipeline._expr import Input
from dpx.pipeline._geometry import Geometry, launch_axes
from dpx.pipeline._intervals import HostArithmetic, Interval
from dpx.pipeline._nest import CheckedPipeline, LoopNode
from dpx.pipeline._values import Addressing, KernelArithmetic, PointEvaluator


class NestEmitter:
    """Builds the kernel of a nest. Every size and Param is an argument of it.

    `strides` are those of the Inputs and of the Funcs in device memory. `KernelArguments`
    explains `has_table`, and the arguments of the `launch`.
    """

    def __init__(
        self,
        numbers: HostArithmetic,
        pipeline: CheckedPipeline,
        nest: LoopNode,
        boxes: Boxes,
        strides: Mapping[FuncState | Input, Shape],
        target: Target,
        has_table: bool,
    ) -> None:
        self._pipeline, self._nest = pipeline, nest
        self._geometry = geometry = Geometry(numbers, pipeline, nest, boxes, target)
        self._block_axes = launch_axes(nest, "gpu_block") | launch_axes(nest, "parallel")
        size = None if geometry.tile and not geometry.lanes else tuple(geometry.group_size)
        nests = [nest, *(n for x in nest.nodes() for r in x.producers for n in r.nests)]
        stages = [stage for inner in nests for stage in inner.stages()]
        written = {stage.function: None for stage in stages}
        used: dict[Any, None] = written | {x: None for s in stages for x in pipeline.reads[s]}
        with ir.kernel(
            "pipeline", size, target.sub_group_size if geometry.lanes else None
        ) as kernel:
            self.arguments = KernelArguments(has_table)
            self._numbers = KernelArithmetic(numbers, self.arguments)
            self._whole: Boxes = {}
            self._memory: dict[Hashable, Addressing] = {}
            for source in used:
                self._declare(source, boxes.get(source), strides.get(source), source in written)
            self._domains = {
                s: StageRanges(self._numbers, s, self._whole[s.function], False)
                for s in nest.stages()
            }
            if geometry.lanes:
                self._loops(nest, nest, {}, [], False)
            else:
                self._own_tile()
        grid = (*geometry.groups,), (*geometry.group_size,)
        effort = 0 if len(nests) > 1 else _points(numbers, nest, boxes)
        self.launch = Launch(kernel, target, self.arguments.values, *grid, effort)

    def _declare(self, source: Any, box: Box | None, steps: Shape | None, written: bool) -> None:
        number = self.arguments.number
        if isinstance(source, FuncState):
            assert box is not None
            self._whole[source] = [(number(a, "min"), number(b, "max")) for a, b in box]
        if steps is None:
            shape = self._geometry.local_shapes[source]
            array = ir.local_array("tile", source.dtype, math.prod(shape))
            strides: list[Any] = [math.prod(shape[:axis]) for axis in range(len(shape))]
            self._memory[source] = Addressing(array, [], strides)
            return
        pointer = self.arguments.pointer(source, "out" if written else "x", source.dtype, written)
        # Only the first stride is spelt out, as any other is 1 merely by a chance of sizes.
        is_input = isinstance(source, Input)
        strides = [
            1 if stride == 1 and (is_input or not axis) else number(stride, "stride")
            for axis, stride in enumerate(steps)
        ]
        origin = [0] * len(strides) if is_input else [low for low, _ in self._whole[source]]
        self._memory[source] = Addressing(pointer, origin, strides)

    def _group(self, fixed: dict[LoopNode, Interval]) -> GroupFootprint:
        return GroupFootprint(
            self._numbers, self._pipeline, self._nest, self._domains, fixed, self._whole
        )

    def _own_tile(self) -> None:
        """Emit the nest twice: most work-groups need no guard and no boundary condition."""
        nest, fixed = self._nest, {}
        for node, axis in self._block_axes.items():
            size = ir.local_size(axis, ir.int64) if node.kind == "parallel" else 1
            low = loop_range(self._numbers, node, self._domains)[0]
            first = ir.let("first", low + ir.group_id(axis) * size)
            fixed[node] = (first, first + (size - 1))
        interior = ir.let("interior", _all_hold(self._group(fixed).interior))
        if interior.kind == "const":
            return self._loops(nest, nest, {}, [], bool(interior.detail))
        with ir.if_(interior):
            self._loops(nest, nest, {}, [], True)
        with ir.else_():
            self._loops(nest, nest, {}, [], False)

    def _loops(
        self,
        nest: LoopNode,
        node: LoopNode,
        at: dict[LoopNode, Any],
        guards: list[Any],
        interior: bool,
    ) -> None:
        """Emit what is inside a loop. `guards` hold in the interior too."""
        if node.producers:
            self._produce(node, at, interior)
        for child in node.body:
            if isinstance(child, Definition):
                self._point(nest, child, at, guards, interior)
            else:
                self._loop(nest, child, at, guards, interior)

    def _loop(
        self,
        nest: LoopNode,
        node: LoopNode,
        at: dict[LoopNode, Any],
        guards: list[Any],
        interior: bool,
    ) -> None:
        def inside(i: ir.Expr, *more: Any) -> None:
            self._loops(nest, node, at | {node: ir.let("i", i)}, [*guards, *more], interior)

        geometry = self._geometry
        low, high = (ir.cast(x, ir.int64) for x in loop_range(self._numbers, node, self._domains))
        if node.kind == "parallel" and geometry.lanes:
            tile = self.arguments.number(geometry.tile[node], "tile")
            low = ir.let("first", low + ir.group_id(self._block_axes[node]) * tile)
            high = ir.let("last", ir.minimum(high, low + tile - 1))
        elif node.kind in ("parallel", "gpu_block"):
            which = ir.global_id if node.kind == "parallel" else ir.group_id
            return inside(low + which(self._block_axes[node]))
        if node is geometry.lanes:
            self._registers(node, at, low, high)
        elif node.kind == "gpu_thread":
            axis = launch_axes(nest, "gpu_thread")[node]
            size, item = geometry.group_size[axis], ir.local_id(axis, ir.int64)
            if low.kind == high.kind == "const" and high.detail - low.detail + 1 == size:
                return inside(low + item)
            with ir.for_("turn", low, high + 1, size) as turn:
                inside(i := ir.let("i", turn + item), (i, high))
        else:
            with ir.for_("i", low, high + 1, unroll=node.kind == "unrolled") as i:
                inside(i)

    def _registers(
        self, node: LoopNode, at: dict[LoopNode, Any], low: ir.Expr, high: ir.Expr
    ) -> None:
        """Walk a loop a register at a time: its interior, and then the margins around that.

        They are two plain loops because the CPU driver would run both sides of a branch.
        """
        size, lane = self._geometry.group_size[0], ir.local_id(0, ir.int64)
        outer = {other: (i, i) for other, i in at.items()}
        whole = ir.let("whole", (high + 1 - low) // size * size)
        start, length = low, ir.const(0, ir.int64)
        # The narrowest margins that suffice, in registers; the last, partial one may be a margin.
        for before, after in (16, 16), (1, 1), (1, 0), (0, 0):
            first, count = low + before * size, whole - (before + after) * size
            needs = self._group(outer | {node: (first, first + count - 1)}).interior
            suffices = ir.let("suffices", _all_hold([(1, count), *needs]))
            start = ir.let("start", ir.select(suffices, first, start))
            length = ir.let("length", ir.select(suffices, count, length))
        with ir.for_("turn", start, start + length, size) as turn:
            self._loops(self._nest, node, at | {node: ir.let("i", turn + lane)}, [], True)
        with ir.for_("turn", low, high + 1 - length, size) as turn:
            i = ir.let("i", ir.select(turn < start, turn, turn + length) + lane)
            self._loops(self._nest, node, at | {node: i}, [], False)

    def _produce(self, site: LoopNode, at: dict[LoopNode, Any], interior: bool) -> None:
        boxes = self._group({node: (i, i) for node, i in at.items()}).boxes
        if any(node.kind != "gpu_block" for node in at):
            ir.barrier()  # the round before may still be reading
        for function, box in boxes.items():
            assert isinstance(function, FuncState)
            room = self._geometry.local_shapes[function]
            box = [
                (a, self._numbers.minimum(b, a + n - 1))
                for (a, b), n in zip(box, room, strict=True)
            ]
            self._memory[function] = self._memory[function]._replace(origin=[a for a, _ in box])
            for stage in function.stages:
                self._domains[stage] = StageRanges(self._numbers, stage, box, True)
        for nest in (nest for realization in site.producers for nest in realization.nests):
            self._loops(nest, nest, {}, [], interior)
            ir.barrier()

    def _point(
        self,
        nest: LoopNode,
        stage: Definition,
        at: dict[LoopNode, Any],
        kept: list[Any],
        interior: bool,
    ) -> None:
        domain, path = self._domains[stage], nest.path(stage)
        loops, guards = {}, []
        for node in path:
            name = node.loops[stage].name
            loops[name] = i = at[node] - alignment_shifts(node, self._domains)[stage]
            guards += range_guards(node, domain.ranges[name], (i, i))
        variables, tails = domain.at(loops)
        guards = kept if interior and nest is self._nest else kept + guards + tails
        # Along an axis of the launch that this stage has no loop for, only the first one works.
        if not self._geometry.tile:
            threads = launch_axes(nest, "gpu_thread")
            for axis, size in enumerate(self._geometry.group_size):
                if size > 1 and axis not in map(threads.get, path):
                    guards = [*guards, (ir.local_id(axis), 0)]
            idle = set(self._block_axes.values()) - set(map(self._block_axes.get, path))
            guards = guards + [(ir.group_id(axis), 0) for axis in idle if nest is self._nest]
        condition = _all_hold(guards)
        with ir.if_(condition) if guards else contextlib.nullcontext():
            values = {name: ir.let("v", ir.cast(x, ir.int64)) for name, x in variables.items()}
            evaluate = PointEvaluator(self._numbers, self._memory, values, interior)
            *point, value = self._pipeline.bodies[stage]
            memory = self._memory[stage.function]
            result = evaluate(value)
            memory.pointer[memory.offset(map(evaluate.coordinate, point))] = result


def _points(numbers: HostArithmetic, nest: LoopNode, boxes: Boxes) -> int:
    """Return how many points the loops of a nest's stages visit."""
    total = 0
    for stage in nest.stages():
        ranges = StageRanges(numbers, stage, boxes[stage.function], False).ranges
        loops = (ranges[node.loops[stage].name] for node in nest.path(stage))
        total += math.prod(max(int(high - low) + 1, 1) for low, high in loops)
    return total


def _all_hold(pairs: list[tuple[Any, Any]]) -> ir.Expr:
    """Return whether a <= b for every pair."""
    result = ir.as_expr(True)
    for a, b in pairs:
        result &= a <= b
    return result
