"""Factorisations, eigenvalues and singular values."""

from typing import Any

import numpy as np
from numpy.linalg import LinAlgError
from numpy.linalg._linalg import EighResult, EigResult, QRResult, SVDResult

import dpx.tensor as xp
from dpx.compiler import ir
from dpx.compiler.kernels.small_matrices import cholesky_kernel
from dpx.engine.array import Layout
from dpx.engine.dispatch import traced
from dpx.engine.primitives import check, copied
from dpx.tensor.linalg._stacks import call, each, inexact, is_small, matrices, stacked


def identities(layout: Layout) -> Any:
    """Return a new stack of identity matrices, inside a trace."""
    return copied(xp.eye(layout.shape[-2], layout.shape[-1], dtype=layout.dtype), layout)


@traced("x")
def cholesky(x: Any, /, *, upper: bool = False) -> Any:
    """Return `L` with `L @ conj(L.mT) == x`, or with `upper` the conjugate transpose of that.

    Only the same triangle of `x` is read. Raises LinAlgError unless `x` is positive definite.
    """
    matrices(x, square=True)
    (a,), upper = inexact(x), bool(upper)
    layout = Layout(a.dtype, a.shape)
    if not is_small(a):
        return call("cholesky", [a], layout, upper=upper)[0]
    factor, failed = each(cholesky_kernel, upper, [a], layout, stacked(a, dtype=ir.bool_))
    check(failed.any(), LinAlgError, "Matrix is not positive definite")
    return factor


@traced("x")
def qr(x: Any, /, mode: str = "reduced") -> Any:
    """Return `Q` with orthonormal columns and the upper triangular `R`, whose product is `x`.

    With `mode` "complete" `Q` is square, "r" returns `R` alone, and "raw" LAPACK's `(h, tau)`.
    """
    if mode not in ("reduced", "complete", "r", "raw"):
        raise ValueError(f"Unrecognized mode {mode!r}; expected reduced, complete, r or raw")
    matrices(x)
    (a,), (m, n) = inexact(x), x.shape[-2:]
    k = m if mode == "complete" else min(m, n)
    if mode == "raw":
        return tuple(call("qr", [a], stacked(a, n, m), stacked(a, k), mode=mode))
    if mode == "r":
        return call("qr", [a], stacked(a, k, n), mode=mode)[0]
    q, r = call("qr", [a], stacked(a, m, k), stacked(a, k, n), mode=mode)
    return QRResult(q if a.size else identities(q._layout), r)


def _hermitian(x: Any, triangle: str) -> tuple[Any, Layout, str]:
    if triangle.upper() not in ("L", "U"):
        raise ValueError(f"UPLO argument must be 'L' or 'U', not {triangle!r}")
    matrices(x, square=True)
    (a,) = inexact(x)
    return a, stacked(a, a.shape[-1], dtype=ir.real_of(a.dtype)), triangle.upper()


@traced("x")
def eigh(x: Any, /, UPLO: str = "L") -> Any:
    """Return the ascending eigenvalues and the eigenvectors of Hermitian matrices.

    `UPLO` says which triangle is read, the lower or the upper.
    """
    a, values, triangle = _hermitian(x, UPLO)
    return EighResult(*call("eigh", [a], values, Layout(a.dtype, a.shape), UPLO=triangle))


@traced("x")
def eigvalsh(x: Any, /, UPLO: str = "L") -> Any:
    """Return the eigenvalues of `eigh`."""
    a, values, triangle = _hermitian(x, UPLO)
    return call("eigvalsh", [a], values, UPLO=triangle)[0]


def _general(x: Any) -> tuple[Any, Layout]:
    matrices(x, square=True)
    (a,) = inexact(x)
    check(~xp.isfinite(a).all(), LinAlgError, "Array must not contain infs or NaNs")
    return a, stacked(a, a.shape[-1], dtype=ir.complex_of(a.dtype))


@traced("x")
def eig(x: Any, /) -> Any:
    """Return the eigenvalues and the right eigenvectors of square matrices, as complex arrays."""
    a, values = _general(x)
    return EigResult(*call("eig", [a], values, Layout(values.dtype, a.shape)))


@traced("x")
def eigvals(x: Any, /) -> Any:
    """Return the eigenvalues of `eig`."""
    a, values = _general(x)
    return call("eigvals", [a], values)[0]


def _numpy_makes_real(x: Any, values: Any) -> bool:
    """Tell whether this NumPy would drop the imaginary parts, as releases before 2.5 do."""
    does = np.linalg.eigvals([[1.0]]).dtype.kind == "f"
    return does and x.dtype.kind != "c" and not values.imag.any()


def eig_as_numpy(a: Any) -> Any:
    """Return `eig` with the dtypes of `numpy.linalg.eig`."""
    values, vectors = result = eig(a)
    return EigResult(values.real, vectors.real) if _numpy_makes_real(a, values) else result


def eigvals_as_numpy(a: Any) -> Any:
    """Return `eigvals` with the dtype of `numpy.linalg.eigvals`."""
    return values.real if _numpy_makes_real(a, values := eigvals(a)) else values


def _svd_of_hermitian(a: Any, compute_uv: bool) -> Any:
    if not compute_uv:
        return xp.sort(abs(eigvalsh(a)), descending=True)
    values, vectors = eigh(a)
    order = xp.argsort(abs(values), descending=True)
    values = xp.take_along_axis(values, order)
    u = xp.take_along_axis(vectors, order[..., None, :])
    return SVDResult(u, abs(values), xp.conj(xp.where(values[..., None, :] < 0, -u, u)).mT)


@traced("x")
def svd(
    x: Any, /, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    """Return `U`, the descending singular values `S`, and `Vh`.

    `U` and `Vh` are square with `full_matrices`, and left out without `compute_uv`. `hermitian`
    promises that `x` is, which takes less work.
    """
    if hermitian:
        return _svd_of_hermitian(x, compute_uv)
    matrices(x)
    (a,), (m, n) = inexact(x), x.shape[-2:]
    values = stacked(a, k := min(m, n), dtype=ir.real_of(a.dtype))
    options = {"full_matrices": bool(full_matrices), "compute_uv": bool(compute_uv)}
    if not compute_uv:
        return call("svd", [a], values, **options)[0]
    left, right = stacked(a, m, m if full_matrices else k), stacked(a, n if full_matrices else k, n)
    u, s, vh = call("svd", [a], left, values, right, **options)
    return SVDResult(u, s, vh) if a.size else SVDResult(identities(left), s, identities(right))


def svdvals(x: Any, /) -> Any:
    """Return the singular values, in descending order."""
    return svd(x, compute_uv=False)
