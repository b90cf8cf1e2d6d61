"""`x[key]` and `x[key] = value`, with NumPy's meaning for integer and boolean arrays in keys."""

from typing import Any, NamedTuple

import numpy as np

from dpx.compiler import ir
from dpx.compiler.graph import Host
from dpx.compiler.strides import Shape
from dpx.engine.dispatch import traced
from dpx.engine.host import unmasked
from dpx.engine.primitives import assign, cast, fitted, mapped
from dpx.engine.trace import Tracer
from dpx.tensor._compaction import compacted, nonzero
from dpx.tensor._conversion import ARRAYS, asarray, first_array
from dpx.tensor._gather import Checks, gather, scatter
from dpx.tensor._views import basic_index, is_basic, permute_dims

_WHOLE = slice(None)


class Selection(NamedTuple):
    """A key taken apart: the view that its basic items give, and the arrays that index that.

    Each of `arrays` comes with its first axis in the view, and in the array that was indexed.
    Their common axes go to `place` in the result.
    """

    view: Any
    arrays: list[tuple[Any, int, int]]
    place: int

    def only_mask(self) -> Any:
        """Return the mask, if there is one and no other array."""
        array = self.arrays[0][0]
        return array if len(self.arrays) == 1 and array.dtype.kind == "b" else None

    def as_integers(self) -> tuple[Any, list[Any], Shape, int, Checks]:
        """Return the arguments of `gather` and `scatter`."""
        found: list[tuple[Any, int, int | None]] = []
        for array, axis, named in self.arrays:
            if array.dtype.kind != "b":
                found.append((array, axis, named))
            else:
                hits = hits_of(array)
                found += [(index, axis + k, None) for k, index in enumerate(hits)]
        indices, axes, _ = zip(*found, strict=True)
        selects = all(index.size for index in indices)
        checks = tuple(
            pending_check(index, self.view.shape[axis], named if selects else None)
            for index, axis, named in found
        )
        return self.view, list(indices), axes, self.place, checks


def hits_of(mask: Any) -> Any:
    """Return `nonzero(mask)`. A NumPy mask is read on the host."""
    return np.nonzero(mask) if isinstance(mask, np.ndarray) else nonzero(mask)


def pending_check(index: Any, extent: int, axis: int | None) -> int | None:
    """Check indices that are on the host at once; return `axis` if the device has to."""
    if axis is None or not isinstance(index, np.ndarray):
        return axis
    for position in (index.min(), index.max()) if index.size else ():
        if not -extent <= position < extent:
            raise IndexError(
                f"index {position} is out of bounds for axis {axis} with size {extent}"
            )
    return None


def as_index(item: Any, x: Any) -> Any:
    """Return an index for `x` as a dpx or NumPy array, whatever its dtype."""
    if isinstance(item, ARRAYS):
        return item
    is_nested = isinstance(item, list | tuple) and first_array(item) is not None
    if is_nested or hasattr(item, "__sycl_usm_array_interface__"):
        return asarray(item, sycl_queue=x.sycl_queue)
    array = np.asarray(item)
    is_untyped = not array.size and not isinstance(item, np.ndarray)
    return array.astype(ir.int64, copy=False) if is_untyped or array.dtype.kind in "iu" else array


def _as_item(item: Any, x: Any) -> Any:
    if type(item) is not tuple and is_basic(item):
        return item
    if type(item) is np.ndarray and item.dtype.kind == "b":
        return item
    array = as_index(item, x)
    if array.dtype.kind not in "biu":
        given = f"an array of {array.dtype}" if array.ndim else repr(item)
        raise IndexError(
            "only integers, slices, ellipsis ('...'), None and integer or boolean arrays are "
            f"valid indices, not {given}"
        )
    return array


def _is_array(item: Any) -> bool:
    return isinstance(item, (*ARRAYS, np.ndarray))


def _width(item: Any) -> int:
    """Return the number of axes that an item of a key uses up."""
    if _is_array(item) and item.dtype.kind == "b":
        return int(item.ndim)
    return int(item is not None and item is not Ellipsis)


