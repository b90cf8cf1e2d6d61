"""Products of vectors, matrices and tensors. Each is reshaped into a stack of matrix products."""

import math
import operator
from typing import Any

import numpy as np

from dpx.compiler import ir
from dpx.compiler.strides import broadcast_shapes
from dpx.engine.dispatch import traced
from dpx.engine.dtypes import as_dtype
from dpx.engine.primitives import cast, deliver, mapped
from dpx.engine.trace import Tracer
from dpx.tensor import _reductions
from dpx.tensor._axes import as_ints, normalize_axes, normalize_axis
from dpx.tensor._dtypes import result_type
from dpx.tensor._elementwise import multiply
from dpx.tensor._joining import stack
from dpx.tensor._matmul import product
from dpx.tensor._views import (
    diagonal,
    expand_dims,
    moveaxis,
    permute_dims,
    reshape,
    squeeze,
    unstack,
)

__all__ = [
    "cross",
    "dot",
    "inner",
    "kron",
    "matmul",
    "outer",
    "tensordot",
    "trace",
    "vdot",
    "vecdot",
]


def _promoted(a: Tracer, b: Tracer, dtype: Any = None) -> tuple[Tracer, Tracer]:
    common = result_type(a.dtype, b.dtype) if dtype is None else as_dtype(dtype)
    for x in (a, b):
        if not np.can_cast(x.dtype, common, "same_kind"):
            raise TypeError(f"cannot cast an operand of dtype {x.dtype} to {common}")
    return cast(a, common), cast(b, common)


def _conjugate(z: ir.Expr) -> ir.Expr:
    return ir.make_complex(z.real, -z.imag)


@traced("x1", "x2")
def matmul(
    x1: Tracer,
    x2: Tracer,
    /,
    out: Tracer | None = None,
    *,
    dtype: Any = None,
    swizzle: Any = None,
    split_k_slices: int | None = None,
) -> Tracer:
    """Return the matrix product; axes before the last two are stacks, and are broadcast.

    Parameters
    ----------
    x1, x2
        Arrays with at least one axis. A vector counts as a row of `x1` or a column of `x2`.
    out
        Where to put the result. It may overlap the operands.
    dtype
        The type to compute in, by default the operands' common type.
    swizzle
        An order from `dpx.swizzle` in which work-groups take the result's tiles. By default it
        is chosen by shape.
    split_k_slices
        How many work-groups share the sum of each tile. By default it is chosen by shape.
    """
    shapes = f"{x1.shape} and {x2.shape}"
    if not x1.ndim or not x2.ndim:
        raise ValueError(f"matmul needs operands with axes, not shapes {shapes}; use * for scalars")
    a, b = _promoted(x1, x2, dtype)
    a = expand_dims(a, 0) if x1.ndim == 1 else a
    b = expand_dims(b, 1) if x2.ndim == 1 else b
    if a.shape[-1] != b.shape[-2]:
        raise ValueError(
            f"matmul cannot multiply shapes {shapes}: the first has {a.shape[-1]} columns, "
            f"and the second has {b.shape[-2]} rows"
        )
    added = [axis for axis, x in ((-2, x1), (-1, x2)) if x.ndim == 1]
    if out is None:
        return deliver(squeeze(product(a, b, None, swizzle, split_k_slices), added), None)
    rows, columns = x1.shape[-2:-1], x2.shape[-1:] * (x2.ndim > 1)
    if out.shape != (shape := (*broadcast_shapes(a.shape[:-2], b.shape[:-2]), *rows, *columns)):
        raise ValueError(f"out has shape {out.shape}, and the result has shape {shape}")
    product(a, b, expand_dims(out, added), swizzle, split_k_slices)
    return out


@traced("x1", "x2")
def vecdot(
    x1: Tracer, x2: Tracer, /, out: Tracer | None = None, *, axis: int = -1, dtype: Any = None
) -> Tracer:
    """Return the sums of `conj(x1) * x2` along an axis; the other axes are broadcast."""
    if not x1.ndim or not x2.ndim:
        raise ValueError(f"vecdot needs operands with axes, not shapes {x1.shape} and {x2.shape}")
    a, b = (moveaxis(x, normalize_axis(axis, x.ndim), -1) for x in _promoted(x1, x2, dtype))
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(
            f"vecdot needs equal extents along axis {axis}, not shapes {x1.shape} and {x2.shape}"
        )
    broadcast_shapes(a.shape[:-1], b.shape[:-1])
    if a.dtype.kind == "c":
        a = mapped(_conjugate, a.dtype, a)
    return deliver(squeeze(product(expand_dims(a, -2), expand_dims(b, -1)), (-2, -1)), out)


