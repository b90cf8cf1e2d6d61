"""Means, spreads and norms: reductions with arithmetic around them, which fuses into them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from dpx.compiler import ir
from dpx.compiler.graph import Host
from dpx.compiler.ir import DType
from dpx.compiler.strides import Shape
from dpx.engine.dispatch import traced
from dpx.engine.dtypes import as_dtype
from dpx.engine.primitives import cast, check, copied, layout_like, scalar, supported_dtype
from dpx.engine.trace import Tracer
from dpx.tensor import _elementwise as ops
from dpx.tensor._axes import normalize_axes
from dpx.tensor._reduce_and_scan import (
    axes_of,
    broadcast,
    count,
    deliver_reduced,
    masked,
    total,
    widened,
)
from dpx.tensor._reductions import published

__all__ = ["average", "logsumexp", "mean", "nanmean", "nanstd", "nanvar", "ptp", "std", "var"]


def _inexact(x: Tracer, dtype: Any = None) -> DType:
    if dtype is not None:
        return as_dtype(dtype)
    return x.dtype if x.dtype.kind in "fc" else supported_dtype(ir.float64)


def _check_inexact(x: Tracer, dtype: Any, out: Tracer | None, skip_nan: bool) -> None:
    """Refuse a result that could not be NaN, where passing over NaN may leave nothing."""
    for given in (dtype, None if out is None else out.dtype):
        if skip_nan and x.dtype.kind in "fc" and _inexact(x, given).kind not in "fc":
            raise TypeError(f"the result for {x.dtype} must be inexact, not {as_dtype(given)}")


def _counted(x: Tracer, where: Tracer | None, skip_nan: bool) -> Tracer | None:
    """Return the mask of the elements that count, or None if all do."""
    if not skip_nan or x.dtype.kind not in "fc":
        return where
    return masked(ops.equal(x, x), where, False)


def _number(x: Tracer, axes: Shape, where: Tracer | None, dtype: DType) -> Tracer:
    """Return how many elements count in each result, as a float."""
    real = ir.real_of(dtype) if dtype.kind in "fc" else supported_dtype(ir.float64)
    if where is None:
        return scalar(count(x, axes), real)
    return cast(total("add", broadcast(where, x.shape), axes, ir.int64), real)


def _mean(x: Tracer, axes: Shape, dtype: DType, where: Tracer | None) -> Tracer:
    summed = total("add", x, axes, dtype, where=where)
    return cast(ops.divide(summed, _number(x, axes, where, dtype)), dtype)


def _squared(x: Tracer) -> Any:
    if x.dtype.kind == "c":
        return ops.add(ops.square(ops.real(x)), ops.square(ops.imag(x)))
    return ops.square(x)


def _centre(name: str, skip_nan: bool) -> Callable[..., Any]:
    def function(
        a: Tracer,
        axis: Any = None,
        dtype: Any = None,
        out: Tracer | None = None,
        keepdims: bool = False,
        *,
        where: Tracer | None = None,
    ) -> Tracer:
        _check_inexact(a, dtype, out, skip_nan)
        axes, dtype = axes_of(a, axis), _inexact(a, dtype)
        result = _mean(a, axes, ir.total_type(dtype), _counted(a, where, skip_nan))
        return deliver_reduced(cast(result, dtype), axes, keepdims, out)

    doc = f"""Return the mean{", passing over NaN" * skip_nan}. The mean of nothing is NaN.

    Integers and bool give the default float. The arguments are those of `sum`.
    """
    return published(function, name, doc)


def _deviation(name: str, root: bool, skip_nan: bool) -> Callable[..., Any]:
    def function(
        a: Tracer,
        axis: Any = None,
        dtype: Any = None,
        out: Tracer | None = None,
        ddof: float = 0,
        keepdims: bool = False,
        *,
        where: Tracer | None = None,
        mean: Tracer | Host | None = None,
        correction: float | None = None,
    ) -> Tracer:
        if ddof and correction is not None:
            raise ValueError("ddof and correction mean the same; give only one")
        _check_inexact(a, dtype, out, skip_nan)
        axes, wanted = axes_of(a, axis), _inexact(a, dtype)
        if dtype is None and mean is not None and not skip_nan and a.dtype.kind in "fc":
            wanted = ops.subtract(a, mean).dtype
        work, mask = ir.total_type(wanted), _counted(a, where, skip_nan)
        # A dtype of a lower kind than the elements' is that of the two sums alone.
        a = cast(a, work) if work.kind in "fc" and np.can_cast(a.dtype, work, "same_kind") else a
        if isinstance(mean, Tracer):
            mean = broadcast(mean, a.shape)
        centre = _mean(a, axes, work, mask) if mean is None else mean
        squares = _squared(ops.subtract(a, centre))
        summed = total("add", squares, axes, ir.real_of(work), where=mask)
        freedom = ops.subtract(_number(a, axes, mask, work), float(correction or ddof))
        least = math.nan if skip_nan and mask is not where else 0
        result = ops.divide(summed, ops.where(ops.greater(freedom, 0), freedom, least))
        result = ops.sqrt(result) if root else result
        result = cast(result, ir.real_of(wanted) if dtype is None else wanted)
        return deliver_reduced(result, axes, keepdims, out)

    what = ("variance", "standard deviation")[root] + ", passing over NaN" * skip_nan
    doc = f"""Return the {what}. The mean is found first, so nothing cancels.

    The divisor is the number of elements less `correction`, which NumPy calls `ddof`. `mean`
    supplies the mean, with its reduced axes kept. The other arguments are those of `sum`.
    """
    return published(function, name, doc)


mean = _centre("mean", False)
nanmean = _centre("nanmean", True)
var = _deviation("var", False, False)
std = _deviation("std", True, False)
nanvar = _deviation("nanvar", False, True)
nanstd = _deviation("nanstd", True, True)


@traced("a")
def ptp(a: Tracer, axis: Any = None, out: Tracer | None = None, keepdims: bool = False) -> Tracer:
    """Return the greatest element less the least."""
    axes = axes_of(a, axis)
    result = ops.subtract(total("maximum", a, axes, a.dtype), total("minimum", a, axes, a.dtype))
    return deliver_reduced(result, axes, keepdims, out)


@traced("a", "weights")
def average(
    a: Tracer,
    axis: Any = None,
    weights: Tracer | None = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Tracer | tuple[Tracer, Tracer]:
    """Return the weighted mean and, if `returned`, the sum of the weights.

    `weights` has the shape of `a`, or of its reduced axes. Weights that sum to 0 are a
    ZeroDivisionError.
    """
    axes, dtype = axes_of(a, axis), _inexact(a)
    if weights is None:
        result, scale = _mean(a, axes, ir.total_type(dtype), None), scalar(count(a, axes), dtype)
    else:
        if weights.shape != a.shape:
            weights = along(weights, a.shape, axis)
        dtype = supported_dtype(np.promote_types(dtype, weights.dtype))
        weights = cast(weights, ir.total_type(dtype))
        scale = total("add", weights, axes, weights.dtype)
        zero = total("logical_or", ops.equal(scale, 0), tuple(range(a.ndim)), ir.bool_)
        check(zero, ZeroDivisionError, "the weights sum to zero, so they cannot be normalised")
        weighted = ops.multiply(cast(a, weights.dtype), weights)
        result = ops.divide(total("add", weighted, axes, weights.dtype), scale)
    result = cast(result, dtype)
    if not returned:
        return deliver_reduced(result, axes, keepdims)
    scale = copied(scale, layout_like(dtype, [result]))
    return deliver_reduced(result, axes, keepdims), deliver_reduced(scale, axes, keepdims)


def along(weights: Tracer, shape: Shape, axis: Any) -> Tracer:
    """Return weights for some axes as a view that broadcasts against the whole array."""
    if axis is None:
        raise TypeError(f"weights of shape {weights.shape} for shape {shape} need an axis")
    axes = normalize_axes(axis, len(shape))
    if weights.shape != (expected := tuple(shape[a] for a in axes)):
        raise ValueError(f"weights have shape {weights.shape}; expected {expected} or {shape}")
    strides = dict(zip(axes, weights.strides, strict=True))
    extents = [n if a in axes else 1 for a, n in enumerate(shape)]
    return weights._view(extents, [strides.get(a, 0) for a in range(len(shape))])


@traced("x")
def logsumexp(x: Tracer, /, axis: Any = None, *, keepdims: bool = False) -> Tracer:
    """Return `log(sum(exp(x)))` of a real array, without overflow."""
    axes, dtype = axes_of(x, axis), _inexact(x)
    if dtype.kind == "c":
        raise TypeError(f"logsumexp needs a real array, not {dtype}")
    x = widened(cast(x, dtype))
    top = total("maximum", x, axes, x.dtype, scalar(-math.inf, x.dtype))
    top = ops.where(ops.isfinite(top), top, 0)
    summed = total("add", ops.exp(ops.subtract(x, top)), axes, x.dtype)
    return deliver_reduced(cast(ops.add(ops.log(summed), top), dtype), axes, keepdims)


def _vector_norm(x: Tracer, axes: Shape, order: float) -> Any:
    real = ir.real_of(x.dtype)
    if order == 2:
        return ops.sqrt(total("add", _squared(x), axes, real))
    if order == 0:
        return total("add", ops.not_equal(x, 0), axes, real)
    size = ops.abs(x)
    if order == math.inf:
        return total("maximum", size, axes, real, scalar(0, real))
    if order in (1, -math.inf):
        return total("add" if order == 1 else "minimum", size, axes, real)
    return ops.pow(total("add", ops.pow(size, float(order)), axes, real), 1 / float(order))


@traced("x")
def vector_norm(
    x: Tracer, /, *, axis: Any = None, keepdims: bool = False, ord: float = 2
) -> Tracer:
    """Return the `ord`-norm of the elements along some axes, taken as one vector."""
    if isinstance(ord, str):
        raise ValueError(f"the order of a vector norm is a number, not {ord!r}")
    axes, dtype = axes_of(x, axis), _inexact(x)
    result = _vector_norm(cast(x, ir.total_type(dtype)), axes, ord)
    return deliver_reduced(cast(result, ir.real_of(dtype)), axes, keepdims)
