"""The elements or positions that a mask selects. Their number is read back, so these wait."""

from typing import Any

from dpx.compiler import ir
from dpx.compiler.strides import Shape, cdiv, dense_strides
from dpx.engine.array import Layout
from dpx.engine.dispatch import traced
from dpx.engine.primitives import bind, cast, index, mapped, scalar, uninitialised
from dpx.engine.trace import Tracer, current
from dpx.tensor._conversion import as_array, asarray, asnumpy
from dpx.tensor._scans import cumulative_sum
from dpx.tensor._views import basic_index, permute_dims, unstack

__all__ = ["argwhere", "flatnonzero", "nonzero"]


@traced("mask")
def _ends(mask: Tracer) -> Tracer:
    """Return how many hits there are up to the end of each block."""
    blocks = cdiv(mask.size, current().target.tuning.compact_block)
    layout = Layout(ir.int64, (max(blocks, 1),))
    if not mask.size:
        return index((1,), (0,))
    return cumulative_sum(bind("count_hits", [cast(mask, ir.bool_)], [layout])[0])


@traced("mask", "ends", "x")
def _hits(mask: Tracer, ends: Tracer, x: Tracer | None, count: int) -> Tracer:
    x = index(mask.shape, dense_strides(mask.shape)) if x is None else x
    layout = Layout(x.dtype, (count,))
    if not count:
        return uninitialised(layout)
    return bind("store_hits", [cast(mask, ir.bool_), x, ends], [layout])[0]


def compacted(mask: Any, *arrays: Any) -> list[Any]:
    """Return `x[mask]` for arrays of the mask's shape; None stands for the flat positions."""
    mask = as_array(mask)
    ends = _ends(mask)
    count = int(asnumpy(basic_index(ends, -1)))
    return [_hits(mask, ends, x, count) for x in arrays]


def flatnonzero(a: Any) -> Any:
    """Return the positions of the elements that are not zero, in the flattened array."""
    return compacted(a, None)[0]


def _coordinate(position: ir.Expr, stride: ir.Expr, extent: ir.Expr) -> ir.Expr:
    return position // stride % extent


@traced("positions")
def _unravelled(positions: Tracer, shape: Shape) -> Tracer:
    result = uninitialised(Layout(ir.int64, (len(shape), positions.size)))
    for row, stride, extent in zip(unstack(result), dense_strides(shape), shape, strict=True):
        coordinates = mapped(_coordinate, ir.int64, positions, scalar(stride), scalar(extent))
        current().write(row, "update", [coordinates])
    return result


def _coordinates(x: Any) -> Any:
    """Return the indices of the elements that are not zero, a row for each axis."""
    positions = flatnonzero(x)
    return basic_index(positions, None) if x.ndim == 1 else _unravelled(positions, x.shape)


def nonzero(a: Any) -> tuple[Any, ...]:
    """Return the indices of the elements that are not zero, in C's order: an array an axis."""
    a = as_array(a)
    if not a.ndim:
        raise ValueError("nonzero needs an array with at least one axis; use x[None]")
    return unstack(_coordinates(a))


def argwhere(a: Any) -> Any:
    """Return the indices of the elements that are not zero, a row for each element."""
    return asarray(permute_dims(_coordinates(as_array(a))), order="C")
