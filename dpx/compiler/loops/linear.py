"""Integers as sums of symbols, and what follows from inequalities between them."""

import itertools
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from dpx.compiler import ir

_numbers = itertools.count()
_MOST_ROWS = 200  # past this many inequalities, elimination gives up and proves nothing


class Symbol:
    """A number that is assigned once: a loop's index, an argument, or the result of a `Define`.

    Attributes
    ----------
    low, high
        The range of an integer.
    typical
        A guess at its value, which only estimates of cost use.
    facts
        Sums that are not negative wherever it exists.
    cases
        Sums of which it equals one, if it is a minimum or the like.
    if_true, if_false
        For a condition, the sums that are not negative when it holds, and when it does not.
    """

    def __init__(self, hint: str, dtype: ir.DType = ir.int64, *bounds: int) -> None:
        self.hint, self.dtype, self.number = hint, dtype, next(_numbers)
        self.low, self.high = bounds or limits(dtype)
        self.typical: float = min(max(self.low, 32), self.high)
        self.facts: Sequence[Linear] = ()
        self.cases: Sequence[Linear] = ()
        self.if_true: Sequence[Linear] = ()
        self.if_false: Sequence[Linear] = ()

    def __repr__(self) -> str:
        return f"{self.hint}{self.number}"


def limits(dtype: ir.DType) -> tuple[int, int]:
    """Return the least and the greatest integer of a dtype; any other counts as a bool."""
    return (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)) if dtype.kind in "iu" else (0, 1)


class Linear:
    """A constant plus multiples of integer symbols, computed in int64."""

    __slots__ = ("constant", "terms")
    dtype = ir.int64

    def __init__(self, constant: int = 0, terms: Mapping[Symbol, int] | None = None) -> None:
        self.constant, self.terms = constant, terms or {}

    @classmethod
    def of(cls, x: "Linear | Symbol | int") -> "Linear":
        """Return a number or a symbol as a sum."""
        if isinstance(x, Linear):
            return x
        return cls(0, {x: 1}) if isinstance(x, Symbol) else cls(x)

    def __add__(self, other: "Linear | Symbol | int") -> "Linear":
        other = Linear.of(other)
        terms = dict(self.terms)
        for symbol, factor in other.terms.items():
            if total := terms.pop(symbol, 0) + factor:
                terms[symbol] = total
        return Linear(self.constant + other.constant, terms)

    def __mul__(self, factor: int) -> "Linear":
        terms = {symbol: own * factor for symbol, own in self.terms.items() if factor}
        return Linear(self.constant * factor, terms)

    def __neg__(self) -> "Linear":
        return self * -1

    def __sub__(self, other: "Linear | Symbol | int") -> "Linear":
        return self + -Linear.of(other)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, int):
            return not self.terms and self.constant == other
        return (
            isinstance(other, Linear)
            and self.constant == other.constant
            and self.terms == other.terms
        )

    def __hash__(self) -> int:
        return hash((self.constant, frozenset(self.terms.items())))

    def __repr__(self) -> str:
        return " + ".join([*(f"{k}*{x}" for x, k in self.terms.items()), str(self.constant)])

    @property
    def low(self) -> int:
        """A bound from below, by the range of each symbol alone."""
        return self.constant + sum(k * (x.low if k > 0 else x.high) for x, k in self.terms.items())

    @property
    def high(self) -> int:
        """A bound from above, likewise."""
        return self.constant + sum(k * (x.high if k > 0 else x.low) for x, k in self.terms.items())

    @property
    def typical(self) -> float:
        """A guess at its value."""
        return self.constant + sum(k * x.typical for x, k in self.terms.items())

    def substituted(self, values: Mapping[Symbol, "Linear"]) -> "Linear":
        """Return it with sums in place of some symbols."""
        if values.keys().isdisjoint(self.terms):
            return self
        kept = Linear(self.constant, {x: k for x, k in self.terms.items() if x not in values})
        return sum((values[x] * k for x, k in self.terms.items() if x in values), kept)


# An inequality: the factor of each unknown and a constant, whose total is not negative.
Inequality: TypeAlias = tuple[dict[Hashable, int], int]


def with_their_facts(sums: Iterable[Linear]) -> list[Linear]:
    """Return what is known of the symbols in some sums, and of those that this mentions."""
    found: list[Linear] = []
    pending, seen = [x for linear in sums for x in linear.terms], set()
    while pending:
        if (symbol := pending.pop()) not in seen:
            seen.add(symbol)
            own = Linear.of(symbol)
            found += (own - symbol.low, -own + symbol.high, *symbol.facts)
            pending += (x for fact in symbol.facts for x in fact.terms)
    return found


def is_never_negative(x: Linear, known: Sequence[Linear] = (), depth: int = 2) -> bool:
    """Tell whether `x >= 0` can be shown, where the sums `known` are not negative."""
    if x.low >= 0 or x.high < 0:
        return x.low >= 0
    rows = [-x - 1, *known, *with_their_facts([x, *known])]
    if is_impossible([(dict(row.terms), row.constant) for row in rows]):  # type: ignore[arg-type]
        return True
    symbol = next((symbol for symbol in x.terms if symbol.cases and depth), None)
    return symbol is not None and all(
        is_never_negative(x.substituted({symbol: case}), known, depth - 1) for case in symbol.cases
    )


def is_impossible(rows: list[Inequality]) -> bool:
    """Tell whether no integers can satisfy some inequalities, by Fourier-Motzkin elimination."""
    while True:
        tightest: dict[frozenset[tuple[Hashable, int]], Inequality] = {}
        for factors, constant in rows:
            if not factors:
                if constant < 0:
                    return True
                continue
            if (divisor := math.gcd(*factors.values())) > 1:  # rounding down is exact on integers
                factors = {x: k // divisor for x, k in factors.items()}
                constant //= divisor
            key = frozenset(factors.items())
            if key not in tightest or constant < tightest[key][1]:
                tightest[key] = factors, constant
        if not tightest or len(tightest) > _MOST_ROWS:
            return False
        rows = _without_one_unknown(list(tightest.values()))


def _without_one_unknown(rows: list[Inequality]) -> list[Inequality]:
    bounds: dict[Hashable, tuple[list[Inequality], list[Inequality]]] = {}
    for row in rows:
        for unknown, factor in row[0].items():
            bounds.setdefault(unknown, ([], []))[factor < 0].append(row)

    def growth(unknown: Hashable) -> tuple[bool, int]:
        below, above = bounds[unknown]
        is_inexact = all(any(abs(row[0][unknown]) > 1 for row in side) for side in (below, above))
        return is_inexact, len(below) * len(above) - len(below) - len(above)

    chosen = min(bounds, key=growth)
    result = [row for row in rows if chosen not in row[0]]
    for (a, a_constant), (b, b_constant) in itertools.product(*bounds[chosen]):
        p, q = -b[chosen], a[chosen]
        factors = {x: k for x in a | b if (k := p * a.get(x, 0) + q * b.get(x, 0))}
        result.append((factors, p * a_constant + q * b_constant))
    return result
