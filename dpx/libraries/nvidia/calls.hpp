// cuBLAS's product and cuFFT's transform as native commands. Entry points arrive as addresses.
#pragma once

#include <mutex>

#include "dpx/program/cuda/launch.hpp"

namespace dpx::cuda {

struct Gemm {
    void *set_stream, *multiply, *handle;
    int m, n, k, batches;
    int a_is_transposed, lda, b_is_transposed, ldb;
    long long a_stride, b_stride;
    void *a, *b, *c;
    bool is_half;

    int operator()(CUstream stream) const {
        enum { real64 = 1, real16 = 2, compute32 = 68, compute64 = 70, any_algorithm = -1 };
        using Any = const void *;
        using SetStream = int (*)(void *, CUstream);
        using Multiply =
            int (*)(void *, int, int, int, int, int, Any, Any, int, int, long long, Any, int, int,
                    long long, Any, void *, int, int, long long, int, int, int);
        static const float single_one = 1;
        static const double one = 1, zero = 0; // zero's bits serve as a float's too
        static std::mutex turn;                // the stream is a setting of the handle
        const int type = is_half ? real16 : real64;
        const std::lock_guard lock(turn);
        if (const int status = reinterpret_cast<SetStream>(set_stream)(handle, stream))
            return status;
        return reinterpret_cast<Multiply>(multiply)(
            handle, a_is_transposed, b_is_transposed, m, n, k, is_half ? Any(&single_one) : &one, a,
            type, lda, a_stride, b, type, ldb, b_stride, &zero, c, type, m, 1LL * m * n, batches,
            is_half ? compute32 : compute64, any_algorithm);
    }
};

struct Transform {
    void *set_stream, *execute;
    int plan;
    void *source, *destination;
    bool is_forward;

    int operator()(CUstream stream) const {
        using SetStream = int (*)(int, CUstream);
        using Execute = int (*)(int, void *, void *, int direction);
        if (const int status = reinterpret_cast<SetStream>(set_stream)(plan, stream)) return status;
        return reinterpret_cast<Execute>(execute)(plan, source, destination, is_forward ? -1 : 1);
    }
};

// Returns the library's status.
template <class Call> int submit_call(void *queue, const Call &call) {
    int status;
    delete submit_and_ask(queue, call, status);
    return status;
}

} // namespace dpx::cuda
