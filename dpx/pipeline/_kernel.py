"""One loop nest as a kernel."""

import contextlib
import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from dpx.compiler import ir
from dpx.compiler.graph import Host
from dpx.compiler.steps import Launch
from dpx.compiler.target import Target
from dpx.compiler.values import Region
from dpx.pipeline._bounds import (
    Box,
    Boxes,
    Domain,
    Group,
    Interval,
    Numbers,
    loop_range,
    membership,
    shifts,
)
from dpx.pipeline._definition import Definition, Function
from dpx.pipeline._expr import Expr, Input, PipelineError
from dpx.pipeline._nest import Node, Program
from dpx.pipeline._values import Evaluator, KernelNumbers, Memory

# Work-groups of the default schedule: the most items along the first axis, and in all.
_DEFAULT_GROUP = {"cpu": (128, 4096), "gpu": (32, 256)}
_UNSPLIT_THREADS = (32, 4, 2)  # items that take turns at a thread loop of unknown extent


def _axes(nest: Node, kind: str) -> dict[Node, int]:
    """Give each loop of a kind an axis of the launch, the innermost axis 0."""
    paths = [[node for node in nest.path(s) if node.kind == kind] for s in nest.stages()]
    rank = max(map(len, paths))
    return {node: rank - 1 - depth for path in paths for depth, node in enumerate(path)}


def _extent(interval: Interval) -> Any:
    return interval[1] - interval[0] + 1


