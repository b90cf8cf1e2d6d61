"""Rare arguments that NumPy has a definite answer to."""

import enum

import numpy as np
import pytest

import dpx.tensor as xp


def test_where_true_is_no_mask():
    assert np.min(xp.asarray([3, 1, 2]), where=True) == 1


@pytest.mark.parametrize("name", ["cumsum", "cumulative_sum", "nansum", "nanmean", "sort", "diff"])
def test_none_is_no_array(name):
    with pytest.raises(TypeError, match=f"{name} takes arrays and numbers, and got None"):
        getattr(xp, name)(None)


@pytest.mark.parametrize("source", ["f2", "f4", "f8"])
@pytest.mark.parametrize("unsigned", ["u1", "u2", "u4", "u8"])
def test_a_negative_float_wraps_in_an_unsigned_type(source, unsigned):
    values = np.tile([-300, -1.5, -0.5, 0, 2.5], 40)
    converted = xp.asarray(values, dtype=source).astype(unsigned)
    assert xp.asnumpy(converted).tolist() == values.astype("i8").astype(unsigned).tolist()


def test_a_float_reaches_the_upper_half_of_uint64():
    assert int(xp.asarray(3 * 2.0**62, dtype="f4").astype("u8")) == 3 * 2**62


class Level(enum.IntEnum):
    HIGH = 2


class Length(float):
    pass


@pytest.mark.parametrize("number", [Level.HIGH, Length(0.1)])
@pytest.mark.parametrize("dtype", ["u1", "f2"])
def test_a_subclass_of_a_python_number_does_not_adapt(dtype, number, narrowed):
    x = np.array([255], dtype)
    expected, ours = narrowed(x + number), xp.asarray(x)
    np.testing.assert_array_equal(xp.asnumpy(ours + number), expected, strict=True)
    assert xp.result_type(ours, number) == xp.where(ours > 0, ours, number).dtype == expected.dtype


def test_a_count_of_axes_may_be_an_array():
    assert type(key := xp.diag_indices(2, xp.asarray(3))) is tuple and len(key) == 3


def test_linspace_promotes_both_ends(narrowed):
    start, stop = np.float32([1]), np.int32([2**24 + 1])
    expected = narrowed(np.linspace(start, stop, 3))
    found = xp.asnumpy(xp.linspace(xp.asarray(start), xp.asarray(stop), 3))
    np.testing.assert_allclose(found, expected, rtol=2 * np.finfo(expected.dtype).eps, strict=True)


def test_the_method_conj_keeps_bools():
    assert xp.asarray([True]).conj().dtype == np.array([True]).conj().dtype == bool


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


F4, I1 = np.float32([1.5, 2.25, 7, -3]), np.int8([100, 3, -7, 9])
GAPS = np.float32([1, np.nan, 2, 4, 5, 7, np.inf, 3, 5])
CALLS = {
    "a number joins floats": lambda to: np.concatenate([to(F4), 1.5], None),
    "a number joins integers": lambda to: np.concatenate([2, to(I1)], None, casting="safe"),
    "a number joins a dtype": lambda to: np.concatenate([to(I1), 300], None, dtype="i2"),
    "a number is appended": lambda to: np.append(to(I1), 300),
    "a number in a union": lambda to: np.union1d(to(F4), 0.1),
    "a number as a set": lambda to: np.setxor1d(to(I1), 3, assume_unique=True),
    "var in integers": lambda to: np.var(to(F4), dtype=int),
    "var in a real dtype": lambda to: np.var(to(F4 + 1j * I1), dtype="f4"),
    "var about a number": lambda to: np.var(to(F4), mean=0.5),
    "var about a wider mean": lambda to: np.var(to(F4.astype("f2")), mean=to(F4[:1])),
    "gradient at even points": lambda to: np.gradient(to(GAPS), to(np.arange(9, dtype="f4"))),
    "gradient at uneven points": lambda to: np.gradient(
        to(GAPS), to(np.arange(9, dtype="f4") ** 2), edge_order=2
    ),
    "gradient by a tiny step": lambda to: np.gradient(to(F4), 1e-25, edge_order=2),
    "linspace to infinity": lambda to: np.linspace(to(F4[0]), to(GAPS[6]), 3),
    "poly of halves": lambda to: np.poly(to(np.float16([100, 200, 300]))),
    "modf beside a larger out": lambda to: np.modf(to(F4), to(np.zeros((2, 4), "f4")))[1],
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", CALLS)
def test_a_call_has_numpys_value_and_dtype(name, narrowed):
    expected, found = narrowed(CALLS[name](np.asarray)), xp.asnumpy(CALLS[name](xp.asarray))
    np.testing.assert_allclose(found, expected, rtol=1e-5, strict=True)
