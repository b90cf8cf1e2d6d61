"""From a loop's syntax to a nest, with the way to give Python its variables afterwards."""

import ast
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dpx.compiler.graph import Host
from dpx.compiler.loops.inlining import without_dead_code
from dpx.compiler.loops.kernel import MOST_OPERANDS
from dpx.compiler.loops.linear import Symbol
from dpx.compiler.loops.statements import (
    Area,
    Command,
    Computed,
    Element,
    Loop,
    LoopNest,
    Put,
    Require,
    Subplan,
    effects_of,
    nested,
)
from dpx.compiler.rules import loops  # noqa: F401
from dpx.engine.array import Layout
from dpx.engine.primitives import bind_in_memory
from dpx.engine.trace import Tracer, WrongGuess
from dpx.libraries import product_choices
from dpx.tensor import usm_ndarray
from dpx.tracing._stand_ins import array_stand_in
from dpx.tracing.loops import outside, syntax, variables
from dpx.tracing.loops.cases import narrowed
from dpx.tracing.loops.loans import broken_loans
from dpx.tracing.loops.outside import Place, Reads
from dpx.tracing.loops.statements import Short, Stager
from dpx.tracing.loops.values import (
    BORROWED,
    FRESH,
    UNBOUND,
    Ended,
    Kind,
    Number,
    Outside,
    Unsupported,
    View,
    described,
    is_constant_number,
)
from dpx.tracing.loops.writer import Lessons, Writer

if TYPE_CHECKING:
    from dpx.tracing._session import Session

_MOST_PASSES = 40
# Python is quicker than a launch at so few iterations that touch no array.
_FEW_ON_NUMBERS = 10_000
# So few iterations are unrolled if that keeps Python's numbers on the host, and the call one plan.
_FEW_ON_ARRAYS = 64
# Nothing fuses with a Subplan. So few statements are unrolled instead, in about a second.
_FEW_WITH_SUBPLANS = 1000


class Made(NamedTuple):
    """A variable that the nest computes: for each code of its tag, a kind and its result."""

    tag: int | None
    cases: dict[int, tuple[Kind, int]]


@dataclass(eq=False)
class Staged:
    """A nest, and for each variable that Python wants, a constant, a Place or a Made."""

    nest: LoopNest
    arrays: list[int]  # the places of its operands
    numbers: list[int]
    written: list[int]
    variables: dict[str, Any]
    is_numpy: bool  # whether its results are
    may_redo: bool
    needs_host: bool  # whether Python has to wait for a result
    outline: Any = None

    def __call__(self, tracers: list[Tracer], hosts: list[Host]) -> list[Tracer]:
        layouts = [Layout(x.dtype, x.shape, x.strides) for x in self.nest.results]
        may_raise = self.may_redo or effects_of(self.nest.body).may_fail
        return bind_in_memory(self.nest, tracers, self.written, layouts, may_raise, numbers=hosts)

    def values(self, session: "Session", reads: Reads, results: Sequence[Tracer]) -> dict[str, Any]:
        """Return the variables as Python is to have them."""
        return {name: _value(x, session, reads, results) for name, x in self.variables.items()}


def _value(x: Any, session: "Session", reads: Reads, results: Sequence[Tracer]) -> Any:
    """Not a closure: one that calls itself is a cycle, which would keep the results' memory."""

    def known(result: int) -> Any:
        session.go_live("needs a number, or a type, that a loop has worked out")
        return session.elements(results[result])[()]

    if type(x) is tuple:
        return tuple(_value(item, session, reads, results) for item in x)
    if type(x) is not Made:
        return reads.values[x.number] if type(x) is Place else x
    kind, result = x.cases[next(iter(x.cases)) if x.tag is None else int(known(x.tag))]
    if not kind.has_value:
        return UNBOUND if kind.type is type(UNBOUND) else None
    if kind.origin >= 0:
        return reads.values[kind.origin]
    if kind.is_python:
        return kind.type(known(result))
    results[result]._readonly = kind.type is np.generic
    return array_stand_in(results[result], kind.type is np.generic)


class _Results:
    """Gathers the variables that outlive a nest."""

    def __init__(self, w: Writer) -> None:
        self.w, self.types = w, set[bool]()
        self.areas: list[Area] = []
        self.needs_host = False

    def of(self, name: str, x: Any) -> Any:
        if type(x) is tuple:
            return tuple(self.of(name, item) for item in x)
        if isinstance(x, Outside):
            return Place(x.place)
        if is_constant_number(x) or outside.is_fixed(x):
            return x
        if not isinstance(x, Number | View):
            raise Unsupported(f"leaves {described(x)} in {name}")
        if any(kind.origin == BORROWED for kind in x.kinds):
            raise Unsupported(f"leaves in {name} what may be a view, or have another name")
        tag = None if len(x.kinds) == 1 else self._number(self.w.tag(x))
        self.needs_host |= len(x.kinds) > 1 or x.kinds[0].is_python
        return Made(tag, {self.w.code(kind): (kind, self._case(x, kind)) for kind in x.kinds})

    def _case(self, x: Number | View, kind: Kind) -> int:
        if not kind.has_value or kind.origin != FRESH:
            return -1
        if not kind.is_python:
            self.types.add(kind.type is not usm_ndarray)
        if isinstance(x, Number):
            return self._number(narrowed(self.w, x, [kind]).term)
        if x.loan is not None:
            self.w.note_read(x)
        is_whole = x.area.parent is None and x.axes == View.whole(x.area, kind).axes
        if x.shape != x.area.shape or not is_whole or x.area in self.areas or not x.ndim:
            x = self.w.copy(replace(x, kinds=(kind,)))
        self.areas.append(x.area)
        return len(self.areas) - 1

    def _number(self, term: Computed) -> int:
        self.areas.append(area := Area("result", term.dtype, (), ()))
        self.w.emit(Put(Element(area), term))
        return len(self.areas) - 1


