"""Counts how many elements of each row fall in each of a few bins.

A work-group counts one block of a row in memory of its own, so that no two contend for a count.
"""

from dpx.caches import cached
from dpx.compiler import ir
from dpx.compiler.lowering import Context
from dpx.compiler.nest import Nest, Operands, Pattern
from dpx.compiler.strides import cdiv
from dpx.compiler.values import Region, Value

MOST_BINS = 4096  # their counts take the 16 KiB of local memory that every device can spare
_PER_BIN = 8  # elements that a block has for each bin, which pay for clearing and storing it


def count_blocks(context: Context, x: Value, bins: int, edges: Region | None = None) -> Region:
    """Return counts with the axes (rows, blocks, bins). Elements in no bin are passed over.

    Without the bins' `edges`, which have its dtype, an element is the number of its bin.
    """
    target, tuning, last = context.target, context.target.tuning, len(x.shape) - 1
    nest = Nest(x.shape, [range(last), [last]], [x], target=target)
    (rows, length), is_cpu = nest.extents, target.shape == "cpu"
    items = 1 if is_cpu else target.group_size
    batch = tuning.tally_batch if len(nest.pattern.terms) <= 2 * tuning.most_unrolled_terms else 1
    least = max(_PER_BIN * bins, tuning.cpu_task if is_cpu else items * tuning.gpu_turns[0])
    wanted = cdiv(tuning.tally_blocks_per_unit * target.compute_units, rows)
    size = min(max(cdiv(length, wanted), least), 2**30)
    size = cdiv(size, items * batch) * items * batch
    blocks = cdiv(length, size)
    counts = context.empty((rows, blocks, bins), ir.int32)
    arguments = [*nest.arguments, size, blocks, bins, counts]
    kernel = _kernel(nest.pattern, items, batch, edges is not None)
    context.launch(kernel, arguments if edges is None else [*arguments, edges], (rows * blocks,))
    return counts


def _bins_between(edges: ir.Expr, bins: ir.Expr, elements: list[ir.Expr]) -> list[ir.Expr]:
    """Search for several elements in step, so that their loads overlap. The last bin is closed."""
    lows, left = [ir.var("low", 0) for _ in elements], ir.var("left", bins)
    with ir.while_(left > 1):
        part = ir.let("part", left >> 1)
        for low, x in zip(lows, elements, strict=True):
            low.set(low + (part & -ir.cast(edges[low + part] <= x, ir.int32)))
        left.set(left - part)
    least, most = ir.let("least", edges[0]), ir.let("most", edges[bins])
    pairs = zip(lows, elements, strict=True)
    return [ir.let("bin", ir.select((least <= x) & (x <= most), low, -1)) for low, x in pairs]


@cached
def _kernel(pattern: Pattern, items: int, batch: int, has_edges: bool) -> ir.Kernel:
    index = pattern.index_type
    with ir.kernel("tally", (items,)) as kernel:
        operands = Operands(pattern)
        size, blocks = ir.scalar("block_size", index), ir.scalar("blocks", index)
        bins, counts = ir.scalar("bins", ir.int32), ir.pointer("counts", ir.int32, writable=True)
        edges = ir.pointer("edges", pattern.terms[pattern.values[0]].dtype) if has_edges else None
        tally = (ir.local_array if items > 1 else ir.private_array)("tally", ir.int32, MOST_BINS)
        item, row = ir.let("item", ir.local_id()), ir.let("row", ir.group_id(0, index) // blocks)
        first = ir.let("first", ir.group_id(0, index) % blocks * size)
        stop = ir.let("stop", first + ir.minimum(size, operands.extents[1] - first))
        whole = ir.let("whole", stop - (stop - first) % (items * batch))
        with ir.for_("bin", item, bins, items) as k:
            tally[k] = 0
        if items > 1:
            ir.barrier()
        for start, end, count in (first, whole, batch), (whole, stop, 1):
            with ir.for_("i", start + item, end, items * count, unroll=1) as i:
                loaded = [operands.at(row, i + k * items).value(0) for k in range(count)]
                for number in loaded if edges is None else _bins_between(edges, bins, loaded):
                    unsigned = ir.uint64 if number.dtype.itemsize == 8 else ir.uint32
                    with ir.if_(ir.cast(number, unsigned) < ir.cast(bins, unsigned)):
                        if items > 1:
                            ir.atomic("add", tally + number, 1)
                        else:
                            tally[number] = tally[number] + 1
        if items > 1:
            ir.barrier()
        with ir.for_("bin", item, bins, items) as k:
            counts[ir.group_id() * bins + k] = tally[k]
    return kernel
