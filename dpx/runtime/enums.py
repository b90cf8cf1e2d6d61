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


class local_mem_type(Enum):
    """Whether a device's local memory is its own, or a part of its global memory."""

    none = auto()
    local = auto()
    global_mem = auto()


class partition_property(Enum):
    """A way to split a device."""

    no_partition = auto()
    partition_equally = auto()
    partition_by_counts = auto()
    partition_by_affinity_domain = auto()


class fp_config(Enum):
    """An ability of a device's floating-point arithmetic."""

    denorm = auto()
    inf_nan = auto()
    round_to_nearest = auto()
    round_to_zero = auto()
    round_to_inf = auto()
    fma = auto()
    correctly_rounded_divide_sqrt = auto()
    soft_float = auto()


class memory_order(Enum):
    """How an atomic operation or a fence orders other accesses."""

    relaxed = auto()
    acquire = auto()
    release = auto()
    acq_rel = auto()
    seq_cst = auto()


class memory_scope(Enum):
    """The work-items among which an atomic operation or a fence holds."""

    work_item = auto()
    sub_group = auto()
    work_group = auto()
    device = auto()
    system = auto()
