"""The generated kernels for stacks of matrices of up to 8 x 8."""

import numpy as np
import pytest
from numpy.linalg import LinAlgError

import dpx
import dpx.tensor as dpt
from dpx.tensor import linalg


def unitary(a):
    """Return matrices whose condition number is 1, and whose pivots may be anywhere."""
    return np.linalg.qr(a).Q * 1.5


@pytest.mark.parametrize(
    ("n", "dtype"),
    [(1, "float32"), (2, "complex128"), (3, "complex64"), (5, "float64"), (8, "float32")],
)
def test_values(n, dtype, sample, on_device, close):
    a, b = unitary(sample((3, 101, n, n), dtype)), sample((101, n, 2), dtype)
    a[0, 0] = np.eye(n)[::-1]
    x = on_device(a)
    for function in (np.linalg.inv, np.linalg.det, np.linalg.slogdet):
        close(function(x), function(a))
    close(linalg.solve(x.mT, b), np.linalg.solve(a.mT, b))
    p = (a + 1) @ (a + 1).mT.conj() + np.eye(n, dtype=dtype)
    close(linalg.cholesky(on_device(np.tril(p))), np.linalg.cholesky(p))
    close(linalg.cholesky(on_device(np.triu(p)), upper=True), np.linalg.cholesky(p, upper=True))


def test_no_library_is_called():
    x = dpt.ones((100, 8, 8), dtype="float32")
    program = dpx.jit(lambda a: (linalg.solve(a, a[0, 0]), linalg.det(a), linalg.cholesky(a)))
    plan = program.lower(x)
    assert {"solve_8", "det_8", "cholesky_8"} <= {kernel.name for kernel in plan.kernels}
    assert "call(" not in str(plan.graph)


def test_one_bad_matrix_raises(sample, on_device, close):
    a = np.tile(np.eye(3, dtype="complex64"), (300, 1, 1))
    a[299, 1] = 0
    with pytest.raises(LinAlgError, match="Singular matrix"):
        linalg.inv(on_device(a))
    with pytest.raises(LinAlgError, match="not positive definite"):
        linalg.cholesky(on_device(a))
    close(linalg.slogdet(on_device(a)), np.linalg.slogdet(a))
    close(linalg.det(on_device(a)), np.linalg.det(a))
    a[299, 1, 1] = np.nan
    assert np.isnan(dpt.asnumpy(linalg.inv(on_device(a)))).any((1, 2)).tolist() == [0] * 299 + [1]


def test_determinants_survive_extreme_scales(on_device):
    scales = np.float32([[1e30] * 4 + [1e-30] * 4, [1e-30] * 4 + [1e29] * 4, [-1e30] + [1e30] * 7])
    a = np.tile(scales[:, None] * np.eye(8, dtype="f"), (30, 1, 1))
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(linalg.det(on_device(a)), np.linalg.det(a), rtol=1e-5)
    np.testing.assert_allclose(linalg.slogdet(on_device(a)), np.linalg.slogdet(a), atol=1e-4)
