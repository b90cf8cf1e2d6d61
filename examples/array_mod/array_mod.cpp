// A pybind11 extension that takes a dpx.SyclQueue through the C API and offloads a kernel to it.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <dpx/capi.h>
#include <sycl/sycl.hpp>

#include <cstdint>
#include <memory>
#include <string>

namespace py = pybind11;
using std::int64_t;

static sycl::queue queue_of(py::handle object) {
    DpxSyclQueueRef ref = get_queue_ref(object.ptr()); // sets TypeError for a non-queue
    if (!ref) throw py::error_already_set();
    return *reinterpret_cast<sycl::queue *>(ref);
}

static std::size_t get_max_compute_units(py::object queue) {
    return queue_of(queue).get_device().get_info<sycl::info::device::max_compute_units>();
}

static sycl::event launch(sycl::queue &q, const int64_t *in, int64_t *out, std::size_t n,
                          int64_t mod) {
    return q.parallel_for(n, [=](sycl::id<1> i) {
        int64_t rest = in[i] % mod; // C++ rounds toward zero, and NumPy down
        out[i] = rest < 0 ? rest + mod : rest;
    });
}

static py::array_t<int64_t>
offloaded_array_mod(py::object queue, py::array_t<int64_t, py::array::c_style> array, int64_t mod) {
    sycl::queue q = queue_of(queue);
    if (array.ndim() != 1)
        throw py::value_error("expected 1 dimension, got " + std::to_string(array.ndim()));
    if (mod <= 0) throw py::value_error("mod must be positive, got " + std::to_string(mod));

    std::size_t n = array.size();
    py::array_t<int64_t> result(n);
    if (n == 0) return result;
    const int64_t *in = array.data();
    int64_t *out = result.mutable_data();
    bool aligned = reinterpret_cast<std::uintptr_t>(in) % alignof(int64_t) == 0;
    {
        py::gil_scoped_release released;
        if (aligned && q.get_device().has(sycl::aspect::usm_system_allocations)) {
            launch(q, in, out, n, mod).wait_and_throw();
        } else {
            auto release = [&](int64_t *pointer) { sycl::free(pointer, q); };
            std::unique_ptr<int64_t, decltype(release)> staged(sycl::malloc_device<int64_t>(n, q),
                                                               release);
            if (!staged) throw std::bad_alloc();
            q.copy(in, staged.get(), n).wait_and_throw();
            launch(q, staged.get(), staged.get(), n, mod).wait_and_throw();
            q.copy(staged.get(), out, n).wait_and_throw();
        }
    }
    return result;
}

PYBIND11_MODULE(array_mod, m) {
    if (import_dpx() < 0) throw py::error_already_set();
    m.def("get_max_compute_units", &get_max_compute_units, py::arg("queue"),
          "Return the number of compute units of the queue's device.");
    m.def("offloaded_array_mod", &offloaded_array_mod, py::arg("queue"), py::arg("array"),
          py::arg("mod"), "Return `array % mod` for a 1-D int64 array, computed on the queue.");
}
