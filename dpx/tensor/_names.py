"""NumPy's names that involve no elements: scalar types, constants, and questions about arrays."""

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

# isort: off
# fmt: off
from numpy import (
    False_, ScalarType, True_, base_repr, binary_repr, byte, cdouble, complexfloating, csingle,
    double, dtypes, euler_gamma, exceptions, floating, format_float_positional,
    format_float_scientific, generic, get_printoptions, geterr, half, index_exp, inexact, int_,
    intc, integer, intp, isscalar, issubdtype, iterable, little_endian, long, longlong, mintypecode,
    ndindex, number, printoptions, promote_types, s_, set_printoptions, short, signedinteger,
    single, typecodes, typename, ubyte, uint, uintc, uintp, ulong, ulonglong, unsignedinteger,
    ushort,
)
# isort: on

from dpx.tensor._axes import normalize_axes
from dpx.tensor._conversion import ARRAYS, as_array, asnumpy, first_array
from dpx.tensor._exchange import addresses
from dpx.tensor._flat import flatiter
from dpx.tensor._ndarray import usm_ndarray as ndarray
from dpx.tensor._ufunc import ufunc

__all__ = [
    "False_", "ScalarType", "True_", "array2string", "array_repr", "array_str", "base_repr",
    "binary_repr", "byte", "cdouble", "common_type", "complexfloating", "csingle", "double",
    "dtypes", "errstate", "euler_gamma", "exceptions", "flatiter", "floating",
    "format_float_positional", "format_float_scientific", "generic", "get_printoptions", "geterr",
    "half", "index_exp", "inexact", "int_", "intc", "integer", "intp", "iscomplexobj", "isfortran",
    "isrealobj", "isscalar", "issubdtype", "iterable", "little_endian", "long", "longlong",
    "may_share_memory", "min_scalar_type", "mintypecode", "ndarray", "ndenumerate", "ndim",
    "ndindex", "number", "printoptions", "promote_types", "s_", "set_printoptions", "seterr",
    "shape", "shares_memory", "short", "signedinteger", "single", "size", "typecodes", "typename",
    "ubyte", "ufunc", "uint", "uintc", "uintp", "ulong", "ulonglong", "unsignedinteger", "ushort",
]
# fmt: on


def _described(a: Any) -> Any:
    """Return something with the shape and dtype of `a`; host data stays where it is."""
    if isinstance(a, ARRAYS) or (isinstance(a, list | tuple) and first_array(a) is not None):
        return as_array(a)
    return np.asarray(a)


def shape(a: Any) -> tuple[int, ...]:
    """Return the extent of each axis."""
    return tuple(_described(a).shape)


def ndim(a: Any) -> int:
    """Return the number of axes."""
    return len(shape(a))


def size(a: Any, axis: Any = None) -> int:
    """Return the number of elements, in all or along some axes."""
    extents = shape(a)
    return math.prod(extents[k] for k in normalize_axes(axis, len(extents)))


def iscomplexobj(x: Any) -> bool:
    """Tell whether the dtype is complex."""
    return bool(_described(x).dtype.kind == "c")


def isrealobj(x: Any) -> bool:
    """Tell whether the dtype is not complex."""
    return not iscomplexobj(x)


def isfortran(a: Any) -> bool:
    """Tell whether an array is contiguous in Fortran's order and not in C's."""
    return bool(a.flags.fnc)


def common_type(*arrays: Any) -> Any:
    """Return the floating-point scalar type that holds the elements of all the arrays."""
    return np.common_type(*(np.empty(0, x.dtype) for x in arrays))


def min_scalar_type(a: Any, /) -> Any:
    """Return the smallest dtype that holds a number, or the dtype of an array with axes."""
    return _described(a).dtype if ndim(a) else np.min_scalar_type(asnumpy(a))


def shares_memory(a: Any, b: Any, /, max_work: Any = -1) -> bool:
    """Tell whether two arrays have an element in common."""
    return np.shares_memory(addresses(a), addresses(b), max_work)


def may_share_memory(a: Any, b: Any, /, max_work: Any = 0) -> bool:
    """Tell whether the bounds of two arrays' memory overlap."""
    return np.may_share_memory(addresses(a), addresses(b), max_work)


def ndenumerate(arr: Any) -> Iterator[tuple[tuple[int, ...], Any]]:
    """Yield each index, with the 0-d array of the element there."""
    arr = as_array(arr)
    return ((index, arr[index]) for index in np.ndindex(arr.shape))


@functools.wraps(np.array2string, (), ())
def array2string(a: Any, *args: Any, **kwargs: Any) -> str:
    """Return NumPy's text for the elements. The arguments are NumPy's."""
    return np.array2string(asnumpy(a), *args, **kwargs)


def _style(linewidth: Any, precision: Any, suppress: Any) -> Any:
    return np.printoptions(linewidth=linewidth, precision=precision, suppress=suppress)


def array_str(
    a: Any, max_line_width: Any = None, precision: Any = None, suppress_small: Any = None
) -> str:
    """Return `str(a)`, with some print options changed."""
    with _style(max_line_width, precision, suppress_small):
        return str(a)


def array_repr(
    arr: Any, max_line_width: Any = None, precision: Any = None, suppress_small: Any = None
) -> str:
    """Return `repr(arr)`, with some print options changed."""
    with _style(max_line_width, precision, suppress_small):
        return repr(arr)


def _quiet(modes: dict[str, Any]) -> dict[str, Any]:
    for fault, mode in modes.items():
        if mode not in (None, "ignore", "warn"):
            raise ValueError(
                f"kernels do not report floating-point faults, so {fault}={mode!r} cannot be "
                "honoured; test the result with isfinite"
            )
    return modes


def errstate(**kwargs: Any) -> np.errstate:
    """Return `numpy.errstate`, for "ignore" and "warn". Kernels never warn or raise."""
    return np.errstate(**_quiet(kwargs))


def seterr(
    all: Any = None, divide: Any = None, over: Any = None, under: Any = None, invalid: Any = None
) -> Any:
    """Call `numpy.seterr`, for "ignore" and "warn". Kernels never warn or raise."""
    modes = {"all": all, "divide": divide, "over": over, "under": under, "invalid": invalid}
    return np.seterr(**_quiet(modes))
