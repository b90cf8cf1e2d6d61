"""Kernel arguments other than memory, and the checks that `SyclQueue.submit` makes."""

import ctypes
import math
import operator
import struct
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from dpx.runtime.errors import SyclKernelInvalidRangeError

MAX_ARGUMENTS = 1024

# Scalar types by NumPy's short names, with the struct module's code for each.
_CODES = {"i1": "b", "i2": "h", "i4": "i", "i8": "q", "u1": "B", "u2": "H", "u4": "I", "u8": "Q"}
_CODES |= {"f2": "e", "f4": "f", "f8": "d"}
_CTYPES_KINDS = dict.fromkeys("bhilqc", "i") | dict.fromkeys("BHILQ?", "u") | {"f": "f", "d": "f"}
_KIND_NAMES = {"i": "int", "u": "uint", "n": "int", "f": "float", "c": "complex"}


class Parameter(NamedTuple):
    """What a kernel declares for one argument. None stands for what the compiler did not say."""

    space: str | None = None  # "global" (a pointer), "local" or "value"
    dtype: str | None = None  # of the value or its elements, as in "f4"; "n4" is either sign
    size: int | None = None  # of a value, in bytes
    const: bool = False


def _size(value: Any, what: str) -> int:
    try:
        size = operator.index(value)
    except TypeError:
        raise TypeError(f"{what} must be an integer, got {type(value).__name__}") from None
    if size < 0:
        raise ValueError(f"{what} must not be negative, got {size}")
    return size


def itemsize(dtype: str) -> int:
    """Return the bytes in a scalar type, given by its short name."""
    if not isinstance(dtype, str) or dtype not in _CODES:
        raise ValueError(f"dtype must be one of {list(_CODES)}, got {dtype!r}")
    return int(dtype[1:])


class _Value:
    """An argument that never changes, and equals another that was made alike."""

    def __eq__(self, other: object) -> bool:
        return vars(self) == vars(other) if type(self) is type(other) else NotImplemented

    def __hash__(self) -> int:
        return hash(tuple(x for x in vars(self).values() if isinstance(x, int | bytes)))


class LocalAccessor(_Value):
    """Work-group local memory for a kernel's `local` pointer.

    Parameters
    ----------
    dtype : str
        The element type, such as "i4" or "f8".
    shape : tuple of 1 to 3 int
    """

    def __init__(self, dtype: str, shape: Sequence[int]) -> None:
        if not isinstance(shape, list | tuple):
            raise TypeError(f"shape must be a list or a tuple, got {type(shape).__name__}")
        if not 1 <= len(shape) <= 3:
            raise ValueError(f"shape must have 1 to 3 extents, got {shape}")
        self._dtype, self._shape = dtype, tuple(_size(n, "an extent") for n in shape)
        self._nbytes = itemsize(dtype) * math.prod(self._shape)

    def __repr__(self) -> str:
        return f"LocalAccessor({self._dtype!r}, {self._shape})"


class WorkGroupMemory(_Value):
    """Untyped local memory: `WorkGroupMemory(nbytes)` or `WorkGroupMemory(dtype, count)`."""

    def __init__(self, size_or_dtype: int | str, count: int | None = None, /) -> None:
        if count is None:
            self._nbytes = _size(size_or_dtype, "nbytes")
        elif isinstance(size_or_dtype, str):
            self._nbytes = itemsize(size_or_dtype) * _size(count, "count")
        else:
            raise TypeError(f"expected a dtype such as 'f4' before a count, got {size_or_dtype!r}")

    @staticmethod
    def is_available() -> bool:
        """Return True: every runtime that dpx supports has it."""
        return True


class RawKernelArg(_Value):
    """Bytes passed by value, as for a struct: `RawKernelArg(buffer)` or `(nbytes, address)`.

    The bytes are copied at once.
    """

    def __init__(self, buffer_or_size: Any, address: int | None = None, /) -> None:
        if address is None:
            self._data = memoryview(buffer_or_size).tobytes()
        elif _size(address, "address"):
            self._data = ctypes.string_at(address, _size(buffer_or_size, "nbytes"))
        else:
            raise ValueError("address must not be 0")
        if not self._data:
            raise ValueError("a kernel argument needs at least one byte")

    @staticmethod
    def is_available() -> bool:
        """Return True: every runtime that dpx supports has it."""
        return True


def _extents(sizes: Any, what: str) -> list[int]:
    """SYCL's 1 to 3 extents, fastest first."""
    items = list(sizes) if hasattr(sizes, "__iter__") else [sizes]
    extents = [operator.index(item) for item in items]
    if not 1 <= len(extents) <= 3 or min(extents) < 0 or math.prod(extents) > sys.maxsize:
        raise SyclKernelInvalidRangeError(
            f"{what} must be 1 to 3 sizes, not negative, with a product below 2**63; got {sizes}"
        )
    return extents[::-1]


def launch_shape(global_size: Any, local_size: Any) -> tuple[list[int], list[int]]:
    """Return the `groups` and `group_size` of a Launch."""
    items = _extents(global_size, "the global range")
    unused = [1] * (3 - len(items))
    if local_size is None:
        return items + unused, [0, 1, 1]
    group = _extents(local_size, "the local range")
    if len(group) != len(items) or 0 in group or any(map(operator.mod, items, group)):
        raise SyclKernelInvalidRangeError(
            f"the local range {local_size} must divide the global range {global_size}, axis by axis"
        )
    return list(map(operator.floordiv, items, group)) + unused, group + unused


