# SyclEvent.


cdef inline sycl.event *native_event(SyclEvent event) except NULL:
    check_fork()
    return <sycl.event *>event.handle


cdef SyclEvent adopt_event(sycl.event *handle):
    cdef SyclEvent event = SyclEvent.__new__(SyclEvent, BLANK)
    event.handle = handle
    return event


cdef SyclEvent event_from_handle(const void *handle):
    cdef SyclEvent event = adopt_event(new sycl.event((<sycl.event *>handle)[0]))
    event.foreign = True
    return event


cdef list event_list(const vector[sycl.event] &events):
    cdef list wrapped = []
    for i in range(events.size()):
        wrapped.append(event_from_handle(&events[i]))
    return wrapped


cdef list require_events(object events):
    """None, one event or an iterable of events, as a list of dpx's."""
    if events is None:
        return []
    cdef list found = []
    for item in events if hasattr(events, "__iter__") else [events]:
        event = as_event(item)
        if event is None:
            raise TypeError(f"expected a SyclEvent, got {type(item).__name__}")
        found.append(event)
    return found


cdef int add_events(vector[sycl.event] &out, object events) except -1:
    if events is not None:
        for event in require_events(events):
            out.push_back(native_event(event)[0])
    return 0


cdef sycl.event *profiled_event(SyclEvent event) except NULL:
    wait_for_event(event)
    return <sycl.event *>event.handle


cdef class SyclEvent:
    """SyclEvent(arg=None)

    The state of one piece of submitted work.

    Parameters
    ----------
    arg : None, SyclEvent or capsule
        None gives an event that is already complete.
    """

    def __cinit__(self, arg=None):
        if arg is BLANK:
            return
        if arg is None:
            check_fork()
            self.handle = new sycl.event()
            return
        other = as_event(arg)
        if other is None:
            raise TypeError(f"expected an event or its capsule, got {type(arg).__name__}")
        self.handle = new sycl.event(native_event(other)[0])
        self.foreign = other.foreign

    def __dealloc__(self):
        sycl.destroy(<sycl.event *>self.handle)

    def __eq__(self, other):
        if not isinstance(other, SyclEvent):
            return NotImplemented
        return (<sycl.event *>self.handle)[0] == (<sycl.event *>(<SyclEvent>other).handle)[0]

    def __hash__(self):
        return sycl.hash_of((<sycl.event *>self.handle)[0])

    def __repr__(self):
        return f"<dpx.SyclEvent [{self.execution_status.name}]>"

    @property
    def __name__(self):
        return type(self).__name__

    def __reduce__(self):
        raise TypeError("an event belongs to this process and cannot be pickled; wait for it")

    def _get_capsule(self):
        """A capsule named "SyclEventRef", which `dpctl.SyclEvent` accepts."""
        return make_capsule(<sycl.event *>self.handle)

    def addressof_ref(self):
        """The address of the `sycl::event`, valid while this object lives."""
        return <size_t>self.handle

    def wait(self):
        """Block until the work is over, and raise any asynchronous error."""
        wait_for_event(self)

    @staticmethod
    def wait_for(event):
        """Wait for one event, or for each of a sequence."""
        for item in require_events(event):
            wait_for_event(item)

    def get_wait_list(self):
        """The events that this one waits for. SYCL may leave out those that are complete."""
        return event_list(native_event(self).get_wait_list())

    @property
    def backend(self):
        """The `backend_type` that runs the work.

        For an event that dpx did not make, it is `all` where there are several backends.
        """
        if not self.foreign:
            return backend_member(native_event(self).get_backend())
        backends = {platform.backend for platform in get_platforms()}
        return backends.pop() if len(backends) == 1 else enums.backend_type.all

    @property
    def execution_status(self):
        """The `event_status_type` at this moment."""
        cdef sycl.status status = native_event(self).get_status()
        if status == sycl.status.complete:
            return enums.event_status_type.complete
        if status == sycl.status.running:
            return enums.event_status_type.running
        if status == sycl.status.submitted:
            return enums.event_status_type.submitted
        return enums.event_status_type.unknown_status

    @property
    def profiling_info_submit(self):
        """When the work was submitted, in nanoseconds. Needs a profiling queue; waits."""
        return profiled_event(self).submit_time()

    @property
    def profiling_info_start(self):
        """When the work started, in nanoseconds. Needs a profiling queue; waits."""
        return profiled_event(self).start_time()

    @property
    def profiling_info_end(self):
        """When the work ended, in nanoseconds. Needs a profiling queue; waits."""
        return profiled_event(self).end_time()
