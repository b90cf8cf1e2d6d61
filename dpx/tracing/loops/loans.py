"""Whether copies that stand for shared memory can be told from it. See `Loan`."""

from collections.abc import Callable, Sequence
from typing import Any

from dpx.compiler.loops.statements import (
    Area,
)
from dpx.tracing.loops.values import (
    Loan,
)
from dpx.tracing.loops.writer import Writer


def broken_loans(w: Writer) -> tuple[list[Loan], set[tuple[Area, Area]]]:
    """Return the loans that the program breaks, and the operands that would if they overlapped."""
    broken: list[Loan] = []
    apart = set()
    for loan, position, loops, is_write in dict.fromkeys(w.loan_uses):
        family = _reachable([loan], lambda x: x.parents)
        if roots := set().union(*(x.roots for x in family)):
            stamp = min(x.stamp for x in family if x.roots)
            end = max([position, *(x.end for x in loops if x.start >= stamp)])
            written = _reachable(w.log[stamp:end], lambda x: w.moves.get(x, ()))
            if is_write or not roots.isdisjoint(written):
                broken += (x for x in family if x.roots)
            apart |= {(a, b) for a in roots & w.operands.keys() for b in written if b in w.operands}
    return broken, apart


def _reachable(starts: Sequence[Any], following: Callable[[Any], Any]) -> list[Any]:
    found: dict[Any, None] = {}
    pending = list(starts)
    while pending:
        if (x := pending.pop()) not in found:
            found[x] = None
            pending += following(x)
    return list(found)
