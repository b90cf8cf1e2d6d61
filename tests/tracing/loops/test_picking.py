"""Long scatters and masks, as a GPU does them."""

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt

pytestmark = pytest.mark.usefixtures("gpu_shape")


def kernels_of_checked(function, *arguments):
    """Compare a function's changes with NumPy's, and return its kernels' text."""
    jitted, ours = dpx.jit(function, strict=True), [*map(dpt.asarray, arguments)]
    jitted(*ours)
    function(*arguments)
    for got, expected in zip(ours, arguments, strict=True):
        np.testing.assert_array_equal(dpt.asnumpy(got), expected)
    return "".join(kernel.source for kernel in jitted.lower(*ours).kernels)


def into_a_vector(x, at, values):
    for step in range(40):
        x.reshape(-1)[at * 7 - step] = values + step


def into_a_matrix(x, at, values):
    for step in range(40):
        x[at, at[::-1] - step] = values + step


def whole_rows(x, at, values):
    for step in range(40):
        x[at, step : step + 3] = values[..., None] + x[0, :3]


def into_each_row(x, at, values):
    for row in range(len(x)):
        x[row, at] = values + row


def by_what_a_mask_picks(x, at, values):
    for step in range(40):
        is_chosen = values % 41 > step
        x[at[is_chosen], step] = values[is_chosen]


@pytest.mark.parametrize("shape", [(3001,), (37, 59)])
@pytest.mark.parametrize(
    "function", [into_a_vector, into_a_matrix, whole_rows, into_each_row, by_what_a_mask_picks]
)
def test_of_repeated_indices_the_last_wins(function, shape):
    random = np.random.default_rng(0)
    at, values = random.integers(-50, 90, shape), random.integers(0, 10**6, shape)
    assert "atomic" in kernels_of_checked(function, np.zeros((101, 103), int), at, values)


@pytest.mark.parametrize("shape", [(1,), (7,), (4099,), (1, 300), (300, 1), (67, 61), (9, 10, 11)])
def test_what_a_mask_picks_keeps_its_order(shape):
    def function(x, out):
        for step in range(len(out)):
            picked = x[x % 40 >= step]
            out[step, : len(picked)] = picked

    x = np.random.default_rng(0).integers(0, 1000, shape)
    kernels_of_checked(function, x, np.zeros((41, x.size), int))
