# Views of arrays, and the ordering of an extension's work against them. Part of dpx._capi.
#
# The handle of a dpx array or memory object is the object itself. That of another library's is a
# Guest. Its library cannot see dpx's events, so work on a Guest is awaited as it is recorded.


cdef class Guest:
    """A USM array or memory object of dpctl, or of any library with the USM array interface."""

    cdef object source
    cdef SyclQueue queue
    cdef char *data

    cdef int bind(self, SyclQueue queue, bint write) except -1:
        return 0 if queue is None else check_context(self.queue, queue)

    cdef int close(self) except -1:
        return 0


cdef class HostGuest(Guest):
    """A NumPy array. It has no queue and no pointer until it is bound."""

    cdef object host  # `source`, or a copy that is aligned and in the machine's byte order
    cdef Layout layout  # of `host`
    cdef Array staged  # its copy, on a device that cannot reach it
    cdef bint unpublished

    cdef int bind(self, SyclQueue queue, bint write) except -1:
        if self.queue is None:
            self.place(runtime.get_device_cached_queue(queue))
        elif queue is not None and not self.usable_on(queue):
            raise ValueError(
                f"this NumPy array was first used on {self.queue.sycl_device.name!r}, and a queue "
                "of another context cannot reach it there; bind it to the right queue before "
                "asking for its pointer"
            )
        self.unpublished |= write and (self.staged is not None or self.host is not self.source)
        return 0

    cdef bint usable_on(self, SyclQueue queue) except -1:
        if self.staged is None:
            return reaches_host(queue)
        return queue.context_id == self.queue.context_id

    cdef int place(self, SyclQueue queue) except -1:
        cdef size_t address = address_of(self.host)
        if not reaches_host(queue):
            # The copy keeps the strides, which the caller may have read already.
            staged = new_array(self.layout, queue, "device")
            copy_span(staged, address, False)
            self.staged, address = staged, <size_t>staged.data
        self.queue, self.data = queue, <char *>address
        return 0

    cdef int publish(self) except -1:
        """Make finished writes visible in `source`."""
        result = self.host
        if self.staged is not None and self.staged.is_contiguous():
            copy_span(self.staged, address_of(result), True)
        elif self.staged is not None:
            result = download(self.staged)  # what lies between the elements is not ours
        if result is not self.source:
            np.copyto(self.source, result)
        self.unpublished = False
        return 0

    cdef int close(self) except -1:
        if self.unpublished:
            runtime.wait_for_queue(self.queue)
            self.publish()
        return 0


cdef int check_context(SyclQueue own, SyclQueue queue) except -1:
    if own.context_id != queue.context_id:
        raise ValueError(
            f"the data is in a context on {own.sycl_device.name!r}, but the queue is in another, "
            f"on {queue.sycl_device.name!r}; move the array with to_device(queue)"
        )
    return 0


cdef bint is_memory(object obj) except -1:
    return isinstance(obj, _Memory) or type(obj).__module__.startswith("dpctl.memory")


cdef object element_type(object obj):
    """The dtype of an array of any library in this machine's byte order; None for a non-array."""
    if isinstance(obj, Array):
        return (<Array>obj)._layout.dtype
    if isinstance(obj, np.ndarray):
        dtype = obj.dtype
    elif not is_memory(obj) and hasattr(obj, "__sycl_usm_array_interface__"):
        dtype = np.dtype(usm_interface.read(obj).typestr)
    else:
        return None
    if not dtype.isnative:
        dtype = dtype.newbyteorder("=")
    return DTYPES.get(dtype, dtype)  # long long, which is also int64, becomes long


cdef api int dpx_impl_view_check(PyObject *pointer, int typenum) except -1:
    obj = given(pointer)
    if isinstance(obj, Array) and (<Array>obj)._layout.typenum == typenum:
        return True
    if typenum == DPX_MEMORY_BYTES:
        return is_memory(obj)
    if typenum != DPX_ANY_DTYPE:
        dtype_of(typenum)
    dtype = element_type(obj)
    if dtype is None:
        return False
    return dtype.num in DTYPE_OF_NUMBER if typenum == DPX_ANY_DTYPE else dtype.num == typenum


cdef int refuse(object obj, int typenum) except -1:
    if typenum == DPX_MEMORY_BYTES:
        raise TypeError(f"expected a USM memory object, got {type_name(obj)}")
    wanted = "numbers or bool" if typenum == DPX_ANY_DTYPE else DTYPE_OF_NUMBER[typenum]
    dtype = element_type(obj)
    if dtype is None:
        raise TypeError(f"expected an array of {wanted}, got {type_name(obj)}")
    raise TypeError(f"expected an array of {wanted}, got one of {dtype}; convert it with astype")


cdef HostGuest host_guest(object source):
    cdef HostGuest guest = HostGuest.__new__(HostGuest)
    guest.source = guest.host = source
    guest.layout = element_layout(source)
    if guest.layout is None:
        guest.host = np.array(source, dtype=element_type(source))
        guest.layout = element_layout(guest.host)
    return guest


