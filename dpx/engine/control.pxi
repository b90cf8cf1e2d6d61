# The host's part of a loop: registers and jumps. See dpx/compiler/loops/control.py.

# Once this many nanoseconds of work are queued, the host waits, so that Ctrl-C is answered soon.
cdef double MOST_QUEUED = 2e8

cdef enum:
    JUMP
    SET_TO_SUM
    SET_TO_NUMBER
    SET_FROM_MEMORY


@cython.final
cdef class Instruction:
    """A SetRegister or a Jump, with registers, labels and buffers as numbers."""

    cdef int kind
    cdef size_t target  # a register, or a step
    cdef size_t slot
    cdef int64_t constant  # of the sum; or else the offset of what is read
    cdef vector[pair[size_t, int64_t]] terms
    cdef double work

    def __cinit__(self, planned, registers, dict labels, dict slots, dict computed):
        value = planned.value
        if isinstance(planned, Jump):
            self.kind, self.target, self.work = JUMP, labels[planned.label], planned.work
        else:
            self.kind, self.target = SET_TO_SUM, registers[planned.register]
        if isinstance(value, Linear):
            self.constant = value.constant
            self.terms = [(registers[symbol], factor) for symbol, factor in value.terms.items()]
        elif isinstance(value, Host) and value.is_constant:
            self.constant = int(value.value)
        elif isinstance(value, Host):
            self.kind, self.constant = SET_TO_NUMBER, computed[value, int64] * SLOT_BYTES
        else:
            self.kind, self.slot, self.constant = SET_FROM_MEMORY, slots[value.buffer], value.offset

    cdef int64_t value(
        self, vector[int64_t] &registers, list slots, bytes packed, SyclQueue queue
    ) except? -1:
        cdef int64_t total = self.constant
        cdef char *data
        cdef Allocation block
        if self.kind == SET_TO_NUMBER:
            memcpy(&total, <char *>packed + self.constant, sizeof(total))
        elif self.kind == SET_FROM_MEMORY:
            block = locate(slots[self.slot], &data)
            copy_to_host(queue, &total, data + self.constant, block, sizeof(total))
        for term in self.terms:
            total += registers[term.first] * term.second
        return total


cdef inline bint needs_device(action) noexcept:
    """Tell whether the launches before an action have to be submitted first."""
    if type(action) is Instruction:
        return (<Instruction>action).kind == SET_FROM_MEMORY
    return not isinstance(action, SyclKernel)


cdef int abandon(list statuses, list slots, SyclQueue queue) except -1:
    """Have loops that may never end stop, where the host can reach their memory while they run."""
    cdef char *data
    for slot, offset in statuses if queue.sycl_device.is_cpu else ():
        locate(slots[slot], &data)
        (<int64_t *>(data + <Py_ssize_t>offset))[0] = -1
    return 0
