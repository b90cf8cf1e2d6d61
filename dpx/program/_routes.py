"""How each backend turns kernel source, or SPIR-V, into a program."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from dpx.program import _opencl
from dpx.program.cuda import route as cuda_route
from dpx.program.level_zero import machine_code
from dpx.program.level_zero import route as level_zero_route
from dpx.runtime import SyclContext, SyclDevice, SyclKernel


class Program(Protocol):
    """Built kernels."""

    def kernel(self, name: str) -> SyclKernel:
        """Return a kernel; KeyError if there is none of that name."""

    def kernel_names(self) -> list[str]:
        """Return the names of the kernels."""


class Route(NamedTuple):
    """One backend's compiler. The last argument of `compile` and `load` is the build options."""

    # Source or SPIR-V to a binary for the disk cache, with the program if that comes for free.
    compile: Callable[[SyclContext, SyclDevice, Any, str], tuple[bytes, Program | None]]
    load: Callable[[SyclContext, SyclDevice, bytes, str], Program]
    # Identifies the compiler in the cache key.
    version: Callable[[], str]


ROUTES: dict[str, Route] = {
    "opencl": Route(_opencl.compile, _opencl.load, _opencl.version),
    "level_zero": Route(level_zero_route.compile, level_zero_route.load, level_zero_route.version),
    "cuda": Route(cuda_route.compile, cuda_route.CUDAProgram, cuda_route.version),
}
SPIRV_ROUTES: dict[str, Route] = {
    "opencl": Route(_opencl.compile_spirv, _opencl.load, _opencl.version),
    "level_zero": Route(machine_code.compile, machine_code.load, _opencl.version),
}
if os.environ.get("DPX_FORCE_SPIRV") == "1":
    ROUTES["opencl"] = ROUTES["level_zero"]
