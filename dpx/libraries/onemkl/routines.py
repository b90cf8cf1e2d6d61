"""NumPy's routines from oneMKL's.

LAPACK overwrites matrices that lie column by column. So a routine works on `_columns(a)`, a copy
whose rows are the columns of `a`, with the stack as one axis.
"""

import contextlib
import threading
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from dpx.compiler.ir import real_of
from dpx.compiler.kernels.matmul.library import Gemm
from dpx.engine.array import Array, Layout, new_array
from dpx.libraries import transforms

# The values of oneMKL's enumerations.
_UPPER, _LOWER = 0, 1
_PLAIN = 0
_NO_VECTORS, _ALL_VECTORS, _SOME_VECTORS = 0, 1, 3


class _Stride(int):
    """An argument that only the form of a routine for stacks takes."""


def _empty(like: Any, *shape: int, dtype: Any = None) -> Any:
    layout = Layout(like.dtype if dtype is None else np.dtype(dtype), shape)
    return new_array(layout, like.sycl_queue, "device")


def _columns(a: Any) -> Any:
    work = _empty(a, *a.mT.shape)
    work[...] = a.mT
    return work.reshape(-1, *work.shape[-2:])


def _store(result: Any, work: Any) -> None:
    result[...] = work.mT.reshape(result.shape)


