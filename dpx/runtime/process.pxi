# Errors, fork and exit.

cdef dict ERROR_TYPES = {
    b"build": errors.SyclProgramCompilationError,
    b"range": errors.SyclKernelInvalidRangeError,
    b"submit": errors.SyclKernelSubmitError,
    b"usm": errors.USMAllocationError,
    b"memory": errors.USMAllocationError,
}
cdef bint wait_was_interrupted = False


cdef str decode(bytes text):
    return text.decode("utf-8", "replace")


cdef void raise_sycl_error() noexcept:
    cdef sycl.Failure failure = sycl.describe_current()
    kind = ERROR_TYPES.get(<bytes>failure.kind, errors.SyclError)
    error = kind(decode(failure.message), code=failure.code)
    PyErr_SetObject(kind, error)


cdef int raise_asynchronous_errors() except -1:
    cdef vector[sycl.Failure] failures
    if sycl.asynchronous_failures.empty():
        return 0
    failures.swap(sycl.asynchronous_failures)
    messages = [decode(failures[i].message) for i in range(failures.size())]
    raise errors.SyclAsynchronousError(
        "work submitted earlier failed: " + "; ".join(dict.fromkeys(messages)),
        code=failures[0].code,
    )


cdef int check_fork() except -1:
    if sycl.forked:
        raise errors.SyclError(forked.PROBLEM)
    sycl.device_used = True
    return 0


def is_forked():
    """Return whether this process was forked from one that had used a device."""
    return sycl.forked


cdef class DriverCall:
    """Brackets a call into a driver that may still run, without the GIL, when Python exits."""

    def __enter__(self):
        check_fork()
        sycl.calls_in_flight += 1

    def __exit__(self, *error):
        sycl.calls_in_flight -= 1


def _finish_at_exit():
    """Let submitted work end, unless the user has already given up waiting for it."""
    cdef vector[sycl.QueueState *] states
    sycl.skip_teardown_if(sycl.any_queue_busy)
    if sycl.forked or wait_was_interrupted:
        return
    if isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
        return
    states = sycl.all_queues()
    for queue in [queue_from_handle(&states[i].queue) for i in range(states.size())]:
        # Only the work so far: daemon threads may keep the queue from ever being empty.
        wait_for_event(queue.submit_barrier())


sycl.translator = raise_sycl_error
sycl.watch_fork()
atexit.register(_finish_at_exit)
