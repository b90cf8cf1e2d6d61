"""NumPy arrays on their way into a jit function, and its results on their way out."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from dpx.engine.array import Array, Layout, array_over, copy_span, new_array
from dpx.engine.host import NDArray, download, element_layout, share, upload
from dpx.runtime import SyclQueue


def stage(hosts: list[NDArray], queue: SyclQueue) -> list[Array]:
    """Return arrays that kernels can use, which overlap just as the NumPy arrays do."""
    for host in hosts:
        if type(host) not in (np.ndarray, np.memmap):
            raise TypeError(
                f"dpx.jit would ignore what makes a {type(host).__name__} special; "
                "pass np.asarray of it"
            )
    arrays = [share(host, queue) for host in hosts]
    if all(array is not None for array in arrays):
        return arrays  # type: ignore[return-value]
    for group in _overlapping(hosts):
        members = [hosts[which] for which in group]
        if any(arrays[which] is None for which in group):
            for which, array in zip(group, _upload_together(members, queue), strict=True):
                arrays[which] = array
    return arrays  # type: ignore[return-value]


def _overlapping(hosts: list[NDArray]) -> list[list[int]]:
    groups: list[list[int]] = []
    end = 0
    for (low, high), which in sorted((byte_bounds(x), i) for i, x in enumerate(hosts) if x.size):
        if low >= end:
            groups.append([])
        groups[-1].append(which)
        end = max(end, high)
    return groups + [[which] for which, host in enumerate(hosts) if not host.size]


def _upload_together(hosts: list[NDArray], queue: SyclQueue) -> list[Array]:
    layouts = [element_layout(host) for host in hosts]
    if len(hosts) == 1 or None in layouts:
        # Separate copies of overlapping arrays would not see each other's changes.
        copies = [
            (upload(host, queue), len(hosts) > 1 or not host.flags.writeable) for host in hosts
        ]
        return [array_over(x, x._layout, readonly=readonly) for x, readonly in copies]
    bounds = [byte_bounds(host) for host in hosts]
    low, high = min(b[0] for b in bounds), max(b[1] for b in bounds)
    padding = low % 16  # keeps each array as aligned as it is on the host
    block = new_array(Layout(np.dtype(np.uint8), (padding + high - low,)), queue, "device")
    copy_span(block._view((high - low,), None, padding), low, False)
    return [
        array_over(block, layout, padding + host.ctypes.data - low, None, not host.flags.writeable)
        for host, layout in zip(hosts, layouts, strict=True)
        if layout is not None
    ]


def write_back(host: NDArray, array: Array) -> None:
    """Give a NumPy array the changes that were made to its copy."""
    if not array._readonly:
        host[...] = download(array)


class _Exported:
    """Shows memory that the host can reach to NumPy, and keeps it alive."""

    __slots__ = ("__array_interface__", "_array")

    def __init__(self, array: Array) -> None:
        self._array = array
        self.__array_interface__ = {
            "version": 3,
            "data": (array._pointer, array._readonly),
            "typestr": array.dtype.str,
            "shape": array.shape,
            "strides": tuple([stride * array.dtype.itemsize for stride in array.strides]),
        }


def to_numpy(array: Array) -> Any:
    """Return a finished result as NumPy would: an array, in place if it can be, or a scalar."""
    if array.usm_type == "device" or not array.size:
        host = download(array)
    else:
        array._wait(True)
        host = np.asarray(_Exported(array))
    return host if host.ndim else host[()]
