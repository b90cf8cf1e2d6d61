# Views of arrays, and the ordering of an extension's work against them. Part of dpx._capi.
#
# The handle of a dpx array or memory object is the object itself. Any other's is a Guest.

cdef tuple DLPACK_HOSTS = (1, 3, 11)  # the CPU, and CUDA's and ROCm's pinned memory


# Recognising arrays

cdef bint is_memory(object obj) except -1:
    return isinstance(obj, _Memory) or type(obj).__module__.startswith("dpctl.memory")


cdef bint has_only_dlpack(object obj) except -1:
    return (
        not isinstance(obj, (USMView, np.ndarray, type))
        and hasattr(obj, "__dlpack__")
        and hasattr(obj, "__dlpack_device__")
        and not hasattr(obj, "__sycl_usm_array_interface__")
    )


cdef object through_dlpack(object obj, bint write):
    """A NumPy or a dpx array with the elements of `obj`; in its very memory if that is written."""
    sign_checked(obj)
    if int(obj.__dlpack_device__()[0]) not in DLPACK_HOSTS:
        return from_dlpack(obj, copy=False if write else None)
    try:
        return np.from_dlpack(obj, copy=False if write else None)
    except TypeError:  # before DLPack 1.0, where nothing says that it may be written
        return np.from_dlpack(obj)


cdef object element_type(object obj):
    """The dtype of an array of any library in this machine's byte order; None for a non-array."""
    if isinstance(obj, Array):
        return (<Array>obj)._layout.dtype
    if isinstance(obj, np.ndarray):
        dtype = obj.dtype
    elif has_only_dlpack(obj):
        dtype = through_dlpack(obj, False).dtype
    elif not is_memory(obj) and hasattr(obj, "__sycl_usm_array_interface__"):
        dtype = np.dtype(usm_interface.read(obj).typestr)
    else:
        return None
    if not dtype.isnative:
        dtype = dtype.newbyteorder("=")
    return DTYPES.get(dtype, dtype)  # long long, which is also int64, becomes long


cdef bint matches(object obj, int typenum) except -1:
    if typenum == DPX_MEMORY_BYTES:
        return is_memory(obj)
    dtype = element_type(obj)
    if dtype is None:
        return False
    return dtype.num in DTYPE_OF_NUMBER if typenum == DPX_ANY_DTYPE else dtype.num == typenum


cdef int check_wanted(int typenum) except -1:
    if typenum != DPX_MEMORY_BYTES and typenum != DPX_ANY_DTYPE:
        dtype_of(typenum)
    return 0


cdef api int dpx_impl_view_check(PyObject *pointer, int typenum) except -1:
    obj = given(pointer)
    if isinstance(obj, Array) and (<Array>obj)._layout.typenum == typenum:
        return True
    check_wanted(typenum)
    try:
        return matches(obj, typenum)
    except (BufferError, RuntimeError):
        if has_only_dlpack(obj):  # and will not be exported, as a tensor that needs gradients
            return False
        raise


cdef int refuse(object obj, int typenum) except -1:
    if typenum == DPX_MEMORY_BYTES:
        raise TypeError(f"expected a USM memory object, got {type_name(obj)}")
    wanted = "numbers or bool" if typenum == DPX_ANY_DTYPE else DTYPE_OF_NUMBER[typenum]
    dtype = element_type(obj)
    if dtype is None:
        raise TypeError(f"expected an array of {wanted}, got {type_name(obj)}")
    raise TypeError(f"expected an array of {wanted}, got one of {dtype}; convert it with astype")


# Opening and closing

cdef inline void describe(DpxView *view, PyObject *layout, bint readonly) noexcept:
    """`layout` is a Layout, borrowed so that no reference is counted."""
    cdef Py_ssize_t axis, ndim = (<Layout>layout).ndim
    cdef const Py_ssize_t *shape = (<Layout>layout).c_shape
    cdef const Py_ssize_t *strides = (<Layout>layout).c_strides
    view.typenum, view.itemsize = (<Layout>layout).typenum, (<Layout>layout).itemsize
    view.ndim, view.size = ndim, (<Layout>layout).size
    view.flags = (
        DPX_C_CONTIGUOUS * (<Layout>layout).c_contiguous
        | DPX_F_CONTIGUOUS * (<Layout>layout).f_contiguous
        | DPX_WRITABLE * (not readonly)
    )
    for axis in range(ndim):
        view.shape[axis], view.strides[axis] = shape[axis], strides[axis]


cdef inline USMView usm_behind(object handle):
    """None for an array on the host that has no copy on the device."""
    return (<Guest>handle).usm if isinstance(handle, Guest) else usm_of(handle)


cdef inline Layout layout_of_usm(USMView usm):
    return (<Array>usm)._layout if isinstance(usm, Array) else bytes_layout(usm.nbytes)


