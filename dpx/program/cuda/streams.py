"""Order a SYCL queue on an NVIDIA GPU against the CUDA streams of other libraries.

Neither direction makes the host wait. A stream is its address, or 1 or 2 for the default ones.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ctypes import c_void_p
from typing import Any

from dpx.program.cuda import driver
from dpx.program.cuda.kernel import ordinal, submit_event_command
from dpx.runtime import SyclEvent, SyclQueue

LEGACY_STREAM = 1
_NO_TIMING = 2


@contextmanager
def _event(queue: SyclQueue) -> Iterator[tuple[c_void_p, Any]]:
    """Yield the queue's context and a new event. Waits already submitted outlive the event."""
    with driver.on_device(ordinal(queue.sycl_device)) as context:
        event = driver.query(c_void_p, "cuEventCreate", _NO_TIMING)
        try:
            yield context, event
        finally:
            driver.call("cuEventDestroy_v2", event)


def make_stream_wait(stream: int, queue: SyclQueue, events: Sequence[SyclEvent]) -> None:
    """Hold back what is put on `stream` from now on, until events of the queue's context end."""
    if events:
        with _event(queue) as (_, event):
            queue.submit_barrier(events)
            submit_event_command(queue, event.value, record=True)
            driver.call("cuStreamWaitEvent", c_void_p(stream), event, 0)


def event_after(stream: int | None, queue: SyclQueue) -> SyclEvent:
    """Return an event of `queue` that follows the work now on `stream`, or on all streams."""
    with _event(queue) as (context, event):
        if stream is None:
            driver.call("cuCtxRecordEvent", context, event)
        else:
            driver.call("cuEventRecord", event, c_void_p(stream))
        return submit_event_command(queue, event.value, record=False)
