"""Arrays as sets, and the orders and bins that sorting and searching give."""

import functools
from typing import Any

import dpx.tensor as xp
from dpx.engine.dispatch import traced
from dpx.engine.primitives import index
from dpx.tensor._axes import as_ints, normalize_axis
from dpx.tensor._conversion import as_array
from dpx.tensor._gather import gather
from dpx.tensor._operands import as_arrays, one_of
from dpx.tensor._ranks import is_worth_selecting, sides

__all__ = [
    *("argpartition", "digitize", "intersect1d", "lexsort", "partition", "setdiff1d", "setxor1d"),
    *("sort_complex", "union1d"),
]

_MOST_SELECTED = 2  # places of a partition; each more costs a fifth of a sort


def _sets(ar1: Any, ar2: Any, assume_unique: bool) -> list[Any]:
    return [x.ravel() if assume_unique else xp.unique(x) for x in as_arrays(ar1, ar2)]


def union1d(ar1: Any, ar2: Any) -> Any:
    """Return the sorted, distinct elements that are in either array."""
    return xp.unique(xp.concat([ar1, ar2], None))


def intersect1d(
    ar1: Any, ar2: Any, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    """Return the sorted, distinct elements in both arrays, and if asked where each first occurs."""
    (a, in_a), (b, in_b) = (xp.unique(x, return_index=True) for x in as_arrays(ar1, ar2))
    shared = xp.isin(a, b)
    common = a[shared].astype(xp.result_type(a, b), copy=False)
    return (common, in_a[shared], in_b[xp.searchsorted(b, common)]) if return_indices else common


def setdiff1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Any:
    """Return the distinct elements of `ar1` that are not in `ar2`."""
    a, b = _sets(ar1, ar2, assume_unique)
    return a[xp.isin(a, b, invert=True)]


def setxor1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Any:
    """Return the sorted, distinct elements that are in exactly one of two arrays."""
    sets = [ar1, ar2] if assume_unique else _sets(ar1, ar2, False)
    values, counts = xp.unique_counts(xp.concat(sets, None))
    return values[counts == 1]


def lexsort(keys: Any, axis: int = -1) -> Any:
    """Return the indices that sort by the last of `keys`, then by the one before, and so on."""
    if not (keys := as_arrays(*keys)):
        raise TypeError("lexsort needs at least one key")
    if len(shapes := {key.shape for key in keys}) > 1:
        raise ValueError(f"all keys need the same shape, not {sorted(shapes)}")
    if not keys[0].ndim:
        return xp.zeros((), int, like=keys[0])
    order = xp.argsort(keys[0], axis)
    for key in keys[1:]:
        further = xp.argsort(xp.take_along_axis(key, order, axis), axis)
        order = xp.take_along_axis(order, further, axis)
    return order


def sort_complex(a: Any) -> Any:
    """Return a sorted copy, as complex numbers."""
    x = xp.sort(a)
    is_small = x.dtype.char in "bBhHF"
    return x.astype(xp.result_type(x, xp.complex64 if is_small else complex), copy=False)


@traced("x")
def _partitioned(x: Any, kth: Any, axis: int | None, kind: str, order: None, indices: bool) -> Any:
    one_of("kind", kind, ["introselect"])
    x, axis = (x.reshape(-1), 0) if axis is None else (x, normalize_axis(axis, x.ndim))
    rows, extent = xp.moveaxis(x, axis, -1), x.shape[axis]
    if x.size and not all(-extent <= k < extent for k in kth):
        raise ValueError(f"kth is {kth}, which is out of bounds for {extent} elements")
    if order is not None or not 0 < len(kth) <= _MOST_SELECTED or not is_worth_selecting(rows):
        return (xp.argsort if indices else xp.sort)(x, axis, order=order)
    classes = functools.reduce(xp.add, (sides(rows, k % extent) for k in kth))
    found = xp.argsort(xp.moveaxis(classes, -1, axis), axis)  # single bytes take one pass
    if indices:
        return found
    lines = [index(x.shape, tuple(int(k == own) for k in range(x.ndim))) for own in range(x.ndim)]
    lines[axis] = found
    return gather(x, lines, tuple(range(x.ndim)), 0, (None,) * x.ndim)


def partition(
    a: Any, kth: Any, axis: int | None = -1, kind: str = "introselect", order: None = None
) -> Any:
    """Return a copy whose `kth` element is in its sorted place, after those that are less."""
    return _partitioned(as_array(a), as_ints(kth), axis, kind, order, False)


def argpartition(
    a: Any, kth: Any, axis: int | None = -1, kind: str = "introselect", order: None = None
) -> Any:
    """Return the indices that would `partition` an array."""
    return _partitioned(as_array(a), as_ints(kth), axis, kind, order, True)


def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    """Return the bin of each element, among edges that rise or fall; `right` closes bins there."""
    x, bins = as_arrays(x, bins)
    if "c" in (x.dtype.kind, bins.dtype.kind):
        raise TypeError(f"digitize takes real numbers, not {x.dtype} and {bins.dtype}")
    if bins.ndim != 1:
        raise ValueError(f"bins must have one axis, and have shape {bins.shape}")
    side = "left" if right else "right"
    if not (bins[1:] < bins[:-1]).any():
        return xp.searchsorted(bins, x, side)
    if (bins[1:] > bins[:-1]).any():
        raise ValueError("bins must be monotonically increasing or decreasing")
    return len(bins) - xp.searchsorted(bins[::-1], x, side)
