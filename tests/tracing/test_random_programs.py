"""Seeded random programs of views, arithmetic, reductions and updates agree with NumPy.

They compute on integers, which wrap alike everywhere, so the results must be equal exactly.
"""

import os
import random

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt

PROGRAMS = int(os.environ.get("DPX_TEST_PROGRAMS", 24))


def window(rng, extent, length):
    step = rng.choice([s for s in (1, 1, 2, 3) if (length - 1) * s < extent])
    start = rng.randrange(extent - (length - 1) * step)
    last = start + (length - 1) * step
    if rng.random() < 0.25:
        return slice(last, start - 1 if start else None, -step)
    return slice(start, last + 1, step)


def alike(rng, *arrays):
    """Return views of one shape; now and then one of them broadcasts."""
    arrays = [x.T if rng.random() < 0.3 else x for x in arrays]
    shape = [min(x.shape[axis] for x in arrays) for axis in range(2)]
    if rng.random() < 0.5:
        shape = [rng.randint(max(1, n - 2), n) for n in shape]
    views = [
        x[window(rng, x.shape[0], shape[0]), window(rng, x.shape[1], shape[1])] for x in arrays
    ]
    if rng.random() < 0.2:
        views[-1] = rng.choice([views[-1][:1], views[-1][:, :1]])
    return views


def program(seed, *arrays):
    rng, pool = random.Random(seed), list(arrays)
    for _ in range(12):
        a, b = alike(rng, rng.choice(pool), rng.choice(pool[-3:]))
        axis, number = rng.randrange(2), rng.randint(2, 9)
        match rng.randrange(13):
            case 0 | 1:
                pool.append(a + b)
            case 2:
                pool.append(a * b - number)
            case 3:
                pool.append(np.where(a % number > 1, a, b))
            case 4:
                pool.append(a - b.max(axis=axis, keepdims=True))
            case 5:
                pool.append((a ^ b).sum(axis=axis, keepdims=True) + a)
            case 6:
                pool.append(np.cumsum(a, axis=axis))
            case 7:
                pool.append((a + 1).copy().reshape(a.shape[::-1]))
            case 8:
                pool.append(np.concatenate([a, a + b], axis=axis))
            case 9:
                pool.append(a)
            case 10:
                a += b
            case 11:
                a[...] = b * number
            case 12:
                a[...] = b.copy()
    return pool[-1], rng.choice(pool) + 0, rng.choice(pool)


def arguments(seed, wrap):
    rng = np.random.default_rng(seed)
    x, y = (wrap(rng.integers(-99, 99, shape)) for shape in [(19, 21), (20, 18)])
    return x, y, x[1:, ::-1] if seed % 2 else y.T


@pytest.mark.parametrize("seed", range(PROGRAMS))
def test_a_random_program(seed):
    expected_args = arguments(seed, np.asarray)
    expected = program(seed, *expected_args)
    args = arguments(seed, dpt.asarray if seed % 3 else np.asarray)
    got = dpx.jit(program)(seed, *args)
    for actual, desired in zip((*got, *args), (*expected, *expected_args), strict=True):
        np.testing.assert_array_equal(np.asarray(actual), desired, strict=True)
