"""Reads the kernels, their parameters and their names from SPIR-V, checking its framing."""

import array
from collections.abc import Iterable, Iterator
from typing import TypeAlias

from dpx.runtime import Parameter
from dpx.runtime.errors import SyclProgramCompilationError

_MAGIC = 0x07230203
_HEADER_WORDS = 5
# Opcodes, with the fewest operands that each has.
_STRING, _ENTRY_POINT, _INT, _FLOAT, _VECTOR, _POINTER = 7, 15, 21, 22, 23, 32
_FUNCTION, _PARAMETER, _FUNCTION_END, _DECORATE = 54, 55, 56, 71
_OPERANDS = {_ENTRY_POINT: 3, _INT: 3, _FLOAT: 2, _VECTOR: 3, _POINTER: 3}
_OPERANDS |= {_STRING: 2, _FUNCTION: 4, _PARAMETER: 2, _DECORATE: 2}
_KERNEL_MODEL = 6
_CONSTANT_STORAGE, _LOCAL_STORAGE, _PRIVATE_STORAGE = 0, 4, 7
_NO_WRITE = [38, 6]  # the decoration FuncParamAttr, with its operand
# OpenCL C's qualifiers come as a string: this, the kernel's name, a dot, and a list with commas.
_QUALIFIERS = "kernel_arg_type_qual."
# What may come before a module's strings: extensions, imports, the memory model, entry points,
# execution modes and capabilities.
_PREAMBLE = {10, 11, 14, _ENTRY_POINT, 16, 17, 331}
_BOUND = 3  # the word of the header that is above every id
# A string of dpx's own: this, a kernel's symbol, a space, and its name in C++.
_ALIAS = "dpx.kernel "
_EXTERN_C = "__sycl_kernel_"  # begins the symbol of an extern "C" kernel

Instruction: TypeAlias = tuple[int, "array.array[int]"]


def malformed(reason: str) -> SyclProgramCompilationError:
    """Return the error for a module that cannot be read."""
    return SyclProgramCompilationError(f"this is not a valid SPIR-V module: {reason}")


def instructions(module: bytes) -> Iterator[Instruction]:
    """Yield each opcode with its operands."""
    if len(module) % 4 or len(module) < 4 * _HEADER_WORDS:
        raise malformed(f"{len(module)} bytes are not a header and whole 32-bit words")
    words = array.array("I", module)
    if words[0] != _MAGIC:
        raise malformed(f"it starts with {words[0]:#010x}, not {_MAGIC:#010x}")
    at = _HEADER_WORDS
    while at < len(words):
        length, opcode = divmod(words[at], 1 << 16)
        if length <= _OPERANDS.get(opcode, 0) or at + length > len(words):
            raise malformed(f"the instruction at byte {4 * at} is cut short")
        yield opcode, words[at + 1 : at + length]
        at += length


def assemble(module: bytes, body: Iterable[Instruction], new_ids: int = 0) -> bytes:
    """Return a module with the header of `module`, and other instructions."""
    words = array.array("I", module[: 4 * _HEADER_WORDS])
    words[_BOUND] += new_ids
    for opcode, operands in body:
        words.append((len(operands) + 1) << 16 | opcode)
        words += operands
    return words.tobytes()


def text_of(words: "array.array[int]") -> str:
    """Return the string that these operands begin with."""
    return words.tobytes().split(b"\0")[0].decode(errors="replace")


def _qualified(parameters: tuple[Parameter, ...], qualifiers: str) -> tuple[Parameter, ...]:
    const = {k for k, words in enumerate(qualifiers.split(",")) if "const" in words.split()}
    return tuple(p._replace(const=p.const or k in const) for k, p in enumerate(parameters))


def _pointer_to(target: Parameter, storage: int) -> Parameter:
    if storage == _PRIVATE_STORAGE:  # a struct passed by value
        return Parameter("value")
    space = "local" if storage == _LOCAL_STORAGE else "global"
    return Parameter(space, target.dtype, const=storage == _CONSTANT_STORAGE)


def signatures(module: bytes) -> dict[str, tuple[Parameter, ...]]:
    """Return the parameters of each kernel in `module`."""
    unknown = Parameter()
    kernels: dict[str, int] = {}
    qualifiers: dict[str, str] = {}
    types: dict[int, Parameter] = {}
    functions: dict[int, tuple[Parameter, ...]] = {}
    unwritten: set[int] = set()
    function, parameters = 0, list[Parameter]()
    for opcode, words in instructions(module):
        if opcode == _ENTRY_POINT and words[0] == _KERNEL_MODEL:
            kernels[text_of(words[2:])] = words[1]
        elif opcode == _STRING and (text := text_of(words[1:])).startswith(_QUALIFIERS):
            name, _, qualifiers[name] = text.removeprefix(_QUALIFIERS).rpartition(".")
        elif opcode == _DECORATE and list(words[1:]) == _NO_WRITE:
            unwritten.add(words[0])
        elif opcode in (_INT, _FLOAT):
            # OpenCL's SPIR-V has no signed types: "n" is an integer of either sign.
            size = words[1] // 8
            types[words[0]] = Parameter("value", f"{'n' if opcode == _INT else 'f'}{size}", size)
        elif opcode == _VECTOR:
            lanes = 4 if words[2] == 3 else words[2]
            size = lanes * (types.get(words[1], unknown).size or 0)
            types[words[0]] = Parameter("value", None, size or None)
        elif opcode == _POINTER:
            types[words[0]] = _pointer_to(types.get(words[2], unknown), words[1])
        elif opcode == _FUNCTION:
            function, parameters = words[1], []
        elif opcode == _PARAMETER:
            declared = types.get(words[0], unknown)
            parameters.append(declared._replace(const=declared.const or words[1] in unwritten))
        elif opcode == _FUNCTION_END:
            functions[function] = tuple(parameters)
    if not kernels:
        raise malformed("it has no kernel; a graphics shader cannot run here")
    if missing := [name for name, body in kernels.items() if body not in functions]:
        raise malformed(f"kernel {missing[0]!r} has no body; was the file cut short?")
    return {
        name: _qualified(functions[body], qualifiers.get(name, ""))
        for name, body in kernels.items()
    }


def with_aliases(module: bytes, symbols: dict[str, str]) -> bytes:
    """Return `module` with a note of the symbol that each C++ name has. Drivers pass over it."""
    body, first_id = list(instructions(module)), array.array("I", module)[_BOUND]
    place = next(k for k, (opcode, _) in enumerate(body) if opcode not in _PREAMBLE)
    for number, (name, symbol) in enumerate(symbols.items(), first_id):
        text = f"{_ALIAS}{symbol} {name}".encode()
        data = number.to_bytes(4, "little") + text + bytes(4 - len(text) % 4)
        body.insert(place, (_STRING, array.array("I", data)))
    return assemble(module, body, len(symbols))


def aliases(module: bytes) -> dict[str, str]:
    """Return the symbols of the kernels that came from SYCL source, by their names in C++."""
    symbols = {}
    for opcode, words in instructions(module):
        if opcode == _ENTRY_POINT and (text := text_of(words[2:])).startswith(_EXTERN_C):
            symbols[text.removeprefix(_EXTERN_C)] = text
        elif opcode == _STRING and (text := text_of(words[1:])).startswith(_ALIAS):
            symbol, _, name = text.removeprefix(_ALIAS).partition(" ")
            symbols[name] = symbol
        elif opcode == _FUNCTION:
            break
    return symbols
