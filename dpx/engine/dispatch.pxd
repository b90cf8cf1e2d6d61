cimport cython
from libcpp.vector cimport vector

from dpx.caches cimport Cache
from dpx.runtime cimport SyclQueue
from dpx.engine.array cimport Array
from dpx.engine.replay cimport Replay


@cython.final
cdef class Call:
    # The arguments of one call, split into what a plan depends on and what it is run with.
    cdef list key
    cdef readonly list arrays
    cdef readonly list scalars
    # Whether the first array is among `arrays` once, however often it is given, as in `x * x`. On
    # the CPU device a kernel's pointer costs the driver as much as a whole call costs dpx.
    cdef bint merges
    cdef vector[size_t] repeats  # if so, the places among the operands where it comes again
    cdef readonly SyclQueue queue
    cdef object deferred  # the trace that the call goes on, if it is not run now
    cdef int depth  # of the container being visited

    cdef int descend(self, Py_ssize_t length) except -1
    cdef int add_array(self, Array array) except -1
    cdef int add_tracer(self, object tracer) except -1
    cdef int add_scalar(self, object value) except -1
    cdef int add_static(self, object value) except -1
    cdef tuple finish(self)


cdef class PlanCache(Cache):
    cdef Replay find(self, tuple key, list arrays)
    cpdef Replay store(self, tuple key, list arrays, Replay replay)


cdef class Traced:
    cdef readonly object __wrapped__
    cdef tuple positional  # the role of each parameter that has a position
    cdef int rest  # the role of *args
    cdef dict roles
    cdef PlanCache plans
    cdef Cache outlines  # what a deferred trace has to know of a call
    cdef bint fast_math
    cdef dict __dict__

    cdef object eagerly(self, tuple args, dict kwargs)
    cpdef list run(self, tuple operands, SyclQueue queue, tuple kinds)
    cdef Call sort(self, tuple args, dict kwargs, SyclQueue queue, deferred, bint merges=*)
    cdef Replay replay_for(self, Call call, tuple args, dict kwargs)
    cdef object defer(self, object trace, tuple args, dict kwargs)
    cdef int role_at(self, Py_ssize_t i) noexcept
    cdef int add(self, Call call, object value, int role, tuple args, dict kwargs) except -1
    cdef object invoke(self, tuple args, dict kwargs, operand, static)
    cdef tuple record(self, Call call, tuple args, dict kwargs, target)
    cdef Replay build(self, Call call, tuple args, dict kwargs)
