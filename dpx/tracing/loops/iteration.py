"""What a `for` goes over: a count, and the item for each index."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from dpx.compiler import ir
from dpx.compiler.loops.linear import Linear, Symbol
from dpx.compiler.loops.statements import Applied
from dpx.tracing.loops import indexing, integers, outside
from dpx.tracing.loops.values import NeedsConstant, Outside, Unsupported, View, described
from dpx.tracing.loops.writer import Writer, row

if TYPE_CHECKING:
    from dpx.tracing.loops.calls import Calls

MOST_UNROLLED = 16  # iterations, of a loop inside one that is staged
_WIDEST = 2**61


@dataclass
class Iteration:
    """`at` takes any index below `count`, or if `is_listed` only a constant one."""

    count: Linear
    at: Callable[[Linear], Any]
    is_listed: bool = False
    is_parallel: bool = False
    held: tuple[Any, ...] = ()  # the arrays that it goes over

    def listed(self) -> list[Any]:
        """Return all the items."""
        if self.count.terms or self.count.constant > MOST_UNROLLED:
            raise NeedsConstant("takes apart a sequence that is long, or whose length varies")
        return [self.at(Linear(k)) for k in range(self.count.constant)]


@dataclass(eq=False)
class Range:
    """A range whose ends may vary."""

    start: Linear
    stop: Linear
    step: Linear
    is_parallel: bool

    @classmethod
    def of(cls, w: Writer, args: Sequence[Any], is_parallel: bool) -> "Range":
        """Return `range(*args)`."""
        given = [_narrow(w, integers.as_index(w, x)) for x in args]
        start, stop, step = [*[Linear()] * (len(given) == 1), *given, Linear(1)][:3]
        is_moving = w.proves(step - 1) or w.negation(w.test(step, -step))
        w.require(is_moving, ValueError, "range() arg 3 must not be zero", True)
        return cls(start, stop, step, is_parallel)

    def items(self, w: Writer) -> Iteration:
        """Return its ints."""
        start, stop, step, is_parallel = self.start, self.stop, self.step, self.is_parallel
        if not step.terms:
            size = abs(step.constant)
            span = (stop - start) * (step.constant // size)
            count = integers.quotient(w, span + size - 1, size)
            count = count if count.terms else Linear(max(count.constant, 0))
            return Iteration(
                count, lambda k: integers.as_int(w, start + k * step.constant), False, is_parallel
            )
        bounds = min(start.low, stop.low), max(start.high, stop.high)
        trips = w.define(
            "trips", Applied(_trips, ir.int64, (start, stop, step)), 0, bounds[1] - bounds[0]
        )

        def describe(x: Symbol) -> None:
            x.facts = [-start + x, stop - x - 1] * w.proves(step - 1)

        def at(k: Linear) -> Any:
            term = row("add", start, row("multiply", k, step, dtype=ir.int64), dtype=ir.int64)
            return integers.as_int(w, w.define("item", term, *bounds, describe=describe))

        return Iteration(Linear.of(trips), at, False, is_parallel)


def _narrow(w: Writer, x: Linear) -> Linear:
    """Return an end of a range, such that the difference of two cannot wrap."""
    if max(-x.low, x.high) <= _WIDEST:
        return x
    ends = (row("greater_equal", x, Linear(-_WIDEST)), row("less_equal", x, Linear(_WIDEST)))
    w.require(row("logical_and", *ends), None, "a range outgrows 61 bits", True)
    narrow = row("positive", x, dtype=ir.int64)
    return Linear.of(w.define("end", narrow, max(x.low, -_WIDEST), min(x.high, _WIDEST)))


def _trips(start: ir.Expr, stop: ir.Expr, step: ir.Expr) -> ir.Expr:
    span, size = ir.select(step > 0, stop - start, start - stop), ir.maximum(step, -step)
    return ir.maximum(span + size - 1, 0) // size


def items_of(calls: "Calls", value: Any) -> Iteration:
    """Return the items of a range, an array, a tuple or a list."""
    w = calls.w
    if type(value) is range:
        value = Range.of(w, (value.start, value.stop, value.step), False)
    if isinstance(value, Range):
        return value.items(w)
    if isinstance(value, View) and value.ndim:
        return Iteration(
            value.axes[0].extent,
            lambda k: indexing.get_item(w, value, integers.as_int(w, k)),
            held=(value,),
        )
    if type(value) in (tuple, list):
        return Iteration(Linear(len(value)), lambda k: value[k.constant], True, held=tuple(value))
    if not isinstance(value, Outside) or type(value.value) is dict:
        raise Unsupported(f"iterates over {described(value)}")
    count = Linear(calls.read(outside.length, value))
    return Iteration(count, lambda k: calls.read(outside.item, value, k.constant), True)


def zipped(w: Writer, parts: Sequence[Iteration]) -> Iteration:
    """Return `zip(*parts)`."""
    count = parts[0].count
    for other in parts[1:]:
        count = integers.extreme(w, "minimum", count, other.count)
    is_listed, held = any(x.is_listed for x in parts), tuple(x.held for x in parts)
    return Iteration(count, lambda k: tuple(x.at(k) for x in parts), is_listed, False, held)


def enumerated(w: Writer, items: Iteration, start: Any = 0) -> Iteration:
    """Return `enumerate(items, start)`."""
    first = integers.as_index(w, start)
    return replace(items, at=lambda k: (integers.python_int(w, "add", first, k), items.at(k)))


def backwards(items: Iteration) -> Iteration:
    """Return `reversed(items)`."""
    return replace(items, at=lambda k: items.at(items.count - k - 1))
