# Other libraries' arrays while an extension has them open. Part of dpx._capi.
#
# Their libraries cannot see dpx's events, so work on a Guest is awaited as it is recorded.
#
# An array on the host may go through two copies. It is *packed* if its elements are unaligned or
# byte-swapped, and *staged* if the device cannot reach it. Views of the same elements that one
# thread has open share those copies, or each would write its own back over the other's results.
#
# Nothing tells where an extension's call ends, so a view with unpublished writes may have been kept
# while Python changed the array. It is *reconciled* with the array when another view of it opens.

cdef dict open_guests = {}  # every open Guest, as a key
cdef size_t hosts_opened = 0  # so far; a clock that orders views

# np.shares_memory can take exponential time. Slices of ordinary arrays need a few steps.
cdef int OVERLAP_EFFORT = 10_000

cdef str LOST_WRITES = (
    "two writable NumPy arrays overlap, and cannot share the copy that the device needs, so "
    "writes to one would be lost; pass a copy of one of them"
)


cdef bint share_elements(first, second, int effort=OVERLAP_EFFORT) except -1:
    """Whether two NumPy arrays have a byte in common; true if that is too hard to tell."""
    try:
        return np.shares_memory(first, second, max_work=effort)
    except np.exceptions.TooHardError:
        return True


cdef tuple whereabouts(array):
    """What two NumPy arrays agree on when each index names the same element in both."""
    steps = [step for step, extent in zip(array.strides, array.shape) if extent > 1]
    return address_of(array), array.dtype, array.shape, steps


cdef object differs(first, second):
    """Where two NumPy arrays of one dtype have other bits, so that a NaN equals itself."""
    bits = f"V{first.itemsize}"
    return first.view(bits) != second.view(bits)


cdef int check_context(SyclQueue own, SyclQueue queue) except -1:
    if own.context_id != queue.context_id:
        raise ValueError(
            f"the data is in a context on {own.sycl_device.name!r}, but the queue is in another, "
            f"on {queue.sycl_device.name!r}; move the array with to_device(queue)"
        )
    return 0


cdef class Guest:
    """USM of another library: what has the USM array interface, or DLPack on a device."""

    cdef object source  # what was opened
    cdef USMView usm
    cdef SyclQueue queue
    cdef char *data

    cdef int bind(self, SyclQueue queue, bint write) except -1:
        return 0 if queue is None else check_context(self.queue, queue)

    cdef int publish(self) except -1:
        """Make finished writes visible in `source`."""
        return 0

    cdef int close(self) except -1:
        del open_guests[self]
        if not runtime.usage_is_idle(self.usm.allocation.usage):  # through a wrapped part of it
            runtime.wait_for_host(self.usm.allocation, True)
        return 0


cdef Guest usm_guest(object source, USMView usm):
    cdef Guest guest = Guest.__new__(Guest)
    guest.source, guest.usm, guest.queue, guest.data = source, usm, usm.queue, usm.data
    return guest


cdef list open_hosts():
    return [guest for guest in list(open_guests) if isinstance(guest, HostGuest)]


@cython.final
cdef class GuestCopy:
    """Device memory that stands for the host's bytes from `low` to `high`."""

    cdef Array block
    cdef size_t low, start, high  # `low` is `start`, rounded down
    cdef list hosts  # the arrays that keep those bytes valid

    def __cinit__(self, size_t low, size_t high, SyclQueue queue, list hosts):
        self.start, self.hosts = low, hosts
        self.low, self.high = low - low % 16, high  # elements stay as aligned as on the host
        self.block = new_array(bytes_layout(high - self.low), queue, "device")

    cdef Array over(self, size_t address, Layout layout):
        return array_over(self.block, layout, address - self.low)

    cdef bint serves(self, SyclQueue queue, size_t low, size_t high) noexcept:
        return self.block.queue.place == queue.place and self.start <= low and high <= self.high

    cdef GuestCopy loaded(self):
        copy_span(self.over(self.start, bytes_layout(self.high - self.start)), self.start, False)
        return self

    cdef GuestCopy refreshed(self, size_t address, Layout layout):
        """Take an array's values from the host, unless there may be newer ones here."""
        cdef HostGuest guest
        if not any([guest.unpublished for guest in open_hosts() if guest.stage is self]):
            copy_span(self.over(address, layout), address, False)
        return self


