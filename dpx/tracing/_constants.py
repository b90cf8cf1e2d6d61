"""Values that a trace may depend on: plain copies of guarded ones, and arrays made of constants.

An array such as `np.arange(n) % 2` is computed on the device. But it remembers how NumPy would
compute it, so that Python can have its elements without ending the segment.
"""

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from dpx.engine.host import NDArray, host_array
from dpx.engine.trace import Tracer
from dpx.tracing._numbers import NumberStandIn
from dpx.tracing._staging import view_of
from dpx.tracing._stand_ins import ArrayStandIn, ObjectStandIn, type_of, unwrapped
from dpx.tracing._values import DICTS, PLAIN, SETS, Opaque, is_constant, is_sequence, like

if TYPE_CHECKING:
    from dpx.tracing._session import Session

_DEEPEST_RECIPE = 32
_LONGEST_WHEN_LIVE = 16  # past it, copying a container costs more than an untraced call does


class Recipe:
    """A call of NumPy that gives all the elements of the storage of `result`."""

    def __init__(self, function: Any, args: Any, kwargs: dict[str, Any], result: Tracer) -> None:
        self.depth = 1
        self._function = function
        self._args, self._kwargs = self._noted(args), {k: self._noted(x) for k, x in kwargs.items()}
        self._layout, self._view = result._storage.layout, (result._layout, result._offset)

    def _noted(self, value: Any) -> Any:
        """Replace tracers, which would keep their storage alive, by what computes them."""
        if isinstance(value, Tracer):
            recipe = value._storage.recipe
            self.depth = max(self.depth, recipe.depth + 1)
            return functools.partial(recipe.view, value._layout, value._offset)
        if type(value) is slice:
            return slice(*self._noted((value.start, value.stop, value.step)))
        return like(value, list(map(self._noted, value))) if is_sequence(type(value)) else value

    @functools.cached_property
    def _elements(self) -> NDArray:
        elements = host_array(self._layout)
        kwargs = {name: _evaluated(x) for name, x in self._kwargs.items()}
        with np.errstate(all="ignore"):
            view_of(elements, *self._view, False)[...] = self._function(
                *_evaluated(self._args), **kwargs
            )
        return elements

    def view(self, layout: Any, offset: int) -> NDArray:
        """Return a read-only view of the storage."""
        return view_of(self._elements, layout, offset, True)


def _evaluated(value: Any) -> Any:
    if type(value) is functools.partial:
        return value()
    if type(value) is slice:
        return slice(*_evaluated((value.start, value.stop, value.step)))
    return like(value, list(map(_evaluated, value))) if is_sequence(type(value)) else value


def remember(function: Any, args: Any, kwargs: dict[str, Any], result: Tracer) -> None:
    """Note how a new array was made. All the tracers among the arguments have recipes."""
    storage = result._storage
    if storage.recipe is None and result.size == storage.layout.size and 0 not in result.strides:
        recipe = Recipe(function, args, kwargs, result)
        storage.recipe = recipe if recipe.depth <= _DEEPEST_RECIPE else None


def _contents(array: NDArray) -> bytes:
    return array.tobytes()


def known_elements(session: "Session", x: Tracer) -> NDArray | None:
    """Return a tracer's elements if that needs no run, and guard what they follow from."""
    storage = x._storage
    if not session.is_watching:
        return None
    if storage.recipe is not None:
        return storage.recipe.view(x._layout, x._offset)
    captured = storage.source
    if not storage.is_numpy or captured is None or storage.is_packed or session.has_real_writes:
        return None
    if session.guards.is_argument(captured):
        return None
    session.guards.pin(captured, _contents)
    return view_of(captured, x._layout, x._offset, True)


def frozen(session: "Session", value: Any) -> Any:
    """Return a copy that a pure function may read, with all of it guarded. Raise Opaque if not."""
    kind = type(value)
    if kind in PLAIN:
        return value
    if kind is NumberStandIn:
        return value.fixed()
    if kind is ObjectStandIn:
        return frozen(session, unwrapped(value))
    if kind is ArrayStandIn:
        if value._real is not None:
            return frozen(session, value._real)
        tracer = value._tracer
        if tracer._storage.trace is session:
            if value._is_scalar:
                return session.elements(tracer)[()]
            if session.is_watching and tracer._storage.recipe is not None:
                return known_elements(session, tracer)
    elif is_constant(value):
        return value
    elif kind is slice:
        return slice(*frozen(session, (value.start, value.stop, value.step)))
    elif is_sequence(kind) or kind is dict or kind in SETS:
        if session.is_watching or len(value) <= _LONGEST_WHEN_LIVE:
            session.guards.expose(value)
            try:
                if kind in DICTS:
                    return dict(frozen(session, list(value.items())))
                items = [frozen(session, item) for item in value]
            except RecursionError:
                raise Opaque("it is given a container that holds itself") from None
            return value if kind in SETS else like(value, items)
    raise Opaque(f"it is given a {type_of(value).__name__}")
