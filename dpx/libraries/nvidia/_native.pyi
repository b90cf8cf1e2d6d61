from dpx.compiler.kernels.matmul.library import Gemm
from dpx.engine.array import Array

def submit_product(
    set_stream: int, multiply: int, handle: int, numbers: Gemm, a: Array, b: Array, c: Array
) -> int: ...
def submit_transform(
    set_stream: int, execute: int, plan: int, source: Array, destination: Array, is_forward: bool
) -> int: ...
