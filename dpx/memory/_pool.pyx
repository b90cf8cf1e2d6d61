"""The memory pool: dropped blocks are kept, by size class, for the next request.

A block keeps its usage record in the pool, so the queue that last used it can take it again at
once: the new work is ordered after the old. Any other queue has to wait until the block is idle.
The GIL guards the pool, which is consistent whenever a call that releases the GIL is made.
"""

cimport cython
from cython.operator cimport dereference, preincrement
from libc.stdint cimport uint64_t, uintptr_t
from libc.stdlib cimport free, malloc
from libcpp.deque cimport deque
from libcpp.unordered_map cimport unordered_map

from dpx.runtime cimport (
    USM_HOST,
    Allocation,
    SyclQueue,
    check_fork,
    release_finished_owners,
    usage_delete,
    usage_is_idle,
    usage_is_only_on,
    usage_new,
    usage_wait,
    usm_allocate,
    usm_free,
    usm_kind_name,
)

import collections
import gc
import operator

from dpx.runtime.errors import USMAllocationError

cdef extern from *:
    int count_leading_zeros "__builtin_clzl"(size_t)

cdef enum:
    ALIGNMENT = 128  # that of OpenCL's widest type
    STEPS = 8  # size classes in each doubling, so at most an eighth is wasted
    CLASSES = 64 * STEPS
    SEARCH = 4  # blocks looked at from each end of a bin
    CPU_SHARE = 8  # by default the pool keeps at most so small a part of a device's memory
    GPU_SHARE = 4

cdef size_t ALWAYS_WORTH_KEEPING = 64 << 20

cdef struct Block:
    char *data
    size_t nbytes
    size_t bin
    void *place
    void *usage
    void *arena
    uint64_t dropped_at

ctypedef Block *BlockPointer
ctypedef deque[BlockPointer] Bin  # from its oldest block to its newest

PoolInfo = collections.namedtuple("PoolInfo", ["used_bytes", "cached_bytes", "cached_blocks"])

cdef dict arenas = {}  # by device and kind
cdef dict arenas_by_place = {}  # the same ones, by a key that is quick to look up
cdef Arena last_arena = None
cdef void *last_place = NULL
cdef object chosen_limit = None
cdef uint64_t clock = 0


cdef inline size_t bin_for(SyclQueue queue, size_t nbytes, size_t *rounded) noexcept:
    """Number the blocks that can stand in for each other: those of one context and size class."""
    cdef size_t last = max(nbytes, <size_t>ALIGNMENT) - 1
    cdef int shift = 60 - count_leading_zeros(last)
    rounded[0] = ((last >> shift) + 1) << shift
    return <size_t>queue.place * CLASSES + shift * STEPS + (last >> shift) - STEPS


