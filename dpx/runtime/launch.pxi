# Submitting kernels and copies in the order that their memory asks for.
#
# From gathering dependencies to recording the work, nothing here lets go of the GIL or runs Python
# code, except where `claim` is used.

# The host runs at most twice this many launches ahead of a queue, which bounds the memory that
# waiting commands take.
cdef uint64_t LAUNCHES_AHEAD = 4096
# Up to this many bytes, the host copies memory that it can reach faster than a queue would.
cdef size_t SMALL_COPY = 256 << 10


cdef inline bint is_milestone(sycl.QueueState *state, uint64_t number) noexcept:
    return number % LAUNCHES_AHEAD == 0


cdef int after_submit(sycl.QueueState *state, sycl.event *event) except -1:
    cdef sycl.Wait *wait = NULL
    if is_milestone(state, state.submitted):
        if state.milestone.has_value():
            wait = new sycl.Wait(state.milestone.value(), state)
        state.milestone = event[0]
        if wait != NULL:
            finish(wait)
    return release_finished_owners() if sycl.kept_count else 0


cdef sycl.event *submit_kernel(
    SyclQueue queue, SyclKernel kernel, const Launch *spec, vector[sycl.event] &depends,
    bint needs_event, SyclQueue runs_on
) except? NULL:
    """Enqueue and record a launch. The caller owns the event, and calls `after_submit`.

    It `runs_on` the queue itself, or on the profiler's timed one, which the caller orders.
    """
    cdef sycl.QueueState *state = state_of(queue)
    cdef Enqueue call
    cdef size_t i
    if kernel.context_id != queue.context_id:
        raise errors.SyclKernelSubmitError(
            f"kernel {kernel.name!r} was built for another context than this queue's; "
            "build the program with this queue"
        )
    for i in range(spec.nreads):
        (<sycl.Usage *>spec.reads[i]).gather(False, state, depends)
    for i in range(spec.nwrites):
        (<sycl.Usage *>spec.writes[i]).gather(True, state, depends)
    call.depends = NULL if depends.empty() else &depends
    call.needs_event = needs_event or not state.in_order or is_milestone(state, state.submitted + 1)
    call.event = NULL
    call.is_open = <bint>state.has_open_command and not state.shared
    state.has_open_command = False
    kernel.enqueue(runs_on, spec, &call)
    state.has_open_command = call.is_open
    state.submitted += 1
    if kernel._has_no_loop and depends.empty():
        state.note_brief(
            spec.groups[0] * spec.groups[1] * spec.groups[2]
            * spec.group_size[0] * spec.group_size[1] * spec.group_size[2]
        )
    elif spec.effort and depends.empty():
        state.note_brief(spec.effort)
    for i in range(spec.nreads):
        (<sycl.Usage *>spec.reads[i]).record_launch(False, state, <sycl.event *>call.event)
    for i in range(spec.nwrites):
        (<sycl.Usage *>spec.writes[i]).record_launch(True, state, <sycl.event *>call.event)
    return <sycl.event *>call.event


cdef inline bint is_empty(const Launch *spec) noexcept:
    return spec.groups[0] == 0 or spec.groups[1] == 0 or spec.groups[2] == 0


cdef int launch(SyclQueue queue, SyclKernel kernel, const Launch *spec, label=None) except -1:
    cdef vector[sycl.event] depends
    check_fork()
    if is_empty(spec):
        return 0
    if profiler is not None:
        launch_with_event(queue, kernel, spec, None, label)
        return 0
    cdef sycl.event *event = submit_kernel(queue, kernel, spec, depends, False, queue)
    try:
        return after_submit(state_of(queue), event)
    finally:
        del event


cdef SyclEvent launch_with_event(
    SyclQueue queue, SyclKernel kernel, const Launch *spec, object depends, object label
):
    cdef vector[sycl.event] events
    check_fork()
    if is_empty(spec):
        return queue.submit_barrier(depends)
    add_events(events, depends)
    cdef SyclEvent event = adopt_event(NULL)
    if (recorder := profiler) is None:
        event.handle = submit_kernel(queue, kernel, spec, events, True, queue)
    else:
        interval, timed = recorder.before_kernel(queue, kernel.name, label)
        follow_queue(state_of(queue), events)
        event.handle = submit_kernel(queue, kernel, spec, events, True, timed)
        hold_queue(state_of(queue), <sycl.event *>event.handle)
    after_submit(state_of(queue), <sycl.event *>event.handle)
    if recorder is not None:
        recorder.after_kernel(interval, event)
    return event


cdef int record_transfer(
    sycl.QueueState *state, SyclEvent event, Allocation written, Allocation read
) except -1:
    state.submitted += 1
    if read is not None:
        usage_of(read).record_launch(False, state, <sycl.event *>event.handle)
    if written is not None:
        usage_of(written).record_launch(True, state, <sycl.event *>event.handle)
    return after_submit(state, <sycl.event *>event.handle)


cdef inline bint is_usm(Allocation allocation) noexcept:
    return allocation is not None and allocation.kind != USM_UNKNOWN


cdef SyclEvent copy_bytes(
    SyclQueue queue, void *dest, Allocation written, const void *source, Allocation read,
    size_t nbytes, object depends
):
    check_fork()
    if nbytes == 0:
        return SyclEvent() if depends is None else queue.submit_barrier(depends)
    if profiler is None:
        return submit_copy(queue, dest, written, source, read, nbytes, depends)
    depends = require_events(depends)
    with transfer_span(queue, direction(written, read), written, read, nbytes, depends):
        return submit_copy(queue, dest, written, source, read, nbytes, depends)


