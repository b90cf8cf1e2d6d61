"""The errors of the SYCL runtime."""


class SyclError(RuntimeError):
    """The base of dpx's runtime errors.

    Attributes
    ----------
    code : int
        The value of SYCL's `errc`, or 0 when the error is dpx's own.
    log : str
        The compiler's output, for a failed build.
    """

    def __init__(self, message: str = "", code: int = 0, log: str = "") -> None:
        super().__init__(message)
        self.code = code
        self.log = log


class SyclDeviceCreationError(SyclError):
    """No device fits the request."""


class SyclSubDeviceCreationError(SyclError):
    """A device cannot be split as asked."""


class SyclContextCreationError(SyclError):
    """A context cannot be made."""


class SyclQueueCreationError(SyclError):
    """A queue cannot be made."""


class NoPlatformError(SyclDeviceCreationError, ValueError):
    """No device fits the request for a platform. dpctl's scripts catch the second base."""


class NoDeviceForContextError(SyclDeviceCreationError, SyclContextCreationError):
    """No device fits the request for a context. dpctl's scripts catch the second base."""


class NoDeviceForQueueError(SyclDeviceCreationError, SyclQueueCreationError):
    """No device fits the request for a queue. dpctl's scripts catch the second base."""


class SyclKernelSubmitError(SyclError):
    """A kernel cannot be launched."""


class SyclKernelInvalidRangeError(SyclKernelSubmitError, ValueError):
    """A launch's global or work-group size is not valid."""


class SyclAsynchronousError(SyclError):
    """Work failed after it was submitted; raised by the next wait."""


class SyclProgramCompilationError(SyclError):
    """Kernel source or SPIR-V does not build."""


class USMAllocationError(SyclError, MemoryError):
    """Memory cannot be allocated."""


class HostWarning(UserWarning):
    """Array work runs on the host, where it was expected on the device."""
