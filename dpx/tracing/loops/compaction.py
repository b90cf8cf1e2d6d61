"""`x[mask]` as an array of its own, for the uses that cannot be masked operations."""

import math
from collections.abc import Sequence
from typing import Any

from dpx.compiler import ir
from dpx.compiler.loops.linear import Linear, Symbol
from dpx.compiler.loops.statements import (
    Applied,
    Area,
    Branch,
    Command,
    Define,
    Element,
    Loop,
    Put,
)
from dpx.compiler.strides import cdiv
from dpx.tracing.loops.values import Axis, Kind, Masked, View
from dpx.tracing.loops.writer import Writer, indices_over, new_index


def compacted(w: Writer, x: Any) -> Any:
    """Return a masked array as a copy that may only be read, and any other value as it is."""
    if not isinstance(x, Masked):
        return x
    values = x.values
    if x.source and x.versions == (w.version(values.root), w.version(x.source.root)):
        values = x.source
    w.note_read(values)
    count, places = w.once(("places", x.key), lambda: _places(w, x.mask))

    def element(at: Sequence[Linear]) -> Element:
        args: list[Any] = list(values.start)
        for axis, found in zip(values.axes, places, strict=True):
            for k, step in enumerate(axis.steps):
                if step:
                    args[k] = Applied(
                        _moved, ir.int64, (args[k], Element(found, (*at,)), Linear(step))
                    )
        return Element(values.area, tuple(args))

    axis = Axis(Linear.of(count), count.high)
    return w.filled(Kind(values.type, values.dtype), [axis], None, element)


def _moved(start: ir.Expr, index: ir.Expr, step: ir.Expr) -> ir.Expr:
    return start + index * step


def _places(w: Writer, mask: View) -> tuple[Symbol, list[Area]]:
    """Return how many elements of a mask hold, and their indices along each axis, in C's order.

    The first axis is cut into parts. Each counts its own, and then writes them after the earlier.
    """
    first, size = mask.axes[0], math.prod(mask.bounds)
    rows = max(cdiv(first.bound, math.isqrt(size) + 1), 1)
    parts = cdiv(first.bound, rows)
    starts, total = w.area("starts", ir.int64, [parts + 1]), Element(w.area("total", ir.int64))
    places = [w.empty(Kind(mask.type, ir.int64), [Axis.fixed(size)]).area for _ in mask.axes]

    def over_parts(is_writing: bool) -> Loop:
        part, seen = (
            new_index("part", Linear(parts), parts),
            Element(Area("seen", ir.int64, (), ())),
        )
        start, own = Linear.of(part) * rows, Element(starts, (Linear.of(part),))
        count = Symbol("rows", ir.int64, -first.bound, rows)
        count.typical = rows
        row = new_index("i", Linear.of(count), rows)
        others, ranges = indices_over(mask.axes[1:], range(mask.ndim - 1))
        indices = [start + row, *others]
        holds, before = Symbol("holds", ir.bool_), Symbol("seen", ir.int64, 0, max(size - 1, 0))
        pairs = zip(places, indices, strict=True)
        stores = [Put(Element(area, (Linear.of(before),)), index) for area, index in pairs]
        body: list[Command] = [Define(before, seen), Define(holds, mask.at(indices))]
        if is_writing:
            body.append(Branch(holds, stores))
        body.append(Put(seen, Linear.of(before) + holds))
        for index, extent in reversed([(row, Linear.of(count)), *ranges]):
            body = [Loop(index, extent, body)]
        body = [
            Define(count, Applied(ir.minimum, ir.int64, (first.extent - start, Linear(rows)))),
            Put(seen, own if is_writing else Linear()),
            *body,
            *(() if is_writing else [Put(own, seen)]),
        ]
        return Loop(part, Linear(parts), body, private=frozenset([seen.area]), is_parallel=True)

    part, before, added = new_index("part", Linear(parts), parts), Symbol("total"), Symbol("added")
    own = Element(starts, (Linear.of(part),))
    summing = [Define(before, total), Define(added, own), Put(own, before)]
    w.emit(over_parts(False))
    w.emit(Put(total, Linear()))
    w.emit(Loop(part, Linear(parts), [*summing, Put(total, Linear.of(before) + added)]))
    count = w.define("count", total, 0, size)
    count.typical = size / 2
    w.emit(over_parts(True))
    return count, places
