# SyclPlatform.

cdef object listing_lock = threading.Lock()  # a listing may change the working directory


cdef inline sycl.platform *native_platform(SyclPlatform platform) except NULL:
    check_fork()
    return <sycl.platform *>platform.handle


cdef SyclPlatform platform_from_handle(const void *handle):
    cdef SyclPlatform platform = SyclPlatform.__new__(SyclPlatform, BLANK)
    platform.handle = new sycl.platform((<sycl.platform *>handle)[0])
    return platform


cdef class SyclPlatform:
    """SyclPlatform(arg=None)

    A driver and its devices.

    Parameters
    ----------
    arg : None, str or SyclPlatform
        The default device's platform, that of the device a filter string selects, or a copy.
    """

    def __cinit__(self, arg=None):
        if arg is BLANK:
            return
        if isinstance(arg, SyclPlatform):
            self.handle = new sycl.platform(native_platform(arg)[0])
        elif arg is None or isinstance(arg, str):
            device = device_for(arg, errors.NoPlatformError)
            self.handle = sycl.platform_of(native_device(device)[0])
        else:
            raise TypeError(f"expected a filter string or a platform, got {type(arg).__name__}")

    def __dealloc__(self):
        sycl.destroy(<sycl.platform *>self.handle)

    def __eq__(self, other):
        if not isinstance(other, SyclPlatform):
            return NotImplemented
        cdef void *theirs = (<SyclPlatform>other).handle
        return (<sycl.platform *>self.handle)[0] == (<sycl.platform *>theirs)[0]

    def __hash__(self):
        return sycl.hash_of((<sycl.platform *>self.handle)[0])

    def __repr__(self):
        return f"<dpx.SyclPlatform [{self.name}, {self.vendor}, {self.version}]>"

    @property
    def __name__(self):
        return type(self).__name__

    def __reduce__(self):
        return getattr, (self.get_devices()[0], "sycl_platform")

    @property
    def backend(self):
        """The `backend_type` that drives this platform."""
        return backend_member(native_platform(self).get_backend())

    @property
    def default_context(self):
        """The context over all the platform's devices, which queues use unless given another."""
        cdef sycl.platform *platform = native_platform(self)
        cdef SyclContext context = SyclContext.__new__(SyclContext, BLANK)
        with nogil:
            context.handle = sycl.default_context(platform[0])
        return context

    def get_devices(self, device_type="all"):
        """The platform's devices of a `device_type`, given as a member or by name."""
        return of_kind(device_list(native_platform(self).get_devices()), "all", device_type)

    def get_composite_devices(self):
        """The platform's devices that are made of several root devices."""
        return [device for device in get_composite_devices() if device.sycl_platform == self]

    def describe(self, verbosity=0):
        """Text with the name (0), also the vendor and backend (1), or also the devices (2)."""
        if verbosity not in (0, 1, 2):
            raise ValueError(f"verbosity must be 0, 1 or 2, got {verbosity!r}")
        text, devices = f"{self.name} {self.version}", self.get_devices()
        if verbosity > 0:
            text += f"\n    {'Vendor':16}{self.vendor}\n    {'Backend':16}{self.backend.name}"
            text += f"\n    {'Devices':16}{len(devices)}"
        if verbosity > 1:
            text += "".join(["\n\n" + describe_device(device) for device in devices])
        return text

    def print_platform_info(self, verbosity=0):
        """Print what `describe` gives."""
        print(self.describe(verbosity))


def get_platforms():
    """Return every platform."""
    cdef vector[sycl.platform] platforms
    with DriverCall(), listing_lock, loader.in_a_named_folder():
        with nogil:
            platforms = sycl.all_platforms()
    return [platform_from_handle(&platforms[i]) for i in range(platforms.size())]


def lsplatform(verbosity=0):
    """Print every platform; see `SyclPlatform.print_platform_info`."""
    for platform in get_platforms():
        platform.print_platform_info(verbosity)
