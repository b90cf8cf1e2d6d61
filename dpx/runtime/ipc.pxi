# Handles to device memory for other processes. dpx.memory has the public classes.

HAS_IPC = sycl.has_ipc


cdef int check_ipc(SyclDevice device) except -1:
    if not HAS_IPC:
        raise errors.SyclError(
            "sharing memory between processes needs a dpx that is built on the SYCL runtime of "
            "2026 or later"
        )
    if not device.has_aspect_ext_oneapi_ipc_memory:
        raise errors.SyclError(f"{device!r} cannot share memory between processes")
    return 0


def export_ipc(USMView view not None):
    """The handle of device memory, once the work on it is over."""
    check_ipc(view.queue.sycl_device)
    wait_for_host(view.allocation, True)
    return <bytes>sycl.export_ipc(view.data, native_context(view.queue.sycl_context)[0])


@cython.final
@cython.internal
@cython.no_gc
@cython.auto_pickle(False)
cdef class IPCMapping:
    """Owns the mapping of another process's memory."""

    cdef void *data
    cdef SyclContext context

    def __dealloc__(self):
        if self.data != NULL:
            sycl.close_ipc(self.data, (<sycl.context *>self.context.handle)[0])


def open_ipc(bytes handle not None, nbytes, SyclQueue queue not None):
    """A view of the memory that a handle stands for. The last view to go closes the mapping."""
    cdef IPCMapping mapping = IPCMapping.__new__(IPCMapping)
    cdef USMView view = USMView.__new__(USMView)
    view.nbytes = as_count(nbytes, "nbytes")
    if not handle or not view.nbytes:
        raise ValueError("neither the handle nor the memory may be empty")
    check_ipc(queue.sycl_device)
    mapping.context = queue.sycl_context
    mapping.data = sycl.open_ipc(
        handle, native_context(queue.sycl_context)[0], native_device(queue.sycl_device)[0]
    )
    if mapping.data == NULL:
        raise errors.SyclError(
            f"{queue.sycl_device!r} cannot open this handle; its memory may have been freed"
        )
    view.allocation = wrap_pointer(mapping.data, view.nbytes, queue, mapping)
    view.allocation.kind = USM_DEVICE
    view.data = view.allocation.data
    view.queue = queue
    return view
