"""Reading the arguments that name axes and shapes."""

import operator
from typing import Any

from numpy.exceptions import AxisError

from dpx.compiler.strides import Shape


def as_ints(value: Any) -> Shape:
    """Return an integer, or a sequence of them, as a tuple."""
    if not isinstance(value, tuple | list):
        if getattr(value, "ndim", 0) == 0 and not isinstance(value, range):
            return (operator.index(value),)
    return tuple(map(operator.index, value))


def normalize_axis(axis: Any, ndim: int) -> int:
    """Return an axis counted from the front, or raise NumPy's AxisError."""
    number = operator.index(axis)
    if not -ndim <= number < ndim:
        raise AxisError(number, ndim)
    return number % ndim


def normalize_axes(axes: Any, ndim: int) -> Shape:
    """Return one axis or several as a tuple, in the order given; None stands for all."""
    if axes is None:
        return tuple(range(ndim))
    result = tuple(normalize_axis(axis, ndim) for axis in as_ints(axes))
    if len(set(result)) != len(result):
        raise ValueError(f"an axis is repeated in {axes}")
    return result