class Geometry:
    """The sizes of a nest's launch and of its local memory, worked out on the host."""

    def __init__(
        self, numbers: Numbers, program: Program, nest: Node, boxes: Boxes, target: Target
    ) -> None:
        domains = {s: Domain(numbers, s, boxes[s.function], False) for s in nest.stages()}
        for domain in domains.values():
            domain.check_tails()
        ranges = {node: loop_range(numbers, node, domains) for node in nest.nodes() if node.loops}
        self.groups, self.group_size = [1, 1, 1], [1, 1, 1]
        parallel = _axes(nest, "parallel")
        widest, room = _DEFAULT_GROUP[target.shape]
        room = min(room, target.max_group_size)
        for node, axis in reversed(parallel.items()):
            extent = max(_extent(ranges[node]), 0)
            most = min(widest, room) if axis == 0 and len(parallel) > 1 else room
            self.group_size[axis] = size = max(1, min(extent, most if axis < 2 else min(most, 64)))
            self.groups[axis], room = -(-extent // size), room // size
        for node, axis in _axes(nest, "gpu_block").items():
            self.groups[axis] = max(self.groups[axis], _extent(ranges[node]))
        for node, axis in _axes(nest, "gpu_thread").items():
            constant = next(iter(node.loops.values())).constant
            size = constant[1] if constant else _UNSPLIT_THREADS[axis]
            self.group_size[axis] = max(self.group_size[axis], size)
        names = ", ".join(map(str, nest.stages()))
        if math.prod(self.group_size) > target.max_group_size:
            raise PipelineError(
                f"the thread loops of {names} make work-groups of {self.group_size} items, "
                f"and the device allows {target.max_group_size} in all; use smaller tiles"
            )

        self.local_shapes: dict[Any, list[int]] = {}
        nodes = list(nest.nodes())
        for site in (node for node in nodes if node.producers):
            outer = [node for node in nodes[1:] if site in node.nodes()]
            steps = (
                np.arange(low, max(low, high) + 1, dtype=object)
                for low, high in map(ranges.__getitem__, outer)
            )
            grid = np.meshgrid(*steps, indexing="ij", sparse=True)
            fixed = {node: (at, at) for node, at in zip(outer, grid, strict=True)}
            for function, box in Group(numbers, program, nest, domains, fixed, boxes).boxes.items():
                self.local_shapes[function] = [max(int(np.max(_extent(x))), 1) for x in box]
        nbytes = sum(math.prod(x) * f.dtype.itemsize for f, x in self.local_shapes.items())
        if nbytes > target.local_memory:
            local = ", ".join(f"{f.name} {x}" for f, x in self.local_shapes.items())
            raise PipelineError(
                f"a work-group of {names} needs {nbytes} bytes of local memory for {local}, and "
                f"the device has {target.local_memory}; use smaller tiles, or compute_root"
            )


class Emitter:
    """Builds the kernel of a nest. Every size and Param is an argument of it."""

    def __init__(
        self,
        numbers: Numbers,
        program: Program,
        nest: Node,
        boxes: Boxes,
        regions: dict[Function | Input, Region],
        hosts: dict[Expr, Host],
        target: Target,
    ) -> None:
        self._program, self._nest = program, nest
        self._geometry = geometry = Geometry(numbers, program, nest, boxes, target)
        self._block_axes = _axes(nest, "gpu_block") | _axes(nest, "parallel")
        is_default = bool(_axes(nest, "parallel"))
        nests = [nest, *(n for x in nest.nodes() for r in x.producers for n in r.nests)]
        stages = [stage for inner in nests for stage in inner.stages()]
        written = {stage.function: None for stage in stages}
        used: dict[Any, None] = written | {x: None for s in stages for x in program.reads(s)}
        with ir.kernel("pipeline", None if is_default else tuple(geometry.group_size)) as kernel:
            self._numbers = KernelNumbers(numbers.shapes, hosts)
            self._whole: Boxes = {}
            self._memory: dict[Hashable, Memory] = {}
            for source in used:
                self._declare(source, boxes.get(source), regions.get(source), source in written)
            self._domains = {
                s: Domain(self._numbers, s, self._whole[s.function], False) for s in nest.stages()
            }
            self._body()
        arguments = self._numbers.arguments
        self.launch = Launch(
            kernel, target, arguments, (*geometry.groups,), (*geometry.group_size,)
        )

    def _declare(self, source: Any, box: Box | None, region: Region | None, written: bool) -> None:
        numbers = self._numbers
        if isinstance(source, Function):
            assert box is not None
            self._whole[source] = [(numbers.size(a, "min"), numbers.size(b, "max")) for a, b in box]
        if region is None:
            shape = self._geometry.local_shapes[source]
            array = ir.local_array("tile", source.dtype, math.prod(shape))
            strides: list[Any] = [math.prod(shape[:axis]) for axis in range(len(shape))]
            self._memory[source] = Memory(array, [], strides)
            return
        numbers.arguments.append(region)
        pointer = ir.pointer("out" if written else "x", region.dtype, written)
        # Only the first stride is spelt out, as any other is 1 merely by a chance of sizes.
        is_input = isinstance(source, Input)
        strides = [
            1 if stride == 1 and (is_input or not axis) else numbers.size(stride, "stride")
            for axis, stride in enumerate(region.strides)
        ]
        origin = [0] * len(strides) if is_input else [low for low, _ in self._whole[source]]
        self._memory[source] = Memory(pointer, origin, strides)

    def _group(self, fixed: dict[Node, Interval]) -> Group:
        return Group(self._numbers, self._program, self._nest, self._domains, fixed, self._whole)

    def _body(self) -> None:
        """Emit the nest twice: most work-groups need no guard and no boundary condition."""
        fixed = {}
        for node, axis in self._block_axes.items():
            size = ir.local_size(axis, ir.int64) if node.kind == "parallel" else 1
            low = loop_range(self._numbers, node, self._domains)[0]
            first = ir.let("first", low + ir.group_id(axis) * size)
            fixed[node] = (first, first + (size - 1))
        interior = ir.let("interior", _all(self._group(fixed).interior))
        if interior.kind == "const":
            self._loops(self._nest, self._nest, {}, [], bool(interior.detail))
            return
        with ir.if_(interior):
            self._loops(self._nest, self._nest, {}, [], True)
        with ir.else_():
            self._loops(self._nest, self._nest, {}, [], False)

    def _loops(
        self, nest: Node, node: Node, at: dict[Node, Any], guards: list[Any], interior: bool
    ) -> None:
        """Emit what is inside a loop. `guards` hold for interior work-groups too."""
        if node.producers:
            self._produce(node, at, interior)
        for child in node.body:
            if isinstance(child, Definition):
                self._point(nest, child, at, guards, interior)
                continue
            low, high = (
                ir.cast(x, ir.int64) for x in loop_range(self._numbers, child, self._domains)
            )
            if child.kind in ("parallel", "gpu_block"):
                which = ir.global_id if child.kind == "parallel" else ir.group_id
                i = ir.let("i", low + which(self._block_axes[child]))
                self._loops(nest, child, at | {child: i}, guards, interior)
            elif child.kind == "gpu_thread":
                axis = _axes(nest, "gpu_thread")[child]
                size, item = self._geometry.group_size[axis], ir.local_id(axis, ir.int64)
                if low.kind == high.kind == "const" and high.detail - low.detail + 1 == size:
                    self._loops(
                        nest, child, at | {child: ir.let("i", low + item)}, guards, interior
                    )
                    continue
                with ir.for_("turn", low, high + 1, size) as turn:
                    i = ir.let("i", turn + item)
                    self._loops(nest, child, at | {child: i}, [*guards, (i, high)], interior)
            else:
                with ir.for_("i", low, high + 1, unroll=child.kind == "unrolled") as i:
                    self._loops(nest, child, at | {child: i}, guards, interior)

    def _produce(self, site: Node, at: dict[Node, Any], interior: bool) -> None:
        boxes = self._group({node: (i, i) for node, i in at.items()}).boxes
        if any(node.kind != "gpu_block" for node in at):
            ir.barrier()  # the round before may still be reading
        for function, box in boxes.items():
            assert isinstance(function, Function)
            room = self._geometry.local_shapes[function]
            box = [
                (a, self._numbers.minimum(b, a + n - 1))
                for (a, b), n in zip(box, room, strict=True)
            ]
            self._memory[function] = self._memory[function]._replace(origin=[a for a, _ in box])
            for stage in function.stages:
                self._domains[stage] = Domain(self._numbers, stage, box, True)
        for nest in (nest for realization in site.producers for nest in realization.nests):
            self._loops(nest, nest, {}, [], interior)
            ir.barrier()

    def _point(
        self, nest: Node, stage: Definition, at: dict[Node, Any], kept: list[Any], interior: bool
    ) -> None:
        domain, path = self._domains[stage], nest.path(stage)
        loops, guards = {}, []
        for node in path:
            name = node.loops[stage].name
            loops[name] = i = at[node] - shifts(node, self._domains)[stage]
            guards += membership(node, domain.ranges[name], (i, i))
        variables, tails = domain.at(loops)
        guards = kept if interior and nest is self._nest else kept + guards + tails
        # Along an axis of the launch that this stage has no loop for, only the first one works.
        if not _axes(self._nest, "parallel"):
            threads = _axes(nest, "gpu_thread")
            for axis, size in enumerate(self._geometry.group_size):
                if size > 1 and axis not in map(threads.get, path):
                    guards = [*guards, (ir.local_id(axis), 0)]
            idle = set(self._block_axes.values()) - set(map(self._block_axes.get, path))
            guards = guards + [(ir.group_id(axis), 0) for axis in idle if nest is self._nest]
        condition = _all(guards)
        with ir.if_(condition) if guards else contextlib.nullcontext():
            values = {name: ir.let("v", ir.cast(x, ir.int64)) for name, x in variables.items()}
            evaluate = Evaluator(self._numbers, self._memory, values, interior)
            *point, value = self._program.bodies[stage]
            memory = self._memory[stage.function]
            result = evaluate(value)
            memory.pointer[memory.offset(map(evaluate.coordinate, point))] = result


def _all(pairs: list[tuple[Any, Any]]) -> ir.Expr:
    """Return whether a <= b for every pair."""
    result = ir.as_expr(True)
    for a, b in pairs:
        result &= a <= b
    return result
