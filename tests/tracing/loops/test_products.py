"""A loop's dot products may be computed beforehand, as one product of matrices."""

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt

pytestmark = pytest.mark.parametrize("schedule", ["spread"], indirect=True)  # any size will do
N = 37


def triangle(a, b, out):
    for i in range(N):
        out[i:, i] = out[i, i:] = a[:, i] @ b[:, i:]


def each_pair(a, b, out):
    for i in range(3, N - 2):
        for j in range(1, N):
            out[i, j] = np.dot(a[i - 3, 2:], b[N - j, :-2]) + (a[j, 5:] * b[5:, i + 2]).sum()


def reversed_views(a, b, out):
    turned = b[::-1, ::-1].T
    for i in range(N - 1, -1, -1):
        out[i] = turned @ a[i]


def carried(a, b, out):
    for i in range(1, N):
        out[i] = (out[i - 1] + a @ b[i]) % 11


def after_a_change(a, b, out):
    a[::2] += 1
    for i in range(N):
        out[i] = a[i] @ b


def with_a_factor_that_changes(a, b, out):
    for i in range(N):
        out[i] = a[i] @ b % 5
        b[i] = out[i]


def with_a_depth_that_varies(a, b, out):
    for i in range(N):
        out[i] = a[i, :i] @ b[:i]


def on_the_diagonal(a, b, out):
    for i in range(N):
        out[i, i] = a[i] @ b[i]


def check(function, hosts, places=(0, 1, 2)):
    """Compare with NumPy, and tell whether there was a matrix product."""
    jitted, arrays = dpx.jit(function, strict=True), [*map(dpt.asarray, hosts)]
    jitted(*(arrays[k] for k in places))
    function(*(hosts[k] for k in places))
    for got, expected in zip(arrays, hosts, strict=True):
        np.testing.assert_array_equal(dpt.asnumpy(got), expected)
    return any("matmul" in x.name for x in jitted.lower(*(arrays[k] for k in places)).kernels)


def matrices(dtype):
    return list(np.random.default_rng(0).integers(-5, 6, (3, N, N)).astype(dtype))


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize("function", [triangle, each_pair, reversed_views, carried, after_a_change])
def test_many_dot_products_become_one_product(schedule, function, dtype):
    assert check(function, matrices(dtype))


@pytest.mark.parametrize(
    "function", [with_a_factor_that_changes, with_a_depth_that_varies, on_the_diagonal]
)
def test_others_stay_in_their_loop(schedule, function):
    assert not check(function, matrices("int64"))


def test_a_factor_may_be_what_the_loop_writes_by_another_name(schedule):
    assert not check(carried, matrices("int64"), (2, 1, 2))


def test_a_sum_that_is_wider_than_its_terms_does_not_wrap(schedule):
    def function(a, b, out):
        for i in range(N):
            out[i] = (a[i] * b).sum(axis=1)

    check(
        function, [np.full((N, N), 11, np.int8), np.full((N, N), 9, np.int8), np.zeros((N, N), int)]
    )
