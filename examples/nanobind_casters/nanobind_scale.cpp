// A nanobind extension that scales an array in place, with an overload for each dtype.
#include <dpx/nanobind.hpp>

namespace nb = nanobind;

template <class T> sycl::event scale(dpx::array<T> x, T factor) {
    if (!x.is_c_contiguous() && !x.is_f_contiguous())
        throw nb::value_error("expected a contiguous array");
    return dpx::submit(x.queue(), {x}, [&](sycl::handler &h) {
        h.parallel_for(x.size(), [data = x.data(), factor](sycl::id<1> i) { data[i] *= factor; });
    });
}

NB_MODULE(nanobind_scale, m) {
    dpx::init();
    m.def("scale", &scale<float>, nb::arg("x"), nb::arg("factor"));
    m.def("scale", &scale<int32_t>, nb::arg("x"), nb::arg("factor"));
}
