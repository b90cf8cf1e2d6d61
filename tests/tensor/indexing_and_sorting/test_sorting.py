"""Sorting, searching and sets, against NumPy."""

import warnings

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt

DTYPES = [np.dtype(code).name for code in "?bBhHiIlLefdFD"]


def assert_sorts(host, axis=-1):
    """Comparing bytes shows that -0.0 and each NaN keep their bits and their order."""
    x, order = dpt.asarray(host), np.argsort(host, axis, kind="stable")
    np.testing.assert_array_equal(dpt.asnumpy(dpt.argsort(x, axis=axis)), order, strict=True)
    got = dpt.asnumpy(dpt.sort(x, axis=axis))
    assert (got.dtype, got.shape) == (host.dtype, order.shape)
    assert got.tobytes() == np.take_along_axis(host, order, axis).tobytes()


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype(dtype, sample):
    assert_sorts(sample((3, 29), dtype))
    assert_sorts(sample(40_003, dtype))


@pytest.mark.parametrize("dtype", ["float32", "int8"])
@pytest.mark.parametrize(
    "shape",
    [(0,), (1,), (3, 0), (999, 2), (50, 150), (3, 2048), (9, 2049), (2, 33_333), (100_001,)],
)
def test_short_and_long_rows(kernel_shape, dtype, shape, sample):
    assert_sorts(sample(shape, dtype))


def test_wide_elements(kernel_shape, sample):
    assert_sorts(sample((2, 60), "complex128"))
    assert_sorts(sample(5000, "complex128"))


def test_a_gpu_block_of_several_tiles(queue, monkeypatch, sample):
    if queue.sycl_device.is_cpu:
        monkeypatch.setenv("DPX_TARGET", "intel-gpu")
    assert_sorts(sample((16 * min(queue.sycl_device.max_compute_units, 256), 5000), "int8"))


@pytest.mark.parametrize("make", [np.zeros, np.arange, lambda n, dtype: -np.arange(n, dtype=dtype)])
def test_equal_and_ordered_input(kernel_shape, make):
    assert_sorts(make(2**16, dtype="float32"))


@pytest.mark.parametrize("axis", [0, 1, -1, None])
def test_any_axis_of_a_strided_view(axis, sample, same):
    host = sample((9, 40, 12), "float32")
    assert_sorts(host, axis)
    view = np.s_[::-2, 3:, 1::3]
    same(dpt.sort(dpt.asarray(host)[view].T, axis), np.sort(host[view].T, axis))


@pytest.mark.parametrize("dtype", ["bool", "int32", "uint8", "float32", "complex64"])
@pytest.mark.parametrize("size", [40, 9000])
def test_descending_is_stable_with_nan_last(dtype, size, sample, same):
    host = sample(size, dtype)
    order = np.argsort(-host if host.dtype.kind in "fc" else ~host, kind="stable")
    same(dpt.argsort(dpt.asarray(host), descending=True), order)
    same(dpt.sort(dpt.asarray(host), descending=True), host[order])


@pytest.mark.parametrize("descending", [False, True])
def test_rows_of_only_zeros_and_nan_keep_their_order(descending, rng):
    for choices in ([0.0, -0.0], [np.nan, -np.nan]):
        host = rng.choice(np.array(choices, np.float32), (11, 7))
        got = dpt.asnumpy(dpt.sort(dpt.asarray(host), descending=descending))
        assert got.tobytes() == host.tobytes()


def test_nan_comes_last(same):
    x = dpt.asarray([2, np.nan, -1, np.inf], dtype="float32")
    same(dpt.sort(x), np.array([-1, 2, np.inf, np.nan], np.float32))
    assert x.sort() is None
    same(x, np.array([-1, 2, np.inf, np.nan], np.float32))


def test_sorting_under_jit(sample, same):
    def function(x):
        return np.sort(x // 3, axis=0)[::2] + np.argsort(x, axis=0, kind="stable")[1::2]

    host = sample((3000, 2), "int32")
    same(dpx.jit(function)(dpt.asarray(host)), function(host))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "float32", "complex64"])
def test_searchsorted_and_isin(dtype, sample, same):
    wanted = sample((7, 30), dtype)
    for size in (0, 1, 2, 100):
        members = sample(size, dtype)
        table, x = np.sort(members), dpt.asarray(wanted)
        for side in ("left", "right"):
            same(dpt.searchsorted(table, x, side=side), np.searchsorted(table, wanted, side))
        same(dpt.isin(x, members), (wanted[..., None] == members).any(-1))


def test_searching_promotes(kernel_shape, same):
    host = np.array([5, 1, 200, 3], np.uint8)
    x, order = dpt.asarray(host), np.argsort(host)
    for wanted in (3, -1, 300, 2.5, np.array([-4, 4], np.int8)):
        same(dpt.searchsorted(x, wanted, sorter=order), np.searchsorted(host, wanted, sorter=order))
        same(dpt.isin(x, wanted, invert=True), np.isin(host, wanted, invert=True))
        same(dpt.isin(wanted, x), np.isin(wanted, host))


@pytest.mark.parametrize("dtype", ["bool", "int8", "float32", "complex64"])
@pytest.mark.parametrize("shape", [(), (0, 2), (70, 90)])
def test_unique(dtype, shape, sample, same):
    host = sample(shape, dtype)
    x, expected = dpt.asarray(host), np.unique_all(host)
    same(dpt.unique_all(x), expected)
    assert dpt.unique_all(x)._fields == expected._fields
    same(dpt.unique_values(x), expected.values)
    same(dpt.unique_counts(x), (expected.values, expected.counts))
    same(dpt.unique_inverse(x), (expected.values, expected.inverse_indices))
    same(np.unique(x, return_counts=True), np.unique(host, return_counts=True))


@pytest.mark.parametrize("axis", [0, 1])
def test_unique_slices(kernel_shape, axis, rng, same):
    host = np.moveaxis(rng.integers(-1, 2, (60, 2, 2), np.int32), 0, axis)
    x = dpt.asarray(host)
    same(dpt.unique(x, True, True, True, axis), np.unique(host, True, True, True, axis))
    same(dpt.unique(x, axis=axis), np.unique(host, axis=axis))


@pytest.mark.parametrize("axis", [None, 1, (0, 2)])
@pytest.mark.parametrize("shape", [(4, 5, 6), (3, 0, 1)])
def test_median(axis, shape, rng, same):
    host = rng.integers(0, 50, shape).astype(np.float32)
    host[0, :1, 0] = np.nan if axis else 0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        expected = (
            np.median(host, axis, keepdims=True) if host.size else host.mean(axis, keepdims=True)
        )
    same(dpt.median(dpt.asarray(host), axis, keepdims=True), expected)


def test_the_median_of_integers_does_not_overflow():
    assert float(dpt.median(dpt.asarray([127, 126, 0, 127], dtype="int8"))) == 126.5


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: dpt.sort(x, axis=1), np.exceptions.AxisError, "axis 1"),
        (lambda x: dpt.sort(x[0]), np.exceptions.AxisError, "dimension 0"),
        (lambda x: dpt.argsort(x, kind="bubble"), ValueError, "kind must be"),
        (lambda x: dpt.searchsorted(x, 1, side="middle"), ValueError, "side must be"),
        (lambda x: dpt.searchsorted(x[None], 1), ValueError, "one axis"),
        (lambda x: dpt.searchsorted(x, 1, sorter=x[:2]), ValueError, "sorter has shape"),
        (lambda x: dpt.searchsorted(x, 1, sorter=x + 1), IndexError, "out of bounds"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call(dpt.arange(3))
