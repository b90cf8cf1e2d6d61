"""For a CPU's thread: moving parallel loops inside the loops of their body, a tile at a time.

In `x @ a`, each element of the result is a sum down a column. Done together, they walk along rows.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dpx.compiler import ir
from dpx.compiler.loops.dependence import defined_in
from dpx.compiler.loops.linear import Linear, Symbol
from dpx.compiler.loops.regrouping import has_loops, jumps, perfect_nest
from dpx.compiler.loops.statements import (
    Applied,
    Area,
    Command,
    Define,
    Element,
    Loop,
    Put,
    effects_of,
    leaves,
    nested,
    parts,
    substitution,
)
from dpx.compiler.strides import cdiv, dense_strides

_TILE = (16, 256)  # iterations of the last two loops; their sums stay in the nearest cache
_STEPS = 4
_FEWEST = 8  # iterations, which fill the SIMD lanes


def jammed(statement: Command) -> Any:
    """Return a statement with that done wherever it makes more accesses go to a neighbour."""
    if isinstance(statement, Loop) and statement.is_parallel:
        if len(loops := perfect_nest(statement)) <= len(_TILE) and gains_by_jamming(loops):
            return _Jam(loops).over_tiles()
    return statement.with_blocks(lambda block: list(map(jammed, block)))


def gains_by_jamming(loops: Sequence[Loop]) -> bool:
    """Tell whether a perfect nest can be moved inside its body, and would walk memory better."""
    last = loops[-1]
    if last.trips < _FEWEST or any(area.shape for area in loops[0].local):
        return False
    if any(x.accumulators or _count(x).high > 4 * x.trips for x in loops):
        return False
    inner = [x for x in nested(last.body) if isinstance(x, Loop)]
    varying = defined_in(loops[:1]) - {x.index for x in inner}
    for x in nested(last.body):
        if isinstance(x, Loop):
            if x.stop is None or leaves(x.body) or not varying.isdisjoint(parts(*x.terms)):
                return False
        elif has_loops(x.children):
            return False
    innermost = [x for x in inner if not has_loops(x.body)]
    return bool(inner) and all(
        jumps(x.body, last.index) < jumps(x.body, x.index) for x in innermost
    )


def _count(loop: Loop) -> Linear:
    assert loop.stop is not None
    return loop.stop - loop.start


def _whole_turns(count: ir.Expr) -> ir.Expr:
    return ir.maximum(count, 0) // _STEPS


class _Jam:
    """What each iteration keeps from one of its loops to the next gets an element of an array."""

    def __init__(self, loops: Sequence[Loop]) -> None:
        self.loops = loops
        sides = zip(loops, _TILE[-len(loops) :], strict=True)
        self.shape = tuple(min(max(_count(x).high, 1), side) for x, side in sides)
        self.tiles = [Symbol("tile") for _ in loops]
        self.firsts = [
            x.start + Linear.of(tile) * side
            for x, tile, side in zip(loops, self.tiles, self.shape, strict=True)
        ]
        self.arrays: dict[Area | Symbol, Element] = {}

    def over_tiles(self) -> Loop:
        body = self._inside(self.loops[-1])
        private = frozenset(x.area for x in self.arrays.values())
        for loop, tile, side in zip(
            self.loops[::-1], self.tiles[::-1], self.shape[::-1], strict=True
        ):
            count = Linear(cdiv(max(_count(loop).high, 0), side))
            outer = Loop(tile, count, body, origin=loop.origin, private=private, is_parallel=True)
            body, private = [outer], frozenset()
        return outer

    def _array(self, of: Area | Symbol, name: str) -> Element:
        pairs = zip(self.loops, self.firsts, strict=True)
        place = tuple(Linear.of(loop.index) - first for loop, first in pairs)
        area = Area(name, of.dtype, self.shape, dense_strides(self.shape))
        return self.arrays.setdefault(of, Element(area, place))

    def _around(self, loop: Loop) -> list[Command]:
        """Return an inner loop as it runs for a whole tile."""
        if has_loops(loop.body):
            return [Loop(loop.index, loop.stop, self._inside(loop), loop.start)]
        # The innermost takes several steps for each time that it loads and stores its sums.
        turn, turns = Symbol("turn"), Symbol("turns")
        places = (loop.start + Linear.of(turn) * _STEPS + k for k in range(_STEPS))
        steps = [x.with_terms(substitution({loop.index: at})) for at in places for x in loop.body]
        rest = loop.start + Linear.of(turns) * _STEPS
        return [
            Define(turns, Applied(_whole_turns, ir.int64, (_count(loop),))),
            Loop(turn, Linear.of(turns), self._across(steps, loop.private)),
            Loop(loop.index, loop.stop, self._across(loop.body, loop.private), rest),
        ]

    def _inside(self, loop: Loop) -> list[Command]:
        """Return the body of a loop that has others in it, as it runs for a whole tile."""
        for cell in loop.private:
            self._array(cell, cell.name)
        result: list[Command] = []
        for is_loop, group in itertools.groupby(loop.body, lambda x: isinstance(x, Loop)):
            run: list[Any] = list(group)
            if is_loop:
                result += (y for x in run for y in self._around(x))
                continue
            used = effects_of(x for x in loop.body if x not in run).symbols
            kept = [x.symbol for x in run if isinstance(x, Define) and x.symbol in used]
            stores = [Put(self._array(x, x.hint), x) for x in kept]
            result += self._across([*run, *stores], frozenset())
        return result

    def _across(self, body: Sequence[Command], private: frozenset[Area]) -> list[Command]:
        """Return statements without loops, as they run for a whole tile."""

        def change(term: Any) -> Any:
            return self.arrays.get(term.area, term) if isinstance(term, Element) else term

        wanted = effects_of(body).symbols - defined_in(body)
        kept = [(x, y) for x, y in self.arrays.items() if isinstance(x, Symbol) and x in wanted]
        body = [*itertools.starmap(Define, kept), *(x.with_terms(change) for x in body)]
        for loop, first, side in zip(
            self.loops[::-1], self.firsts[::-1], self.shape[::-1], strict=True
        ):
            count = Symbol("count", ir.int64, -(2**62), side)
            count.typical, left = side, loop.start + _count(loop) - first
            inner = replace(loop, start=first, stop=first + count, body=body, private=private)
            body = [Define(count, Applied(ir.minimum, ir.int64, (left, Linear(side)))), inner]
            private = frozenset()
        return body
