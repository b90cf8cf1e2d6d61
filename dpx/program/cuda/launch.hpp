// Work on the CUDA stream of a SYCL queue, submitted as native commands so that SYCL orders it.
//
// The driver's entry points arrive as addresses: dpx is built without CUDA and does not link it.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include <sycl/sycl.hpp>

namespace dpx::cuda {

constexpr auto backend = sycl::backend::ext_oneapi_cuda;
using Events = std::vector<sycl::event>;

struct Driver {
    int (*launch_kernel)(void *function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                         unsigned shared_bytes, CUstream, void **parameters, void **extra);
    int (*event_record)(void *event, CUstream);
    int (*stream_wait_event)(CUstream, void *event, unsigned flags);
};
inline Driver driver;

inline void set_driver(size_t launch_kernel, size_t event_record, size_t stream_wait_event) {
    driver = {reinterpret_cast<decltype(Driver::launch_kernel)>(launch_kernel),
              reinterpret_cast<decltype(Driver::event_record)>(event_record),
              reinterpret_cast<decltype(Driver::stream_wait_event)>(stream_wait_event)};
}

inline int device_ordinal(void *device) {
    return sycl::get_native<backend>(*static_cast<sycl::device *>(device));
}

// Submits `work(stream)`. SYCL calls it before this returns, unless it has to wait for a host task
// first. Returns a new event if one is asked for.
template <class Work>
sycl::event *submit(void *queue, const void *depends, bool needs_event, Work &&work) {
    auto &target = *static_cast<sycl::queue *>(queue);
    // The CUDA adapter ignores a native command's dependencies, and honours a barrier's.
    std::optional<sycl::event> ready;
    if (depends) ready = target.ext_oneapi_submit_barrier(*static_cast<const Events *>(depends));
    auto group = [&](sycl::handler &handler) {
        if (ready) handler.depends_on(*ready);
        handler.ext_codeplay_enqueue_native_command(
            [work = std::move(work)](sycl::interop_handle native) {
                work(native.get_native_queue<backend>());
            });
    };
    if (needs_event) return new sycl::event(target.submit(group));
    sycl::ext::oneapi::experimental::submit(target, group);
    return nullptr;
}

struct KernelCall {
    void *function;
    unsigned groups[3], group_size[3], shared_bytes;
    std::vector<char> parameters;

    // The parameters as the driver takes them: a key and a value for the buffer, and for its size.
    struct Extra {
        size_t size;
        void *list[5];
        explicit Extra(const KernelCall &call)
            : size(call.parameters.size()),
              list{reinterpret_cast<void *>(1), const_cast<char *>(call.parameters.data()),
                   reinterpret_cast<void *>(2), &size, nullptr} {}
        void **get() { return size ? list : nullptr; }
    };

    // Returns the driver's status.
    int operator()(CUstream stream) const {
        return driver.launch_kernel(function, groups[0], groups[1], groups[2], group_size[0],
                                    group_size[1], group_size[2], shared_bytes, stream, nullptr,
                                    Extra(*this).get());
    }
};

// The driver's status for the last launch that it refused. A launch that waited for a host task has
// no caller left to tell, so its failure is reported by the next one.
inline std::atomic<int> refused{0};
inline int take_refusal() { return refused.exchange(0); }

// Moves from `call`.
template <class Call> void *launch(void *queue, const void *depends, bool needs_event, Call &call) {
    return submit(queue, depends, needs_event, [c = std::move(call)](CUstream stream) {
        if (int status = c(stream)) refused = status;
    });
}

// A launch with no event, on an in-order queue. A native command costs most of another launch, so
// this one joins the last if that `is_open`. Returns whether the next may do so too.
inline bool launch_openly(void *queue, bool is_open, KernelCall &call) {
    // The driver refuses where this thread lacks the device's context, which SYCL will see to.
    if (is_open && !call(sycl::get_native<backend>(*static_cast<sycl::queue *>(queue))))
        return true;
    static uint64_t submitted = 0; // the GIL guards it
    static std::atomic<uint64_t> started{0};
    const uint64_t number = ++submitted;
    submit(queue, nullptr, false, [c = std::move(call), number](CUstream stream) {
        if (int status = c(stream)) refused = status;
        started = number;
    });
    return started == number;
}

// Submits `work(stream)`, which has been called when this returns; `status` is its answer. Returns
// a new event for the command.
template <class Work> sycl::event *submit_and_ask(void *queue, Work work, int &status) {
    constexpr int not_yet = -1;
    auto answer = std::make_shared<std::atomic<int>>(not_yet);
    std::unique_ptr<sycl::event> event(
        submit(queue, nullptr, true, [=](CUstream stream) { *answer = work(stream); }));
    if (*answer == not_yet) event->wait();
    status = *answer;
    return event.release();
}

// Records a CUDA event in the queue's order, or makes the queue wait for one.
inline void *use_event(void *queue, void *cuda_event, bool record, int &status) {
    const auto work = [=](CUstream stream) {
        return record ? driver.event_record(cuda_event, stream)
                      : driver.stream_wait_event(stream, cuda_event, 0);
    };
    return submit_and_ask(queue, work, status);
}

inline void delete_event(void *event) { delete static_cast<sycl::event *>(event); }

} // namespace dpx::cuda