@cython.final
@cython.internal
@cython.auto_pickle(False)
cdef class Arena:
    """The blocks of one USM kind on one device, in all its contexts. An arena is never freed."""

    cdef int kind
    cdef unordered_map[size_t, Bin] bins
    cdef size_t used, peak, cached, blocks, limit, default_limit, capacity

    cdef Block *remove(self, size_t bin, size_t position) noexcept:
        cdef Bin *blocks = &self.bins[bin]
        cdef Block *block = blocks[0][position]
        if position + 1 == blocks.size():
            blocks.pop_back()
        else:
            blocks.erase(blocks.begin() + position)
        self.cached -= block.nbytes
        self.blocks -= 1
        return block

    cdef Block *take(self, size_t bin, SyclQueue queue, bint must_be_idle) noexcept:
        cdef Bin *blocks = &self.bins[bin]
        cdef size_t i, count = blocks.size()
        cdef size_t reach = min(count, <size_t>SEARCH)
        if queue.in_order and not must_be_idle:
            for i in range(reach):
                if usage_is_only_on(blocks[0][count - 1 - i].usage, queue.state):
                    return self.remove(bin, count - 1 - i)
        for i in range(reach):
            if usage_is_idle(blocks[0][i].usage):
                return self.remove(bin, i)
        # Reuse makes new work wait for old, so an out-of-order queue gets a few blocks first.
        if not must_be_idle and count >= SEARCH:
            for i in range(reach):
                if usage_is_only_on(blocks[0][i].usage, queue.state):
                    return self.remove(bin, i)
        return NULL

    cdef Block *take_oldest(self, bint must_be_idle) noexcept:
        cdef Block *oldest = NULL
        cdef Block *block
        cdef unordered_map[size_t, Bin].iterator at = self.bins.begin()
        while at != self.bins.end():
            if dereference(at).second.empty():
                at = self.bins.erase(at)
                continue
            block = dereference(at).second.front()
            if oldest == NULL or block.dropped_at < oldest.dropped_at:
                if not must_be_idle or usage_is_idle(block.usage):
                    oldest = block
            preincrement(at)
        if oldest == NULL:
            return NULL
        return self.remove(oldest.bin, 0)

    cdef void put(self, Block *block) noexcept:
        global clock
        clock += 1
        block.dropped_at = clock
        self.bins[block.bin].push_back(block)
        self.cached += block.nbytes
        self.blocks += 1

    cdef void destroy(self, Block *block) noexcept:
        usm_free(block.place, block.data)
        usage_delete(block.usage)
        free(block)

    cdef void trim_idle(self, size_t target) noexcept:
        cdef Block *block
        # Other threads drop blocks while one is freed, so the loops here and below are counted.
        for _ in range(self.blocks):
            block = self.take_oldest(True) if self.cached > target else <Block *>NULL
            if block == NULL:
                return
            self.destroy(block)

    cdef int wait_for(self, Block *block) except -1:
        """Wait for the work on a block that was taken out; put it back if that raises."""
        try:
            return usage_wait(block.usage)
        except BaseException:
            self.put(block)
            raise

    cdef int trim(self, size_t target) except -1:
        """Free blocks, waiting for their work if need be, until at most `target` bytes are kept."""
        cdef Block *block
        self.trim_idle(target)
        for _ in range(self.blocks):
            if self.cached <= target:
                break
            block = self.take_oldest(False)
            self.wait_for(block)
            self.destroy(block)
        return 0

    cdef Block *create(self, SyclQueue queue, size_t nbytes) except NULL:
        cdef size_t rounded
        cdef size_t bin = bin_for(queue, nbytes, &rounded)
        cdef void *data = NULL
        cdef Block *block
        if nbytes <= self.capacity:
            # Sizes that never come again must not pile up, so what is kept follows the peak.
            self.trim(min(self.limit, max(2 * self.peak, ALWAYS_WORTH_KEEPING)))
            data = usm_allocate(queue, rounded, ALIGNMENT, self.kind)
            if data == NULL:
                gc.collect()
                release_pool()
                data = usm_allocate(queue, rounded, ALIGNMENT, self.kind)
            if data == NULL and nbytes:
                # The exact size may still fit. Such a block is filed under the class below.
                data = usm_allocate(queue, nbytes, ALIGNMENT, self.kind)
                bin, rounded = bin - (nbytes < rounded), nbytes
        if data == NULL:
            device = queue.sycl_device
            if device.is_cpu and nbytes <= self.capacity:
                # The process has less than the device, and NumPy and Python live on it too.
                self.default_limit = min(self.default_limit, (self.used + nbytes) // CPU_SHARE)
                self.limit = self.default_limit if chosen_limit is None else chosen_limit
            raise USMAllocationError(
                f"cannot allocate {nbytes:,} bytes of {usm_kind_name(self.kind)} memory on "
                f"{device.name}, where dpx holds {self.used:,}. The device has "
                f"{device.global_mem_size:,} and allows {device.max_mem_alloc_size:,} in one piece"
            )
        block = <Block *>malloc(sizeof(Block))
        if block == NULL:
            usm_free(queue.place, data)
            raise MemoryError()
        block[0] = Block(<char *>data, rounded, bin, queue.place, usage_new(), <void *>self, 0)
        return block


cdef Arena arena_for(SyclQueue queue, int kind):
    global last_arena, last_place
    cdef Arena arena = last_arena
    if arena is not None and last_place == queue.place and arena.kind == kind:
        return arena
    key = <size_t>queue.place, kind
    arena = arenas_by_place.get(key)
    if arena is None:
        device = queue.sycl_device
        if device.is_cpu:  # its sub-devices share its memory
            device = device.get_unpartitioned_parent_device()
        arena = Arena.__new__(Arena)
        arena.kind = kind
        # Some drivers grant more shared memory than there is, and hang when it is touched.
        # An Intel GPU's kernels cannot address past its largest allocation.
        most = device.max_mem_alloc_size if device.is_gpu else device.global_mem_size
        arena.capacity = 1 << 56 if kind == USM_HOST else most
        arena.default_limit = device.global_mem_size // (CPU_SHARE if device.is_cpu else GPU_SHARE)
        arena.limit = arena.default_limit if chosen_limit is None else chosen_limit
        arena = arenas_by_place[key] = arenas.setdefault((device, kind), arena)
    last_arena, last_place = arena, queue.place
    return arena


cdef void give_back(void *dropped) noexcept:
    cdef Block *block = <Block *>dropped
    cdef Arena arena = <Arena>block.arena
    arena.used -= block.nbytes
    arena.put(block)
    if arena.cached > arena.limit:
        arena.trim_idle(arena.limit)


cdef Allocation lease(SyclQueue queue, size_t nbytes, int kind, bint must_be_idle):
    cdef size_t rounded, bin
    cdef Block *block = NULL
    check_fork()
    cdef Arena arena = arena_for(queue, kind)
    cdef Allocation allocation = Allocation.__new__(Allocation)
    if nbytes <= arena.capacity:
        bin = bin_for(queue, nbytes, &rounded)
        block = arena.take(bin, queue, must_be_idle)
    if block == NULL:
        block = arena.create(queue, nbytes)
    arena.used += block.nbytes
    arena.peak = max(arena.peak, arena.used)
    allocation.data = block.data
    allocation.nbytes = nbytes
    allocation.kind = kind
    allocation.queue = queue
    allocation.usage = block.usage
    allocation.block = block
    allocation.release = give_back
    return allocation


cdef Allocation allocate(SyclQueue queue, size_t nbytes, int kind):
    return lease(queue, nbytes, kind, False)


cdef Allocation allocate_idle(SyclQueue queue, size_t nbytes, int kind, size_t alignment):
    if alignment & (alignment - 1):
        raise ValueError(f"alignment must be 0 or a power of two, got {alignment}")
    if alignment <= ALIGNMENT or nbytes + alignment < nbytes:
        return lease(queue, nbytes, kind, True)
    cdef Allocation allocation = lease(queue, nbytes + alignment, kind, True)
    allocation.data += (alignment - <uintptr_t>allocation.data % alignment) % alignment
    allocation.nbytes = nbytes
    return allocation


def pool_info():
    """Return the pool's `used_bytes`, `cached_bytes` and `cached_blocks`, over all devices."""
    cdef Arena arena
    used = cached = blocks = 0
    for arena in list(arenas.values()):
        used, cached, blocks = used + arena.used, cached + arena.cached, blocks + arena.blocks
    return PoolInfo(used, cached, blocks)


def release_pool():
    """Give every cached block back to its driver, after the work that still uses it."""
    cdef Arena arena
    release_finished_owners()
    for arena in list(arenas.values()):
        arena.trim(0)
        arena.peak = arena.used


def set_pool_limit(nbytes):
    """Set how many bytes may be cached for each device and USM kind, and return the old setting.

    None, the default, is an eighth of a CPU device's memory and a quarter of any other's.
    """
    global chosen_limit
    cdef Arena arena
    if nbytes is not None:
        nbytes = operator.index(nbytes)
        if not 0 <= nbytes < 2**63:
            raise ValueError(f"the limit must be None or from 0 to 2**63 - 1, got {nbytes}")
    previous, chosen_limit = chosen_limit, nbytes
    for arena in list(arenas.values()):
        arena.limit = arena.default_limit if nbytes is None else nbytes
        arena.trim(arena.limit)
    return previous
