"""Recording a stack of matrix products."""

import importlib
from typing import Any

from dpx.compiler.strides import broadcast_shapes, merge_axes
from dpx.engine.array import Layout
from dpx.engine.primitives import bind, copied, deliver, scalar
from dpx.engine.trace import Tracer, current
from dpx.swizzle import Swizzle, checked_int
from dpx.tensor._views import reshape


def product(
    a: Tracer, b: Tracer, out: Tracer | None = None, swizzle: Any = None, slices: Any = None
) -> Tracer:
    """Return `a @ b` for stacks of matrices of one dtype whose shapes are known to fit."""
    if swizzle is not None and not isinstance(swizzle, Swizzle):
        raise TypeError(
            f"swizzle must be an order such as dpx.swizzle.IdentitySwizzle8(), not {swizzle!r}"
        )
    slices = None if slices is None else checked_int("split_k_slices", slices, 1)
    (m, k), n = a.shape[-2:], b.shape[-1]
    shape = (*broadcast_shapes(a.shape[:-2], b.shape[:-2]), m, n)
    layout = Layout(a.dtype, shape)
    if not a.size or not b.size:
        return deliver(copied(scalar(0, a.dtype), layout), out)
    if b.size == k * n and len(merge_axes(a.shape, range(a.ndim - 1), [a.strides])) <= 1:
        a, b = reshape(a, (a.size // k, k)), reshape(b, (k, n))  # one tall matrix tiles better
        m = a.shape[0]

    libraries: Any = importlib.import_module("dpx.libraries")  # not with dpx.tensor, to save time
    choices = libraries.product_choices(current().queue.sycl_device, swizzle, slices)
    stacked = (*broadcast_shapes(a.shape[:-2], b.shape[:-2]), m, n)
    if out is not None and (out.dtype, out.shape) == (a.dtype, shape) and out._layout.c_contiguous:
        current().write(out._view(stacked, None), "matmul_into", [a, b], **choices)
        return out
    (result,) = bind("matmul", [a, b], [Layout(a.dtype, stacked)], **choices)
    return deliver(result._view(shape, None), out)
