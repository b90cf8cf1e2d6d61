"""Arithmetic on shapes and strides. Strides count elements."""

from collections.abc import Sequence
from typing import Any, TypeAlias

Shape: TypeAlias = tuple[int, ...]


def cdiv(a: Any, b: Any) -> Any:
    """Divide by a positive number, rounding up. Either may be an expression of the kernel IR."""
    return (a + (b - 1)) // b


def replaced(shape: Shape, axis: int, *values: int) -> Shape:
    """Return a shape or strides with `values` in the place of one axis."""
    return (*shape[:axis], *values, *shape[axis + 1 :])


def reduced_shape(shape: Shape, axes: Sequence[int], keepdims: bool = True) -> Shape:
    """Return the shape of a reduction's result: its axes have extent 1, or are gone."""
    return tuple(1 if k in axes else n for k, n in enumerate(shape) if keepdims or k not in axes)


def dense_strides(shape: Shape, order: Sequence[int] | None = None) -> Shape:
    """Return strides without gaps; `order` lists the axes slowest first, by default C's."""
    strides, step = [0] * len(shape), 1
    for axis in reversed(range(len(shape)) if order is None else order):
        strides[axis] = step
        step *= max(shape[axis], 1)
    return tuple(strides)


def axis_order(shape: Shape, *operands: Shape) -> list[int]:
    """Return the axes slowest first, as NumPy's order "K" does: C's order wins a dispute."""
    if len(shape) < 2:
        return list(range(len(shape)))
    order: list[int] = []
    for axis in reversed(range(len(shape))):
        place = 0
        for position, other in enumerate(order):
            pairs = [(abs(s[axis]), abs(s[other])) for s in operands if s[axis] and s[other]]
            if pairs and shape[axis] != 1 != shape[other]:
                if any(mine >= theirs for mine, theirs in pairs):
                    break
                place = position + 1
        order.insert(place, axis)
    return order


def same_strides(shape: Shape, a: Shape, b: Shape) -> bool:
    """Tell whether two sets of strides reach the same elements."""
    return a == b or all(x == y or n == 1 for n, x, y in zip(shape, a, b, strict=True))


def span(shape: Shape, strides: Shape) -> tuple[int, int]:
    """Return the lowest offset that is reached, and one past the highest."""
    low, high = 0, 1
    for extent, stride in zip(shape, strides, strict=True):
        if extent == 0:
            return 0, 0
        if stride < 0:
            low += stride * (extent - 1)
        else:
            high += stride * (extent - 1)
    return low, high


def broadcast_shapes(*shapes: Shape) -> Shape:
    """Return the shape that all of `shapes` broadcast to."""
    result = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis, extent in enumerate(shape, len(result) - len(shape)):
            if result[axis] == 1:
                result[axis] = extent
            elif extent not in (1, result[axis]):
                listed = " ".join(map(str, shapes))
                raise ValueError(f"operands could not be broadcast together with shapes {listed}")
    return tuple(result)


def broadcast_strides(shape: Shape, strides: Shape, target: Shape) -> Shape:
    """Return the strides that repeat an array to fill the shape `target`."""
    added = len(target) - len(shape)
    if added < 0 or any(n not in (1, m) for n, m in zip(shape, target[added:], strict=True)):
        raise ValueError(f"could not broadcast an array of shape {shape} to shape {target}")
    return (0,) * added + tuple(0 if n == 1 else s for n, s in zip(shape, strides, strict=True))


def merge_axes(
    shape: Shape, axes: Sequence[int], operands: Sequence[Shape]
) -> list[tuple[int, int]]:
    """Join neighbours in `axes` (slowest first) that every operand walks as one axis.

    Returns the extent of each joined run, and the axis whose stride it takes. Axes of extent 1
    are dropped.
    """
    runs: list[tuple[int, int]] = []
    for axis in axes:
        extent = shape[axis]
        if extent == 1:
            continue
        if runs and all(s[runs[-1][1]] == s[axis] * extent for s in operands):
            extent *= runs.pop()[0]
        runs.append((extent, axis))
    return runs


def compose(
    shape: Shape, dense: Shape, walk: Shape, view: tuple[Shape, Shape, int]
) -> tuple[Shape, int] | None:
    """Carry a view of a computed array over to one of the operands it is computed from.

    The array has `shape` and would be stored with strides `dense`; `view` is a (shape, strides,
    offset) into that storage. The operand has strides `walk` over `shape`. Returns the operand's
    strides over the view's shape and its offset, or None where no strides can express that.
    """
    order = sorted(range(len(shape)), key=lambda axis: -dense[axis])
    runs = merge_axes(shape, order, [walk])

    def digits(offset: int) -> list[int]:
        rest, result = abs(offset), []
        for _, axis in runs:
            digit, rest = divmod(rest, dense[axis])
            result.append(digit if offset >= 0 else -digit)
        return result

    view_shape, view_strides, offset = view
    start = digits(offset)
    steps = [digits(s if n > 1 else 0) for n, s in zip(view_shape, view_strides, strict=True)]
    for k, (extent, _) in enumerate(runs):
        low, high = span(view_shape, tuple(step[k] for step in steps))
        if start[k] + low < 0 or start[k] + high > extent:
            return None

    def walked(coordinates: list[int]) -> int:
        return sum(c * walk[axis] for c, (_, axis) in zip(coordinates, runs, strict=True))

    return tuple(map(walked, steps)), walked(start)
