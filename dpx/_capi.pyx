"""The functions behind include/dpx/capi.h, which documents them.

This module's name, `VERSION`, and the name and signature of every `api` function are the ABI.
Within a major version they are only added to, and an addition raises DPX_API_MINOR.
"""

cimport cython
from cpython.exc cimport PyErr_Fetch, PyErr_Restore
from cpython.object cimport PyObject, PyTypeObject
from cpython.pythread cimport PyThread_get_thread_ident
from cpython.ref cimport Py_INCREF, Py_XDECREF, Py_XINCREF

cimport dpx.runtime as runtime
from dpx._capi_types cimport *  # no-cython-lint
from dpx.memory cimport (
    MemoryUSMDevice,
    MemoryUSMHost,
    MemoryUSMShared,
    _Memory,
    allocate_idle,
    as_usm_memory,
    memory_from_allocation,
)
from dpx.runtime cimport (
    Allocation,
    SyclContext,
    SyclDevice,
    SyclEvent,
    SyclKernel,
    SyclPlatform,
    SyclQueue,
    USMView,
    raise_sycl_error,
)
from dpx.engine.array cimport Array, Layout, make_array, new_array, reaches_host

import numpy as np
from numpy.lib.array_utils import byte_bounds

from dpx.engine.array import DTYPES, array_at, array_over, copy_span
from dpx.engine.host import (
    address_of,
    download,
    element_layout,
    from_interface,
    host_view,
    sign_checked,
    unmasked,
)
from dpx.program import SyclProgram, create_program_from_source, create_program_from_spirv
from dpx.runtime import (
    SYCL_VERSION,
    RawKernelArg,
    WorkGroupMemory,
    get_devices,
    get_platforms,
    usm_interface,
)
from dpx.tensor import from_dlpack, usm_ndarray


cdef extern from *:
    """
    #include <sycl/exception.hpp>
    static void throw_again(const void *error) {
        throw *static_cast<const sycl::exception *>(error);
    }
    """
    void throw_again(const void *error) except +raise_sycl_error


VERSION = (DPX_API_MAJOR, DPX_API_MINOR, SYCL_VERSION[0])

cdef dict CLASSES = {
    DPX_CLASS_QUEUE: SyclQueue,
    DPX_CLASS_DEVICE: SyclDevice,
    DPX_CLASS_CONTEXT: SyclContext,
    DPX_CLASS_EVENT: SyclEvent,
    DPX_CLASS_KERNEL: SyclKernel,
    DPX_CLASS_PLATFORM: SyclPlatform,
    DPX_CLASS_MEMORY: _Memory,
    DPX_CLASS_MEMORY_HOST: MemoryUSMHost,
    DPX_CLASS_MEMORY_DEVICE: MemoryUSMDevice,
    DPX_CLASS_MEMORY_SHARED: MemoryUSMShared,
    DPX_CLASS_ARRAY: usm_ndarray,
}
cdef dict DTYPE_OF_NUMBER = {dtype.num: dtype for dtype in DTYPES}
cdef PyTypeObject *ARRAY_TYPE = <PyTypeObject *>usm_ndarray


# Checking arguments. C callers may pass NULL, which is treated as None.

cdef inline object given(PyObject *pointer):
    return None if pointer == NULL else <object>pointer


cdef str type_name(object obj):
    cls = type(obj)
    module = cls.__module__.partition(".")[0]
    return cls.__name__ if module == "builtins" else f"{module}.{cls.__name__}"


cdef type class_of(int cls):
    if cls not in CLASSES:
        raise ValueError(f"{cls} is not one of the DPX_CLASS_* constants")
    return CLASSES[cls]


cdef object dtype_of(int typenum):
    if typenum not in DTYPE_OF_NUMBER:
        raise ValueError(f"{typenum} is not a type number such as DPX_INT64 or DPX_FLOAT32")
    return DTYPE_OF_NUMBER[typenum]


cdef SyclQueue queue_of(PyObject *pointer):
    queue = runtime.as_queue(given(pointer))
    if queue is None:
        raise TypeError(f"expected a dpx.SyclQueue, got {type_name(given(pointer))}")
    return queue


cdef SyclEvent event_of(PyObject *pointer):
    event = runtime.as_event(given(pointer))
    if event is None:
        raise TypeError(f"expected a dpx.SyclEvent, got {type_name(given(pointer))}")
    return event


cdef USMView usm_of(object obj):
    if not isinstance(obj, USMView):
        raise TypeError(f"expected a dpx array or memory object, got {type_name(obj)}")
    if (<USMView>obj).allocation is None:
        raise ValueError(f"this {type_name(obj)} was never initialised")
    return obj


