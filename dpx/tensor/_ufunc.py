"""From a row of the op table to an array function with the arguments of a NumPy ufunc."""

import importlib
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from dpx.compiler import ir
from dpx.compiler.graph import Host
from dpx.compiler.ops import TABLE, Op, operand_type, resolve
from dpx.compiler.strides import broadcast_shapes
from dpx.engine.array import Array, Layout
from dpx.engine.dispatch import Traced, traced
from dpx.engine.dtypes import as_dtype
from dpx.engine.primitives import assign, bind, cast, layout_like, uninitialised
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
signature
    The dtypes of the operands and the result, such as "ff->f".
"""


def _method(name: str) -> Function:
    def method(self: "ufunc", *args: Any, **kwargs: Any) -> Any:
        return getattr(ufunc_methods(), name)(self, *args, **kwargs)

    method.__doc__ = f"Do what `numpy.ufunc.{name}` does."
    return method


def ufunc_methods() -> Any:
    """Return the module of a ufunc's methods, which are made of functions that need this one."""
    return importlib.import_module("dpx.tensor._ufunc_methods")


class ufunc(Traced):
    """An elementwise function of one result, with the methods of NumPy's ufuncs."""

    __module__ = "dpx.tensor"
    _op: Op

    nin = property(lambda self: self._op.arity, doc="The number of operands.")
    nout = property(lambda self: 1, doc="The number of results.")
    accumulate, at, outer = _method("accumulate"), _method("at"), _method("outer")
    reduce, reduceat = _method("reduce"), _method("reduceat")


def with_signature(
    operands: Sequence[Operand], signature: Any, dtype: Any, casting: Any
) -> tuple[list[Any], Any]:
    """Return the operands and the result's dtype as "ff->f", or a tuple of dtypes, fixes them."""
    if dtype is not None:
        raise TypeError("give either signature or dtype, not both")
    wanted = list(signature.replace("->", "") if isinstance(signature, str) else signature)
    if len(wanted) <= len(operands):
        raise ValueError(f"the signature {signature!r} needs a type for each operand and result")
    for x, to in zip(operands, wanted, strict=False):
        if to is not None and isinstance(x, Tracer) and not np.can_cast(x.dtype, to, casting):
            raise TypeError(f"cannot cast {x.dtype} to {as_dtype(to)} with casting={casting!r}")
    pairs = zip(operands, wanted, strict=False)
    return [x if to is None else cast(x, as_dtype(to)) for x, to in pairs], wanted[len(operands)]


def evaluate(
    op: Op,
    operands: Sequence[Operand],
    out: Tracer | None = None,
    where: Tracer | bool | None = True,
    dtype: Any = None,
    order: str = "K",
    casting: Any = "same_kind",
    signature: Any = None,
) -> Tracer:
    """Record one elementwise operation."""
    if any(x is None for x in operands):
        raise TypeError(f"{op.name} takes arrays and numbers, and got None")
    if signature is not None:
        operands, dtype = with_signature(operands, signature, dtype, casting)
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
        return result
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


def function_of(op: Op, for_numpy: Op | None = None) -> Function:
    """Return the array function of a row, which it holds as `_op`.

    If NumPy's values differ, it holds the function of their row as `_for_numpy`.
    """

    def unary(
        x: Operand,
        /,
        out: Tracer | None = None,
        *,
        where: Tracer | bool = True,
        dtype: Any = None,
        order: str = "K",
        casting: str = "same_kind",
        subok: bool = True,
        signature: Any = None,
    ) -> Tracer:
        return evaluate(op, [x], out, where, dtype, order, casting, signature)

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
        subok: bool = True,
        signature: Any = None,
    ) -> Tracer:
        return evaluate(op, [x1, x2], out, where, dtype, order, casting, signature)

    def variadic(
        *operands: Operand,
        out: Tracer | None = None,
        where: Tracer | bool = True,
        dtype: Any = None,
        order: str = "K",
        casting: str = "same_kind",
        subok: bool = True,
        signature: Any = None,
    ) -> Tracer:
        return evaluate(op, operands, out, where, dtype, order, casting, signature)

    forms: dict[int, tuple[Function, str]] = {1: (unary, "x"), 2: (binary, "x1, x2")}
    function, names = forms.get(op.arity, (variadic, "*operands"))
    function.__name__ = function.__qualname__ = op.name
    made: Any = ufunc(function, ["where"], weak=["x", "x1", "x2", "*"])
    made.__name__ = made.__qualname__ = op.name
    made.__module__, made.__doc__ = "dpx.tensor", op.doc + _PARAMETERS.format(operands=names)
    made._op, made._for_numpy = op, for_numpy and function_of(for_numpy)
    return made


def with_two_results(formula: Function, arity: int) -> Function:
    """Return the function of a ufunc such as `divmod`, whose `out` is a pair of arrays or None."""

    @traced("first", "second", "where", weak=["*"])
    def _run(first: Any, second: Any, *operands: Any, where: Any = True, **options: Any) -> Any:
        results, casting = formula(*operands, **options), options["casting"]
        shape = broadcast_shapes(*(x.shape for x in (*results, first, second) if x is not None))
        if shape != results[0].shape:  # a new result has the shape of the other one's out
            first, second = (
                uninitialised(Layout(x.dtype, shape)) if out is None else out
                for x, out in zip(results, (first, second), strict=True)
            )
        return tuple(
            x if out is None else evaluate(TABLE["positive"], [x], out, where, casting=casting)
            for x, out in zip(results, (first, second), strict=True)
        )

    def function(
        *operands: Any,
        out: Any = (None, None),
        where: Any = True,
        dtype: Any = None,
        order: str = "K",
        casting: str = "same_kind",
        subok: bool = True,
        signature: Any = None,
    ) -> Any:
        outs = (*operands[arity:], None)[:2] if len(operands) > arity else out
        if not isinstance(outs, tuple) or len(outs) != 2 or len(operands) > arity + 2:
            raise TypeError(f"{name} takes {arity} operands, and a tuple of two arrays as out")
        if not all(x is None or isinstance(x, Array | Tracer) for x in outs):
            raise TypeError("out must hold dpx arrays")
        options = {"dtype": dtype, "order": order, "casting": casting, "signature": signature}
        return _run(*outs, *operands[:arity], where=where, **options)

    name = function.__name__ = function.__qualname__ = formula.__name__.lstrip("_")
    function.__module__, function.__doc__ = "dpx.tensor", formula.__doc__
    return function
