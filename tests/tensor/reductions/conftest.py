"""Fixtures for reductions and scans, whose kernels differ most between CPUs and GPUs."""

import warnings

import numpy as np
import pytest

import dpx.tensor as dpt


@pytest.fixture(params=["own", "gpu"])
def each_shape(request, monkeypatch, queue):
    """Run in the device's own shape and, on a CPU, in a GPU's as well."""
    if request.param == "gpu":
        if not queue.sycl_device.is_cpu:
            pytest.skip("the device's own shape is a GPU's")
        monkeypatch.setenv("DPX_TARGET", "intel-gpu-no-fp64")


@pytest.fixture
def rng():
    return np.random.default_rng(4)


@pytest.fixture
def sample(rng):
    """Make random arrays of any dtype, small enough that float sums are exact and ties common."""

    def make(shape, dtype="float32"):
        dtype = np.dtype(dtype)
        if dtype.kind == "b":
            return rng.random(shape) < 0.5
        values = rng.integers(0 if dtype.kind == "u" else -9, 10, shape)
        if dtype.kind == "c":
            values = values + 1j * rng.integers(-9, 10, shape)
        return np.asarray(values).astype(dtype)

    return make


@pytest.fixture
def agree(narrowed):
    """Call a function, or the one of that name, with dpx and with NumPy, and compare."""

    def check(function, *arrays, view=lambda x: x, rtol=0, atol=0, **options):
        def call(xp, convert):
            f = getattr(xp, function) if isinstance(function, str) else function
            named = {k: convert(v) if isinstance(v, np.ndarray) else v for k, v in options.items()}
            return f(*(view(convert(x)) for x in arrays), **named)

        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            expected = call(np, np.array)
        got = call(dpt, dpt.asarray)
        pairs = zip(got, expected, strict=True) if isinstance(got, tuple) else [(got, expected)]
        for ours, theirs in pairs:
            theirs = narrowed(np.asarray(theirs))
            assert isinstance(ours, dpt.usm_ndarray)
            if rtol or atol:
                np.testing.assert_allclose(dpt.asnumpy(ours), theirs, rtol, atol, strict=True)
            else:
                np.testing.assert_array_equal(dpt.asnumpy(ours), theirs, strict=True)

    return check
