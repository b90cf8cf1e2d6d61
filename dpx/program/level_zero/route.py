"""The route to Level Zero devices: OpenCL C to SPIR-V with ocloc, and that to SYCL kernels.

An OpenCL device takes SPIR-V too, so with DPX_FORCE_SPIRV=1 the route runs without an Intel GPU.
"""

import shlex

from dpx.program import _native
from dpx.program.level_zero import ocloc
from dpx.runtime import SyclContext, SyclDevice


def compile(
    context: SyclContext, device: SyclDevice, source: str, options: str
) -> tuple[bytes, None]:
    """Return SPIR-V. The driver makes machine code of it, and keeps that in a cache of its own."""
    model = device._intel_device_id if device.is_gpu else None
    # The model decides which features the source may use. pvc has the most.
    name = f"{model:#06x}" if model else "pvc"
    if device.is_cpu:
        options += " -DDPX_SPIRV_FOR_CPU"  # ocloc does not define the CPU compiler's own macros
    return ocloc.to_spirv(source, name, options, device.has_aspect_fp64), None


def load(
    context: SyclContext, device: SyclDevice, spirv: bytes, options: str
) -> _native.BundleProgram:
    """Build what `compile` returned. Of the options, those for the code generator still apply."""
    flags = [flag for flag in shlex.split(options) if flag.startswith("-cl-") and "=" not in flag]
    return _native.program_from_spirv(context, device, spirv, " ".join(flags))


def version() -> str:
    """Return what identifies the compiler."""
    return f"ocloc {ocloc.version()}"