cdef bint writes(int access) except -1:
    if access != DPX_READ and access != DPX_WRITE:
        raise ValueError(f"access is {access}; expected DPX_READ or DPX_WRITE")
    return access == DPX_WRITE


cdef int check_block(const void *data, Py_ssize_t nbytes) except -1:
    if nbytes < 0:
        raise ValueError(f"a size cannot be negative, got {nbytes}")
    if nbytes and data == NULL:
        raise ValueError(f"expected a pointer to {nbytes} bytes, got NULL")
    return 0


cdef object owner_of(PyObject *pointer):
    if pointer == NULL:
        raise ValueError("the owner is NULL; pass what keeps the memory valid, or Py_None")
    return <object>pointer


cdef Layout layout_of(int typenum, int ndim, const Py_ssize_t *shape, const Py_ssize_t *strides):
    if not 0 <= ndim <= DPX_MAX_NDIM:
        raise ValueError(f"an array has 0 to {DPX_MAX_NDIM} dimensions, got {ndim}")
    check_block(shape, ndim * sizeof(Py_ssize_t))
    steps = None if strides == NULL else [strides[axis] for axis in range(ndim)]
    return Layout(dtype_of(typenum), [shape[axis] for axis in range(ndim)], steps)


cdef Layout bytes_layout(Py_ssize_t nbytes):
    return Layout(DTYPE_OF_NUMBER[DPX_UINT8], (nbytes,))


# Classes and SYCL objects

cdef api PyTypeObject *dpx_impl_get_type(int cls) except NULL:
    found = class_of(cls)
    return <PyTypeObject *>found


cdef int not_a_sycl_class(int cls) except -1:
    raise ValueError(
        f"expected the class of a queue, device, context, event or kernel, "
        f"got that of {class_of(cls).__name__}"
    )


cdef api int dpx_impl_convert(PyObject *pointer, int cls, PyObject **result) except -1:
    cdef object obj = given(pointer), converted = None
    if cls == DPX_CLASS_QUEUE:
        converted = runtime.as_queue(obj)
    elif cls == DPX_CLASS_DEVICE:
        converted = runtime.as_device(obj)
    elif cls == DPX_CLASS_CONTEXT:
        converted = runtime.as_context(obj)
    elif cls == DPX_CLASS_EVENT:
        converted = runtime.as_event(obj)
    elif cls == DPX_CLASS_KERNEL:
        converted = obj if isinstance(obj, SyclKernel) else None
    else:
        not_a_sycl_class(cls)
    if converted is None:
        return 0
    Py_INCREF(converted)
    result[0] = <PyObject *>converted
    return 1


cdef api void *dpx_impl_get_ref(PyObject *pointer, int cls) except NULL:
    cdef void *handle = NULL
    obj = given(pointer)
    runtime.check_fork()
    if cls == DPX_CLASS_QUEUE and isinstance(obj, SyclQueue):
        handle = (<SyclQueue>obj).handle
        if handle:
            (<SyclQueue>obj).shared[0] = True
    elif cls == DPX_CLASS_DEVICE and isinstance(obj, SyclDevice):
        handle = (<SyclDevice>obj).handle
    elif cls == DPX_CLASS_CONTEXT and isinstance(obj, SyclContext):
        handle = (<SyclContext>obj).handle
    elif cls == DPX_CLASS_EVENT and isinstance(obj, SyclEvent):
        handle = (<SyclEvent>obj).handle
    elif cls == DPX_CLASS_KERNEL and isinstance(obj, SyclKernel):
        handle = (<SyclKernel>obj).handle
    elif DPX_CLASS_QUEUE <= cls <= DPX_CLASS_KERNEL:
        raise TypeError(f"expected a dpx.{class_of(cls).__name__}, got {type_name(obj)}")
    else:
        not_a_sycl_class(cls)
    if handle == NULL:
        raise ValueError("this kernel is launched natively, as on CUDA, so it has no sycl::kernel")
    return handle


cdef api object dpx_impl_from_ref(const void *ref, int cls):
    if ref == NULL:
        raise ValueError(f"cannot make a {class_of(cls).__name__} from a NULL reference")
    if cls == DPX_CLASS_QUEUE:
        return runtime.queue_from_handle(ref)
    if cls == DPX_CLASS_DEVICE:
        return runtime.device_from_handle(ref)
    if cls == DPX_CLASS_CONTEXT:
        return runtime.context_from_handle(ref)
    if cls == DPX_CLASS_EVENT:
        return runtime.event_from_handle(ref)
    if cls == DPX_CLASS_KERNEL:
        return runtime.kernel_from_handle(ref)
    not_a_sycl_class(cls)


