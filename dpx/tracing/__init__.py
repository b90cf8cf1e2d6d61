"""`dpx.jit`: trace a NumPy function once, and run it as fused kernels."""

from dpx.tracing._jit import jit

__all__ = ["jit"]
