"""dpx.tensor.linalg against NumPy: by NumPy's dispatch, directly, and under jit."""

import numpy as np
import pytest
from numpy.linalg import LinAlgError

import dpx
import dpx.tensor as dpt
from dpx.tensor import linalg

DTYPES = pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
TWO_DTYPES = pytest.mark.parametrize("dtype", ["float32", "complex128"])
pytestmark = pytest.mark.filterwarnings("ignore:eig.* copies its arrays:dpx.HostWarning")


def adjoint(a):
    return a.mT.conj()


def regular(a):
    """Return well-conditioned matrices that still need pivoting."""
    return (a + 2 * a.shape[-1] * np.eye(a.shape[-1], dtype=a.dtype))[..., ::-1, :] / 8


def positive(a):
    return a @ adjoint(a) + np.eye(a.shape[-1], dtype=a.dtype)


def test_all_of_numpys_names():
    assert set(linalg.__all__) == set(np.linalg.__all__)
    assert linalg.LinAlgError is LinAlgError


def test_submodules_load_on_first_use(run_script):
    run_script("""
        import sys, dpx.tensor as xp
        names = ["dpx.libraries", *("dpx.tensor." + x for x in ("linalg", "fft", "random"))]
        assert not any(name in sys.modules for name in names)
        assert xp.linalg.det(xp.eye(2)) == 1 and "dpx.tensor.fft" not in sys.modules
    """)


@DTYPES
@pytest.mark.parametrize("shape", [(11, 11), (2, 3, 9, 9)])
def test_square_matrices(shape, dtype, sample, on_device, close):
    a, b, v = (
        regular(sample(shape, dtype)),
        sample((shape[-1], 4), dtype),
        sample(shape[-1:], dtype),
    )
    x, p = on_device(a), positive(a)
    for function in (np.linalg.inv, np.linalg.det, np.linalg.slogdet):
        close(function(x), function(a))
        close(function(x.mT[..., ::-1]), function(a.mT[..., ::-1]))
    close(np.linalg.solve(x, b), np.linalg.solve(a, b))
    close(linalg.solve(x, on_device(v)), np.linalg.solve(a, v))
    for upper, half, letter in [(False, np.tril(p), "L"), (True, np.triu(p), "u")]:
        close(linalg.cholesky(on_device(half), upper=upper), np.linalg.cholesky(p, upper=upper))
        close(np.linalg.eigvalsh(on_device(half), letter), np.linalg.eigvalsh(p))
        values, vectors = np.linalg.eigh(on_device(half), UPLO=letter)
        close(values, np.linalg.eigvalsh(p))
        close(vectors * values[..., None, :] @ adjoint(vectors), p)
    assert np.array_equal(x, a)


@DTYPES
@pytest.mark.parametrize("shape", [(7, 4), (2, 3, 5)])
def test_qr_and_svd(shape, dtype, sample, on_device, close):
    x = on_device(a := sample(shape, dtype))
    for mode in ("reduced", "complete", "r", "raw"):
        close(np.linalg.qr(x, mode), np.linalg.qr(a, mode))
    close(np.linalg.svdvals(x), np.linalg.svdvals(a))
    for full in (True, False):
        got, want = np.linalg.svd(x, full), np.linalg.svd(a, full)
        assert [part.shape for part in got] == [part.shape for part in want]
        k = want.S.shape[-1]
        close(got.U[..., :k] * got.S[..., None, :] @ got.Vh[..., :k, :], a)
        close(adjoint(got.U) @ got.U, adjoint(want.U) @ want.U)
        close(got.Vh @ adjoint(got.Vh), want.Vh @ adjoint(want.Vh))
    close(np.linalg.pinv(x), np.linalg.pinv(a))
    close(np.linalg.pinv(x, rtol=0.5), np.linalg.pinv(a, rtol=0.5))
    assert np.array_equal(x, a)


