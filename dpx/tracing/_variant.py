"""Turning a call that ended while it was still watched into what later calls replay."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dpx.compiler.graph import Host
from dpx.engine.array import Layout
from dpx.engine.dispatch import Traced
from dpx.engine.scalars import Packer
from dpx.runtime import SyclQueue
from dpx.tracing._numbers import NumberStandIn
from dpx.tracing._reads import Guard
from dpx.tracing._segments import fused
from dpx.tracing._stand_ins import ArrayStandIn, unwrapped
from dpx.tracing._values import Opaque, is_constant, is_sequence, like

if TYPE_CHECKING:
    from dpx.tracing._session import Session


class Leaf:
    """Stands in a function's returned value for the item of a replay's leaves at `position`."""

    __slots__ = ("position",)

    def __init__(self, position: int) -> None:
        self.position = position


class ArrayLeaf(NamedTuple):
    """A returned view of the plan's result `~source`, or of the guarded value `source`."""

    source: int
    layout: Layout | None  # None for all of a result, as it is
    offset: int
    readonly: bool
    is_numpy: bool
    is_scalar: bool


class PlanInput(NamedTuple):
    """An array that the plan takes: a guarded value, or else the constant `array`."""

    place: int
    array: Any
    is_numpy: bool
    layout: Layout | None  # for a NumPy array that is not packed
    is_written: bool


class Replayable(NamedTuple):
    """All that a replay needs.

    Attributes
    ----------
    numbers
        Works out, from the numbers among the arguments: those that are `pinned` to a value, then
        the `returned` ones, and then what may raise. None if there is nothing of the kind.
    leaves
        For each Leaf in `template`: an ArrayLeaf, the place of a guarded value, or `~k` for the
        k-th of the numbers.
    """

    guards: list[Guard]
    queue: SyclQueue
    segment: Traced
    size: int
    inputs: list[PlanInput]
    kinds: tuple[int, ...]
    numbers: Packer | None
    pinned: list[Any]
    template: Any
    leaves: list[ArrayLeaf | int]


class _Template:
    """Takes a returned value apart."""

    def __init__(self, session: "Session") -> None:
        self.session = session
        self.leaves: list[ArrayLeaf | int] = []
        self.results: dict[Any, int] = {}  # the storages that the plan has to give
        self.hosts: list[Host] = list(session.numbers.pinned)
        self._seen: dict[int, Leaf | None] = {}

    def of(self, value: Any) -> Any:
        value = unwrapped(value)
        kind, places = type(value), self.session.guards.places
        if kind is ArrayStandIn and value._real is not None:
            return self.of(value._real)
        if is_constant(value):
            return value
        if id(value) in self._seen:
            if (leaf := self._seen[id(value)]) is None:
                raise Opaque(f"returns one {kind.__name__} in two places")
            return leaf
        if id(value) in places:
            return self._leaf(value, places[id(value)])
        if kind is ArrayStandIn:
            return self._leaf(value, self._array(value))
        if kind is NumberStandIn:
            self.hosts.append(self.session.numbers.host_of(value))
            return self._leaf(value, ~(len(self.hosts) - 1))
        if kind is list or kind is dict:
            self._seen[id(value)] = None
        if kind is dict:
            return {self.session.escapes.real(key): self.of(x) for key, x in value.items()}
        if is_sequence(kind):
            return like(value, list(map(self.of, value)))
        raise Opaque(f"returns a new {kind.__name__}")

    def _leaf(self, value: Any, source: ArrayLeaf | int) -> Leaf:
        self._seen[id(value)] = leaf = Leaf(len(self.leaves))
        self.leaves.append(source)
        return leaf

    def _array(self, x: ArrayStandIn) -> ArrayLeaf:
        tracer = x._tracer
        storage, layout = tracer._storage, tracer._layout
        if storage.trace is not self.session:
            raise Opaque("returns an array of another call")
        if storage.number is None:
            source = self.session.guards.places[id(storage.source)]
        else:
            is_first = storage not in self.results
            source = ~self.results.setdefault(storage, len(self.results))
            is_whole = layout == storage.layout and (x._is_scalar or not tracer._readonly)
            layout = None if is_first and is_whole and not tracer._offset else layout
        return ArrayLeaf(
            source, layout, tracer._offset, tracer._readonly, storage.is_numpy, x._is_scalar
        )


def replayable(session: "Session", returned: Any) -> Replayable:
    """Describe a call that is still watched. Raise Opaque if its result cannot be made again."""
    parts = _Template(session)
    try:
        template = parts.of(returned)
    except RecursionError:
        raise Opaque("returns containers that nest too deeply") from None
    numbers, places = session.numbers, session.guards.places
    calls, storages = session.as_one_segment(numbers.host_of)
    written = {call.operands[k][0] for call in calls for k in call.outline.written}
    inputs = [
        PlanInput(
            -1 if x.source is None else places[id(x.source)],
            x.array if x.source is None else None,
            x.is_numpy,
            x.layout if x.is_numpy and not x.is_packed else None,
            position in written,
        )
        for x, position in storages.items()
    ]
    results = [storage.number for storage in parts.results]
    hosts = parts.hosts + numbers.risky
    return Replayable(
        session.guards.guards,
        session.queue,
        fused(calls, results, session.segments.fast_math),
        len(calls),
        inputs,
        tuple(storage.usm_kind for storage in parts.results),
        Packer([(host, np.dtype(object)) for host in hosts]) if hosts else None,
        list(numbers.pinned.values()),
        template,
        parts.leaves,
    )
