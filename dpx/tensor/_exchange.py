"""Sharing memory with other libraries: DLPack, the USM interface and NumPy's `__array__`."""

import enum
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dpx.engine.array import Array
from dpx.engine.host import NDArray, element_layout, host_view, share, sign_checked
from dpx.engine.trace import Tracer, paused
from dpx.runtime import SyclQueue, get_device_cached_queue
from dpx.tensor import _cuda_exchange as cuda
from dpx.tensor import _oneapi_exchange as one_api
from dpx.tensor._conversion import asarray, asnumpy, converted
from dpx.tensor._device import Device
from dpx.tensor._dlpack import Foreign, make_capsule

__all__ = ["from_dlpack"]

CPU, CUDA, CUDA_MANAGED, ONE_API = 1, 2, 13, 14  # DLPack's device types
HOST = (CPU, 0)


class Exchanger(NamedTuple):
    """How the memory of one of DLPack's device types is exchanged."""

    # Tell whether an array is offered as this type, and as which device of it.
    device_id: Callable[[Array], int | None]
    # Order the consumer's `stream` after the pending work on an array; return the array to export.
    hand_over: Callable[[Array, Any], Array]
    # Return the array for a tensor of this type, once its producer has finished with it.
    adopt: Callable[[Foreign, Any], Array]
    # Return what to ask of a producer on a device of this type, or None if dpx cannot reach it.
    request: Callable[[int], dict[str, Any] | None] = lambda number: {}


# The first route that claims an array exports it; plain host memory is left to the CPU's.
ROUTES = {
    CUDA: Exchanger(cuda.device_id, cuda.hand_over, cuda.adopt, cuda.request),
    ONE_API: Exchanger(one_api.device_id, one_api.hand_over, one_api.adopt),
}
ROUTES[CUDA_MANAGED] = ROUTES[CUDA]


def addresses(x: Any) -> Any:
    """Return a NumPy array at an array's addresses. It is to be compared, and never read."""
    if isinstance(x, Tracer):
        raise TypeError("a traced array has no address")
    return host_view(x, x._pointer, x._layout, True) if isinstance(x, Array) else np.asarray(x)


def _host_reads(x: Array) -> bool:
    return x.usm_type != "device" or x.sycl_queue.sycl_device.is_cpu


def to_host(x: Array, dtype: Any, copy: bool | None) -> NDArray:
    """Return a NumPy copy of an array; with `copy=False`, a view of memory the host can read."""
    if copy is not False:
        return asnumpy(x) if dtype is None else asnumpy(x).astype(dtype, copy=False)
    if not _host_reads(x) or (dtype is not None and np.dtype(dtype) != x.dtype):
        raise ValueError("copy=False needs an array of that dtype, in memory that the host reads")
    x._open_to_host()
    return host_view(x, x._pointer, x._layout, x._readonly)


def usm_interface(x: Array) -> dict[str, Any]:
    """Wait for an array, and return its `__sycl_usm_array_interface__`."""
    if x.size and not x._is_usm:
        raise AttributeError("this array shares plain host memory, so it has no USM interface")
    x._wait(True)
    low = x._layout.span[0]
    return {
        "version": 1,
        "data": (x._pointer + low, x._readonly),
        "offset": -low // x.dtype.itemsize,
        "shape": x.shape,
        "strides": None if x._layout.c_contiguous else x.strides,
        "typestr": "|" + x.dtype.str[1:],
        "syclobj": x.sycl_queue,
    }


def dlpack_device(x: Array) -> tuple[int, int]:
    """Return DLPack's type and number of the device that holds an array."""
    if not isinstance(x, Array):
        raise TypeError(f"expected a usm_ndarray, and got a {type(x).__name__}")
    for kind, route in ROUTES.items():
        if (number := route.device_id(x)) is not None:
            return kind, number
    return HOST


def _pair(value: Any, name: str) -> tuple[int, int]:
    if not (isinstance(value, tuple) and len(value) == 2):
        raise TypeError(f"{name} must be a tuple of two integers, not {value!r}")
    first, second = (item.value if isinstance(item, enum.Enum) else item for item in value)
    return operator.index(first), operator.index(second)


