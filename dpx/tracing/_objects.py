"""Attributes and operators of Python's objects in a traced function.

These follow Python's own look-up, a guarded step at a time. What they do not know is handed to
Python, with the session synchronised.
"""

import operator
import types
from collections import namedtuple
from typing import TYPE_CHECKING, Any

import numpy as np

from dpx.tracing import _hooks, _numpy
from dpx.tracing._arrays import ARRAYS, described, is_scalar, of_constants, operate
from dpx.tracing._numbers import NumberStandIn, fixed, is_number
from dpx.tracing._reads import MISSING, Read, read
from dpx.tracing._stand_ins import ArrayMethod, type_of
from dpx.tracing._values import (
    DICTS,
    SETS,
    Opaque,
    is_constant,
    is_equatable,
    is_sequence,
    is_unique,
    name_of,
)

if TYPE_CHECKING:
    from dpx.tracing._session import Session

# Descriptors that only fetch what an object holds.
_FIELDS = (
    types.MemberDescriptorType,
    types.GetSetDescriptorType,
    type(vars(namedtuple("T", "a"))["a"]),
)
_BINDS_LIKE_A_FUNCTION = 1 << 17  # the type flag of Python's, Cython's and C's functions
_PLAIN_CLASSES = (object, dict, list, tuple, set, frozenset, types.SimpleNamespace, BaseException)
_PLAIN_CLASSES += tuple(DICTS)  # type: ignore[assignment]
_PLAIN_ACCESS = {
    id(read(Read.INHERITED, kind, name))
    for kind in (*_PLAIN_CLASSES, types.FunctionType, types.BuiltinFunctionType, slice)
    for name in ("__getattribute__", "__setattr__", "__delattr__")
}
_REFLECTED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le", "eq": "eq", "ne": "ne"}
IN_PLACE = {
    getattr(operator, f"__i{name}__"): getattr(operator, f"__{name}__")
    for name in "add sub mul matmul truediv floordiv mod pow and or xor lshift rshift".split()
}


def special(session: "Session", obj: Any, name: str) -> Any:
    """Return a special method that is written in Python, bound to an object; or else None."""
    found = session.guards.inherited(type(obj), name)
    return types.MethodType(found, obj) if type(found) is types.FunctionType else None


def get_attribute(session: "Session", obj: Any, name: str) -> Any:
    """Return `obj.name`."""
    kind, guards = type(obj), session.guards
    if kind is types.ModuleType:
        found = guards.follow(Read.ATTRIBUTE, guards.given(obj), name)
    elif kind in ARRAYS:
        return _numpy.attribute(session, obj, name)
    elif kind is NumberStandIn:
        return obj.attribute(name)
    elif is_equatable(obj) or _numpy.is_guarded_flag(obj, name):
        return getattr(obj, name)
    elif kind is ArrayMethod or kind is _numpy.Flags:
        found = _UNKNOWN
    elif kind is super:
        found = _from_super(session, obj, name)
    elif issubclass(type(obj), type):
        found = _from_class(session, guards.given(obj), name)
    elif is_unique(obj):
        found = guards.follow(Read.ATTRIBUTE, guards.given(obj), name)
    elif id(guards.inherited(kind, "__getattribute__")) in _PLAIN_ACCESS:
        found = _from_instance(session, obj, name)
    else:
        found = _UNKNOWN
    if found is _UNKNOWN:
        reason = f"reads {kind.__name__}.{name}, which is not a plain attribute"
        return session.untraced(getattr, (obj, name), {}, reason)
    return getattr(obj, name) if found is MISSING else found  # which raises Python's own error


_UNKNOWN = object()


def plain_attribute(session: "Session", obj: Any, name: str) -> Any:
    """Return `obj.name` if reading it runs no code of the user's, and else MISSING."""
    kind, guards = type(obj), session.guards
    if issubclass(kind, type):
        found = _from_class(session, guards.given(obj), name)
    elif kind is types.ModuleType or is_constant(obj):
        found = guards.follow(Read.ATTRIBUTE, guards.given(obj), name)
    elif id(guards.inherited(kind, "__getattribute__")) not in _PLAIN_ACCESS:
        found = _UNKNOWN
    elif guards.inherited(kind, "__getattr__") is not MISSING:
        found = _UNKNOWN
    else:
        is_computed = type(guards.inherited(kind, name)) is property
        found = _UNKNOWN if is_computed else _from_instance(session, obj, name)
    return MISSING if found is _UNKNOWN else found


def is_plain_store(session: "Session", obj: Any, name: str) -> bool:
    """Tell whether assigning an attribute that an instance has only replaces it."""
    guards, kind = session.guards, type(obj)
    if id(guards.inherited(kind, "__setattr__")) not in _PLAIN_ACCESS:
        return False
    if (found := guards.inherited(kind, name)) is not MISSING and hasattr(type(found), "__set__"):
        return type(found) is types.MemberDescriptorType
    return guards.follow(Read.OWN, obj, name) is not MISSING


