"""Rules for the operations that the tracer itself records: storage, views and formulas."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from dpx.compiler.graph import Host, Window
from dpx.compiler.lowering import Context, register_rule
from dpx.compiler.steps import Check, NativeCall
from dpx.compiler.strides import Shape
from dpx.compiler.values import Formula, Region, Value, identity


@register_rule("scalar")
def _scalar(context: Context, value: Host) -> Value:
    return Value.scalar(value, context.equation.outputs[0].dtype)


@register_rule("empty")
def _empty(context: Context) -> Region:
    (result,) = context.equation.outputs
    return context.empty(result.shape, result.dtype, result.strides)


@register_rule("index")
def _index(context: Context, strides: Shape, start: int) -> Value:
    return Value.index(context.equation.outputs[0].shape, strides, start)


@register_rule("copy")
def _copy(context: Context, x: Value) -> Value:
    (result,) = context.equation.outputs
    if x.size < math.prod(result.shape) and not x.is_cheap:
        x = context.stored(x).value()
    if x.dtype != result.dtype:
        x = context.apply(identity, result.dtype, x.shape, x)
    return x.broadcast_to(result.shape)


@register_rule("map")
def _map(context: Context, *operands: Value, formula: Formula) -> Value:
    (result,) = context.equation.outputs
    return context.apply(formula, result.dtype, result.shape, *operands)


@register_rule("view")
def _view(context: Context, x: Value, strides: Shape, offset: int) -> Value | Region:
    (base,), (result,) = context.equation.inputs, context.equation.outputs
    size = math.prod(result.shape)
    if not size:
        return context.empty(result.shape, result.dtype)
    start, misaligned = divmod(offset, base.dtype.itemsize)
    same_elements = result.dtype == base.dtype and not misaligned
    if same_elements and not context.is_stored(base) and (size <= x.size or x.is_cheap):
        if (fused := x.viewed(base.strides, result.shape, strides, start)) is not None:
            return fused
    return Region(context.home(base).buffer, result.dtype, result.shape, strides, offset)


@register_rule("update")
def _update(
    context: Context, _: Value, value: Value, shape: Shape, strides: Shape, offset: int
) -> Region:
    home = context.home(context.equation.inputs[0])
    context.store(Region(home.buffer, value.dtype, shape, strides, offset), value)
    return home


@register_rule("check")
def _check(context: Context, flag: Value, error: type[BaseException], message: str) -> list[Value]:
    context.add(Check(context.stored(flag), error, message))
    return []


@register_rule("call")
def _call(
    context: Context,
    *_: Value,
    windows: Sequence[Window],
    name: str,
    function: Callable[..., Any],
    numbers: Sequence[Host],
) -> list[Region]:
    operands, updated = context.in_memory(windows)
    results = context.equation.outputs[len(updated) :]
    new = [context.empty(x.shape, x.dtype, x.strides) for x in results]
    written = [position for position, window in enumerate(windows) if window.is_written]
    written += range(len(operands), len(operands) + len(new))
    context.add(NativeCall(name, function, [*operands, *new, *numbers], written))
    return updated + new
