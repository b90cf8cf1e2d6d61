"""NumPy arrays on their way into a plan, and results on their way out.

An array keeps its strides on the device, in place or in a copy of all the bytes that it spans,
so its views and overlaps carry over. One that cannot is *packed*: copied without gaps, by itself.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from dpx.compiler.strides import axis_order, dense_strides
from dpx.engine.array import Array, Layout, array_at, array_over, copy_span, new_array, reaches_host
from dpx.engine.host import NDArray, address_of, download, element_layout, host_view, upload
from dpx.runtime import SyclQueue

_SPARE_BYTES = 1 << 16  # gaps this small cost less than a second transfer would


def kept_layout(host: NDArray, queue: SyclQueue) -> Layout | None:
    """Return an array's own layout, or None if it is to be packed."""
    layout = element_layout(host)
    if layout is None or reaches_host(queue):
        return layout
    low, high = layout.span
    return layout if high - low <= 2 * host.nbytes + _SPARE_BYTES else None


def packed_layout(host: NDArray) -> Layout:
    """Return the layout of an array's packed copy."""
    strides = dense_strides(host.shape, axis_order(host.shape, host.strides))
    return Layout(host.dtype.newbyteorder("="), host.shape, strides)


def overlapping(hosts: Sequence[NDArray]) -> list[list[int]]:
    """Return the positions of arrays, in groups whose ranges of bytes meet."""
    if len(hosts) == 1:
        return [[0]]
    groups: list[list[int]] = []
    end = 0
    for (low, high), which in sorted((byte_bounds(x), i) for i, x in enumerate(hosts) if x.size):
        if low >= end:
            groups.append([])
        groups[-1].append(which)
        end = max(end, high)
    return groups + [[which] for which, host in enumerate(hosts) if not host.size]


def packing_splits(hosts: Sequence[NDArray], layouts: Sequence[Layout | None]) -> bool:
    """Tell whether a packed array overlaps another, whose changes it would then miss."""
    groups = overlapping(hosts) if None in layouts else []
    return any(len(group) > 1 and any(layouts[k] is None for k in group) for group in groups)


def stage(
    hosts: Sequence[NDArray], layouts: Sequence[Layout | None], queue: SyclQueue
) -> list[Array]:
    """Return arrays that kernels can use. `layouts` are those from `kept_layout`."""
    is_in_place = reaches_host(queue)
    arrays: list[Any] = []
    for host, layout in zip(hosts, layouts, strict=True):
        if layout is None:
            arrays.append(upload(host, queue))
        else:
            arrays.append(is_in_place and array_at(address_of(host), layout, queue, host, False))
    if not is_in_place:
        kept = [(k, hosts[k], layout) for k, layout in enumerate(layouts) if layout is not None]
        for group in overlapping([host for _, host, _ in kept]):
            members = [kept[k] for k in group]
            block, start = _upload_span([host for _, host, _ in members], queue)
            for k, host, layout in members:
                arrays[k] = array_over(block, layout, address_of(host) - start)
    return arrays


def _upload_span(hosts: list[NDArray], queue: SyclQueue) -> tuple[Array, int]:
    """Copy the bytes that arrays span; return the copy, and the address that it starts at."""
    bounds = [byte_bounds(host) for host in hosts]
    low, high = min(b[0] for b in bounds), max(b[1] for b in bounds)
    size = high - low if hosts[0].size else 0
    padding = low % 16  # keeps each array as aligned as it is on the host
    block = new_array(Layout(np.dtype(np.uint8), (padding + size,)), queue, "device")
    copy_span(block._view((size,), None, padding), low, False)
    return block, low - padding


def write_back(host: NDArray, array: Array) -> None:
    """Give a NumPy array the changes that were made to its copy."""
    if host.flags.forc and element_layout(host) == array._layout:
        copy_span(array, address_of(host), True)
    else:
        host[...] = download(array)


def to_numpy(array: Array) -> NDArray:
    """Return a finished result as a NumPy array, in the same memory if the host reaches that."""
    if array.usm_type == "device":
        return download(array)
    array._wait(True)
    return host_view(array, array._pointer, array._layout, False)


def view_of(base: NDArray, layout: Layout, offset: int, readonly: bool) -> NDArray:
    """Return the view that starts `offset` bytes after a NumPy array's first element."""
    if not (base.flags.forc and layout.size):
        return host_view(base, address_of(base) + offset, layout, readonly)
    strides = [stride * layout.itemsize for stride in layout.strides]
    view: NDArray = np.ndarray(layout.shape, layout.dtype, base.ravel("K"), offset, strides)
    if readonly:
        view.flags.writeable = False
    return view
