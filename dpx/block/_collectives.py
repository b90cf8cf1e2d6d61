"""What the work-items compute together: reductions, scans, histograms and matrix products.

Reductions and scans take an axis one index bit at a time. The tree of combinations depends on
the layout alone, so shuffles and local memory give the same bits.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dpx.block import _shared
from dpx.block._arrays import as_mask
from dpx.block._control import as_tuple, loop, shaped_like
from dpx.block._group import Held, WorkGroup, combinations, masked_by
from dpx.block._layouts import (
    Distributed,
    PaddedSharedLayout,
    SliceLayout,
    SwizzledSharedLayout,
    TensorLayout,
    as_int,
    axis_bits,
    powers_of_two,
)
from dpx.block._shapes import reshape
from dpx.block._tensor import (
    AUTO,
    Operand,
    Tensor,
    as_tensor,
    broadcast,
    elementwise,
    full,
    parent_of,
    require_distributed,
    reshaped_bits,
    with_inferred_layout,
)
from dpx.block._trace import kernel_trace, record_results
from dpx.compiler import ir, ops
from dpx.compiler.ir import Expr
from dpx.compiler.strides import replaced

_COMMUTING = "add multiply maximum minimum fmax fmin bitwise_and bitwise_or bitwise_xor".split()
_EXTREMES = {ops.TABLE["maximum"]: "max", ops.TABLE["minimum"]: "min"}
_GATHERED_BITS = 4  # a reduction reads up to 16 partial results from local memory at a time
_FMA = ops.Op("fma", ["fff->f", "ddd->d"], lambda *xs: ir.call("fma", *xs))


class _Combiner:
    """A user's function of two elements, traced once on scalars."""

    def __init__(self, fn: Callable[..., Any], xs: Sequence[Tensor]) -> None:
        trace, dtypes = kernel_trace(), [x.dtype for x in xs]
        with trace.scope("combiner") as self._scope:
            self._inputs = [Tensor(dtype, (), None) for dtype in dtypes * 2]
            returned = as_tuple(fn(*self._inputs))
            if [getattr(x, "dtype", None) for x in returned] != dtypes or any(
                x.shape for x in returned
            ):
                raise ValueError(
                    f"the function must return a scalar of each operand's dtype, "
                    f"{', '.join(map(str, dtypes))}, not {returned}"
                )
            self._outputs = [as_tensor(x) for x in returned]
            trace.use(*self._outputs)
        self.commutes = all(
            x._formula[0] in map(ops.lookup, _COMMUTING)
            and set(map(id, x._formula[1])) == set(map(id, self._inputs[k :: len(xs)]))
            for k, x in enumerate(self._outputs)
        )
        # With selects, NVIDIA's compiler waits for some masked loads before it starts the rest.
        self._extreme = None
        if self.commutes and dtypes == [ir.float32] and trace.target.dialect == "cuda":
            self._extreme = _EXTREMES.get(self._outputs[0]._formula[0])

    def __call__(self, group: WorkGroup, a: Sequence[Held], b: Sequence[Held]) -> list[Held]:
        results = [Held(x.threads, {}) for x in b]
        for key in b[0].registers:
            if self._extreme:
                value = ir.extreme_or_nan(self._extreme, a[0].registers[key], b[0].registers[key])
                results[0].registers[key] = ir.let("t", value)
                continue
            for scalar, held in zip(self._inputs, [*a, *b], strict=True):
                scalar._held = group.scalar(held.registers[key])
            self._scope.emit(group)
            for result, scalar in zip(results, self._outputs, strict=True):
                result.registers[key] = scalar._held.registers[0]
        return results


def _operands(name: str, x: Any) -> tuple[Tensor, ...]:
    xs = [require_distributed(name, item) for item in as_tuple(x) or (x,)]
    if len({item.shape for item in xs}) > 1:
        raise ValueError(f"{name} needs tensors of one shape, not {[item.shape for item in xs]}")
    return broadcast(*xs)


def _is_set(group: WorkGroup, held: Held, bit: int) -> Expr:
    return ir.let("upper", (group.item & 1 << held.threads.index(bit)) != 0)


def _is_far(group: WorkGroup, held: Held, bit: int) -> bool:
    return bit in held.threads and not group.can_shuffle(held.threads.index(bit))


