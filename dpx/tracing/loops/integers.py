"""Integers: their ranges, the sums that they equal, and Python's, which never wrap."""

import itertools
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dpx.compiler import ir
from dpx.compiler.loops.linear import Linear, Symbol, limits
from dpx.compiler.loops.statements import Applied, Computed, Fixed, converted
from dpx.tracing.loops.cases import by_cases
from dpx.tracing.loops.forms import cast, constant_of
from dpx.tracing.loops.values import Number, Unsupported, described
from dpx.tracing.loops.writer import Writer, row, typed

Range = tuple[int, int]
_INT64 = limits(ir.int64)
_CHECKED = 2**62  # an int that a float shows to be under half of this is certainly within it


def _corners(function: Callable[..., int]) -> Callable[..., Range]:
    def bounds(*ranges: Range) -> Range:
        values = [function(*corner) for corner in itertools.product(*ranges)]
        return min(values), max(values)

    return bounds


def _magnitude(x: Range) -> int:
    return max(-x[0], x[1])


def _bits(*ranges: Range) -> Range:
    top = 1 << max(map(_magnitude, ranges)).bit_length()
    return -top * any(low < 0 for low, _ in ranges), top - 1


def _masked(*ranges: Range) -> Range:
    masks = [high for low, high in ranges if low >= 0]
    return (0, min(masks)) if masks else _bits(*ranges)


def _quotient(a: Range, b: Range) -> Range:
    if b[0] > 0:
        return _corners(operator.floordiv)(a, b)
    return -_magnitude(a) * (min(a[0], b[0]) < 0), _magnitude(a)


def _power(a: Range, b: Range) -> Range:
    most = max(_magnitude(a), 1) ** min(max(b[1], 0), 65)
    return -most * (a[0] < 0), most


def _shift(function: Callable[[int, int], int]) -> Callable[[Range, Range], Range]:
    """A count outside the width gives 0 or -1."""

    def bounds(a: Range, b: Range) -> Range:
        counts = max(min(b[0], 65), 0), 65 if b[0] < 0 else min(b[1], 65)
        return _corners(function)(a, counts)

    return bounds


# The range of each operation's exact result.
_RANGES: dict[str, Callable[..., Range]] = {
    "add": _corners(operator.add),
    "subtract": _corners(operator.sub),
    "multiply": _corners(operator.mul),
    "negative": _corners(operator.neg),
    **dict.fromkeys(["positive", "real", "conj"], _corners(operator.pos)),
    "imag": lambda a: (0, 0),
    "minimum": _corners(min),
    "maximum": _corners(max),
    "abs": lambda a: (0, _magnitude(a)),
    "floor_divide": _quotient,
    "remainder": lambda a, b: (min(b[0] + 1, 0), max(b[1] - 1, 0)),
    "pow": _power,
    "bitwise_and": _masked,
    "bitwise_or": _bits,
    "bitwise_xor": _bits,
    "bitwise_left_shift": _shift(operator.lshift),
    "bitwise_right_shift": _shift(operator.rshift),
}


def fits(bounds: Range, dtype: ir.DType) -> bool:
    """Tell whether a dtype holds all of a range."""
    return limits(dtype)[0] <= bounds[0] and bounds[1] <= limits(dtype)[1]


def range_of(name: str, dtype: ir.DType, *ranges: Range) -> Range:
    """Return the range of one of NumPy's operations, which wraps."""
    exact = _RANGES[name](*ranges) if name in _RANGES else limits(dtype)
    return exact if fits(exact, dtype) else limits(dtype)


def linear(w: Writer, x: Number) -> Linear:
    """Return an integer or a bool as a sum. A uint64 stops at the largest int64."""
    if (constant := constant_of(x.term)) is not None:
        return Linear(min(int(constant), _INT64[1]))
    term, high = x.term, min(x.high, _INT64[1])
    if x.high > high:
        term = row("minimum", term, Fixed(high, ir.uint64), dtype=ir.uint64)
    if not isinstance(term, Linear | Symbol) or term.dtype.kind not in "iu":
        term = w.define("whole", converted(term, ir.int64), x.low, high)
    return Linear.of(term)


