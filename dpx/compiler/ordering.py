"""The order that sorting and searching use, as unsigned keys.

It is NumPy's: -0.0 equals 0.0, NaN comes last, and complex numbers go by their real part and then
their imaginary part. NaN comes last in descending order too.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dpx.compiler import ir


def key_types(dtype: ir.DType) -> list[ir.DType]:
    """Return the dtypes of an element's keys, the most significant first."""
    part = ir.unsigned_of(ir.real_of(dtype))
    return [ir.uint8, part, part] if dtype.kind == "c" else [part]


def key(x: ir.Expr, which: int = 0, descending: bool = False) -> ir.Expr:
    """Return one of an element's keys."""
    if x.dtype.kind == "c":
        if which:
            return key(ir.let("part", x.real if which == 1 else x.imag), 0, descending)
        real, imag = (ir.cast(ir.call("isnan", part), ir.uint8) for part in (x.real, x.imag))
        return real * 2 + imag
    unsigned = ir.unsigned_of(x.dtype)
    bits, half = ir.let("bits", ir.bitcast(x, unsigned)), 1 << (8 * unsigned.itemsize - 1)
    if x.dtype.kind != "f":
        bits = bits ^ half if x.dtype.kind == "i" else bits
        return ~bits if descending else bits
    magnitude = ir.let("magnitude", bits & (half - 1))
    is_low = bits < half if descending else bits >= half
    infinity = int(np.array(np.inf, x.dtype).view(unsigned))
    number = ir.select(is_low, half - magnitude, half + magnitude)
    return ir.select(magnitude > infinity, ir.const(-1, unsigned), number)


def keys(x: ir.Expr) -> list[ir.Expr]:
    """Return all of an element's keys for ascending order."""
    return [ir.let("key", key(x, which)) for which in range(len(key_types(x.dtype)))]


def precedes(a: Sequence[ir.Expr], b: Sequence[ir.Expr], if_equal: ir.Operand) -> ir.Expr:
    """Tell whether the keys `a` come before the keys `b`."""
    result = ir.as_expr(if_equal)
    for mine, theirs in zip(reversed(a), reversed(b), strict=True):
        result = ir.select(mine == theirs, result, mine < theirs)
    return result


@dataclass(frozen=True)
class Key:
    """The formula of one key of an element, or given a shift, of that key's higher bits."""

    which: int
    descending: bool
    label = "key"

    def __call__(self, x: ir.Expr, shift: ir.Operand = 0) -> ir.Expr:
        return key(x, self.which, self.descending) >> shift


@dataclass(frozen=True)
class ElementOrder:
    """The formula of the bits of a real number with a key; for zero and NaN, of any one."""

    dtype: ir.DType
    descending: bool

    def __call__(self, key: ir.Expr) -> ir.Expr:
        half = 1 << (8 * self.dtype.itemsize - 1)
        if self.dtype.kind == "f":
            is_negative = key > half if self.descending else key < half
            return ir.select(key < half, half - key, key - half) | ir.select(
                is_negative, ir.const(half, key.dtype), 0
            )
        bits = ~key if self.descending else key
        return bits ^ half if self.dtype.kind == "i" else bits
