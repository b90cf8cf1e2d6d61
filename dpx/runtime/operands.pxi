# Checking what Python code passes to a queue: the operands of copies, and kernel arguments.


cdef USMView as_view(object obj, SyclQueue queue, str what):
    """`obj` as USM that `queue` can reach, or None if it is not USM at all."""
    cdef USMView view
    if isinstance(obj, USMView):
        view = <USMView>obj
        if view.allocation is None:
            raise ValueError(f"{what} holds no memory")
    elif hasattr(obj, "__sycl_usm_array_interface__"):
        view = view_of_interface(obj)
    else:
        return None
    if view.queue.context_id != queue.context_id:
        raise ValueError(
            f"{what} belongs to another context than the queue's; move it with to_device or "
            "copy_from_device"
        )
    return view


@cython.final
@cython.internal
@cython.auto_pickle(False)
cdef class Operand:
    """One side of a copy: contiguous USM, or a host buffer that is held for as long as this is."""

    cdef char *data
    cdef Allocation allocation
    cdef Py_buffer buffer

    def __dealloc__(self):
        PyBuffer_Release(&self.buffer)


cdef Operand as_operand(object obj, SyclQueue queue, Py_ssize_t count, bint write, str what):
    cdef Operand operand = Operand.__new__(Operand)
    cdef USMView view = as_view(obj, queue, what)
    if view is not None:
        if not view.is_contiguous():
            raise ValueError(f"{what} must be contiguous; copy it first")
        operand.data, operand.allocation = view.data, view.allocation
        nbytes, readonly = view.nbytes, view.readonly
    elif PyObject_CheckBuffer(obj):
        try:
            PyObject_GetBuffer(obj, &operand.buffer, PyBUF_ANY_CONTIGUOUS)
        except (BufferError, ValueError) as error:
            raise ValueError(f"{what} must be a contiguous buffer: {error}") from None
        if getattr(getattr(obj, "dtype", None), "hasobject", False):
            raise TypeError(f"{what} holds Python objects, which cannot be copied as bytes")
        operand.data = <char *>operand.buffer.buf
        nbytes, readonly = operand.buffer.len, operand.buffer.readonly
    else:
        raise TypeError(f"{what} must be USM or a host buffer, got {type(obj).__name__}")
    if count > nbytes:
        raise ValueError(f"cannot copy {count} bytes: {what} holds only {nbytes}")
    if write and readonly:
        raise ValueError(f"{what} is read-only")
    return operand


cdef SyclEvent copy_operands(SyclQueue queue, object dest, object src, object count, object after):
    cdef Py_ssize_t nbytes = as_count(count, "count")
    cdef Operand target = as_operand(dest, queue, nbytes, True, "dest")
    cdef Operand source = as_operand(src, queue, nbytes, False, "src")
    if overlaps(target.data, source.data, nbytes):
        raise ValueError("dest and src overlap; copy through a third buffer")
    event = copy_bytes(
        queue, target.data, target.allocation, source.data, source.allocation, nbytes, after
    )
    if target.allocation is None or source.allocation is None:
        keep_alive(queue, event, (target, source))
    return event


cdef USMView usm_prefix(object obj, SyclQueue queue, object count, size_t *nbytes):
    """Checks `mem` and `count` of memset, prefetch and mem_advise, where 0 means everything."""
    cdef USMView view = as_view(obj, queue, "mem")
    check_fork()
    if view is None:
        raise TypeError(f"mem must be USM, got {type(obj).__name__}")
    if not view.is_contiguous():
        raise ValueError("mem must be contiguous")
    nbytes[0] = as_count(count, "count") or view.nbytes
    if nbytes[0] > <size_t>view.nbytes:
        raise ValueError(f"count is {nbytes[0]} bytes, but mem holds only {view.nbytes}")
    return view


cdef SyclEvent submit_checked(
    SyclQueue queue, SyclKernel kernel, object args, object global_size, object local_size,
    object depends
):
    cdef vector[KernelArg] raw
    cdef vector[void *] reads, writes
    cdef Launch spec
    cdef USMView view
    cdef list held = []
    cdef size_t local_bytes = 0
    if kernel.context_id == NULL:
        raise ValueError("the kernel is empty; get one from SyclProgram.get_sycl_kernel")
    groups, group_size = _arguments.launch_shape(global_size, local_size)
    for axis in range(3):
        spec.groups[axis], spec.group_size[axis] = groups[axis], group_size[axis]
    args = tuple(args)
    parameters = _arguments.parameters_for(kernel, len(args))
    for index, (arg, parameter) in enumerate(zip(args, parameters)):
        what = f"argument {index} of kernel {kernel.name!r}"
        view = as_view(arg, queue, what)
        if view is not None:
            _arguments.check_pointer(parameter, getattr(arg, "dtype", None), view.readonly, what)
            raw.push_back(KernelArg(ARG_POINTER, sizeof(void *), view.data))
            if view.readonly or parameter.const:
                reads.push_back(view.allocation.usage)
            else:
                writes.push_back(view.allocation.usage)
            held.append(view)
            continue
        value = _arguments.pack(parameter, arg, what)
        if value is None:
            raw.push_back(KernelArg(ARG_POINTER, sizeof(void *), NULL))
        elif isinstance(value, bytes):
            raw.push_back(KernelArg(ARG_SCALAR, len(<bytes>value), <char *><bytes>value))
            held.append(value)
        else:
            raw.push_back(KernelArg(ARG_LOCAL, value, NULL))
            local_bytes += <size_t>value
    if local_bytes or spec.group_size[0]:
        _arguments.check_limits(queue.sycl_device, group_size, local_bytes)
    spec.args, spec.nargs, spec.effort = raw.data(), raw.size(), 0
    spec.reads, spec.nreads = reads.data(), reads.size()
    spec.writes, spec.nwrites = writes.data(), writes.size()
    label = None
    if profiler is not None:
        label = sum([(<USMView>x).nbytes for x in held if isinstance(x, USMView)]), ""
    try:
        return launch_with_event(queue, kernel, &spec, depends, label)
    except errors.SyclError as error:
        if type(error) is not errors.SyclError or sycl.forked:
            raise
        raise errors.SyclKernelSubmitError(
            f"cannot launch kernel {kernel.name!r}: {error}", code=error.code
        ) from None
