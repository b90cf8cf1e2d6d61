# The runtime's classes and calls, for other Cython modules. Cimporting this needs no SYCL header.
#
# Every call needs the GIL. A `handle` points to the SYCL object of the same name (`sycl::queue *`
# and so on); it is owned by the Python object and is never NULL once that is initialised.

cdef enum:
    # The values of sycl::usm::alloc. USM_UNKNOWN stands for plain host memory.
    USM_HOST = 0
    USM_DEVICE = 1
    USM_SHARED = 2
    USM_UNKNOWN = 3

cdef enum:
    ARG_POINTER = 0  # `value` is the pointer itself
    ARG_SCALAR = 1  # `value` points to `size` bytes, which are copied before the launch returns
    ARG_LOCAL = 2  # `size` bytes of work-group local memory

cdef struct KernelArg:
    int kind
    size_t size
    void *value

cdef struct Launch:
    # Filled in by the caller of `launch`. Axis 0 is x, the fastest; unused axes hold 1.
    KernelArg *args
    size_t nargs
    size_t groups[3]
    size_t group_size[3]  # group_size[0] == 0: the driver chooses, and `groups` counts work-items
    void **reads  # the `Allocation.usage` of what is only read
    size_t nreads
    void **writes  # the `Allocation.usage` of what is written, or read and written
    size_t nwrites
    size_t effort  # of a kernel that loops: as many work-items without a loop; 0 if not known

cdef struct Enqueue:
    # What `launch` hands to `SyclKernel.enqueue` besides the Launch.
    void *depends  # in: a `const std::vector<sycl::event> *`, or NULL when there are none
    bint needs_event  # in: false only on an in-order queue, where `event` may then stay NULL
    bint is_open  # in: the launch may join an open command; out: it has left one open
    void *event  # out: a `new sycl::event`, which the caller takes over


cdef public api class SyclPlatform [object PySyclPlatformObject, type PySyclPlatformType]:
    cdef void *handle
    cdef object __weakref__


cdef public api class SyclDevice [object PySyclDeviceObject, type PySyclDeviceType]:
    cdef void *handle
    cdef object __weakref__


cdef public api class SyclContext [object PySyclContextObject, type PySyclContextType]:
    cdef void *handle
    cdef object __weakref__


cdef public api class SyclEvent [object PySyclEventObject, type PySyclEventType]:
    cdef void *handle
    cdef bint foreign  # so perhaps a host_task's, on which libsycl's get_backend() crashes
    cdef object __weakref__


cdef public api class SyclQueue [object PySyclQueueObject, type PySyclQueueType]:
    cdef void *handle
    cdef void *state  # shared by all wrappers of one sycl::queue: compare it to compare queues
    cdef void *place  # the same pointer for all queues of one (context, device); never reused
    cdef void *context_id  # the same pointer for all queues of one context; never reused
    cdef int *shared  # set it on handing out `handle`: others may then submit to the queue
    cdef bint in_order
    cdef bint system_allocations  # kernels reach plain host memory
    cdef readonly SyclContext sycl_context
    cdef readonly SyclDevice sycl_device
    cdef object __weakref__


cdef public api class SyclKernel [object PySyclKernelObject, type PySyclKernelType]:
    cdef void *handle  # NULL in a subclass that launches natively
    cdef void *context_id
    cdef readonly str name
    cdef readonly SyclContext sycl_context
    cdef readonly SyclDevice sycl_device
    cdef bint _has_no_loop  # so a launch's size bounds its time; false unless someone knows
    cdef public object _parameters  # what SyclQueue.submit checks against; None when unknown
    cdef object __weakref__

    cdef int enqueue(self, SyclQueue queue, const Launch *spec, Enqueue *call) except -1
    # What runs launches of kernels of this class, in order, as a graph. None if the driver refuses.
    cdef SyclKernel record(self, SyclQueue queue, list kernels, const Launch *specs)


cdef class LaunchBatch:
    cdef SyclQueue queue
    cdef list kernels
    cdef void *held

    cdef int add(self, SyclKernel kernel, const Launch *spec) except -1
    cdef int end_iteration(self) except -1
    cdef int submit(self) except -1


cdef class Allocation:
    # One block of memory, shared by all its views. It is safe to drop while work is in flight:
    # the block, or its owner, is let go only when the work recorded in `usage` is over.
    cdef char *data
    cdef size_t nbytes
    cdef int kind
    cdef SyclQueue queue
    cdef void *usage  # the last write and the reads since
    cdef object owner
    cdef void *block  # with `release`, set by the pool, which then owns `usage`
    cdef void (*release)(void *block) noexcept


cdef public api class USMView [object PyUSMViewObject, type PyUSMViewType]:
    # The base of memory objects and arrays. A subclass sets all five fields.
    cdef char *data  # the first element: any offset is already applied
    cdef Py_ssize_t nbytes  # elements times item size
    cdef bint readonly
    cdef Allocation allocation
    cdef SyclQueue queue

    cdef bint is_contiguous(self) noexcept  # true unless overridden: [data, data + nbytes) is it


