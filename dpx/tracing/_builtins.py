"""The functions of Python's own that a traced function may call without going live.

A handler takes the session, the function and its arguments. It may raise Opaque before it has done
anything, and the call is then handed to Python.
"""

import cmath
import contextlib
import functools
import itertools
import math
import operator
import sys
import types
from abc import ABCMeta
from collections.abc import Callable
from enum import EnumType
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from dpx.tracing import _containers, _hooks, _numpy, _objects
from dpx.tracing._arrays import ARRAYS, is_scalar, of_constants
from dpx.tracing._constants import frozen
from dpx.tracing._escape import Escapes
from dpx.tracing._numbers import NumberStandIn, is_number
from dpx.tracing._reads import Read
from dpx.tracing._stand_ins import ArrayMethod, ArrayStandIn, type_of
from dpx.tracing._values import (
    DICTS,
    PLAIN,
    Opaque,
    is_constant,
    is_container,
    is_sequence,
)
from dpx.tracing.loops.prange import prange

if TYPE_CHECKING:
    from dpx.tracing._session import Session

Handler = Callable[["Session", Any, tuple[Any, ...], dict[str, Any]], Any]
HANDLERS: dict[int, Handler] = {}


def _handles(*functions: Any, takes: tuple[int, ...] = ()) -> Callable[[Any], Any]:
    """Register a handler. With `takes`, it gets those numbers of arguments, by position only."""

    def register(handle: Any) -> Any:
        def by_position(session: "Session", function: Any, args: Any, kwargs: Any) -> Any:
            if kwargs or len(args) not in takes:
                raise Opaque
            return handle(session, function, *args)

        HANDLERS.update(dict.fromkeys(map(id, functions), by_position if takes else handle))
        return handle

    return register


def _without_function(handle: Any) -> Any:
    return lambda session, function, *args: handle(session, *args)


_NAMES = "lt le gt ge eq ne neg pos abs invert".split()
_OPERATORS = [*_objects.IN_PLACE, *_objects.IN_PLACE.values(), *(vars(operator)[x] for x in _NAMES)]


@_handles(*_OPERATORS, abs, divmod, pow)
def _operator(session: "Session", function: Any, args: Any, kwargs: Any) -> Any:
    if kwargs or not 1 <= len(args) <= 2:
        return _pure(session, function, args, kwargs)
    return _objects.apply_operator(session, function, args, kwargs)


_handles(setattr, object.__setattr__, takes=(3,))(_objects.set_attribute)
_handles(delattr, takes=(2,))(_objects.set_attribute)
_handles(operator.setitem, takes=(3,))(_containers.set_item)
_handles(operator.delitem, takes=(2,))(_containers.set_item)
_handles(operator.getitem, takes=(2,))(_without_function(_containers.get_item))
_handles(operator.contains, takes=(2,))(_without_function(_containers.contains))
_handles(operator.is_, takes=(2,))(_without_function(_objects.identical))
_handles(iter, takes=(1,))(_without_function(_containers.iterate))
_handles(next, takes=(1, 2))(_without_function(_containers.advance))
_handles(len, takes=(1,))(_without_function(_containers.length))


@_handles(getattr, hasattr, takes=(2, 3))
def _getattr(session: "Session", function: Any, obj: Any, name: Any, *default: Any) -> Any:
    if type(name) is not str:
        raise Opaque
    if function is getattr and not default:
        return _objects.get_attribute(session, obj, name)
    try:
        found = _hooks.call(getattr, obj, name)
    except AttributeError:
        return default[0] if default else False
    return found if default else True


# Types


@_handles(type, np.isscalar, callable, takes=(1,))
def _of_type(session: "Session", function: Any, x: Any) -> Any:
    if type(x) is ArrayMethod:
        x = getattr(x.array.__class__, x.name)
    if type(x) not in (ArrayStandIn, NumberStandIn):
        return function(x)
    kind = x.__class__
    if function is type:
        return kind
    return function is np.isscalar and issubclass(kind, int | float | complex | np.generic)


@_handles(isinstance, issubclass, takes=(2,))
def _is_a(session: "Session", function: Any, x: Any, classes: Any) -> Any:
    classes = frozen(session, classes)
    if not all(map(_is_plain_class, classes if type(classes) is tuple else [classes])):
        raise Opaque
    if function is isinstance and type(x) in (ArrayStandIn, NumberStandIn):
        return issubclass(x.__class__, classes)
    return function(x, classes)


def _is_plain_class(kind: Any) -> bool:
    return type(kind) in (type, ABCMeta, EnumType, tuple, types.UnionType)


