"""Reads and validates a `__sycl_usm_array_interface__`."""

import operator
import re
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

MAX_RANK = 64
_TYPESTR = re.compile(r"[<|=]?(b1|[iu][1248]|f[248]|c8|c16)")


class USMDescription(NamedTuple):
    """What a USM interface describes. The bytes that it reaches are `nbytes` from `low`."""

    pointer: int  # the first element: the offset is applied
    readonly: bool
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements
    typestr: str
    itemsize: int
    syclobj: Any
    low: int
    nbytes: int
    contiguous: bool


def _invalid(key: str, expected: str, got: object) -> ValueError:
    return ValueError(f"__sycl_usm_array_interface__[{key!r}] must be {expected}, got {got!r}")


def _integer(key: str, value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise _invalid(key, "made of integers", value) from None


def _integers(key: str, values: object) -> tuple[int, ...]:
    if not isinstance(values, tuple | list) or len(values) > MAX_RANK:
        raise _invalid(key, f"a tuple of at most {MAX_RANK} integers", values)
    numbers = tuple(_integer(key, value) for value in values)
    if any(abs(number) > sys.maxsize for number in numbers):
        raise _invalid(key, "within 64 bits", values)
    return numbers


def _dense_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    strides = [1] * len(shape)
    for axis in reversed(range(len(shape) - 1)):
        strides[axis] = strides[axis + 1] * max(shape[axis + 1], 1)
    return tuple(strides)


def _is_c_contiguous(shape: tuple[int, ...], strides: tuple[int, ...]) -> bool:
    axes = zip(shape, strides, _dense_strides(shape), strict=True)
    return all(extent == 1 or stride == dense for extent, stride, dense in axes)


def read(obj: object) -> USMDescription:
    """Return the layout in `obj`'s interface. A malformed one is a ValueError naming the key."""
    interface = getattr(obj, "__sycl_usm_array_interface__", None)
    if not isinstance(interface, Mapping):
        raise TypeError(
            f"expected an object with a __sycl_usm_array_interface__ dict, got {type(obj).__name__}"
        )
    version, data, typestr = (interface.get(key) for key in ("version", "data", "typestr"))
    if not isinstance(version, int) or version != 1:
        raise _invalid("version", "1", version)
    if not isinstance(data, tuple | list) or len(data) != 2:
        raise _invalid("data", "a pointer and a read-only flag", data)
    if not isinstance(typestr, str) or not _TYPESTR.fullmatch(typestr):
        raise _invalid("typestr", "a numeric type in native byte order, such as '<f4'", typestr)
    itemsize = int(typestr.lstrip("<|=")[1:])

    shape = _integers("shape", interface.get("shape"))
    if any(extent < 0 for extent in shape):
        raise _invalid("shape", "free of negative extents", shape)
    if _dense_strides((1, *shape))[0] * itemsize > sys.maxsize:
        raise _invalid("shape", "smaller than the address space", shape)
    given = interface.get("strides")
    strides = _dense_strides(shape) if given is None else _integers("strides", given)
    if len(strides) != len(shape):
        raise _invalid("strides", f"as long as the shape {shape}", strides)

    pointer = _integer("data", data[0]) + _integer("offset", interface.get("offset", 0)) * itemsize
    low, high = pointer, pointer
    if 0 not in shape:
        reach = [(n - 1) * stride * itemsize for n, stride in zip(shape, strides, strict=True)]
        low += sum(step for step in reach if step < 0)
        high += sum(step for step in reach if step > 0) + itemsize
    if not 0 <= low <= high <= sys.maxsize:
        raise _invalid("data", "an address that, with offset and strides, stays in range", data)

    # dpctl's memory objects, unlike its arrays and the specification, set the flag when writable.
    readonly = bool(data[1]) and not any(
        base.__module__.startswith("dpctl.memory") for base in type(obj).__mro__
    )
    contiguous = (
        0 in shape
        or _is_c_contiguous(shape, strides)
        or _is_c_contiguous(shape[::-1], strides[::-1])
    )
    syclobj = interface.get("syclobj")
    return USMDescription(
        pointer, readonly, shape, strides, typestr, itemsize, syclobj, low, high - low, contiguous
    )
