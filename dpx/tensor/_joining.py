"""Joining arrays into one, and splitting one into views."""

import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dpx.compiler.strides import axis_order, dense_strides, replaced
from dpx.engine.array import Layout
from dpx.engine.dispatch import traced
from dpx.engine.dtypes import as_dtype
from dpx.engine.primitives import (
    assign,
    deliver,
    uninitialised,
)
from dpx.engine.trace import Tracer
from dpx.tensor._axes import normalize_axis
from dpx.tensor._conversion import as_array, first_array, is_number
from dpx.tensor._dtypes import result_type
from dpx.tensor._operands import as_arrays, check_cast
from dpx.tensor._views import (
    at_least,
    atleast_1d,
    atleast_2d,
    atleast_3d,
    basic_index,
    expand_dims,
    reshape,
    section,
    unstack,
)

__all__ = [
    "append",
    "array_split",
    "column_stack",
    "concat",
    "concatenate",
    "dstack",
    "hstack",
    "split",
    "stack",
    "vstack",
]


def _room_for(
    arrays: Sequence[Tracer], axis: int, out: Tracer | None, dtype: Any, casting: Any
) -> tuple[Tracer, int]:
    """Check that arrays can be joined; return storage for that, and the axis counted from 0."""
    if not arrays:
        raise ValueError("need at least one array to join")
    first = arrays[0]
    if not first.ndim:
        raise ValueError("0-d arrays have no axis to be joined along; use stack")
    axis = normalize_axis(axis, first.ndim)
    if out is not None and dtype is not None:
        raise TypeError("give either out or dtype, not both")
    dtype = out.dtype if out is not None else dtype
    dtype = result_type(first, *{x.dtype for x in arrays}) if dtype is None else as_dtype(dtype)
    for x in arrays:
        if x.ndim != first.ndim or replaced(x.shape, axis) != replaced(first.shape, axis):
            raise ValueError(
                f"the shapes {first.shape} and {x.shape} must be the same but for axis {axis}"
            )
        check_cast(x.dtype, dtype, casting)
    shape = replaced(first.shape, axis, sum(x.shape[axis] for x in arrays))
    walks = {tuple(s * (n != 1) for n, s in zip(x.shape, x.strides, strict=True)) for x in arrays}
    strides = dense_strides(shape, axis_order(shape, *walks))
    return uninitialised(Layout(dtype, shape, strides)), axis


def _also_rows(function: Any) -> Callable[..., Any]:
    """Let a function of a sequence of arrays take one array, as the sequence of its rows."""

    @functools.wraps(function)
    def join(arrays: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(arrays, (list, tuple)) and hasattr(arrays, "ndim") and arrays.ndim:
            arrays = unstack(arrays)
        return function(arrays, *args, **kwargs)

    return join


def _with_numbers_adapted(values: Sequence[Any], dtype: Any) -> list[Any]:
    """Return values with their numbers as arrays, of the dtype that they take among the rest."""
    like = first_array(values)
    values = [x if is_number(x) else as_array(x, like) for x in values]
    common = result_type(*values)

    def adapted(number: Any) -> Any:
        own = common if dtype is None else result_type(number, dtype)
        return as_array(number, like).astype(own)

    return [adapted(x) if is_number(x) else x for x in values]


@_also_rows
def concat(
    arrays: Sequence[Any],
    /,
    axis: int | None = 0,
    out: Any = None,
    *,
    dtype: Any = None,
    casting: Any = "same_kind",
) -> Any:
    """Join arrays along an axis that they have; with `axis=None`, flatten them first."""
    if axis is None and isinstance(arrays, list | tuple) and any(map(is_number, arrays)):
        arrays = _with_numbers_adapted(arrays, getattr(out, "dtype", dtype))
    return _concat(arrays, axis, out, dtype, casting)


@traced(sequences=["arrays"])
def _concat(
    arrays: Sequence[Tracer], axis: int | None, out: Tracer | None, dtype: Any, casting: Any
) -> Tracer:
    if axis is None:
        arrays, axis = [reshape(x, -1) for x in arrays], 0
    result, axis = _room_for(arrays, axis, out, dtype, casting)
    ends = itertools.accumulate((x.shape[axis] for x in arrays), initial=0)
    for x, (start, stop) in zip(arrays, itertools.pairwise(ends), strict=True):
        assign(section(result, axis, start, stop), x)
    return deliver(result, out)


concatenate = concat


@_also_rows
@traced(sequences=["arrays"])
def stack(
    arrays: Sequence[Tracer],
    axis: int = 0,
    out: Tracer | None = None,
    *,
    dtype: Any = None,
    casting: Any = "same_kind",
) -> Any:
    """Join arrays of one shape along a new axis."""
    if len(shapes := {x.shape for x in arrays}) > 1:
        raise ValueError(f"arrays to be stacked must have one shape, not {sorted(shapes)}")
    rows = [expand_dims(x, operator.index(axis)) for x in arrays]
    result, axis = _room_for(rows, axis, out, dtype, casting)
    for place, x in zip(unstack(result, axis=axis), arrays, strict=True):
        assign(place, x)
    return deliver(result, out)


def _joined(arrays: Any, lift: Callable[[Any], Any], axis: int, **kwargs: Any) -> Any:
    arrays = list(arrays)
    like = next((x for x in arrays if hasattr(x, "sycl_queue")), None)
    parts = [lift(as_array(x, like)) for x in arrays]
    return concat(parts, min(axis, parts[0].ndim - 1) if parts else 0, **kwargs)


def vstack(tup: Any, *, dtype: Any = None, casting: str = "same_kind") -> Any:
    """Join arrays along axis 0; vectors are rows."""
    return _joined(tup, atleast_2d, 0, dtype=dtype, casting=casting)


def hstack(tup: Any, *, dtype: Any = None, casting: str = "same_kind") -> Any:
    """Join arrays along axis 1, and vectors end to end."""
    return _joined(tup, atleast_1d, 1, dtype=dtype, casting=casting)


def dstack(tup: Any) -> Any:
    """Join arrays along axis 2."""
    return _joined(tup, atleast_3d, 2)


def column_stack(tup: Any) -> Any:
    """Join arrays along axis 1; vectors are columns."""
    return _joined(tup, lambda x: at_least([x], (None, None), (..., None)), 1)


def append(arr: Any, values: Any, axis: int | None = None) -> Any:
    """Return `arr` followed by `values` along an axis; with `axis=None`, both are flattened."""
    return concat(as_arrays(arr, values), axis)


def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    """Return views: the parts between some positions, or a number of nearly equal parts."""
    ary = as_array(ary)
    axis = normalize_axis(axis, ary.ndim)
    if np.ndim(indices_or_sections):
        cuts = [0, *map(operator.index, indices_or_sections), ary.shape[axis]]
    elif (count := operator.index(indices_or_sections)) > 0:
        each, longer = divmod(ary.shape[axis], count)
        cuts = [k * each + min(k, longer) for k in range(count + 1)]
    else:
        raise ValueError(f"the number of sections must be positive, not {count}")
    before = (slice(None),) * axis
    return [basic_index(ary, (*before, slice(*ends))) for ends in itertools.pairwise(cuts)]


def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    """Return views: the parts between some positions, or a number of equal parts."""
    parts = array_split(ary, indices_or_sections, axis)
    if not np.ndim(indices_or_sections) and parts[0].shape != parts[-1].shape:
        raise ValueError(f"axis {axis} does not split into {len(parts)} equal parts")
    return parts
