"""Reductions give NumPy's results for every layout, in the kernels of both kinds of device."""

import math

import numpy as np
import pytest

import dpx.tensor as dpt
from dpx.compiler import ir

# Between them: each size of team, whole and split rows, several passes, and ragged ends.
LAYOUTS = [
    ((1,), None),
    ((7,), 0),
    ((63,), 0),
    ((1025,), -1),
    ((300_007,), None),
    ((1001, 3), 1),
    ((101, 37), 1),
    ((35, 301), 1),
    ((3, 70_001), 1),
    ((70_001, 3), 0),
    ((5, 1001), 0),
    ((1203, 2051), 0),
    ((9, 203, 41), 1),
    ((50, 3, 2001), (0, 2)),
    ((300, 5, 7), (0, 2)),
]


def needs(queue, dtype):
    if np.dtype(dtype).char in "dD" and not queue.sycl_device.has_aspect_fp64:
        pytest.skip("the device has no fp64")


@pytest.mark.usefixtures("each_shape")
@pytest.mark.parametrize(("shape", "axis"), LAYOUTS)
def test_sum_of_every_layout(agree, sample, shape, axis):
    agree("sum", sample(shape), axis=axis)


@pytest.mark.usefixtures("each_shape")
@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.T,
        lambda x: x[::-1, 1::2],
        lambda x: x[:, :3],
        lambda x: np.broadcast_to(x[:, None, :40], (401, 9, 40)),
    ],
    ids=["transposed", "stepped", "narrow", "broadcast"],
)
def test_sum_of_views(agree, sample, view):
    for axis in (None, 1):
        agree("sum", sample((401, 403)), view=view, axis=axis, keepdims=True)


@pytest.mark.usefixtures("each_shape")
@pytest.mark.parametrize(("shape", "axis"), [((300_007,), None), ((403, 301), 0), ((35, 301), 1)])
def test_the_first_extreme_wins_and_a_nan_beats_it(agree, sample, rng, shape, axis):
    x = sample(shape)
    agree("argmax", x, axis=axis)
    x.flat[rng.integers(x.size, size=30)] = np.nan
    agree("argmax", x, axis=axis)
    agree("min", x, axis=axis)
    agree("argmax", np.full(shape, -np.inf, np.float32), axis=axis)


def test_a_flat_position_counts_in_c_order(agree, sample):
    agree("argmin", sample((70, 90), "int8"), view=lambda x: x.T[::-1], keepdims=True)
    x = np.zeros((700, 900), np.int8)
    x[3, 800] = x[650, 2] = -1  # in different chunks, and the later in memory comes first
    agree("argmin", x, view=lambda x: x.T[::-1])


@pytest.mark.parametrize(
    ("dtype", "names"),
    [
        ("bool", "sum min argmax any all count_nonzero"),
        ("int8", "sum prod max"),
        ("uint16", "sum min"),
        ("int64", "min argmax"),
        ("uint64", "max argmin"),
        ("float16", "sum max argmin"),
        ("float64", "sum max all"),
        ("complex64", "sum max argmin count_nonzero"),
    ],
)
def test_dtypes(agree, sample, queue, dtype, names):
    needs(queue, dtype)
    for name in names.split():
        agree(name, sample((5, 77), dtype), axis=1)


def test_integers_wrap_and_keep_every_bit(agree):
    agree("sum", np.full(1001, 2**62 + 1, np.int64))
    agree("sum", np.full(1001, 100, np.int8), dtype=np.int8)


@pytest.mark.usefixtures("each_shape")
@pytest.mark.parametrize(
    ("shape", "axis"), [((3_000_001,), 0), ((40, 70_001), 1), ((70_001, 40), 0)]
)
def test_sums_are_accurate_and_repeatable(rng, shape, axis):
    for host in (np.full(shape, 0.1, np.float32), rng.random(shape, np.float32)):
        x = dpt.asarray(host)
        first, *again = (dpt.asnumpy(dpt.sum(x, axis=axis)) for _ in range(4))
        exact = math.fsum(np.moveaxis(host, axis, -1).reshape(-1, shape[axis])[0].tolist())
        assert abs(float(first.flat[0]) - exact) <= 4 * np.finfo(np.float32).eps * exact
        assert all(result.tobytes() == first.tobytes() for result in again)


def test_float16_is_added_in_float32():
    ones = dpt.asarray(np.ones((5000, 16), np.float16))
    assert dpt.sum(ones, axis=0).tolist() == [5000] * 16  # float16 itself stops at 2048


def test_more_elements_than_an_int32_counts():
    pattern = dpt.asarray(np.arange(2**16) % 2 == 0)
    x = dpt.broadcast_to(pattern, (2**16 + 1, 2**16))
    assert int(dpt.count_nonzero(x)) == 2**31 + 2**15


def test_empty_reductions(agree):
    x = np.empty((0, 3), np.float32)
    for name in ("sum", "prod", "any", "all", "count_nonzero", "mean"):
        agree(name, x, axis=0)
    for name in ("min", "nanmax", "argmax"):
        agree(name, x, axis=1)
        with pytest.raises(ValueError, match=r"\(0, 3\)"):
            getattr(dpt, name)(dpt.asarray(x), axis=0)
    agree("max", x, axis=0, initial=2)
    agree(np.bitwise_and.reduce, x.astype(np.uint8))


def test_nothing_to_reduce_gives_a_new_array(agree, sample):
    agree("sum", sample((2, 3), "int8"), axis=())
    agree("argmax", sample(()), axis=0)
    x = dpt.asarray(np.ones((3, 1), np.float32))
    dpt.max(x, axis=1)[...] = 5
    assert x.tolist() == [[1]] * 3


