"""Python's operators on arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dpx.engine.dispatch import with_shortcut
from dpx.engine.trace import SCALAR_TYPES
from dpx.tensor import _elementwise as ops
from dpx.tensor._conversion import ARRAYS
from dpx.tensor._linalg import matmul

_Function = Callable[..., Any]
_OPERANDS = (*ARRAYS, *SCALAR_TYPES, list, tuple, range)


def _is_operand(other: Any) -> bool:
    """Tell whether a rarer type is ours to handle, or should be asked for its own operator."""
    if isinstance(other, np.matrix):
        raise TypeError(
            "a numpy.matrix gives * and ** a meaning that the result would lose; "
            "pass its attribute A, and multiply matrices with @"
        )
    if isinstance(other, np.ndarray):
        return type(other).__array_ufunc__ is np.ndarray.__array_ufunc__ and not hasattr(
            other, "mask"
        )
    return hasattr(other, "__sycl_usm_array_interface__")


def _by_ufunc(function: _Function, other: Any, *operands: Any) -> Any:
    """Let an operand that has its own idea of ufuncs compute an operator, as NumPy does."""
    if getattr(type(other), "__array_ufunc__", None) in (None, np.ndarray.__array_ufunc__):
        return NotImplemented
    return getattr(np, function.__name__.lstrip("_"))(*operands)


def _unary(function: _Function) -> _Function:
    def method(self: Any) -> Any:
        return function(self)

    return method


def _forward(function: _Function) -> _Function:
    def method(self: Any, other: Any) -> Any:
        if isinstance(other, _OPERANDS) or _is_operand(other):
            return function(self, other)
        return _by_ufunc(function, other, self, other)

    return with_shortcut(function, method)


def _reflected(function: _Function) -> _Function:
    def method(self: Any, other: Any) -> Any:
        if isinstance(other, _OPERANDS) or _is_operand(other):
            return function(other, self)
        return _by_ufunc(function, other, other, self)

    return method


def _binary(function: _Function) -> tuple[_Function, _Function, _Function]:
    """Return the forward, reflected and in-place methods of a function."""

    def in_place(self: Any, other: Any) -> Any:
        if isinstance(other, _OPERANDS) or _is_operand(other):
            function(self, other, self)
            return self
        return _by_ufunc(function, other, self, other, self)

    return _forward(function), _reflected(function), in_place


def _power(x: Any, exponent: Any) -> Any:
    """NumPy's `** 2` is `square`, which gives bools another dtype than `pow` does."""
    if type(exponent) is int and exponent == 2 and x.dtype.kind == "b":
        return ops.square(x)
    return ops.pow(x, exponent)


class ArrayOperators:
    """Arithmetic, bitwise and comparison operators."""

    __slots__ = ()

    __neg__ = _unary(ops.negative)
    __pos__ = _unary(ops.positive)
    __abs__ = _unary(ops.abs)
    __invert__ = _unary(ops.bitwise_invert)

    __add__, __radd__, __iadd__ = _binary(ops.add)
    __sub__, __rsub__, __isub__ = _binary(ops.subtract)
    __mul__, __rmul__, __imul__ = _binary(ops.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _binary(ops.divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _binary(ops.floor_divide)
    __mod__, __rmod__, __imod__ = _binary(ops.remainder)
    __pow__, __rpow__, __ipow__ = _forward(_power), *_binary(ops.pow)[1:]
    __and__, __rand__, __iand__ = _binary(ops.bitwise_and)
    __or__, __ror__, __ior__ = _binary(ops.bitwise_or)
    __xor__, __rxor__, __ixor__ = _binary(ops.bitwise_xor)
    __lshift__, __rlshift__, __ilshift__ = _binary(ops.bitwise_left_shift)
    __rshift__, __rrshift__, __irshift__ = _binary(ops.bitwise_right_shift)
    __matmul__, __rmatmul__, __imatmul__ = _binary(matmul)
    __divmod__, __rdivmod__ = _forward(ops.divmod), _reflected(ops.divmod)

    __eq__ = _forward(ops.equal)
    __ne__ = _forward(ops.not_equal)
    __lt__ = _forward(ops.less)
    __le__ = _forward(ops.less_equal)
    __gt__ = _forward(ops.greater)
    __ge__ = _forward(ops.greater_equal)
