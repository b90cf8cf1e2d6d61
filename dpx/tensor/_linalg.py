"""Products of vectors, matrices and tensors. Each is reshaped into a stack of matrix products."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from dpx.compiler import ir
from dpx.compiler.strides import broadcast_shapes
from dpx.engine.dispatch import traced
from dpx.engine.dtypes import as_dtype
from dpx.engine.primitives import cast, copied, deliver, layout_like, mapped
from dpx.engine.trace import Tracer
from dpx.tensor import _reductions
from dpx.tensor._axes import as_ints, normalize_axes
from dpx.tensor._conversion import as_order
from dpx.tensor._dtypes import result_type
from dpx.tensor._elementwise import multiply
from dpx.tensor._joining import stack
from dpx.tensor._matmul import product
from dpx.tensor._ufunc import with_signature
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
    "matvec",
    "outer",
    "tensordot",
    "trace",
    "vdot",
    "vecdot",
    "vecmat",
]


def _promoted(
    a: Tracer, b: Tracer, dtype: Any = None, casting: Any = "same_kind", signature: Any = None
) -> tuple[Tracer, Tracer]:
    if signature is not None:
        (a, b), dtype = with_signature([a, b], signature, dtype, casting)
    common = result_type(a, b) if dtype is None else as_dtype(dtype)
    for x in (a, b):
        if not np.can_cast(x.dtype, common, casting):
            raise TypeError(f"cannot cast an operand of dtype {x.dtype} to {common}")
    return cast(a, common), cast(b, common)


def _conjugate(z: ir.Expr) -> ir.Expr:
    return ir.make_complex(z.real, -z.imag)


def _conjugated(x: Tracer) -> Tracer:
    return mapped(_conjugate, x.dtype, x) if x.dtype.kind == "c" else x


def _generalised(
    core: Callable[[Tracer, Tracer], Tracer],
    ranks: tuple[int, int, int],
    operands: tuple[Tracer, Tracer],
    out: Tracer | None,
    axes: Any,
    casting: Any,
    order: str,
) -> Tracer:
    """Apply a product of the last `ranks` axes to those that NumPy's `axes` lists instead."""
    last = [range(-rank, 0) for rank in ranks]
    given = last if axes is None else [*map(as_ints, axes), *[()] * (len(axes) == 2)]
    if list(map(len, given)) != list(ranks):
        raise ValueError(f"axes must list {ranks} axes of the operands and the result, not {axes}")
    if any(x.ndim < rank for x, rank in zip(operands, ranks, strict=False)):
        shapes = [x.shape for x in operands]
        raise ValueError(f"expected operands with axes, {ranks[:2]} at least, not {shapes}")
    result = moveaxis(core(*map(moveaxis, operands, given, last)), last[2], given[2])
    if out is None and as_order(order) in "CF":
        result = copied(result, layout_like(result.dtype, [result], order.upper()))
    return deliver(result, out, casting)


