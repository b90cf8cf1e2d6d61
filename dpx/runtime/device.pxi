# SyclDevice. Its plain properties are the rows of native/info.hpp.

cdef dict AFFINITY_DOMAINS = {
    "not_applicable": <int>sycl.domain.not_applicable,
    "numa": <int>sycl.domain.numa,
    "L4_cache": <int>sycl.domain.L4_cache,
    "L3_cache": <int>sycl.domain.L3_cache,
    "L2_cache": <int>sycl.domain.L2_cache,
    "L1_cache": <int>sycl.domain.L1_cache,
    "next_partitionable": <int>sycl.domain.next_partitionable,
}
# The backends that take each language, under dpctl's names for it.
cdef dict LANGUAGES = {
    **dict.fromkeys(["opencl", "ocl"], ("opencl", "level_zero", "cuda")),
    **dict.fromkeys(["spirv", "spv", "sycl"], ("opencl", "level_zero")),
}


cdef inline sycl.device *native_device(SyclDevice device) except NULL:
    check_fork()
    return <sycl.device *>device.handle


cdef SyclDevice adopt_device(sycl.device *handle):
    if handle == NULL:
        return None
    cdef SyclDevice device = SyclDevice.__new__(SyclDevice, BLANK)
    device.handle = handle
    return device


cdef SyclDevice device_from_handle(const void *handle):
    return adopt_device(new sycl.device((<sycl.device *>handle)[0]))


cdef list device_list(const vector[sycl.device] &devices):
    cdef list wrapped = []
    for i in range(devices.size()):
        wrapped.append(device_from_handle(&devices[i]))
    return wrapped


cdef SyclDevice require_device(object obj, str what):
    cdef SyclDevice device = as_device(obj)
    if device is None:
        raise TypeError(f"{what} must be a SyclDevice, got {type(obj).__name__}")
    return device


cdef bint can_be_peers(SyclDevice device, SyclDevice peer) except -1:
    return (
        device != peer
        and device.backend is peer.backend
        and device.backend is not enums.backend_type.opencl
    )


cdef SyclDevice require_peer(SyclDevice device, object obj):
    cdef SyclDevice peer = require_device(obj, "peer")
    if not can_be_peers(device, peer):
        raise ValueError(
            "peer access needs two different devices of one Level Zero, CUDA or HIP backend, "
            f"got {device!r} and {peer!r}"
        )
    return peer


cdef list partition_device(SyclDevice device, object partition):
    cdef vector[size_t] counts
    if isinstance(partition, str):
        if partition not in AFFINITY_DOMAINS:
            raise ValueError(
                f"unknown affinity domain {partition!r}; expected one of {list(AFFINITY_DOMAINS)}"
            )
        domain = <sycl.domain><int>AFFINITY_DOMAINS[partition]
        return device_list(native_device(device).split_by_domain(domain))
    by_counts = hasattr(partition, "__iter__") and getattr(partition, "ndim", 1) != 0
    sizes = [
        as_count(int(n) if isinstance(n, float) and n.is_integer() else n, "partition")
        for n in (partition if by_counts else [partition])
    ]
    if not sizes or 0 in sizes:
        raise ValueError(f"partition needs positive numbers of compute units, got {partition!r}")
    if sum(sizes) > device.max_compute_units:
        raise errors.SyclError(f"it has only {device.max_compute_units} compute units")
    counts = sizes
    if by_counts:
        return device_list(native_device(device).split_by_counts(counts))
    return device_list(native_device(device).split_equally(counts[0]))


cdef str describe_device(SyclDevice device):
    root = device.get_unpartitioned_parent_device()
    return (
        f"    {'Name':16}{device.name}\n    {'Driver version':16}{device.driver_version}\n"
        f"    {'Vendor':16}{device.vendor}\n    {'Filter string':16}{root.filter_string}"
    )


