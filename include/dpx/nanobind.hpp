// nanobind casters for SYCL's queue, device, context, event and kernel, dpx::array and dpx::memory.
#pragma once

#include <nanobind/nanobind.h>

#include "detail/caster.hpp"

namespace DPX_NAMESPACE {
namespace detail {

struct nanobind_text {
    template <std::size_t N> static constexpr auto of(const char (&text)[N]) {
        return nanobind::detail::const_name(text);
    }
};

inline void register_with_nanobind() {
    nanobind::register_exception_translator(
        [](const std::exception_ptr &thrown, void *) { translate(thrown); });
}

inline const bool uses_nanobind = (register_translator = register_with_nanobind, true);

} // namespace detail
} // namespace DPX_NAMESPACE

namespace NB_NAMESPACE {
namespace detail {

template <class T> struct type_caster<T, enable_if_t<dpx::detail::has_caster<T>>> {
    using Value = T;
    static constexpr auto Name =
        dpx::detail::signature_name<dpx::detail::nanobind_text>(static_cast<const T *>(nullptr));
    template <class U> using Cast = movable_cast_t<U>;
    template <class U> bool can_cast() const noexcept { return argument_.usable(); }

    bool from_python(handle source, uint32_t flags, cleanup_list *) noexcept {
        return argument_.load(source.ptr(), flags & uint32_t(cast_flags::convert));
    }

    static handle from_cpp(const T &value, rv_policy, cleanup_list *) noexcept {
        try {
            return dpx::detail::to_python(value);
        } catch (const dpx::python_error &error) {
            error.restore();
        } catch (const std::exception &error) {
            PyErr_SetString(PyExc_RuntimeError, error.what());
        }
        return {};
    }
    static handle from_cpp(const T *value, rv_policy policy, cleanup_list *cleanup) noexcept {
        return value ? from_cpp(*value, policy, cleanup) : none().release();
    }

    explicit operator T *() { return &argument_.get(); }
    explicit operator T &() { return argument_.get(); }
    explicit operator T &&() { return std::move(argument_.get()); }

  private:
    dpx::detail::argument<T> argument_;
};

} // namespace detail
} // namespace NB_NAMESPACE
