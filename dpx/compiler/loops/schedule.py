"""Shares a nest out: which loops the host runs, and which statements make each kernel."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from dpx.compiler import ir
from dpx.compiler.graph import Host
from dpx.compiler.loops.control import Jump, Label, Raise, SetRegister
from dpx.compiler.loops.costs import Costs, Spread
from dpx.compiler.loops.dependence import Dependences, defined_in
from dpx.compiler.loops.kernel import most_trips, padded
from dpx.compiler.loops.launches import launch_of
from dpx.compiler.loops.linear import Linear, Symbol
from dpx.compiler.loops.statements import (
    AllHold,
    Applied,
    Area,
    Branch,
    Command,
    Computed,
    Define,
    Element,
    Leave,
    Loop,
    Put,
    Require,
    Subplan,
    converted,
    effects_of,
    leaves,
    nested,
)
from dpx.compiler.lowering import lower
from dpx.compiler.steps import Check
from dpx.compiler.strides import cdiv
from dpx.compiler.target import Target
from dpx.compiler.values import Buffer, Region


class Scheduler:
    """Turns a nest into `actions`. It is also the `Surroundings` of the kernels among them."""

    def __init__(self, facts: Dependences, numbers: Mapping[Symbol, Host], target: Target) -> None:
        self.facts, self.costs = facts, Costs(target)
        self.actions: list[Any] = []
        self.scratch = Region(Buffer(0), ir.uint8, (), ())
        self.status = Area("status", ir.int64, (), ())
        self.regions = facts.regions
        self.arguments: dict[Symbol, Any] = dict(numbers)
        self.errors: dict[tuple[type[BaseException] | None, str], int] = {}
        self.notes: list[tuple[str, str]] = []
        self._offsets: dict[Area, int] = {}
        self.regions[self.status] = self._region(self.status)
        self._registers: set[Symbol] = set()
        self._recipes: dict[Symbol, Define] = {}  # how a kernel gets a number from before it
        self._gathered: list[Command] = []  # for the next kernel of one worker
        self._may_fail = self.may_never_end = False
        self._failed = Label()
        self._ends: list[Label] = []  # of the loops that the host is in
        self._line = ""  # of the last of those

    def offset_of(self, area: Area, copies: int = 1) -> int:
        if area not in self._offsets:
            self._offsets[area] = self.scratch.buffer.nbytes
            self.scratch.buffer.nbytes += padded(area.nbytes) * copies
        return self._offsets[area]

    def code_of(self, require: Require) -> int:
        return self.errors.setdefault((require.error, require.message), len(self.errors) + 1)

    def _region(self, area: Area) -> Region:
        if area in self.regions:
            return self.regions[area]
        return Region(
            self.scratch.buffer, area.dtype, area.shape, area.strides, self.offset_of(area)
        )

    def nest(
        self, saves: Sequence[Command], body: Sequence[Command], undo: Sequence[Command], redo: Any
    ) -> None:
        """Schedule a whole nest. If Python has to take over, `undo` runs and `redo` is raised."""
        self._block(saves)  # apart from the body, whose cells are not stored after an error
        inner = nested(y for x in body for y in x.children)
        self.may_never_end = any(isinstance(x, Loop) and x.stop is None for x in inner)
        self._may_fail = effects_of(body).may_fail or self.may_never_end
        if self._may_fail:
            self._gathered.append(Put(Element(self.status), Linear(0)))
        self._block(body)
        if not self._may_fail:
            return
        self._stop_if_failed()
        self._may_fail = False
        self.actions += (Jump(end := Label()), self._failed)
        code, undone = self._read(self.status), Label()
        for (error, message), number in self.errors.items():
            if error is not None:
                self.actions += (Jump(other := Label(), -Linear.of(code) + number),)
                self.actions += (
                    Jump(other, Linear.of(code) - number),
                    Raise(error, message),
                    other,
                )
        self._block(undo)
        self._read(self.status)  # which waits for that
        for (error, message), number in self.errors.items():
            if error is None:
                self.actions += (Jump(undone := Label(), -Linear.of(code) + number),)
                self.actions += (Raise(redo, message), undone)
        self.actions.append(end)

    # Kernels

    def _block(self, block: Sequence[Command]) -> None:
        for position, statement in enumerate(block):
            if isinstance(statement, Define) and self._is_recipe(statement):
                self._recipes[statement.symbol] = statement
                continue
            way, time = self.costs.best(statement)
            is_long = (
                isinstance(statement, Loop) and way != "host" and self._is_long(statement, time)
            )
            if way == "worker" and not is_long:
                self._gathered.append(statement)
                continue
            later = effects_of(block[position + 1 :]).symbols
            if way == "spread" and not is_long:
                self._spread(statement, later)  # type: ignore[arg-type]
            else:
                self._keep(later | statement.effects.symbols)
                if is_long:
                    self._cut(statement, way, time)  # type: ignore[arg-type]
                else:
                    self._on_host(statement, time)
        self._flush()

    def _is_recipe(self, x: Define) -> bool:
        """Tell whether any kernel can work a number out again."""
        own = x.effects
        return not own.reads and all(s in self.arguments or s in self._recipes for s in own.symbols)

    def _keep(self, wanted: frozenset[Symbol]) -> None:
        """Have the gathered statements leave in cells the numbers that later kernels use."""
        for x in [x for x in self._gathered if isinstance(x, Define) and x.symbol in wanted]:
            if x.symbol not in self._recipes:
                cell = Element(Area(x.symbol.hint, x.symbol.dtype, (), ()))
                self._gathered.append(Put(cell, x.symbol))
                self._recipes[x.symbol] = Define(x.symbol, cell)

    def _flush(self) -> None:
        if self._gathered:
            block, self._gathered = self._gathered, []
            self._launch(block, None)

    def _launch(self, block: Sequence[Command], spread: Spread | None) -> None:
        whole = [*block, *(spread.loops[:1] if spread else ())]
        before: dict[Symbol, Define] = {}
        own = defined_in(whole)

        def provide(symbols: frozenset[Symbol]) -> None:
            for symbol in sorted(symbols - own, key=lambda x: x.number):
                if symbol in self._recipes and symbol not in before:
                    provide(self._recipes[symbol].effects.symbols)
                    before[symbol] = self._recipes[symbol]

        provide(effects_of(whole).symbols)
        is_checked = self._may_fail and self.status not in effects_of(block).writes
        block = [*before.values(), *block]
        self.actions.append(launch := launch_of(self, self.facts, block, spread, is_checked))
        lines = (x.origin for x in nested(whole) if isinstance(x, Loop) and x.origin)
        launch.origin = next(lines, self._line)
        self._note(block, spread)

    def _spread(self, loop: Loop, later: frozenset[Symbol]) -> None:
        after = []
        if loop.accumulators:
            loop, *after = self._in_parts(loop)
        gathered, own = self._gathered, []
        if all(isinstance(x, Define) and x.symbol not in later for x in gathered):
            if not self.facts.overlap(effects_of(gathered).reads, loop.effects.writes):
                own, self._gathered = gathered, []  # each item reads those numbers for itself
        is_first = self.status in effects_of(self._gathered).writes
        if is_first or not all(self.facts.commute(x, loop) for x in self._gathered):
            self._keep(later | loop.effects.symbols)
            self._flush()
        self._launch(own, self.costs.spread(loop))
        self._gathered += after

    def _in_parts(self, loop: Loop) -> list[Loop]:
        """Return a loop whose iterations each reduce a part of another's, and one to join those."""
        assert loop.stop is not None
        target, tuning = self.costs.target, self.costs.tuning
        most = target.compute_units * (tuning.cpu_tasks_per_core if self.costs.is_cpu else 8)
        least_work = 1 if self.costs.is_cpu else 1024 / math.prod(x.trips for x in _inner(loop))
        count = max(min(most, math.ceil(loop.trips / max(least_work, 1))), 1)
        part, start, stop = Symbol("part", ir.int64, 0, count - 1), Symbol("start"), Symbol("stop")
        start.typical, stop.typical = 0, loop.trips / count
        ends = (loop.start, loop.stop, Linear(count))
        body: list[Command] = [
            Define(start, Applied(_share, ir.int64, (*ends, Linear.of(part)))),
            Define(stop, Applied(_share, ir.int64, (*ends, Linear.of(part) + 1))),
        ]
        own = {x.cell: Element(replace(x.cell)) for x in loop.accumulators}
        stores, joins = [], []
        for cell, combine, identity in loop.accumulators:
            result = Element(Area("parts", cell.dtype, (count,), (1,)), (Linear.of(part),))
            body.append(Put(own[cell], identity or Element(cell)))
            stores.append(Put(result, own[cell]))
            joins.append(Put(Element(cell), Applied(combine, cell.dtype, (Element(cell), result))))
        inner = replace(_with_cells(loop, own), start=Linear.of(start), stop=Linear.of(stop))
        private = frozenset(x.area for x in own.values())
        parts = Loop(
            part, Linear(count), [*body, inner, *stores], private=private, is_parallel=True
        )
        return [
            parts,
            replace(parts, body=joins, private=frozenset(), accumulators=loop.accumulators),
        ]

    # The host's part

    def _read(self, cell: Area) -> Symbol:
        self._flush()
        self.actions.append(SetRegister(register := Symbol(cell.name), self._region(cell)))
        return register

    def _stop_if_failed(self) -> None:
        if self._may_fail:
            self.actions.append(Jump(self._failed, -Linear.of(self._read(self.status))))

    def _in_registers(self, term: Computed) -> Linear:
        """Return a number as the host can compute it, reading it from the device if need be."""
        if isinstance(term, Linear) and all(x in self.arguments for x in term.terms):
            for symbol in term.terms.keys() - self._registers:
                self.actions.insert(0, SetRegister(symbol, self.arguments[symbol]))
                self._registers.add(symbol)
            self._flush()
            return term
        cell = Area("for_host", ir.int64, (), ())
        self._gathered.append(Put(Element(cell), converted(term, ir.int64)))
        register = self._read(cell)
        self._stop_if_failed()
        return Linear.of(register)

    def _on_host(self, x: Command, time: float) -> None:
        if isinstance(x, Loop):
            self._note_loop(x, "a step of the plan, which the host repeats")
            self._repeat(x, x.index, 1, x.body, time / x.trips)
        elif isinstance(x, Branch):
            recipe = self._recipes.get(x.condition)
            if recipe is not None and isinstance(recipe.value, AllHold):
                values = [self._in_registers(test) for test in recipe.value.args]
            else:
                values = [self._in_registers(x.condition) - 1]
            other, end = Label(), Label()
            self.actions += (Jump(other, value) for value in values)
            self._block(x.body)
            self.actions += (Jump(end), other)
            self._block(x.otherwise)
            self.actions.append(end)
        elif isinstance(x, Leave):
            self._flush()
            self.actions.append(Jump(self._ends[-1]))
        else:
            assert isinstance(x, Subplan)
            self._flush()
            self._subplan(x)

    def _repeat(
        self, loop: Loop, index: Symbol, step: int, body: Sequence[Command], time: float
    ) -> None:
        self._flush()
        self._line = loop.origin or self._line
        stop = None if loop.stop is None else self._in_registers(loop.stop)
        self.actions.append(SetRegister(index, self._in_registers(loop.start)))
        self.arguments[index] = index
        self._registers.add(index)
        self._ends.append(Label())
        self.actions.append(top := Label())
        if stop is not None:
            self.actions.append(Jump(self._ends[-1], stop - index - 1))
        self._block(body)
        self.actions.append(SetRegister(index, Linear.of(index) + step))
        self.actions += (Jump(top, work=time), self._ends.pop())

    def _is_long(self, loop: Loop, time: float) -> bool:
        is_whole = loop not in self.costs.decided
        return is_whole and most_trips([loop]) > self._iterations_at_once(loop, time)

    def _iterations_at_once(self, loop: Loop, time: float) -> int:
        return min(math.ceil(self.costs.tuning.loop_longest_ns * loop.trips / max(time, 1)), 2**40)

    def _cut(self, loop: Loop, way: str, time: float) -> None:
        """Run a loop as several launches, so that Ctrl-C works and no watchdog is woken."""
        step = self._iterations_at_once(loop, time)
        first, count = Symbol("first", ir.int64, 0, 2**62), Symbol("count", ir.int64, 0, step)
        first.typical, count.typical = 0, min(step, loop.trips)
        left = Linear(step) if loop.stop is None else loop.stop - first
        body: list[Command] = [Define(count, Applied(ir.minimum, ir.int64, (left, Linear(step))))]
        piece = replace(loop, start=Linear.of(first), stop=Linear.of(first) + count)
        if not leaves(loop.body):
            body.append(piece)
        else:
            left_early, has_left = Element(Area("left", ir.int64, (), ())), Symbol("left", ir.bool_)
            piece = replace(piece, body=_before_leaving(piece.body, Put(left_early, Linear(1))))
            body += (Put(left_early, Linear(0)), piece, Define(has_left, left_early))
            body.append(Branch(has_left, [Leave()]))
        self.costs.decided[piece] = way, time * count.typical / loop.trips
        self._repeat(loop, first, step, body, self.costs.tuning.loop_longest_ns)

    def _subplan(self, x: Subplan) -> None:
        plan = lower(x.graph, self.costs.target)
        places = {}
        for buffer, (area, start) in zip(plan.inputs, x.operands, strict=True):
            places[buffer] = self._region(area.root).view((), (), 0), start * area.dtype.itemsize

        def moved(value: Any) -> Any:
            if not isinstance(value, Region) or value.buffer not in places:
                return value
            home, offset = places[value.buffer]
            return value._replace(buffer=home.buffer, offset=home.offset + offset + value.offset)

        if any(step.may_raise for step in plan.steps):
            self._stop_if_failed()
        for step in plan.steps:
            if isinstance(step, Check):
                self.actions.append(dataclasses.replace(step, flag=moved(step.flag)))
            else:
                arguments = list(map(moved, step.arguments))  # type: ignore[union-attr]
                self.actions.append(dataclasses.replace(step, arguments=arguments))  # type: ignore[arg-type]

    # What `explain` says

    def _note_loop(self, loop: Loop, what: str) -> None:
        if loop.origin:
            because = f", in order because {loop.obstacle}" if loop.obstacle else ""
            self.notes.append((loop.origin, what + because))

    def _note(self, block: Sequence[Command], spread: Spread | None) -> None:
        loops = spread.loops if spread else ()
        for loop in (x for x in nested([*block, *loops[:1]]) if isinstance(x, Loop)):
            is_reduced = loop.accumulators and spread and loop in loops[-1].body
            names = ", ".join(dict.fromkeys(x.cell.name for x in loop.accumulators))
            if loop in loops or (is_reduced and loops[-1].index.hint == "part"):
                self._note_loop(loop, "work-items" + f", reducing {names}" * bool(names))
            elif loop.is_parallel:
                self._note_loop(loop, "a loop in a kernel, whose iterations are independent")
            else:
                self._note_loop(loop, "a loop in a kernel")


