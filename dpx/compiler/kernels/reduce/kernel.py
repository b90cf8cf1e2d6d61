"""The reduction kernel: teams sweep rows, once for each round of reductions, and then store.

The pattern's values are the operands of each reduction in turn, and then a value for each
destination. A later operand, or a stored value, uses an earlier reduction's result through a
`Reduced` term. Which sweep does what follows from that.
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from dpx.caches import cached
from dpx.compiler import ir
from dpx.compiler.kernels.teams import Form, Team, kernel_for
from dpx.compiler.nest import Operands, Pattern, Point
from dpx.compiler.reductions import Reduction, State
from dpx.compiler.values import is_quick

Folds: TypeAlias = tuple[tuple[Reduction, int], ...]  # each with the number of parts in its state

# Turns of a loop after which its sum joins a longer one, which keeps the rounding error near that
# of NumPy's pairwise sum. The first is for the inner run, and the second for the outer columns.
CASCADE, _OUTER_CASCADE = (256, 16), (32,)


@dataclass(frozen=True)
class Reduced:
    """The formula that stands for the result of reducing the pattern's value of this number."""

    number: int

    def __call__(self) -> ir.Expr:
        raise AssertionError("a reduction's result was used before its sweep")


class _Fold(NamedTuple):
    reduction: Reduction
    numbers: range  # of its operands among the pattern's values


class Sweeps:
    """What a pattern's terms depend on, and so in which sweep each is evaluated."""

    def __init__(self, pattern: Pattern, folds: Folds) -> None:
        self.pattern = pattern
        self.folds: list[_Fold] = []
        count = 0
        for reduction, parts in folds:
            self.folds.append(_Fold(reduction, range(count, count + parts)))
            count += parts
        self.stores = list(enumerate(pattern.values[count:]))
        self._varying: set[int] = set()
        self._rounds: dict[int, int] = {}
        first_column = sum(pattern.ranks[:2])
        # A term's operands come before it, and so do those of the reduction whose result it is.
        for number, term in enumerate(pattern.terms):
            strides = () if term.walk is None else pattern.walks[term.walk][first_column:]
            if any(stride != 0 for stride in strides) or any(map(self.varies, term.args)):
                self._varying.add(number)
            self._rounds[number] = max(map(self.round, term.args), default=0)
            if isinstance(term.formula, Reduced):
                (fold,) = (fold for fold in self.folds if term.formula.number in fold.numbers)
                self._rounds[number] = 1 + self.round_of(fold)
        # The stores of a whole row, and not of one element for it.
        self.full = [x for x in self.stores if self.varies(pattern.destinations[x[0]])]

    def varies(self, number: int) -> bool:
        """Tell whether a term changes along a row."""
        return number in self._varying

    def round(self, number: int) -> int:
        """Return how many sweeps must be over before a term can be evaluated."""
        return self._rounds[number]

    def round_of(self, fold: _Fold) -> int:
        """Return the sweep that does a reduction."""
        return max(map(self.round, self.operands([fold])))

    def operands(self, folds: Iterable[_Fold]) -> list[int]:
        """Return the terms that some reductions take."""
        return [self.pattern.values[number] for fold in folds for number in fold.numbers]

    def dtypes(self, fold: _Fold) -> list[ir.DType]:
        """Return the types of a reduction's state."""
        return [self.pattern.terms[term].dtype for term in self.operands([fold])]

    def beneath(self, roots: Iterable[int], loaded: Iterable[int] = ()) -> set[int]:
        """Return the terms that are evaluated for each column to get some others."""
        found, seen, stack = set(), set(loaded), list(roots)
        while stack:
            if (number := stack.pop()) not in seen and self.varies(number):
                seen.add(number)
                found.add(number)
                stack += self.pattern.terms[number].args
        return found

    def evaluate(
        self,
        at: Callable[..., Point],
        now: int,
        results: dict[int, ir.Expr],
        given: dict[int, ir.Expr],
    ) -> None:
        """Add to `given` the terms that are the same along a row, and can be had by now.

        `at(given=...)` returns the row's first element.
        """
        terms = self.pattern.terms
        ready = [
            number
            for number, term in enumerate(terms)
            if term.kind != "write" and not self.varies(number) and self.round(number) == now
        ]
        for number in ready:
            if isinstance(formula := terms[number].formula, Reduced):
                given[number] = ir.let("result", results[formula.number])
        point = at(given=given)
        given.update({number: point.term(number) for number in ready})

    def worth_parking(self, earlier: list[int], later: list[int], dtype: ir.DType) -> int | None:
        """Return a costly term that two sweeps share."""
        terms = self.pattern.terms
        for number in sorted(self.beneath(earlier) & self.beneath(later), reverse=True):
            formulas = (terms[n].formula for n in self.beneath([number]) if terms[n].args)
            if terms[number].dtype == dtype and not all(map(is_quick, formulas)):
                return number
        return None


