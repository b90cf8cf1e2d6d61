from dpx.runtime cimport Allocation, SyclQueue, USMView


cdef class Layout:
    # An array's dtype, shape and strides. It never changes, so arrays share it.
    cdef readonly object dtype
    cdef readonly tuple shape
    cdef readonly tuple strides  # in elements
    cdef readonly Py_ssize_t size
    cdef readonly Py_ssize_t itemsize
    cdef readonly bint c_contiguous
    cdef readonly bint f_contiguous
    cdef int ndim
    cdef int typenum  # NumPy's number for the dtype
    cdef Py_ssize_t *c_shape
    cdef Py_ssize_t *c_strides
    cdef Py_ssize_t low  # the elements lie in [low, high) bytes from the first one
    cdef Py_ssize_t high
    cdef bytes key


cdef public api class Array(USMView) [object PyUSMArrayObject, type PyUSMArrayType]:
    # The storage behind dpx.tensor.usm_ndarray, which is its only subclass.
    cdef readonly Layout _layout
    cdef bint locked  # read-only by its own flag, and not because its memory is
    cdef object __weakref__


# A usm_ndarray over `data`, its first element. The caller vouches for the bounds.
cdef Array make_array(
    Layout layout, Allocation allocation, char *data, SyclQueue queue, bint readonly
)
cpdef Array new_array(Layout layout, SyclQueue queue, str usm_type)
cpdef bint reaches_host(SyclQueue queue) except -1
