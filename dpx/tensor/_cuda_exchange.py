"""Sharing memory on an NVIDIA GPU with CuPy, PyTorch and the like, with their streams in order.

A borrower's work follows what dpx had submitted when it took the memory. When it lets go, dpx's
later work follows the borrower's, so the pool cannot hand out a block that is still being read.
"""

from ctypes import c_int, c_uint64
from typing import Any

import numpy as np

from dpx.engine.array import DTYPES, Array, Layout, array_at
from dpx.engine.host import sign_checked
from dpx.program.cuda import driver
from dpx.program.cuda.kernel import LEGACY_STREAM, event_after, make_stream_wait, ordinal
from dpx.runtime import SyclQueue, as_queue, get_device_cached_queue, get_devices
from dpx.tensor._dlpack import Foreign, order_after, pending, record_write
from dpx.tensor._loans import lend

_POINTER_DEVICE = 9  # the driver's number for that attribute of a pointer
_ADVICE = "`python -m dpx doctor` says what is missing"


def device_id(x: Array) -> int | None:
    """Return CUDA's number for the device, if an array is in a GPU's device or managed memory."""
    on_gpu = x.sycl_queue.backend.name == "cuda" and x.usm_type != "host"
    return ordinal(x.sycl_queue.sycl_device) if on_gpu else None


def _queue_of(number: int) -> SyclQueue | None:
    found = (device for device in get_devices("cuda") if ordinal(device) == number)
    return next(map(get_device_cached_queue, found), None)


def _follow(x: Array, stream: int | None = None) -> None:
    """Make dpx's work on an array follow what is now on a stream, or on any stream."""
    order_after(x, x.sycl_queue)
    record_write(x, event_after(stream, x.sycl_queue))


def hand_over(x: Array, stream: Any) -> Array:
    """Order a DLPack consumer's stream after the work on an array; return the capsule's owner."""
    if (queue := as_queue(stream)) is not None:
        order_after(x, queue)
    elif stream is not None and (type(stream) is not int or stream < -1):
        raise TypeError(f"stream must be a CUDA stream's address, 1, 2, -1 or None, not {stream!r}")
    elif stream != -1:
        make_stream_wait(stream or LEGACY_STREAM, x.sycl_queue, pending(x))
    return lend(x._view(x.shape, x.strides), x, _follow)


def request(number: int) -> dict[str, Any] | None:
    """Return what to ask of a DLPack producer, or None if SYCL does not list its GPU."""
    return None if _queue_of(number) is None else {"stream": LEGACY_STREAM}


def adopt(tensor: Foreign, producer: Any) -> Array:
    """Return the array for a tensor that was asked for with `request`."""
    if (queue := _queue_of(tensor.device[1])) is None:
        raise BufferError(f"SYCL does not list CUDA device {tensor.device[1]}; {_ADVICE}")
    x = array_at(tensor.pointer, tensor.layout, queue, tensor, tensor.readonly)
    _follow(x, LEGACY_STREAM)
    return x


def cuda_interface(x: Array) -> dict[str, Any]:
    """Return an array's `__cuda_array_interface__`; the legacy default stream is made to wait."""
    if device_id(x) is None:
        raise AttributeError("only an array on an NVIDIA GPU has a __cuda_array_interface__")
    lend(x, x._view(x.shape, x.strides), _follow)
    make_stream_wait(LEGACY_STREAM, x.sycl_queue, pending(x))
    steps = tuple(stride * x.dtype.itemsize for stride in x.strides)
    return {
        "version": 3,
        "data": (x._pointer if x.size else 0, x._readonly),
        "typestr": x.dtype.str,
        "shape": x.shape,
        "strides": None if x._layout.c_contiguous else steps,
        "stream": LEGACY_STREAM,
    }


def from_cuda_interface(exporter: Any) -> Array:
    """Return an array in the memory that a `__cuda_array_interface__` describes."""
    described = sign_checked(exporter).__cuda_array_interface__
    if not (devices := get_devices("cuda")):
        raise ValueError(f"the array is on an NVIDIA GPU, and SYCL lists none; {_ADVICE}")
    dtype, steps = np.dtype(described["typestr"]), described.get("strides")
    if dtype not in DTYPES or described.get("mask") is not None:
        raise TypeError(f"expected an array without a mask, of a dtype that dpx has; got {dtype}")
    if any(step % dtype.itemsize for step in steps or ()):
        raise ValueError(f"the strides {steps} are not whole {dtype} elements; copy the array")
    layout = Layout(dtype, described["shape"], steps and [s // dtype.itemsize for s in steps])
    pointer, readonly = described["data"]
    number = ordinal(devices[0])
    if layout.size:
        where = _POINTER_DEVICE, c_uint64(pointer)
        number = driver.query(c_int, "cuPointerGetAttribute", *where).value
    if (queue := _queue_of(number)) is None:
        raise ValueError(f"the array is on CUDA device {number}, which SYCL does not list")
    x = array_at(pointer, layout, queue, exporter, readonly)
    # PyTorch names no stream even while it is writing, so without one every stream is awaited.
    _follow(x, described.get("stream") or None)
    return x
