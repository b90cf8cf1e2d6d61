"""Rules for stacks of matrix products, which choose a reduction, a kernel or a library."""

from dpx.compiler import ir
from dpx.compiler.kernels.matmul.direct import launch_direct
from dpx.compiler.kernels.matmul.library import Blas, by_library
from dpx.compiler.kernels.matmul.tiled import TileOrdering, launch_tiled
from dpx.compiler.lowering import Context, register_rule
from dpx.compiler.reductions import REDUCTIONS
from dpx.compiler.rules.reductions import reduce
from dpx.compiler.strides import Shape, broadcast_shapes, broadcast_strides, dense_strides
from dpx.compiler.values import Region, Value


@register_rule("matmul")
def _matmul(
    context: Context, a: Value, b: Value, ordering: TileOrdering, blas: Blas
) -> Region | Value:
    (result,) = context.equation.outputs
    out = context.empty(result.shape, result.dtype)
    summed = _multiply(context, a, b, out, ordering, blas)
    return out if summed is None else summed


@register_rule("matmul_into")
def _matmul_into(
    context: Context,
    _: Value,
    a: Value,
    b: Value,
    ordering: TileOrdering,
    blas: Blas,
    shape: Shape,
    strides: Shape,
    offset: int,
) -> Region:
    home = context.home(context.equation.inputs[0])
    out = Region(home.buffer, a.dtype, shape, strides, offset)
    context.before_writing(out)
    if (summed := _multiply(context, a, b, out, ordering, blas)) is not None:
        context.store(out, summed)
    return home


def _multiply(
    context: Context, a: Value, b: Value, out: Region, ordering: TileOrdering, blas: Blas
) -> Value | None:
    """Store the product to `out`, in C's order; or return it, if it can fuse with its users."""
    target, (m, k), n = context.target, a.shape[-2:], b.shape[-1]
    tuning = target.tuning
    small = out.size * k <= tuning.matmul_small_work or m * n * k <= tuning.matmul_small_matrix
    if ordering.is_free and 1 in (m, n) and (k > tuning.matmul_short_depth or not small):
        return _summed(context, a, b, out.shape)
    if ordering.is_free and not small and k <= tuning.matmul_inlined_depth and n >= 16 * k:
        return _summed(context, a, b, out.shape)
    if ordering.is_free and small:
        first, second = (_operand(context, x, out) for x in (a, b))
        context.add(launch_direct(first, second, out, target))
        return None
    if out.dtype.kind == "c":
        a, b, out = _as_real(context, a, b, out)
    first, second = (_operand(context, x, out) for x in (a, b))
    if ordering.is_free and by_library(context, first, second, out, blas):
        return None
    upper = ordering.is_free and m >= tuning.matmul_least_mirrored and _transposed(first) == second
    to = context.empty(out.shape, out.dtype) if upper else out
    for launch in launch_tiled(first, second, to, ordering, target, upper):
        context.add(launch)
    if not upper:
        return None
    below = Value.index((m, n), (1, -1))
    return context.apply(_mirrored, to.dtype, to.shape, below, to.value(), _transposed(to).value())


def _transposed(x: Region) -> Region:
    shape, strides = ((*row[:-2], row[-1], row[-2]) for row in (x.shape, x.strides))
    return x.view(shape, strides)


def _mirrored(below: ir.Expr, x: ir.Expr, opposite: ir.Expr) -> ir.Expr:
    return ir.select(below > 0, opposite, x)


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
    wide = ir.total_type(a.dtype)
    rows, columns = _with_axis(a, len(a.shape)), _with_axis(b, -2)
    full = broadcast_shapes(rows.shape, columns.shape)
    # A vector times a number is not worth a launch of its own.
    factors = (x.broadcast_to(full) if x.is_light(3) else x for x in (rows, columns))
    terms = context.compute("multiply", *(x.astype(wide) for x in factors))
    # Without its axes of extent 1 it has the matrix's shape, and so fuses with what stores that.
    depth = len(shape) - 1
    kept = [axis for axis, n in enumerate(terms.shape) if n != 1 or axis == depth]
    terms = terms.restrided(
        tuple(terms.shape[axis] for axis in kept), lambda s: (tuple(s[axis] for axis in kept), 0)
    )
    (total,) = reduce(context, REDUCTIONS["add"], [terms], (kept.index(depth),))

    def widened(strides: Shape) -> tuple[Shape, int]:
        known = dict(zip(kept, strides, strict=True))
        return tuple(known.get(axis, 0) for axis in range(depth + 2) if axis != depth), 0

    return total.restrided(shape, widened).astype(a.dtype)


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