# Numbers and strings

_CONVERSIONS = (bool, int, float, complex, operator.index, operator.truth)
_MATHS = [x for module in (math, cmath) for x in vars(module).values() if callable(x)]


@_handles(*_CONVERSIONS, *_MATHS, round, range, str, repr, format, hash, ord, chr, bin, hex, bytes)
def _pure(session: "Session", function: Any, args: Any, kwargs: Any) -> Any:
    if len(args) == 1 and function in _CONVERSIONS and not kwargs:
        if type(args[0]) in ARRAYS:
            return _numpy.as_number(session, function, args[0])
        if function in (bool, operator.truth):
            return _objects.truth(session, args[0])
    if NumberStandIn in map(type, args) and all(map(is_number, args)) and not kwargs:
        return session.numbers.derive(function, *args)
    if function in (math.prod, math.fsum) and args and type(args[0]) is types.GeneratorType:
        args = (list(_hooks.iterate(args[0])), *args[1:])
        return _hooks.call(function, *args, **kwargs)
    return of_constants(session, function, args, kwargs)


@_handles(prange)
def _prange(session: "Session", function: Any, args: Any, kwargs: Any) -> Any:
    return _pure(session, range, args, kwargs)


# Containers and iterators


@_handles(slice, functools.partial, np.errstate, types.SimpleNamespace, object, cast)
def _holder(session: "Session", function: Any, args: Any, kwargs: Any) -> Any:
    """These keep or return their arguments, and read nothing of them."""
    if function is types.SimpleNamespace:
        if args or not session.is_watching:
            raise Opaque
        session.escapes.classes.add(function)
    if function is np.errstate and "raise" in kwargs.values():
        session.go_live("asks NumPy to raise floating-point errors")
    return function(*args, **kwargs)


@_handles(list, tuple, set, frozenset, takes=(0, 1))
def _collect(session: "Session", function: Any, *source: Any) -> Any:
    if not source or (function is tuple and type(source[0]) is tuple):
        return function(*source)
    items = list(_hooks.iterate(source[0]))
    return function(items if function in (list, tuple) else _hooks.call(_hooks.opaque, items))


@_handles(dict)
def _dict(session: "Session", function: Any, args: Any, kwargs: Any) -> Any:
    return dict(*(_containers.as_dict(session, x) for x in args), **kwargs)


# With the number of leading arguments that are iterated over; None for all.
_ITERATING: dict[type, int | None] = {zip: None, enumerate: 1, np.ndindex: 0}
_ITERATING |= {itertools.product: None, itertools.chain: None}
_ITERATING |= {itertools.zip_longest: None, itertools.count: 0, itertools.repeat: 0}
_ITERATING |= dict.fromkeys([itertools.pairwise, itertools.islice, itertools.cycle], 1)
_ITERATING |= dict.fromkeys([itertools.combinations, itertools.permutations], 1)


@_handles(*_ITERATING)
def _iterator(session: "Session", function: Any, args: Any, kwargs: Any) -> Any:
    count = len(args) if (leading := _ITERATING[function]) is None else leading
    others, named = frozen(session, (args[count:], kwargs))
    if function is not np.ndindex and not all(map(is_constant, (*others, *named.values()))):
        raise Opaque  # `repeat` has to give the object itself, and not a copy
    return _hooks.Items(function(*map(_hooks.iterate, args[:count]), *others, **named), True)


@_handles(reversed, takes=(1,))
def _reversed(session: "Session", function: Any, x: Any) -> Any:
    if type(x) is range or type(x) is str:
        return reversed(x)
    if not (is_sequence(type(x)) or type(x) in ARRAYS):
        raise Opaque
    positions = reversed(range(_hooks.call(len, x)))
    return _hooks.Items(map(functools.partial(_hooks.item, x), positions), True)


@_handles(map, filter, functools.reduce)
def _applying(session: "Session", function: Any, args: Any, kwargs: Any) -> Any:
    if len(args) < 2 or kwargs:
        raise Opaque
    traced = functools.partial(_hooks.call, bool if args[0] is None else args[0])
    if function is functools.reduce:
        return function(traced, _hooks.iterate(args[1]), *args[2:])
    step = traced if function is map else lambda x: _hooks.truth(traced(x))
    return _hooks.Items(function(step, *map(_hooks.iterate, args[1:])), True)


