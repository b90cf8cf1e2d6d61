"""Rare arguments that NumPy has a definite answer to."""

import numpy as np
import pytest

import dpx.tensor as xp


def test_where_true_is_no_mask():
    assert np.min(xp.asarray([3, 1, 2]), where=True) == 1


@pytest.mark.parametrize("name", ["cumsum", "cumulative_sum", "nansum", "nanmean", "sort", "diff"])
def test_none_is_no_array(name):
    with pytest.raises(TypeError, match=f"{name} takes arrays and numbers, and got None"):
        getattr(xp, name)(None)


def test_none_is_no_item_either():
    with pytest.raises(TypeError, match="items is None"):
        xp.concat([xp.zeros(2), None])


def test_the_square_of_bools_has_numpys_dtype():
    flags = np.array([True, False])
    np.testing.assert_array_equal(np.asarray(xp.asarray(flags) ** 2), flags**2, strict=True)


def test_at_refuses_a_negative_power_of_integers():
    x = xp.asarray([2, 3])
    with pytest.raises(ValueError, match="negative integer powers"):
        np.power.at(x, [0, 1], [2, -1])
    assert x.tolist() == [2, 3]


def test_a_number_must_fit_an_empty_array_too():
    empty = xp.zeros(0, dtype=xp.uint8)
    assert (empty % 4).shape == (empty > -4).shape == (0,)
    for function in (xp.remainder, xp.add):
        with pytest.raises(OverflowError):
            function(empty, -4)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_modulus_neither_overflows_nor_underflows(dtype):
    info = np.finfo(dtype)
    parts = np.ldexp(np.array(1.37, dtype), np.arange(info.minexp - info.nmant, info.maxexp - 1, 3))
    z = np.empty((len(parts) + 3,) * 2, np.result_type(dtype, 1j))
    z.real = np.r_[parts, 0, np.inf, np.nan]
    z.imag = -z.real.T
    found, expected = xp.asnumpy(abs(xp.asarray(z, z.dtype))), np.hypot(z.real, z.imag)
    np.testing.assert_allclose(found, expected, 2 * info.eps, info.smallest_subnormal)


@pytest.mark.parametrize("dtype", ["f2", "f4", "i4"])
def test_elements_on_the_edges_of_equal_bins(dtype):
    edges = np.linspace(-3, 7, 92, dtype="f4")
    x = np.r_[edges, np.nextafter(edges, -9), np.nextafter(edges, 9), -4, 8].astype(dtype)
    for weights in None, np.arange(len(x)):
        found = np.histogram(xp.asarray(x), 91, (-3, 7), weights=weights)
        assert np.array_equal(found[0], np.histogram(x, xp.asnumpy(found[1]), weights=weights)[0])
