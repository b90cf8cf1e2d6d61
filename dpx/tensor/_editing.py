"""Inserting, deleting and replacing elements, and choosing each from one of several arrays."""

import math
from typing import Any

import numpy as np

import dpx.tensor as xp
from dpx.compiler.strides import cdiv, replaced
from dpx.engine.dispatch import traced
from dpx.engine.primitives import deliver
from dpx.tensor._axes import as_ints, normalize_axes, normalize_axis
from dpx.tensor._conversion import ARRAYS, as_array, first_array
from dpx.tensor._grids import in_one_dtype, within
from dpx.tensor._indexing import as_index
from dpx.tensor._operands import as_arrays, destination, one_of
from dpx.tensor._views import section

__all__ = [
    *("choose", "delete", "fill_diagonal", "insert", "piecewise", "place", "putmask", "resize"),
    *("select", "trim_zeros"),
]


def _along(arr: Any, axis: int | None, *others: Any) -> tuple[Any, int]:
    x = as_array(arr, first_array(others))
    return (x.ravel(), 0) if axis is None else (x, normalize_axis(axis, x.ndim))


def delete(arr: Any, obj: Any, axis: int | None = None) -> Any:
    """Return a copy without the slices along an axis that an index, slice or mask selects."""
    x, axis = _along(arr, axis, obj)
    extent = x.shape[axis]
    if type(obj) is int and -extent <= obj < extent:
        gone = obj % extent
        return xp.concat([section(x, axis, 0, gone), section(x, axis, gone + 1, extent)], axis)
    if not isinstance(obj, slice):
        obj = as_index(obj, x)
        if obj.dtype == bool and obj.shape != (extent,):
            raise ValueError(f"a mask of shape {obj.shape} does not fit an axis of size {extent}")
    kept = xp.ones(extent, bool, like=x)
    kept[obj] = False
    return xp.asarray(xp.compress(kept, x, axis), order="F" if x.flags.fnc else "C")


def insert(arr: Any, obj: Any, values: Any, axis: int | None = None) -> Any:
    """Return a copy with `values` before the positions along an axis that `obj` selects."""
    x, axis = _along(arr, axis, obj, values)
    extent, values = x.shape[axis], xp.asarray(values, x.dtype, like=x)
    where = as_index(range(*obj.indices(extent)) if isinstance(obj, slice) else obj, x)
    if where.ndim > 1 or (where.dtype == bool and where.ndim != 1):
        raise ValueError(f"the positions must be a number or have one axis, not {where.shape}")
    if where.dtype.kind not in "biu":
        raise IndexError(f"the positions must be integers, not {where.dtype}")
    where = np.flatnonzero(where) if where.dtype == bool else where.astype(np.int64)
    if ((where < -extent) | (where > extent)).any():
        raise IndexError(f"a position is out of bounds for axis {axis} with size {extent}")
    if where.size == 1:
        values = xp.array(values, copy=None, ndmin=x.ndim)
        values = values if where.ndim else xp.moveaxis(values, 0, axis)
        values = xp.broadcast_to(values, replaced(x.shape, axis, values.shape[axis]))
        before, after = xp.split(x, [where.item()], axis)
        return xp.concat([before, values, after], axis)
    where = as_array(where + extent * (where < 0), x)
    where = where + xp.argsort(xp.argsort(where))  # each moves on by those that come before it
    result = xp.empty_like(x, shape=replaced(x.shape, axis, extent + where.size))
    is_old = xp.ones(result.shape[axis], bool, like=x)
    is_old[where] = False
    result[(slice(None),) * axis + (where,)] = values
    result[(slice(None),) * axis + (is_old,)] = x
    return result


def resize(a: Any, new_shape: Any) -> Any:
    """Return an array of a shape, filled with the flattened `a` over and over."""
    x, shape = xp.ravel(a), as_ints(new_shape)
    if min(shape, default=0) < 0:
        raise ValueError(f"the extents of the new shape must be non-negative, not {shape}")
    if not x.size:
        return xp.zeros_like(x, shape=shape)
    size = math.prod(shape)
    return xp.tile(x[:size], cdiv(size, x.size))[:size].reshape(shape)


def trim_zeros(filt: Any, trim: str = "fb", axis: Any = None) -> Any:
    """Return a view without the zeros at the front ("f") and back ("b") of some axes."""
    x, trim = as_array(filt), trim.lower()
    one_of("trim", trim, ("fb", "bf", "f", "b"))
    key = [slice(None)] * x.ndim
    for k in normalize_axes(axis, x.ndim):
        used = xp.flatnonzero(x.any(replaced(tuple(range(x.ndim)), k)))
        first, last = (int(used[0]), int(used[-1]) + 1) if used.size else (None, 0)
        key[k] = slice(first if "f" in trim else None, last if "b" in trim or not last else None)
    return x[tuple(key)]