def _default_queue(x: Array) -> SyclQueue:
    return get_device_cached_queue(x.sycl_queue.sycl_device.get_unpartitioned_parent_device())


def to_dlpack(x: Array, stream: Any, max_version: Any, dl_device: Any, copy: bool | None) -> Any:
    """Return the capsule of `x.__dlpack__(...)`."""
    versioned = max_version is not None and _pair(max_version, "max_version")[0] >= 1
    own = dlpack_device(x)
    device = own if dl_device is None else _pair(dl_device, "dl_device")
    if device not in (own, HOST):
        raise BufferError(
            f"an array on DLPack device {own} exports to that or {HOST}, not {device}"
        )
    if device == HOST and stream is not None:
        raise ValueError(f"stream must be None for an export to the host, not {stream!r}")

    obstacle = None
    if device == HOST and not _host_reads(x):
        obstacle = "the host cannot read this device's memory"
    elif device != HOST and x.sycl_queue.sycl_context != _default_queue(x).sycl_context:
        obstacle = "DLPack shares only memory of a platform's default context"
    if obstacle and copy is False:
        raise BufferError(f"copy=False, but {obstacle}")
    copied = bool(copy or obstacle)
    if x._readonly and not (versioned or copied):
        raise BufferError("only DLPack 1.x can mark an array read-only; pass max_version=(1, 0)")

    if device == HOST and copied:
        host = asnumpy(x)
        layout = element_layout(host)
        assert layout is not None
        return make_capsule(host, host.ctypes.data, layout, HOST, versioned, False, True)
    with paused():
        if obstacle:
            x = asarray(x, sycl_queue=_default_queue(x))
        elif copied:
            x = converted(x, x.dtype, "K")
    if device == HOST:
        x._open_to_host()
    else:
        x = ROUTES[device[0]].hand_over(x, stream)
    return make_capsule(x, x._pointer, x._layout, device, versioned, x._readonly, copied)


def _request(producer: Any, copy: bool | None) -> Foreign:
    """Return a producer's tensor: on its own device if dpx has a route there, else on the host."""
    if not (hasattr(producer, "__dlpack__") and hasattr(producer, "__dlpack_device__")):
        raise AttributeError(f"a {type(producer).__name__} has no __dlpack__; use asarray")
    kind, number = _pair(producer.__dlpack_device__(), "__dlpack_device__()")
    options: dict[str, Any] = {"copy": False} if copy is False else {}
    asked = ROUTES[kind].request(number) if kind in ROUTES else None
    if kind != CPU and asked is None:
        options["dl_device"] = HOST
    try:
        capsule = producer.__dlpack__(max_version=(1, 0), **options, **asked or {})
    except TypeError:  # a producer from before DLPack 1.0
        capsule = producer.__dlpack__(**asked or {})
    return Foreign(capsule)


def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> Any:
    """Return an array in the memory of any library's array that has `__dlpack__`.

    Parameters
    ----------
    device
        By default that of `x`; the default device for an array in host memory.
    copy
        None shares the memory if the device reaches it, True always copies, and False raises
        rather than copy.
    """
    if isinstance(x, Array):  # a view keeps the order of pending work, and needs no wait
        return asarray(x._view(x.shape, x.strides), device=device, copy=copy)
    tensor = _request(sign_checked(x), copy)
    if tensor.device[0] in ROUTES:
        try:
            adopted = ROUTES[tensor.device[0]].adopt(tensor, x)
        except ValueError as error:
            raise BufferError(f"the DLPack tensor cannot be used: {error}") from None
        return asarray(adopted, device=device, copy=copy)
    if tensor.device[0] != CPU:
        raise BufferError(f"dpx cannot reach a tensor on DLPack device {tensor.device}")
    host = host_view(tensor, tensor.pointer, tensor.layout, tensor.readonly)
    if not copy and (shared := share(host, Device(device).sycl_queue)) is not None:
        return shared
    return asarray(host, device=device, copy=copy)