@traced("x1", "x2")
def tensordot(x1: Tracer, x2: Tracer, /, axes: Any = 2) -> Tracer:
    """Return the sums of products over pairs of axes.

    `axes` is a number N, for the last N axes of `x1` and the first N of `x2`, or a pair that
    lists the axes of each.
    """
    if not isinstance(axes, tuple | list):
        count = operator.index(axes)
        if not 0 <= count <= min(x1.ndim, x2.ndim):
            raise ValueError(f"cannot sum over {count} axes of shapes {x1.shape} and {x2.shape}")
        axes = (range(-count, 0), range(count))
    if len(axes) != 2:
        raise ValueError(f"axes must be a number or a pair of lists of axes, not {axes}")
    first = normalize_axes(as_ints(axes[0]), x1.ndim)
    second = normalize_axes(as_ints(axes[1]), x2.ndim)
    summed = [x1.shape[axis] for axis in first]
    if summed != [x2.shape[axis] for axis in second]:
        raise ValueError(
            f"cannot sum over the axes {first} of shape {x1.shape} and the axes {second} of "
            f"shape {x2.shape}: their extents differ"
        )
    a, b = _promoted(x1, x2)
    a = permute_dims(a, [*(axis for axis in range(a.ndim) if axis not in first), *first])
    b = permute_dims(b, [*second, *(axis for axis in range(b.ndim) if axis not in second)])
    rows, columns = a.shape[: a.ndim - len(summed)], b.shape[len(summed) :]
    m, k, n = map(math.prod, (rows, summed, columns))
    return reshape(product(reshape(a, (m, k)), reshape(b, (k, n))), rows + columns)


@traced("a", "b")
def dot(a: Tracer, b: Tracer, out: Tracer | None = None) -> Tracer:
    """Return the sums of products over the last axis of `a` and the last but one of `b`."""
    if not a.ndim or not b.ndim:
        return deliver(multiply(a, b), out)
    return deliver(tensordot(a, b, (-1, max(b.ndim - 2, 0))), out)


@traced("a", "b")
def inner(a: Tracer, b: Tracer, /) -> Tracer:
    """Return the sums of products over the last axis of each array."""
    return deliver(tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else multiply(a, b), None)


@traced("a", "b")
def vdot(a: Tracer, b: Tracer, /) -> Tracer:
    """Return the sum of `conj(a) * b` over all elements, taken in C's order."""
    if a.size != b.size:
        raise ValueError(f"vdot needs arrays of one size, not shapes {a.shape} and {b.shape}")
    result: Tracer = vecdot(reshape(a, (a.size,)), reshape(b, (b.size,)))
    return result


@traced("a", "b")
def kron(a: Tracer, b: Tracer) -> Tracer:
    """Return the Kronecker product: a block like `b` for each element of `a`, scaled by it."""
    ndim = max(a.ndim, b.ndim)
    outer_shape, inner_shape = ((1,) * (ndim - x.ndim) + x.shape for x in (a, b))
    blocks = multiply(
        expand_dims(reshape(a, outer_shape), range(1, 2 * ndim, 2)),
        expand_dims(reshape(b, inner_shape), range(0, 2 * ndim, 2)),
    )
    result: Tracer = reshape(blocks, tuple(map(operator.mul, outer_shape, inner_shape)))
    return result


@traced("a", "b")
def outer(a: Tracer, b: Tracer, out: Tracer | None = None) -> Tracer:
    """Return the matrix of each element of `a` times each element of `b`."""
    return deliver(multiply(reshape(a, (a.size, 1)), reshape(b, (1, b.size))), out)


@traced("x")
def trace(
    x: Tracer,
    /,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: Any = None,
    out: Tracer | None = None,
) -> Tracer:
    """Return the sums along a diagonal of two axes."""
    result: Tracer = _reductions.sum(diagonal(x, offset, axis1, axis2), -1, dtype, out)
    return result


@traced("x1", "x2")
def cross(x1: Any, x2: Any, /, *, axis: int | None = -1) -> Any:
    """Return the cross products of the vectors of three elements that lie along an axis."""
    axis = -1 if axis is None else axis
    a, b = (moveaxis(x, axis, 0) for x in (x1, x2))
    if (len(a), len(b)) != (3, 3):
        raise ValueError(f"cross needs 3 elements along axis {axis} of {x1.shape} and {x2.shape}")
    a, b = unstack(a), unstack(b)
    return stack([a[i] * b[j] - a[j] * b[i] for i, j in ((1, 2), (2, 0), (0, 1))], axis=axis)
