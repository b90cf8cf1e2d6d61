"""Rules for stacks of matrix products, which choose among a reduction and two kernels."""

from dpx.compiler import ir
from dpx.compiler.kernels.matmul.direct import launch_direct
from dpx.compiler.kernels.matmul.tiled import TileOrdering, launch_tiled
from dpx.compiler.lowering import Context, register_rule
from dpx.compiler.reductions import REDUCTIONS
from dpx.compiler.rules.reductions import reduce
from dpx.compiler.strides import Shape, broadcast_strides, dense_strides
from dpx.compiler.values import Region, Value


@register_rule("matmul")
def _matmul(context: Context, a: Value, b: Value, ordering: TileOrdering) -> Region | Value:
    (result,) = context.equation.outputs
    out = context.empty(result.shape, result.dtype)
    summed = _multiply(context, a, b, out, ordering)
    return out if summed is None else summed


@register_rule("matmul_into")
def _matmul_into(
    context: Context,
    _: Value,
    a: Value,
    b: Value,
    ordering: TileOrdering,
    shape: Shape,
    strides: Shape,
    offset: int,
) -> Region:
    home = context.home(context.equation.inputs[0])
    out = Region(home.buffer, a.dtype, shape, strides, offset)
    context.before_writing(out)
    if (summed := _multiply(context, a, b, out, ordering)) is not None:
        context.store(out, summed)
    return home


def _multiply(
    context: Context, a: Value, b: Value, out: Region, ordering: TileOrdering
) -> Value | None:
    """Store the product to `out`, in C's order; or return it, if it can fuse with its users."""
    target, (m, k), n = context.target, a.shape[-2:], b.shape[-1]
    tuning = target.tuning
    small = out.size * k <= tuning.matmul_small_work or m * n * k <= tuning.matmul_small_matrix
    if ordering.is_free and 1 in (m, n) and (k > tuning.matmul_short_depth or not small):
        return _summed(context, a, b, out.shape)
    if ordering.is_free and small:
        first, second = (_operand(context, x, out) for x in (a, b))
        context.add(launch_direct(first, second, out, target))
        return None
    if out.dtype.kind == "c":
        a, b, out = _as_real(context, a, b, out)
    first, second = (_operand(context, x, out) for x in (a, b))
    for launch in launch_tiled(first, second, out, ordering, target):
        context.add(launch)
    return None


def _operand(context: Context, value: Value, out: Region) -> Region:
    """Return memory apart from `out` that holds a value, with the batch axes of `out`."""
    x, shape = context.stored(value), out.shape[:-2] + value.shape[-2:]
    if x.may_overlap(out):
        x = context.copy(value)
    return x.view(shape, broadcast_strides(x.shape, x.strides, shape))


def _with_axis(x: Value, place: int) -> Value:
    """Return a value with an axis of extent 1 at a place."""
    shape = (*x.shape[:place], 1, *x.shape[place:])
    return x.restrided(shape, lambda s: ((*s[:place], 0, *s[place:]), 0))


def _summed(context: Context, a: Value, b: Value, shape: Shape) -> Value:
    """Return a product with a vector as one fused reduction: it reads each element once."""
    wide = ir.float32 if a.dtype == ir.float16 else a.dtype
    rows, columns = _with_axis(a, len(a.shape)), _with_axis(b, -2)
    terms = context.compute("multiply", rows.astype(wide), columns.astype(wide))
    (total,) = reduce(context, REDUCTIONS["add"], [terms], (len(shape) - 1,))
    return total.restrided(shape, lambda s: ((*s[:-2], s[-1]), 0)).astype(a.dtype)


def _times_i(z: ir.Expr, turned: ir.Expr) -> ir.Expr:
    return ir.select(turned, ir.make_complex(-z.imag, z.real), z)


def _as_real(context: Context, a: Value, b: Value, out: Region) -> tuple[Value, Value, Region]:
    """Return real matrices whose product holds the parts of `a @ b` side by side, and its place.

    A row of `a` becomes (re, im, re, im...), and a row of `b` is followed by i times itself.
    """

    def parts(x: Region) -> Region:
        shape, strides = (*x.shape[:-1], 2 * x.shape[-1]), (*(2 * s for s in x.strides[:-1]), 1)
        return x.view(shape, strides)._replace(dtype=ir.real_of(x.dtype))

    rows = a.region if a.region is not None and a.region.strides[-1] == 1 else context.copy(a)
    *stack, k, n = b.shape
    turned = Value.index((2, 1), (1, 0))
    pairs = context.apply(_times_i, b.dtype, (*stack, k, 2, n), _with_axis(b, -1), turned)
    columns = context.copy(pairs).view(shape := (*stack, 2 * k, n), dense_strides(shape))
    return parts(rows).value(), parts(columns).value(), parts(out)
