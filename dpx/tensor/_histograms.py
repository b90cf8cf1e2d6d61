"""Histograms, by searching the bins' edges. Only the elements' extremes and spread are read."""

import math
import operator
import warnings
from typing import Any

import numpy as np

import dpx.tensor as xp
from dpx.compiler.kernels.tally import MOST_BINS
from dpx.engine.dispatch import traced
from dpx.engine.primitives import default_dtype
from dpx.engine.trace import current
from dpx.tensor._conversion import ARRAYS, as_array, asnumpy, first_array
from dpx.tensor._gather import gather
from dpx.tensor._operands import as_arrays, one_of
from dpx.tensor._ranks import tally
from dpx.tensor._searching import in_common_type
from dpx.tensor._selection import at

__all__ = ["histogram", "histogram2d", "histogram_bin_edges", "histogramdd"]

_MOST_GUESSED = 1 << 16  # bins; even in float32, a guess among so few is at most one out


def _fd(x: Any, span: float) -> float:
    upper, lower = xp.percentile(x, [75, 25]).tolist()
    return float(2 * (upper - lower) * x.size ** (-1 / 3))


def _doane(x: Any, span: float) -> float:
    n = x.size
    if n <= 2 or not (deviation := float(x.std())):
        return 0.0
    skew = float((((x - x.mean()) / deviation) ** 3).mean())
    error = math.sqrt(6 * (n - 2) / ((n + 1) * (n + 3)))
    return span / (1 + math.log2(n) + math.log2(1 + abs(skew) / error))


def _auto(x: Any, span: float) -> float:
    return min(max(_fd(x, span), _WIDTHS["sqrt"](x, span) / 2), _WIDTHS["sturges"](x, span))


# The width that each rule gives the bins, for elements whose extremes are `span` apart.
_WIDTHS = {
    "auto": _auto,
    "doane": _doane,
    "fd": _fd,
    "rice": lambda x, span: span / (2 * x.size ** (1 / 3)),
    "scott": lambda x, span: (24 * math.sqrt(math.pi) / x.size) ** (1 / 3) * float(x.std()),
    "sqrt": lambda x, span: span / math.sqrt(x.size),
    "sturges": lambda x, span: span / (math.log2(x.size) + 1),
}


def _stone(x: Any, span: float, limits: Any) -> float:
    """Return the width whose histogram has the least cross-validated error."""
    n, most = x.size, max(100, math.isqrt(x.size))

    def error(count: int) -> float:
        shares = histogram(x, count, limits)[0] / n
        return (2 - (n + 1) * float(shares @ shares)) * count / span

    if (count := min(range(1, most + 1), key=error)) == most:
        warnings.warn("The number of bins estimated may be suboptimal.", RuntimeWarning, 5)
    return span / count


@traced("x")
def _least_and_most(x: Any) -> Any:
    return xp.stack([x.min(), x.max()])


def _extremes(x: Any) -> Any:
    return asnumpy(_least_and_most(x)) if x.size else np.empty(0, x.dtype)


def _estimated(x: Any, rule: str, limits: Any) -> int:
    one_of("the estimator for bins", rule, [*_WIDTHS, "stone"])
    first, last = np.histogram_bin_edges(_extremes(x), 1, limits).tolist()
    x = x if limits is None else x[(x >= first) & (x <= last)]
    least, most = _extremes(x).tolist() or (0, 0)
    if not (span := most - least):
        return 1
    width = _stone(x, span, (first, last)) if rule == "stone" else _WIDTHS[rule](x, span)
    width = max(width, 1) if width and x.dtype.kind in "iu" else width
    return math.ceil((last - first) / width) if width else 1


def _edges(x: Any, bins: Any, limits: Any) -> Any:
    if x.dtype.kind == "c":
        raise TypeError(f"a histogram takes real elements, not {x.dtype}")
    if isinstance(bins, str) or not xp.ndim(bins):
        limits = None if limits is None else tuple(np.asarray(limits).tolist())
        count = _estimated(x, bins, limits) if isinstance(bins, str) else operator.index(bins)
        ends = _extremes(x) if limits is None else np.empty(0, x.dtype)
        return as_array(np.histogram_bin_edges(ends, count, limits), x)
    edges: Any = bins if isinstance(bins, ARRAYS) else np.asarray(bins)
    if edges.ndim != 1 or (edges[:-1] > edges[1:]).any():
        raise ValueError("bins must be 1d, and increase monotonically, when they are edges")
    return as_array(edges, x)


