"""Replacing stand-ins by the real things, in whatever is about to leave a traced function."""

import functools
import gc
from collections import deque
from collections.abc import Collection, Iterable
from types import BuiltinFunctionType, CellType, FunctionType, MemberDescriptorType, MethodType
from typing import Any

from dpx.engine.array import array_over
from dpx.tracing import _hooks
from dpx.tracing._numbers import NumberStandIn
from dpx.tracing._staging import to_numpy, view_of
from dpx.tracing._stand_ins import ArrayMethod, ArrayStandIn, ObjectStandIn, set_real, unwrapped
from dpx.tracing._values import DICTS, PLAIN, REAL_ARRAYS, like

_NOTHING_INSIDE = PLAIN | REAL_ARRAYS
# These hold a container, and give no other way to it.
_SAMPLES: list[Any] = [{}.values(), {}.items()]
_VIEWS = {type(x) for x in (*_SAMPLES, *map(iter, _SAMPLES), iter(_SAMPLES))}
_LARGE = 64  # a container of this size is worth remembering as free of stand-ins
_REMEMBERED = 16


def real_array(x: ArrayStandIn) -> Any:
    """Return the array or scalar that a stand-in stands for, computing it if need be."""
    if x._real is None:
        tracer = x._tracer
        storage, layout = tracer._storage, tracer._layout
        tape = storage.trace
        if storage.number is not None:
            tape.flush("Python needs a real array")
        if storage.host is None:
            tape.on_device([storage])
        real: Any
        if not storage.is_numpy:
            real = array_over(storage.array, layout, tracer._offset, None, tracer._readonly)
        elif x._is_scalar:
            real = view_of(to_numpy(storage.array), layout, tracer._offset, True)[()]
        else:
            if storage.host is None:
                tape.note_host(storage, to_numpy(storage.array))
            is_whole = layout == storage.layout and not (tracer._offset or tracer._readonly)
            real = storage.host
            if not is_whole or storage.source is not None or storage.is_shown:
                real = view_of(real, layout, tracer._offset, tracer._readonly)
            storage.is_shown = True
        set_real(x, real)
        if tape.unhooked is not None:
            tape.unhooked.stand_ins[id(real)] = x
        if _hooks.current() is not tape:  # nothing will come back to bring copies up to date
            tape.sync("Python needs a real array")
    return x._real


