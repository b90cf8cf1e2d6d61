# Devices, contexts and queues pickle by identity. The names and arguments of the _restore
# functions are format 1, which every later release must read.

PICKLE_FORMAT = 1

cdef object queues_by_token = weakref.WeakValueDictionary()


def check_format(version):
    if version != PICKLE_FORMAT:
        raise ValueError(
            f"this pickle has dpx format {version!r}, and this release reads format "
            f"{PICKLE_FORMAT}; upgrade dpx"
        )


cdef tuple reduce_device(SyclDevice device):
    if device not in all_devices():
        raise TypeError(
            f"cannot pickle {device!r}: only root devices have a name in another process. "
            "Send its parent and split that there"
        )
    return _restore_device, (PICKLE_FORMAT, device.filter_string)


def _restore_device(version, filter_string):
    check_format(version)
    return forked.Unusable() if sycl.forked else SyclDevice(filter_string)


cdef tuple reduce_context(SyclContext context):
    platform = context.sycl_platform
    if context != platform.default_context:
        raise TypeError("only a platform's default context can be pickled; send its devices")
    return getattr, (platform, "default_context")


cdef tuple reduce_queue(SyclQueue queue):
    cdef sycl.QueueState *state = state_of(queue)
    token = None
    if queue != default_queues.get((context_for(queue.sycl_device), queue.sycl_device)):
        if state.token.empty():
            state.token = os.urandom(16)
        token = <bytes>state.token
        queues_by_token.setdefault(token, queue)
    return _restore_queue, (PICKLE_FORMAT, queue.sycl_device, queue_properties(queue), token)


def _restore_queue(version, device, properties, token):
    """The device's default queue if `token` is None, else this process's queue for the token."""
    cdef SyclQueue queue
    check_format(version)
    if sycl.forked:
        return forked.Unusable()
    if token is None:
        return get_device_cached_queue(device)
    queue = queues_by_token.get(token)
    if queue is None:
        queue = SyclQueue(device, property=properties)
        state_of(queue).token = <bytes?>token
    return queues_by_token.setdefault(token, queue)
