"""Items, methods and iteration of Python's containers in a traced function."""

import operator
import types
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from dpx.tracing import _arrays, _hooks, _numpy
from dpx.tracing._arrays import ARRAYS, described, is_scalar, of_constants
from dpx.tracing._constants import frozen
from dpx.tracing._objects import special
from dpx.tracing._reads import MISSING, Read
from dpx.tracing._source import is_hooked
from dpx.tracing._stand_ins import type_of
from dpx.tracing._values import (
    DICTS,
    PLAIN,
    SETS,
    Opaque,
    is_constant,
    is_container,
    is_description,
    is_sequence,
    package_of,
)

if TYPE_CHECKING:
    from dpx.tracing._session import Session

_SAMPLES: tuple[Any, ...] = ([], (), {}, {}.keys(), {}.values(), {}.items(), "", "é", b"", range(0))
# Iterating over these runs no code of the user's.
_ITERATORS: set[type] = {type(f(x)) for x in _SAMPLES for f in (iter, reversed)} | {
    type(iter(set()))
}
_VIEWS = {type(getattr(kind(), x)()) for kind in DICTS for x in ("keys", "values", "items")}
# The methods that move items about without looking at them; with the number of leading keys.
_READERS = {"copy": 0, "keys": 0, "values": 0, "items": 0, "_asdict": 0}
_MUTATORS = {"append": 0, "clear": 0, "reverse": 0, "popitem": 0, "extend": 0, "update": 0}
_MUTATORS |= {"insert": 1, "pop": 1, "setdefault": 1, "add": 1, "discard": 1}


def is_unhooked_view(namespace: Any) -> bool:
    """Tell whether globals are those that `_unhooked` gives a function."""
    return type(namespace) is not dict and package_of(namespace) == "dpx"


def _is_traced_iterator(session: "Session", x: Any) -> bool:
    kind = type(x)
    if session.guards.is_foreign(x):
        return False
    if kind is types.GeneratorType:
        return x.gi_frame is None or is_hooked(x.gi_code) or is_unhooked_view(x.gi_frame.f_globals)
    return kind is _hooks.Items or kind in _ITERATORS


def _by_index(x: Any) -> Iterator[Any]:
    position = 0
    while position < _hooks.call(len, x):
        yield _hooks.item(x, position)
        position += 1


def iterate(session: "Session", x: Any) -> Any:
    """Return `iter(x)`, such that each step is traced or synchronised."""
    kind, guards = type(x), session.guards
    if _is_traced_iterator(session, x):
        return x
    if (kind in ARRAYS and described(x).ndim) or (is_sequence(kind) and guards.is_foreign(x)):
        return _hooks.Items(_by_index(x), True)
    if kind in DICTS or kind in SETS:
        guards.keys(x)
    if kind in PLAIN or is_container(kind) or (kind in _VIEWS and not guards.is_foreign(x)):
        return iter(x)
    if (method := special(session, x, "__iter__")) and not hasattr(kind, "__next__"):
        return iterate(session, _hooks.call(method))
    real = session.for_untraced(x, f"iterates over a {type_of(x).__name__}")
    return _hooks.Items(session.eagerly(iter, real), False)


def advance(session: "Session", x: Any, *default: Any) -> Any:
    """Return `next(x, *default)`."""
    if _is_traced_iterator(session, x):
        return _hooks.Handover(next, (x, *default), {}, True)
    return session.untraced(next, (x, *default), {}, f"advances a {type(x).__name__}")


def length(session: "Session", x: Any) -> Any:
    """Return `len(x)`."""
    kind = type(x)
    if kind in ARRAYS and described(x).ndim:
        return described(x).shape[0]
    if kind in PLAIN or is_container(kind) or kind in _VIEWS:
        return session.guards.follow(Read.LENGTH, x)
    if method := special(session, x, "__len__"):
        return operator.index(_hooks.call(method))
    return session.untraced(len, (x,), {}, f"takes the length of a {type_of(x).__name__}")


def _key(session: "Session", container: Any, key: Any) -> Any:
    """Return a key as a plain value, or MISSING."""
    if type(key) in ARRAYS and is_sequence(type(container)):
        return _hooks.call(operator.index, key)
    try:
        return frozen(session, key)
    except Opaque:
        return MISSING


