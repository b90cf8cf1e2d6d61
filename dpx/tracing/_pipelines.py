"""dpx.pipeline in a traced function.

Defining a pipeline touches no array's elements, so it never ends a segment, and one that the
function builds for itself can be replayed.
"""

import functools
from typing import TYPE_CHECKING, Any

from dpx.tracing import _hooks
from dpx.tracing._arrays import ARRAYS, described, is_scalar, operate
from dpx.tracing._segments import SegmentCache
from dpx.tracing._stand_ins import unwrapped
from dpx.tracing._values import REAL_ARRAYS, Opaque, is_constant, is_sequence, like, name_of

if TYPE_CHECKING:
    from dpx.tracing._session import Session


def call(session: "Session", function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Call a function, a method or a class of dpx.pipeline."""
    name = function.__qualname__
    if name.endswith(("print_loop_nest", "sources")):
        raise Opaque
    if name.endswith("realize"):
        return _realize(session, function, args[0], args[1:], kwargs)
    position = {"Input": 0, "Input.set": 1}.get(name, len(args))
    array = args[position] if position < len(args) and not is_scalar(args[position]) else None
    if type(array) not in ARRAYS:
        array, position = None, len(args)
    reason = f"calls {name_of(function)} with a part of a pipeline that it did not make"
    given = [
        described(x) if k == position else _checked(session, x, reason) for k, x in enumerate(args)
    ]
    named = {key: _checked(session, x, reason) for key, x in kwargs.items()}
    before = args[0]._array if name == "Input.set" else None
    result = session.eagerly(functools.partial(function, *given, **named))
    if array is not None:
        source = args[0] if name == "Input.set" else result
        session.lent.setdefault(source, before)
        source._array = array
        if name == "Input":  # a cache would keep the new Input, and its array with it
            session.segments = SegmentCache(session.segments.fast_math)
    return result


def _checked(session: "Session", value: Any, reason: str) -> Any:
    """Return an argument as a real value, and go live if it is something that can change."""
    value = unwrapped(value)
    if is_sequence(type(value)):
        return like(value, [_checked(session, x, reason) for x in _hooks.iterate(value)])
    if type(value) in ARRAYS:
        return session.for_untraced(value, "gives an array to dpx.pipeline")
    if type(value).__name__ == "Var":
        session.guards.hold(value)
    elif not (session.is_watching and (is_constant(value) or not session.guards.is_foreign(value))):
        session.before_effect(reason)
    return session.escapes.real(value)


def _realize(
    session: "Session", realize: Any, owner: Any, args: Any, kwargs: dict[str, Any]
) -> Any:
    session.guards.hold(owner)
    session.guards.pin(owner, type(owner)._state)
    for source in owner._inputs():
        if type(source._array) in REAL_ARRAYS:
            session.lift(source._array)
    return operate(session, functools.partial(realize, owner), args, kwargs, makes_numpy=False)
