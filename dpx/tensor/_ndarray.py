"""usm_ndarray, and the array that stands in for it while a function is traced."""

import operator
from typing import Any

import numpy as np

from dpx.engine.array import Array, Layout, array_over, new_array, set_array_class
from dpx.engine.trace import Tracer
from dpx.memory import as_usm_memory
from dpx.tensor._axes import as_ints
from dpx.tensor._creation import chosen_dtype, ordered
from dpx.tensor._cuda_exchange import cuda_interface
from dpx.tensor._device import placement
from dpx.tensor._exchange import dlpack_device, to_dlpack, to_host, usm_interface
from dpx.tensor._methods import ArrayMethods
from dpx.tensor._pickle import reduce_array
from dpx.tensor._printing import array_repr, array_str
from dpx.tensor._views import as_stored_dtype

__all__ = ["usm_ndarray"]


class usm_ndarray(ArrayMethods, Array):
    """An N-dimensional array in the unified shared memory of a SYCL device.

    Most arrays come from `asarray`, `zeros` and the like. The constructor lays an array over
    new memory, which is not initialised, or over memory that exists.

    Parameters
    ----------
    shape, dtype
        The default dtype is the device's default float.
    strides
        In elements. By default there are no gaps, in `order` "C" or "F".
    buffer
        "device", "shared" or "host" for new memory; a memory object; or an array, which stands
        for its whole `usm_data`.
    offset
        The elements from the start of the memory to the first element.
    buffer_ctor_kwargs
        `{"queue": queue}` names the queue of new memory.
    """

    __slots__ = ()
    __module__ = "dpx.tensor"
    __array_priority__ = 1.0  # Dask picks the operand whose functions to use by this

    def __new__(
        cls,
        shape: Any,
        dtype: Any = None,
        strides: Any = None,
        buffer: Any = "device",
        offset: int = 0,
        order: str = "C",
        buffer_ctor_kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if cls is not usm_ndarray:
            raise TypeError("usm_ndarray cannot be subclassed; hold one in an attribute instead")
        options = dict(buffer_ctor_kwargs or {})
        queue = options.pop("queue", None)
        if options:
            raise TypeError(f"buffer_ctor_kwargs takes only 'queue', not {list(options)}")
        if isinstance(buffer, str):
            memory, place = None, placement(queue, buffer, None)
        else:
            dtype = None if dtype is None else as_stored_dtype(dtype)
            memory = buffer.usm_data if isinstance(buffer, Array) else as_usm_memory(buffer)
            place = placement(queue or memory.sycl_queue, None, None)
        layout = ordered(chosen_dtype(dtype, place), as_ints(shape), order)
        if strides is not None:
            layout = Layout(layout.dtype, layout.shape, as_ints(strides))
        start = operator.index(offset) * layout.itemsize
        if memory is None:
            if not start:
                return new_array(layout, *place)
            elements = max(start + layout.span[1], 0) // layout.itemsize
            memory = new_array(Layout(layout.dtype, (elements,)), *place)
        return array_over(memory, layout, start, place.queue)

    __sycl_usm_array_interface__ = property(usm_interface)
    __cuda_array_interface__ = property(cuda_interface)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return to_host(self, dtype, copy)

    def __dlpack__(
        self,
        /,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Return a DLPack capsule, for the array's own device or with `dl_device=(1, 0)` the CPU.

        It waits for the pending work on the array, or makes the queue `stream` wait for it.
        """
        return to_dlpack(self, stream, max_version, dl_device, copy)

    def __dlpack_device__(self, /) -> tuple[int, int]:
        return dlpack_device(self)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return reduce_array(self, protocol)

    def __reduce__(self) -> tuple[Any, ...]:
        return reduce_array(self, 2)

    def __format__(self, specification: str) -> str:
        if specification and not self.ndim:
            return format(self.item(), specification)
        return object.__format__(self, specification)

    def __repr__(self) -> str:
        return array_repr(self)

    def __str__(self) -> str:
        return array_str(self)


class TracedArray(ArrayMethods, Tracer):
    """What a function gets in place of an array while it is traced."""

    __slots__ = ()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self._elements(), dtype)


set_array_class(usm_ndarray)
