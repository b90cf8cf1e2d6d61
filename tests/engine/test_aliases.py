"""Which of a call's arrays share memory with one that is written, against comparing each pair."""

import numpy as np

import dpx.tensor as dpt
from dpx.engine.replay import aliases


def by_pairs(ranges, written):
    groups = list(range(len(ranges)))
    for i in written:
        for j, other in enumerate(ranges):
            if set(ranges[i]) & set(other):
                low, high = sorted([groups[i], groups[j]])
                groups = [low if group == high else group for group in groups]
    found = [(i, ranges[j][0] - ranges[i][0]) if i != j else None for j, i in enumerate(groups)]
    return tuple(found) if any(found) else None


def test_random_slices():
    random, memory = np.random.default_rng(0), dpt.empty(60, dtype="u1")
    for _ in range(2000):
        starts = random.integers(0, 45, random.integers(1, 10))
        slices = [slice(start, start + random.integers(0, 15)) for start in starts]
        written = tuple(np.flatnonzero(random.random(len(slices)) < 0.4).tolist())
        expected = by_pairs([range(60)[s] for s in slices], written)
        assert aliases([memory[s] for s in slices], written) == expected
