"""Better formulas for operations that have a host's number as an operand.

What depends only on the number is worked out on the host for each call, and reaches the kernel
as more arguments. So one kernel serves every divisor, bound and run-time exponent.
"""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dpx.compiler import ir
from dpx.compiler.graph import Host
from dpx.compiler.ir import Expr
from dpx.compiler.ops.integers import unsigned
from dpx.compiler.ops.reals import in_single
from dpx.compiler.ops.row import Op
from dpx.compiler.ops.table import TABLE, apply
from dpx.compiler.target import Target
from dpx.compiler.values import Formula, Value

NEGATIVE_POWER = "integers cannot be raised to negative integer powers; convert the base to float"

_COMPARISONS = {
    TABLE[name] for name in ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
}


def specialise(op: Op, operands: Sequence[Value], target: Target) -> tuple[Formula, list[Value]]:
    """Return the formula and operands that compute an op of operands in a signature's types."""
    hosts = [x.node.detail if x.node.kind == "scalar" else None for x in operands]
    dtype = operands[0].dtype
    if op in _COMPARISONS:
        for side, host in enumerate(hosts):
            if host is not None and host.type is int and operands[side].dtype.kind in "iu":
                return _comparison(op, list(operands), side, host)
    elif op.arity == 2 and hosts[1] is not None:
        if op in (TABLE["floor_divide"], TABLE["remainder"]) and dtype.kind in "iu":
            return _division(op, operands[0], hosts[1], target)
        if op in (TABLE["pow"], TABLE["float_power"]):
            return _power(op, operands[0], hosts[1])
    return op, list(operands)


def _as_integer(dtype: ir.DType, number: Any) -> int:
    """Convert as NumPy does an operand: a Python int that does not fit is an OverflowError."""
    return int(np.array(number, dtype))


# Comparison with a Python int, which may lie outside the array's dtype


def _comparison(
    op: Op, operands: list[Value], side: int, bound: Host
) -> tuple[Formula, list[Value]]:
    dtype = operands[side].dtype
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    operands[side] = Value.scalar(bound.derive(lambda n: min(max(n, low), high), int), dtype)
    excess = bound.derive(lambda n: (n > high) - (n < low), int)
    return _Bounded(op, side), [*operands, Value.scalar(excess, ir.int32)]


@dataclass(frozen=True)
class _Bounded:
    """A comparison whose operand on `side` was clamped; `excess` is the sign of what it lost."""

    op: Op
    side: int

    @property
    def label(self) -> str:
        return self.op.name

    def __call__(self, a: Expr, b: Expr, excess: Expr) -> Expr:
        outside = apply(self.op, 0, excess) if self.side else apply(self.op, excess, 0)
        return ir.select(excess == 0, self.op(a, b), outside)


# Integer division: Granlund and Montgomery's multiplication by a rounded-up reciprocal


def _shift(divisor: int) -> int:
    return (max(abs(divisor), 1) - 1).bit_length()


