"""New arrays against NumPy's, eagerly and inside dpx.jit."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dpx
import dpx.tensor as xp

CALLS = {
    "zeros": lambda m: m.zeros((2, np.int8(3)), m.int8, "F"),
    "ones": lambda m: m.ones(np.int64(3), dtype=m.complex64),
    "full": lambda m: m.full((2, 0), 7),
    "full of bool": lambda m: m.full((), True),
    "full of a row": lambda m: m.full((2, 3), np.int16([1, 2, 3])),
    "full of the largest": lambda m: m.full(2, 2**64 - 1),
    "full_like": lambda m: m.full_like(m.empty((2, 3), m.int8).T, 2.7),
    "zeros_like": lambda m: m.zeros_like(m.empty((2, 3), m.int8, "F"), shape=(4, 5)),
    "arange": lambda m: m.arange(5),
    "arange down": lambda m: m.arange(9, 0, -4, dtype=m.uint8),
    "arange past 2^53": lambda m: m.arange(2**62, 2**62 + 3),
    "arange empty": lambda m: m.arange(3, 1),
    "arange float": lambda m: m.arange(0.5, 3, 0.25, dtype=m.float32),
    "arange half": lambda m: m.arange(0, 4, 0.5, dtype=m.float16),
    "arange truncated": lambda m: m.arange(0, 5, 1.5, dtype=m.int32),
    "linspace": lambda m: m.linspace(1, 3, 9, dtype=m.float32),
    "linspace open": lambda m: m.linspace(1, 3j, 4, endpoint=False, dtype=m.complex64),
    "linspace of one": lambda m: m.linspace(2, 5, 1, dtype=m.float32),
    "linspace floors": lambda m: m.linspace(-2, 2, 9, dtype=m.int32),
    "eye": lambda m: m.eye(3, 4, 1, m.int8, "F"),
    "eye far off": lambda m: m.eye(2, k=-5, dtype=m.int8),
}


@pytest.mark.parametrize("name", CALLS)
def test_values_dtypes_and_orders_are_numpys(name):
    expected, x = CALLS[name](np), CALLS[name](xp)
    assert_array_equal(xp.asnumpy(x), expected, strict=True)
    assert (x.flags["C"], x.flags["F"]) == (expected.flags["C"], expected.flags["F"])


def test_linspace_hits_both_ends():
    x = xp.linspace(0.1, 0.7, 1001)
    assert (x[0], x[-1]) == (x.dtype.type(0.1), x.dtype.type(0.7))
    assert_allclose(x, np.linspace(0.1, 0.7, 1001), rtol=4 * xp.finfo(x).eps)


@pytest.mark.parametrize("usm_type", ["device", "shared", "host"])
def test_placement_is_taken_from_arguments_or_the_model(any_queue, usm_type):
    where = {"usm_type": usm_type, "device": any_queue}
    made = [f(3, **where) for f in (xp.empty, xp.zeros, xp.arange, xp.eye, xp.asarray)]
    made += [xp.linspace(0, 1, 3, **where), xp.full(3, xp.asarray(1), **where)]
    made += [xp.ones_like(made[0]), xp.empty_like(made[0]), made[1].astype(xp.float32)]
    assert {(x.sycl_queue, x.usm_type) for x in made} == {(any_queue, usm_type)}


def test_creation_is_recorded_under_jit():
    @dpx.jit
    def build(x, value):
        total = xp.zeros(3, xp.int32)
        total += x + xp.arange(3, dtype=xp.int32) + xp.asarray([10, 20, 30], xp.int32)
        return total + xp.full(3, value, xp.int32) + xp.asarray(value, xp.int32)

    x = xp.ones(3, xp.int32)
    assert build(x, 100).tolist() == [211, 222, 233]
    assert build(x, 200).tolist() == [411, 422, 433]


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: xp.zeros(-1), ValueError),
        (lambda: xp.zeros(2.0), TypeError),
        (lambda: xp.zeros((1,) * 65), ValueError),
        (lambda: xp.empty((2**40, 2**40)), ValueError),
        (lambda: xp.zeros(2**70), ValueError),
        (lambda: xp.zeros(2, order="K"), ValueError),
        (lambda: xp.zeros(2, "U3"), TypeError),
        (lambda: xp.zeros(2, sycl_queue="cpu"), TypeError),
        (lambda: xp.full(2, 300, xp.int8), OverflowError),
        (lambda: xp.full(2, "a"), TypeError),
        (lambda: xp.arange(0, 1, 0), ZeroDivisionError),
        (lambda: xp.arange(np.inf), ValueError),
        (lambda: xp.arange(np.nan), ValueError),
        (lambda: xp.linspace(0, 1, -1), ValueError),
    ],
)
def test_bad_arguments_are_refused(call, error):
    with pytest.raises(error):
        call()


def test_linspace_with_a_step_that_underflows():
    least = np.finfo(np.float64).smallest_subnormal
    got = xp.linspace(0, 5 * least, 11, dtype=np.float64)
    assert np.array_equal(got, np.linspace(0, 5 * least, 11))
