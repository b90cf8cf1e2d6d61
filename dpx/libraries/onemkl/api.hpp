// The part of oneMKL's SYCL interface that dpx calls, as its libraries of 2025 and 2026 export
// it. Declaring it here lets dpx build without oneMKL; `make mkl` holds it to the real thing.
#pragma once

#include <complex>
#include <sycl/sycl.hpp>

#if __LIBSYCL_MAJOR_VERSION < 9
#define DPX_BY_RELEASE(in_2025, in_2026) in_2025
#else
#define DPX_BY_RELEASE(in_2025, in_2026) in_2026
#endif

namespace oneapi::mkl {

using Int = std::int64_t;
using Queue = sycl::queue &;
using After = const std::vector<sycl::event> &;

enum class transpose : char {};
enum class uplo : char {};
enum class job : char {};
enum class jobsvd : char {};

template <class T> class value_or_pointer {
    T value;
    const T *pointer = nullptr;

  public:
    value_or_pointer(T given) : value(given) {}
};

namespace blas {

enum class compute_mode : std::uint64_t { standard = 0x20000000'00000000 };

namespace column_major {
// The operands have the type T, and the sums and the result S.
#define DPX_GEMM(T, S)                                                                             \
    sycl::event gemm_batch(Queue, transpose, transpose, Int, Int, Int, value_or_pointer<S>,        \
                           const T *, Int, Int, const T *, Int, Int, value_or_pointer<S>, S *,     \
                           Int, Int, Int, compute_mode, After);
DPX_GEMM(sycl::half, float)
DPX_GEMM(double, double)
} // namespace column_major
} // namespace blas

namespace lapack {

// T is the type of the elements, and R that of their real parts. Each routine ends in a
// scratchpad, its size and the events to follow.
#define DPX_ROUTINES(X, T, R, orgqr, syevd)                                                        \
    X(getrf, T, Int, Int, T *, Int, Int *)                                                         \
    X(getrf_batch, T, Int, Int, T *, Int, Int, Int *, Int, Int)                                    \
    X(getrs, T, transpose, Int, Int, const T *, Int, const Int *, T *, Int)                        \
    X(getrs_batch, T, transpose, Int, Int, const T *, Int, Int, const Int *, Int, T *, Int, Int,   \
      Int)                                                                                         \
    X(potrf, T, uplo, Int, T *, Int)                                                               \
    X(potrf_batch, T, uplo, Int, T *, Int, Int, Int)                                               \
    X(geqrf, T, Int, Int, T *, Int, T *)                                                           \
    X(geqrf_batch, T, Int, Int, T *, Int, Int, T *, Int, Int)                                      \
    X(orgqr, T, Int, Int, Int, T *, Int, const T *)                                                \
    X(orgqr##_batch, T, Int, Int, Int, T *, Int, Int, const T *, Int, Int)                         \
    X(syevd, T, job, uplo, Int, T *, Int, R *)                                                     \
    X(gesvd, T, jobsvd, jobsvd, Int, Int, T *, Int, R *, T *, Int, T *, Int)
#define DPX_EACH_ROUTINE(X)                                                                        \
    DPX_ROUTINES(X, float, float, orgqr, syevd)                                                    \
    DPX_ROUTINES(X, double, double, orgqr, syevd)                                                  \
    DPX_ROUTINES(X, std::complex<float>, float, ungqr, heevd)                                      \
    DPX_ROUTINES(X, std::complex<double>, double, ungqr, heevd)
#define DPX_DECLARE(name, T, ...) sycl::event name(Queue, __VA_ARGS__, T *, Int, After);
DPX_EACH_ROUTINE(DPX_DECLARE)

// The size of a routine's scratchpad follows from those of its arguments that are not pointers.
#define DPX_SIZE(name, ...)                                                                        \
    template <class T, DPX_BY_RELEASE(void * = nullptr, class = void *)>                           \
    Int name##_scratchpad_size(Queue, __VA_ARGS__);
DPX_SIZE(getrf, Int, Int, Int)
DPX_SIZE(getrf_batch, Int, Int, Int, Int, Int, Int)
DPX_SIZE(getrs, transpose, Int, Int, Int, Int)
DPX_SIZE(getrs_batch, transpose, Int, Int, Int, Int, Int, Int, Int, Int)
DPX_SIZE(potrf, uplo, Int, Int)
DPX_SIZE(potrf_batch, uplo, Int, Int, Int, Int)
DPX_SIZE(geqrf, Int, Int, Int)
DPX_SIZE(geqrf_batch, Int, Int, Int, Int, Int, Int)
DPX_SIZE(orgqr, Int, Int, Int, Int)
DPX_SIZE(ungqr, Int, Int, Int, Int)
DPX_SIZE(orgqr_batch, Int, Int, Int, Int, Int, Int, Int)
DPX_SIZE(ungqr_batch, Int, Int, Int, Int, Int, Int, Int)
DPX_SIZE(syevd, job, uplo, Int, Int)
DPX_SIZE(heevd, job, uplo, Int, Int)
DPX_SIZE(gesvd, jobsvd, jobsvd, Int, Int, Int, Int, Int)

} // namespace lapack

namespace dft {

enum class precision { SINGLE = 35, DOUBLE = 36 };
enum class domain { COMPLEX = 32, REAL = 33 };
enum class config_value { NOT_INPLACE = DPX_BY_RELEASE(44, 5) };
enum class config_param {
    FORWARD_SCALE = 4,
    BACKWARD_SCALE = 5,
    NUMBER_OF_TRANSFORMS = DPX_BY_RELEASE(7, 6),
    PLACEMENT = DPX_BY_RELEASE(11, 8),
    FWD_DISTANCE = DPX_BY_RELEASE(58, 9),
    BWD_DISTANCE = DPX_BY_RELEASE(59, 10),
    FWD_STRIDES = DPX_BY_RELEASE(31, 17),
    BWD_STRIDES = DPX_BY_RELEASE(32, 18),
};

template <precision P, domain D> class descriptor {
    void *fields[32]; // several times the room that oneMKL's own take

  public:
    explicit descriptor(std::vector<Int> lengths);
    descriptor(const descriptor &) = delete;
    ~descriptor();
    void set_value(config_param, config_value);
    void set_value(config_param, Int);
    void set_value(config_param, std::conditional_t<P == precision::DOUBLE, double, float>);
    void set_value(config_param, const std::vector<Int> &);
    void commit(Queue);
};

template <class D, class In, class Out> sycl::event compute_forward(D &, In *, Out *, After);
template <class D, class In, class Out> sycl::event compute_backward(D &, In *, Out *, After);

} // namespace dft
} // namespace oneapi::mkl