def as_int(w: Writer, x: Linear | Symbol) -> Any:
    """Return a sum as a Python int."""
    x = Linear.of(x)
    return typed(x, w.kind(int)) if x.terms else x.constant


def as_index(w: Writer, value: Any) -> Linear:
    """Return what `operator.index` gives."""

    def checked(x: Number) -> Number:
        if not (x.kinds[0].dtype.kind in "iu" or x.kinds[0].type is bool):
            if len(number.kinds) == 1:
                raise Unsupported(f"uses {described(x)} that is no integer as an index or a size")
            w.fail(None, "an index or a size is no integer")
        return typed(linear(w, x), w.kind(int))

    number = w.number(value)
    if all(x.has_value and x.dtype.kind in "iu" for x in number.kinds):
        if number.term.dtype.kind in "iu":
            return linear(w, number)
    return linear(w, w.number(by_cases(w, checked, number)))


def extreme(w: Writer, name: str, a: Linear, b: Linear) -> Linear:
    """Return the "minimum" or the "maximum" of two sums."""
    sign = 1 if name == "maximum" else -1
    for mine, other in ((a, b), (b, a)):
        if w.proves((mine - other) * sign):
            return mine

    def describe(x: Symbol) -> None:
        x.cases, x.facts = (a, b), [(Linear.of(x) - case) * sign for case in (a, b)]
        x.typical = (max if sign > 0 else min)(a.typical, b.typical)

    bounds = _RANGES[name]((a.low, a.high), (b.low, b.high))
    return Linear.of(
        w.define(name[:3], row(name, a, b, dtype=ir.int64), *bounds, describe=describe)
    )


