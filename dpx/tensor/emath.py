"""`numpy.emath`: functions whose result is complex if an operand is outside their real domain."""

from typing import Any

import dpx.tensor as xp

__all__ = ["arccos", "arcsin", "arctanh", "log", "log2", "log10", "logn", "power", "sqrt"]


def _complex_if(x: Any, is_outside: Any) -> Any:
    if not (is_outside & xp.isreal(x)).any():
        return x
    return x.astype(xp.result_type(x, xp.complex64 if x.dtype.char in "bBhHfF" else complex))


def _from_zero(x: Any) -> Any:
    return _complex_if(xp.asarray(x), xp.less(x, 0))


def _to_one(x: Any) -> Any:
    return _complex_if(xp.asarray(x), xp.abs(x) > 1)


def _extended(function: Any, operand: Any) -> Any:
    def extended(x: Any) -> Any:
        return function(operand(x))

    extended.__doc__ = f"Return `{function.__name__}`, of complex numbers if need be."
    return extended


sqrt, log, log2, log10 = (_extended(f, _from_zero) for f in (xp.sqrt, xp.log, xp.log2, xp.log10))
arccos, arcsin, arctanh = (_extended(f, _to_one) for f in (xp.acos, xp.asin, xp.atanh))


def logn(n: Any, x: Any) -> Any:
    """Return the logarithm to base `n`, of complex numbers if need be."""
    return log(x) / log(n)


def power(x: Any, p: Any) -> Any:
    """Return `x ** p`: complex if `x` is negative anywhere, and floating point if `p` is."""
    p = xp.asarray(p)
    return _from_zero(x) ** (p * 1.0 if (p < 0).any() else p)
