"""Comparing what dpx returns with what NumPy does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dpx.tensor as xp


@pytest.fixture(scope="session")
def assert_same(narrowed):
    """Assert that arrays, or sequences of them, are dpx's and have NumPy's dtypes and values."""

    def check(got, want, tolerance=1):
        if isinstance(want, tuple | list):
            assert type(got) is type(want)
            for one, wanted in zip(got, want, strict=True):
                check(one, wanted, tolerance)
            return
        if not isinstance(want, np.ndarray | np.generic):
            assert got == want
            return
        assert isinstance(got, xp.usm_ndarray)
        want = narrowed(np.asarray(want))
        if want.dtype.kind not in "fc":
            assert_array_equal(xp.asnumpy(got), want, strict=True)
            return
        bound = 100 * tolerance * np.finfo(want.dtype).eps
        assert_allclose(xp.asnumpy(got), want, bound, bound, strict=True)

    return check
