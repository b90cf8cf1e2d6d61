"""Writes statements as a kernel that a GPU's work-group runs together.

All its items compute the same numbers and take the same branches. They share out parallel loops,
and one of them does the rest of the storing, with a barrier wherever memory passes between them.
"""

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any

from dpx.compiler import ir
from dpx.compiler.ir import Expr
from dpx.compiler.loops.costs import flat_nest
from dpx.compiler.loops.dependence import Dependences
from dpx.compiler.loops.kernel import KernelWriter, Surroundings, name_for, padded
from dpx.compiler.loops.statements import (
    Accumulator,
    Area,
    Branch,
    Command,
    Element,
    Loop,
    Put,
    effects_of,
    leaves,
    parts,
)


class TeamWriter(KernelWriter):
    """A KernelWriter for a team of `items`."""

    def __init__(
        self,
        nest: Surroundings,
        block: Sequence[Command],
        workers: int,
        items: int,
        facts: Dependences,
    ) -> None:
        super().__init__(nest, block, workers)
        self.items, self.facts = items, facts
        self.item = ir.let("item", ir.local_id())
        self._is_apart = False  # whether the items are on different paths
        self._failure = ir.var("failure", 0)  # while they are: the error that this one has met
        # What may have been read and written since the last barrier.
        self._read: set[Area] = set()
        self._stored: set[Area] = set()
        self._exchanges: dict[ir.DType, Expr] = {}
        self._room = self.costs.target.local_memory - 4096  # the rest is for the exchanges

    # Memory that passes between items

    def barrier(self) -> None:
        """Wait for the whole team."""
        ir.barrier(global_memory=True)
        self._read, self._stored = set(), set()

    def _before(self, reads: Any, writes: Any) -> None:
        reads, writes = ({x for x in areas if not self._is_own(x)} for areas in (reads, writes))
        overlap = self.facts.overlap
        if overlap(self._stored, reads | writes) or overlap(self._read, writes):
            self.barrier()
        self._read |= reads
        self._stored |= writes

    def _is_own(self, area: Area) -> bool:
        return self.facts.is_cell(area)

    def _exchange(self, dtype: ir.DType) -> Expr:
        if dtype not in self._exchanges:
            count = self.items // self.costs.target.sub_group_size
            self._exchanges[dtype] = ir.local_array("exchange", dtype, count)
        return self._exchanges[dtype]

    def _from_first(self, value: Expr) -> Expr:
        """Return what the first item holds."""
        place = self._exchange(value.dtype)
        with ir.if_(self.item == 0):
            place[0] = value
        self.barrier()
        result = ir.let("shared", place[0])
        self.barrier()
        return result

    def _joined(self, combine: Any, value: Expr) -> Expr:
        """Return what all the items hold, combined."""
        lanes = self.costs.target.sub_group_size
        lane = ir.let("lane", self.item % lanes)

        def across(value: Expr, count: int) -> Expr:
            for bit in range(count.bit_length() - 1):
                value = ir.let("t", value)
                value = ir.cast(combine(value, ir.shuffle(value, lane ^ 1 << bit)), value.dtype)
            return ir.let("t", value)

        value, count = across(value, lanes), self.items // lanes
        if count > 1:
            place = self._exchange(value.dtype)
            with ir.if_(lane == 0):
                place[self.item // lanes] = value
            self.barrier()
            value = across(place[lane % count], count)
            self.barrier()
        return value

    # Errors

    def once(self) -> Any:
        return contextlib.nullcontext() if self._is_apart else ir.if_(self.item == 0)

    def stop_if_failed(self) -> None:
        with ir.if_(self._from_first(self.pointer(self.nest.status)[0]) != 0):
            ir.return_()

    def fail(self, code: ir.Operand) -> None:
        if self._is_apart:  # all the items have to reach the next barrier
            self._failure.set(code)
            ir.break_()
        else:
            with self.once():
                self.pointer(self.nest.status)[0] = code
            ir.return_()

    def poll(self, index: Expr) -> None:
        """Items might see the status change at different times, and part for good."""

    @contextlib.contextmanager
    def _apart(self, loop: Loop) -> Iterator[None]:
        self._before(loop.effects.reads, loop.effects.writes)
        self._is_apart = True
        yield
        self._is_apart = False
        if loop.effects.may_fail:
            failure = self._joined(ir.maximum, self._failure)
            with ir.if_(failure != 0):
                self.fail(failure)

    # Statements

    def declare(self, areas: frozenset[Area]) -> None:
        shared = frozenset(x for x in areas if x.shape and not self._is_apart)
        super().declare(areas - shared)
        for area in sorted(shared, key=lambda x: (x.nbytes, x.name)):
            name = name_for(area.name)
            if padded(area.nbytes) <= self._room:
                self._room -= padded(area.nbytes)
                self.pointers[area] = ir.local_array(name, area.dtype, math.prod(area.shape))
            else:
                self.pointers[area] = ir.let(name, self.in_scratch(area, self.workers))

    def statement(self, x: Command) -> None:
        if self._is_apart:
            super().statement(x)
            if isinstance(x, Loop) and x.effects.may_fail:
                with ir.if_(self._failure != 0):
                    ir.break_()
        elif isinstance(x, Loop) and self.costs.is_shared_out(x):
            self._shared_out(x)
        elif isinstance(x, Loop) and self._is_for_one_item(x):
            with self._apart(x), ir.if_(self.item == 0):
                super().statement(x)
            for area, cell in self.cells.items():
                if area in x.effects.writes and area not in x.local:
                    cell.set(self._from_first(cell))
        else:
            reads = (y.area.root for y in parts(*x.terms) if isinstance(y, Element))
            self._before(reads, ())
            if isinstance(x, Put) and not self._is_own(x.to.area):
                self._put(x)
            else:
                super().statement(x)

    def _put(self, put: Put) -> None:
        value = ir.let("t", self.value(put.value, {}))
        self._before((), [put.to.area.root])
        self.store(put, value)

    def _is_for_one_item(self, loop: Loop) -> bool:
        stores = not all(map(self._is_own, loop.effects.writes))
        return stores and self.costs.team_size([loop]) == 1

    def _shared_out(self, loop: Loop) -> None:
        def start(accumulator: Accumulator) -> Expr:
            before = ir.let("before", self.cells[accumulator.cell])
            if accumulator.identity is not None:
                self.cells[accumulator.cell].set(self.value(accumulator.identity, {}))
            return before

        with self._apart(loop):
            earlier = list(map(start, loop.accumulators))
            self.each_point(flat_nest(loop), self.item, ir.as_expr(self.items))
        for (cell, combine, _), before in zip(loop.accumulators, earlier, strict=True):
            self.cells[cell].set(combine(before, self._joined(combine, self.cells[cell])))

    def branch(self, x: Branch) -> None:
        read, stored = set(self._read), set(self._stored)
        with ir.if_(self.value(x.condition, {})):
            self.block(x.body)
        read, stored, self._read, self._stored = self._read, self._stored, read, stored
        if x.otherwise:
            with ir.else_():
                self.block(x.otherwise)
        self._read |= read
        self._stored |= stored

    def iteration(self, loop: Loop) -> None:
        """An iteration starts and ends with nothing pending that concerns it."""
        super().iteration(loop)
        if not self._is_apart:
            self._settle(loop)

    def loop(self, loop: Loop, start: Expr, stop: Expr | None) -> None:
        if self._is_apart:
            return super().loop(loop, start, stop)
        self._settle(loop)
        read, stored = set(self._read), set(self._stored)
        super().loop(loop, start, stop)
        self._read |= read
        self._stored |= stored
        if leaves(loop.body):
            self._read |= loop.effects.reads
            self._stored |= loop.effects.writes

    def _settle(self, loop: Loop) -> None:
        used, overlap = effects_of(loop.body), self.facts.overlap
        if overlap(self._stored, used.reads | used.writes) or overlap(self._read, used.writes):
            self.barrier()
