"""`x[key]` and `x[key] = value`. No access leaves its array: each index is proved or checked."""

from typing import Any

import numpy as np

from dpx.compiler import ir
from dpx.compiler.loops.linear import Linear, Symbol
from dpx.compiler.loops.statements import (
    Applied,
)
from dpx.compiler.strides import cdiv
from dpx.tensor import usm_ndarray
from dpx.tracing.loops import arrays, integers, numbers
from dpx.tracing.loops.compaction import compacted
from dpx.tracing.loops.gathering import Gathering, ParsedKey, out_of_bounds, scatter, wrap
from dpx.tracing.loops.values import Axis, Kind, Masked, NeedsConstant, Unsupported, View
from dpx.tracing.loops.writer import Writer


def _wrapped(w: Writer, index: Linear, axis: Axis) -> Linear:
    """Return an index from the start, given one that counts from the end if it is negative."""
    if w.proves(index):
        return index
    if w.proves(-index - 1):
        return index + axis.extent
    term, bounds = Applied(wrap, ir.int64, (index, axis.extent)), (index.low, index.high)

    def describe(x: Symbol) -> None:
        x.cases, x.typical = (index, index + axis.extent), index.typical

    return Linear.of(w.define("at", term, bounds[0], max(bounds[1], axis.bound), describe=describe))


def _checked(w: Writer, value: Any, position: int, axis: Axis) -> Linear:
    if any(x.dtype.kind == "b" for x in w.number(value).kinds if x.has_value):
        raise Unsupported("indexes with a bool")
    index = _wrapped(w, integers.as_index(w, value), axis)
    # The second sum cannot wrap unless the first is negative.
    is_inside = w.test(index, axis.extent - index - 1)
    w.require(is_inside, IndexError, out_of_bounds(position, axis), True)
    return index


def _sliced(w: Writer, key: slice, axis: Axis) -> tuple[Linear, Axis]:
    """Return where a slice starts, and the axis that it leaves."""
    given = Linear(1) if key.step is None else integers.as_index(w, key.step)
    if given.terms or not (step := given.constant):
        raise NeedsConstant("takes a slice whose step is not constant")
    least, most = Linear(-(step < 0)), axis.extent - (step < 0)

    def end(value: Any, default: Linear) -> Linear:
        if value is None:
            return default
        index = _wrapped(w, integers.as_index(w, value), axis)
        return integers.extreme(w, "minimum", integers.extreme(w, "maximum", index, least), most)

    first, last = (least, most) if step > 0 else (most, least)
    start, stop = _within(w, end(key.start, first), axis), _within(w, end(key.stop, last), axis)
    span = integers.extreme(w, "maximum", (stop - start) * (1 if step > 0 else -1), Linear())
    extent = integers.quotient(w, span + abs(step) - 1, abs(step))
    bound = max(min(cdiv(axis.bound, abs(step)), extent.high), 0)
    return start, Axis(extent, bound, tuple(x * step for x in axis.steps))


def _within(w: Writer, end: Linear, axis: Axis) -> Linear:
    """Return a slice's end, as a sum whose own range shows that differences cannot wrap."""
    if max(-end.low, end.high) < 2**60:
        return end
    return Linear.of(w.define("end", end, -1, axis.bound))


def _selected(w: Writer, x: View, key: Any) -> ParsedKey:
    given = key if type(key) is tuple else (key,)
    items = [
        arrays.as_view(w, k) if isinstance(k, list | tuple) else compacted(w, k) for k in given
    ]
    spare = x.ndim - sum(k is not None and k is not ... for k in items)
    if spare < 0 or sum(k is ... for k in items) > 1:
        raise Unsupported("has too many indices for an array")
    own, start = iter(enumerate(x.axes)), x.start
    axes: list[Axis] = []
    found, advanced, is_copy = [], [], False
    for turn, item in enumerate(items):
        if item is None or item is ...:
            axes += [x.new_axis()] if item is None else [next(own)[1] for _ in range(spare)]
            continue
        position, axis = next(own)
        if type(item) is slice:
            first, kept = _sliced(w, item, axis)
            axes.append(kept)
        elif numbers.is_scalar(item):
            advanced.append((turn, len(axes)))
            first = _checked(w, item, position, axis)
            is_copy |= isinstance(item, View) or arrays.array_type([item]) is usm_ndarray
        elif isinstance(item, View) and item.dtype.kind in "iu" and item.dtype != ir.uint64:
            advanced.append((turn, len(axes)))
            found.append((item, len(axes), position))
            axes.append(axis)
            continue
        else:
            raise Unsupported("has an index that is no integer, slice, or array of integers")
        start = tuple(at + first * step for at, step in zip(start, axis.steps, strict=True))
    axes += (axis for _, axis in own)
    is_adjacent = advanced and advanced[-1][0] - advanced[0][0] < len(advanced)
    is_element = not axes and all(k is not ... for k in items)
    place = advanced[0][1] if is_adjacent else 0
    return ParsedKey(x.viewed(axes, start), found, place, is_element, is_copy)


def _mask_in(w: Writer, x: View, key: Any) -> View | None:
    """Return a key that is a mask for the leading axes, with an axis for each of the others."""
    if not (isinstance(key, View) and key.dtype == ir.bool_ and 0 < key.ndim <= x.ndim):
        return None
    for own, other in zip(key.axes, x.axes, strict=False):
        if (own.extent == 1) != (other.extent == 1):
            raise Unsupported("has a mask that does not match its array")
    arrays.common_axes(w, key.axes, x.axes[: key.ndim])
    w.has_masks = True
    copy = w.copy(key)
    return copy.viewed([*copy.axes, *[copy.new_axis()] * (x.ndim - key.ndim)])


def get_item(w: Writer, x: View, key: Any) -> Any:
    """Return `x[key]`."""
    key = compacted(w, key)
    if (mask := _mask_in(w, x, key)) is not None:
        if key.ndim < x.ndim:
            raise Unsupported("picks rows by a mask")
        copy = w.copy(x)
        versions = w.version(copy.root), w.version(x.root)
        return Masked(copy, mask, arrays.contents(w, key), x, versions)
    view, found, _, is_element, is_copy = selection = _selected(w, x, key)
    if found:
        w.note_read(x)
        gathering = Gathering(w, selection)
        return w.filled(Kind(x.type, x.dtype), gathering.axes, None, gathering.at)
    if is_element and (x.type is np.ndarray or is_copy):
        number = w.number(view)
        number.kinds = (Kind(number.kinds[0].type, x.dtype),)
        return number
    return w.copy(view) if is_copy else view


def set_item(w: Writer, x: View, key: Any, value: Any) -> None:
    """Do `x[key] = value`."""
    if (mask := _mask_in(w, x, key)) is not None:
        is_alike = isinstance(value, Masked) and value.key == arrays.contents(w, key)
        if not (numbers.is_scalar(value) or (is_alike and key.ndim == x.ndim)):
            raise Unsupported("assigns through a mask what was not picked by the same mask")
        return arrays.assign(w, x, value.values if is_alike else value, mask)
    selection = _selected(w, x, key)
    view = selection.view
    if selection.arrays:
        return scatter(w, Gathering(w, selection), value)
    is_itself = isinstance(value, View) and value.area is view.area
    if not (is_itself and (value.start, value.axes) == (view.start, view.axes)):
        arrays.assign(w, view, value)
