"""take, put, nonzero, repeat, bincount and a ufunc's `at`, against NumPy."""

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt


@pytest.mark.parametrize("axis", [None, 0, -1])
@pytest.mark.parametrize("mode", ["raise", "wrap", "clip"])
def test_take(axis, mode, sample, rng, same):
    host = sample((5, 7), "int32")
    indices = rng.integers(-5, 5, (2, 3)) * (1 if mode == "raise" else 11)
    x, expected = dpt.asarray(host), np.take(host, indices, axis, mode=mode)
    same(dpt.take(x, dpt.asarray(indices), axis=axis, mode=mode), expected)
    out = dpt.empty(expected.shape, dtype="int32")
    assert dpt.take(x, indices.tolist(), axis, out, mode) is out
    same(out, expected)


@pytest.mark.parametrize("mode", ["raise", "wrap", "clip"])
def test_put(mode, sample, rng, same):
    host = sample((5, 7), "int32")
    x, indices = dpt.asarray(host), rng.integers(-35, 35, 20) * (1 if mode == "raise" else 3)
    for values in (4, [1, 2, 3], np.arange(30), []):
        for view in (lambda a: a, lambda a: a.T):
            dpt.put(view(x), dpt.asarray(indices), values, mode=mode)
            np.put(view(host), indices, values, mode=mode)
            same(x, host)


@pytest.mark.parametrize(("axis", "shape"), [(0, (6, 4)), (-1, (1, 9)), (None, (5,))])
def test_along_an_axis(axis, shape, sample, rng, same):
    host, values = sample((3, 4), "float32"), sample(shape, "float32")
    x, indices = dpt.asarray(host), rng.integers(-3, 3, shape)
    same(dpt.take_along_axis(x, indices, axis=axis), np.take_along_axis(host, indices, axis))
    dpt.put_along_axis(x, indices, values, axis)
    np.put_along_axis(host, indices, values, axis)
    same(x, host)


@pytest.mark.parametrize("shape", [(50,), (0, 3), (7, 1, 9)])
@pytest.mark.parametrize("dtype", ["bool", "float16", "complex64"])
def test_nonzero(shape, dtype, sample, same):
    host = sample(shape, dtype)
    x = dpt.asarray(host)
    same(dpt.nonzero(x.T), np.nonzero(host.T))
    same(dpt.argwhere(x), np.argwhere(host))


def test_argwhere_of_a_scalar(same):
    for value in (0, 3):
        same(dpt.argwhere(dpt.asarray(value)), np.argwhere(value))


def test_compress_and_extract(sample, same):
    host = sample((4, 5), "int32")
    x = dpt.asarray(host)
    same(dpt.compress([1, 0, 2], x, axis=1), np.compress([1, 0, 2], host, axis=1))
    same(dpt.extract(x > 0, x), np.extract(host > 0, host))


@pytest.mark.parametrize(
    ("counts", "axis"),
    [([2, 0, 3], 0), ([0, 0, 0], 0), ([0, 1, 700, 0], 1), ([2], 1), (3, None), (range(12), None)],
)
def test_repeat(counts, axis, sample, same):
    host = sample((3, 4), "int32")
    for given in (counts, dpt.asarray(counts)):
        same(dpt.repeat(dpt.asarray(host), given, axis=axis), np.repeat(host, counts, axis))


def test_bincount(kernel_shape, rng, same):
    labels, weights = rng.integers(0, 9, 5000), rng.integers(0, 9, 5000).astype(np.float32)
    x = dpt.asarray(labels)
    for size in (0, 20):
        same(dpt.bincount(x, minlength=size), np.bincount(labels, minlength=size))
    same(dpt.bincount(x[:0], minlength=2), np.zeros(2, np.int64))
    np.testing.assert_array_equal(dpt.bincount(x, weights), np.bincount(labels, weights))


def test_bincount_under_jit_is_replayed_while_minlength_bins_suffice(same):
    count = dpx.jit(lambda x: np.bincount(x, minlength=4))
    same(count(dpt.asarray([0, 2, 2])), np.array([1, 0, 2, 0]))
    same(count(dpt.asarray([0, 2, 4])), np.array([1, 0, 1, 0, 1]))
    assert "is replayed" in count.explain(dpt.asarray([0, 2, 2]))
    assert "not below minlength" in count.explain(dpt.asarray([0, 2, 4]))


@pytest.mark.parametrize(
    ("ufunc", "dtype"), [(np.add, "float32"), (np.add, "int8"), (np.maximum, "int32")]
)
def test_at_applies_every_occurrence(kernel_shape, ufunc, dtype, rng, same):
    host, values = np.zeros((7, 3), dtype), rng.integers(0, 99, (900, 3)).astype(dtype)
    x, rows = dpt.asarray(host), rng.integers(-6, 6, 900)
    for key, value in [(rows, values), ((rows, 1), 2), (np.s_[1:3], 1)]:
        ufunc.at(x, key, value)
        ufunc.at(host, key, value)
        same(x, host)


def test_at_with_one_operand(same):
    x = dpt.arange(4)
    np.negative.at(x, [1, 2, 2])
    same(x, np.array([0, -1, 2, 3]))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: dpt.take(x, [3]), IndexError, "index 3 is out of bounds"),
        (lambda x: dpt.take(x, x + 1), IndexError, "out of bounds"),
        (lambda x: dpt.take(x[:0], x, mode="wrap"), IndexError, "size 0"),
        (lambda x: dpt.take(x, [0.0]), TypeError, "must be integers"),
        (lambda x: dpt.take(x, x, mode="other"), ValueError, "mode must be"),
        (lambda x: dpt.put(x, [0, 3], 9), IndexError, "out of bounds"),
        (lambda x: dpt.put(np.zeros(3), x, 9), TypeError, "must be a dpx array"),
        (lambda x: dpt.take_along_axis(x, x[None]), ValueError, "1 axes, not 2"),
        (lambda x: dpt.put_along_axis(x, x + 1, 9), IndexError, "out of bounds"),
        (lambda x: dpt.compress([0, 0, 0, 1], x), IndexError, "out of bounds"),
        (lambda x: dpt.nonzero(x[0]), ValueError, "at least one axis"),
        (lambda x: dpt.repeat(x, x - 1), ValueError, "negative"),
        (lambda x: dpt.repeat(x, -1), ValueError, "negative"),
        (lambda x: dpt.repeat(x, x[:2]), ValueError, "do not fit"),
        (lambda x: dpt.bincount(x - 1), ValueError, "not negative"),
        (lambda x: dpt.bincount(x - 9), ValueError, "not negative"),
        (lambda x: dpt.bincount(x / 2), TypeError, "takes integers"),
        (lambda x: dpt.bincount(x, x[:2]), ValueError, "a weight for each"),
        (lambda x: np.add.at(x, x + 1, 1), IndexError, "out of bounds"),
    ],
)
def test_bad_arguments_change_nothing(call, error, message, same):
    x = dpt.arange(3)
    with pytest.raises(error, match=message):
        call(x)
    same(x, np.arange(3))
