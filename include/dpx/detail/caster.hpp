// The conversions behind the pybind11 and nanobind casters. All of it needs the GIL.
#pragma once

#include "../dpx.hpp"

namespace DPX_NAMESPACE {
namespace detail {

template <class T, class = void> inline constexpr bool is_sycl_class = false;
template <class T>
inline constexpr bool is_sycl_class<T, std::void_t<decltype(sycl_class<T>::cls)>> = true;

// What an operand class asks dpx_view_try for.
template <class T> struct wanted;
template <class T> struct wanted<array<T>> {
    static constexpr int typenum = typenum_of<T>, access = access_to<T>;
};
template <class Void> struct wanted<basic_memory<Void>> {
    static constexpr int typenum = DPX_MEMORY_BYTES, access = access_to<Void>;
};

template <class T> inline constexpr bool has_caster = is_sycl_class<T>;
template <class T> inline constexpr bool has_caster<array<T>> = true;
template <class Void> inline constexpr bool has_caster<basic_memory<Void>> = true;

// The name shown in signatures. `Text::of` makes the binding library's compile-time string.
template <class Text, class T> constexpr auto signature_name(const T *) {
    return Text::of(sycl_class<T>::name);
}

template <class Text, class Void> constexpr auto signature_name(const basic_memory<Void> *) {
    return Text::of("dpx.memory.MemoryUSMDevice | dpx.memory.MemoryUSMShared | "
                    "dpx.memory.MemoryUSMHost");
}

template <class Text, class T> constexpr auto signature_name(const array<T> *) {
    auto start = Text::of("typing.Annotated[dpx.tensor.usm_ndarray, ") +
                 Text::of(dtype_name<typenum_of<T>>::text);
    if constexpr (std::is_const_v<T>)
        return start + Text::of("]");
    else
        return start + Text::of(", \"writable\"]");
}

// Holds a SYCL object. There is none until it is loaded, since a default sycl::queue would select
// a device.
template <class T> class sycl_slot {
  public:
    bool fill(PyObject *object) {
        PyObject *converted;
        if (!checked(dpx_convert(object, sycl_class<T>::cls, &converted))) return false;
        value_.emplace(unwrap<T>(reference(converted).get()));
        return true;
    }
    T &get() { return *value_; }

  private:
    std::optional<T> value_;
};

// Holds an operand, and a second reference to its view. That one is usually the last to go, and
// goes with the caster, where the GIL is known to be held.
template <class T> class operand_slot {
  public:
    ~operand_slot() {
        open_view *&own = inside::shared(value_).view_, *&last = last_.view_;
        const bool both = own == last; // unless the value was moved to a parameter
        if (!last || last->references.load(std::memory_order_acquire) != 1 + both) return;
        if (both) own = nullptr;
        if (Py_IsInitialized()) shared_view::close(std::exchange(last, nullptr));
    }

    bool fill(PyObject *object) {
        if (__builtin_expect(last_.get() != nullptr, 0)) clear(); // a caster may be used again
        auto try_object = [&](DpxView *view) {
            return dpx_view_try(object, wanted<T>::typenum, wanted<T>::access, view);
        };
        return (inside::shared(value_).view_ = last_.view_ = shared_view::filled(try_object, 2));
    }
    T &get() { return value_; }

  private:
    __attribute__((noinline)) void clear() {
        inside::shared(value_) = {};
        last_ = {};
    }

    T value_ = inside::make<T>({});
    shared_view last_;
};

// Holds one argument.
template <class T> class argument {
  public:
    // Declines another type or dtype, so that the next overload is tried. The right type that
    // cannot be used (a read-only array, a dpctl on another libsycl) is declined in the strict
    // pass over the overloads. In the `last_pass` it is accepted, and `get` throws the reason.
    __attribute__((always_inline)) bool load(PyObject *object, bool last_pass) noexcept {
        try {
            if (error_) error_ = nullptr;
            init();
            return slot_.fill(object);
        } catch (...) {
            error_ = std::current_exception();
            return last_pass;
        }
    }

    bool usable() const noexcept { return !error_; }

    T &get() {
        if (error_) std::rethrow_exception(error_);
        return slot_.get();
    }

  private:
    std::conditional_t<is_sycl_class<T>, sycl_slot<T>, operand_slot<T>> slot_;
    std::exception_ptr error_;
};

// A new reference.
template <class T> PyObject *to_python(const T &value) {
    if constexpr (is_sycl_class<T>)
        return wrapper_of(value).release();
    else
        return Py_NewRef(value.ptr());
}

} // namespace detail
} // namespace DPX_NAMESPACE