def _bound(session: "Session", found: Any, obj: Any, owner: type) -> Any:
    """Apply what a class defines to an instance, or with None for `obj` to the class `owner`."""
    kind = type(found)
    if kind is staticmethod or kind is classmethod:
        function = session.guards.follow(Read.ATTRIBUTE, found, "__func__")
        return function if kind is staticmethod else types.MethodType(function, owner)
    if kind is property and obj is not None:
        return _hooks.call(session.guards.follow(Read.ATTRIBUTE, found, "fget"), obj)
    if kind.__flags__ & _BINDS_LIKE_A_FUNCTION or kind in (
        types.ClassMethodDescriptorType,
        property,
    ):
        return found.__get__(obj, owner)
    if getattr(kind, "_is_jit_function", False):
        return found.__get__(obj, owner)
    return found if read(Read.INHERITED, kind, "__get__") is MISSING else _UNKNOWN


def _from_instance(session: "Session", obj: Any, name: str) -> Any:
    guards, kind = session.guards, type(obj)
    found = guards.inherited(kind, name)
    has_fallback = read(Read.INHERITED, kind, "__getattr__") is not MISSING
    if type(found) in _FIELDS:
        return _UNKNOWN if has_fallback else guards.follow(Read.ATTRIBUTE, obj, name, True)
    if hasattr(type(found), "__set__"):
        return _UNKNOWN if has_fallback else _bound(session, found, obj, kind)
    if (own := guards.follow(Read.OWN, obj, name)) is not MISSING:
        return own
    if found is not MISSING:
        return _bound(session, found, obj, kind)
    if not has_fallback:
        return MISSING
    fallback = special(session, obj, "__getattr__")
    return _UNKNOWN if fallback is None else _hooks.call(fallback, name)


def _from_class(session: "Session", kind: type, name: str) -> Any:
    found = session.guards.inherited(kind, name)
    if found is MISSING or type(found) in _FIELDS or is_unique(found):
        is_computed = type(read(Read.INHERITED, type(kind), name)) in (property, types.FunctionType)
        return _UNKNOWN if is_computed else session.guards.follow(Read.ATTRIBUTE, kind, name)
    return _bound(session, found, None, kind)


def _from_super(session: "Session", proxy: Any, name: str) -> Any:
    obj, owner = proxy.__self__, proxy.__self_class__
    bases = owner.__mro__[owner.__mro__.index(proxy.__thisclass__) + 1 :]
    for base in bases:
        if (
            found := session.guards.follow(Read.OWN, session.guards.given(base), name)
        ) is not MISSING:
            return _bound(session, found, None if obj is owner else obj, owner)
    return _UNKNOWN


def set_attribute(session: "Session", function: Any, obj: Any, name: str, *value: Any) -> Any:
    """Do `setattr` or `delattr`, or `object.__setattr__`."""
    kind, args = type(obj), (obj, name, *value)
    if kind in ARRAYS and name in ("real", "imag") and value:
        return operate(session, function, args, {})
    if function in (setattr, delattr):
        method = session.guards.inherited(kind, f"__{function.__name__}__")
        if type(method) is types.FunctionType and kind not in ARRAYS:
            return _hooks.call(method, *args)
        if id(method) not in _PLAIN_ACCESS or kind in ARRAYS:
            return session.untraced(function, args, {}, f"changes {kind.__name__}.{name}")
    found = session.guards.inherited(kind, name)
    if type(found) is property and value and found.fset is not None:
        return _hooks.call(session.guards.follow(Read.ATTRIBUTE, found, "fset"), obj, *value)
    if hasattr(type(found), "__set__") and type(found) is not types.MemberDescriptorType:
        return session.untraced(function, args, {}, f"changes {kind.__name__}.{name}")
    if not (session.is_watching and kind in session.escapes.classes) or session.guards.is_foreign(
        obj
    ):
        session.before_effect(f"changes {kind.__name__}.{name}")
        value = session.escapes.real(value)
    return function(obj, name, *value)


def _is_power_of_a_bool(base: Any, *others: Any) -> bool:
    return described(base).dtype.kind == "b" and len(others) == 1 and is_number(others[0])


