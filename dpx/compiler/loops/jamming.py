"""For a CPU's thread: moving a parallel loop inside the loops of its body, a block at a time.

In `x @ a`, each element of the result is a sum down a column. Done together, they walk along rows.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dpx.compiler import ir
from dpx.compiler.loops.dependence import defined_in
from dpx.compiler.loops.linear import Linear, Symbol
from dpx.compiler.loops.regrouping import has_loops, jumps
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
)

_BLOCK = 512  # iterations; their sums stay in the nearest cache
_FEWEST = 8  # iterations, which fill the SIMD lanes


def jammed(block: Sequence[Command]) -> list[Command]:
    """Return a block with that done wherever it makes more accesses go to a neighbour."""
    result: list[Command] = []
    for x in block:
        result += (
            _Jam(x).statements() if isinstance(x, Loop) and _gains(x) else [x.with_blocks(jammed)]
        )
    return result


def _gains(loop: Loop) -> bool:
    if not loop.is_parallel or loop.accumulators or loop.trips < _FEWEST:
        return False
    inner = [x for x in nested(loop.body) if isinstance(x, Loop)]
    varying = {loop.index, *defined_in(loop.body)} - {x.index for x in inner}
    for x in nested(loop.body):
        if isinstance(x, Loop):
            if x.stop is None or leaves(x.body) or not varying.isdisjoint(parts(*x.terms)):
                return False
        elif has_loops(x.children):
            return False
    leafs = [x for x in inner if not has_loops(x.body)]
    if not leafs or any(area.shape for area in loop.local):
        return False
    return all(jumps(x.body, loop.index) < jumps(x.body, x.index) for x in leafs)


class _Jam:
    """What each iteration keeps from one of its loops to the next gets an element of an array."""

    def __init__(self, loop: Loop) -> None:
        assert loop.stop is not None
        self.original, self.count = loop, loop.stop - loop.start
        self.first, self.stop = Symbol("first"), Symbol("stop")
        self.first.typical, self.stop.typical = 0, min(loop.trips, _BLOCK)
        self.arrays: dict[Area | Symbol, Element] = {}

    def statements(self) -> list[Command]:
        loop, block, blocks = self.original, Symbol("block"), Symbol("blocks")
        ends = loop.start + self.count, Linear.of(self.first) + _BLOCK
        body = [
            Define(self.first, loop.start + Linear.of(block) * _BLOCK),
            Define(self.stop, Applied(ir.minimum, ir.int64, ends)),
            *self._inside(loop),
        ]
        private = frozenset(x.area for x in self.arrays.values())
        return [
            Define(blocks, Applied(_blocks_in, ir.int64, (self.count,))),
            Loop(block, Linear.of(blocks), body, private=private),
        ]

    def _array(self, of: Area | Symbol, name: str) -> Element:
        place = Linear.of(self.original.index) - self.first
        size = min(max(self.count.high, 1), _BLOCK)
        return self.arrays.setdefault(of, Element(Area(name, of.dtype, (size,), (1,)), (place,)))

    def _inside(self, loop: Loop) -> list[Command]:
        """Return a loop's body, as it runs for a block of the original's iterations."""
        if not has_loops(loop.body):
            return [self._across(loop.body, loop.private)]
        for cell in loop.private:
            self._array(cell, cell.name)
        result: list[Command] = []
        for is_loop, group in itertools.groupby(loop.body, lambda x: isinstance(x, Loop)):
            run: list[Any] = list(group)
            if is_loop:
                result += (Loop(x.index, x.stop, self._inside(x), x.start) for x in run)
                continue
            used = effects_of(x for x in loop.body if x not in run).symbols
            kept = [x.symbol for x in run if isinstance(x, Define) and x.symbol in used]
            stores = [Put(self._array(x, x.hint), x) for x in kept]
            result.append(self._across([*run, *stores], frozenset()))
        return result

    def _across(self, body: Sequence[Command], private: frozenset[Area]) -> Loop:
        def change(term: Any) -> Any:
            return self.arrays.get(term.area, term) if isinstance(term, Element) else term

        wanted = effects_of(body).symbols - defined_in(body)
        loads = [
            Define(x, y) for x, y in self.arrays.items() if isinstance(x, Symbol) and x in wanted
        ]
        body = [*loads, *(x.with_terms(change) for x in body)]
        start, stop = Linear.of(self.first), Linear.of(self.stop)
        return replace(self.original, start=start, stop=stop, body=body, private=private)


def _blocks_in(count: ir.Expr) -> ir.Expr:
    return (count + (_BLOCK - 1)) // _BLOCK
