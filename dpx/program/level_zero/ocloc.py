"""OpenCL C to SPIR-V or to a GPU binary, through the compiler library of Intel's GPU driver.

Level Zero takes no source text, so this is the first half of its route. It needs no GPU.

Each compile runs in a child process. While it compiles, ocloc replaces the handler of SIGSEGV,
with which the driver moves shared memory to the host; and it aborts on some input.
"""

from __future__ import annotations

import ctypes
import functools
import marshal
import os
import subprocess
import sys
import sysconfig

from dpx.program.level_zero import _invoke
from dpx.runtime.errors import SyclProgramCompilationError
from dpx.runtime.intel_gpu import ocloc

INSTALL_HINT = (
    "Install libocloc.so (the package intel-ocloc, or intel-opencl-icd on Debian and Ubuntu), or "
    "use the same GPU through OpenCL, as in ONEAPI_DEVICE_SELECTOR=opencl:gpu."
)


def _library() -> ctypes.CDLL:
    if (library := ocloc()) is None:
        raise SyclProgramCompilationError(
            f"Building a kernel for Level Zero needs Intel's ocloc library. {INSTALL_HINT}"
        )
    return library


@functools.cache
def version() -> str:
    """Return the version of the driver that the library belongs to."""
    _, outputs = _invoke.invoke(_library(), ["query", "OCL_DRIVER_VERSION"], b"")
    return outputs.get("OCL_DRIVER_VERSION", b"unknown").decode().strip("\0\n ")


def _python() -> str:
    """Where Python is embedded, `sys.executable` may be the program that embeds it."""
    if os.path.basename(sys.executable or "").startswith("python"):
        return sys.executable
    return os.path.join(sys.base_prefix, "bin", f"python{sysconfig.get_python_version()}")


def _compile(source: str, device: str, options: str, flags: list[str], suffix: str) -> bytes:
    arguments = ["compile", "-q", "-file", "input", "-device", device, *flags]
    if options:
        arguments += ["-options", options]
    try:
        child = subprocess.run(
            [_python(), "-I", "-S", _invoke.__file__],
            input=marshal.dumps((_library()._name, arguments, source.encode() + b"\0")),
            capture_output=True,
            process_group=0,  # Ctrl-C is for the main thread, which may not be the one compiling
        )
    except OSError as error:
        raise SyclProgramCompilationError(f"cannot start a process for ocloc: {error}") from None
    status, outputs = child.returncode, dict[str, bytes]()
    if status == 0 and child.stdout:
        status, outputs = marshal.loads(child.stdout)
    results = [blob for name, blob in outputs.items() if name.endswith(suffix)]
    if status or not results:
        log = outputs.get("stdout.log", b"").strip(b"\0") + child.stderr
        raise SyclProgramCompilationError(
            f"ocloc could not compile the program for {device} (status {status})",
            log=log.decode(errors="replace").strip(),
        )
    return results[0]


def to_spirv(source: str, device: str, options: str = "", fp64: bool = False) -> bytes:
    """Compile OpenCL C to SPIR-V, with the language features of `device`.

    `device` is one of ocloc's names, such as "dg2", or a PCI device number, such as "0x9a49".
    `fp64` allows `double` even if that model has none, for a driver that emulates it.
    """
    features = ["-internal_options", "-cl-ext=+cl_khr_fp64,+__opencl_c_fp64"] if fp64 else []
    return _compile(source, device, options, ["-spv_only", *features], ".spv")


def to_binary(source: str, device: str, options: str = "") -> bytes:
    """Compile OpenCL C all the way to the machine code of `device`."""
    return _compile(source, device, options, [], ".bin")