cdef int hold(DpxView *view, object handle, int access) except -1:
    """Fill in a view of a USMView or a Guest, and open it."""
    cdef USMView usm
    cdef HostGuest guest
    obj = (<Guest>handle).source if isinstance(handle, Guest) else handle
    if isinstance(handle, HostGuest):
        guest = handle
        describe(view, <PyObject *>guest.layout, not guest.original.flags.writeable)
        view.flags |= DPX_HOST_ARRAY
        view.data = guest.data
        view.queue = NULL
        if guest.queue is not None:
            view.queue = <PyObject *>guest.queue
    else:
        usm = usm_behind(handle)
        layout = layout_of_usm(usm)
        describe(view, <PyObject *>layout, usm.readonly)
        view.data, view.queue = usm.data, <PyObject *>usm.queue
    if writes(access) and not view.flags & DPX_WRITABLE:
        raise ValueError(f"expected a writable {type(obj).__name__}, got a read-only one")
    if isinstance(handle, Guest):
        open_guests[handle] = None
    Py_INCREF(handle)
    view.access, view.object, view.handle = access, <PyObject *>obj, <PyObject *>handle
    return 0


cdef int try_any(PyObject *pointer, int typenum, int access, DpxView *view) except -1:
    check_wanted(typenum)
    array = obj = given(pointer)
    if typenum != DPX_MEMORY_BYTES and has_only_dlpack(obj):
        array = through_dlpack(obj, writes(access))
    if not matches(array, typenum):
        return 0
    if isinstance(obj, USMView):
        handle = obj
    elif isinstance(array, np.ndarray):
        handle = host_guest(obj, array)
    elif array is not obj:
        handle = usm_guest(obj, array)
    else:  # either call waits for the other library's queue
        handle = usm_guest(obj, as_usm_memory(obj) if is_memory(obj) else from_interface(obj))
    hold(view, handle, access)
    return 1


cdef inline bint try_own(PyObject *pointer, int typenum, int access, DpxView *view) noexcept:
    """Open a dpx array that fits. This is what a caster costs, so it calls nothing."""
    if not (
        pointer != NULL
        and pointer.ob_type == ARRAY_TYPE
        and (<Array>pointer).allocation is not None
        and ((<Array>pointer)._layout.typenum == typenum or typenum == DPX_ANY_DTYPE)
        and (access == DPX_READ or access == DPX_WRITE and not (<Array>pointer).readonly)
    ):
        return False
    view.data, view.queue = (<Array>pointer).data, <PyObject *>(<Array>pointer).queue
    view.access, view.object, view.handle = access, pointer, pointer
    Py_XINCREF(pointer)
    describe(view, <PyObject *>(<Array>pointer)._layout, (<Array>pointer).readonly)
    return True


cdef api int dpx_impl_view_try(PyObject *pointer, int typenum, int access, DpxView *view) except -1:
    return try_own(pointer, typenum, access, view) or try_any(pointer, typenum, access, view)


cdef api int dpx_impl_view_open(
    PyObject *pointer, int typenum, int access, DpxView *view
) except -1:
    if not (try_own(pointer, typenum, access, view) or try_any(pointer, typenum, access, view)):
        refuse(given(pointer), typenum)
    return 0


cdef int close_guest(PyObject *handle) except -1:
    cdef PyObject *kind
    cdef PyObject *value
    cdef PyObject *trace
    # Views are closed on error paths, where that error must neither disturb us nor be lost.
    PyErr_Fetch(&kind, &value, &trace)
    try:
        (<Guest>handle).close()
    except BaseException:
        if kind == NULL:
            raise
    finally:
        Py_XDECREF(handle)
    PyErr_Restore(kind, value, trace)
    return 0


cdef api int dpx_impl_view_close(DpxView *view) except -1:
    cdef PyObject *handle = view.handle
    cdef bint is_guest = handle != NULL and handle != view.object
    view.handle = view.object = view.queue = view.data = NULL
    if is_guest:
        return close_guest(handle)
    Py_XDECREF(handle)
    return 0


cdef object handle_of(const DpxView *view):
    if view == NULL or view.handle == NULL:
        raise ValueError("this view is not open")
    return <object>view.handle


cdef api int dpx_impl_view_part(
    const DpxView *whole, Py_ssize_t offset, int ndim, const Py_ssize_t *shape,
    const Py_ssize_t *strides, int access, DpxView *part
) except -1:
    handle, write = handle_of(whole), writes(access)
    layout = layout_of(whole.typenum, ndim, shape, strides)
    bounds = layout_of(whole.typenum, whole.ndim, whole.shape, whole.strides)
    start = <object>offset * layout.itemsize if layout.size else 0
    if start + layout.low < bounds.low or start + layout.high > bounds.high:
        raise ValueError(
            f"a view of shape {layout.shape} and strides {layout.strides} at element {offset} "
            f"does not fit in an array of shape {bounds.shape} and strides {bounds.strides}"
        )
    if write and whole.access != DPX_WRITE:
        raise ValueError("DPX_WRITE on a part of a view that was opened with DPX_READ")
    if isinstance(handle, HostGuest):
        return hold(part, (<HostGuest>handle).part(start, layout, write), access)
    array = array_over(usm_behind(handle), layout, start, None, not write)
    return hold(part, usm_guest(array, array) if isinstance(handle, Guest) else array, access)


# Queues and overlap

