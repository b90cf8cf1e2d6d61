// Work on the CUDA stream of a SYCL queue, submitted as native commands so that SYCL orders it.
//
// The driver's entry points arrive as addresses: dpx is built without CUDA and does not link it.
#pragma once

#include <algorithm>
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
    int (*create_event)(void **event, unsigned flags);
    int (*record_event)(void *event, CUstream);
    int (*current_context)(void **context);
    int (*record_context)(void *context, void *event);
    int (*wait_for_event)(CUstream, void *event, unsigned flags);
    int (*destroy_event)(void *event);
};
inline Driver driver;

// Fills a struct of entry points from their addresses, which come in its order.
template <class Table> void set_entry_points(Table &table, const std::vector<size_t> &addresses) {
    std::copy_n(addresses.begin(), sizeof table / sizeof(size_t),
                reinterpret_cast<size_t *>(&table));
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

// Holds `second` back until the work now on `first` is over, or if that is null, on all streams.
// Returns the driver's status.
inline int order_streams(CUstream first, CUstream second) {
    constexpr unsigned no_timing = 2;
    void *event, *context = nullptr;
    int status = driver.create_event(&event, no_timing);
    if (status) return status;
    if (!first) driver.current_context(&context);
    status = first ? driver.record_event(event, first) : driver.record_context(context, event);
    if (!status) status = driver.wait_for_event(second, event, 0);
    driver.destroy_event(event); // the wait outlives it
    return status;
}

// Does that between a queue and another library's stream. Returns a new event for the command.
inline void *order_with(void *queue, size_t stream, bool queue_is_first, int &status) {
    const auto other = reinterpret_cast<CUstream>(stream);
    const auto work = [=](CUstream own) {
        return queue_is_first ? order_streams(own, other) : order_streams(other, own);
    };
    return submit_and_ask(queue, work, status);
}

inline void delete_event(void *event) { delete static_cast<sycl::event *>(event); }

} // namespace dpx::cuda
