# Listing and selecting devices, and each device's default queue.

cdef list root_devices = None
cdef dict default_queues = {}
cdef SyclDevice chosen_default = None


cdef list all_devices():
    global root_devices
    check_fork()
    if root_devices is None:
        found = [device for platform in get_platforms() for device in platform.get_devices()]
        root_devices = [device for device in found if device.default_selector_score >= 0]
    return root_devices


cdef list of_kind(list devices, object backend, object device_type):
    backend = _filters.member(enums.backend_type, backend)
    kind = _filters.member(enums.device_type, device_type)
    return [
        device
        for device in devices
        if (backend.name == "all" or device.backend is backend)
        and (kind.name in ("all", "automatic") or device.device_type is kind)
    ]


cdef SyclDevice best_device(list candidates, str wanted):
    if not candidates:
        present = [device.filter_string for device in all_devices()]
        raise errors.SyclDeviceCreationError(_filters.explain_absence(wanted, present))
    best = max(candidates, key=operator.attrgetter("default_selector_score"))
    if best.backend.name != "level_zero":
        return best
    models = [(device.backend.name, device._intel_device_id) for device in candidates]
    return candidates[intel_gpu.buildable_twin(candidates.index(best), models)]


cdef SyclDevice select_device(object text):
    """The best device that a filter string matches; for None, the best of all."""
    if text is None:
        present = all_devices()
        return best_device(present, "SYCL device") if chosen_default is None else chosen_default
    cdef list matches = []
    for backend, kind, index in _filters.parse(text):
        found = get_devices(backend, kind)
        matches += found if index is None else found[index:index + 1]
    return best_device(matches, f"device matching {text!r}")


cdef SyclDevice device_for(object arg, type failure):
    """`SyclDevice(arg)` on the way to another object, whose own error `failure` is too."""
    try:
        return SyclDevice(arg)
    except errors.SyclDeviceCreationError as error:
        raise failure(str(error)) from None


def set_default_device(SyclDevice device):
    """Make a device, or again the best one for None, this process's default from now on."""
    global chosen_default
    chosen_default = device
    default_queues.pop(None, None)


def get_devices(backend="all", device_type="all"):
    """Return the root devices of a `backend_type` and a `device_type`, as members or by name."""
    return of_kind(all_devices(), backend, device_type)


def get_num_devices(backend="all", device_type="all"):
    """Return the length of `get_devices(backend, device_type)`."""
    return len(get_devices(backend, device_type))


def get_composite_devices():
    """Return the devices that are made of several root devices."""
    all_devices()
    return device_list(sycl.composite_devices())


def has_cpu_devices():
    """Return whether there is a CPU device."""
    return bool(get_devices(device_type="cpu"))


def has_gpu_devices():
    """Return whether there is a GPU."""
    return bool(get_devices(device_type="gpu"))


def has_accelerator_devices():
    """Return whether there is an accelerator."""
    return bool(get_devices(device_type="accelerator"))


def select_default_device():
    """Return the device that SYCL scores highest: a GPU if there is one."""
    return select_device(None)


def select_cpu_device():
    """Return the best CPU device."""
    return select_device("cpu")


def select_gpu_device():
    """Return the best GPU."""
    return select_device("gpu")


def select_accelerator_device():
    """Return the best accelerator."""
    return select_device("accelerator")


cdef list aspect_attributes(object aspects):
    names = [aspects] if isinstance(aspects, str) else list(aspects)
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"an aspect is a string such as 'fp64', got {type(name).__name__}")
        if not hasattr(SyclDevice, "has_aspect_" + name):
            known = [key[11:] for key in dir(SyclDevice) if key.startswith("has_aspect_")]
            raise AttributeError(f"unknown aspect {name!r}; expected one of {known}")
    return ["has_aspect_" + name for name in names]


def select_device_with_aspects(required_aspects, excluded_aspects=None):
    """Return the best device with all of some aspects, such as "fp64", and none of others."""
    required = aspect_attributes(required_aspects)
    excluded = aspect_attributes(excluded_aspects or ())
    matches = [
        device
        for device in all_devices()
        if all([getattr(device, name) for name in required])
        and not any([getattr(device, name) for name in excluded])
    ]
    without = f" and without {excluded_aspects!r}" if excluded else ""
    return best_device(matches, f"device with {required_aspects!r}{without}")


cpdef SyclQueue get_device_cached_queue(object key=None):
    """Return the in-order queue that arrays on a device use unless given another.

    Parameters
    ----------
    key : None, str, SyclDevice, (SyclContext, SyclDevice) or SyclQueue
        None stands for the default device. A queue is returned as it is.
    """
    cdef SyclQueue queue
    check_fork()
    if key is None or isinstance(key, (str, SyclDevice)):
        queue = default_queues.get(key)
        if queue is None:
            device = device_for(key, errors.NoDeviceForQueueError)
            queue = get_device_cached_queue((context_for(device), device))
            # Filter strings come in endless spellings, so only so many are remembered.
            if not isinstance(key, str) or len(default_queues) < 1024:
                default_queues[key] = queue
        return queue
    if isinstance(key, tuple) and len(key) == 2:
        key = require_context(key[0], "key[0]"), require_device(key[1], "key[1]")
        queue = default_queues.get(key)
        if queue is None:
            queue = default_queues.setdefault(key, SyclQueue(*key, property="in_order"))
        return queue
    queue = as_queue(key)
    if queue is not None:
        return queue
    device = as_device(key)
    if device is None:
        raise TypeError(f"expected a filter string, a device or a queue, got {type(key).__name__}")
    return get_device_cached_queue(device)
