"""Collects a nest's statements, with what is known at the point that it has reached."""

import contextlib
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from types import NoneType
from typing import Any, NoReturn

import numpy as np

from dpx.compiler import ir
from dpx.compiler.loops.linear import Linear, Symbol, is_never_negative, limits
from dpx.compiler.loops.statements import (
    AllHold,
    Applied,
    Area,
    Command,
    Computed,
    Define,
    Element,
    Fill,
    Fixed,
    Ranges,
    Require,
    converted,
)
from dpx.compiler.ops import TABLE, scalar_dtype
from dpx.compiler.strides import dense_strides
from dpx.compiler.target import Target
from dpx.tracing._numbers import value_of
from dpx.tracing.loops.values import (
    BORROWED,
    PYTHON_NUMBERS,
    UNBOUND,
    Axis,
    Ended,
    Kind,
    Loan,
    NeedsConstant,
    Number,
    Unsupported,
    View,
    described,
    is_constant_number,
    is_host_number,
)

_MOST_STATEMENTS = 20_000
_LARGEST_VARYING = 1 << 28  # the bytes set aside for an array whose size varies


@dataclass
class Lessons:
    """What one pass over a loop leaves for the next. Passes are made until one adds nothing."""

    forms: dict[Hashable, Any] = field(default_factory=dict)  # of variables that a loop carries
    peeled: Counter[Hashable] = field(default_factory=Counter)  # iterations written before a loop
    periods: dict[Hashable, int] = field(default_factory=dict)  # iterations in a loop's body
    codes: dict[Kind, int] = field(default_factory=dict)
    is_new: bool = False

    def peel(self, loop: Hashable, count: int) -> None:
        """Have some iterations come before a loop, which changes what variables start as."""
        self.peeled[loop], self.is_new = count, True
        self.forms.clear()


@dataclass(eq=False)
class OpenLoop:
    """A loop that is being written, and the part of the log of writes that lies in it."""

    most_trips: int
    start: int
    end: int = 0
    private: set[Area] = field(default_factory=set)


