"""Quantiles, by sorting: NumPy's thirteen methods, with weights, and passing over NaN."""

from collections.abc import Callable
from typing import Any

import numpy as np

import dpx.tensor as xp
from dpx.compiler.strides import reduced_shape
from dpx.engine.dispatch import traced
from dpx.engine.primitives import check, deliver
from dpx.tensor._axes import normalize_axes
from dpx.tensor._operands import as_arrays, one_of
from dpx.tensor._sorting import as_rows
from dpx.tensor._statistics import along

__all__ = ["nanmedian", "nanpercentile", "nanquantile", "percentile", "quantile"]


def _plotting(alpha: float, beta: float) -> Callable[[Any, Any], Any]:
    """Hyndman and Fan's family: element k of n is the quantile (k - a) / (n + 1 - a - b)."""
    return lambda n, q: n * q + (alpha + q * (1 - alpha - beta)) - 1


# Where among n sorted elements each method puts the quantile q. The first five pick an element.
# The places are on the host if n is one number, and on the device if it differs between rows.
_PICKING: dict[str, Callable[[Any, Any], Any]] = {
    "inverted_cdf": lambda n, q: np.ceil(n * q - 1),
    "closest_observation": lambda n, q: np.rint(n * q) - 1,
    "lower": lambda n, q: np.floor((n - 1) * q),
    "higher": lambda n, q: np.ceil((n - 1) * q),
    "nearest": lambda n, q: np.rint((n - 1) * q),
}
_METHODS = _PICKING | {
    "linear": lambda n, q: (n - 1) * q,
    "midpoint": lambda n, q: (np.floor((n - 1) * q) + np.ceil((n - 1) * q)) / 2,
    "averaged_inverted_cdf": lambda n, q: (np.floor(n * q) + np.ceil(n * q) - 1) / 2,
    "interpolated_inverted_cdf": _plotting(0, 1),
    "hazen": _plotting(0.5, 0.5),
    "weibull": _plotting(0, 0),
    "median_unbiased": _plotting(1 / 3, 1 / 3),
    "normal_unbiased": _plotting(3 / 8, 3 / 8),
}


def _at(rows: Any, places: Any) -> Any:
    if isinstance(places, np.ndarray):
        return xp.take(rows, places, -1)
    return xp.take_along_axis(rows, places, -1)


def _ranked(rows: Any, q: Any, method: str, dtype: Any, skip_nan: bool) -> Any:
    """Return the quantiles of sorted rows; with a `dtype`, between their elements."""
    n = (rows == rows).sum(-1, keepdims=True).clip(1) if skip_nan else rows.shape[-1]
    places = np.clip(_METHODS[method](n, q), 0, n - 1)
    below, above = (np.minimum(end(places).astype(np.int64), n - 1) for end in (np.floor, np.ceil))
    if dtype is None:
        return _at(rows, below)
    low, high = (_at(rows, end).astype(dtype, copy=False) for end in (below, above))
    step, weight = high - low, xp.asarray(places % 1, dtype, like=rows)
    return xp.where(weight < 0.5, low + step * weight, high - step * (1 - weight))


@traced("rows", "weights", "q")
def _weighted(rows: Any, weights: Any, q: Any, skip_nan: bool) -> Any:
    check((weights < 0).any(), ValueError, "the weights must be non-negative")
    is_missing = (rows != rows) & skip_nan
    shares = xp.where(is_missing, 0, weights).cumsum(-1, xp.result_type(weights, float))
    total = shares[..., -1:]
    is_usable = (xp.isfinite(total) & (total > 0)) | is_missing[..., :1]
    check(~is_usable.all(), ValueError, "the weights included NaN or inf, or were all zero")
    shares = (shares / total).astype(xp.result_type(q, 1.0))[..., None, :]
    before = ((shares < q[:, None]) | (shares == 0)).sum(-1)
    return xp.take_along_axis(rows, before.clip(0, rows.shape[-1] - 1), -1)


@traced("result")
def _shaped(result: Any, shape: tuple[int, ...], out: Any) -> Any:
    if not shape and out is not None and out.size == 1:
        shape = out.shape
    return deliver(xp.moveaxis(result, -1, 0).reshape(shape, copy=True), out, "unsafe")


