"""From a row of the op table to an array function with the arguments of a NumPy ufunc."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from dpx.compiler import ir
from dpx.compiler.graph import Host
from dpx.compiler.ops import TABLE, Op, operand_type, resolve
from dpx.compiler.strides import broadcast_shapes
from dpx.engine.dispatch import traced
from dpx.engine.dtypes import as_dtype
from dpx.engine.primitives import assign, bind, cast, deliver, layout_like
from dpx.engine.trace import Tracer, current

Operand: TypeAlias = Tracer | Host
Function: TypeAlias = Callable[..., Any]

_PARAMETERS = """

Parameters
----------
{operands}
    Arrays or numbers, which are broadcast and promoted as in NumPy 2.
out
    The array to write to and return. It may overlap the operands.
where
    A bool array: where it is false, `out` keeps what it holds.
dtype
    The dtype to compute the result in.
order
    The layout of a new result: "K" (like the operands), "C", "F" or "A".
casting
    NumPy's rule for the casts that the operands and `out` may need.
"""


def evaluate(
    op: Op,
    operands: Sequence[Operand],
    out: Tracer | None = None,
    where: Tracer | bool | None = True,
    dtype: Any = None,
    order: str = "K",
    casting: Any = "same_kind",
) -> Tracer:
    """Record one elementwise operation."""
    if any(x is None for x in operands):
        raise TypeError(f"{op.name} takes arrays and numbers, and got None")
    types = [operand_type(x.type) if isinstance(x, Host) else x.dtype for x in operands]
    wanted = None if dtype is None else as_dtype(dtype)
    fp64 = current().target.fp64 or (wanted is not None and wanted.char in "dD")
    inputs, output = resolve(op, types, fp64, wanted, casting)
    arrays = [cast(x, to) for x, to in zip(operands, inputs, strict=True)]
    mask = where if isinstance(where, Tracer) else None
    if mask is not None and mask.dtype != ir.bool_:
        raise TypeError(f"where must be a bool array, and its dtype is {mask.dtype}")
    if mask is not None and op is TABLE["pow"] and output.kind == "i":
        arrays[1] = evaluate(TABLE["where"], [mask, arrays[1], Host.constant(0)])  # never raises
    shaped = [x for x in [*operands, mask] if isinstance(x, Tracer)]
    layout = layout_like(output, shaped or arrays, order)
    (result,) = bind(op, arrays, [layout])
    if out is None:
        return deliver(result, None)
    if broadcast_shapes(result.shape, out.shape) != out.shape:
        raise ValueError(f"out has shape {out.shape}, and {op.name} gives shape {result.shape}")
    if not np.can_cast(output, out.dtype, casting):
        raise TypeError(
            f"cannot cast the {output} result of {op.name} to out's dtype, {out.dtype}, "
            f"with casting={casting!r}"
        )
    if mask is not None:
        result = evaluate(TABLE["where"], [mask, cast(result, out.dtype), out])
    assign(out, result)
    return out


def function_of(op: Op) -> Function:
    """Return the array function of a row, which it holds as `_op`."""

    def unary(
        x: Operand,
        /,
        out: Tracer | None = None,
        *,
        where: Tracer | bool = True,
        dtype: Any = None,
        order: str = "K",
        casting: str = "same_kind",
    ) -> Tracer:
        return evaluate(op, [x], out, where, dtype, order, casting)

    def binary(
        x1: Operand,
        x2: Operand,
        /,
        out: Tracer | None = None,
        *,
        where: Tracer | bool = True,
        dtype: Any = None,
        order: str = "K",
        casting: str = "same_kind",
    ) -> Tracer:
        return evaluate(op, [x1, x2], out, where, dtype, order, casting)

    def variadic(
        *operands: Operand,
        out: Tracer | None = None,
        where: Tracer | bool = True,
        dtype: Any = None,
        order: str = "K",
        casting: str = "same_kind",
    ) -> Tracer:
        return evaluate(op, operands, out, where, dtype, order, casting)

    forms: dict[int, tuple[Function, str]] = {1: (unary, "x"), 2: (binary, "x1, x2")}
    function, names = forms.get(op.arity, (variadic, "*operands"))
    function.__name__ = function.__qualname__ = op.name
    function.__module__ = "dpx.tensor"
    function.__doc__ = op.doc + _PARAMETERS.format(operands=names)
    made: Any = traced("where", weak=("x", "x1", "x2", "*"))(function)
    made._op = op
    return made
