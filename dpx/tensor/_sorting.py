"""Sorting. It is always stable; NaN comes last, and -0.0 counts as equal to 0.0."""

import math
from typing import Any

from dpx.compiler import ir
from dpx.compiler.strides import Shape, dense_strides, reduced_shape
from dpx.engine.array import Layout
from dpx.engine.dispatch import traced
from dpx.engine.primitives import bind, cast, copied, deliver, index, mapped
from dpx.engine.trace import Tracer
from dpx.tensor._axes import normalize_axes, normalize_axis
from dpx.tensor._operands import one_of
from dpx.tensor._ranks import is_worth_selecting, neighbours
from dpx.tensor._statistics import mean
from dpx.tensor._views import basic_index, moveaxis, reshape, section

__all__ = ["argsort", "median", "sort"]

_KINDS = (None, "quicksort", "mergesort", "heapsort", "stable")


def as_rows(x: Any, axes: Shape) -> Any:
    """Return `x` with some axes merged into one, which comes last."""
    kept = reduced_shape(x.shape, axes, keepdims=False)
    moved = moveaxis(x, axes, range(len(kept), x.ndim))
    return reshape(moved, (*kept, math.prod(x.shape[k] for k in axes)))


def sorted_rows(x: Tracer, descending: bool = False, indices: bool = False) -> list[Tracer]:
    """Return `x` sorted along its last axis and, if asked, where each element was."""
    layouts = [Layout(dtype, x.shape) for dtype in (x.dtype, ir.int64)[: 1 + indices]]
    if x.size and x.shape[-1] > 1:
        return bind("sort", [x], layouts, descending=bool(descending))
    return [copied(x, layouts[0]), index(x.shape, (0,) * x.ndim)][: 1 + indices]


def _sorted(
    x: Tracer, axis: int | None, kind: Any, order: Any, descending: bool, indices: bool
) -> Tracer:
    one_of("kind", kind, _KINDS)
    if order is not None:
        raise ValueError(f"order names fields to sort by, and {x.dtype} has none; see lexsort")
    if axis is None:
        x, axis = reshape(x, -1), 0
    axis = normalize_axis(axis, x.ndim)
    result = moveaxis(sorted_rows(moveaxis(x, axis, -1), descending, indices)[-1], -1, axis)
    if result.strides == dense_strides(x.shape):
        return result
    return copied(result, Layout(result.dtype, x.shape))


@traced("a")
def sort(
    a: Tracer,
    axis: int | None = -1,
    kind: str | None = None,
    order: None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> Tracer:
    """Return a copy that is sorted along an axis, or flattened and sorted if that is None.

    Whatever `kind` and `stable` say, equal elements keep their order. NaN comes last, in
    descending order too. Complex numbers go by their real part, then their imaginary part.
    """
    return _sorted(a, axis, kind, order, descending, indices=False)


@traced("a")
def argsort(
    a: Tracer,
    axis: int | None = -1,
    kind: str | None = None,
    order: None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> Tracer:
    """Return the indices that put an array in the order that `sort` does."""
    return _sorted(a if a.ndim else reshape(a, 1), axis, kind, order, descending, indices=True)


def _pair(first: ir.Expr, second: ir.Expr, which: ir.Expr) -> ir.Expr:
    return ir.select(which == 0, first, second)


def _unless_nan(middle: ir.Expr, last: ir.Expr) -> ir.Expr:
    return ir.select(last != last, last, middle)


@traced("a")
def median(
    a: Tracer,
    axis: Any = None,
    out: Tracer | None = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Tracer:
    """Return the median over some axes, by default all; it is NaN where an element is."""
    axes = normalize_axes(axis, a.ndim)
    rows = as_rows(a, axes)
    count = rows.shape[-1]
    if is_worth_selecting(rows):
        low, high, rows = neighbours(rows, (count - 1) // 2)
        middle = low if count % 2 else mapped(_pair, a.dtype, low, high, index((2,), (1,)))
    else:
        (rows,) = sorted_rows(rows)
        middle = section(rows, rows.ndim - 1, (count - 1) // 2, count // 2 + 1) if count else rows
    result = mean(middle, axis=-1)
    if count and a.dtype.kind in "fc":
        last = cast(basic_index(rows, (..., -1)), result.dtype)
        result = mapped(_unless_nan, result.dtype, result, last)
    if keepdims:
        result = reshape(result, reduced_shape(a.shape, axes))
    return deliver(result, out)