cdef void describe(DpxView *view, Layout layout, bint readonly) noexcept:
    view.typenum, view.itemsize = layout.typenum, layout.itemsize
    view.ndim, view.size = layout.ndim, layout.size
    for axis in range(layout.ndim):
        view.shape[axis], view.strides[axis] = layout.c_shape[axis], layout.c_strides[axis]
    view.flags = (
        DPX_C_CONTIGUOUS * layout.c_contiguous
        | DPX_F_CONTIGUOUS * layout.f_contiguous
        | DPX_WRITABLE * (not readonly)
    )


cdef api int dpx_impl_view_open(
    PyObject *pointer, int typenum, int access, DpxView *view
) except -1:
    cdef Guest guest = None
    cdef USMView usm
    obj = given(pointer)
    if not dpx_impl_view_check(pointer, typenum):
        refuse(obj, typenum)
    if not isinstance(obj, USMView) and isinstance(obj, np.ndarray):  # the quick test first
        guest = host_guest(obj)
        describe(view, (<HostGuest>guest).layout, not obj.flags.writeable)
        view.data = view.queue = NULL
        view.flags |= DPX_HOST_ARRAY
    else:
        if isinstance(obj, USMView):
            usm = usm_of(obj)
        else:  # either call waits for the other library's queue
            usm = as_usm_memory(obj) if is_memory(obj) else from_interface(obj)
            guest = Guest.__new__(Guest)
            guest.source, guest.queue, guest.data = obj, usm.queue, usm.data
        if typenum == DPX_MEMORY_BYTES:
            describe(view, Layout(DTYPE_OF_NUMBER[DPX_UINT8], (usm.nbytes,)), usm.readonly)
        else:
            describe(view, (<Array>usm)._layout, usm.readonly)
        view.data, view.queue = usm.data, <PyObject *>usm.queue
    if writes(access) and not view.flags & DPX_WRITABLE:
        raise ValueError(f"expected a writable {type(obj).__name__}, got a read-only one")
    handle = obj if guest is None else guest
    Py_INCREF(handle)
    view.access, view.object, view.handle = access, pointer, <PyObject *>handle
    return 0


cdef api int dpx_impl_view_bind(DpxView *view, PyObject *target) except -1:
    if view.handle == NULL:
        raise ValueError("this view is not open")
    cdef SyclQueue queue = None if given(target) is None else queue_of(target)
    handle = <object>view.handle
    if isinstance(handle, Guest):
        (<Guest>handle).bind(queue, view.access == DPX_WRITE)
        view.data, view.queue = (<Guest>handle).data, <PyObject *>(<Guest>handle).queue
    elif queue is not None:
        check_context((<USMView>handle).queue, queue)
    return 0


cdef api int dpx_impl_view_close(DpxView *view) except -1:
    cdef PyObject *kind
    cdef PyObject *value
    cdef PyObject *trace
    # Views are closed on error paths, where that error must neither disturb us nor be lost.
    PyErr_Fetch(&kind, &value, &trace)
    try:
        handle = given(view.handle)
        Py_XDECREF(view.handle)
        view.handle = view.object = view.queue = view.data = NULL
        if isinstance(handle, Guest):
            (<Guest>handle).close()
    except BaseException:
        if kind == NULL:
            raise
    handle = None
    PyErr_Restore(kind, value, trace)
    return 0


cdef USMView usable_operand(object operand, SyclQueue queue, int access):
    usm = usm_of(operand)
    check_context(usm.queue, queue)
    if writes(access) and usm.readonly:
        raise ValueError(f"DPX_WRITE on a read-only {type(usm).__name__}")
    return usm


cdef api object dpx_impl_pending_events(PyObject *target, PyObject *operand, int access):
    queue, obj = queue_of(target), given(operand)
    if isinstance(obj, Guest):
        return []
    allocation = usable_operand(obj, queue, access).allocation
    return runtime.pending_events(allocation, writes(access), queue)


cdef api int dpx_impl_record_event(
    PyObject *target, PyObject *done, PyObject *operand, int access
) except -1:
    queue, event, obj = queue_of(target), event_of(done), given(operand)
    if not isinstance(obj, Guest):
        allocation = usable_operand(obj, queue, access).allocation
        return runtime.record_event(allocation, writes(access), queue, event)
    try:
        runtime.wait_for_event(event)
    except KeyboardInterrupt:
        runtime.keep_alive(queue, event, obj)
        raise
    if writes(access) and isinstance(obj, HostGuest) and (<HostGuest>obj).queue is not None:
        (<HostGuest>obj).publish()
    return 0


cdef api int dpx_impl_keep_alive(PyObject *queue, PyObject *event, PyObject *owner) except -1:
    return runtime.keep_alive(queue_of(queue), event_of(event), given(owner))