# Wrappers around a copy of the SYCL object at `handle`.
cdef SyclPlatform platform_from_handle(const void *handle)
cdef SyclDevice device_from_handle(const void *handle)
cdef SyclContext context_from_handle(const void *handle)
cdef SyclQueue queue_from_handle(const void *handle)
cdef SyclEvent event_from_handle(const void *handle)
cdef SyclKernel kernel_from_handle(const void *handle)
# For a subclass of SyclKernel that has no sycl::kernel.
cdef int init_native_kernel(
    SyclKernel kernel, SyclContext context, SyclDevice device, str name
) except -1

# The dpx object itself, or one made from dpctl's object or from a capsule. None for any other
# type; an error for a dpctl that runs on another libsycl.
cpdef SyclDevice as_device(object obj)
cpdef SyclContext as_context(object obj)
cpdef SyclQueue as_queue(object obj)
cpdef SyclEvent as_event(object obj)

# The cached in-order queue of None (the default device), a filter string or a device. A queue
# is returned as it is.
cpdef SyclQueue get_device_cached_queue(object key=*)

# Turns the C++ exception in flight into a dpx error: declare calls `except +raise_sycl_error`.
cdef void raise_sycl_error() noexcept
# Raises in the child of a process that had used a device before it forked.
cdef int check_fork() except -1

cdef int usm_kind_from_name(object name) except -1  # "host", "device" or "shared"
cdef str usm_kind_name(int kind)
cdef int pointer_kind(const void *pointer, SyclContext context) except -1

# Memory that `owner` keeps valid: USM of the queue's context, or plain host memory where the
# device reaches it (ValueError elsewhere). For new memory see dpx/memory/_pool.pxd.
cdef Allocation wrap_pointer(void *pointer, size_t nbytes, SyclQueue queue, object owner)

# Submitting. Each orders itself after the work recorded on the allocations, records itself and
# returns without waiting. `depends` is None or a sequence of events.
# A `label` is for dpx.profile: the bytes that the kernel moves, and its origin or "".
cdef int launch(SyclQueue queue, SyclKernel kernel, const Launch *spec, object label=*) except -1
cdef SyclEvent launch_with_event(
    SyclQueue queue, SyclKernel kernel, const Launch *spec, object depends, object label
)
# None unless the queue's device records graphs, and nothing is being profiled.
cdef LaunchBatch batch_for(SyclQueue queue)
# An allocation is None for untracked host memory, which must stay valid until the event is over.
cdef SyclEvent copy_bytes(
    SyclQueue queue, void *dest, Allocation written, const void *source, Allocation read,
    size_t nbytes, object depends
)
cdef SyclEvent set_bytes(
    SyclQueue queue, void *dest, Allocation written, int value, size_t nbytes, object depends
)
# These two return when the copy is done.
cdef int copy_to_host(
    SyclQueue queue, void *dest, const void *source, Allocation read, size_t nbytes
) except -1
cdef int copy_from_host(
    SyclQueue queue, void *dest, Allocation written, const void *source, size_t nbytes
) except -1

# For one who submits to `queue.handle`: no later launch may join the command before that.
cdef void close_command(SyclQueue queue) noexcept

# Ordering other people's work. `write` says what that work does to the allocation.
# The events to depend on; those that `queue` (or None) orders by itself are left out.
cdef list pending_events(Allocation allocation, bint write, SyclQueue queue)
# `event` was submitted to `queue` after the pending events. It also keeps the memory alive.
cdef int record_event(Allocation allocation, bint write, SyclQueue queue, SyclEvent event) except -1
cdef int keep_alive(SyclQueue queue, SyclEvent event, object owner) except -1
# Waits release the GIL, end on Ctrl-C and raise asynchronous errors.
cdef int wait_for_host(Allocation allocation, bint write) except -1
# The same, for memory that is about to be handed out as a host buffer.
cdef int open_to_host(USMView view, bint write) except -1
cdef int wait_for_event(SyclEvent event) except -1
cdef int wait_for_queue(SyclQueue queue) except -1

# While a dpx.profile is open, its Recorder (engine/profiler.py); else None.
cdef object profiler

# For the pool.
cdef void *usm_allocate(SyclQueue queue, size_t nbytes, size_t alignment, int kind) except? NULL
cdef void usm_free(void *place, void *pointer) noexcept
cdef void *usage_new() except NULL
cdef void usage_delete(void *usage) noexcept
cdef bint usage_is_idle(void *usage) noexcept
cdef bint usage_is_only_on(void *usage, void *queue_state) noexcept
cdef int usage_wait(void *usage) except -1
cdef int release_finished_owners() except -1


cdef inline bint overlaps(const char *first, const char *second, size_t nbytes) noexcept:
    return first < second + nbytes and second < first + nbytes
