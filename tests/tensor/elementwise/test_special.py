"""SciPy's special functions on dpx arrays: on the device, with SciPy's values and result types."""

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose

import dpx.tensor as xp

FUNCTIONS = [getattr(scipy.special, name) for name in xp.special.__all__]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_values(dtype, operands, together):
    (x,) = operands(dtype)
    x = x[(x == 0) | ~(abs(x) < np.finfo(dtype).tiny)]
    near_half = 0.5 + np.logspace(-7, -1, 20)
    x = np.concatenate([x, np.linspace(0, 1, 101), near_half, -np.arange(40) + 0.5]).astype(dtype)
    eps = np.finfo(dtype).eps
    for function, got in zip(FUNCTIONS, together(FUNCTIONS, x), strict=True):
        with np.errstate(over="ignore"):
            want = function(x.astype(np.float64)).astype(dtype)
        # The tails multiply the operand's rounding by x**2, and gammaln has zeros.
        rtol = 1000 * eps if function.__name__ in ("erfc", "ndtr") else 20 * eps
        atol = 20 * eps if function.__name__ == "gammaln" else np.finfo(dtype).tiny
        assert_allclose(got, want, rtol, atol, err_msg=function.__name__, strict=True)


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "float32"])
def test_result_types(dtype, fp64):
    host = np.array([0, 1], dtype)
    for function in (scipy.special.erf, scipy.special.expit):
        got, want = function(xp.asarray(host)), function(host)
        assert isinstance(got, xp.usm_ndarray)
        assert got.dtype == (want.dtype if fp64 else np.float32)
        assert_allclose(got, want, 1e-6)


def test_what_dpx_lacks_is_named():
    x = xp.asarray([0.5], xp.float32)
    with pytest.raises(TypeError, match="erfinv"):
        scipy.special.erfinv(x)
    with pytest.raises(TypeError, match="erf is not defined for complex64"):
        scipy.special.erf(x * 1j)


def test_scipy_is_not_imported(run_script):
    run_script(
        """
        import sys
        import dpx.tensor as xp

        assert xp.special.expit(xp.zeros(1, xp.float32)) == 0.5
        assert "scipy" not in sys.modules
        """
    )
