# SyclQueue.

cdef dict QUEUE_PROPERTIES = {"default": 0, "enable_profiling": 1, "in_order": 2}
cdef dict place_wrappers = {}


cdef int queue_flags(object properties) except -1:
    cdef int flags = 0
    for item in properties if isinstance(properties, (list, tuple, set)) else [properties]:
        if isinstance(item, str) and item in QUEUE_PROPERTIES:
            flags |= QUEUE_PROPERTIES[item]
        elif isinstance(item, int) and 0 <= item <= 3:
            flags |= item
        else:
            raise ValueError(
                f"unknown queue property {item!r}; expected 'in_order' or 'enable_profiling'"
            )
    return flags


cdef int attach_queue(SyclQueue queue, const sycl.queue *source) except -1:
    check_fork()
    cdef sycl.QueueState *state = sycl.state_of(source[0])
    cdef sycl.Place *place = state.place
    state.wrappers += 1
    queue.state = state
    queue.handle = &state.queue
    queue.shared = &state.shared
    queue.place = place
    queue.context_id = place.context_id
    queue.in_order = state.in_order
    queue.system_allocations = place.system_allocations
    pair = place_wrappers.get(<size_t>place)
    if pair is None:
        pair = context_from_handle(&place.context), device_from_handle(&place.device)
        place_wrappers[<size_t>place] = pair
    queue.sycl_context, queue.sycl_device = <tuple>pair
    return 0


cdef int create_queue(SyclQueue queue, SyclContext context, SyclDevice device, int flags) except -1:
    cdef sycl.queue *created = NULL
    cdef sycl.context *in_context = native_context(context)
    cdef sycl.device *on_device = native_device(device)
    try:
        with nogil:
            created = sycl.new_queue(in_context[0], on_device[0], flags & 2, flags & 1)
        return attach_queue(queue, created)
    except errors.SyclError as error:
        raise errors.SyclQueueCreationError(
            f"cannot make a queue on {device!r}: {error}", code=error.code
        ) from None
    finally:
        del created


cdef SyclQueue queue_from_handle(const void *handle):
    cdef SyclQueue queue = SyclQueue.__new__(SyclQueue, BLANK)
    attach_queue(queue, <const sycl.queue *>handle)
    queue.shared[0] = True
    return queue