def test_initial_and_where(agree, sample):
    x, mask = sample((6, 50)), sample((50,), "bool")
    agree("sum", x, axis=1, where=mask, initial=3)
    agree("min", x, axis=1, where=mask, initial=-8)
    agree("all", x, axis=1, where=mask)


def test_out_may_overlap_the_operand(sample):
    host = sample((300, 300))
    x = dpt.asarray(host)
    row = x[7]
    assert dpt.sum(x, axis=1, out=row) is row
    host[7] = host.sum(axis=1)
    np.testing.assert_array_equal(dpt.asnumpy(x), host)


def test_nan_is_passed_over(agree, sample):
    x = sample((6, 50))
    x[:, ::3] = np.nan
    agree("nanargmin", x, axis=1)
    x[2] = np.nan
    for name in ("nansum", "nanmax"):
        agree(name, x, axis=1)
    agree("nanprod", x[:, :5], axis=1)
    with pytest.raises(ValueError, match="All-NaN"):
        dpt.nanargmin(dpt.asarray(x), axis=1)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: dpt.sum(x, axis=2), np.exceptions.AxisError, "axis 2"),
        (lambda x: dpt.sum(x, axis=(0, -2)), ValueError, "repeated"),
        (lambda x: dpt.sum(x, axis=1.0), TypeError, "float"),
        (lambda x: dpt.argmax(x, axis=(0, 1)), TypeError, "tuple"),
        (lambda x: dpt.sum(x, axis=0, out=x[:, 0]), ValueError, r"out has shape \(2,\)"),
        (lambda x: dpt.argmax(x, axis=0, out=x[0]), TypeError, "integer dtype"),
        (lambda x: dpt.sum(x, where=x), TypeError, "bool"),
        (lambda x: dpt.max(x, where=x > 0), ValueError, "initial"),
        (lambda x: dpt.sum(x, initial=x), ValueError, "number"),
        (lambda x: dpt.sum("x"), TypeError, "str"),
        (lambda x: dpt.sum(None), TypeError, "None"),
        (lambda x: dpt.argmin(None, axis=0), TypeError, "None"),
        (lambda x: np.subtract.reduce(x, axis=None), ValueError, "not reorderable"),
        (lambda x: np.subtract.reduce(x[:0]), ValueError, "no identity"),
        (lambda x: np.less.reduce(x), TypeError, "cannot be repeated"),
        (lambda x: np.power.reduce(-x.astype("int32")), ValueError, "negative"),
    ],
)
def test_bad_arguments(call, error, message):
    x = dpt.asarray(np.ones((2, 3), np.float32))
    with pytest.raises(error, match=message):
        call(x)
    assert x.tolist() == [[1] * 3] * 2


@pytest.mark.parametrize(
    ("ufunc", "dtype"),
    [
        (np.subtract, "int32"),
        (np.bitwise_and, "uint8"),
        (np.logical_xor, "float32"),
        (np.gcd, "int32"),
        (np.logaddexp, "float32"),
    ],
)
def test_any_binary_ufunc(agree, sample, ufunc, dtype):
    tolerance = 1e-5 if ufunc is np.logaddexp else 0
    agree(ufunc.reduce, sample((41, 9), dtype), rtol=tolerance)
    agree(ufunc.accumulate, sample((41, 9), dtype), atol=tolerance)


@pytest.mark.usefixtures("each_shape")
def test_an_ordered_ufunc_keeps_its_order(agree, sample):
    x = sample(200_001)
    agree(np.subtract.reduce, x)
    agree(np.subtract.accumulate, x)
    agree(np.subtract.reduce, x[:50], initial=7, where=sample(50, "bool"))


def test_a_users_reduction(sample):
    def widest(low, high, other_low, other_high):
        return ir.minimum(low, other_low), ir.maximum(high, other_high)

    bounds = dpt.reduction("bounds", lambda a, b: (np.iinfo(a).max, np.iinfo(b).min), widest)
    host = sample((3, 70_001), "int32").cumsum(axis=1, dtype=np.int32)
    x = dpt.asarray(host)
    low, high = bounds(x, x, axis=1)
    assert (low.tolist(), high.tolist()) == (host.min(1).tolist(), host.max(1).tolist())
    _, running = bounds.accumulate(x, x, axis=1)
    np.testing.assert_array_equal(dpt.asnumpy(running), np.maximum.accumulate(host, axis=1))


def test_a_users_mistakes_are_named():
    x = dpt.asarray(np.ones(3, np.float32))
    with pytest.raises(TypeError, match="a int as the function"):
        dpt.reduction("bad", 0, 1)
    with pytest.raises(TypeError, match=r"pair takes 2 arrays.*got 1"):
        dpt.reduction("pair", (0, 0), lambda a, b, c, d: (a + c, b + d))(x)
    with pytest.raises(TypeError, match="returned 2 values, not 1"):
        dpt.reduction("bad", 0, lambda a, b: (a, b))(x)
    with pytest.raises(TypeError, match="NoneType"):
        dpt.reduction("bad", 0, lambda a, b: None)(x)
    with pytest.raises(TypeError, match=r"identity.*str"):
        dpt.reduction("bad", "0", lambda a, b: a + b)(x)


@pytest.mark.parametrize("shape", [(40_001, 3), (1, 5), (37, 13), (3, 700, 29)])
@pytest.mark.parametrize(
    ("name", "dtype"),
    [("sum", "float32"), ("argmax", "int8"), ("all", "int64"), ("cumsum", "complex64")],
)
def test_columns_that_do_not_fill_a_simd_register(agree, sample, shape, name, dtype):
    agree(name, sample(shape, dtype), axis=-2)