def _quantiles(
    x: Any, q: Any, axes: tuple[int, ...], method: str, weights: Any, skip_nan: bool, weak: bool
) -> Any:
    """Return the quantiles for the host vector `q`, along a new last axis."""
    rows, has_nan = as_rows(x, axes), x.dtype.kind == "f"
    if not rows.shape[-1]:
        if not skip_nan:
            raise ValueError(f"there is no quantile of no elements; the shape is {x.shape}")
        return xp.mean(rows, -1, keepdims=True).repeat(q.size, -1)
    if weights is not None:
        order, weights = xp.argsort(rows), as_rows(xp.broadcast_to(weights, x.shape), axes)
        rows, weights = _at(rows, order), _at(weights, order)
        result = _weighted(rows, weights, q, skip_nan)
    else:
        picks = method in _PICKING or (method == "linear" and q.dtype.kind != "f")
        dtype = None if picks else xp.result_type(x, 1.0 if weak else q.dtype, 1.0)
        rows = xp.sort(rows)
        result = _ranked(rows, q.astype(np.float64), method, dtype, skip_nan and has_nan)
    if has_nan and not skip_nan:
        result = xp.where(xp.isnan(rows[..., -1:]), rows[..., -1:], result)
    return result


def _function(name: str, whole: int, skip_nan: bool) -> Callable[..., Any]:
    def function(
        a: Any,
        q: Any,
        axis: Any = None,
        out: Any = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
        *,
        weights: Any = None,
    ) -> Any:
        x, weights = as_arrays(a, weights)
        axes, fractions = normalize_axes(axis, x.ndim), np.asarray(q)
        one_of("method", method, _METHODS)
        if x.dtype.kind == "c":
            raise TypeError(f"a quantile needs real numbers, not {x.dtype}")
        if not np.all((fractions >= 0) & (fractions <= whole)) or fractions.ndim > 2:
            kind = name.removeprefix("nan").capitalize()
            raise ValueError(f"{kind}s must be in the range [0, {whole}], with at most 2 axes")
        if weights is not None:
            if method != "inverted_cdf":
                raise ValueError(f"Only method 'inverted_cdf' supports weights, not {method!r}")
            weights = weights if weights.shape == x.shape else along(weights, x.shape, axis)
        weak = isinstance(q, int | float) and not isinstance(q, np.generic)
        flat = fractions.ravel() if whole == 1 else fractions.ravel() / whole
        result = _quantiles(x, flat, axes, method, weights, skip_nan, weak)
        return _shaped(result, fractions.shape + reduced_shape(x.shape, axes, keepdims), out)

    function.__name__ = function.__qualname__ = name
    function.__module__ = "dpx.tensor"
    function.__doc__ = f"""Return the quantiles `q`, from 0 to {whole}, over some axes.

    The axes of `q` come first. {"NaN is passed over" if skip_nan else "A NaN spreads"}. `method` is
    one of NumPy's, and `weights` need "inverted_cdf". The input is never overwritten.
    """
    return function


quantile = _function("quantile", 1, skip_nan=False)
percentile = _function("percentile", 100, skip_nan=False)
nanquantile = _function("nanquantile", 1, skip_nan=True)
nanpercentile = _function("nanpercentile", 100, skip_nan=True)


@traced("a")
def nanmedian(
    a: Any, axis: Any = None, out: Any = None, overwrite_input: bool = False, keepdims: bool = False
) -> Any:
    """Return the median over some axes of the elements that are not NaN."""
    if a.dtype.kind not in "fc" or not a.size:
        return xp.median(a, axis, out, keepdims=keepdims)
    axes = normalize_axes(axis, a.ndim)
    rows = xp.sort(as_rows(a, axes))
    n = (rows == rows).sum(-1, keepdims=True)
    low, high = _at(rows, (n - 1) // 2), _at(rows, n // 2)
    middle = xp.where(n % 2, low, xp.stack([low, high]).mean(0))
    return _shaped(middle, reduced_shape(a.shape, axes, keepdims), out)
