"""Guesses at how long statements take, in nanoseconds, and the choices that follow from them.

A *worker* is what runs a statement that is not spread over the device: on a CPU one thread, and on
a GPU one work-group, which is called a *team* and shares out the parallel loops that it meets.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from dpx.compiler.loops.dependence import defined_in, touches
from dpx.compiler.loops.jamming import gains_by_jamming
from dpx.compiler.loops.regrouping import has_loops, jumps, perfect_nest, step_of
from dpx.compiler.loops.statements import (
    Applied,
    Branch,
    Command,
    Element,
    Loop,
    Subplan,
    leaves,
    nested,
    parts,
)
from dpx.compiler.target import Target

# Operations that take about as long as this many additions; most take one.
_WEIGHTS = dict.fromkeys("divide sqrt reciprocal floor_divide remainder".split(), 6)
_WEIGHTS |= dict.fromkeys("exp expm1 log log1p sin cos tan tanh atan atan2 hypot erf".split(), 30)
_WEIGHTS["pow"] = 60
_MOST_STRIDED = 1 << 19  # elements; in more, a walk down columns misses the caches at each step
_WORKERS_BYTES = 256 << 20  # for the temporaries of all the iterations that run at once


class Spread(NamedTuple):
    """A parallel nest over the whole device.

    Each iteration of `loops` goes to a work-item if `form` is "items", and else to a worker.
    """

    form: str
    loops: Sequence[Loop]
    time: float


def private_bytes(block: Sequence[Command]) -> int:
    """Return the size of the arrays that belong to single iterations of the loops in a block."""
    loops = (x for x in nested(block) if isinstance(x, Loop))
    return sum(area.nbytes for loop in loops for area in loop.private if area.shape)


def most_workers(block: Sequence[Command]) -> int:
    """Return how many workers can each have those arrays."""
    return max(_WORKERS_BYTES // max(private_bytes(block), 1), 1)


def is_ragged(loop: Loop, outer: Sequence[Loop]) -> bool:
    """Tell whether a loop's length depends on the loops around it."""
    return any(x.index in set(parts(*loop.terms)) for x in outer)


def flat_nest(loop: Loop) -> list[Loop]:
    """Return as much of a perfect nest as fits, with little waste, in one box of indices."""
    loops = perfect_nest(loop)
    for depth, inner in enumerate(loops):
        assert inner.stop is not None
        if is_ragged(inner, loops[:depth]) and inner.stop.high > 4 * inner.trips:
            return loops[:depth]
    return loops


def trips_of(loops: Sequence[Loop]) -> float:
    """Return a guess at the iterations of a nest."""
    return math.prod(x.trips for x in loops)


def _once(guess: Callable[["Costs", Command], float]) -> Callable[["Costs", Command], float]:
    """Have a guess made once for each statement, since each loop around it asks again."""

    def remembered(costs: "Costs", statement: Command) -> float:
        if (key := (guess.__name__, statement)) not in costs.known:
            costs.known[key] = guess(costs, statement)
        return costs.known[key]

    return remembered


