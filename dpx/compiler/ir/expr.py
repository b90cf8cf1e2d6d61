"""Typed expressions of the kernel IR.

Operators mean what they mean in C: `//` and `%` truncate, and signed overflow is undefined.
NumPy's meanings are in the op table. A Python number takes the type of the other operand, so
a float32 expression never holds a double. `&`, `|` and `~` are logical on bool, and `&` and
`|` then short-circuit. float16 is held in a float32 register and rounded after each operation.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np

from dpx.compiler.ir import types
from dpx.compiler.ir.scope import emit
from dpx.compiler.ir.types import DType, Pointer

Operand: TypeAlias = "Expr | complex | np.generic"
_Method: TypeAlias = "Callable[[Expr, Operand], Expr]"

_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_FOLDS = {"+": operator.add, "-": operator.sub, "*": operator.mul}


def _forward(symbol: str) -> _Method:
    return lambda self, other: binary(symbol, self, other)


def _reflected(symbol: str) -> _Method:
    return lambda self, other: binary(symbol, other, self)


class Expr:
    """A value in a kernel. Like C text, it is evaluated where it is used; `let` fixes it.

    Attributes
    ----------
    dtype
        The type of the value, of a vector's lanes, or of what a pointer points to.
    lanes
        More than 1 for a vector.
    pointer
        The pointer type, or None for a number.
    length
        How many operations and operands its text has.
    """

    __slots__ = ("args", "detail", "dtype", "kind", "lanes", "length", "pointer")
    __array_ufunc__ = None

    def __init__(
        self,
        kind: str,
        dtype: DType,
        *args: "Expr",
        detail: Any = None,
        lanes: int = 1,
        pointer: Pointer | None = None,
    ) -> None:
        self.kind = kind
        self.dtype = dtype
        self.args = args
        self.detail = detail
        self.lanes = lanes
        self.pointer = pointer
        self.length: int = 1 + sum([arg.length for arg in args])

    __add__, __radd__ = _forward("+"), _reflected("+")
    __sub__, __rsub__ = _forward("-"), _reflected("-")
    __mul__, __rmul__ = _forward("*"), _reflected("*")
    __truediv__, __rtruediv__ = _forward("/"), _reflected("/")
    __floordiv__, __rfloordiv__ = _forward("//"), _reflected("//")
    __mod__, __rmod__ = _forward("%"), _reflected("%")
    __and__, __rand__ = _forward("&"), _reflected("&")
    __or__, __ror__ = _forward("|"), _reflected("|")
    __xor__, __rxor__ = _forward("^"), _reflected("^")
    __lshift__, __rlshift__ = _forward("<<"), _reflected("<<")
    __rshift__, __rrshift__ = _forward(">>"), _reflected(">>")
    __lt__, __le__ = _forward("<"), _forward("<=")
    __gt__, __ge__ = _forward(">"), _forward(">=")
    __hash__ = object.__hash__

    def __eq__(self, other: Operand) -> "Expr":  # type: ignore[override]
        return binary("==", self, other)

    def __ne__(self, other: Operand) -> "Expr":  # type: ignore[override]
        return binary("!=", self, other)

    def __neg__(self) -> "Expr":
        if self.dtype.kind == "c":
            return make_complex(-self.real, -self.imag)
        return Expr("unary", self.dtype, self, detail="-", lanes=self.lanes)

    def __invert__(self) -> "Expr":
        symbol = "!" if self.dtype.kind == "b" else "~"
        return Expr("unary", self.dtype, self, detail=symbol, lanes=self.lanes)

    def __bool__(self) -> bool:
        raise TypeError(
            "a kernel value has no truth value while the kernel is built; "
            "use select(condition, a, b), and & | ~ in place of and, or, not"
        )

    __iter__ = None

    def __getitem__(self, index: Operand) -> "Expr":
        """Load through a pointer, or read a vector's lane."""
        if self.pointer is not None:
            return Expr("load", self.dtype, self, as_expr(index))
        if not isinstance(index, int) or not 0 <= index < self.lanes or self.lanes == 1:
            raise TypeError("only a pointer, or a vector by a constant lane, can be indexed")
        return Expr("lane", self.dtype, self, detail=index)

    def __setitem__(self, index: Operand, value: Operand) -> None:
        """Store through a pointer; a vector is stored to consecutive elements."""
        if self.pointer is None or not self.pointer.writable:
            raise TypeError("only a writable pointer can be stored through")
        emit("store", self, as_expr(index), cast(value, self.dtype))

    def set(self, value: Operand) -> None:
        """Assign to a variable made by `var`."""
        if self.kind != "variable":
            raise TypeError("only a variable made by var() can be assigned")
        if not (isinstance(value, Expr) and value.pointer):
            value = splat(cast(value, self.dtype), self.lanes)
        emit("assign", self, value)

    @property
    def real(self) -> "Expr":
        """The real part."""
        return self._part(0) if self.dtype.kind == "c" else self

    @property
    def imag(self) -> "Expr":
        """The imaginary part."""
        return self._part(1) if self.dtype.kind == "c" else const(0, self.dtype)

    def _part(self, which: int) -> "Expr":
        if self.kind == "complex":
            return self.args[which]
        return Expr("part", types.real_of(self.dtype), self, detail=which)


