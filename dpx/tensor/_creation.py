"""New arrays: uninitialised, constant, ranges and the identity.

Every function takes `device`, `usm_type` and `sycl_queue`, as `asarray` does. Inside a trace it
records an operation, so a constant or a range that is only read never takes memory. NumPy's `subok`
changes nothing anywhere, since the array type has no subclasses.
"""

import math
import operator
from typing import Any

import numpy as np

from dpx.compiler import ir
from dpx.compiler.graph import Host
from dpx.compiler.ir import DType
from dpx.compiler.strides import Shape, dense_strides
from dpx.engine.array import Layout, new_array
from dpx.engine.dispatch import traced
from dpx.engine.dtypes import as_dtype
from dpx.engine.primitives import (
    cast,
    copied,
    default_dtype,
    index,
    layout_like,
    mapped,
    uninitialised,
)
from dpx.engine.trace import Tracer, state
from dpx.tensor._axes import as_ints
from dpx.tensor._conversion import (
    ARRAYS,
    as_array,
    as_order,
    asarray,
    asnumpy,
    astype,
    is_number,
    static_value,
)
from dpx.tensor._device import Placement, placement
from dpx.tensor._views import moveaxis

__all__ = [
    "arange",
    "asarray",
    "asnumpy",
    "astype",
    "empty",
    "empty_like",
    "eye",
    "full",
    "full_like",
    "identity",
    "linspace",
    "ones",
    "ones_like",
    "zeros",
    "zeros_like",
]


def chosen_dtype(dtype: Any, place: Placement, default: DType = ir.float64) -> DType:
    """Return the dtype that was asked for, or else the default, as far as the device has it."""
    return place.narrowed(default) if dtype is None else place.checked(as_dtype(dtype))


def ordered(dtype: DType, shape: Shape, order: str) -> Layout:
    """Return a layout without gaps, in order "C" or "F"."""
    layout = Layout(dtype, shape)
    if as_order(order, "CF") == "C":
        return layout
    return Layout(dtype, shape, dense_strides(shape, range(len(shape))[::-1]))


def _like(x: Any, dtype: Any, order: str, shape: Any, place: Placement) -> Layout:
    layout = layout_like(chosen_dtype(dtype, place, x.dtype), [x], as_order(order))
    if shape is None:
        return layout
    shape = as_ints(shape)
    if len(shape) == x.ndim:
        slowest_first = sorted(range(x.ndim), key=lambda axis: -layout.strides[axis])
        return Layout(layout.dtype, shape, dense_strides(shape, slowest_first))
    return ordered(layout.dtype, shape, "C" if order == "K" or layout.c_contiguous else "F")


_uninitialised = traced()(uninitialised)


def _allocated(layout: Layout, place: Placement) -> Any:
    return new_array(layout, *place) if state.trace is None else _uninitialised(layout, _on=place)


@traced(weak=["value"])
def _fill(value: Tracer | Host, dtype: DType | None, shape: Shape, strides: Shape) -> Tracer:
    if dtype is None:
        dtype = default_dtype(value.type) if isinstance(value, Host) else value.dtype
    return copied(cast(value, dtype), Layout(dtype, shape, strides))


def _filled(value: Any, layout: Layout, place: Placement) -> Any:
    if isinstance(value, ARRAYS) and state.trace is None:
        value = asarray(value, sycl_queue=place.queue)
    return _fill(value, layout.dtype, layout.shape, layout.strides, _on=place)


def empty(
    shape: Any,
    dtype: Any = None,
    order: str = "C",
    *,
    like: Any = None,
    device: Any = None,
    usm_type: str | None = None,
    sycl_queue: Any = None,
) -> Any:
    """Return an array whose elements are not initialised."""
    place = placement(device, usm_type, sycl_queue, like)
    return _allocated(ordered(chosen_dtype(dtype, place), as_ints(shape), order), place)


def zeros(
    shape: Any,
    dtype: Any = None,
    order: str = "C",
    *,
    like: Any = None,
    device: Any = None,
    usm_type: str | None = None,
    sycl_queue: Any = None,
) -> Any:
    """Return an array of zeros."""
    place = placement(device, usm_type, sycl_queue, like)
    return _filled(0, ordered(chosen_dtype(dtype, place), as_ints(shape), order), place)


