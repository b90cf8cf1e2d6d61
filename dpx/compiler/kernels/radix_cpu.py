"""A radix sort's pass on a CPU: each thread counts, and then moves, one long block of a row."""

import functools

from dpx.compiler import ir
from dpx.compiler.lowering import Context
from dpx.compiler.values import Region

_DIGITS = 256
_LEAST_BLOCK = 16384
_MOST_BLOCKS = 64  # each block reads the counts of all the others in its row
_TALLIES = 4  # equal neighbours would otherwise wait for each other's increments


def distribute(context: Context, digits: Region, loads: list[Region], moved: list[Region]) -> None:
    """Move each row of the loads into the stable order of its digits."""
    rows, length = digits.shape
    wanted = min(-(-2 * context.target.compute_units // rows), _MOST_BLOCKS, length // _LEAST_BLOCK)
    blocks = max(wanted, -(-length // 2**31))
    counts = context.empty((rows, blocks, _DIGITS), ir.uint32)
    common = [digits, length, -(-length // blocks)]
    context.launch(_count_kernel(), [*common, counts], (blocks, rows))
    kernel = _move_kernel(tuple(load.dtype for load in loads))
    context.launch(kernel, [*common, counts, *loads, *moved], (blocks, rows))


def _block() -> tuple[ir.Expr, ir.Expr, ir.Expr, ir.Expr]:
    """Declare the common parameters; return the digits, the row's start and the block's bounds."""
    digits = ir.pointer("digits", ir.uint8)
    length, size = ir.scalar("n", ir.int64), ir.scalar("block_size", ir.int64)
    start = ir.let("start", ir.group_id(1) * length)
    first = ir.let("first", start + ir.group_id(0) * size)
    return digits, start, first, ir.let("stop", ir.minimum(first + size, start + length))


@functools.cache
def _count_kernel() -> ir.Kernel:
    with ir.kernel("radix_count", (1,)) as kernel:
        digits, _, first, stop = _block()
        counts = ir.pointer("counts", ir.uint32, writable=True)
        tally = ir.private_array("tally", ir.uint32, _TALLIES * _DIGITS)
        with ir.for_("d", 0, _TALLIES * _DIGITS, 16) as d:
            tally[d] = ir.splat(ir.const(0, ir.uint32), 16)

        def count(i: ir.Expr, which: int) -> None:
            slot = ir.let("slot", ir.cast(digits[i], ir.int64) + which * _DIGITS)
            tally[slot] = tally[slot] + 1

        even = ir.let("even", stop - (stop - first) % _TALLIES)
        with ir.for_("i", first, even, _TALLIES) as i:
            for which in range(_TALLIES):
                count(i + which, which)
        with ir.for_("i", even, stop) as i:
            count(i, 0)
        mine = ir.let("mine", (ir.group_id(1) * ir.num_groups(0) + ir.group_id(0)) * _DIGITS)
        with ir.for_("d", 0, _DIGITS, 16) as d:
            counts[mine + d] = sum(ir.load(tally, d + k * _DIGITS, 16) for k in range(_TALLIES))
    return kernel


@functools.cache
def _move_kernel(dtypes: tuple[ir.DType, ...]) -> ir.Kernel:
    with ir.kernel("radix_move", (1,)) as kernel:
        digits, start, first, stop = _block()
        counts = ir.pointer("counts", ir.uint32)
        loads = [ir.pointer("x", dtype) for dtype in dtypes]
        moved = [ir.pointer("out", dtype, writable=True) for dtype in dtypes]
        blocks = ir.let("blocks", ir.num_groups(0))
        table = ir.let("table", counts + ir.group_id(1) * blocks * _DIGITS)
        places = ir.private_array("places", ir.int64, _DIGITS)
        total = ir.var("total", start)
        with ir.for_("d", 0, _DIGITS) as d, ir.for_("block", 0, blocks) as block:
            with ir.if_(block == ir.group_id(0)):
                places[d] = total
            total.set(total + table[block * _DIGITS + d])
        with ir.for_("i", first, stop, unroll=4) as i:
            digit = ir.let("digit", digits[i])
            to = ir.let("to", places[digit])
            places[digit] = to + 1
            for load, out in zip(loads, moved, strict=True):
                out[to] = load[i]
    return kernel