def quotient(w: Writer, x: Linear, divisor: int) -> Linear:
    """Return a sum over a positive number, rounded down."""
    if all(factor % divisor == 0 for factor in x.terms.values()):
        return Linear(x.constant // divisor, {s: k // divisor for s, k in x.terms.items()})

    def describe(q: Symbol) -> None:
        rest = x - Linear.of(q) * divisor
        q.facts, q.typical = [rest, -rest + divisor - 1], x.typical / divisor

    term = Applied(_DivisionBy(divisor, w.proves(x)), ir.int64, (x,))
    return Linear.of(w.define("part", term, x.low // divisor, x.high // divisor, describe=describe))


@dataclass(frozen=True)
class _DivisionBy:
    """A division whose divisor is written into the kernel, where it becomes a multiplication."""

    divisor: int
    is_natural: bool  # whether what is divided is never negative

    def __call__(self, x: ir.Expr) -> ir.Expr:
        flip = ir.const(0, ir.int64) if self.is_natural else ir.let("flip", x >> 63)
        return ir.cast(ir.cast(x ^ flip, ir.uint64) // self.divisor, ir.int64) ^ flip


def compared(w: Writer, name: str, a: Linear, b: Linear) -> Symbol | bool | None:
    """Compare two sums; None if their difference might wrap."""
    if not fits(((gap := a - b).low - 1, gap.high + 1), ir.int64):
        return None
    if name == "not_equal":
        return w.negation(w.test(gap, -gap))
    sums = {"less": [-gap - 1], "less_equal": [-gap], "greater": [gap - 1], "equal": [gap, -gap]}
    return w.test(*sums.get(name, [gap]))


def _as_sum(w: Writer, name: str, a: Linear, b: Linear) -> Linear | None:
    if name in ("add", "subtract"):
        return a + b * (1 if name == "add" else -1)
    if name in ("negative", "bitwise_invert", "positive"):
        return a if name == "positive" else -a - int(name == "bitwise_invert")
    if name == "multiply" and not (a.terms and b.terms):
        return a * b.constant if a.terms else b * a.constant
    if name in ("floor_divide", "remainder") and not b.terms and b.constant > 0:
        if name == "floor_divide" or fits((a.low - b.constant, a.high), ir.int64):
            return quotient(w, a, b.constant) if name == "floor_divide" else _rest(w, a, b.constant)
    return a if name == "abs" and w.proves(a) else None


def _rest(w: Writer, x: Linear, divisor: int) -> Linear:
    if w.proves(x, -x + divisor - 1):
        return x
    rest = x - quotient(w, x, divisor) * divisor
    return Linear.of(w.define("rest", row("positive", rest, dtype=ir.int64), 0, divisor - 1))


def python_int(w: Writer, name: str, *operands: Linear) -> Any:
    """Return an operation of Python's ints. If it might not fit in 64 bits, Python takes over."""
    last = operands[-1]
    exact = _as_sum(w, name, operands[0], last)
    if exact is not None and fits((exact.low, exact.high), ir.int64):
        return as_int(w, exact)
    if name == "bitwise_invert":
        return as_int(w, w.define("inverse", row(name, last, dtype=ir.int64)))
    if name in ("floor_divide", "remainder"):
        is_usable = w.proves(last - 1) or w.negation(w.test(last, -last))
        w.require(is_usable, ZeroDivisionError, "integer division or modulo by zero", True)
    elif name.endswith("shift"):
        w.require(w.test(last), ValueError, "negative shift count", True)
    elif name == "pow":
        w.require(w.test(last), None, "an int is raised to a negative power", True)
    ranges = [(max(x.low, 0) if x.low < 0 and w.proves(x) else x.low, x.high) for x in operands]
    bounds = _RANGES[name](*ranges)
    if not fits(bounds, ir.int64):
        _require_small(w, name, operands)
        bounds = max(bounds[0], -_CHECKED), min(bounds[1], _CHECKED)

    def describe(x: Symbol) -> None:
        guesses = [(round(own.typical),) * 2 for own in operands]
        x.typical = min(max(sum(_RANGES[name](*guesses)) / 2, x.low), x.high)
        x.facts = [last - x - 1] * (name == "remainder" and w.proves(last - 1))

    term = row(name, *operands, dtype=ir.int64)
    return as_int(w, w.define("whole", term, *bounds, describe=describe))


def _require_small(w: Writer, name: str, operands: tuple[Linear, ...]) -> None:
    real = ir.float32
    args: list[Computed] = [cast(x, real) for x in operands]
    if name == "bitwise_left_shift":  # a count past 100 would give 0 times infinity
        count = row("minimum", args[1], Fixed(100.0, real), dtype=real)
        name, args = "multiply", [args[0], row("exp2", count, dtype=real)]
    size = row("fabs", row(name, *args, dtype=real), dtype=real)
    is_small = row("less", size, Fixed(np.float32(_CHECKED / 2), real))
    w.require(is_small, None, "an int outgrows 61 bits", True)


def require_fit(w: Writer, x: Number, dtype: ir.DType) -> Range:
    """Raise as NumPy does if an integer does not fit a dtype, and return its range there."""
    if fits((x.low, x.high), dtype):
        return x.low, x.high
    message = f"an integer is out of bounds for {dtype}"
    for name, limit, own in zip(("greater", "less"), limits(dtype), (x.low, x.high), strict=True):
        if not fits((own, own), dtype) and fits((limit, limit), x.term.dtype):
            test = row(f"{name}_equal", x.term, cast(Linear(limit), x.term.dtype))
            w.require(test, OverflowError, message)
    return limits(dtype)


def require_whole(w: Writer, x: Computed, dtype: ir.DType, error: Any = OverflowError) -> None:
    """Raise as Python does unless a float, without its fraction, fits an integer dtype."""
    w.require(row("equal", x, x), ValueError, "cannot convert float NaN to integer")
    whole = row("trunc", x, dtype=x.dtype)
    low, high = (math.ldexp(k, 8 * dtype.itemsize - (dtype.kind == "i")) for k in (-1, 1))
    above = row("greater_equal", whole, Fixed(low * (dtype.kind == "i"), x.dtype))
    inside = row("logical_and", above, row("less", whole, Fixed(high, x.dtype)))
    w.require(inside, error, f"a float is out of bounds for {dtype}")
