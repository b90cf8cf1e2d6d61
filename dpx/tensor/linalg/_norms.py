"""Norms, and the condition number and rank that follow from them."""

import math
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

import dpx.tensor as xp
from dpx.engine.dispatch import traced
from dpx.tensor._axes import normalize_axes
from dpx.tensor._reduce_and_scan import deliver_reduced
from dpx.tensor._statistics import vector_norm
from dpx.tensor.linalg._factors import identities, svd, svdvals
from dpx.tensor.linalg._solvers import inv, slogdet
from dpx.tensor.linalg._stacks import inexact, matrices, stacked

# Matrix norms that are a vector norm of the singular values.
_SPECTRAL = {2: math.inf, -2: -math.inf, "nuc": 1}


@traced("x")
def norm(x: Any, /, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    """Return a vector norm along one axis, or a matrix norm along two.

    By default it is the root of the sum of squares, over any number of axes.
    """
    axes = normalize_axes(axis, x.ndim)
    is_matrix = len(axes) == 2
    if (ord is not None or axis is not None) and len(axes) not in (1, 2):
        raise ValueError(f"a norm is over one axis or two, not {len(axes)}")
    if ord is None or (is_matrix and ord in ("fro", "f")):
        return vector_norm(x, axis=axes, keepdims=keepdims)
    if not is_matrix:
        return vector_norm(x, axis=axes, keepdims=keepdims, ord=ord)
    if ord in _SPECTRAL:
        result = vector_norm(svdvals(xp.moveaxis(x, axes, (-2, -1))), axis=-1, ord=_SPECTRAL[ord])
        return deliver_reduced(xp.expand_dims(result, axes), axes, keepdims)
    if ord not in (1, -1, math.inf, -math.inf):
        raise ValueError(f"{ord!r} is not the order of a matrix norm")
    summed, compared = axes if abs(ord) == 1 else axes[::-1]
    sums = vector_norm(x, axis=summed, keepdims=True, ord=1)
    result = vector_norm(sums, axis=compared, keepdims=True, ord=math.copysign(math.inf, ord))
    return deliver_reduced(result, axes, keepdims)


def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> Any:
    """Return the norm of each matrix: `ord` is "fro", "nuc", or 1, 2 or inf with either sign."""
    return norm(x, ord, (-2, -1), keepdims)


@traced("x")
def cond(x: Any, p: Any = None) -> Any:
    """Return `matrix_norm(x) * matrix_norm(inv(x))` for the order `p`, by default 2.

    It is infinite for a singular matrix.
    """
    if 0 in x.shape[-2:]:
        raise LinAlgError("cond is not defined on empty arrays")
    if p in (None, 2, -2):
        s = svdvals(x)
        ratio = s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1]
    else:
        matrices(x, square=True)
        (a,) = inexact(x)
        is_singular = slogdet(a).sign == 0
        regular = xp.where(is_singular[..., None, None], identities(stacked(a, *a.shape[-2:])), a)
        ratio = matrix_norm(a, ord=p) * matrix_norm(inv(regular), ord=p)
        ratio = xp.where(is_singular, math.nan, ratio)
    return xp.where(xp.isnan(ratio) & ~xp.isnan(x).any((-2, -1)), math.inf, ratio)


@traced("x", "tol", "rtol")
def matrix_rank(x: Any, /, tol: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Any:
    """Return how many singular values exceed `tol`, or `rtol` times the largest.

    By default `rtol` is the longer side times epsilon.
    """
    if tol is not None and rtol is not None:
        raise ValueError("`tol` and `rtol` can't be both set.")
    if x.ndim < 2:
        return x.any().astype(np.int64)
    s = svd(x, compute_uv=False, hermitian=hermitian)
    if tol is not None:
        return xp.count_nonzero(s > tol[..., None], -1)
    share = max(x.shape[-2:]) * np.finfo(s.dtype).eps if rtol is None else rtol[..., None]
    return xp.count_nonzero(s > share * s[..., :1], -1)
