"""Kernel IR to source text: a pure function of the kernel and the target."""

import functools

from dpx.compiler.ir import Kernel
from dpx.compiler.render.base import Renderer
from dpx.compiler.render.cuda import CUDARenderer
from dpx.compiler.render.opencl import OpenCLRenderer
from dpx.compiler.target import Target

DIALECTS: dict[str, type[Renderer]] = {"opencl": OpenCLRenderer, "cuda": CUDARenderer}


@functools.lru_cache(maxsize=4096)
def render(kernel: Kernel, target: Target) -> str:
    """Return the complete source of a kernel in the target's dialect."""
    return DIALECTS[target.dialect](target).source(kernel)