@cached
def reduce_kernel(pattern: Pattern, folds: Folds, form: Form, spare: int | None) -> ir.Kernel:
    """Return the kernel. If `form` splits rows, it stores each chunk's states instead.

    Its parameters are the nest's, a pointer for each part of those states, and the team's.
    Nothing reads the destination `spare`, so a value may wait there for the last sweep.
    """
    sweeps = Sweeps(pattern, folds)
    name = "_".join(["reduce", *dict.fromkeys(reduction.name for reduction, _ in folds)])
    with kernel_for(name, form) as kernel:
        operands = Operands(pattern)
        partials = [
            ir.pointer("partial", dtype, writable=True)
            for fold in (sweeps.folds if form.split else [])
            for dtype in sweeps.dtypes(fold)
        ]
        team = Team(operands, form)
        full, first = sweeps.full, functools.partial(team.at, 0, 0)
        rounds = 1 + max(map(sweeps.round_of, sweeps.folds))
        # Stores come in the last sweep, since they may overwrite what the others read.
        last = max([rounds - 1, *(sweeps.round(term) for _, term in full)])
        given: dict[int, ir.Expr] = {}
        results: dict[int, ir.Expr] = {}
        parked: dict[int, int] = {}  # term -> destination
        for now in range(last + 1):
            sweeps.evaluate(first, now, results, given)
            active = [fold for fold in sweeps.folds if sweeps.round_of(fold) == now]
            stores, waiting = full if now == last else [], dict(parked)
            if now < last and spare is not None and not parked:
                dtype = pattern.terms[pattern.destinations[spare]].dtype
                stored = [term for _, term in full]
                term = sweeps.worth_parking(sweeps.operands(active), stored, dtype)
                if term is not None:
                    stores, parked = [(spare, term)], {term: spare}
            totals = _sweep(sweeps, team, active, stores, given, waiting)
            for fold, total in zip(active, totals, strict=True):
                _share(team, fold.reduction, total)
                results.update(zip(fold.numbers, total, strict=True))
        if last < rounds:
            sweeps.evaluate(first, rounds, results, given)
        with ir.if_(team.leader) if team.size > 1 else nullcontext():
            if partials:
                outer_rows, inner_rows = operands.extents[:2]
                row = team.row[0] * inner_rows + team.row[1]
                # Neighbouring items store side by side, and the next kernel reads as this one did.
                rows = outer_rows * inner_rows
                place = (
                    team.chunk * rows + row if team.size == 1 else row * team.chunks + team.chunk
                )
                for number, partial in enumerate(partials):
                    partial[place] = results[number]
            for which, term in sweeps.stores:
                if (which, term) not in full:
                    team.at(0, 0, given).store(which, given[term])
    return kernel


