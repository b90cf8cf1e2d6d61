"""The arithmetic of a matrix product, and a kernel for matrices too small to be worth a tile."""

from dpx.caches import cached
from dpx.compiler import ir
from dpx.compiler.nest import Nest, Operands, Pattern
from dpx.compiler.steps import Launch
from dpx.compiler.strides import cdiv, span
from dpx.compiler.target import Target
from dpx.compiler.values import Region

# Leaves room for the work-items, tiles and stretches of depth that reach past the edge.
INT32_LIMIT = 2**30


def accumulator(dtype: ir.DType) -> ir.DType:
    """Return the type that products are summed in. Integers wrap, so they are unsigned."""
    if dtype.kind in "biu":
        return ir.uint64 if dtype.itemsize == 8 else ir.uint32
    return ir.total_type(dtype)


def add(x: ir.Expr, y: ir.Expr, dtype: ir.DType) -> ir.Expr:
    """Return the sum of two accumulators, for a result of `dtype`."""
    return x | y if dtype.kind == "b" else x + y


def multiply_add(a: ir.Expr, b: ir.Expr, total: ir.Expr, dtype: ir.DType) -> ir.Expr:
    """Return `a * b + total` on accumulators, for a result of `dtype`."""
    if dtype.kind == "f":
        return ir.call("fma", a, b, total)
    return add(total, a & b if dtype.kind == "b" else a * b, dtype)


def launch_direct(a: Region, b: Region, out: Region, target: Target) -> Launch:
    """Give each element of `out` to one work-item. The operands have `out`'s batch axes."""
    rows = a.view(out.shape, (*a.strides[:-1], 0))
    columns = b.view(out.shape, (*b.strides[:-2], 0, b.strides[-1]))
    starts = [rows.value(), columns.value()]
    nest = Nest(out.shape, [range(len(out.shape))], starts, [out.value()], target=target)
    # Finding an element costs more than its sum, and far less in 32 bits.
    narrow = all(abs(end) < INT32_LIMIT for x in (a, b, out) for end in span(x.shape, x.strides))
    kernel = _kernel(nest.pattern._replace(index_type=ir.int32 if narrow else ir.int64))
    size = target.tuning.cpu_group_size if target.shape == "cpu" else target.group_size
    size = min(size, target.max_group_size, 32 * cdiv(out.size, 32))  # whole sub-groups anywhere
    arguments = [*nest.arguments, a.shape[-1], a.strides[-1], b.strides[-2]]
    return Launch(kernel, target, arguments, (cdiv(out.size, size),), (size,))


@cached
def _kernel(pattern: Pattern) -> ir.Kernel:
    dtype, index = pattern.terms[pattern.destinations[0]].dtype, pattern.index_type
    wide = accumulator(dtype)
    with ir.kernel("matmul_direct") as kernel:
        operands = Operands(pattern)
        depth, *steps = (ir.scalar(name, index) for name in ("depth", "a_step", "b_step"))
        i = ir.let("i", ir.global_id(0, index))
        with ir.if_(i < operands.extents[0]):
            point, total = operands.at(i), ir.var("total", ir.const(0, wide))
            starts = [(operands.parameters[term], point.offset(term)) for term in pattern.values]
            with ir.for_("k", 0, depth) as k:
                a, b = (x[at + k * step] for (x, at), step in zip(starts, steps, strict=True))
                total.set(multiply_add(ir.cast(a, wide), ir.cast(b, wide), total, dtype))
            point.store(0, total)
    return kernel