def _halves(group: WorkGroup, held: Held, bit: int, gathered: int) -> tuple[Held, Held]:
    """Return the elements whose index lacks a bit, and has it, each in the items of both.

    If that takes local memory, all the `gathered` bits are brought into registers at once.
    """
    if _is_far(group, held, bit):
        held = group.through_memory(held, tuple(k & ~gathered for k in held.threads))
    threads, registers = tuple(k & ~bit for k in held.threads), held.registers
    if bit not in held.threads:
        low = {key: value for key, value in registers.items() if not key & bit}
        return Held(threads, low), Held(threads, {key: registers[key | bit] for key in low})
    upper, lane = _is_set(group, held, bit), ir.lane_id() ^ 1 << held.threads.index(bit)
    pairs = {key: (own, group.shuffle(own, lane)) for key, own in registers.items()}
    low = {key: ir.let("low", ir.select(upper, b, a)) for key, (a, b) in pairs.items()}
    high = {key: ir.let("high", ir.select(upper, a, b)) for key, (a, b) in pairs.items()}
    return Held(threads, low), Held(threads, high)


def reduce(x: Tensor | Sequence[Tensor], axis: int | None, fn: Callable[..., Any]) -> Any:
    """Combine the elements along an axis, in order, with an associative function.

    `fn(a, b)` computes on scalars. For a tuple of tensors it is `fn(*a, *b)`, and returns a
    tuple. The result has `SliceLayout(axis, layout)`, or is a scalar if no axis is left.
    `axis=None` flattens first.
    """
    xs = _operands("reduce", x)
    if axis is None:
        xs, axis = tuple(reshape(item, [int(np.prod(item.shape))]) for item in xs), 0
    shape, dim = xs[0].shape, as_int("axis", axis)
    if not 0 <= dim < len(shape):
        raise ValueError(f"axis must be from 0 to {len(shape) - 1} for shape {shape}, not {dim}")
    combine, rest = _Combiner(fn, xs), replaced(shape, dim)
    results = [
        with_inferred_layout(t, rest, lambda a: SliceLayout(dim, a), lambda b: parent_of(b, dim))
        for t in xs
    ]

    def compute(group: WorkGroup, *operands: Held) -> list[Held]:
        held, bits = list(operands), axis_bits(shape, dim)
        if combine.commutes:  # any order will do, so each item starts with all that it holds
            threads = held[0].threads
            bits.sort(key=lambda bit: threads.index(bit) if bit in threads else -1)
        for k, bit in enumerate(bits):
            far = itertools.takewhile(lambda b: _is_far(group, held[0], b), bits[k:])  # noqa: B023
            gathered = sum(itertools.islice(far, _GATHERED_BITS))
            low, high = zip(*(_halves(group, item, bit, gathered) for item in held), strict=True)
            held = combine(group, low, high)
        names = reshaped_bits(replaced(shape, dim, 1), rest)
        return [item.renamed(names) for item in held]

    record_results(results, compute, *xs)
    return shaped_like(x, results)


def associative_scan(
    x: Tensor | Sequence[Tensor], axis: int, fn: Callable[..., Any], reverse: bool = False
) -> Any:
    """Return the running combinations along an axis; `fn` is as for `reduce`.

    `reverse` gives what flipping the axis, scanning and flipping it back would.
    """
    xs = _operands("associative_scan", x)
    shape, rank = xs[0].shape, len(xs[0].shape)
    if not -rank <= (axis := as_int("axis", axis)) < rank:
        raise ValueError(f"axis must be from {-rank} to {rank - 1} for shape {shape}, not {axis}")
    combine = _Combiner(fn, xs)
    results = [with_inferred_layout(item, shape, lambda a: a, lambda b: b) for item in xs]

    def compute(group: WorkGroup, *operands: Held) -> list[Held]:
        # After each bit, `scans` are right within runs twice as long, and `totals` sum those runs.
        scans, totals = [Held(t, dict(r)) for t, r in operands], list(operands)
        bits = axis_bits(shape, axis % rank)
        for bit in bits:
            low, high = zip(*(_halves(group, item, bit, bit) for item in totals), strict=True)
            earlier, later = (high, low) if reverse else (low, high)
            keys, is_later = list(scans[0].registers), ir.const(True, ir.bool_)
            if bit in scans[0].threads:
                is_later = _is_set(group, scans[0], bit) ^ bool(reverse)
            else:
                keys = [key for key in keys if bool(key & bit) != bool(reverse)]
            kept = max(earlier[0].registers)
            before = [Held(t, {key: r[key & kept] for key in keys}) for t, r in earlier]
            own = [Held(t, {key: r[key] for key in keys}) for t, r in scans]
            for (_, registers), (_, new) in zip(scans, combine(group, before, own), strict=True):
                for key, value in new.items():
                    registers[key] = ir.let("scan", ir.select(is_later, value, registers[key]))
            if bit != bits[-1]:
                totals = combine(group, earlier, later)
        return scans

    record_results(results, compute, *xs)
    return shaped_like(x, results)