cdef class SyclDevice:
    """SyclDevice(arg=None)

    A CPU, a GPU, an accelerator, or a part of one.

    Parameters
    ----------
    arg : None, str or SyclDevice
        The default device, a filter string such as "gpu" or "opencl:cpu:0", or a copy of dpx's or
        dpctl's device.
    """

    def __cinit__(self, arg=None):
        if arg is BLANK:
            return
        device = select_device(arg) if arg is None or isinstance(arg, str) else as_device(arg)
        if device is None:
            raise TypeError(f"expected a filter string or a device, got {type(arg).__name__}")
        self.handle = new sycl.device(native_device(device)[0])

    def __dealloc__(self):
        sycl.destroy(<sycl.device *>self.handle)

    def __eq__(self, other):
        if not isinstance(other, SyclDevice):
            return NotImplemented
        return (<sycl.device *>self.handle)[0] == (<sycl.device *>(<SyclDevice>other).handle)[0]

    def __hash__(self):
        return sycl.hash_of((<sycl.device *>self.handle)[0])

    def __repr__(self):
        return f"<dpx.SyclDevice [{self.backend.name}, {self.device_type.name}, {self.name}]>"

    @property
    def __name__(self):
        return type(self).__name__

    def __reduce__(self):
        return reduce_device(self)

    def __copy__(self):
        return self

    def __deepcopy__(self, memo):
        return self

    def addressof_ref(self):
        """The address of the `sycl::device`, valid while this object lives."""
        return <size_t>self.handle

    @property
    def backend(self):
        """The `backend_type` that drives this device."""
        return backend_member(native_device(self).get_backend())

    @property
    def device_type(self):
        """The `device_type` of this device."""
        for name in ("cpu", "gpu", "accelerator"):
            if getattr(self, "is_" + name):
                return enums.device_type[name]
        return enums.device_type.custom

    @property
    def sycl_platform(self):
        """The platform that this device belongs to."""
        cdef SyclPlatform platform = SyclPlatform.__new__(SyclPlatform, BLANK)
        platform.handle = sycl.platform_of(native_device(self)[0])
        return platform

    @property
    def filter_string(self):
        """The full filter string that selects this device, such as "opencl:cpu:0"."""
        return self.get_filter_string()

    def get_filter_string(self, include_backend=True, include_device_type=True):
        """A filter string that selects this device. A sub-device has none: ValueError."""
        backend = self.backend.name if include_backend else "all"
        kind = self.device_type.name if include_device_type else "all"
        peers = get_devices(backend, kind)
        if self not in peers:
            raise ValueError(f"{self!r} is not a root device, so no filter string selects it")
        return ":".join([part for part in (backend, kind, str(peers.index(self))) if part != "all"])

    def get_device_id(self):
        """The position in `get_devices()` of this device, or of the one it is a part of."""
        return get_devices().index(self.get_unpartitioned_parent_device())

    def print_device_info(self):
        """Print the name, driver version, vendor and filter string."""
        print(describe_device(self))

    def can_compile(self, language):
        """Whether `dpx.program` builds "opencl", "spirv" or "sycl" for this device's backend."""
        if language not in LANGUAGES:
            raise ValueError(f"unknown language {language!r}; expected one of {list(LANGUAGES)}")
        return self.backend.name in LANGUAGES[language]

    def create_sub_devices(self, *, partition):
        """Split the device.

        Parameters
        ----------
        partition : int, sequence of int, or str
            Compute units for every part, compute units part by part, or an affinity domain such
            as "numa", "L2_cache" or "next_partitionable".
        """
        try:
            return partition_device(self, partition)
        except errors.SyclError as error:
            raise errors.SyclSubDeviceCreationError(
                f"cannot split {self!r} by {partition!r}: {error}", code=error.code
            ) from None

    @property
    def parent_device(self):
        """The device that this one was split from, or None."""
        return adopt_device(sycl.parent_of(native_device(self)[0]))

    def get_unpartitioned_parent_device(self):
        """The root device that this one is a part of, or this one."""
        parent = self.parent_device
        return self if parent is None else parent.get_unpartitioned_parent_device()

    @property
    def composite_device(self):
        """The composite device that this one is a component of, or None."""
        return adopt_device(sycl.composite_of(native_device(self)[0]))

    def component_devices(self):
        """The components of a composite device; empty for any other."""
        return device_list(native_device(self).components()) if self.has_aspect_is_composite else []

    def can_access_peer(self, peer, value="access_supported"):
        """Whether this device can reach `peer`'s memory, or with "atomics_supported" update it."""
        cdef SyclDevice other = require_device(peer, "peer")
        cdef sycl.peer_access access = sycl.peer_access.access_supported
        if value == "atomics_supported":
            access = sycl.peer_access.atomics_supported
        elif value != "access_supported":
            raise ValueError(f"expected 'access_supported' or 'atomics_supported', got {value!r}")
        if not can_be_peers(self, other):
            return False
        return native_device(self).ext_oneapi_can_access_peer(native_device(other)[0], access)

    def enable_peer_access(self, peer):
        """Let this device reach `peer`'s device memory."""
        cdef SyclDevice other = require_peer(self, peer)
        native_device(self).ext_oneapi_enable_peer_access(native_device(other)[0])

    def disable_peer_access(self, peer):
        """Undo `enable_peer_access`."""
        cdef SyclDevice other = require_peer(self, peer)
        native_device(self).ext_oneapi_disable_peer_access(native_device(other)[0])
