from dpx.runtime cimport SyclQueue
from dpx.engine.array cimport Array
from dpx.engine.replay cimport Replay


cdef class Call:
    # The arguments of one call, split into what a plan depends on and what it is run with.
    cdef list key
    cdef readonly list arrays
    cdef readonly list scalars
    cdef readonly SyclQueue queue
    cdef int depth  # of the container being visited

    cdef int descend(self, Py_ssize_t length) except -1
    cdef int add_array(self, Array array) except -1
    cdef int add_scalar(self, object value) except -1
    cdef int add_static(self, object value) except -1
    cdef tuple finish(self)


cdef class PlanCache:
    cdef dict entries
    cdef Py_ssize_t limit

    cpdef object get(self, object key)
    cpdef object put(self, object key, object entry)
    cdef Replay find(self, tuple key, list arrays)
    cpdef Replay store(self, tuple key, list arrays, Replay replay)
