"""Rules for reductions and scans. Other rules may call `reduce` and `scan` on their own values."""

from collections.abc import Sequence

from dpx.compiler.ir import DType
from dpx.compiler.kernels.map import fits
from dpx.compiler.kernels.reduce.rows import Fold, Rows
from dpx.compiler.kernels.scan import once
from dpx.compiler.kernels.scan.blocks import scan_kernel, scan_schedule
from dpx.compiler.kernels.teams import Axes
from dpx.compiler.lowering import Context, register_rule
from dpx.compiler.nest import Nest
from dpx.compiler.reductions import Reduction
from dpx.compiler.strides import Shape, axis_order, dense_strides, reduced_shape, replaced
from dpx.compiler.values import Value


def _identities(reduction: Reduction, state: Sequence[Value], shape: Shape) -> list[Value]:
    numbers = reduction.neutral([x.dtype for x in state])
    return [Value.scalar(number, number.dtype).broadcast_to(shape) for number in numbers]


def _fitting(context: Context, state: Sequence[Value]) -> tuple[Value, ...]:
    return tuple(x if fits(list(state)) else context.stored(x).value() for x in state)


def _unrolled(reduction: Reduction, state: Sequence[Value], axes: Shape, most: int) -> Value | None:
    """Return a short reduction of broadcast operands as a recipe, such as pairwise distances.

    Its results outnumber the operands, so the next kernel should compute rather than load them.
    """
    x, axis = state[0], axes[0]
    if len(state) > 1 or len(axes) > 1 or x.is_cheap or x.shape[axis] > most:
        return None
    if 2 * Axes(axes, state, []).stored > x.size:
        return None
    shape = replaced(x.shape, axis, 1)

    def tree(start: int, stop: int) -> Value:
        if stop - start == 1:
            return x.restrided(shape, lambda s: (s, start * s[axis]))
        middle = (start + stop) // 2
        return Value.apply(reduction, x.dtype, shape, tree(start, middle), tree(middle, stop))

    result = tree(0, x.shape[axis])
    return result if fits([result]) else None


def reduce(
    context: Context,
    reduction: Reduction,
    state: Sequence[Value],
    axes: Shape,
    strides: Shape | None = None,
) -> list[Value]:
    """Reduce each element's `state` along `axes`, which stay in the results with extent 1."""
    shape = reduced_shape(state[0].shape, axes)
    if not state[0].size:
        return _identities(reduction, state, shape)
    if not (axes := tuple(sorted(axis for axis in axes if state[0].shape[axis] > 1))):
        return list(state)
    most = context.target.tuning.reduce_inlined_columns
    if (unrolled := _unrolled(reduction, state, axes, most)) is not None:
        return [unrolled]
    results = [context.empty(shape, x.dtype, strides) for x in state]
    context.add(Rows.into(results, Fold(reduction, _fitting(context, state)), axes))
    return [region.value() for region in results]


def scan(
    context: Context,
    reduction: Reduction,
    state: Sequence[Value],
    axis: int,
    include_initial: bool = False,
    strides: Shape | None = None,
    dtypes: Sequence[DType] | None = None,
) -> list[Value]:
    """Return the running totals along an axis; `include_initial` puts the identity first.

    A long row's elements are evaluated twice, and are never stored. `dtypes` asks for only the
    first parts of the state, converted.
    """
    shape = state[0].shape
    longer = replaced(shape, axis, shape[axis] + include_initial)
    dtypes = dtypes or [x.dtype for x in state]
    if not state[0].size:
        return list(map(Value.astype, _identities(reduction, state, longer), dtypes))
    values = list(_fitting(context, state))
    results = [context.empty(longer, dtype, strides) for dtype in dtypes]
    strides = results[0].strides
    destinations = [x.view(shape, strides, strides[axis] * include_initial) for x in results]
    if include_initial:
        destinations += [x.view(shape, replaced(strides, axis, 0)) for x in results]
    written = [region.value() for region in destinations]
    if once.suits(values, axis, reduction, context.target):
        once.scan_once(context, reduction, values[0], axis, written)
        return [region.value() for region in results]
    schedule = scan_schedule(Axes((axis,), values, written), context.target, reduction.in_order)
    if (chunks := schedule.chunks) > 1:
        length = schedule.chunk[1]

        def cut(s: Shape) -> tuple[Shape, int]:
            return (*replaced(s, axis, s[axis] * length), s[axis]), 0

        # Nothing follows the last chunk, so only the full ones need a total.
        pieces = [x.restrided((*replaced(shape, axis, chunks - 1), length), cut) for x in values]
        order = (*_dense_like(pieces[0].shape[:-1], strides), 1)
        totals = reduce(context, reduction, pieces, (len(shape),), order)
        totals = [x.restrided(x.shape[:-1], lambda s: (s[:-1], 0)) for x in totals]
        order = _dense_like(replaced(shape, axis, chunks), strides)
        before = scan(context, reduction, totals, axis, True, order)
        values += [x.restrided(shape, lambda s: (s, 0)) for x in before]
    nest = Nest(shape, schedule.groups, values, written, target=context.target)
    kernel = scan_kernel(nest.pattern, reduction, len(state), len(dtypes), schedule.form)
    context.add(schedule.launch(kernel, nest.arguments))
    return [region.value() for region in results]


def _dense_like(shape: Shape, strides: Shape) -> Shape:
    return dense_strides(shape, axis_order(shape, strides))


@register_rule("reduce")
def _reduce(context: Context, *state: Value, reduction: Reduction, axes: Shape) -> list[Value]:
    return reduce(context, reduction, state, axes, context.equation.outputs[0].strides)


@register_rule("scan")
def _scan(
    context: Context, *state: Value, reduction: Reduction, axis: int, include_initial: bool
) -> list[Value]:
    outputs = context.equation.outputs
    dtypes = [result.dtype for result in outputs]
    return scan(context, reduction, state, axis, include_initial, outputs[0].strides, dtypes)
