"""C text that is written by doing arithmetic on it, as on ints."""

from collections.abc import Callable
from typing import Any

_QUALIFIERS = {"opencl": "static inline", "cuda": "__device__ inline", "sycl": "inline"}


def _operator(symbol: str, reflected: bool = False) -> Callable[["Text", Any], "Text"]:
    def apply(self: "Text", other: Any) -> "Text":
        if (symbol, other) in (("+", 0), ("*", 1)):
            return self
        operands = [f"({x})" if " " in str(x) else str(x) for x in (self, other)]
        return Text(f" {symbol} ".join(operands[::-1] if reflected else operands))

    return apply


class Text:
    """An integer expression. Its operands must not be negative, for C's division truncates."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text

    __add__, __radd__ = _operator("+"), _operator("+", True)
    __sub__, __rsub__ = _operator("-"), _operator("-", True)
    __mul__, __rmul__ = _operator("*"), _operator("*", True)
    __lshift__, __rlshift__ = _operator("<<"), _operator("<<", True)
    __floordiv__, __mod__ = _operator("/"), _operator("%")
    __rshift__, __and__ = _operator(">>"), _operator("&")
    __lt__, __ge__ = _operator("<"), _operator(">=")


def function(dialect: str, signature: str, *statements: str) -> str:
    """Return the definition of a device function."""
    if dialect not in _QUALIFIERS:
        raise ValueError(f"dialect must be one of {', '.join(_QUALIFIERS)}, not {dialect!r}")
    body = "".join(f"    {statement};\n" for statement in statements)
    return f"{_QUALIFIERS[dialect]} {signature}\n{{\n{body}}}\n"
