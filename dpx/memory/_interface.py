"""Another library's `__sycl_usm_array_interface__`, validated and with its queue looked up."""

from typing import NamedTuple

from dpx.runtime import _layout
from dpx.runtime._core import SyclQueue, _queue_of_syclobj


class Interface(NamedTuple):
    """An array in USM. The bytes that it reaches are `nbytes` from the address `low`."""

    pointer: int  # the first element: the offset is applied
    readonly: bool
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements
    typestr: str
    itemsize: int
    queue: SyclQueue
    low: int
    nbytes: int


def read_interface(obj: object) -> Interface:
    """Return what `obj`'s interface says. `as_usm_memory(obj)` gives the memory itself."""
    layout = _layout.read(obj)
    queue = _queue_of_syclobj(layout.syclobj, layout.low)
    return Interface(*layout[:6], queue, layout.low, layout.nbytes)
