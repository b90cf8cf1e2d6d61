"""Linear algebra, as in `numpy.linalg` and the array API's extension of that name."""

from numpy.linalg import LinAlgError

from dpx.tensor._linalg import matmul, tensordot, vecdot
from dpx.tensor._statistics import vector_norm
from dpx.tensor._views import matrix_transpose
from dpx.tensor.linalg._factors import (
    cholesky,
    eig,
    eigh,
    eigvals,
    eigvalsh,
    qr,
    svd,
    svdvals,
)
from dpx.tensor.linalg._norms import cond, matrix_norm, matrix_rank, norm
from dpx.tensor.linalg._products import cross, diagonal, matrix_power, multi_dot, outer, trace
from dpx.tensor.linalg._solvers import det, inv, lstsq, pinv, slogdet, solve, tensorinv, tensorsolve

__all__ = [
    "LinAlgError",
    "cholesky",
    "cond",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "lstsq",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "multi_dot",
    "norm",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "tensordot",
    "tensorinv",
    "tensorsolve",
    "trace",
    "vecdot",
    "vector_norm",
]