@TWO_DTYPES
def test_hermitian_svd(dtype, sample, on_device, close):
    a = sample((2, 5, 5), dtype)
    x = on_device(a := a + adjoint(a))
    u, s, vh = linalg.svd(x, hermitian=True)
    close(u * s[..., None, :] @ vh, a)
    close((s, linalg.svd(x, compute_uv=False, hermitian=True)), (np.linalg.svdvals(a),) * 2)
    close(linalg.pinv(x, hermitian=True), np.linalg.pinv(a))


@TWO_DTYPES
def test_eig(dtype, sample, on_device, close):
    x = on_device(a := sample((2, 5, 5), dtype))
    values, vectors = linalg.eig(x)
    close(vectors * values[..., None, :], a @ dpt.asnumpy(vectors))
    close(dpt.sort(linalg.eigvals(x).imag), np.sort(np.linalg.eigvals(a).imag))
    real = np.triu(a[0].real)
    assert linalg.eig(on_device(real)).eigenvalues.dtype.kind == "c"  # as the standard says
    close(np.sort(np.linalg.eigvals(on_device(real)).real), np.sort(np.diag(real)))
    assert np.linalg.eig(on_device(real))[1].dtype == np.linalg.eig(real)[1].dtype


@TWO_DTYPES
@pytest.mark.parametrize(("m", "n", "k"), [(9, 4, ()), (9, 4, (2,)), (3, 5, (2,))])
def test_lstsq(m, n, k, dtype, sample, on_device, close):
    a, b = sample((m, n), dtype), sample((m, *k), dtype)
    close(np.linalg.lstsq(on_device(a), b), np.linalg.lstsq(a, b))
    a[:, 0] = a[:, 1]
    close(linalg.lstsq(on_device(a), b, 1e-4), np.linalg.lstsq(a, b, 1e-4))


