"""Functions that copy elements into new places: rolling, tiling, grids and triangles."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from dpx.compiler import ir
from dpx.compiler.graph import Host
from dpx.compiler.strides import Shape, replaced
from dpx.engine.array import Layout
from dpx.engine.dispatch import traced
from dpx.engine.primitives import (
    assign,
    cast,
    copied,
    index,
    layout_like,
    mapped,
    scalar,
    uninitialised,
)
from dpx.engine.trace import Tracer
from dpx.tensor._axes import as_ints, normalize_axis
from dpx.tensor._conversion import ARRAYS, as_array
from dpx.tensor._operands import as_arrays, check_cast
from dpx.tensor._views import (
    basic_index,
    broadcast_arrays,
    diagonal,
    reshape,
    section,
)

__all__ = ["copyto", "diag", "meshgrid", "roll", "tile", "tril", "triu"]


@traced("destination", "mask", weak=["source"])
def _copyto(destination: Tracer, source: Tracer | Host, casting: Any, mask: Tracer | None) -> None:
    if isinstance(source, Host):
        weak = source.type in (int, float, complex)
        given = np.result_type(destination.dtype, source.type(0)) if weak else np.dtype(source.type)
    else:
        given = source.dtype
    check_cast(given, destination.dtype, casting)
    if mask is not None:
        if mask.dtype != ir.bool_:
            raise TypeError(f"where must be a bool array, not {mask.dtype}")
        source = cast(source, destination.dtype)
        source = mapped(ir.select, destination.dtype, mask, source, destination)
    assign(destination, source)


def copyto(dst: Any, src: Any, casting: str = "same_kind", where: Any = True) -> None:
    """Copy `src`, broadcast, into the dpx array `dst`; with `where`, only where that is true."""
    if not isinstance(dst, ARRAYS):
        raise TypeError(f"dst must be a dpx array, not a {type(dst).__name__}; see asnumpy")
    _copyto(dst, src, casting, None if where is True else where)


@traced("a")
def roll(a: Tracer, shift: Any, axis: Any = None) -> Any:
    """Shift elements along axes, wrapping around; with `axis=None`, in the flattened array."""
    if axis is None:
        return reshape(roll(reshape(a, -1), shift, 0), a.shape)
    shifts, axes = as_ints(shift), as_ints(axis)
    if len(shifts) != len(axes) and 1 not in (len(shifts), len(axes)):
        raise ValueError(f"shift {shift} and axis {axis} differ in length")
    totals = [0] * a.ndim
    for k in range(max(len(shifts), len(axes)) if shifts and axes else 0):
        totals[normalize_axis(axes[k % len(axes)], a.ndim)] += shifts[k % len(shifts)]
    layout = layout_like(a.dtype, [a])
    result = copied(a, layout)
    for along, (extent, total) in enumerate(zip(a.shape, totals, strict=True)):
        if cut := total % max(extent, 1):
            result = uninitialised(layout)
            assign(section(result, along, 0, cut), section(a, along, extent - cut, extent))
            assign(section(result, along, cut, extent), section(a, along, 0, extent - cut))
            a = result
    return result


def _repeated(x: Tracer, outer: Shape, inner: Shape) -> Tracer:
    """Repeat each axis as a whole `outer` times, and each of its elements `inner` times."""
    if min((*outer, *inner), default=0) < 0:
        raise ValueError("the number of repetitions must not be negative")
    shape = tuple(map(math.prod, zip(outer, x.shape, inner, strict=True)))
    axes = [
        (extent, step)
        for before, n, stride, after in zip(outer, x.shape, x.strides, inner, strict=True)
        for extent, step in ((before, 0), (n, stride), (after, 0))
        if extent != 1
    ]
    repeating = x._view([extent for extent, _ in axes], [step for _, step in axes])
    return copied(repeating, Layout(x.dtype, repeating.shape))._view(shape, None)


@traced("A")
def tile(A: Tracer, reps: Any) -> Tracer:
    """Repeat the whole array along each axis."""
    counts = as_ints(reps)
    A = basic_index(A, (None,) * (len(counts) - A.ndim))
    return _repeated(A, (1,) * (A.ndim - len(counts)) + counts, (1,) * A.ndim)


@traced("x")
def repeat_each(x: Tracer, count: int, axis: int) -> Tracer:
    """Repeat every element the same number of times along an axis, counted from 0."""
    ones = (1,) * x.ndim
    return _repeated(x, ones, replaced(ones, axis, count))


@traced(sequences=["arrays"])
def _meshgrid(arrays: Sequence[Tracer], places: Shape, sparse: bool) -> tuple[Tracer, ...]:
    grid = tuple(arrays[place].size for place in places)
    results = []
    for x, place in zip(arrays, places, strict=True):
        line = reshape(x, replaced((1,) * len(grid), place, x.size))
        results.append(copied(line, Layout(x.dtype, line.shape if sparse else grid)))
    return tuple(results)


def meshgrid(*arrays: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> Any:
    """Return the coordinates of a grid; "xy" puts the first along axis 1, and "ij" along 0."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f"indexing must be 'xy' or 'ij', not {indexing!r}")
    places = tuple(range(len(arrays)))
    if indexing == "xy" and len(arrays) > 1:
        places = (1, 0, *places[2:])
    if copy and arrays:
        return _meshgrid(arrays, places, sparse)
    ones, pairs = (1,) * len(arrays), zip(as_arrays(*arrays), places, strict=True)
    lines = tuple(reshape(x, replaced(ones, place, x.size)) for x, place in pairs)
    return lines if sparse else broadcast_arrays(*lines)


def _kept(distance: ir.Expr, x: ir.Expr) -> ir.Expr:
    return ir.select(distance >= 0, x, ir.const(0, x.dtype))


def _triangle(x: Tracer, k: int, side: int) -> Tracer:
    if not x.ndim:
        raise ValueError("a 0-d array has no triangle")
    shape = x.shape[-2:] if x.ndim > 1 else x.shape * 2
    k = min(max(operator.index(k), -shape[0]), shape[1])
    return mapped(_kept, x.dtype, index(shape, (side, -side), side * k), x)


@traced("m")
def tril(m: Tracer, k: int = 0) -> Tracer:
    """Return a copy with zeros above diagonal `k` of the last two axes."""
    return _triangle(m, k, 1)


@traced("m")
def triu(m: Tracer, k: int = 0) -> Tracer:
    """Return a copy with zeros below diagonal `k` of the last two axes."""
    return _triangle(m, k, -1)


@traced("x")
def _diagonal_matrix(x: Tracer, k: int) -> Tracer:
    n = x.size + abs(k)
    result = copied(scalar(0, x.dtype), Layout(x.dtype, (n, n)))
    assign(result._view(x.shape, (n + 1,), k if k > 0 else -k * n), x)
    return result


def diag(v: Any, k: int = 0) -> Any:
    """Return a matrix with a vector on diagonal `k`, or a view of that diagonal of a matrix."""
    v = as_array(v)
    if v.ndim not in (1, 2):
        raise ValueError(f"diag takes a vector or a matrix, not an array with {v.ndim} axes")
    return diagonal(v, k) if v.ndim == 2 else _diagonal_matrix(v, operator.index(k))
