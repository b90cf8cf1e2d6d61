"""examples/numerics, whose kernels use the whole C++ layer, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dpx.tensor as dpt

VALUES = np.random.default_rng(0).integers(-99, 99, (3, 4, 50)).astype(np.float32)
LAYOUTS = {
    "plain": lambda x: x,
    "strided": lambda x: x[::-1, 1:, ::3].mT,
    "vector": lambda x: x[1, 2],
    "empty": lambda x: x[:, :0],
}


@pytest.fixture(scope="session")
def numerics(workshop):
    return workshop.load(workshop.example("numerics"), "numerics")


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_values(numerics, array_of, layout):
    host, x = layout(VALUES), layout(array_of(VALUES))
    row = np.arange(host.shape[-1], dtype=np.float32)
    assert_array_equal(
        dpt.asnumpy(numerics.lerp(row, x, 0.25)), row + (host - row) / 4, strict=True
    )
    for axis in range(host.ndim):
        assert_array_equal(
            dpt.asnumpy(numerics.diff(x, axis)), np.diff(host, axis=axis), strict=True
        )
    assert float(numerics.sum_of_squares(x)) == (host * host).sum()


def test_dtypes(numerics, array_of):
    for dtype in ("int32", "int64"):
        host = VALUES.astype(dtype)
        assert_array_equal(dpt.asnumpy(numerics.diff(array_of(host))), np.diff(host), strict=True)
    with pytest.raises(TypeError, match="float32 or float64, got one of int64"):
        numerics.sum_of_squares(array_of(host))
    with pytest.raises(TypeError, match="float32, got one of int64"):
        numerics.lerp(array_of(VALUES), array_of(host), 0)


@pytest.mark.parametrize(
    "keys", [np.s_[1:, :-1, 1:], np.s_[::-1, :, :], np.s_[:1, :, ::-1]], ids=str
)
def test_out_may_overlap_the_inputs(numerics, array_of, keys):
    expected = np.arange(10_000, dtype=np.float32)
    x = array_of(expected)
    start, end, out = (x[key] for key in keys)
    assert numerics.lerp(start, end, 0.5, out=out) is out
    expected[keys[2]] = (expected[keys[0]] + expected[keys[1]]) / 2
    assert_array_equal(np.asarray(x), expected)


def test_numpy_follows_an_array_on_a_second_device(numerics, second_queue, host_route):
    result = numerics.lerp(VALUES, dpt.asarray(3 * VALUES, sycl_queue=second_queue), 0.5)
    assert result.sycl_queue == second_queue
    assert_array_equal(dpt.asnumpy(result), 2 * VALUES)
