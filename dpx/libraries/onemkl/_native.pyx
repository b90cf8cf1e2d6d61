"""oneMKL's LAPACK, DFT and GEMM. This module can be imported only once `load` has loaded them."""

from cpython.exc cimport PyErr_SetObject
from libc.stdint cimport int64_t, uint64_t
from libcpp.string cimport string
from libcpp.vector cimport vector

from dpx.runtime cimport SyclEvent, SyclQueue, check_fork, event_from_handle, raise_sycl_error

from numpy.linalg import LinAlgError

from dpx.runtime.errors import SyclError

cdef extern from "calls.hpp" namespace "dpx_onemkl":
    string exception_type()

C_TYPES = {"f": "float", "d": "double", "F": "std::complex<float>", "D": "std::complex<double>"}
ERRORS = {
    b"computation_error": LinAlgError,
    b"batch_error": LinAlgError,
    b"unimplemented": NotImplementedError,
    b"unsupported_device": NotImplementedError,
    b"bad_alloc": MemoryError,
}


cdef int raise_as_sycl_error() except -1:
    raise_sycl_error()
    return -1


cdef void raise_error() noexcept:
    cdef bytes thrown = exception_type()
    try:
        raise_as_sycl_error()
    except SyclError as error:
        kinds = [ERRORS[word] for word in ERRORS if word in thrown]
        raised = kinds[0](f"oneMKL says: {error}") if kinds else error
    PyErr_SetObject(type(raised), raised)


cdef extern from "calls.hpp" namespace "dpx_onemkl" nogil:
    cppclass Event "sycl::event":
        pass

    cppclass NativePlan "dpx_onemkl::Plan":
        Event execute "operator()"(void *, void *, const void *) except +raise_error

    int64_t native_size "dpx_onemkl::scratchpad_size"(
        const string &, const void *, const vector[uint64_t] &
    ) except +raise_error
    Event native_submit "dpx_onemkl::submit"(
        const string &, const void *, const vector[uint64_t] &
    ) except +raise_error
    Event submit_gemm(
        bint, const void *, const vector[int64_t] &, const vector[uint64_t] &, const void *
    ) except +raise_error
    NativePlan *new_plan(
        char, const void *, const vector[int64_t] &, int64_t, bint, double
    ) except +raise_error


def scratchpad_size(str routine, dtype, SyclQueue queue not None, vector[uint64_t] sizes):
    """Return how many elements a routine needs to work in."""
    check_fork()
    return native_size(f"{routine} {C_TYPES[dtype.char]}".encode(), queue.handle, sizes)


def submit(str routine, dtype, SyclQueue queue not None, vector[uint64_t] arguments):
    """Submit a routine, which follows no event, and return its own."""
    cdef Event done
    cdef string key = f"{routine} {C_TYPES[dtype.char]}".encode()
    queue.shared[0] = True
    with nogil:
        done = native_submit(key, queue.handle, arguments)
    return event_from_handle(&done)


def gemm(
    bint is_half, SyclQueue queue not None, vector[int64_t] numbers, vector[uint64_t] matrices,
    SyclEvent after not None,
):
    """Submit a `Gemm` on three addresses, and return its event. float16 is summed into float32."""
    cdef Event done
    queue.shared[0] = True
    with nogil:
        done = submit_gemm(is_half, queue.handle, numbers, matrices, after.handle)
    return event_from_handle(&done)


cdef class FourierPlan:
    """A `Batch` of transforms, prepared for a queue."""

    cdef NativePlan *plan

    def __cinit__(self, SyclQueue queue not None, batch):
        cdef char dtype = ord(batch.dtype.char)
        cdef vector[int64_t] lengths = batch.shape
        cdef int64_t number = batch.number
        cdef bint is_forward = batch.is_forward
        cdef double scale = batch.scale
        check_fork()
        queue.shared[0] = True
        with nogil:
            self.plan = new_plan(dtype, queue.handle, lengths, number, is_forward, scale)

    def __dealloc__(self):
        try:
            check_fork()
        except Exception:
            return
        del self.plan

    def submit(self, size_t source, size_t destination, SyclEvent after not None):
        """Submit the transforms between two addresses, and return their event."""
        cdef Event done
        with nogil:
            done = self.plan.execute(<void *>source, <void *>destination, after.handle)
        return event_from_handle(&done)
