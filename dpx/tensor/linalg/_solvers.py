"""Linear systems, least squares, inverses and determinants."""

import math
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError
from numpy.linalg._linalg import SlogdetResult

import dpx.tensor as xp
from dpx.compiler import ir
from dpx.compiler.kernels.small_matrices import det_kernel, solve_kernel
from dpx.compiler.strides import broadcast_shapes
from dpx.engine.array import Layout
from dpx.engine.dispatch import traced
from dpx.engine.primitives import cast, check, default_dtype
from dpx.tensor._axes import normalize_axes
from dpx.tensor.linalg._factors import svd
from dpx.tensor.linalg._stacks import MOST_ROWS, call, each, inexact, is_small, matrices, stacked

_NOT_GIVEN: Any = np._NoValue


def _solved_by_kernel(a: Any, *sides: Any) -> Any:
    layout = Layout(a.dtype, (a, *sides)[-1].shape)
    columns = layout.shape[-1] if sides else None
    x, failed = each(solve_kernel, columns, [a, *sides], layout, stacked(a, dtype=ir.bool_))
    check(failed.any(), LinAlgError, "Singular matrix")
    return x


@traced("x1", "x2")
def solve(x1: Any, x2: Any, /) -> Any:
    """Return `x` with `x1 @ x == x2`, or raise LinAlgError if `x1` is singular.

    `x2` is one vector if it has one axis. Otherwise the two stacks of matrices are broadcast.
    """
    matrices(x1, square=True)
    a, b = inexact(x1, x2)
    if b.ndim == 1:
        return solve(a, b[:, None])[..., 0]
    if not b.ndim or b.shape[-2] != a.shape[-1]:
        raise ValueError(f"solve needs {a.shape[-1]} rows on the right, not shape {x2.shape}")
    stack = broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a, b = (xp.broadcast_to(x, stack + x.shape[-2:]) for x in (a, b))
    if is_small(a) and 0 < b.shape[-1] <= MOST_ROWS:
        return _solved_by_kernel(a, b)
    return call("solve", [a, b], Layout(a.dtype, b.shape))[0]


@traced("x")
def inv(x: Any, /) -> Any:
    """Return the inverses of square matrices, or raise LinAlgError if one is singular."""
    matrices(x, square=True)
    (a,) = inexact(x)
    return _solved_by_kernel(a) if is_small(a) else call("inv", [a], Layout(a.dtype, a.shape))[0]


@traced("x")
def det(x: Any, /) -> Any:
    """Return the determinants of square matrices."""
    matrices(x, square=True)
    (a,) = inexact(x)
    if not a.size:
        return xp.ones(a.shape[:-2], a.dtype)
    if is_small(a):
        return each(det_kernel, False, [a], stacked(a))[0]
    return call("det", [a], stacked(a))[0]


@traced("x")
def slogdet(x: Any, /) -> Any:
    """Return the sign of each determinant, and the natural logarithm of its size."""
    matrices(x, square=True)
    (a,) = inexact(x)
    layouts = stacked(a), stacked(a, dtype=ir.real_of(a.dtype))
    if is_small(a):
        return SlogdetResult(*each(det_kernel, True, [a], *layouts))
    sign, logarithm = call("slogdet", [a], *layouts)
    return SlogdetResult(sign if a.size else xp.ones_like(sign), logarithm)


@traced("a", "b", "rcond")
def _least_squares(a: Any, b: Any, rcond: Any) -> Any:
    for x in (a, b[:, None] if b.ndim == 1 else b):
        if x.ndim != 2:
            raise LinAlgError(f"{x.ndim}-dimensional array given. Array must be two-dimensional")
    if len(a) != len(b):
        raise LinAlgError(f"Incompatible dimensions: {a.shape} and {b.shape}")
    (a, b), (m, n), k = inexact(a, x), a.shape, x.shape[1]
    real, wide = ir.real_of(a.dtype), default_dtype(float)
    epsilon = float(np.finfo(wide).eps)
    rcond = cast(xp.asarray(epsilon * max(m, n)) if rcond is None else rcond, wide)
    rcond = xp.where((rcond <= 0) | (rcond >= 1), epsilon / 2, rcond)  # as in LAPACK
    if not k:
        b = xp.zeros((m, 1), a.dtype)
    shapes = (n, b.shape[1]), b.shape[1:], (), (min(m, n),)
    layouts = map(Layout, (a.dtype, real, ir.int32, real), shapes)
    x, residuals, rank, s = call("lstsq", [a, b, rcond], *layouts)
    return x[:, :k], residuals[:k] if n else (abs(b[:, :k]) ** 2).sum(0), rank, s


def lstsq(a: Any, b: Any, rcond: Any = None) -> Any:
    """Return the shortest `x` that minimises `|a @ x - b|`, residuals, rank and singular values.

    Singular values up to `rcond` times the largest count as zero. The sums of squared residuals
    are left out unless `a` has full rank and more rows than columns.
    """
    x, residuals, rank, s = _least_squares(a, b, rcond)
    m, n = np.shape(a)
    if m <= n or int(rank) != n:
        residuals = residuals[:0]
    return x[:, 0] if np.ndim(b) == 1 else x, residuals, rank, s


@traced("x", "tolerance")
def _pseudo_inverse(x: Any, tolerance: Any, hermitian: bool) -> Any:
    u, s, vh = svd(x, full_matrices=False, hermitian=hermitian)
    if tolerance is None:
        tolerance = xp.asarray(max(x.shape[-2:]) * np.finfo(s.dtype).eps)
    inverse = xp.where(s > tolerance[..., None] * s[..., :1], 1 / s, 0)
    return xp.conj(vh.mT @ (inverse[..., None] * u.mT))


def pinv(x: Any, /, rcond: Any = None, hermitian: bool = False, *, rtol: Any = _NOT_GIVEN) -> Any:
    """Return the Moore-Penrose inverses.

    Singular values up to `rcond`, or `rtol`, times the largest count as zero. That is 1e-15 by
    default, as in NumPy, and with `rtol=None` the standard's: the longer side times epsilon.
    """
    if rtol is _NOT_GIVEN:
        rtol = 1e-15 if rcond is None else rcond
    elif rcond is not None:
        raise ValueError("`rtol` and `rcond` can't be both set.")
    return _pseudo_inverse(x, rtol, hermitian)


@traced("a", "b")
def tensorsolve(a: Any, b: Any, axes: Any = None) -> Any:
    """Return `x` with `tensordot(a, x, x.ndim) == b`, once the `axes` of `a` are moved last."""
    if axes is not None:
        axes = normalize_axes(axes, a.ndim)
        a = xp.moveaxis(a, axes, range(-len(axes), 0))
    size = math.prod(shape := a.shape[b.ndim - a.ndim :])
    if a.size != size**2:
        raise LinAlgError(
            "Input arrays must satisfy the requirement "
            "prod(a.shape[b.ndim:]) == prod(a.shape[:b.ndim])"
        )
    return solve(a.reshape(size, size), b.reshape(-1)).reshape(shape)


@traced("a")
def tensorinv(a: Any, ind: int = 2) -> Any:
    """Return the inverse for `tensordot(_, a, ind)`."""
    if ind <= 0:
        raise ValueError(f"Invalid ind argument: {ind} is not positive")
    rows, columns = a.shape[:ind], a.shape[ind:]
    return inv(a.reshape(math.prod(rows), math.prod(columns))).reshape(columns + rows)
