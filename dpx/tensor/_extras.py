"""NumPy's conveniences that are short compositions of the standard's functions."""

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dpx.engine.dispatch import traced
from dpx.engine.primitives import cast, check
from dpx.tensor import _elementwise as ops
from dpx.tensor._axes import as_ints, normalize_axes, normalize_axis
from dpx.tensor._conversion import as_array
from dpx.tensor._manipulation import concat, stack
from dpx.tensor._views import basic_index, flip, moveaxis, swapaxes, unstack

__all__ = [
    "allclose",
    "append",
    "array_equal",
    "array_split",
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "column_stack",
    "cross",
    "dstack",
    "fliplr",
    "flipud",
    "hstack",
    "rot90",
    "split",
    "unravel_index",
    "vstack",
]


def _at_least(arrays: Sequence[Any], *keys: Any) -> Any:
    """Index each array with the key for its number of axes, if there is one."""
    given = map(as_array, arrays)
    results = tuple(basic_index(x, keys[x.ndim]) if x.ndim < len(keys) else x for x in given)
    return results[0] if len(results) == 1 else results


def atleast_1d(*arrays: Any) -> Any:
    """Return views with at least one axis."""
    return _at_least(arrays, None)


def atleast_2d(*arrays: Any) -> Any:
    """Return views with at least two axes; a vector becomes a row."""
    return _at_least(arrays, (None, None), None)


def atleast_3d(*arrays: Any) -> Any:
    """Return views with at least three axes; a matrix gets a last axis."""
    return _at_least(arrays, (None, None, None), (None, ..., None), (..., None))


def _joined(arrays: Any, lift: Callable[[Any], Any], axis: int, **kwargs: Any) -> Any:
    arrays = list(arrays)
    like = next((x for x in arrays if hasattr(x, "sycl_queue")), None)
    parts = [lift(as_array(x, like)) for x in arrays]
    return concat(parts, min(axis, parts[0].ndim - 1) if parts else 0, **kwargs)


def vstack(arrays: Any, /, *, dtype: Any = None, casting: str = "same_kind") -> Any:
    """Join arrays along axis 0; vectors are rows."""
    return _joined(arrays, atleast_2d, 0, dtype=dtype, casting=casting)


def hstack(arrays: Any, /, *, dtype: Any = None, casting: str = "same_kind") -> Any:
    """Join arrays along axis 1, and vectors end to end."""
    return _joined(arrays, atleast_1d, 1, dtype=dtype, casting=casting)


def dstack(arrays: Any, /) -> Any:
    """Join arrays along axis 2."""
    return _joined(arrays, atleast_3d, 2)


def column_stack(arrays: Any, /) -> Any:
    """Join arrays along axis 1; vectors are columns."""
    return _joined(arrays, lambda x: _at_least([x], (None, None), (..., None)), 1)


def append(x: Any, values: Any, /, axis: int | None = None) -> Any:
    """Return `x` followed by `values` along an axis; with `axis=None`, both are flattened."""
    return concat([x, values], axis)


def array_split(x: Any, /, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    """Return views: the parts between some positions, or a number of nearly equal parts."""
    x = as_array(x)
    axis = normalize_axis(axis, x.ndim)
    if np.ndim(indices_or_sections):
        cuts = [0, *map(operator.index, indices_or_sections), x.shape[axis]]
    elif (count := operator.index(indices_or_sections)) > 0:
        each, longer = divmod(x.shape[axis], count)
        cuts = [k * each + min(k, longer) for k in range(count + 1)]
    else:
        raise ValueError(f"the number of sections must be positive, not {count}")
    before = (slice(None),) * axis
    return [basic_index(x, (*before, slice(*ends))) for ends in itertools.pairwise(cuts)]


def split(x: Any, /, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    """Return views: the parts between some positions, or a number of equal parts."""
    parts = array_split(x, indices_or_sections, axis)
    if not np.ndim(indices_or_sections) and parts[0].shape != parts[-1].shape:
        raise ValueError(f"axis {axis} does not split into {len(parts)} equal parts")
    return parts


def fliplr(x: Any, /) -> Any:
    """Return a view with axis 1 reversed."""
    return flip(x, 1)


def flipud(x: Any, /) -> Any:
    """Return a view with axis 0 reversed."""
    return flip(x, 0)


def rot90(x: Any, /, k: int = 1, axes: Any = (0, 1)) -> Any:
    """Return a view turned by `k` right angles, from the first of two axes towards the second."""
    x = as_array(x)
    first, second = normalize_axes(axes, x.ndim)
    for _ in range(operator.index(k) % 4):
        x = swapaxes(flip(x, second), first, second)
    return basic_index(x, ...)


@traced("x1", "x2")
def cross(x1: Any, x2: Any, /, *, axis: int | None = -1) -> Any:
    """Return the cross products of the vectors of three elements that lie along an axis."""
    axis = -1 if axis is None else axis
    a, b = (moveaxis(x, axis, 0) for x in (x1, x2))
    if (len(a), len(b)) != (3, 3):
        raise ValueError(f"cross needs 3 elements along axis {axis} of {x1.shape} and {x2.shape}")
    a, b = unstack(a), unstack(b)
    return stack([a[i] * b[j] - a[j] * b[i] for i, j in ((1, 2), (2, 0), (0, 1))], axis=axis)


@traced("indices")
def unravel_index(indices: Any, /, shape: Any, order: str = "C") -> tuple[Any, ...]:
    """Return the index along each axis of `shape` for positions in the flattened array."""
    if indices.dtype.kind not in "iu":
        raise TypeError(f"indices must be integers, not {indices.dtype}")
    if order not in ("C", "F"):
        raise ValueError(f"order must be 'C' or 'F', not {order!r}")
    shape = as_ints(shape)
    flat: Any = cast(indices, np.dtype(np.int64))
    outside = ((flat < 0) | (flat >= math.prod(shape))).any()
    check(outside, ValueError, f"an index is out of bounds for an array of shape {shape}")
    faster = (shape[k + 1 :] if order == "C" else shape[:k] for k in range(len(shape)))
    return tuple(flat // math.prod(rest) % n for n, rest in zip(shape, faster, strict=True))


def allclose(
    x1: Any, x2: Any, /, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: bool = False
) -> bool:
    """Tell whether `isclose` holds everywhere."""
    return bool(ops.isclose(x1, x2, rtol, atol, equal_nan).all())


@traced("x1", "x2")
def _same(x1: Any, x2: Any, equal_nan: bool) -> Any:
    if x1.shape != x2.shape:
        return as_array(False)
    return ((x1 == x2) | (ops.isnan(x1) & ops.isnan(x2)) if equal_nan else x1 == x2).all()


def array_equal(x1: Any, x2: Any, /, equal_nan: bool = False) -> bool:
    """Tell whether two arrays have the same shape and elements."""
    return bool(_same(x1, x2, equal_nan))