def fill_diagonal(a: Any, val: Any, wrap: bool = False) -> None:
    """Store `val`, repeated, on the main diagonal; with `wrap`, all the way down a tall matrix."""
    if destination(a).ndim < 2:
        raise ValueError(f"the array must be at least 2-d, and has shape {a.shape}")
    if a.ndim > 2 and len(set(a.shape)) > 1:
        raise ValueError(f"all axes must be of equal length, and the shape is {a.shape}")
    if wrap and a.ndim == 2:
        a.flat[:: a.shape[1] + 1] = val
    elif xp.size(val):
        line = a._view((min(a.shape),), (sum(a.strides),))
        line[...] = resize(xp.asarray(val, a.dtype, like=a), line.shape) if xp.ndim(val) else val


def _mask_of(x: Any, mask: Any) -> Any:
    mask = xp.asarray(mask, bool, like=destination(x))
    if mask.size != x.size:
        raise ValueError(f"the mask and the array differ in size: {mask.shape} and {x.shape}")
    return mask.reshape(x.shape)


def _values_for(x: Any, values: Any) -> Any:
    if isinstance(values, (*ARRAYS, np.ndarray)) and not np.can_cast(values.dtype, x.dtype):
        if values.ndim or not np.can_cast(values.dtype, x.dtype, "same_kind"):
            raise TypeError(f"cannot cast {values.dtype} to {x.dtype} by the rule 'safe'")
    return xp.asarray(values, x.dtype, like=x)


def place(arr: Any, mask: Any, vals: Any) -> None:
    """Store the first of `vals` where the mask is first true, and so on; they repeat."""
    positions, vals = xp.flatnonzero(_mask_of(arr, mask)), _values_for(arr, vals)
    if positions.size and not vals.size:
        raise ValueError("Cannot insert from an empty array")
    xp.put(arr, positions, vals)


def putmask(a: Any, /, mask: Any, values: Any) -> None:
    """Where the mask is true, store the element of `values` at that position; they repeat."""
    mask, values = _mask_of(a, mask), _values_for(a, values)
    if values.size:
        values = values.reshape(()) if values.size == 1 else resize(values, a.shape)
        xp.copyto(a, values, where=mask)


@traced(sequences=["conditions", "choices"])
def _select(conditions: list[Any], choices: list[Any]) -> Any:
    result = choices[-1]
    for k in reversed(range(len(conditions))):
        if conditions[k].dtype != bool:
            raise TypeError(f"condition {k} should be a boolean array, not {conditions[k].dtype}")
        result = xp.where(conditions[k], choices[k], result)
    return result


def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    """Return for each element the choice of the first condition that holds, or else `default`."""
    conditions, choices = list(condlist), [*choicelist, default]
    if not 0 < len(conditions) == len(choices) - 1:
        raise ValueError(
            "select needs at least one condition and a choice for each, "
            f"not {len(conditions)} and {len(choices) - 1}"
        )
    return _select(conditions, in_one_dtype(choices, first_array([*conditions, *choices])))


@traced("a", sequences=["choices"])
def _choose(a: Any, choices: list[Any], out: Any, mode: str) -> Any:
    index = within(a, len(choices), mode)
    result = _select([index == k for k in range(len(choices))], [*choices, choices[0]])
    return deliver(result, out, "unsafe")


def choose(a: Any, choices: Any, out: Any = None, mode: str = "raise") -> Any:
    """Return for each element of `a` that of the array in `choices` which it numbers."""
    if not (choices := list(choices)):
        raise ValueError("choose needs at least one choice")
    return _choose(a, in_one_dtype(choices, first_array([a, *choices])), out, mode)


def piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **kw: Any) -> Any:
    """Return each function, or number, where its condition holds; one more is for the rest."""
    x, conditions = as_arrays(x, condlist)
    conditions = conditions.astype(bool)
    pieces = list(conditions if conditions.ndim > min(x.ndim, 1) else conditions[None])
    if len(funclist) == len(pieces) + 1:
        pieces.append(~xp.stack(pieces).any(0))
    elif len(funclist) != len(pieces):
        n = len(pieces)
        raise ValueError(f"with {n} condition(s), either {n} or {n + 1} functions are expected")
    result = xp.zeros_like(x)
    for mask, function in zip(pieces, funclist, strict=True):
        if not callable(function):
            result[mask] = function
        elif (chosen := x[mask]).size:
            result[mask] = function(chosen, *args, **kw)
    return result
