# A loop's launches go out in batches. One that comes again, with all the same arguments, is
# recorded as a graph: later in a loop that does not pass its index, or else in the next call.

# A batch ends with the first iteration that takes it past the usual size, so that batches repeat.
# Fewer launches than the first number take no longer than a graph's.
cdef size_t FEWEST_IN_BATCH = 3, USUAL_BATCH = 64, MOST_IN_BATCH = 512
cdef size_t NODE_BYTES = 4096  # what a driver keeps for a launch in a graph
# Level Zero blocks a thread that submits a graph which is still running. So a batch has several,
# and while they all run, the device has work enough for its launches to go out one by one.
cdef Py_ssize_t MOST_COPIES = 3

# By a batch's key: a list of its graphs, which is empty if it was seen once.
recordings = Cache(512)

ctypedef sycl.HeldLaunches[Launch] HeldLaunches


cdef class SyclGraph(SyclKernel):
    """Launches that SYCL has recorded."""

    cdef sycl.Recording *recording

    def __dealloc__(self):
        sycl.destroy(self.recording)

    cdef int enqueue(self, SyclQueue queue, const Launch *spec, Enqueue *call) except -1:
        cdef sycl.QueueState *state = state_of(queue)
        call.event = self.recording.enqueue(state.queue, <vector[sycl.event] *>call.depends)
        sycl.keep(state, (<sycl.event *>call.event)[0], <PyObject *>self)  # releasing would block
        return 0


cdef SyclGraph record_sycl_graph(SyclQueue queue, list kernels, const Launch *specs):
    cdef SyclGraph graph = SyclGraph.__new__(SyclGraph)
    cdef vector[sycl.kernel *] handles
    for kernel in kernels:
        handles.push_back(native_kernel(kernel))
    graph.recording = sycl.record[Launch](state_of(queue).place[0], handles, specs)
    return graph if graph.recording else None


cdef class LaunchBatch:
    """Launches that are held back, and then submitted together."""

    def __cinit__(self, SyclQueue queue not None):
        self.queue, self.kernels, self.held = queue, [], new HeldLaunches()

    def __dealloc__(self):
        sycl.destroy(<HeldLaunches *>self.held)

    cdef int add(self, SyclKernel kernel, const Launch *spec) except -1:
        if not is_empty(spec):
            (<HeldLaunches *>self.held).add(<void *>kernel, spec[0])
            self.kernels.append(kernel)
        return self.submit() if <size_t>len(self.kernels) >= MOST_IN_BATCH else 0

    cdef int end_iteration(self) except -1:
        return self.submit() if <size_t>len(self.kernels) >= USUAL_BATCH else 0

    cdef int submit(self) except -1:
        cdef HeldLaunches *held = <HeldLaunches *>self.held
        cdef Launch whole
        cdef size_t i
        if held.specs.size() >= FEWEST_IN_BATCH and (graph := graph_of(self)) is not None:
            whole.groups, whole.group_size, whole.effort = [1, 1, 1], [1, 1, 1], 0
            whole.reads, whole.nreads = held.reads.data(), held.reads.size()
            whole.writes, whole.nwrites = held.writes.data(), held.writes.size()
            launch(self.queue, graph, &whole)
        else:
            for i in range(held.specs.size()):
                launch(self.queue, self.kernels[i], &held.specs[i])
        held.clear()
        self.kernels = []
        return 0


cdef SyclKernel graph_of(LaunchBatch batch):
    """Return a graph of a batch's launches that can be submitted now, or None."""
    cdef HeldLaunches *held = <HeldLaunches *>batch.held
    cdef SyclKernel graph, first = batch.kernels[0]
    cdef bytes key = held.key
    cdef list graphs = recordings.get(key)
    if graphs is None:
        recordings.put(key, [])
        return None
    for graph, _ in graphs:
        if not (type(graph) is SyclGraph and (<SyclGraph>graph).recording.is_running()):
            return graph
    if len(graphs) == MOST_COPIES:
        return None
    graph = first.record(batch.queue, batch.kernels, held.specs.data())
    if graph is not None:
        init_native_kernel(graph, first.sycl_context, first.sycl_device, first.name)
    # The kernels are kept, since the key holds their addresses. A refusal is remembered too.
    kept = set(batch.kernels), Bulk(NODE_BYTES * len(batch.kernels), None)
    recordings.put(key, [*graphs, (graph, kept)])
    return graph


cdef LaunchBatch batch_for(SyclQueue queue):
    return LaunchBatch(queue) if state_of(queue).place.has_graphs and profiler is None else None
