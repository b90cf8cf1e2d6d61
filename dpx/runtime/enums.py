"""The runtime's enumerations, under dpctl's names."""

from enum import Enum, auto


class device_type(Enum):
    """The kind of a device. `all` and `automatic` match any kind."""

    all = auto()
    accelerator = auto()
    automatic = auto()
    cpu = auto()
    custom = auto()
    gpu = auto()


class backend_type(Enum):
    """The driver interface behind a device. `all` matches any."""

    all = auto()
    cuda = auto()
    hip = auto()
    level_zero = auto()
    opencl = auto()


class event_status_type(Enum):
    """How far an event's work has come."""

    unknown_status = auto()
    submitted = auto()
    running = auto()
    complete = auto()


class global_mem_cache_type(Enum):
    """What a device's global memory cache holds."""

    indeterminate = auto()
    none = auto()
    read_only = auto()
    read_write = auto()