class Costs:
    """The guesses for one target."""

    def __init__(self, target: Target) -> None:
        self.target, self.tuning, self.is_cpu = target, target.tuning, target.shape == "cpu"
        self.largest_team = min(self.tuning.loop_gpu_team, target.max_group_size)
        self.decided: dict[Command, tuple[str, float]] = {}  # the pieces of loops that were cut
        self.known: dict[tuple[str, Command], float] = {}

    @_once
    def _operations(self, statement: Command) -> float:
        """Count what a statement does, with all its iterations."""
        own = sum(
            _WEIGHTS.get(getattr(x.formula, "name", ""), 1) * (1 + 2 * (x.dtype.kind == "c"))
            if isinstance(x, Applied)
            else 2 * (isinstance(x, Element) and bool(x.args))
            for x in parts(*statement.terms)
        )
        inner = sum(map(self._operations, statement.children))
        return own + 1 + inner * (statement.trips if isinstance(statement, Loop) else 1)

    @_once
    def _by_item(self, statement: Command) -> float:
        if self.is_cpu and isinstance(statement, Loop) and self.has_lanes(statement):
            lanes = min(statement.trips, self.tuning.loop_cpu_lanes)
            return self._operations(statement) * self.tuning.loop_operation_ns / lanes
        if not statement.children:
            return self._operations(statement) * self.tuning.loop_operation_ns
        inner = sum(map(self._by_item, statement.children))
        return inner * (statement.trips if isinstance(statement, Loop) else 1)

    def has_lanes(self, loop: Loop) -> bool:
        """Tell whether a CPU's thread gains by running a loop's iterations in SIMD lanes."""
        if not loop.is_parallel or has_loops(loop.body) or private_bytes([loop]):
            return False
        accesses = sum(bool(x.element.args) for x in touches(loop.body))
        return self._operations(loop) / loop.trips > 40 or 2 * jumps(loop.body, loop.index) < max(
            accesses, 1
        )

    def by_worker(self, block: Sequence[Command]) -> float:
        """Return the time that one worker takes."""
        return sum(map(self._by_item if self.is_cpu else self._by_worker, block))

    @_once
    def _by_worker(self, statement: Command) -> float:
        if not isinstance(statement, Loop):
            return self.by_worker(statement.children) + self._by_item_alone(statement)
        return min(self._shared_out(statement), statement.trips * self.by_worker(statement.body))

    def _by_item_alone(self, statement: Command) -> float:
        return 0 if statement.children else self._by_item(statement)

    def _shared_out(self, loop: Loop) -> float:
        if not loop.is_parallel or private_bytes([loop]) > self.tuning.loop_private_bytes:
            return math.inf
        trips, tuning = trips_of(flat_nest(loop)), self.tuning
        latency = self._by_item(loop) / trips * math.ceil(trips / self.largest_team)
        waiting = tuning.loop_gpu_barrier_ns * (1 + 2 * bool(loop.accumulators))
        return max(latency, self._operations(loop) * tuning.loop_gpu_unit_ns) + waiting

    def is_shared_out(self, statement: Command) -> bool:
        """Tell whether a team should share out a loop's iterations among its items."""
        return isinstance(statement, Loop) and self._shared_out(statement) <= self._by_worker(
            statement
        )

    def team_size(self, block: Sequence[Command]) -> int:
        """Return the items in a team that is to run a block; 1 if it has nothing to share out."""
        sizes = [0.0]
        for statement in () if self.is_cpu else block:
            if isinstance(statement, Loop) and self.is_shared_out(statement):
                # A sum is quicker with a few terms for each item than with more items to join.
                sizes.append(trips_of(flat_nest(statement)) / (4 if statement.accumulators else 1))
            elif (inner := self.team_size(statement.children)) > 1:
                sizes.append(inner)
        if len(sizes) == 1:
            return 1
        size = 1 << max(math.ceil(max(sizes)) - 1, 0).bit_length()
        return min(max(size, self.target.sub_group_size), self.largest_team)

    def spread(self, loop: Loop) -> Spread:
        """Return the best way to run a parallel loop on the whole device."""
        loops, units, tuning = flat_nest(loop), self.target.compute_units, self.tuning
        body, trips, most = loops[-1].body, trips_of(loops), most_workers([loop])
        may_use_items = private_bytes([loop]) <= tuning.loop_private_bytes
        may_use_items &= not loop.accumulators
        if self.is_cpu:
            if may_use_items and self._suits_cpu_items(loops):
                time = self._operations(loop) * tuning.loop_operation_ns / tuning.loop_cpu_lanes
                return Spread("items", loops, time / min(units, math.ceil(trips / 16)))
            while len(loops) > 1 and trips_of(loops[:-1]) >= tuning.cpu_tasks_per_core * units / 2:
                loops = loops[:-1]
            return Spread("workers", loops, self._by_item(loop) / min(units, trips, most))
        busy = self._operations(loop) * tuning.loop_gpu_unit_ns / units
        if loop.accumulators:
            return Spread("workers", [loop], busy + tuning.loop_launch_ns)
        if not may_use_items:
            while len(loops) > 1 and not any(x.shape for x in loops[-1].private):
                loops = loops[:-1]
        waves = trips_of(loops) * self.team_size(loops[-1].body) / (units * tuning.gpu_resident)
        waves = max(waves, trips_of(loops) / most)
        by_teams = max(busy, self.by_worker(loops[-1].body) * math.ceil(waves))
        inner = [x for x in nested(body) if isinstance(x, Loop) and x.trips >= 32]
        is_scattered = any(jumps(x.body, x.index) < jumps(x.body, loops[-1].index) for x in inner)
        by_items = max(busy * (4 if is_scattered else 1), self._by_item(loop) / trips)
        if may_use_items and (by_items <= by_teams or self.team_size(body) == 1):
            return Spread("items", loops, by_items)
        return Spread("workers", loops, by_teams)

    def _suits_cpu_items(self, loops: Sequence[Loop]) -> bool:
        """Tell whether the nest's iterations fill SIMD lanes better than its inner loops do."""
        body, fastest = loops[-1].body, loops[-1]
        inner = [x for x in nested(body) if isinstance(x, Loop) and not has_loops(x.body)]
        if not inner or fastest.trips < 4 or private_bytes(loops[:1]):
            return False
        if any(x.stop is None or (x.stop - x.start).high > 4 * x.trips for x in loops):
            return False
        varying = {fastest.index, *defined_in(body)}
        heaviest = max(inner, key=self._operations)
        if not varying.isdisjoint(parts(*heaviest.terms)):
            return False
        if heaviest.trips * fastest.trips > _MOST_STRIDED and gains_by_jamming(loops[-2:]):
            return False
        step = max((step_of(x.element, fastest.index) for x in touches(heaviest.body)), default=0)
        if step == 0 and fastest.trips >= 64:
            return True  # the lanes share each load
        return not (self.has_lanes(heaviest) and (heaviest.trips >= 16 or step > 1))

    @_once
    def _by_host(self, statement: Command) -> float:
        """Return the time of a loop or a branch that the host runs."""
        launch, total, is_gathering = self.tuning.loop_launch_ns, 0.0, False
        for inner in statement.children:
            way, time = self.best(inner)
            total += time + launch * (way == "spread" or (way == "worker" and not is_gathering))
            is_gathering = way == "worker"
        if isinstance(statement, Loop):
            return total * statement.trips
        return total + self.tuning.loop_wait_ns

    def best(self, statement: Command) -> tuple[str, float]:
        """Return "worker", "spread" or "host" for a statement that the host meets, and its time."""
        launch, longest = self.tuning.loop_launch_ns, self.tuning.loop_longest_ns
        if statement in self.decided:
            return self.decided[statement]
        if isinstance(statement, Subplan):
            return "host", 4 * launch
        if leaves([statement]) or any(isinstance(x, Subplan) for x in nested([statement])):
            return "host", self._by_host(statement) if statement.children else 0
        ways = [("worker", self.by_worker([statement]), 0.0)]
        if isinstance(statement, Loop):
            if statement.is_parallel:
                ways.append(("spread", self.spread(statement).time, launch))
            if has_loops(statement.body):  # a launch cannot be cut within an iteration
                ways = [x for x in ways if x[1] < longest * statement.trips]
        if isinstance(statement, Branch) and ways[0][1] > longest:
            ways = []
        if statement.children:
            ways.append(("host", self._by_host(statement), launch))
        return min(ways, key=lambda way: way[1] + way[2])[:2]
