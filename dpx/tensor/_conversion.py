"""Making an array of what exists already: host data, other libraries' arrays, other dtypes."""

from typing import Any

import numpy as np

from dpx.compiler.graph import Host
from dpx.compiler.ir import DType
from dpx.engine.array import DTYPES, MAX_RANK, Array, Layout, array_over
from dpx.engine.dispatch import traced
from dpx.engine.dtypes import as_dtype
from dpx.engine.host import NDArray, download, from_interface, share, unmasked, upload
from dpx.engine.primitives import assign, copied, layout_like, scalar, uninitialised
from dpx.engine.trace import SCALAR_TYPES, Tracer, paused, state
from dpx.tensor._cuda_exchange import from_cuda_interface
from dpx.tensor._device import Placement, placement

__all__ = [
    "array",
    "asarray",
    "ascontiguousarray",
    "asfortranarray",
    "asnumpy",
    "astype",
    "copy",
    "from_numpy",
    "to_numpy",
]

ARRAYS = (Array, Tracer)


def static_value(value: Any) -> Any:
    """Return an argument itself where dpx.jit has put a stand-in for it."""
    return value if state.trace is None else state.trace.static(value)


def is_number(x: Any) -> bool:
    """Tell whether something is a number, or the Host of one that varies in a staged loop."""
    return np.isscalar(x) or isinstance(x, Host)


def as_array(x: Any, like: Any = None) -> Any:
    """Return a dpx array as it is, and anything else as one, on the queue of the array `like`."""
    return x if isinstance(x, ARRAYS) else asarray(x, sycl_queue=getattr(like, "sycl_queue", None))


def as_order(order: Any, allowed: str = "CFAK") -> str:
    """Return an `order=` argument in upper case."""
    if not (isinstance(order, str) and len(order) == 1 and order.upper() in allowed):
        raise ValueError(f"order must be one of {', '.join(map(repr, allowed))}, not {order!r}")
    return order.upper()


@traced("x")
def converted(x: Tracer, dtype: DType, order: str) -> Tracer:
    """Return a copy with a dtype and an order."""
    return copied(x, layout_like(dtype, [x], order))


@traced(weak=["number"])
def _from_number(number: Host, dtype: DType | None) -> Tracer:
    return scalar(number, dtype)


@traced(sequences=["items"])
def _stacked(items: list[Tracer], dtype: DType) -> Tracer:
    shape = items[0].shape
    if (odd := next((x for x in items if x.shape != shape), None)) is not None:
        raise ValueError(f"the items of a sequence differ in shape: {shape} and {odd.shape}")
    result = uninitialised(Layout(dtype, (len(items), *shape)))
    for row, item in enumerate(items):
        assign(result._view(shape, None, row * item.size), item)
    return result


def _has_order(x: Any, order: str) -> bool:
    c, f = x._layout.c_contiguous, x._layout.f_contiguous
    return bool({"K": True, "C": c, "F": f, "A": c or f}[order])


def _from_array(x: Any, dtype: DType, order: str, copy: bool | None, place: Placement) -> Any:
    if state.trace is not None:
        x = x if isinstance(x, Tracer) else state.trace.operand(x)
    else:
        if place.queue != x.sycl_queue and isinstance(x, Array):
            if place.queue.sycl_context == x.sycl_queue.sycl_context and (
                x.usm_type != "device" or place.queue.sycl_device == x.sycl_queue.sycl_device
            ):
                x = array_over(x, x._layout, 0, place.queue)
            elif copy is False:
                raise ValueError("copy=False, but moving to another device or context copies")
            else:
                return _from_host(asnumpy(x), dtype, order, None, place)
    is_there = place.usm_type == x.usm_type
    if not copy and is_there and dtype == x.dtype and _has_order(x, order):
        return x
    if copy is False:
        raise ValueError("copy=False, but another dtype, order or usm_type needs a copy")
    return converted(x, dtype, order, _on=place)


def _from_host(
    host: NDArray, dtype: DType | None, order: str, copy: bool | None, place: Placement
) -> Any:
    given = host.dtype.newbyteorder("=")
    if dtype is None:
        dtype = place.narrowed(as_dtype(given))
    if given not in DTYPES or place.narrowed(given) != given:
        if copy is False:
            raise ValueError(f"copy=False, but the device cannot hold {given} elements")
        host = host.astype(dtype)
    if state.trace is not None:
        return _from_array(state.trace.operand(host), dtype, order, copy is not False, place)
    if copy is not False:
        return _from_array(upload(host, *place), dtype, order, None, place)
    if (shared := share(host, place.queue)) is None:
        raise ValueError(
            "copy=False needs a device that reaches host memory, and aligned elements in the "
            "machine's byte order; leave copy out to make a copy"
        )
    return _from_array(shared, dtype, order, False, place._replace(usm_type=shared.usm_type))


def first_array(items: Any, depth: int = 0) -> Any:
    """Return the first array, or stand-in for a number, in nested sequences."""
    if depth > MAX_RANK:
        raise ValueError(f"an array has at most {MAX_RANK} axes, and the sequence nests deeper")
    if set(map(type, items)) <= {bool, int, float, complex}:
        return None
    for item in items:
        if isinstance(item, list | tuple):
            item = first_array(item, depth + 1)
        if isinstance(item, ARRAYS):
            return item
    return None


