"""Stores through indices that may repeat, with the outcome of a loop over them in order.

`destination` is a value that gathers from the memory to write, and `along` lists the axes that
its indices run over. With `combine`, each element stores `combine(old, value)`.
"""

from collections.abc import Sequence

from dpx.caches import cached
from dpx.compiler import ir
from dpx.compiler.kernels.sort import radix
from dpx.compiler.lowering import Context
from dpx.compiler.nest import Nest, Operands, Pattern
from dpx.compiler.strides import cdiv
from dpx.compiler.values import Formula, Value

# Elements that a tallying work-group takes for each slot, which pay for clearing and emptying it.
_PER_SLOT = 8


def _nest(
    context: Context,
    destination: Value,
    value: Value,
    along: Sequence[int],
    combine: Formula | None,
) -> Nest:
    shape = destination.shape
    if combine is not None:
        value = Value.apply(combine, destination.dtype, shape, destination, value)
    rest = [axis for axis in range(len(shape)) if axis not in along]
    return Nest(shape, [along, rest], [value], [destination], target=context.target)


def in_order(
    context: Context,
    destination: Value,
    value: Value,
    along: Sequence[int],
    combine: Formula | None,
) -> None:
    """Run that loop itself, in parallel only over the other axes. It suits a CPU."""
    nest = _nest(context, destination, value, along, combine)
    width, tuning = nest.extents[1], context.target.tuning
    whole = cdiv(width, tuning.cpu_lanes) * tuning.cpu_lanes
    size = 1 if width == 1 else min(tuning.scatter_cpu_width, whole)
    context.launch(_loop_kernel(nest.pattern), nest.arguments, (cdiv(width, size),), (size,))


@cached
def _loop_kernel(pattern: Pattern) -> ir.Kernel:
    with ir.kernel("scatter_in_order") as kernel:
        operands = Operands(pattern)
        count, width = operands.extents
        column = ir.let("column", ir.global_id())
        with ir.if_(column < width), ir.for_("k", 0, count) as k:
            point = operands.at(k, column)
            point.store(0, point.value(0))
    return kernel


def has_atomic(combine: Formula | None, dtype: ir.DType, operand: ir.DType) -> bool:
    """Tell whether `combine` is an addition that devices do atomically."""
    is_add = getattr(combine, "label", None) == "add"
    return is_add and dtype == operand and dtype.kind in "iuf" and dtype.itemsize >= 4


def add_atomically(context: Context, destination: Value, value: Value) -> None:
    """Add in any order, so floating-point sums may round differently from run to run."""
    nest = _nest(context, destination, value, range(len(value.shape)), None)
    size = context.target.group_size
    kernel, each = _atomic_kernel(nest.pattern), size
    slots = context.target.tuning.scatter_gpu_slots
    if context.target.local_atomics64 and value.size >= 2 * _PER_SLOT * slots:
        kernel, each = _tallying_kernel(nest.pattern, size, slots), _PER_SLOT * slots
    context.launch(kernel, nest.arguments, (cdiv(value.size, each),), (size,))


@cached
def _atomic_kernel(pattern: Pattern) -> ir.Kernel:
    with ir.kernel("scatter_add") as kernel:
        operands = Operands(pattern)
        (out,) = pattern.destinations
        i = ir.let("i", ir.global_id())
        with ir.if_(i < operands.extents[0]):
            point = operands.at(i, 0)
            ir.atomic("add", operands.parameters[out] + point.offset(out), point.value(0))
    return kernel


@cached
def _tallying_kernel(pattern: Pattern, size: int, slots: int) -> ir.Kernel:
    """Additions to one place queue up, so a work-group first sums those it can in local memory.

    Each slot there belongs to the first place that asks for it.
    """
    (out,), vacant = pattern.destinations, -(2**63)
    dtype = pattern.terms[out].dtype
    with ir.kernel("scatter_tally", (size,)) as kernel:
        operands = Operands(pattern)
        places = ir.local_array("places", ir.int64, slots)
        sums = ir.local_array("sums", dtype, slots)
        with ir.for_("slot", ir.local_id(), slots, size) as slot:
            places[slot] = vacant
            sums[slot] = -0.0 if dtype.kind == "f" else 0
        ir.barrier()
        first = ir.let("first", ir.group_id() * (_PER_SLOT * slots))
        stop = ir.let("stop", ir.minimum(first + _PER_SLOT * slots, operands.extents[0]))
        with ir.for_("i", first + ir.local_id(), stop, size) as i:
            point = operands.at(i, 0)
            place, value = ir.let("place", ir.cast(point.offset(out), ir.int64)), point.value(0)
            slot = ir.let("slot", ir.cast(place & slots - 1, ir.int32))
            owner = ir.let("owner", ir.atomic("cas", places + slot, vacant, place))
            with ir.if_((owner == vacant) | (owner == place)):
                ir.atomic("add", sums + slot, value)
            with ir.else_():
                ir.atomic("add", operands.parameters[out] + place, value)
        ir.barrier()
        with ir.for_("slot", ir.local_id(), slots, size) as slot, ir.if_(places[slot] != vacant):
            ir.atomic("add", operands.parameters[out] + places[slot], sums[slot])
    return kernel


def by_sorting(
    context: Context,
    destination: Value,
    value: Value,
    along: Sequence[int],
    combine: Formula | None,
    places: Value,
    limit: int,
) -> None:
    """Bring equal `places`, which are below `limit`, together; one work-item stores each run."""
    places = places.astype(ir.uint32 if limit <= 2**32 else ir.uint64)
    row = context.contiguous(places).view((1, places.size), (places.size, 1))
    ranked, order = radix.sort_rows(context, row, indices=True, bits=(limit - 1).bit_length())
    assert order is not None
    nest = _nest(context, destination, value, along, combine)
    kernel = _runs_kernel(nest.pattern, ranked.dtype, order.dtype, combine is None)
    size = context.target.group_size
    context.launch(kernel, [*nest.arguments, ranked, order], (cdiv(value.size, size),), (size,))


@cached
def _runs_kernel(
    pattern: Pattern, place_type: ir.DType, order_type: ir.DType, only_last: bool
) -> ir.Kernel:
    with ir.kernel("scatter_runs") as kernel:
        operands = Operands(pattern)
        places, order = ir.pointer("places", place_type), ir.pointer("order", order_type)
        count, width = operands.extents
        i = ir.let("i", ir.global_id(0, pattern.index_type))
        k, column = ir.var("k", i // width), ir.let("column", i % width)
        with ir.if_(k < count):
            place = ir.let("place", places[k])
            if only_last:
                is_owner = (k + 1 == count) | (places[k + 1] != place)
            else:
                is_owner = (k == 0) | (places[k - 1] != place)
            with ir.if_(is_owner), ir.while_((k < count) & (places[k] == place)):
                point = operands.at(order[k], column)
                point.store(0, point.value(0))
                k.set(k + 1)
    return kernel
