// The type number and the name of each C++ element type.
#pragma once

#include "python.hpp"

#include <complex>
#include <type_traits>
#include <vector>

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

// clang-format off
#define DPX_EACH_DTYPE(row)                                                                        \
    row(DPX_ANY_DTYPE, "generic") row(DPX_BOOL, "bool")                                            \
    row(DPX_INT8, "int8") row(DPX_INT16, "int16") row(DPX_INT32, "int32") row(DPX_INT64, "int64")  \
    row(DPX_UINT8, "uint8") row(DPX_UINT16, "uint16") row(DPX_UINT32, "uint32")                    \
    row(DPX_UINT64, "uint64") row(DPX_FLOAT16, "float16") row(DPX_FLOAT32, "float32")              \
    row(DPX_FLOAT64, "float64") row(DPX_COMPLEX64, "complex64") row(DPX_COMPLEX128, "complex128")
// clang-format on

// For signatures, which are put together at compile time.
template <int typenum> struct dtype_name;
#define DPX_NAME_STRUCT(typenum, name)                                                             \
    template <> struct dtype_name<typenum> {                                                       \
        static constexpr char text[] = "numpy." name;                                              \
    };
DPX_EACH_DTYPE(DPX_NAME_STRUCT)

inline std::string name_of(int typenum) {
#define DPX_RETURN_NAME(number, name)                                                              \
    if (typenum == number) return name;
    DPX_EACH_DTYPE(DPX_RETURN_NAME)
    return "type number " + std::to_string(typenum);
}

#undef DPX_RETURN_NAME
#undef DPX_NAME_STRUCT
#undef DPX_EACH_DTYPE

[[noreturn]] inline void refuse_dtype(const std::vector<int> &wanted, int typenum) {
    std::string names;
    for (std::size_t i = 0; i < wanted.size(); ++i)
        names += (i == 0 ? "" : i + 1 < wanted.size() ? ", " : " or ") + name_of(wanted[i]);
    throw_type_error("expected an array of " + names + ", got one of " + name_of(typenum) +
                     "; convert it with astype");
}

} // namespace detail

/// The DPX_* number of an element type, which is also NumPy's `dtype.num`.
template <class T> inline constexpr int typenum_of = detail::find_typenum<std::remove_cv_t<T>>();

} // namespace DPX_NAMESPACE
