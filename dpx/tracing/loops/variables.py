"""Variables whose value depends on the path taken: where they are kept, and what they may hold."""

import functools
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dpx.compiler import ir
from dpx.compiler.loops.linear import Linear, Symbol, limits
from dpx.compiler.loops.statements import (
    Area,
    Command,
    Computed,
    Element,
    Fill,
    Fixed,
    Put,
    converted,
)
from dpx.compiler.passes import exact_key
from dpx.tensor import usm_ndarray
from dpx.tracing._values import PLAIN
from dpx.tracing.loops.compaction import compacted
from dpx.tracing.loops.forms import VARYING, VariableForm, cast, constant_of
from dpx.tracing.loops.values import (
    BORROWED,
    FRESH,
    UNBOUND,
    Axis,
    Loan,
    Masked,
    Number,
    View,
)
from dpx.tracing.loops.writer import Writer, indices_over, row

# A range that a loop outgrows jumps to the next of these, so that a few passes settle it.
_RUNGS = (0, 2**8 - 1, 2**16 - 1, 2**31 - 1, 2**32 - 1, 2**59, 2**63 - 1)
# An int that only ever grows by small steps is taken to stay within the first number, with no
# check. No statement runs more often than the second, which takes weeks, and the third bounds what
# one statement may add in all.
_COUNTER, _MOST_RUNS, _MOST_GROWTH = 2**61, 2**52, 2**58


class InSlot(NamedTuple):
    """What a variable is bound to while a slot has its value. `loaded` is that, once it is read."""

    slot: "Slot"
    form: VariableForm
    loaded: Any = None


def roots_of(value: Any) -> Iterator[Any]:
    """Yield what names the memory of each array in a value."""
    if isinstance(value, InSlot):
        yield from (x.home for x in value.slot.leaves())
    elif isinstance(value, tuple | list):
        for item in value:
            yield from roots_of(item)
    elif isinstance(value, Masked):
        yield value.values.root
    elif isinstance(value, View) or (isinstance(value, Number) and value.is_array):
        yield value.root


class _Stored(NamedTuple):
    """A value on its way into a slot. Unless `is_moved`, other variables have its memory too."""

    value: Number | View
    form: VariableForm
    root: Any
    is_moved: bool


def _prepared(w: Writer, value: Any, held: list[Any]) -> Any:
    """Return a value as a `_Stored`, or a tuple of them in a list."""
    if type(value) is tuple:
        return [_prepared(w, item, held) for item in value]
    root = next(roots_of(value), None)
    is_moved = root is None or (root not in w.operands and held.count(root) <= 1)
    value = compacted(w, value)
    if isinstance(value, View) and not value.ndim and value.type is usm_ndarray:
        number = w.number(value)
        value = replace(number, kinds=value.kinds, tag=value.tag, loan=value.loan)
    elif not isinstance(value, View):
        value = w.number(value)
    if not is_moved and any(x.origin == FRESH and x.type in _ARRAYS for x in value.kinds):
        value = _as_borrowed(w, value)
    kinds = frozenset(value.kinds)
    if isinstance(value, View):
        axes = tuple(Axis(VARYING if x.extent.terms else x.extent, x.bound) for x in value.axes)
        form = VariableForm(kinds, frozenset([value.dtype]), axes=axes, order=value.order)
    elif not any(x.has_value for x in kinds):
        form = VariableForm(kinds)
    elif (constant := constant_of(value.term)) is not None:
        form = VariableForm(kinds, constants=frozenset([(constant, value.term.dtype)]))
    else:
        own = value.kinds[0].dtype if len(kinds) == 1 else value.term.dtype
        form = VariableForm(kinds, frozenset([own]))
    if isinstance(value, Number) and any(x.has_value and x.dtype.kind in "biu" for x in kinds):
        form = form._replace(low=value.low, high=value.high)
    return _Stored(value, form, root, is_moved)


_ARRAYS = (np.ndarray, usm_ndarray)


