"""Reductions: sums, products, extremes and their positions, truth, and any binary function."""

import operator
from collections.abc import Callable
from typing import Any

from dpx.compiler import ir
from dpx.compiler.graph import Host
from dpx.compiler.ops import TABLE, Op
from dpx.compiler.reductions import ARGMAX, ARGMIN, Reduction
from dpx.compiler.strides import dense_strides, replaced
from dpx.engine.dispatch import traced
from dpx.engine.primitives import cast, check, index, scalar
from dpx.engine.trace import Tracer
from dpx.tensor import _elementwise
from dpx.tensor._joining import concat
from dpx.tensor._reduce_and_scan import (
    axes_of,
    broadcast,
    count,
    deliver_reduced,
    folded,
    in_order,
    loop_dtype,
    row_of,
    total,
    widened,
)
from dpx.tensor._views import section

__all__ = [
    *("all", "amax", "amin", "any", "argmax", "argmin", "count_nonzero", "max", "min"),
    *("nanargmax", "nanargmin", "nanmax", "nanmin", "nanprod", "nansum", "prod", "sum"),
]

Function = Callable[..., Any]

_PARAMETERS = """

Parameters
----------
axis
    An axis, a tuple of axes, or None for all.
out
    The array to write to and return.
keepdims
    Whether the reduced axes stay, with extent 1.
"""
_WHERE = "where\n    A bool array that says which elements count.\n"
_INITIAL = "initial\n    A number that counts as one more element.\n"
_DTYPE = "dtype\n    The dtype to compute in. By default, integers and bool widen to 64 bits.\n"


def published(function: Function, name: str, doc: str) -> Function:
    """Return a closure with NumPy's parameters for a reduction as a function of dpx.tensor."""
    function.__name__ = function.__qualname__ = name
    function.__module__, function.__doc__ = "dpx.tensor", doc
    return traced("a", "where", weak=("initial", "mean"))(function)


def without_nan(x: Tracer, number: float) -> Tracer:
    """Return `x` with a number in the place of each NaN."""
    if x.dtype.kind not in "fc":
        return x
    return _elementwise.where(_elementwise.isnan(x), number, x)


def binary_row(function: Any) -> Op:
    """Return the op table's row behind an elementwise function of two operands."""
    op = getattr(function, "_op", None)
    if not isinstance(op, Op) or op.arity != 2:
        raise TypeError(f"expected an elementwise function of two operands, and got {function!r}")
    return op


def check_exponents(op: Op, x: Tracer, axis: int) -> None:
    """Refuse a negative power of an integer, as `pow` does, when it is repeated along an axis."""
    if op is TABLE["pow"] and x.dtype.kind == "i" and x.shape[axis] > 1:
        negative = any(_elementwise.less(section(x, axis, 1, x.shape[axis]), 0))
        check(negative, ValueError, "integers to negative integer powers are not allowed")


def _repeat(
    op: Op,
    x: Tracer,
    axis: Any,
    dtype: Any,
    out: Tracer | None,
    keepdims: bool,
    initial: Tracer | Host | None,
    where: Tracer | None,
) -> Tracer:
    axes = axes_of(x, axis)
    dtype = loop_dtype(op, x, dtype, out)
    if row_of(op) is not None:
        return deliver_reduced(total(op, x, axes, dtype, initial, where), axes, keepdims, out)
    if len(axes) > 1:
        raise ValueError(f"{op.name} is not reorderable, so it reduces one axis, not {len(axes)}")
    if initial is None and (where is not None or not count(x, axes)):
        raise ValueError(f"{op.name} has no identity, so where= or an empty axis needs initial=")
    reduction, state = in_order(op, cast(x, dtype), where)
    if initial is not None:
        if not axes:  # each element is a row of its own
            state = [part._view((*x.shape, 1), (*part.strides, 0)) for part in state]
        along = axes[0] if axes else x.ndim
        shape = replaced(state[0].shape, along, 1)
        pairs = zip((cast(initial, dtype), scalar(True)), state, strict=True)
        state = [concat([broadcast(first, shape), rest], axis=along) for first, rest in pairs]
        axes, keepdims = (along,), keepdims and bool(axes)
    if axes:
        check_exponents(op, state[0], axes[0])
    return deliver_reduced(folded(reduction, state, axes)[0], axes, keepdims, out)


