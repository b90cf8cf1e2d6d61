"""Writes statements as a kernel in which each work-item goes its own way."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from dpx.compiler import ir
from dpx.compiler.ir import Expr
from dpx.compiler.ir.scope import emit
from dpx.compiler.loops.costs import Costs, is_ragged
from dpx.compiler.loops.linear import Linear, Symbol
from dpx.compiler.loops.statements import (
    AllHold,
    Area,
    Branch,
    Command,
    Computed,
    Define,
    Element,
    Fixed,
    Leave,
    Loop,
    Put,
    PutLarger,
    Require,
    nested,
)
from dpx.compiler.strides import cdiv
from dpx.compiler.values import Region

# A size up to this is written into the kernel, which can then unroll. A larger one is an argument,
# so that a new size compiles nothing, until the arguments near the 1 KiB that some GPUs take.
_LARGEST_WRITTEN = 32
_MOST_SIZES = 24
MOST_OPERANDS = 96  # the arrays and numbers that a nest may take
_POLL = 2**16 - 1  # an endless loop looks this rarely whether it is still wanted
_CODES = 2**15  # more than a nest has checks


class Surroundings(Protocol):
    """What a kernel needs of the nest that it is part of."""

    costs: Costs
    status: Area  # holds the code of an error, or 0
    regions: dict[Area, Region]  # the areas that are not temporaries
    scratch: Region
    arguments: dict[Symbol, Any]  # what the host passes

    def offset_of(self, area: Area, copies: int = 1) -> int:
        """Return where a temporary lies in `scratch`."""

    def code_of(self, require: Require) -> int:
        """Return the number of an error."""


def name_for(hint: str) -> str:
    """Return a Python name as one that a kernel can have. No built-in function ends in `_`."""
    name = "".join(c for c in hint if c.isascii() and (c.isalnum() or c == "_")).strip("_")
    return (name if name[:1].isalpha() else "v") + "_" * (len(name) > 1)


class KernelWriter:
    """Writes one kernel's statements, and gathers its `arguments`."""

    def __init__(self, nest: Surroundings, block: Sequence[Command], workers: int) -> None:
        """`block` is all that the kernel will do, of which `workers` copies may run at once."""
        self.nest, self.costs, self.workers = nest, nest.costs, workers
        self.arguments: list[Any] = []
        self.written = {area for x in block for area in x.effects.writes} | {nest.status}
        self.symbols: dict[Symbol, Expr] = {}
        self.cells: dict[Area, Expr] = {}
        self.pointers: dict[Area, Expr] = {}
        self._parameters: dict[Any, Expr] = {}
        self._soft_failure: Expr | None = None  # in a loop that goes on after a check has failed
        self._soft_checks = 0

    # Operands

    def _parameter(self, key: Any, argument: Any, declare: Any, *details: Any) -> Expr:
        if key not in self._parameters:
            self._parameters[key] = declare(*details)
            self.arguments.append(argument)
        return self._parameters[key]

    def size(self, number: int) -> Expr:
        """Return an extent, a stride or an offset."""
        is_full = sum(type(x) is int for x in self._parameters) >= _MOST_SIZES
        if abs(number) <= _LARGEST_WRITTEN or (is_full and number not in self._parameters):
            return ir.const(number, ir.int64)
        return self._parameter(number, number, ir.scalar, "n", ir.int64)

    def in_scratch(self, area: Area, copies: int = 1) -> Expr:
        """Return the address of a temporary; with `copies`, of this work-group's own."""
        scratch = self.nest.scratch
        start = self._parameter("scratch", scratch, ir.pointer, "scratch", ir.uint8, True)
        offset = self.size(self.nest.offset_of(area, copies))
        if copies > 1:
            offset += ir.group_id() * self.size(padded(area.nbytes))
        return ir.bitcast(start + offset, area.dtype)

    def pointer(self, area: Area) -> Expr:
        """Return the address of an area's first element."""
        if area.parent is not None:
            return ir.bitcast(self.pointer(area.parent), area.dtype)
        if (region := self.nest.regions.get(area)) is None or area is self.nest.status:
            return self.pointers.get(area) if area in self.pointers else self.in_scratch(area)  # type: ignore[return-value]
        details = name_for(area.name), area.dtype, area in self.written
        return self._parameter(area, region, ir.pointer, *details)

    def offset(self, element: Element) -> Expr:
        """Return how far an element is from its area's first."""
        pairs = zip(element.args, element.area.strides, strict=True)
        zero = ir.const(0, ir.int64)
        return sum((self.value(x, {}) * self.size(stride) for x, stride in pairs if x != 0), zero)

    def _halves(self, element: Element) -> Expr | None:
        """Return the address of a complex element's parts, if they should move one by one.

        A CPU's compiler gives no SIMD lanes to a loop that copies a struct.
        """
        if element.dtype.kind != "c" or not self.costs.is_cpu:
            return None
        address = self.pointer(element.area) + self.offset(element)
        return ir.let("halves", ir.bitcast(address, ir.real_of(element.dtype)))

    def value(self, term: Computed, loaded: dict[Any, Expr]) -> Expr:
        """Evaluate a term. `loaded` has the parts that this statement has evaluated already."""
        if isinstance(term, Symbol):
            if term in self.symbols:
                return self.symbols[term]
            argument = self.nest.arguments[term]
            return self._parameter(term, argument, ir.scalar, name_for(term.hint), term.dtype)
        if isinstance(term, Fixed):
            return ir.const(term.value, term.dtype)
        if isinstance(term, Linear):
            total = ir.const(0, ir.int64)
            for symbol, factor in term.terms.items():
                part = ir.cast(self.value(symbol, loaded), ir.int64) * self.size(abs(factor))
                total = total + part if factor > 0 else total - part
            return total + self.size(term.constant)
        if isinstance(term, AllHold):
            result = ir.as_expr(True)
            for arg in term.args:
                result &= self.value(arg, loaded) >= 0
            return result
        key = (term.area, term.args) if isinstance(term, Element) else term
        if key not in loaded:
            if not isinstance(term, Element):
                args = [ir.let("t", self.value(arg, loaded)) for arg in term.args]
                result = ir.cast(term.formula(*args), term.dtype)  # type: ignore[union-attr]
            elif term.area in self.cells:
                result = self.cells[term.area]
            elif (halves := self._halves(term)) is not None:
                result = ir.make_complex(halves[0], halves[1])
            else:
                result = self.pointer(term.area)[self.offset(term)]
            loaded[key] = ir.let("t", result)
        return loaded[key]

    # Statements

    @contextlib.contextmanager
    def shared_cells(self, block: Sequence[Command]) -> Iterator[None]:
        """Keep in variables the cells that outlive the kernel."""
        private = {x for loop in nested(block) if isinstance(loop, Loop) for x in loop.private}
        touched = (x for s in nested(block) for x in sorted(_areas(s), key=lambda x: x.name))
        cells = [x for x in dict.fromkeys(touched) if not x.shape and x not in self.nest.regions]
        cells = [x for x in cells if x not in private]
        for cell in cells:
            self.cells[cell] = ir.var(name_for(cell.name), self.in_scratch(cell)[0])
        yield
        if changed := [x for x in cells if x in self.written]:
            with self.once():
                for cell in changed:
                    self.in_scratch(cell)[0] = self.cells[cell]

    def once(self) -> Any:
        """Return a context for what only one of the items that run this code may do."""
        return contextlib.nullcontext()

    def stop_if_failed(self) -> None:
        """Leave the kernel if an earlier one has found an error."""
        with ir.if_(self.pointer(self.nest.status)[0] != 0):
            ir.return_()

    def fail(self, code: ir.Operand) -> None:
        """Report an error, and stop."""
        self.pointer(self.nest.status)[0] = code
        ir.return_()

    def declare(self, areas: frozenset[Area]) -> None:
        """Make room for what belongs to one iteration."""
        for area in sorted(areas, key=lambda x: (x.name, x.dtype.num, x.shape)):
            name = name_for(area.name)
            if not area.shape:
                self.cells[area] = ir.var(name, ir.const(0, area.dtype))
            elif area.nbytes <= self.costs.tuning.loop_private_bytes:
                self.pointers[area] = ir.private_array(name, area.dtype, math.prod(area.shape))
            else:
                self.pointers[area] = ir.let(name, self.in_scratch(area, self.workers))

    def block(self, block: Sequence[Command]) -> None:
        """Write some statements."""
        for statement in block:
            self.statement(statement)

    def statement(self, x: Command) -> None:
        """Write one statement."""
        if isinstance(x, Define):
            value = ir.cast(self.value(x.value, {}), x.symbol.dtype)
            self.symbols[x.symbol] = ir.let(name_for(x.symbol.hint), value)
        elif isinstance(x, Put):
            value = self.value(x.value, {})
            if x.to.area in self.cells:
                self.cells[x.to.area].set(value)
            else:
                self.store(x, value)
        elif isinstance(x, Require):
            failed, code = ~self.value(x.condition, {}), self.nest.code_of(x)
            if self._soft_failure is not None:
                # The first check outranks the others, which may fail only because it did.
                self._soft_checks += 1
                ranked = ir.select(failed, (_CODES - self._soft_checks) * _CODES + code, 0)
                self._soft_failure.set(ir.maximum(self._soft_failure, ranked))
            else:
                with ir.if_(failed):
                    self.fail(code)
        elif isinstance(x, Branch):
            self.branch(x)
        elif isinstance(x, Leave):
            ir.break_()
        else:
            assert isinstance(x, Loop)
            stop = None if x.stop is None else ir.let("stop", self.value(x.stop, {}))
            self.loop(x, self.value(x.start, {}), stop)

    def store(self, put: Put, value: Expr) -> None:
        """Write a value to memory."""
        with self.once():
            if isinstance(put, PutLarger):
                ir.atomic("max", self.pointer(put.to.area) + self.offset(put.to), value)
            elif (halves := self._halves(put.to)) is not None:
                whole = ir.let("t", ir.cast(value, put.to.dtype))
                halves[0], halves[1] = whole.real, whole.imag
            else:
                self.pointer(put.to.area)[self.offset(put.to)] = value

    def branch(self, x: Branch) -> None:
        """Write a branch."""
        with ir.if_(self.value(x.condition, {})):
            self.block(x.body)
        if x.otherwise:
            with ir.else_():
                self.block(x.otherwise)

    def loop(self, loop: Loop, start: Expr, stop: Expr | None) -> None:
        """Write a loop that this item runs by itself. On a CPU it may use SIMD lanes."""
        checks = [x for x in nested(loop.body) if isinstance(x, Require)]
        has_lanes = self.costs.is_cpu and self.costs.has_lanes(loop)
        has_lanes &= not any(x.guards_memory for x in checks)
        if has_lanes and checks:  # a loop with a second way out gets no lanes
            self._soft_failure = ir.var("failure", 0)
        if has_lanes:
            emit("lanes")
        with ir.for_(name_for(loop.index.hint), start, 2**62 if stop is None else stop) as index:
            if stop is None:
                self.poll(index)
            self.symbols[loop.index] = index
            self.iteration(loop)
        if has_lanes and (failure := self._soft_failure) is not None:
            self._soft_failure = None
            with ir.if_(failure != 0):
                self.fail(failure % _CODES)

    def iteration(self, loop: Loop) -> None:
        """Write a loop's body."""
        self.declare(loop.private)
        self.block(loop.body)

    def poll(self, index: Expr) -> None:
        """Stop a loop that may never end, once another item has failed or the host has given up."""
        with ir.if_((index & _POLL) == _POLL):
            code = ir.atomic("load", ir.bitcast(self.pointer(self.nest.status), ir.int32))
            with ir.if_(code != 0):
                self.fail(code)

    # Parallel nests

    def extents(self, loops: Sequence[Loop], dtype: ir.DType) -> list[Expr]:
        """Return the sides of the box that holds a nest's indices."""
        sides = []
        for depth, loop in enumerate(loops):
            assert loop.stop is not None
            count = loop.stop - loop.start
            side = self.value(Linear(count.high) if is_ragged(loop, loops[:depth]) else count, {})
            side = side if count.low >= 0 else ir.maximum(side, 0)
            sides.append(ir.let("count", ir.cast(side, dtype)))
        return sides

    def point(self, loops: Sequence[Loop], places: Sequence[Expr]) -> None:
        """Write the iteration of a nest at some places in its box."""
        inside = ir.as_expr(True)
        for depth, (loop, place) in enumerate(zip(loops, places, strict=True)):
            index = ir.cast(place, ir.int64) + self.value(loop.start, {})
            self.symbols[loop.index] = index = ir.let(name_for(loop.index.hint), index)
            if loop.stop is not None and is_ragged(loop, loops[:depth]):
                inside &= index < self.value(loop.stop, {})
        with contextlib.nullcontext() if inside.kind == "const" else ir.if_(inside):
            for loop in loops[:-1]:
                self.declare(loop.private)
            self.iteration(loops[-1])

    def each_point(self, loops: Sequence[Loop], first: Expr, step: Expr) -> None:
        """Write every `step`-th iteration of a nest, in the order of its box."""
        dtype = index_type(loops)
        sides = self.extents(loops, dtype)
        total = ir.let("total", math.prod(sides[1:], start=sides[0]))
        with ir.for_("at", ir.cast(first, dtype), total, ir.cast(step, dtype)) as flat:
            self.point(loops, unflattened(flat, sides))


def _areas(statement: Command) -> frozenset[Area]:
    return frozenset() if statement.children else statement.effects.reads | statement.effects.writes


def padded(nbytes: int) -> int:
    """Round a size up, so that what follows it starts on a cache line."""
    return cdiv(nbytes, 64) * 64


def most_trips(loops: Sequence[Loop]) -> int:
    """Return a bound on the iterations of a nest."""
    return math.prod(2**62 if x.stop is None else max((x.stop - x.start).high, 0) for x in loops)


def index_type(loops: Sequence[Loop]) -> ir.DType:
    """Return the type in which to count a nest's iterations; dividing in 64 bits is slow."""
    return ir.uint32 if most_trips(loops) < 2**31 else ir.int64


def unflattened(flat: Expr, sides: Sequence[Expr]) -> list[Expr]:
    """Return the places in a box of the point that comes at `flat` in C's order."""
    places = []
    for side in sides[:0:-1]:
        quotient = ir.let("rest", flat // side)
        places.append(flat - quotient * side)
        flat = quotient
    return [flat, *places[::-1]]