class Escapes:
    """Makes values real. Lists, dicts, cells and objects are changed in place.

    Attributes
    ----------
    free
        The ids of objects that hold no stand-in: those that existed before the call.
    classes
        The classes of which an instance was made while stand-ins could still be stored in one.
    closures
        The functions that have left. Their cells may be assigned to again.
    """

    def __init__(self, free: Collection[int] = ()) -> None:
        self.free = free
        self.classes: set[type] = set()
        self.closures: deque[FunctionType] = deque(maxlen=_REMEMBERED)
        # Once a call is live, only real values are stored, so a container that is clean stays so.
        self._clean: deque[Any] = deque(maxlen=_REMEMBERED)

    def real(self, value: Any) -> Any:
        """Return `value` with no stand-in in it."""
        return value if type(value) in _NOTHING_INSIDE else self._real(value, set())

    def _each(self, values: Iterable[Any], seen: set[int]) -> list[Any]:
        return [x if type(x) in _NOTHING_INSIDE else self._real(x, seen) for x in values]

    def _real(self, value: Any, seen: set[int]) -> Any:
        kind = type(value)
        if kind is ArrayStandIn:
            return real_array(value)
        if kind is NumberStandIn:
            return value.fixed()
        if kind is ObjectStandIn:
            return self._real(unwrapped(value), seen)
        if kind is ArrayMethod:
            return getattr(self._real(value.array, seen), value.name)
        if kind is _hooks.Items and not value.is_traced:
            return value.iterator
        if id(value) in self.free:
            return value
        if kind is slice:
            return slice(*self._each((value.start, value.stop, value.step), seen))
        if issubclass(kind, tuple | frozenset):
            items = self._each(value, seen)
            if all(a is b for a, b in zip(items, value, strict=True)):
                return value
            return frozenset(items) if kind is frozenset else like(value, items)
        if id(value) not in seen:
            seen.add(id(value))
            self._mend(value, kind, seen)
        return value

    def _mend(self, value: Any, kind: type, seen: set[int]) -> None:
        if kind is list or kind in DICTS or kind is set:
            if len(value) >= _LARGE:
                if any(value is known for known in self._clean):
                    return
                self._clean.append(value)
            items = [*value, *value.values()] if kind in DICTS else list(value)
            if not set(map(type, items)) <= _NOTHING_INSIDE:
                _refill(value, items, self._each(items, seen))
        elif kind is FunctionType:
            if value.__closure__:
                self.closures.append(value)
            self._each([*(value.__closure__ or ()), value.__kwdefaults__], seen)
            if (defaults := self._real(value.__defaults__, seen)) is not value.__defaults__:
                value.__defaults__ = defaults
        elif kind is CellType:
            for contents in self._each(gc.get_referents(value), seen):
                value.cell_contents = contents
        elif kind is MethodType or kind is BuiltinFunctionType:
            self._each([value.__self__, getattr(value, "__func__", None)], seen)
        elif kind is functools.partial:
            value.__setstate__((*self._each([value.func, value.args, value.keywords], seen), None))
        elif kind in _VIEWS:
            self._each(gc.get_referents(value), seen)
        elif kind in self.classes:
            for name, item in _attributes(value):
                if (real := self._real(item, seen)) is not item:
                    object.__setattr__(value, name, real)


def _refill(container: Any, old: list[Any], new: list[Any]) -> None:
    """Put new items in a container. For a dict they are its keys and then its values."""
    if all(a is b for a, b in zip(old, new, strict=True)):
        return
    if type(container) is list:
        container[:] = new
        return
    count = len(container)
    if type(container) is set or any(a is not b for a, b in zip(old[:count], new, strict=False)):
        container.clear()
    container.update(new if type(container) is set else zip(new, new[count:], strict=False))


def _attributes(value: Any) -> list[tuple[str, Any]]:
    members = (x for kind in type(value).__mro__ for x in vars(kind).values())
    names = [x.__name__ for x in members if type(x) is MemberDescriptorType]
    found = [(name, getattr(value, name, None)) for name in names]
    return [*found, *getattr(value, "__dict__", {}).items()]


def replace_everywhere(old: list[Any], new: list[Any]) -> None:
    """Replace objects in all that refers to them. It searches the whole heap, so it is slow."""
    changes = {id(a): b for a, b in zip(old, new, strict=True)}
    given = tuple(old)
    tuples, rebuilt = [], []
    for holder in gc.get_referrers(*given):
        kind = type(holder)
        if holder is old or holder is given:
            continue
        if issubclass(kind, tuple):
            tuples.append(holder)
            rebuilt.append(tuple.__new__(kind, [changes.get(id(x), x) for x in holder]))
        elif issubclass(kind, list | deque | dict):
            for key, item in list(holder.items() if issubclass(kind, dict) else enumerate(holder)):
                if id(item) in changes:
                    holder[key] = changes[id(item)]
        elif kind is CellType:
            holder.cell_contents = changes[id(holder.cell_contents)]
        elif issubclass(kind, BaseException) and id(holder.args) in changes:
            holder.args = changes[id(holder.args)]
        elif kind not in (ArrayMethod, ObjectStandIn):
            for name, item in _attributes(holder) if kind.__module__ != "builtins" else ():
                if id(item) in changes:
                    object.__setattr__(holder, name, changes[id(item)])
    if tuples:
        replace_everywhere(tuples, rebuilt)


_hooks.set_realiser(lambda value: Escapes().real(value))
