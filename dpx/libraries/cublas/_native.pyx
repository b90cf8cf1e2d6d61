"""Submits cuBLAS's matrix product in the order of a SYCL queue."""

from dpx.runtime cimport SyclQueue, USMView, check_fork, raise_sycl_error

cdef extern from "gemm.hpp" namespace "dpx::cuda" nogil:
    cppclass Gemm:
        void *set_stream
        void *multiply
        void *handle
        int m, n, k, batches, a_is_transposed, lda, b_is_transposed, ldb
        long long a_stride, b_stride
        void *a
        void *b
        void *c
        bint is_half

    int submit_gemm(void *queue, const Gemm &) except +raise_sycl_error


def submit(
    size_t set_stream, size_t multiply, size_t handle, numbers,
    USMView a not None, USMView b not None, USMView c not None,
):
    """Submit a product, given two entry points and a `Gemm`; return cuBLAS's status."""
    cdef Gemm call
    cdef SyclQueue queue = c.queue
    cdef int status
    check_fork()
    call.set_stream, call.multiply = <void *>set_stream, <void *>multiply
    call.handle = <void *>handle
    call.m, call.n, call.k, call.batches = numbers[:4]
    call.a_is_transposed, call.lda, call.a_stride = numbers[4:7]
    call.b_is_transposed, call.ldb, call.b_stride = numbers[7:]
    call.a, call.b, call.c, call.is_half = a.data, b.data, c.data, c.dtype.itemsize == 2
    with nogil:
        status = submit_gemm(queue.handle, call)
    return status
