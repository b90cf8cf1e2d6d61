"""A CUDA function as a SyclKernel, and other libraries' streams in the order of a SYCL queue.

A stream is its address, or 1 or 2 for the default ones. Ordering one does not make the host wait.
"""

from libc.stdint cimport uint32_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from dpx.runtime cimport (
    ARG_LOCAL,
    ARG_POINTER,
    Enqueue,
    KernelArg,
    Launch,
    SyclContext,
    SyclDevice,
    SyclEvent,
    SyclKernel,
    SyclQueue,
    check_fork,
    close_command,
    event_from_handle,
    init_native_kernel,
    raise_sycl_error,
)

import functools

from dpx.program.cuda import driver
from dpx.runtime.errors import SyclError, SyclKernelInvalidRangeError, SyclKernelSubmitError


cdef extern from "launch.hpp" namespace "dpx::cuda" nogil:
    cdef cppclass KernelCall:
        void *function
        unsigned groups[3]
        unsigned group_size[3]
        unsigned shared_bytes
        vector[char] parameters

    cdef cppclass Driver

    Driver entry_points "dpx::cuda::driver"
    void set_entry_points[Table](Table &, const vector[size_t] &addresses)
    int device_ordinal(void *device) except +raise_sycl_error
    void *launch[Call](void *queue, const void *depends, bint, Call &) except +raise_sycl_error
    bint launch_openly(void *queue, bint is_open, KernelCall &) except +raise_sycl_error
    int take_refusal()
    void *order_with(void *queue, size_t stream, bint, int &status) except +raise_sycl_error
    void delete_event(void *event)


cdef size_t[3] MOST_GROUPS = [2**31 - 1, 65535, 65535]
cdef size_t[3] MOST_ITEMS = [1024, 1024, 64]
cdef size_t USUAL_GROUP = 256

DRIVER_CALLS = (
    "cuLaunchKernel",
    "cuEventCreate",
    "cuEventRecord",
    "cuCtxGetCurrent",
    "cuCtxRecordEvent",
    "cuStreamWaitEvent",
    "cuEventDestroy_v2",
)
LEGACY_STREAM, PER_THREAD_STREAM = 1, 2


@functools.cache
def _find_entry_points():
    set_entry_points[Driver](entry_points, list(map(driver.address, DRIVER_CALLS)))
    set_entry_points[GraphDriver](graphs, list(map(driver.address, GRAPH_CALLS)))


def ordinal(SyclDevice device not None):
    """Return CUDA's number for a device of that backend, and make the driver ready for use."""
    check_fork()
    _find_entry_points()
    return device_ordinal(device.handle)


def make_stream_wait(stream, SyclQueue queue not None, events=None):
    """Hold back what is put on `stream` from now on, until some events end, or the queue's work."""
    if events or (events is None and not queue.in_order):
        queue.submit_barrier(events)
    if events or events is None:
        order(queue, stream, True)


def event_after(stream, SyclQueue queue not None):
    """Return an event of `queue` that follows the work now on `stream`; None is all streams."""
    return order(queue, stream or 0, False)


cdef SyclEvent order(SyclQueue queue, size_t stream, bint queue_is_first):
    cdef int status = 0
    cdef void *handle
    cdef SyclEvent event
    check_fork()
    _find_entry_points()
    if stream == PER_THREAD_STREAM:  # another thread may run the command
        stream = LEGACY_STREAM  # which is ordered against every thread's
    close_command(queue)
    with nogil:
        handle = order_with(queue.handle, stream, queue_is_first, status)
    try:
        event = event_from_handle(handle)
    finally:
        delete_event(handle)
    if status:
        raise SyclError(f"ordering a CUDA stream failed with {driver.describe(status)}")
    return event


cdef size_t largest_divisor(size_t count, size_t most) noexcept:
    while count % most:
        most -= 1
    return most


cdef int raise_if_refused(SyclKernel kernel, Enqueue *call) except -1:
    cdef int status = take_refusal()
    if status:
        delete_event(call.event)
        call.event = NULL
        cause = driver.describe(status)
        raise SyclKernelSubmitError(f"launching {kernel.name!r} failed with {cause}")
    return 0


