"""What is computed again rather than stored, and what fuses across a change of shape."""

import numpy as np
import pytest

import dpx


def stencil_of_a_stencil(x):
    lap = 4 * x[1:-1, 1:-1] - (x[2:, 1:-1] + x[:-2, 1:-1] + x[1:-1, 2:] + x[1:-1, :-2])
    flux = np.where(lap[1:] > lap[:-1], lap[1:] - lap[:-1], 0)
    return flux[1:] - flux[:-1]


def costly_stencil(x):
    y = np.exp(x)
    return y[1:] - y[:-1]


def stencil_in_place(x):
    steps = x[1:] - x[:-1]
    x[1:-1] += steps[1:] - steps[:-1]
    return steps[::2] * 2


def flattened(x):
    return x.T.reshape(-1) * 2 + x.reshape(-1)[::-1]


@pytest.mark.parametrize(
    ("function", "most"),
    [(stencil_of_a_stencil, 1), (costly_stencil, 2), (stencil_in_place, 4), (flattened, 1)],
)
def test_values_and_launches(function, most):
    x = np.random.default_rng(0).integers(-3, 4, (23, 17)).astype("f4")
    ours, traced = x.copy(), dpx.jit(function)
    np.testing.assert_allclose(traced(ours), function(x), atol=1e-5)
    np.testing.assert_array_equal(ours, x)
    sources = [kernel.source for kernel in traced.lower(x).kernels]
    assert len(sources) <= most and "".join(sources).count("= exp") <= 1