def ones(
    shape: Any,
    dtype: Any = None,
    order: str = "C",
    *,
    like: Any = None,
    device: Any = None,
    usm_type: str | None = None,
    sycl_queue: Any = None,
) -> Any:
    """Return an array of ones."""
    place = placement(device, usm_type, sycl_queue, like)
    return _filled(1, ordered(chosen_dtype(dtype, place), as_ints(shape), order), place)


def full(
    shape: Any,
    fill_value: Any,
    dtype: Any = None,
    order: str = "C",
    *,
    like: Any = None,
    device: Any = None,
    usm_type: str | None = None,
    sycl_queue: Any = None,
) -> Any:
    """Return an array filled with a number, or with an array that is broadcast to `shape`."""
    place = placement(device, usm_type, sycl_queue, fill_value if like is None else like)
    if dtype is None and isinstance(fill_value, (*ARRAYS, np.ndarray, np.generic, int, list)):
        known: Any = fill_value if isinstance(fill_value, ARRAYS) else np.asarray(fill_value)
        dtype = place.narrowed(ir.int64 if known.dtype == object else known.dtype)
    layout = ordered(chosen_dtype(dtype, place), as_ints(shape), order)
    if dtype is None:  # a Python number, or what stands in for one
        return _fill(fill_value, None, layout.shape, layout.strides, _on=place)
    return _filled(fill_value, layout, place)


def empty_like(
    x: Any,
    /,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
    usm_type: str | None = None,
    sycl_queue: Any = None,
) -> Any:
    """Return an uninitialised array with the shape, dtype, order and device of `x`."""
    x = as_array(x)
    place = placement(device, usm_type, sycl_queue, x)
    return _allocated(_like(x, dtype, order, shape, place), place)


def zeros_like(
    a: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
    usm_type: str | None = None,
    sycl_queue: Any = None,
) -> Any:
    """Return zeros with the shape, dtype, order and device of `a`."""
    a = as_array(a)
    place = placement(device, usm_type, sycl_queue, a)
    return _filled(0, _like(a, dtype, order, shape, place), place)


def ones_like(
    a: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
    usm_type: str | None = None,
    sycl_queue: Any = None,
) -> Any:
    """Return ones with the shape, dtype, order and device of `a`."""
    a = as_array(a)
    place = placement(device, usm_type, sycl_queue, a)
    return _filled(1, _like(a, dtype, order, shape, place), place)


def full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
    usm_type: str | None = None,
    sycl_queue: Any = None,
) -> Any:
    """Return `fill_value` with the shape, dtype, order and device of `a`."""
    a = as_array(a)
    place = placement(device, usm_type, sycl_queue, a)
    return _filled(fill_value, _like(a, dtype, order, shape, place), place)


def _progression(i: ir.Expr, first: ir.Expr, step: ir.Expr) -> ir.Expr:
    return first + ir.cast(i, step.dtype) * step


@traced("first", "step")
def _arange(first: Tracer, step: Tracer, size: int, dtype: DType) -> Tracer:
    return mapped(_progression, dtype, index((size,), (1,)), first, step)


def _number(value: Any) -> Any:
    value = static_value(value)
    return value.item() if hasattr(value, "dtype") else value


