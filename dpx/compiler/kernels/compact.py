"""Compaction: keep the elements that a mask selects, in order.

A team of work-items owns a block of elements: one work-item on a CPU, a sub-group on a GPU.
A first kernel counts each block's hits, and given their running sum a second stores them.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dpx.caches import cached
from dpx.compiler import ir
from dpx.compiler.lowering import Context
from dpx.compiler.nest import Nest, Operands, Pattern
from dpx.compiler.strides import cdiv
from dpx.compiler.values import Region, Value


def count_hits(context: Context, mask: Value, counts: Region) -> None:
    """Store the number of true elements in each block."""
    _launch(context, _count_kernel, [mask], counts)


def store_hits(context: Context, mask: Value, x: Value, ends: Region, out: Region) -> None:
    """Store `x` where the mask is true; `ends` is the running sum of the blocks' counts."""
    _launch(context, _store_kernel, [mask, x], ends, out)


def _launch(context: Context, generate: Any, values: list[Value], *regions: Region) -> None:
    target, shape = context.target, values[0].shape
    nest = Nest(shape, [range(len(shape))], values, target=target)
    lanes, teams = (
        (1, 1)
        if target.shape == "cpu"
        else (target.sub_group_size, target.tuning.compact_gpu_teams)
    )
    kernel = generate(nest.pattern, lanes, teams, target.tuning.compact_block)
    context.launch(kernel, [*nest.arguments, *regions], (cdiv(regions[0].size, teams),))


def _kernel(name: str, lanes: int, teams: int) -> Any:
    return ir.kernel(name, (lanes * teams,), lanes if lanes > 1 else None)


@contextmanager
def _block(
    operands: Operands, lanes: int, size: int
) -> Iterator[tuple[ir.Expr, ir.Expr, ir.Expr, ir.Expr]]:
    """Run where the team has a block; give its number and bounds, and this item's lane."""
    (count,) = operands.extents
    block = ir.let("block", ir.global_id(0, count.dtype) // lanes)
    first = ir.let("first", block * size)
    with ir.if_(first < count):
        stop = ir.let("stop", ir.minimum(first + size, count))
        yield block, first, stop, ir.let("lane", ir.local_id() % lanes)


@cached
def _count_kernel(pattern: Pattern, lanes: int, teams: int, size: int) -> ir.Kernel:
    with _kernel("count_hits", lanes, teams) as kernel:
        operands = Operands(pattern)
        counts = ir.pointer("counts", ir.int64, writable=True)
        with _block(operands, lanes, size) as (block, first, stop, lane):
            hits = ir.var("hits", 0)
            with ir.for_("i", first + lane, stop, lanes, unroll=8) as i:
                hits.set(hits + ir.cast(operands.at(i).value(0), ir.int32))
            for level in range(lanes.bit_length() - 1):
                hits.set(hits + ir.shuffle(hits, lane ^ (1 << level)))
            with ir.if_(lane == 0):
                counts[block] = hits
    return kernel


@cached
def _store_kernel(pattern: Pattern, lanes: int, teams: int, size: int) -> ir.Kernel:
    with _kernel("store_hits", lanes, teams) as kernel:
        operands = Operands(pattern)
        ends = ir.pointer("ends", ir.int64)
        out = ir.pointer("out", pattern.terms[pattern.values[1]].dtype, writable=True)
        with _block(operands, lanes, size) as (block, first, stop, lane):
            to = ir.var("to", ir.select(block > 0, ends[block - 1], 0))
            end, i = ir.let("end", ends[block]), ir.var("i", first)
            with ir.while_((to < end) & (i < stop)):
                if lanes == 1:
                    ir.comment("No branch to mispredict: the next element overwrites a miss.")
                    point = operands.at(i)
                    out[to] = point.value(1)
                    to.set(to + ir.cast(point.value(0), ir.int64))
                else:
                    point = operands.at(ir.minimum(i + lane, stop - 1))
                    is_hit = ir.let("is_hit", point.value(0) & (i + lane < stop))
                    hits = ir.ballot(is_hit)
                    lower = (ir.const(1, ir.uint32) << lane) - 1
                    mine = ir.let("mine", to + ir.call("popcount", hits & lower))
                    with ir.if_(is_hit & (mine < end)):
                        out[mine] = point.value(1)
                    to.set(to + ir.call("popcount", hits))
                i.set(i + lanes)
    return kernel