def _as_borrowed(w: Writer, value: Any) -> Any:
    kinds, tag = [], w.tag(value)
    for kind in value.kinds:
        is_own = kind.type in _ARRAYS and kind.origin == FRESH
        kinds.append(kind._replace(origin=BORROWED) if is_own else kind)
        if is_own and isinstance(test := w.is_of(value, kind), Symbol):
            new = Linear(w.code(kinds[-1]))
            tag = Linear.of(w.define("tag", row("where", test, new, tag, dtype=ir.int64)))
    return replace(value, kinds=tuple(dict.fromkeys(kinds)), tag=tag)


def form_of(stored: Any) -> VariableForm:
    """Return the form of what `prepared` gives."""
    return VariableForm(items=tuple(map(form_of, stored))) if type(stored) is list else stored.form


class Slot:
    """The memory of one variable. With a `key`, a loop carries it, and its form is a lesson.

    A carried array whose size varies is mostly made from its own elements, as by `x = x[mask]`. So
    it has two sides, which take turns, and each value is written straight to the spare one.
    """

    def __init__(
        self,
        w: Writer,
        name: str,
        form: VariableForm,
        stamp: int,
        key: Hashable = None,
        loop: Any = None,
    ) -> None:
        self.w, self.name, self.form, self.key = w, name, form, key
        self.items = [Slot(w, name, x, stamp, None, loop) for x in form.items or ()]
        self.loan, self.tag = Loan(stamp, loop=loop), Element(w.area(f"{name}_type", ir.int64))
        shape = [axis.bound for axis in form.axes or ()]
        varying = (k for k, axis in enumerate(form.axes or ()) if axis.extent == VARYING)
        self.extents = {k: Element(w.area(f"{name}_extent", ir.int64)) for k in varying}
        self.side: Element | None = None
        order = list(form.order or range(len(shape)))
        if self.extents and loop is not None:
            self.side = Element(w.area(f"{name}_side", ir.int64))
            shape, order = [2, *shape], [0, *(k + 1 for k in order)]
            w.emit(Put(self.side, Linear()))
        self.home: Area = w.area(name, form.dtype(w.target.fp64), shape, order)

    def _side_in_use(self) -> tuple[Linear, ...]:
        """Return the index that comes before an array's own, if there are two sides."""
        if (cell := self.side) is None:
            return ()
        key = cell.area, self.w.version(cell.area)
        return (Linear.of(self.w.once(key, lambda: self.w.define("side", cell, 0, 1))),)

    def leaves(self) -> "list[Slot]":
        """Return the slots of its numbers and arrays."""
        return [x for item in self.items for x in item.leaves()] or [self]

    def load(self, form: VariableForm) -> Any:
        """Return the value, which has a form within the slot's own."""
        w = self.w
        if self.form.items is not None:
            forms = form.items or [form] * len(self.items)
            return tuple(map(Slot.load, self.items, forms))
        kinds = tuple(sorted(form.kinds, key=lambda x: (not x.has_value, w.code(x))))
        if len(kinds) == 1 and not kinds[0].has_value:
            return UNBOUND if form.is_unbound else None
        tag = Linear.of(w.define("tag", self.tag, 0, 2**20)) if len(kinds) > 1 else None
        if form.axes is not None and self.form.axes is not None:
            axes = list(self.form.axes)
            for k, cell in self.extents.items():
                extent = w.define("extent", cell, 0, bound := axes[k].bound)
                axes[k], extent.typical = Axis(Linear.of(extent), bound), bound / 2
            whole = View.whole(self.home, kinds[0], axes, self._side_in_use())
            return replace(whole, kinds=kinds, tag=tag, loan=self.loan)
        bounds = (int(form.low), int(form.high)) if form.low <= form.high else (0, 0)
        if len(kinds) == 1 and kinds[0].dtype.kind in "iu" and bounds[0] == bounds[1]:
            term: Computed = cast(Linear(bounds[0]), kinds[0].dtype)
        else:
            term = (
                converted(Element(self.home), kinds[0].dtype) if tag is None else Element(self.home)
            )
            term = w.define(self.name, term, *(bounds if term.dtype.kind in "iu" else ()))
            w.loaded_from[term] = self
        return Number(term, kinds, *bounds, tag, self.loan, self.home)

    def covering(self, stored: Any, own: VariableForm) -> VariableForm:
        """Return the form that a loop's slot needs in order to hold a value as well."""
        if type(stored) is list and own.items is not None and len(stored) == len(self.items):
            return VariableForm(items=tuple(map(Slot.covering, self.items, stored, own.items)))
        form = own.joined(form_of(stored))
        if not form.is_scalar or (form.low, form.high) == (own.low, own.high):
            return form
        if (step := self._step(stored.value)) is not None:
            low = -_COUNTER if step.low < 0 else own.low
            return form._replace(low=low, high=_COUNTER if step.high > 0 else own.high)
        typed_limits = [limits(x.dtype) for x in form.kinds if not x.is_python and x.has_value]
        low = min([form.low, *(x[0] for x in typed_limits)])
        high = max([form.high, *(x[1] for x in typed_limits)])
        if low < own.low:
            low = next((-x - bool(x) for x in _RUNGS if -x - bool(x) <= low), low)
        if high > own.high:
            high = next((x for x in _RUNGS if x >= high), high)
        return form._replace(low=low, high=high)

    def _step(self, x: Number) -> Linear | None:
        """Return what is added, if a value is the slot's own and a small step."""
        own = [s for s in getattr(x.term, "terms", ()) if self.w.loaded_from.get(s) is self]
        if len(own) != 1 or not isinstance(x.term, Linear) or x.term.terms[own[0]] != 1:
            return None
        step, runs = x.term - own[0], math.prod(loop.most_trips for loop in self.w.loops)
        is_small = max(-step.low, step.high) * min(runs, _MOST_RUNS) <= _MOST_GROWTH
        return step if is_small and max(-self.form.low, self.form.high) <= _COUNTER else None

    def store(self, stored: Any) -> VariableForm:
        """Store a value, and return its form. If it does not fit, the next pass makes room."""
        lessons, form = self.w.lessons, form_of(stored)
        if self.key is not None:
            lessons.forms[self.key] = needed = self.covering(stored, lessons.forms[self.key])
            if needed != self.form:
                lessons.is_new = True
                return self.form
        self._store(stored)
        return _within(form, self.form)

    def _store(self, stored: Any) -> None:
        w = self.w
        if self.form.items is not None:
            for position, slot in enumerate(self.items):
                slot._store(stored[position] if type(stored) is list else stored)
            return
        value, _, root, is_moved = stored
        if len(self.form.kinds) > 1:
            w.emit(Put(self.tag, w.tag(value)))
        if root is not None:
            (w.moves[self.home] if is_moved else self.loan.roots).add(root)
            self.loan.parents += [value.loan] * bool(value.loan)
        w.note_change(self.home)
        if isinstance(value, View):
            for k, cell in self.extents.items():
                w.emit(Put(cell, value.axes[k].extent))
            indices, ranges = indices_over(value.axes, value.order)
            spare = [-x + 1 for x in self._side_in_use()]
            w.emit(Fill(Element(self.home, (*spare, *indices)), value.at(indices), ranges))
            if self.side is not None:
                w.emit(Put(self.side, *spare))
                w.note_change(self.side.area)
        elif any(x.has_value for x in value.kinds):
            _require_exact(w, value, self.home.dtype)
            w.emit(Put(Element(self.home), cast(value.term, self.home.dtype)))