def arange(
    start: Any = None,
    stop: Any = None,
    step: Any = 1,
    dtype: Any = None,
    *,
    like: Any = None,
    device: Any = None,
    usm_type: str | None = None,
    sycl_queue: Any = None,
) -> Any:
    """Return `start`, `start + step` and so on up to `stop`, which is left out."""
    place = placement(device, usm_type, sycl_queue, like)
    if stop is None:
        start, stop = None, start
    start = 0 if start is None else start
    start, stop, step = numbers = [_number(x) for x in (start, stop, 1 if step is None else step)]
    if not all(isinstance(x, int | float) for x in numbers):
        raise TypeError(f"arange takes real numbers, not {start!r}, {stop!r} and {step!r}")
    if step == 0:
        raise ZeroDivisionError("the step of arange is zero")
    whole = all(isinstance(x, int) for x in numbers)
    dtype = chosen_dtype(dtype, place, ir.int64 if whole else ir.float64)
    steps = -((start - stop) // step) if whole else (stop - start) / step
    if not steps < 2**63:
        raise ValueError(f"arange from {start} to {stop} by {step} has no size that fits")
    # A quotient that underflows still leaves room for the first element.
    size = max(math.ceil(max(steps, 0)), int(start < stop if step > 0 else start > stop))
    if dtype == ir.bool_ and size > 2:
        raise TypeError(f"arange of bool has at most 2 elements, not {size}")
    # As in NumPy, the step is the difference of the first two elements in their own type.
    head = np.array([start if size else 0, start + step if size > 1 else 0], dtype)
    head = head.astype({"e": ir.float32, "?": ir.int8}.get(dtype.char, dtype))
    return _arange(head[0], np.diff(head)[0] if size > 1 else head[1], size, dtype, _on=place)


def _interpolation(i: ir.Expr, start: ir.Expr, stop: ir.Expr, intervals: ir.Expr) -> ir.Expr:
    if start.dtype.kind == "c":
        real = _interpolation(i, start.real, stop.real, intervals)
        return ir.make_complex(real, _interpolation(i, start.imag, stop.imag, intervals))
    count = ir.cast(intervals, start.dtype)
    step = (stop - start) / count
    tiny = ir.cast(i, start.dtype) / count * (stop - start) + start  # if the step underflows
    return ir.select(i == intervals, stop, ir.select(step == 0, tiny, _progression(i, start, step)))


def _floor(x: ir.Expr) -> ir.Expr:
    return ir.call("floor", x)


@traced(weak=["start", "stop", "intervals"])
def _linspace(start: Any, stop: Any, intervals: Any, size: int, dtype: DType | None) -> Tracer:
    types = [x.type if isinstance(x, Host) else x.dtype.type for x in (start, stop)]
    is_complex = any(issubclass(t, complex | np.complexfloating) for t in types)
    wide = default_dtype(complex if is_complex else float)
    if dtype is None:
        typed = [np.dtype(t) for t in types if issubclass(t, np.generic)]
        dtype = np.result_type(*typed, 1j if is_complex else 1.0)
        dtype = wide if dtype.itemsize > wide.itemsize else dtype
    start, stop = cast(start, wide), cast(stop, wide)
    ndim = max(start.ndim, stop.ndim)
    i = index((size,) + (1,) * ndim, (1,) + (0,) * ndim)
    result = mapped(_interpolation, wide, i, start, stop, cast(intervals, ir.int64), order="C")
    return cast(mapped(_floor, wide, result) if dtype.kind in "iu" else result, dtype)


def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    *,
    device: Any = None,
    usm_type: str | None = None,
    sycl_queue: Any = None,
) -> Any:
    """Return `num` evenly spaced numbers; with `endpoint`, the last is `stop`.

    They lie along `axis` if the ends are arrays. `retstep` adds the spacing.
    """
    like = next((x for x in (start, stop) if isinstance(x, ARRAYS)), None)
    place = placement(device, usm_type, sycl_queue, like)
    if (num := operator.index(num)) < 0:
        raise ValueError(f"the number of samples must not be negative, and is {num}")
    dtype = None if dtype is None else chosen_dtype(dtype, place)
    intervals = num - bool(endpoint)
    result = _linspace(start, stop, max(intervals, 1), num, dtype, _on=place)
    result = moveaxis(result, 0, axis) if axis else result
    if not retstep:
        return result
    start, stop = (x if is_number(x) else as_array(x, result) for x in (start, stop))
    return result, (stop * 1.0 - start) / intervals if intervals > 0 else math.nan


def _is_zero(i: ir.Expr) -> ir.Expr:
    return i == 0


@traced()
def _eye(shape: Shape, strides: Shape, k: int, dtype: DType) -> Tracer:
    return copied(
        mapped(_is_zero, ir.bool_, index(shape, (1, -1), k)), Layout(dtype, shape, strides)
    )


def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: Any = None,
    order: str = "C",
    *,
    like: Any = None,
    device: Any = None,
    usm_type: str | None = None,
    sycl_queue: Any = None,
) -> Any:
    """Return a matrix with ones on diagonal `k` and zeros elsewhere."""
    place = placement(device, usm_type, sycl_queue, like)
    shape = as_ints((N, N if M is None else M))
    layout = ordered(chosen_dtype(dtype, place), shape, order)
    k = min(max(operator.index(k), -shape[0]), shape[1])
    return _eye(shape, layout.strides, k, layout.dtype, _on=place)


def identity(n: int, dtype: Any = None, *, like: Any = None, **kwargs: Any) -> Any:
    """Return `eye(n)`."""
    return eye(n, dtype=dtype, like=like, **kwargs)
