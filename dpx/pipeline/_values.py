"""Expressions and bounds as kernel IR."""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple, TypeAlias

from dpx.compiler import ir, ops
from dpx.compiler.ir.expr import binary
from dpx.pipeline._arguments import KernelArguments
from dpx.pipeline._expr import Expr
from dpx.pipeline._intervals import HostArithmetic, Interval
from dpx.pipeline._recursion import Recursion, Recursive

_SYMBOLS = {"add": "+", "subtract": "-", "multiply": "*"}

_Use: TypeAlias = tuple[Expr, bool]  # an expression, and whether it is wanted as a coordinate


class Addressing(NamedTuple):
    """Where a Func or an Input is: the point `origin` is at `pointer`."""

    pointer: ir.Expr
    origin: list[Any]
    strides: list[Any]

    def offset(self, point: Iterable[ir.Expr]) -> Any:
        """Return how many elements from the pointer a point is."""
        return sum(
            (x - low) * s for x, low, s in zip(point, self.origin, self.strides, strict=True)
        )


class KernelArithmetic(HostArithmetic):
    """Arithmetic on int64 values in the kernel being built."""

    def __init__(self, host: HostArithmetic, arguments: KernelArguments) -> None:
        super().__init__(host.shapes, host.sizes)
        self.arguments = arguments
        self._declared: dict[Hashable, ir.Expr] = {}

    def argument(self, expr: Expr) -> ir.Expr:
        """Return the argument for a Param or an Input's extent."""
        if (key := expr._detail) not in self._declared:
            if expr._kind == "param":
                self._declared[key] = self.arguments.number(key, "p", expr.dtype)
            else:
                self._declared[key] = self.arguments.number(super().value_of(expr), "n")
        return self._declared[key]

    def value_of(self, expr: Expr) -> Any:
        return ir.cast(self.argument(expr), ir.int64)

    def computed(self, number: Any) -> Any:
        return (
            ir.let("b", number)
            if isinstance(number, ir.Expr) and number.kind == "binary"
            else number
        )

    def minimum(self, a: Any, b: Any) -> Any:
        return min(a, b) if type(a) is type(b) is int else ir.let("b", ir.minimum(*_as_int64(a, b)))

    def maximum(self, a: Any, b: Any) -> Any:
        return max(a, b) if type(a) is type(b) is int else ir.let("b", ir.maximum(*_as_int64(a, b)))

    def floor_divide(self, a: Any, b: Any) -> Any:
        if type(a) is type(b) is int:
            return super().floor_divide(a, b)
        return ir.let("b", ops.apply("floor_divide", *_as_int64(a, b)))

    def is_within(self, interval: Interval, limits: Interval) -> bool:
        return True


def _as_int64(*values: Any) -> list[ir.Expr]:
    """The limits of 64-bit types stand for "unbounded", and may as well be nearer."""
    near = (max(-(2**62), min(x, 2**62)) if type(x) is int else x for x in values)
    return [ir.cast(x, ir.int64) for x in near]


class PointEvaluator:
    """Evaluates expressions at one point, each once. In the `interior` no edge is near."""

    def __init__(
        self,
        numbers: KernelArithmetic,
        memory: dict[Hashable, Addressing],
        variables: dict[str, ir.Expr],
        interior: bool,
    ) -> None:
        self._numbers = numbers
        self._memory = memory
        self._variables = variables
        self._edge = 3 if interior else 4
        self._evaluated = Recursive(self._evaluate)

    def __call__(self, expr: Expr) -> ir.Expr:
        return self._evaluated((expr, False))

    def coordinate(self, expr: Expr) -> ir.Expr:
        """Return an index in 64 bits that do not wrap, so the driver sees which are adjacent."""
        return self._evaluated((expr, True))

    def _evaluate(self, use: _Use) -> Recursion[_Use, ir.Expr]:
        expr, is_coordinate = use
        if is_coordinate:
            return (yield from self._coordinate(expr))
        return ir.let("t", ir.cast((yield from self._value(expr)), expr.dtype))

    def _value(self, expr: Expr) -> Recursion[_Use, ir.Expr]:
        match expr._kind:
            case "const":
                return ir.const(expr._detail, expr.dtype)
            case "var":
                return self._variables[expr._detail]
            case "param" | "extent":
                return self._numbers.argument(expr)
            case "edge":
                return (yield [(expr._args[self._edge], False)])[0]
            case "call":
                memory = self._memory[expr._detail]
                return memory.pointer[memory.offset((yield [(x, True) for x in expr._args]))]
        operands = yield [(x, False) for x in expr._args]
        return operands[0] if expr._kind == "cast" else ops.apply(expr._detail, *operands)

    def _coordinate(self, expr: Expr) -> Recursion[_Use, ir.Expr]:
        if expr._kind == "var":
            return self._variables[expr._detail]
        if expr._kind == "edge":
            return (yield [(expr._args[self._edge], True)])[0]
        if expr._kind == "op" and expr.dtype == ir.int32 and not expr._reads:
            if symbol := _SYMBOLS.get(expr._detail.name):
                operands = yield [(x, True) for x in expr._args]
                # A name for each step keeps the text from repeating what is shared.
                named = (ir.let("c", x) if x.kind == "binary" else x for x in operands)
                return binary(symbol, *named)
        return ir.cast((yield [(expr, False)])[0], ir.int64)
