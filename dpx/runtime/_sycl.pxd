# The SYCL classes, and the helpers in native/, as Cython sees them. Only _core cimports this.

from cpython.object cimport PyObject
from libc.stdint cimport uint64_t
from libcpp cimport bool
from libcpp.deque cimport deque
from libcpp.memory cimport shared_ptr
from libcpp.optional cimport optional
from libcpp.pair cimport pair
from libcpp.string cimport string
from libcpp.vector cimport vector

ctypedef PyObject *Owner

cdef extern from *:
    """
    static void (*dpx_translator)();
    static void dpx_translate() { dpx_translator(); }
    """
    void (*translator "dpx_translator")() noexcept
    void translate "dpx_translate"()

cdef extern from "<sycl/sycl.hpp>" namespace "sycl" nogil:
    int LIBSYCL_MAJOR "__LIBSYCL_MAJOR_VERSION"
    int LIBSYCL_MINOR "__LIBSYCL_MINOR_VERSION"
    int LIBSYCL_PATCH "__LIBSYCL_PATCH_VERSION"

    cdef enum class backend:
        opencl
        ext_oneapi_level_zero
        ext_oneapi_cuda
        ext_oneapi_hip

    cdef enum class status "sycl::info::event_command_status":
        submitted
        running
        complete

    cdef enum class domain "sycl::info::partition_affinity_domain":
        not_applicable
        numa
        L4_cache
        L3_cache
        L2_cache
        L1_cache
        next_partitionable

    cdef enum class peer_access "sycl::ext::oneapi::peer_access":
        access_supported
        atomics_supported

    cdef enum class usm_alloc "sycl::usm::alloc":
        unknown

    cppclass device:
        device(const device &)
        bool operator==(const device &)
        backend get_backend()
        vector[device] components \
            "get_info<sycl::ext::oneapi::experimental::info::device::component_devices>" \
            () except +translate
        vector[device] split_equally \
            "create_sub_devices<sycl::info::partition_property::partition_equally>" \
            (size_t) except +translate
        vector[device] split_by_counts \
            "create_sub_devices<sycl::info::partition_property::partition_by_counts>" \
            (const vector[size_t] &) except +translate
        vector[device] split_by_domain \
            "create_sub_devices<sycl::info::partition_property::partition_by_affinity_domain>" \
            (domain) except +translate
        bool ext_oneapi_can_access_peer(const device &, peer_access) except +translate
        void ext_oneapi_enable_peer_access(const device &) except +translate
        void ext_oneapi_disable_peer_access(const device &) except +translate

    cppclass platform:
        platform(const platform &)
        bool operator==(const platform &)
        backend get_backend()
        vector[device] get_devices() except +translate

    cppclass context:
        context(const context &)
        bool operator==(const context &)
        vector[device] get_devices() except +translate

    cppclass event:
        event() except +translate
        event(const event &)
        bool operator==(const event &)
        backend get_backend() except +translate
        vector[event] get_wait_list() except +translate
        void wait_and_throw() except +translate
        status get_status \
            "get_info<sycl::info::event::command_execution_status>"() except +translate
        uint64_t submit_time \
            "get_profiling_info<sycl::info::event_profiling::command_submit>"() except +translate
        uint64_t start_time \
            "get_profiling_info<sycl::info::event_profiling::command_start>"() except +translate
        uint64_t end_time \
            "get_profiling_info<sycl::info::event_profiling::command_end>"() except +translate

    cppclass queue:
        queue(const queue &)
        void throw_asynchronous() except +translate
        bool has_profiling "has_property<sycl::property::queue::enable_profiling>"()

    cppclass kernel:
        kernel(const kernel &)
        string get_name "get_info<sycl::info::kernel::function_name>"() except +translate
        size_t get_num_args "get_info<sycl::info::kernel::num_args>"() except +translate

    vector[platform] all_platforms "sycl::platform::get_platforms"() except +translate
    vector[device] composite_devices \
        "sycl::ext::oneapi::experimental::get_composite_devices"() except +translate
    usm_alloc get_pointer_type(const void *, const context &) except +translate

cdef extern from "native/process.hpp" namespace "dpx_runtime" nogil:
    bool device_used
    bool forked
    int calls_in_flight

    cppclass Failure:
        string kind
        string message
        int code

    vector[Failure] asynchronous_failures
    Failure describe_current()
    void watch_fork()
    void skip_teardown_if(bool (*)() noexcept)
    void destroy[T](T *)
    size_t hash_of[T](const T &)
    const vector[string] &loaded_sycl_libraries() except +translate

