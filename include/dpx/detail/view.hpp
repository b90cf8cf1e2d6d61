// An open DpxView, shared by the copies of a dpx::array so that copying needs no GIL.
#pragma once

#include "python.hpp"

#include <utility>

namespace DPX_NAMESPACE {
namespace detail {

struct open_view {
    void bind(PyObject *queue) {
        checked(dpx_view_bind(&view, queue));
        bound = true;
    }

    const DpxView &on_device() {
        if (!bound) {
            with_gil gil;
            bind(nullptr);
        }
        return view;
    }

    std::atomic<long> references;
    // False for a NumPy array until its pointer is wanted, and again after a submission has
    // written it back: binding anew is how dpx learns that it may change once more.
    std::atomic<bool> bound;
    DpxView view;
};

// Closed views, kept because allocating one would be most of what a caster costs. The GIL guards
// them.
struct spare_views {
    open_view *take() { return count ? views[--count] : new open_view; }

    void give(open_view *view) {
        if (__builtin_expect(count < std::size(views), 1))
            views[count++] = view;
        else
            delete view;
    }

    std::size_t count;
    open_view *views[16];
};
inline spare_views spares{};

// Counts references as std::shared_ptr does, but lets a caster skip the atomics and the GIL check.
class shared_view {
  public:
    shared_view() = default;
    shared_view(const shared_view &other) noexcept : view_(other.view_) {
        if (view_) view_->references.fetch_add(1, std::memory_order_relaxed);
    }
    shared_view(shared_view &&other) noexcept : view_(std::exchange(other.view_, nullptr)) {}
    shared_view &operator=(shared_view other) noexcept {
        std::swap(view_, other.view_);
        return *this;
    }
    ~shared_view() {
        if (view_) release(view_);
    }

    // Calls `fill(DpxView *)`, which returns as dpx_view_try does; for 0 the result is empty.
    // Needs the GIL.
    template <class Fill> static shared_view open(Fill fill) {
        return shared_view(filled(fill, 1));
    }

    open_view *get() const { return view_; }

  private:
    template <class T> friend class operand_slot;

    explicit shared_view(open_view *counted) : view_(counted) {}

    template <class Fill> static open_view *filled(Fill fill, long references) {
        open_view *fresh = spares.take();
        if (int status = fill(&fresh->view); __builtin_expect(status <= 0, 0)) {
            spares.give(fresh);
            checked(status);
            return nullptr;
        }
        fresh->references.store(references, std::memory_order_relaxed);
        fresh->bound.store(!(fresh->view.flags & DPX_HOST_ARRAY), std::memory_order_relaxed);
        return fresh;
    }

    static void close(open_view *last) noexcept {
        if (dpx_view_close(&last->view) < 0) PyErr_WriteUnraisable(nullptr);
        spares.give(last);
    }

    __attribute__((noinline)) static void release(open_view *view) noexcept {
        if (view->references.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
        if (!Py_IsInitialized()) return;
        with_gil gil;
        close(view);
    }

    open_view *view_ = nullptr;
};

} // namespace detail
} // namespace DPX_NAMESPACE
