// What arrays and memory objects share, and the questions that are asked of several at once.
#pragma once

#include "view.hpp"

#include <cstddef>
#include <vector>

namespace DPX_NAMESPACE {
namespace detail {
struct inside;
}

/// What dpx::array and dpx::memory share. Copies refer to the same object and keep it alive.
class operand {
  public:
    /// The queue that the data belongs to. A NumPy array has the first it is used with, and takes
    /// the default queue if `queue()` or `data()` is called before that; see dpx::common_queue.
    sycl::queue queue() const {
        detail::with_gil gil;
        DpxView *own = &state().view;
        if (!own->queue) detail::checked(dpx_common_queue(&own, 1));
        return detail::unwrap<sycl::queue>(own->queue);
    }

    /// Makes `data()` usable on `queue`, or throws. dpx::submit does this itself.
    void bind(const sycl::queue &queue) const {
        detail::with_gil gil;
        state().bind(detail::wrapper_of(queue).get());
    }

    /// Blocks until no work is pending, for code that does not go through dpx::submit.
    void wait() const {
        detail::with_gil gil;
        detail::checked(dpx_wait(view().handle));
    }

    std::size_t size() const { return view().size; }

    /// The Python object, borrowed.
    PyObject *ptr() const { return view().object; }

  protected:
    operand() = default;
    operand(detail::shared_view state, int access) : state_(std::move(state)), access_(access) {}
    operand(PyObject *object, int typenum, int access) : access_(access) {
        detail::with_gil gil;
        init();
        state_ = detail::shared_view::open([&](DpxView *view) {
            return dpx_view_open(object, typenum, access, view) < 0 ? -1 : 1;
        });
    }

    detail::open_view &state() const {
        if (!state_.get())
            throw std::logic_error("this dpx::array or dpx::memory refers to nothing");
        return *state_.get();
    }
    const DpxView &view() const { return state().view; }

  private:
    friend detail::inside;

    detail::shared_view state_;
    int access_ = DPX_READ;
};

namespace detail {

template <class T> inline constexpr int access_to = std::is_const_v<T> ? DPX_READ : DPX_WRITE;

// How dpx's own functions reach what is private to an operand.
struct inside {
    static open_view &state(const operand &x) { return x.state(); }
    static const shared_view &shared(const operand &x) { return x.state_; }
    static shared_view &shared(operand &x) { return x.state_; }
    static int access(const operand &x) { return x.access_; }
    template <class Operand> static Operand make(shared_view state) {
        return Operand(std::move(state));
    }
};

inline int overlap(const operand &first, const operand &second) {
    with_gil gil;
    return checked(dpx_view_overlap(&inside::state(first).view, &inside::state(second).view));
}

} // namespace detail

/// A USM memory object of dpx or dpctl. `size()` counts bytes.
template <class Void> class basic_memory : public operand {
  public:
    basic_memory() = default;
    explicit basic_memory(PyObject *object)
        : operand(object, DPX_MEMORY_BYTES, detail::access_to<Void>) {}

    /// `memory` converts to `const_memory`.
    template <class V = Void, std::enable_if_t<std::is_const_v<V>, int> = 0>
    basic_memory(const basic_memory<void> &other) : basic_memory(detail::inside::shared(other)) {}

    Void *data() const { return view().data; }

  private:
    friend detail::inside;
    explicit basic_memory(detail::shared_view state)
        : operand(std::move(state), detail::access_to<Void>) {}
};

using memory = basic_memory<void>;
/// Only reads, and so also takes read-only memory.
using const_memory = basic_memory<const void>;

/// The queue for work on several operands: the first that one has, and NumPy's arrays follow it.
/// ValueError if another is in a different context.
inline sycl::queue common_queue(const std::vector<operand> &operands) {
    using namespace detail;
    std::vector<DpxView *> views;
    for (const operand &each : operands)
        views.push_back(&inside::state(each).view);
    with_gil gil;
    init();
    return unwrap<sycl::queue>(checked(dpx_common_queue(views.data(), views.size())).get());
}

/// Whether two operands have a byte in common. Interleaved elements have none.
inline bool overlaps(const operand &first, const operand &second) {
    return detail::overlap(first, second) != DPX_DISJOINT;
}

/// Whether two operands overlap so that each index names the same element in both.
inline bool same_elements(const operand &first, const operand &second) {
    return detail::overlap(first, second) == DPX_IDENTICAL;
}

} // namespace DPX_NAMESPACE
