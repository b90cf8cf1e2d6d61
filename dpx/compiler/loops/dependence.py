"""Which iterations of a loop may touch the same memory. When in doubt, they do."""

import itertools
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from dpx.compiler import ir
from dpx.compiler.loops.linear import Inequality, Linear, Symbol, is_impossible, with_their_facts
from dpx.compiler.loops.statements import (
    Accumulator,
    Applied,
    Area,
    Branch,
    Command,
    Computed,
    Define,
    Element,
    Fixed,
    Loop,
    Put,
    Require,
    Subplan,
    leaves,
    nested,
    parts,
)
from dpx.compiler.ops import TABLE
from dpx.compiler.reductions import REDUCTIONS
from dpx.compiler.values import Region

# The reduction that joins the partial results of each operation.
_JOINED_BY = {TABLE[name]: row for name, row in REDUCTIONS.items() if name not in ("hypot", "gcd")}
_JOINED_BY[TABLE["subtract"]] = REDUCTIONS["add"]


def larger(a: ir.Expr, b: ir.Expr) -> ir.Expr:
    """Python's `max(a, b)`."""
    return ir.select(b > a, b, a)


def smaller(a: ir.Expr, b: ir.Expr) -> ir.Expr:
    """Python's `min(a, b)`."""
    return ir.select(b < a, b, a)


# For `if x > best: best = x`, by the comparison and the side that `best` is on.
_EXTREMES = {
    (TABLE[name + ending], side): combine
    for ending in ("", "_equal")
    for name, side, combine in [
        ("greater", 1, larger),
        ("greater", 0, smaller),
        ("less", 1, smaller),
        ("less", 0, larger),
    ]
}


@dataclass(frozen=True)
class _Prefer:
    """Joins the copies of a cell to which iterations store nothing but one value."""

    value: Any

    def __call__(self, a: ir.Expr, b: ir.Expr) -> ir.Expr:
        return ir.select(b == ir.const(self.value, b.dtype), b, a)


class Touch(NamedTuple):
    """An element that is read, or that `put` writes, with the sums known not to be negative."""

    element: Element
    put: Put | None = None
    known: tuple[Linear, ...] = ()


def touches(block: Sequence[Command], known: tuple[Linear, ...] = ()) -> Iterator[Touch]:
    """Yield every access in a block."""
    for statement in block:
        for term in parts(*statement.terms):
            if isinstance(term, Element):
                yield Touch(term, None, known)
        if isinstance(statement, Put):
            yield Touch(statement.to, statement, known)
        elif isinstance(statement, Branch):
            yield from touches(statement.body, (*known, *statement.condition.if_true))
            yield from touches(statement.otherwise, (*known, *statement.condition.if_false))
        else:
            yield from touches(statement.children, known)


def defined_in(block: Sequence[Command]) -> set[Symbol]:
    """Return the symbols that a block gives values to."""
    definers = (x for x in nested(block) if isinstance(x, Define | Loop))
    return {x.symbol if isinstance(x, Define) else x.index for x in definers}


def _stored_constant(put: Put | None) -> Any:
    """Return the integer or bool that is stored, if it is always the same one; or else None."""
    if put is None or put.to.dtype.kind not in "biu":
        return None
    if isinstance(put.value, Linear) and not put.value.terms:
        return put.value.constant
    return put.value.value if isinstance(put.value, Fixed) else None


def _share_bytes(a: Region, b: Region) -> bool:
    if not a.may_overlap(b):
        return False
    low = min(a.byte_range()[0], b.byte_range()[0])

    def described(x: Region) -> Any:
        """Return an array at a made-up address, which is never read."""
        layout = {"shape": x.shape, "strides": tuple(s * x.dtype.itemsize for s in x.strides)}
        interface = {"data": (4096 + x.offset - low, True), "typestr": x.dtype.str, **layout}
        return np.asarray(type("Described", (), {"__array_interface__": interface})())

    return bool(np.may_share_memory(described(a), described(b), max_work=1000))  # type: ignore[arg-type]


