"""Submits cuBLAS's product and cuFFT's transform in the order of a SYCL queue."""

from dpx.runtime cimport SyclQueue, USMView, check_fork, raise_sycl_error

cdef extern from "calls.hpp" namespace "dpx::cuda" nogil:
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

    cppclass Transform:
        void *set_stream
        void *execute
        int plan
        void *source
        void *destination
        bint is_forward

    int submit_call[Call](void *queue, const Call &) except +raise_sycl_error


def submit_product(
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
        status = submit_call[Gemm](queue.handle, call)
    return status


def submit_transform(
    size_t set_stream, size_t execute, int plan, USMView source not None,
    USMView destination not None, bint is_forward,
):
    """Submit a transform, given two entry points and a plan's handle; return cuFFT's status."""
    cdef Transform call
    cdef SyclQueue queue = source.queue
    cdef int status
    check_fork()
    call.set_stream, call.execute, call.plan = <void *>set_stream, <void *>execute, plan
    call.source, call.destination, call.is_forward = source.data, destination.data, is_forward
    with nogil:
        status = submit_call[Transform](queue.handle, call)
    return status
