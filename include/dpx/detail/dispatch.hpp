// From a dtype that is known at run time to code that was compiled for it.
#pragma once

#include "array.hpp"

#include <cstdint>

namespace DPX_NAMESPACE {

/// A list of element types, or of such lists, for dpx::dispatch.
template <class... Ts> struct types {};

using signed_integers = types<std::int8_t, std::int16_t, std::int32_t, std::int64_t>;
using unsigned_integers = types<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>;
using integers = types<signed_integers, unsigned_integers>;
using floats = types<sycl::half, float, double>;
using complexes = types<std::complex<float>, std::complex<double>>;
using all_types = types<bool, integers, floats, complexes>;

namespace detail {

// `Done` with the element types among `Rest` added.
template <class Done, class... Rest> struct flatten {
    using type = Done;
};
template <class... Done, class T, class... Rest>
struct flatten<types<Done...>, T, Rest...> : flatten<types<Done..., T>, Rest...> {};
template <class... Done, class... Inner, class... Rest>
struct flatten<types<Done...>, types<Inner...>, Rest...>
    : flatten<types<Done...>, Inner..., Rest...> {};

// What a dispatch returns: the one type of all its branches, or for arrays one of any dtype.
template <class First, class... Others> struct common_result {
    static_assert((std::is_same_v<First, Others> && ...),
                  "dpx::dispatch needs one return type for every dtype, or dpx::arrays");
    using type = First;
};
template <class T, class... Us> struct common_result<array<T>, array<Us>...> {
    using type = array<std::conditional_t<(std::is_same_v<T, Us> && ...), T, const_like<T, void>>>;
};

template <class Result, class Body, class T, class... Rest>
Result call_for(int typenum, Body &body, types<T, Rest...>) {
    if constexpr (sizeof...(Rest) > 0)
        if (typenum != typenum_of<T>) return call_for<Result>(typenum, body, types<Rest...>{});
    if constexpr (std::is_same_v<Result, decltype(body(T{}))>)
        return body(T{});
    else
        return body(T{}).template as<void>();
}

template <class Body, class... Ts> auto dispatch_among(int typenum, Body &body, types<Ts...> all) {
    static_assert(sizeof...(Ts) > 0, "name the dtypes, as in dpx::dispatch<float, double>");
    if (((typenum != typenum_of<Ts>) && ...)) refuse_dtype({typenum_of<Ts>...}, typenum);
    return call_for<typename common_result<decltype(body(Ts{}))...>::type>(typenum, body, all);
}

} // namespace detail

/// Calls `body(T{})` for the `T` among `Ts` that has this type number, and returns its result.
/// Any other is a TypeError that lists them.
template <class... Ts, class Body> auto dispatch(int typenum, Body &&body) {
    return detail::dispatch_among(typenum, body, typename detail::flatten<types<>, Ts...>::type{});
}

/// Calls `body(x.as<T>())` for the `T` among `Ts` that `x` holds, in the same way.
template <class... Ts, class U, class Body> auto dispatch(const array<U> &x, Body &&body) {
    return dpx::dispatch<Ts...>(x.typenum(),
                                [&](auto zero) { return body(x.template as<decltype(zero)>()); });
}

} // namespace DPX_NAMESPACE
