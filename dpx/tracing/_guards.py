"""Recording what a call reads, so that a later call can be shown to read the same."""

import builtins
from collections.abc import Callable
from types import CellType, FunctionType
from typing import Any

from dpx.tensor import usm_ndarray
from dpx.tracing._numbers import Numbers
from dpx.tracing._reads import MISSING, Guard, Read, Test, expectation, read
from dpx.tracing._values import (
    DICTS,
    NUMBERS,
    NUMPY_ARRAYS,
    SETS,
    is_container,
    is_equatable,
    is_unique,
)

# A guard takes about 30 ns and a live read a microsecond, so this only bounds their memory.
MAX_GUARDS = 100_000


def _test_for(value: Any) -> Test:
    kind = type(value)
    if is_equatable(value):
        return Test.EQUALS
    if value is MISSING or is_unique(value):
        return Test.IS
    if kind in NUMPY_ARRAYS:
        return Test.NUMPY_ARRAY
    if kind is usm_ndarray:
        return Test.DPX_ARRAY
    return Test.FUNCTION if kind is FunctionType else Test.TYPE


def _contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING


def _slice_parts(key: slice) -> tuple[Any, Any, Any]:
    return key.start, key.stop, key.step


class Guards:
    """The reads of one call.

    An object that existed before the call is *foreign*: it has a place among `values`, and what is
    read from it is guarded. While nothing has made the call live, every other object is local.
    """

    def __init__(
        self, roots: list[Any], numbers: Numbers, on_overflow: Callable[[str], None]
    ) -> None:
        self.guards: list[Guard] = []
        self.values = roots
        self.places = {id(root): place for place, root in enumerate(roots)}
        self.is_open = True
        self._numbers, self._on_overflow = numbers, on_overflow
        self._seen: dict[Any, Any] = {}
        self._arguments = {0, 1}  # the places of the arguments, and of the items in them

    def is_foreign(self, value: Any) -> bool:
        """Tell whether an object existed before the call, as far as it was watched."""
        return id(value) in self.places

    def is_argument(self, value: Any) -> bool:
        """Tell whether an object is an argument, or an item of one."""
        return self.places.get(id(value)) in self._arguments

    def _add(self, how: Read, holder: int, key: Any, test: Test, value: Any) -> None:
        expected = self.places[id(value)] if test is Test.EARLIER else expectation(test, value)
        self.guards.append(Guard(how, holder, key, test, expected))
        self.values.append(value)
        if len(self.guards) > MAX_GUARDS:
            self._on_overflow(f"reads more than {MAX_GUARDS} Python values")

    def _note(self, how: Read, holder: int, key: Any, value: Any) -> None:
        if (test := _test_for(value)) is Test.EQUALS or value is MISSING:
            self._add(how, holder, key, test, value)
        elif id(value) in self.places:
            self._add(how, holder, key, Test.EARLIER, value)
        else:
            self.places[id(value)] = place = len(self.values)
            if how is Read.ITEM and holder in self._arguments:
                self._arguments.add(place)
            self._add(how, holder, key, test, value)
            if type(value) is slice:
                self.pin(value, _slice_parts)

    def given(self, value: Any) -> Any:
        """Make an object foreign that is the same in every call, and return it."""
        if self.is_open and id(value) not in self.places:
            self.places[id(value)] = len(self.values)
            test = _test_for(value)
            is_array = test in (Test.NUMPY_ARRAY, Test.DPX_ARRAY)
            self._add(Read.GIVEN, 0, value, test if is_array else Test.IS, value)
        return value

    def follow(self, how: Read, holder: Any, key: Any = None, may_vary: bool = False) -> Any:
        """Read from an object, with a guard if it is foreign.

        With `may_vary`, a number among the arguments comes as a stand-in, and any value will do.
        """
        if not self.is_open or (place := self.places.get(id(holder))) is None:
            return read(how, holder, key)
        if (seen := (how, place, type(key), key, may_vary)) not in self._seen:
            value = read(how, holder, key)
            if may_vary and type(value) in NUMBERS and place in self._arguments:
                self._add(how, place, key, Test.NUMBER, value)
                value = self._numbers.argument(value)
            else:
                self._note(how, place, key, value)
            self._seen[seen] = value
        return self._seen[seen]

    def inherited(self, kind: type, name: str) -> Any:
        """Return what a class or its bases define under a name, or MISSING."""
        if not kind.__flags__ & _HEAP_TYPE:  # built in, so it cannot change
            return read(Read.INHERITED, kind, name)
        return self.follow(Read.INHERITED, self.given(kind), name)

    def pin(self, holder: Any, describe: Callable[[Any], Any]) -> None:
        """Guard that a function of a foreign object gives an equal value."""
        place = self.places.get(id(holder))
        if self.is_open and place is not None and (describe, place) not in self._seen:
            self._seen[describe, place] = None
            self._add(Read.CALLED, place, describe, Test.EQUALS, describe(holder))

    def hold(self, value: Any) -> None:
        """Guard that a foreign object is this very one."""
        if self.is_open and id(value) in self.places and ("held", id(value)) not in self._seen:
            self._seen["held", id(value)] = None
            self._add(Read.GIVEN, 0, value, Test.EARLIER, value)

    def compare(self, a: Any, b: Any) -> None:
        """Guard that two foreign objects are still not the same one."""
        places = self.places.get(id(a)), self.places.get(id(b))
        if self.is_open and type(a) is type(b) and places not in self._seen:
            if places[0] is not None and places[1] is not None:
                self._seen[places] = None
                self._add(Read.IDENTICAL, places[0], places[1], Test.IS, a is b)

    def keys(self, container: Any) -> None:
        """Guard what iterating over a dict or a set gives."""
        if self.is_open and id(container) in self.places:
            if not all(map(_is_plain_key, container)):
                self._on_overflow("reads a dict or a set whose keys are objects")
            self.pin(container, tuple)

    def expose(self, container: Any) -> None:
        """Guard a container, but not what its items hold, before Python's own code reads it."""
        if not (self.is_open and id(container) in self.places and is_container(type(container))):
            return
        if type(container) in DICTS or type(container) in SETS:
            self.keys(container)
            keys = container if type(container) in DICTS else ()
        else:
            keys = range(self.follow(Read.LENGTH, container))
        if len(keys) > MAX_GUARDS:
            self._on_overflow(f"reads a {type(container).__name__} of {len(keys)} items")
        for key in keys if self.is_open else ():
            self.follow(Read.ITEM, container, key)

    def load_global(self, namespace: dict[str, Any], name: str) -> Any:
        """Return a global or built-in variable, or MISSING."""
        value = self.follow(Read.ITEM, self.given(namespace), name)
        return (
            self.follow(Read.ITEM, self.given(vars(builtins)), name) if value is MISSING else value
        )

    def load_cells(self, function: FunctionType) -> list[Any]:
        """Guard a function's defaults, and return the contents of its closure."""
        for name in ("__defaults__", "__kwdefaults__"):
            self.expose(self.follow(Read.ATTRIBUTE, function, name))
        if function.__closure__ is None:
            return []
        cells = self.follow(Read.ATTRIBUTE, function, "__closure__")
        held = (self.follow(Read.ITEM, cells, k) for k in range(len(cells)))
        return [self.follow(Read.CALLED, cell, _contents) for cell in held]


_HEAP_TYPE = 1 << 9


def _is_plain_key(key: Any) -> bool:
    return (
        all(map(_is_plain_key, key)) if type(key) is tuple else is_equatable(key) or is_unique(key)
    )
