"""What a traced function holds in place of an array that is not computed yet.

Rewritten code hands a stand-in to the hooks and never uses its methods. Those are for code that
has no hooks, and they make the same calls; so a stand-in works anywhere, even after its call.
"""

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from dpx.engine.trace import Tracer
from dpx.tensor import usm_ndarray
from dpx.tracing import _hooks
from dpx.tracing._numbers import NumberStandIn

_BINARY = "add sub mul matmul truediv floordiv mod pow and or xor lshift rshift".split()
_OPERATORS = "lt le gt ge eq ne neg pos abs invert index getitem setitem delitem contains".split()
_FUNCTIONS = (
    bool,
    int,
    float,
    complex,
    len,
    hash,
    repr,
    str,
    format,
    round,
    divmod,
    setattr,
    delattr,
)


def forward(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Make a call for code that has no hooks."""
    if (session := _hooks.current()) is None:
        return _hooks.call(function, *args, **kwargs)
    return session.call_for_unhooked(function, args, kwargs)


def _attribute(x: Any, name: str) -> Any:
    found = forward(getattr, x, name)
    is_for_c = name in ("__array_struct__", "__array_interface__")  # which takes no stand-in
    return unwrapped(found) if is_for_c else found


class StandIn:
    """Forwards every operation."""

    __slots__ = ("__weakref__",)

    def __iter__(self) -> Iterator[Any]:
        iterator = _hooks.call(iter, self)
        while (item := forward(next, iterator, StopIteration)) is not StopIteration:
            yield item

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _hooks.call(operator.methodcaller("__reduce_ex__", protocol), self)


def _forwarding(function: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    def method(self: StandIn, *args: Any) -> Any:
        return forward(function, *((*args, self) if reflected else (self, *args)))

    return method


for _name in _BINARY + _OPERATORS:
    setattr(StandIn, f"__{_name}__", _forwarding(getattr(operator, f"__{_name}__")))
for _name in _BINARY:
    setattr(StandIn, f"__i{_name}__", _forwarding(getattr(operator, f"__i{_name}__")))
    setattr(StandIn, f"__r{_name}__", _forwarding(getattr(operator, f"__{_name}__"), True))
for _function in _FUNCTIONS:
    setattr(StandIn, f"__{_function.__name__}__", _forwarding(_function))
setattr(StandIn, "__rdivmod__", _forwarding(divmod, True))  # noqa: B010


class ArrayStandIn(StandIn):
    """An array of NumPy's or of dpx's, or one of NumPy's scalars.

    `_tracer` is None if it stands for an array that existed already. `_real` is None until
    Python has needed the real thing, which from then on takes its place in every operation.
    """

    __slots__ = ("_is_scalar", "_real", "_tracer")
    _tracer: Any
    _is_scalar: bool
    _real: Any

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Makes `isinstance(x, np.ndarray)` answer as it does without jit."""
        if self._real is not None:
            return type(self._real)
        if self._is_scalar:
            return self._tracer.dtype.type
        return np.ndarray if self._tracer._storage.is_numpy else usm_ndarray

    def __getattr__(self, name: str) -> Any:
        return _attribute(self, name)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(_hooks.call(_hooks.escaping, self), dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        return forward(ufunc if method == "__call__" else getattr(ufunc, method), *args, **kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if _hooks.current() is None and self.__class__ is not usm_ndarray:
            function = getattr(function, "_implementation", function)  # no second dispatch
        return forward(function, *args, **kwargs)


_set_tracer, _set_is_scalar, set_real = (
    getattr(ArrayStandIn, name).__set__ for name in ("_tracer", "_is_scalar", "_real")
)


def array_stand_in(
    tracer: Tracer | None, is_scalar: bool = False, real: Any = None
) -> ArrayStandIn:
    """Return a new stand-in. Assigning its attributes would assign the array's."""
    made = ArrayStandIn()
    _set_tracer(made, tracer)
    _set_is_scalar(made, is_scalar)
    set_real(made, real)
    return made


class ObjectStandIn(StandIn):
    """Any other object, in a function without source: see `_unhooked`."""

    __slots__ = ("real",)

    def __init__(self, real: Any) -> None:
        object.__setattr__(self, "real", real)

    def __getattribute__(self, name: str) -> Any:
        return type(unwrapped(self)) if name == "__class__" else _attribute(self, name)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return forward(unwrapped(self), *args, **kwargs)

    def __next__(self) -> Any:
        return forward(next, self)

    def __reversed__(self) -> Any:
        return forward(reversed, self)

    def __enter__(self) -> Any:
        return forward(getattr, self, "__enter__")()

    def __exit__(self, *error: Any) -> Any:
        return forward(getattr, self, "__exit__")(*error)


def unwrapped(x: Any) -> Any:
    """Return the object behind an ObjectStandIn, and anything else as it is."""
    return object.__getattribute__(x, "real") if type(x) is ObjectStandIn else x


def type_of(x: Any) -> type:
    """Return the type that something has, or stands in for."""
    return x.__class__ if type(x) in (ArrayStandIn, NumberStandIn, ObjectStandIn) else type(x)


class ArrayMethod:
    """A method of an array or of a stand-in, between its look-up and its call."""

    __slots__ = ("array", "name")

    def __init__(self, array: Any, name: str) -> None:
        self.array, self.name = array, name

    def __getattr__(self, name: str) -> Any:
        return forward(getattr, self, name)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return forward(self, *args, **kwargs)
