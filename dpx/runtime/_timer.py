"""SyclTimer."""

import time
from collections.abc import Callable
from typing import NamedTuple, Self

from dpx.runtime._core import SyclEvent, SyclQueue, as_queue


class HostDeviceDuration(NamedTuple):
    """The time that the host spent inside a timer's blocks, and the time that the device did."""

    host_dt: float
    device_dt: float


class SyclTimer:
    """Times the work that `with timer(queue):` blocks submit; read the sum from `dt`.

    Parameters
    ----------
    host_timer : callable
        The host's clock, in seconds.
    device_timer : None, "queue_barrier" or "order_manager"
        Accepted for dpctl's sake. Either way the work is bracketed by barriers.
    time_scale : float
        Units per second: 1e3 gives milliseconds.
    """

    def __init__(
        self,
        host_timer: Callable[[], float] = time.perf_counter,
        device_timer: str | None = None,
        time_scale: float = 1,
    ) -> None:
        if device_timer not in (None, "queue_barrier", "order_manager"):
            raise ValueError(
                f"device_timer must be 'queue_barrier' or 'order_manager', got {device_timer!r}"
            )
        self.timer = host_timer
        self.time_scale = time_scale
        self.queue: SyclQueue | None = None
        self.host_times: list[tuple[float, float]] = []
        self.bracketing_events: list[tuple[SyclEvent, SyclEvent]] = []
        self._open: list[tuple[SyclQueue, SyclEvent, float]] = []

    def __call__(self, queue: object = None) -> Self:
        """Choose the queue to time, which must have been made with "enable_profiling"."""
        chosen = as_queue(queue)
        if chosen is None:
            raise TypeError(f"expected a SyclQueue, got {type(queue).__name__}")
        if not chosen.has_enable_profiling:
            raise ValueError("the queue must be made with property='enable_profiling'")
        self.queue = chosen
        return self

    def __enter__(self) -> Self:
        if self.queue is None:
            raise ValueError("the timer has no queue; write `with timer(queue):`")
        self._open.append((self.queue, self.queue.submit_barrier(), self.timer()))
        return self

    def __exit__(self, *error: object) -> None:
        queue, first, started = self._open.pop()
        self.bracketing_events.append((first, queue.submit_barrier()))
        self.host_times.append((started, self.timer()))

    @property
    def dt(self) -> HostDeviceDuration:
        """The host's and the device's time in all blocks so far. Waits for the work."""
        host = sum(end - start for start, end in self.host_times)
        nanoseconds = sum(
            max(last.profiling_info_end - first.profiling_info_end, 0)
            for first, last in self.bracketing_events
        )
        return HostDeviceDuration(host * self.time_scale, nanoseconds * 1e-9 * self.time_scale)
