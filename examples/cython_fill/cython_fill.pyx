# distutils: language = c++
"""Fills an array by calling SYCL's C++ from Cython. There is no kernel here, so g++ compiles it."""

from libcpp.vector cimport vector

cimport dpx


cdef extern from "sycl/sycl.hpp" namespace "sycl" nogil:
    cppclass event:
        pass

    cppclass queue:
        event fill(void *data, const float &value, size_t count, vector[event] &depends) except +


dpx.import_dpx()


def fill(array, float value):
    """Start to fill a contiguous float32 array with `value`, and return the event."""
    cdef dpx.DpxView view
    cdef vector[event] depends
    cdef event done
    dpx.dpx_view_open(array, dpx.DPX_FLOAT32, dpx.DPX_WRITE, &view)
    try:
        if not view.flags & (dpx.DPX_C_CONTIGUOUS | dpx.DPX_F_CONTIGUOUS):
            raise ValueError("expected a contiguous array")
        dpx.dpx_view_bind(&view, None)
        on, operand = <object>view.queue, <object>view.handle
        for pending in dpx.dpx_pending_events(on, operand, dpx.DPX_WRITE):
            depends.push_back((<event *>dpx.get_event_ref(pending))[0])
        done = (<queue *>dpx.get_queue_ref(on)).fill(view.data, value, view.size, depends)
        result = dpx.dpx_event_from_ref(<dpx.DpxSyclEventRef>&done)
        dpx.dpx_record_event(on, result, operand, dpx.DPX_WRITE)
        return result
    finally:
        dpx.dpx_view_close(&view)