class Writer:
    """One pass. If `is_handled`, the function may catch errors, so Python has to raise them."""

    def __init__(self, target: Target, lessons: Lessons, is_handled: bool) -> None:
        self.target, self.lessons, self.is_handled = target, lessons, is_handled
        self.block: list[Command] = []
        self.known: tuple[Linear, ...] = ()  # sums that are not negative here
        self.loops: list[OpenLoop] = []
        self.line = ""
        self.operands: dict[Area, int] = {}  # with the place of each among the outside values
        self.parameters: dict[int, Symbol] = {}  # by their places
        self.loaded_from: dict[Symbol, Any] = {}
        self.recipes: dict[Area, Hashable] = {}  # equal for temporaries with equal elements
        self.log: list[Any] = []  # the memory that the program writes, and None for a loop's start
        self.moves: defaultdict[Any, set[Any]] = defaultdict(set)  # what was moved into a root
        self.loan_uses: list[tuple[Loan, int, tuple[OpenLoop, ...], bool]] = []
        self.roots_held: Callable[[], list[Any]] = list  # by all variables
        self.has_masks = self.has_branches = False
        self._computed: dict[Hashable, Any] = {}
        self._versions: Counter[Any] = Counter()
        self._count = 0

    # Statements

    def emit(self, statement: Command) -> None:
        """Add a statement."""
        self._count += 1
        if self._count > _MOST_STATEMENTS:
            raise Unsupported(f"has more than {_MOST_STATEMENTS} steps")
        self.block.append(statement)

    @contextlib.contextmanager
    def inside(self, block: list[Command], *facts: Linear) -> Iterator[None]:
        """Write to another block, in which some more sums are not negative."""
        outer = self.block, self.known, self._computed
        self.block, self.known, self._computed = block, self.known + facts, dict(self._computed)
        try:
            yield
        finally:
            self.block, self.known, self._computed = outer

    @contextlib.contextmanager
    def in_loop(self, body: list[Command], most_trips: int) -> Iterator[OpenLoop]:
        """Write the body of a loop, in which any memory may have changed."""
        self.loops.append(loop := OpenLoop(most_trips, len(self.log)))
        self.log.append(None)
        self._versions[None] += 1
        self.recipes.clear()
        try:
            with self.inside(body):
                yield loop
        finally:
            self.loops.pop().end = len(self.log)

    def define(self, hint: str, term: Computed, *bounds: int, describe: Any = None) -> Symbol:
        """Evaluate a term here, and have a new symbol `describe`d. Equal integers share one."""
        key: Hashable = None
        if term.dtype.kind in "iu" and isinstance(term, Element) and term.args:
            key = term.area, term.args, self.version(term.area.root)
        elif isinstance(term, Applied) and all(isinstance(x, Linear | Symbol) for x in term.args):
            key = (term.formula, term.dtype, term.args) if term.dtype.kind in "iu" else None
        if key is None or key not in self._computed:
            self.emit(Define(symbol := Symbol(hint, term.dtype, *bounds), term))
            self._computed[key] = symbol
            if describe is not None:
                describe(symbol)
        found: Symbol = self._computed[key]
        return found

    def once(self, key: Hashable, make: Callable[[], Any]) -> Any:
        """Return what `make` writes here, or what it wrote for the same key on the way here."""
        if key not in self._computed:
            self._computed[key] = make()
        return self._computed[key]

    # Facts and errors

    def proves(self, *sums: Linear) -> bool:
        """Tell whether none of some sums can be negative here."""
        return all(is_never_negative(x, self.known) for x in sums)

    def test(self, *sums: Linear) -> Symbol | bool:
        """Return whether none of some sums is negative."""
        open_ = tuple(x for x in sums if not self.proves(x))
        if not open_ or any(self.proves(-x - 1) for x in open_):
            return not open_
        holds = self.define("holds", AllHold(open_))
        holds.if_true, holds.if_false = open_, [-open_[0] - 1] if len(open_) == 1 else ()
        return holds

    def negation(self, condition: Symbol | bool) -> Symbol | bool:
        """Return the opposite of a condition."""
        if isinstance(condition, bool):
            return not condition
        if len(condition.if_true) == len(condition.if_false) == 1:
            if condition.if_true[0] + condition.if_false[0] == -1:
                return self.test(*condition.if_false)
        opposite = self.define("fails", row("logical_not", condition))
        opposite.if_true, opposite.if_false = condition.if_false, condition.if_true
        return opposite

    def require(
        self,
        condition: Computed | bool,
        error: type[BaseException] | None,
        message: str,
        guards_memory: bool = False,
    ) -> None:
        """Raise an error unless a condition holds. With no `error`, have Python run the loop."""
        if condition is False:
            self.fail(error, message)
        if not isinstance(condition, bool):
            facts = tuple(getattr(condition, "if_true", ()))
            error = None if self.is_handled else error
            self.emit(Require(condition, error, f"{self.line}: {message}", guards_memory))
            self.known += facts if guards_memory else ()

    def fail(self, error: type[BaseException] | None, message: str) -> NoReturn:
        """End the nest here, as `require` would."""
        self.require(Fixed(False, ir.bool_), error, message, True)
        raise Ended

    # Numbers

    def kind(self, of: type) -> Kind:
        """Return the kind of a type of scalar."""
        if of is NoneType or of is type(UNBOUND):
            return Kind(of, ir.bool_)
        return Kind(of if of in PYTHON_NUMBERS else np.generic, scalar_dtype(of, self.target.fp64))

    def code(self, kind: Kind) -> int:
        """Return the number that stands for a kind in a tag."""
        return self.lessons.codes.setdefault(kind, len(self.lessons.codes))

    def tag(self, x: Number | View) -> Linear:
        """Return which of its kinds a value has."""
        return x.tag if len(x.kinds) > 1 and x.tag else Linear(self.code(x.kinds[0]))

    def is_of(self, x: Number | View, kind: Kind) -> Symbol | bool:
        """Return whether a value has a kind."""
        difference = self.tag(x) - self.code(kind)
        return kind in x.kinds and self.test(difference, -difference)

    def number(self, x: Any) -> Number:
        """Return any scalar, or an array with no axes, as a Number."""
        if isinstance(x, View) and not x.ndim:
            self.note_read(x)
            kind = Kind(np.generic, x.dtype) if x.type is np.ndarray else x.kinds[0]
            return typed(self.define(x.area.name, x.at()), kind)
        if isinstance(x, Number):
            self.note_read(x)
            return x
        if is_host_number(x):
            kind = self.kind(x.value.__class__)
            if x.place not in self.parameters:
                self.parameters[x.place] = symbol = Symbol("number", kind.dtype)
                if kind.dtype.kind in "iu":
                    symbol.typical = int(value_of(x.value))
                    symbol.low, symbol.high = varying_range(x.value)
            return typed(self.parameters[x.place], kind)
        if x is None or x is UNBOUND:
            return Number(Fixed(False, ir.bool_), (self.kind(type(x)),))
        if not is_constant_number(x):
            raise Unsupported(f"uses {described(x)} as a number")
        if type(x) is not int:
            whole = int(x) if (kind := self.kind(type(x))).dtype.kind in "biu" else 0
            return Number(Fixed(x, kind.dtype), (kind,), whole, whole)
        if not -(2**63) < x < 2**63:
            raise Unsupported("uses an int of more than 64 bits")
        return typed(Linear(x), self.kind(int))

    # Memory

    def area(
        self, name: str, dtype: ir.DType, shape: Sequence[int] = (), order: Any = None
    ) -> Area:
        """Return a temporary, of which each iteration of the innermost loop has its own."""
        area = Area(name, dtype, tuple(shape), dense_strides(tuple(shape), order))
        if self.loops:
            self.loops[-1].private.add(area)
        return area

    def empty(self, kind: Kind, axes: Sequence[Axis], order: Any = None) -> View:
        """Return a new array."""
        bounds = [axis.bound for axis in axes]
        if any(x.extent.terms for x in axes) and math.prod(bounds) > _LARGEST_VARYING:
            raise NeedsConstant("makes an array whose size has no known bound")
        return View.whole(self.area("temporary", kind.dtype, bounds, order), kind, axes)

    def filled(
        self, kind: Kind, axes: Sequence[Axis], order: Any, element: Callable[..., Computed]
    ) -> View:
        """Return a new array, given each element as a function of a list of indices."""
        made = self.empty(kind, axes, order)
        indices, ranges = indices_over(axes, made.order)
        value = converted(element(indices), kind.dtype)
        self.emit(Fill(made.at(indices), value, ranges, is_definition=True))
        return made

    def copy(self, x: View, dtype: ir.DType | None = None, order: Any = None) -> View:
        """Return a new array with the same elements."""
        self.note_read(x)
        return self.filled(Kind(x.type, dtype or x.dtype), x.axes, order or x.order, x.at)

    def borrowed(self, copy: Any, *originals: Any) -> Any:
        """Mark a new value as what Python would have as a view of one of some others."""
        copy.loan = Loan(len(self.log), {x.root for x in originals})
        copy.loan.parents += (x.loan for x in originals if x.loan)
        copy.kinds = (copy.kinds[0]._replace(origin=BORROWED),)
        return copy

    def version(self, root: Area) -> Hashable:
        """Return what changes whenever an area may. Any two operands may overlap."""
        return self._versions[None], self._versions["operands" if root in self.operands else root]

    def note_change(self, root: Any) -> None:
        """Take note that some memory gets new contents."""
        self._versions["operands" if root in self.operands else root] += 1
        self.recipes.pop(root, None)

    def note_read(self, x: Number | View) -> None:
        """Take note that the program reads a value."""
        if x.loan is not None:
            self.loan_uses.append((x.loan, len(self.log), tuple(self.loops), False))

    def note_write(self, x: Number | View) -> None:
        """Take note that the program changes an array."""
        if getattr(x, "is_readonly", False):
            raise Unsupported("writes to an array that is read-only, or that overlaps itself")
        if x.loan is not None:
            self.loan_uses.append((x.loan, len(self.log), (), True))
        self.log.append(x.root)
        self.note_change(x.root)


