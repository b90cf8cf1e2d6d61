// pybind11 casters for SYCL's queue, device, context, event and kernel, dpx::array and dpx::memory.
#pragma once

#include <pybind11/pybind11.h>

#include "detail/caster.hpp"

namespace DPX_NAMESPACE {
namespace detail {

struct pybind11_text {
    template <std::size_t N> static constexpr auto of(const char (&text)[N]) {
        return pybind11::detail::const_name(text);
    }
};

inline void register_with_pybind11() {
    pybind11::register_local_exception_translator(
        [](std::exception_ptr thrown) { translate(thrown); });
}

inline const bool uses_pybind11 = (register_translator = register_with_pybind11, true);

} // namespace detail
} // namespace DPX_NAMESPACE

namespace PYBIND11_NAMESPACE {
namespace detail {

template <class T> class type_caster<T, enable_if_t<dpx::detail::has_caster<T>>> {
  public:
    static constexpr auto name =
        dpx::detail::signature_name<dpx::detail::pybind11_text>(static_cast<const T *>(nullptr));
    template <class U> using cast_op_type = movable_cast_op_type<U>;

    bool load(handle source, bool convert) { return argument_.load(source.ptr(), convert); }

    static handle cast(const T &value, return_value_policy, handle) {
        return dpx::detail::to_python(value);
    }
    static handle cast(const T *value, return_value_policy policy, handle parent) {
        return value ? cast(*value, policy, parent) : none().release();
    }

    operator T *() { return &argument_.get(); }
    operator T &() { return argument_.get(); }
    operator T &&() && { return std::move(argument_.get()); }

  private:
    dpx::detail::argument<T> argument_;
};

} // namespace detail
} // namespace PYBIND11_NAMESPACE
