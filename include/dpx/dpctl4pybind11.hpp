// dpctl's C++ names over dpx, so that a pybind11 extension written for dpctl changes one #include.
//
// The rules are dpctl's too: nothing here orders work, so pass events. New code does better with
// dpx/pybind11.hpp, which this includes.
#pragma once

#include "pybind11.hpp"

#include <algorithm>

namespace dpctl {
// Keeps these symbols apart from those of extensions that were built on dpctl itself.
inline namespace over_dpx {
namespace memory {

/// A USM memory object, as a Python object.
class usm_memory : public pybind11::object {
  public:
    PYBIND11_OBJECT_DEFAULT(usm_memory, object, is_memory)

    /// Wraps USM that `keeper` keeps valid.
    usm_memory(void *data, std::size_t nbytes, const sycl::queue &queue,
               std::shared_ptr<void> keeper)
        : object(dpx_memory_from_pointer(pybind11::cast(queue).ptr(), data, Py_ssize_t(nbytes),
                                         dpx::owner(std::move(keeper)).ptr()),
                 stolen_t{}) {
        if (!ptr()) throw pybind11::error_already_set();
    }

    char *get_pointer() const { return static_cast<char *>(dpx::memory(ptr()).data()); }
    std::size_t get_nbytes() const { return dpx::memory(ptr()).size(); }
    sycl::queue get_queue() const { return dpx::memory(ptr()).queue(); }

  private:
    static bool is_memory(PyObject *object) {
        return dpx::detail::checked(dpx_view_check(object, DPX_MEMORY_BYTES));
    }
};

} // namespace memory

namespace utils {

/// Holds Python objects until `depends` are over, and returns an event for that moment.
template <std::size_t N>
sycl::event keep_args_alive(sycl::queue &queue, const pybind11::object (&objects)[N],
                            const std::vector<sycl::event> &depends = {}) {
    // Not queue.ext_oneapi_submit_barrier, which on OpenCL races with other threads' submits.
    sycl::event over = queue.submit([&](sycl::handler &handler) {
        if (depends.empty())
            handler.ext_oneapi_barrier();
        else
            handler.ext_oneapi_barrier(depends);
    });
    for (const pybind11::object &object : objects)
        dpx::keep_alive(queue, over, object.ptr());
    return over;
}

/// Whether each of `others` is `queue`.
template <std::size_t N>
bool queues_are_compatible(const sycl::queue &queue, const sycl::queue (&others)[N]) {
    return std::all_of(others, others + N, [&](const sycl::queue &each) { return each == queue; });
}

} // namespace utils
} // namespace over_dpx
} // namespace dpctl

template <> struct pybind11::detail::handle_type_name<dpctl::memory::usm_memory> {
    static constexpr auto name = const_name("dpx.memory.MemoryUSMDevice | "
                                            "dpx.memory.MemoryUSMShared | "
                                            "dpx.memory.MemoryUSMHost");
};
