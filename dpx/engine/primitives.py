"""The calls that array functions are made of. Each records an equation in the current trace."""

from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any

import numpy as np

from dpx.compiler import ir
from dpx.compiler.graph import Host, Var
from dpx.compiler.ir import DType
from dpx.compiler.ops import scalar_dtype
from dpx.compiler.ops.row import without_fp64
from dpx.compiler.strides import (
    Shape,
    broadcast_strides,
)
from dpx.compiler.values import Formula
from dpx.engine.array import Layout
from dpx.engine.trace import Storage, Trace, Tracer, current, dense_layout


def bind(
    op: Hashable, operands: Sequence[Tracer], results: Sequence[Layout], /, **params: Any
) -> list[Tracer]:
    """Record an operation, whose rule gets `params`. The results' strides have no gaps."""
    trace = current()
    outputs = trace.record(op, [trace.read(x) for x in operands], results, params)
    return _tracers(trace, outputs, results)


def bind_in_memory(
    op: Hashable,
    operands: Sequence[Tracer],
    written: Collection[int],
    results: Sequence[Layout] = (),
    /,
    has_effect: bool = False,
    **params: Any,
) -> list[Tracer]:
    """Record an operation that gets its operands as they lie in memory, overlaps and all.

    It may change those at the positions `written`. Its rule gets `windows` besides `params`,
    and passes that to `Context.in_memory`.
    """
    trace = current()
    outputs = trace.record_in_memory(op, operands, written, results, params, has_effect)
    return _tracers(trace, outputs, results)


def native_call(
    name: str,
    function: Callable[..., Any],
    operands: Sequence[Tracer],
    written: Collection[int] = (),
    results: Sequence[Layout] = (),
    numbers: Sequence[Host] = (),
) -> list[Tracer]:
    """Have each run call `function(*operands, *results, *numbers)` with real arrays and numbers."""
    params = {"name": name, "function": function, "numbers": tuple(numbers)}
    return bind_in_memory("call", operands, written, results, has_effect=True, **params)


def _tracers(trace: Trace, outputs: Sequence[Var], layouts: Sequence[Layout]) -> list[Tracer]:
    pairs = zip(outputs, layouts, strict=True)
    return [Tracer._concrete(Storage(trace, var), layout) for var, layout in pairs]


def layout_like(dtype: DType, operands: Sequence[Tracer], order: str = "K") -> Layout:
    """Return the layout of an elementwise result: the broadcast shape, in NumPy's `order`."""
    if order == "A":
        fortran = all(x._layout.f_contiguous for x in operands)
        order = "F" if fortran and not all(x._layout.c_contiguous for x in operands) else "C"
    if order not in ("C", "F", "K"):
        raise ValueError(f"order must be one of 'C', 'F', 'A' and 'K', not {order!r}")
    return dense_layout(dtype, order, *[(x._layout.shape, x._layout.strides) for x in operands])


def default_dtype(number: type) -> DType:
    """Return the dtype that a type of scalar gets by itself on the current target."""
    return scalar_dtype(number, current().target.fp64)


def supported_dtype(dtype: DType) -> DType:
    """Return the dtype that the device has in place of one that NumPy would choose."""
    return dtype if current().target.fp64 else without_fp64(dtype)


def scalar(value: Host | complex, dtype: DType | None = None) -> Tracer:
    """Return a number as a 0-d array. It is a kernel argument; too large an int overflows."""
    host = value if isinstance(value, Host) else Host.constant(value)
    layout = Layout(default_dtype(host.type) if dtype is None else dtype, ())
    return bind("scalar", [], [layout], value=host)[0]


def uninitialised(layout: Layout) -> Tracer:
    """Return new storage, to be filled by `assign`."""
    return bind("empty", [], [layout])[0]


def index(shape: Shape, strides: Shape, start: int = 0) -> Tracer:
    """Return the int64 array `start + dot(strides, index)`; it takes no memory when fused."""
    return bind("index", [], [Layout(ir.int64, shape)], strides=strides, start=start)[0]


def copied(x: Tracer, layout: Layout) -> Tracer:
    """Return a new array with `x` cast and broadcast to a layout."""
    broadcast_strides(x.shape, x.strides, layout.shape)
    return bind("copy", [x], [layout])[0]


def cast(x: Tracer | Host, dtype: DType) -> Tracer:
    """Return an array or a number in `dtype`; an array that has it already is not copied."""
    if isinstance(x, Host):
        return scalar(x, dtype)
    return x if x.dtype == dtype else copied(x, layout_like(dtype, [x]))


def mapped(formula: Formula, dtype: DType, *operands: Tracer, order: str = "K") -> Tracer:
    """Return a formula of the broadcast operands; see `Value.apply` for what one is."""
    return bind("map", operands, [layout_like(dtype, operands, order)], formula=formula)[0]


def fitted(value: Tracer, shape: Shape) -> Tracer:
    """Return an assigned value without extra leading axes, if it broadcasts to `shape`."""
    while value.ndim > len(shape) and value.shape[0] == 1:
        value = value._view(value.shape[1:], value.strides[1:])
    broadcast_strides(value.shape, value.strides, shape)
    return value


def assign(destination: Tracer, value: Tracer | Host) -> None:
    """Do `destination[...] = value`: cast without a check, broadcast, and safe under overlap."""
    value = fitted(cast(value, destination.dtype), destination.shape)
    current().write(destination, "update", [value])


def deliver(result: Tracer, out: Tracer | None, casting: Any = "same_kind") -> Tracer:
    """Return a function's result, in `out` if there is one: the meaning of `out=`."""
    if out is None:
        return result
    if out.shape != result.shape:
        raise ValueError(f"out has shape {out.shape}, and the result has shape {result.shape}")
    if not np.can_cast(result.dtype, out.dtype, casting):
        raise TypeError(f"cannot cast the {result.dtype} result to out's dtype, {out.dtype}")
    assign(out, result)
    return out


def check(failed: Tracer, error: type[BaseException], message: str) -> None:
    """Raise `error(message)` when the function runs, if a one-element bool is set. It waits."""
    trace = current()
    params = {"error": error, "message": message}
    trace.record("check", [trace.read(failed)], [], params, has_effect=True)
