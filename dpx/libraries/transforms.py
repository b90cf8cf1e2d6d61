"""The transforms fftn, ifftn, rfftn and irfftn, for a library that takes packed batches."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from dpx.compiler.ir import DType, complex_of
from dpx.compiler.strides import Shape
from dpx.runtime import SyclQueue

ROUTINES = ("fftn", "ifftn", "rfftn", "irfftn")
_MOST_PLANS = 16  # as many as CuPy keeps
_PLANS_SHARE = 8  # of the device's memory


class Batch(NamedTuple):
    """`number` transforms, side by side in C's order. `dtype` and `shape` are the signal's."""

    dtype: DType
    shape: Shape
    number: int
    is_forward: bool
    scale: float


class FourierPlans(dict[tuple[SyclQueue, Batch], Any]):
    """A library's latest plans. Each holds a work area on the device, about as large as its data.

    That is not the host's memory, so it is outside the bound of `dpx.caches`.
    """

    def __init__(self, make: Callable[[SyclQueue, Batch], Any]) -> None:
        self._make = make
        self._memory = functools.cache(lambda device: device.global_mem_size)

    def take(self, queue: SyclQueue, batch: Batch) -> Any:
        """Return a plan, and let old ones go. The caller holds a lock."""
        if (plan := self.pop((queue, batch), None)) is None:
            self._make_room(queue)
            plan = self._make(queue, batch)
        self[queue, batch] = plan
        return plan

    def _make_room(self, queue: SyclQueue) -> None:
        room = self._memory(queue.sycl_device) // _PLANS_SHARE
        for count, key in enumerate(reversed(list(self)), 1):
            room -= key[1].number * math.prod(key[1].shape) * key[1].dtype.itemsize
            if count > 1 and (room < 0 or count >= _MOST_PLANS):  # an inverse often comes next
                del self[key]


def transform(
    execute: Callable[[Batch, Any, Any], None],
    routine: str,
    x: Any,
    result: Any,
    s: Shape,
    axes: Shape,
    norm: str,
) -> None:
    """Have `execute(batch, source, destination)` fill `result`; it may change only a copy."""
    source, wanted, is_forward = x, result, not routine.startswith("i")
    if axes != tuple(range(x.ndim - len(axes), x.ndim)):
        order = [*(axis for axis in range(x.ndim) if axis not in axes), *axes]
        source, wanted = x.transpose(order), result.transpose(order)
    is_aligned = x._pointer % complex_of(x.dtype).itemsize == 0  # cuFFT reads numbers in pairs
    if routine == "irfftn" or not (source._layout.c_contiguous and is_aligned):
        source = source.copy(order="C")
    if routine == "irfftn":  # NumPy ignores these parts, where the libraries assume zeros
        source.imag[..., :: s[-1] // 2 if s[-1] % 2 == 0 else s[-1]] = 0
    is_packed = wanted._layout.c_contiguous
    destination = wanted if is_packed else x.__array_namespace__().empty_like(wanted, order="C")
    signal, points = source if is_forward else destination, math.prod(s)
    power = 0.5 if norm == "ortho" else (norm == "forward") == is_forward
    execute(
        Batch(signal.dtype, s, signal.size // points, is_forward, points**-power),
        source,
        destination,
    )
    if not is_packed:
        wanted[...] = destination
