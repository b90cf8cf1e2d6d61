"""What a function reads besides its arguments, so that a trace is dropped when that changes."""

import functools
from collections.abc import Iterable, Iterator
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

MISSING = object()
_LIBRARIES = ("numpy", "dpx", "builtins", "math")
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
    """Return what a dict, list or closure cell holds now."""
    try:
        return holder.cell_contents if isinstance(holder, CellType) else holder[key]
    except (LookupError, ValueError):
        return MISSING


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
        self._places: list[tuple[Any, Any]] = []
        self._names: set[str] = set()
        self.reached = list(roots)
        seen = set()
        for value in self.reached:  # breadth first, so the limit cuts off what is furthest away
            if id(value) not in seen and len(self._places) < _MOST_BINDINGS:
                seen.add(id(value))
                self.reached += self._follow(value)

    def bindings(self) -> list[tuple[Any, Any, Any]]:
        """Return (holder, key, present value) for each place that was found."""
        return [(holder, key, read(holder, key)) for holder, key in self._places]

    def _watch(self, holder: Any, keys: Iterable[Any]) -> list[Any]:
        places = [(holder, key) for key in keys]
        self._places += places
        return [read(*place) for place in places]

    def _watch_used(self, namespace: dict[str, Any]) -> list[Any]:
        return self._watch(namespace, self._names & namespace.keys())

    def _follow(self, value: Any) -> list[Any]:
        if isinstance(value, np.ndarray):
            self.arrays[id(owner(value))] = value
        elif isinstance(value, tuple | list | dict):
            if len(value) > _MOST_ITEMS:
                return []
            if isinstance(value, tuple):
                return list(value)
            return self._watch(value, value if isinstance(value, dict) else range(len(value)))
        elif isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        elif isinstance(value, functools.partial):
            return [value.func, value.args, value.keywords]
        elif isinstance(value, FunctionType):
            if not _is_library(value.__module__):
                used = set(names_in(value.__code__))
                self._names |= used
                found = self._watch(value.__globals__, used & value.__globals__.keys())
                for cell in value.__closure__ or ():
                    found += self._watch(cell, [None])
                return [*found, value.__defaults__, value.__kwdefaults__]
        elif isinstance(value, ModuleType):
            return [] if _is_library(value.__name__) else self._watch_used(vars(value))
        elif isinstance(value, type):
            return [] if _is_library(value.__module__) else self._watch_used(vars(value))  # type: ignore[arg-type]
        elif isinstance(attributes := getattr(value, "__dict__", None), dict):
            wrapped = [attributes["__wrapped__"]] if "__wrapped__" in attributes else []
            return wrapped or [attributes, type(value), getattr(type(value), "__call__", None)]  # noqa: B004
        return []


def _is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES
