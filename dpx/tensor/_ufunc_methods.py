"""The methods of an elementwise function, which each take that function first."""

from typing import Any

import dpx.tensor as xp
from dpx.tensor._axes import normalize_axis
from dpx.tensor._conversion import as_array
from dpx.tensor._indexing import as_index
from dpx.tensor._operands import as_arrays
from dpx.tensor._reductions import reduce
from dpx.tensor._scans import accumulate
from dpx.tensor._selection import at

__all__ = ["accumulate", "at", "outer", "reduce", "reduceat"]


def outer(function: Any, A: Any, B: Any, /, **kwargs: Any) -> Any:
    """Apply a function to every pair of an element of `A` and one of `B`."""
    A, B = as_arrays(A, B)
    return function(A[(..., *[None] * B.ndim)], B, **kwargs)


def reduceat(
    function: Any, array: Any, /, indices: Any, axis: int = 0, dtype: Any = None, out: Any = None
) -> Any:
    """Reduce from each index up to the next; where that is no larger, take the one element."""
    x = as_array(array, indices)
    axis = normalize_axis(axis, x.ndim)
    x, starts = xp.moveaxis(x, axis, 0), as_array(as_index(indices, x), x)
    if starts.ndim != 1 or starts.dtype.kind not in "iu":
        raise TypeError(f"indices must be a vector of integers, not {starts.dtype}{starts.shape}")
    if (starts := starts.astype(int)).size and not 0 <= starts.min() <= starts.max() < len(x):
        raise IndexError(f"an index of reduceat is out of bounds for {len(x)} elements")
    result = reduce(function, x[starts][None], 0, dtype)
    further = (xp.diff(starts, append=len(x)) - 1).clip(0)
    run = xp.repeat(xp.arange(starts.size, like=x), further)
    positions = xp.arange(run.size, like=x) + (starts + 1 + further - further.cumsum())[run]
    at(function, result, run, x[positions].astype(result.dtype, copy=False))
    if out is None:
        return xp.moveaxis(result, 0, axis)
    xp.copyto(out, xp.moveaxis(result, 0, axis), "unsafe")
    return out
