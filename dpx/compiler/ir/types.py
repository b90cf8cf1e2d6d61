"""The types of kernel values: NumPy's dtypes, vectors of them, and pointers."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

DType: TypeAlias = np.dtype[Any]

bool_: DType = np.dtype("bool")
int8: DType = np.dtype("int8")
int16: DType = np.dtype("int16")
int32: DType = np.dtype("int32")
int64: DType = np.dtype("int64")
uint8: DType = np.dtype("uint8")
uint16: DType = np.dtype("uint16")
uint32: DType = np.dtype("uint32")
uint64: DType = np.dtype("uint64")
float16: DType = np.dtype("float16")
float32: DType = np.dtype("float32")
float64: DType = np.dtype("float64")
complex64: DType = np.dtype("complex64")
complex128: DType = np.dtype("complex128")


@dataclass(frozen=True)
class Pointer:
    """The address of elements in one of a device's memories."""

    element: DType
    space: Literal["global", "local", "private"] = "global"
    writable: bool = True


def unsigned_of(dtype: DType) -> DType:
    """Return the unsigned integer dtype of the same width."""
    return np.dtype(f"u{dtype.itemsize}")


def real_of(dtype: DType) -> DType:
    """Return the dtype of a complex number's parts, and any other dtype unchanged."""
    return np.dtype(f"f{dtype.itemsize // 2}") if dtype.kind == "c" else dtype


def complex_of(dtype: DType) -> DType:
    """Return the smallest complex dtype that holds a floating-point dtype."""
    return np.promote_types(dtype, complex64)


def total_type(dtype: DType) -> DType:
    """Return the dtype that totals are kept in: float32 for float16, and any other unchanged."""
    return float32 if dtype == float16 else dtype


def common_type(a: DType, b: DType) -> DType:
    """Return the type of mixed arithmetic, by C's rules: no integer mix gives a double."""
    if a.kind in "fc" and b.kind in "fc":
        return np.promote_types(a, b)
    return max(a, b, key=lambda t: ("b".count(t.kind) == 0, t.kind in "fc", t.itemsize, t.kind))


def tag(dtype: DType) -> str:
    """Return a short name, such as "f32", for use in identifiers."""
    return "bool" if dtype.kind == "b" else f"{dtype.kind}{8 * dtype.itemsize}"
