// Functions that expose the C++ layer to the tests, under pybind11 or, with NANOBIND, nanobind.
// It never calls dpx::init, so that the tests see the casters set themselves up.
// It keeps to version 1.0 of the API, and is built with that release's headers too.
#ifdef NANOBIND
#include <dpx/nanobind.hpp>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>
namespace binding = nanobind;
#define PROBE_MODULE(m) NB_MODULE(probe_nanobind, m)
#else
#include <dpx/pybind11.hpp>
#include <pybind11/stl.h>
namespace binding = pybind11;
#define PROBE_MODULE(m) PYBIND11_MODULE(probe_pybind11, m)
#endif

#include <optional>
#include <thread>

using std::int64_t;

static std::atomic<int> live_blocks{0};
static std::optional<dpx::array<int64_t>> kept;

template <class T> static T same(T value) { return value; }

template <class T> static T *element(T *data, int64_t i, const int64_t (&layout)[3]) {
    return data + i / layout[0] * layout[1] + i % layout[0] * layout[2];
}

// out = in + 1 for vectors or matrices. One work-item first spins, so that unordered work loses.
static sycl::event increment(sycl::queue q, dpx::array<const int64_t> in, dpx::array<int64_t> out,
                             int64_t spins) {
    auto layout_of = [](const auto &x, int64_t (&layout)[3]) {
        layout[0] = x.ndim() ? x.shape(-1) : 1;
        layout[1] = x.ndim() > 1 ? x.stride(0) : 0;
        layout[2] = x.ndim() ? x.stride(-1) : 0;
    };
    int64_t from[3], to[3], size = in.size();
    layout_of(in, from);
    layout_of(out, to);
    return dpx::submit(q, {in, out}, [&](sycl::handler &h) {
        h.single_task([=, source = in.data(), dest = out.data()] {
            std::uint64_t state = 88172645463325252ull; // xorshift never reaches 0
            for (int64_t i = 0; i < spins; ++i)
                state ^= state << 13, state ^= state >> 7, state ^= state << 17;
            for (int64_t i = 0; state && i < size; ++i)
                *element(dest, i, to) = *element(source, i, from) + 1;
        });
    });
}

static std::shared_ptr<int64_t> counted_block(sycl::queue q, int size) {
    int64_t *data = sycl::malloc_shared<int64_t>(size, q);
    for (int i = 0; i < size; ++i)
        data[i] = i;
    ++live_blocks;
    return {data, [q](int64_t *block) {
                sycl::free(block, q);
                --live_blocks;
            }};
}

template <class... Ts> static std::vector<int> typenums() { return {dpx::typenum_of<Ts>...}; }

