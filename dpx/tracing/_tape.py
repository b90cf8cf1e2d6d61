"""The tape: calls of array functions that are recorded now, and run when something needs them."""

import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from dpx.compiler.graph import Host
from dpx.compiler.target import Target
from dpx.engine.array import Array, Layout, array_over, reaches_host
from dpx.engine.dispatch import Traced
from dpx.engine.host import NDArray
from dpx.engine.trace import Tracer, state
from dpx.runtime import SyclQueue, get_profiler
from dpx.tracing import _hooks
from dpx.tracing._numbers import value_of
from dpx.tracing._segments import Outline, SegmentCache, Wiring, call_name
from dpx.tracing._staging import overlapping, stage, write_back

USM_KINDS = {"host": 0, "device": 1, "shared": 2}  # the runtime's numbers
# A live segment is cut where a loop comes round again once it has the first number of calls, and
# anywhere at the second. Longer ones fuse no better, and take longer to plan.
_SHORTEST_CUT, _LONGEST = 48, 256
_KEPT_FLUSHES = 8  # the device's copy of a NumPy array that so many segments have not used is freed


class TapeStorage:
    """The memory behind a tape's tracers: promised by a call on the tape, or real.

    Attributes
    ----------
    number
        Names it on the tape while it is only promised; None afterwards.
    array
        The elements on the device. For a NumPy array, None until they are needed there.
    host
        The NumPy array that Python holds, if there is one.
    is_copy
        Whether `array` and `host` are separate memory.
    recipe
        How NumPy would compute it from constants, if that is known and it has not been changed.
    """

    __slots__ = (
        *("__weakref__", "array", "host", "is_copy", "is_dirty", "is_numpy", "is_packed"),
        *("is_shown", "last_used", "layout", "number", "recipe", "source", "trace", "usm_type"),
    )

    def __init__(self, trace: "Tape", layout: Layout, is_numpy: bool, usm_type: str) -> None:
        self.trace, self.layout, self.is_numpy, self.usm_type = trace, layout, is_numpy, usm_type
        self.number: int | None = None
        self.array: Any = None
        self.host: Any = None
        self.source: Any = None  # the array that existed before, of either kind
        self.recipe: Any = None
        self.is_copy = self.is_packed = self.is_dirty = False
        self.is_shown = False  # whether a stand-in has become `host` itself
        self.last_used = 0

    @property
    def usm_kind(self) -> int:
        """The kind of memory to allocate for it."""
        is_exported = self.is_numpy and self.trace.is_in_place
        return USM_KINDS["shared" if is_exported else self.usm_type]


class Entry(NamedTuple):
    """A recorded call. An operand names a promised storage by number, so as not to keep it."""

    outline: Outline
    operands: list[tuple[TapeStorage | int, Layout, int, bool]]
    scalars: list[Any]
    first: int  # the number of the first storage that it makes
    origin: str