cdef int bind(DpxView *view, SyclQueue queue, bint write) except -1:
    handle = handle_of(view)
    if isinstance(handle, Guest):
        (<Guest>handle).bind(queue, write)
        view.data, view.queue = (<Guest>handle).data, <PyObject *>(<Guest>handle).queue
    elif queue is not None:
        check_context((<USMView>handle).queue, queue)
    return 0


cdef api int dpx_impl_view_bind(DpxView *view, PyObject *target) except -1:
    handle_of(view)
    return bind(view, None if given(target) is None else queue_of(target), view.access == DPX_WRITE)


cdef api object dpx_impl_common_queue(DpxView **views, Py_ssize_t count):
    cdef PyObject *chosen = NULL
    cdef Py_ssize_t i
    check_block(views, count)
    for i in range(count):
        if not isinstance(handle_of(views[i]), HostGuest) and chosen == NULL:
            chosen = views[i].queue
    for i in range(count):
        if chosen == NULL:
            chosen = views[i].queue
    queue = runtime.get_device_cached_queue(given(chosen))
    for i in range(count):
        if not views[i].flags & DPX_HOST_ARRAY:  # first, so that a refusal copies nothing
            bind(views[i], queue, False)
    for i in range(count):
        bind(views[i], queue, False)
    return queue


cdef object addresses(object handle):
    """A NumPy array at the addresses that an operand's library knows. It must not be read."""
    if isinstance(handle, HostGuest):
        return (<HostGuest>handle).original
    usm = usm_behind(handle)
    return host_view(usm, <size_t>usm.data, layout_of_usm(usm), True)


cdef api int dpx_impl_view_overlap(const DpxView *first, const DpxView *second) except -1:
    one, other = handle_of(first), handle_of(second)
    if not (first.size and second.size):
        return DPX_DISJOINT
    if not (first.flags | second.flags) & DPX_HOST_ARRAY:
        if lies_before(first, second) or lies_before(second, first):
            return DPX_DISJOINT
    a, b = addresses(one), addresses(other)
    if first.flags & second.flags & DPX_HOST_ARRAY:
        if (<HostGuest>one).packed is (<HostGuest>other).packed:
            a, b = (<HostGuest>one).host, (<HostGuest>other).host
    if not share_elements(a, b):
        return DPX_DISJOINT
    return DPX_IDENTICAL if whereabouts(a) == whereabouts(b) else DPX_OVERLAPPING


cdef bint lies_before(const DpxView *first, const DpxView *second) noexcept:
    cdef char *end = <char *>first.data + first.itemsize
    cdef char *start = <char *>second.data
    cdef int axis
    for axis in range(first.ndim):
        end += max(first.strides[axis], 0) * (first.shape[axis] - 1) * first.itemsize
    for axis in range(second.ndim):
        start += min(second.strides[axis], 0) * (second.shape[axis] - 1) * second.itemsize
    return end <= start


# Ordering

cdef extern from *:
    void *CALLER "__builtin_return_address(0)"


cdef USMView usable_operand(object operand, SyclQueue queue, int access):
    usm = usm_of(operand)
    check_context(usm.queue, queue)
    if writes(access) and usm.readonly:
        raise ValueError(f"DPX_WRITE on a read-only {type(usm).__name__}")
    return usm


cdef api object dpx_impl_pending_events(PyObject *target, PyObject *operand, int access):
    queue, obj = queue_of(target), given(operand)
    usm = (<Guest>obj).usm if isinstance(obj, Guest) else usable_operand(obj, queue, access)
    events = [] if usm is None else runtime.pending_events(usm.allocation, writes(access), queue)
    if runtime.profiler is not None:
        runtime.profiler.before_extension(queue, events, <size_t>CALLER)
    return events


cdef int hand_back(object operand, bint write, SyclQueue queue, SyclEvent event) except -1:
    """Finish the work on memory that another library may touch as soon as the call returns."""
    if not isinstance(operand, Guest) and (<USMView>operand).allocation.kind != runtime.USM_UNKNOWN:
        return 0
    try:
        runtime.wait_for_event(event)
    except KeyboardInterrupt:
        runtime.keep_alive(queue, event, operand)
        raise
    if write and isinstance(operand, Guest) and (<Guest>operand).queue is not None:
        (<Guest>operand).publish()
    return 0


cdef api int dpx_impl_record_event(
    PyObject *target, PyObject *done, PyObject *operand, int access
) except -1:
    queue, event, obj = queue_of(target), event_of(done), given(operand)
    if not isinstance(obj, Guest):
        allocation = usable_operand(obj, queue, access).allocation
        runtime.record_event(allocation, writes(access), queue, event)
    if (recorder := runtime.profiler) is not None:
        nbytes = (obj if isinstance(obj, USMView) else addresses(obj)).nbytes
        recorder.after_extension(queue, event, nbytes)
    return hand_back(obj, writes(access), queue, event)


cdef api int dpx_impl_keep_alive(PyObject *queue, PyObject *event, PyObject *owner) except -1:
    return runtime.keep_alive(queue_of(queue), event_of(event), given(owner))
