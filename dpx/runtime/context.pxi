# SyclContext. Its plain properties are the rows of native/info.hpp.

cdef dict sub_device_contexts = {}


cdef inline sycl.context *native_context(SyclContext context) except NULL:
    check_fork()
    return <sycl.context *>context.handle


cdef SyclContext context_from_handle(const void *handle):
    cdef SyclContext context = SyclContext.__new__(SyclContext, BLANK)
    context.handle = new sycl.context((<sycl.context *>handle)[0])
    return context


cdef SyclContext require_context(object obj, str what):
    cdef SyclContext context = as_context(obj)
    if context is None:
        raise TypeError(f"{what} must be a SyclContext, got {type(obj).__name__}")
    return context


cdef SyclContext context_for(SyclDevice device):
    """The context that queues on `device` share unless given another."""
    context = device.sycl_platform.default_context
    if device in context.get_devices():
        return context
    if device not in sub_device_contexts:
        sub_device_contexts.setdefault(device, SyclContext(device))
    return sub_device_contexts[device]


cdef sycl.context *create_context(list members) except NULL:
    cdef vector[sycl.device] devices
    cdef sycl.context *handle = NULL
    if not members:
        raise ValueError("a context needs at least one device, got an empty sequence")
    for device in members:
        devices.push_back(native_device(device)[0])
    try:
        with nogil:
            handle = sycl.new_context(devices)
    except errors.SyclError as error:
        raise errors.SyclContextCreationError(
            f"cannot make a context over {members}: {error}", code=error.code
        ) from None
    return handle


cdef class SyclContext:
    """SyclContext(arg=None)

    Devices that share memory allocations and kernels.

    Parameters
    ----------
    arg : None, str, SyclDevice, sequence of SyclDevice, SyclContext or capsule
        Devices give a new context. dpx's or dpctl's context, or a capsule, gives that same one.
    """

    def __cinit__(self, arg=None):
        if arg is BLANK:
            return
        if isinstance(arg, (list, tuple)):
            members = [require_device(item, "each item") for item in arg]
            self.handle = create_context(list(dict.fromkeys(members)))
        elif arg is None or isinstance(arg, str) or as_device(arg) is not None:
            self.handle = create_context([device_for(arg, errors.NoDeviceForContextError)])
        else:
            other = as_context(arg)
            if other is None:
                raise TypeError(
                    "expected a filter string, a device, a list of devices, a context or its "
                    f"capsule, got {type(arg).__name__}"
                )
            self.handle = new sycl.context(native_context(other)[0])

    def __dealloc__(self):
        sycl.destroy(<sycl.context *>self.handle)

    def __eq__(self, other):
        if not isinstance(other, SyclContext):
            return NotImplemented
        return (<sycl.context *>self.handle)[0] == (<sycl.context *>(<SyclContext>other).handle)[0]

    def __hash__(self):
        return sycl.hash_of((<sycl.context *>self.handle)[0])

    def __repr__(self):
        return f"<dpx.SyclContext over {self.get_devices()}>"

    @property
    def __name__(self):
        return type(self).__name__

    def __reduce__(self):
        return reduce_context(self)

    def __copy__(self):
        return self

    def __deepcopy__(self, memo):
        return self

    def _get_capsule(self):
        """A capsule named "SyclContextRef", which `dpctl.SyclContext` accepts."""
        return make_capsule(<sycl.context *>self.handle)

    def addressof_ref(self):
        """The address of the `sycl::context`, valid while this object lives."""
        return <size_t>self.handle

    def get_devices(self):
        """The devices of this context."""
        return device_list(native_context(self).get_devices())

    @property
    def sycl_platform(self):
        """The platform of this context's devices."""
        return self.get_devices()[0].sycl_platform

    @property
    def device_count(self):
        """The number of devices in this context."""
        return len(self.get_devices())
