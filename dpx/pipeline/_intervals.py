"""Interval arithmetic on index expressions.

The same arithmetic runs on the host, on integers or on arrays with an entry for each work-group,
and in kernels, on IR values. `HostArithmetic` and its subclass hold what differs.
"""

import functools
from collections.abc import Container, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from dpx.compiler.strides import Shape
from dpx.pipeline._expr import Expr, Input, Param
from dpx.pipeline._recursion import Recursion, Recursive

Interval: TypeAlias = tuple[Any, Any]  # the lowest and the highest value

_MAY_WRAP = ("add", "subtract", "multiply", "negative", "abs")


class HostArithmetic:
    """Exact arithmetic on the host, for the Inputs' shapes and the sizing Params of one run."""

    def __init__(self, shapes: Mapping[Input, Shape], sizes: Mapping[Param, int]) -> None:
        self.shapes, self.sizes = shapes, sizes

    def value_of(self, expr: Expr) -> Any:
        """Return a Param's value or an Input's extent."""
        if expr._kind == "param":
            return self.sizes[expr._detail]
        return self.shapes[expr._detail[0]][expr._detail[1]]

    def computed(self, number: Any) -> Any:
        """Return a number in the form that is cheap to use many times."""
        return number

    def minimum(self, a: Any, b: Any) -> Any:
        return min(a, b) if type(a) is type(b) is int else np.minimum(a, b, dtype=object)

    def maximum(self, a: Any, b: Any) -> Any:
        return -self.minimum(-a, -b)

    def floor_divide(self, a: Any, b: Any) -> Any:
        return a // b if b else 0

    def is_within(self, interval: Interval, limits: Interval) -> bool:
        """Tell whether a result stays within its type's limits, and so does not wrap."""
        low, high = interval
        if not type(low) is type(high) is int:
            low, high = np.min(low), np.max(high)
        return bool(limits[0] <= low and high <= limits[1])

    def hull(self, *values: Any) -> Interval:
        return functools.reduce(self.minimum, values), functools.reduce(self.maximum, values)

    def union(self, a: Interval, b: Interval) -> Interval:
        return self.minimum(a[0], b[0]), self.maximum(a[1], b[1])

    def intersection(self, a: Interval, b: Interval) -> Interval:
        return self.maximum(a[0], b[0]), self.minimum(a[1], b[1])

    def clipped(self, interval: Interval, to: Interval) -> Interval:
        low, high = (self.maximum(self.minimum(end, to[1]), to[0]) for end in interval)
        return low, high


class _Range(NamedTuple):
    """An interval, and whether it is known to hold one value. IR values cannot be compared."""

    low: Any
    high: Any
    is_single: bool = False


class Intervals:
    """The intervals of integer expressions, given those of the variables.

    The variables named in `single` have one value. The host sizes local memory for the boxes
    that a kernel works out again, so for those both must name the same variables.
    """

    def __init__(
        self,
        numbers: HostArithmetic,
        variables: Mapping[str, Interval],
        single: Container[str] = (),
    ) -> None:
        self.numbers = numbers
        self._variables = {k: self._computed(_Range(*x, k in single)) for k, x in variables.items()}
        self._range = Recursive(self._range_of)

    def __call__(self, expr: Expr) -> Interval:
        return self._range(expr)[:2]

    def is_single(self, expr: Expr) -> bool:
        """Tell whether the two ends of an expression's interval are known to be equal."""
        return self._range(expr).is_single

    def _range_of(self, expr: Expr) -> Recursion[Expr, _Range]:
        kind, numbers = expr._kind, self.numbers
        if expr.dtype.kind == "b":
            return _Range(0, 1)
        if kind == "var":
            return self._variables[expr._detail]
        if kind in ("const", "param", "extent"):
            value = expr._detail if kind == "const" else numbers.value_of(expr)
            return _Range(value, value, True)
        if kind == "edge":
            return (yield expr._args[-1:])[0]
        limits = int(np.iinfo(expr.dtype).min), int(np.iinfo(expr.dtype).max)
        if kind == "call" or any(arg.dtype.kind in "fc" for arg in expr._args):
            return _Range(*limits)
        operands = yield expr._args
        result: _Range | None
        if kind == "cast":
            result, may_wrap = operands[0], not np.can_cast(expr._args[0].dtype, expr.dtype)
        else:
            result, may_wrap = self._of_op(expr, operands), expr._detail.name in _MAY_WRAP
        if result is None:
            return _Range(*limits)
        # A kernel cannot tell whether a result wraps, and small integers often do.
        if may_wrap and (limits[0] > -(2**31) or not numbers.is_within(result[:2], limits)):
            return _Range(*limits)
        return result

    def _of_op(self, expr: Expr, operands: list[_Range]) -> _Range | None:
        name, last = expr._detail.name, [self._computed(x) for x in operands[-2:]]
        if (ends := self._ends(name, expr._args[-1], last[0], last[-1])) is None:
            return None
        return _Range(*ends, all(x.is_single for x in operands) and name != "bitwise_and")

    def _computed(self, x: _Range) -> _Range:
        low = self.numbers.computed(x.low)
        return _Range(low, low if x.is_single else self.numbers.computed(x.high), x.is_single)

    def _ends(self, name: str, right: Expr, x: _Range, y: _Range) -> Interval | None:
        """Return the interval of an operation on its last two operands, or on its only one."""
        numbers, (a, b, _), (c, d, _) = self.numbers, x, y
        match name:
            case "add":
                return a + c, b + d
            case "subtract":
                return a - d, b - c
            case "multiply" if y.is_single:
                return numbers.hull(a * c, b * c)
            case "multiply":
                return numbers.hull(a * c, a * d, b * c, b * d)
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
            case "floor_divide" if y.is_single:
                return numbers.hull(numbers.floor_divide(a, c), numbers.floor_divide(b, c))
            case "remainder" if x.is_single and y.is_single:
                is_nonzero = numbers.minimum(c * c, 1)  # a remainder by 0 is 0
                return ((a - numbers.floor_divide(a, c) * c) * is_nonzero,) * 2
            case "remainder":
                return numbers.minimum(0, c + 1), numbers.maximum(0, d - 1)
            case "bitwise_right_shift" if right._kind == "const" and 0 <= c < 62:
                return numbers.floor_divide(a, 2**c), numbers.floor_divide(b, 2**c)
            case "bitwise_and" if right._kind == "const" and c >= 0:
                return 0, c
        return None