def varying_range(value: Any) -> tuple[int, int]:
    """Return the range that is assumed of an integer argument that varies from call to call."""
    low, high = limits(scalar_dtype(value.__class__, True))
    return max(low, -(2**40) if value_of(value) < 0 else 0), min(high, 2**40)


def typed(term: Computed, kind: Kind) -> Number:
    """Return a symbol or a sum as a number of one kind."""
    bounds = (term.low, term.high) if isinstance(term, Linear | Symbol) else limits(kind.dtype)
    return Number(term, (kind,), *bounds)


def row(name: str, *args: Computed, dtype: ir.DType = ir.bool_) -> Applied:
    """Return a row of the op table, of terms that have the dtypes which it takes."""
    return Applied(TABLE[name], dtype, args)


def indices_over(axes: Sequence[Axis], order: Sequence[int]) -> tuple[list[Linear], Ranges]:
    """Return an index for each axis, and their ranges in some order."""
    indices, ranges = [Linear()] * len(axes), []
    for position in order:
        extent, bound, _ = axes[position]
        if extent != 1:
            index = new_index("i", extent, bound)
            indices[position] = Linear.of(index)
            ranges.append((index, extent))
    return indices, tuple(ranges)


def new_index(hint: str, count: Linear, bound: int) -> Symbol:
    """Return an index that runs from 0 to below a count."""
    index = Symbol(hint, ir.int64, 0, max(bound - 1, 0))
    index.facts, index.typical = [count - index - 1] * bool(count.terms), count.typical / 2
    return index
