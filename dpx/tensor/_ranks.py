"""The element that a sorted row would have at some place, found without sorting.

Its key is found a byte at a time, from the highest: each pass reads the row once, and counts the
next byte of the keys that begin as that one does.
"""

import operator
from dataclasses import dataclass

import numpy as np

from dpx.compiler import ir
from dpx.engine.array import Layout
from dpx.engine.primitives import bind, copied, mapped, scalar
from dpx.engine.trace import Tracer, current
from dpx.tensor import _reductions
from dpx.tensor._scans import cumulative_sum

_DIGITS = 256


def tally(x: Tracer, bins: int, *edges: Tracer) -> Tracer:
    """Count along the last axis: the integers below `bins`, or what lies between `edges`."""
    return bind("tally", [x, *edges], [Layout(ir.int64, (*x.shape[:-1], bins))])[0]


def is_worth_selecting(rows: Tracer) -> bool:
    """Tell whether to select along the last axis, where sorting would do as well."""
    length, size = current().target.tuning.select_least
    takes_passes = rows.dtype.kind != "c" and rows.dtype.itemsize > 1
    return takes_passes and rows.shape[-1] >= length and rows.size >= size


def _key(x: ir.Expr) -> ir.Expr:
    """Unlike a sort's key it tells -0.0 from 0.0, so that it leads back to an element."""
    unsigned = ir.unsigned_of(x.dtype)
    bits, sign = ir.let("bits", ir.bitcast(x, unsigned)), 1 << (8 * unsigned.itemsize - 1)
    if x.dtype.kind != "f":
        return bits ^ sign if x.dtype.kind == "i" else bits
    infinity, ones = int(np.array(np.inf, x.dtype).view(unsigned)), ir.const(-1, unsigned)
    number = bits ^ ir.select(bits >= sign, ones, sign)
    return ir.select(bits & (sign - 1) > infinity, ones, number)


@dataclass(frozen=True)
class _Element:
    """The inverse of `_key`."""

    dtype: ir.DType

    def __call__(self, key: ir.Expr) -> ir.Expr:
        sign = 1 << (8 * self.dtype.itemsize - 1)
        if self.dtype.kind == "f":
            key = key ^ ir.select(key >= sign, sign, ir.const(-1, key.dtype))
        return ir.bitcast(key ^ sign if self.dtype.kind == "i" else key, self.dtype)


def _next_digit(x: ir.Expr, found: ir.Expr, shift: ir.Expr) -> ir.Expr:
    """Return more than a digit if the higher bytes are not those `found`."""
    return (_key(x) ^ found) >> shift


def _if_before(count: ir.Expr, end: ir.Expr, place: ir.Expr) -> ir.Expr:
    return ir.select(end <= place, count, 0)


def _appended(found: ir.Expr, digit: ir.Expr, shift: ir.Expr) -> ir.Expr:
    return found | ir.cast(digit, found.dtype) << shift


def _selected_key(rows: Tracer, place: int) -> Tracer:
    unsigned, shape = ir.unsigned_of(rows.dtype), (*rows.shape[:-1], 1)
    found, left = copied(scalar(0, unsigned), Layout(unsigned, shape)), scalar(place)
    for bits in reversed(range(0, 8 * unsigned.itemsize, 8)):
        shift = scalar(bits, ir.int32)
        counts = tally(mapped(_next_digit, unsigned, rows, found, shift), _DIGITS)
        ends = cumulative_sum(counts, axis=-1)
        digit = _reductions.sum(mapped(operator.le, ir.int64, ends, left), -1, keepdims=True)
        passed = _reductions.sum(
            mapped(_if_before, ir.int64, counts, ends, left), -1, keepdims=True
        )
        found = mapped(_appended, unsigned, found, digit, shift)
        left = mapped(operator.sub, ir.int64, left, passed)
    return found


def _side(x: ir.Expr, key: ir.Expr) -> ir.Expr:
    own = ir.let("own", _key(x))
    return ir.cast(own >= key, ir.uint8) + ir.cast(own > key, ir.uint8)


def sides(rows: Tracer, place: int) -> Tracer:
    """Return 0, 1 or 2 for elements below, equal to or above the one that belongs at a place."""
    return mapped(_side, ir.uint8, rows, _selected_key(rows, place))


def _is_up_to(x: ir.Expr, key: ir.Expr) -> ir.Expr:
    return _key(x) <= key


def _if_above(x: ir.Expr, key: ir.Expr) -> ir.Expr:
    own = ir.let("own", _key(x))
    return ir.select(own > key, own, ir.const(-1, own.dtype))


def _following(key: ir.Expr, up_to: ir.Expr, above: ir.Expr, place: ir.Expr) -> ir.Expr:
    return ir.select(up_to > place, key, above)


def neighbours(rows: Tracer, place: int) -> list[Tracer]:
    """Return what sorted rows have at a place, at the next one, and at their end."""
    key = _selected_key(rows, place)
    up_to = _reductions.sum(mapped(_is_up_to, ir.int64, rows, key), -1, keepdims=True)
    above = _reductions.min(mapped(_if_above, key.dtype, rows, key), -1, keepdims=True)
    last = _reductions.max(mapped(_key, key.dtype, rows), -1, keepdims=True)
    following = mapped(_following, key.dtype, key, up_to, above, scalar(place + 1))
    return [mapped(_Element(rows.dtype), rows.dtype, x) for x in (key, following, last)]
