"""What a traced function's call becomes, by the kind of thing that it calls."""

import functools
import sys
import types
from abc import ABCMeta
from typing import TYPE_CHECKING, Any

import numpy as np

from dpx import tensor
from dpx.engine.dispatch import Traced
from dpx.runtime import SyclKernel
from dpx.tracing import _containers, _hooks, _numpy, _objects, _pipelines, _unhooked
from dpx.tracing._arrays import ARRAYS, described, is_numpy, of_constants, operate
from dpx.tracing._builtins import HANDLERS
from dpx.tracing._reads import MISSING, Read
from dpx.tracing._source import facts_of, is_installed, is_traceable, with_code
from dpx.tracing._stand_ins import ArrayMethod, unwrapped
from dpx.tracing._values import (
    PLAIN,
    REAL_ARRAYS,
    Opaque,
    is_container,
    is_description,
    is_sequence,
    name_of,
    package_of,
)

if TYPE_CHECKING:
    from dpx.tracing._session import Session

# What dpx.tensor has that reads the system's entropy, or puts an array inside a new object.
_MAKE_GENERATORS = ("default_rng", "seed", "spawn", "set_state", "to_device")
_BUILT_IN_METHODS = (types.BuiltinFunctionType, types.MethodWrapperType)


def call(session: "Session", function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Carry out `function(*args, **kwargs)`; or return the Handover that does."""
    if session.unhooked is not None:
        function, args = unwrapped(function), tuple(map(unwrapped, args))
        kwargs = {name: unwrapped(x) for name, x in kwargs.items()}
    try:
        if (handler := HANDLERS.get(id(function))) is not None:
            return handler(session, function, args, kwargs)
        return _by_kind(session, function, args, kwargs)
    except Opaque:
        pass
    return _untraced(session, function, args, kwargs)


def _untraced(session: "Session", function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    name, package = name_of(function), package_of(function)
    is_library = package not in sys.stdlib_module_names and package != "dpx"
    arrays = (x for x in (*args, *kwargs.values()) if type(x) in ARRAYS)
    is_work = is_library and any(is_numpy(x) and described(x).ndim for x in arrays)
    warning = f"{name} runs on the host, since dpx does not trace it" if is_work else ""
    return session.untraced(function, args, kwargs, f"calls {name}, which is not traced", warning)


def _by_kind(session: "Session", function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    kind, guards = type(function), session.guards
    if kind is ArrayMethod:
        return _numpy.call_method(session, function, args, kwargs)
    if function is np.ndarray and len(args) + len(kwargs) <= 2 and {*kwargs} <= {"shape", "dtype"}:
        function = np.empty
    if _numpy.is_function(function):
        return _numpy.call(session, function, args, kwargs)
    if kind is types.FunctionType:
        return _call_function(session, function, args, kwargs)
    if kind is types.MethodType:
        parts = (guards.follow(Read.ATTRIBUTE, function, x) for x in ("__func__", "__self__"))
        return call(session, next(parts), (next(parts), *args), kwargs)
    if kind is functools.partial:
        held = [guards.follow(Read.ATTRIBUTE, function, x) for x in ("func", "args", "keywords")]
        named = _containers.as_dict(session, held[2]) | kwargs
        return call(session, held[0], (*_hooks.iterate(held[1]), *args), named)
    if kind in _BUILT_IN_METHODS:
        return _call_built_in_method(session, function, args, kwargs)
    if issubclass(type(function), type):
        return _construct(session, function, args, kwargs)
    if getattr(kind, "_is_jit_function", False):  # it is traced into this one
        return call(session, guards.follow(Read.ATTRIBUTE, function, "_function"), args, kwargs)
    if issubclass(kind, Traced | SyclKernel) or kind.__name__ == "GridLaunch":
        return _call_ours(session, function, args, kwargs)
    if (method := _objects.special(session, function, "__call__")) and package_of(
        function
    ) != "dpx":
        return call(session, method, args, kwargs)
    raise Opaque


def _call_ours(session: "Session", function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Call one of dpx's own functions on tracers."""
    if kwargs.get("copy") is False and _numpy.has_arrays(args):
        raise Opaque  # it shares memory between the two kinds of array, or says why it cannot
    session.guards.hold(function)
    # What users define takes parameters of any type, and a method takes its object.
    name = getattr(function, "__qualname__", "")
    is_builtin = vars(tensor).get(name) is function
    takes_objects = not is_builtin and not isinstance(function, SyclKernel)
    return operate(session, function, args, kwargs, makes_numpy=False, takes_objects=takes_objects)


def _call_function(session: "Session", function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    module = function.__globals__.get("__name__") or ""
    if module.startswith("dpx.tensor"):
        if module == "dpx.tensor._files" or function.__name__ in _MAKE_GENERATORS:
            raise Opaque
        return _call_ours(session, function, args, kwargs)
    if module.startswith("dpx.pipeline"):
        return _pipelines.call(session, function, args, kwargs)
    if module == "collections" and function.__name__ in ("_replace", "_asdict") and args:
        if is_sequence(type(args[0])):  # a named tuple's items are moved, and not read
            session.guards.expose(args[0])
            return function(*args, **kwargs)
    if not is_traceable(function, session.settings.package):
        raise Opaque
    facts, guards = facts_of(function), session.guards
    if session.is_watching and guards.is_foreign(function):
        session.outer_names.update(function.__code__.co_freevars)
        if function is guards.values[2]:  # no guard has read it, and a reloader may change it
            guards.hold(guards.follow(Read.ATTRIBUTE, function, "__code__"))
    if facts.hooked is None or _containers.is_unhooked_view(function.__globals__):
        return _unhooked.call(session, function, facts, args, kwargs)
    if session.is_watching:
        guards.load_cells(function)
        for name in facts.globals:
            guards.load_global(function.__globals__, name)
    hooked = with_code(function, facts.hooked, function.__globals__, function.__closure__)
    return _hooks.Handover(hooked, args, kwargs, True)


def _call_built_in_method(
    session: "Session", method: Any, args: Any, kwargs: dict[str, Any]
) -> Any:
    owner = session.guards.follow(Read.ATTRIBUTE, method, "__self__")
    name, kind = session.guards.follow(Read.ATTRIBUTE, method, "__name__"), type(owner)
    if kind in REAL_ARRAYS and type(traced := _hooks.attribute(owner, name)) is ArrayMethod:
        return call(session, traced, args, kwargs)
    if is_container(kind):
        return _containers.call_method(session, owner, name, args, kwargs)
    if kind is str and name == "join" and len(args) == 1:
        args = (list(_hooks.iterate(args[0])),)
        if not all(type(x) is str for x in args[0]):
            return _untraced(session, method, args, kwargs)
    if kind in PLAIN or package_of(owner) == "numpy" and name == "newbyteorder":
        if owner is not None:
            return of_constants(session, method, args, kwargs)
    unbound = getattr(method, "__objclass__", None) is object and getattr(object, name)
    if unbound and id(unbound) in HANDLERS:
        return call(session, unbound, (owner, *args), kwargs)
    raise Opaque


def _construct(session: "Session", kind: type, args: Any, kwargs: dict[str, Any]) -> Any:
    guards = session.guards
    new, init = guards.inherited(kind, "__new__"), guards.inherited(kind, "__init__")
    if str(kind.__module__).startswith("dpx.pipeline"):
        return _pipelines.call(session, kind, args, kwargs)
    if is_description(kind):
        return of_constants(session, kind, args, kwargs)
    if issubclass(kind, BaseException) and types.FunctionType not in (type(new), type(init)):
        return of_constants(session, kind, args, kwargs)
    if is_sequence(kind) and "_fields" in vars(kind):
        guards.expose(guards.follow(Read.ATTRIBUTE, guards.given(kind.__new__), "__defaults__"))
        return kind(*args, **kwargs)
    is_plain = type(kind) in (type, ABCMeta) and new is vars(object)["__new__"]
    if not is_plain or guards.inherited(kind, "__del__") is not MISSING:
        raise Opaque
    if type(init) is not types.FunctionType:
        if init is not object.__init__ or args or kwargs:
            raise Opaque
    elif package_of(kind) == "dpx" or (
        is_installed(init.__code__) and package_of(kind) != session.settings.package
    ):
        raise Opaque
    if session.is_watching:
        session.escapes.classes.add(kind)
    instance: Any = object.__new__(kind)
    if init is not object.__init__:
        _hooks.call(init, instance, *args, **kwargs)
    return instance