def _samples(a: Any, bins: Any, weights: Any) -> tuple[Any, Any]:
    x = as_array(a, first_array([bins, weights]))
    x = x.astype(np.uint8) if x.dtype == bool else x
    if weights is None:
        return x.reshape(-1), None
    if isinstance(bins, str):
        raise TypeError("the number of bins cannot be estimated for weighted data")
    if (weights := as_array(weights, x)).shape != x.shape:
        raise ValueError(f"weights have shape {weights.shape}, not the same shape as {x.shape}")
    return x.reshape(-1), weights.reshape(-1)


def _bin(x: Any, edges: Any) -> Any:
    """Return the bin of each element, counted from the one below the first edge."""
    return xp.searchsorted(edges, x, "right") - (x == edges[-1])


@traced("x", "edges")
def _equal_bin(x: Any, edges: Any) -> Any:
    """The same for bins of one width, or 0 outside them: a guess, which the edges put right."""
    x, edges = in_common_type(x, edges)
    count, is_inside = edges.size - 1, (x >= edges[0]) & (x <= edges[-1])
    wide, first, last = (y.astype(default_dtype(float)) for y in (x, edges[0], edges[-1]))
    guess = xp.where(is_inside, (wide - first) / (last - first) * count, 0).astype(np.int64)
    guess = xp.clip(guess, 0, count - 1)
    low, high = (gather(edges, [guess + k], (0,), 0, (None,)) for k in (0, 1))
    return xp.where(is_inside, guess + 1 - (x < low) + ((x >= high) & (guess < count - 1)), 0)


@traced("x", "edges")
def _counts(x: Any, edges: Any, bin_of: Any) -> Any:
    if current().target.shape == "cpu":  # where a thread's own search would not use SIMD lanes
        return tally(bin_of(x, edges) - 1, edges.size - 1)
    x, edges = in_common_type(x, edges)
    return tally(x, edges.size - 1, edges)


def _totals(found: Any, weights: Any, count: int) -> Any:
    if weights is None or weights.dtype.kind == "f":
        return xp.bincount(found, weights, count)
    if weights.dtype.kind == "c":
        return _totals(found, weights.real, count) + 1j * _totals(found, weights.imag, count)
    totals = xp.zeros(count, np.uint64 if weights.dtype.kind == "u" else np.int64, like=found)
    at(xp.add, totals, found, weights)
    return totals


def histogram_bin_edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Any:
    """Return the edges that `histogram` would use."""
    return _edges(_samples(a, bins, weights)[0], bins, range)


def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Any, Any]:
    """Return how many elements, or how much of `weights`, each bin holds, and the bins' edges.

    `bins` is the edges, or a number of equal bins over `range`, by default that of the elements,
    or one of NumPy's rules for that number. The last bin includes its upper edge. With `density`
    the integral is 1.
    """
    x, weights = _samples(a, bins, weights)
    edges = _edges(x, bins, range)
    are_equal = (isinstance(bins, str) or not xp.ndim(bins)) and edges.size <= _MOST_GUESSED
    bin_of = _equal_bin if are_equal else _bin
    if weights is None and x.size and edges.dtype.kind != "c" and 1 < edges.size <= MOST_BINS + 1:
        counts = _counts(x, edges, bin_of)
    else:
        counts = _totals(bin_of(x, edges), weights, edges.size + 1)[1:-1]
    if density:
        return counts / xp.diff(edges) / counts.sum(), edges
    return counts if weights is None else counts.astype(weights.dtype), edges


def histogramdd(
    sample: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Any, list[Any]]:
    """Return `histogram` in several dimensions, of a matrix's rows or a list of coordinates."""
    points, weights = as_arrays(sample, weights)
    is_matrix = hasattr(sample, "shape") and points.ndim == 2
    columns = list(points.T if is_matrix else xp.atleast_2d(points))
    bins = list(bins) if np.iterable(bins) else [bins] * len(columns)
    limits = [None] * len(columns) if range is None else list(range)
    if points.ndim > 2 or not len(bins) == len(limits) == len(columns):
        raise ValueError(f"bins and range need an entry for each of {len(columns)} dimensions")
    edges = list(map(_edges, columns, bins, limits))
    shape = [len(line) + 1 for line in edges]
    found = xp.ravel_multi_index(list(map(_bin, columns, edges)), shape, "clip")
    counts = xp.bincount(found, weights, math.prod(shape)).reshape(shape)
    counts = counts[(slice(1, -1),) * len(shape)] * 1.0
    if density:
        counts = counts / counts.sum() / math.prod(xp.ix_(*map(xp.diff, edges)))
    return counts, edges


def histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Any, ...]:
    """Return `histogramdd` of the points (x, y), and the edges along each."""
    if len(x) != len(y):
        raise ValueError(f"x and y must have the same length, not {len(x)} and {len(y)}")
    if not np.isscalar(bins) and len(bins) != 2:
        bins = [bins, bins]
    counts, edges = histogramdd([x, y], bins, range, density, weights)
    return counts, *edges
