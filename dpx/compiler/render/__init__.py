"""Kernel IR to source text: a pure function of the kernel and the target."""

from dpx.caches import cached
from dpx.compiler.ir import Kernel
from dpx.compiler.render.base import Renderer
from dpx.compiler.render.cuda import CUDARenderer
from dpx.compiler.render.opencl import OpenCLRenderer
from dpx.compiler.target import Target

DIALECTS: dict[str, type[Renderer]] = {"opencl": OpenCLRenderer, "cuda": CUDARenderer}


@cached
def render(kernel: Kernel, target: Target) -> str:
    """Return the complete source of a kernel in the target's dialect."""
    return DIALECTS[target.dialect](target).source(kernel)