cdef class CudaKernel(SyclKernel):
    """A kernel on an NVIDIA GPU. It has no `sycl::kernel`; native commands launch it."""

    cdef void *function
    cdef vector[size_t] offsets
    cdef vector[size_t] sizes
    cdef size_t parameter_bytes
    cdef size_t most_items
    cdef size_t most_shared_bytes
    cdef object private_bytes

    @staticmethod
    def _make(
        SyclContext context, SyclDevice device, name, size_t function, layout, parameters, limits
    ):
        cdef CudaKernel kernel = CudaKernel.__new__(CudaKernel)
        init_native_kernel(kernel, context, device, name)
        kernel.function = <void *>function
        kernel._parameters = parameters
        kernel.offsets = [offset for offset, _ in layout]
        kernel.sizes = [size for _, size in layout]
        kernel.parameter_bytes = sum(layout[-1]) if layout else 0
        kernel.most_items, kernel.most_shared_bytes, kernel.private_bytes = limits
        return kernel

    cdef int enqueue(self, SyclQueue queue, const Launch *spec, Enqueue *call) except -1:
        cdef KernelCall native
        self.describe(native, spec)
        if call.depends or call.needs_event:
            call.is_open = False
            call.event = launch[KernelCall](queue.handle, call.depends, call.needs_event, native)
        else:
            call.is_open = launch_openly(queue.handle, call.is_open, native)
        return raise_if_refused(self, call)

    cdef SyclKernel record(self, SyclQueue queue, list kernels, const Launch *specs):
        return record_cuda_graph(queue, kernels, specs)

    cdef int describe(self, KernelCall &native, const Launch *spec) except -1:
        native.function = self.function
        self.set_range(native, spec)
        return self.set_parameters(native, spec)

    cdef int set_range(self, KernelCall &native, const Launch *spec) except -1:
        cdef size_t groups, size, items = 1
        cdef int axis
        for axis in range(3):
            groups, size = spec.groups[axis], spec.group_size[axis]
            if spec.group_size[0] == 0:
                # The kernel tests no bounds, so the work-groups must cover the range exactly.
                size = min(min(USUAL_GROUP, self.most_items) // items, MOST_ITEMS[axis])
                size = largest_divisor(groups, size)
                groups //= size
            items *= size
            if groups > MOST_GROUPS[axis] or size > MOST_ITEMS[axis] or items > self.most_items:
                raise SyclKernelInvalidRangeError(
                    f"{self.name!r} got {groups} work-groups of {size} items along {'xyz'[axis]}; "
                    f"CUDA allows {MOST_GROUPS[axis]} of {MOST_ITEMS[axis]} there, and this "
                    f"kernel {self.most_items} items in a work-group"
                )
            native.groups[axis] = groups
            native.group_size[axis] = size
        return 0

    cdef int set_parameters(self, KernelCall &native, const Launch *spec) except -1:
        cdef const KernelArg *arg
        cdef const void *value
        cdef size_t i, size, shared_bytes = 0
        cdef uint32_t offset
        if spec.nargs != self.sizes.size():
            raise TypeError(f"{self.name!r} takes {self.sizes.size()} arguments, got {spec.nargs}")
        native.parameters.resize(self.parameter_bytes)
        for i in range(spec.nargs):
            arg = &spec.args[i]
            if arg.kind == ARG_POINTER:
                value, size = &arg.value, sizeof(arg.value)
            elif arg.kind == ARG_LOCAL:
                offset = shared_bytes
                value, size = &offset, sizeof(offset)
                shared_bytes += (arg.size + 15) // 16 * 16
            else:
                value, size = arg.value, arg.size
            if size != self.sizes[i]:
                raise TypeError(
                    f"argument {i} of {self.name!r} takes {self.sizes[i]} bytes, got {size}"
                )
            memcpy(native.parameters.data() + self.offsets[i], value, size)
        if shared_bytes > self.most_shared_bytes:
            raise ValueError(
                f"the arguments ask for {shared_bytes} bytes of local memory, and {self.name!r} "
                f"leaves {self.most_shared_bytes}"
            )
        native.shared_bytes = shared_bytes
        return 0

    @property
    def work_group_size(self):
        """The most items that a work-group of this kernel may have."""
        return self.most_items

    @property
    def private_mem_size(self):
        """The bytes of memory, other than registers, that each work-item uses."""
        return self.private_bytes

    @property
    def preferred_work_group_size_multiple(self):
        """The size of a warp."""
        return self.sycl_device.sub_group_sizes[0]

    @property
    def max_sub_group_size(self):
        """The size of a warp."""
        return self.sycl_device.sub_group_sizes[0]


include "graph.pxi"
