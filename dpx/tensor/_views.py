"""Views: another shape, order of axes or selection over the same memory.

These functions only do arithmetic on strides, so they serve arrays and tracers alike.
"""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from dpx.compiler import ir
from dpx.compiler import strides as _strides
from dpx.compiler.strides import Shape, axis_order, broadcast_strides, merge_axes, replaced
from dpx.engine.dtypes import as_dtype
from dpx.tensor._axes import as_ints, normalize_axes, normalize_axis
from dpx.tensor._conversion import as_array, as_order, converted, first_array

__all__ = [
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "broadcast_arrays",
    "broadcast_shapes",
    "broadcast_to",
    "diagonal",
    "expand_dims",
    "flip",
    "fliplr",
    "flipud",
    "matrix_transpose",
    "moveaxis",
    "permute_dims",
    "ravel",
    "reshape",
    "rot90",
    "squeeze",
    "swapaxes",
    "transpose",
    "unstack",
]


def is_basic(key: Any) -> bool:
    """Tell whether an index has only integers, slices, `...` and None, and so gives a view."""
    for item in key if isinstance(key, tuple) else (key,):
        if type(item) is int or type(item) is slice or item is None or item is Ellipsis:
            continue
        is_array = hasattr(item, "shape") and not isinstance(item, np.integer)
        if is_array or isinstance(item, bool) or not hasattr(item, "__index__"):
            return False
    return True


def basic_index(x: Any, key: Any) -> Any:
    """Return the view `x[key]` for an index that `is_basic`."""
    items = key if isinstance(key, tuple) else (key,)
    extents, steps = x.shape, x.strides
    named = ellipses = 0
    for item in items:
        ellipses += item is Ellipsis
        named += item is not None and item is not Ellipsis
    if ellipses > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    if named > len(extents):
        raise IndexError(f"too many indices: the array has {len(extents)} axes, not {named}")
    shape: list[int] = []
    strides: list[int] = []
    axis = start = 0
    for item in items:
        if item is None:
            shape.append(1)
            strides.append(0)
        elif item is Ellipsis:
            end = axis + len(extents) - named
            shape += extents[axis:end]
            strides += steps[axis:end]
            axis = end
        elif type(item) is slice:
            chosen = range(*item.indices(extents[axis]))
            shape.append(len(chosen))
            strides.append(steps[axis] * (chosen.step if len(chosen) > 1 else 1))
            start += steps[axis] * (chosen.start if chosen else 0)
            axis += 1
        else:
            position, extent = operator.index(item), extents[axis]
            if not -extent <= position < extent:
                raise IndexError(
                    f"index {position} is out of bounds for axis {axis} with size {extent}"
                )
            start += steps[axis] * (position % extent)
            axis += 1
    return x._view((*shape, *extents[axis:]), (*strides, *steps[axis:]), start)


def section(x: Any, axis: int, start: int, stop: int) -> Any:
    """Return `x[start:stop]` along an axis, for bounds that are in range."""
    return x._view(replaced(x.shape, axis, stop - start), x.strides, start * x.strides[axis])