def _within(form: VariableForm, limit: VariableForm) -> VariableForm:
    """Return a form with no wider a range than another, which matters to a counter."""
    if form.items is not None and limit.items is not None:
        return VariableForm(items=tuple(map(_within, form.items, limit.items)))
    return form._replace(low=max(form.low, limit.low), high=min(form.high, limit.high))


def _require_exact(w: Writer, x: Number, dtype: ir.DType) -> None:
    if x.term.dtype.kind in "iu" and dtype.kind in "fc" and constant_of(x.term) is None:
        if max(-x.low, x.high) > (most := 2.0 ** np.finfo(dtype).nmant):
            real = ir.real_of(dtype)
            size = row("fabs", converted(x.term, real), dtype=real)
            message = "a variable holds large integers as well as floats"
            w.require(row("less", size, Fixed(most, real)), None, message)


def loaded(bindings: dict[str, Any], name: str) -> Any:
    """Return a variable's value."""
    if not isinstance(binding := bindings[name], InSlot):
        return binding
    if binding.loaded is None:
        bindings[name] = binding = binding._replace(loaded=binding.slot.load(binding.form))
    return binding.loaded


def prepared(
    w: Writer, bindings: dict[str, Any], slots: Mapping[str, Any], held: list[Any]
) -> dict[str, Any]:
    """Read the variables that are not in their `slots` yet. `held` has each variable's roots."""
    found = {}
    for name, slot in slots.items():
        if not (isinstance(bindings[name], InSlot) and bindings[name].slot is slot):
            found[name] = _snapshot(w, _prepared(w, loaded(bindings, name), held))
    return found


