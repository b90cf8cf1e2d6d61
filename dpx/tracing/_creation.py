"""Lets a traced function make arrays with `np.zeros(n)` and its kin.

NumPy dispatches on array arguments, and these calls have none. So a traced function runs with
a view of its globals in which `np` sends them to dpx.tensor. NumPy itself is not changed.
"""

import dis
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from dpx import tensor
from dpx.engine.trace import Tracer, state
from dpx.tracing._tree import leaves


def _maker(name: str) -> Callable[..., Any]:
    """A new array, which the function will probably write into, is made in the trace."""

    def make(shape: Any, *args: Any, **kwargs: Any) -> Any:
        if state.trace is None:
            return getattr(np, name)(shape, *args, **kwargs)
        if isinstance(kwargs.pop("like", None), np.ndarray):
            return getattr(np, name)(shape, *args, **kwargs)
        values = args[: name == "full"]
        kwargs.update(zip(("dtype", "order"), args[len(values) :], strict=False))
        return getattr(tensor, name)(state.trace.static(shape), *values, **kwargs)

    return make


def _converter(name: str, **defaults: Any) -> Callable[..., Any]:
    """What is converted stays NumPy's own, unless there are traced arrays in it."""

    def convert(value: Any, dtype: Any = None, **kwargs: Any) -> Any:
        if any(isinstance(leaf, Tracer) for leaf in leaves(value)):
            return tensor.asarray(_stacked(value), dtype=dtype, **(defaults | kwargs))
        plain = value if state.trace is None else state.trace.static(value)
        return getattr(np, name)(plain, dtype, **kwargs)

    return convert


def _stacked(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tensor.stack([_stacked(item) for item in value])
    return value


_REPLACEMENTS: dict[str, Any] = {
    **{name: _maker(name) for name in ("empty", "zeros", "ones", "full")},
    "array": _converter("array", copy=True),
    "asarray": _converter("asarray"),
    "asanyarray": _converter("asanyarray"),
    "ascontiguousarray": _converter("ascontiguousarray", order="C"),
}


class _NumPy:
    def __getattr__(self, name: str) -> Any:
        return _REPLACEMENTS.get(name) or getattr(np, name)


_SUBSTITUTES = {id(np): _NumPy(), **{id(getattr(np, k)): v for k, v in _REPLACEMENTS.items()}}


class _Globals(dict[str, Any]):
    """Reads through to a module's globals. Its helper functions get the same view."""

    def __init__(self, real: dict[str, Any]) -> None:
        super().__init__({k: v for k, v in real.items() if k.startswith("__")})
        self._real = real

    def __missing__(self, name: str) -> Any:
        value = self._real[name]
        if isinstance(value, FunctionType) and value.__globals__ is self._real:
            return with_traced_creation(value)
        return _SUBSTITUTES.get(id(value), value)


def _assigns_globals(code: CodeType) -> bool:
    inner = (x for x in code.co_consts if isinstance(x, CodeType))
    writes = (dis.opmap["STORE_GLOBAL"], dis.opmap["DELETE_GLOBAL"])
    return any(op in writes for op in code.co_code[::2]) or any(map(_assigns_globals, inner))


def with_globals(function: FunctionType, namespace: dict[str, Any]) -> FunctionType:
    """Return a copy of a function that looks its globals up in `namespace`."""
    copy = FunctionType(
        function.__code__, namespace, function.__name__, function.__defaults__, function.__closure__
    )
    copy.__kwdefaults__, copy.__dict__ = function.__kwdefaults__, function.__dict__
    return copy


def with_traced_creation(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return the function to trace. One that assigns to globals must keep its real ones."""
    if not isinstance(function, FunctionType) or _assigns_globals(function.__code__):
        return function
    return with_globals(function, _Globals(function.__globals__))
