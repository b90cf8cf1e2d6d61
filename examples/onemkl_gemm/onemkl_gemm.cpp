// oneMKL's gemm on dpx arrays. There is no kernel here, so g++ compiles it.
#include <dpx/pybind11.hpp>
#include <oneapi/mkl/blas.hpp>

namespace py = pybind11;
using oneapi::mkl::transpose;

template <class T> dpx::array<T> matmul(dpx::array<const T> a, dpx::array<const T> b) {
    if (a.ndim() != 2 || b.ndim() != 2 || a.shape(1) != b.shape(0) || !a.size() || !b.size())
        throw py::value_error("expected matrices of shapes (m, k) and (k, n), none of them 0");
    if (!a.is_c_contiguous() || !b.is_c_contiguous())
        throw py::value_error("expected C-contiguous matrices");
    std::int64_t m = a.shape(0), k = a.shape(1), n = b.shape(1);
    sycl::queue queue = dpx::common_queue({a, b});
    auto c = dpx::empty<T>(queue, {m, n});
    dpx::enqueue(queue, {a, b, c}, [&](const std::vector<sycl::event> &depends) {
        return oneapi::mkl::blas::row_major::gemm(queue, transpose::nontrans, transpose::nontrans,
                                                  m, n, k, T(1), a.data(), k, b.data(), n, T(0),
                                                  c.data(), n, depends);
    });
    return c;
}

PYBIND11_MODULE(onemkl_gemm, m) {
    dpx::init();
    m.def("matmul", &matmul<float>, py::arg("a"), py::arg("b"));
    m.def("matmul", &matmul<double>, py::arg("a"), py::arg("b"));
}
