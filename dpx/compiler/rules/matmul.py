"""Rules for stacks of matrix products. With a schedule they are tiled, and without one direct."""

from dpx.compiler.kernels.matmul.direct import launch_direct
from dpx.compiler.kernels.matmul.tiled import Tiling, launch_tiled
from dpx.compiler.lowering import Context, register_rule
from dpx.compiler.strides import Shape, broadcast_strides
from dpx.compiler.values import Region, Value


def _multiply(context: Context, a: Value, b: Value, out: Region, schedule: Tiling | None) -> None:
    operands = []
    for value in (a, b):
        x, shape = context.stored(value), out.shape[:-2] + value.shape[-2:]
        if x.may_overlap(out):
            x = context.copy(value)
        operands.append(x.view(shape, broadcast_strides(x.shape, x.strides, shape)))
    first, second = operands
    if schedule is None:
        context.add(launch_direct(first, second, out, context.target))
    else:
        for launch in launch_tiled(first, second, out, schedule, context.target):
            context.add(launch)


@register_rule("matmul")
def _matmul(context: Context, a: Value, b: Value, schedule: Tiling | None) -> Region:
    (result,) = context.equation.outputs
    out = context.empty(result.shape, result.dtype)
    _multiply(context, a, b, out, schedule)
    return out


@register_rule("matmul_into")
def _matmul_into(
    context: Context,
    _: Value,
    a: Value,
    b: Value,
    schedule: Tiling | None,
    shape: Shape,
    strides: Shape,
    offset: int,
) -> Region:
    home = context.home(context.equation.inputs[0])
    out = Region(home.buffer, a.dtype, shape, strides, offset)
    context.before_writing(out)
    _multiply(context, a, b, out, schedule)
    return home