def _sweep(
    sweeps: Sweeps,
    team: Team,
    folds: list[_Fold],
    stores: list[tuple[int, int]],
    given: dict[int, ir.Expr],
    parked: dict[int, int],
) -> list[list[ir.Expr]]:
    """Visit the item's columns: reduce them and store. Returns its total for each reduction."""
    pattern = sweeps.pattern
    body = sweeps.beneath([*sweeps.operands(folds), *(term for _, term in stores)], parked)
    in_order = any(fold.reduction.in_order for fold in folds)
    tuning = team.form.tuning
    unroll = 1 if in_order or len(body) > tuning.most_unrolled_terms else tuning.reduce_unroll
    step = team.size * unroll
    if not pattern.ranks[2]:
        folds = [fold._replace(reduction=fold.reduction.forwards()) for fold in folds]

    def fresh() -> list[list[ir.Expr]]:
        return [fold.reduction.start(sweeps.dtypes(fold)) for fold in folds]

    def visit(totals: list[list[ir.Expr]], outer: ir.Expr, columns: list[ir.Expr]) -> None:
        points = []
        for column in columns:
            column, loaded = ir.let("column", column), dict(given)
            for term, which in parked.items():
                destination = pattern.destinations[which]
                offset = team.at(outer, column, {}).offset(destination)
                loaded[term] = ir.let("kept", team.operands.parameters[destination][offset])
            points.append(team.at(outer, column, loaded))
        states = [[[p.value(n) for n in fold.numbers] for p in points] for fold in folds]
        for point, which, value in [(p, w, p.term(term)) for p in points for w, term in stores]:
            point.store(which, value)
        for fold, total, row in zip(folds, totals, states, strict=True):
            fold.reduction.update(total, tree(fold.reduction, row))

    def cascade(
        totals: list[list[ir.Expr]],
        bounds: tuple[ir.Expr, ir.Expr],
        spans: Sequence[int],
        inside: Callable[[list[list[ir.Expr]], ir.Expr, ir.Expr], None],
    ) -> None:
        if not spans:
            return inside(totals, *bounds)
        with ir.for_("block", *bounds, spans[0]) as block:
            parts = fresh()
            end = ir.let("end", ir.minimum(block + spans[0], bounds[1]))
            cascade(parts, (block, end), spans[1:], inside)
            for fold, total, part in zip(folds, totals, parts, strict=True):
                fold.reduction.update(total, part)

    def run(totals: list[list[ir.Expr]], outer: ir.Expr) -> None:
        def even_part(totals: list[list[ir.Expr]], low: ir.Expr, high: ir.Expr) -> None:
            with ir.for_("j", low, high, turn) as j:
                visit(totals, outer, [j + k * apart + team.lane for k in range(unroll)])

        cascade(totals, (start, end), [turns * turn for turns in levels], even_part)
        if step > 1:
            with ir.for_("j", even, stop, team.size) as j:
                with ir.if_(j + team.lane < stop) if team.size > 1 else nullcontext():
                    visit(totals, outer, [j + team.lane])

    def runs(totals: list[list[ir.Expr]], low: ir.Expr, high: ir.Expr) -> None:
        with ir.for_("run", low, high) as outer:
            run(totals, outer)

    rounds = any(f.reduction.rounds and sweeps.dtypes(f)[0].kind in "fc" for f in folds)
    levels = CASCADE if rounds and not in_order else ()
    start, stop = team.inner
    even = ir.let("even", stop - (stop - start) % step)
    apart: ir.Expr | int = team.size
    turn, end = step, even
    if team.size > 1 and not team.form.group and not any(f.reduction.extend for f in folds):
        # A core loads faster from several places than from one.
        apart = ir.let("apart", (even - start) // unroll)
        turn, end = team.size, ir.let("end", start + apart)
    totals = fresh()
    if pattern.ranks[2]:
        cascade(totals, team.outer, _OUTER_CASCADE if levels else (), runs)
    else:
        run(totals, team.outer[0])
    return totals


def tree(reduction: Reduction, states: Sequence[State]) -> State:
    """Return states combined in pairs."""
    if len(states) == 1:
        return states[0]
    half = len(states) // 2
    return reduction.join(tree(reduction, states[:half]), tree(reduction, states[half:]))


def across_lanes(reduction: Reduction, total: State, width: int) -> None:
    """Leave the combination of `width` neighbouring items' totals in each one's variables."""
    for bit in reversed(range(width.bit_length() - 1)):
        reduction.update(total, [ir.shuffle(x, ir.lane_id() ^ (1 << bit)) for x in total])


def _share(team: Team, reduction: Reduction, total: State) -> None:
    """Leave the combination of the whole team's totals in each item's variables."""
    width = min(team.size, team.form.sub_group)
    across_lanes(reduction, total, width)
    if team.size > width:
        count = team.size // width
        shared = [ir.local_array("shared", x.dtype, count) for x in total]
        with ir.if_(team.lane % width == 0):
            for array, x in zip(shared, total, strict=True):
                array[team.lane // width] = x
        ir.barrier()
        states = [[ir.let("t", array[k]) for array in shared] for k in range(count)]
        for x, value in zip(total, tree(reduction, states), strict=True):
            x.set(value)
