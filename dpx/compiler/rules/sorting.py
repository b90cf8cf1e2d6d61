"""Rules for sorting, binary search, tallies and compaction."""

from dpx.caches import cached
from dpx.compiler import ir, ordering
from dpx.compiler.kernels import compact, tally
from dpx.compiler.kernels.sort import network, radix
from dpx.compiler.lowering import Context, register_rule
from dpx.compiler.nest import Nest, Operands, Pattern
from dpx.compiler.reductions import REDUCTIONS
from dpx.compiler.rules.reductions import reduce
from dpx.compiler.strides import cdiv, dense_strides
from dpx.compiler.values import Region, Value


@register_rule("sort")
def _sort(context: Context, x: Value, descending: bool) -> list[Value]:
    """Sort along the last axis. A second output gets the indices."""
    length = x.shape[-1]
    rows = context.contiguous(x).view((x.size // length, length), (length, 1))
    results: tuple[Region, Region | None]
    indices = len(context.equation.outputs) > 1
    longest = context.target.tuning.network_cpu_longest[x.dtype.itemsize == 1]
    if context.target.shape == "cpu" and length <= longest and not indices and x.dtype.kind != "c":
        results = (network.sort_rows(context, rows, descending), None)
    else:
        results = radix.sort_rows(context, rows, descending, indices)
    return [
        region.view(x.shape, dense_strides(x.shape)).value().astype(output.dtype)
        for region, output in zip(results, context.equation.outputs, strict=False)
        if region is not None
    ]


@register_rule("search")
def _search(context: Context, table: Value, x: Value, right: bool) -> Region:
    if x.dtype == ir.bool_:  # Intel's CPU compiler gets the vectorised search of bools wrong
        table, x = (context.copy(y.astype(ir.uint8)).value() for y in (table, x))
    out = context.empty(x.shape, ir.int64)
    nest = Nest(x.shape, [range(len(x.shape))], [x], target=context.target)
    arguments = [*nest.arguments, context.contiguous(table), table.size, out]
    size = context.target.group_size
    context.launch(_search_kernel(nest.pattern, right), arguments, (cdiv(x.size, size),), (size,))
    return out


@cached
def _search_kernel(pattern: Pattern, right: bool) -> ir.Kernel:
    """A binary search whose steps depend only on the table's size, so SIMD lanes keep in step."""
    with ir.kernel("binary_search") as kernel:
        operands = Operands(pattern)
        table = ir.pointer("table", pattern.terms[pattern.values[0]].dtype)
        size, out = ir.scalar("size", ir.int64), ir.pointer("out", ir.int64, writable=True)
        i = ir.let("i", ir.global_id())
        with ir.if_(i < operands.extents[0]):
            wanted = ordering.keys(operands.at(i).value(0))
            low, left = ir.var("low", ir.const(0, ir.int64)), ir.var("left", size + 1)
            with ir.while_(left > 1):
                part = ir.let("part", left >> 1)
                found = ordering.keys(ir.let("found", table[low + part - 1]))
                low.set(low + ir.select(ordering.precedes(found, wanted, right), part, 0))
                left.set(left - part)
            out[i] = low
    return kernel


@register_rule("tally")
def _tally(context: Context, x: Value, *edges: Value) -> Value:
    shape = context.equation.outputs[0].shape
    counts = tally.count_blocks(context, x, shape[-1], *map(context.contiguous, edges))
    blocks = (*shape[:-1], *counts.shape[1:])
    parts = counts.view(blocks, dense_strides(blocks)).value().astype(ir.int64)
    (total,) = reduce(context, REDUCTIONS["add"], [parts], (len(shape) - 1,))
    return total.restrided(shape, lambda s: ((*s[:-2], s[-1]), 0))


@register_rule("count_hits")
def _count_hits(context: Context, mask: Value) -> Region:
    counts = context.empty(context.equation.outputs[0].shape, ir.int64)
    compact.count_hits(context, mask, counts)
    return counts


@register_rule("store_hits")
def _store_hits(context: Context, mask: Value, x: Value, ends: Value) -> Region:
    out = context.empty(context.equation.outputs[0].shape, x.dtype)
    compact.store_hits(context, mask, x, context.contiguous(ends), out)
    return out
