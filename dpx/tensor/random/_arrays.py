"""Drawing whole arrays. Each function takes the stream first, and moves it on."""

import functools
import inspect
import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

import dpx.tensor as xp
from dpx.compiler import ir
from dpx.compiler.graph import Host
from dpx.compiler.strides import Shape, broadcast_shapes
from dpx.engine.dispatch import traced
from dpx.engine.dtypes import as_dtype
from dpx.engine.primitives import cast, check, default_dtype, deliver, native_call, scalar
from dpx.engine.trace import Tracer
from dpx.tensor import linalg
from dpx.tensor._axes import as_ints, normalize_axis
from dpx.tensor.random import _samplers
from dpx.tensor.random._philox import draw
from dpx.tensor.random._samplers import COUNTS, DISTRIBUTIONS, Refusal

_EMPTY = {True: "low > high", False: "low >= high"}  # by endpoint
_TOLERANCE = {"f": 3.5e-4, "d": 1.5e-8}  # of chances that should add up to 1: NumPy's, sqrt(eps)


def _shape(size: Any, parameters: Sequence[Any]) -> Shape:
    needed = broadcast_shapes(*(x.shape for x in parameters))
    if size is None:
        return needed
    if broadcast_shapes(shape := as_ints(size), needed) != shape:
        raise ValueError(f"size {shape} is not compatible with parameters of shape {needed}")
    return shape


def _refuse(is_bad: Any, message: str) -> None:
    check(is_bad.any(), ValueError, message)


def _accepted(refusals: Sequence[Refusal], names: Sequence[str], *numbers: Any) -> Any:
    for message, is_bad in refusals:
        if is_bad(**dict(zip(names, numbers, strict=True))):
            raise ValueError(message)
    return numbers[0]


def _kind(x: Any) -> str:
    return str(np.dtype(x.type if isinstance(x, Host) else x.dtype).kind)


@traced("stream", weak=["*"])
def sample(stream: Any, name: str, size: Any, dtype: Any, *given: Any, out: Any = None) -> Any:
    """Draw from a distribution. The host checks numbers; checking an array takes a wait."""
    sampler, is_discrete, refusals = DISTRIBUTIONS[name]
    names = list(inspect.signature(sampler).parameters)[1:]
    if dtype is None and out is not None:
        dtype = out.dtype
    real = default_dtype(float) if dtype is None else as_dtype(dtype)
    if real.char not in "fd":
        raise TypeError(f"Unsupported dtype {real} for {name}; expected float32 or float64")
    # A negative binomial's n need not be whole.
    dtypes = [ir.int64 if x in COUNTS and name != "negative_binomial" else real for x in names]
    for parameter, x, to in zip(names, given, dtypes, strict=True):
        is_number = isinstance(x, Host) and _kind(x) == "f"
        if x is None or _kind(x) == "c" or (_kind(x) == "f" and to != real and not is_number):
            raise TypeError(f"{parameter} must hold {'real' if to == real else 'whole'} numbers")
    if given and all(isinstance(x, Host) for x in given):
        first, *others = given
        accepted = first.derive(functools.partial(_accepted, refusals, names), first.type, *others)
        parameters = list(map(cast, [accepted, *others], dtypes))
    else:
        parameters = list(map(cast, given, dtypes))
        for message, is_bad in refusals:
            _refuse(is_bad(**dict(zip(names, parameters, strict=True))), message)
    shape = _shape(out.shape if size is None and out is not None else size, parameters)
    result = draw(stream, sampler, shape, ir.int64 if is_discrete else real, parameters, real)
    return deliver(result, out)


def _range(dtype: ir.DType) -> tuple[int, int]:
    return (0, 1) if dtype == ir.bool_ else (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))


def _end(dtype: ir.DType, endpoint: bool, which: int, low: Any, high: Any) -> int:
    """Return the bits of the least (0) or the greatest (1) integer to draw."""
    ends, (least, most) = (int(low), int(high) - (not endpoint)), _range(dtype)
    if ends[0] > ends[1]:
        raise ValueError(_EMPTY[endpoint])
    if ends[0] < least or ends[1] > most:
        raise ValueError(f"{'low' if ends[0] < least else 'high'} is out of bounds for {dtype}")
    return ends[which] % 2**64


