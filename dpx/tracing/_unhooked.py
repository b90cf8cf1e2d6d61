"""Running a function whose source cannot be had, as one from `eval` or an interactive prompt.

Its code stays as it is, and everything that it is given or loads is a stand-in that forwards each
operation. That sees as much as the hooks do, unless the code assigns to a global or the like. Such
a function runs as it is on stand-ins for its array arguments, and each operation runs at once.
"""

import contextlib
import enum
import inspect
import weakref
from collections.abc import Callable
from types import CellType, FunctionType
from typing import TYPE_CHECKING, Any

import numpy as np

from dpx.tracing import _hooks
from dpx.tracing._containers import is_unhooked_view
from dpx.tracing._escape import replace_everywhere
from dpx.tracing._numbers import NumberStandIn
from dpx.tracing._reads import MISSING, Read
from dpx.tracing._source import CodeFacts, with_code
from dpx.tracing._stand_ins import (
    ArrayMethod,
    ArrayStandIn,
    ObjectStandIn,
    array_stand_in,
    unwrapped,
)
from dpx.tracing._values import (
    NUMPY_ARRAYS,
    PLAIN,
    REAL_ARRAYS,
    Opaque,
    is_sequence,
    is_unique,
    like,
)

if TYPE_CHECKING:
    from dpx.tracing._session import Session

_UNSEEN = ("STORE_GLOBAL", "DELETE_GLOBAL", "IMPORT_", "LOAD_BUILD_CLASS", "MATCH_", "LOAD_SUPER")
_CELL_STORES = {"STORE_DEREF", "DELETE_DEREF"}
_USES_ITS_FRAME = {"super", "locals", "globals", "vars", "dir", "eval", "exec"}
_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
# Classes that reach their arguments only through special methods, and that Python must be able to
# compare by identity.
_BARE_CLASSES = (bool, int, float, complex, str, bytes, tuple, list, dict, set, range, slice)
_BARE = PLAIN | {ObjectStandIn, ArrayMethod}


class Unhooked:
    """The stand-ins that a session has given to code without hooks.

    Attributes
    ----------
    wraps_objects
        Whether the running code gets a stand-in for every object, or only for NumPy's arrays.
    stand_ins
        The one stand-in of each real object, by that object's id, so that `is` keeps its meaning.
    cells
        The copies of closure cells that running functions have, each with the cell it follows.
    """

    def __init__(self) -> None:
        self.wraps_objects = False
        self.compares = False  # whether any of the code has an `is`
        self.stand_ins: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self.cells: list[tuple[CellType, CellType]] = []
        self._handed_out: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._foreign: dict[int, Any] = {}

    def wrap(self, session: "Session", value: Any) -> Any:
        """Return a value as code without hooks is to have it."""
        kind = type(value)
        if kind is ArrayStandIn or kind is NumberStandIn:
            if not session.is_watching and (kind is NumberStandIn or value._is_scalar):
                return session.escapes.real(value)
            self._handed_out[id(value)] = value
            return value
        if kind is tuple or (is_sequence(kind) and not self.wraps_objects and kind is not list):
            if session.guards.is_foreign(value):
                value = like(value, list(_hooks.iterate(value)))
            return like(value, [self.wrap(session, item) for item in value])
        if _stays_bare(value) or not (self.wraps_objects or kind in NUMPY_ARRAYS):
            return value
        if session.is_watching and session.guards.is_foreign(value) and not is_unique(value):
            self._keep_apart(session, value)
        if (made := self.stand_ins.get(id(value))) is None:
            made = array_stand_in(None, real=value) if kind in REAL_ARRAYS else ObjectStandIn(value)
            self.stand_ins[id(value)] = self._handed_out[id(made)] = made
        return made

    def _keep_apart(self, session: "Session", value: Any) -> None:
        """Guard that objects are distinct, since an `is` between their stand-ins is not seen."""
        if id(value) not in self._foreign:
            for other in self._foreign.values() if self.compares else ():
                session.guards.compare(value, other)
            self._foreign[id(value)] = value

    def take_back(self, session: "Session") -> None:
        """Replace the stand-ins that are still held somewhere once the call is over."""
        session.flush("the function returns")
        if kept := [x for x in self._handed_out.values() if not _is_lost(x)]:
            replace_everywhere(kept, [session.escapes.real(x) for x in kept])


