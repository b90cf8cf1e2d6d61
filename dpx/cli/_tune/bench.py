"""Building, checking and timing the tuner's cases for any Target, past the caches of plans."""

import functools
import math
import os
import time
from collections.abc import Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

import dpx
import dpx.tensor as dpt
from dpx.cli._tune.families import PLACES, Workload
from dpx.compiler.lowering import lower
from dpx.compiler.plan import Plan
from dpx.compiler.target import Target
from dpx.engine.replay import Replay, result_kind
from dpx.engine.trace import Recording, Tracer, current, record_call
from dpx.program.build_thread import build_in_this_thread

_SAMPLE = 2e-3  # seconds of calls in one reading, beside which a wait is little
_MOST_CALLS = 100


class WrongResult(ValueError):
    """A case's kernels disagree with NumPy."""


class _Prepared(NamedTuple):
    timed: list[Any]
    checked: list[Any]  # other elements, so that no timed call leaves the right answer in the pool
    expected: Any


def _random(kind: str, seed: int, size: int) -> Any:
    """Small whole numbers around zero have exact sums, in any order."""
    random = np.random.default_rng(seed)
    if kind == "keys":
        return random.random(size, np.float32)
    if kind == "index":
        return random.integers(0, PLACES, size, np.int32)
    return random.integers(-3, 4, size, np.int8).astype(kind)


def _launches(plan: Plan) -> Hashable:
    """Return all by which two plans of one case may differ."""
    return tuple(
        (x.source, x.groups, x.group_size, *(n for n in x.arguments if isinstance(n, int)))
        for x in plan.kernels
    )


class Bench:
    """Cases, by name, on one queue. Their arrays have up to `size` elements."""

    def __init__(self, queue: dpx.SyclQueue, cases: Sequence[Workload], size: int) -> None:
        self.queue, self.size, self.cases = queue, size, {case.name: case for case in cases}
        cores = len(os.sched_getaffinity(0))  # compilers let go of the GIL
        self.pool = ThreadPoolExecutor(cores, initializer=build_in_this_thread)
        self._elements = functools.cache(self._new_elements)
        self._prepared: dict[str, _Prepared] = {}
        self._plans: dict[tuple[str, Target], Hashable] = {}
        self._built: dict[tuple[str, Hashable], Future[Replay]] = {}
        self._unbuilt: dict[tuple[str, Hashable], tuple[Plan, Recording]] = {}
        self._checked: set[Replay] = set()

    def _new_elements(self, kind: str, seed: int) -> tuple[Any, Any]:
        host = _random(kind, seed, self.size)
        return host, dpt.asarray(host, sycl_queue=self.queue)

    def _inputs(self, name: str, seed: int, on_device: bool) -> list[Any]:
        return [
            self._elements(kind, seed)[on_device][: math.prod(shape)].reshape(shape)
            for kind, *shape in self.cases[name].inputs
        ]

    def prepare(self) -> None:
        """Make the inputs, and have NumPy work out the results."""
        answers = {
            name: self.pool.submit(case.function, np, *self._inputs(name, 1, False))
            for name, case in self.cases.items()
        }
        for name in self.cases:
            expected = dpt.asarray(np.asarray(answers.pop(name).result()), sycl_queue=self.queue)
            inputs = self._inputs(name, 0, True), self._inputs(name, 1, True)
            self._prepared[name] = _Prepared(*inputs, expected)
        self._elements.cache_clear()

    def plan(self, name: str, target: Target) -> Hashable:
        """Return what a case launches on a target."""
        if (name, target) not in self._plans:
            prepared = self._prepared[name]

            def traced(tracers: list[Tracer], hosts: Any) -> Any:
                # All that a case reads back is how many elements a mask selects.
                current().elements = lambda x: np.array(prepared.expected.size)  # type: ignore[method-assign]
                return self.cases[name].function(dpt, *tracers)

            recording = record_call(traced, prepared.timed, [], self.queue, target)
            plan = lower(recording.graph, target)
            launches = self._plans[name, target] = _launches(plan)
            self._unbuilt.setdefault((name, launches), (plan, recording))
        return self._plans[name, target]

    def build(self, name: str, target: Target) -> Future[Replay]:
        """Start to compile a case."""
        key = name, self.plan(name, target)
        if key not in self._built:
            plan, recording = self._unbuilt[key]
            self._built[key] = self.pool.submit(Replay, plan, self.queue, recording.results)
        return self._built[key]

    def _run(self, replay: Replay, inputs: list[Any]) -> Any:
        return replay.run(inputs, [], self.queue, result_kind(inputs))[0]

    def check(self, name: str, target: Target) -> None:
        """Raise unless a case builds, runs and gives exactly NumPy's result."""
        replay, prepared = self.build(name, target).result(), self._prepared[name]
        if replay not in self._checked:
            result = self._run(replay, prepared.checked)
            is_right = result.shape == prepared.expected.shape
            is_right = is_right and bool(dpt.all(result == prepared.expected))
            result[...] = -77  # the next candidate may get this memory, and must fill it itself
            if not is_right:
                raise WrongResult(f"the result of {name!r} is wrong")
            self._checked.add(replay)

    def _seconds(self, name: str, replay: Replay, calls: int) -> float:
        inputs = self._prepared[name].timed
        self.queue.wait()
        start = time.perf_counter()
        for _ in range(calls):
            self._run(replay, inputs)
        self.queue.wait()
        return (time.perf_counter() - start) / calls

    def times(self, name: str, targets: Sequence[Target], rounds: int) -> Any:
        """Return a case's seconds: a row for each target, and a column for each round.

        The targets take turns, so that a change in the machine's load or clock meets them all.
        Those with the same plan share their readings.
        """
        replays = [self.build(name, target).result() for target in targets]
        readings: dict[Replay, list[float]] = {replay: [] for replay in replays}
        first = min(self._seconds(name, replay, 1) for replay in [*readings, replays[0]])
        calls, order = min(math.ceil(_SAMPLE / first), _MOST_CALLS), list(readings)
        for _ in range(rounds):
            for replay in order:
                readings[replay].append(self._seconds(name, replay, calls))
            order.reverse()
        return np.array([readings[replay] for replay in replays])