class Tape(_hooks.SessionFlags):
    """A trace that defers array functions. Its subclass decides when the tape has to run."""

    is_deferred = True

    def __init__(self, queue: SyclQueue, target: Target, segments: SegmentCache) -> None:
        self.segments = segments
        self.set_queue(queue, target)
        self.entries: list[Entry] = []
        self.makes_numpy = False  # whether the storages made next are NumPy's
        self.written: list[TapeStorage] = []  # by the calls since the list was last cleared
        self.has_real_writes = False  # whether an entry changes memory that exists
        self.failure: BaseException | None = None  # the last error that running the tape raised
        self.roots: dict[int, tuple[Any, Tracer]] = {}  # the real arrays in use, by id
        self.copies: list[TapeStorage] = []  # the NumPy arrays that have a copy on the device
        self._promised: list[tuple[weakref.ref[TapeStorage], int]] = []  # with each one's USM kind
        self.flushes = 0

    def set_queue(self, queue: SyclQueue, target: Target) -> None:
        """Choose where the tape runs."""
        self.queue, self.target, self.target_key = queue, target, _target_key(target)
        self.is_in_place = reaches_host(queue)

    def outline(self, function: Any, arrays: list[Tracer], scalars: list[Any]) -> Outline:
        """Trace a call by itself."""
        return Outline(function, arrays, scalars, self.queue, self.target)

    def record(
        self,
        outline: Outline,
        arrays: list[Tracer],
        scalars: list[Any],
        usm_type: str | None,
        origin: str,
    ) -> Any:
        """Put a call on the tape, and return its results."""
        if (
            not self.is_watching
            and self.entries
            and _is_cut(self.entries, 0, len(self.entries), outline)
        ):
            self.flush("it is long enough")
        operands = []
        for x in arrays:
            storage = x._storage
            number = storage.number
            operands.append(
                (storage if number is None else number, x._layout, x._offset, x._readonly)
            )
        for position in outline.written:
            storage = arrays[position]._storage
            storage.recipe = None
            self.written.append(storage)
            self.has_real_writes |= storage.number is None
        self.entries.append(Entry(outline, operands, scalars, len(self._promised), origin))
        self.may_raise |= outline.may_raise

        made = []
        for layout in outline.made:
            usm_type = "device" if self.makes_numpy else usm_type or _result_usm_type(arrays)
            made.append(storage := TapeStorage(self, layout, self.makes_numpy, usm_type))
            storage.number = len(self._promised)
            self._promised.append((weakref.ref(storage), storage.usm_kind))
        results = []
        for same_as, source, layout, offset, readonly in outline.results:
            if same_as is not None:
                results.append(arrays[same_as])
            elif source < 0:
                results.append(Tracer._concrete(made[~source], layout, offset, readonly))
            else:
                x = arrays[source]
                results.append(Tracer._concrete(x._storage, layout, x._offset + offset, readonly))
        return results[0] if outline.rebuild is None else outline.rebuild(results)

    def as_one_segment(
        self, host_of: Callable[[Any], Host]
    ) -> tuple[list[Wiring], dict[TapeStorage, int]]:
        """Return the whole tape over whole arrays, as a replay runs it, and those arrays."""
        inputs: dict[TapeStorage, int] = {}
        calls = []
        for outline, operands, scalars, _, origin in self.entries:
            wired = [
                (~x if isinstance(x, int) else inputs.setdefault(x, len(inputs)), *view)
                for x, *view in operands
            ]
            calls.append(Wiring(outline, tuple(wired), tuple(map(host_of, scalars)), origin))  # type: ignore[arg-type]
        return calls, inputs

    def flush(self, reason: str) -> None:
        """Run the tape. Of what it promised, only what Python still holds is stored."""
        if not self.entries:
            return
        entries, promised = self.entries, self._promised
        self.entries, self._promised = [], []
        self.may_raise = self.has_real_writes = False
        held = {k: x for k, (reference, _) in enumerate(promised) if (x := reference()) is not None}
        try:
            self.eagerly(_Run(self, entries, held, [x[1] for x in promised], reason).all)
        except BaseException as error:
            self.failure = error
            raise
        finally:
            for storage in held.values():
                storage.number = None
            self._forget_unused()

    def eagerly(self, function: Callable[..., Any], *args: Any) -> Any:
        """Call a function as if no jit function were running."""
        outer, state.trace = state.trace, None
        try:
            return _hooks.run_in(None, function, *args)
        finally:
            state.trace = outer

    def deferred(self, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        """Call a function of dpx's on tracers, so that its array functions go on the tape."""
        outer, state.trace = state.trace, self  # type: ignore[assignment]
        try:
            return _hooks.run_in(None, function, *args, **kwargs)
        finally:
            state.trace = outer

    def _forget_unused(self) -> None:
        self.flushes += 1
        if self.copies:
            self.release([x for x in self.copies if x.last_used + _KEPT_FLUSHES < self.flushes])
        else:
            self.roots.clear()

    def on_segment(
        self, segment: Traced, operands: tuple[Any, ...], size: int, reason: str
    ) -> None:
        """Called before a live segment of `size` calls runs."""

    def on_device(self, storages: Iterable[TapeStorage]) -> None:
        """Give each storage its `array`."""
        missing = []
        for storage in storages:
            storage.last_used = self.flushes
            if storage.array is None:
                if storage.host is None:
                    raise RuntimeError("this array was never computed: an error came first")
                missing.append(storage)
        if not missing:
            return
        if self.copies:  # arrays that overlap share one copy, which is made anew
            known = [*missing, *self.copies]
            groups = [g for g in overlapping([x.host for x in known]) if min(g) < len(missing)]
            stale = [known[k] for group in groups for k in group if k >= len(missing)]
            self.release(stale)
            missing += stale
        layouts = [None if x.is_packed else x.layout for x in missing]
        arrays = stage([x.host for x in missing], layouts, self.queue)
        for storage, array in zip(missing, arrays, strict=True):
            storage.array, storage.is_copy = array, storage.is_packed or not self.is_in_place
        self.copies += (x for x in missing if x.is_copy)

    def note_host(self, storage: TapeStorage, host: NDArray) -> None:
        """Take note that Python now holds a result as a NumPy array."""
        storage.host, storage.last_used = host, self.flushes
        if not self.is_in_place:
            storage.is_copy = True
            self.copies.append(storage)
            self.roots[id(host)] = host, Tracer._concrete(storage, storage.layout)

    def release(self, storages: Sequence[TapeStorage]) -> None:
        """Bring NumPy arrays up to date, and free their copies."""
        for storage in storages:
            if storage.is_dirty:
                write_back(storage.host, storage.array)
            storage.array, storage.is_dirty = None, False
        self.copies = [x for x in self.copies if x.array is not None]
        kept = set(self.copies)
        self.roots = {k: x for k, x in self.roots.items() if x[1]._storage in kept}

    def sync(self, reason: str) -> None:
        """Leave every real array up to date, and free for other code to change."""
        self.flush(reason)
        if self.copies:
            self.release(self.copies)
        self.roots.clear()


class _Run:
    """One flush: entries are cut into segments, and each runs on the views that it touches.

    So a loop's segments are alike wherever in its arrays they work.
    """

    def __init__(
        self,
        tape: Tape,
        entries: list[Entry],
        held: dict[int, TapeStorage],
        kinds: list[int],
        reason: str,
    ) -> None:
        self.tape, self.entries, self.held, self.kinds, self.reason = (
            tape,
            entries,
            held,
            kinds,
            reason,
        )
        self.arrays: dict[int, Array] = {}  # what earlier segments made for later ones
        self.last_use = {x[0]: k for k, e in enumerate(entries) for x in e.operands}

    def all(self) -> None:
        start, entries = 0, self.entries
        for stop in range(_SHORTEST_CUT, len(entries)):
            if _is_cut(entries, start, stop, entries[stop].outline):
                self.segment(start, stop)
                start = stop
        self.segment(start, len(entries))

    def segment(self, start: int, stop: int) -> None:
        tape, entries = self.tape, self.entries[start:stop]
        first = entries[0].first
        end = entries[-1].first + len(entries[-1].outline.made)
        views: dict[tuple[TapeStorage | int, Layout, int], int] = {}
        calls, numbers, written = [], list[Any](), list[Any]()
        for outline, operands, scalars, _, _ in entries:
            wired = []
            for source, layout, offset, readonly in operands:
                if isinstance(source, int) and source >= first:
                    wired.append((~(source - first), layout, offset, readonly))
                else:
                    position = views.setdefault((source, layout, offset), len(views))
                    wired.append((position, layout, 0, readonly))
            positions = tuple(range(len(numbers), len(numbers) + len(scalars)))
            calls.append(Wiring(outline, tuple(wired), positions, ""))
            numbers += map(value_of, scalars)
            written += (operands[k][0] for k in outline.written)
        wanted = [k for k in range(first, end) if k in self.held or self.last_use.get(k, 0) >= stop]
        segment = tape.segments.get(tuple(calls), tuple([k - first for k in wanted]))
        if segment is None:
            for single in range(start, stop):
                self.segment(single, single + 1)
            return

        real = {x[0] for x in views if not isinstance(x[0], int)}
        tape.on_device(real)
        inputs = [
            array_over(self.arrays[x] if isinstance(x, int) else x.array, layout, offset)
            for x, layout, offset in views
        ]
        given = (*inputs, *numbers)
        for storage in written:
            if not isinstance(storage, int):
                storage.is_dirty = storage.is_copy
        tape.on_segment(segment, given, len(calls), self.reason)
        if (profiler := get_profiler()) is not None:
            profiler.name_lines({call_name(k): x.origin for k, x in enumerate(entries)})
        try:
            results = segment.run(given, tape.queue, tuple([self.kinds[k] for k in wanted]))
        except Exception:  # not Ctrl-C, which must not be answered with another wait
            _wait_for_numpy(real)
            raise
        _wait_for_numpy(real)
        for number, array in zip(wanted, results, strict=True):
            self.arrays[number] = array
            if number in self.held:
                self.held[number].array = array
        for source, _, _ in views:
            if isinstance(source, int) and self.last_use[source] < stop:
                self.arrays.pop(source, None)


def _wait_for_numpy(storages: Iterable[TapeStorage]) -> None:
    """NumPy knows nothing of queues, so no work may be left on memory that it holds."""
    for storage in storages:
        if storage.host is not None and not storage.is_copy:
            storage.array._wait(True)


def _is_cut(entries: list[Entry], start: int, stop: int, following: Outline) -> bool:
    length = stop - start
    return length >= _LONGEST or (length >= _SHORTEST_CUT and following is entries[start].outline)


def _result_usm_type(arrays: list[Tracer]) -> str:
    """As in an eager call: device before shared before host."""
    found = {x._storage.usm_type for x in arrays}
    return "device" if "device" in found or not found else "shared" if "shared" in found else "host"


_target_keys: dict[Target, int] = {}


def _target_key(target: Target) -> int:
    """Return a number for a Target, which is slow to hash."""
    return _target_keys.setdefault(target, len(_target_keys))