def check_limits(device: Any, group_size: list[int], local_bytes: int) -> None:
    """Refuse a work-group that the device cannot hold."""
    if math.prod(group_size) > device.max_work_group_size:
        raise SyclKernelInvalidRangeError(
            f"a work-group of {math.prod(group_size)} items is more than the "
            f"{device.max_work_group_size} that {device.name} allows"
        )
    if local_bytes > device.local_mem_size:
        raise ValueError(
            f"the arguments ask for {local_bytes} bytes of local memory, and {device.name} has "
            f"{device.local_mem_size}"
        )


def parameters_for(kernel: Any, count: int) -> Sequence[Parameter]:
    """Return a Parameter for each of `count` arguments, if the kernel takes that many."""
    if count > MAX_ARGUMENTS:
        raise ValueError(f"a kernel takes at most {MAX_ARGUMENTS} arguments, got {count}")
    parameters: Sequence[Parameter] | None = kernel._parameters
    if parameters is None:
        return [Parameter()] * count
    if count != len(parameters):
        raise TypeError(f"kernel {kernel.name!r} takes {len(parameters)} arguments, got {count}")
    return parameters


def _type_name(dtype: str) -> str:
    return f"{_KIND_NAMES.get(dtype[0], dtype[0])}{8 * int(dtype[1:])}"


def _mismatch(parameter: Parameter, what: str, got: str) -> TypeError:
    of = f" of {_type_name(parameter.dtype)}" if parameter.dtype else ""
    expected = {
        "global": f"a USM array{of} or USM memory",
        "local": f"a LocalAccessor{of} or WorkGroupMemory",
        "value": f"a scalar{of}" if of else "a RawKernelArg or a NumPy or ctypes value",
        None: "USM, local memory, or a NumPy or ctypes scalar, whose size is known",
    }[parameter.space]
    return TypeError(f"{what} must be {expected}, got {got}")


def _short_name(dtype: Any) -> str:
    return f"{'u' if dtype.kind == 'b' else dtype.kind}{dtype.itemsize}"


def _agree(declared: str, given: str) -> bool:
    """Whether two types are the same but for sign."""
    return declared[1:] == given[1:] and (
        declared[0] == given[0] or {declared[0], given[0]} <= {"i", "u", "n"}
    )


def _holds(declared: str | None, given: str) -> bool:
    """Whether elements of type `given` may go behind a pointer to `declared`."""
    if declared is None or declared[1:] == "1":  # a pointer to bytes takes anything
        return True
    return _agree(declared, f"f{int(given[1:]) // 2}" if given[0] == "c" else given)


def check_pointer(parameter: Parameter, dtype: Any, readonly: bool, what: str) -> None:
    """Refuse USM, with elements of `dtype` if that is not None, that does not fit a parameter."""
    if parameter.space not in ("global", None):
        raise _mismatch(parameter, what, "USM")
    if dtype is not None and not _holds(parameter.dtype, _short_name(dtype)):
        raise _mismatch(parameter, what, f"an array of {dtype}")
    if readonly and parameter.space and not parameter.const:
        raise ValueError(f"{what} is read-only, but the kernel does not declare it const")


def _pack_number(dtype: str, number: float, what: str) -> bytes:
    if isinstance(number, float) and dtype[0] != "f":
        raise TypeError(f"{what} must be a scalar of {_type_name(dtype)}, got the float {number}")
    code = _CODES[dtype.replace("n", "i" if number < 0 else "u")]
    try:
        return struct.pack("=" + code, number)
    except (struct.error, OverflowError):
        raise OverflowError(f"{what} is {_type_name(dtype)}, which cannot hold {number}") from None


def _typed_bytes(arg: Any, aggregate: bool) -> tuple[bytes, str | None] | None:
    """The bytes and, for a plain number, the type of a value that has a size of its own."""
    code = getattr(arg, "_type_", "")
    if isinstance(arg, RawKernelArg):
        return arg._data, None
    if isinstance(arg, ctypes.Structure | ctypes.Union | ctypes.Array):
        return bytes(arg), None
    if isinstance(arg, ctypes._SimpleCData) and (kind := _CTYPES_KINDS.get(code)):
        return bytes(arg), f"{kind}{ctypes.sizeof(arg)}"
    dtype = getattr(arg, "dtype", None)
    if getattr(dtype, "kind", "O") not in "biufcV" or not hasattr(arg, "tobytes"):
        return None
    if arg.ndim and not aggregate:  # an array may stand only for a vector or a struct
        return None
    data = arg.astype(arg.dtype.newbyteorder("=")).tobytes()
    return data, None if arg.dtype.kind == "V" else _short_name(arg.dtype)


def pack(parameter: Parameter, arg: object, what: str) -> bytes | int | None:
    """Return an argument that is not USM: a value's bytes, local memory's size, or None (NULL)."""
    if arg is None and parameter.space in ("global", None):
        return None
    if isinstance(arg, LocalAccessor | WorkGroupMemory) and parameter.space in ("local", None):
        if isinstance(arg, LocalAccessor) and not _holds(parameter.dtype, arg._dtype):
            raise _mismatch(parameter, what, repr(arg))
        return min(max(arg._nbytes, 1), 1 << 48)
    if parameter.space in ("value", None):
        if typed := _typed_bytes(arg, parameter.space == "value" and not parameter.dtype):
            data, dtype = typed
            if dtype and parameter.dtype and not _agree(parameter.dtype, dtype):
                raise _mismatch(parameter, what, _type_name(dtype))
            if parameter.size not in (None, len(data)):
                raise TypeError(f"{what} takes {parameter.size} bytes, got {len(data)}")
            return data
        if isinstance(arg, int | float) and parameter.dtype:
            return _pack_number(parameter.dtype, arg, what)
    raise _mismatch(parameter, what, type(arg).__name__)
