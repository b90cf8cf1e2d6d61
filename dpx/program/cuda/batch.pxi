# A loop's launches go out in batches. One that comes again, with all the same arguments, is
# recorded as a CUDA graph: later in a loop that does not pass its index, or else in the next call.

cdef extern from "graph.hpp" namespace "dpx::cuda" nogil:
    cdef cppclass Executable:
        void *get()

    cdef cppclass Gathered:
        vector[KernelCall] calls
        vector[void *] reads, writes
        Executable executable
        string key() except +
        Executable record() except +

    void set_graph_driver(const vector[size_t] &addresses)
    void add_once(vector[void *] &known, void **others, size_t count) except +

GRAPH_CALLS = (
    "cuGraphCreate",
    "cuGraphAddKernelNode_v2",
    "cuGraphInstantiateWithFlags",
    "cuGraphDestroy",
    "cuGraphLaunch",
    "cuGraphExecDestroy",
)

# A batch ends with the first iteration that takes it past the usual size, so that batches repeat.
# Fewer launches than the first number take no longer than a graph's.
cdef size_t FEWEST = 3, USUAL = 64, MOST = 512
cdef size_t NODE_BYTES = 4096  # what the driver keeps for a launch in a graph

# By a batch's key: its RecordedGraph, or True if it was seen once.
cdef object recordings = Cache(512)


cdef class RecordedGraph:
    """A graph, with the kernels whose addresses it holds."""

    cdef Executable executable
    cdef list kernels
    cdef object bulk


cdef class LaunchBatch(SyclKernel):
    """Launches that are held back, and then ordered and submitted as one."""

    def __cinit__(self):
        self.gathered, self.kernels = new Gathered(), []

    def __dealloc__(self):
        cdef Gathered *gathered = <Gathered *>self.gathered
        del gathered

    cdef int add(self, SyclKernel kernel, const Launch *spec) except -1:
        cdef Gathered *gathered = <Gathered *>self.gathered
        cdef KernelCall call
        if spec.groups[0] == 0 or spec.groups[1] == 0 or spec.groups[2] == 0:
            return 0
        (<CudaKernel?>kernel).describe(call, spec)
        gathered.calls.push_back(move(call))
        add_once(gathered.reads, spec.reads, spec.nreads)
        add_once(gathered.writes, spec.writes, spec.nwrites)
        self.kernels.append(kernel)
        return self.submit() if gathered.calls.size() >= MOST else 0

    cdef int end_iteration(self) except -1:
        return self.submit() if (<Gathered *>self.gathered).calls.size() >= USUAL else 0

    cdef int submit(self) except -1:
        cdef Gathered *gathered = <Gathered *>self.gathered
        cdef Launch spec
        if gathered.calls.empty():
            return 0
        if gathered.calls.size() >= FEWEST:
            find_graph(self, gathered)
        spec.groups = [1, 1, 1]
        spec.group_size = [1, 1, 1]
        spec.reads, spec.nreads = gathered.reads.data(), gathered.reads.size()
        spec.writes, spec.nwrites = gathered.writes.data(), gathered.writes.size()
        launch_in_order(self.on_queue, self, &spec)
        gathered[0], self.kernels = Gathered(), []
        return 0

    cdef int enqueue(self, SyclQueue queue, const Launch *spec, Enqueue *call) except -1:
        cdef Gathered *gathered = <Gathered *>self.gathered
        cdef Gathered work  # the caller still needs the reads and writes
        work.calls, work.executable = move(gathered.calls), gathered.executable
        call.is_open = False
        call.event = launch[Gathered](queue.handle, call.depends, call.needs_event, work)
        return raise_if_refused(self, call)


cdef int find_graph(LaunchBatch batch, Gathered *gathered) except -1:
    cdef bytes key = gathered.key()
    cdef RecordedGraph recording
    if (known := recordings.get(key)) is None:
        recordings.put(key, True)
        return 0
    if known is True:
        recording = known = RecordedGraph()
        with driver.on_device(device_ordinal(batch.sycl_device.handle)):
            recording.executable = gathered.record()
        recording.kernels = list(set(batch.kernels))
        recording.bulk = Bulk(NODE_BYTES * gathered.calls.size(), None)
        recordings.put(key, recording)
    gathered.executable = (<RecordedGraph>known).executable
    return 0


cdef LaunchBatch batch_for(SyclQueue queue, SyclKernel kernel):
    if not isinstance(kernel, CudaKernel) or profiler is not None:
        return None
    cdef LaunchBatch batch = LaunchBatch.__new__(LaunchBatch)
    init_native_kernel(batch, kernel.sycl_context, kernel.sycl_device, kernel.name)
    batch.on_queue = queue
    return batch
