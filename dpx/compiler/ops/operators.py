"""Python's operators, for the front ends whose values are expressions over the op table."""

from collections.abc import Callable
from typing import Any


def _forward(name: str) -> Callable[..., Any]:
    return lambda self, *others: self._apply(name, self, *others)


def _both(name: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return _forward(name), lambda self, other: self._apply(name, other, self)


class Operators:
    """Sends each operator to `_apply`, with the name of its row. Hashing stays by identity."""

    __slots__ = ()

    @staticmethod
    def _apply(name: str, *operands: Any) -> Any:
        raise NotImplementedError

    __add__, __radd__ = _both("add")
    __sub__, __rsub__ = _both("subtract")
    __mul__, __rmul__ = _both("multiply")
    __truediv__, __rtruediv__ = _both("divide")
    __floordiv__, __rfloordiv__ = _both("floor_divide")
    __mod__, __rmod__ = _both("remainder")
    __pow__, __rpow__ = _both("pow")
    __and__, __rand__ = _both("bitwise_and")
    __or__, __ror__ = _both("bitwise_or")
    __xor__, __rxor__ = _both("bitwise_xor")
    __lshift__, __rlshift__ = _both("bitwise_left_shift")
    __rshift__, __rrshift__ = _both("bitwise_right_shift")
    __lt__, __le__ = _forward("less"), _forward("less_equal")
    __gt__, __ge__ = _forward("greater"), _forward("greater_equal")
    __eq__, __ne__ = _forward("equal"), _forward("not_equal")
    __neg__, __pos__ = _forward("negative"), _forward("positive")
    __abs__, __invert__ = _forward("abs"), _forward("bitwise_invert")
    __hash__ = object.__hash__
