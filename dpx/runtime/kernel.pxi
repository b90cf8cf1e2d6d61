# SyclKernel. dpx.program makes them; the class is here so that a queue can launch one.

cdef object kernel_caller = None


def set_kernel_caller(caller):
    """Supply what `SyclKernel.__call__` runs. It takes arrays, so it lives far above this layer."""
    global kernel_caller
    kernel_caller = caller


cdef sycl.kernel *native_kernel(SyclKernel kernel) except NULL:
    check_fork()
    if kernel.handle == NULL:
        raise errors.SyclError(
            f"kernel {kernel.name!r} is launched natively, so there is no sycl::kernel to query"
        )
    return <sycl.kernel *>kernel.handle


cdef int init_native_kernel(
    SyclKernel kernel, SyclContext context, SyclDevice device, str name
) except -1:
    kernel.context_id = sycl.place_of(
        native_context(context)[0], native_device(device)[0]
    ).context_id
    kernel.sycl_context = context
    kernel.sycl_device = device
    kernel.name = name
    return 0


cdef SyclKernel kernel_from_handle(const void *handle):
    cdef sycl.kernel *source = <sycl.kernel *>handle
    cdef SyclKernel kernel = SyclKernel.__new__(SyclKernel)
    cdef SyclContext context = SyclContext.__new__(SyclContext, BLANK)
    context.handle = sycl.context_of(source[0])
    devices = device_list(sycl.devices_of(source[0]))
    init_native_kernel(kernel, context, devices[0], decode(source.get_name()))
    kernel.handle = new sycl.kernel(source[0])
    return kernel


cdef class SyclKernel:
    """A compiled kernel, from a `SyclProgram`. Call it, or launch it with `SyclQueue.submit`.

    `kernel(global_size, *args, local_size=None)` takes the sizes and arguments of `submit_async`,
    and NumPy arrays as well. It runs on its arrays' queue, or as a step of a `dpx.jit` function.

    Attributes
    ----------
    name
        Its name in the program.
    sycl_context
        The context that it was built in.
    sycl_device
        The device that it was built for.
    """

    def __init__(self):
        raise TypeError("a SyclKernel comes from SyclProgram.get_sycl_kernel")

    def __dealloc__(self):
        sycl.destroy(<sycl.kernel *>self.handle)

    def __call__(self, global_size, *args, local_size=None):
        kernel_caller(self, args, global_size, local_size)

    def __repr__(self):
        return f"<dpx.program.SyclKernel {self.name}>"

    def __reduce__(self):
        raise TypeError("a kernel cannot be pickled; send its source and build it there")

    cdef int enqueue(self, SyclQueue queue, const Launch *spec, Enqueue *call) except -1:
        call.event = sycl.enqueue_kernel[Launch](
            (<sycl.queue *>queue.handle)[0],
            (<sycl.kernel *>self.handle)[0],
            spec[0],
            <vector[sycl.event] *>call.depends,
        )
        return 0

    cdef SyclKernel record(self, SyclQueue queue, list kernels, const Launch *specs):
        return record_sycl_graph(queue, kernels, specs)

    def addressof_ref(self):
        """The address of the `sycl::kernel`, valid while this object lives."""
        return <size_t>native_kernel(self)

    def get_function_name(self):
        """The kernel's name."""
        return self.name

    def get_num_args(self):
        """The number of parameters."""
        return self.num_args

    @property
    def num_args(self):
        """The number of parameters."""
        if self._parameters is not None:
            return len(self._parameters)
        return native_kernel(self).get_num_args()
