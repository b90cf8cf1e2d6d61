"""What reductions and scans share: NumPy's arguments, and recording a row of their table."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dpx.compiler import ir
from dpx.compiler.graph import Host
from dpx.compiler.ir import DType
from dpx.compiler.ops import TABLE, Op, resolve
from dpx.compiler.reductions import REDUCTIONS, Reduction, left_fold
from dpx.compiler.strides import (
    Shape,
    axis_order,
    broadcast_strides,
    dense_strides,
    reduced_shape,
    replaced,
)
from dpx.engine.array import Layout
from dpx.engine.dtypes import as_dtype
from dpx.engine.primitives import bind, cast, deliver, scalar, supported_dtype
from dpx.engine.trace import Tracer, current
from dpx.tensor._axes import normalize_axes
from dpx.tensor._ufunc import evaluate

_NO_IDENTITY = ("minimum", "maximum", "fmin", "fmax")


def widened(x: Tracer) -> Tracer:
    """Return float16 as float32, in which its totals are kept; any other array as it is."""
    return cast(x, ir.total_type(x.dtype))


def axes_of(x: Tracer, axis: Any) -> Shape:
    """Return the axes to reduce, in order. As in NumPy, a 0-d array takes 0 and -1."""
    if x is None:
        raise TypeError("expected an array to reduce, and got None")
    if not x.ndim and isinstance(axis, int | np.integer) and axis in (0, -1):
        return ()
    return tuple(sorted(normalize_axes(axis, x.ndim)))


def count(x: Tracer, axes: Shape) -> int:
    """Return how many elements go into each result."""
    return math.prod(x.shape[axis] for axis in axes)


def broadcast(x: Tracer, shape: Shape) -> Tracer:
    """Return `x` broadcast to a shape."""
    return x._view(shape, broadcast_strides(x.shape, x.strides, shape))


def _layouts(shape: Shape, like: Tracer, dtypes: Sequence[DType]) -> list[Layout]:
    strides = dense_strides(shape, axis_order(like.shape, like.strides))
    return [Layout(dtype, shape, strides) for dtype in dtypes]


def folded(reduction: Reduction, state: Sequence[Tracer], axes: Shape) -> list[Tracer]:
    """Record a reduction of arrays of one shape. The results keep `axes`, with extent 1."""
    shape = reduced_shape(state[0].shape, axes)
    layouts = _layouts(shape, state[0], [x.dtype for x in state])
    return bind("reduce", state, layouts, reduction=reduction, axes=axes)


def scanned(
    reduction: Reduction,
    state: Sequence[Tracer],
    axis: int,
    dtypes: Sequence[DType],
    include_initial: bool = False,
) -> list[Tracer]:
    """Record a scan, of which as many parts are stored as there are `dtypes`."""
    shape = replaced(state[0].shape, axis, state[0].shape[axis] + include_initial)
    params = {"reduction": reduction, "axis": axis, "include_initial": include_initial}
    return bind("scan", state, _layouts(shape, state[0], dtypes), **params)


def deliver_reduced(
    result: Tracer, axes: Shape, keepdims: bool, out: Tracer | None = None
) -> Tracer:
    """Return a result from `folded` as the caller asked for it."""
    if not keepdims:
        kept = [axis for axis in range(result.ndim) if axis not in axes]
        result = result._view([result.shape[a] for a in kept], [result.strides[a] for a in kept])
    return deliver(result, out, "unsafe")


def masked(x: Tracer, where: Tracer | None, other: Any) -> Tracer:
    """Return `x` where a mask allows it, and a number elsewhere."""
    if where is None:
        return x
    if where.dtype != ir.bool_:
        raise TypeError(f"where must be a bool array, and its dtype is {where.dtype}")
    filler = scalar(other, x.dtype)
    return evaluate(TABLE["where"], [broadcast(where, x.shape), x, filler])


def loop_dtype(op: Op, x: Tracer, dtype: Any, out: Tracer | None) -> DType:
    """Return the dtype in which NumPy repeats a binary operation."""
    if dtype is not None:
        chosen = as_dtype(dtype)
    elif out is not None:
        chosen = supported_dtype(np.promote_types(x.dtype, out.dtype))
    elif op in (TABLE["add"], TABLE["multiply"]) and x.dtype.kind in "biu":
        chosen = ir.uint64 if x.dtype.kind == "u" else ir.int64
    else:
        chosen = x.dtype
    signature = resolve(op, [chosen, chosen], current().target.fp64 or chosen.char in "dD")
    if set(signature.inputs) != {signature.output}:
        raise TypeError(
            f"{op.name} cannot be repeated on {chosen}: it gives {signature.output}, "
            "which it would have to take as an operand"
        )
    return signature.output


def row_of(op: Op) -> Reduction | None:
    """Return the reduction that repeats a binary operation in any order, if there is one."""
    return REDUCTIONS.get(op.name) if TABLE.get(op.name) is op else None


def in_order(op: Op, x: Tracer, where: Tracer | None = None) -> tuple[Reduction, list[Tracer]]:
    """Return the reduction that repeats any binary operation from the left, and its state."""
    present = masked(broadcast(scalar(True), x.shape), where, False)
    return left_fold(op), [x, present]


def total(
    op: Op | str,
    x: Tracer,
    axes: Shape,
    dtype: DType,
    initial: Tracer | Host | None = None,
    where: Tracer | None = None,
) -> Tracer:
    """Record a reorderable binary operation repeated along `axes`, which are kept."""
    op = TABLE[op] if isinstance(op, str) else op
    reduction = REDUCTIONS[op.name]
    if initial is None and op.name in _NO_IDENTITY:
        if where is not None:
            raise ValueError(f"{op.name} has no identity, so where= needs initial= as well")
        if not count(x, axes):
            raise ValueError(
                f"zero-size array to reduction operation {op.name}, which has no identity; "
                f"the shape is {x.shape} and the axes are {axes}"
            )
    if op.name == "add" and x.dtype == ir.bool_ and dtype == ir.int64 and count(x, axes) < 2**31:
        x = cast(x, ir.int32)  # a count fits, and twice as many go into a register
    else:
        x = widened(cast(x, dtype))
    (identity,) = reduction.neutral([x.dtype])
    (result,) = folded(reduction, [masked(x, where, identity)], axes)
    if initial is None and op.name in ("hypot", "gcd"):  # these change even a lone element
        initial = Host.constant(0)
    if initial is not None:
        if isinstance(initial, Tracer) and initial.ndim:
            raise ValueError(f"initial must be a number, not an array of shape {initial.shape}")
        result = evaluate(op, [cast(initial, dtype), result])
    return cast(result, dtype)