cdef SyclEvent submit_copy(
    SyclQueue queue, void *dest, Allocation written, const void *source, Allocation read,
    size_t nbytes, object depends
):
    cdef sycl.QueueState *state = state_of(queue)
    cdef vector[sycl.event] events
    if state.place.is_cpu and is_usm(read) and is_usm(written):
        if read.queue.place != written.queue.place:
            return copy_between_parts(queue, dest, written, source, read, nbytes, depends)
    add_events(events, depends)
    cdef SyclEvent event = adopt_event(NULL)
    if read is not None:
        usage_of(read).claim(False, state, events)
    if written is not None:
        usage_of(written).claim(True, state, events)
    if is_usm(read) and is_usm(written):
        event.handle = sycl.enqueue_copy(state.closed(), dest, source, nbytes, events)
        record_transfer(state, event, written, read)
        return event
    # A driver may copy plain host memory before it returns.
    with nogil:
        event.handle = sycl.enqueue_copy(state.closed(), dest, source, nbytes, events)
    if read is not None:
        usage_of(read).record_claimed(False, state, (<sycl.event *>event.handle)[0])
    if written is not None:
        usage_of(written).record_claimed(True, state, (<sycl.event *>event.handle)[0])
    return event


cdef SyclEvent copy_between_parts(
    SyclQueue queue, void *dest, Allocation written, const void *source, Allocation read,
    size_t nbytes, object depends
):
    """Copy through the host between sub-devices of a CPU, where SYCL's own copy never ends.

    It frees its staging buffer in a callback, and that free waits for the callback's own event.
    """
    staging = bytearray(nbytes)
    event = submit_copy(queue, <char *>staging, None, source, read, nbytes, depends)
    keep_alive(queue, event, staging)
    event = submit_copy(queue, dest, written, <char *>staging, None, nbytes, event)
    keep_alive(queue, event, staging)
    return event


cdef SyclEvent set_bytes(
    SyclQueue queue, void *dest, Allocation written, int value, size_t nbytes, object depends
):
    cdef sycl.QueueState *state = state_of(queue)
    cdef vector[sycl.event] events
    check_fork()
    if nbytes == 0:
        return SyclEvent() if depends is None else queue.submit_barrier(depends)
    depends = require_events(depends)
    add_events(events, depends)
    cdef SyclEvent event = adopt_event(NULL)
    timing = NO_SPAN
    if profiler is not None:
        timing = transfer_span(queue, "memset", written, None, nbytes, depends)
    with timing:
        if written is not None:
            usage_of(written).gather(True, state, events)
        event.handle = sycl.enqueue_set(state.closed(), dest, value, nbytes, events)
        record_transfer(state, event, written, None)
    return event


cdef bint copy_staged(
    SyclQueue queue, void *dest, const void *source, size_t nbytes, Allocation tracked,
    bint to_host
) except -1:
    """Copy device memory whose work is over. Return false if the queue has to do it after all."""
    cdef bint done
    cdef uint64_t writes = usage_of(tracked).writes
    cdef const void *host = <const void *>dest if to_host else source
    cdef sycl.Staging *staging = sycl.Staging.choose(state_of(queue).place[0], host, nbytes)
    if staging == NULL:
        return False
    cdef vector[sycl.event] pending  # what other threads have submitted during the wait
    usage_of(tracked).gather(not to_host, NULL, pending)
    if not pending.empty():
        return False
    with nogil:
        done = staging.copy(dest, source, nbytes, to_host)
    # The pieces may lie on both sides of a write that another thread has submitted meanwhile.
    return done and writes == usage_of(tracked).writes


cdef int copy_and_wait(
    SyclQueue queue, void *dest, Allocation written, const void *source, Allocation read,
    size_t nbytes
) except -1:
    """Copy to or from memory that the caller may free as soon as this returns or raises.

    So Ctrl-C ends the wait for earlier work, but not the copy once that is submitted.
    """
    cdef Allocation tracked = read if written is None else written
    cdef bint write = written is not None
    cdef bint direct = False
    check_fork()
    if tracked is not None:
        wait_for_host(tracked, write)
        on_host = tracked.kind in (USM_HOST, USM_UNKNOWN) or state_of(queue).place.is_cpu
        direct = on_host and nbytes <= SMALL_COPY
    # A read also follows work that an extension put on an in-order queue without recording it.
    if queue.in_order and not (direct and write) and not state_of(queue).is_empty():
        wait_for_queue(queue)
    if profiler is None or nbytes == 0:
        return copy_now(queue, dest, written, source, read, nbytes, direct)
    with profiler.span("copy", "from the host" if write else "to the host", nbytes):
        return copy_now(queue, dest, written, source, read, nbytes, direct)


cdef int copy_now(
    SyclQueue queue, void *dest, Allocation written, const void *source, Allocation read,
    size_t nbytes, bint direct
) except -1:
    if direct:
        memmove(dest, source, nbytes)
        return 0
    cdef Allocation tracked = read if written is None else written
    if tracked is not None and tracked.kind == USM_DEVICE:
        if copy_staged(queue, dest, source, nbytes, tracked, written is None):
            return after_wait()
    event = copy_bytes(queue, dest, written, source, read, nbytes, None)
    cdef sycl.event *handle = <sycl.event *>event.handle
    cdef sycl.QueueState *state = state_of(queue)
    with nogil:
        sycl.wait_to_the_end(handle[0], state)
    state.queue.throw_asynchronous()
    return after_wait()


cdef int copy_to_host(
    SyclQueue queue, void *dest, const void *source, Allocation read, size_t nbytes
) except -1:
    return copy_and_wait(queue, dest, None, source, read, nbytes)


cdef int copy_from_host(
    SyclQueue queue, void *dest, Allocation written, const void *source, size_t nbytes
) except -1:
    return copy_and_wait(queue, dest, written, source, None, nbytes)
