"""Finding the parallel loops, and rearranging nests so that memory is walked once and in order."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from dpx.compiler import ir
from dpx.compiler.loops.dependence import Dependences, Touch, defined_in, touches
from dpx.compiler.loops.linear import Linear, Symbol, is_never_negative
from dpx.compiler.loops.statements import (
    AllHold,
    Area,
    Branch,
    Command,
    Define,
    Element,
    Loop,
    Put,
    Require,
    Subplan,
    leaves,
    nested,
    parts,
    substitution,
)
from dpx.compiler.target import Target

Known = tuple[Linear, ...]
_LARGEST_FUSED = 400  # accesses in one loop; each new one is compared with them all


def perfect_nest(loop: Loop) -> list[Loop]:
    """Return a loop, and the parallel loops that are each the whole body of the one before."""
    loops = [loop]
    while len(body := loops[-1].body) == 1 and isinstance(body[0], Loop) and body[0].is_parallel:
        loops.append(body[0])
    return loops


def step_of(element: Element, index: Symbol) -> int:
    """Return by how many elements an access moves when an index grows by one."""
    pairs = zip(element.args, element.area.strides, strict=True)
    return abs(sum(x.terms.get(index, 0) * stride for x, stride in pairs if isinstance(x, Linear)))


def jumps(block: Sequence[Command], index: Symbol) -> int:
    """Count the accesses that do not stay put or go to a neighbour when an index grows by one."""
    return sum(step_of(x.element, index) > 1 for x in touches(block))


class Regrouper:
    """Improves one nest. It never changes what the nest computes, but for the order of sums."""

    def __init__(self, facts: Dependences, target: Target, kept: Collection[Area]) -> None:
        self.facts, self.target, self.kept = facts, target, kept
        self.uses: Counter[Area] = Counter()

    def nest(self, body: Sequence[Command]) -> list[Command]:
        """Return the improved nest, with each loop classified."""
        for statement in nested(body):
            if isinstance(statement, Subplan):
                self.uses.update(statement.effects.reads)
        self.uses.update(x.element.area.root for x in touches(body))
        private = {x for loop in nested(body) if isinstance(loop, Loop) for x in loop.private}
        return self._block(body, (), set(self.uses) - private - set(self.kept))

    def _block(self, block: Sequence[Command], known: Known, fresh: set[Area]) -> list[Command]:
        """`fresh` are the temporaries that hold nothing when the block starts, or after its end."""
        result: list[Command] = []
        for statement in block:
            if isinstance(statement, Branch):
                test = statement.condition
                body = self._block(statement.body, (*known, *test.if_true), fresh)
                other = self._block(statement.otherwise, (*known, *test.if_false), fresh)
                result.append(Branch(test, body, other))
            elif isinstance(statement, Loop):
                for part in self._loop(statement, known, fresh):
                    self._append(result, part, known)
            else:
                result.append(statement)
        return [self._contracted(x, fresh) if isinstance(x, Loop) else x for x in result]

    def _loop(self, loop: Loop, known: Known, fresh: set[Area]) -> list[Command]:
        private = set(loop.private)
        body = self._block(loop.body, known, private)
        loop = self.facts.classified(replace(loop, body=body, private=frozenset(private)), known)
        if not loop.is_parallel and (turned := self._interchanged(loop, known)) is not None:
            return [turned]
        if not loop.is_parallel or self.target.shape == "cpu":
            return self._promoted(loop, known, fresh)
        return [self._sunk(loop) or loop]

    # Fusion

    def _append(self, block: list[Command], statement: Command, known: Known) -> None:
        """Add a statement; a loop over elements joins the last one, if it can."""
        place = len(block) - 1
        while place >= 0 and isinstance(block[place], Define | Put | Require):
            place -= 1
        first = block[place] if place >= 0 else None
        if isinstance(first, Loop) and isinstance(statement, Loop):
            before: list[Command] = []
            after: list[Command] = []
            for x in block[place + 1 :]:
                is_free = all(self.facts.commute(y, x) for y in (first, *after))
                (before if is_free else after).append(x)
            if all(self.facts.commute(x, statement) for x in after):
                if (joined := self._fused(first, statement, known)) is not None:
                    block[place:] = [*before, joined, *after]
                    return
        block.append(statement)

    def _fused(self, first: Loop, second: Loop, known: Known) -> Loop | None:
        ours, theirs = perfect_nest(first), perfect_nest(second)
        if any(x.origin or not x.is_parallel for x in (*ours, *theirs)):
            return None
        if [x.stop for x in ours] != [x.stop for x in theirs] or first.effects.may_fail:
            return None
        if has_loops(ours[-1].body) != has_loops(theirs[-1].body) and not _is_light(theirs[-1]):
            return None  # an inner loop would keep the rest from using SIMD lanes
        indices = {b.index: Linear.of(a.index) for a, b in zip(ours, theirs, strict=True)}
        body = [x.with_terms(substitution(indices)) for x in theirs[-1].body]
        earlier, later = list(touches(ours[-1].body, known)), list(touches(body, known))
        if len(earlier) + len(later) > _LARGEST_FUSED:
            return None
        body = [*ours[-1].body, *body]
        for a, b in zip(reversed(ours), reversed(theirs), strict=True):
            accumulators = a.accumulators + b.accumulators
            joined = replace(a, body=body, private=a.private | b.private, accumulators=accumulators)
            if self.facts.carried(joined, earlier, later) is not None:
                return None
            body = [joined]
        return joined

    def _contracted(self, loop: Loop, fresh: set[Area]) -> Loop:
        """Turn temporaries of which each iteration uses only its own element into cells."""
        if loop.origin or not loop.is_parallel:
            return loop
        loops = perfect_nest(loop)
        indices = {Linear.of(x.index) for x in loops}
        found: dict[Area, list[Element]] = {}
        for touch in touches(loops[-1].body):
            found.setdefault(touch.element.area.root, []).append(touch.element)
        cells = {
            area: Element(Area(area.name, area.dtype, (), ()))
            for area, elements in found.items()
            if area in fresh
            and len(elements) == self.uses[area]
            and all(x.area is area and x.args == elements[0].args for x in elements)
            and {x for x in elements[0].args if x != 0} == indices
        }
        if not cells:
            return loop
        fresh.difference_update(cells)

        def change(term: Any) -> Any:
            return cells.get(term.area, term) if isinstance(term, Element) else term

        inner = loops[-1].with_terms(change)
        private = inner.private.union(x.area for x in cells.values())
        return _enclosed(loops[:-1], replace(inner, private=private))

    # Changing the order of loops

    def _sunk(self, loop: Loop) -> Loop | None:
        """Return a loop whose body is one parallel nest, with the numbers before that moved in."""
        *before, last = loop.body
        if not (isinstance(last, Loop) and last.is_parallel) or last.accumulators:
            return None
        loops, defined = perfect_nest(last), defined_in(before)
        if not all(isinstance(x, Define) for x in before):
            return None
        if any(not defined.isdisjoint(parts(*x.terms)) for x in loops):
            return None
        inner = replace(loops[-1], body=[*before, *loops[-1].body])
        earlier = list(touches(before))
        if self.facts.overlap({x.element.area.root for x in earlier}, last.effects.writes):
            varying = defined_in([last])
            puts = [x for x in touches([last]) if x.put]
            if any(self.facts.meet(a, b, None, varying) for a in earlier for b in puts):
                return None
        return replace(loop, body=[_enclosed(loops[:-1], inner)])

    def _interchanged(self, loop: Loop, known: Known) -> Loop | None:
        """Put a serial loop inside the parallel nest that is its body, where that pays."""
        if loop.stop is None or (sunk := self._sunk(loop)) is None:
            return None
        loops = perfect_nest(sunk)[1:]
        body, fastest = loops[-1].body, loops[-1].index
        if any(loop.index in set(parts(*x.terms)) or x.accumulators for x in loops):
            return None
        if not loop.private.isdisjoint(loop.effects.reads | loop.effects.writes):
            return None
        if self.target.shape == "cpu":
            is_in_place = not any(step_of(x.element, loop.index) for x in touches(body))
            if not is_in_place and jumps(body, fastest) <= jumps(body, loop.index):
                return None
        serial = replace(loop, body=body, private=loops[-1].private)
        private = frozenset[Area]().union(*(x.private for x in loops))
        found = [x for x in touches([serial], known) if x.element.area.root not in private]
        turned = _enclosed(loops, serial)
        for outer in perfect_nest(turned):
            if self.facts.carried(outer, [x for x in found if x.put], found) is not None:
                return None
        fresh: set[Area] = set()
        body = self._promoted(self.facts.classified(serial, known), known, fresh)
        return _enclosed(loops[:-1], replace(loops[-1], body=body, private=frozenset(fresh)))

    # Keeping elements in variables

    def _promoted(self, loop: Loop, known: Known, fresh: set[Area]) -> list[Command]:
        """Keep in a cell each element that every iteration stores to, and only by one name."""
        stop = loop.stop
        if stop is None or loop.effects.may_fail or leaves(loop.body) or loop.is_parallel:
            return [loop]
        if any(isinstance(x, Subplan) for x in nested(loop.body)):
            return [loop]
        varying = {loop.index, *defined_in(loop.body)}
        found = list(touches(loop.body, known))
        cells: dict[tuple[Area, Any], Element] = {}
        for put in _certain_stores(loop.body):
            to = put.to
            if self.facts.is_cell(to.area) or to.area.root in loop.private:
                continue
            if (to.area, to.args) in cells or not varying.isdisjoint(parts(*to.args)):
                continue
            others = (x for x in found if (x.element.area, x.element.args) != (to.area, to.args))
            if not any(self.facts.meet(Touch(to, put, known), x, None, varying) for x in others):
                cells[to.area, to.args] = Element(Area(to.area.name, to.dtype, (), ()))
        if not cells:
            return [loop]

        def change(term: Any) -> Any:
            return cells.get((term.area, term.args), term) if isinstance(term, Element) else term

        fresh.update(x.area for x in cells.values())
        self.uses.update(area.root for area, _ in cells for _ in range(len(found)))
        block = [
            *(Put(cell, Element(*place)) for place, cell in cells.items()),
            self.facts.classified(loop.with_terms(change), known),
            *(Put(Element(*place), cell) for place, cell in cells.items()),
        ]
        if is_never_negative(spare := stop - loop.start - 1, known):
            return block
        runs = Symbol("runs", ir.bool_)
        runs.if_true = [spare]
        return [Define(runs, AllHold((spare,))), Branch(runs, block)]


def _certain_stores(block: Sequence[Command]) -> list[Put]:
    """Return the stores that a block makes whenever it runs."""
    found = []
    for statement in block:
        if isinstance(statement, Put):
            found.append(statement)
        elif isinstance(statement, Loop) and statement.stop is not None:
            if (statement.stop - statement.start).low > 0 and not leaves(statement.body):
                found += _certain_stores(statement.body)
    return found


def has_loops(block: Sequence[Command]) -> bool:
    """Tell whether there is a loop in a block."""
    return any(isinstance(x, Loop) for x in nested(block))


def _is_light(loop: Loop) -> bool:
    return not has_loops(loop.body) and not any(isinstance(x, Require) for x in loop.body)


def _enclosed(loops: Sequence[Loop], inner: Loop) -> Loop:
    """Return a perfect nest of `loops` around another."""
    for outer in reversed(loops):
        inner = replace(outer, body=[inner])
    return inner