def asarray(
    a: Any,
    dtype: Any = None,
    order: str | None = "K",
    *,
    device: Any = None,
    copy: bool | None = None,
    like: Any = None,
    usm_type: str | None = None,
    sycl_queue: Any = None,
) -> Any:
    """Return an array of a number, nested sequences, a buffer or any library's array.

    Parameters
    ----------
    a
        A dpx array, or one with `__sycl_usm_array_interface__` or `__cuda_array_interface__`, is
        shared if it is as asked for. Host data is copied.
    order : {"K", "C", "F", "A"}
        The order of the axes in memory; "K" keeps that of `a`.
    device, usm_type, sycl_queue, like
        Where the array lives: by default with the array `like`, or with `a`, or in device memory
        of the default device.
    copy
        True always copies. False never does: it shares a NumPy array's memory where the device
        reaches that, and raises ValueError where it cannot share.
    """
    order = as_order(order or "K")
    copy = None if copy is None else bool(copy)
    if not isinstance(a, ARRAYS) and hasattr(a, "__sycl_usm_array_interface__"):
        a = from_interface(a)
    elif not isinstance(a, ARRAYS) and hasattr(a, "__cuda_array_interface__"):
        a = from_cuda_interface(a)
    held = first_array(a) if isinstance(a, list | tuple) else a
    place = placement(device, usm_type, sycl_queue, like if isinstance(like, ARRAYS) else held)
    if dtype is not None:
        dtype = place.checked(as_dtype(dtype))
    if isinstance(a, ARRAYS):
        return _from_array(a, a.dtype if dtype is None else dtype, order, copy, place)
    if copy is False and isinstance(a, list | tuple | range | int | float | complex | np.generic):
        raise ValueError(f"copy=False, but a {type(a).__name__} has to be copied")
    if copy is False and usm_type not in (None, "host"):
        raise ValueError(f"copy=False, but host data has to be copied to {usm_type} memory")
    if isinstance(held, ARRAYS):
        items = [asarray(item, dtype, sycl_queue=place.queue) for item in a]
        dtype = place.narrowed(np.result_type(*{item.dtype for item in items}))
        return _from_array(_stacked(items, dtype, _on=place), dtype, order, None, place)
    if state.trace is not None and isinstance(a, (Host, *SCALAR_TYPES)):
        return _from_number(a, dtype, _on=place)
    a = memoryview(a) if isinstance(a, bytes) else unmasked(a)
    is_typed = isinstance(a, np.ndarray | memoryview) or copy is False
    host = np.asarray(a, None if is_typed else dtype, copy=False if copy is False else None)
    if host.dtype == object and dtype is None:
        if isinstance(a, int):
            raise OverflowError(f"the integer {a} does not fit in 64 bits")
        raise TypeError(f"cannot make an array of numbers from this {type(a).__name__}")
    return _from_host(host, dtype, order, copy, place)


def array(
    object: Any,
    dtype: Any = None,
    *,
    copy: bool | None = True,
    order: str = "K",
    subok: bool = False,
    ndmin: int = 0,
    ndmax: int = 0,
    like: Any = None,
    **kwargs: Any,
) -> Any:
    """Return `asarray(object)`, copied by default, of from `ndmin` to `ndmax` axes."""
    x = asarray(object, dtype, order, copy=copy, like=like, **kwargs)
    if ndmax and max(x.ndim, ndmin) > ndmax:
        raise ValueError(f"the array would have {max(x.ndim, ndmin)} axes, and ndmax is {ndmax}")
    added = max(ndmin - x.ndim, 0)
    return x._view((1,) * added + x.shape, (0,) * added + x.strides) if added else x


def ascontiguousarray(a: Any, dtype: Any = None, *, like: Any = None) -> Any:
    """Return an array of at least one axis in C's order."""
    return array(a, dtype, copy=None, ndmin=1, order="C", like=like)


def asfortranarray(a: Any, dtype: Any = None, *, like: Any = None) -> Any:
    """Return an array of at least one axis in Fortran's order."""
    return array(a, dtype, copy=None, ndmin=1, order="F", like=like)


def copy(a: Any, order: str = "K", subok: bool = False) -> Any:
    """Return a copy in new memory."""
    if isinstance(a, ARRAYS):
        return converted(a, a.dtype, as_order(order))
    return asarray(a, order=order, copy=True)


def astype(
    x: Any,
    /,
    dtype: Any,
    order: str = "K",
    casting: Any = "unsafe",
    subok: bool = True,
    copy: bool = True,
    *,
    device: Any = None,
) -> Any:
    """Return the elements converted to `dtype`; with `copy=False`, `x` itself if it fits."""
    x, dtype = as_array(x), as_dtype(dtype)
    if casting != "unsafe" and not np.can_cast(x.dtype, dtype, casting):
        raise TypeError(f"cannot cast {x.dtype} to {dtype} according to the rule {casting!r}")
    if copy and device is None:
        return converted(x, dtype, as_order(order))
    return asarray(x, dtype, order, device=device, copy=True if copy else None)


def asnumpy(x: Any, /) -> NDArray:
    """Wait for an array, and return a NumPy copy of it. Host data goes to `numpy.asarray`."""
    if isinstance(x, Tracer):
        return x._elements()
    if not isinstance(x, Array):
        if not hasattr(x, "__sycl_usm_array_interface__"):
            return np.asarray(x)
        x = from_interface(x)
    if not (x._layout.c_contiguous or x._layout.f_contiguous):
        with paused():
            x = converted(x, x.dtype, "K")
    return download(x)


def from_numpy(
    host: NDArray, /, *, device: Any = None, usm_type: str = "device", sycl_queue: Any = None
) -> Any:
    """Return a copy of a NumPy array on a device."""
    return asarray(
        np.asarray(unmasked(host)), device=device, usm_type=usm_type, sycl_queue=sycl_queue
    )


to_numpy = asnumpy
