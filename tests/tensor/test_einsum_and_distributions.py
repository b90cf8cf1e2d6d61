"""einsum, quantiles, histograms and the like, called through NumPy, with NumPy as the oracle."""

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt

X = np.random.default_rng(0).integers(-9, 9, (3, 3, 4)).astype(np.float32)
N = np.int32([[5, -7, 0], [11, 2, 2]])
GAPS = np.float32([[1, np.nan, 3], [4, 6, 5]])


@pytest.fixture
def agrees(narrowed):
    def check(function, x):
        wanted = function(x)
        for got in function(dpt.asarray(x)), dpx.jit(function)(x):
            pairs = zip(got, wanted, strict=True) if type(wanted) is tuple else [(got, wanted)]
            for ours, theirs in pairs:
                np.testing.assert_allclose(np.asarray(ours), narrowed(theirs), 1e-6, strict=True)

    return check


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.einsum("iij", x),
        lambda x: np.einsum("iij->ji", x),
        lambda x: np.einsum("bij,bkj->kbi", x, x),
        lambda x: np.einsum("...j,...j", x, x[:1]),
        lambda x: np.einsum("i,j,jk,->ik", x[0, 0], x[0, :, 0], x[1], np.float32(2)),
        lambda x: np.einsum("ij,kl->", x[0], x[1, :0]),
        lambda x: np.cross(x[..., :3], x[0, 0, 1:]),
        lambda x: np.cross(x[0], x[1], axis=0),
        lambda x: np.quantile(x, 0.3),
        lambda x: np.percentile(x, [0, 35, 80, 100], axis=(0, 2), keepdims=True),
        lambda x: np.quantile(x, 0.6, axis=1, method="nearest"),
        lambda x: np.partition(x, 2)[..., 2],
        lambda x: np.take_along_axis(x, np.argpartition(x, -1), -1)[..., -1],
        lambda x: np.histogram(x, 4, (-5, 3)),
        lambda x: np.histogram(x, [-20.0, 0, 1, 8], density=True, weights=x * x),
        lambda x: np.unravel_index(np.argmax(x), x.shape),
    ],
)
def test_values(function, agrees):
    agrees(function, X)


def test_integers_and_nan(agrees, narrowed):
    agrees(lambda x: np.quantile(x, 0.75, axis=1, method="midpoint"), N)
    agrees(lambda x: np.quantile(x, 0.25, axis=1), GAPS)
    agrees(lambda x: np.unravel_index(abs(x), (3, 4), "F"), N)
    for got, expected in zip(np.histogram(dpt.asarray(N)), np.histogram(N), strict=True):
        np.testing.assert_array_equal(np.asarray(got), narrowed(expected), strict=True)


@pytest.mark.parametrize(
    ("message", "function"),
    [
        ("does not describe", lambda x: np.einsum("ij", x)),
        ("differ in extent", lambda x: np.einsum("iji", x)),
        ("once each", lambda x: np.einsum("ijk->ii", x)),
        ("must be letters", lambda x: np.einsum("i.k", x)),
        ("needs 3", lambda x: np.cross(x, x)),
        ("in the range", lambda x: np.quantile(x, 2)),
        ("out of bounds", lambda x: np.partition(x, 4)),
        ("out of bounds", lambda x: np.unravel_index(np.argmax(x) + 36, x.shape)),
    ],
)
def test_errors(message, function):
    with pytest.raises(ValueError, match=message):
        function(dpt.asarray(X))
