"""Removing what nothing uses, putting array operations into their users, and making them loops."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from dpx.compiler.loops.dependence import Dependences, Touch
from dpx.compiler.loops.linear import Linear, Symbol
from dpx.compiler.loops.statements import (
    Applied,
    Area,
    Branch,
    Command,
    Computed,
    Define,
    Element,
    Fill,
    Fixed,
    Folded,
    Loop,
    Put,
    Ranges,
    effects_of,
    nested,
    parts,
    rebuilt,
    substitution,
)
from dpx.compiler.ops import TABLE
from dpx.compiler.values import identity

_LARGEST = 600  # parts in one statement; it bounds the time to plan, and the depth of recursion


def without_dead_code(block: Sequence[Command], kept: Collection[Area]) -> list[Command]:
    """Drop what neither the areas `kept` nor an error depends on."""
    needed: set[Area | Symbol] = set(kept)

    def pruned(block: Sequence[Command]) -> list[Command]:
        result = []
        for statement in reversed(block):
            if isinstance(statement, Define | Put):
                made = statement.symbol if isinstance(statement, Define) else statement.to.area.root
                if made not in needed:
                    continue
            statement = statement.with_blocks(pruned)
            if statement.BLOCKS and not statement.children:
                continue
            own = statement.effects
            needed.update(own.symbols, own.reads)
            result.append(statement)
        return result[::-1]

    while True:
        count = len(needed)
        result = pruned(block)
        if len(needed) == count:
            return result


def _reads(term: Computed, ranges: Ranges) -> Iterator[tuple[Element, Ranges]]:
    """Yield each element in a term, with the indices that it is evaluated for."""
    if isinstance(term, Element):
        yield term, ranges
    for arg in getattr(term, "args", ()):
        yield from _reads(arg, ranges + term.ranges if isinstance(term, Folded) else ranges)


def _elements(statement: Command) -> list[tuple[Element, Ranges]]:
    return [x for term in statement.terms for x in _reads(term, getattr(statement, "ranges", ()))]


def _is_cheap(term: Computed) -> bool:
    """Tell whether computing a term again costs no more than loading it."""
    while isinstance(term, Applied) and term.formula is identity:
        term = term.args[0]
    if isinstance(term, Element):
        return all(isinstance(x, Linear) for x in term.args)
    return isinstance(term, Symbol | Linear | Fixed)


class _Inliner:
    def __init__(self, body: Sequence[Command], kept: Collection[Area], facts: Dependences) -> None:
        self.facts, self.kept = facts, kept
        self.writers: Counter[Area] = Counter()
        self.readers: Counter[Area] = Counter()
        for statement in nested(body):
            if not statement.BLOCKS:
                self.writers.update(statement.effects.writes)
                self.readers.update(statement.effects.reads)

    def block(self, block: Sequence[Command]) -> list[Command]:
        """Work from the last statement, so that what is left over is the smallest operands."""
        later: list[Command] = []
        for statement in reversed(block):
            statement = statement.with_blocks(self.block)
            if not (isinstance(statement, Fill) and self._moves_into(statement, later)):
                later.insert(0, statement)
        return later

    def _moves_into(self, fill: Fill, later: list[Command]) -> bool:
        area, sources = fill.to.area, fill.effects.reads
        if not fill.is_definition or area in self.kept or self.writers[area] > 1:
            return False
        is_cheap, changed = _is_cheap(fill.value), {}
        if self.readers[area] > 1 and not is_cheap:
            return False
        for position, user in enumerate(later):
            if area in user.effects.reads:
                if (new := self._substituted(fill, user, is_cheap)) is None:
                    return False
                changed[position] = new
            if len(changed) == self.readers[area]:
                self.readers.subtract(sources)
                for position, new in changed.items():
                    self.readers.update(sources - later[position].effects.reads)
                    later[position] = new
                return True
            if self.facts.overlap(user.effects.writes, sources):
                break
        return False

    def _substituted(self, fill: Fill, user: Command, is_cheap: bool) -> Command | None:
        if not isinstance(user, Define | Put):
            return None
        area, axes = fill.to.area, [next(iter(x.terms), None) for x in fill.to.args]  # type: ignore[union-attr]
        uses = [(x, ranges) for x, ranges in _elements(user) if x.area.root is area]
        for element, ranges in uses:
            if element.area is not area or not all(isinstance(x, Linear) for x in element.args):
                return None
            used = set(parts(*element.args))
            is_repeated = len(uses) > 1 or any(index not in used for index, _ in ranges)
            if is_repeated and not is_cheap:
                return None
        added: list[Computed] = []

        def change(term: Any) -> Any:
            if not (isinstance(term, Element) and term.area is area):
                return term
            at = dict(zip(axes, term.args, strict=True))
            added.append(rebuilt(fill.value, substitution(at)))  # type: ignore[arg-type]
            return added[-1]

        new = user.with_terms(change)
        if sum(1 for _ in parts(*new.terms)) > _LARGEST:
            return None
        if isinstance(new, Fill) and self.facts.overlap(new.effects.writes, fill.effects.reads):
            own = {index for index, _ in new.ranges}
            inner = (x for x in parts(*new.terms) if isinstance(x, Folded))
            varying = own.union(index for x in inner for index, _ in x.ranges)
            for element in (x for x in parts(*added) if isinstance(x, Element)):
                pair = Touch(new.to, new), Touch(element)
                if any(self.facts.meet(*pair, index, varying) for index in own):
                    return None
        return new


def inlined(body: Sequence[Command], kept: Collection[Area], facts: Dependences) -> list[Command]:
    """Compute temporaries where they are used, if that is no more work and changes nothing."""
    return _Inliner(body, kept, facts).block(body)


def as_loops(block: Sequence[Command], made: set[Area]) -> list[Command]:
    """Spell out each `Fill` and `Folded`. The cells that this takes are added to `made`."""
    result: list[Command] = []
    for statement in block:
        if isinstance(statement, Fill):
            cells: set[Area] = set()
            body = as_loops([Put(statement.to, statement.value)], cells)
            if statement.mask is not None:
                test = Define(Symbol("chosen", statement.mask.dtype), statement.mask)
                body = [*as_loops([test], cells), Branch(test.symbol, body)]
            result += _around(statement.ranges, body, cells, made)
        elif isinstance(statement, Loop):
            cells = set(statement.private)
            body = as_loops(statement.body, cells)
            used = effects_of(body)
            private = frozenset(cells & (used.reads | used.writes))
            result.append(replace(statement, body=body, private=private))
        elif statement.BLOCKS:
            result.append(statement.with_blocks(lambda inner: as_loops(inner, made)))
        else:
            names = {x: _plain(getattr(statement, x), result, made) for x in statement.TERMS}
            result.append(replace(statement, **names))  # type: ignore[type-var]
    return result


def _around(ranges: Ranges, body: list[Command], cells: set[Area], made: set[Area]) -> Any:
    for index, count in reversed(ranges):
        body, cells = [Loop(index, count, body, private=frozenset(cells), is_parallel=True)], set()
    made |= cells
    return body


def _plain(term: Any, before: list[Command], made: set[Area]) -> Any:
    """Return a term with no reduction in it, and only sums as indices."""
    if isinstance(term, Folded):
        total = Element(Area("total", term.dtype, (), ()))
        made.add(total.area)
        cells: set[Area] = set()
        body: list[Command] = []
        value = _plain(term.args[0], body, cells)
        body.append(Put(total, Applied(TABLE[term.reduction.name], term.dtype, (total, value))))
        before.append(Put(total, Fixed(term.reduction.neutral([term.dtype])[0], term.dtype)))
        before += _around(term.ranges, body, cells, made)
        return total
    if not getattr(term, "args", None):
        return term
    args = [_plain(x, before, made) for x in term.args]
    if isinstance(term, Element):
        for axis, index in enumerate(args):
            if not isinstance(index, Linear):
                before.append(Define(symbol := Symbol("at"), index))
                args[axis] = Linear.of(symbol)
    return replace(term, args=tuple(args))
