cimport cython


@cython.final
cdef class Guard:
    cdef int how, test
    cdef Py_ssize_t holder
    cdef object key, expected


cdef bint holds(list guards, list values, list numbers) except -1
