"""Reading and writing through integer arrays: what every kind of indexing comes down to.

The `indices` broadcast together and select along `axes`. Their own axes take the place of those
in the result, starting at its axis `place`.
"""

import functools
import math
import operator
from collections.abc import Sequence

from dpx.compiler import ir
from dpx.compiler.graph import Host
from dpx.compiler.strides import Shape, broadcast_shapes
from dpx.compiler.values import Formula
from dpx.engine.array import Layout
from dpx.engine.dispatch import traced
from dpx.engine.primitives import bind, cast, check, fitted, mapped, scalar, uninitialised
from dpx.engine.trace import Tracer, current
from dpx.tensor import _reductions

# For each index array, the axis that an error names, or None if it is known to be in bounds.
Checks = tuple[int | None, ...]


def _outside(index: ir.Expr, extent: ir.Expr) -> ir.Expr:
    index = ir.cast(index, ir.int64)
    return (index < -extent) | (index >= extent)


def _selected_shape(
    x: Tracer, indices: Sequence[Tracer], axes: Shape, place: int
) -> tuple[Shape, int]:
    """Return the shape of what is selected, and the number of index tuples."""
    try:
        common = broadcast_shapes(*(index.shape for index in indices))
    except ValueError:
        shapes = " ".join(str(index.shape) for index in indices)
        raise IndexError(
            f"shape mismatch: indexing arrays could not be broadcast together with shapes {shapes}"
        ) from None
    rest = [extent for axis, extent in enumerate(x.shape) if axis not in axes]
    return (*rest[:place], *common, *rest[place:]), math.prod(common)


def _check_bounds(x: Tracer, indices: Sequence[Tracer], axes: Shape, checks: Checks) -> None:
    flags, bounds = [], []
    for index, axis, named in zip(indices, axes, checks, strict=True):
        if named is not None:
            flags.append(_reductions.any(mapped(_outside, ir.bool_, index, scalar(x.shape[axis]))))
            bounds.append(f"axis {named} with size {x.shape[axis]}")
    if flags:
        failed = functools.reduce(functools.partial(mapped, operator.or_, ir.bool_), flags)
        check(failed, IndexError, f"an index is out of bounds for {' or '.join(bounds)}")


@traced("x", sequences=["indices"])
def gather(x: Tracer, indices: list[Tracer], axes: Shape, place: int, checks: Checks) -> Tracer:
    """Return the selected elements."""
    shape, count = _selected_shape(x, indices, axes, place)
    if count:
        _check_bounds(x, indices, axes, checks)
    layout = Layout(x.dtype, shape)
    if not (layout.size and x.size):
        return uninitialised(layout)
    return bind("gather", [x, *indices], [layout], axes=axes, place=place)[0]


@traced("x", weak=["value"], sequences=["indices"])
def scatter(
    x: Tracer,
    indices: list[Tracer],
    axes: Shape,
    place: int,
    checks: Checks,
    value: Tracer | Host,
    combine: Formula | None = None,
    distinct: bool = False,
) -> None:
    """Store `value`, or `combine(old, value)`, to the selected elements one after another.

    `distinct` promises that no element is selected twice.
    """
    if x._readonly:
        raise ValueError("the destination array is read-only")
    shape, count = _selected_shape(x, indices, axes, place)
    if combine is None or isinstance(value, Host):
        value = cast(value, x.dtype)
    value = fitted(value, shape)
    if count:
        _check_bounds(x, indices, axes, checks)
        params = {"axes": axes, "place": place, "dtype": x.dtype, "combine": combine}
        current().write(x, "scatter", [value, *indices], distinct=distinct, **params)
