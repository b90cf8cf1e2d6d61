/* The constants and plain types of dpx's C API. Include dpx/capi.h, not this file.
 *
 * Within a major version nothing here changes value or layout; a minor version only adds.
 */
#ifndef DPX_TYPES_H
#define DPX_TYPES_H

#include <Python.h>

#define DPX_API_MAJOR 1
#define DPX_API_MINOR 1

/* Pointers to a sycl::queue, sycl::device and so on. C++ reaches them by reinterpret_cast. */
typedef struct DpxOpaqueSyclQueue *DpxSyclQueueRef;
typedef struct DpxOpaqueSyclDevice *DpxSyclDeviceRef;
typedef struct DpxOpaqueSyclContext *DpxSyclContextRef;
typedef struct DpxOpaqueSyclEvent *DpxSyclEventRef;
typedef struct DpxOpaqueSyclKernel *DpxSyclKernelRef;
typedef struct DpxOpaqueSyclException *DpxSyclExceptionRef;

/* dpx's Python classes. */
enum {
    DPX_CLASS_QUEUE = 0,
    DPX_CLASS_DEVICE = 1,
    DPX_CLASS_CONTEXT = 2,
    DPX_CLASS_EVENT = 3,
    DPX_CLASS_KERNEL = 4,
    DPX_CLASS_PLATFORM = 5,
    DPX_CLASS_MEMORY = 6, /* the base of the next three */
    DPX_CLASS_MEMORY_HOST = 7,
    DPX_CLASS_MEMORY_DEVICE = 8,
    DPX_CLASS_MEMORY_SHARED = 9,
    DPX_CLASS_ARRAY = 10
};

/* Kinds of USM memory, numbered as sycl::usm::alloc. */
enum { DPX_USM_HOST = 0, DPX_USM_DEVICE = 1, DPX_USM_SHARED = 2 };

/* What a piece of work does to an operand. DPX_WRITE covers reading too. */
enum { DPX_READ = 0, DPX_WRITE = 1 };

/* Element types, numbered as NumPy's `dtype.num`. The first two are for dpx_view_open alone. */
enum {
    DPX_MEMORY_BYTES = -2, /* a memory object, not an array, seen as DPX_UINT8 */
    DPX_ANY_DTYPE = -1,
    DPX_BOOL = 0,
    DPX_INT8 = 1,
    DPX_UINT8 = 2,
    DPX_INT16 = 3,
    DPX_UINT16 = 4,
    DPX_INT32 = 5,
    DPX_UINT32 = 6,
    DPX_INT64 = 7,
    DPX_UINT64 = 8,
    DPX_FLOAT32 = 11,
    DPX_FLOAT64 = 12,
    DPX_COMPLEX64 = 14,
    DPX_COMPLEX128 = 15,
    DPX_FLOAT16 = 23
};

/* Bits of DpxView.flags. */
enum {
    DPX_C_CONTIGUOUS = 1,
    DPX_F_CONTIGUOUS = 2,
    DPX_WRITABLE = 4,
    DPX_HOST_ARRAY = 8 /* on the host, as NumPy's: `data` and `queue` are NULL until it is bound */
};

#define DPX_MAX_NDIM 64

/* An open array or memory object. dpx fills it in; treat every field as read-only. */
typedef struct DpxView {
    void *data;       /* the first element, for the device: any offset is already applied */
    PyObject *object; /* what was opened; borrowed until the view is closed */
    PyObject *queue;  /* the dpx.SyclQueue that `data` belongs to; borrowed likewise */
    PyObject *handle; /* the operand to name in the ordering calls; borrowed likewise */
    Py_ssize_t size;  /* in elements */
    Py_ssize_t itemsize;
    int typenum;
    int ndim;
    int flags;
    int access;
    void *reserved[4];
    Py_ssize_t shape[DPX_MAX_NDIM];
    Py_ssize_t strides[DPX_MAX_NDIM]; /* in elements; may be zero or negative */
} DpxView;

/* What dpx_view_overlap finds. */
enum {
    DPX_DISJOINT = 0,
    DPX_OVERLAPPING = 1,
    DPX_IDENTICAL = 2 /* each index names the same element in both */
};

/* Kinds of kernel arguments. */
enum {
    DPX_ARG_VIEW = 0,   /* `value` is an open DpxView, whose first element the kernel gets */
    DPX_ARG_VALUE = 1,  /* `value` points to `size` bytes, which are copied at once */
    DPX_ARG_LOCAL = 2,  /* `size` bytes of work-group local memory */
    DPX_ARG_POINTER = 3 /* `value` is USM or NULL; ordering it and keeping it valid is up to you */
};

typedef struct DpxKernelArg {
    int kind;
    const void *value;
    Py_ssize_t size;
} DpxKernelArg;

#endif
