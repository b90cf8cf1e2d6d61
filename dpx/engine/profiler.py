"""dpx.profile: the recorder that the runtime calls while a profile is open, and the profile."""

import ctypes
import functools
import os
import threading
from collections import deque
from collections.abc import Sequence
from time import perf_counter_ns
from typing import Self

from dpx.engine.profile_formats import Record, table, write_trace
from dpx.engine.trace import user_line
from dpx.runtime import (
    SyclContext,
    SyclDevice,
    SyclEvent,
    SyclQueue,
    get_profiler,
    set_profiler,
    timestamp,
)

_EVENTS_KEPT = 256  # beyond this many spans, finished ones give their events back to the driver


class _Thread(threading.local):
    lines: dict[str, str] | None = None  # see `Recorder.name_lines`
    is_copying = False
    extension: "Interval | None" = None  # the latest that an extension has begun
    extension_event: SyclEvent | None = None  # its work, once that is submitted


class Interval:
    """One piece of work while it is timed, in nanoseconds.

    With `events`, `start` and `end` come from them, and are on the device's clock.
    """

    __slots__ = (
        *("began", "clock", "end", "events", "kind", "line", "name", "nbytes", "place", "queue"),
        "start",
    )

    def __init__(
        self, kind: str, name: str, nbytes: int, line: str, queue: SyclQueue | None
    ) -> None:
        self.kind, self.name, self.nbytes, self.line, self.queue = kind, name, nbytes, line, queue
        self.place = threading.current_thread().name
        self.events: list[SyclEvent] = []
        self.clock: SyclDevice | None = None
        self.began = self.start = self.end = perf_counter_ns()

    def settle(self) -> None:
        """Wait for the work, and read its times."""
        if events := self.events:
            first, last = events[0], events[-1]
            self.start = first.profiling_info_start if first is last else first.profiling_info_end
            self.end, self.events = max(last.profiling_info_end, self.start), []


class _Span:
    """Times a block. A copy's own parts are not recorded again."""

    def __init__(
        self, recorder: "Recorder", interval: Interval, depends: Sequence[SyclEvent]
    ) -> None:
        self.recorder, self.interval, self.depends = recorder, interval, depends
        self.outer = recorder.thread.lines, recorder.thread.is_copying

    def __enter__(self) -> None:
        if not self.recorder.thread.is_copying:
            self.recorder.begin(self.interval, self.depends)
        self.recorder.thread.is_copying |= self.interval.kind == "copy"

    def __exit__(self, error: object, *details: object) -> None:
        thread = self.recorder.thread
        thread.lines, thread.is_copying = self.outer
        if not thread.is_copying and (error is None or self.interval.queue is None):
            self.recorder.end(self.interval)


class Recorder:
    """Times work for all the open profiles."""

    def __init__(self) -> None:
        self.profiles: list[Profile] = []
        self.thread = _Thread()
        self._queues: dict[SyclQueue, tuple[SyclQueue, str]] = {}
        self._unsettled: deque[Interval] = deque()

    @staticmethod
    def waits_on(queue: SyclQueue) -> bool:
        """Whether each piece of work is waited for.

        On a CPU the thread that waits runs its share of a kernel, but only of one on the queue
        that it waits for. Left to itself, a kernel on the timed queue would lose a core.
        """
        return queue.sycl_device.is_cpu

    def _beside(self, queue: SyclQueue) -> tuple[SyclQueue, str]:
        """Return a queue's timed queue, and its name."""
        if queue not in self._queues:
            queue.wait()  # so the first timestamp is prompt, and tells how the clocks differ
            number = len(self._queues) + 1
            timed = _timed_queue(queue.sycl_context, queue.sycl_device, number)
            self._queues.setdefault(queue, (timed, f"queue {number}, {queue.name.strip()}"))
        return self._queues[queue]

    def _line(self, origin: str = "") -> str:
        return (self.thread.lines or {}).get(origin, origin) or user_line()

    def name_lines(self, lines: dict[str, str]) -> None:
        """Say which lines the origins in this thread's next plan stand for."""
        self.thread.lines = lines

    def span(
        self,
        kind: str,
        name: str,
        nbytes: int = 0,
        origin: str = "",
        queue: SyclQueue | None = None,
        depends: Sequence[SyclEvent] = (),
    ) -> _Span:
        """Time a block: on the host, or with all that it submits to `queue` after `depends`."""
        return _Span(self, Interval(kind, name, nbytes, self._line(origin), queue), depends)

    def note(self, kind: str, name: str, start: float) -> None:
        """Record the host's work from `start`, a reading of `perf_counter`, until now."""
        interval = Interval(kind, name, 0, self._line(), None)
        interval.start = int(start * 1e9)
        self.end(interval)

    def begin(self, interval: Interval, depends: Sequence[SyclEvent]) -> None:
        """Take the time at which the work can start."""
        if (queue := interval.queue) is not None:
            timed, interval.place = self._beside(queue)
            if not self.waits_on(queue):
                interval.began = perf_counter_ns()
                interval.events = [timestamp(queue, timed, depends)]
                return
            SyclEvent.wait_for(depends)
            queue.wait()
        interval.start = perf_counter_ns()

    def end(self, interval: Interval) -> None:
        """Take the time at which the work is over."""
        if (queue := interval.queue) is not None:
            if interval.events:
                interval.events.append(timestamp(queue, self._beside(queue)[0], None))
            else:
                queue.wait()
        interval.end = perf_counter_ns()
        self._keep(interval)

    def before_kernel(
        self, queue: SyclQueue, name: str, label: tuple[int, str] | None
    ) -> tuple[Interval, SyclQueue]:
        """Return a launch's interval, and the queue to launch on. A label is bytes and origin."""
        (nbytes, origin), (timed, place) = label or (0, ""), self._beside(queue)
        if self.waits_on(queue):
            queue.wait()
        interval = Interval("kernel", name, nbytes, self._line(origin), queue)
        interval.place = place
        return interval, timed

    def after_kernel(self, interval: Interval, event: SyclEvent) -> None:
        """Record a launch."""
        assert interval.queue is not None
        waits, interval.events = self.waits_on(interval.queue), [event]
        self._keep(interval)
        if waits:
            interval.settle()

    def before_extension(self, queue: SyclQueue, depends: list[SyclEvent], caller: int) -> None:
        """An extension, with code at `caller`, asks what its work on an operand must follow.

        It asks for each operand, and may upload the next in between, so the last time counts.
        """
        interval = Interval("extension", _module_at(caller), 0, self._line(), queue)
        self.begin(interval, depends)
        self.thread.extension, self.thread.extension_event = interval, None

    def after_extension(self, queue: SyclQueue, event: SyclEvent, nbytes: int) -> None:
        """The extension records its work on one of the operands."""
        thread = self.thread
        if (interval := thread.extension) is None:
            return
        if thread.extension_event is None and interval.queue == queue:
            thread.extension_event = event
            self.end(interval)
        if thread.extension_event == event:
            interval.nbytes += nbytes

    def _keep(self, interval: Interval) -> None:
        if interval.events and interval.queue is not None:
            interval.clock = interval.queue.sycl_device
            self._unsettled.append(interval)
        interval.queue = None
        for profile in self.profiles:
            profile._intervals.append(interval)
        while len(self._unsettled) > _EVENTS_KEPT and _is_over(self._unsettled[0].events):
            self._unsettled.popleft().settle()


