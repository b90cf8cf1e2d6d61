"""The CPU's kernel for a large matrix: it reduces along the rows, down the columns, or both.

A sub-group takes a band of rows, cuts it into a few runs, and sweeps a row of each run at once.
A core loads faster from several places than from one, the more so as each row goes on where the
last one ended, and what is the same for every row is loaded once for them all.
What is reduced down the columns may use a row's results: that sweep finds the rows in the cache.
"""

import functools
from typing import NamedTuple

from dpx.caches import cached
from dpx.compiler import ir
from dpx.compiler.kernels.reduce.kernel import CASCADE, Folds, Sweeps, across_lanes, tree
from dpx.compiler.nest import Operands, Pattern


class BandForm(NamedTuple):
    """The first `along` folds reduce each row, and the others each column of a band."""

    along: int
    lanes: int
    together: int  # rows in one sweep


@cached
def band_kernel(pattern: Pattern, folds: Folds, form: BandForm) -> ir.Kernel:
    """Return the kernel, for a pattern whose groups are (nothing, rows, nothing, columns).

    Its parameters are the nest's, a pointer to every band's totals for each fold down the
    columns, and the height of a band. The states have one part.
    """
    sweeps = Sweeps(pattern, folds)
    name = "_".join(["reduce_bands", *dict.fromkeys(reduction.name for reduction, _ in folds)])
    with ir.kernel(name, (form.lanes,), form.lanes) as kernel:
        operands = Operands(pattern)
        _, rows, _, columns = operands.extents
        partials = {}
        for fold in sweeps.folds[form.along :]:
            partial = ir.pointer("partial", sweeps.dtypes(fold)[0], writable=True)
            partials[fold.numbers[0]] = totals = ir.let("totals", partial + ir.group_id() * columns)
            with ir.for_("j", ir.local_id(0, ir.int64), columns, form.lanes) as j:
                (totals[j],) = fold.reduction.neutral(sweeps.dtypes(fold))
        height = ir.scalar("height", ir.int64)
        top = ir.let("top", ir.group_id() * height)
        bottom = ir.let("bottom", ir.minimum(top + height, rows))
        run = ir.let("run", (bottom - top) // form.together)
        rest = ir.let("rest", top + run * form.together)
        for start, stop, count in ((top, top + run, form.together), (rest, bottom, 1)):
            with ir.for_("row", start, stop) as row:
                _rows(sweeps, operands, [row + k * run for k in range(count)], partials, form.lanes)
    return kernel


def _rows(
    sweeps: Sweeps,
    operands: Operands,
    rows: list[ir.Expr],
    partials: dict[int, ir.Expr],
    lanes: int,
) -> None:
    """Do all the work of a few rows."""
    given: list[dict[int, ir.Expr]] = [{} for _ in rows]
    results: list[dict[int, ir.Expr]] = [{} for _ in rows]
    lane, columns = ir.let("lane", ir.local_id(0, ir.int64)), operands.extents[3]
    even = ir.let("even", columns & -lanes)
    last, pattern = max(map(sweeps.round_of, sweeps.folds)), sweeps.pattern
    reads = [number for number, term in enumerate(pattern.terms) if term.kind == "read"]
    matrices = [n for n in reads if pattern.last_stride(n, 1) != 0 and pattern.last_stride(n, 3)]

    def evaluate(now: int) -> None:
        for row, found, known in zip(rows, results, given, strict=True):
            sweeps.evaluate(functools.partial(operands.at, 0, row, 0, 0), now, found, known)

    def sweep(now: int) -> None:
        active = [fold for fold in sweeps.folds if sweeps.round_of(fold) == now]
        down = [fold for fold in active if fold.numbers[0] in partials]
        along = [(fold, k) for fold in active if fold not in down for k in range(len(rows))]

        def fresh() -> list[list[ir.Expr]]:
            return [fold.reduction.start(sweeps.dtypes(fold)) for fold, _ in along]

        def visit(totals: list[list[ir.Expr]], j: ir.Expr) -> None:
            for i in rows if now else ():  # these rows are cached, so memory is free for the next
                later = operands.at(0, i + 1, 0, j)
                for number in matrices:
                    ir.prefetch(operands.parameters[number] + later.offset(number))
            j = ir.let("column", j + lane)
            points = [operands.at(0, i, 0, j, given=g) for i, g in zip(rows, given, strict=True)]
            for (fold, k), total in zip(along, totals, strict=True):
                fold.reduction.update(total, [points[k].value(fold.numbers[0])])
            for reduction, (number,) in down:
                state = tree(reduction, [[point.value(number)] for point in points])
                (partials[number][j],) = reduction.join([partials[number][j]], state)
            stores = sweeps.full if now == last else []
            for point, which, value in [(p, w, p.term(t)) for p in points for w, t in stores]:
                point.store(which, value)

        totals, span = fresh(), CASCADE[0] * lanes
        with ir.for_("block", 0, even, span) as block:
            parts = fresh()
            with ir.for_("j", block, ir.let("end", ir.minimum(block + span, even)), lanes) as j:
                visit(parts, j)
            for (fold, _), total, part in zip(along, totals, parts, strict=True):
                fold.reduction.update(total, part)
        with ir.if_(even + lane < columns):
            visit(totals, even)
        for (fold, k), total in zip(along, totals, strict=True):
            across_lanes(fold.reduction, total, lanes)
            results[k][fold.numbers[0]] = total[0]

    for now in range(last + 1):
        evaluate(now)
        sweep(now)
    evaluate(last + 1)
    with ir.if_(lane == 0):
        for row, known in zip(rows, given, strict=True):
            for which, term in sweeps.stores:
                if (which, term) not in sweeps.full:
                    operands.at(0, row, 0, 0).store(which, known[term])