@traced("x1", "x2")
def matmul(
    x1: Tracer,
    x2: Tracer,
    /,
    out: Tracer | None = None,
    *,
    axes: Any = None,
    axis: None = None,
    keepdims: bool = False,
    casting: str = "same_kind",
    order: str = "K",
    dtype: Any = None,
    subok: bool = True,
    signature: Any = None,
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
    axes, casting, order, signature
        As in NumPy. `axis` and `keepdims` apply only to `vecdot`.
    swizzle
        An order from `dpx.swizzle` in which work-groups take the result's tiles. By default it
        is chosen by shape.
    split_k_slices
        How many work-groups share the sum of each tile. By default it is chosen by shape.
    """
    shapes = f"{x1.shape} and {x2.shape}"
    if not x1.ndim or not x2.ndim:
        raise ValueError(f"matmul needs operands with axes, not shapes {shapes}; use * for scalars")
    if axis is not None or keepdims:
        raise TypeError("matmul takes axes; axis and keepdims apply only to vecdot")
    a, b = _promoted(x1, x2, dtype, casting, signature)
    if axes is not None or (casting, order) != ("same_kind", "K"):
        core = functools.partial(matmul, swizzle=swizzle, split_k_slices=split_k_slices)
        m, n = min(a.ndim, 2), min(b.ndim, 2)
        return _generalised(core, (m, n, m + n - 2), (a, b), out, axes, casting, order)
    a = expand_dims(a, 0) if x1.ndim == 1 else a
    b = expand_dims(b, 1) if x2.ndim == 1 else b
    if a.shape[-1] != b.shape[-2]:
        raise ValueError(
            f"matmul cannot multiply shapes {shapes}: the first has {a.shape[-1]} columns, "
            f"and the second has {b.shape[-2]} rows"
        )
    added = [axis for axis, x in ((-2, x1), (-1, x2)) if x.ndim == 1]
    if out is None:
        return squeeze(product(a, b, None, swizzle, split_k_slices), added)
    rows, columns = x1.shape[-2:-1], x2.shape[-1:] * (x2.ndim > 1)
    if out.shape != (shape := (*broadcast_shapes(a.shape[:-2], b.shape[:-2]), *rows, *columns)):
        raise ValueError(f"out has shape {out.shape}, and the result has shape {shape}")
    product(a, b, expand_dims(out, added), swizzle, split_k_slices)
    return out


def _vecdot(a: Tracer, b: Tracer) -> Any:
    """Return the sums of `conj(x1) * x2` along `axis`, by default the last."""
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(f"vecdot needs equal extents, not shapes {a.shape} and {b.shape}")
    broadcast_shapes(a.shape[:-1], b.shape[:-1])
    return squeeze(product(expand_dims(_conjugated(a), -2), expand_dims(b, -1)), (-2, -1))


def _matvec(a: Tracer, b: Tracer) -> Any:
    """Return the products of the matrices `x1` and the vectors `x2`."""
    return squeeze(matmul(a, expand_dims(b, -1)), -1)


def _vecmat(a: Tracer, b: Tracer) -> Any:
    """Return the products of the conjugates of the vectors `x1` and the matrices `x2`."""
    return squeeze(matmul(expand_dims(_conjugated(a), -2), b), -2)


def _with_vectors(core: Any, ranks: tuple[int, int, int]) -> Any:
    def function(
        x1: Tracer,
        x2: Tracer,
        /,
        out: Tracer | None = None,
        *,
        axes: Any = None,
        axis: int | None = None,
        keepdims: bool = False,
        casting: str = "same_kind",
        order: str = "K",
        dtype: Any = None,
        subok: bool = True,
        signature: Any = None,
    ) -> Tracer:
        if (axis is not None and axes is not None) or (ranks[2] and (axis is not None or keepdims)):
            raise TypeError("axis and keepdims apply only to vecdot, and axis only without axes")
        operands = _promoted(x1, x2, dtype, casting, signature)
        if not keepdims:
            axes = axes if axis is None else [axis, axis]
            return _generalised(core, ranks, operands, out, axes, casting, order)
        axes = axes if axis is None else [axis] * 3
        return _generalised(
            lambda a, b: expand_dims(core(a, b), -1), (1, 1, 1), operands, out, axes, casting, order
        )

    function.__name__ = function.__qualname__ = core.__name__.lstrip("_")
    function.__doc__ = f"{core.__doc__} Other axes are broadcast, and the keywords are NumPy's."
    return traced("x1", "x2")(function)


vecdot = _with_vectors(_vecdot, (1, 1, 0))
matvec = _with_vectors(_matvec, (2, 1, 1))
vecmat = _with_vectors(_vecmat, (1, 2, 1))


@traced("a", "b")
def tensordot(a: Tracer, b: Tracer, axes: Any = 2) -> Tracer:
    """Return the sums of products over pairs of axes.

    `axes` is a number N, for the last N axes of `a` and the first N of `b`, or a pair that
    lists the axes of each.
    """
    if not isinstance(axes, tuple | list):
        count = operator.index(axes)
        if not 0 <= count <= min(a.ndim, b.ndim):
            raise ValueError(f"cannot sum over {count} axes of shapes {a.shape} and {b.shape}")
        axes = (range(-count, 0), range(count))
    if len(axes) != 2:
        raise ValueError(f"axes must be a number or a pair of lists of axes, not {axes}")
    first = normalize_axes(as_ints(axes[0]), a.ndim)
    second = normalize_axes(as_ints(axes[1]), b.ndim)
    summed = [a.shape[axis] for axis in first]
    if summed != [b.shape[axis] for axis in second]:
        raise ValueError(
            f"cannot sum over the axes {first} of shape {a.shape} and the axes {second} of "
            f"shape {b.shape}: their extents differ"
        )
    a, b = _promoted(a, b)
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
    return tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else multiply(a, b)


@traced("a", "b")
def vdot(a: Tracer, b: Tracer, /) -> Tracer:
    """Return the sum of `conj(a) * b` over all elements, taken in C's order."""
    if a.size != b.size:
        raise ValueError(f"vdot needs arrays of one size, not shapes {a.shape} and {b.shape}")
    return vecdot(reshape(a, (a.size,)), reshape(b, (b.size,)))


@traced("a", "b")
def kron(a: Tracer, b: Tracer) -> Tracer:
    """Return the Kronecker product: a block like `b` for each element of `a`, scaled by it."""
    ndim = max(a.ndim, b.ndim)
    outer_shape, inner_shape = ((1,) * (ndim - x.ndim) + x.shape for x in (a, b))
    blocks = multiply(
        expand_dims(reshape(a, outer_shape), range(1, 2 * ndim, 2)),
        expand_dims(reshape(b, inner_shape), range(0, 2 * ndim, 2)),
    )
    return reshape(blocks, tuple(map(operator.mul, outer_shape, inner_shape)))


@traced("a", "b")
def outer(a: Tracer, b: Tracer, out: Tracer | None = None) -> Tracer:
    """Return the matrix of each element of `a` times each element of `b`."""
    return deliver(multiply(reshape(a, (a.size, 1)), reshape(b, (1, b.size))), out)


@traced("a")
def trace(
    a: Tracer,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: Any = None,
    out: Tracer | None = None,
) -> Tracer:
    """Return the sums along a diagonal of two axes."""
    return _reductions.sum(diagonal(a, offset, axis1, axis2), -1, dtype, out)


@traced("a", "b")
def cross(
    a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Any:
    """Return the cross products of vectors of three elements.

    They lie along `axisa` and `axisb`, and go along `axisc`; `axis` sets all three.
    """
    if axis is not None:
        axisa = axisb = axisc = axis
    u, v = unstack(a, axis=axisa), unstack(b, axis=axisb)
    if (len(u), len(v)) != (3, 3):
        raise ValueError(f"cross needs 3 elements along the given axes of {a.shape} and {b.shape}")
    return stack([u[i] * v[j] - u[j] * v[i] for i, j in ((1, 2), (2, 0), (0, 1))], axis=axisc)
