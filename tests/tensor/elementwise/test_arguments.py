"""What every elementwise function shares: promotion, layouts, out=, where=, dtype= and errors."""

import inspect
import itertools
import pickle

import numpy as np
import pytest

import dpx.tensor as dpt
from dpx.compiler.ops import TABLE, resolve

DTYPES = [np.dtype(code) for code in "?bBhHiIlLefdFD"]
UFUNCS = [name for name in TABLE if isinstance(getattr(np, name, None), np.ufunc)]


def assert_equal(got, want):
    np.testing.assert_array_equal(dpt.asnumpy(got), want, strict=True)


def outcome(function, *args, **kwargs):
    try:
        return function(*args, **kwargs)
    except TypeError:
        return TypeError


@pytest.mark.parametrize("name", UFUNCS)
def test_every_combination_of_types_resolves_as_in_numpy(name):
    op, ufunc = TABLE[name], getattr(np, name)
    for types in itertools.product([*DTYPES, int, float, complex], repeat=op.arity):
        if all(isinstance(t, type) for t in types):
            continue
        want = outcome(ufunc.resolve_dtypes, (*types, None))
        got = outcome(resolve, op, types)
        assert (got is TypeError) == (want is TypeError), types
        assert got is TypeError or got.output == want[-1], types


def test_numpys_scalars_are_strong_and_pythons_are_weak():
    x = dpt.asarray([1, 2], dtype=dpt.int8)
    assert_equal(x + 1, np.array([2, 3], np.int8))
    assert_equal(x + np.int16(1), np.array([2, 3], np.int16))
    assert_equal(x + np.array(1, np.int16), np.array([2, 3], np.int16))
    assert_equal(dpt.add(1, 2), np.array(3))


def test_views_and_overlap():
    rng = np.random.default_rng(5)
    host = rng.integers(-99, 99, (40, 40), np.int32)

    def view(shape):
        key = []
        for extent in shape:
            step = int(rng.choice([1, 1, 2, -1]))
            start = int(rng.integers(0, 40 - extent * abs(step) + 1))
            key.append(slice(start, start + extent * abs(step), abs(step)))
            key.append(slice(None, None, 1 if step > 0 else -1))
        return lambda m: m[key[0], key[2]][key[1], key[3]]

    for _ in range(8):
        rows, columns = rng.choice([1, 5, 18], 2)
        a, b, out = view((rows, columns)), view((columns, rows)), view((rows, columns))
        want, got = host.copy(), dpt.asarray(host)
        out(want)[...] = a(host) - b(host).T
        dpt.subtract(a(got), b(got).T, out=out(got))
        assert_equal(got, want)


@pytest.mark.parametrize("side", [3, 700])
def test_operands_are_read_before_out_is_written(side):
    host = np.arange(side * side).reshape(side, side)
    m = dpt.asarray(host)
    m += m.T
    assert_equal(m, host + host.T)
    flat = host.ravel()
    x = dpt.asarray(flat)
    dpt.add(x[:-1], x[1:], out=x[1:])
    assert_equal(x, np.concatenate([flat[:1], flat[:-1] + flat[1:]]))


def test_out_where_and_dtype():
    x, out = dpt.asarray([100, -100, 3], dtype=dpt.int8), dpt.zeros((2, 3), dtype=dpt.float32)
    assert dpt.add(x, x, out, where=dpt.asarray([[False], [True]]), dtype=dpt.int16) is out
    assert_equal(out, np.array([[0, 0, 0], [200, -200, 6]], np.float32))
    assert_equal(dpt.divide(x, 8, dtype="f4"), np.array([12.5, -12.5, 0.375], np.float32))
    halved = dpt.multiply(out[1], 0.5, out=x, casting="unsafe")
    assert_equal(halved, np.array([100, -100, 3], np.int8))
    assert dpt.negative(dpt.empty((2, 0), dtype=dpt.int8)).shape == (2, 0)


@pytest.mark.parametrize("order", "KCFA")
def test_order(order):
    host = np.arange(24, dtype=np.int8).reshape(2, 3, 4)
    for axes in ((2, 1, 0), (1, 0, 2)):
        got = dpt.add(dpt.permute_dims(dpt.asarray(host), axes), 1, order=order)
        want = np.add(host.transpose(axes), 1, order=order)
        assert got.strides == want.strides
        assert_equal(got, want)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: dpt.add(x, x[:2]), ValueError, "broadcast"),
        (lambda x: dpt.add(x, 1, out=x[:1]), ValueError, "out has shape"),
        (lambda x: dpt.add(x, 0.5, out=x), TypeError, "cannot cast"),
        (lambda x: dpt.add(x, 0.5, dtype=dpt.int32), TypeError, "cannot cast"),
        (lambda x: dpt.add(x, x > 0, casting="no"), TypeError, "cannot cast bool"),
        (lambda x: dpt.add(x, 1, casting="mild"), ValueError, "casting"),
        (lambda x: dpt.add(x, 1, order="Z"), ValueError, "order"),
        (lambda x: dpt.add(x, 1, out=np.ones(3)), TypeError, "out must be"),
        (lambda x: dpt.add(x, 1, out=dpt.broadcast_to(x, (3,))), ValueError, "read-only"),
        (lambda x: dpt.add(x, 1, out=x, where=x), TypeError, "bool"),
        (lambda x: dpt.add(x, None), TypeError, "None"),
        (lambda x: dpt.add(x, "1"), TypeError, "str"),
        (lambda x: dpt.add(x, 1, dtype="U1"), TypeError, "no dtype"),
        (lambda x: dpt.sin(x, dtype=dpt.int8), TypeError, "sin is not defined"),
        (lambda x: x & 1.5, TypeError, "bitwise_and is not defined for int32 and Python float"),
        (lambda x: -(x > 0), TypeError, "logical_not"),
    ],
)
def test_bad_arguments_change_nothing(call, error, message):
    x = dpt.asarray([1, 2, 3], dtype=dpt.int32)
    with pytest.raises(error, match=message):
        call(x)
    assert_equal(x, np.array([1, 2, 3], np.int32))


def test_functions_describe_themselves():
    assert list(inspect.signature(dpt.atan2).parameters)[:3] == ["x1", "x2", "out"]
    assert inspect.signature(dpt.sin).parameters["x"].kind is inspect.Parameter.POSITIONAL_ONLY
    assert "inverse sine" in dpt.arcsin.__doc__
    assert pickle.loads(pickle.dumps(dpt.power)) is dpt.pow


def test_dtype_functions():
    x = dpt.ones(1, dtype=dpt.float32)
    assert dpt.result_type(x, 1j, dpt.int8) == dpt.complex64
    assert dpt.result_type(dpt.uint8, dpt.int8, 2**70) == dpt.int16
    assert dpt.can_cast(dpt.int16, dpt.float32) and not dpt.can_cast(x, dpt.int64)
    assert dpt.isdtype(dpt.uint8, ("bool", "integral")) and not dpt.isdtype(dpt.bool, "numeric")
    assert dpt.finfo(dpt.complex64).eps == dpt.finfo(x).eps == 2.0**-23
    assert type(dpt.finfo(x).max) is float
    assert dpt.iinfo(dpt.uint64).max == 2**64 - 1
    with pytest.raises(ValueError, match="unknown kind 'whole'"):
        dpt.isdtype(dpt.int8, "whole")
