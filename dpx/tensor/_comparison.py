"""Comparing whole arrays, and imaginary parts with zero."""

from typing import Any

from dpx.engine.dispatch import traced
from dpx.tensor import _elementwise as ops
from dpx.tensor._conversion import as_array
from dpx.tensor._dtypes import finfo
from dpx.tensor._operands import as_arrays

__all__ = ["allclose", "array_equal", "array_equiv", "iscomplex", "isreal", "real_if_close"]


def allclose(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: bool = False) -> bool:
    """Tell whether `isclose` holds everywhere."""
    return bool(ops.isclose(a, b, rtol, atol, equal_nan).all())


@traced("x1", "x2")
def _same(x1: Any, x2: Any, equal_nan: bool) -> Any:
    if x1.shape != x2.shape:
        return as_array(False)
    return ((x1 == x2) | (ops.isnan(x1) & ops.isnan(x2)) if equal_nan else x1 == x2).all()


def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    """Tell whether two arrays have the same shape and elements."""
    return bool(_same(a1, a2, equal_nan))


def array_equiv(a1: Any, a2: Any) -> bool:
    """Tell whether two arrays are equal once they are broadcast."""
    a1, a2 = as_arrays(a1, a2)
    pairs = zip(a1.shape[::-1], a2.shape[::-1], strict=False)
    return all(m == n or 1 in (m, n) for m, n in pairs) and bool((a1 == a2).all())


def isreal(x: Any) -> Any:
    """Return where the imaginary part is zero."""
    return as_array(x).imag == 0


def iscomplex(x: Any) -> Any:
    """Return where the imaginary part is not zero."""
    return as_array(x).imag != 0


def real_if_close(a: Any, tol: float = 100) -> Any:
    """Return the real parts if all imaginary ones are below `tol`; above 1 that counts epsilons."""
    if (x := as_array(a)).dtype.kind != "c":
        return x
    return x.real if (abs(x.imag) < (tol * finfo(x).eps if tol > 1 else tol)).all() else x
