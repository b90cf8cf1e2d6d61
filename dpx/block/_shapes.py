"""Changing a tensor's shape or layout. Only `convert_layout` is meant to move data."""

import math
from collections.abc import Sequence

from dpx.block._group import Held, WorkGroup
from dpx.block._layouts import (
    AutoLayout,
    BlockedLayout,
    Distributed,
    SliceLayout,
    TensorLayout,
    axis_bits,
    index_bits,
    permutation,
    powers_of_two,
    with_renamed_bits,
)
from dpx.block._tensor import (
    Tensor,
    broadcast,
    parent_of,
    require_distributed,
    reshaped_bits,
    with_inferred_layout,
)
from dpx.block._trace import kernel_trace, record_results
from dpx.compiler.strides import Shape


def reshape(x: Tensor, shape: Sequence[int], can_reorder: bool = False) -> Tensor:
    """Return the elements in row-major order in another shape, with the layout that fits."""
    old, new = require_distributed("reshape", x).shape, powers_of_two("a tensor's extents", shape)
    if can_reorder:
        raise ValueError("can_reorder is not supported: reshape always keeps the elements' order")
    if not new or math.prod(old) != math.prod(new):
        raise ValueError(f"cannot reshape {old} to {new}: it needs an axis, and as many elements")
    if new == old:
        return x
    names, back = reshaped_bits(old, new), reshaped_bits(new, old)
    result = with_inferred_layout(
        x,
        new,
        lambda a: with_renamed_bits(a, names, new),
        lambda b: with_renamed_bits(b, back, old),
    )
    record_results([result], lambda group, held: held.renamed(names), x)
    return result


def _permuting(shape: Shape, order: Sequence[int]) -> tuple[Shape, dict[int, int]]:
    new = tuple(shape[axis] for axis in order)
    old_bits = (bit for axis in reversed(order) for bit in axis_bits(shape, axis))
    return new, dict(zip(old_bits, index_bits(new), strict=True))


def _permuted(layout: Distributed, shape: Shape, order: Sequence[int]) -> Distributed:
    if isinstance(layout, BlockedLayout):
        lists = layout.size_per_thread, layout.threads_per_warp, layout.warps_per_cta
        s, t, w = ([entries[axis] for axis in order] for entries in lists)
        return BlockedLayout(s, t, w, [order.index(axis) for axis in layout.order])
    new, names = _permuting(shape, order)
    return with_renamed_bits(layout, names, new)


def permute(x: Tensor, order: Sequence[int]) -> Tensor:
    """Reorder the axes, and the layout with them."""
    axes = permutation(order, len(require_distributed("permute", x).shape))
    back = [axes.index(axis) for axis in range(len(axes))]
    shape, names = _permuting(x.shape, axes)
    result = with_inferred_layout(
        x, shape, lambda a: _permuted(a, x.shape, axes), lambda b: _permuted(b, shape, back)
    )
    record_results([result], lambda group, held: held.renamed(names), x)
    return result


def _joined(layout: Distributed, shape: Shape) -> Distributed:
    if isinstance(layout, BlockedLayout):
        s, t, w = layout.size_per_thread, layout.threads_per_warp, layout.warps_per_cta
        return BlockedLayout([*s, 2], [*t, 1], [*w, 1], [len(shape), *layout.order])
    parent = parent_of(layout, len(shape))
    if parent and axis_bits((*shape, 2), len(shape))[0] not in parent._threads((*shape, 2)):
        return parent
    return with_renamed_bits(layout, {bit: bit for bit in index_bits(shape)}, (*shape, 2))


def _halved(layout: Distributed) -> Distributed:
    last = layout._rank - 1
    if isinstance(layout, BlockedLayout):
        s, t, w = layout.size_per_thread, layout.threads_per_warp, layout.warps_per_cta
        if t[last] == w[last] == 1:
            return BlockedLayout(
                s[:last], t[:last], w[:last], [a for a in layout.order if a < last]
            )
    return SliceLayout(last, layout)


def join(a: Tensor, b: Tensor) -> Tensor:
    """Broadcast two tensors of one dtype, and pair their elements along a new last axis."""
    a, b = broadcast(a, b)
    shape = require_distributed("join", a).shape
    if a.dtype != b.dtype:
        raise ValueError(f"join needs one dtype, not {a.dtype} and {b.dtype}; use astype")
    result = with_inferred_layout(a, (*shape, 2), lambda layout: _joined(layout, shape), _halved)
    (bit,) = axis_bits(result.shape, len(shape))

    def compute(group: WorkGroup, first: Held, second: Held) -> Held:
        odd = {key | bit: value for key, value in second.registers.items()}
        return Held(first.threads, first.registers | odd)

    record_results([result], compute, a, b)
    return result


def split(x: Tensor) -> tuple[Tensor, Tensor]:
    """Undo `join`: return the two halves of a last axis of extent 2, without that axis."""
    shape = require_distributed("split", x).shape[:-1]
    if x.shape[-1] != 2:
        raise ValueError(f"split needs a last axis of extent 2, and the shape is {x.shape}")
    a, b = (
        with_inferred_layout(x, shape, _halved, lambda layout: _joined(layout, shape))
        for _ in range(2)
    )
    (bit,) = axis_bits(x.shape, len(shape))

    def compute(group: WorkGroup, held: Held) -> list[Held]:
        threads, registers = group.move(held, tuple(k & ~bit for k in held.threads))
        keys = [key for key in registers if not key & bit]
        return [Held(threads, {key: registers[key | half] for key in keys}) for half in (0, bit)]

    record_results([a, b], compute, x)
    return a, b


def convert_layout(x: Tensor, layout: TensorLayout, assert_trivial: bool = False) -> Tensor:
    """Return the same values in another layout.

    With `assert_trivial` it is a TypeError unless each work-item keeps the elements it has.
    """
    result = Tensor(require_distributed("convert_layout", x).dtype, x.shape, layout)

    def compute(group: WorkGroup, held: Held) -> Held:
        if assert_trivial and held.threads != result._threads(group):
            raise TypeError(
                f"converting {x._placed} to {result._placed} is not trivial for shape {x.shape}: "
                "elements move between work-items"
            )
        return held

    record_results([result], compute, x)
    return result


def set_auto_layout(x: Tensor, layout: Distributed) -> Tensor:
    """Decide the AutoLayout of `x`, and so of the tensors that it is made from and makes."""
    if not isinstance(require_distributed("set_auto_layout", x).layout, AutoLayout):
        raise ValueError(f"set_auto_layout needs AutoLayout, not {x.layout}; use convert_layout")
    if not isinstance(layout, Distributed):
        raise ValueError(f"set_auto_layout sets a distributed layout, not {layout!r}")
    result = Tensor(x.dtype, x.shape, layout)
    kernel_trace().link(x, result)
    record_results([result], lambda group, held: held, x)
    return result
