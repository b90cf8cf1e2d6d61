"""Scans give NumPy's results along any axis, however long, and the same on every run."""

import numpy as np
import pytest

import dpx.tensor as dpt

LAYOUTS = [
    ((1,), 0),
    ((7,), 0),
    ((1025,), 0),
    ((2_200_003,), 0),
    ((101, 37), 1),
    ((35, 301), 1),
    ((70_001, 3), 0),
    ((1203, 2051), 0),
    ((9, 203, 41), 1),
]


@pytest.mark.usefixtures("each_shape")
@pytest.mark.parametrize(("shape", "axis"), LAYOUTS)
def test_every_layout(agree, sample, shape, axis):
    agree("cumulative_sum", sample(shape), axis=axis, include_initial=True)


@pytest.mark.usefixtures("each_shape")
def test_a_long_run_of_ones_counts_up_every_time():
    ones = dpt.asarray(np.ones(70_000, np.int32))
    for _ in range(50):
        np.testing.assert_array_equal(dpt.asnumpy(dpt.cumsum(ones)), np.arange(1, 70_001))


@pytest.mark.usefixtures("each_shape")
def test_long_float_scans_are_accurate_and_repeatable(rng):
    host = rng.random(1_000_003, np.float32)
    x, exact = dpt.asarray(host), np.cumsum(host, dtype=np.float64)
    first, second = (dpt.asnumpy(dpt.cumsum(x)) for _ in range(2))
    assert first.tobytes() == second.tobytes()
    assert np.abs(first - exact).max() <= np.abs(np.cumsum(host) - exact).max()


@pytest.mark.usefixtures("each_shape")
def test_views_are_scanned_in_their_own_order(agree, sample):
    x = sample((401, 403))
    agree("cumsum", x, view=lambda x: x[::-1, 1::2], axis=1)
    agree("cumsum", x, view=lambda x: x.T)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "complex64"])
def test_dtypes(agree, sample, dtype):
    agree("cumsum", sample((4, 50), dtype), axis=1)
    agree("cumprod", sample((4, 5), dtype), axis=1)


def test_float16_runs_in_float32():
    assert float(dpt.cumsum(dpt.asarray(np.ones(5000, np.float16)))[-1]) == 5000


def test_nan_and_infinity_reach_only_what_follows(agree, sample):
    x = sample(200_000)
    x[[70_000, 150_000]] = np.inf, np.nan
    agree("cumsum", x)
    agree("nancumsum", x)
    agree(np.maximum.accumulate, x)


def test_empty_and_0d(agree, sample):
    for axis in (0, 1):
        agree("cumulative_prod", np.empty((0, 3), np.float32), axis=axis, include_initial=True)
    agree("cumulative_sum", sample(()))


def test_in_place(sample):
    host = sample(200_000)
    x = dpt.asarray(host)
    assert dpt.cumsum(x[::-1], out=x) is x
    np.testing.assert_array_equal(dpt.asnumpy(x), np.cumsum(host[::-1]))


def test_diff(agree, sample):
    x = sample((4, 9))
    agree("diff", x, n=2)
    agree("diff", x, n=7, axis=0)
    agree("diff", x, axis=0, prepend=np.float32(1), append=sample((2, 9)))
    agree("diff", x > 0)


def test_bad_arguments():
    x = dpt.asarray(np.ones((2, 3), np.float32))
    with pytest.raises(ValueError, match="needs an axis"):
        dpt.cumulative_sum(x)
    with pytest.raises(np.exceptions.AxisError):
        dpt.cumsum(x, axis=2)
    with pytest.raises(ValueError, match="non-negative"):
        dpt.diff(x, n=-1)
