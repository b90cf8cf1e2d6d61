"""The names of the dtypes, which are NumPy's own, and the functions that ask about dtypes.

As in NumPy, `float32` is a scalar type that equals an array's `dtype`. It is not that object,
because the dtype object of float64 also equals None, which misleads code that looks dtypes up.
"""

import builtins
from typing import Any, NamedTuple

import numpy as np
from numpy import (
    bool_,
    complex64,
    complex128,
    dtype,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)

from dpx.compiler.graph import Host
from dpx.compiler.ir import DType
from dpx.compiler.ops.row import without_fp64
from dpx.compiler.target import Target
from dpx.engine.array import Array
from dpx.engine.dtypes import as_dtype
from dpx.engine.trace import Tracer
from dpx.program.targets import target_for

__all__ = [
    "bool",
    "bool_",
    "can_cast",
    "complex64",
    "complex128",
    "dtype",
    "finfo",
    "float16",
    "float32",
    "float64",
    "iinfo",
    "int8",
    "int16",
    "int32",
    "int64",
    "isdtype",
    "result_type",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]

bool = bool_

_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}


class FloatInfo(NamedTuple):
    """The limits of a floating-point dtype, as Python numbers."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    smallest_subnormal: float
    tiny: float
    resolution: float
    precision: int
    dtype: DType


def _dtype_of(x: Any) -> DType:
    return as_dtype(x.dtype if isinstance(x, Array | Tracer | np.ndarray | np.generic) else x)


def _target_of(x: Array | Tracer) -> Target:
    """A function may be traced for another target than that of its queue's device."""
    if isinstance(x, Tracer):
        return x._storage.trace.target
    return target_for(x.sycl_queue.sycl_device)


def _has_fp64(*operands: Any) -> builtins.bool:
    return all(_target_of(x).fp64 for x in operands if isinstance(x, Array | Tracer))


def _promoted_as(x: Any) -> Any:
    numbers = (builtins.bool, int, float, complex)
    kind = x.type if isinstance(x, Host) else x.__class__  # a stand-in has its number's class
    if kind in numbers:
        return kind()
    return np.asarray(x).dtype if issubclass(type(x), numbers) else _dtype_of(x)


def result_type(*arrays_and_dtypes: Any) -> DType:
    """Return the dtype that arrays, dtypes and Python numbers promote to, by NumPy 2's rules.

    If an array is on a device without fp64, the result is in single precision at most.
    """
    dtype = as_dtype(np.result_type(*map(_promoted_as, arrays_and_dtypes)))
    return dtype if _has_fp64(*arrays_and_dtypes) else without_fp64(dtype)


def can_cast(from_: Any, to: Any, casting: Any = "safe") -> builtins.bool:
    """Tell whether a dtype, or an array on its device, can be cast under NumPy's `casting` rule."""
    to = as_dtype(to)
    allowed = np.can_cast(_dtype_of(from_), to, casting)
    return allowed and (to == without_fp64(to) or _has_fp64(from_))


def isdtype(dtype: Any, kind: Any) -> builtins.bool:
    """Tell whether a dtype is of a kind: a dtype, a name such as "integral", or a tuple of them."""
    if not isinstance(dtype, np.dtype | type):
        raise TypeError(f"expected a dtype, and got a {type(dtype).__name__}")
    if isinstance(kind, tuple):
        return True in [isdtype(dtype, one) for one in kind]
    if not isinstance(kind, str):
        return as_dtype(dtype) == as_dtype(kind)
    if kind not in _KINDS:
        raise ValueError(f"unknown kind {kind!r}; expected one of {', '.join(map(repr, _KINDS))}")
    return as_dtype(dtype).kind in _KINDS[kind]


def finfo(type: Any, /) -> FloatInfo:
    """Return the limits of a floating-point dtype or array; for a complex one, of its parts."""
    info = np.finfo(_dtype_of(type))
    limits = (float(getattr(info, name)) for name in FloatInfo._fields[1:-2])
    return FloatInfo._make([info.bits, *limits, info.precision, info.dtype])


def iinfo(type: Any, /) -> "np.iinfo[Any]":
    """Return the limits of an integer dtype or array."""
    return np.iinfo(_dtype_of(type))