def subexpressions(roots: Iterable[Expr]) -> list[Expr]:
    """Return every part of some expressions once, operands before their users."""
    found: dict[Expr, None] = {}
    pending = [(root, False) for root in roots]
    while pending:
        value, is_ready = pending.pop()
        if is_ready:
            found[value] = None
        elif value not in found:
            pending += [(value, True), *((arg, False) for arg in value.args[::-1])]
    return list(found)


def const(value: Any, dtype: DType) -> Expr:
    """Return a literal. An integer wraps into the dtype, so -1 gives all ones."""
    if dtype.kind == "c":
        number, part = complex(value), types.real_of(dtype)
        return make_complex(const(number.real, part), const(number.imag, part))
    if dtype.kind in "iu":
        low = int(np.iinfo(dtype).min)
        value = (int(value) - low) % (1 << 8 * dtype.itemsize) + low
    with np.errstate(over="ignore"):
        return Expr("const", dtype, detail=dtype.type(value).item())


def as_expr(value: Operand, like: Expr | None = None) -> Expr:
    """Return an expression; a Python number takes the type of `like` if its kind fits."""
    if isinstance(value, Expr):
        return value
    if isinstance(value, np.generic):
        return const(value, value.dtype)
    kind = like.dtype.kind if like is not None and like.pointer is None else "b"
    if isinstance(value, bool):
        fits, own = "biufc", types.bool_
    elif isinstance(value, int):
        fits, own = "iufc", types.int32 if abs(value) < 2**31 else types.int64
    elif isinstance(value, float):
        fits, own = "fc", types.float32
    elif isinstance(value, complex):
        fits, own = "c", types.complex_of(like.dtype) if like is not None else types.complex64
    else:
        raise TypeError(f"a {type(value).__name__} cannot be used as a value in a kernel")
    return const(value, like.dtype if like is not None and kind in fits else own)


def cast(value: Operand, dtype: DType) -> Expr:
    """Convert as NumPy's `astype` does; a vector is converted lane by lane."""
    if not isinstance(value, Expr):
        return const(value, dtype)
    if value.dtype == dtype:
        return value
    if dtype.kind == "c":
        part = types.real_of(dtype)
        return make_complex(cast(value.real, part), cast(value.imag, part))
    if dtype.kind == "b":
        return value != 0
    if value.dtype.kind == "c":
        return cast(value.real, dtype)
    if value.kind == "const" and (dtype.kind == "f" or value.dtype.kind != "f"):
        return const(value.detail, dtype)
    # C leaves a float beyond a small or unsigned type undefined; NumPy's result wraps.
    if value.dtype.kind == "f" and dtype == types.uint64:
        wrapped = cast(cast(value, types.int64), dtype)
        return select(value < 0, wrapped, Expr("cast", dtype, value, lanes=value.lanes))
    if value.dtype.kind == "f" and dtype.kind in "iu" and dtype not in (types.int32, types.int64):
        value = cast(value, types.int64 if dtype == types.uint32 else types.int32)
    return Expr("cast", dtype, value, lanes=value.lanes)


def bitcast(value: Expr, dtype: DType) -> Expr:
    """Read a value's bits as a real dtype of the same size, or retype a pointer."""
    if value.pointer is not None:
        pointer = Pointer(dtype, value.pointer.space, value.pointer.writable)
        return Expr("retype", dtype, value, pointer=pointer)
    if value.dtype.itemsize != dtype.itemsize or "c" in (dtype.kind, value.dtype.kind):
        raise TypeError(f"cannot read the bits of {value.dtype} as {dtype}")
    if {value.dtype.kind, dtype.kind} <= set("biu") or value.dtype == dtype:
        return cast(value, dtype)
    return Expr("bitcast", dtype, value, lanes=value.lanes)


def make_complex(real: Operand, imag: Operand) -> Expr:
    """Return the complex number with these parts."""
    parts = unify(real, imag)
    dtype = types.complex_of(parts[0].dtype)
    return Expr("complex", dtype, *(cast(part, types.real_of(dtype)) for part in parts))