@cython.final
cdef class HostGuest(Guest):
    """An array on the host. It has no queue and no pointer until it is bound."""

    cdef object original  # a NumPy array in the memory of `source`
    cdef object packed  # None, or a copy of all of `original`
    cdef object host  # this view's elements: `original`, or all or part of `packed`
    cdef Layout layout  # of `host`
    cdef GuestCopy stage  # None where the device reaches `host`; otherwise `usm` lies in it
    cdef bint unpublished  # a copy may have been written since it was last written back
    cdef object before  # while unpublished, a `snapshot` from before those writes
    cdef size_t opened_at, written_at  # by `hosts_opened`
    cdef unsigned long thread
    cdef size_t low, high  # the bounds of `original`; both 0 until they are needed

    cdef int bind(self, SyclQueue queue, bint write) except -1:
        if self.queue is None:
            queue = runtime.get_device_cached_queue(queue)
            self.place(queue, None if reaches_host(queue) else self.fresh_stage(queue))
        elif queue is not None and not self.usable_on(queue):
            raise ValueError(
                f"this NumPy array was first used on {self.queue.sycl_device.name!r}, and a queue "
                "of another context cannot reach it there; take the queue from common_queue, or "
                "bind the array to the right one, before asking for its queue or its pointer"
            )
        if write and not self.unpublished and not (self.stage is None and self.packed is None):
            self.check_other_writers()
            self.before, self.written_at = self.snapshot(), hosts_opened
            self.unpublished = True
        return 0

    cdef bint usable_on(self, SyclQueue queue) except -1:
        if self.stage is None:
            return queue.system_allocations
        return queue.context_id == self.queue.context_id

    cdef int place(self, SyclQueue queue, GuestCopy stage) except -1:
        cdef size_t address = address_of(self.host)
        if stage is not None:
            self.usm = stage.over(address, self.layout)
            address = <size_t>self.usm.data
        self.queue, self.stage, self.data = queue, stage, <char *>address
        return 0

    cdef int find_bounds(self) except -1:
        if not self.high and self.original.size:
            self.low, self.high = byte_bounds(self.original)
        return 0

    cdef list neighbours(self):
        """This thread's other open views that have elements in common with this one."""
        cdef HostGuest other
        cdef list found = []
        self.find_bounds()
        for other in open_hosts():
            if other is not self and other.thread == self.thread:
                other.find_bounds()
                if other.low < self.high and self.low < other.high:
                    if share_elements(other.original, self.original):
                        found.append(other)
        return found

    cdef GuestCopy fresh_stage(self, SyclQueue queue):
        """A stage that holds this view's values, and is that of its neighbours and theirs too."""
        cdef HostGuest member, other
        cdef size_t address = address_of(self.host)
        cdef size_t low = address + self.layout.low, high = address + self.layout.high
        cdef list group = [self]
        for member in group:
            for other in member.neighbours():
                if other.packed is not self.packed or other in group:
                    continue
                if other.stage is not None and other.stage.serves(queue, low, high):
                    return other.stage.refreshed(address, self.layout)
                group.append(other)
        for member in group[1:]:
            start, end = byte_bounds(member.host)
            low, high = min(low, start), max(high, end)
        return GuestCopy(low, high, queue, [member.host for member in group]).loaded()

    cdef object fresh_packed(self):
        """A packed copy that holds this view's values, shared with other views of the array."""
        cdef HostGuest other
        twins = [
            other
            for other in self.neighbours()
            if other.packed is not None
            and whereabouts(other.original) == whereabouts(self.original)
        ]
        if not twins:
            return np.array(self.original, dtype=element_type(self.original))
        packed = (<HostGuest>twins[0]).packed
        if not any([other.unpublished for other in twins]):
            np.copyto(packed, self.original)
        return packed

    cdef int check_other_writers(self) except -1:
        """Refuse a rival, unless this view was opened later and so may belong to another call."""
        cdef HostGuest other
        for other in self.neighbours():
            if other.unpublished and self.opened_at <= other.written_at and not self.shares(other):
                if share_elements(other.original, self.original, 1000 * OVERLAP_EFFORT):
                    raise ValueError(LOST_WRITES)
        return 0

    cdef bint shares(self, HostGuest other) noexcept:
        return other.stage is self.stage and other.packed is self.packed

    cdef object copied_values(self):
        """A new array with what the copies hold for the elements of `original`."""
        if self.packed is None:
            return download(self.usm)
        if self.stage is not None:
            np.copyto(self.host, download(self.usm))
        return self.packed.copy()

    cdef object snapshot(self):
        """The same, which is seldom read, and so stays on the device if there is room."""
        cdef Py_ssize_t low = self.layout.low, nbytes = self.layout.high - low
        cdef Array kept
        if self.packed is not None:
            return self.copied_values()
        try:
            kept = new_array(self.layout, self.queue, "device")
        except MemoryError:
            return self.copied_values()
        runtime.copy_bytes(
            self.queue, kept.data + low, kept.allocation, self.data + low, self.usm.allocation,
            nbytes, None,
        ).wait()
        return kept

    cdef bint merge(self) except -1:
        """Write back what the host has not changed itself. Return whether that loses a write."""
        runtime.wait_for_queue(self.queue)
        values = self.copied_values()
        held = self.original.astype(values.dtype)
        before = download(self.before) if isinstance(self.before, Array) else self.before
        changed, written = differs(held, before), differs(values, before)
        np.copyto(self.original, values, where=written & ~changed)
        return (written & changed & differs(values, held)).any()

    cdef bint reconcile_neighbours(self) except -1:
        """Make the array and its copies with unpublished writes agree. Return as `merge` does."""
        cdef HostGuest other, near
        cdef list writers = [other for other in open_hosts() if other.unpublished]
        cdef list found = []
        cdef bint is_lost = False
        for near in self.neighbours() if writers else ():
            for other in writers:
                same_stage = other.stage is not None and other.stage is near.stage
                same_packed = other.packed is not None and other.packed is near.packed
                if (same_stage or same_packed) and other not in found:
                    found.append(other)
        for other in found:
            is_lost |= other.merge() and not self.shares(other)
        for other in found:
            if other.packed is not None:
                np.copyto(other.packed, other.original)
            if other.stage is not None:
                other.stage.loaded()
            other.before = other.original.astype(other.before.dtype)
        return is_lost

    cdef int publish(self) except -1:
        if self.stage is not None and self.usm.is_contiguous():
            copy_span(self.usm, address_of(self.host), True)
        elif self.stage is not None:
            np.copyto(self.host, download(self.usm))  # what lies between the elements is not ours
        if self.packed is not None:
            np.copyto(self.original, self.packed)
        self.unpublished, self.before = False, None
        if self.reconcile_neighbours():
            raise ValueError(LOST_WRITES)
        return 0

    cdef int close(self) except -1:
        del open_guests[self]
        if self.unpublished:
            runtime.wait_for_queue(self.queue)
            self.publish()
        return 0

    cdef HostGuest part(self, Py_ssize_t offset, Layout layout, bint write):
        """A guest for elements that begin `offset` bytes from this one's first."""
        cdef HostGuest part = HostGuest.__new__(HostGuest)
        cdef size_t address = address_of(self.host) + offset
        part.thread, part.layout, part.packed = self.thread, layout, self.packed
        part.opened_at = self.opened_at
        part.source = part.original = part.host = host_view(self.host, address, layout, not write)
        if self.packed is not None:
            # What Python wrote to a view of the copy would never reach the array.
            part.source = host_view(self.host, address, layout, True)
            part.original = self.original
        if self.queue is not None:
            part.place(self.queue, self.stage)
        return part


