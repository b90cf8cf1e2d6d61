"""The table of reductions. A row is an identity and a way to combine two states.

A state is a tuple of values: one for a sum, a value and its index for argmin. Each element is
itself a state, so a partial result is reduced again just as the elements were.
"""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from dpx.caches import cached
from dpx.compiler import ir
from dpx.compiler.ops import Op, apply

State: TypeAlias = Sequence[ir.Expr]


@dataclass(frozen=True, repr=False)
class Reduction:
    """How to reduce or scan.

    Attributes
    ----------
    name
        An identifier that names kernels.
    identity
        Given the dtypes of a state, returns the numbers that `combine` leaves others alone with.
    combine
        Given the parts of two states in a row, returns the parts of one.
    rounds
        Whether rounding errors pile up, so that floats should be combined as a tree.
    in_order
        Whether elements must be taken one by one from the first. Otherwise `combine` is
        associative and commutative.
    extend
        A faster `combine`, if there is one, for a second state that lies after the first.
    """

    name: str
    identity: Callable[..., Sequence[Any]]
    combine: Callable[..., Any]
    rounds: bool = False
    in_order: bool = False
    extend: Callable[..., Any] | None = None

    def forwards(self) -> "Reduction":
        """Return the reduction for a walk that only goes forwards."""
        return replace(self, combine=self.extend) if self.extend else self

    def neutral(self, dtypes: Sequence[ir.DType]) -> list[Any]:
        """Return the identity as NumPy's scalars; -1 is all ones in an unsigned dtype."""
        pairs = zip(self.identity(*dtypes), dtypes, strict=True)
        return [np.array(number).astype(dtype)[()] for number, dtype in pairs]

    def start(self, dtypes: Sequence[ir.DType]) -> list[ir.Expr]:
        """Declare variables that hold the identity."""
        return [ir.var("total", number) for number in self.neutral(dtypes)]

    def join(self, a: State, b: State) -> list[ir.Expr]:
        """Return two states combined."""
        result = self.combine(*a, *b)
        parts = result if isinstance(result, tuple) else (result,)
        if len(parts) != len(a):
            raise TypeError(f"a reduction's combine returned {len(parts)} values, not {len(a)}")
        return [
            ir.let("t", ir.cast(ir.as_expr(x, like), like.dtype))
            for x, like in zip(parts, a, strict=True)
        ]

    def update(self, total: State, other: State) -> None:
        """Combine a state into the variables from `start`."""
        for variable, value in zip(total, self.join(total, other), strict=True):
            variable.set(value)

    def __call__(self, a: ir.Expr, b: ir.Expr) -> ir.Expr:
        """Be the formula that combines two states of one part."""
        return self.join([a], [b])[0]

    def __repr__(self) -> str:
        return self.name


def _extreme(dtype: ir.DType, sign: int) -> Any:
    """Return the greatest value of a dtype, or for a negative `sign` the least."""
    if dtype.kind == "b":
        return sign > 0
    if dtype.kind in "iu":
        return np.iinfo(dtype).max if sign > 0 else np.iinfo(dtype).min
    return complex(sign * math.inf, sign * math.inf) if dtype.kind == "c" else sign * math.inf


def _row(name: str, identity: Callable[[ir.DType], Any], rounds: bool = False) -> Reduction:
    return Reduction(name, lambda t: (identity(t),), functools.partial(apply, name), rounds)


def _nan_or(sign: int) -> Callable[[ir.DType], Any]:
    return lambda dtype: math.nan if dtype.kind in "fc" else _extreme(dtype, sign)


def _position(name: str, sign: int) -> Reduction:
    """Return argmin or argmax: a NaN beats any number, and the lower index wins a tie."""

    def combine(a: ir.Expr, i: ir.Expr, b: ir.Expr, j: ir.Expr) -> tuple[ir.Expr, ir.Expr]:
        better, tie = apply("less" if sign > 0 else "greater", b, a), a == b
        if a.dtype.kind in "fc":
            old, new = ir.let("nan", a != a), ir.let("nan", b != b)
            better, tie = better | (new & ~old), tie | (new & old)
        wins = ir.let("wins", better | (tie & (j < i)))
        return ir.select(wins, b, a), ir.select(wins, j, i)

    def extend(a: ir.Expr, i: ir.Expr, b: ir.Expr, j: ir.Expr) -> tuple[ir.Expr, ir.Expr]:
        holds = apply("less_equal" if sign > 0 else "greater_equal", a, b)  # false for a NaN
        if a.dtype.kind == "c":
            holds &= b == b
        wins = ir.let("wins", ~holds & (a == a) if a.dtype.kind in "fc" else ~holds)
        return ir.select(wins, b, a), ir.select(wins, j, i)

    # If no element beats the identity then all are equal, and the first is the answer.
    return Reduction(name, lambda value, _: (_extreme(value, sign), 0), combine, extend=extend)


# Keyed by the binary operation that they repeat.
REDUCTIONS = {
    row.name: row
    for row in (
        _row("add", lambda _: 0, rounds=True),
        _row("multiply", lambda _: 1),
        _row("minimum", lambda dtype: _extreme(dtype, 1)),
        _row("maximum", lambda dtype: _extreme(dtype, -1)),
        _row("fmin", _nan_or(1)),
        _row("fmax", _nan_or(-1)),
        _row("logical_and", lambda _: True),
        _row("logical_or", lambda _: False),
        _row("logical_xor", lambda _: False),
        _row("bitwise_and", lambda _: -1),
        _row("bitwise_or", lambda _: 0),
        _row("bitwise_xor", lambda _: 0),
        _row("logaddexp", lambda _: -math.inf, rounds=True),
        _row("logaddexp2", lambda _: -math.inf, rounds=True),
        _row("hypot", lambda _: 0, rounds=True),
        _row("gcd", lambda _: 0),
    )
}
ARGMIN = _position("argmin", 1)
ARGMAX = _position("argmax", -1)


@cached
def left_fold(op: Op) -> Reduction:
    """Return any binary operation repeated from the left. The state is (value, True)."""

    def combine(a: ir.Expr, begun: ir.Expr, b: ir.Expr, real: ir.Expr) -> tuple[ir.Expr, ir.Expr]:
        repeated = ir.select(begun, ir.cast(apply(op, a, b), a.dtype), b)
        return ir.select(real, repeated, a), begun | real

    return Reduction(op.label or "custom", lambda *_: (0, False), combine, in_order=True)
