"""Stable sorts of a matrix's rows: by radix for long rows, and by ranking for short ones.

A radix pass is a counting sort on one byte of the keys. It counts those digits in each block of a
row, and then moves "loads" (the elements, and their indices) to where they belong. On a CPU an
elementwise kernel extracts the digits first, since only that runs in SIMD lanes.
"""

from dpx.caches import cached
from dpx.compiler import ir
from dpx.compiler.kernels.sort import radix_cpu, radix_gpu
from dpx.compiler.lowering import Context
from dpx.compiler.ordering import Key, key_types, precedes
from dpx.compiler.strides import cdiv
from dpx.compiler.values import Region, Value


def sort_rows(
    context: Context,
    x: Region,
    descending: bool = False,
    indices: bool = False,
    bits: int | None = None,
) -> tuple[Region, Region | None]:
    """Return a contiguous matrix with its rows sorted, and if asked where each element was.

    `bits` says that only so many low bits of the keys differ.
    """
    length = x.shape[1]
    keys = [(Key(which, descending), dtype) for which, dtype in enumerate(key_types(x.dtype))]
    passes = [
        (key, shift)
        for key, dtype in reversed(keys)
        for shift in range(0, bits or 8 * dtype.itemsize, 8)
    ]
    shape, tuning, saved = context.target.shape, context.target.tuning, min(len(passes), 4)
    if length <= tuning.rank_longest * saved or x.size * length <= tuning.rank_most_work * saved:
        stored = [context.copy(Value.apply(key, dtype, x.shape, x.value())) for key, dtype in keys]
        loads = _rank(context, stored, _loads(context, x, indices))
    elif shape == "gpu":
        loads = radix_gpu.sort_rows(context, _raw(x), x.dtype, passes, indices)
    else:
        loads = _loads(context, x, indices)
        for key, shift in passes:
            operands = loads[0]._replace(dtype=x.dtype).value(), Value.scalar(shift, ir.uint8)
            digits = context.copy(Value.apply(key, ir.uint8, x.shape, *operands))
            moved = [context.empty(x.shape, load.dtype) for load in loads]
            radix_cpu.distribute(context, digits, loads, moved)
            loads = moved
    return loads[0]._replace(dtype=x.dtype), loads[1] if indices else None


def _loads(context: Context, x: Region, indices: bool) -> list[Region]:
    places = Value.index(x.shape, (0, 1)).astype(ir.uint32 if x.shape[1] <= 2**32 else ir.uint64)
    return [_raw(x), context.copy(places)] if indices else [_raw(x)]


def _raw(x: Region) -> Region:
    """Move elements as plain bits: every NaN is kept as it is, and dtypes share kernels."""
    return x if x.dtype.itemsize > 8 else x._replace(dtype=ir.unsigned_of(x.dtype))


def _rank(context: Context, keys: list[Region], loads: list[Region]) -> list[Region]:
    rows, length = shape = loads[0].shape
    moved = [context.empty(shape, load.dtype) for load in loads]
    is_cpu = context.target.shape == "cpu"
    kernel = _rank_kernel(tuple(x.dtype for x in keys), tuple(x.dtype for x in loads), is_cpu)
    arguments = [*keys, *loads, *moved, rows, length]
    if is_cpu:
        lanes, size = context.target.tuning.cpu_lanes, context.target.group_size
        width = length if length < lanes // 4 else min(cdiv(length, lanes) * lanes, size)
        height = min(rows, 4 * size // width)  # each item loops, so a short task is enough
        groups = (cdiv(length, width), cdiv(rows, height))
        context.launch(kernel, arguments, groups, (width, height))
    else:
        size = context.target.group_size
        context.launch(kernel, arguments, (cdiv(rows * length, size),), (size,))
    return moved


@cached
def _rank_kernel(
    key_dtypes: tuple[ir.DType, ...], load_dtypes: tuple[ir.DType, ...], is_cpu: bool
) -> ir.Kernel:
    """A work-item finds its element's place by counting the elements that come before it."""
    with ir.kernel("rank_sort") as kernel:
        keys = [ir.pointer("keys", dtype) for dtype in key_dtypes]
        loads = [ir.pointer("x", dtype) for dtype in load_dtypes]
        moved = [ir.pointer("out", dtype, writable=True) for dtype in load_dtypes]
        rows, length = ir.scalar("rows", ir.int64), ir.scalar("n", ir.int32)
        if is_cpu:  # SIMD lanes share a row, and so the loads from it
            row, i = ir.global_id(1), ir.global_id(0, ir.int32)
        else:
            row, i = ir.global_id() // length, ir.cast(ir.global_id() % length, ir.int32)
        row, i = ir.let("row", row), ir.let("i", i)
        with ir.if_((row < rows) & (i < length)):
            first = ir.let("first", row * length)
            mine = [ir.let("mine", key[first + i]) for key in keys]
            rank = ir.var("rank", 0)
            with ir.for_("j", 0, length, unroll=4) as j:
                theirs = [ir.let("theirs", key[first + j]) for key in keys]
                rank.set(rank + ir.cast(precedes(theirs, mine, j < i), ir.int32))
            for load, out in zip(loads, moved, strict=True):
                out[first + rank] = load[first + i]
    return kernel
