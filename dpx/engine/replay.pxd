from libcpp.vector cimport vector

from dpx.runtime cimport SyclQueue


cdef struct Argument:
    int source  # where its bytes come from: POINTER, WRITTEN, CONSTANT, COMPUTED or REGISTER
    size_t slot
    Py_ssize_t offset
    size_t size


cdef struct Step:
    size_t first  # its arguments are arguments[first : first + count]
    size_t count
    size_t groups[3]
    size_t group_size[3]
    size_t effort
    bint avoids_host_usm  # for what it writes


cdef class Replay:
    cdef readonly tuple written
    cdef public object rebuild  # for its owner: from the list of results to what a call returns
    cdef size_t inputs
    cdef size_t first_temporary
    cdef vector[size_t] allocations
    cdef vector[Step] steps
    cdef vector[Argument] arguments
    cdef list actions  # for each step its kernel, Check, Callout, Instruction or Raise
    cdef size_t registers  # none unless it has a loop
    cdef bint has_graphs
    cdef list statuses  # the slot and offset of each cell that stops a loop
    cdef list labels  # for each step its bytes and its origin, which dpx.profile shows
    cdef list results
    cdef bytes constants
    cdef object packer
    cdef list last_scalars
    cdef bytes last_packed

    cdef bytes packed(self, list scalars)
    cdef int submit(self, list slots, list scalars, bytes packed, SyclQueue queue) except -1
    cpdef list run(self, list arrays, list scalars, SyclQueue queue, int kind, tuple kinds=*)


cpdef tuple aliases(list arrays, tuple written)
cpdef int result_kind(list arrays) except -1
