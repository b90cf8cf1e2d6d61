"""What a variable may hold, as far as staging knows, and the constants among that."""

import math
from typing import Any, NamedTuple

import numpy as np

from dpx.compiler import ir
from dpx.compiler.loops.linear import Linear, Symbol, limits
from dpx.compiler.loops.statements import (
    Computed,
    Fixed,
    converted,
)
from dpx.compiler.ops.row import without_fp64
from dpx.tracing.loops.values import (
    UNBOUND,
    Axis,
    Kind,
    Unsupported,
)

VARYING = Linear.of(Symbol("varying"))  # in a form, an extent that is stored with the array


class Changes(Unsupported):
    """A variable has values that one slot cannot hold."""


class VariableForm(NamedTuple):
    """All that a variable may hold at some point.

    Attributes
    ----------
    dtypes, constants
        What its numbers are computed in, and those that are known, each with its dtype.
    low, high
        The range of its integers.
    axes, order
        Those of an array.
    items
        The forms in a tuple.
    """

    kinds: frozenset[Kind] = frozenset()
    dtypes: frozenset[ir.DType] = frozenset()
    constants: frozenset[tuple[Any, ir.DType]] = frozenset()
    low: float = math.inf
    high: float = -math.inf
    axes: tuple[Axis, ...] | None = None
    order: tuple[int, ...] = ()
    items: tuple["VariableForm", ...] | None = None

    @property
    def is_scalar(self) -> bool:
        """Whether it is neither an array nor a tuple."""
        return self.axes is None and self.items is None

    @property
    def is_unbound(self) -> bool:
        """Whether it has no value at all."""
        return self.is_scalar and all(x.type is type(UNBOUND) for x in self.kinds)

    def dtype(self, fp64: bool) -> ir.DType:
        """Return the narrowest dtype for all its numbers."""
        own = {x.dtype for x in self.kinds if x.has_value}
        wide = np.result_type(ir.bool_, *(self.dtypes if len(own) > 1 and self.dtypes else own))
        for value, dtype in self.constants:
            wide = wide if _is_exact(value, wide) else np.promote_types(wide, dtype)
        return wide if fp64 else without_fp64(wide)

    def joined(self, other: "VariableForm") -> "VariableForm":
        """Return the form that covers two."""
        if self.items is not None or other.items is not None:
            count = len(self.items or other.items or ())
            mine, theirs = ((x,) * count if x.is_unbound else x.items for x in (self, other))
            if mine is None or theirs is None or len(mine) != len(theirs):
                raise Changes("has a variable that is a tuple of one length only at times")
            return VariableForm(items=tuple(map(VariableForm.joined, mine, theirs)))
        arrays = [x for x in (self, other) if x.axes is not None]
        kinds = self.kinds | other.kinds
        if arrays:
            first, last = arrays[0], arrays[-1]
            orders = {
                x.order if x.axes is not None else None
                for x in (self, other)
                if x.dtypes or x.constants
            }
            if len(orders) > 1 or len({x[:2] for x in kinds if x.has_value}) > 1:
                raise Changes("has an array whose type, shape or order changes")
            axes = tuple(map(_covering_axis, first.axes or (), last.axes or ()))
            return first._replace(kinds=kinds, axes=axes)
        bounds = min(self.low, other.low), max(self.high, other.high)
        return VariableForm(
            kinds, self.dtypes | other.dtypes, self.constants | other.constants, *bounds
        )


def _covering_axis(a: Axis, b: Axis) -> Axis:
    if a != b and VARYING not in (a.extent, b.extent):
        raise Changes("has an array whose type, shape or order changes")
    return a if a == b else Axis(VARYING, max(a.bound, b.bound))


def _is_exact(value: Any, dtype: ir.DType) -> bool:
    if value != value:
        return dtype.kind in "fc"
    if dtype.kind in "biu":
        return isinstance(value, int) and limits(dtype)[0] <= value <= limits(dtype)[1]
    if isinstance(value, complex) and dtype.kind != "c":
        return False
    with np.errstate(all="ignore"):
        return bool(dtype.type(value).item() == value)


def constant_of(term: Computed) -> Any:
    """Return the Python number that a term always is, or None."""
    if isinstance(term, Fixed):
        value = np.array(term.value).item()
        return value if value == value else math.nan  # the one NaN that a set can find again
    return term.constant if isinstance(term, Linear) and not term.terms else None


def cast(term: Computed, dtype: ir.DType) -> Computed:
    """Return a term in another dtype."""
    if (value := constant_of(term)) is not None and _is_exact(value, dtype):
        return Linear(int(value)) if dtype == ir.int64 else Fixed(dtype.type(value), dtype)
    return converted(term, dtype)