def split_key(x: Any, key: Any) -> Selection:
    """Take a key apart."""
    items = [_as_item(item, x) for item in (key if isinstance(key, tuple) else (key,))]
    spare = x.ndim - sum(map(_width, items))
    if spare < 0:
        raise IndexError(f"too many indices: the array has {x.ndim} axes, not {x.ndim - spare}")
    if sum(item is Ellipsis for item in items) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    basic: list[Any] = []
    arrays = []
    advanced = []  # beside an array an integer counts as one, and so decides where its axes go
    named = axis = 0
    for position, item in enumerate(items):
        width = spare if item is Ellipsis else _width(item)
        if item is None or item is Ellipsis or type(item) is slice:
            basic.append(item)
            axis += 1 if item is None else width
        elif not _is_array(item):
            advanced.append((position, axis))
            basic.append(item)
        else:
            advanced.append((position, axis))
            spans: list[slice | None] = [_WHOLE]
            if item.dtype.kind == "b":
                _check_mask(item.shape, x.shape, named)
                spans = [_WHOLE if extent else slice(0) for extent in item.shape]
            arrays.append((item if width else item[None], axis, named))
            basic += spans or [None]
            axis += width or 1
        named += width
    adjacent = advanced and advanced[-1][0] - advanced[0][0] < len(advanced)
    return Selection(basic_index(x, tuple(basic)), arrays, advanced[0][1] if adjacent else 0)


def _check_mask(mask: Shape, shape: Shape, first: int) -> None:
    for axis, extent in enumerate(mask, first):
        if extent not in (0, shape[axis]):  # an empty axis selects nothing, from any extent
            raise IndexError(
                f"boolean index did not match indexed array along axis {axis}; size of axis is "
                f"{shape[axis]} but size of corresponding boolean axis is {extent}"
            )


def getitem(x: Any, key: Any) -> Any:
    """Return `x[key]`: a view, or a copy if the key holds an array."""
    if is_basic(key):
        return basic_index(x, key)
    selection = split_key(x, key)
    mask = selection.only_mask()
    if isinstance(mask, ARRAYS) and mask.ndim == selection.view.ndim:
        return compacted(mask, selection.view)[0]
    return gather(*selection.as_integers())


def as_value(value: Any, x: Any) -> Any:
    """Return what is assigned to `x` as an operand; host data takes the dtype of `x`."""
    if isinstance(value, list | tuple) and first_array(value) is not None:
        return asarray(value, x.dtype, sycl_queue=x.sycl_queue)
    if isinstance(value, list | tuple | range | np.ndarray):
        return np.asarray(unmasked(value), x.dtype)
    if value is None:
        raise TypeError("None cannot be stored in an array")
    return value


@traced("x", weak=["value"])
def _assign(x: Tracer, value: Tracer | Host) -> None:
    assign(x, value)


@traced("x", "mask", weak=["value"])
def _assign_where(x: Tracer, mask: Tracer, value: Tracer | Host, axis: int, place: int) -> None:
    """Assign a value that is the same for every hit, which needs no count of the hits."""
    masked = range(axis, axis + mask.ndim)
    rest = [k for k in range(x.ndim) if k not in masked]
    x = permute_dims(x, [*rest[:place], *masked, *rest[place:]])
    value = fitted(cast(value, x.dtype), (*x.shape[:place], 1, *x.shape[place + mask.ndim :]))
    after = len(rest) - place
    if value.ndim > after:
        value = basic_index(value, (..., *[None] * (mask.ndim - 1), *[_WHOLE] * after))
    mask = basic_index(mask, (..., *[None] * after))
    assign(x, mapped(ir.select, x.dtype, mask, value, x))


def setitem(x: Any, key: Any, value: Any) -> None:
    """Do `x[key] = value`. An error leaves `x` as it was; of repeated indices the last wins."""
    value = as_value(value, x)
    if is_basic(key):
        _assign(basic_index(x, key), value)
        return
    view, arrays, place = selection = split_key(x, key)
    if (mask := selection.only_mask()) is not None:
        shape = getattr(value, "shape", ())
        along_hits = len(shape) - 1 - (view.ndim - mask.ndim - place)
        if along_hits < 0 or shape[along_hits] == 1:
            _assign_where(view, mask, value, arrays[0][1], place)
            return
    scatter(*selection.as_integers(), value, distinct=mask is not None)
