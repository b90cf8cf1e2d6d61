"""Expressions and bounds as kernel IR."""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

from dpx.compiler import ir, ops
from dpx.compiler.ir.expr import binary
from dpx.pipeline._bounds import HostArithmetic, Interval
from dpx.pipeline._expr import Expr

_SYMBOLS = {"add": "+", "subtract": "-", "multiply": "*"}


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
    """Arithmetic on int64 values in the kernel being built, whose `arguments` it collects.

    Those are ints, Params, and for a pointer the Func or Input that it points to.
    """

    def __init__(self, host: HostArithmetic) -> None:
        super().__init__(host.shapes, host.sizes)
        self.arguments: list[Any] = []
        self._declared: dict[Hashable, ir.Expr] = {}

    def size(self, value: Any, name: str, dtype: ir.DType = ir.int64) -> ir.Expr:
        """Return a new argument."""
        self.arguments.append(value)
        return ir.scalar(name, dtype)

    def argument(self, expr: Expr) -> ir.Expr:
        """Return the argument for a Param or an Input's extent."""
        if (key := expr._detail) not in self._declared:
            if expr._kind == "param":
                self._declared[key] = self.size(key, "p", expr.dtype)
            else:
                self._declared[key] = self.size(super().value_of(expr), "n")
        return self._declared[key]

    def value_of(self, expr: Expr) -> Any:
        return ir.cast(self.argument(expr), ir.int64)

    def minimum(self, a: Any, b: Any) -> Any:
        return min(a, b) if type(a) is type(b) is int else ir.let("b", ir.minimum(*_as_int64(a, b)))

    def maximum(self, a: Any, b: Any) -> Any:
        return max(a, b) if type(a) is type(b) is int else ir.let("b", ir.maximum(*_as_int64(a, b)))

    def floor_divide(self, a: Any, b: Any) -> Any:
        if type(a) is type(b) is int:
            return super().floor_divide(a, b)
        return ir.let("b", ops.apply("floor_divide", *_as_int64(a, b)))

    def wrapped(self, interval: Interval, limits: Interval) -> Interval:
        return interval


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
        self._known: dict[Expr, ir.Expr] = {}

    def __call__(self, expr: Expr) -> ir.Expr:
        if expr not in self._known:
            self._known[expr] = ir.let("t", ir.cast(self._value(expr), expr.dtype))
        return self._known[expr]

    def _value(self, expr: Expr) -> ir.Expr:
        match expr._kind:
            case "const":
                return ir.const(expr._detail, expr.dtype)
            case "var":
                return self._variables[expr._detail]
            case "param" | "extent":
                return self._numbers.argument(expr)
            case "cast":
                return self(expr._args[0])
            case "edge":
                return self(expr._args[self._edge])
            case "call":
                memory = self._memory[expr._detail]
                return memory.pointer[memory.offset(map(self.coordinate, expr._args))]
        return ops.apply(expr._detail, *map(self, expr._args))

    def coordinate(self, expr: Expr) -> ir.Expr:
        """Return an index in 64 bits that do not wrap, so the driver sees which are adjacent."""
        if expr._kind == "var":
            return self._variables[expr._detail]
        if expr._kind == "edge":
            return self.coordinate(expr._args[self._edge])
        if expr._kind == "op" and expr.dtype == ir.int32 and not expr._reads:
            if symbol := _SYMBOLS.get(expr._detail.name):
                return binary(symbol, *map(self.coordinate, expr._args))
        return ir.cast(self(expr), ir.int64)
