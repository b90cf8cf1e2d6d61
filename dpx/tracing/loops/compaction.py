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
    Fill,
    Folded,
    Loop,
    Put,
    converted,
)
from dpx.compiler.ops import TABLE
from dpx.compiler.reductions import REDUCTIONS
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

    The first axis is cut into parts, and those form groups. Each part counts its own elements, and
    then writes them after those of the earlier groups, and of the earlier parts in its group.
    """
    first, size = mask.axes[0], math.prod(mask.bounds)
    in_part = size ** (1 / 2 if w.target.shape == "cpu" else 1 / 3)
    rows = max(round(first.bound * in_part / max(size, 1)), 1)
    in_group = math.isqrt(cdiv(first.bound, rows)) + 1
    groups = cdiv(first.bound, rows * in_group)
    counts, totals = (
        w.area("counts", ir.int64, [groups, in_group]),
        w.area("totals", ir.int64, [groups]),
    )
    places = [w.empty(Kind(mask.type, ir.int64), [Axis.fixed(size)]).area for _ in mask.axes]

    def over_parts(is_writing: bool) -> list[Command]:
        (group, part), outer = indices_over([Axis.fixed(groups), Axis.fixed(in_group)], range(2))
        seen, start = Element(Area("seen", ir.int64, (), ())), (group * in_group + part) * rows
        count = Symbol("rows", ir.int64, first.extent.low - start.high, rows)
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
        own = Element(counts, (group, part))
        earlier = Applied(TABLE["add"], ir.int64, (_sum(totals, group), _sum(counts, part, group)))
        length = Define(count, Applied(ir.minimum, ir.int64, (first.extent - start, Linear(rows))))
        if is_writing:
            has_any = Define(Symbol("has_any", ir.bool_), converted(own, ir.bool_))
            body = [has_any, Branch(has_any.symbol, [length, Put(seen, earlier), *body])]
        else:
            body = [length, Put(seen, Linear()), *body, Put(own, seen)]
        private = frozenset([seen.area])
        for index, extent in reversed(outer):
            body, private = (
                [Loop(index, extent, body, private=private, is_parallel=True)],
                frozenset(),
            )
        return body

    w.block += over_parts(False)
    (group,), ranges = indices_over([Axis.fixed(groups)], [0])
    w.emit(Fill(Element(totals, (group,)), _sum(counts, Linear(in_group), group), ranges))
    count = w.define("count", _sum(totals, Linear(groups)), 0, size)
    count.typical = size / 2
    w.block += over_parts(True)
    return count, places


def _sum(area: Area, count: Linear, *row: Linear) -> Folded:
    """Return the sum of the first `count` elements of a vector, or of a matrix's row."""
    index = new_index("i", count, area.shape[-1])
    return Folded(REDUCTIONS["add"], ((index, count),), (Element(area, (*row, Linear.of(index))),))
