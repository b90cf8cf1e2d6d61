"""One call of a jit function that runs its Python.

Every such call starts out *watching*: reads are guarded and nothing is run. If it ends that way,
its tape is one plan that later calls replay. The first thing that a replay could not repeat makes
the call *live*, and it goes on from there, so nothing ever happens twice.
"""

import contextlib
import functools
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dpx.compiler.graph import Host
from dpx.compiler.target import Target
from dpx.engine.array import array_over
from dpx.engine.dispatch import Traced
from dpx.engine.host import NDArray, as_operand, download
from dpx.engine.trace import Tracer, user_line
from dpx.program.targets import target_for
from dpx.runtime import SyclQueue, get_profiler, span
from dpx.runtime.errors import HostWarning
from dpx.tensor import asnumpy, usm_ndarray
from dpx.tracing import _calls, _hooks, _unhooked
from dpx.tracing._arrays import SPLIT
from dpx.tracing._constants import known_elements
from dpx.tracing._escape import Escapes
from dpx.tracing._guards import Guards
from dpx.tracing._numbers import Numbers, NumberStandIn, value_of
from dpx.tracing._report import Report
from dpx.tracing._segments import Outline, SegmentCache
from dpx.tracing._staging import kept_layout, packed_layout
from dpx.tracing._stand_ins import ArrayStandIn
from dpx.tracing._tape import Tape, TapeStorage
from dpx.tracing._values import NUMPY_ARRAYS, PLAIN, REAL_ARRAYS, Opaque, is_sequence, like
from dpx.tracing.loops import attempts

MAX_OPERATIONS = 100_000  # in one plan; planning them takes about as many tenths of a millisecond
_MOST_UNROLLED = 5_000  # the same, once there is a loop that could not be staged

# An operation on fewer elements than this takes less time than recording it.
_LIGHT = {"cpu": 1 << 16, "gpu": 1 << 21}

_CLOSED = Guards([], Numbers(), print)
_CLOSED.is_open = False


