"""Rules that read and write an array at the positions that other arrays hold."""

import math
from collections.abc import Sequence

from dpx.compiler import ir
from dpx.compiler.kernels import scatter
from dpx.compiler.kernels.map import fits
from dpx.compiler.lowering import Context, register_rule
from dpx.compiler.strides import Shape, broadcast_shapes, dense_strides
from dpx.compiler.values import Formula, Region, Value


def _step(index: ir.Expr, extent: ir.Expr, stride: ir.Expr, *before: ir.Expr) -> ir.Expr:
    """Move along one axis. A bad index is reported elsewhere; here it only stays in bounds."""
    index = ir.cast(index, ir.int64)
    wrapped = ir.let("index", ir.select(index < 0, index + extent, index))
    return sum(before, ir.maximum(ir.minimum(wrapped, extent - 1), 0) * stride)


def _offsets(context: Context, indices: Sequence[Value], extents: Shape, strides: Shape) -> Value:
    """Return `dot(strides, indices)`, in the shape that the indices broadcast to."""
    shape = broadcast_shapes(*(index.shape for index in indices))
    total: list[Value] = []
    for index, *numbers in zip(indices, extents, strides, strict=True):
        scalars = (Value.scalar(number, ir.int64) for number in numbers)
        total = [context.apply(_step, ir.int64, shape, index, *scalars, *total)]
    return total[0]


def _selected(
    context: Context, x: Region, indices: Sequence[Value], axes: Shape, place: int
) -> Value:
    """Return `x` indexed along `axes`; the indices' own axes start at `place` in the result."""
    extents, steps = (tuple(row[axis] for axis in axes) for row in (x.shape, x.strides))
    shift = _offsets(context, indices, extents, steps)
    rest = [axis for axis in range(len(x.shape)) if axis not in axes]

    def inserted(row: Shape, middle: Shape) -> Shape:
        kept = [row[axis] for axis in rest]
        return (*kept[:place], *middle, *kept[place:])

    shape, zeros = inserted(x.shape, shift.shape), (0,) * len(x.shape)
    repeated = math.prod(shape) > shift.size and not all(index.is_cheap for index in indices)
    if repeated or not fits([shift] * 2) or len(indices) > 4:
        shift = context.stored(shift).value()
    strides = inserted(x.strides, (0,) * len(shift.shape))
    return Value.gather(x, strides, shift.restrided(shape, lambda s: (inserted(zeros, s), 0)))


@register_rule("gather")
def _gather(context: Context, x: Value, *indices: Value, axes: Shape, place: int) -> Value:
    return _selected(context, context.stored(x), indices, axes, place)


@register_rule("scatter")
def _scatter(
    context: Context,
    _: Value,
    value: Value,
    *indices: Value,
    axes: Shape,
    place: int,
    dtype: ir.DType,
    combine: Formula | None,
    distinct: bool,
    shape: Shape,
    strides: Shape,
    offset: int,
) -> Region:
    """Store `value`, or `combine(old, value)`, as a loop over the indices in C's order would."""
    home = context.home(context.equation.inputs[0])
    x = Region(home.buffer, dtype, shape, strides, offset)
    context.before_writing(x)

    def settled(operand: Value) -> Value:
        overlaps = any(region.may_overlap(x) for region, _ in operand.reads())
        return context.copy(operand).value() if overlaps or not operand.is_cheap else operand

    indices = tuple(map(settled, indices))
    destination = _selected(context, x, indices, axes, place)
    along = range(place, place + max(len(index.shape) for index in indices))
    extents = (1,) * (len(destination.shape) - len(value.shape)) + value.shape
    if combine is None and (distinct or all(extents[axis] == 1 for axis in along)):
        context.store(destination, value)  # no two stores to one element differ
        return home
    value = settled(value).broadcast_to(destination.shape)
    if context.target.shape == "cpu":
        scatter.in_order(context, destination, value, along, combine)
    elif scatter.has_atomic(combine, dtype, value.dtype):
        scatter.add_atomically(context, destination, value)
    else:
        extents = tuple(shape[axis] for axis in axes)
        places = _offsets(context, indices, extents, dense_strides(extents))
        scatter.by_sorting(context, destination, value, along, combine, places, math.prod(extents))
    return home
