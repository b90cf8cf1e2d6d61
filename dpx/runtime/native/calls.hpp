// The SYCL calls that Cython cannot spell: lambdas, templates, and classes returned by value whose
// default constructors would pick a device. Each function that returns a pointer has made the
// object with `new`.
#pragma once

#include <sys/mman.h>

#include "order.hpp"

namespace dpx_runtime {

using Devices = std::vector<sycl::device>;

inline sycl::platform *platform_of(const sycl::device &device) {
    return new sycl::platform(device.get_platform());
}

inline sycl::context *default_context(const sycl::platform &platform) {
    return new sycl::context(platform.khr_get_default_context());
}

inline sycl::context *context_of(const sycl::kernel &kernel) {
    return new sycl::context(kernel.get_context());
}

inline Devices devices_of(const sycl::kernel &kernel) {
    try {
        return kernel.get_kernel_bundle().get_devices();
    } catch (const sycl::exception &) {
        return kernel.get_context().get_devices();
    }
}

inline sycl::context *new_context(const Devices &devices) {
    return new sycl::context(devices, note_failures);
}

inline sycl::queue *new_queue(const sycl::context &context, const sycl::device &device,
                              bool in_order, bool profiling) {
    const sycl::property::queue::in_order ordered;
    const sycl::property::queue::enable_profiling timed;
    using list = sycl::property_list;
    const list properties = in_order ? (profiling ? list{ordered, timed} : list{ordered})
                                     : (profiling ? list{timed} : list{});
    return new sycl::queue(context, device, note_failures, properties);
}

inline sycl::device *parent_of(const sycl::device &device) {
    if (device.get_info<sycl::info::device::partition_type_property>() ==
        sycl::info::partition_property::no_partition)
        return nullptr;
    return new sycl::device(device.get_info<sycl::info::device::parent_device>());
}

inline sycl::device *composite_of(const sycl::device &device) {
    namespace info = sycl::ext::oneapi::experimental::info::device;
    if (!device.has(sycl::aspect::ext_oneapi_is_component)) return nullptr;
    return new sycl::device(device.get_info<info::composite_device>());
}

inline sycl::device *device_of_pointer(const void *pointer, const sycl::context &context) {
    return new sycl::device(sycl::get_pointer_device(pointer, context));
}

enum { pointer_argument, scalar_argument, local_argument };

// `Spec` is the Launch of _core.pxd, whose axis 0 is SYCL's last.
template <class Spec>
void describe_launch(sycl::handler &handler, const sycl::kernel &kernel, const Spec &spec) {
    for (int i = 0; i < int(spec.nargs); ++i) {
        const auto &arg = spec.args[i];
        if (arg.kind == pointer_argument)
            handler.set_arg(i, static_cast<void *>(arg.value));
        else if (arg.kind == scalar_argument)
            handler.set_arg(i,
                            sycl::ext::oneapi::experimental::raw_kernel_arg(arg.value, arg.size));
        else
            handler.set_arg(i, sycl::local_accessor<char, 1>(arg.size, handler));
    }
    const auto run = [&](auto groups, auto size) {
        if (spec.group_size[0])
            handler.parallel_for(sycl::nd_range(groups * size, size), kernel);
        else
            handler.parallel_for(groups, kernel);
    };
    const auto &[x, y, z] = spec.groups;
    const auto &[sx, sy, sz] = spec.group_size;
    if (z > 1 || sz > 1)
        run(sycl::range<3>(z, y, x), sycl::range<3>(sz, sy, sx));
    else if (y > 1 || sy > 1)
        run(sycl::range<2>(y, x), sycl::range<2>(sy, sx));
    else
        run(sycl::range<1>(x), sycl::range<1>(sx));
}

template <class Spec>
sycl::event *enqueue_kernel(sycl::queue &queue, const sycl::kernel &kernel, const Spec &spec,
                            const Events *depends) {
    return new sycl::event(queue.submit([&](sycl::handler &handler) {
        if (depends) handler.depends_on(*depends);
        describe_launch(handler, kernel, spec);
    }));
}

inline sycl::event *enqueue_copy(sycl::queue &queue, void *dest, const void *source, size_t nbytes,
                                 const Events &depends) {
    InFlight counted;
    return new sycl::event(queue.memcpy(dest, source, nbytes, depends));
}

inline sycl::event *enqueue_set(sycl::queue &queue, void *dest, int value, size_t nbytes,
                                const Events &depends) {
    return new sycl::event(queue.memset(dest, value, nbytes, depends));
}

inline sycl::event *enqueue_prefetch(sycl::queue &queue, void *data, size_t nbytes) {
    return new sycl::event(queue.prefetch(data, nbytes));
}

inline sycl::event *enqueue_advice(sycl::queue &queue, void *data, size_t nbytes, int advice) {
    return new sycl::event(queue.mem_advise(data, nbytes, advice));
}

// Waits for everything submitted so far, and for `depends`.
inline sycl::event *enqueue_barrier(sycl::queue &queue, const Events &depends) {
    if (!depends.empty())
        queue.submit([&](sycl::handler &handler) { handler.ext_oneapi_barrier(depends); });
    const sycl::event barrier = barrier_on(queue);
    // Level Zero's second adapter deals an out-of-order queue's commands to four lists in turn, and
    // in runtime 2025.3 a barrier holds back only the first. So each is told to wait for it.
    if (!queue.is_in_order() && queue.get_backend() == sycl::backend::ext_oneapi_level_zero)
        for (int list = 0; list < 4; ++list)
            queue.submit([&](sycl::handler &handler) { handler.depends_on(barrier); });
    return new sycl::event(barrier);
}

// Null when the memory cannot be had.
inline void *allocate_usm(const Place &place, size_t nbytes, size_t alignment, int kind) {
    InFlight counted;
    void *data = sycl::aligned_alloc(alignment, nbytes, place.device, place.context,
                                     static_cast<sycl::usm::alloc>(kind));
    constexpr size_t page = 4096, large = 4 << 20;
    if (data && place.is_cpu && nbytes >= large) {
        // Huge pages, where the system grants them on request: far fewer faults and TLB misses.
        const size_t skip = -reinterpret_cast<uintptr_t>(data) % page;
        madvise(static_cast<char *>(data) + skip, (nbytes - skip) / page * page, MADV_HUGEPAGE);
    }
    return data;
}

inline void free_usm(const Place &place, void *data) noexcept {
    InFlight counted;
    try {
        if (!forked) sycl::free(data, place.context);
    } catch (...) { // the block leaks
    }
}

} // namespace dpx_runtime
