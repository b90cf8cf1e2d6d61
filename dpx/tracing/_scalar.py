"""The stand-in for a Python number that is passed to a jit function.

Arithmetic on it is recorded and redone on the host for each call, so a new value needs no new
trace. When Python itself asks for the value, the trace gains a guard: it is reused only for
calls in which that number comes out the same.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from dpx.compiler.graph import Host
from dpx.engine.trace import SCALAR_TYPES, Tracer, current

Guards: TypeAlias = dict[Host, Any]

_BINARY = "add sub mul truediv floordiv mod pow and or xor lshift rshift".split()
_OTHERS = "lt le gt ge eq ne neg pos abs invert".split()
_CONVERSIONS = "bool int index float hash str repr format round floor ceil trunc divmod rdivmod"


class TracedScalar:
    """A number whose `host` says how to compute it, and whose `value` is that of this call."""

    __slots__ = ("guards", "host", "value")

    def __init__(self, host: Host, value: Any, guards: Guards) -> None:
        self.host = host
        self.value = value
        self.guards = guards

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Makes `isinstance(x, float)` answer as it does without jit."""
        return type(self.value)

    def fixed(self) -> Any:
        """Return the value, and specialise the trace on it."""
        self.guards[self.host] = self.value
        return self.value

    def derive(self, function: Callable[..., Any], *args: Any) -> "TracedScalar":
        """Return `function(*args)`, where any of the arguments may be traced."""
        pairs = [(x.host, x.value) if is_traced(x) else (Host.constant(x), x) for x in args]
        hosts, values = zip(*pairs, strict=True)
        try:
            value = function(*values)
        except Exception:  # the function may catch it, and take a path for these numbers alone
            self.guards.update(pairs)
            raise
        host = hosts[0].derive(function, type(value), *hosts[1:])
        if function is operator.pow:  # 2 ** -1 is a float, and (-1.0) ** 0.5 is complex
            self.guards[host.derive(type, type)] = type(value)
        return TracedScalar(host, value, self.guards)

    def __complex__(self) -> complex:
        return complex(self.fixed())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self.fixed(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        if any(isinstance(x, Tracer) for x in (*args, *kwargs.get("out", ()))):
            return NotImplemented
        if method == "__call__" and not kwargs and ufunc.nout == 1:
            if all(isinstance(x, SCALAR_TYPES) for x in args):
                return self.derive(ufunc, *args)
            return ufunc(*(x if is_traced(x) else _as_traced(x) for x in args))
        return getattr(ufunc, method)(*(x.fixed() if is_traced(x) else x for x in args), **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self.value, name):
            raise AttributeError(f"{type(self.value).__name__!r} object has no attribute {name!r}")
        of_type = name in ("dtype", "shape", "ndim", "size")
        return getattr(self.value if of_type else self.fixed(), name)


def is_traced(value: Any) -> bool:
    """Tell a stand-in from the number that it passes for."""
    return type(value) is TracedScalar


def _as_traced(value: Any) -> Any:
    return value if isinstance(value, SCALAR_TYPES) else current().operand(value)


def _arithmetic(function: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    def method(self: TracedScalar, *others: Any) -> Any:
        if not all(isinstance(other, SCALAR_TYPES) for other in others):
            return NotImplemented
        return self.derive(function, *((*others, self) if reflected else (self, *others)))

    return method


def _conversion(name: str) -> Callable[..., Any]:
    def method(self: TracedScalar, *args: Any) -> Any:
        if name == "__index__":
            return operator.index(self.fixed())
        return getattr(self.fixed(), name)(*(x.fixed() if is_traced(x) else x for x in args))

    return method


for _name in _BINARY + _OTHERS:
    _function = getattr(operator, f"__{_name}__")
    setattr(TracedScalar, f"__{_name}__", _arithmetic(_function))
    if _name in _BINARY:
        setattr(TracedScalar, f"__r{_name}__", _arithmetic(_function, reflected=True))
for _name in _CONVERSIONS.split():
    setattr(TracedScalar, f"__{_name}__", _conversion(f"__{_name}__"))