def _resolved(shape: Shape, size: int) -> Shape:
    given = math.prod(n for n in shape if n != -1)
    if shape.count(-1) > 1 or min(shape, default=0) < -1:
        raise ValueError(f"a shape can have one -1 and no other negative extent, unlike {shape}")
    if -1 in shape and given and size % given == 0:
        return replaced(shape, shape.index(-1), size // given)
    if -1 in shape or given != size:
        raise ValueError(f"cannot reshape an array of size {size} into shape {shape}")
    return shape


def _strides_for(x: Any, shape: Shape) -> Shape | None:
    """Return the strides that walk `x` in C's order with another shape, if there are any."""
    runs = merge_axes(x.shape, range(x.ndim), [x.strides])
    strides: list[int] = []
    left = step = 1
    for extent in reversed(shape):
        if left == 1 and extent != 1:
            left, axis = runs.pop()
            step = x.strides[axis]
        if left % extent:
            return None
        strides.append(step)
        left, step = left // extent, step * extent
    return tuple(reversed(strides))


def _is_fortran(x: Any, order: str) -> bool:
    return order == "F" or (order == "A" and x._layout.f_contiguous and not x._layout.c_contiguous)


def reshape(x: Any, /, shape: Any, order: str = "C", *, copy: bool | None = None) -> Any:
    """Return the elements in another shape, in which one extent may be -1.

    The result is a view where strides allow it. `copy=False` raises ValueError where they don't.
    """
    x = as_array(x)
    shape = _resolved(as_ints(shape), x.size)
    if order != "C" and _is_fortran(x, as_order(order, "CFA")):
        return permute_dims(reshape(permute_dims(x), shape[::-1], copy=copy))
    if not copy:
        if x._layout.c_contiguous:
            return x._view(shape, None)
        if (strides := _strides_for(x, shape)) is not None:
            return x._view(shape, strides)
        if copy is not None:
            raise ValueError(f"copy=False, but strides {x.strides} cannot give the shape {shape}")
    return converted(x, x.dtype, "C")._view(shape, None)


def axis_or_flat(x: Any, axis: int | None) -> tuple[Any, int]:
    """Return an array and one of its axes; None stands for the only axis of it flattened."""
    x = as_array(x)
    if axis is None or not x.ndim:
        x, axis = reshape(x, -1), axis or 0
    return x, normalize_axis(axis, x.ndim)


def ravel(a: Any, order: str = "C") -> Any:
    """Return the elements along one contiguous axis; a view if they lie so already."""
    a, order = as_array(a), as_order(order)
    if order == "K":
        a = permute_dims(a, axis_order(a.shape, a.strides))
    elif _is_fortran(a, order):
        a = permute_dims(a)
    return reshape(a, -1, copy=not a._layout.c_contiguous)


def permute_dims(a: Any, axes: Any = None) -> Any:
    """Return a view with the axes in the order given, by default reversed."""
    a = as_array(a)
    if axes is None:
        return a._view(a.shape[::-1], a.strides[::-1])
    order = normalize_axes(axes, a.ndim)
    if len(order) != a.ndim:
        raise ValueError(f"the axes {axes} do not match an array with {a.ndim} axes")
    return a._view([a.shape[axis] for axis in order], [a.strides[axis] for axis in order])


transpose = permute_dims


def swapaxes(a: Any, axis1: int, axis2: int) -> Any:
    """Return a view with two axes exchanged."""
    a = as_array(a)
    order = list(range(a.ndim))
    first, second = normalize_axis(axis1, a.ndim), normalize_axis(axis2, a.ndim)
    order[first], order[second] = second, first
    return permute_dims(a, order)


def matrix_transpose(x: Any, /) -> Any:
    """Return a view with the last two axes exchanged."""
    x = as_array(x)
    if x.ndim < 2:
        raise ValueError(f"the array must be at least 2-dimensional, and has shape {x.shape}")
    return swapaxes(x, -1, -2)


def moveaxis(a: Any, source: Any, destination: Any) -> Any:
    """Return a view with some axes moved to new positions; the others keep their order."""
    a = as_array(a)
    sources, places = (normalize_axes(as_ints(axes), a.ndim) for axes in (source, destination))
    if len(sources) != len(places):
        raise ValueError(f"source {source} and destination {destination} differ in length")
    moved = dict(zip(places, sources, strict=True))
    others = (axis for axis in range(a.ndim) if axis not in sources)
    return permute_dims(a, [moved[p] if p in moved else next(others) for p in range(a.ndim)])


def expand_dims(a: Any, axis: Any = 0) -> Any:
    """Return a view with axes of extent 1 at the given positions of the result."""
    a, axes = as_array(a), as_ints(axis)
    ndim = a.ndim + len(axes)
    added = normalize_axes(axes, ndim)
    return basic_index(a, tuple(None if k in added else slice(None) for k in range(ndim)))


def squeeze(a: Any, axis: Any = None) -> Any:
    """Return a view without the given axes of extent 1, by default without all of them."""
    a = as_array(a)
    axes = normalize_axes(axis, a.ndim)
    if axis is not None and any(a.shape[k] != 1 for k in axes):
        raise ValueError(f"cannot squeeze axis {axis} of shape {a.shape}: its extent is not 1")
    kept = [k for k in range(a.ndim) if k not in axes or a.shape[k] != 1]
    return a._view([a.shape[k] for k in kept], [a.strides[k] for k in kept])


def flip(m: Any, axis: Any = None) -> Any:
    """Return a view with the given axes reversed, by default all."""
    m = as_array(m)
    axes = normalize_axes(axis, m.ndim)
    return basic_index(m, tuple(slice(None, None, -1 if k in axes else 1) for k in range(m.ndim)))


def broadcast_shapes(*shapes: Any) -> Shape:
    """Return the shape that all of `shapes` broadcast to."""
    result = _strides.broadcast_shapes(*map(as_ints, shapes))
    if min(result, default=0) < 0:
        raise ValueError(f"negative dimensions are not allowed: {shapes}")
    return result


def broadcast_to(array: Any, shape: Any, subok: bool = False) -> Any:
    """Return a read-only view that repeats `array` to fill a shape."""
    array, shape = as_array(array), as_ints(shape)
    return array._view(shape, broadcast_strides(array.shape, array.strides, shape), readonly=True)


def _broadcastable(x: Any, like: Any) -> Any:
    is_on_host = x is None or isinstance(x, str | list | tuple | np.ndarray)
    if is_on_host and first_array([x]) is None and np.asarray(x).dtype.kind not in "biufc":
        return np.asarray(x)
    return as_array(x, like)


def broadcast_arrays(*arrays: Any, subok: bool = False) -> tuple[Any, ...]:
    """Return the arrays with one shape; those that had to be repeated are read-only views.

    What is not made of numbers, such as the labels that go with an array, stays NumPy's.
    """
    given = [_broadcastable(x, first_array(arrays)) for x in arrays]
    shape = _strides.broadcast_shapes(*(x.shape for x in given))

    def broadcast(x: Any) -> Any:
        return np.broadcast_to(x, shape) if isinstance(x, np.ndarray) else broadcast_to(x, shape)

    return tuple(x if x.shape == shape else broadcast(x) for x in given)


def unstack(x: Any, /, *, axis: int = 0) -> tuple[Any, ...]:
    """Return the views at each position along an axis."""
    x = moveaxis(x, normalize_axis(axis, as_array(x).ndim), 0)
    return tuple(basic_index(x, position) for position in range(x.shape[0]))


def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    """Return a read-only view of a diagonal of two axes, as the last axis."""
    a = as_array(a)
    if a.ndim < 2:
        raise ValueError(f"a diagonal needs at least 2 axes, and this array has {a.ndim}")
    a, offset = moveaxis(a, (axis1, axis2), (-2, -1)), operator.index(offset)
    a = basic_index(a, (..., slice(max(-offset, 0), None), slice(max(offset, 0), None)))
    shape, strides = (*a.shape[:-2], min(a.shape[-2:])), (*a.strides[:-2], sum(a.strides[-2:]))
    return a._view(shape, strides, readonly=True)


def complex_part(x: Any, part: int) -> Any:
    """Return a view of the real (0) or imaginary (1) parts of a complex array."""
    strides = [2 * stride for stride in x.strides]
    return x._view(x.shape, strides, 0, ir.real_of(x.dtype))._view(x.shape, strides, part)


def as_stored_dtype(described: Any) -> ir.DType:
    """Return the dtype to read bytes that exist as. Kernels know only the machine's byte order."""
    dtype = as_dtype(described)
    if not np.dtype(described).isnative:
        raise TypeError(
            f"memory cannot be viewed as {np.dtype(described).str}, which is not in the machine's "
            f"byte order; use view({dtype.name!r}).byteswap()"
        )
    return dtype


def reinterpreted(x: Any, dtype: Any) -> Any:
    """Return a view of the same bytes as another dtype, which may change the last extent."""
    dtype = as_stored_dtype(dtype)
    old, new = x.dtype.itemsize, dtype.itemsize
    if old == new:
        return x._view(x.shape, x.strides, 0, dtype)
    if not x.ndim or (x.strides[-1] != 1 and x.shape[-1] != 1 and x.size):
        raise ValueError(f"viewing {x.dtype} as {dtype} needs a contiguous last axis")
    steps = [s * old if n > 1 else 0 for n, s in zip(x.shape[:-1], x.strides, strict=False)]
    if any(nbytes % new for nbytes in (*steps, x.shape[-1] * old)):
        raise ValueError(f"the rows of this {x.dtype} array are not whole {dtype} elements")
    shape = (*x.shape[:-1], x.shape[-1] * old // new)
    return x._view(shape, (*(step // new for step in steps), 1), 0, dtype)


def at_least(arrays: Sequence[Any], *keys: Any) -> Any:
    """Index each array with the key for its number of axes, if there is one."""
    given = map(as_array, arrays)
    results = tuple(basic_index(x, keys[x.ndim]) if x.ndim < len(keys) else x for x in given)
    return results[0] if len(results) == 1 else results


def atleast_1d(*arrays: Any) -> Any:
    """Return views with at least one axis."""
    return at_least(arrays, None)


def atleast_2d(*arrays: Any) -> Any:
    """Return views with at least two axes; a vector becomes a row."""
    return at_least(arrays, (None, None), None)


def atleast_3d(*arrays: Any) -> Any:
    """Return views with at least three axes; a matrix gets a last axis."""
    return at_least(arrays, (None, None, None), (None, ..., None), (..., None))


def fliplr(m: Any) -> Any:
    """Return a view with axis 1 reversed."""
    return flip(m, 1)


def flipud(m: Any) -> Any:
    """Return a view with axis 0 reversed."""
    return flip(m, 0)


def rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> Any:
    """Return a view turned by `k` right angles, from the first of two axes towards the second."""
    m = as_array(m)
    first, second = normalize_axes(axes, m.ndim)
    for _ in range(operator.index(k) % 4):
        m = swapaxes(flip(m, second), first, second)
    return basic_index(m, ...)