cdef api int dpx_impl_set_sycl_error(const void *error) except -1:
    if error != NULL:
        throw_again(error)
    raise ValueError("expected a pointer to a sycl::exception, got NULL")


# Queues

cdef api object dpx_impl_default_queue():
    return runtime.get_device_cached_queue()


cdef api int dpx_impl_wait(PyObject *pointer) except -1:
    obj = given(pointer)
    if isinstance(obj, Guest):
        obj = (<Guest>obj).usm
        if obj is None:
            return 0  # work in the host's memory is awaited as it is recorded
    if isinstance(obj, USMView):
        return runtime.wait_for_host(usm_of(obj).allocation, True)
    if (queue := runtime.as_queue(obj)) is not None:
        return runtime.wait_for_queue(queue)
    if (event := runtime.as_event(obj)) is not None:
        return runtime.wait_for_event(event)
    raise TypeError(f"can wait for a queue, an event or an operand, not for {type_name(obj)}")


cdef api object dpx_impl_memcpy(
    PyObject *queue, void *dest, const void *source, Py_ssize_t nbytes, PyObject *depends
):
    check_block(dest, nbytes)
    check_block(source, nbytes)
    return runtime.copy_bytes(queue_of(queue), dest, None, source, None, nbytes, given(depends))


# Memory and arrays

cdef api void *dpx_impl_get_usm_pointer(PyObject *obj) except? NULL:
    return usm_of(given(obj)).data


cdef api object dpx_impl_memory_new(PyObject *target, Py_ssize_t nbytes, int usm_kind):
    if usm_kind not in (DPX_USM_HOST, DPX_USM_DEVICE, DPX_USM_SHARED):
        raise ValueError(f"{usm_kind} is not DPX_USM_HOST, DPX_USM_DEVICE or DPX_USM_SHARED")
    if nbytes < 0:
        raise ValueError(f"a size cannot be negative, got {nbytes}")
    queue = queue_of(target)
    allocation = allocate_idle(queue, nbytes, usm_kind, 0)
    return memory_from_allocation(allocation, allocation.data, nbytes, queue, False)


cdef Allocation allocation_of(char *data, Py_ssize_t nbytes, SyclQueue queue, PyObject *owner):
    """The owner's own allocation if the bytes are in it, so that work on both stays in order."""
    keeper = keeper_of(owner_of(owner), data, data + nbytes)
    if isinstance(keeper, USMView) and holds(keeper, data, data + nbytes):
        if (<USMView>keeper).queue.context_id == queue.context_id:
            return (<USMView>keeper).allocation
    return runtime.wrap_pointer(data, nbytes, queue, keeper)


cdef object wrap_memory(PyObject *target, char *data, Py_ssize_t nbytes, PyObject *owner, readonly):
    check_block(data, nbytes)
    queue = queue_of(target)
    allocation = allocation_of(data, nbytes, queue, owner)
    return memory_from_allocation(allocation, data, nbytes, queue, readonly)


cdef api object dpx_impl_memory_from_pointer(
    PyObject *target, void *data, Py_ssize_t nbytes, PyObject *owner
):
    return wrap_memory(target, <char *>data, nbytes, owner, False)


cdef api object dpx_impl_memory_from_const_pointer(
    PyObject *target, const void *data, Py_ssize_t nbytes, PyObject *owner
):
    return wrap_memory(target, <char *>data, nbytes, owner, True)


cdef api object dpx_impl_array_new(
    PyObject *queue, int typenum, int ndim, const Py_ssize_t *shape, int usm_kind
):
    layout = layout_of(typenum, ndim, shape, NULL)
    cdef USMView block = dpx_impl_memory_new(queue, layout.high, usm_kind)
    return make_array(layout, block.allocation, block.data, block.queue, False)


cdef api object dpx_impl_array_from_pointer(
    PyObject *target, void *data, int typenum, int ndim, const Py_ssize_t *shape,
    const Py_ssize_t *strides, int access, PyObject *owner
):
    layout = layout_of(typenum, ndim, shape, strides)
    check_block(data, layout.high)
    queue, readonly = queue_of(target), not writes(access)
    cdef char *low = <char *>data + layout.low
    allocation = allocation_of(low, layout.high - layout.low, queue, owner)
    block = memory_from_allocation(allocation, low, layout.high - layout.low, queue, readonly)
    return array_over(block, layout, -layout.low)


include "_capi_guests.pxi"
include "_capi_views.pxi"
include "_capi_kernels.pxi"