def _multiplier(bits: int, divisor: int) -> int:
    """Return 2^(bits + shift) / |divisor|, rounded up, without its leading bit, 2^bits."""
    return ((1 << bits + _shift(divisor)) // max(abs(divisor), 1)) + 1 - (1 << bits)


def _division(op: Op, x: Value, number: Host, target: Target) -> tuple[Formula, list[Value]]:
    word = ir.uint64 if x.dtype.itemsize == 8 else ir.uint32
    divisor = number.derive(functools.partial(_as_integer, x.dtype), int)
    multiplier = divisor.derive(functools.partial(_multiplier, 8 * word.itemsize), int)
    return _Division(op.name, target.shape == "gpu"), [
        x,
        Value.scalar(divisor, x.dtype),
        Value.scalar(multiplier, word),
        Value.scalar(divisor.derive(_shift, int), word),
    ]


@ir.function
def high_half(a: Expr, b: Expr) -> Expr:
    """`mul_hi` from 32-bit products, which a CPU has in its vector units."""
    low = 2**32 - 1
    a0, a1 = ir.let("a_low", a & low), ir.let("a_high", a >> 32)
    b0, b1 = ir.let("b_low", b & low), ir.let("b_high", b >> 32)
    middle = ir.let("middle", a1 * b0 + (a0 * b0 >> 32))
    return a1 * b1 + (middle >> 32) + (a0 * b1 + (middle & low) >> 32)


@dataclass(frozen=True)
class _Division:
    """`floor_divide` or `remainder`, as `label` says, for any divisor."""

    label: str
    has_mul_hi: bool

    def __call__(self, x: Expr, divisor: Expr, multiplier: Expr, shift: Expr) -> Expr:
        word = multiplier.dtype
        if x.dtype.kind == "u":
            n = ir.let("n", unsigned(x))
            high = ir.let("high", self._mul_hi(n, multiplier))
            first = ir.let("first", ir.minimum(shift, 1))  # high + n would overflow
            quotient = (high + (n - high >> first)) >> (shift - first)
        else:
            # For d > 0, x // d is ~(~x // d) and x // -d is ~((x - 1) // d).
            down = ir.let("down", ir.cast(divisor < 0, x.dtype))
            flip = ir.let("flip", 0 - ir.cast(x < down, word))
            n = ir.let("n", (unsigned(x) - unsigned(down)) ^ flip)
            quotient = ((self._mul_hi(n, multiplier) + n) >> shift) ^ flip ^ (0 - unsigned(down))
        if self.label == "floor_divide":
            return ir.select(divisor == 0, 0, quotient)
        return unsigned(x) - quotient * unsigned(ir.select(divisor == 0, 1, divisor))

    def _mul_hi(self, a: Expr, b: Expr) -> Expr:
        if self.has_mul_hi or a.dtype == ir.uint32:
            return ir.call("mul_hi", a, b)
        return high_half(a, b)


# Powers


def _root(x: Expr) -> Expr:
    """`pow(x, 0.5)`, which differs from the square root at -0 and -infinity."""
    return ir.select(x == -math.inf, math.inf, ir.call("fabs", ir.call("sqrt", x)))


@in_single
def _cube(x: Expr) -> Expr:
    return apply("multiply", apply("square", x), x)


# Each exponent's formula, and the kinds of dtype that it serves.
_POWERS: dict[float, tuple[Callable[[Expr], Any], str]] = {
    2: (TABLE["square"], "iufc"),
    3: (_cube, "iuf"),
    1: (TABLE["positive"], "iuf"),
    0.5: (_root, "f"),
    -1: (TABLE["reciprocal"], "f"),
}


def constant_power(dtype: ir.DType, exponent: Any) -> Formula | None:
    """Return the formula of one operand for a common exponent."""
    formula, kinds = _POWERS.get(exponent, (None, ""))
    return formula if dtype.kind in kinds else None


def _not_negative(dtype: ir.DType, number: Any) -> int:
    if (exponent := _as_integer(dtype, number)) < 0:
        raise ValueError(NEGATIVE_POWER)
    return exponent


def _power(op: Op, x: Value, exponent: Host) -> tuple[Formula, list[Value]]:
    if x.dtype.kind in "iu":
        exponent = exponent.derive(functools.partial(_not_negative, x.dtype), int)
    if exponent.is_constant and (formula := constant_power(x.dtype, exponent.value)):
        return formula, [x]
    is_open = x.dtype.kind == "f" and not exponent.is_constant
    return uniform_power if is_open else op, [x, Value.scalar(exponent, x.dtype)]


@ir.function
def uniform_power(x: Expr, y: Expr) -> Expr:
    """Every work-item takes the same branch, so a common exponent never pays for `pow`."""
    for exponent, (formula, _) in _POWERS.items():
        with ir.if_(y == exponent):
            ir.return_(ir.cast(formula(x), x.dtype))
    return ir.call("pow", x, y)
