"""Pickling arrays by value.

The name, place and arguments of `_restore` are format 1, which every later release must read.
"""

import pickle
from typing import Any

import numpy as np

from dpx.engine.array import Array
from dpx.engine.trace import paused
from dpx.runtime import Unusable, get_device_cached_queue, get_devices, is_forked
from dpx.tensor._conversion import asarray, asnumpy

FORMAT = 1


def reduce_array(x: Array, protocol: int) -> tuple[Any, ...]:
    """Return what `__reduce_ex__` does. From protocol 5 on, the elements may go out of band."""
    order: Any = "F" if x._layout.f_contiguous and not x._layout.c_contiguous else "C"
    flat = asnumpy(x).ravel(order).view(np.uint8)
    data = pickle.PickleBuffer(flat.data) if protocol >= 5 else flat.tobytes()
    device = x.sycl_queue.sycl_device
    root, default = device.get_unpartitioned_parent_device(), get_device_cached_queue().sycl_device
    name = None if default in (device, root) else root.filter_string
    return _restore, (FORMAT, x.dtype.str, x.shape, order, x.usm_type, name, data)


def _restore(version: int, *fields: Any) -> Any:
    """Return the array on the device that it names; on the default one if that is not here."""
    if version != FORMAT:
        raise ValueError(
            f"this pickle has dpx format {version!r}, and this release reads format {FORMAT}; "
            "upgrade dpx"
        )
    if is_forked():
        return Unusable()
    typestr, shape, order, usm_type, name, data = fields
    device = name and next((d for d in get_devices() if d.filter_string == name), None)
    host = np.frombuffer(data, typestr).reshape(shape, order=order)
    with paused():
        return asarray(host, host.dtype, device=device, usm_type=usm_type)
