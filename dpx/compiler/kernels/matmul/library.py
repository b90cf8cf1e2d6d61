"""Leaves a large product to the device's BLAS, whose kernels are written for its matrix units."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from dpx.compiler import ir
from dpx.compiler.lowering import Context
from dpx.compiler.steps import NativeCall
from dpx.compiler.strides import merge_axes
from dpx.compiler.values import Region


class Gemm(NamedTuple):
    """BLAS's numbers for a stack of products: matrices lie column by column, and c has no gaps."""

    m: int
    n: int
    k: int
    batches: int
    a_is_transposed: bool
    lda: int
    a_stride: int
    b_is_transposed: bool
    ldb: int
    b_stride: int


class Blas(Protocol):
    """Stands for the BLAS of the device that a product is traced for."""

    def load(self) -> Callable[[Gemm, Any, Any, Any], None] | None:
        """Return the function that stores `a @ b` to the array c, if the library is installed."""


def _described(x: Region) -> tuple[bool, int, int] | None:
    """Return how BLAS is to read the transposes of a stack of matrices, if it can."""
    runs = merge_axes(x.shape, range(len(x.shape) - 2), [x.strides])
    stride = x.strides[runs[0][1]] if runs else 0
    for along, across in (-1, -2), (-2, -1):
        if x.strides[along] == 1 and x.shape[along] <= x.strides[across] < 2**31:
            return (
                (along == -2, x.strides[across], stride) if len(runs) < 2 and stride >= 0 else None
            )
    return None


def by_library(context: Context, a: Region, b: Region, out: Region, blas: Blas) -> bool:
    """Add the call, if it is worth one. The operands have the batch axes of `out`, in C's order."""
    target, (*stack, m, n), k = context.target, out.shape, a.shape[-1]
    sizes = n, m, k, math.prod(stack)
    least_extent, least_work = target.tuning.matmul_library_least
    # In float32 the generated kernel is as fast, and has no library to load.
    if out.dtype != ir.float64 and not (out.dtype == ir.float16 and target.fp16):
        return False
    if min(m, n, k) < least_extent or math.prod(sizes) < least_work or max(sizes) >= 2**31:
        return False
    if (multiply := blas.load()) is None:
        return False
    if not stack:  # a copy costs little beside the product, unless it spreads a broadcast stack
        a, b = (x if _described(x) else context.copy(x.value()) for x in (a, b))
    first, second = _described(b), _described(a)  # BLAS sees the product of the transposes
    if first is None or second is None:
        return False
    function = functools.partial(multiply, Gemm(*sizes, *first, *second))
    context.add(NativeCall("matmul", function, [b, a, out], [2]))
    return True
