# Devices, programs and launches, for C that has no SYCL header. Part of dpx._capi.
#
# Each call goes through its Python counterpart, so that the checks and the caches are the same.


cdef str text_of(const char *text, str what):
    if text == NULL:
        raise ValueError(f"expected {what}, got NULL")
    return text.decode()


cdef api object dpx_impl_get_platforms():
    return list(get_platforms())


cdef api object dpx_impl_get_devices(PyObject *pointer):
    platform = given(pointer)
    if platform is None:
        return get_devices()
    if not isinstance(platform, SyclPlatform):
        raise TypeError(f"expected a dpx.SyclPlatform or NULL, got {type_name(platform)}")
    return list(platform.get_devices())


cdef api object dpx_impl_select_device(const char *filter):
    return SyclDevice(None if filter == NULL else filter.decode())


cdef api object dpx_impl_device_queue(PyObject *pointer):
    device = runtime.as_device(given(pointer))
    if device is None:
        raise TypeError(f"expected a dpx.SyclDevice, got {type_name(given(pointer))}")
    return runtime.get_device_cached_queue(device)


cdef api object dpx_impl_program_from_source(
    PyObject *queue, const char *source, const char *options
):
    flags = "" if options == NULL else options.decode()
    return create_program_from_source(queue_of(queue), text_of(source, "source code"), flags)


cdef api object dpx_impl_program_from_spirv(
    PyObject *queue, const void *module, Py_ssize_t nbytes, const char *options
):
    check_block(module, nbytes)
    flags = "" if options == NULL else options.decode()
    return create_program_from_spirv(queue_of(queue), (<char *>module)[:nbytes], flags)


cdef api object dpx_impl_program_get_kernel(PyObject *pointer, const char *name):
    program = given(pointer)
    if not isinstance(program, SyclProgram):
        raise TypeError(f"expected a dpx.program.SyclProgram, got {type_name(program)}")
    return program.get_sycl_kernel(text_of(name, "a kernel's name"))


cdef object view_argument(DpxView *view, SyclQueue queue):
    """A view's elements as writable USM: its `access` already says what the kernel does."""
    handle = handle_of(view)
    bind(view, queue, view.access == DPX_WRITE)
    usm = usm_behind(handle)
    if usm is None:
        return array_at(<size_t>view.data, (<HostGuest>handle).layout, queue, handle, False)
    if isinstance(usm, Array):
        return make_array((<Array>usm)._layout, usm.allocation, usm.data, usm.queue, False)
    return memory_from_allocation(usm.allocation, usm.data, usm.nbytes, usm.queue, False)


cdef object kernel_argument(const DpxKernelArg *arg, SyclQueue queue):
    if arg.kind == DPX_ARG_VIEW:
        return view_argument(<DpxView *>arg.value, queue)
    if arg.kind == DPX_ARG_VALUE:
        check_block(arg.value, arg.size)
        return RawKernelArg((<char *>arg.value)[:arg.size])
    if arg.kind == DPX_ARG_LOCAL:
        return WorkGroupMemory(arg.size)
    if arg.kind != DPX_ARG_POINTER:
        raise ValueError(f"{arg.kind} is not one of the DPX_ARG_* constants")
    if arg.value == NULL:
        return None
    allocation = runtime.wrap_pointer(<void *>arg.value, 1, queue, None)
    return memory_from_allocation(allocation, allocation.data, 1, queue, False)


cdef api object dpx_impl_launch(
    PyObject *target, PyObject *pointer, const DpxKernelArg *args, Py_ssize_t nargs, int ndim,
    const Py_ssize_t *global_range, const Py_ssize_t *local_range, PyObject *depends
):
    cdef const DpxView *view
    cdef Py_ssize_t i
    queue, kernel = queue_of(target), given(pointer)
    if not isinstance(kernel, SyclKernel):
        raise TypeError(f"expected a dpx.program.SyclKernel, got {type_name(kernel)}")
    if not 1 <= ndim <= 3:
        raise ValueError(f"a range has 1 to 3 dimensions, got {ndim}")
    check_block(args, nargs)
    check_block(global_range, ndim * sizeof(Py_ssize_t))
    event = (<object>queue).submit_async(
        kernel,
        [kernel_argument(&args[i], queue) for i in range(nargs)],
        [global_range[i] for i in range(ndim)],
        None if local_range == NULL else [local_range[i] for i in range(ndim)],
        given(depends),
    )
    for i in range(nargs):
        if args[i].kind == DPX_ARG_VIEW:
            view = <const DpxView *>args[i].value
            hand_back(handle_of(view), view.access == DPX_WRITE, queue, event)
    return event
