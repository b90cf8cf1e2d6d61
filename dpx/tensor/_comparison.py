"""Comparing whole arrays, for one answer on the host."""

from typing import Any

from dpx.engine.dispatch import traced
from dpx.tensor import _elementwise as ops
from dpx.tensor._conversion import as_array

__all__ = ["allclose", "array_equal"]


def allclose(
    x1: Any, x2: Any, /, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: bool = False
) -> bool:
    """Tell whether `isclose` holds everywhere."""
    return bool(ops.isclose(x1, x2, rtol, atol, equal_nan).all())


@traced("x1", "x2")
def _same(x1: Any, x2: Any, equal_nan: bool) -> Any:
    if x1.shape != x2.shape:
        return as_array(False)
    return ((x1 == x2) | (ops.isnan(x1) & ops.isnan(x2)) if equal_nan else x1 == x2).all()


def array_equal(x1: Any, x2: Any, /, equal_nan: bool = False) -> bool:
    """Tell whether two arrays have the same shape and elements."""
    return bool(_same(x1, x2, equal_nan))
