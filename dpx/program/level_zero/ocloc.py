"""OpenCL C to SPIR-V or to a GPU binary, through the compiler library of Intel's GPU driver.

Level Zero takes no source text, so this is the first half of its route. It needs no GPU.
"""

from __future__ import annotations

import ctypes
import functools
import threading
from collections.abc import Sequence
from ctypes import POINTER, byref, c_char_p, c_uint32, c_uint64, c_void_p

from dpx.runtime.errors import SyclProgramCompilationError
from dpx.runtime.intel_gpu import ocloc

INSTALL_HINT = (
    "Install libocloc.so (the package intel-ocloc, or intel-opencl-icd on Debian and Ubuntu), or "
    "use the same GPU through OpenCL, as in ONEAPI_DEVICE_SELECTOR=opencl:gpu."
)
_lock = threading.Lock()  # ocloc does not promise that it can be called from two threads


def _invoke(arguments: Sequence[str], data: bytes = b"") -> tuple[int, dict[str, bytes]]:
    """Run ocloc with `data` as its file "input"; return its status and its outputs by name."""
    library = ocloc()
    if library is None:
        raise SyclProgramCompilationError(
            f"Building a kernel for Level Zero needs Intel's ocloc library. {INSTALL_HINT}"
        )
    argv = [b"ocloc", *(argument.encode() for argument in arguments)]
    count = c_uint32()
    blobs, sizes, names = POINTER(c_void_p)(), POINTER(c_uint64)(), POINTER(c_char_p)()
    outputs = byref(count), byref(blobs), byref(sizes), byref(names)
    source = byref(c_char_p(data)), byref(c_uint64(len(data))), byref(c_char_p(b"input"))
    no_headers = 0, None, None, None
    with _lock:
        status = library.oclocInvoke(
            len(argv), (c_char_p * len(argv))(*argv), 1, *source, *no_headers, *outputs
        )
    try:
        return status, {
            names[i].decode(): ctypes.string_at(blobs[i], sizes[i]) for i in range(count.value)
        }
    finally:
        library.oclocFreeOutput(*outputs)


@functools.cache
def version() -> str:
    """Return the version of the driver that the library belongs to."""
    _, outputs = _invoke(["query", "OCL_DRIVER_VERSION"])
    return outputs.get("OCL_DRIVER_VERSION", b"unknown").decode().strip("\0\n ")


def _compile(source: str, device: str | None, options: str, flags: list[str], suffix: str) -> bytes:
    arguments = ["compile", "-q", "-file", "input", *flags]
    if device is not None:
        arguments += ["-device", device]
    if options:
        arguments += ["-options", options]
    status, outputs = _invoke(arguments, source.encode() + b"\0")
    results = [blob for name, blob in outputs.items() if name.endswith(suffix)]
    if status or not results:
        log = outputs.get("stdout.log", b"").decode(errors="replace").strip("\0\n")
        raise SyclProgramCompilationError(
            f"ocloc could not compile the program for {device or 'its default GPU'} "
            f"(status {status})",
            log=log,
        )
    return results[0]


def to_spirv(source: str, device: str | None, options: str = "") -> bytes:
    """Compile OpenCL C to SPIR-V, with the language features of `device`.

    `device` is one of ocloc's names, such as "dg2", or a PCI device number, such as "0x9a49".
    """
    return _compile(source, device, options, ["-spv_only"], ".spv")


def to_binary(source: str, device: str, options: str = "") -> bytes:
    """Compile OpenCL C all the way to the machine code of `device`."""
    return _compile(source, device, options, [], ".bin")
