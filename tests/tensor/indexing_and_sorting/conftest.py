"""Seeded inputs for the tests of indexing, sorting and sets, and the kernel shapes to try."""

import numpy as np
import pytest

import dpx.tensor as dpt


@pytest.fixture(params=[None, "cuda"], ids=["own-shape", "cuda-shape"])
def kernel_shape(request, monkeypatch, queue):
    """Run a test with the device's own kernels, and on a CPU with those of a GPU too."""
    if request.param is not None:
        if not queue.sycl_device.is_cpu:
            pytest.skip("the device runs GPU kernels as it is")
        monkeypatch.setenv("DPX_TARGET", request.param)


@pytest.fixture
def rng():
    return np.random.default_rng(20)


@pytest.fixture
def sample(rng):
    """Make elements that span a dtype's range, with many repeats and every special value."""

    def make(shape, dtype):
        dtype = np.dtype(dtype)
        if dtype.name not in dpt.__array_namespace_info__().dtypes() and dtype.char in "dD":
            pytest.skip("the device has no fp64")
        if dtype.kind == "b":
            return rng.random(shape) < 0.5
        if dtype.kind == "c":
            part = np.finfo(dtype).dtype
            return np.stack([make(shape, part), make(shape, part)], -1).view(dtype)[..., 0]
        if dtype.kind == "f":
            info = np.finfo(dtype)
            special = [0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, info.max, info.tiny, 1, -1]
            spread = rng.standard_normal(shape) * 100
        else:
            info = np.iinfo(dtype)
            special = [0, 1, info.min, info.max]
            spread = rng.integers(info.min, info.max, shape, dtype, endpoint=True)
        repeats = rng.choice(np.array(special, dtype), shape)
        return np.where(rng.random(shape) < 0.3, repeats, spread.astype(dtype))

    return make


@pytest.fixture
def same():
    """Assert that a dpx array, or a tuple of them, has NumPy's shape, dtype and elements."""

    def check(got, expected):
        if isinstance(expected, tuple):
            for pair in zip(got, expected, strict=True):
                check(*pair)
        else:
            assert isinstance(got, dpt.usm_ndarray)
            np.testing.assert_array_equal(dpt.asnumpy(got), np.asarray(expected), strict=True)

    return check
