"""Sorts the elements of short rows on a CPU, with a row in each lane of a SIMD register.

A sorting network needs no branches, but it sorts keys alone and is not stable. That shows only
where elements with equal keys differ, in zeros and NaN, so those are copied again afterwards.
"""

from dpx.caches import cached
from dpx.compiler import ir
from dpx.compiler.lowering import Context
from dpx.compiler.ordering import ElementOrder, Key, key
from dpx.compiler.strides import cdiv
from dpx.compiler.values import Region, Value


def sort_rows(context: Context, x: Region, descending: bool) -> Region:
    """Return a contiguous matrix of real numbers with its rows sorted."""
    rows, length = x.shape
    unsigned = ir.unsigned_of(x.dtype)
    keys = context.copy(Value.apply(Key(0, descending), unsigned, x.shape, x.value()))
    lanes = min(16, 32 // unsigned.itemsize)
    tuning = context.target.tuning
    share = lanes * max(tuning.network_cpu_task // (lanes * length), 1)
    kernel = _network_kernel(unsigned, lanes, max(tuning.network_cpu_longest))
    context.launch(kernel, [keys, rows, length, share], (cdiv(rows, share),))
    element = ElementOrder(x.dtype, descending)
    bits = context.copy(Value.apply(element, unsigned, x.shape, keys.value()))
    if x.dtype.kind == "f":
        arguments = [x, keys, bits, rows, length]
        context.launch(_restore_kernel(x.dtype, descending), arguments, (cdiv(rows, 64),), (64,))
    return bits._replace(dtype=x.dtype)


@cached
def _network_kernel(dtype: ir.DType, lanes: int, longest: int) -> ir.Kernel:
    with ir.kernel("network_sort", (1,)) as kernel:
        keys = ir.pointer("keys", dtype, writable=True)
        rows, length, share = (ir.scalar(name, ir.int64) for name in ("rows", "n", "share"))
        columns = ir.private_array("columns", dtype, longest * lanes)
        first = ir.let("first", ir.group_id() * share)
        with ir.for_("top", first, ir.minimum(first + share, rows), lanes) as top:
            ir.comment("Lanes past the end repeat the last row.")
            lines = [
                ir.let("row", keys + ir.minimum(top + lane, rows - 1) * length)
                for lane in range(lanes)
            ]
            with ir.for_("i", 0, length) as i:
                columns[i * lanes] = ir.vector(*(line[i] for line in lines))
            _merge_exchange(columns, length, lanes)
            with ir.for_("i", 0, length) as i:
                column = ir.let("column", ir.load(columns, i * lanes, lanes))
                for lane, line in enumerate(lines):
                    line[i] = column[lane]
    return kernel


def _merge_exchange(columns: ir.Expr, length: ir.Expr, lanes: int) -> None:
    """Batcher's network for any length: compare i with i + gap wherever i & p is `phase`."""
    half = ir.let("half", ir.const(1, ir.int64) << (63 - ir.call("clz", length - 1)))
    p = ir.var("p", half)
    with ir.while_(p > 0):
        q, gap, phase = ir.var("q", half * 2), ir.var("gap", p), ir.var("phase", half * 0)
        with ir.while_(q > p):
            i, pair = ir.var("i", phase), ir.var("pair", half * 0)
            with ir.while_(i < length - gap):
                a, b = (ir.let("v", ir.load(columns, at * lanes, lanes)) for at in (i, i + gap))
                columns[i * lanes] = ir.minimum(a, b)
                columns[(i + gap) * lanes] = ir.maximum(a, b)
                pair.set(pair + 1)
                i.set(pair + (pair & -p) + phase)
            q.set(q >> 1)
            gap.set(q - p)
            phase.set(p)
        p.set(p >> 1)


@cached
def _restore_kernel(dtype: ir.DType, descending: bool) -> ir.Kernel:
    """Overwrite a sorted row's run of zeros, and of NaN, with those of the row as it was."""
    unsigned = ir.unsigned_of(dtype)
    with ir.kernel("restore_ties") as kernel:
        x, keys = ir.pointer("x", dtype), ir.pointer("keys", unsigned)
        out = ir.pointer("out", unsigned, writable=True)
        rows, length = ir.scalar("rows", ir.int64), ir.scalar("n", ir.int64)
        first = ir.let("first", ir.global_id() * length)
        with ir.if_(ir.global_id() < rows):
            for tie in (ir.const(1 << (8 * dtype.itemsize - 1), unsigned), ir.const(-1, unsigned)):
                to, left = ir.var("to", first), ir.var("left", length)
                with ir.while_(left > 1):
                    part = ir.let("part", left >> 1)
                    to.set(to + ir.select(keys[to + part - 1] < tie, part, 0))
                    left.set(left - part)
                with ir.if_(keys[to] == tie), ir.for_("i", first, first + length) as i:
                    with ir.if_(key(x[i], 0, descending) == tie):
                        out[ir.minimum(to, first + length - 1)] = ir.bitcast(x, unsigned)[i]
                        to.set(to + 1)
    return kernel
