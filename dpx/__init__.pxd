# `cimport dpx`: the C API of dpx/capi.h, which documents each call. Failures raise by themselves.
# Call `dpx.import_dpx()` at module level, and compile with the flags of `python -m dpx --includes`.

from cpython.object cimport PyObject, PyTypeObject

from dpx._capi_types cimport *  # no-cython-lint


cdef extern from "dpx/capi.h":
    int import_dpx() except -1

    # For typed arguments and variables. Their fields and methods are not visible from here.
    ctypedef class dpx.SyclPlatform [object PyObject, check_size ignore]:
        pass
    ctypedef class dpx.SyclDevice [object PyObject, check_size ignore]:
        pass
    ctypedef class dpx.SyclContext [object PyObject, check_size ignore]:
        pass
    ctypedef class dpx.SyclQueue [object PyObject, check_size ignore]:
        pass
    ctypedef class dpx.SyclEvent [object PyObject, check_size ignore]:
        pass

    PyTypeObject *dpx_get_type(int cls) except NULL
    int dpx_convert(object obj, int cls, PyObject **result) except -1

    DpxSyclQueueRef get_queue_ref(object queue) except NULL
    DpxSyclDeviceRef get_device_ref(object device) except NULL
    DpxSyclContextRef get_context_ref(object context) except NULL
    DpxSyclEventRef get_event_ref(object event) except NULL
    DpxSyclKernelRef get_kernel_ref(object kernel) except NULL
    void *get_usm_pointer(object obj) except? NULL

    object dpx_queue_from_ref(DpxSyclQueueRef ref)
    object dpx_device_from_ref(DpxSyclDeviceRef ref)
    object dpx_context_from_ref(DpxSyclContextRef ref)
    object dpx_event_from_ref(DpxSyclEventRef ref)
    object dpx_kernel_from_ref(DpxSyclKernelRef ref)
    int dpx_set_sycl_error(DpxSyclExceptionRef error) except -1

    list dpx_get_platforms()
    list dpx_get_devices(object platform)
    object dpx_select_device(const char *filter)
    object dpx_device_queue(object device)

    object dpx_default_queue()
    int dpx_wait(object obj) except -1
    object dpx_memcpy(
        object queue, void *dest, const void *source, Py_ssize_t nbytes, object depends
    )

    object dpx_memory_new(object queue, Py_ssize_t nbytes, int usm_kind)
    object dpx_memory_from_pointer(object queue, void *data, Py_ssize_t nbytes, object owner)
    object dpx_memory_from_const_pointer(
        object queue, const void *data, Py_ssize_t nbytes, object owner
    )
    object dpx_array_new(object queue, int typenum, int ndim, const Py_ssize_t *shape, int usm_kind)
    object dpx_array_from_pointer(
        object queue, void *data, int typenum, int ndim, const Py_ssize_t *shape,
        const Py_ssize_t *strides, int access, object owner
    )

    bint dpx_view_check(object obj, int typenum) except -1
    int dpx_view_open(object obj, int typenum, int access, DpxView *view) except -1
    bint dpx_view_try(object obj, int typenum, int access, DpxView *view) except -1
    int dpx_view_part(
        const DpxView *whole, Py_ssize_t offset, int ndim, const Py_ssize_t *shape,
        const Py_ssize_t *strides, int access, DpxView *part
    ) except -1
    int dpx_view_overlap(const DpxView *first, const DpxView *second) except -1
    object dpx_common_queue(DpxView **views, Py_ssize_t count)
    int dpx_view_bind(DpxView *view, object queue) except -1
    int dpx_view_close(DpxView *view) except -1

    list dpx_pending_events(object queue, object operand, int access)
    int dpx_record_event(object queue, object event, object operand, int access) except -1
    int dpx_keep_alive(object queue, object event, object owner) except -1

    object dpx_program_from_source(object queue, const char *source, const char *options)
    object dpx_program_from_spirv(
        object queue, const void *module, Py_ssize_t nbytes, const char *options
    )
    object dpx_program_get_kernel(object program, const char *name)
    object dpx_launch(
        object queue, object kernel, const DpxKernelArg *args, Py_ssize_t nargs, int ndim,
        const Py_ssize_t *global_range, const Py_ssize_t *local_range, object depends
    )
