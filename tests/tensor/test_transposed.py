"""Elementwise work whose operands are laid out along different axes."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dpx
import dpx.tensor as dpt


def values(shape, dtype="f4"):
    return np.random.default_rng(0).integers(-9, 10, shape).astype(dtype)


@pytest.mark.parametrize("dtype", ["?", "f2", "f4", "i8", "c8"])
def test_copies_have_every_edge(dtype):
    for shape in (16, 16), (17, 31), (259, 515), (512, 1024):
        x = values(shape, dtype)
        assert_array_equal(dpt.asnumpy(dpt.asarray(x).T.copy()), x.T)


def test_stacks_with_more_transposed_inputs_than_there_is_room_for():
    def mixed(x, y):
        return y + x[0].mT - x[1].mT * x[2, :, ::-1].mT + x[3, :, :, ::-1].mT

    x, y = values((4, 3, 45, 37)), values((3, 37, 45), "i2")
    assert_array_equal(dpx.jit(mixed)(x, y), mixed(x, y))


def test_each_element_is_updated_once():
    x, y = values((523, 261)), values((261, 523))
    ours = dpt.asarray(x)
    ours += dpt.asarray(y).T
    assert_array_equal(dpt.asnumpy(ours), x + y.T)