def get_item(session: "Session", x: Any, key: Any) -> Any:
    """Return `x[key]`."""
    kind, guards = type(x), session.guards
    if kind in ARRAYS:
        return _arrays.get_item(session, x, key)
    if is_container(kind) and kind not in SETS and (plain := _key(session, x, key)) is not MISSING:
        if kind in DICTS or isinstance(plain, int):
            if (found := guards.follow(Read.ITEM, x, plain, True)) is not MISSING:
                return found
        else:
            guards.expose(x)
        if not hasattr(kind, "__missing__"):
            return x[plain]
    elif _numpy.is_guarded_flag(x, key):
        return x[key]
    elif is_constant(x) or is_description(kind) or package_of(x) == "numpy":
        try:
            return _of_constant(session, x, key)
        except Opaque:
            pass
    elif method := special(session, x, "__getitem__"):
        return _hooks.call(method, key)
    return session.untraced(operator.getitem, (x, key), {}, f"indexes a {kind.__name__}")


def _of_constant(session: "Session", x: Any, key: Any) -> Any:
    """Index a string or the like, NumPy's `r_` and its kin, or a block kernel by its grid."""
    if is_description(type(x)):
        session.guards.hold(x)
        return x[frozen(session, key)]
    if not (is_constant(x) or type(x).__module__ == "numpy.lib._index_tricks_impl"):
        raise Opaque
    session.guards.hold(x)
    return of_constants(session, lambda plain: x[plain], (key,), {})


def _changing(session: "Session", container: Any, values: Any) -> Any:
    """Prepare to change a container, and return the values that may be put in it."""
    if session.is_watching and not session.guards.is_foreign(container):
        return values
    session.before_effect(f"changes a {type(container).__name__} that it did not make")
    return session.escapes.real(values)


def set_item(session: "Session", function: Any, x: Any, key: Any, *value: Any) -> Any:
    """Do `x[key] = value`, or `del x[key]`."""
    kind = type(x)
    if kind in ARRAYS and value and not is_scalar(x):
        return _arrays.set_item(session, x, key, *value)
    if (kind is list or kind in DICTS) and (plain := _key(session, x, key)) is not MISSING:
        if type(plain) is slice and value:
            value = (list(_hooks.iterate(value[0])),)
        return function(x, plain, *_changing(session, x, value))
    if method := special(session, x, f"__{function.__name__}__"):
        return _hooks.call(method, key, *value)
    return session.untraced(function, (x, key, *value), {}, f"changes a {type_of(x).__name__}")


def contains(session: "Session", x: Any, item: Any) -> Any:
    """Return `item in x`."""
    kind = type(x)
    try:
        if kind in DICTS or kind in SETS:
            return session.guards.follow(Read.MEMBER, x, frozen(session, item))
        return of_constants(session, operator.contains, (x, item), {})
    except Opaque:
        pass
    if kind not in ARRAYS and (method := special(session, x, "__contains__")):
        return _hooks.truth(_hooks.call(method, item))
    return session.untraced(operator.contains, (x, item), {}, f"searches a {type_of(x).__name__}")


def as_dict(session: "Session", x: Any) -> Any:
    """Return the items of a mapping, or of a sequence of pairs, as a local dict."""
    if type(x) in DICTS:
        session.guards.keys(x)
        return {key: session.guards.follow(Read.ITEM, x, key, True) for key in x}
    if hasattr(type(x), "keys"):
        return _hooks.call(_hooks.escaping, x)
    pairs = (tuple(_hooks.iterate(pair)) for pair in _hooks.iterate(x))
    return {_hooks.call(_hooks.opaque, key): value for key, value in pairs}


def call_method(session: "Session", x: Any, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
    """Call a method of a container. Raise Opaque if it is not one that is known."""
    kind = type(x)
    if name == "get" and 1 <= len(args) <= 2 and kind in DICTS:
        found = session.guards.follow(Read.ITEM, x, frozen(session, args[0]), True)
        return (*args, None)[1] if found is MISSING else found
    if name in _READERS:
        session.guards.expose(x)
        return getattr(x, name)(*args, **kwargs)
    if name == "sort" and not args:
        return set_item(session, operator.setitem, x, slice(None), _hooks.call(sorted, x, **kwargs))
    if name in ("index", "count") or (kind in SETS and name.startswith(("is", "union"))):
        return of_constants(session, getattr(kind, name), (x, *args), kwargs)
    if name not in _MUTATORS or kind is frozenset:
        raise Opaque
    if name == "update" and kind in DICTS:
        args = [as_dict(session, other) for other in args]
    elif name in ("extend", "update"):
        args = [list(_hooks.iterate(other)) for other in args]
    keys = len(args) if kind is set else _MUTATORS[name]
    args = (*(_hooks.call(_hooks.opaque, key) for key in args[:keys]), *args[keys:])
    args, kwargs = _changing(session, x, (args, kwargs))
    return getattr(x, name)(*args, **kwargs)
