"""Makes a launch of some statements: for one worker, or for a parallel nest over the device."""

import math
from collections.abc import Sequence
from contextlib import nullcontext

from dpx.compiler import ir
from dpx.compiler.ir.varying import users_loops
from dpx.compiler.loops.costs import Spread, is_ragged, most_workers, trips_of
from dpx.compiler.loops.dependence import Dependences
from dpx.compiler.loops.jamming import jammed
from dpx.compiler.loops.kernel import KernelWriter, Surroundings, most_trips, unflattened
from dpx.compiler.loops.regrouping import perfect_nest
from dpx.compiler.loops.statements import Command, Loop
from dpx.compiler.loops.team import TeamWriter
from dpx.compiler.steps import Launch
from dpx.compiler.strides import cdiv

_MOST_GROUPS = 1 << 18  # past it, each work-item takes several iterations


def launch_of(
    nest: Surroundings,
    facts: Dependences,
    block: Sequence[Command],
    spread: Spread | None,
    is_checked: bool,
) -> Launch:
    """Return the launch that runs a block, and then a parallel nest if there is one.

    If it `is_checked`, it does nothing after an error.
    """
    costs, target = nest.costs, nest.costs.target
    loops = spread.loops if spread else []
    by_items = spread is not None and spread.form == "items"
    if costs.is_cpu and not by_items:
        block = list(map(jammed, block))
        loops = perfect_nest(jammed(loops[0]))[: len(loops)] if loops else []
    whole = [*block, *loops[:1]]
    team = 1 if by_items else costs.team_size(loops[-1].body if loops else block)
    lanes = target.sub_group_size if team > 1 else None
    groups: tuple[int, ...]
    size: tuple[int, ...]
    if by_items and costs.is_cpu:
        groups, size = _cpu_grid(loops, nest)
        lanes = size[0]
    elif by_items:
        size = (_gpu_group_size(loops, nest),)
        groups = (min(cdiv(_box(loops), size[0]), _MOST_GROUPS),)
    else:
        each = costs.tuning.cpu_tasks_per_core if costs.is_cpu else cdiv(2048, max(team, 64))
        groups, size = (
            (min(_box(loops), each * target.compute_units, most_workers(whole)),),
            (team,),
        )

    with ir.kernel("loop", None if by_items and costs.is_cpu else size, lanes) as kernel:
        if team > 1:
            writer: KernelWriter = TeamWriter(nest, whole, groups[0], team, facts)
        else:
            writer = KernelWriter(nest, whole, groups[0])
        if is_checked:
            writer.stop_if_failed()
        has_lanes = math.prod(size) > 1
        with users_loops() if has_lanes else nullcontext(), writer.shared_cells(whole):
            if isinstance(writer, TeamWriter) and not loops:
                writer.barrier()  # the first item must not store a cell before the last has read it
            writer.block(block)
            if by_items and costs.is_cpu:
                _write_cpu_items(writer, loops)
            elif by_items:
                writer.each_point(loops, ir.global_id(), ir.num_groups() * size[0])
            elif len(loops) == 1 and costs.is_cpu:
                _write_cpu_share(writer, loops[0])
            elif loops:
                writer.each_point(loops, ir.group_id(), ir.num_groups())
    return Launch(kernel, target, writer.arguments, groups, size)


def _box(loops: Sequence[Loop]) -> int:
    """Return the iterations in a nest's box, or a guess if their bound is far off."""
    return max(min(most_trips(loops), 4 ** len(loops) * math.ceil(trips_of(loops))), 1)


def _gpu_group_size(loops: Sequence[Loop], nest: Surroundings) -> int:
    """Return the usual size, or less if that would leave compute units idle."""
    target = nest.costs.target
    size = target.group_size
    while size > target.sub_group_size and _box(loops) < size * target.compute_units:
        size //= 2
    return size


def _cpu_grid(loops: Sequence[Loop], nest: Surroundings) -> tuple[tuple[int, int], tuple[int, int]]:
    """A work-group is one set of SIMD lanes wide, and its rows reuse what those have loaded."""
    target, tuning = nest.costs.target, nest.costs.tuning
    columns, rows = most_trips(loops[-1:]), most_trips(loops[:-1])
    width = 8 if columns <= 8 else tuning.cpu_lanes
    tasks = tuning.cpu_tasks_per_core * target.compute_units
    height = max(min(rows * cdiv(columns, width) // tasks, rows, 64), 1)
    return (cdiv(columns, width), cdiv(rows, height)), (width, height)


def _write_cpu_items(writer: KernelWriter, loops: Sequence[Loop]) -> None:
    *sides, columns = writer.extents(loops, ir.int64)
    column, row = ir.let("column", ir.global_id(0)), ir.let("row", ir.global_id(1))
    inside = row < math.prod(sides, start=ir.const(1, ir.int64))
    if not is_ragged(loops[-1], loops[:-1]):
        inside &= column < columns
    with ir.if_(inside):
        writer.point(loops, [*(unflattened(row, sides) if sides else ()), column])


def _write_cpu_share(writer: KernelWriter, loop: Loop) -> None:
    """Each thread takes a run of iterations."""
    (count,) = writer.extents([loop], ir.int64)
    share = ir.let("share", cdiv(count, ir.num_groups()))
    first = ir.let("first", ir.group_id() * share)
    start = writer.value(loop.start, {})
    writer.loop(loop, start + first, ir.let("stop", start + ir.minimum(first + share, count)))