@traced("stream", weak=["low", "high"])
def integers(stream: Any, low: Any, high: Any, size: Any, dtype: Any, endpoint: bool) -> Any:
    """Draw integers from `low` up to `high`, which only `endpoint` includes."""
    if (dtype := as_dtype(dtype)).kind not in "biu":
        raise TypeError(f"Unsupported dtype {dtype} for integers")
    if size is not None and 0 in as_ints(size):
        return xp.empty(size, dtype)
    if isinstance(low, Host) and isinstance(high, Host):
        ends = [low.derive(functools.partial(_end, dtype, endpoint, k), int, high) for k in (0, 1)]
        bounds: list[Any] = [scalar(end, ir.uint64) for end in ends]
    else:
        (least, most), wide = _range(dtype), ir.uint64 if dtype == ir.uint64 else ir.int64
        low = low if isinstance(low, Tracer) and _kind(low) in "iu" else cast(low, wide)
        if isinstance(high, Host):
            last: Any = cast(high.derive(lambda n: int(n) - (not endpoint), int), wide)
            _refuse(low > last, _EMPTY[endpoint])
        else:
            high = high if _kind(high) in "iu" else cast(high, wide)
            _refuse(low > high if endpoint else low >= high, _EMPTY[endpoint])
            last = high - int(not endpoint)
        _refuse((low < least) | (last > most), f"low or high is out of bounds for {dtype}")
        bounds = [cast(low, ir.uint64), cast(last, ir.uint64)]
    return draw(stream, _samplers.integers, _shape(size, bounds), dtype, bounds)


@traced("stream")
def words(stream: Any, shape: Shape) -> Any:
    """Draw uint64."""
    return draw(stream, _samplers.word, shape, ir.uint64)


def _distinct(stream: Any, population: int, count: int) -> Any:
    """Draw `count` different indices."""
    enough = 2 * count + 64
    if 16 * enough > population:
        return xp.argsort(words(stream, (population,)))[:count].copy()
    # Take the first that differ. Too few do so with a chance below 1e-70.
    drawn = integers(stream, 0, population, enough, ir.int64, False)
    order = xp.argsort(drawn, stable=True)
    ascending = xp.take_along_axis(drawn, order)
    is_repeat = xp.concat([xp.zeros(1, bool), ascending[1:] == ascending[:-1]])
    return xp.take_along_axis(drawn, xp.sort(order + enough * is_repeat)[:count])


def _chances(p: Any) -> tuple[Any, float]:
    """Return chances in the widest dtype, and by how much their sum may miss 1."""
    chances = cast(p, default_dtype(float))
    return chances, _TOLERANCE["f" if p.dtype.char in "ef" else chances.dtype.char]


@traced("stream", "p")
def indices(stream: Any, population: int, size: Any, replace: bool, p: Any = None) -> Any:
    """Draw indices below `population`, with the chances `p` or with equal ones."""
    count = math.prod(shape := _shape(size, []))
    if population <= 0 and count:
        raise ValueError("a cannot be empty unless no samples are taken")
    if not replace and count > population:
        raise ValueError("Cannot take a larger sample than population when replace is False")
    if p is None:
        if replace:
            return integers(stream, 0, population, shape, ir.int64, False)
        return _distinct(stream, population, count).reshape(shape)
    if p.shape != (population,):
        raise ValueError(f"a and p must have same size: {population}, and shape {p.shape}")
    p, tolerance = _chances(p)
    _refuse(~(p >= 0), "Probabilities are not non-negative, or contain NaN")
    _refuse(abs(p.sum() - 1) > tolerance, "Probabilities do not sum to 1")
    if not replace:
        _refuse(xp.count_nonzero(p) < count, "Fewer non-zero entries in p than size")
        arrivals = xp.log(sample(stream, "standard_exponential", p.shape, None)) - xp.log(p)
        return xp.argsort(arrivals)[:count].reshape(shape).copy()
    # Whole numbers add up exactly, so that no rounding can make a chance of 0 possible.
    limits = xp.cumsum((p * 2.0**62).astype(ir.int64))
    bounds = [scalar(0, ir.uint64), cast(limits[-1] - 1, ir.uint64)]
    return xp.searchsorted(
        limits, draw(stream, _samplers.integers, shape, ir.int64, bounds), "right"
    )


@traced("stream", "x")
def permuted(stream: Any, x: Any, axis: Any, together: bool, out: Any = None) -> Any:
    """Shuffle along an axis: whole slices `together`, or each line by itself."""
    if axis is None:
        return deliver(permuted(stream, x.reshape(-1), 0, True).reshape(x.shape), out)
    axis = normalize_axis(axis, x.ndim)
    shape = tuple(n if k == axis or not together else 1 for k, n in enumerate(x.shape))
    order = xp.argsort(words(stream, shape), axis)
    return deliver(xp.take_along_axis(x, order, axis), out)


@traced("stream", "alpha")
def dirichlet(stream: Any, alpha: Any, size: Any) -> Any:
    """Draw vectors that add up to 1."""
    if alpha.ndim != 1:
        raise ValueError(f"alpha must have one axis, not shape {alpha.shape}")
    alpha, shape = _chances(alpha)[0], (*_shape(size, []), alpha.size)
    _refuse(~(alpha >= 0), "alpha < 0 or alpha is NaN")
    logarithms = draw(stream, _samplers.log_gamma, shape, alpha.dtype, [alpha], alpha.dtype)
    weights = xp.exp(logarithms - logarithms.max(-1, keepdims=True, initial=-math.inf))
    return xp.where(alpha == 0, 0, weights / weights.sum(-1, keepdims=True))