class Dependences:
    """Answers questions about one nest, whose operands lie in `regions`."""

    def __init__(self, regions: dict[Area, Region]) -> None:
        self.regions = regions
        self._sharing = {
            (a, b)
            for (a, first), (b, second) in itertools.permutations(regions.items(), 2)
            if _share_bytes(first, second)
        }

    def overlap(self, some: Collection[Area], others: Collection[Area]) -> bool:
        """Tell whether two sets of roots have memory in common."""
        if any(x in others for x in some):
            return True
        return any(a in some and b in others for a, b in self._sharing)

    def commute(self, a: Command, b: Command) -> bool:
        """Tell whether `b` may run before `a`, and not after it."""
        first, second = a.effects, b.effects
        if isinstance(a, Define) and a.symbol in second.symbols:
            return False
        is_redo = isinstance(b, Require) and b.error is None  # which undoes all that came before
        if (second.may_fail and not is_redo) or leaves([a, b]) or (first.may_fail and second.reads):
            return False
        return not (
            self.overlap(first.writes, second.reads | second.writes)
            or self.overlap(first.reads, second.writes)
        )

    def meet(self, a: Touch, b: Touch, index: Symbol | None, varying: Collection[Symbol]) -> bool:
        """Tell whether two accesses may reach one element, at different values of an `index`.

        Each access has its own value of the `varying` symbols; the others are common to both.
        """
        first, second = a.element.area, b.element.area
        if first.root is not second.root and (first.root, second.root) not in self._sharing:
            return False
        is_alike = first is second or (
            first in self.regions
            and second in self.regions
            and self.regions[first].same_elements(self.regions[second])
        )
        if not is_alike or first.parent is not None:
            return True
        pairs = [
            (x, y)
            for x, y in zip(a.element.args, b.element.args, strict=True)
            if isinstance(x, Linear) and isinstance(y, Linear)
        ]
        for x, y in pairs:
            if x.high < y.low or y.high < x.low:
                return False
            if x == y and [symbol for symbol in x.terms if symbol in varying] == [index]:
                return False

        def row(own: Linear, other: Linear) -> Inequality:
            """Return `own + other`, the first at one access and the second at the other."""
            factors: Any = Counter(own.terms)
            factors.update({(x,) if x in varying else x: k for x, k in other.terms.items()})
            return {x: k for x, k in factors.items() if k}, own.constant + other.constant

        none, at = Linear(), Linear() if index is None else Linear.of(index)
        rows = [row(x * sign, y * -sign) for x, y in pairs for sign in (1, -1)]
        for side, known in enumerate((a.known, b.known)):
            facts = [*known, *with_their_facts([at, *known, *(pair[side] for pair in pairs)])]
            rows += (row(none, fact) if side else row(fact, none) for fact in facts)
        if index is None:
            return not is_impossible(rows)
        return not all(is_impossible([*rows, row(at * s - 1, at * -s)]) for s in (1, -1))

    def carried(
        self, loop: Loop, some: Sequence[Touch], others: Sequence[Touch]
    ) -> tuple[Area, Area] | None:
        """Return the areas of a pair of accesses by which one iteration may affect another."""
        varying = {loop.index, *defined_in(loop.body)}
        seen = set()
        for a, b in itertools.product(some, others):
            if (a.put or b.put) is None or a.element.area.root in loop.local:
                continue
            stored = _stored_constant(a.put)
            if stored is not None and stored == _stored_constant(b.put):
                if a.element.area is b.element.area:
                    continue
            key = (a.element.area, a.element.args, a.known, b.element.area, b.element.args, b.known)
            if key not in seen and self.meet(a, b, loop.index, varying):
                return a.element.area.root, b.element.area.root
            seen.add(key)
        return None

    def classified(self, loop: Loop, known: tuple[Linear, ...]) -> Loop:
        """Return a loop marked as parallel, or with what keeps it serial.

        One that is marked already is trusted on arrays, and has only its cells looked at.
        """
        if loop.stop is None or leaves(loop.body):
            return replace(loop, is_parallel=False, obstacle="it ends on a condition")
        if any(isinstance(x, Subplan) for x in nested(loop.body)):
            return replace(loop, is_parallel=False, obstacle="it calls other kernels")
        accumulators = []
        cells = [x for x in loop.effects.writes - loop.local if self.is_cell(x)]
        for cell in sorted(cells, key=lambda x: (x.name, x.dtype.num)):
            if (accumulator := _accumulator(loop, cell)) is None:
                obstacle = f"{cell.name} passes from one iteration to the next"
                return replace(loop, is_parallel=False, obstacle=obstacle)
            accumulators.append(accumulator)
        if not loop.is_parallel:
            found = [x for x in touches(loop.body, known) if not self.is_cell(x.element.area)]
            if (pair := self.carried(loop, [x for x in found if x.put], found)) is not None:
                names = " and ".join(dict.fromkeys(x.name for x in pair))
                return replace(loop, obstacle=f"iterations may share an element of {names}")
        return replace(loop, is_parallel=True, accumulators=tuple(accumulators), obstacle="")

    def is_cell(self, area: Area) -> bool:
        """Tell whether an area is one number that a kernel may keep in a variable."""
        return not area.shape and area not in self.regions