cdef extern from "native/order.hpp" namespace "dpx_runtime":
    cppclass Place:
        context context
        device device
        void *context_id
        bool has_graphs
        bool is_cpu
        bool system_allocations

    cppclass QueueState

    cppclass Use:
        shared_ptr[QueueState] queue
        uint64_t number
        event *get_event() except +translate
        bool finished() except +translate

    cppclass QueueState:
        queue &closed() nogil
        queue queue
        Place *place
        bool in_order
        size_t wrappers
        string token
        uint64_t submitted
        optional[event] milestone
        deque[pair[Use, Owner]] kept
        int shared
        bool awaits_events
        bool has_open_command
        bool is_empty()
        void note_brief(uint64_t)
        void finished_up_to(uint64_t)

    cppclass Usage:
        Usage() except +translate
        uint64_t writes
        bool is_idle()
        bool is_only_on(const QueueState *)
        void prune() except +translate
        void gather(bool, const QueueState *, vector[event] &) except +translate
        void claim(bool, const QueueState *, vector[event] &) except +translate
        void record_claimed(bool, QueueState *, const event &) except +translate
        void record_launch(bool, QueueState *, const event *) except +translate
        vector[Use] conflicts(bool) except +translate

    size_t kept_count
    Place *place_of(const context &, const device &) except +translate
    QueueState *state_of(const queue &) except +translate
    vector[QueueState *] all_queues() except +translate
    bool any_queue_busy() nogil
    void keep(QueueState *, const event &, PyObject *) except +translate
    void keep_until_idle(Usage *, PyObject *)
    void take_finished_owners(vector[PyObject *] &) except +translate

cdef extern from "native/wait.hpp" namespace "dpx_runtime" nogil:
    void wait_to_the_end(const event &, const QueueState *) except +translate
    void tidy(QueueState *) except +translate

    cppclass Wait:
        Wait(const event &, bool) except +translate
        Wait(const event &, const QueueState *) except +translate
        Wait(QueueState *) except +translate
        bool step() except +translate

cdef extern from "native/staging.hpp" namespace "dpx_runtime" nogil:
    cppclass Staging:
        @staticmethod
        Staging *choose(const Place &, const void *, size_t) except +translate
        bool copy(void *, const void *, size_t, bool) except +translate

cdef extern from "native/calls.hpp" namespace "dpx_runtime" nogil:
    platform *platform_of(const device &) except +translate
    context *default_context(const platform &) except +translate
    context *context_of(const kernel &) except +translate
    vector[device] devices_of(const kernel &) except +translate
    context *new_context(const vector[device] &) except +translate
    queue *new_queue(const context &, const device &, bool, bool) except +translate
    device *parent_of(const device &) except +translate
    device *composite_of(const device &) except +translate
    device *device_of_pointer(const void *, const context &) except +translate
    event *enqueue_kernel[T](
        queue &, const kernel &, const T &, const vector[event] *
    ) except +translate
    event *enqueue_copy(
        queue &, void *, const void *, size_t, const vector[event] &
    ) except +translate
    event *enqueue_set(queue &, void *, int, size_t, const vector[event] &) except +translate
    event *enqueue_prefetch(queue &, void *, size_t) except +translate
    event *enqueue_advice(queue &, void *, size_t, int) except +translate
    event *enqueue_barrier(queue &, const vector[event] &) except +translate
    void *allocate_usm(const Place &, size_t, size_t, int) except +translate
    void free_usm(const Place &, void *)

cdef extern from "native/ipc.hpp" namespace "dpx_runtime" nogil:
    bool has_ipc
    string export_ipc(void *, const context &) except +translate
    void *open_ipc(const string &, const context &, const device &) except +translate
    void close_ipc(void *, const context &)

cdef extern from "native/info.hpp" namespace "dpx_runtime":
    cppclass Property:
        const char *name
        const char *enumeration
        object get(const void *, const void *) except +translate

    const vector[Property] platform_properties
    const vector[Property] device_properties
    const vector[Property] context_properties
    const vector[Property] kernel_properties

cdef extern from "native/batch.hpp" namespace "dpx_runtime":
    cppclass HeldLaunches[T]:
        vector[T] specs
        vector[void *] reads, writes
        string key
        void add(const void *kernel, T) except +translate
        void clear()

    cppclass Recording:
        event *enqueue(queue &, const vector[event] *) except +translate
        bool is_running() except +translate

    Recording *record[T](const Place &, const vector[kernel *] &, const T *) except +translate
