// Submitting work in the order that its operands ask for.
#pragma once

#include "create.hpp"

namespace DPX_NAMESPACE {

/// dpx::submit for a library call: `launch` takes the events to depend on, and returns its own.
template <class Launch>
sycl::event enqueue(const sycl::queue &queue, const std::vector<operand> &operands,
                    Launch &&launch) {
    using namespace detail;
    with_gil gil;
    reference wrapper = wrapper_of(queue);
    std::vector<sycl::event> depends;
    for (const operand &each : operands) {
        open_view &state = inside::state(each);
        state.bind(wrapper.get());
        reference events =
            checked(dpx_pending_events(wrapper.get(), state.view.handle, inside::access(each)));
        for (Py_ssize_t i = 0; i < PyList_Size(events.get()); ++i)
            depends.push_back(unwrap<sycl::event>(PyList_GetItem(events.get(), i)));
    }
    sycl::event done = [&] {
        without_gil released; // a kernel's first launch compiles it
        return launch(std::as_const(depends));
    }();
    try {
        reference event = wrapper_of(done);
        for (const operand &each : operands) {
            open_view &state = inside::state(each);
            checked(dpx_record_event(wrapper.get(), event.get(), state.view.handle,
                                     inside::access(each)));
            if (state.view.flags & DPX_HOST_ARRAY) state.bound = false;
        }
    } catch (...) {
        without_gil released;
        done.wait(); // nothing else now keeps the operands alive for it
        throw;
    }
    return done;
}

/// Submits a command group after the work pending on `operands`, records it on them, and keeps
/// their memory alive until it is over. It waits only if an operand is another library's.
/// `group` runs at once, without the GIL.
///
/// Return before submitting a sycl::reduction over an empty range: the SYCL runtime divides by
/// zero there, and SIGFPE ends the process.
template <class Group>
sycl::event submit(sycl::queue queue, const std::vector<operand> &operands, Group &&group) {
    return enqueue(queue, operands, [&](const std::vector<sycl::event> &depends) {
        return queue.submit([&](sycl::handler &handler) {
            handler.depends_on(depends);
            group(handler);
        });
    });
}

/// Holds `keeper` until `event`, which was submitted to `queue`, is over.
inline void keep_alive(const sycl::queue &queue, const sycl::event &event, const owner &keeper) {
    using namespace detail;
    with_gil gil;
    checked(dpx_keep_alive(wrapper_of(queue).get(), wrapper_of(event).get(), keeper.ptr()));
}

} // namespace DPX_NAMESPACE
