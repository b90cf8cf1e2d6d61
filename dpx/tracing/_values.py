"""What kind of thing a value is, as far as tracing cares."""

import enum
import types
from collections import OrderedDict, defaultdict
from typing import Any

import numpy as np

from dpx.runtime import (
    LocalAccessor,
    RawKernelArg,
    SyclContext,
    SyclDevice,
    SyclQueue,
    WorkGroupMemory,
)
from dpx.tensor import Device, usm_ndarray

NUMPY_ARRAYS = frozenset({np.ndarray, np.memmap})
REAL_ARRAYS = NUMPY_ARRAYS | {usm_ndarray}
NUMBERS = frozenset({int, float, complex, *(np.dtype(code).type for code in "?bhilqBHILQefdFD")})
DICTS = frozenset({dict, OrderedDict, defaultdict})
SETS = frozenset({set, frozenset})
NumPyFunction = type(np.sum)

# Values that never change, and that are interchangeable when they are equal.
PLAIN = NUMBERS | {bool, str, bytes, range, type(None), type(...), type(NotImplemented), np.str_}
_DESCRIPTIONS = (np.dtype, SyclQueue, SyclDevice, SyclContext, Device, RawKernelArg)
# Things of which there is just one. Their attributes are guarded one by one, as they are read.
_UNIQUE = (type, types.ModuleType, enum.Enum, np.ufunc, NumPyFunction, np.finfo, np.iinfo)
_UNIQUE += (types.MethodDescriptorType, types.WrapperDescriptorType, types.UnionType)  # type: ignore[assignment]


class Opaque(Exception):
    """A value is of a kind that an operation cannot be traced with. The message says why."""


def is_equatable(value: Any) -> bool:
    """Tell whether an equal value of the same type would do just as well, now and later."""
    kind = type(value)
    if kind in PLAIN or issubclass(kind, _DESCRIPTIONS):
        return True
    return is_description(kind) and kind.__eq__ is not object.__eq__


def is_description(kind: type) -> bool:
    """Tell whether a class is one of dpx's layouts, swizzles and the like, which never change."""
    is_local_memory = kind is LocalAccessor or kind is WorkGroupMemory
    return is_local_memory or str(kind.__module__).startswith(("dpx.block", "dpx.swizzle"))


def is_unique(value: Any) -> bool:
    """Tell whether a value is known by its identity."""
    if type(value) is types.BuiltinFunctionType:
        return value.__self__ is None or isinstance(value.__self__, type | types.ModuleType)
    return issubclass(type(value), _UNIQUE)


def is_constant(value: Any) -> bool:
    """Tell whether loading a value has guarded all that a pure function could learn from it."""
    return is_equatable(value) or is_unique(value)


def is_sequence(kind: type) -> bool:
    """Tell whether a type is list, tuple or a named tuple that changes nothing of a tuple."""
    if kind is tuple or kind is list:
        return True
    if not (issubclass(kind, tuple) and hasattr(kind, "_fields")):
        return False
    return all(
        getattr(kind, x) is getattr(tuple, x) for x in ("__getitem__", "__iter__", "__len__")
    )


def is_container(kind: type) -> bool:
    """Tell whether a type is one of the containers whose operations are known."""
    return kind in DICTS or kind in SETS or is_sequence(kind)


def like(sequence: Any, items: list[Any]) -> Any:
    """Return `items` as the same type of sequence."""
    kind = type(sequence)
    return items if kind is list else tuple.__new__(kind, items)


def package_of(thing: Any) -> str:
    """Return the top-level package that a function, a class or an object's class comes from."""
    owner = thing.__self__ if type(thing) is types.BuiltinFunctionType else None
    module = getattr(thing, "__module__", None) if callable(thing) else None
    if not isinstance(module, str):
        module = str(type(thing if owner is None else owner).__module__)
    return module.partition(".")[0]


def name_of(function: Any) -> str:
    """Return what a message calls a function."""
    name = getattr(function, "__qualname__", None) or getattr(function, "__name__", None)
    if not isinstance(name, str):
        return f"a {type(function).__name__}"
    module = getattr(function, "__module__", None)
    is_named = isinstance(module, str) and module not in ("builtins", "__main__", "_operator")
    return f"{module}.{name}" if is_named else name
