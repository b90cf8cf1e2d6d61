"""A radix sort's pass on a CPU: each thread counts, and then moves, one long block of a row."""

from collections.abc import Iterator

from dpx.caches import cached
from dpx.compiler import ir
from dpx.compiler.lowering import Context
from dpx.compiler.strides import cdiv
from dpx.compiler.values import Region

_DIGITS = 256
_AHEAD = 128  # bytes: two cache lines
_TALLIES = 4  # equal neighbours would otherwise wait for each other's increments


def distribute(context: Context, digits: Region, loads: list[Region], moved: list[Region]) -> None:
    """Move each row of the loads into the stable order of its digits."""
    (rows, length), tuning = digits.shape, context.target.tuning
    wanted = cdiv(tuning.radix_blocks_per_unit * context.target.compute_units, rows)
    wanted = min(wanted, tuning.radix_cpu_most_blocks, length // tuning.radix_cpu_least_block)
    blocks = max(wanted, cdiv(length, 2**31))
    counts = context.empty((rows, blocks, _DIGITS), ir.uint32)
    common = [digits, length, cdiv(length, blocks)]
    context.launch(_count_kernel(tuning.radix_cpu_batch), [*common, counts], (blocks, rows))
    kernel = _move_kernel(tuple(load.dtype for load in loads), tuning.radix_cpu_batch)
    context.launch(kernel, [*common, counts, *loads, *moved], (blocks, rows))


def _block() -> tuple[ir.Expr, ir.Expr, ir.Expr, ir.Expr]:
    """Declare the common parameters; return the digits, the row's start and the block's bounds."""
    digits = ir.pointer("digits", ir.uint8)
    length, size = ir.scalar("n", ir.int64), ir.scalar("block_size", ir.int64)
    start = ir.let("start", ir.group_id(1) * length)
    first = ir.let("first", start + ir.group_id(0) * size)
    return digits, start, first, ir.let("stop", ir.minimum(first + size, start + length))


def _batches(first: ir.Expr, stop: ir.Expr, batch: int) -> Iterator[tuple[ir.Expr, int]]:
    """Open a loop over whole batches and then one over the rest; give each one's index and size.

    A load may have to wait for the addresses of all earlier stores, so a batch loads first.
    """
    whole = ir.let("whole", stop - (stop - first) % batch)
    for start, end, size in ((first, whole, batch), (whole, stop, 1)):
        with ir.for_("i", start, end, size) as i:
            yield i, size


def _read(pointer: ir.Expr, i: ir.Expr, size: int) -> list[ir.Expr]:
    return [ir.let("t", pointer[i + k]) for k in range(size)]


@cached
def _count_kernel(batch: int) -> ir.Kernel:
    with ir.kernel("radix_count", (1,)) as kernel:
        digits, _, first, stop = _block()
        counts = ir.pointer("counts", ir.uint32, writable=True)
        tally = ir.private_array("tally", ir.uint32, _TALLIES * _DIGITS)
        with ir.for_("d", 0, _TALLIES * _DIGITS, 16) as d:
            tally[d] = ir.splat(ir.const(0, ir.uint32), 16)

        for i, size in _batches(first, stop, batch):
            for k, digit in enumerate(_read(digits, i, size)):
                slot = ir.let("slot", ir.cast(digit, ir.int64) + k % _TALLIES * _DIGITS)
                tally[slot] = tally[slot] + 1
        mine = ir.let("mine", (ir.group_id(1) * ir.num_groups(0) + ir.group_id(0)) * _DIGITS)
        with ir.for_("d", 0, _DIGITS, 16) as d:
            counts[mine + d] = sum(ir.load(tally, d + k * _DIGITS, 16) for k in range(_TALLIES))
    return kernel


@cached
def _move_kernel(dtypes: tuple[ir.DType, ...], batch: int) -> ir.Kernel:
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
        lead = ir.let("lead", digits[first])
        with ir.if_(table[ir.group_id(0) * _DIGITS + lead] == stop - first):
            ir.comment("All digits are equal, as the high ones of small numbers are.")
            for load, out in zip(loads, moved, strict=True):
                _copy(out + places[lead], load + first, stop - first)
        with ir.else_():
            for i, size in _batches(first, stop, batch):
                targets = []
                for digit in _read(digits, i, size):
                    targets.append(ir.let("to", places[digit]))
                    places[digit] = targets[-1] + 1
                elements = [_read(load, i, size) for load in loads]
                for out, taken in zip(moved, elements, strict=True):
                    for to, element in zip(targets, taken, strict=True):
                        out[to] = element
                        # The core's own prefetcher cannot follow a stream for each digit.
                        ir.prefetch(out + to + _AHEAD // out.dtype.itemsize)
    return kernel


def _copy(to: ir.Expr, source: ir.Expr, count: ir.Expr) -> None:
    lanes = 1 if to.dtype.kind == "c" else 8
    whole = ir.let("whole", count - count % lanes)
    with ir.for_("k", 0, whole, lanes) as k:
        to[k] = ir.load(source, k, lanes)
    with ir.for_("k", whole, count) as k:
        to[k] = source[k]
