// Exposes dispatch, views, the indexer and their kin to the tests. It has no kernel, so g++ builds
// it.
#include <dpx/pybind11.hpp>
#include <pybind11/stl.h>

namespace py = pybind11;
using any = dpx::array<void>;
using readable = dpx::array<const void>;
using numbers = std::vector<std::int64_t>;

// Sets every byte of a contiguous array.
static void set_bytes(const any &x, int value) {
    dpx::submit(x.queue(), {x},
                [&](sycl::handler &h) { h.memset(x.data(), value, x.size() * x.itemsize()); });
}

// A dpx array with the bytes that the device sees of a contiguous one.
static any copy(const readable &x) {
    auto out = dpx::empty_like(x);
    dpx::submit(x.queue(), {x, out},
                [&](sycl::handler &h) { h.memcpy(out.data(), x.data(), x.size() * x.itemsize()); });
    return out;
}

// An array that outlives the call that gave it.
struct held {
    any x;
};

PYBIND11_MODULE(toolkit, m) {
    dpx::init();
    m.def("typenum_among_all", [](readable x) {
        return dpx::dispatch<dpx::all_types>(
            x, [](auto typed) { return dpx::typenum_of<typename decltype(typed)::value_type>; });
    });
    m.def("size_of", [](int typenum) {
        py::gil_scoped_release released;
        return dpx::dispatch<dpx::signed_integers, float>(typenum,
                                                          [](auto zero) { return sizeof(zero); });
    });
    m.def("returned_by_dispatch", [](readable x) {
        auto result = dpx::dispatch<float, double>(x, [](auto typed) { return typed; });
        static_assert(std::is_same_v<decltype(result), readable>);
        return result;
    });
    m.def("as_float", [](any x) { return x.as<float>(); });

    m.def("empty",
          [](sycl::queue q, numbers shape, int type) { return dpx::empty(q, shape, type); });
    m.def("empty_like", [](readable x) { return dpx::empty_like(x); });
    m.def("empty_like", [](readable x, int typenum) { return dpx::empty_like(x, typenum); });
    m.def("mask_like", [](dpx::array<const float> x) { return dpx::empty_like<bool>(x); });

    using bound = std::optional<std::ptrdiff_t>;
    m.def("slice", [](any x, int axis, bound start, bound stop, std::ptrdiff_t step) {
        return x.slice(axis, start, stop, step);
    });
    m.def("select", [](any x, int axis, std::ptrdiff_t index) { return x.select(axis, index); });
    m.def("transpose", [](readable x, std::vector<int> axes) { return x.transpose(axes); });
    m.def("reshape", [](any x, numbers shape) { return x.reshape(shape); });
    m.def("broadcast_to", [](any x, numbers shape) { return x.broadcast_to(shape); });
    m.def("broadcast_shape", [](readable x, readable y) -> std::vector<Py_ssize_t> {
        return dpx::broadcast_shape(x, y);
    });
    m.def("as_strided", [](any x, numbers shape, numbers strides, std::ptrdiff_t offset) {
        return x.as_strided(shape, strides, offset);
    });
    m.def("set_row_then_copy", [](any x, std::ptrdiff_t row, int value, bool queue_first) {
        if (queue_first) x.queue();
        set_bytes(x.select(0, row), value);
        return copy(x);
    });
    m.def("rows_overlap", [](readable x, int first, int second) {
        return dpx::overlaps(x.select(0, first), x.select(0, second));
    });

    m.def("offsets", [](readable x, readable y, numbers indices) {
        const dpx::indexer at(x, y);
        static_assert(std::is_trivially_copyable_v<decltype(at)>);
        std::vector<std::array<std::ptrdiff_t, 2>> found;
        for (auto index : indices)
            found.push_back(at(index));
        return found;
    });
    m.def("walks_in_order",
          [](readable x, readable y) { return dpx::indexer(x, y).is_contiguous(); });
    m.def("overlap", [](readable x, readable y) {
        return std::make_pair(dpx::overlaps(x, y), dpx::same_elements(x, y));
    });
    m.def("overlaps_memory", [](readable x, dpx::const_memory y) { return dpx::overlaps(x, y); });
    m.def("common_queue", [](std::vector<readable> arrays) {
        return dpx::common_queue({arrays.begin(), arrays.end()});
    });

    m.def("wrap_memory", [](dpx::memory whole, std::size_t start) {
        return dpx::wrap_memory(whole.queue(), static_cast<char *>(whole.data()) + start,
                                whole.size() - start, whole.ptr());
    });
    m.def("wrap_read_only", [](dpx::memory whole) {
        const dpx::const_memory read = whole;
        return dpx::wrap_memory(read.queue(), read.data(), read.size(), read.ptr());
    });
    m.def("copy_memory", [](dpx::memory to, dpx::const_memory from) {
        dpx::submit(dpx::common_queue({to, from}), {to, from},
                    [&](sycl::handler &h) { h.memcpy(to.data(), from.data(), from.size()); });
    });

    m.def("set_bytes", &set_bytes);
    m.def("copy", &copy);
    py::class_<held>(m, "Held")
        .def(py::init([](any x) { return x.queue(), held{x}; }))
        .def("copy", [](const held &self) { return copy(self.x); });
}