class OneMKL:
    """oneMKL as a device's library. A routine is the method of its name, with an underscore."""

    def __init__(self, name: str, native: ModuleType) -> None:
        self.name = name
        self._native = native
        self._plans = transforms.FourierPlans(native.FourierPlan)
        self._lock = threading.Lock()  # a plan serves one thread at a time

    def run(
        self, routine: str, operands: Sequence[Array], results: Sequence[Array], **options: Any
    ) -> None:
        """Submit a routine to the arrays' queue."""
        if routine in transforms.ROUTINES:
            return transforms.transform(
                self._transform, routine, operands[0], results[0], **options
            )
        if routine in ("eig", "eigvals"):
            raise NotImplementedError(
                "oneMKL has no eigensolver for general matrices, and nothing that you can install "
                "adds one; eigh and eigvalsh run on the device"
            )
        getattr(self, f"_{routine}")(*operands, *results, **options)

    def gemm(self, numbers: Gemm, a: Array, b: Array, c: Any) -> None:
        """Submit a stack of products. Given a float16 result, a GPU might sum in float16."""
        queue, is_half = c.sycl_queue, c.dtype == np.float16
        sums = _empty(c, *c.shape, dtype=np.float32) if is_half else c
        matrices = [x._pointer for x in (a, b, sums)]
        done = self._native.gemm(is_half, queue, numbers, matrices, queue.submit_barrier())
        queue._submit_keep_args_alive((a, b, sums), [done])
        if is_half:
            c[...] = sums

    def _transform(self, batch: transforms.Batch, source: Array, destination: Array) -> None:
        queue = source.sycl_queue
        with self._lock:
            plan = self._plans.take(queue, batch)
            done = plan.submit(source._pointer, destination._pointer, queue.submit_barrier())
            queue._submit_keep_args_alive((source, destination, plan), [done])

    def _lapack(self, name: str, *arguments: Any) -> None:
        """Call a routine, in its form for stacks if it has `_Stride`s and more than one matrix."""
        first = next(x for x in arguments if isinstance(x, Array))
        if first.dtype.kind == "c":
            name = {"orgqr": "ungqr", "syevd": "heevd"}.get(name, name)
        if first.ndim == 3 and first.shape[0] > 1:
            name, arguments = f"{name}_batch", (*arguments, first.shape[0])
        else:
            arguments = tuple(x for x in arguments if not isinstance(x, _Stride))
        queue, sizes = first.sycl_queue, [x for x in arguments if not isinstance(x, Array)]
        size = self._native.scratchpad_size(name, first.dtype, queue, sizes)
        arguments += (_empty(first, max(size, 1)), size)
        values = [x._pointer if isinstance(x, Array) else x for x in arguments]
        # Some routines start at once on the host, ahead of what even an in-order queue holds.
        queue.submit_barrier().wait()
        done = []
        try:
            done.append(self._native.submit(name, first.dtype, queue, values))
        finally:
            queue._submit_keep_args_alive(arguments, done)

    def _lu(self, a: Any) -> tuple[Any, Any]:
        lu, n = _columns(a), a.shape[-1]
        pivots = _empty(a, len(lu), n, dtype=np.int64)
        with contextlib.suppress(LinAlgError):  # the factors are complete, with a zero pivot
            self._lapack("getrf", n, n, lu, n, _Stride(n * n), pivots, _Stride(n))
        return lu, pivots

    def _solve(self, a: Any, b: Any, x: Any) -> None:
        (lu, pivots), work, (n, k) = self._lu(a), _columns(b), b.shape[-2:]
        if not lu.diagonal(0, 1, 2).all():
            raise LinAlgError("Singular matrix")
        factors = lu, n, _Stride(n * n), pivots, _Stride(n)
        self._lapack("getrs", _PLAIN, n, k, *factors, work, n, _Stride(n * k))
        _store(x, work)

    def _inv(self, a: Any, inverse: Any) -> None:
        xp = a.__array_namespace__()
        identity = xp.eye(a.shape[-1], dtype=a.dtype, device=a.device)
        self._solve(a, xp.broadcast_to(identity, a.shape), inverse)

    def _slogdet(self, a: Any, sign: Any, logarithm: Any) -> None:
        xp, (lu, pivots) = a.__array_namespace__(), self._lu(a)
        diagonal = lu.diagonal(0, 1, 2)
        is_swapped = pivots != xp.arange(1, a.shape[-1] + 1, device=a.device)
        signs = xp.sign(xp.where(is_swapped, -diagonal, diagonal))
        sign[...] = signs.prod(-1).reshape(sign.shape) + 0  # which is never -0
        logarithm[...] = xp.log(abs(diagonal)).sum(-1).reshape(sign.shape)

    def _det(self, a: Any, result: Any) -> None:
        logarithm = _empty(a, *result.shape, dtype=real_of(a.dtype))
        self._slogdet(a, result, logarithm)
        result *= a.__array_namespace__().exp(logarithm)

    def _cholesky(self, a: Any, factor: Any, upper: bool) -> None:
        xp, work, n = a.__array_namespace__(), _columns(a), a.shape[-1]
        try:
            self._lapack("potrf", _UPPER if upper else _LOWER, n, work, n, _Stride(n * n))
        except LinAlgError:
            raise LinAlgError("Matrix is not positive definite") from None
        _store(factor, xp.tril(work) if upper else xp.triu(work))

    def _qr(self, a: Any, *results: Any, mode: str) -> None:
        xp, work, (m, n) = a.__array_namespace__(), _columns(a), a.shape[-2:]
        k = min(m, n)
        tau = _empty(a, len(work), k)
        self._lapack("geqrf", m, n, work, m, _Stride(m * n), tau, _Stride(k))
        if mode == "raw":
            for result, part in zip(results, (work, tau), strict=True):
                result[...] = part.reshape(result.shape)
            return
        width = results[-1].shape[-2]
        _store(results[-1], xp.tril(work[:, :, :width]))
        if mode != "r":
            q = xp.zeros_like(a, shape=(len(work), width, m), order="C")
            q[:, :k] = work[:, :k]
            self._lapack("orgqr", m, width, k, q, m, _Stride(m * width), tau, _Stride(k))
            _store(results[0], q)

    def _eigh(self, a: Any, values: Any, vectors: Any = None, *, UPLO: str) -> None:
        work, n = _columns(a), a.shape[-1]
        job = _NO_VECTORS if vectors is None else _ALL_VECTORS
        try:
            for matrix, row in zip(work, values.reshape(-1, n), strict=True):
                self._lapack("syevd", job, _UPPER if UPLO == "U" else _LOWER, n, matrix, n, row)
        except LinAlgError:
            raise LinAlgError("Eigenvalues did not converge") from None
        if vectors is not None:
            _store(vectors, work)

    _eigvalsh = _eigh

    def _svd(self, a: Any, *results: Any, full_matrices: bool, compute_uv: bool) -> None:
        work, (m, n) = _columns(a), a.shape[-2:]
        job = _NO_VECTORS if not compute_uv else _ALL_VECTORS if full_matrices else _SOME_VECTORS
        shapes = [x.mT.shape[-2:] for x in results[::2]] if compute_uv else [(1, 1)] * 2
        left, right = (_empty(a, len(work), *shape) for shape in shapes)
        values = results[compute_uv].reshape(len(work), -1)
        try:
            if not a.__array_namespace__().isfinite(work).all():
                raise LinAlgError
            for x, s, u, vh in zip(work, values, left, right, strict=True):
                self._lapack("gesvd", job, job, m, n, x, m, s, u, u.shape[1], vh, vh.shape[1])
        except LinAlgError:
            raise LinAlgError("SVD did not converge") from None
        if compute_uv:
            _store(results[0], left)
            _store(results[2], right)

    def _lstsq(self, a: Any, b: Any, rcond: Any, x: Any, residuals: Any, rank: Any, s: Any) -> None:
        xp, (m, n) = a.__array_namespace__(), a.shape
        u, vh = _empty(a, m, s.size), _empty(a, s.size, n)
        self._svd(a, u, s, vh, full_matrices=False, compute_uv=True)
        is_kept = s > rcond * s[0]
        x[...] = vh.mT.conj() @ (xp.where(is_kept, 1 / s, 0)[:, None] * (u.mT.conj() @ b))
        residuals[...] = (abs(b - a @ x) ** 2).sum(0)
        rank[...] = is_kept.sum()
