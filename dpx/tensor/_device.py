"""Where an array lives: the standard's device object, and the arguments that choose one."""

from typing import Any, NamedTuple

from dpx.compiler.ir import DType
from dpx.compiler.ops.row import without_fp64
from dpx.engine.array import Array
from dpx.engine.trace import Tracer, state
from dpx.program.targets import target_for
from dpx.runtime import (
    SyclContext,
    SyclDevice,
    SyclQueue,
    Unusable,
    as_queue,
    get_device_cached_queue,
    is_forked,
)

__all__ = ["Device"]


class Device:
    """What `x.device` returns: a SYCL device together with the queue that work runs on.

    Parameters
    ----------
    device : None, str, SyclDevice, SyclQueue or Device
        None is the default device. A device or a filter string gets its default queue.
    """

    __slots__ = ("_queue",)
    __module__ = "dpx.tensor"

    def __init__(self, device: Any = None) -> None:
        self._queue: SyclQueue = queue_of(device)

    @classmethod
    def create_device(cls, device: Any = None) -> "Device":
        """Return `Device(device)`."""
        return cls(device)

    @property
    def sycl_queue(self) -> SyclQueue:
        """The queue."""
        return self._queue

    @property
    def sycl_device(self) -> SyclDevice:
        """The queue's device."""
        return self._queue.sycl_device

    @property
    def sycl_context(self) -> SyclContext:
        """The queue's context."""
        return self._queue.sycl_context

    def wait(self) -> None:
        """Wait for all the work on the queue."""
        self._queue.wait()

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Device | SyclQueue):
            return bool(self._queue == queue_of(other))
        return NotImplemented

    def __hash__(self) -> int:
        return hash(self._queue)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._queue,)

    def __repr__(self) -> str:
        device = self.sycl_device
        is_root = device.parent_device is None
        return f"Device({device.filter_string if is_root else 'part of ' + device.name})"


def _restore(queue: SyclQueue) -> Device | Unusable:
    """This function's name, place and argument are the format of pickles."""
    return Unusable() if is_forked() else Device(queue)


def queue_of(device: Any) -> SyclQueue:
    """Return the queue that a `device=` argument stands for."""
    return device.sycl_queue if isinstance(device, Device) else get_device_cached_queue(device)


class Placement(NamedTuple):
    """The queue and the kind of memory of a new array."""

    queue: SyclQueue
    usm_type: str

    @property
    def fp64(self) -> bool:
        """Whether double precision is there."""
        trace = state.trace
        return (target_for(self.queue.sycl_device) if trace is None else trace.target).fp64

    def narrowed(self, dtype: DType) -> DType:
        """Return a dtype that nobody asked for, in single precision if it has to be."""
        return without_fp64(dtype) if dtype.char in "dD" and not self.fp64 else dtype

    def checked(self, dtype: DType) -> DType:
        """Return a dtype that was asked for, if the device has it."""
        if self.narrowed(dtype) != dtype:
            raise ValueError(f"{dtype} needs a device with fp64; use {without_fp64(dtype)}")
        return dtype


def placement(device: Any, usm_type: str | None, sycl_queue: Any, like: Any = None) -> Placement:
    """Read a creation function's arguments; what they leave open is taken from the array `like`."""
    like = like if isinstance(like, (Array, Tracer)) else None
    trace = state.trace
    if sycl_queue is not None:
        if (queue := as_queue(sycl_queue)) is None:
            raise TypeError(f"sycl_queue must be a SyclQueue, not a {type(sycl_queue).__name__}")
        if device is not None and queue_of(device).sycl_device != queue.sycl_device:
            raise ValueError(f"sycl_queue is not on the device {device!r}; give only one of them")
    elif device is not None:
        queue = queue_of(device)
    elif trace is not None:
        queue = trace.queue
    else:
        queue = get_device_cached_queue() if like is None else like.sycl_queue
    if trace is not None and queue != trace.queue:
        raise ValueError("a traced function runs on one queue")
    if usm_type is None:
        usm_type = "device" if like is None else like.usm_type
    elif usm_type not in ("device", "shared", "host"):
        raise ValueError(f"usm_type must be 'device', 'shared' or 'host', not {usm_type!r}")
    return Placement(queue, usm_type)
