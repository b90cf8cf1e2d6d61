"""Reading the operands and options of a function that is made of other array functions."""

from typing import Any

import numpy as np

from dpx.compiler.ir import DType
from dpx.tensor._conversion import ARRAYS, as_array, asnumpy, first_array


def as_arrays(*values: Any) -> list[Any]:
    """Return each value but None as an array, on the queue of the first that is one already."""
    like = first_array(values)
    return [None if x is None else as_array(x, like) for x in values]


def destination(x: Any) -> Any:
    """Return the array that a function changes; a copy of host data would lose the change."""
    if not isinstance(x, ARRAYS):
        raise TypeError(f"the array to change must be a dpx array, not a {type(x).__name__}")
    return x


def fetched(x: Any) -> Any:
    """Return a dpx array as NumPy's, and anything else as it is."""
    return asnumpy(x) if isinstance(x, ARRAYS) else x


def check_cast(given: DType, dtype: DType, casting: Any) -> None:
    """Refuse a cast that NumPy's rule `casting` does not allow."""
    if not np.can_cast(given, dtype, casting):
        raise TypeError(f"cannot cast {given} to {dtype} by the rule {casting!r}")


def one_of(name: str, value: Any, allowed: Any) -> None:
    """Refuse an option that is not among those allowed."""
    if value not in tuple(allowed):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}")
