// A small library with NumPy's manners: several dtypes, any rank and strides, broadcasting, and an
// `out` that may overlap the inputs. Its arguments may come from dpx, dpctl, NumPy or PyTorch.
#include <dpx/pybind11.hpp>
#include <pybind11/stl.h>

#include <optional>

namespace py = pybind11;
using input = dpx::array<const void>;
using output = dpx::array<void>;

// out = f(inputs...) for each element. The inputs are broadcast to the shape of `out`.
template <class F, class T, class... Ts>
void transform(F f, const dpx::array<T> &out, const dpx::array<Ts> &...inputs) {
    const sycl::queue queue = dpx::common_queue({out, inputs...});
    const dpx::indexer at(out, inputs...);
    dpx::submit(queue, {out, inputs...}, [&](sycl::handler &h) {
        auto launch = [&](T *to, Ts *...from) {
            if (at.is_contiguous())
                return h.parallel_for(at.size(), [=](sycl::id<1> i) { to[i] = f(from[i]...); });
            h.parallel_for(at.size(), [=](sycl::id<1> i) {
                std::apply([&](auto here, auto... there) { to[here] = f(from[there]...); }, at(i));
            });
        };
        launch(out.data(), inputs.data()...);
    });
}

// An input that writing to `out` cannot spoil: itself where that is safe, and otherwise a copy.
template <class T> dpx::array<const T> safe_from(const dpx::array<T> &out, dpx::array<const T> x) {
    if (!dpx::overlaps(x, out) || dpx::same_elements(x, out)) return x;
    auto copy = dpx::empty_like(x);
    transform([](T value) { return value; }, copy, x);
    return copy;
}

output interpolate(input start, input end, double weight, std::optional<output> out) {
    // Before anything asks for one array's queue, so that NumPy's arrays follow the others.
    const auto queue =
        out ? dpx::common_queue({*out, start, end}) : dpx::common_queue({start, end});
    if (!out) out = dpx::empty(queue, dpx::broadcast_shape(start, end), start.typenum());
    dpx::dispatch<float, double>(start, [&](auto from) {
        using T = typename decltype(from)::value_type;
        const auto result = out->as<T>();
        transform([w = T(weight)](T a, T b) { return a + w * (b - a); }, result,
                  safe_from(result, from), safe_from(result, end.as<T>()));
    });
    return *out;
}

output diff(input x, int axis) {
    return dpx::dispatch<std::int32_t, std::int64_t, float, double>(x, [&](auto values) {
        using T = typename decltype(values)::value_type;
        const auto later = values.slice(axis, 1), earlier = values.slice(axis, 0, -1);
        auto result = dpx::empty_like(later);
        transform([](T a, T b) -> T { return a - b; }, result, later, earlier);
        return result;
    });
}

output sum_of_squares(input x) {
    return dpx::dispatch<float, double>(x, [](auto values) {
        using T = typename decltype(values)::value_type;
        const sycl::queue queue = values.queue();
        auto total = dpx::empty<T>(queue, {});
        dpx::submit(queue, {total}, [&](sycl::handler &h) { h.fill(total.data(), T(0), 1); });
        if (values.size() == 0) return total; // a sycl::reduction over nothing raises SIGFPE
        const dpx::indexer at(values);
        dpx::submit(queue, {total, values}, [&](sycl::handler &h) {
            h.parallel_for(sycl::range<1>(at.size()),
                           sycl::reduction(total.data(), sycl::plus<T>()),
                           [at, from = values.data()](sycl::id<1> i, auto &sum) {
                               const T value = from[at(i)[0]];
                               sum += value * value;
                           });
        });
        return total;
    });
}

PYBIND11_MODULE(numerics, m) {
    dpx::init();
    m.def("lerp", &interpolate, py::arg("start"), py::arg("end"), py::arg("weight"),
          py::arg("out") = py::none(), "Return start + weight * (end - start).");
    m.def("diff", &diff, py::arg("x"), py::arg("axis") = -1,
          "Return the differences of neighbours along an axis.");
    m.def("sum_of_squares", &sum_of_squares, py::arg("x"),
          "Return the sum of the squares of all elements, as an array with no axes.");
}
