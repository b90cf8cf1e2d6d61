# Taking SYCL objects from dpctl and from capsules, and giving capsules out.
#
# As in dpctl, a capsule named "SyclQueueRef" owns a `sycl::queue`, and whoever takes it copies the
# queue and renames the capsule "used_SyclQueueRef"; contexts and events go the same way.

ctypedef fused Shareable:
    sycl.queue
    sycl.context
    sycl.event


cdef int check_one_libsycl() except -1:
    cdef vector[string] libraries
    if sycl.loaded_sycl_libraries().size() > 1:
        libraries = sycl.loaded_sycl_libraries()
        paths = " and ".join([decode(libraries[i]) for i in range(libraries.size())])
        raise errors.SyclError(
            f"cannot exchange SYCL objects, since this process has loaded {paths}. dpx runs on "
            f"libsycl.so.{sycl.LIBSYCL_MAJOR}: install a dpctl (or the other package) that is "
            "built for the same, or copy the data through NumPy"
        )
    return 0


cdef void *foreign_handle(object obj, str kind, const char *name, const char *used) except? NULL:
    """The SYCL object in dpctl's class `kind`, or in a capsule `name`; otherwise NULL."""
    cdef void *handle
    if PyCapsule_CheckExact(obj):
        if name != NULL and PyCapsule_IsValid(obj, used):
            raise ValueError(f"this {kind} capsule has been used; a capsule can be taken only once")
        if name == NULL or not PyCapsule_IsValid(obj, name):
            return NULL
        check_one_libsycl()
        handle = PyCapsule_GetPointer(obj, name)
        PyCapsule_SetName(obj, used)
        return handle
    theirs = getattr(sys.modules.get("dpctl"), kind, None)
    # type(obj), since __class__ can be made to say anything.
    if not isinstance(theirs, type) or not issubclass(type(obj), theirs):
        return NULL
    check_one_libsycl()
    return <void *><size_t>theirs.addressof_ref(obj)


cpdef SyclDevice as_device(object obj):
    """`obj` as a dpx device if it is one or is dpctl's; otherwise None."""
    if isinstance(obj, SyclDevice):
        return <SyclDevice>obj
    cdef void *handle = foreign_handle(obj, "SyclDevice", NULL, NULL)
    return device_from_handle(handle) if handle else None


cpdef SyclContext as_context(object obj):
    """`obj` as a dpx context if it is one, dpctl's, or a capsule of one; otherwise None."""
    if isinstance(obj, SyclContext):
        return <SyclContext>obj
    cdef void *handle = foreign_handle(obj, "SyclContext", "SyclContextRef", "used_SyclContextRef")
    return context_from_handle(handle) if handle else None


cpdef SyclQueue as_queue(object obj):
    """`obj` as a dpx queue if it is one, dpctl's, or a capsule of one; otherwise None."""
    if isinstance(obj, SyclQueue):
        return <SyclQueue>obj
    cdef void *handle = foreign_handle(obj, "SyclQueue", "SyclQueueRef", "used_SyclQueueRef")
    return queue_from_handle(handle) if handle else None


cpdef SyclEvent as_event(object obj):
    """`obj` as a dpx event if it is one, dpctl's, or a capsule of one; otherwise None."""
    if isinstance(obj, SyclEvent):
        return <SyclEvent>obj
    cdef void *handle = foreign_handle(obj, "SyclEvent", "SyclEventRef", "used_SyclEventRef")
    return event_from_handle(handle) if handle else None


cdef void *capsule_content(object capsule) noexcept:
    return PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))


cdef void drop_queue_capsule(object capsule) noexcept:
    sycl.destroy(<sycl.queue *>capsule_content(capsule))


cdef void drop_context_capsule(object capsule) noexcept:
    sycl.destroy(<sycl.context *>capsule_content(capsule))


cdef void drop_event_capsule(object capsule) noexcept:
    sycl.destroy(<sycl.event *>capsule_content(capsule))


cdef object make_capsule(Shareable *handle):
    check_fork()
    check_one_libsycl()
    if Shareable is sycl.queue:
        return PyCapsule_New(new sycl.queue(handle[0]), "SyclQueueRef", drop_queue_capsule)
    elif Shareable is sycl.context:
        return PyCapsule_New(new sycl.context(handle[0]), "SyclContextRef", drop_context_capsule)
    else:
        return PyCapsule_New(new sycl.event(handle[0]), "SyclEventRef", drop_event_capsule)


cpdef SyclQueue queue_of_syclobj(object syclobj, size_t address):
    """The queue that the "syclobj" entry of a USM interface stands for."""
    if isinstance(syclobj, str):
        return get_device_cached_queue(syclobj)
    for _ in range(2):
        queue = as_queue(syclobj)
        if queue is not None:
            return queue
        context = as_context(syclobj)
        if context is not None:
            device = _pointer_device(address, context) or context.get_devices()[0]
            return get_device_cached_queue((context, device))
        if not hasattr(syclobj, "_get_capsule"):
            break
        syclobj = syclobj._get_capsule()
    raise TypeError(
        "the 'syclobj' of a __sycl_usm_array_interface__ must be a queue, a context, a capsule of "
        f"either or a filter string, got {type(syclobj).__name__}"
    )


@cython.final
@cython.internal
@cython.auto_pickle(False)
cdef class ForeignView(USMView):
    cdef bint contiguous

    cdef bint is_contiguous(self) noexcept:
        return self.contiguous


def view_of_layout(obj, layout, SyclQueue queue not None):
    """A view of another library's USM, once the work on that library's queue is over."""
    cdef ForeignView view = ForeignView.__new__(ForeignView)
    cdef size_t low = layout.low
    if layout.nbytes and pointer_kind(<void *>low, queue.sycl_context) == USM_UNKNOWN:
        raise ValueError(
            f"the __sycl_usm_array_interface__ of {type(obj).__name__} points to {low:#x}, "
            "which is not USM of the context that it names"
        )
    view.allocation = wrap_pointer(<void *>low, layout.nbytes, queue, obj)
    view.data = <char *><size_t>layout.pointer
    view.nbytes = layout.nbytes
    view.readonly = layout.readonly
    view.contiguous = layout.contiguous
    view.queue = queue
    wait_for_queue(queue)
    return view


cdef USMView view_of_interface(object obj):
    layout = usm_interface.read(obj)
    return view_of_layout(obj, layout, queue_of_syclobj(layout.syclobj, layout.low))