@_handles(sum)
def _sum(session: "Session", function: Any, args: Any, kwargs: Any) -> Any:
    if not args or len(args) + len(kwargs) > 2 or kwargs.keys() - {"start"}:
        raise Opaque
    plain = [(*args, kwargs.get("start", 0))[1]]
    items = iter(_hooks.iterate(args[0]))
    for item in items:
        if type(item) not in PLAIN or type(plain[0]) not in PLAIN:
            start = sum(plain[1:], plain[0]) if plain[1:] else plain[0]
            add = functools.partial(_hooks.binary, operator.add)
            return functools.reduce(add, items, add(start, item))
        plain.append(item)
    return sum(plain[1:], plain[0])  # Python's own, which is more exact than a loop


@_handles(any, all, takes=(1,))
def _any_or_all(session: "Session", function: Any, x: Any) -> Any:
    return function(map(_hooks.truth, _hooks.iterate(x)))


@_handles(min, max, sorted)
def _ordering(session: "Session", function: Any, args: Any, kwargs: Any) -> Any:
    key = kwargs.get("key")

    def compared(x: Any) -> Any:
        return _hooks.Hooked(x if key is None else _hooks.call(key, x))

    args = (_hooks.iterate(args[0]),) if len(args) == 1 else args
    return function(*args, **kwargs | {"key": compared})


# Syntax


@_handles(_hooks.opaque, takes=(1,))
def _opaque(session: "Session", function: Any, x: Any) -> Any:
    is_one = type(x) not in ARRAYS or is_scalar(x)
    # A container must stay itself, and an array must not become a read-only copy.
    if is_one and not (is_container(type(x)) and (type(x) in DICTS or _numpy.has_arrays([x]))):
        with contextlib.suppress(Opaque):
            plain = frozen(session, x)
            return Escapes().real(x) if is_container(type(x)) else plain
    return session.for_untraced(x, f"formats, hashes or matches a {type_of(x).__name__}")


@_handles(_hooks.exposed, takes=(1,))
def _exposed(session: "Session", function: Any, x: Any) -> Any:
    session.guards.expose(x)
    return x if is_sequence(type(x)) else _opaque(session, function, x)


@_handles(_hooks.escaping, takes=(1,))
def _escaping(session: "Session", function: Any, x: Any) -> Any:
    return session.for_untraced(x, f"gives a {type_of(x).__name__} to code that dpx does not see")


@_handles(_hooks.keywords, takes=(1,))
def _keywords(session: "Session", function: Any, x: Any) -> Any:
    return _containers.as_dict(session, x) if hasattr(type(x), "keys") else x


@_handles(_hooks.handling, takes=(0,))
def _handling(session: "Session", function: Any) -> Any:
    return session.handling()


class _Managed:
    """A context manager whose entry and exit are calls that the session sees."""

    def __init__(self, session: "Session", manager: Any) -> None:
        self._manager = manager
        self._handling: Any = (
            contextlib.nullcontext() if type(manager) is np.errstate else session.handling()
        )

    def __enter__(self) -> Any:
        entered = _hooks.call(type(self._manager).__enter__, self._manager)
        self._handling.__enter__()
        return entered

    def __exit__(self, *error: Any) -> Any:
        self._handling.__exit__(None, None, None)
        return _hooks.truth(_hooks.call(type(self._manager).__exit__, self._manager, *error))


@_handles(_hooks.managed, takes=(1,))
def _managed(session: "Session", function: Any, manager: Any) -> Any:
    kind = type(manager)
    is_manager = hasattr(kind, "__enter__") and hasattr(kind, "__exit__")
    return _Managed(session, manager) if is_manager else manager


@_handles(np.errstate.__enter__, np.errstate.__exit__)
def _errstate(session: "Session", function: Any, args: Any, kwargs: Any) -> None:
    function(*args, **kwargs)
    session.traps_errors = not session.is_watching and "raise" in np.geterr().values()


@_handles(object.__init__, super)
def _as_it_is(session: "Session", function: Any, args: Any, kwargs: Any) -> Any:
    return _hooks.Handover(function, args, kwargs, True)


@_handles(_hooks.importing)
def _importing(session: "Session", function: Any, names: Any, kwargs: Any) -> None:
    for name in names:
        if name not in sys.modules:
            session.for_untraced(None, f"imports {name}")


@_handles(_hooks.imported)
def _imported(session: "Session", function: Any, names: Any, kwargs: Any) -> None:
    """Guard what `from names[0] import ...` has read."""
    if session.is_watching and (module := sys.modules.get(names[0])) is not None:
        for name in names[1:]:
            session.guards.follow(Read.ATTRIBUTE, session.guards.given(module), name)


@_handles(_hooks.defining_class, takes=(0,))
def _defining_class(session: "Session", function: Any) -> None:
    session.for_untraced(None, "defines a class")
