// oneMKL's routines by name and element type. Their arguments, addresses too, arrive as integers.
#pragma once

#include "api.hpp"
#include <map>
#include <typeinfo>

namespace dpx_onemkl {

using namespace oneapi::mkl;
using Integers = const std::vector<Int> &;
using Arguments = const std::vector<std::uint64_t> &; // a GPU's addresses may use all 64 bits

inline Queue queue_at(const void *handle) { return *(sycl::queue *)handle; }

template <class Wanted> Wanted argument(Arguments values, size_t position) {
    if constexpr (std::is_same_v<Wanted, After>) {
        static const std::vector<sycl::event> no_events;
        return no_events;
    } else {
        return (Wanted)values.at(position);
    }
}

template <class R, class... Args, size_t... I>
R invoke(R (*function)(Queue, Args...), Queue queue, Arguments values, std::index_sequence<I...>) {
    return function(queue, argument<Args>(values, I)...);
}

template <class R, class... Args>
std::function<R(Queue, Arguments)> wrap(R (*function)(Queue, Args...)) {
    return [function](Queue queue, Arguments values) {
        return invoke(function, queue, values, std::index_sequence_for<Args...>());
    };
}

struct Routine {
    std::function<Int(Queue, Arguments)> scratchpad_size;
    std::function<sycl::event(Queue, Arguments)> submit;
};

#define DPX_ENTRY(name, T, ...)                                                                    \
    {#name " " #T,                                                                                 \
     {wrap(&lapack::name##_scratchpad_size<T>),                                                    \
      wrap<sycl::event, __VA_ARGS__, T *, Int, After>(&lapack::name)}},
inline const std::map<std::string, Routine> routines{DPX_EACH_ROUTINE(DPX_ENTRY)};

inline Int scratchpad_size(const std::string &routine, const void *queue, Arguments sizes) {
    return routines.at(routine).scratchpad_size(queue_at(queue), sizes);
}

inline sycl::event submit(const std::string &routine, const void *queue, Arguments arguments) {
    return routines.at(routine).submit(queue_at(queue), arguments);
}

// `numbers` are the fields of a Gemm, and `matrices` the addresses of a, b and c.
template <class T, class S>
sycl::event gemm(const void *queue, Integers numbers, Arguments matrices, const void *after) {
    enum { m, n, k, batches, a_is_transposed, lda, a_stride, b_is_transposed, ldb, b_stride };
    const auto &x = numbers;
    return blas::column_major::gemm_batch(
        queue_at(queue), transpose(x[a_is_transposed]), transpose(x[b_is_transposed]), x[m], x[n],
        x[k], S(1), (const T *)matrices[0], x[lda], x[a_stride], (const T *)matrices[1], x[ldb],
        x[b_stride], S(0), (S *)matrices[2], x[m], x[m] * x[n], x[batches],
        blas::compute_mode::standard, {*static_cast<const sycl::event *>(after)});
}

inline sycl::event submit_gemm(bool is_half, const void *queue, Integers numbers,
                               Arguments matrices, const void *after) {
    const auto function = is_half ? gemm<sycl::half, float> : gemm<double, double>;
    return function(queue, numbers, matrices, after);
}

// A plan for a batch of transforms in one direction.
using Plan = std::function<sycl::event(void *source, void *destination, const void *after)>;

template <class R, class Signal>
Plan plan_for(Queue queue, Integers lengths, Int number, bool is_forward, double scale) {
    using dft::config_param, dft::domain, dft::precision;
    constexpr bool is_real = std::is_same_v<R, Signal>;
    using Descriptor = dft::descriptor<sizeof(R) == 8 ? precision::DOUBLE : precision::SINGLE,
                                       is_real ? domain::REAL : domain::COMPLEX>;
    auto plan = std::make_shared<Descriptor>(lengths);
    auto pack = [&](config_param strides_name, config_param distance_name, bool is_halved) {
        std::vector<Int> strides(lengths.size() + 1); // they follow an offset
        Int step = 1;
        for (size_t axis = lengths.size(); axis-- > 0; is_halved = false) {
            strides[axis + 1] = step;
            step *= is_halved ? lengths[axis] / 2 + 1 : lengths[axis];
        }
        plan->set_value(strides_name, strides);
        plan->set_value(distance_name, step);
    };
    pack(config_param::FWD_STRIDES, config_param::FWD_DISTANCE, false);
    pack(config_param::BWD_STRIDES, config_param::BWD_DISTANCE, is_real);
    plan->set_value(config_param::PLACEMENT, dft::config_value::NOT_INPLACE);
    plan->set_value(config_param::NUMBER_OF_TRANSFORMS, number);
    plan->set_value(is_forward ? config_param::FORWARD_SCALE : config_param::BACKWARD_SCALE,
                    R(scale));
    plan->commit(queue);
    return [plan, is_forward](void *source, void *destination, const void *after) {
        const std::vector events{*static_cast<const sycl::event *>(after)};
        using Spectrum = std::complex<R>;
        if (is_forward)
            return dft::compute_forward(*plan, (Signal *)source, (Spectrum *)destination, events);
        return dft::compute_backward(*plan, (Spectrum *)source, (Signal *)destination, events);
    };
}

inline Plan *new_plan(char dtype, const void *queue, Integers lengths, Int number, bool is_forward,
                      double scale) {
    auto make = dtype == 'f'   ? plan_for<float, float>
                : dtype == 'd' ? plan_for<double, double>
                : dtype == 'F' ? plan_for<float, std::complex<float>>
                               : plan_for<double, std::complex<double>>;
    return new Plan(make(queue_at(queue), lengths, number, is_forward, scale));
}

// The mangled name of the type of the exception in flight.
inline std::string exception_type() {
    try {
        throw;
    } catch (const std::exception &error) {
        return typeid(error).name();
    } catch (...) {
        return "";
    }
}

} // namespace dpx_onemkl
