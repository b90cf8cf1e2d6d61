"""MemoryUSMShared, MemoryUSMHost and MemoryUSMDevice."""

from cpython.buffer cimport (
    PyBUF_ANY_CONTIGUOUS,
    PyBuffer_FillInfo,
    PyBuffer_Release,
    PyObject_GetBuffer,
)
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize

from dpx.memory._pool cimport allocate_idle
from dpx.runtime cimport (
    USM_DEVICE,
    USM_HOST,
    USM_SHARED,
    Allocation,
    SyclQueue,
    USMView,
    as_context,
    as_queue,
    copy_from_host,
    copy_to_host,
    get_device_cached_queue,
    open_to_host,
    overlaps,
    pointer_kind,
    usm_kind_from_name,
    usm_kind_name,
    wait_for_host,
)

import operator
import pickle
import sys

from dpx.runtime import (
    PICKLE_FORMAT,
    Unusable,
    check_format,
    is_forked,
    queue_of_syclobj,
    usm_interface,
    view_of_layout,
)
from dpx.runtime.errors import USMAllocationError

# Asks a constructor for an object whose fields the caller sets at once.
cdef object BLANK = object()


cdef int kind_of(_Memory memory) except -1:
    if isinstance(memory, MemoryUSMShared):
        return USM_SHARED
    if isinstance(memory, MemoryUSMHost):
        return USM_HOST
    if isinstance(memory, MemoryUSMDevice):
        return USM_DEVICE
    raise TypeError("make a MemoryUSMShared, a MemoryUSMHost or a MemoryUSMDevice")


cdef type class_of(int kind):
    if kind == USM_SHARED:
        return MemoryUSMShared
    # Plain host memory that a device reaches behaves as host USM does.
    return MemoryUSMDevice if kind == USM_DEVICE else MemoryUSMHost


cdef void point_at(
    _Memory memory, Allocation allocation, char *data, Py_ssize_t nbytes, SyclQueue queue,
    bint readonly
) noexcept:
    memory.allocation = allocation
    memory.data = data
    memory.nbytes = nbytes
    memory.queue = queue
    memory.readonly = readonly


cdef _Memory memory_from_allocation(
    Allocation allocation, char *data, Py_ssize_t nbytes, SyclQueue queue, bint readonly
):
    cdef _Memory memory = class_of(allocation.kind)(BLANK)
    point_at(memory, allocation, data, nbytes, queue, readonly)
    return memory


cpdef _Memory as_usm_memory(object obj):
    """Return a memory object over the bytes of an array or memory object, dpx's or another's.

    Nothing is copied, and the result keeps `obj`'s memory alive. For a strided array it runs from
    the lowest element to the highest.
    """
    cdef USMView view
    if isinstance(obj, USMView):
        view = <USMView>obj
        if view.allocation is None:
            raise ValueError(f"this {type(obj).__name__} holds no memory")
        if view.is_contiguous():
            return memory_from_allocation(
                view.allocation, view.data, view.nbytes, view.queue, view.readonly
            )
    layout = usm_interface.read(obj)
    if not isinstance(obj, USMView):
        queue = queue_of_syclobj(layout.syclobj, layout.low)
        view = view_of_layout(obj, layout, queue)
    return memory_from_allocation(
        view.allocation, <char *><size_t>layout.low, layout.nbytes, view.queue, view.readonly
    )


cdef int allocate_into(_Memory memory, object nbytes, object alignment, object queue) except -1:
    cdef SyclQueue target = get_device_cached_queue(queue)
    if nbytes < 0:
        raise ValueError(f"the size must not be negative, got {nbytes}")
    if nbytes > sys.maxsize:
        raise USMAllocationError(f"cannot allocate {nbytes:,} bytes: no address space is so large")
    if not 0 <= operator.index(alignment) <= 1 << 30:
        raise ValueError(f"alignment must be 0 or a power of two up to 2**30, got {alignment}")
    cdef Allocation allocation = allocate_idle(target, nbytes, kind_of(memory), alignment)
    point_at(memory, allocation, allocation.data, nbytes, target, False)
    return 0


cdef int export_buffer(_Memory memory, Py_buffer *buffer, int flags) except -1:
    open_to_host(memory, not memory.readonly)
    return PyBuffer_FillInfo(buffer, memory, memory.data, memory.nbytes, memory.readonly, flags)