@traced("x", "where", weak=("initial",))
def reduce(
    function: Function,
    x: Tracer,
    /,
    axis: Any = 0,
    dtype: Any = None,
    out: Tracer | None = None,
    keepdims: bool = False,
    initial: Tracer | Host | None = None,
    where: Tracer | None = None,
) -> Tracer:
    """Repeat an elementwise function of two operands along axes, as `ufunc.reduce` does."""
    return _repeat(binary_row(function), x, axis, dtype, out, keepdims, initial, where)


def _arithmetic(name: str, op: str, doc: str, nan: int | None = None) -> Function:
    def function(
        a: Tracer,
        axis: Any = None,
        dtype: Any = None,
        out: Tracer | None = None,
        keepdims: bool = False,
        initial: Tracer | Host | None = None,
        where: Tracer | None = None,
    ) -> Tracer:
        a = a if nan is None else without_nan(a, nan)
        return _repeat(TABLE[op], a, axis, dtype, out, keepdims, initial, where)

    return published(function, name, doc + _PARAMETERS + _DTYPE + _INITIAL + _WHERE)


def _extreme(name: str, op: str, doc: str) -> Function:
    def function(
        a: Tracer,
        axis: Any = None,
        out: Tracer | None = None,
        keepdims: bool = False,
        initial: Tracer | Host | None = None,
        where: Tracer | None = None,
    ) -> Tracer:
        return _repeat(TABLE[op], a, axis, None, out, keepdims, initial, where)

    return published(function, name, doc + _PARAMETERS + _INITIAL + _WHERE)


def _truth(name: str, op: str, doc: str) -> Function:
    def function(
        a: Tracer,
        axis: Any = None,
        out: Tracer | None = None,
        keepdims: bool = False,
        *,
        where: Tracer | None = None,
    ) -> Tracer:
        return _repeat(TABLE[op], a, axis, ir.bool_, out, keepdims, None, where)

    return published(function, name, doc + _PARAMETERS + _WHERE)


def _position(name: str, reduction: Reduction, doc: str, skip_nan: bool = False) -> Function:
    def function(
        a: Tracer, axis: Any = None, out: Tracer | None = None, *, keepdims: bool = False
    ) -> Tracer:
        axes = axes_of(a, axis if axis is None else operator.index(axis))
        if not count(a, axes):
            raise ValueError(f"attempt to get {name} of an empty sequence; the shape is {a.shape}")
        if out is not None and out.dtype.kind not in "iu":
            raise TypeError(f"out must have an integer dtype for {name}, not {out.dtype}")
        steps = dense_strides(a.shape, axes)
        places = cast(index(a.shape, steps), ir.int32 if count(a, axes) < 2**31 else ir.int64)
        if skip_nan and a.dtype.kind in "fc":
            check(any(all(_elementwise.isnan(a), axes)), ValueError, "All-NaN slice encountered")
            a = without_nan(a, reduction.identity(ir.float32, ir.int32)[0])
        _, found = folded(reduction, [widened(a), places], axes)
        return deliver_reduced(cast(found, ir.int64), axes, keepdims, out)

    return published(function, name, doc + _PARAMETERS.replace(", a tuple of axes,", ","))


sum = _arithmetic("sum", "add", "Return the sum, added as a tree and the same on every run.")
prod = _arithmetic("prod", "multiply", "Return the product.")
nansum = _arithmetic("nansum", "add", "Return the sum, with NaN counted as 0.", 0)
nanprod = _arithmetic("nanprod", "multiply", "Return the product, with NaN counted as 1.", 1)
min = amin = _extreme("min", "minimum", "Return the least element, or NaN if there is one.")
max = amax = _extreme("max", "maximum", "Return the greatest element, or NaN if there is one.")
nanmin = _extreme("nanmin", "fmin", "Return the least element that is not NaN.")
nanmax = _extreme("nanmax", "fmax", "Return the greatest element that is not NaN.")
any = _truth("any", "logical_or", "Return whether some element is true.")
all = _truth("all", "logical_and", "Return whether every element is true.")
argmin = _position("argmin", ARGMIN, "Return the first index of the least element, or of a NaN.")
argmax = _position("argmax", ARGMAX, "Return the first index of the greatest element, or of a NaN.")
nanargmin = _position("nanargmin", ARGMIN, "Return `argmin`, passing over NaN.", True)
nanargmax = _position("nanargmax", ARGMAX, "Return `argmax`, passing over NaN.", True)


@traced("a")
def count_nonzero(a: Tracer, axis: Any = None, *, keepdims: bool = False) -> Tracer:
    """Return how many elements are not zero, along an axis, a tuple of axes, or all."""
    axes = axes_of(a, axis)
    return deliver_reduced(total("add", cast(a, ir.bool_), axes, ir.int64), axes, keepdims)
