"""SyclProgram, and the functions that make one."""

import functools
import shlex
from collections.abc import Callable, Sequence
from typing import Any

from dpx.program import _spirv
from dpx.program._specialization import SpecializationConstant, specialize
from dpx.program.build import CachedProgram, build_program, build_unshared, source_to_spirv
from dpx.runtime import SyclKernel, SyclQueue, as_queue
from dpx.runtime.errors import SyclProgramCompilationError


class SyclProgram:
    """Kernels built for one device. The `create_program_from_*` functions make these."""

    def __init__(
        self, program: CachedProgram, export: Callable[[], bytes], aliases: dict[str, str]
    ) -> None:
        self._program, self._export = program, export
        symbols = {name: name for name in program.kernel_names()}
        self._names = sorted(aliases.keys() | (symbols.keys() - aliases.values()))
        self._symbols = aliases | symbols

    def __repr__(self) -> str:
        return f"<dpx.program.SyclProgram with kernels {self._names}>"

    def __reduce__(self) -> str:
        raise TypeError("a program cannot be pickled; send its source or its to_spirv()")

    def get_sycl_kernel(self, kernel_name: str) -> SyclKernel:
        """Return the kernel of that name; ValueError if there is none."""
        if not self.has_sycl_kernel(kernel_name):
            others = f"; it has {', '.join(self._names)}" if self._names else ""
            raise ValueError(f"the program has no kernel {kernel_name!r}{others}")
        return self._program.kernel(self._symbols.get(kernel_name, kernel_name))

    def has_sycl_kernel(self, kernel_name: str) -> bool:
        """Return whether there is a kernel of that name."""
        if not isinstance(kernel_name, str):
            raise TypeError(f"a kernel's name is a str, got {type(kernel_name).__name__}")
        try:
            self._program.kernel(self._symbols.get(kernel_name, kernel_name))
        except KeyError:
            return False
        return True

    def to_spirv(self) -> bytes:
        """Return a module from which `create_program_from_spirv` makes the same kernels.

        That needs no compiler, and works for any OpenCL or Level Zero device that has what the
        kernels use. To export OpenCL C, Intel's ocloc library must be installed.
        """
        return self._export()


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
    queue, options = require_queue(q), _options(copts)
    recipe = queue.sycl_context, queue.sycl_device, src, options
    return SyclProgram(build_program(*recipe), functools.partial(source_to_spirv, *recipe), {})


def create_program_from_spirv(
    q: object,
    IL: Any,
    copts: str | Sequence[str] = "",
    specializations: Sequence[SpecializationConstant] | None = None,
) -> SyclProgram:
    """Build SPIR-V for a queue on an OpenCL or Level Zero device. The result is cached on disk.

    Parameters
    ----------
    q : SyclQueue
    IL : bytes
    copts : str or list of str
        The driver's build options.
    specializations : list of SpecializationConstant, optional
        Values for the module's constants. The others keep their defaults.
    """
    queue = require_queue(q)
    if not queue.sycl_device.can_compile("spirv"):
        raise SyclProgramCompilationError(
            f"the {queue.backend.name} backend does not take SPIR-V; build from source instead"
        )
    try:
        module = memoryview(IL).tobytes()
    except TypeError:
        raise TypeError(f"SPIR-V must be given as bytes, got {type(IL).__name__}") from None
    if specializations is not None:
        module = specialize(module, list(specializations))
    program = build_unshared(queue.sycl_context, queue.sycl_device, module, _options(copts))
    return SyclProgram(program, lambda: module, _spirv.aliases(module))
