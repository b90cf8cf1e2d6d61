from dpx.runtime cimport Launch, SyclKernel, SyclQueue


cdef class LaunchBatch(SyclKernel):
    cdef SyclQueue on_queue
    cdef void *gathered
    cdef list kernels

    cdef int add(self, SyclKernel kernel, const Launch *spec) except -1
    cdef int end_iteration(self) except -1
    cdef int submit(self) except -1


# None unless the queue's backend records graphs, and nothing is being profiled.
cdef LaunchBatch batch_for(SyclQueue queue, SyclKernel kernel)
