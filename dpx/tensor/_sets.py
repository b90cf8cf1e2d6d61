"""The distinct elements of an array, in sorted order. Their number is read back, so these wait."""

import math
import operator
from typing import Any, NamedTuple

from dpx.compiler import ir
from dpx.engine.array import Layout
from dpx.engine.dispatch import traced
from dpx.engine.primitives import assign, cast, index, mapped, scalar, uninitialised
from dpx.engine.trace import Tracer
from dpx.tensor import _reductions
from dpx.tensor._axes import normalize_axis
from dpx.tensor._compaction import compacted
from dpx.tensor._conversion import as_array
from dpx.tensor._gather import gather, scatter
from dpx.tensor._scans import cumulative_sum
from dpx.tensor._sorting import sorted_rows
from dpx.tensor._views import basic_index, moveaxis, reshape

__all__ = ["unique", "unique_all", "unique_counts", "unique_inverse", "unique_values"]


class UniqueAllResult(NamedTuple):
    """What `unique_all` returns."""

    values: Any
    indices: Any
    inverse_indices: Any
    counts: Any


class UniqueCountsResult(NamedTuple):
    """What `unique_counts` returns."""

    values: Any
    counts: Any


class UniqueInverseResult(NamedTuple):
    """What `unique_inverse` returns."""

    values: Any
    inverse_indices: Any


def _differs(a: ir.Expr, b: ir.Expr, equal_nan: ir.Expr) -> ir.Expr:
    return (a != b) & ~(equal_nan & (a != a) & (b != b))


def _but_first(x: Tracer) -> Any:
    return basic_index(x, slice(1, None))


def _but_last(x: Tracer) -> Any:
    return basic_index(x, slice(-1))


def _taken(x: Any, positions: Any, axis: int = 0) -> Any:
    return gather(x, [positions], (axis,), axis, (None,))


def _run_starts(ranked: Tracer, equal_nan: bool) -> Tracer:
    """Mark the elements, or rows, that differ from the one before."""
    starts = uninitialised(Layout(ir.bool_, ranked.shape[:1]))
    changes = mapped(_differs, ir.bool_, _but_first(ranked), _but_last(ranked), scalar(equal_nan))
    assign(basic_index(starts, slice(1)), scalar(True))
    assign(_but_first(starts), changes if ranked.ndim == 1 else _reductions.any(changes, axis=1))
    return starts


@traced("x")
def _runs(x: Tracer, equal_nan: bool, indices: bool) -> list[Tracer]:
    """Return where runs of equal elements start, the sorted elements, and if asked their order."""
    results = sorted_rows(reshape(x, -1), indices=indices)
    return [_run_starts(results[0], equal_nan), *results]


@traced("x", "order")
def _ordered_by(x: Tracer, order: Tracer | None) -> Tracer:
    """Sort `order` further by the elements of `x` that it points to."""
    order = index(x.shape, (1,)) if order is None else order
    return _taken(order, sorted_rows(_taken(x, order), indices=True)[1])


@traced("rows", "order")
def _row_runs(rows: Tracer, order: Tracer | None) -> list[Tracer]:
    order = index(rows.shape[:1], (1,)) if order is None else order
    return [_run_starts(_taken(rows, order), equal_nan=False), order]


@traced("starts", "order")
def _inverse(starts: Tracer, order: Tracer) -> Tracer:
    runs = mapped(operator.sub, ir.int64, cumulative_sum(cast(starts, ir.int64)), scalar(1))
    inverse = uninitialised(Layout(ir.int64, order.shape))
    scatter(inverse, [order], (0,), 0, (None,), runs, distinct=True)
    return inverse


@traced("firsts", "total")
def _lengths(firsts: Tracer, total: Tracer) -> Tracer:
    counts, last = uninitialised(Layout(ir.int64, firsts.shape)), slice(-1, None)
    assign(_but_last(counts), mapped(operator.sub, ir.int64, _but_first(firsts), _but_last(firsts)))
    rest = mapped(operator.sub, ir.int64, total, basic_index(firsts, last))
    assign(basic_index(counts, last), rest)
    return counts


def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """Return the distinct elements, or the distinct slices along `axis`, as NumPy does.

    A tuple adds, as asked, where each first occurs, the indices that rebuild `ar` from them, and
    how often each occurs. With `equal_nan` all NaN elements count as one.
    """
    ar = as_array(ar)
    axis = None if axis is None else normalize_axis(axis, ar.ndim)
    if axis is None or ar.ndim == 1:
        starts, ranked, *orders = _runs(ar, bool(equal_nan), bool(return_index or return_inverse))
        results = compacted(starts, ranked, *orders[: bool(return_index)], *[None] * return_counts)
        shape = ar.shape
    else:
        rows, order = moveaxis(ar, axis, 0), None
        rows = reshape(rows, (ar.shape[axis], math.prod(rows.shape[1:])))
        for column in reversed(range(rows.shape[1])):
            order = _ordered_by(basic_index(rows, (..., column)), order)
        starts, *orders = _row_runs(rows, order)
        first, *results = compacted(starts, *orders, *[None] * return_counts)
        results[:0] = [_taken(ar, first, axis), first][: 1 + bool(return_index)]
        shape = starts.shape
    if return_counts:
        results[-1] = _lengths(results[-1], starts.size)
    if return_inverse:
        results.insert(1 + bool(return_index), reshape(_inverse(starts, *orders), shape))
    return tuple(results) if len(results) > 1 else results[0]


def unique_values(x: Any) -> Any:
    """Return the distinct elements in sorted order; every NaN is distinct."""
    return unique(x, equal_nan=False)


def unique_counts(x: Any) -> UniqueCountsResult:
    """Return `unique_values(x)`, and how often each occurs."""
    return UniqueCountsResult(*unique(x, return_counts=True, equal_nan=False))


def unique_inverse(x: Any) -> UniqueInverseResult:
    """Return `unique_values(x)`, and the indices into them that rebuild `x`."""
    return UniqueInverseResult(*unique(x, return_inverse=True, equal_nan=False))


def unique_all(x: Any) -> UniqueAllResult:
    """Return `unique_values(x)`, where each first occurs, the inverse indices and the counts."""
    return UniqueAllResult(*unique(x, True, True, True, equal_nan=False))
