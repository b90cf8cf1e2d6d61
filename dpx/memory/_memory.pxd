from dpx.runtime cimport Allocation, SyclQueue, USMView


cdef public api class _Memory(USMView) [object Py_MemoryObject, type Py_MemoryType]:
    cdef object __weakref__


cdef public api class MemoryUSMShared(_Memory) [
    object PyMemoryUSMSharedObject, type PyMemoryUSMSharedType
]:
    pass


cdef public api class MemoryUSMHost(_Memory) [
    object PyMemoryUSMHostObject, type PyMemoryUSMHostType
]:
    pass


cdef public api class MemoryUSMDevice(_Memory) [
    object PyMemoryUSMDeviceObject, type PyMemoryUSMDeviceType
]:
    pass


# A memory object of the allocation's kind over `nbytes` at `data`, which lie inside it.
cdef _Memory memory_from_allocation(
    Allocation allocation, char *data, Py_ssize_t nbytes, SyclQueue queue, bint readonly
)

# A memory object over all the bytes that `obj` reaches. `obj` is a USMView, or has a
# __sycl_usm_array_interface__, which is validated first.
cpdef _Memory as_usm_memory(object obj)