@pytest.mark.parametrize("order", ["fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf])
def test_norms_and_conditions(order, sample, on_device, close):
    x = on_device(a := regular(sample((3, 4, 4))))
    close(np.linalg.matrix_norm(x, ord=order), np.linalg.matrix_norm(a, ord=order))
    close(np.linalg.norm(x, order, (2, 0), True), np.linalg.norm(a, order, (2, 0), True))
    close(np.linalg.cond(x, order), np.linalg.cond(a, order))
    a[1] = 0
    assert dpt.isinf(linalg.cond(on_device(a), order)).tolist() == [False, True, False]


COMPOSED = {
    "rank": lambda a: np.linalg.matrix_rank(a[..., [0, 1, 1, 2]]),
    "rank with tol": lambda a: np.linalg.matrix_rank(a, np.float32([0.5, 1])),
    "rank with rtol": lambda a: np.linalg.matrix_rank(a, rtol=0.8),
    "powers": lambda a: tuple(np.linalg.matrix_power(a, n) for n in (0, 1, 6, -3)),
    "chain": lambda a: np.linalg.multi_dot([a[0, 0], a[0, :, :2], a[1, :2], a[1]]),
    "chain of vectors": lambda a: np.linalg.multi_dot([a[0, 0], a[1], a[0, 1]]),
    "tensorinv": lambda a: np.linalg.tensorinv(a[0].reshape(2, 2, 4)),
    "tensorsolve": lambda a: np.linalg.tensorsolve(a[0].reshape(2, 2, 4), a[1, 0], (0, 1)),
    "diagonal": lambda a: (np.linalg.diagonal(a, offset=1), np.linalg.trace(a, offset=-1)),
    "vectors": lambda a: (
        np.linalg.outer(a[0, 0], a[1, 1]),
        np.linalg.cross(a[..., 1:], a[0, 0, 1:]),
    ),
    "products": lambda a: np.linalg.vecdot(np.linalg.matmul(a, np.linalg.matrix_transpose(a)), a),
    "tensordot": lambda a: np.linalg.vector_norm(np.linalg.tensordot(a, a[0], axes=1), axis=0),
}


@pytest.mark.parametrize("name", COMPOSED)
def test_composed_functions(name, sample, on_device, close):
    a = regular(sample((2, 4, 4)))
    close(COMPOSED[name](on_device(a)), COMPOSED[name](a))


@pytest.mark.parametrize("shape", [(0, 0), (0, 3, 3), (2, 0, 0), (3, 0), (0, 3)])
def test_empty_arrays(shape, on_device, close):
    names = ["qr", "svd", "svdvals", "pinv"]
    if shape[-1] == shape[-2]:
        names += ["inv", "det", "slogdet", "cholesky", "eigh", "eigvalsh", "eig", "eigvals"]
    x = on_device(a := np.ones(shape, np.float32))
    for name in names:
        close(getattr(np.linalg, name)(x), getattr(np.linalg, name)(a))
    close(np.linalg.qr(x, "complete"), np.linalg.qr(a, "complete"))
    if a.ndim == 2:
        b = np.ones((len(a), 2), np.float32)
        close(np.linalg.lstsq(x, b), np.linalg.lstsq(a, b))


def test_integers_and_mixed_types_promote_as_in_numpy(close):
    a, b = np.int8([[2, 1], [1, 3]]), np.complex64([1j, 2])
    wide = dpt.asarray(a, dtype="float64")  # the integers' results need fp64
    close(linalg.solve(dpt.asarray(a), b), np.linalg.solve(a, b))
    close(linalg.inv([[2, 1], [1, 3]]), np.linalg.inv(dpt.asnumpy(wide)))
    close(linalg.matrix_power(dpt.asarray(a), 3), np.linalg.matrix_power(a, 3))


ONES = np.ones((9, 9), np.float32)
NAN = ONES * np.nan


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("inv", [ONES]),
        ("inv", [np.stack([np.eye(9, dtype="f"), ONES])]),
        ("inv", [ONES[0]]),
        ("inv", [ONES[1:]]),
        ("inv", [ONES.astype("float16")]),
        ("solve", [ONES, ONES]),
        ("solve", [ONES, ONES[1:]]),
        ("cholesky", [-ONES]),
        ("cholesky", [np.stack([np.eye(9, dtype="f"), -ONES])]),
        ("eig", [NAN]),
        ("svd", [NAN]),
        ("eigh", [ONES, "X"]),
        ("qr", [ONES, "X"]),
        ("lstsq", [ONES, ONES[1:]]),
        ("lstsq", [ONES[None], ONES]),
        ("cond", [ONES[:0]]),
        ("matrix_power", [ONES, 1.5]),
        ("matrix_power", [ONES, -1]),
        ("tensorinv", [ONES, 0]),
        ("tensorsolve", [ONES[1:], ONES[0]]),
        ("outer", [ONES, ONES]),
    ],
)
def test_errors_are_numpys(name, arguments, on_device):
    with pytest.raises((ValueError, TypeError)) as theirs:
        getattr(np.linalg, name)(*arguments)
    x = on_device(arguments[0])
    with pytest.raises(theirs.type) as ours:
        getattr(linalg, name)(x, *arguments[1:])
    assert ours.type is theirs.type
    if theirs.type is LinAlgError:
        assert str(ours.value).split()[0] == str(theirs.value).split()[0]
    assert np.array_equal(x, arguments[0], equal_nan=True)


def test_a_singular_matrix_has_a_determinant(on_device, close):
    for a in (ONES, np.stack([ONES, 2 * np.eye(9, dtype="f")])):
        close(linalg.det(on_device(a)), np.linalg.det(a))
        close(linalg.slogdet(on_device(a)), np.linalg.slogdet(a))


def ridge(x, y):
    centred = x - x.mean(0)
    gram = centred.T @ centred + np.eye(x.shape[1], dtype=np.float32)
    return np.linalg.solve(gram, centred.T @ y) * 2, np.linalg.eigh(gram).eigenvalues + 1


def test_calls_are_steps_of_one_plan(any_queue, sample, close):
    fast = dpx.jit(ridge)
    for _ in range(3):
        a, b = sample((500, 12)), sample((500,))
        x, y = (dpt.asarray(host, sycl_queue=any_queue) for host in (a, b))
        close(fast(x, y), ridge(a, b))
    assert all(f"name={name}" in str(fast.lower(x, y).graph) for name in ("solve", "eigh"))
    np.testing.assert_allclose(fast(a, b)[0], ridge(a, b)[0], atol=1e-5)
