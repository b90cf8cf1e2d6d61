# A batch of launches as a CUDA graph. SYCL's own graphs cannot hold a native function.

cdef extern from "graph.hpp" namespace "dpx::cuda" nogil:
    cdef cppclass GraphDriver

    cdef cppclass GraphCall:
        bint record(const vector[KernelCall] &) except +

    GraphDriver graphs

GRAPH_CALLS = (
    "cuGraphCreate",
    "cuGraphAddKernelNode_v2",
    "cuGraphInstantiateWithFlags",
    "cuGraphDestroy",
    "cuGraphLaunch",
    "cuGraphExecDestroy",
)


cdef class CudaGraph(SyclKernel):
    """Launches that the driver has recorded."""

    cdef GraphCall recorded

    cdef int enqueue(self, SyclQueue queue, const Launch *spec, Enqueue *call) except -1:
        cdef GraphCall copy = self.recorded
        call.is_open = False
        call.event = launch[GraphCall](queue.handle, call.depends, call.needs_event, copy)
        return raise_if_refused(self, call)


cdef CudaGraph record_cuda_graph(SyclQueue queue, list kernels, const Launch *specs):
    cdef CudaGraph graph = CudaGraph.__new__(CudaGraph)
    cdef vector[KernelCall] calls
    cdef size_t i
    calls.resize(len(kernels))
    for i in range(calls.size()):
        (<CudaKernel?>kernels[i]).describe(calls[i], &specs[i])
    with driver.on_device(ordinal(queue.sycl_device)):
        return graph if graph.recorded.record(calls) else None
