"""Scans along one axis, in which no work-group waits for another. See also once.py.

Where rows are too few to keep the device busy they are cut into chunks. The totals of the chunks
are reduced and scanned first, and each team then starts from what precedes its chunk.
"""

from collections.abc import Sequence
from contextlib import nullcontext

from dpx.caches import cached
from dpx.compiler import ir
from dpx.compiler.kernels.teams import Axes, Form, Schedule, Team, gpu_turns, kernel_for
from dpx.compiler.nest import Operands, Pattern
from dpx.compiler.reductions import Reduction, State
from dpx.compiler.strides import cdiv
from dpx.compiler.target import Target


def scan_schedule(axes: Axes, target: Target, in_order: bool) -> Schedule:
    """Return the fastest way to scan."""
    rows, columns, lanes, tuning = axes.rows, axes.columns, target.sub_group_size, target.tuning
    if target.shape == "cpu":
        groups = axes.divide(axes.kept, tuning.cpu_side_by_side)
        width = axes.extent(groups[1])
        if axes.across and width >= tuning.cpu_side_by_side:
            length = max(tuning.streams, tuning.cpu_task // width)
        else:  # a running total has no use for SIMD lanes along a row
            groups = [axes.kept, []]
            enough = rows >= target.compute_units and not axes.across
            length = columns if enough else max(tuning.cpu_task // rows, tuning.cpu_least_chunk)
        whole = in_order or columns <= tuning.scan_cpu_whole_tasks * length
        return axes.schedule(groups, 1, columns if whole else length, target)
    if in_order or columns <= tuning.gpu_small_team or (axes.across and rows >= lanes):
        team = 1
    else:
        team = min(tuning.gpu_small_team, lanes) if columns <= tuning.gpu_short_row else lanes
    turns, items = cdiv(columns, team), target.compute_units * tuning.gpu_resident
    # Cutting reads a row twice, so it pays only while over half of the device would be idle.
    if not in_order and 2 * rows * team < items:
        wanted = tuning.scan_gpu_waves * items if team > 1 else items // 2
        turns = gpu_turns(turns, cdiv(wanted, rows * team), max(tuning.scan_gpu_unroll), tuning)
    return axes.schedule([[], axes.kept], team, turns * team, target)


@cached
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
            unroll = form.tuning.scan_gpu_unroll[team.size > 1] if form.group else 1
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
