"""Specialization constants: reading them from SPIR-V, and giving them values in a copy of it.

The values replace the module's defaults, so every driver takes the result, and the cache its key.
"""

import array
import ctypes
import operator
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dpx.program import _spirv
from dpx.runtime.errors import SyclProgramCompilationError

_NAME, _BOOL, _INT, _FLOAT, _TRUE, _FALSE, _NUMBER, _DECORATE = 5, 20, 21, 22, 48, 49, 50, 71
_SPEC_ID = 1
_CODES = {"?": "?", "u1": "B", "u2": "H", "u4": "I", "u8": "Q", "f2": "e", "f4": "f", "f8": "d"}


class SpecializationConstant:
    """A value for a constant of a SPIR-V module, which the driver then compiles in.

    Call it as `(spec_id, dtype, number)`, as `(spec_id, value)` with a NumPy scalar, a buffer or a
    Python number of 8 bytes, or as `(spec_id, nbytes, address)`. The bytes are copied at once.
    """

    def __init__(self, spec_id: int, *args: Any) -> None:
        self.id = operator.index(spec_id)
        if not 0 <= self.id < 1 << 32:
            raise ValueError(f"spec_id must be from 0 to 2**32 - 1, got {spec_id}")
        self._data, self._is_float = _value_of(*args)
        if not self._data:
            raise ValueError("a specialization constant needs at least one byte")

    @property
    def size(self) -> int:
        """The value's size in bytes."""
        return len(self._data)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, SpecializationConstant):
            return NotImplemented
        return (self.id, self._data) == (other.id, other._data)

    def __hash__(self) -> int:
        return hash((self.id, self._data))

    def __repr__(self) -> str:
        return f"SpecializationConstant({self.id}, {self._data!r})"


def _value_of(*args: Any) -> tuple[bytes, bool | None]:
    """The bytes, and whether they are a float's; None if they came without a type."""
    import numpy as np  # slow to import, and needed only here

    match args:
        case [bytes() | bytearray() | memoryview() as raw]:
            return bytes(raw), None
        case [value]:
            number = np.asarray(value)
        case [str() as dtype, value]:
            number = np.asarray(value, dtype)
        case [nbytes, address]:
            if operator.index(nbytes) < 0 or operator.index(address) <= 0:
                raise ValueError(f"cannot read {nbytes} bytes at the address {address}")
            return ctypes.string_at(operator.index(address), operator.index(nbytes)), None
        case _:
            raise TypeError(f"expected a value, or a dtype and a value; got {len(args)} arguments")
    if number.dtype.kind not in "biuf":
        raise TypeError(f"a specialization constant is a bool or a real number, got {value!r}")
    return number.astype(number.dtype.newbyteorder("=")).tobytes(), number.dtype.kind == "f"


@dataclass(frozen=True)
class SpecializationConstantInfo:
    """A constant that a module declares. SPIR-V's kernels have no signed integer types."""

    spec_id: int
    dtype: str
    name: str
    itemsize: int
    default_value: int | float | bool


def _declared(module: bytes) -> dict[int, SpecializationConstantInfo]:
    """The constants that can be set, by their numbers among the module's results."""
    names, spec_ids, dtypes, found = {}, {}, {}, {}
    for opcode, words in _spirv.instructions(module):
        if opcode == _NAME:
            names[words[0]] = _spirv.text_of(words[1:])
        elif opcode == _DECORATE and words[1] == _SPEC_ID:
            spec_ids[words[0]] = words[2]
        elif opcode == _BOOL:
            dtypes[words[0]] = "?"
        elif opcode in (_INT, _FLOAT):
            dtypes[words[0]] = f"{'u' if opcode == _INT else 'f'}{words[1] // 8}"
        elif opcode in (_TRUE, _FALSE, _NUMBER) and words[1] in spec_ids:
            spec_id, dtype = spec_ids[words[1]], dtypes[words[0]]
            name = names.get(words[1], f"unnamed_spec_const_{spec_id}")
            data = words[2:].tobytes() if opcode == _NUMBER else bytes([opcode == _TRUE])
            form = struct.Struct(_CODES[dtype])
            (default,) = form.unpack_from(data)
            found[words[1]] = SpecializationConstantInfo(spec_id, dtype, name, form.size, default)
    return found


def _checked_declarations(module: bytes) -> dict[int, SpecializationConstantInfo]:
    try:
        return _declared(module)
    except (LookupError, struct.error):
        raise _spirv.malformed("a specialization constant is declared wrongly") from None


def parse_spirv_specializations(spv_bytes: Any) -> tuple[SpecializationConstantInfo, ...]:
    """Return the specialization constants of a SPIR-V module, in the order of their ids."""
    try:
        found = _checked_declarations(memoryview(spv_bytes).tobytes())
    except SyclProgramCompilationError as error:
        raise ValueError(str(error)) from None
    by_id = {info.spec_id: info for info in found.values()}  # each use may declare it again
    return tuple(by_id[spec_id] for spec_id in sorted(by_id))


def specialize(module: bytes, constants: Sequence[SpecializationConstant]) -> bytes:
    """Return `module` with these values as its constants' defaults."""
    if not all(isinstance(constant, SpecializationConstant) for constant in constants):
        raise TypeError(f"expected a list of SpecializationConstant, got {constants!r}")
    declared = _checked_declarations(module)
    given = {constant.id: constant for constant in constants}
    known = {info.spec_id for info in declared.values()}
    if unknown := given.keys() - known:
        raise ValueError(f"the module has no constant {min(unknown)}; its ids are {sorted(known)}")
    edited = []
    for opcode, words in _spirv.instructions(module):
        info = declared.get(words[1]) if opcode in (_TRUE, _FALSE, _NUMBER) else None
        if info is None or info.spec_id not in given:
            edited.append((opcode, words))
            continue
        data = _fitting(given[info.spec_id], info)
        if info.dtype == "?":
            edited.append((_TRUE if any(data) else _FALSE, words))
        else:
            edited.append((opcode, words[:2] + array.array("I", data.ljust(4, b"\0"))))
    return _spirv.assemble(module, edited)


def _fitting(constant: SpecializationConstant, info: SpecializationConstantInfo) -> bytes:
    is_float = info.dtype.startswith("f")
    if constant.size != info.itemsize or constant._is_float not in (None, is_float):
        kind = {None: "a value", True: "a float", False: "an integer"}[constant._is_float]
        raise TypeError(
            f"specialization constant {info.spec_id} has the dtype {info.dtype!r}, and got {kind} "
            f"of {constant.size} bytes"
        )
    return constant._data
