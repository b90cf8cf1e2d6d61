# What dpx.profile needs of the runtime. `profiler` is engine/profiler.py's Recorder, or None.
# Another thread may close the profile whenever Python runs, so use the value that was tested.
#
# Only a queue that was made for it has timestamps, and OpenCL has no profiling tags. So the
# profiler keeps a `timed` queue beside each of the user's, and barriers hold the two in one order.

profiler = None
cdef object NO_SPAN = contextlib.nullcontext()


def set_profiler(recorder):
    """Send all work past `recorder` from now on; None stops that."""
    global profiler
    profiler = recorder


def get_profiler():
    """The recorder, or None if no profile is open."""
    return profiler


def span(kind, name, *details):
    """A context manager that records its block if a profile is open; see `Recorder.span`."""
    return NO_SPAN if profiler is None else profiler.span(kind, name, *details)


cdef int follow_queue(sycl.QueueState *state, vector[sycl.event] &depends) except -1:
    """Add an event that follows all the work on a queue."""
    cdef vector[sycl.event] none
    if not state.is_empty():
        barrier = adopt_event(sycl.enqueue_barrier(state.closed(), none))
        depends.push_back(native_event(barrier)[0])
    return 0


cdef int hold_queue(sycl.QueueState *state, sycl.event *event) except -1:
    cdef vector[sycl.event] events
    events.push_back(event[0])
    sycl.destroy(sycl.enqueue_barrier(state.closed(), events))
    return 0


def timestamp(SyclQueue queue not None, SyclQueue timed not None, depends):
    """Return an event of `timed` that follows `depends`, and has its place in `queue`'s order."""
    cdef vector[sycl.event] events
    add_events(events, depends)
    follow_queue(state_of(queue), events)
    event = adopt_event(sycl.enqueue_barrier(state_of(timed).closed(), events))
    hold_queue(state_of(queue), native_event(event))
    return event


cdef str direction(Allocation written, Allocation read):
    if is_usm(written):
        return "within USM" if is_usm(read) else "from the host"
    return "to the host" if is_usm(read) else "between pointers"


cdef object transfer_span(
    SyclQueue queue, str name, Allocation written, Allocation read, size_t nbytes, object depends
):
    events = require_events(depends)
    if read is not None:
        events += pending_events(read, False, queue)
    if written is not None:
        events += pending_events(written, True, queue)
    return span("copy", name, nbytes, "", queue, events)
