"""Moving and sharing elements between NumPy's arrays and a device's."""

from typing import Any, TypeAlias

import numpy as np

from dpx.compiler.ops.row import without_fp64
from dpx.compiler.strides import axis_order, dense_strides
from dpx.engine.array import Array, Layout, array_at, array_over, copy_span, new_array, reaches_host
from dpx.memory import as_usm_memory
from dpx.program.targets import target_for
from dpx.runtime import SyclQueue
from dpx.runtime.usm_interface import read as read_interface

NDArray: TypeAlias = np.ndarray[Any, Any]


def address_of(host: NDArray) -> int:
    """Return the address of a NumPy array's first element."""
    return int(host.__array_interface__["data"][0])


def check_context(array: Array, queue: SyclQueue, name: str) -> None:
    """Refuse an array, called `name` in the message, that the queue's kernels cannot reach."""
    if array.sycl_queue is not queue and array.sycl_queue.sycl_context != queue.sycl_context:
        raise ValueError(
            f"{name} is in another SYCL context than the call, which runs on "
            f"{queue.sycl_device.name}; move it with to_device"
        )


def element_layout(host: NDArray) -> Layout | None:
    """Return a NumPy array's layout, or None if it is swapped, unaligned or strided in bytes."""
    size = host.itemsize
    if not (size and host.dtype.isnative and host.flags.aligned):
        return None
    if any(stride % size for stride in host.strides):
        return None
    return Layout(host.dtype, host.shape, [stride // size for stride in host.strides])


def upload(host: NDArray, queue: SyclQueue, usm_type: str = "device") -> Array:
    """Return a copy of a NumPy array, with its axes in the same order in memory."""
    strides = dense_strides(host.shape, axis_order(host.shape, host.strides))
    dtype = host.dtype if host.dtype.isnative else host.dtype.newbyteorder("=")
    array = new_array(Layout(dtype, host.shape, strides), queue, usm_type)
    write_span(array, host)
    return array


def write_span(array: Array, host: NDArray) -> None:
    """Copy a NumPy array into an array of its shape that has no gaps."""
    steps = tuple(stride * array.dtype.itemsize for stride in array.strides)
    if (host.dtype, host.strides) != (array.dtype, steps):
        packed = host_array(array._layout)
        packed[...] = host
        host = packed
    copy_span(array, address_of(host), False)


def download(array: Array) -> NDArray:
    """Return a host copy with the array's strides. Gaps between its elements are copied too."""
    host = host_array(array._layout)
    copy_span(array, address_of(host), True)
    return host


def host_array(layout: Layout) -> NDArray:
    """Return an uninitialised NumPy array with a layout."""
    if layout.c_contiguous or layout.f_contiguous:
        return np.empty(layout.shape, layout.dtype, "C" if layout.c_contiguous else "F")
    low, high = layout.span
    strides = [stride * layout.itemsize for stride in layout.strides]
    return np.ndarray(layout.shape, layout.dtype, np.empty(high - low, np.uint8), -low, strides)


class _HostMemory:
    """Shows memory that the host can read to NumPy, and keeps its owner alive."""

    def __init__(self, owner: object, pointer: int, layout: Layout, readonly: bool) -> None:
        self.owner = owner
        self.__array_interface__ = {
            "version": 3,
            "data": (pointer, readonly),
            "typestr": layout.dtype.str,
            "shape": layout.shape,
            "strides": tuple(stride * layout.itemsize for stride in layout.strides),
        }


def host_view(owner: object, pointer: int, layout: Layout, readonly: bool) -> NDArray:
    """Return a NumPy array whose first element is at `pointer`, in memory that `owner` keeps."""
    if not layout.size:
        return np.empty(layout.shape, layout.dtype)
    return np.asarray(_HostMemory(owner, pointer, layout, readonly))


def share(host: NDArray, queue: SyclQueue) -> Array | None:
    """Return an array in a NumPy array's own memory, or None if kernels cannot use that."""
    if not reaches_host(queue):
        return None
    if (layout := element_layout(host)) is None:
        return None
    return array_at(address_of(host), layout, queue, host, not host.flags.writeable)


def from_interface(exporter: Any) -> Array:
    """Return an array in the memory that a `__sycl_usm_array_interface__` describes."""
    described = read_interface(exporter)
    layout = Layout(np.dtype(described.typestr), described.shape, described.strides)
    memory = as_usm_memory(exporter)
    return array_over(memory, layout, -layout.span[0], readonly=described.readonly)


def unmasked(value: Any) -> Any:
    """Return host data as it is, unless it is a masked array."""
    if isinstance(value, np.ndarray) and hasattr(value, "mask"):
        raise TypeError("a masked array would lose its mask; pass its filled() or its data")
    return value


def sign_checked(tensor: Any) -> Any:
    """Return another library's array as it is, unless its memory holds other signs than it does.

    PyTorch negates and conjugates lazily, and does not always refuse to export the result.
    """
    for flag, state in ("neg", "negated"), ("conj", "conjugated"):
        if callable(is_lazy := getattr(tensor, f"is_{flag}", None)) and is_lazy():
            raise BufferError(
                f"the memory of a lazily {state} tensor has the wrong sign; pass its "
                f"resolve_{flag}()"
            )
    return tensor


def as_operand(value: Any, queue: SyclQueue) -> Array:
    """Return something that stands beside dpx arrays in an operation as a dpx array."""
    if hasattr(value, "__sycl_usm_array_interface__"):
        return from_interface(value)
    is_array = hasattr(value, "__array__") or hasattr(value, "__array_interface__")
    if is_array or isinstance(value, list | tuple | range | complex | float | int):
        host = np.asarray(unmasked(value))
        if host.dtype.char in "dD" and not target_for(queue.sycl_device).fp64:
            host = host.astype(without_fp64(np.dtype(host.dtype.char)))
        return upload(host, queue)
    raise TypeError(
        f"expected a dpx array, a NumPy array or a number, and got a {type(value).__name__}"
    )