def histogram(
    x: Tensor, bins: int, mask: Operand | None = None, layout: TensorLayout | None = None
) -> Tensor:
    """Count, as int32, how often each integer from 0 up to `bins` occurs. Others are dropped."""
    if len(require_distributed("histogram", x).shape) != 1:
        raise ValueError(f"histogram takes a 1-D tensor, not {x!r}; reshape it")
    if x.dtype.kind not in "iu":
        raise ValueError(f"histogram counts integers, not {x.dtype}; use astype")
    if layout is None:
        raise ValueError("histogram needs the layout of its result; pass layout=")
    values, counted = broadcast(x, as_mask(mask))
    if values.shape != x.shape:
        raise ValueError(f"a mask of shape {values.shape} does not broadcast to {x.shape}")
    (bins,) = powers_of_two("the bins", [bins])
    result = Tensor(ir.int32, (bins,), layout)

    def compute(group: WorkGroup, numbers: Held, masks: Held) -> Held:
        group.barriers.refuse_in_partition("a histogram")
        threads, bits = result._threads(group), axis_bits(result.shape, 0)
        first = group.position(threads, {bit: bit for bit in bits})
        keys = combinations(bit for bit in bits if bit not in threads)
        with group.scratch(ir.int32, bins) as (counts, announce):
            announce("write")
            with masked_by(group.is_first_copy(threads)):
                for key in keys:
                    counts[first + key] = 0
            announce("atomic")
            with masked_by(group.is_first_copy(numbers.threads)):
                for key, number in numbers.registers.items():
                    with ir.if_(masks.registers[key] & (ir.cast(number, ir.uint64) < bins)):
                        ir.atomic("add", counts + number, 1)
            announce("read")
            return Held(threads, {key: ir.let("count", counts[first + key]) for key in keys})

    record_results([result], compute, values, counted)
    return result


def dot(a: Tensor, b: Tensor, acc: Tensor | None = None) -> Tensor:
    """Return `acc + a @ b` for 2-D tensors, computed in the dtype and layout of `acc`.

    The factors may have any layouts. Without `acc`, the result has the layout of `a`, and the
    dtype that their product has.
    """
    shapes = [require_distributed("dot", x).shape for x in (a, b)]
    if len(a.shape) != 2 or len(b.shape) != 2 or a.shape[1] != b.shape[0]:
        raise ValueError(
            f"dot multiplies shapes (m, k) and (k, n), not {shapes[0]} and {shapes[1]}"
        )
    shape, depth = (a.shape[0], b.shape[1]), a.shape[1]
    dtype = ops.resolve(
        ops.TABLE["multiply"], [a.dtype, b.dtype], kernel_trace().target.fp64
    ).output
    if acc is None:
        acc = full(shape, 0, dtype, a.layout)
        kernel_trace().link(a, acc)
    if require_distributed("dot", acc).shape != shape or not np.can_cast(
        dtype, acc.dtype, "same_kind"
    ):
        raise ValueError(f"{acc!r} cannot accumulate a {dtype} product of shape {shape}")
    # One step along k reads a column of a and a row of b. The pad spreads a column over the banks.
    left = _shared.allocate_shared(a.dtype, a.shape, PaddedSharedLayout([(max(depth, 32), 1)]), a)
    right = _shared.allocate_shared(b.dtype, b.shape, SwizzledSharedLayout(1, 1, 1, [1, 0]), b)
    columns = _shared.memdesc_trans(left, [1, 0])

    def factor(memory: Any, k: Tensor, axis: int, total: Tensor) -> Tensor:
        layout = SliceLayout(axis, total.layout) if isinstance(total.layout, Distributed) else AUTO
        return as_tensor(_shared.shared_load(_shared.memdesc_index(memory, k), layout), total.dtype)

    def add_product(k: Tensor, total: Tensor) -> Tensor:
        x, y = factor(columns, k, 1, total)[:, None], factor(right, k, 0, total)[None, :]
        return elementwise(_FMA, x, y, total) if total.dtype.char in "fd" else x * y + total

    unroll = 8 if kernel_trace().target.shape == "gpu" else 0
    result: Tensor = loop(0, depth, add_product, acc, 1, unroll)
    _shared.shared_dealloc(left)
    _shared.shared_dealloc(right)
    return result
