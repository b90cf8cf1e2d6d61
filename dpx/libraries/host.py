"""NumPy's LAPACK and FFT: in the arrays' own memory on the CPU device, and on copies elsewhere."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dpx.engine.array import Array, reaches_host
from dpx.engine.host import NDArray, host_view, write_span

try:  # the ufuncs behind `np.linalg.cholesky`, which has no `out`
    from numpy.linalg._umath_linalg import cholesky_lo, cholesky_up

    _CHOLESKY: Sequence[Any] = cholesky_lo, cholesky_up
except ImportError:
    _CHOLESKY = ()


def fill(results: Sequence[Any], returned: Any) -> None:
    """Store what a function like NumPy's returned. `lstsq` may return no residuals."""
    values = returned if isinstance(returned, tuple) else [returned]
    for result, value in zip(results, values, strict=True):
        if getattr(value, "size", 1):
            result[...] = value


def _in_place(x: Array) -> NDArray:
    x._wait(not x._readonly)
    return host_view(x, x._pointer, x._layout, x._readonly)


class OnHost:
    """NumPy as a device's library."""

    name = f"NumPy {np.__version__}"

    def run(
        self, routine: str, operands: Sequence[Array], results: Sequence[Array], **options: Any
    ) -> None:
        """Wait for the operands, and compute."""
        queue = results[0].sycl_queue
        if queue.sycl_device.is_cpu and reaches_host(queue):
            _compute(routine, [*map(_in_place, operands)], [*map(_in_place, results)], options)
            return
        mirrors = [np.empty(x.shape, x.dtype) for x in results]
        _compute(routine, [np.asarray(x) for x in operands], mirrors, options)
        for result, mirror in zip(results, mirrors, strict=True):
            write_span(result, mirror)


def _cholesky(a: NDArray, out: NDArray, upper: bool) -> None:
    """Factor the transpose, which is in LAPACK's order. Transposing takes as long as factoring."""
    try:
        with np.errstate(invalid="raise"):
            _CHOLESKY[not upper](a.mT, out=out.mT, dtype=np.promote_types(a.dtype, float))
    except FloatingPointError:
        raise np.linalg.LinAlgError("Matrix is not positive definite") from None


def _compute(
    routine: str, operands: list[NDArray], results: list[NDArray], options: dict[str, Any]
) -> None:
    with np.errstate(all="ignore"):  # as in kernels
        if routine in np.fft.__all__:
            getattr(np.fft, routine)(*operands, **options, out=results[0])
            return
        if routine == "cholesky" and _CHOLESKY:
            return _cholesky(operands[0], results[0], **options)
        if routine == "lstsq":
            operands[2] = operands[2][()]
        fill(results, getattr(np.linalg, routine)(*operands, **options))
