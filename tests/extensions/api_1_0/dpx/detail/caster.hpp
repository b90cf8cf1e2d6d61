// The conversions behind the pybind11 and nanobind casters. All of it needs the GIL.
#pragma once

#include "../dpx.hpp"

namespace DPX_NAMESPACE {
namespace detail {

template <class T, class = void> inline constexpr bool is_sycl_class = false;
template <class T>
inline constexpr bool is_sycl_class<T, std::void_t<decltype(sycl_class<T>::cls)>> = true;

// The type number that an operand class asks dpx_view_check for.
template <class T> struct wanted;
template <class T> struct wanted<array<T>> : std::integral_constant<int, typenum_of<T>> {};
template <> struct wanted<memory> : std::integral_constant<int, DPX_MEMORY_BYTES> {};

template <class T> inline constexpr bool has_caster = is_sycl_class<T>;
template <class T> inline constexpr bool has_caster<array<T>> = true;
template <> inline constexpr bool has_caster<memory> = true;

// The name shown in signatures. `Text::of` makes the binding library's compile-time string.
template <class Text, class T> constexpr auto signature_name(const T *) {
    return Text::of(sycl_class<T>::name);
}

template <class Text> constexpr auto signature_name(const memory *) {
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

// Holds one argument. There is no value until it is loaded, since a default sycl::queue would
// select a device.
template <class T> class argument {
  public:
    // Declines another type or dtype, so that the next overload is tried. The right type that
    // cannot be used (a read-only array, a dpctl on another libsycl) is declined in the strict
    // pass over the overloads. In the `last_pass` it is accepted, and `get` throws the reason.
    bool load(PyObject *object, bool last_pass) noexcept {
        try {
            error_ = nullptr;
            init();
            return convert(object);
        } catch (...) {
            error_ = std::current_exception();
            return last_pass;
        }
    }

    bool usable() const noexcept { return !error_; }

    T &get() {
        if (error_) std::rethrow_exception(error_);
        return *value_;
    }

  private:
    bool convert(PyObject *object) {
        if constexpr (is_sycl_class<T>) {
            PyObject *converted;
            if (!checked(dpx_convert(object, sycl_class<T>::cls, &converted))) return false;
            value_.emplace(unwrap<T>(reference(converted).get()));
        } else {
            if (!checked(dpx_view_check(object, wanted<T>::value))) return false;
            value_.emplace(object);
        }
        return true;
    }

    std::optional<T> value_;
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
