"""`dpx.jit`: run a NumPy function as fused kernels, and do all else that it does."""

from dpx.tracing._jit import jit
from dpx.tracing.loops.prange import prange

__all__ = ["jit", "prange"]
