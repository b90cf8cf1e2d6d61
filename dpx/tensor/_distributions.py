"""How elements are distributed: partitions, quantiles and histograms, by sorting and searching."""

import math
from typing import Any

import numpy as np

from dpx.engine.trace import state
from dpx.tensor import _elementwise as ops
from dpx.tensor import _reductions
from dpx.tensor._axes import as_ints, normalize_axes, normalize_axis
from dpx.tensor._conversion import as_array, asarray, asnumpy, astype
from dpx.tensor._searching import searchsorted
from dpx.tensor._selection import bincount, take
from dpx.tensor._sorting import argsort, sort
from dpx.tensor._views import moveaxis, reshape

__all__ = ["argpartition", "histogram", "partition", "percentile", "quantile"]

# Where each method puts a quantile whose place among the sorted elements is not whole.
_METHODS: dict[str, Any] = {
    "linear": np.positive,
    "lower": np.floor,
    "higher": np.ceil,
    "nearest": np.rint,
    "midpoint": lambda place: (np.floor(place) + np.ceil(place)) / 2,
}


def _on_host(value: Any) -> Any:
    """Return a few numbers that say what to compute."""
    array = np.asarray(value)
    return array if state.trace is None else state.trace.pinned(array)


def _checked(x: Any, kth: Any, axis: int | None) -> Any:
    x = as_array(x)
    extent = x.size if axis is None else x.shape[normalize_axis(axis, x.ndim)]
    if x.size and not all(-extent <= k < extent for k in as_ints(kth)):
        raise ValueError(f"kth is {kth}, which is out of bounds for {extent} elements")
    return x


def partition(x: Any, /, kth: Any, axis: int | None = -1) -> Any:
    """Return a copy whose `kth` element is in its sorted place. It costs as much as `sort`."""
    return sort(_checked(x, kth, axis), axis)


def argpartition(x: Any, /, kth: Any, axis: int | None = -1) -> Any:
    """Return the indices that would `partition` an array."""
    return argsort(_checked(x, kth, axis), axis)


def quantile(
    x: Any, /, q: Any, axis: Any = None, *, method: str = "linear", keepdims: bool = False
) -> Any:
    """Return the quantiles `q`, from 0 to 1, over some axes; the axes of `q` come first.

    `method` is "linear", "lower", "higher", "nearest" or "midpoint". A NaN spreads.
    """
    x, fractions = as_array(x), _on_host(q)
    axes = normalize_axes(axis, x.ndim)
    count = math.prod(x.shape[k] for k in axes)
    if method not in _METHODS:
        raise ValueError(f"method must be one of {', '.join(map(repr, _METHODS))}, not {method!r}")
    if not np.all((fractions >= 0) & (fractions <= 1)):
        raise ValueError("quantiles must be from 0 to 1, and percentiles from 0 to 100")
    if x.dtype.kind == "c":
        raise TypeError(f"a quantile needs real numbers, not {x.dtype}")
    if not count:
        raise ValueError(f"there is no quantile of no elements; the shape is {x.shape}")
    kept = [n for k, n in enumerate(x.shape) if k not in axes]
    rows = sort(reshape(moveaxis(x, axes, range(len(kept), x.ndim)), (*kept, count)))
    rows = moveaxis(rows, -1, 0)
    place = _METHODS[method](fractions.astype(np.float64) * (count - 1))
    result, above = (take(rows, end(place).astype(np.int64), 0) for end in (np.floor, np.ceil))
    if method == "midpoint" or (method == "linear" and fractions.dtype.kind == "f"):
        is_weak = isinstance(q, int | float) and not isinstance(q, np.generic)
        weights = np.asarray(place % 1, fractions.dtype if fractions.dtype.kind == "f" else float)
        weight: Any = float(weights) if is_weak else weights[(..., *[None] * len(kept))]
        if x.dtype.kind != "f":
            result, above = result * 1.0, above * 1.0
        step = above - result
        result = ops.where(weight < 0.5, result + step * weight, above - step * (1 - weight))
    if x.dtype.kind == "f":
        result = ops.where(ops.isnan(rows[-1]), rows[-1], result)
    if keepdims:
        kept = [1 if k in axes else n for k, n in enumerate(x.shape)]
    return reshape(result, (*fractions.shape, *kept))


def percentile(
    x: Any, /, q: Any, axis: Any = None, *, method: str = "linear", keepdims: bool = False
) -> Any:
    """Return `quantile` for `q` from 0 to 100."""
    q = q / 100 if isinstance(q, int | float) else _on_host(q) / 100
    return quantile(x, q, axis, method=method, keepdims=keepdims)


def histogram(
    x: Any, /, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Any, Any]:
    """Return how many elements, or how much of `weights`, each bin holds, and the bins' edges.

    `bins` is a number of equal bins over `range`, by default that of the elements, or the edges.
    The last bin includes its upper edge. With `density` the integral is 1.
    """
    x = as_array(x, weights)
    if isinstance(bins, str) or x.dtype.kind == "c":
        raise TypeError("histogram takes real elements, and a number of bins or their edges")
    if weights is not None and (weights := as_array(weights, x)).shape != x.shape:
        raise ValueError(f"weights have shape {weights.shape}, and the elements {x.shape}")
    bins, ends = _on_host(bins), []
    if range is None and not bins.ndim and x.size:
        ends = [asnumpy(end(x)) for end in (_reductions.min, _reductions.max)]
    limits = None if range is None else tuple(_on_host(range).tolist())
    edges = np.histogram_bin_edges(np.array(ends, x.dtype), bins[()], limits)
    edges, x = asarray(edges, sycl_queue=x.sycl_queue), reshape(x, -1)
    found = searchsorted(edges, x, "right") - (x == edges[-1])
    counts = bincount(found, None if weights is None else reshape(weights, -1), edges.size + 1)
    counts = counts[1:-1]
    if density:
        return counts / (edges[1:] - edges[:-1]) / counts.sum(), edges
    return counts if weights is None else astype(counts, weights.dtype), edges