@functools.cache
def _timed_queue(context: SyclContext, device: SyclDevice, number: int) -> SyclQueue:
    """Later profiles use the same ones, since the CPU's runtime never frees an in-order queue."""
    return SyclQueue(context, device, property=["in_order", "enable_profiling"])


def _is_over(events: list[SyclEvent]) -> bool:
    return all(event.execution_status.name == "complete" for event in events)


def _module_at(address: int) -> str:
    """Return the name of the extension module that holds some code."""
    found = (ctypes.c_char_p * 4)()  # a Dl_info, which starts with the file's path
    _dladdr(ctypes.c_void_p(address), found)
    return os.fsdecode(os.path.basename(found[0] or b"unknown")).partition(".")[0]


_dladdr = ctypes.CDLL(None).dladdr
_switch = threading.Lock()


class Profile:
    """What `dpx.profile()` records. It prints as a table, the costliest work first."""

    def __init__(self) -> None:
        self._intervals: list[Interval] = []
        self._start = self._end = 0

    def __enter__(self) -> Self:
        with _switch:
            if self._start:
                raise RuntimeError("a profile records one block; call dpx.profile() for another")
            recorder = get_profiler() or Recorder()
            recorder.profiles = [*recorder.profiles, self]
            self._start = perf_counter_ns()
            set_profiler(recorder)
        return self

    def __exit__(self, error: type[BaseException] | None, *details: object) -> None:
        with _switch:
            recorder = get_profiler()
            recorder.profiles = [other for other in recorder.profiles if other is not self]
            set_profiler(recorder if recorder.profiles else None)
        try:
            if error is not KeyboardInterrupt:  # which must not be answered with another wait
                self._settled()
        finally:
            self._end = perf_counter_ns()

    def _settled(self) -> list[Interval]:
        intervals = self._intervals.copy()
        for interval in intervals:
            interval.settle()
        return intervals

    @property
    def records(self) -> list[Record]:
        """All the work so far, in the order in which it started. Waits for it."""
        intervals = self._settled()
        # Nothing starts before it is submitted, and work on an idle device starts at once.
        shifts: dict[SyclDevice | None, int] = {None: 0}
        for x in intervals:
            if x.clock is not None:
                shifts[x.clock] = max(shifts.get(x.clock, x.began - x.start), x.began - x.start)
        records = []
        for x in intervals:
            start, seconds = (
                (x.start + shifts[x.clock] - self._start) / 1e9,
                (x.end - x.start) / 1e9,
            )
            records.append(Record(x.kind, x.name, x.line, x.place, start, seconds, x.nbytes))
        return sorted(records, key=lambda record: (record.start, -record.seconds))

    def __str__(self) -> str:
        records = self.records
        elapsed = (self._end or perf_counter_ns()) - self._start if self._start else 0
        return table(records, elapsed / 1e9)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a trace in the Trace Event format, which Perfetto opens."""
        write_trace(self.records, path)


def profile() -> Profile:
    """Return a context manager that records the work of all threads and queues in its block.

    That is every kernel, copy, compile, native call, extension's submit and host part of a `jit`
    function, each with your line, its time and its bytes. Print the result for a table, `save`
    it for Perfetto, or read its `records`.
    """
    return Profile()
