from dpx.runtime cimport Allocation, SyclQueue


# `nbytes` (0 is fine) of USM_HOST, USM_DEVICE or USM_SHARED memory, aligned to 64 bytes or more.
# Earlier work on `queue` may still be using the block. That work is in the allocation's usage
# record, so whatever goes through the runtime's calls is ordered after it.
cdef Allocation allocate(SyclQueue queue, size_t nbytes, int kind)

# The same, but no work is using the block: for pointers handed to code that does not order
# itself. `alignment` is 0 or a power of two.
cdef Allocation allocate_idle(SyclQueue queue, size_t nbytes, int kind, size_t alignment)
