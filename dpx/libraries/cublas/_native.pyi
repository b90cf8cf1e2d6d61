from dpx.compiler.kernels.matmul.library import Gemm
from dpx.engine.array import Array

def submit(
    set_stream: int, multiply: int, handle: int, numbers: Gemm, a: Array, b: Array, c: Array
) -> int: ...
