"""The attributes of arrays and numbers. Python runs a loop that reads one that is not here."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dpx.tracing.loops import arrays, integers, numpy_calls
from dpx.tracing.loops.values import Masked, Unsupported, View, described
from dpx.tracing.loops.writer import Writer

_LAYOUT = ("shape", "ndim", "size", "dtype", "itemsize")


@dataclass(eq=False)
class Method:
    """A method of an array, a number or a ufunc."""

    owner: Any
    name: str


def attribute(w: Writer, x: Any, name: str) -> Any:
    """Return an attribute of an array, of what a mask picks, or of a number."""
    if has(w, x, name):
        if name in ("real", "imag"):
            return numpy_calls.part_of(w, x, name)
        if name in _LAYOUT:
            return _layout(w, x if isinstance(x, Masked) else arrays.as_view(w, x), name)
        if name == "T" and isinstance(x, View) and (x.ndim == 2 or x.type is np.ndarray):
            return x.viewed(x.axes[::-1])
        if name == "mT" and isinstance(x, View) and x.ndim >= 2:
            return x.viewed([*x.axes[:-2], x.axes[-1], x.axes[-2]])
        if all(callable(getattr(own, name)) for own in _classes(w, x)):
            return Method(x, name)
    raise Unsupported(f"reads the attribute {name} of {described(x)}")


def has(w: Writer, x: Any, name: str) -> bool:
    """Tell whether an array or a number has an attribute, whichever type it turns out to have."""
    return all(hasattr(own, name) for own in _classes(w, x))


def _classes(w: Writer, x: Any) -> list[type]:
    elements = x.values if isinstance(x, Masked) else x if isinstance(x, View) else w.number(x)
    return [kind.dtype.type if kind.type is np.generic else kind.type for kind in elements.kinds]


def _layout(w: Writer, x: View | Masked, name: str) -> Any:
    if name == "size":
        return arrays.count_of(w, x)
    if name == "shape" and isinstance(x, Masked):
        return (arrays.count_of(w, x),)
    if name == "shape" and isinstance(x, View):
        return tuple(integers.as_int(w, axis.extent) for axis in x.axes)
    if name == "ndim":
        return x.ndim if isinstance(x, View) else 1
    dtype = x.dtype if isinstance(x, View) else x.values.dtype
    return dtype if name == "dtype" else dtype.itemsize
