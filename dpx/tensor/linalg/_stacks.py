"""Stacks of matrices: checking them, and sending them to the library or to a generated kernel."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from dpx import libraries
from dpx.compiler import ir
from dpx.compiler.ir import DType
from dpx.compiler.lowering import Context, register_rule
from dpx.compiler.strides import cdiv
from dpx.compiler.values import Region, Value
from dpx.engine.array import Layout
from dpx.engine.primitives import bind, cast, copied, default_dtype, scalar
from dpx.engine.trace import Tracer, current

MOST_ROWS = 8  # of a matrix that a work-item keeps in registers
_FEWEST = 64  # matrices for which a kernel's launches cost a CPU less than its library takes
_GROUP = {"cpu": 256, "gpu": 64}


def matrices(a: Any, square: bool = False) -> None:
    """Refuse what is not a stack of matrices, in NumPy's words."""
    if a.ndim < 2:
        raise LinAlgError(
            f"{a.ndim}-dimensional array given. Array must be at least two-dimensional"
        )
    if square and a.shape[-1] != a.shape[-2]:
        raise LinAlgError(f"Last 2 dimensions of the array must be square, and are {a.shape[-2:]}")


def inexact(*arrays: Tracer) -> list[Any]:
    """Return the arrays in the dtype that NumPy gives their results."""
    if any(x.dtype == ir.float16 for x in arrays):
        raise TypeError("array type float16 is unsupported in linalg")
    dtypes = [x.dtype if x.dtype.kind in "fc" else default_dtype(float) for x in arrays]
    return [cast(x, np.result_type(*dtypes)) for x in arrays]


def stacked(a: Tracer, *shape: int, dtype: DType | None = None) -> Layout:
    """Return the layout of a result that has `shape` for each matrix of a stack."""
    return Layout(a.dtype if dtype is None else dtype, (*a.shape[:-2], *shape))


def call(routine: str, operands: Sequence[Tracer], *results: Layout, **options: Any) -> list[Any]:
    """Return the results of the library's routine; with nothing to work on, they are zeros."""
    if all(x.size for x in operands):
        return libraries.call(routine, operands, results, **options)
    return [copied(scalar(0, layout.dtype), layout) for layout in results]


def is_small(a: Tracer) -> bool:
    """Tell whether a stack of square matrices goes to a generated kernel."""
    fewest = _FEWEST if current().target.shape == "cpu" else 1
    return 0 < a.shape[-1] <= MOST_ROWS and math.prod(a.shape[:-2]) >= fewest


def each(
    generate: Callable[..., ir.Kernel], form: Any, operands: Sequence[Tracer], *results: Layout
) -> list[Any]:
    """Return the results that the kernel `generate(dtype, rows, form, target)` fills."""
    return bind("small matrices", operands, results, generate=generate, form=form)


@register_rule("small matrices")
def _each(
    context: Context, *operands: Value, generate: Callable[..., ir.Kernel], form: Any
) -> list[Region]:
    (*stack, _, n), group = operands[0].shape, _GROUP[context.target.shape]
    results = [context.empty(x.shape, x.dtype) for x in context.equation.outputs]
    arguments = [*map(context.contiguous, operands), *results, count := math.prod(stack)]
    kernel = generate(operands[0].dtype, n, form, context.target)
    context.launch(kernel, arguments, (cdiv(count, group),), kernel.group_size or (group,))
    return results
