"""Calls of array functions, outlined one by one and then run together as one function."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from dpx.caches import Cache
from dpx.compiler.graph import Graph, Host
from dpx.compiler.lowering import lower
from dpx.compiler.ops import TABLE
from dpx.compiler.target import Target
from dpx.engine.array import Layout
from dpx.engine.dispatch import Traced
from dpx.engine.scalars import Packer
from dpx.engine.trace import Tracer, current, record_call
from dpx.runtime import SyclQueue

# A function fuses this many new live segments on sight. After that its segments evidently keep
# changing, and planning one costs more than fusion saves unless it comes again.
_FUSED_ON_SIGHT = 32
_CACHED = 512


class Outline:
    """What a call of an array function gives and does, for every call with the same key.

    Attributes
    ----------
    function
        Records the call again, given tracers and Hosts for its operands.
    made
        The layout of each storage that the call makes.
    results
        For each returned array: the operand that it is, or else None; its source, which is an
        operand's position or `~k` for the storage `made[k]`; its layout, offset and read-only flag.
    written
        The positions of the operands that it changes.
    may_raise
        Whether running it can raise, as an index out of range does.
    calls_out
        Whether it calls native code.
    """

    def __init__(
        self,
        function: Callable[[list[Tracer], list[Host]], Any],
        arrays: Sequence[Tracer],
        scalars: Sequence[Any],
        queue: SyclQueue,
        target: Target,
    ) -> None:
        sources: list[int] = []
        self.made: list[Layout] = []

        def observed(tracers: list[Tracer], hosts: list[Host]) -> Any:
            returned = function(tracers, hosts)
            numbers: dict[Any, int] = {}
            for storage in (x._storage for x in _as_list(returned)):
                if storage.input is None and storage not in numbers:
                    numbers[storage] = ~len(self.made)
                    var = storage.var
                    self.made.append(Layout(var.dtype, var.shape, var.strides))
                sources.append(numbers.get(storage, storage.input))
            return returned

        recording = record_call(observed, arrays, scalars, queue, target)
        self.function, self.written, self.rebuild = function, recording.written, recording.rebuild
        self.results = [
            (x.same_as, source, x.layout, x.offset, x.readonly)
            for x, source in zip(recording.results, sources, strict=True)
        ]
        self.largest = max([0, *(x.size for x in arrays), *(x.size for x in self.made)])
        self.size = len(recording.graph.equations) + len(arrays)
        self.may_raise = any(equation.has_effect for equation in recording.graph.equations)
        self.calls_out = any(equation.op == "call" for equation in recording.graph.equations)
        self._packer: Packer | None = None
        if _has_integer_hazard(recording.graph):
            plan = lower(recording.graph, target)
            self.may_raise |= any(step.may_raise for step in plan.steps)
            self._packer = Packer(plan.varying_numbers()) if scalars else None

    @property
    def checks_numbers(self) -> bool:
        """Whether `check_numbers` can raise."""
        return self._packer is not None

    def check_numbers(self, *scalars: Any) -> None:
        """Raise now what running the call would, such as for an int that does not fit."""
        if self._packer is not None and not all(type(x) is int and 0 <= x < 128 for x in scalars):
            self._packer(scalars)


def _has_integer_hazard(graph: Graph) -> bool:
    """Tell whether a number becomes an integer, or an integer is raised to a power."""
    hazards = (x for x in graph.equations if x.op == "scalar" or x.op is TABLE["pow"])
    return any(x.outputs[0].dtype.kind in "iu" for x in hazards)


def _as_list(returned: Any) -> Sequence[Tracer]:
    return [returned] if isinstance(returned, Tracer) else returned or []


class Wiring(NamedTuple):
    """One call in a segment.

    An operand is (source, layout, offset, read-only), and its source an input's position or `~k`
    for the k-th storage that the segment makes. A number is a Host, or else the position of one
    of the segment's own numbers.
    """

    outline: Outline
    operands: tuple[tuple[int, Layout, int, bool], ...]
    numbers: tuple[Host | int, ...]
    origin: str


def call_name(position: int) -> str:
    """Return the origin of a call in a live segment, which serves all lines that are alike."""
    return f"call {position + 1}"


def fused(calls: Sequence[Wiring], results: Sequence[int], fast_math: bool) -> Traced:
    """Return the array function `f(*inputs, *numbers)` that gives the storages `results`."""

    def segment(*operands: Any) -> list[Tracer]:
        trace = current()
        inputs = [x for x in operands if isinstance(x, Tracer)]
        hosts = operands[len(inputs) :]
        made: list[Any] = []
        for position, (outline, wired, numbers, origin) in enumerate(calls):
            trace.origin = origin or call_name(position)
            tracers = []
            for source, layout, offset, readonly in wired:
                if source >= 0:
                    storage, offset = inputs[source]._storage, inputs[source]._offset + offset
                else:
                    storage = made[~source]
                tracers.append(Tracer._concrete(storage, layout, offset, readonly))
            given = [x if isinstance(x, Host) else hosts[x] for x in numbers]
            returned = outline.function(tracers, given)
            pairs = zip(outline.results, _as_list(returned), strict=True)
            made += {result[1]: x._storage for result, x in pairs if result[1] < 0}.values()
        layouts = [layout for call in calls for layout in call.outline.made]
        return [Tracer._concrete(made[k], layouts[k]) for k in results]

    return Traced(segment, weak=["*"], fast_math=fast_math)


class SegmentCache:
    """The live segments of one jit function, by their structure."""

    def __init__(self, fast_math: bool) -> None:
        self.fast_math = fast_math
        self._segments, self._seen_once = Cache(_CACHED), Cache(_CACHED)
        self._fused = 0

    def get(self, calls: tuple[Wiring, ...], results: tuple[int, ...]) -> Traced | None:
        """Return a segment's function, or None if its calls are better run one by one."""
        key = calls, results
        if (segment := self._segments.get(key)) is None:
            if len(calls) > 1:
                if self._fused >= _FUSED_ON_SIGHT and self._seen_once.get(hash(key)) is None:
                    self._seen_once.put(hash(key), True)
                    return None
                self._fused += 1
            self._segments.put(key, segment := fused(calls, results, self.fast_math))
        return segment
