"""Printing, by NumPy's formatter and its options. Only the elements that are shown are fetched."""

import sys
from typing import Any

import numpy as np

from dpx.engine.host import NDArray
from dpx.tensor._conversion import asnumpy

_PREFIX = "usm_ndarray("


def _edges(x: Any, count: int) -> NDArray:
    """Return `count` elements from both ends of each long axis, with one unshown between them."""
    shape: list[int] = []
    strides: list[int] = []
    for extent, stride in zip(x.shape, x.strides, strict=True):
        if extent > 2 * count:  # one view holds both ends: an axis of 2 that jumps the middle
            shape += (2, count)
            strides += ((extent - count) * stride, stride)
        elif extent > 1:
            shape.append(extent)
            strides.append(stride)
    host = asnumpy(x._view(shape, strides)).reshape([min(n, 2 * count) for n in x.shape])
    for axis, extent in enumerate(x.shape):
        if extent > 2 * count:
            host = np.insert(host, count, 0, axis)
    return host


def _is_summarised(x: Any) -> bool:
    return bool(x.size > np.get_printoptions()["threshold"])


def _formatted(x: Any, **style: Any) -> str:
    if _is_summarised(x):
        count = max(np.get_printoptions()["edgeitems"], 1)
        return np.array2string(_edges(x, count), threshold=0, edgeitems=count, **style)
    return np.array2string(asnumpy(x), threshold=sys.maxsize, **style)


def array_str(x: Any) -> str:
    """Return what `print(x)` shows."""
    return _formatted(x) if x.ndim else str(asnumpy(x))


def array_repr(x: Any) -> str:
    """Return the elements, with the shape and dtype where they do not show them."""
    details = []
    if _is_summarised(x) or (not x.size and x.ndim != 1):
        details.append(f"shape={x.shape}")
    if not x.size or x.dtype.name not in ("bool", "int64", "float64", "complex128"):
        details.append(f"dtype={x.dtype}")
    text = _PREFIX + _formatted(x, separator=", ", prefix=_PREFIX, suffix=")")
    if not details:
        return text + ")"
    tail = ", ".join(details) + ")"
    fits = len(text.rpartition("\n")[2]) + len(tail) + 2 <= np.get_printoptions()["linewidth"]
    return text + (", " if fits else ",\n" + " " * len(_PREFIX)) + tail