def stage(session: "Session", reads: Reads, body: syntax.Excerpt) -> Staged:
    """Make passes over a loop until what they assume holds. Raise Unsupported, with the line."""
    lessons = Lessons()
    for _ in range(_MOST_PASSES):
        lessons.is_new = False
        w = Writer(session.target, lessons, bool(session.handlers))
        try:
            if (staged := _one_pass(w, reads, body)) is not None:
                return staged
        except (Unsupported, Ended, RecursionError) as error:
            if lessons.is_new:
                continue
            if isinstance(error, Short):
                raise Short(f"it {error}") from None
            reasons = {Ended: "always ends in an error", RecursionError: "nests too deeply"}
            raise Unsupported(f"at {w.line} it {reasons.get(type(error), error)}") from None
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            # Nothing has been done yet, so the user's program need not fail with dpx.
            raise Unsupported(f"at {w.line} it meets a fault in dpx: {error!r}") from None
        finally:
            w.roots_held = list  # a cycle through the stager would keep the user's arrays
    raise Unsupported("the types of its variables do not settle")


def _one_pass(w: Writer, reads: Reads, body: syntax.Excerpt) -> Staged | None:
    stager = Stager(w, reads, body)
    stager.block(body.statements)
    if w.lessons.is_new:
        return None
    results = _Results(w)
    values = {name: stager.lookup(name) for name in body.wanted}
    held = list(variables.roots_of(list(values.values())))
    for name, x in values.items():
        if any(held.count(root) > 1 and root not in w.operands for root in variables.roots_of(x)):
            raise Unsupported(f"leaves in {name} an array that has another name")
    made = {name: results.of(name, x) for name, x in values.items()}
    broken, pairs = broken_loans(w)
    if broken:
        for loop in {loan.loop for loan in broken} & stager.peelable:
            w.lessons.peel(loop, w.lessons.peeled[loop] + 1)
        raise Unsupported("changes an array in place that has several names on some paths only")
    if len(results.types) > 1:
        raise Unsupported("makes arrays of both NumPy's and dpx's")

    statements = without_dead_code(w.block, {*w.operands, *results.areas})
    used = effects_of(statements)
    apart = [(a, b) for a, b in pairs if reads.may_overlap(a, b)]
    touched = used.reads.union(used.writes, *apart)
    operands = [area for area in w.operands if area in touched]
    parameters = {place: x for place, x in w.parameters.items() if x in used.symbols}
    if len(operands) + len(parameters) + len(results.areas) > MOST_OPERANDS:
        raise Unsupported(f"uses more than {MOST_OPERANDS} arrays and numbers")
    if not isinstance(body.source[-1], ast.For | ast.While):
        if not w.has_masks:
            raise Short("has no mask")
    elif not operands and not any(x.shape for x in results.areas):
        if _iterations(statements) < _FEW_ON_NUMBERS:
            raise Short("does little, and nothing with arrays")
    elif results.needs_host and not w.has_branches and _iterations(statements) <= _FEW_ON_ARRAYS:
        raise Short("is short")
    elif not (w.has_branches or w.has_masks) and any(
        isinstance(x, Subplan) for x in nested(statements)
    ):
        if _unrolled_size(statements, {*parameters.values()}) <= _FEW_WITH_SUBPLANS:
            raise Short("is short")
    redoes = (x for x in nested(statements) if isinstance(x, Require) and x.error is None)
    numbers = [*parameters.values()]
    choices = product_choices(reads.session.queue.sycl_device)
    return Staged(
        LoopNest(statements, operands, results.areas, numbers, WrongGuess, apart, choices),
        [w.operands[area] for area in operands],
        list(parameters),
        [position for position, area in enumerate(operands) if area in used.writes],
        made,
        False not in results.types,
        bool(apart) or any(redoes),
        results.needs_host,
    )


def _unrolled_size(block: Sequence[Command], known: set[Symbol]) -> float:
    """Return the statements that a block runs; infinity unless `known` numbers decide that."""
    total = 0.0
    for x in block:
        if not isinstance(x, Loop):
            total += 1
        elif x.stop is None or not known.issuperset(x.stop.terms):
            return math.inf
        else:
            total += x.trips * _unrolled_size(x.body, known)
    return total


def _iterations(block: Sequence[Command]) -> float:
    """Return a guess at how often the innermost of the user's loops run."""
    inner = ((x.trips if isinstance(x, Loop) else 1) * _iterations(x.children) for x in block)
    return max(inner, default=1)