cdef int get_host_buffer(object obj, Py_buffer *buffer) except -1:
    if getattr(getattr(obj, "dtype", None), "hasobject", False):
        raise TypeError("the buffer holds Python objects, which cannot be copied as bytes")
    try:
        return PyObject_GetBuffer(obj, buffer, PyBUF_ANY_CONTIGUOUS)
    except BufferError as error:
        raise ValueError(f"expected a contiguous buffer: {error}") from None


cdef int check_room(_Memory memory, Py_ssize_t nbytes) except -1:
    if memory.readonly:
        raise ValueError("this memory is read-only")
    if nbytes > memory.nbytes:
        raise ValueError(f"cannot copy {nbytes} bytes into memory of {memory.nbytes}")
    return 0


cdef class _Memory(USMView):
    """Bytes of unified shared memory. The base of the three kinds, which take the same arguments.

    Parameters
    ----------
    other : int or object with a __sycl_usm_array_interface__
        The size of a new, uninitialised allocation, or memory to share.
    alignment : int
        A power of two, for a new allocation. 0 gives 128 bytes.
    queue : SyclQueue, optional
        Where to allocate; by default on the default device's cached queue.
    copy : bool
        Whether `other` may be copied when it is USM of another kind.
    """

    def __cinit__(self, other, *, alignment=0, queue=None, copy=False):
        cdef _Memory source
        if other is BLANK:
            return
        if not hasattr(type(other), "__sycl_usm_array_interface__") and hasattr(other, "__index__"):
            allocate_into(self, operator.index(other), alignment, queue)
            return
        if not hasattr(other, "__sycl_usm_array_interface__"):
            raise TypeError(f"expected a size in bytes or USM to share, got {type(other).__name__}")
        source = as_usm_memory(other)
        target = source.queue if queue is None else get_device_cached_queue(queue)
        if kind_of(source) == kind_of(self) and target.sycl_context == source.sycl_context:
            point_at(self, source.allocation, source.data, source.nbytes, target, source.readonly)
        elif copy:
            allocate_into(self, source.nbytes, alignment, target)
            self.copy_from_device(source)
        else:
            raise ValueError(
                f"{type(self).__name__} cannot share {source.get_usm_type()} memory, or that of "
                "another context; pass copy=True"
            )

    def __repr__(self):
        return f"<dpx.memory.{type(self).__name__} of {self.nbytes} bytes at {self._pointer:#x}>"

    def __len__(self):
        return self.nbytes

    def __sizeof__(self):
        return self.nbytes

    def __bytes__(self):
        return self.tobytes()

    def __reduce_ex__(self, protocol):
        if protocol < 5:
            data = self.tobytes()
        else:
            # A GPU's next kernel may take shared memory away before the buffer is written out.
            kind = kind_of(self)
            stays = kind == USM_HOST or (kind == USM_SHARED and self.sycl_device.is_cpu)
            data = pickle.PickleBuffer(self if stays else self.tobytes())
        return _restore_memory, (PICKLE_FORMAT, self.get_usm_type(), self.queue, data)

    @property
    def nbytes(self):
        """The size in bytes."""
        return self.nbytes

    @property
    def size(self):
        """The size in bytes."""
        return self.nbytes

    @property
    def _pointer(self):
        """The address. Reading it waits for nothing."""
        return <size_t>self.data

    @property
    def reference_obj(self):
        """The object that owns the memory, or None if dpx allocated it."""
        return self.allocation.owner

    @property
    def sycl_queue(self):
        """The queue that copies to and from this memory use."""
        return self.queue

    @property
    def sycl_context(self):
        """The context in which the memory is valid."""
        return self.queue.sycl_context

    @property
    def _queue(self):
        return self.queue

    @property
    def _context(self):
        return self.queue.sycl_context

    @property
    def sycl_device(self):
        """The queue's device."""
        return self.queue.sycl_device

    @property
    def __sycl_usm_array_interface__(self):
        """The memory as bytes, for other libraries. Waits for dpx's work on it."""
        wait_for_host(self.allocation, True)
        return {
            "data": (<size_t>self.data, self.readonly),
            "shape": (self.nbytes,),
            "strides": None,
            "typestr": "|u1",
            "version": 1,
            "offset": 0,
            "syclobj": self.queue,
        }

    def get_usm_type(self, syclobj=None):
        """Return "shared", "host" or "device"; in another queue's or context's view, "unknown"."""
        if syclobj is None:
            return usm_kind_name(kind_of(self))
        queue = as_queue(syclobj)
        context = as_context(syclobj) if queue is None else queue.sycl_context
        if context is None:
            raise TypeError(f"expected a queue or a context, got {type(syclobj).__name__}")
        if context == self.queue.sycl_context:
            return self.get_usm_type()
        return usm_kind_name(pointer_kind(self.data, context))

    def get_usm_type_enum(self, syclobj=None):
        """Return dpctl's number for `get_usm_type`: 0 unknown, 1 device, 2 shared, 3 host."""
        return ("unknown", "device", "shared", "host").index(self.get_usm_type(syclobj))

    def tobytes(self):
        """Return a copy of the contents."""
        data = PyBytes_FromStringAndSize(NULL, self.nbytes)
        copy_to_host(self.queue, PyBytes_AS_STRING(data), self.data, self.allocation, self.nbytes)
        return data

    def copy_to_host(self, obj=None):
        """Copy the contents to the start of a writable buffer, or to a new NumPy uint8 array."""
        cdef Py_buffer buffer
        if obj is None:
            import numpy  # slow to import, and needed only here

            obj = numpy.empty(self.nbytes, numpy.uint8)
        get_host_buffer(obj, &buffer)
        try:
            if buffer.readonly:
                raise ValueError(f"cannot copy into a read-only {type(obj).__name__}")
            if buffer.len < self.nbytes:
                raise ValueError(f"cannot copy {self.nbytes} bytes into a buffer of {buffer.len}")
            copy_to_host(self.queue, buffer.buf, self.data, self.allocation, self.nbytes)
        finally:
            PyBuffer_Release(&buffer)
        return obj

    def copy_from_host(self, obj):
        """Copy a contiguous host buffer to the start of this memory."""
        cdef Py_buffer buffer
        get_host_buffer(obj, &buffer)
        try:
            check_room(self, buffer.len)
            if overlaps(self.data, <char *>buffer.buf, buffer.len):
                self.copy_from_host((<char *>buffer.buf)[:buffer.len])
            else:
                copy_from_host(self.queue, self.data, self.allocation, buffer.buf, buffer.len)
        finally:
            PyBuffer_Release(&buffer)

    def copy_from_device(self, sycl_usm_ary):
        """Copy contiguous USM, of any context, to the start of this memory."""
        cdef _Memory source = as_usm_memory(sycl_usm_ary)
        if not (isinstance(sycl_usm_ary, _Memory) or usm_interface.read(sycl_usm_ary).contiguous):
            raise ValueError("the source must be contiguous; copy it first")
        check_room(self, source.nbytes)
        overlap = overlaps(self.data, source.data, source.nbytes)
        if overlap or source.queue.context_id != self.queue.context_id:
            self.copy_from_host(source.tobytes())
        else:
            self.queue.memcpy(self, source, source.nbytes)

    def memset(self, val=0):
        """Set every byte to `val`."""
        self.queue.memset(self, val)


cdef class MemoryUSMShared(_Memory):
    """MemoryUSMShared(other, *, alignment=0, queue=None, copy=False)

    Memory that moves between host and device on demand. Taking its buffer waits for dpx's work.
    """

    def __getbuffer__(self, Py_buffer *buffer, int flags):
        export_buffer(self, buffer, flags)


cdef class MemoryUSMHost(_Memory):
    """MemoryUSMHost(other, *, alignment=0, queue=None, copy=False)

    Host memory that the context's devices reach. Taking its buffer waits for dpx's work.
    """

    def __getbuffer__(self, Py_buffer *buffer, int flags):
        export_buffer(self, buffer, flags)


cdef class MemoryUSMDevice(_Memory):
    """MemoryUSMDevice(other, *, alignment=0, queue=None, copy=False)

    A device's own memory, which the host reaches only by copies.
    """


def _restore_memory(version, usm_type, queue, data):
    """Unpickles memory. This name and these arguments are format 1."""
    check_format(version)
    if is_forked():
        return Unusable()
    memory = class_of(usm_kind_from_name(usm_type))(memoryview(data).nbytes, queue=queue)
    memory.copy_from_host(data)
    return memory