def apply_operator(session: "Session", function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Apply a unary or binary operator, or `abs`, `divmod` or `pow`."""
    first, last = type(args[0]), type(args[-1])
    if first in ARRAYS:
        if is_scalar(args[0]):
            function = IN_PLACE.get(function, function)
            if function in (operator.pow, pow) and _is_power_of_a_bool(*args):
                function = np.power  # only an array's `** 2` is `square`, which has another dtype
        if not (_repeats_a_sequence(*args) or _compares_with_object(function, args[-1])):
            return operate(session, function, args, kwargs)
    elif _is_overloaded(session, function, first) or _is_overloaded(session, function, last):
        pass  # by its method, below
    elif all(map(is_number, args)):
        return (
            session.numbers.derive(IN_PLACE.get(function, function), *args)
            if (NumberStandIn in (first, last))
            else function(*args)
        )
    elif last in ARRAYS and is_number(args[0]):
        return operate(session, IN_PLACE.get(function, function), args, kwargs)
    elif last in ARRAYS and is_sequence(first) and function not in IN_PLACE:
        if not _repeats_a_sequence(*args[::-1]):
            return operate(session, function, args, kwargs)
    elif function in (operator.add, operator.mul, operator.or_, operator.iadd, operator.ior):
        if (joined := _joined(session, function, *args)) is not MISSING:
            return joined
    if (
        first not in ARRAYS
        and (result := _by_method(session, function, args)) is not NotImplemented
    ):
        return result
    if function not in IN_PLACE or is_constant(args[0]):
        try:
            return of_constants(session, function, args, kwargs)
        except Opaque:
            pass
    kinds = " and ".join(type_of(x).__name__ for x in args)
    is_work = any(type(x) in ARRAYS and described(x).ndim for x in args) and not is_sequence(first)
    warning = f"{name_of(function)} of {kinds} runs on the host" if is_work else ""
    return session.untraced(
        function, args, kwargs, f"applies {name_of(function)} to {kinds}", warning
    )


def _is_overloaded(session: "Session", function: Any, kind: type) -> bool:
    """Tell whether a type is a named tuple that gives an operator a meaning of its own."""
    if kind is tuple or not issubclass(kind, tuple):
        return False
    name = IN_PLACE.get(function, function).__name__.strip("_")
    found = (session.guards.inherited(kind, f"__{side}{name}__") for side in ("", "r", "i"))
    return types.FunctionType in map(type, found)


def _compares_with_object(function: Any, other: Any) -> bool:
    """NumPy compares each element with None or a string, where dpx's arrays just differ from it."""
    if function is not operator.eq and function is not operator.ne:
        return False
    return not (type(other) in ARRAYS or is_number(other) or is_sequence(type(other)))


def _repeats_a_sequence(array: Any, other: Any = None, *_: Any) -> bool:
    """Python's meaning comes first between one of NumPy's scalars and a sequence."""
    return is_scalar(array) and issubclass(type(other), list | tuple | str | bytes)


def _joined(session: "Session", function: Any, a: Any, b: Any) -> Any:
    """Concatenate, repeat or merge containers, which moves their items and reads none."""
    kinds = type(a), type(b)
    if function is operator.iadd and kinds[0] is list:
        _hooks.call(a.extend, b)
        return a
    if function is operator.ior and (kinds[0] in DICTS or kinds[0] is set):
        _hooks.call(a.update, b)
        return a
    if all(is_sequence(kind) or kind in (int, NumberStandIn, dict, *SETS) for kind in kinds):
        session.guards.expose(a)
        session.guards.expose(b)
        return function(fixed(a), fixed(b))
    return MISSING


def _by_method(session: "Session", function: Any, args: Any) -> Any:
    """Apply an operator by its special method, if that is written in Python."""
    name = function.__name__.strip("_")
    reflected = f"__{_REFLECTED.get(name, f'r{name}')}__"
    own, others = (session.guards.inherited(type(x), reflected) for x in (args[0], args[-1]))
    if own is not others and issubclass(type(args[-1]), type(args[0])):
        return NotImplemented  # the subclass has the first word
    method = special(session, args[0], f"__{name}__")
    if method is None and function in IN_PLACE:
        if session.guards.inherited(type(args[0]), f"__{name}__") is not MISSING:
            return NotImplemented
        return _by_method(session, IN_PLACE[function], args)
    if method is not None:
        return _hooks.call(method, *args[1:])
    if len(args) == 2 and is_number(args[0]) and args[0].__class__ in (int, float, complex):
        method = special(session, args[1], reflected)
    return NotImplemented if method is None else _hooks.call(method, args[0])


def truth(session: "Session", obj: Any) -> Any:
    """Return `bool(obj)` for what is no array."""
    kind = type(obj)
    if kind is NumberStandIn or is_equatable(obj):
        return bool(obj)
    if method := special(session, obj, "__bool__"):
        return _hooks.truth(_hooks.call(method))
    if session.guards.inherited(kind, "__bool__") is not MISSING:
        return session.untraced(bool, (obj,), {}, f"tests the truth of a {kind.__name__}")
    return session.guards.inherited(kind, "__len__") is MISSING or _hooks.call(len, obj) > 0


def identical(session: "Session", a: Any, b: Any) -> bool:
    """Return `a is b`."""
    a, b = (described(x) if type(x) in ARRAYS else x for x in (a, b))
    if NumberStandIn in (type(a), type(b)):
        if not (is_number(a) and is_number(b)):
            return False
        a, b = session.static((a, b))
    session.guards.compare(a, b)
    return a is b
