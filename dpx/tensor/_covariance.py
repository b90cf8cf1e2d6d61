"""Covariance and correlation."""

import warnings
from typing import Any

import dpx.tensor as xp
from dpx.tensor._operands import as_arrays

__all__ = ["corrcoef", "cov"]


def _checked(name: str, weights: Any, x: Any) -> Any:
    if weights.shape != x.shape[1:]:
        raise RuntimeError(f"{name} of shape {weights.shape} do not fit {x.shape[1]} observations")
    if (weights < 0).any():
        raise ValueError(f"{name} cannot be negative")
    return weights.astype(xp.result_type(x.real, xp.float32))


def cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> Any:
    """Return the covariance of the rows of `m` and `y`, or without `rowvar` of their columns.

    The divisor is the number of observations less `ddof`, which is 1, or 0 with `bias`.
    `fweights` says how often each was made, and `aweights` how much it counts.
    """
    m, y, fweights, aweights = as_arrays(m, y, fweights, aweights)
    if (ddof := int(not bias) if ddof is None else ddof) != int(ddof):
        raise ValueError(f"ddof must be an integer, not {ddof}")
    parts = [m] if y is None else [m, y]
    if any(part.ndim > 2 for part in parts):
        raise ValueError(f"cov takes at most 2 axes, not {[part.shape for part in parts]}")
    dtype = xp.result_type(*parts, float) if dtype is None else dtype
    parts = [p.T if p.ndim == 2 and not rowvar else xp.atleast_2d(p) for p in parts]
    x = xp.concat(parts, dtype=dtype, casting="unsafe")
    if not len(parts[0]):
        return xp.empty((0, 0), like=x)
    weights = None
    if fweights is not None:
        if (fweights != xp.round(fweights)).any():
            raise TypeError("fweights must be integers")
        weights = _checked("fweights", fweights, x)
    if aweights is not None:
        aweights = _checked("aweights", aweights, x)
        weights = aweights if weights is None else weights * aweights
    x -= xp.average(x, 1, weights, keepdims=True)
    freedom = x.shape[1] - ddof
    if weights is not None:
        total = weights.sum()
        freedom = total - ddof * (1 if aweights is None else (weights * aweights).sum() / total)
    if freedom <= 0:
        warnings.warn("Degrees of freedom <= 0 for slice", RuntimeWarning, stacklevel=2)
        freedom = 0.0
    return (x @ (x if weights is None else x * weights).T.conj() / freedom).squeeze()


def corrcoef(x: Any, y: Any = None, rowvar: bool = True, *, dtype: Any = None) -> Any:
    """Return Pearson's correlation coefficients. The arguments are those of `cov`."""
    c = cov(x, y, rowvar, dtype=dtype)
    if not c.ndim:
        return c / c
    deviations = xp.sqrt(c.diagonal().real)
    c = c / deviations[:, None] / deviations
    for part in (c.real, c.imag) if c.dtype.kind == "c" else (c,):
        part.clip(-1, 1, out=part)
    return c
