"""Means, spreads and norms agree with NumPy."""

import numpy as np
import pytest

import dpx.tensor as dpt

CLOSE = {"rtol": 1e-5, "atol": 1e-6}


@pytest.mark.usefixtures("each_shape")
@pytest.mark.parametrize(("shape", "axis"), [((200_003,), None), ((40, 301), 1)])
def test_variance_does_not_cancel(rng, shape, axis):
    x = (1000 + rng.standard_normal(shape)).astype(np.float32)
    got = dpt.asnumpy(dpt.var(dpt.asarray(x), axis=axis))
    np.testing.assert_allclose(got, x.var(axis=axis, dtype=np.float64), rtol=1e-5)


@pytest.mark.parametrize("dtype", ["int16", "float16", "complex64"])
def test_dtypes(agree, sample, dtype):
    for name in ("mean", "std"):
        agree(name, sample((6, 9), dtype), axis=1, rtol=2e-3 if dtype == "float16" else 1e-5)


@pytest.mark.parametrize("correction", [1, 2.5, 9, 11])
def test_correction(agree, sample, correction):
    agree("var", sample((6, 9)), axis=1, correction=correction, **CLOSE)
    agree("var", sample((6, 9)), axis=1, ddof=correction, **CLOSE)


def test_masks_and_nan(agree, sample):
    x = sample((6, 9))
    agree("std", x, axis=1, where=sample(9, "bool"), **CLOSE)
    agree("var", x, axis=1, mean=x.mean(axis=1, keepdims=True), **CLOSE)
    x[:, ::4] = x[2] = x[3, 2:] = np.nan
    agree("nanmean", x, axis=1, **CLOSE)
    agree("nanstd", x, axis=1, ddof=1, **CLOSE)


def test_average_and_ptp(agree, sample):
    x = sample((6, 9))
    agree("ptp", x, axis=1)
    agree("average", x, axis=1, returned=True, **CLOSE)
    agree("average", x, axis=1, weights=sample(9) ** 2, returned=True, keepdims=True, **CLOSE)
    with pytest.raises(ZeroDivisionError):
        dpt.average(dpt.asarray(x), axis=1, weights=np.zeros(9, np.float32))
    with pytest.raises(ValueError, match=r"expected \(9,\)"):
        dpt.average(dpt.asarray(x), axis=1, weights=np.ones(6, np.float32))


def test_logsumexp_does_not_overflow(sample):
    x = 100 * sample((6, 9))
    x[0], x[1, 3] = -np.inf, np.inf
    got = dpt.asnumpy(dpt.logsumexp(dpt.asarray(x), axis=1))
    np.testing.assert_allclose(got, np.logaddexp.reduce(x, axis=1), **CLOSE, strict=True)


@pytest.mark.parametrize(
    ("order", "axis"),
    [(None, None), ("fro", None), (-1, None), (np.inf, None), (0, 1), (3, 1), (-np.inf, 1)],
)
def test_norm(agree, sample, order, axis):
    agree(np.linalg.norm, sample((6, 9)), ord=order, axis=axis, **CLOSE)
