"""Reading and writing the elements that arrays of integers pick."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from dpx.compiler import ir
from dpx.compiler.loops.linear import Linear, Symbol
from dpx.compiler.loops.statements import (
    Applied,
    Branch,
    Command,
    Computed,
    Define,
    Element,
    Fixed,
    Folded,
    Loop,
    Put,
    PutLarger,
    Ranges,
    converted,
)
from dpx.compiler.reductions import REDUCTIONS
from dpx.compiler.strides import dense_strides
from dpx.tracing.loops import arrays, numbers
from dpx.tracing.loops.values import Axis, View
from dpx.tracing.loops.writer import Writer, indices_over, row

_MOST_PLACES = 64  # for each index; a scatter that is sparser gets no array of turns


def wrap(index: ir.Expr, extent: ir.Expr) -> ir.Expr:
    """Return an index from the start, given one that may count from the end."""
    return ir.select(index < 0, index + extent, index)


def _is_inside(index: ir.Expr, extent: ir.Expr) -> ir.Expr:
    return (index >= -extent) & (index < extent)


def out_of_bounds(position: int, axis: Axis) -> str:
    """Return the message for an index that is outside an axis."""
    size = "" if axis.extent.terms else f" with size {axis.extent.constant}"
    return f"an index is out of bounds for axis {position}{size}"


class ParsedKey(NamedTuple):
    """A key taken apart: a view, and the arrays that index some of its axes.

    Each of `arrays` comes with that axis, and its number in the array that was indexed.
    Their common axes go to `place` in the result.
    """

    view: View
    arrays: list[tuple[View, int, int]]
    place: int
    is_element: bool  # whether it is all integers, one for each axis
    is_copy: bool  # whether one of those is a dpx array


class Gathering:
    """The elements that a selection's arrays pick, which are checked to be in range."""

    def __init__(self, w: Writer, selection: ParsedKey) -> None:
        self.view, self.place = selection.view, selection.place
        self.arrays = {axis: w.copy(x, ir.int64) for x, axis, _ in selection.arrays}
        self.common = arrays.common_axes(w, *(x.axes for x in self.arrays.values()))
        rest = [x for k, x in enumerate(self.view.axes) if k not in self.arrays]
        self.axes = [*rest[: self.place], *self.common, *rest[self.place :]]
        tests = {k: self._is_in_range(w, k) for k in self.arrays}  # together, they share a loop
        for _, k, position in selection.arrays:
            w.require(tests[k], IndexError, out_of_bounds(position, self.view.axes[k]), True)

    def _is_in_range(self, w: Writer, axis: int) -> Symbol:
        indices, ranges = indices_over(self.common, range(len(self.common)))
        pair = self.arrays[axis].at(indices), self.view.axes[axis].extent
        each = Applied(_is_inside, ir.bool_, pair)
        return w.define("holds", Folded(REDUCTIONS["logical_and"], ranges, (each,)))

    def at(self, indices: Sequence[Linear]) -> Element:
        """Return the element that is picked at some indices along `axes`."""
        view, stop = self.view, self.place + len(self.common)
        rest = iter([*indices[: self.place], *indices[stop:]])
        plain = [Linear() if k in self.arrays else next(rest) for k in range(view.ndim)]
        args: list[Computed] = list(view.place(plain))
        for k, array in self.arrays.items():
            pair = array.at(indices[self.place : stop]), view.axes[k].extent
            for own, step in enumerate(view.axes[k].steps):
                if step:
                    args[own] = Applied(_moved, ir.int64, (args[own], *pair, Linear(step)))
        return Element(view.area, tuple(args))


def _moved(start: ir.Expr, index: ir.Expr, extent: ir.Expr, step: ir.Expr) -> ir.Expr:
    return start + wrap(index, extent) * step


def scatter(w: Writer, to: Gathering, value: Any) -> None:
    """Store as if in C's order, so that of repeated indices the last wins."""
    source = arrays.stored_elements(w, value, to.view, to.axes)
    w.note_write(to.view)
    indices, ranges = indices_over(to.axes, range(len(to.axes)))
    body: list[Command] = [Put(to.at(indices), source(indices))]
    is_parallel = numbers.is_scalar(value)  # since it does not matter which is last
    if not is_parallel and _gains_by_turns(w, to):
        turns, is_parallel = _Turns(w, to), True
        test = turns.is_last(indices[to.place : to.place + len(to.common)])
        body = [test, Branch(test.symbol, body)]
    w.block += _around(ranges, body, is_parallel)


def _around(ranges: Ranges, body: list[Command], is_parallel: bool) -> list[Command]:
    for index, count in reversed(ranges):
        body = [Loop(index, count, body, is_parallel=is_parallel)]
    return body


def _gains_by_turns(w: Writer, to: Gathering) -> bool:
    count = math.prod(x.extent.typical for x in to.common)
    if w.target.shape == "cpu" or count < w.target.tuning.loop_gpu_long_scatter:
        return False
    places = math.prod(to.view.axes[k].bound for k in to.arrays)
    return places <= _MOST_PLACES * count and math.prod(x.bound for x in to.common) < 2**31


class _Turns:
    """For each place that a scatter's indices pick, the last turn at which they do."""

    def __init__(self, w: Writer, to: Gathering) -> None:
        self.to, self.shape = to, tuple(to.view.axes[k].bound for k in to.arrays)
        least = w.target.tuning.loop_private_bytes  # atomics do not reach private memory
        self.area = w.area("turns", ir.int32, [max(math.prod(self.shape), least)])
        indices, ranges = indices_over(to.common, range(len(to.common)))
        w.block += _around(ranges, [Put(self._at(indices), Fixed(0, ir.int32))], True)
        indices, ranges = indices_over(to.common, range(len(to.common)))
        w.block += _around(ranges, [PutLarger(self._at(indices), self._turn(indices))], True)

    def _at(self, indices: Sequence[Linear]) -> Element:
        place: Computed = Linear()
        for (k, array), step in zip(self.to.arrays.items(), dense_strides(self.shape), strict=True):
            pair = array.at(indices), self.to.view.axes[k].extent
            place = Applied(_moved, ir.int64, (place, *pair, Linear(step)))
        return Element(self.area, (place,))

    def _turn(self, indices: Sequence[Linear]) -> Computed:
        steps = dense_strides(tuple(x.bound for x in self.to.common))
        flat = sum((x * step for x, step in zip(indices, steps, strict=True)), Linear())
        return converted(flat, ir.int32)

    def is_last(self, indices: Sequence[Linear]) -> Define:
        """Return the test of whether no later turn picks the same place."""
        test = row("equal", self._at(indices), self._turn(indices))
        return Define(Symbol("is_last", ir.bool_), test)
