"""The arithmetic of a matrix product, and a kernel for matrices too small to be worth a tile."""

import functools

from dpx.compiler import ir
from dpx.compiler.nest import Nest, Operands, Pattern
from dpx.compiler.steps import Launch
from dpx.compiler.target import Target
from dpx.compiler.values import Region, Value


def accumulator(dtype: ir.DType) -> ir.DType:
    """Return the type that products are summed in. Integers wrap, so they are unsigned."""
    if dtype.kind in "biu":
        return ir.uint64 if dtype.itemsize == 8 else ir.uint32
    return ir.float32 if dtype == ir.float16 else dtype


def add(x: ir.Expr, y: ir.Expr, dtype: ir.DType) -> ir.Expr:
    """Return the sum of two accumulators, for a result of `dtype`."""
    return x | y if dtype.kind == "b" else x + y


def multiply_add(a: ir.Expr, b: ir.Expr, total: ir.Expr, dtype: ir.DType) -> ir.Expr:
    """Return `a * b + total` on accumulators, for a result of `dtype`."""
    if dtype.kind == "f":
        return ir.call("fma", a, b, total)
    return add(total, a & b if dtype.kind == "b" else a * b, dtype)


def launch_direct(a: Value, b: Value, out: Region, target: Target) -> Launch:
    """Give each element of `out` to one work-item."""
    shape = (*out.shape, a.shape[-1])
    axes = list(range(len(shape)))
    rows = a.restrided(shape, lambda s: ((*s[:-1], 0, s[-1]), 0))
    columns = b.restrided(shape, lambda s: ((*s[:-2], 0, s[-1], s[-2]), 0))
    result = out.view(shape, (*out.strides, 0)).value()
    nest = Nest(shape, [axes[:-1], axes[-1:]], [rows, columns], [result], target=target)
    size = min(256, target.max_group_size)
    return Launch(_kernel(nest.pattern), target, nest.arguments, (-(-out.size // size),), (size,))


@functools.lru_cache(maxsize=256)
def _kernel(pattern: Pattern) -> ir.Kernel:
    dtype = pattern.terms[pattern.destinations[0]].dtype
    wide = accumulator(dtype)
    with ir.kernel("matmul_direct") as kernel:
        operands = Operands(pattern)
        count, depth = operands.extents
        i = ir.let("i", ir.global_id(0, pattern.index_type))
        with ir.if_(i < count):
            total = ir.var("total", ir.const(0, wide))
            with ir.for_("k", 0, depth) as k:
                point = operands.at(i, k)
                a, b = (ir.cast(point.value(which), wide) for which in (0, 1))
                total.set(multiply_add(a, b, total, dtype))
            operands.at(i, 0).store(0, total)
    return kernel
