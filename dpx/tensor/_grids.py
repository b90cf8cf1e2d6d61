"""Arrays that are made from positions: ranges, grids, triangles and their indices.

Where a function takes `**place`, that is `device`, `usm_type` and `sycl_queue`.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

import dpx.tensor as xp
from dpx.compiler.strides import replaced
from dpx.engine.dispatch import traced
from dpx.engine.primitives import check
from dpx.tensor._axes import as_ints
from dpx.tensor._conversion import as_array, as_order, first_array, is_number
from dpx.tensor._operands import as_arrays, one_of

__all__ = [
    *("c_", "diag_indices", "diag_indices_from", "diagflat", "fromfunction", "geomspace"),
    *("indices", "ix_", "logspace", "mask_indices", "mgrid", "ogrid", "r_", "ravel_multi_index"),
    *("tri", "tril_indices", "tril_indices_from", "triu_indices", "triu_indices_from"),
]


def logspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    base: Any = 10.0,
    dtype: Any = None,
    axis: int = 0,
    **place: Any,
) -> Any:
    """Return `base` to the powers `linspace(start, stop)`."""
    if xp.ndim(base):
        start, stop, base = xp.broadcast_arrays(start, stop, base)
    powers = xp.moveaxis(base ** xp.linspace(start, stop, num, endpoint, **place), 0, axis)
    return powers if dtype is None else powers.astype(dtype, copy=False)


def geomspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    dtype: Any = None,
    axis: int = 0,
    **place: Any,
) -> Any:
    """Return `num` numbers with a constant ratio; with `endpoint`, the last is `stop`."""
    start, stop = (xp.asarray(x, **place) for x in as_arrays(start, stop))
    if ((start == 0) | (stop == 0)).any():
        raise ValueError("a geometric sequence cannot include zero")
    work = xp.result_type(start, stop, float, float if dtype is None else dtype)
    sign = xp.sign(start.astype(work))
    result = sign * logspace(xp.log10(start / sign), xp.log10(stop / sign), num, endpoint)
    result[:1] = start
    if endpoint and num > 1:
        result[-1] = stop
    return xp.moveaxis(result, 0, axis).astype(work if dtype is None else dtype, copy=False)


def _crossed(lines: list[Any]) -> tuple[Any, ...]:
    """Return views of vectors, each along an axis of its own."""
    ones = (1,) * len(lines)
    return tuple(x.reshape(replaced(ones, axis, x.size)) for axis, x in enumerate(lines))


def indices(dimensions: Any, dtype: Any = int, sparse: bool = False, **place: Any) -> Any:
    """Return for each axis of a shape the index along it: stacked, or with `sparse` as lines."""
    shape = as_ints(tuple(dimensions))
    if min(shape, default=0) < 0:
        raise ValueError(f"negative dimensions are not allowed: {shape}")
    dtype = None if dtype is float else dtype or int
    lines = _crossed([xp.arange(float(n), dtype=dtype, **place) for n in shape])
    if sparse:
        return lines
    return xp.stack(xp.broadcast_arrays(*lines)) if lines else xp.empty(0, dtype, **place)


def fromfunction(
    function: Callable[..., Any], shape: Any, *, dtype: Any = float, like: Any = None, **kwargs: Any
) -> Any:
    """Return `function(*indices(shape), **kwargs)`."""
    return function(*indices(shape, dtype, like=like), **kwargs)


def ix_(*args: Any) -> tuple[Any, ...]:
    """Return the key that selects every combination of some vectors' indices, or masks."""
    lines = as_arrays(*args)
    if any(x.ndim != 1 for x in lines):
        raise ValueError(f"a cross index is 1-dimensional, unlike {[x.shape for x in lines]}")
    lines = [x if x.size or x is y else x.astype(int) for x, y in zip(lines, args, strict=True)]
    return _crossed([xp.flatnonzero(x) if x.dtype == bool else x for x in lines])


def in_one_dtype(values: list[Any], like: Any) -> list[Any]:
    """Return arrays and numbers as arrays of their common dtype."""
    values = [x if is_number(x) else as_array(x, like) for x in values]
    dtype = xp.result_type(*values, xp.empty(0, bool, like=like))
    return [xp.asarray(x, dtype, like=like) for x in values]


def _line(key: slice, like: Any = None) -> Any:
    """Return the numbers of a slice. An imaginary step is their count, and includes the end."""
    start, step = key.start or 0, 1 if key.step is None else key.step
    if xp.iscomplexobj(step):
        return xp.linspace(start, key.stop, int(abs(step)), device=getattr(like, "device", None))
    return xp.arange(start, key.stop, step, like=like)


class _Grid:
    """Index it with slices for their coordinates: `mgrid` fills them out, and `ogrid` does not."""

    def __init__(self, sparse: bool) -> None:
        self._sparse = sparse

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return _line(key)
        lines = list(map(_line, key))
        crossed = _crossed([x.astype(xp.result_type(*lines), copy=False) for x in lines])
        return crossed if self._sparse else xp.stack(xp.broadcast_arrays(*crossed))


