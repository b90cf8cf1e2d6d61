cimport cython


@cython.final
cdef class CacheEntry:
    cdef object value
    cdef size_t last_used
    cdef size_t nbytes  # without its large parts
    cdef list parts  # the id and the size of each; one that entries share counts once


cdef class Cache:
    cdef dict entries
    cdef Py_ssize_t limit
    cdef object __weakref__

    cdef list items(self)
    cpdef object get(self, object key)
    cpdef object put(self, object key, object value)
