// Array mod with dpx's casters. It takes an array of dpx, dpctl or NumPy, and does not wait.
#include <dpx/pybind11.hpp>

dpx::array<int64_t> array_mod(dpx::array<const int64_t> x, int64_t mod) {
    if (x.ndim() != 1 || mod <= 0) throw pybind11::value_error("expected a vector and mod > 0");
    auto out = dpx::empty<int64_t>(x.queue(), x.shape());
    dpx::submit(x.queue(), {x, out}, [&](sycl::handler &h) {
        h.parallel_for(x.size(), [in = x.data(), step = x.stride(0), to = out.data(), mod](auto i) {
            int64_t rest = in[int64_t(i) * step] % mod;
            to[i] = rest < 0 ? rest + mod : rest;
        });
    });
    return out;
}

PYBIND11_MODULE(casters_mod, m) {
    dpx::init();
    m.def("array_mod", &array_mod, pybind11::arg("x"), pybind11::arg("mod"));
}
