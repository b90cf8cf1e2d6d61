"""Sampled functions: convolution, interpolation, derivatives, integrals, phases and windows."""

import math
from typing import Any

import numpy as np

import dpx.tensor as xp
from dpx.compiler import ir
from dpx.compiler.strides import replaced
from dpx.engine.dispatch import traced
from dpx.engine.primitives import cast, default_dtype, mapped
from dpx.tensor._axes import normalize_axes
from dpx.tensor._conversion import as_array, first_array
from dpx.tensor._operands import as_arrays, one_of
from dpx.tensor.lib.stride_tricks import sliding_window_view

__all__ = [
    *("bartlett", "blackman", "convolve", "correlate", "ediff1d", "gradient", "hamming"),
    *("hanning", "i0", "interp", "kaiser", "sliding_window_view", "trapezoid", "unwrap"),
]

# Up to this many weights, sums run faster side by side than one after another, on the CPU device.
_FEW_WEIGHTS = 64


@traced("x", "weights")
def _window_sums(x: Any, weights: Any, mode: str) -> Any:
    """Return the weighted sum of each window. The terms are never stored."""
    one_of("mode", mode, ("full", "same", "valid"))
    if (x.ndim, weights.ndim) != (1, 1) or not weights.size:
        raise ValueError(f"expected vectors that are not empty, not {x.shape} and {weights.shape}")
    reach, axis = weights.size - 1, int(weights.size > _FEW_WEIGHTS)
    widths = {"full": reach, "same": (reach - reach // 2, reach // 2), "valid": 0}[mode]

    def windows(line: Any) -> Any:
        return xp.moveaxis(sliding_window_view(xp.pad(line, widths), weights.size), 1, axis)

    terms = xp.multiply(windows(x), xp.expand_dims(weights, 1 - axis), order="C")
    if mode != "valid":  # an infinite weight must not meet the zeros beyond the ends
        inside = windows(xp.ones_like(x, bool))
        terms = xp.where(inside, terms, xp.zeros((), terms.dtype), order="C")
    return terms.sum(axis, terms.dtype)


def convolve(a: Any, v: Any, mode: str = "full") -> Any:
    """Return the convolution of two vectors, summed directly.

    `mode` keeps every overlap ("full"), the length of the longer ("same"), or only the complete
    overlaps ("valid").
    """
    longer, shorter = sorted(xp.atleast_1d(*as_arrays(a, v)), key=len, reverse=True)
    return _window_sums(longer, shorter[::-1].copy(), mode)


def correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    """Return the sums of `a[n + k] * conj(v[n])` for each shift `k` that `mode` keeps."""
    a, v = as_arrays(a, v)
    v = v.conj() if v.dtype.kind == "c" else v
    if a.size < v.size:  # NumPy then centres "same" from the other end
        return _window_sums(v, a, mode)[::-1].copy()
    return _window_sums(a, v, mode)


def _between(x: Any, points: Any, values: Any, below: Any) -> Any:
    x0, x1, y0, y1 = (a.take(below + k, mode="clip") for a in (points, values) for k in (0, 1))
    slope = (y1 - y0) / (x1 - x0)
    y = slope * (x - x0) + y0
    y = xp.where(xp.isnan(y), slope * (x - x1) + y1, y)  # an infinity at one end only
    y = xp.where((x == x0) | (xp.isnan(y) & (y0 == y1)), y0, y)
    return xp.where(xp.isnan(x), x, y) if points.size > 1 else y


@traced("x", "points", "values", "left", "right", "period")
def _interp(x: Any, points: Any, values: Any, left: Any, right: Any, period: Any) -> Any:
    if points.ndim != 1 or values.shape != points.shape or not points.size:
        raise ValueError(
            f"xp and fp must be vectors of one length, not empty: {points.shape}, {values.shape}"
        )
    real = default_dtype(float)
    x, points = (a.astype(real, casting="same_kind") for a in (x, points))
    values = cast(values, xp.result_type(values, real))
    if period is not None:
        x, points, left, right = x % abs(period), points % abs(period), None, None
        order = xp.argsort(points)
        points, values = points.take(order, mode="clip"), values.take(order, mode="clip")
        points = xp.concat([points[-1:] - abs(period), points, points[:1] + abs(period)])
        values = xp.concat([values[-1:], values, values[:1]])
    below = (xp.searchsorted(points, x, "right") - 1).clip(0)
    y = _between(x, points, values.real, below)
    if values.dtype.kind == "c":
        y = mapped(ir.make_complex, values.dtype, y, _between(x, points, values.imag, below))
    y = xp.where(x < points[0], values[0] if left is None else cast(left, y.dtype), y)
    return xp.where(x > points[-1], values[-1] if right is None else cast(right, y.dtype), y)


def interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    """Return at `x` the straight lines through the values `fp` at the increasing points `xp`.

    Beyond the ends it is `left` and `right`, by default the nearest value, or has a `period`.
    """
    if period == 0:
        raise ValueError("period must not be zero")
    return _interp(x, xp, fp, left, right, period)


def _parabola_slope(f: list[Any], before: Any, after: Any, at: int) -> Any:
    """Return the slope at the first, middle or last of three points, which two steps part."""
    span = before + after
    numerators = (
        (-before - span, span, -before),
        (-after, after - before, before),
        (after, -span, after + span),
    )[at]
    divisors = (span, before), (after, before), (span, after)  # whose products could overflow
    terms = [y * (n / a / b) for y, n, (a, b) in zip(f, numerators, divisors, strict=True)]
    return terms[0] + terms[1] + terms[2]


@traced("f", "spacing")
def _derivative(f: Any, spacing: Any, axis: int, edge_order: int) -> Any:
    if f.shape[axis] <= edge_order:
        raise ValueError(f"a gradient of order {edge_order} needs more elements than {f.shape}")
    if spacing.shape not in ((), (f.shape[axis],)):
        raise ValueError(
            f"distances must be scalars or 1d, and match the length {f.shape[axis]}; "
            f"these have shape {spacing.shape}"
        )
    if f.dtype == bool:
        raise TypeError("a gradient needs numbers, not bool")
    result = xp.empty_like(f, xp.result_type(f, 1.0))
    f, slopes = xp.moveaxis(cast(f, result.dtype), axis, -1), xp.moveaxis(result, axis, -1)
    spacing = cast(spacing, xp.result_type(spacing, 1.0))
    if spacing.ndim:
        h = xp.diff(spacing)
        left, middle, right = f[..., :-2], f[..., 1:-1], f[..., 2:]
        uneven = _parabola_slope([left, middle, right], h[:-1], h[1:], 1)
        # With even steps the middle point has no part, even if it is NaN.
        slopes[..., 1:-1] = xp.where((h == h[0]).all(), (right - left) / (2 * h[0]), uneven)
    else:
        spacing = cast(spacing, xp.result_type(f.real, 1j if spacing.dtype.kind == "c" else 1.0))
        h = xp.broadcast_to(spacing, 2)
        slopes[..., 1:-1] = (f[..., 2:] - f[..., :-2]) / (2 * spacing)
    if edge_order == 1:
        slopes[..., 0] = (f[..., 1] - f[..., 0]) / h[0]
        slopes[..., -1] = (f[..., -1] - f[..., -2]) / h[-1]
    else:
        slopes[..., 0] = _parabola_slope([f[..., k] for k in (0, 1, 2)], h[0], h[1], 0)
        slopes[..., -1] = _parabola_slope([f[..., k] for k in (-3, -2, -1)], h[-2], h[-1], 2)
    return result


def gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: int = 1) -> Any:
    """Return the derivative along each of some axes, by central differences.

    `varargs` is one step for all axes, or for each a step or the coordinates.
    """
    f = as_array(f, first_array(varargs))
    axes = normalize_axes(axis, f.ndim)
    one_of("edge_order", edge_order, (1, 2))
    if not varargs or (len(varargs) == 1 and not xp.ndim(varargs[0])):
        varargs = (varargs or (1.0,)) * len(axes)
    if len(varargs) != len(axes):
        raise TypeError(f"gradient got {len(varargs)} spacings for {len(axes)} axes")
    results = tuple(_derivative(f, h, k, edge_order) for h, k in zip(varargs, axes, strict=True))
    return results[0] if len(results) == 1 else results


@traced("y", "x", weak=["dx"])
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    """Return the integral along an axis by the trapezoidal rule, at points `x` or steps `dx`."""
    (axis,) = normalize_axes(axis, y.ndim)
    if x is not None and x.ndim == 1:
        dx = xp.diff(x).reshape(replaced((1,) * y.ndim, axis, max(x.size - 1, 0)))
    elif x is not None:
        dx = xp.diff(x, axis=axis - y.ndim)
    before = (slice(None),) * axis
    sides = y[(*before, slice(1, None))] + y[(*before, slice(-1))]
    return (xp.multiply(dx, sides) / 2.0).sum(axis - y.ndim)


def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    """Return the differences of neighbours in the flattened array, between two optional ends."""
    x, begin, end = as_arrays(ary, to_begin, to_end)
    x = x.ravel()
    for name, part in (("to_begin", begin), ("to_end", end)):
        if part is not None and not np.can_cast(part.dtype, x.dtype, "same_kind"):
            raise TypeError(
                f"dtype of `{name}` must be compatible with {x.dtype}, not {part.dtype}"
            )
    parts = [part for part in (begin, x[1:] - x[:-1], end) if part is not None]
    return xp.concat(parts, None, dtype=x.dtype) if len(parts) > 1 else parts[0]


@traced("p")
def unwrap(p: Any, discont: Any = None, axis: int = -1, *, period: Any = 2 * math.pi) -> Any:
    """Return phases whose jumps beyond `discont` are shortened by whole periods."""
    steps = xp.moveaxis(xp.diff(p, axis=axis), axis, -1)
    result = p.astype(xp.result_type(steps, period))
    is_whole = result.dtype.kind in "iu"
    half = period // 2 if is_whole else period / 2
    wrapped = (steps + half) % period - half
    if not (is_whole and period % 2):  # a jump of exactly half a period keeps its sign
        wrapped = xp.where((wrapped == -half) & (steps > 0), half, wrapped)
    is_small = abs(steps) < (period / 2 if discont is None else discont)
    xp.moveaxis(result, axis, -1)[..., 1:] += xp.where(is_small, 0, wrapped - steps).cumsum(-1)
    return result


def _bessel_i0(x: ir.Expr) -> ir.Expr:
    """The power series up to 20, and the asymptotic one beyond; each reaches double precision."""
    x = ir.let("x", ir.call("fabs", x))
    square, inverse = ir.let("square", x * x / 4), ir.let("inverse", 0.125 / x)
    near = far = ir.const(1, x.dtype)
    for k in range(36, 0, -1):
        near = ir.let("near", 1 + near * square * (1 / k**2))
    for k in range(24, 0, -1):
        far = ir.let("far", 1 + far * inverse * ((2 * k - 1) ** 2 / k))
    return ir.select(x <= 20, near, ir.call("exp", x) * far / ir.call("sqrt", 2 * math.pi * x))


@traced("x")
def i0(x: Any) -> Any:
    """Return the modified Bessel function of the first kind and order 0."""
    if x.dtype.kind == "c":
        raise TypeError("i0 not supported for complex values")
    dtype = xp.result_type(x, 1.0)
    wide = np.promote_types(dtype, np.float32)
    return cast(mapped(_bessel_i0, wide, cast(x, wide)), dtype)


def _span(M: Any, place: dict[str, Any]) -> Any:
    """Return where a window's samples lie: from -1 to 1, or only at 0."""
    M = float(M)
    return xp.arange(1 - M, M if M >= 1 else 1 - M, 2.0, **place) / (M - 1 or 1)


def bartlett(M: int, **place: Any) -> Any:
    """Return a triangular window of `M` samples."""
    return 1 - abs(_span(M, place))


def hanning(M: int, **place: Any) -> Any:
    """Return a raised cosine window of `M` samples that ends at 0."""
    return 0.5 + 0.5 * xp.cos(math.pi * _span(M, place))


def hamming(M: int, **place: Any) -> Any:
    """Return a raised cosine window of `M` samples that ends at 0.08."""
    return 0.54 + 0.46 * xp.cos(math.pi * _span(M, place))


def blackman(M: int, **place: Any) -> Any:
    """Return a window of `M` samples that is the sum of two cosines."""
    angle = math.pi * _span(M, place)
    return 0.42 + 0.08 * xp.cos(2 * angle) + 0.5 * xp.cos(angle)


def kaiser(M: int, beta: float, **place: Any) -> Any:
    """Return a window of `M` samples from `i0`, which narrows as `beta` grows."""
    span = _span(M, place)
    return i0(beta * xp.sqrt(1 - span**2)) / i0(xp.full_like(span, beta, shape=()))
