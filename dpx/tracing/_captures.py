"""What a function reads besides its arguments, so that a trace is dropped when that changes."""

import functools
from collections.abc import Callable, Iterable, Iterator
from types import CellType, CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import numpy as np

MISSING = object()
LENGTH = object()  # the key under which a container holds its length
_LIBRARIES = ("numpy", "dpx", "builtins", "enum", "math")
_MOST_BINDINGS = 512  # each is checked on every call
_MOST_ITEMS = 64  # a larger container is data rather than settings


def owner(array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """Return the array that a view was taken from."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def names_in(code: CodeType) -> Iterator[str]:
    """Yield the global and attribute names that code uses, its inner functions included."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)


def read(holder: Any, key: Any) -> Any:
    """Return what a container, a closure cell or an object's slot holds now."""
    try:
        if isinstance(holder, CellType):
            return holder.cell_contents
        if key is LENGTH:
            return len(holder)
        if isinstance(key, MemberDescriptorType):
            return key.__get__(holder)
        return key in holder if isinstance(holder, set) else holder[key]
    except (AttributeError, LookupError, ValueError):
        return MISSING


class _Unchanged:
    """Holds, under any key, whether an array still has the elements that it had."""

    def __init__(self, array: np.ndarray[Any, Any]) -> None:
        self._array, self._elements = array, array.tobytes()

    def __getitem__(self, key: Any) -> bool:
        return self._array.tobytes() == self._elements


class Captures:
    """The globals, closure variables and defaults of a function, and what those lead to.

    Attributes
    ----------
    arrays
        The NumPy arrays found, by the id of each one's owner.
    reached
        Everything found.
    """

    def __init__(self, roots: Iterable[Any]) -> None:
        self.arrays: dict[int, Any] = {}
        self._places: dict[tuple[int, Any], tuple[Any, Any, Any]] = {}  # holder, key, first value
        self._lengths: list[tuple[Any, int]] = []
        self._namespaces: list[Any] = []  # of modules and classes
        self._names: set[str] = set()
        self.reached = list(roots)
        seen = set()
        for value in self.reached:  # breadth first, so the limit cuts off what is furthest away
            if id(value) not in seen and len(self._places) < _MOST_BINDINGS:
                seen.add(id(value))
                self.reached += self._follow(value)

    def bindings(self) -> list[tuple[Any, Any, Any]]:
        """Return (holder, key, present value) for each place that was found."""
        found = [(holder, key, read(holder, key)) for holder, key, _ in self._places.values()]
        # A container that the function itself has just extended is a log or a cache.
        return found + [(holder, LENGTH, n) for holder, n in self._lengths if len(holder) == n]

    def undo(self, is_wrong: Callable[[Any], bool]) -> bool:
        """Put back what was replaced by a wrong value; tell whether anything was."""
        places = self._places.values()
        spoilt = [(h, k, old) for h, k, old in places if is_wrong(read(h, k)) and not is_wrong(old)]
        for holder, key, old in spoilt:
            if old is MISSING:
                continue
            if isinstance(holder, CellType):
                holder.cell_contents = old
            elif isinstance(key, MemberDescriptorType):
                key.__set__(holder, old)
            elif isinstance(holder, dict | list):
                holder[key] = old
        return bool(spoilt)

    def watch_elements(self, array: np.ndarray[Any, Any]) -> None:
        """Add a binding that holds until an element of the array changes."""
        self._watch(_Unchanged(array), [None])

    def _watch(self, holder: Any, keys: Iterable[Any]) -> list[Any]:
        new = [key for key in keys if (id(holder), key) not in self._places]
        self._places.update({(id(holder), key): (holder, key, read(holder, key)) for key in new})
        return [read(holder, key) for key in new]

    def _watch_used(self, namespaces: Iterable[Any]) -> list[Any]:
        return [x for space in namespaces for x in self._watch(space, self._names & space.keys())]

    def _enter(self, scope: ModuleType | type) -> list[Any]:
        self._namespaces.append(vars(scope))
        return self._watch_used(self._namespaces[-1:])

    def _follow(self, value: Any) -> list[Any]:
        if isinstance(value, np.ndarray):
            self.arrays[id(owner(value))] = value
        elif isinstance(value, tuple | list | dict | set):
            if len(value) > _MOST_ITEMS:
                return []
            if isinstance(value, tuple):
                return [*value, type(value)]
            self._lengths.append((value, len(value)))
            return self._watch(value, range(len(value)) if isinstance(value, list) else value)
        elif isinstance(value, property):
            return [value.fget]
        elif isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        elif isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        elif isinstance(value, functools.partial):
            return [value.func, value.args, value.keywords]
        elif isinstance(value, FunctionType):
            if not _is_library(value.__module__):
                used = set(names_in(value.__code__))
                self._names |= used
                found = self._watch(value.__globals__, used & value.__globals__.keys())
                found += self._watch_used(self._namespaces)  # it may use more of their names
                for cell in value.__closure__ or ():
                    found += self._watch(cell, [None])
                return [*found, value.__defaults__, value.__kwdefaults__]
        elif isinstance(value, ModuleType):
            return [] if _is_library(value.__name__) else self._enter(value)
        elif isinstance(value, type):
            return [] if _is_library(value.__module__) else [*self._enter(value), *value.__bases__]
        else:
            return self._attributes(value)
        return []

    def _attributes(self, value: Any) -> list[Any]:
        attributes, kind = getattr(value, "__dict__", None), type(value)
        if isinstance(attributes, dict) and "__wrapped__" in attributes:
            return [attributes["__wrapped__"]]
        own = [c for c in kind.__mro__ if not _is_library(c.__module__)]
        members = (x for c in own if "__slots__" in vars(c) for x in vars(c).values())
        slots = [x for x in members if isinstance(x, MemberDescriptorType)]
        found = [attributes] if isinstance(attributes, dict) else []
        return [*found, *self._watch(value, slots), *own, *(vars(c).get("__call__") for c in own)]


def _is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES
