"""Sharing USM by DLPack with dpctl, PyTorch and the like, with their queues in order.

SYCL cannot wait for all the queues of a device, so each library's work is found in its own way.
dpctl's arrays name their queue, and its kernels keep what they borrow. PyTorch does neither, and
orders an exchange only on CUDA.
"""

import functools
import sys
from typing import Any

from dpx.engine.array import Array, array_at
from dpx.runtime import SyclQueue, as_queue, get_device_cached_queue, get_devices
from dpx.tensor._dlpack import Foreign, order_after, record_write
from dpx.tensor._loans import lend


def device_id(x: Array) -> int | None:
    """Return the device's place in SYCL's list, if an array is in USM."""
    return x.sycl_queue.sycl_device.get_device_id() if x._is_usm else None


def _wait_for_torch() -> None:
    """Wait for all PyTorch's streams on Intel GPUs, if this process has any."""
    xpu = getattr(sys.modules.get("torch"), "xpu", None)
    if xpu is not None and xpu.is_initialized():
        for number in range(xpu.device_count()):
            xpu.synchronize(number)
            xpu.current_stream(number).synchronize()  # it may be a queue that PyTorch was lent


def _follow_borrower(theirs: SyclQueue | None, x: Array) -> None:
    _wait_for_torch()
    if theirs is None:
        return
    if theirs.sycl_context == x.sycl_queue.sycl_context:
        order_after(x, x.sycl_queue)
        record_write(x, x.sycl_queue.submit_barrier([theirs.submit_barrier()]))
    else:
        theirs.wait()


def hand_over(x: Array, stream: Any) -> Array:
    """Order a DLPack consumer's queue after the work on an array; return the capsule's owner."""
    if (queue := as_queue(stream)) is not None:
        order_after(x, queue)
    elif stream is None:
        x._wait(True)
    elif stream != -1:  # the standard's "do not synchronise"
        raise TypeError(f"stream must be a SyclQueue or None, not {stream!r}")
    return lend(x._view(x.shape, x.strides), x, functools.partial(_follow_borrower, queue))


def adopt(tensor: Foreign, producer: Any) -> Array:
    """Return the array for a tensor, once its producer has finished with it."""
    devices, number = get_devices(), tensor.device[1]
    if not 0 <= number < len(devices):
        raise BufferError(f"the tensor is on oneAPI device {number}, and there are {len(devices)}")
    # dpctl takes only its own queues as a stream, and does not wait when it is given none.
    if (theirs := getattr(producer, "sycl_queue", None)) is not None:
        theirs.wait()
    else:
        _wait_for_torch()
    queue = get_device_cached_queue(devices[number])
    x = array_at(tensor.pointer, tensor.layout, queue, tensor, tensor.readonly)
    if x.size and not x._is_usm:
        raise BufferError("the tensor is not in USM of its device's default context")
    return x
