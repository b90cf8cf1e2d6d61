"""Choosing among candidates, one setting at a time, so that noise does not choose."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from statistics import geometric_mean
from typing import Any

import numpy as np

import dpx
from dpx.cli._tune.bench import Bench
from dpx.cli._tune.families import Knob
from dpx.compiler.target import Target
from dpx.program.tuned import Changes, changed, setting

# A case is faster if it takes this much less time in nearly every round: all but one of the first
# measurement's and all but two of the second's. Chance alone does both less than once in 10,000.
MARGIN = 0.03
# What one case may lose against the defaults for a greater gain in others. A CPU's were measured;
# a GPU's are guesses, and its largest gains come with such a loss.
_MOST_LOSS = {"cpu": MARGIN, "gpu": 0.2}
_FIRST, _SECOND = (9, 1), (15, 2)
_REFUSALS = (dpx.SyclError, ValueError, MemoryError)


def _is_faster(ratios: Any, exceptions: int) -> bool:
    return bool(np.sum(ratios >= 1 - MARGIN) <= exceptions)


class Search:
    """The best `changes` to a target so far. `warn` is told of each candidate that fails."""

    def __init__(self, bench: Bench, default: Target, warn: Callable[[str], None]) -> None:
        self.bench, self.default, self.warn = bench, default, warn
        self.changes: Changes = {}

    @property
    def best(self) -> Target:
        """The target with the changes."""
        return changed(self.default, self.changes) if self.changes else self.default

    def affected(self, names: Sequence[str], target: Target, other: Target) -> list[str]:
        """Return the cases that run differently on two targets."""
        return [x for x in names if self.bench.plan(x, target) != self.bench.plan(x, other)]

    def _working(self, name: str, values: Sequence[Any], cases: Sequence[str]) -> dict[Any, Any]:
        """Return the target of each value that affects some cases, and passes their checks."""
        best, bench, found = self.best, self.bench, {}
        started: list[Future[Any]] = []
        for value in values:
            target = changed(best, {name: value})
            try:
                affected = self.affected(cases, target, best)
            except _REFUSALS as error:
                self.warn(f"{name} = {value} is left out: {error}")
                continue
            if affected:
                found[value] = target, affected
                started += (bench.build(case, target) for case in affected)
        wait(started)
        for value, (target, affected) in list(found.items()):
            try:
                for case in affected:
                    bench.check(case, target)
            except _REFUSALS as error:
                self.warn(f"{name} = {value} is left out: {error}")
                del found[value]
        return {value: target for value, (target, _) in found.items()}

    def improve(self, knob: Knob, cases: Sequence[str]) -> float | None:
        """Try a knob's values on some cases. If one wins, return its greatest speed-up."""
        best, values = self.best, knob.values
        now = setting(best, knob.name)
        if knob.item is not None:
            values = [(*now[: knob.item], x, *now[knob.item + 1 :]) for x in values]
        targets = self._working(knob.name, [x for x in dict.fromkeys(values) if x != now], cases)
        rounds, exceptions = _FIRST
        scores = dict.fromkeys(targets, 1.0)
        faster: dict[Any, list[str]] = {}
        for case in cases:
            if any(self.affected([case], target, best) for target in targets.values()):
                before, *after = self.bench.times(case, [best, *targets.values()], rounds)
                for value, seconds in zip(targets, after, strict=True):
                    scores[value] *= np.median(seconds / before)
                    if _is_faster(seconds / before, exceptions):
                        faster.setdefault(value, []).append(case)
        for value in sorted((x for x in faster if scores[x] < 1), key=scores.__getitem__):
            if gain := self._confirmed(knob.name, value, faster[value]):
                self.changes[knob.name] = value
                return gain
        return None

    def _confirmed(self, name: str, value: Any, faster: list[str]) -> float | None:
        """Measure again, on all families' cases: the gain must recur, and cost others little."""
        best, cases = self.best, list(self.bench.cases)
        if (target := self._working(name, [value], cases).get(value)) is None:
            return None
        (rounds, exceptions), gains, medians = _SECOND, [], []
        slowest = 1 + _MOST_LOSS[self.default.shape]
        for case in self.affected(cases, target, best):
            default, before, after = self.bench.times(case, [self.default, best, target], rounds)
            medians.append(np.median(after / before))
            if case in faster and _is_faster(after / before, exceptions):
                gains.append(1 / medians[-1])
            if np.median(after / default) > slowest:
                default, after = self.bench.times(case, [self.default, target], 2 * rounds)
                if np.median(after / default) > slowest:
                    return None
        return max(gains) if gains and geometric_mean(medians) < 1 else None
