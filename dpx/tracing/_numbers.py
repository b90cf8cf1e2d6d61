"""The stand-in for a Python number that is passed to a jit function.

Arithmetic on it is recorded and redone on the host for each call, so a new value needs no new
trace. When Python itself asks for the value, the trace gains a guard: it is reused only for
calls in which that number comes out the same.
"""

import enum
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from dpx.compiler.graph import Host
from dpx.engine.trace import SCALAR_TYPES
from dpx.tracing._values import NUMBERS

_BINARY = "add sub mul truediv floordiv mod pow and or xor lshift rshift".split()
_OTHERS = "lt le gt ge eq ne neg pos abs invert".split()
_CONVERSIONS = "bool int index float hash str repr format round floor ceil trunc divmod rdivmod"
_NEVER_RAISE = {operator.neg, operator.lt, operator.le, operator.gt, operator.ge, operator.eq}
_SAFE_ON_FLOATS = {operator.add, operator.sub, operator.mul}
_OF_TYPE = ("dtype", "shape", "ndim", "size", "__class__")
_MAX_STEPS = 100_000  # of arithmetic that each replay redoes; past it, numbers are guarded


class Numbers:
    """The numbers of one call that a replay may be given others for.

    Attributes
    ----------
    arguments
        Their values in this call.
    pinned
        What the trace is specialised on, with the values that it must have.
    risky
        What a replay works out first, since an error in it has to be raised at the user's line.
    """

    def __init__(self) -> None:
        self.arguments: list[Any] = []
        self.pinned: dict[Host, Any] = {}
        self.risky: list[Host] = []
        self.is_open = True
        self._steps = 0

    def argument(self, value: Any) -> "NumberStandIn":
        """Return the stand-in for the next argument."""
        self.arguments.append(value)
        return NumberStandIn(Host(type(value), position=len(self.arguments) - 1), value, self)

    def host_of(self, x: Any) -> Host:
        """Return how a replay gets a number."""
        is_ours = type(x) is NumberStandIn and x.numbers is self
        return x.host if is_ours else Host.constant(value_of(x))

    def derive(self, function: Callable[..., Any], *args: Any) -> Any:
        """Return `function(*args)`, where any of the arguments may be a stand-in."""
        values = list(map(value_of, args))
        if not self.is_open:
            return function(*values)
        hosts = list(map(self.host_of, args))
        self._steps += 1
        value = None
        try:
            value = function(*values)
        finally:  # the function may catch an error, and take a path for these numbers alone
            is_followed = isinstance(value, SCALAR_TYPES) and self._steps <= _MAX_STEPS
            if not is_followed:
                self.pinned.update(zip(hosts, values, strict=True))
        if not is_followed:
            return value
        host = hosts[0].derive(function, type(value), *hosts[1:])
        if function in (operator.pow, pow):  # 2 ** -1 is a float, and (-1.0) ** 0.5 is complex
            self.pinned[host.derive(type, type)] = type(value)
        elif function not in _NEVER_RAISE and not (function in _SAFE_ON_FLOATS and _alike(hosts)):
            self.risky.append(host)
        return NumberStandIn(host, value, self)


def _alike(hosts: list[Host]) -> bool:
    """Tell whether no operand is an int that might be too large for the other's type."""
    varying = [x.type for x in hosts if not x.is_constant]
    return all(x.type is int for x in hosts) or not any(
        issubclass(x, int | np.integer) for x in varying
    )


class NumberStandIn:
    """A number whose `host` says how to compute it, and whose `value` is that of this call."""

    __slots__ = ("__weakref__", "host", "numbers", "value")

    def __init__(self, host: Host, value: Any, numbers: Numbers) -> None:
        self.host = host
        self.value = value
        self.numbers = numbers

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Makes `isinstance(x, float)` answer as it does without jit."""
        return type(self.value)

    def fixed(self) -> Any:
        """Return the value, and specialise the trace on it."""
        if self.numbers.is_open:
            self.numbers.pinned[self.host] = self.value
        return self.value

    def __complex__(self) -> complex:
        return complex(self.fixed())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self.fixed(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        if not all(isinstance(x, (*SCALAR_TYPES, np.ndarray)) for x in args):
            return NotImplemented
        if method == "__call__" and not kwargs and all(type(x) is not np.ndarray for x in args):
            return (
                self.numbers.derive(ufunc, *args) if all(map(is_number, args)) else NotImplemented
            )
        return getattr(ufunc, method)(*map(fixed, args), **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(f"{type(self.value).__name__!r} object has no attribute {name!r}")
        return self.attribute(name)

    def attribute(self, name: str) -> Any:
        """Return an attribute of the number, and never one of the stand-in."""
        of_type = name in _OF_TYPE or not hasattr(self.value, name)
        return getattr(self.value if of_type else self.fixed(), name)


def is_number(x: Any) -> bool:
    """Tell whether something is a number whose value a guard covers, or the stand-in for one."""
    kind = type(x)
    if kind in NUMBERS or kind is NumberStandIn or kind is bool:
        return True
    return issubclass(kind, enum.Enum) and issubclass(kind, SCALAR_TYPES)


def value_of(x: Any) -> Any:
    """Return a number as it is in this call."""
    return x.value if type(x) is NumberStandIn else x


def fixed(x: Any) -> Any:
    """Return a number as it is in this call, and specialise the trace on it."""
    return x.fixed() if type(x) is NumberStandIn else x


def _arithmetic(function: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    def method(self: NumberStandIn, *others: Any) -> Any:
        if not all(map(is_number, others)):
            return NotImplemented
        return self.numbers.derive(function, *((*others, self) if reflected else (self, *others)))

    return method


def _conversion(name: str) -> Callable[..., Any]:
    def method(self: NumberStandIn, *args: Any) -> Any:
        if name == "__index__":
            return operator.index(self.fixed())
        return getattr(self.fixed(), name)(*map(fixed, args))

    return method


for _name in _BINARY + _OTHERS:
    _function = getattr(operator, f"__{_name}__")
    setattr(NumberStandIn, f"__{_name}__", _arithmetic(_function))
    if _name in _BINARY:
        setattr(NumberStandIn, f"__r{_name}__", _arithmetic(_function, reflected=True))
for _name in _CONVERSIONS.split():
    setattr(NumberStandIn, f"__{_name}__", _conversion(f"__{_name}__"))
