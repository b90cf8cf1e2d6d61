"""Reductions of large matrices. The elements are small integers, so every order is exact."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dpx

M, N = 771, 701  # neither is a multiple of the rows in a sweep, or of the lanes


def updated_first(a, x, y):
    a += np.outer(y, x)
    x += 2 * y @ a


def updated_between(a, x, y):
    y += a @ x
    x += y @ a


def columns_first(a, x, y):
    x[:] = y @ a
    return a @ x


def overwritten_meanwhile(a, x, y):
    total = a @ x
    a *= 2
    return total @ a


# Each function, and its most launches on a CPU: a sweep is one, and adding up columns is another.
CASES = {
    "scaled": (lambda a, x, y: 2 * a @ x + 3 * a[::-1] @ x, 1),
    "transposed": (lambda a, x, y: a.T @ y, 2),
    "both sides": (lambda a, x, y: (y @ a, a @ x), 2),
    "chained": (lambda a, x, y: np.maximum(a @ x, 0) @ a, 2),
    "other reductions": (
        lambda a, x, y: (a.max(0), (a > 0).sum(1), (a * y[:, None] > 3).any(1)),
        4,
    ),
    "crosswise use": (lambda a, x, y: (a[:-1] * a[:-1].sum(1)[:N]).sum(0), 3),
    "updated first": (updated_first, 2),
    "updated between": (updated_between, 3),
    "columns first": (columns_first, 3),
    "overwritten meanwhile": (overwritten_meanwhile, 2),
}


@pytest.mark.parametrize("name", CASES)
def test_values_and_launches(name):
    (function, launches), rng = CASES[name], np.random.default_rng(0)
    theirs = [rng.integers(-2, 3, shape).astype("f4") for shape in ((M, N), N, M)]
    ours, traced = [x.copy() for x in theirs], dpx.jit(function)
    np.testing.assert_equal(traced(*ours), function(*theirs))
    for got, wanted in zip(ours, theirs, strict=True):
        assert_array_equal(got, wanted)
    kernels = traced.lower(*ours, target="cpu").kernels
    assert kernels[0].name.startswith("reduce_bands") and len(kernels) <= launches


def test_long_sums_stay_accurate():
    a = np.full((256, 50_001), 0.1, "f4")
    sums = dpx.jit(lambda a: a.sum(1))(a), dpx.jit(lambda a: a.reshape(-1, 256).sum(0))(a)
    np.testing.assert_allclose(sums, 5000.1, rtol=1e-5)
