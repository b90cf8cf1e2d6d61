"""Scans along one axis, in which no work-group waits for another. See also once.py.

Where rows are too few to keep the device busy they are cut into chunks. The totals of the chunks
are reduced and scanned first, and each team then starts from what precedes its chunk.
"""

import functools
from collections.abc import Sequence
from contextlib import nullcontext

from dpx.compiler import ir
from dpx.compiler.kernels.teams import (
    CPU_STREAMS,
    CPU_TASK,
    GPU_RESIDENT,
    Axes,
    Form,
    Schedule,
    Team,
    kernel_for,
)
from dpx.compiler.nest import Operands, Pattern
from dpx.compiler.reductions import Reduction, State
from dpx.compiler.strides import cdiv
from dpx.compiler.target import Target


def scan_schedule(axes: Axes, target: Target, in_order: bool) -> Schedule:
    """Return the fastest way to scan."""
    rows, columns, lanes = axes.rows, axes.columns, target.sub_group_size
    if target.shape == "cpu":
        groups = axes.divide(axes.kept, 8)
        width = axes.extent(groups[1])
        if axes.across and width >= 8:
            length = max(CPU_STREAMS, CPU_TASK // width)
        else:  # a running total has no use for SIMD lanes along a row
            groups = [axes.kept, []]
            enough = rows >= target.compute_units and not axes.across
            length = columns if enough else max(CPU_TASK // rows, 1024)
        whole = in_order or columns <= 4 * length
        return axes.schedule(groups, 1, columns if whole else length, target)
    if in_order or columns <= 8 or (axes.across and rows >= lanes):
        team = 1
    else:
        team = min(8, lanes) if columns <= 64 else lanes
    turns, items = cdiv(columns, team), target.compute_units * GPU_RESIDENT
    if not in_order and turns > 64 and 2 * rows * team < items:
        wanted = 32 * items if team > 1 else items // 2
        turns = max(16, 8 * cdiv(turns, 8 * cdiv(wanted, rows * team)))
    return axes.schedule([[], axes.kept], team, turns * team, target)


@functools.lru_cache(maxsize=2048)
def scan_kernel(
    pattern: Pattern, reduction: Reduction, parts: int, stored: int, form: Form
) -> ir.Kernel:
    """Return the kernel that scans chunks.

    The pattern's values are the `parts` of the elements' states and, if rows are split, those of
    what precedes each chunk, with the chunk's number as the column. Its destinations take the
    first `stored` parts of the running total; any more take the identity, once in each row.
    """
    with kernel_for(f"scan_{reduction.name}", form) as kernel:
        team = Team(Operands(pattern), form)
        dtypes = [pattern.terms[term].dtype for term in pattern.values[:parts]]
        total = reduction.start(dtypes)
        if len(pattern.destinations) > stored:
            with ir.if_(team.leader & (team.chunk == 0)):
                for which, x in enumerate(total[:stored], stored):
                    team.at(0, 0, {}).store(which, x)
        if form.split:
            point = team.at(0, team.chunk, {})
            for which, x in enumerate(total, parts):
                x.set(point.value(which))

        def visit(columns: Sequence[ir.Expr], inside: ir.Expr | None) -> None:
            points, states = [], []
            for column in columns:
                if inside is None:
                    points.append(team.at(0, column, {}))
                    states.append([points[-1].value(which) for which in range(parts)])
                else:
                    states.append(reduction.start(dtypes))
                    with ir.if_(inside):
                        point = team.at(0, column, {})
                        for which, x in enumerate(states[-1]):
                            x.set(point.value(which))
            for k, state in enumerate(states):
                running = reduction.join(total, _scan_lanes(team, reduction, state))
                with nullcontext() if inside is None else ir.if_(inside):
                    point = points[k] if points else team.at(0, columns[k], {})
                    for which, x in enumerate(running[:stored]):
                        point.store(which, x)
                for variable, x in zip(total, running, strict=True):
                    last = ir.lane_id() | (team.size - 1)
                    variable.set(ir.shuffle(x, last) if team.size > 1 else x)

        start, stop = team.inner
        if 1 < team.size < form.sub_group:
            # The teams of a sub-group shuffle together, so idle ones must loop as often.
            even, end = start, team.operands.extents[3]
        else:
            unroll = (8 if team.size > 1 else 4) if form.group else 1  # loads in flight
            step = team.size * unroll
            even, end = ir.let("even", stop - (stop - start) % step), stop
            with ir.for_("j", start, even, step) as j:
                visit([j + k * team.size + team.lane for k in range(unroll)], None)
        if form.group:
            with ir.for_("j", even, end, team.size) as j:
                column = ir.let("column", j + team.lane)
                visit([column], column < stop if team.size > 1 else None)
    return kernel


def _scan_lanes(team: Team, reduction: Reduction, state: State) -> State:
    """Return the combination of the states of this item and of those before it in the team."""
    for bit in range(team.size.bit_length() - 1):
        source = (ir.lane_id() - (1 << bit)) & (team.form.sub_group - 1)
        joined = reduction.join([ir.shuffle(x, source) for x in state], state)
        state = [
            ir.let("t", ir.select(team.lane >= 1 << bit, new, old))
            for new, old in zip(joined, state, strict=True)
        ]
    return state
