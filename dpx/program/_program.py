"""SyclProgram, and the functions that make one."""

import shlex
from collections.abc import Sequence
from typing import Any

from dpx.program import _native
from dpx.program._routes import Program
from dpx.program.build import CachedProgram, build_program
from dpx.runtime import SyclKernel, SyclQueue, as_queue
from dpx.runtime.errors import SyclProgramCompilationError


class SyclProgram:
    """Kernels built for one device. The `create_program_from_*` functions make these."""

    def __init__(self, program: Program) -> None:
        self._program = program if isinstance(program, CachedProgram) else CachedProgram(program)

    def __repr__(self) -> str:
        return f"<dpx.program.SyclProgram with kernels {self._program.kernel_names()}>"

    def __reduce__(self) -> str:
        raise TypeError("a program cannot be pickled; send its source and build it there")

    def get_sycl_kernel(self, kernel_name: str) -> SyclKernel:
        """Return the kernel of that name; ValueError if there is none."""
        if not self.has_sycl_kernel(kernel_name):
            names = self._program.kernel_names()
            others = f"; it has {', '.join(sorted(names))}" if names else ""
            raise ValueError(f"the program has no kernel {kernel_name!r}{others}")
        return self._program.kernel(kernel_name)

    def has_sycl_kernel(self, kernel_name: str) -> bool:
        """Return whether there is a kernel of that name."""
        if not isinstance(kernel_name, str):
            raise TypeError(f"a kernel's name is a str, got {type(kernel_name).__name__}")
        try:
            self._program.kernel(kernel_name)
        except KeyError:
            return False
        return True


def require_queue(obj: object) -> SyclQueue:
    """Return dpx's or dpctl's queue as dpx's."""
    queue = as_queue(obj)
    if queue is None:
        raise TypeError(f"expected a SyclQueue, got {type(obj).__name__}")
    return queue


def _options(copts: str | Sequence[str]) -> str:
    options = shlex.join(copts) if isinstance(copts, list | tuple) else copts
    if not isinstance(options, str):
        raise TypeError(f"copts must be a str or a list of them, got {type(copts).__name__}")
    if "\0" in options:
        raise ValueError("copts holds a NUL character")
    return options


def create_program_from_source(q: object, src: str, copts: str | Sequence[str] = "") -> SyclProgram:
    """Build OpenCL C for a queue's device. The result is cached in memory and on disk.

    On an NVIDIA GPU the source is CUDA C++ with `extern "C"` kernels, or OpenCL C without vector
    types.

    Parameters
    ----------
    q : SyclQueue
    src : str
    copts : str or list of str
        Compiler options, such as "-DN=4".

    Raises
    ------
    SyclProgramCompilationError
        With the compiler's log and the lines that it blames.
    """
    queue = require_queue(q)
    return SyclProgram(build_program(queue.sycl_context, queue.sycl_device, src, _options(copts)))


def create_program_from_spirv(q: object, IL: Any, copts: str | Sequence[str] = "") -> SyclProgram:
    """Build a SPIR-V module, given as bytes, for a queue on an OpenCL or Level Zero device."""
    queue = require_queue(q)
    if queue.backend.name not in ("opencl", "level_zero"):
        raise SyclProgramCompilationError(
            f"the {queue.backend.name} backend does not take SPIR-V; build from source instead"
        )
    try:
        module = memoryview(IL).tobytes()
    except TypeError:
        raise TypeError(f"SPIR-V must be given as bytes, got {type(IL).__name__}") from None
    return SyclProgram(
        _native.program_from_spirv(queue.sycl_context, queue.sycl_device, module, _options(copts))
    )
