# distutils: language = c++
# `cimport dpx.sycl`: SYCL's classes, and the casts between them and the C API's references.

from dpx._capi_types cimport DpxSyclContextRef, DpxSyclDeviceRef, DpxSyclEventRef, DpxSyclQueueRef


cdef extern from "sycl/sycl.hpp" namespace "sycl" nogil:
    cppclass queue:
        void wait() except +

    cppclass event:
        void wait() except +

    cppclass device:
        pass

    cppclass context:
        pass

    cppclass kernel:
        pass


cdef extern from * nogil:
    queue *unwrap_queue "reinterpret_cast<sycl::queue *>"(DpxSyclQueueRef)
    event *unwrap_event "reinterpret_cast<sycl::event *>"(DpxSyclEventRef)
    device *unwrap_device "reinterpret_cast<sycl::device *>"(DpxSyclDeviceRef)
    context *unwrap_context "reinterpret_cast<sycl::context *>"(DpxSyclContextRef)

    DpxSyclQueueRef wrap_queue "(DpxSyclQueueRef)"(const queue *)
    DpxSyclEventRef wrap_event "(DpxSyclEventRef)"(const event *)
    DpxSyclDeviceRef wrap_device "(DpxSyclDeviceRef)"(const device *)
    DpxSyclContextRef wrap_context "(DpxSyclContextRef)"(const context *)