PROBE_MODULE(m) {
    using unlocked = binding::call_guard<binding::gil_scoped_release>;
    m.def("same", &same<sycl::queue>);
    m.def("same", &same<sycl::device>);
    m.def("same", &same<sycl::context>);
    m.def("same", &same<sycl::event>);
    m.def("same", &same<sycl::kernel>);
    m.def("same", &same<dpx::memory>);
    m.def("same", &same<dpx::array<const void>>);
    m.def("same", [](int) { return "int"; });
    m.def("in_order", [](const sycl::queue &q) { return q.is_in_order(); });
    m.def("devices_of", [](std::vector<sycl::queue> queues) {
        std::vector<sycl::device> devices;
        for (auto &q : queues)
            devices.push_back(q.get_device());
        return devices;
    });
    m.def("new_queue",
          [](sycl::queue like) { return sycl::queue(like.get_context(), like.get_device()); });
    m.def("kernel_arguments",
          [](sycl::kernel k) { return k.get_info<sycl::info::kernel::num_args>(); });
    m.def("fail", [](sycl::queue) { throw sycl::exception(sycl::errc::invalid, "probe failure"); });
    m.def("wait_holding_gil", [](sycl::queue q) { q.wait(); });

    m.def(
        "typenums",
        &typenums<bool, int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t, long, unsigned long,
                  long long, sycl::half, float, double, std::complex<float>, std::complex<double>>);
    m.def("dtype_name", [](dpx::array<const float>, double) { return "float32"; });
    m.def("dtype_name", [](dpx::array<const int64_t>, double) { return "int64"; });
    m.def("explicit_view", [](binding::handle x) { return dpx::array<float>(x.ptr()).size(); });
    m.def("layout", [](dpx::array<const void> x) {
        std::vector<int64_t> shape, strides;
        for (int axis = 0; axis < x.ndim(); ++axis)
            shape.push_back(x.shape(axis)), strides.push_back(x.stride(axis));
        return std::make_tuple(shape, strides, x.is_c_contiguous(), x.is_f_contiguous());
    });
    m.def("extent", [](dpx::array<const void> x, int axis) { return x.shape(axis); });
    m.def("address", [](dpx::array<const void> x) { return std::uintptr_t(x.data()); });
    m.def("queue_of", [](dpx::array<const void> x) { return x.queue(); });

    m.def("increment", &increment);
    m.def("increment_without_gil", &increment, unlocked());
    m.def(
        "increment_on_thread",
        [](sycl::queue q, dpx::array<int64_t> x) {
            std::thread([q, x] { increment(q, x, x, 0); }).join();
        },
        unlocked());
    m.def("increment_twice", [](sycl::queue q, dpx::array<int64_t> x) {
        increment(q, x, x, 0);
        increment(q, x, x, 0);
    });
    m.def("zero_unordered", [](sycl::queue q, dpx::array<int64_t> x) {
        x.bind(q);
        x.wait();
        q.memset(x.data(), 0, x.size() * sizeof(int64_t)).wait();
    });
    m.def("increment_reopened", [](dpx::array<void> x) {
        sycl::queue q = x.queue();
        dpx::array<int64_t> typed(x.ptr());
        increment(q, typed, typed, 0);
    });
    m.def("increment_after_zeroing", [](sycl::queue q, dpx::array<void> x) {
        x.bind(q);
        q.memset(x.data(), 0, x.size() * sizeof(int64_t));
        q.wait();
        dpx::array<int64_t> typed(x.ptr());
        increment(q, typed, typed, 0);
    });
    m.def("keep", [](dpx::array<int64_t> x) {
        x.data();
        kept = x;
    });
    m.def("let_go", [] { kept.reset(); });
    m.def("increment_each", [](sycl::queue q, std::vector<dpx::array<int64_t>> arrays) {
        for (auto &x : arrays)
            x.bind(q);
        for (auto &x : arrays)
            increment(q, x, x, 0);
    });
    m.def("tail", [](dpx::array<int64_t> x) {
        return dpx::wrap(x.queue(), x.data() + 1, {x.size() - 1}, x.ptr());
    });
    m.def("increment_tail", [](dpx::array<int64_t> x) {
        auto tail = dpx::wrap(x.queue(), x.data() + 1, {x.size() - 1}, x.ptr());
        increment(x.queue(), tail, tail, 10'000'000);
    });
    m.def("negate_on_host", [](sycl::queue q, dpx::array<int64_t> x) {
        return dpx::submit(q, {x}, [&](sycl::handler &h) {
            h.host_task([first = x.data()] { *first = -*first; });
        });
    });
    m.def("keep_alive", [](sycl::queue q, sycl::event e, binding::handle owner) {
        dpx::keep_alive(q, e, owner.ptr());
    });

    m.def("empty", [](sycl::queue q, std::vector<int64_t> shape, int kind) {
        return dpx::empty<int64_t>(q, shape, sycl::usm::alloc(kind));
    });
    m.def("allocate", [](sycl::queue q, std::size_t nbytes) {
        return dpx::allocate(q, nbytes, sycl::usm::alloc::shared);
    });
    m.def("set_bytes", [](dpx::memory block, int value) {
        dpx::submit(block.queue(), {block},
                    [&](sycl::handler &h) { h.memset(block.data(), value, block.size()); });
    });
    m.def("wrapped", [](sycl::queue q) {
        auto block = counted_block(q, 6);
        return dpx::wrap(q, block.get(), {2, 3}, block);
    });
    m.def("wrapped_backwards_readonly", [](sycl::queue q) {
        auto block = counted_block(q, 6);
        return dpx::wrap<const int64_t>(q, block.get() + 5, {3}, block, {-2});
    });
    m.def("live_blocks", [] { return live_blocks.load(); });
}