def _share(start: ir.Expr, stop: ir.Expr, parts: ir.Expr, part: ir.Expr) -> ir.Expr:
    """Return where one of some nearly equal parts of a range begins."""
    count = ir.let("count", ir.maximum(stop - start, 0))
    return start + ir.minimum(cdiv(count, parts) * part, count)


def _inner(loop: Loop) -> list[Loop]:
    return [x for x in loop.body if isinstance(x, Loop)][:1]


def _with_cells(loop: Loop, cells: Mapping[Area, Element]) -> Loop:
    """Return a loop that uses other cells."""

    def renamed(x: Command) -> Command:
        x = x.with_blocks(lambda block: list(map(renamed, block)))
        if not isinstance(x, Loop):
            return x
        accumulators = (
            a._replace(cell=cells[a.cell].area) if a.cell in cells else a for a in x.accumulators
        )
        return replace(x, accumulators=tuple(accumulators))

    def change(term: Any) -> Any:
        return cells.get(term.area, term) if isinstance(term, Element) else term

    return renamed(loop.with_terms(change))  # type: ignore[return-value]


def _before_leaving(block: Sequence[Command], put: Put) -> list[Command]:
    result: list[Command] = []
    for x in block:
        if isinstance(x, Branch):
            x = x.with_blocks(lambda inner: _before_leaving(inner, put))
        result += (put, x) if isinstance(x, Leave) else (x,)
    return result
