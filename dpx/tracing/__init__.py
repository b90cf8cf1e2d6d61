"""`dpx.jit`: run a NumPy function as fused kernels, and do all else that it does."""

from dpx.tracing._jit import jit

__all__ = ["jit"]
