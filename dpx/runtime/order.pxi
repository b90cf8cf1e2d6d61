# Waiting, recording other people's work, and keeping owners alive. The records themselves are in
# native/order.hpp.

cdef size_t MAX_KEPT = 4096  # owners that one queue may hold before `keep_alive` waits

# For each queue, an event that follows work whose operands dpx was not told. The host waits for
# these before it touches any memory.
fences = {}


cdef inline sycl.QueueState *state_of(SyclQueue queue) noexcept:
    return <sycl.QueueState *>queue.state


cdef inline sycl.Usage *usage_of(Allocation allocation) noexcept:
    return <sycl.Usage *>allocation.usage


cdef void close_command(SyclQueue queue) noexcept:
    state_of(queue).has_open_command = False


cdef int finish(sycl.Wait *wait) except -1:
    """Run a wait to its end, or until a signal handler raises, and delete it."""
    global wait_was_interrupted
    cdef bint done = False
    try:
        while True:
            with nogil:
                done = wait.step()
            if done:
                return 0
            try:
                PyErr_CheckSignals()
            except BaseException:
                wait_was_interrupted = True
                raise
    finally:
        del wait


cdef int after_wait() except -1:
    release_finished_owners()
    return raise_asynchronous_errors()


cdef int wait_for_use(sycl.Use &use) except -1:
    cdef sycl.QueueState *state = use.queue.get()
    if not use.finished():
        finish(new sycl.Wait(use.get_event()[0], state))
        if state.in_order:
            state.finished_up_to(use.number)
    sycl.tidy(state)
    state.queue.throw_asynchronous()
    return 0


cdef int wait_for_conflicts(sycl.Usage *usage, bint write) except -1:
    check_fork()
    cdef vector[sycl.Use] uses = usage.conflicts(write)
    for i in range(uses.size()):
        wait_for_use(uses[i])
    return 0


cdef int usage_wait(void *usage) except -1:
    return wait_for_conflicts(<sycl.Usage *>usage, True)


def wait_for_fences():
    """Wait for the events in `fences`, and forget them."""
    for queue, event in list(fences.items()):
        wait_for_event(event)
        if fences.get(queue) is event:
            del fences[queue]


cdef int wait_for_host(Allocation allocation, bint write) except -1:
    if fences:
        wait_for_fences()
    wait_for_conflicts(usage_of(allocation), write)
    return after_wait()


cdef int open_to_host(USMView view, bint write) except -1:
    """A discrete GPU's driver brings back a whole shared allocation when the host faults on it.

    A system call does not fault, and fails with EFAULT; so one byte is read first.
    """
    cdef volatile char *first = view.data
    cdef volatile char byte
    wait_for_host(view.allocation, write)
    if view.allocation.kind == USM_SHARED and view.nbytes:
        with nogil:
            byte = first[0]  # no-cython-lint
    return 0


cdef int wait_for_event(SyclEvent event) except -1:
    cdef sycl.event *handle = native_event(event)
    finish(new sycl.Wait(handle[0], event.foreign or handle.get_backend() == sycl.backend.opencl))
    with nogil:
        handle.wait_and_throw()
    return after_wait()


cdef int wait_for_queue(SyclQueue queue) except -1:
    check_fork()
    cdef sycl.QueueState *state = state_of(queue)
    cdef uint64_t submitted = state.submitted
    finish(new sycl.Wait(state))
    close_command(queue)
    state.finished_up_to(submitted)
    sycl.tidy(state)
    state.queue.throw_asynchronous()
    return after_wait()


cdef list pending_events(Allocation allocation, bint write, SyclQueue queue):
    cdef vector[sycl.event] events
    check_fork()
    cdef void *state = NULL if queue is None else queue.state
    usage_of(allocation).claim(write, <sycl.QueueState *>state, events)
    return event_list(events)


cdef int record_event(
    Allocation allocation, bint write, SyclQueue queue, SyclEvent event
) except -1:
    usage_of(allocation).record_claimed(
        write, state_of(allocation.queue if queue is None else queue), native_event(event)[0]
    )
    return release_finished_owners()


cdef int keep_alive(SyclQueue queue, SyclEvent event, object owner) except -1:
    cdef sycl.QueueState *state = state_of(queue)
    cdef sycl.Use oldest
    sycl.keep(state, native_event(event)[0], <PyObject *>owner)
    if state.kept.size() > MAX_KEPT:
        oldest = state.kept.front().first
        wait_for_use(oldest)
    return release_finished_owners()


cdef int release_finished_owners() except -1:
    cdef vector[PyObject *] owners
    if sycl.kept_count == 0 or sycl.forked:
        return 0
    sycl.take_finished_owners(owners)
    for i in range(owners.size()):
        Py_XDECREF(owners[i])
    return 0
