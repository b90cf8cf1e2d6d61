"""Which of a call's arrays share memory with one that is written, against comparing each pair."""

import itertools

import numpy as np
import pytest

import dpx.tensor as dpt
from dpx.engine.dispatch import traced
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


@pytest.mark.parametrize("shifts", list(itertools.permutations([0, 4, 20])))
def test_each_overlap_has_its_own_plan_whichever_comes_first(shifts):
    reverse_into = traced("x")(lambda x, out: dpt.add(x[::-1], 1, out=out))
    for shift in shifts * 2:
        expected = np.arange(40, dtype="i4")
        memory = dpt.asarray(expected, copy=True)
        reverse_into(memory[:16], memory[shift:][:16])
        expected[shift:][:16] = expected[:16][::-1] + 1
        assert memory.tolist() == expected.tolist()


@pytest.mark.parametrize(
    "function",
    [
        lambda xp, a, b, c: a - b * c,
        lambda xp, a, b, c: xp.subtract(a, b, out=c),
        lambda xp, a, b, c: xp.where(a, b, c),
        lambda xp, a, b, c: xp.clip(a, 2, b, out=c),
        lambda xp, a, b, c: xp.concatenate([a, b, c, a]),
        lambda xp, a, b, c: xp.matmul(a, b, out=c),
    ],
)
def test_an_array_may_be_given_in_any_of_a_calls_places(function):
    for places in itertools.product(range(3), repeat=3):
        hosts = [np.arange(9).reshape(3, 3) * k - 4 for k in (1, 2, -3)]
        arrays = [*map(dpt.asarray, hosts)]
        expected = function(np, *(hosts[k] for k in places))
        got = function(dpt, *(arrays[k] for k in places))
        assert all(map(np.array_equal, [got, *arrays], [expected, *hosts])), places
        assert [got is x for x in arrays] == [expected is x for x in hosts]
