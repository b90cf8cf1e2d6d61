"""From a graph to a plan: the registry of rules, and the driver that checks what they return."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias, TypeVar

from dpx.compiler import ir
from dpx.compiler.footprint import Footprint, in_step
from dpx.compiler.fusion import fuse
from dpx.compiler.graph import Equation, Graph, Host, Var, Window
from dpx.compiler.kernels.map import Map, fits, written
from dpx.compiler.ops import Op, lookup, operand_type, resolve
from dpx.compiler.ops.scalars import specialise
from dpx.compiler.plan import Plan
from dpx.compiler.steps import Action, Launch, Step, whole_buffer
from dpx.compiler.strides import (
    Shape,
    axis_order,
    broadcast_shapes,
    cdiv,
    dense_strides,
    same_strides,
    span,
)
from dpx.compiler.target import Target
from dpx.compiler.values import Buffer, Formula, Region, Value, walk

Rule: TypeAlias = Callable[..., "Value | Region | Sequence[Value | Region]"]
_R = TypeVar("_R", bound=Rule)

_RULES: dict[Hashable, Rule] = {}

# Each write to a buffer looks at the recipes that still read it. Beyond this many, which is more
# than one kernel takes, the oldest are stored.
_MOST_READERS = 64


class LoweringError(RuntimeError):
    """An operation has no rule, or its rule disagrees with the trace."""


def register_rule(*ops: Hashable) -> Callable[[_R], _R]:
    """Register `rule(context, *values, **params)` for operations: names, or classes of ops.

    The rule returns a `Value` or a `Region` for each of the operation's outputs.
    """

    def register(rule: _R) -> _R:
        for op in ops:
            if op in _RULES:
                raise ValueError(f"the operation {op!r} already has a lowering rule")
        _RULES.update(dict.fromkeys(ops, rule))
        return rule

    return register


class Context:
    """What a rule may use: the `target`, the `equation` being lowered, and these methods."""

    equation: Equation

    def __init__(self, graph: Graph, target: Target) -> None:
        self.target = target
        self.numbers: list[tuple[Host, ir.DType]] = []  # see Plan
        self._steps: list[Step] = []
        self._live: dict[Var, Value] = {}  # the variables that something will still read
        self._homes: dict[Var, Region] = {}  # the stored ones, each in a buffer of its own
        self._unfiled: list[Var] = []  # those not stored, and not yet among the `_readers`
        self._readers: dict[Buffer, dict[Var, Footprint]] = {}  # recipes, by a buffer they read
        self._owned: set[Buffer] = set()
        self._origins = {var: e.origin for e in graph.equations for var in e.outputs}
        self._uses = Counter(var for e in graph.equations for var in set(e.inputs))
        self._uses.update(set(graph.outputs))

    def empty(self, shape: Shape, dtype: ir.DType, strides: Shape | None = None) -> Region:
        """Return new memory, in C's order unless given other strides without gaps."""
        buffer = Buffer(math.prod(shape) * dtype.itemsize)
        return Region(buffer, dtype, shape, dense_strides(shape) if strides is None else strides)

    def stored(self, value: Value) -> Region:
        """Return memory, with any strides, that holds a value. It is not to be written."""
        if value.region is not None:
            return value.region
        walks = (node.strides for node in walk([value.node]) if node.strides is not None)
        return self.copy(value, dense_strides(value.shape, axis_order(value.shape, *walks)))

    def contiguous(self, value: Value) -> Region:
        """Return memory in C's order that holds a value. It is not to be written."""
        region, strides = value.region, dense_strides(value.shape)
        if region is not None and same_strides(value.shape, region.strides, strides):
            return region.view(value.shape, strides)
        return self.copy(value)

    def copy(self, value: Value, strides: Shape | None = None) -> Region:
        """Return new memory that holds a value."""
        region = self.empty(value.shape, value.dtype, strides)
        self.add(Map(value.shape, [(region.value(), value)]))
        return region

    def apply(self, formula: Formula, dtype: ir.DType, shape: Shape, *operands: Value) -> Value:
        """Return `Value.apply(...)`, storing the operands that would be costly to fuse."""
        size = math.prod(shape)
        args = [x if x.size >= size or x.is_cheap else self.stored(x).value() for x in operands]
        result = Value.apply(formula, dtype, shape, *args)
        if fits([result]):
            return result
        return Value.apply(
            formula, dtype, shape, *(self.stored(x).value() if x.node.args else x for x in args)
        )

    def compute(self, op: Op | str, *operands: Value | Host | complex) -> Value:
        """Return a row of the op table, such as "add", broadcast and promoted as in NumPy."""
        row = lookup(op)
        given = [x if isinstance(x, Value | Host) else Host.constant(x) for x in operands]
        types = [x.dtype if isinstance(x, Value) else operand_type(x.type) for x in given]
        inputs, output = resolve(row, types, self.target.fp64)
        values = [
            x.astype(to) if isinstance(x, Value) else Value.scalar(x, to)
            for x, to in zip(given, inputs, strict=True)
        ]
        formula, arguments = specialise(row, values, self.target)
        return self.apply(formula, output, broadcast_shapes(*(x.shape for x in values)), *arguments)

    def store(self, destination: Region | Value, value: Value) -> None:
        """Write a value as if all of it were read first. A gathering destination scatters."""
        if isinstance(destination, Region):
            destination = destination.value()
        access = written(destination)
        self.before_writing(access[0])
        value = value.astype(destination.dtype)
        if value.region is not None and in_step(access, (value.region, True)):
            return

        def settled(x: Value) -> Value:
            full = x.broadcast_to(destination.shape)
            if any(r[0].may_overlap(access[0]) and not in_step(r, access) for r in full.reads()):
                return self.copy(x).value().broadcast_to(destination.shape)
            return full

        if shifts := destination.node.args:
            shifts = tuple(settled(Value(destination.shape, shift)).node for shift in shifts)
            destination = Value(destination.shape, destination.node.with_args(shifts))
        self.add(Map(destination.shape, [(destination, settled(value))]))

    def launch(
        self,
        kernel: ir.Kernel,
        arguments: Sequence[Any],
        groups: tuple[int, ...],
        group_size: tuple[int, ...] = (),
    ) -> None:
        """Run a kernel: a Region for each pointer parameter, a number or Host for the rest."""
        self.add(Launch(kernel, self.target, arguments, groups, group_size))

    def add(self, step: Step) -> None:
        """Append a step."""
        step.origin = self.equation.origin
        self._steps.append(step)

    def home(self, var: Var) -> Region:
        """Return a variable's own storage, with the variable's strides; store it if need be."""
        if var not in self._homes:
            self._settle(var, self.copy(self._live[var], var.strides))
            self._steps[-1].origin = self._origins[var]
        return self._homes[var]

    def in_memory(self, windows: Sequence[Window]) -> tuple[list[Region], list[Region]]:
        """Store the equation's inputs, for code that addresses memory by itself.

        Returns the region of each window, and the storage that the equation updates in place,
        with which its rule's results begin.
        """
        homes = [self.home(var) for var in self.equation.inputs]
        updated = homes[: self.equation.in_place]
        for home in updated:
            self.before_writing(whole_buffer(home))
        regions = [
            Region(homes[x.input].buffer, x.dtype, x.shape, x.strides, x.offset) for x in windows
        ]
        return regions, updated

    def is_stored(self, var: Var) -> bool:
        """Tell whether a variable has its storage already."""
        return var in self._homes

    def before_writing(self, region: Region) -> None:
        """Compute the values that will be needed later and still have to read `region`."""
        for var in filter(self._is_pending, self._unfiled):
            footprint = Footprint(self._live[var].reads())
            for buffer in footprint.buffers:
                self._readers.setdefault(buffer, {})[var] = footprint
        self._unfiled.clear()
        if readers := self._readers.get(region.buffer):
            overwritten = Footprint([(region, False)])
            for var, footprint in list(readers.items()):
                if not self._is_pending(var):
                    del readers[var]
                elif len(readers) > _MOST_READERS or footprint.meetings(overwritten):
                    self.home(var)
                    del readers[var]

    def _is_pending(self, var: Var) -> bool:
        return self._uses[var] > 0 and var not in self._homes

    def _settle(self, var: Var, region: Region) -> None:
        self._homes[var] = region
        self._owned.add(region.buffer)
        self._live[var] = region.value()

    def _lower(self, equation: Equation) -> None:
        self.equation = equation
        rule = _RULES.get(equation.op if isinstance(equation.op, str) else type(equation.op))
        if rule is None:
            raise LoweringError(
                f"{_described(equation)} has no lowering rule; add one with register_rule"
            )
        for var in set(equation.inputs):
            self._uses[var] -= 1
        results = rule(self, *[self._live[var] for var in equation.inputs], **equation.params)
        if isinstance(results, Region) or not isinstance(results, list | tuple):
            results = [results]  # type: ignore[list-item]
        if len(results) != len(equation.outputs):
            raise LoweringError(
                f"the rule for {_described(equation)} returned {len(results)} outputs, "
                f"and the trace has {len(equation.outputs)}"
            )
        for position, (var, result) in enumerate(zip(equation.outputs, results, strict=True)):
            is_array = isinstance(result, Value | Region)
            if not is_array or (result.shape, result.dtype) != (var.shape, var.dtype):
                got = f"{result.dtype}{list(result.shape)}" if is_array else repr(result)
                raise LoweringError(
                    f"the rule for {_described(equation)} returned {got}, "
                    f"and the trace has {var.dtype}{list(var.shape)}"
                )
            self._bind(var, result, position < equation.in_place)
        for var in equation.inputs + equation.outputs:
            if not self._uses[var]:
                self._live.pop(var, None)

    def _bind(self, var: Var, result: Value | Region, in_place: bool) -> None:
        value = self._live[var] = result.value() if isinstance(result, Region) else result
        region = value.region
        if region is not None and (in_place or self._can_adopt(var, region)):
            self._settle(var, region.view(var.shape, var.strides))
        elif self._uses[var] > 1 and not self._is_repeatable(value, self._uses[var] - 1):
            self.home(var)  # if its users end up in one kernel, fusion drops this store again
        else:
            self._unfiled.append(var)

    def _is_repeatable(self, value: Value, times: int) -> bool:
        return value.is_cheap or value.is_light(self.target.tuning.map_repeated_steps // times)

    def _can_adopt(self, var: Var, region: Region) -> bool:
        return (
            region.buffer not in self._owned
            and region.buffer.nbytes == region.size * var.dtype.itemsize
            and same_strides(var.shape, region.strides, var.strides)
        )


def _described(equation: Equation) -> str:
    return f"the operation {equation.name!r}{equation.origin and f' ({equation.origin})'}"


def lower(graph: Graph, target: Target) -> Plan:
    """Return the plan that computes a graph's outputs on a target."""
    context = Context(graph, target)
    inputs = []
    for var in graph.inputs:
        low, high = span(var.shape, var.strides)
        inputs.append(Buffer((high - low) * var.dtype.itemsize, var.aligned))
        context._settle(var, Region(inputs[-1], var.dtype, var.shape, var.strides))
    for equation in graph.equations:
        context._lower(equation)
    outputs = [context.home(var) for var in graph.outputs]
    steps = fuse(context._steps, {region.buffer for region in outputs}, target)
    launches: list[Action] = []
    for step in steps:
        expanded, effort = step.expand(target), step.effort()
        for launch in expanded:
            launch.origin = step.origin
            if isinstance(launch, Launch):
                launch.known_effort = cdiv(effort, len(expanded))
        launches += expanded
    return Plan(inputs, launches, outputs, context.numbers)
