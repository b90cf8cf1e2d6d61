"""dpctl's utilities: ordering by events, Intel's GPU counts, and a switch for Intel's tracers."""

import contextlib
import os
import threading
import warnings
from collections.abc import Iterator, Sequence

from dpx.runtime import SyclEvent, SyclQueue, as_device, as_queue, fences, wait_for_fences
from dpx.runtime.enums import event_status_type
from dpx.runtime.loader import temporarily_set

__all__ = ["SequentialOrderManager", "intel_device_info", "onetrace_enabled"]

_Events = SyclEvent | Sequence[SyclEvent]
_fencing = threading.Lock()


class _QueueOrder:
    """Orders work that dpx did not submit with all that it does, by barriers on one queue."""

    def __init__(self, queue: SyclQueue) -> None:
        self._queue = queue

    def __copy__(self) -> "_QueueOrder":
        return self

    @property
    def submitted_events(self) -> list[SyclEvent]:
        """What new work must depend on, to follow everything on the queue so far."""
        return [self._queue.submit_barrier()]

    @property
    def num_submitted_events(self) -> int:
        """1 while any event given to `add_event_pair` is pending, and then 0."""
        fence = fences.get(self._queue)
        return int(fence is not None and fence.execution_status is not event_status_type.complete)

    host_task_events = submitted_events
    num_host_task_events = num_submitted_events

    def add_event_pair(self, host_task_ev: _Events, comp_ev: _Events) -> None:
        """Make the queue's later work, and the host's use of any array, follow these events."""
        with _fencing:  # so that the last barrier is the one that is kept
            self._queue.submit_barrier(comp_ev)
            fences[self._queue] = self._queue.submit_barrier(host_task_ev)

    def wait(self) -> None:
        """Block until all work on the queue is over."""
        self._queue.wait()


class _OrderManagers:
    """`SequentialOrderManager[queue]` orders a queue's work by events, as dpctl's scripts do."""

    def __getitem__(self, q: object) -> _QueueOrder:
        queue = as_queue(q)
        if queue is None:
            raise TypeError(f"expected a SyclQueue, got {type(q).__name__}")
        return _QueueOrder(queue)

    def clear(self) -> None:
        """Wait for all events that were added, on any queue."""
        wait_for_fences()


SequentialOrderManager = _OrderManagers()


def intel_device_info(dev: object, /) -> dict[str, int]:
    """Return what an Intel device reports, such as "gpu_eu_count"; nothing for another device."""
    device = as_device(dev)
    if device is None:
        raise TypeError(f"expected a SyclDevice, got {type(dev).__name__}")
    if not device._intel_device_id:
        return {}
    values = {name: getattr(device, name) for name in dir(device) if name.startswith("_intel_")}
    return {name.removeprefix("_intel_"): value for name, value in values.items() if value}


@contextlib.contextmanager
def onetrace_enabled() -> Iterator[None]:
    """Turn on collection inside the block, under `onetrace` or `unitrace` in conditional mode."""
    if "trace_tool" not in os.environ.get("LD_PRELOAD", ""):
        message = "Python was not started by onetrace or unitrace, so nothing is collected"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    with temporarily_set("PTI_ENABLE_COLLECTION", "1"):
        yield