def _profiled(name: str, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    with span("host", name):
        return function(*args, **kwargs)


@dataclass
class Settings:
    """What the calls of one jit function share."""

    package: str  # its helpers from this installed package are traced too
    has_device: bool
    is_strict: bool
    segments: SegmentCache
    warned: set[str] = field(default_factory=set)  # the places that have had their warning


class Session(Tape):
    """The state of one call. `roots` are its args, kwargs and function."""

    call = _calls.call
    attempt = attempts.attempt
    call_for_unhooked = _unhooked.call_for
    traps_errors = False  # whether the running code is in an `np.errstate` that raises

    def __init__(
        self,
        settings: Settings,
        roots: list[Any],
        queue: SyclQueue,
        target: Target | None = None,
        report: Report | None = None,
    ) -> None:
        """With a `target`, the call is only to be lowered for that, and nothing may run."""
        super().__init__(queue, target or target_for(queue.sycl_device), settings.segments)
        self.settings, self.report, self.is_dry = settings, report, target is not None
        self.is_watching = True
        self.numbers = Numbers()
        self.guards = Guards(roots, self.numbers, self.go_live)
        self.escapes = Escapes(self.guards.places)
        self.unhooked: _unhooked.Unhooked | None = None
        self.refusal: TypeError | None = None
        self.handlers = 0  # how many `try` and `with` blocks the running code is in
        self.outer_names: set[str] = set()  # the closure variables of foreign functions
        self.lent: dict[Any, Any] = {}  # pipeline Inputs that hold a stand-in, with what they held
        self.is_split = False  # whether a packed array may overlap another
        self._packed: list[NDArray] = []
        self._operations, self._most_operations = 0, MAX_OPERATIONS
        self.declined: set[Any] = set()  # the sites that Python runs for the rest of this call
        self.outcome: dict[str, Any] = {}  # the variables that the last staged statement left
        # Whether all array work was small and on dpx's arrays, so that eager calls would do better.
        self.is_light = NUMPY_ARRAYS.isdisjoint(map(type, (*roots[0], *roots[1].values())))

    @property
    def sycl_queue(self) -> SyclQueue:
        """Lets the session be the `like=` of a creation function."""
        return self.queue

    @property
    def may_guess(self) -> bool:
        """See `Trace.may_guess`."""
        if not self.is_watching or self.handlers or self.has_real_writes:
            return False
        return not any(entry.outline.calls_out for entry in self.entries)

    def close(self) -> None:
        """Let go of all that the call used. A stand-in that outlives it still finds its array."""
        self.stop_watching()
        for source, array in self.lent.items():
            source._array = array
        self.entries, self.roots, self.lent, self.written = [], {}, {}, []
        self.outcome = {}
        self.unhooked = self.failure = self.refusal = None
        self.guards, self.escapes = _CLOSED, Escapes()

    # Going live

    def stop_watching(self) -> None:
        """Give up on a replay."""
        self.is_watching = self.guards.is_open = self.numbers.is_open = False

    def go_live(self, reason: str) -> None:
        """Take note that the function does something that a replay could not."""
        if self.report is not None:
            self.report.note_reason(user_line(), reason)
        if self.is_watching and not self.is_dry:
            if self.settings.is_strict:
                self.refuse(f"it {reason}, so it cannot be replayed, and strict=True")
            self.stop_watching()

    def refuse(self, why: str) -> None:
        """Raise an error that ends the call, even if the function catches it."""
        self.failure = self.refusal = self.refusal or TypeError(f"{user_line()}: {why}")
        raise self.refusal

    def before_effect(self, reason: str) -> None:
        """Prepare for a change to a Python object, which an earlier error must prevent."""
        self.go_live(reason)
        if self.may_raise and not self.is_dry:
            self.flush("an error in it has to come before an effect")

    def stored(self, name: str | None, value: Any) -> Any:
        """Return what to bind to a global, or to the nonlocal variable `name`."""
        if self.is_watching and name is not None and name not in self.outer_names:
            return value
        self.before_effect(f"assigns to {f'the nonlocal {name}' if name else 'a global'}")
        return self.escapes.real(value)

    def for_untraced(self, value: Any, reason: str) -> Any:
        """Return a value for code that dpx does not see, which may use any array that exists."""
        self.go_live(reason)
        value = self.escapes.real(value)
        self.sync(f"it {reason}")
        return value

    def untraced(
        self, function: Any, args: Any, kwargs: dict[str, Any], reason: str, on_host: str = ""
    ) -> _hooks.Handover:
        """Hand a call over to Python. `on_host` is the warning, if array work moves there."""
        if self.is_dry and any(type(x) in REAL_ARRAYS for x in (*args, *kwargs.values())):
            self.refuse(f"it {reason}, so it is not one plan")
        function, args, kwargs = self.for_untraced((function, tuple(args), kwargs), reason)
        line = on_host and user_line()
        if on_host and get_profiler():
            function = functools.partial(_profiled, on_host.partition(" runs on")[0], function)
        return _hooks.Handover(
            function, args, kwargs, False, (lambda: self.warn(line, on_host)) if line else None
        )

    def warn(self, line: str, message: str) -> None:
        """Say, once for each line, that array work runs on the host."""
        if self.report is not None:
            self.report.note_host_call(line, message)
        if line not in self.settings.warned:
            self.settings.warned.add(line)
            file, _, number = line.rpartition(":")
            warnings.warn_explicit(f"dpx.jit: {message}", HostWarning, file, int(number))

    def unrolls(self, line: str, reason: str, is_short: bool) -> None:
        """Take note that Python runs a loop."""
        if self.report is not None:
            self.report.note_loop(line, f"run by Python, since {reason}")
        if not (is_short or self.is_dry or self.settings.is_strict):
            self._most_operations = min(self._most_operations, _MOST_UNROLLED)

    @contextlib.contextmanager
    def handling(self) -> Iterator[None]:
        """Run code whose errors the function may handle, so that none may come late."""
        if self.may_raise:
            self.before_effect("enters a try or with block while an index is still unchecked")
        self.handlers += 1
        try:
            yield
        finally:
            self.handlers -= 1

    # The tape's side

    def flush(self, reason: str) -> None:
        if self.is_dry:
            self.refuse(f"{reason}, so the function is not one plan")
        if self.is_watching and self.entries:
            self.go_live("needs a real array")
        super().flush(reason)

    def sync(self, reason: str) -> None:
        if self.is_dry:
            return
        for source in self.lent:
            source._array = self.escapes.real(source._array)
        self.lent.clear()
        if self.entries or self.roots or self.copies:
            super().sync(reason)

    def on_segment(
        self, segment: Traced, operands: tuple[Any, ...], size: int, reason: str
    ) -> None:
        if self.report is not None:
            graph = segment.graph(operands, self.queue, self.target)
            self.report.note_segment(user_line(), reason, size, graph, self.target)

    def append(
        self, outline: Outline, arrays: list[Tracer], scalars: list[Any], usm_type: str | None
    ) -> Any:
        """Record a call of an array function, and return its results."""
        if outline.checks_numbers:
            outline.check_numbers(*map(value_of, scalars))
            if self.is_watching and NumberStandIn in map(type, scalars):
                hosts = tuple(map(self.numbers.host_of, scalars))
                self.numbers.risky.append(Host(object, function=outline.check_numbers, args=hosts))
        self.is_light &= outline.largest < _LIGHT[self.target.shape] and not self.makes_numpy
        if self.is_watching:
            self._operations += outline.size
            if self._operations > self._most_operations:
                self.go_live(f"has more than {self._most_operations} operations")
        origin = user_line() if self.is_watching or get_profiler() else ""
        if not (outline.may_raise and self.handlers) or self.is_dry:
            return self.record(outline, arrays, scalars, usm_type, origin)
        # By itself, so that what was promised before it is there for the handler.
        self.go_live(reason := "may handle an error that only the device can find")
        self.flush(f"it {reason}")
        result = self.record(outline, arrays, scalars, usm_type, origin)
        self.flush(f"it {reason}")
        return result

    def operand(self, value: Any) -> Tracer:
        """Return the tracer for an array that an array function holds or has made."""
        if type(value) is ArrayStandIn:
            return self.tracer_of(value)
        if type(value) is usm_ndarray or id(value) in self.roots:
            return self.lift(value)
        constant = as_operand(value, self.queue)
        storage = TapeStorage(self, constant._layout, False, "device")
        storage.array = constant
        return Tracer._concrete(storage, constant._layout, 0, True)

    def static(self, value: Any) -> Any:
        """Return an argument that is not an operand as the plain value that Python needs."""
        kind = type(value)
        if kind in PLAIN:
            return value
        if kind is NumberStandIn:
            return value.fixed()
        if kind is slice:
            return slice(*self.static((value.start, value.stop, value.step)))
        if is_sequence(kind):
            return like(value, list(map(self.static, value)))
        return self.elements(value)[()] if isinstance(value, Tracer) else value

    def elements(self, x: Tracer) -> NDArray:
        """Return a NumPy copy of a tracer, running the tape if they are not known without."""
        if (known := known_elements(self, x)) is not None:
            return known.copy("K")
        self.go_live("needs the elements of an array")
        self.flush("Python needs the elements of an array")
        self.on_device([x._storage])
        array = array_over(x._storage.array, x._layout, x._offset)
        return self.eagerly(download if x.size == 1 else asnumpy, array)

    def tracer_of(self, x: ArrayStandIn) -> Tracer:
        """Return the tracer behind a stand-in, which may be left over from another call."""
        if x._real is None and x._tracer._storage.trace is self:
            return x._tracer
        return self.lift(self.escapes.real(x))

    def lift(self, array: Any) -> Tracer:
        """Return the tracer for a real array."""
        if (known := self.roots.get(id(array))) is not None:
            return known[1]
        if type(array) is usm_ndarray:
            if array.sycl_queue != self.queue:
                self._consider_queue(array.sycl_queue)
            storage = TapeStorage(self, array._layout, False, array.usm_type)
            storage.array, readonly = array, array._readonly
        else:
            self.is_light = False
            layout = kept_layout(array, self.queue)
            storage = TapeStorage(self, layout or packed_layout(array), True, "device")
            storage.host, storage.is_packed = array, layout is None
            readonly = not array.flags.writeable
            if layout is None or self._packed:
                self._consider_packing(array, layout is None)
        storage.source = self.guards.given(array)
        tracer = Tracer._concrete(storage, storage.layout, 0, readonly)
        self.roots[id(array)] = array, tracer
        return tracer

    def _consider_queue(self, queue: SyclQueue) -> None:
        if self.settings.has_device and queue.sycl_context == self.queue.sycl_context:
            return
        if self.settings.has_device or self.has_begun:
            raise Opaque("an array is on another queue than the call")
        self.set_queue(queue, self.target if self.is_dry else target_for(queue.sycl_device))

    @property
    def has_begun(self) -> bool:
        """Whether anything is on the session's queue yet."""
        return bool(self.roots or self.entries or self.flushes)

    def _consider_packing(self, array: NDArray, is_packed: bool) -> None:
        others = [x for x, _ in self.roots.values()] if is_packed else self._packed
        others = [x for x in others if type(x) is not usm_ndarray]
        if not self.is_watching or any(np.may_share_memory(array, x) for x in others):
            self.is_split = True
            if self.has_real_writes or any(x.is_dirty for x in self.copies):
                self.for_untraced(None, SPLIT)
        if is_packed:
            self._packed = [*self._packed * self.is_watching, array]
