"""NumPy's arrays get NumPy's values, also where dpx's functions follow the array API standard."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dpx import tensor
from dpx.engine.trace import Tracer
from dpx.tracing._numbers import NumberStandIn

_QUOTIENTS = (operator.floordiv, operator.ifloordiv, np.floor_divide, divmod, np.divmod)
_POWERS = (operator.pow, operator.ipow, pow, np.power)
AFFECTED = frozenset(map(id, _QUOTIENTS + _POWERS))


def for_numpy(function: Any, operands: Sequence[Any], of_a_scalar: bool) -> Any:
    """Return what to call for one of the AFFECTED functions, on operands that are converted."""
    if len(operands) < 2:
        return function
    if function in _QUOTIENTS:
        ufunc, differs = tensor.floor_divide, any(map(_is_float, operands[:2]))
    else:  # a scalar's operator is C's `pow`
        ufunc, is_ufunc = tensor.pow, function is np.power or not of_a_scalar
        differs = is_ufunc and _is_float(operands[0]) and _may_be_a_half(operands[1])
    if not differs:
        return function
    variant = ufunc._for_numpy  # type: ignore[attr-defined]
    if function in (operator.ifloordiv, operator.ipow):
        return lambda a, b: variant(a, b, out=a)
    if function in (divmod, np.divmod):
        return lambda a, b: (variant(a, b), tensor.remainder(a, b))
    return functools.partial(_called, variant)


def method_for_numpy(method: Any, operands: Sequence[Any]) -> Any:
    """Return what to call for a method of a ufunc, on operands that are converted."""
    if method.__self__ is np.floor_divide:
        ufunc = tensor.floor_divide
    elif method == np.power.outer and len(operands) == 2 and _may_be_a_half(operands[1]):
        ufunc = tensor.pow
    else:
        return method
    return functools.partial(_called, getattr(ufunc._for_numpy, method.__name__))  # type: ignore[attr-defined]


def _called(ufunc: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    if type(kwargs.get("out")) is tuple:
        (kwargs["out"],) = kwargs["out"]
    return ufunc(*args, **kwargs)


def _is_float(x: Any) -> bool:
    return x.dtype.kind == "f" if isinstance(x, Tracer) else isinstance(x, float | np.floating)


def _may_be_a_half(x: Any) -> bool:
    if isinstance(x, Tracer):
        return _is_float(x) and not x.ndim
    return _is_float(x) and (type(x) is NumberStandIn or x == 0.5)
