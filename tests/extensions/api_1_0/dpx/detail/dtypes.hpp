// The type number and the name of each C++ element type.
#pragma once

#include "python.hpp"

#include <complex>
#include <type_traits>

namespace DPX_NAMESPACE {
namespace detail {

template <class T> constexpr int find_typenum() {
    if constexpr (std::is_void_v<T>) {
        return DPX_ANY_DTYPE;
    } else if constexpr (std::is_same_v<T, bool>) {
        return DPX_BOOL;
    } else if constexpr (std::is_integral_v<T> && sizeof(T) <= 8) {
        // By size, since long and long long are distinct types of one dtype.
        int number = sizeof(T) == 1   ? DPX_INT8
                     : sizeof(T) == 2 ? DPX_INT16
                     : sizeof(T) == 4 ? DPX_INT32
                                      : DPX_INT64;
        return number + std::is_unsigned_v<T>;
    } else if constexpr (std::is_same_v<T, sycl::half>) {
        return DPX_FLOAT16;
    } else if constexpr (std::is_same_v<T, float>) {
        return DPX_FLOAT32;
    } else if constexpr (std::is_same_v<T, double>) {
        return DPX_FLOAT64;
    } else if constexpr (std::is_same_v<T, std::complex<float>>) {
        return DPX_COMPLEX64;
    } else {
        static_assert(std::is_same_v<T, std::complex<double>>,
                      "the elements of a dpx::array are bool, integers, sycl::half, float, double, "
                      "std::complex of the last two, or void for any of them");
        return DPX_COMPLEX128;
    }
}

template <int typenum> struct dtype_name;

#define DPX_DTYPE_NAME(typenum, name)                                                              \
    template <> struct dtype_name<typenum> {                                                       \
        static constexpr char text[] = "numpy." name;                                              \
    }
DPX_DTYPE_NAME(DPX_ANY_DTYPE, "generic");
DPX_DTYPE_NAME(DPX_BOOL, "bool");
DPX_DTYPE_NAME(DPX_INT8, "int8");
DPX_DTYPE_NAME(DPX_UINT8, "uint8");
DPX_DTYPE_NAME(DPX_INT16, "int16");
DPX_DTYPE_NAME(DPX_UINT16, "uint16");
DPX_DTYPE_NAME(DPX_INT32, "int32");
DPX_DTYPE_NAME(DPX_UINT32, "uint32");
DPX_DTYPE_NAME(DPX_INT64, "int64");
DPX_DTYPE_NAME(DPX_UINT64, "uint64");
DPX_DTYPE_NAME(DPX_FLOAT16, "float16");
DPX_DTYPE_NAME(DPX_FLOAT32, "float32");
DPX_DTYPE_NAME(DPX_FLOAT64, "float64");
DPX_DTYPE_NAME(DPX_COMPLEX64, "complex64");
DPX_DTYPE_NAME(DPX_COMPLEX128, "complex128");
#undef DPX_DTYPE_NAME

} // namespace detail

/// The DPX_* number of an element type, which is also NumPy's `dtype.num`.
template <class T> inline constexpr int typenum_of = detail::find_typenum<std::remove_cv_t<T>>();

} // namespace DPX_NAMESPACE
