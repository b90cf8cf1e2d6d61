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
from dpx.program.level_zero import driver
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
    void *level_zero_module(const Bundle &) except +raise_sycl_error
    Bundle *bundle_from_level_zero(void *, const void *) except +raise_sycl_error
    Kernel *kernel_from_level_zero(void *, const Bundle &) except +raise_sycl_error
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
    cdef readonly dict signatures
    cdef SyclDevice device
    cdef size_t module  # Level Zero's, if the bundle was made from that and so knows no names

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
        cdef Kernel *found = NULL
        cdef size_t handle
        if not self.module:
            found = kernel_named(self.bundle[0], name.encode())
        elif name in self.signatures:
            handle = driver.create_kernel(self.module, name)
            found = kernel_from_level_zero(<void *>handle, self.bundle[0])
        if found == NULL:
            raise KeyError(name)
        cdef SyclKernel kernel = adopt_kernel(found)
        kernel.name, kernel.sycl_device = name, self.device
        kernel._parameters = self.signatures.get(name)
        return kernel

    def machine_code(self):
        return driver.machine_code_of(<size_t>level_zero_module(self.bundle[0]))


def program_from_spirv(
    SyclContext context not None, SyclDevice device not None, bytes spirv not None, str options=""
):
    """Build a SPIR-V module on an OpenCL or Level Zero device."""
    cdef string module = spirv, flags = options.encode()
    cdef BundleProgram program = BundleProgram.__new__(BundleProgram)
    program.signatures, program.device = _spirv.signatures(spirv), device
    with DriverCall():
        try:
            with nogil:
                program.bundle = build_spirv(context.handle, device.handle, module, flags)
        except errors.SyclError as error:
            log = str(error)
            if device.backend.name == "level_zero":
                handles = <size_t>ze_context(context.handle), <size_t>ze_device(device.handle)
                log = driver.build_log(*handles, spirv, options) or (
                    f"{log}. The driver gives no log, as when a kernel needs more local memory "
                    f"than the device's {device.local_mem_size} bytes"
                )
            raise errors.SyclProgramCompilationError(
                f"the SPIR-V module does not build for {device.name}: {log}",
                code=error.code,
                log=log,
            ) from None
    return program


def program_from_machine_code(
    SyclContext context not None, SyclDevice device not None, bytes code not None, dict signatures
):
    """Load what `BundleProgram.machine_code` gave, on a Level Zero device."""
    cdef BundleProgram program = BundleProgram.__new__(BundleProgram)
    program.signatures, program.device = signatures, device
    with DriverCall():
        handles = <size_t>ze_context(context.handle), <size_t>ze_device(device.handle)
        program.module = driver.create_module(*handles, code)
        program.bundle = bundle_from_level_zero(<void *>program.module, context.handle)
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
