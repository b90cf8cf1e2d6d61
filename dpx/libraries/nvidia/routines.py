"""CuPy's cuSOLVER and cuFFT, on the memory of dpx's arrays."""

import ctypes
import importlib
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from dpx.compiler.ir import complex_of, real_of
from dpx.engine.array import Array
from dpx.libraries import transforms
from dpx.libraries.host import fill
from dpx.libraries.nvidia import _native
from dpx.program.cuda.kernel import LEGACY_STREAM, event_after, make_stream_wait, ordinal
from dpx.runtime import SyclQueue

_INFALLIBLE = ("det", "slogdet", "qr")  # looking at their status would only add a wait
_SINGULAR = "Singular matrix"
_FAILURES = {"solve": _SINGULAR, "inv": _SINGULAR, "cholesky": "Matrix is not positive definite"}


def load() -> "CuPy":
    """Return the library, or raise an ImportError that says what to install."""
    try:
        return CuPy()
    except ImportError as error:
        raise ImportError(
            f"CuPy did not load ({error}); run `pip install cupy-cuda13x`, or the build of CuPy "
            "for your CUDA"
        ) from None


class CuPy:
    """CuPy as a device's library."""

    def __init__(self) -> None:
        self._cupy, self._cupyx, self._fft, self._cufft = map(
            importlib.import_module, ["cupy", "cupyx", "cupyx.scipy.fft", "cupy.cuda.cufft"]
        )
        linked = ctypes.CDLL(self._cufft.__file__)  # which leads to the cuFFT that makes the plans
        self._set_stream, self._execute = (
            ctypes.cast(function, ctypes.c_void_p).value or 0
            for function in (linked.cufftSetStream, linked.cufftXtExec)
        )
        self.name = f"CuPy {self._cupy.__version__}"
        self._plans = transforms.FourierPlans(self._new_plan)
        self._lock = threading.Lock()

    def run(
        self, routine: str, operands: Sequence[Array], results: Sequence[Array], **options: Any
    ) -> None:
        """Submit a routine."""
        if routine in transforms.ROUTINES:
            return transforms.transform(
                self._transform, routine, operands[0], results[0], **options
            )
        if not hasattr(self._cupy.linalg, routine):
            raise NotImplementedError(f"{self.name} has no {routine}; install a newer CuPy")
        with self._in_order(results[0].sycl_queue):
            returned = self._factorise(routine, [*map(self._shared, operands)], options)
            fill([*map(self._shared, results)], returned)

    def _factorise(self, routine: str, operands: list[Any], options: dict[str, Any]) -> Any:
        cupy = self._cupy
        if routine == "lstsq":
            operands[2] = float(operands[2])
        if routine in ("svd", "lstsq") and not cupy.isfinite(operands[0]).all():
            raise np.linalg.LinAlgError("SVD did not converge")
        if routine == "cholesky" and options.pop("upper"):
            return self._factorise(routine, [operands[0].mT], {"upper": False}).mT
        if routine == "cholesky" and operands[0].ndim == 2:
            return self._cholesky(operands[0])
        try:
            with self._cupyx.errstate(linalg="ignore" if routine in _INFALLIBLE else "raise"):
                return getattr(cupy.linalg, routine)(*operands, **options)
        except np.linalg.LinAlgError as error:
            raise np.linalg.LinAlgError(_FAILURES.get(routine, str(error))) from None

    def _cholesky(self, a: Any) -> Any:
        """cuSOLVER factors a lower triangle twice as fast as the upper one that CuPy gives it."""
        cupy, name = self._cupy, {"f": "s", "d": "d", "F": "c", "D": "z"}[a.dtype.char] + "potrf"
        x, n, lower = a.copy(order="F"), len(a), 0
        matrix = cupy.cuda.Device().cusolver_handle, lower, n, x.data.ptr, n
        size = getattr(cupy.cuda.cusolver, f"{name}_bufferSize")(*matrix)
        work, status = cupy.empty(size, a.dtype), cupy.empty((), np.int32)
        getattr(cupy.cuda.cusolver, name)(*matrix, work.data.ptr, size, status.data.ptr)
        factor = cupy.tril(x)
        if status:
            raise np.linalg.LinAlgError(_FAILURES["cholesky"])
        return factor

    def _new_plan(self, queue: SyclQueue, batch: transforms.Batch) -> Any:
        shape, is_real = (batch.number, *batch.shape), batch.dtype.kind == "f"
        kind = "C2C" if not is_real else "R2C" if batch.is_forward else "C2R"
        if kind == "C2R":
            shape = (*shape[:-1], shape[-1] // 2 + 1)
        with self._in_order(queue):  # CuPy may still be using what becomes the work area
            like = self._cupy.empty(
                shape, complex_of(batch.dtype) if kind == "C2R" else batch.dtype
            )
            return self._fft.get_fft_plan(like, batch.shape, tuple(range(1, len(shape))), kind)

    def _transform(self, batch: transforms.Batch, source: Array, destination: Any) -> None:
        """Run CuPy's plan on the queue's own stream, which is quicker than ordering two."""
        queue = source.sycl_queue
        with self._lock:
            plan = self._plans.take(queue, batch)
            if not queue.is_in_order:
                queue.submit_barrier()
            status = _native.submit_transform(
                self._set_stream, self._execute, plan.handle, source, destination, batch.is_forward
            )
            queue._submit_keep_args_alive((source, destination, plan), None)
        if status:
            raise self._cufft.CuFFTError(status)
        if batch.scale != 1:
            parts = destination.view(real_of(destination.dtype))
            parts *= batch.scale

    @contextmanager
    def _in_order(self, queue: SyclQueue) -> Iterator[None]:
        """Put CuPy's work in the `with` block between the queue's earlier and later work."""
        with self._cupy.cuda.Device(ordinal(queue.sycl_device)), self._cupy.cuda.Stream.null:
            make_stream_wait(LEGACY_STREAM, queue)
            try:
                yield
            finally:
                event_after(LEGACY_STREAM, queue)

    def _shared(self, x: Array) -> Any:
        cuda, (low, high) = self._cupy.cuda, x._layout.span
        memory = cuda.UnownedMemory(x._pointer + low, high - low, x, cuda.Device().id)
        strides = [stride * x.dtype.itemsize for stride in x.strides]
        return self._cupy.ndarray(x.shape, x.dtype, cuda.MemoryPointer(memory, -low), strides)
