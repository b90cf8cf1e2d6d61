# Allocations, their views, and the raw USM calls that the pool rests on.

cdef tuple USM_NAMES = ("host", "device", "shared", "unknown")


cdef int usm_kind_from_name(object name) except -1:
    if not isinstance(name, str):
        raise TypeError(f"usm_type must be a string, got {type(name).__name__}")
    if name not in USM_NAMES[:3]:
        raise ValueError(f"usm_type must be 'device', 'shared' or 'host', got {name!r}")
    return USM_NAMES.index(name)


cdef str usm_kind_name(int kind):
    return USM_NAMES[kind]


cdef int pointer_kind(const void *pointer, SyclContext context) except -1:
    return <int>sycl.get_pointer_type(pointer, native_context(context)[0])


def _pointer_device(size_t address, SyclContext context not None):
    """The device that owns a USM pointer; None if the pointer is not USM of this context."""
    if pointer_kind(<void *>address, context) == USM_UNKNOWN:
        return None
    return adopt_device(sycl.device_of_pointer(<void *>address, native_context(context)[0]))


@cython.no_gc
@cython.freelist(16)
@cython.auto_pickle(False)
cdef class Allocation:
    """One block of memory and the work that is using it."""

    def __init__(self):
        raise TypeError("make memory with dpx.memory.MemoryUSMDevice and its kin")

    def __dealloc__(self):
        if self.release != NULL:
            self.release(self.block)
        elif self.usage != NULL:
            sycl.keep_until_idle(<sycl.Usage *>self.usage, <PyObject *>self.owner)
            usage_delete(self.usage)


@cython.auto_pickle(False)
cdef class USMView:
    """The base of memory objects and arrays: what a queue accepts as a pointer argument."""

    cdef bint is_contiguous(self) noexcept:
        return True


cdef Allocation wrap_pointer(void *pointer, size_t nbytes, SyclQueue queue, object owner):
    cdef int kind = pointer_kind(pointer, queue.sycl_context)
    if nbytes and pointer == NULL:
        raise ValueError(f"a null pointer cannot hold {nbytes} bytes")
    if nbytes and kind == USM_UNKNOWN and not queue.system_allocations:
        raise ValueError(
            f"the pointer {<size_t>pointer:#x} is not USM of the queue's context, and "
            f"{queue.sycl_device.name} cannot reach plain host memory; copy the data instead"
        )
    if nbytes and kind != USM_UNKNOWN:
        if pointer_kind(<char *>pointer + nbytes - 1, queue.sycl_context) != kind:
            raise ValueError(f"{nbytes} bytes at {<size_t>pointer:#x} overrun their allocation")
    cdef Allocation allocation = Allocation.__new__(Allocation)
    allocation.data = <char *>pointer
    allocation.nbytes = nbytes
    allocation.kind = kind
    allocation.queue = queue
    allocation.owner = owner
    allocation.usage = usage_new()
    return allocation


cdef void *usm_allocate(SyclQueue queue, size_t nbytes, size_t alignment, int kind) except? NULL:
    cdef sycl.Place *place = <sycl.Place *>queue.place
    cdef void *data = NULL
    check_fork()
    try:
        with nogil:
            data = sycl.allocate_usm(place[0], nbytes, alignment, kind)
    except MemoryError:
        return NULL
    return data


cdef void usm_free(void *place, void *pointer) noexcept:
    with nogil:
        sycl.free_usm((<sycl.Place *>place)[0], pointer)


cdef void *usage_new() except NULL:
    return new sycl.Usage()


cdef void usage_delete(void *usage) noexcept:
    sycl.destroy(<sycl.Usage *>usage)


cdef bint usage_is_idle(void *usage) noexcept:
    return (<sycl.Usage *>usage).is_idle()


cdef bint usage_is_only_on(void *usage, void *queue_state) noexcept:
    return (<sycl.Usage *>usage).is_only_on(<sycl.QueueState *>queue_state)