def _snapshot(w: Writer, stored: Any) -> Any:
    """Copy an array, since storing another variable may overwrite it."""
    if type(stored) is list:
        return [_snapshot(w, x) for x in stored]
    if not isinstance(x := stored.value, View):
        return stored
    copy = w.copy(x)
    return stored._replace(value=replace(copy, kinds=x.kinds, tag=x.tag, loan=x.loan))


def flush(w: Writer, bindings: dict[str, Any], slots: Mapping[str, Slot], held: list[Any]) -> None:
    """Store some variables to their slots."""
    for name, stored in prepared(w, bindings, slots, held).items():
        bindings[name] = InSlot(slots[name], slots[name].store(stored))


def carry(w: Writer, name: str, stored: Any, loop: Hashable) -> Slot:
    """Return a new slot for a variable that a loop changes, with its first value."""
    key = loop, name
    form = w.lessons.forms[key] = w.lessons.forms.get(key, VariableForm()).joined(form_of(stored))
    slot = Slot(w, name, form, len(w.log), key, loop)
    slot.store(stored)
    return slot


class Path(NamedTuple):
    """One way to reach a point: the block that it ends, its variables, and the roots they hold."""

    block: list[Command]
    bindings: dict[str, Any]
    held: list[Any]


def is_same(a: Any, b: Any) -> bool:
    """Tell whether two bindings are certainly alike."""
    if isinstance(a, InSlot) and isinstance(b, InSlot):
        return a[:2] == b[:2]
    if type(a) is tuple and type(b) is tuple:
        return len(a) == len(b) and all(map(is_same, a, b))
    return a is b or (type(a) in PLAIN and type(b) in PLAIN and exact_key(a) == exact_key(b))


def merged(
    w: Writer, paths: Sequence[Path], slots: Mapping[str, Slot | None], stamp: int
) -> dict[str, InSlot]:
    """End each path by storing some variables; one whose slot is None gets a new one."""
    each = []
    for block, bindings, held in paths:
        with w.inside(block):
            each.append(prepared(w, bindings, slots, held))
    result = {}
    for name, slot in slots.items():
        if slot is None:
            form = functools.reduce(VariableForm.joined, (form_of(x[name]) for x in each))
            slot = Slot(w, name.strip("<>"), form, stamp)
        forms = []
        for path, stored in zip(paths, each, strict=True):
            with w.inside(path.block):
                forms.append(
                    slot.store(stored[name]) if name in stored else path.bindings[name].form
                )
        result[name] = InSlot(slot, functools.reduce(VariableForm.joined, forms))
    return result