def _is_lost(x: Any) -> bool:
    """Tell whether a stand-in's array was never computed, because an error came first."""
    if type(x) is not ArrayStandIn or x._real is not None:
        return False
    return x._tracer._storage.array is None and x._tracer._storage.host is None


def _stays_bare(value: Any) -> bool:
    kind = type(value)
    if issubclass(kind, type):
        return value in _BARE_CLASSES or issubclass(value, BaseException | np.generic)
    return kind in _BARE or issubclass(kind, BaseException | enum.Enum | np.dtype)


def _state(session: "Session") -> Unhooked:
    session.unhooked = session.unhooked or Unhooked()
    return session.unhooked


def call_for(session: "Session", function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Make a call for code without hooks. Once live, that code may do anything next."""
    state = _state(session)
    try:
        return state.wrap(session, _hooks.call(function, *args, **kwargs))
    finally:
        if not session.is_watching:
            session.sync("the function has no source")
            for copy, cell in state.cells:
                with contextlib.suppress(ValueError):
                    copy.cell_contents = state.wrap(session, cell.cell_contents)


class _Globals(dict[str, Any]):
    """Reads through to a module's globals."""

    def __init__(self, real: dict[str, Any]) -> None:
        super().__init__(
            {name: real[name] for name in ("__name__", "__builtins__") if name in real}
        )
        self._real = real

    def __missing__(self, name: str) -> Any:
        if (session := _hooks.current()) is None:
            return self._real[name]
        if (value := session.guards.load_global(self._real, name)) is MISSING:
            raise KeyError(name)
        return _state(session).wrap(session, value)


def _is_visible(function: FunctionType, facts: CodeFacts) -> bool:
    """Tell whether stand-ins would see all that a function does."""
    if any(name.startswith(_UNSEEN) for name in facts.instructions):
        return False
    if function.__closure__ and facts.instructions & _CELL_STORES:
        return False
    return not (function.__code__.co_flags & _RESUMABLE or _USES_ITS_FRAME & set(facts.globals))


def call(
    session: "Session", function: FunctionType, facts: CodeFacts, args: Any, kwargs: dict[str, Any]
) -> Any:
    """Call a function that has no hooks. Raise Opaque if it is to be handed to Python."""
    state = _state(session)
    is_ours = is_unhooked_view(function.__globals__)
    if not (is_visible := is_ours or _is_visible(function, facts)):
        if function is not session.guards.values[2] or function.__code__.co_flags & _RESUMABLE:
            raise Opaque
        args, kwargs = session.for_untraced(
            (args, kwargs), "has no source, and is no plain formula"
        )
    outer, state.wraps_objects = state.wraps_objects, is_visible
    state.compares |= "IS_OP" in facts.instructions
    cells = len(state.cells)
    is_handled = (
        "PUSH_EXC_INFO" in facts.instructions and "errstate" not in function.__code__.co_names
    )
    try:
        wrap: Callable[[Any], Any] = lambda x: state.wrap(session, x)  # noqa: E731
        if is_visible and not is_ours:
            function = _on_stand_ins(session, state, function, wrap)
        if not session.is_watching:
            session.sync("the function has no source")
        with session.handling() if is_handled else contextlib.nullcontext():
            result = function(*map(wrap, args), **{name: wrap(x) for name, x in kwargs.items()})
    finally:
        state.wraps_objects = outer
        del state.cells[cells:]
    return unwrapped(result)


def _on_stand_ins(
    session: "Session", state: Unhooked, function: FunctionType, wrap: Callable[[Any], Any]
) -> FunctionType:
    contents = session.guards.load_cells(function)
    copies = tuple(CellType() if x is MISSING else CellType(wrap(x)) for x in contents)
    state.cells += zip(copies, function.__closure__ or (), strict=True)
    made = with_code(function, function.__code__, _Globals(function.__globals__), copies or None)
    made.__defaults__ = wrap(session.guards.follow(Read.ATTRIBUTE, function, "__defaults__"))
    made.__kwdefaults__ = {name: wrap(x) for name, x in (function.__kwdefaults__ or {}).items()}
    return made
