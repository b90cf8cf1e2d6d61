"""Kernels built at run time, to call or to launch with `SyclQueue.submit`."""

from dpx.program import utils
from dpx.program._program import SyclProgram, create_program_from_source, create_program_from_spirv
from dpx.program._specialization import SpecializationConstant
from dpx.program._sycl_source import (
    create_program_from_sycl_source,
    is_sycl_source_compilation_available,
)
from dpx.runtime import SyclKernel
from dpx.runtime.errors import SyclProgramCompilationError

# dpctl's names after 0.22.
SyclKernelBundle = SyclProgram
SyclKernelBundleCompilationError = SyclProgramCompilationError
create_kernel_bundle_from_source = create_program_from_source
create_kernel_bundle_from_spirv = create_program_from_spirv
create_kernel_bundle_from_sycl_source = create_program_from_sycl_source

__all__ = [
    "SpecializationConstant",
    "SyclKernel",
    "SyclKernelBundle",
    "SyclKernelBundleCompilationError",
    "SyclProgram",
    "SyclProgramCompilationError",
    "create_kernel_bundle_from_source",
    "create_kernel_bundle_from_spirv",
    "create_kernel_bundle_from_sycl_source",
    "create_program_from_source",
    "create_program_from_spirv",
    "create_program_from_sycl_source",
    "is_sycl_source_compilation_available",
    "utils",
]