def vector(*lanes: Operand) -> Expr:
    """Return a vector of 2, 4, 8 or 16 values, of any dtype but float16 and complex."""
    values = unify(*lanes)
    return Expr("vector", values[0].dtype, *values, lanes=len(values))


def splat(value: Expr, lanes: int) -> Expr:
    """Return a vector with `value` in every lane. Only OpenCL C has vector arithmetic."""
    return value if value.lanes == lanes else Expr("vector", value.dtype, value, lanes=lanes)


def load(pointer: Expr, index: Operand, lanes: int) -> Expr:
    """Load consecutive elements as a vector. A GPU needs them aligned to its size."""
    return Expr("load", pointer.dtype, pointer, as_expr(index), lanes=lanes)


def unify(*operands: Operand) -> list[Expr]:
    """Convert operands to their common type and number of lanes."""
    like = next((x for x in operands if isinstance(x, Expr)), None)
    values = [as_expr(x, like) for x in operands]
    dtype, lanes = values[0].dtype, max(x.lanes for x in values)
    for value in values:
        dtype = types.common_type(dtype, value.dtype)
    return [splat(cast(x, dtype), lanes) for x in values]


def select(condition: Operand, if_true: Operand, if_false: Operand) -> Expr:
    """Return `condition ? if_true : if_false`; only the chosen side is evaluated."""
    condition = cast(condition, types.bool_)
    a, b = unify(if_true, if_false)
    if condition.kind == "const":
        return a if condition.detail else b
    return Expr("select", a.dtype, condition, a, b, lanes=a.lanes)


def binary(symbol: str, left: Operand, right: Operand) -> Expr:
    """Apply a C operator."""
    if isinstance(left, Expr) and left.pointer is not None:
        offset = as_expr(right)
        if _is(offset, 0):
            return left
        return Expr("binary", left.dtype, left, offset, detail=symbol, pointer=left.pointer)
    if symbol in ("<<", ">>") and isinstance(left, Expr):
        right = cast(right, left.dtype)
    a, b = unify(left, right)
    dtype = a.dtype
    if dtype.kind == "c":
        return _complex_binary(symbol, a, b)
    if symbol in _COMPARISONS:
        return Expr("binary", types.bool_, a, b, detail=symbol, lanes=a.lanes)
    if symbol == "/" and dtype.kind != "f":
        raise TypeError(f"/ needs floating-point operands, not {dtype}; cast them, or use //")
    if dtype.kind == "f" and symbol not in "+-*/":
        raise TypeError(f"{symbol} needs integer operands, not {dtype}")
    if dtype == types.float16:
        return cast(binary(symbol, cast(a, types.float32), cast(b, types.float32)), dtype)
    if dtype.kind != "f" and (simpler := _simplify(symbol, a, b)) is not None:
        return simpler
    if dtype.kind == "b":
        symbol = {"&": "&&", "|": "||", "^": "!="}.get(symbol, symbol)
    return Expr("binary", dtype, a, b, detail="/" if symbol == "//" else symbol, lanes=a.lanes)


def _is(value: Expr, number: int) -> bool:
    return value.kind == "const" and value.detail == number


def _simplify(symbol: str, a: Expr, b: Expr) -> Expr | None:
    """Drop the integer identities that generic index arithmetic leaves behind."""
    if a.kind == b.kind == "const" and symbol in _FOLDS:
        return const(_FOLDS[symbol](a.detail, b.detail), a.dtype)
    if symbol == "&" and a.dtype.kind == "b":
        symbol = "*"
    if _is(b, 0) and symbol in ("+", "-", "|", "^", "<<", ">>"):
        return a
    if (_is(b, 1) and symbol in ("*", "//")) or (_is(a, 0) and symbol == "*"):
        return a
    if (_is(a, 0) and symbol in "+|^") or (symbol == "*" and (_is(a, 1) or _is(b, 0))):
        return b
    return const(0, a.dtype) if symbol == "%" and _is(b, 1) else None


def _complex_binary(symbol: str, a: Expr, b: Expr) -> Expr:
    if symbol in "+-":
        return make_complex(binary(symbol, a.real, b.real), binary(symbol, a.imag, b.imag))
    if symbol == "*":
        return make_complex(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)
    if symbol == "==":
        return (a.real == b.real) & (a.imag == b.imag)
    if symbol == "!=":
        return (a.real != b.real) | (a.imag != b.imag)
    raise TypeError(f"{symbol} is not an operator on complex values; use the op table's function")
