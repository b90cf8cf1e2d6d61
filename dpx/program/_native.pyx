"""Programs that SYCL builds, and the bridge between OpenCL's handles and SYCL's objects."""

cimport cython
from libcpp.string cimport string

from dpx.runtime cimport (
    SyclContext,
    SyclDevice,
    SyclKernel,
    check_fork,
    kernel_from_handle,
    raise_sycl_error,
)

from dpx.program import _spirv
from dpx.program.level_zero import build_log
from dpx.runtime import errors
from dpx.runtime import DriverCall

cdef extern from "_native.hpp" namespace "dpx_program" nogil:
    cppclass Kernel "sycl::kernel":
        pass

    cppclass Bundle:
        pass

    void *opencl_context(const void *) except +raise_sycl_error
    void *opencl_device(const void *) except +raise_sycl_error
    void *ze_context "dpx_program::level_zero_handle<sycl::context>"(
        const void *
    ) except +raise_sycl_error
    void *ze_device "dpx_program::level_zero_handle<sycl::device>"(
        const void *
    ) except +raise_sycl_error
    Kernel *kernel_from_opencl(void *, const void *) except +raise_sycl_error
    Bundle *build_spirv(
        const void *, const void *, const string &, const string &
    ) except +raise_sycl_error
    Kernel *kernel_named(Bundle &, const string &) except +raise_sycl_error


cdef SyclKernel adopt_kernel(Kernel *kernel):
    try:
        return kernel_from_handle(kernel)
    finally:
        del kernel


@cython.final
@cython.auto_pickle(False)
cdef class BundleProgram:
    """A kernel bundle, and the parameters of its kernels."""

    cdef Bundle *bundle
    cdef dict signatures

    def __init__(self):
        raise TypeError("programs come from the functions of dpx.program")

    def __dealloc__(self):
        try:
            check_fork()
        except errors.SyclError:
            return
        del self.bundle

    def kernel_names(self):
        return list(self.signatures)

    def kernel(self, str name not None):
        check_fork()
        cdef Kernel *found = kernel_named(self.bundle[0], name.encode())
        if found == NULL:
            raise KeyError(name)
        cdef SyclKernel kernel = adopt_kernel(found)
        kernel.name = name
        kernel._parameters = self.signatures.get(name)
        return kernel


def program_from_spirv(
    SyclContext context not None, SyclDevice device not None, bytes spirv not None, str options=""
):
    """Build a SPIR-V module on an OpenCL or Level Zero device."""
    cdef string module = spirv, flags = options.encode()
    cdef BundleProgram program = BundleProgram.__new__(BundleProgram)
    program.signatures = _spirv.signatures(spirv)
    with DriverCall():
        try:
            with nogil:
                program.bundle = build_spirv(context.handle, device.handle, module, flags)
        except errors.SyclError as error:
            log = str(error)
            if device.backend.name == "level_zero":
                handles = <size_t>ze_context(context.handle), <size_t>ze_device(device.handle)
                log = build_log.read(*handles, spirv, options) or (
                    f"{log}. The driver gives no log, as when a kernel needs more local memory "
                    f"than the device's {device.local_mem_size} bytes"
                )
            raise errors.SyclProgramCompilationError(
                f"the SPIR-V module does not build for {device.name}: {log}",
                code=error.code,
                log=log,
            ) from None
    return program


def opencl_handles(SyclContext context not None, SyclDevice device not None):
    """The `cl_context` and `cl_device_id`, each with a new reference."""
    check_fork()
    return <size_t>opencl_context(context.handle), <size_t>opencl_device(device.handle)


def wrap_opencl_kernel(size_t handle, SyclContext context not None, SyclDevice device not None):
    """A SyclKernel that holds its own reference to a `cl_kernel`."""
    check_fork()
    cdef SyclKernel kernel = adopt_kernel(kernel_from_opencl(<void *>handle, context.handle))
    kernel.sycl_device = device
    return kernel
