"""Kernels built at run time, to launch with `SyclQueue.submit`."""

from dpx.program._program import SyclProgram, create_program_from_source, create_program_from_spirv
from dpx.program._sycl_source import create_program_from_sycl_source
from dpx.runtime import SyclKernel
from dpx.runtime.errors import SyclProgramCompilationError

__all__ = [
    "SyclKernel",
    "SyclProgram",
    "SyclProgramCompilationError",
    "create_program_from_source",
    "create_program_from_spirv",
    "create_program_from_sycl_source",
]
