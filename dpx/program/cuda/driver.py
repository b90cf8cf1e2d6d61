"""The few calls that dpx makes to NVIDIA's driver, which is loaded when first needed."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_int, c_void_p
from typing import Any

from dpx.runtime.errors import SyclError

OLDEST = 12050  # brought cuCtxRecordEvent; kernels have described their parameters since 12.4


@functools.cache
def library() -> ctypes.CDLL:
    """Return the driver. Call it only for a CUDA device: SYCL has then initialised it."""
    driver = ctypes.CDLL("libcuda.so.1")
    found = c_int()
    driver.cuDriverGetVersion(byref(found))
    if found.value < OLDEST:
        raise SyclError(
            f"The NVIDIA driver supports CUDA {found.value // 1000}.{found.value % 1000 // 10}; "
            "dpx needs 12.5, which is driver 555 or newer."
        )
    return driver


def describe(status: int) -> str:
    """Return the driver's name and text for a status."""
    name, text = c_char_p(), c_char_p()
    library().cuGetErrorName(status, byref(name))
    library().cuGetErrorString(status, byref(text))
    return f"{(name.value or b'unknown').decode()}: {(text.value or b'').decode()}"


def call(function: str, *arguments: Any) -> None:
    """Call the driver and raise if it fails."""
    if status := getattr(library(), function)(*arguments):
        raise SyclError(f"{function} failed with {describe(status)}")


def query(kind: Any, function: str, *arguments: Any) -> Any:
    """Call a function whose first parameter receives a `kind`, and return that."""
    result = kind()
    call(function, byref(result), *arguments)
    return result


def address(function: str) -> int:
    """Return an entry point, for compiled code to call."""
    return ctypes.cast(getattr(library(), function), c_void_p).value or 0


def major_version() -> int:
    """Return the newest major version of CUDA that the driver supports."""
    return int(query(c_int, "cuDriverGetVersion").value) // 1000


@functools.cache
def _primary_context(ordinal: int) -> Any:
    return query(c_void_p, "cuDevicePrimaryCtxRetain", ordinal)


@contextmanager
def on_device(ordinal: int) -> Iterator[None]:
    """Make current the device's primary context, which SYCL, CuPy and PyTorch all use."""
    call("cuCtxPushCurrent_v2", _primary_context(ordinal))
    try:
        yield
    finally:
        query(c_void_p, "cuCtxPopCurrent_v2")
