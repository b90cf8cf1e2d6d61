"""These tests run on the device's own library. `make mkl` runs them on oneMKL too."""

import numpy as np
import pytest

import dpx.tensor as dpt


@pytest.fixture
def sample():
    """Return seeded host arrays, by shape and dtype."""
    random = np.random.default_rng(0)

    def make(shape, dtype="float32"):
        real, imag = random.standard_normal((2, *shape))
        return np.asarray(real + 1j * imag if np.dtype(dtype).kind == "c" else real).astype(dtype)

    return make


@pytest.fixture
def on_device():
    """Return a dpx array with a host array's dtype, which skips a test that lacks fp64."""
    return lambda a: dpt.asarray(a, dtype=a.dtype)


@pytest.fixture
def close():
    """Assert that dpx's results are NumPy's: in type, shape, dtype and, by norm, in value."""

    def compare(got, want):
        if isinstance(want, tuple):
            assert type(got) is type(want)
            for pair in zip(got, want, strict=True):
                compare(*pair)
            return
        assert isinstance(got, dpt.usm_ndarray)
        got, want = dpt.asnumpy(got), np.asarray(want)
        assert (got.shape, got.dtype) == (want.shape, want.dtype)
        share = 2e-4 if want.dtype.char in "fF" else 1e-11
        largest = np.max(abs(want), where=np.isfinite(want), initial=0)
        np.testing.assert_allclose(got, want, rtol=0, atol=share * largest)

    return compare
