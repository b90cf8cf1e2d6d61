# The constants and plain types of the C API; include/dpx/types.h explains them.

from cpython.object cimport PyObject


cdef extern from "dpx/types.h":
    ctypedef struct DpxOpaqueSyclQueue "struct DpxOpaqueSyclQueue"
    ctypedef struct DpxOpaqueSyclDevice "struct DpxOpaqueSyclDevice"
    ctypedef struct DpxOpaqueSyclContext "struct DpxOpaqueSyclContext"
    ctypedef struct DpxOpaqueSyclEvent "struct DpxOpaqueSyclEvent"
    ctypedef struct DpxOpaqueSyclKernel "struct DpxOpaqueSyclKernel"
    ctypedef struct DpxOpaqueSyclException "struct DpxOpaqueSyclException"
    ctypedef DpxOpaqueSyclQueue *DpxSyclQueueRef
    ctypedef DpxOpaqueSyclDevice *DpxSyclDeviceRef
    ctypedef DpxOpaqueSyclContext *DpxSyclContextRef
    ctypedef DpxOpaqueSyclEvent *DpxSyclEventRef
    ctypedef DpxOpaqueSyclKernel *DpxSyclKernelRef
    ctypedef DpxOpaqueSyclException *DpxSyclExceptionRef

    enum:
        DPX_API_MAJOR, DPX_API_MINOR, DPX_MAX_NDIM
    enum:
        DPX_CLASS_QUEUE, DPX_CLASS_DEVICE, DPX_CLASS_CONTEXT, DPX_CLASS_EVENT, DPX_CLASS_KERNEL
        DPX_CLASS_PLATFORM, DPX_CLASS_MEMORY, DPX_CLASS_MEMORY_HOST, DPX_CLASS_MEMORY_DEVICE
        DPX_CLASS_MEMORY_SHARED, DPX_CLASS_ARRAY
    enum:
        DPX_USM_HOST, DPX_USM_DEVICE, DPX_USM_SHARED
    enum:
        DPX_READ, DPX_WRITE
    enum:
        DPX_MEMORY_BYTES, DPX_ANY_DTYPE, DPX_BOOL
        DPX_INT8, DPX_INT16, DPX_INT32, DPX_INT64, DPX_UINT8, DPX_UINT16, DPX_UINT32, DPX_UINT64
        DPX_FLOAT16, DPX_FLOAT32, DPX_FLOAT64, DPX_COMPLEX64, DPX_COMPLEX128
    enum:
        DPX_C_CONTIGUOUS, DPX_F_CONTIGUOUS, DPX_WRITABLE, DPX_HOST_ARRAY
    enum:
        DPX_DISJOINT, DPX_OVERLAPPING, DPX_IDENTICAL
    enum:
        DPX_ARG_VIEW, DPX_ARG_VALUE, DPX_ARG_LOCAL, DPX_ARG_POINTER

    ctypedef struct DpxView:
        void *data
        PyObject *object
        PyObject *queue
        PyObject *handle
        Py_ssize_t size
        Py_ssize_t itemsize
        int typenum
        int ndim
        int flags
        int access
        Py_ssize_t shape[64]
        Py_ssize_t strides[64]

    ctypedef struct DpxKernelArg:
        int kind
        const void *value
        Py_ssize_t size
