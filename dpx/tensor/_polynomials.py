"""Polynomials as vectors of coefficients, the highest power first."""

import operator
import warnings
from typing import Any

import numpy as np

import dpx.tensor as xp
from dpx.engine.dispatch import traced
from dpx.tensor._operands import as_arrays

__all__ = [
    *("poly", "polyadd", "polyder", "polydiv", "polyfit", "polyint", "polymul", "polysub"),
    *("polyval", "roots", "vander"),
]


def _count(name: str, value: Any) -> int:
    if (count := int(value)) < 0:
        raise ValueError(f"{name} must not be negative, and is {value}")
    return count


@traced("x")
def vander(x: Any, N: int | None = None, increasing: bool = False) -> Any:
    """Return a matrix whose `N` columns are the powers of a vector, by default falling to 0."""
    if x.ndim != 1:
        raise ValueError(f"x must have one axis, and has shape {x.shape}")
    columns = x.size if N is None else _count("N", operator.index(N))
    factors = xp.where(xp.arange(columns) > 0, x[:, None].astype(xp.result_type(x, int)), 1)
    return factors.cumprod(1)[:, :: 1 if increasing else -1].copy()


@traced("p", "x")
def polyval(p: Any, x: Any) -> Any:
    """Return a polynomial's values at `x`, by Horner's rule."""
    y = xp.zeros_like(x)
    for coefficient in p:
        y = y * x + coefficient
    return y


def _aligned(a1: Any, a2: Any) -> list[Any]:
    pair = xp.atleast_1d(*as_arrays(a1, a2))
    return [xp.pad(p, (max(map(len, pair)) - len(p), 0)) for p in pair]


def polyadd(a1: Any, a2: Any) -> Any:
    """Return the sum of two polynomials."""
    return xp.add(*_aligned(a1, a2))


def polysub(a1: Any, a2: Any) -> Any:
    """Return the difference of two polynomials."""
    return xp.subtract(*_aligned(a1, a2))


def _trimmed(p: Any) -> Any:
    p = xp.trim_zeros(xp.atleast_1d(p), "f")
    return p if p.size else xp.zeros_like(p, shape=1)


def polymul(a1: Any, a2: Any) -> Any:
    """Return the product of two polynomials."""
    return xp.convolve(*map(_trimmed, as_arrays(a1, a2)))


def polydiv(u: Any, v: Any) -> tuple[Any, Any]:
    """Return the quotient and the remainder of two polynomials."""
    u, v = (xp.atleast_1d(p) + 0.0 for p in as_arrays(u, v))
    rest, steps = u.astype(xp.result_type(u, v)), len(u) - len(v) + 1
    quotient = xp.zeros_like(rest, shape=max(steps, 1))
    for k in range(steps):
        quotient[k] = rest[k] / v[0]
        rest[k : k + len(v)] -= quotient[k] * v
    while len(rest) > 1 and xp.isclose(rest[0], 0):
        rest = rest[1:]
    return quotient, rest


def polyder(p: Any, m: int = 1) -> Any:
    """Return a polynomial's derivative of order `m`."""
    p = xp.asarray(p)
    for _ in range(_count("the order of a derivative", m)):
        p = p[:-1] * xp.arange(len(p) - 1, 0, -1, like=p)
    return p


def polyint(p: Any, m: int = 1, k: Any = None) -> Any:
    """Return a polynomial's integral of order `m`, with the constants `k`, by default zeros."""
    p, k = xp.atleast_1d(*as_arrays(p, 0.0 if k is None else k))
    if 1 != len(k) < (m := _count("the order of an integral", m)):
        raise ValueError(f"k must be one constant or at least {m}, not {len(k)}")
    for step in range(int(m)):
        p = xp.append(p / xp.arange(len(p), 0, -1, like=p), k[step % len(k)])
    return p


def poly(seq_of_zeros: Any) -> Any:
    """Return the polynomial with some roots, or the characteristic one of a square matrix."""
    zeros = xp.atleast_1d(seq_of_zeros)
    if zeros.ndim == 2 and 0 < len(zeros) == zeros.shape[1]:
        zeros = xp.linalg.eigvals(zeros)
    elif zeros.ndim != 1:
        raise ValueError(f"expected a vector or a square matrix, not the shape {zeros.shape}")
    p = xp.zeros_like(
        zeros, zeros.dtype if zeros.dtype.char in "fdFD" else float, shape=len(zeros) + 1
    )
    p[0] = 1
    for zero in zeros:
        p[1:] -= zero * p[:-1]
    if p.dtype.kind == "c" and xp.array_equal(xp.sort(zeros), xp.sort(zeros.conj())):
        return p.real.copy()
    return p if len(zeros) else p[0]


def roots(p: Any) -> Any:
    """Return a polynomial's roots, as the eigenvalues of its companion matrix."""
    if (p := xp.atleast_1d(p)).ndim != 1:
        raise ValueError(f"the coefficients must have one axis, and have shape {p.shape}")
    p = xp.trim_zeros(p, "f")
    core = xp.trim_zeros(p, "b") + 0.0
    found = xp.zeros(0, like=p)
    if len(core) > 1:
        companion = xp.eye(len(core) - 1, k=-1, dtype=core.dtype, like=p)
        companion[0] = -core[1:] / core[0]
        found = np.linalg.eigvals(companion)
        if core.dtype.kind != "c" and not found.imag.any():
            found = found.real
    return xp.pad(found, (0, len(p) - len(core)))


def polyfit(
    x: Any, y: Any, deg: int, rcond: Any = None, full: bool = False, w: Any = None, cov: Any = False
) -> Any:
    """Return the polynomial of a degree that fits `y`, or each of its columns, by least squares.

    `w` weights the residuals. `full` adds the sum of their squares, the rank, the singular values
    and `rcond`. `cov` adds the coefficients' covariance, which may be "unscaled".
    """
    x, y, w = (a if a is None else a + 0.0 for a in as_arrays(x, y, w))
    terms = _count("deg", deg) + 1
    if x.ndim != 1 or not x.size or y.ndim > 2 or y.shape[:1] != x.shape:
        raise TypeError(f"expected a vector x and a row of y for each, not {x.shape}, {y.shape}")
    rcond = len(x) * xp.finfo(x).eps if rcond is None else rcond
    design = vander(x, terms)
    if w is not None:
        if w.shape != x.shape:
            raise TypeError(f"expected a weight for each of {len(x)} points, not {w.shape}")
        design, y = design * w[:, None], (y.T * w).T
    scale = xp.linalg.norm(design, axis=0)  # columns of one length condition the problem better
    design = design / scale
    scaled, residuals, rank, singular = xp.linalg.lstsq(design, y, rcond)
    p = (scaled.T / scale).T
    if full:
        return p, residuals, rank, singular, rcond
    if rank != terms:
        warnings.warn("Polyfit may be poorly conditioned", np.exceptions.RankWarning, stacklevel=2)
    if not cov:
        return p
    if cov != "unscaled" and len(x) <= terms:
        raise ValueError(f"scaling the covariance needs more than {terms} points, not {len(x)}")
    spread = xp.linalg.inv(design.T @ design) / xp.outer(scale, scale)
    factor = 1 if cov == "unscaled" else residuals / (len(x) - terms)
    return p, (spread if y.ndim == 1 else spread[..., None]) * factor
