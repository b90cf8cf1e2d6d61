"""Tells whether an address holds a `sycl::queue`, so that a wrong number is an error and no crash.

A queue is a shared pointer, whose control block has run-time type information that names
`queue_impl`. The layouts are those of libstdc++ and the Itanium C++ ABI.
"""

import ctypes
import os

_WORD = 8
_NAME_BYTES = 256


def _read(address: int, nbytes: int) -> bytes:
    """Read memory through a pipe, where a bad address is an OSError."""
    out, into = os.pipe()
    try:
        os.write(into, (ctypes.c_char * nbytes).from_address(address))
        return os.read(out, nbytes)
    finally:
        os.close(out)
        os.close(into)


def _pointer_at(address: int) -> int:
    return int.from_bytes(_read(address, _WORD), "little")


def holds_queue(address: int) -> bool:
    """Return whether the object at `address` is a `sycl::queue`."""
    try:
        control_block = _pointer_at(address + _WORD)
        type_info = _pointer_at(_pointer_at(control_block) - _WORD)
        name = _read(_pointer_at(type_info + _WORD), _NAME_BYTES).partition(b"\0")[0]
        return b"queue_impl" in name and _pointer_at(address) != 0
    except OSError:
        return False