cdef HostGuest host_guest(object source, object original):
    global hosts_opened
    cdef HostGuest guest = HostGuest.__new__(HostGuest)
    hosts_opened += 1
    guest.opened_at = hosts_opened
    guest.source, guest.thread = source, PyThread_get_thread_ident()
    guest.original = guest.host = np.asarray(unmasked(original))
    guest.reconcile_neighbours()  # where both wrote, Python came later
    guest.layout = element_layout(guest.original)
    if guest.layout is None:
        guest.packed = guest.host = guest.fresh_packed()
        guest.layout = element_layout(guest.packed)
    return guest


cdef bint holds(USMView usm, char *low, char *high) noexcept:
    cdef Allocation block = usm.allocation
    return block is not None and block.data <= low and high <= block.data + block.nbytes


cdef object keeper_of(object owner, char *low, char *high):
    """What really holds the memory from `low` to `high`, which an extension says is `owner`'s.

    That differs if the owner is open as a Guest, whose pointer may lead into a copy.
    """
    cdef Guest guest
    cdef list keepers = [owner]
    for guest in list(open_guests):
        if guest.source is owner and guest.usm is not None and holds(guest.usm, low, high):
            return guest.usm
        if guest.source is owner and isinstance(guest, HostGuest):
            keepers.append((<HostGuest>guest).host)
    return owner if len(keepers) == 1 else keepers
