"""Medians and partitions by selection, and counts by tallying, against NumPy."""

import dataclasses
import warnings

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt
from dpx.program import targets


@pytest.fixture
def selecting(queue, monkeypatch):
    """Select in short rows too. The tests use shapes that no other has a plan for."""
    target = targets.target_for(queue.sycl_device)
    target = dataclasses.replace(target, tuned=target.tuning._replace(select_least=(1, 1)))
    monkeypatch.setattr(targets, "_target", lambda *_: target)


def median(host, axis=None):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return np.median(host, axis)


@pytest.mark.parametrize(
    ("kernel_shape", "dtype"),
    [(None, "float16"), (None, "float32"), (None, "int64"), ("cuda", "float16")],
    indirect=["kernel_shape"],
)
def test_median(kernel_shape, selecting, dtype, sample, rng, same, narrowed):
    for length in 9001, 9002:
        rows = sample((6, length), dtype)
        rows[1:] = np.where(rows[1:] == rows[1:], rows[1:], 3)  # only the first has NaN
        rows[2], rows[3] = rng.permutation(length) % 2 * -5, rng.permutation(length) - 7000
        rows[4], rows[5] = rows[4].max(), abs(rows[5]) if dtype != "int64" else rows[5] | 1
        same(dpt.median(dpt.asarray(rows), 1), narrowed(median(rows, 1)))


def test_the_median_of_a_view_and_of_negative_zero(selecting, rng, same):
    host = rng.standard_normal((301, 3, 262), np.float32)
    same(dpt.median(dpt.asarray(host)[::-1, :, 1:], (0, 2)), median(host[::-1, :, 1:], (0, 2)))
    assert np.signbit(dpt.asnumpy(dpt.partition(dpt.full(1003, -0.0, dtype="float32"), 5))).all()


@pytest.mark.parametrize("kth", [0, -1, 2500, (4000, 77)])
def test_partition(selecting, kth, sample):
    host = sample((5003, 2), "float32")
    x, ranked = dpt.asarray(host), np.sort(host, 0)
    order = dpt.asnumpy(dpt.argpartition(x, kth, 0))
    assert (np.sort(order, 0) == np.arange(5003)[:, None]).all()
    got = dpt.asnumpy(dpt.partition(x, kth, 0))
    assert got.tobytes() == np.take_along_axis(host, order, 0).tobytes()
    for k in np.atleast_1d(kth) % 5003:
        np.testing.assert_array_equal(got[k], ranked[k])
        np.testing.assert_array_equal(np.sort(got[:k], 0), ranked[:k])


def test_only_long_rows_are_selected_in():
    def names(*shape):
        lowered = dpx.jit(lambda x: np.median(x, -1)).lower(np.empty(shape, "f4"), target="cuda")
        return {kernel.name for kernel in lowered.kernels} & {"tally", "radix_move"}

    assert (names(2**22), names(2**12, 2**10)) == ({"tally"}, {"radix_move"})


@pytest.mark.parametrize("bins", [1, 4096, 4097, [-50, -1, -1, 0, 0.5, 7, 7], [-np.inf, 0, np.inf]])
def test_histogram(kernel_shape, bins, sample, same):
    limits = (-100, 100) if isinstance(bins, int) else None
    bins = bins if limits else np.array(bins, np.float32)
    host = sample(70_001, "float32")
    edges = np.histogram_bin_edges(host, bins, limits)
    host[:4097] = np.resize(edges, 4097)
    same(dpt.histogram(dpt.asarray(host), bins, limits), np.histogram(host, bins, limits))


@pytest.mark.parametrize("most", [0, 4095, 4096])
def test_bincount(kernel_shape, most, rng, same):
    host = rng.integers(0, most, 100_003, np.int16, endpoint=True)
    same(dpt.bincount(dpt.asarray(host)), np.bincount(host))