def _shared_out(stream: Any, totals: Any, weights: Any, shape: Shape) -> Any:
    """Split totals between the halves of the weights, then between their halves, and so on.

    Weights that are floats are chances, and integers are items to take without replacement.
    """
    *stack, kinds = weights.shape
    levels, real = max(kinds - 1, 0).bit_length(), default_dtype(float)
    weights = xp.concat([weights, xp.zeros((*stack, 2**levels - kinds), weights.dtype)], axis=-1)
    counts = xp.broadcast_to(totals[..., None], (*shape, 1)).copy()
    for level in range(levels):
        halves = weights.reshape(*stack, 2**level, 2, 2 ** (levels - level - 1)).sum(-1)
        left, right = halves[..., 0], halves[..., 1]
        if weights.dtype.kind == "f":
            sampler, given = (
                _samplers.binomial,
                [counts, xp.where(left > 0, left / (left + right), 0)],
            )
        else:
            sampler, given = _samplers.hypergeometric, [left, right, counts]
        taken = draw(stream, sampler, counts.shape, ir.int64, given, real)
        counts = xp.stack([taken, counts - taken], axis=-1).reshape(*shape, 2 ** (level + 1))
    return xp.ascontiguousarray(counts[..., :kinds])


@traced("stream", "n", "pvals")
def multinomial(stream: Any, n: Any, pvals: Any, size: Any) -> Any:
    """Draw how often each outcome occurs in `n` trials. The last has the chance that is left."""
    if not pvals.ndim or not pvals.shape[-1]:
        raise ValueError("pvals must have at least 1 dimension, and the last must not be empty")
    (p, tolerance), n = _chances(pvals), cast(n, ir.int64)
    rest = 1 - p[..., :-1].sum(-1, keepdims=True)
    _refuse(n < 0, "n < 0")
    _refuse(~((p >= 0) & (p <= 1)), "pvals < 0, pvals > 1 or pvals contains NaNs")
    _refuse(rest < -tolerance, "sum(pvals[:-1]) > 1.0")
    weights = xp.concat([p[..., :-1], xp.maximum(rest, 0)], axis=-1)
    return _shared_out(stream, n, weights, _shape(size, [n, p[..., 0]]))


@traced("stream", "colors", "nsample")
def multivariate_hypergeometric(stream: Any, colors: Any, nsample: Any, size: Any) -> Any:
    """Draw how many of each colour there are among `nsample` items."""
    if colors.ndim != 1 or nsample.ndim or {_kind(colors), _kind(nsample)} - {"i", "u"}:
        raise ValueError("colors must be a sequence of integers, and nsample an integer")
    colors, nsample = colors.astype(ir.int64), nsample.astype(ir.int64)
    _refuse((colors < 0) | (nsample < 0), "colors and nsample must be nonnegative")
    _refuse(nsample > colors.sum(), "nsample > sum(colors)")
    return _shared_out(stream, nsample, colors, _shape(size, []))


_INDEFINITE = "covariance is not symmetric positive-semidefinite."


def _warn_if(is_indefinite: Any) -> None:
    if is_indefinite:
        warnings.warn(_INDEFINITE, RuntimeWarning, stacklevel=3)


@traced("stream", "mean", "cov")
def multivariate_normal(
    stream: Any, mean: Any, cov: Any, size: Any, check_valid: str, tol: float, method: str
) -> Any:
    """Draw vectors with a mean and a covariance."""
    if method not in ("svd", "eigh", "cholesky") or check_valid not in ("warn", "raise", "ignore"):
        raise ValueError("method must be svd, eigh or cholesky; check_valid warn, raise or ignore")
    if "c" in (_kind(mean), _kind(cov)):
        raise TypeError("mean and cov must not be complex")
    if mean.ndim != 1 or cov.shape != mean.shape * 2:
        raise ValueError(
            f"mean must be a vector and cov square to it, not {mean.shape}, {cov.shape}"
        )
    cov = cast(cov, default_dtype(float))
    if method == "cholesky":
        root = linalg.cholesky(cov)
    else:  # the symmetric root does not depend on the signs that a library gives the vectors
        values, vectors = linalg.eigh(cov)
        root = vectors * xp.sqrt(abs(values)) @ vectors.T
        rounding = len(cov) * 8 * np.finfo(cov.dtype).eps * abs(cov).max(initial=0)
        is_indefinite = ~(abs(root @ root - cov) <= tol * (1 + abs(cov)) + rounding).all()
        if check_valid == "raise":
            _refuse(is_indefinite, _INDEFINITE)
        elif check_valid == "warn":
            native_call("check_valid", _warn_if, [is_indefinite])
    normals = sample(stream, "standard_normal", (*_shape(size, []), mean.size), None)
    return normals @ root.T + mean