cdef class SyclQueue:
    """SyclQueue(*args, property=())

    A stream of work for one device. A new queue is out of order unless asked otherwise.

    Parameters
    ----------
    *args
        Nothing (the default device), a filter string, a device, or a context and a device. dpx's
        or dpctl's queue, or a capsule, gives that same queue.
    property : str or sequence of str
        "in_order" and "enable_profiling".

    Attributes
    ----------
    sycl_context
        The context whose memory its work may use.
    sycl_device
        The device that its work runs on.
    """

    def __cinit__(self, *args, property=()):
        cdef SyclQueue other
        arg = args[0] if args else None
        if arg is BLANK:
            return
        flags = queue_flags(property)
        if len(args) > 2:
            raise TypeError(f"SyclQueue takes at most 2 positional arguments, got {len(args)}")
        if len(args) == 2:
            context = require_context(arg, "the first of two arguments")
            create_queue(self, context, require_device(args[1], "the second argument"), flags)
        elif arg is None or isinstance(arg, str) or as_device(arg) is not None:
            device = device_for(arg, errors.NoDeviceForQueueError)
            create_queue(self, context_for(device), device, flags)
        else:
            other = as_queue(arg)
            if other is None:
                raise TypeError(
                    "expected a filter string, a device, a queue or its capsule, "
                    f"got {type(arg).__name__}"
                )
            if flags:
                raise ValueError("an existing queue's properties cannot change; pass its device")
            attach_queue(self, <sycl.queue *>other.handle)

    def __dealloc__(self):
        if self.state != NULL:
            (<sycl.QueueState *>self.state).wrappers -= 1

    def __eq__(self, other):
        if not isinstance(other, SyclQueue):
            return NotImplemented
        return self.state == (<SyclQueue>other).state

    def __hash__(self):
        return <size_t>self.state >> 4

    def __repr__(self):
        return f"<dpx.SyclQueue on {self.sycl_device!r}, property={queue_properties(self)}>"

    @property
    def __name__(self):
        return type(self).__name__

    def __reduce__(self):
        return reduce_queue(self)

    def __copy__(self):
        return self

    def __deepcopy__(self, memo):
        return self

    def _get_capsule(self):
        """A capsule named "SyclQueueRef", which `dpctl.SyclQueue` accepts."""
        self.shared[0] = True
        return make_capsule(<sycl.queue *>self.handle)

    def addressof_ref(self):
        """The address of the `sycl::queue`, valid while this object lives."""
        self.shared[0] = True
        return <size_t>self.handle

    @staticmethod
    def from_address(address):
        """The queue at the address of a `sycl::queue`, such as a torch.xpu stream's `sycl_queue`.

        The result is a copy, so the object at the address need not outlive this call.
        """
        cdef size_t pointer = as_count(address, "address")
        check_one_libsycl()
        if not _addresses.holds_queue(pointer):
            raise ValueError(f"there is no sycl::queue at the address {pointer:#x}")
        return queue_from_handle(<void *>pointer)

    def get_sycl_context(self):
        """The queue's context."""
        return self.sycl_context

    def get_sycl_device(self):
        """The queue's device."""
        return self.sycl_device

    def print_device_info(self):
        """Print the device's name, driver version, vendor and filter string."""
        self.sycl_device.print_device_info()

    @property
    def backend(self):
        """The device's `backend_type`."""
        return self.sycl_device.backend

    @property
    def name(self):
        """The device's name."""
        return self.sycl_device.name

    @property
    def driver_version(self):
        """The device's driver version."""
        return self.sycl_device.driver_version

    @property
    def is_in_order(self):
        """Whether work runs in the order of submission."""
        return self.in_order

    @property
    def has_enable_profiling(self):
        """Whether this queue's events carry timestamps."""
        return (<sycl.queue *>self.handle).has_profiling()

    def wait(self):
        """Block until all submitted work is over, and raise any asynchronous error."""
        wait_for_queue(self)

    def submit(self, SyclKernel kernel not None, args, gS, lS=None, dEvents=None):
        """Launch a kernel as `submit_async` does, wait for it, and return its event."""
        event = submit_checked(self, kernel, args, gS, lS, dEvents)
        wait_for_event(event)
        return event

    def submit_async(self, SyclKernel kernel not None, args, gS, lS=None, dEvents=None):
        """Launch a kernel, after earlier work on the memory it is given, and return its event.

        The arguments may be dropped at once: their memory lives until the kernel is over.

        Parameters
        ----------
        kernel : SyclKernel
        args : sequence
            Arrays, memory objects or None for pointers; Python, NumPy or ctypes scalars or a
            `RawKernelArg` for values; `LocalAccessor` or `WorkGroupMemory` for local memory.
        gS, lS : sequence of 1 to 3 int
            The work-items in all, and in a work-group. As in SYCL the last axis is the fastest,
            which OpenCL C calls dimension 0. Without `lS` the driver chooses.
        dEvents : sequence of SyclEvent, optional
            Further work to wait for.
        """
        return submit_checked(self, kernel, args, gS, lS, dEvents)

    def submit_barrier(self, dependent_events=None):
        """Return an event that follows all work submitted so far, and `dependent_events`."""
        cdef vector[sycl.event] events
        check_fork()
        add_events(events, dependent_events)
        state_of(self).awaits_events |= not events.empty()
        return adopt_event(sycl.enqueue_barrier(state_of(self).closed(), events))

    def _submit_keep_args_alive(self, args, dEvents):
        """Hold a reference to `args` until `dEvents` are over; return an event for that moment."""
        event = self.submit_barrier(dEvents)
        keep_alive(self, event, args)
        return event

    def memcpy(self, dest, src, count):
        """Copy `count` bytes, and wait. Each side is contiguous USM or a host buffer."""
        wait_for_event(copy_operands(self, dest, src, count, None))

    def memcpy_async(self, dest, src, count, dEvents=None):
        """Start a `memcpy` after `dEvents`, and return its event. Both sides are kept alive."""
        return copy_operands(self, dest, src, count, dEvents)

    def copy(self, dest, src, count, dtype="u1"):
        """`memcpy` of `count` elements of a `dtype` such as "f4"."""
        wait_for_event(self.copy_async(dest, src, count, None, dtype))

    def copy_async(self, dest, src, count, dEvents=None, dtype="u1"):
        """Start a `copy` after `dEvents`, and return its event."""
        nbytes = <object>as_count(count, "count") * _arguments.itemsize(dtype)
        return copy_operands(self, dest, src, nbytes, dEvents)

    def memset(self, mem, val, count=0):
        """Set the first `count` bytes of USM (all if 0) to the byte `val`, and wait."""
        wait_for_event(self.memset_async(mem, val, count))

    def memset_async(self, mem, val, count=0, dEvents=None):
        """Start a `memset` after `dEvents`, and return its event."""
        cdef size_t nbytes
        cdef USMView view = usm_prefix(mem, self, count, &nbytes)
        if view.readonly:
            raise ValueError("mem is read-only")
        if not 0 <= operator.index(val) <= 255:
            raise ValueError(f"val must be a byte, from 0 to 255, got {val}")
        return set_bytes(self, view.data, view.allocation, val, nbytes, dEvents)

    def prefetch(self, mem, count=0):
        """Move the first `count` bytes of shared USM (all if 0) to the device, and wait."""
        cdef size_t nbytes
        cdef USMView view = usm_prefix(mem, self, count, &nbytes)
        if nbytes and view.allocation.kind == USM_SHARED:
            hint(self, view, sycl.enqueue_prefetch(state_of(self).closed(), view.data, nbytes))

    def mem_advise(self, mem, count, int advice):
        """Give the driver its own kind of `advice` on the first `count` bytes of shared USM."""
        cdef size_t nbytes
        cdef USMView view = usm_prefix(mem, self, count, &nbytes)
        if nbytes and view.allocation.kind == USM_SHARED:
            advised = sycl.enqueue_advice(state_of(self).closed(), view.data, nbytes, advice)
            hint(self, view, advised)


cdef int hint(SyclQueue queue, USMView view, sycl.event *submitted) except -1:
    event = adopt_event(submitted)
    record_event(view.allocation, False, queue, event)
    return wait_for_event(event)


cdef tuple queue_properties(SyclQueue queue):
    return ("in_order",) * queue.in_order + ("enable_profiling",) * queue.has_enable_profiling
