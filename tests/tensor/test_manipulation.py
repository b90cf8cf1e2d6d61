"""Joining, rolling, tiling and padding against NumPy, on a strided view with an offset."""

import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dpx.tensor as xp

BASE = np.arange(80, dtype=np.int32).reshape(8, 10)


def both(call):
    return call(xp, xp.asarray(BASE)[5:2:-1, 1:9:2]), call(np, BASE[5:2:-1, 1:9:2])


CALLS = {
    "concat": lambda m, x: m.concat([x, x[:0], x[::-1]]),
    "concat promotes": lambda m, x: m.concatenate([x, np.ones((3, 2), np.int64)], -1),
    "concat flat": lambda m, x: m.concat([x, x[0, 0]], axis=None),
    "concat into an operand": lambda m, x: m.concat([x[1:], x[:1].copy()], out=x.copy()),
    "stack": lambda m, x: m.stack([x, x[::-1]], axis=-1),
    "hstack": lambda m, x: m.hstack([x[0], x[1, 1]]),
    "vstack": lambda m, x: m.vstack([x, x[0]]),
    "dstack": lambda m, x: m.dstack([x, x]),
    "column_stack": lambda m, x: m.column_stack([x, x[:, 0]]),
    "append": lambda m, x: m.append(x, x[0]),
    "roll flat": lambda m, x: m.roll(x, -14),
    "roll axes": lambda m, x: m.roll(x, (1, 2, 3), (0, 1, 1)),
    "roll empty": lambda m, x: m.roll(x[:0], 1, 0),
    "tile": lambda m, x: m.tile(x, (2, 1, 2)),
    "tile none": lambda m, x: m.tile(x, 0),
    "repeat": lambda m, x: m.repeat(x, 2, axis=0),
    "tril": lambda m, x: m.tril(x, -1),
    "triu": lambda m, x: m.triu(m.stack([x, x]), 2),
    "diag of a vector": lambda m, x: m.diag(x[0], -2),
    "diag of a matrix": lambda m, x: m.diag(x, 1),
    "meshgrid": lambda m, x: m.stack(m.meshgrid(x[0], x[:, 0], x[0, :2])),
    "split": lambda m, x: m.split(x, [1, 3], 1)[1],
    "array_split": lambda m, x: m.array_split(x, 3, 1)[1],
    "unstack": lambda m, x: m.unstack(x, axis=1)[2],
    "atleast_3d": lambda m, x: m.atleast_3d(x[0]),
    "pad": lambda m, x: m.pad(x, ((1, 0), (2, 3)), constant_values=((1, 2), (3, 4))),
}


@pytest.mark.parametrize("name", CALLS)
def test_results_are_numpys(name):
    ours, theirs = both(CALLS[name])
    assert_array_equal(xp.asnumpy(ours), theirs, strict=True)


@pytest.mark.parametrize("mode", ["edge", "reflect", "symmetric", "wrap"])
def test_padding_wider_than_the_array(mode):
    rng = random.Random(mode)
    for _ in range(30):
        host, widths = BASE[0, : rng.randint(1, 5)], (rng.randint(0, 12), rng.randint(0, 12))
        assert_array_equal(xp.pad(xp.asarray(host), widths, mode), np.pad(host, widths, mode))
    assert_array_equal(*both(lambda m, x: m.pad(x, 2, mode)))


def test_results_are_new_memory():
    x = xp.asarray(BASE)
    for result in (xp.roll(x, 0), xp.tile(x, 1), xp.concat([x]), xp.pad(x, 0), xp.repeat(x, 1)):
        result[...] = 0
    assert_array_equal(x, BASE)


def test_joining_in_place():
    x = xp.arange(6, dtype=xp.int32)
    assert xp.concat([x[4:], x[:4]], out=x) is x
    assert x.tolist() == [4, 5, 0, 1, 2, 3]


def test_copyto_checks_the_cast_and_takes_a_mask():
    x = xp.zeros(3, xp.int32)
    xp.copyto(x, 5, where=np.array([True, False, True]))
    with pytest.raises(TypeError, match="same_kind"):
        xp.copyto(x, 1.5)
    assert x.tolist() == [5, 0, 5]


def test_comparisons_of_whole_arrays():
    x = xp.asarray([1, np.nan], xp.float32)
    assert xp.array_equal(x, x, equal_nan=True) and not xp.array_equal(x, x)
    assert not xp.array_equal(x[:1], x[:1, None])
    assert xp.allclose(x[:1], 1 + 1e-6) and not xp.allclose(x[:1], 1.1)


@pytest.mark.parametrize(
    "call",
    [
        lambda m, x: m.concat([]),
        lambda m, x: m.concat([x, x.T]),
        lambda m, x: m.concat([x, x[0]]),
        lambda m, x: m.concat([x[0, 0]]),
        lambda m, x: m.stack([x, x[:1]]),
        lambda m, x: m.roll(x, (1, 2, 3), (0, 1)),
        lambda m, x: m.tile(x, -1),
        lambda m, x: m.pad(x, -1),
        lambda m, x: m.pad(x[:0], 1, "edge"),
        lambda m, x: m.split(x, 2, 1),
    ],
)
def test_errors_are_numpys(call):
    for module in (np, xp):
        with pytest.raises(ValueError):
            call(module, module.empty((2, 3)))