def _accumulator(loop: Loop, cell: Area) -> Accumulator | None:
    """Return how a cell's updates can be regrouped, if the loop does nothing else with it."""
    statements = list(nested(loop.body))
    values = {x.symbol: x.value for x in statements if isinstance(x, Define)}
    terms = [term for x in statements for term in parts(*x.terms)]
    uses = Counter(x for x in terms if isinstance(x, Symbol))
    reads = sum(isinstance(x, Element) and x.area.root is cell for x in terms)
    puts = [x for x in statements if isinstance(x, Put) and x.to.area.root is cell]
    if not reads:
        stored = set(map(_stored_constant, puts))
        is_flag = len(stored) == 1 and None not in stored
        return Accumulator(cell, _Prefer(stored.pop()), None) if is_flag else None

    def source(term: Computed) -> Computed:
        """Follow symbols that are used only here."""
        while True:
            if isinstance(term, Linear) and not term.constant and [*term.terms.values()] == [1]:
                (term,) = term.terms
            elif isinstance(term, Symbol) and term in values and uses[term] == 1:
                term = values[term]
            else:
                return term

    def is_old(term: Computed) -> bool:
        return isinstance(found := source(term), Element) and found.area is cell

    def joined_by(term: Computed) -> Any:
        """Return the reduction, if a term is the cell's value with others added, or the like."""
        term = source(term)
        if isinstance(term, Linear):
            candidates = [x for x, factor in term.terms.items() if factor == 1]
            row = REDUCTIONS["add"]
        elif isinstance(term, Applied) and term.formula in _JOINED_BY and term.dtype == cell.dtype:
            candidates = list(term.args[: 1 if term.formula is TABLE["subtract"] else 2])  # type: ignore[arg-type]
            row = _JOINED_BY[term.formula]
        else:
            return None
        return row if any(is_old(x) or joined_by(x) is row for x in candidates) else None

    def extreme(put: Put) -> Any:
        """Return how to join, if a store is `if x > cell: cell = x` or the like."""
        if isinstance(value := source(put.value), Applied) and value.formula in (larger, smaller):
            return value.formula if is_old(value.args[0]) else None
        branch = next((x for x in statements if isinstance(x, Branch) and put in x.body), None)
        if branch is None or branch.otherwise or cell.dtype.kind == "c":
            return None
        for x in branch.body:
            if isinstance(x, Put) and x is not put and _is_noted(x, loop):
                continue
            if x is not put and not isinstance(x, Define):
                return None
        test = source(branch.condition)
        for side, arg in enumerate(test.args if isinstance(test, Applied) else ()):
            combine = _EXTREMES.get((test.formula, side))  # type: ignore[union-attr, arg-type]
            if combine and is_old(arg) and is_same(test.args[1 - side], put.value):  # type: ignore[union-attr]
                return combine
        return None

    def is_same(a: Computed, b: Computed) -> bool:
        """Tell whether two terms are equal, given that only flags are stored between them."""
        a, b = (values.get(x, x) if isinstance(x, Symbol) else x for x in map(_bare, (a, b)))
        if isinstance(a, Element) and isinstance(b, Element):
            return a.area is b.area and a.args == b.args and a.area.root not in loop.effects.writes
        if isinstance(a, Applied) and isinstance(b, Applied):
            is_alike = a.formula == b.formula and a.dtype == b.dtype
            return is_alike and all(map(is_same, a.args, b.args))
        return a == b

    if reads != len(puts) or not all(_is_read_just_before(x, loop, cell) for x in puts):
        return None
    if len(rows := {joined_by(x.value) for x in puts}) == 1 and None not in rows:
        row = rows.pop()
        is_rough = cell.dtype == ir.float16  # the order of its sums would show in every digit
        identity = Fixed(row.neutral([cell.dtype])[0], cell.dtype)
        return None if is_rough else Accumulator(cell, row, identity)
    if len(ways := set(map(extreme, puts))) == 1 and None not in ways:
        return Accumulator(cell, ways.pop(), None)
    return None


def _bare(term: Computed) -> Computed:
    is_symbol = isinstance(term, Linear) and not term.constant and [*term.terms.values()] == [1]
    return next(iter(term.terms)) if is_symbol else term  # type: ignore[union-attr]


def _is_noted(put: Put, loop: Loop) -> bool:
    """Tell whether a store only sets a flag that the loop never reads."""
    is_unread = put.to.area.root not in loop.effects.reads
    return not put.to.args and _stored_constant(put) is not None and is_unread


def _is_read_just_before(put: Put, loop: Loop, cell: Area) -> bool:
    """Tell whether the last thing to touch a cell before a store is a read, in the same pass."""
    last = None
    for statement in nested(loop.body):
        if isinstance(statement, Loop):
            last = None
        if any(isinstance(x, Element) and x.area is cell for x in parts(*statement.terms)):
            last = "read"
        if statement is put:
            break
        if isinstance(statement, Put) and statement.to.area is cell:
            last = None
    return last == "read"
