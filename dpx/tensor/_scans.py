"""Running totals along an axis, and the differences that undo them."""

import operator
from typing import Any

from dpx.compiler import ir
from dpx.compiler.ops import TABLE, Op
from dpx.compiler.strides import replaced
from dpx.engine.dispatch import traced
from dpx.engine.primitives import cast, deliver
from dpx.engine.trace import Tracer
from dpx.tensor import _elementwise
from dpx.tensor._axes import normalize_axis
from dpx.tensor._joining import concat
from dpx.tensor._reduce_and_scan import broadcast, in_order, loop_dtype, row_of, scanned, widened
from dpx.tensor._reductions import Function, binary_row, check_exponents, published, without_nan
from dpx.tensor._views import axis_or_flat, section

__all__ = [
    *("cumprod", "cumsum", "cumulative_prod", "cumulative_sum", "diff"),
    *("nancumprod", "nancumsum"),
]


def _running(
    op: Op, x: Tracer, axis: Any, dtype: Any, out: Tracer | None, include_initial: bool = False
) -> Tracer:
    axis = normalize_axis(axis, x.ndim)
    dtype = loop_dtype(op, x, dtype, out)
    x, reduction = cast(x, dtype), row_of(op)
    if reduction is None or op.name in ("hypot", "gcd"):  # these would change the first element
        check_exponents(op, x, axis)
        reduction, state = in_order(op, x)
    else:
        state = [widened(x)]
    (result,) = scanned(reduction, state, axis, [dtype], bool(include_initial))
    return deliver(result, out, "unsafe")


def _only_axis(x: Tracer, axis: Any) -> tuple[Tracer, Any]:
    if axis is None and x.ndim > 1:
        raise ValueError(f"an array of {x.ndim} dimensions needs an axis to accumulate along")
    return axis_or_flat(x, axis)


@traced("x")
def accumulate(
    function: Function, x: Tracer, /, axis: int = 0, dtype: Any = None, out: Tracer | None = None
) -> Tracer:
    """Return every step of repeating a function of two operands, as `ufunc.accumulate` does."""
    if not x.ndim:
        raise TypeError("cannot accumulate on a 0-d array")
    return _running(binary_row(function), x, axis, dtype, out)


@traced("x")
def cumulative_sum(
    x: Tracer,
    /,
    *,
    axis: int | None = None,
    dtype: Any = None,
    out: Tracer | None = None,
    include_initial: bool = False,
) -> Tracer:
    """Return the running sum along an axis, which only a 1-d array may leave out.

    Integers and bool widen to 64 bits unless `dtype` is given. `include_initial` puts a 0 first.
    """
    return _running(TABLE["add"], *_only_axis(x, axis), dtype, out, include_initial)


@traced("x")
def cumulative_prod(
    x: Tracer,
    /,
    *,
    axis: int | None = None,
    dtype: Any = None,
    out: Tracer | None = None,
    include_initial: bool = False,
) -> Tracer:
    """Return the running product, as `cumulative_sum` does the sum; the initial value is 1."""
    return _running(TABLE["multiply"], *_only_axis(x, axis), dtype, out, include_initial)


def _flattening(name: str, op: str, what: str, nan: int | None = None) -> Function:
    def function(
        a: Tracer, axis: int | None = None, dtype: Any = None, out: Tracer | None = None
    ) -> Tracer:
        a = a if nan is None else without_nan(a, nan)
        return _running(TABLE[op], *axis_or_flat(a, axis), dtype, out)

    doc = f"Return the running {what} along an axis, or of the flattened array."
    return published(function, name, doc)


cumsum = _flattening("cumsum", "add", "sum")
cumprod = _flattening("cumprod", "multiply", "product")
nancumsum = _flattening("nancumsum", "add", "sum, with NaN as 0,", 0)
nancumprod = _flattening("nancumprod", "multiply", "product, with NaN as 1,", 1)


@traced("a", "prepend", "append")
def diff(
    a: Tracer,
    n: int = 1,
    axis: int = -1,
    prepend: Tracer | None = None,
    append: Tracer | None = None,
) -> Tracer:
    """Return the differences of neighbours along an axis, taken `n` times.

    `prepend` and `append` are arrays or numbers that extend the axis first.
    """
    if (n := operator.index(n)) < 0:
        raise ValueError(f"the order of a difference must be non-negative, and n is {n}")
    if not a.ndim:
        raise ValueError("diff needs an array of at least one dimension")
    axis = normalize_axis(axis, a.ndim)
    if n and (prepend is not None or append is not None):
        pieces = (piece for piece in (prepend, a, append) if piece is not None)
        end = replaced(a.shape, axis, 1)
        a = concat([piece if piece.ndim else broadcast(piece, end) for piece in pieces], axis=axis)
    step = _elementwise.not_equal if a.dtype == ir.bool_ else _elementwise.subtract
    for _ in range(min(n, a.shape[axis])):
        a = step(section(a, axis, 1, a.shape[axis]), section(a, axis, 0, a.shape[axis] - 1))
    return a