class _Joiner:
    """Index it with arrays, numbers and slices to join them: `r_` as rows, and `c_` as columns.

    A leading "axis,least,first" sets the axis to join along, the least number of axes of an
    item, and where the axes of an item that has fewer begin.
    """

    def __init__(self, *settings: int) -> None:
        self._settings = settings

    def __getitem__(self, key: Any) -> Any:
        items, given = list(key) if isinstance(key, tuple) else [key], []
        if isinstance(items[0], str):
            if items[0] in ("r", "c"):
                raise TypeError(f"the directive {items[0]!r} makes a numpy.matrix, which dpx lacks")
            given = list(map(int, items.pop(0).split(",")))
        axis, least, first = *given, *self._settings[len(given) :]
        like = first_array(items)
        items = [_line(x, like) if isinstance(x, slice) else x for x in items]
        parts = []
        for x in in_one_dtype(items, like):
            added = max(least - x.ndim, 0)
            before = first % (added + 1)
            parts.append(x[(None,) * before + (...,) + (None,) * (added - before)])
        return xp.concat(parts, axis)


mgrid, ogrid = _Grid(sparse=False), _Grid(sparse=True)
r_, c_ = _Joiner(0, 1, -1), _Joiner(-1, 2, 0)


def tri(
    N: int, M: int | None = None, k: int = 0, dtype: Any = float, *, like: Any = None, **place: Any
) -> Any:
    """Return a matrix with ones on and below diagonal `k`, and zeros above."""
    one = xp.ones((), None if dtype is float else dtype, like=like, **place)
    return xp.tril(xp.broadcast_to(one, (max(N, 0), max(N if M is None else M, 0))), k)


def diagflat(v: Any, k: int = 0) -> Any:
    """Return a matrix with the flattened array on diagonal `k`."""
    return xp.diag(xp.ravel(v), k)


def diag_indices(n: int, ndim: int = 2, **place: Any) -> tuple[Any, ...]:
    """Return the key of the main diagonal of an array with `ndim` axes of extent `n`."""
    return (xp.arange(n, **place),) * operator.index(ndim)


def diag_indices_from(arr: Any) -> tuple[Any, ...]:
    """Return the key of an array's main diagonal."""
    if arr.ndim < 2 or len(set(arr.shape)) > 1:
        raise ValueError(f"the array must be at least 2-d, of equal lengths, not {arr.shape}")
    return diag_indices(len(arr), arr.ndim, like=arr)


def mask_indices(n: int, mask_func: Callable[..., Any], k: int = 0, **place: Any) -> Any:
    """Return the key of what a function such as `triu` keeps of an `n` by `n` matrix."""
    return xp.nonzero(mask_func(xp.ones((n, n), int, **place), k))


def tril_indices(n: int, k: int = 0, m: int | None = None, **place: Any) -> Any:
    """Return the key of the lower triangle of an `n` by `m` matrix."""
    return xp.nonzero(tri(n, m, k, bool, **place))


def triu_indices(n: int, k: int = 0, m: int | None = None, **place: Any) -> Any:
    """Return the key of the upper triangle of an `n` by `m` matrix."""
    return xp.nonzero(~tri(n, m, k - 1, bool, **place))


def _extents(matrix: Any) -> Any:
    if matrix.ndim != 2:
        raise ValueError(f"the array must be 2-d, and has shape {matrix.shape}")
    return matrix.shape


def tril_indices_from(arr: Any, k: int = 0) -> Any:
    """Return the key of a matrix's lower triangle."""
    rows, columns = _extents(arr)
    return tril_indices(rows, k, columns, like=arr)


def triu_indices_from(arr: Any, k: int = 0) -> Any:
    """Return the key of a matrix's upper triangle."""
    rows, columns = _extents(arr)
    return triu_indices(rows, k, columns, like=arr)


def within(index: Any, extent: int, mode: str) -> Any:
    """Return traced indices from 0 to `extent`. Others are wrapped, clipped or a ValueError."""
    one_of("mode", mode, ("raise", "wrap", "clip"))
    index = index.astype(np.int64, casting="same_kind")
    if mode == "raise" or not extent:
        outside = ((index < 0) | (index >= extent)).any()
        check(outside, ValueError, f"invalid entry: an index is not in range({extent})")
        return index
    return index % extent if mode == "wrap" else index.clip(0, extent - 1)


@traced(sequences=["coordinates"])
def _ravelled(coordinates: list[Any], shape: Any, modes: Any, order: str) -> Any:
    position, axes = xp.asarray(0), list(zip(coordinates, shape, modes, strict=True))
    for index, n, mode in axes if order == "C" else reversed(axes):
        position = position * n + within(index, n, mode)
    return position


def ravel_multi_index(multi_index: Any, dims: Any, mode: Any = "raise", order: str = "C") -> Any:
    """Return the positions in the flattened array for an index along each axis of `dims`."""
    shape, coordinates = as_ints(dims), list(multi_index)
    modes = (mode,) * len(shape) if isinstance(mode, str) else tuple(mode)
    if not len(coordinates) == len(modes) == len(shape):
        raise ValueError(f"the shape {shape} needs {len(shape)} indices, and as many modes")
    if math.prod(shape) >= 2**63:
        raise ValueError(f"the positions in the shape {shape} do not fit in 64 bits")
    return _ravelled(coordinates, shape, modes, as_order(order, "CF"))
