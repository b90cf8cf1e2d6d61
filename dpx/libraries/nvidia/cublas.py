"""cuBLAS's matrix product, on the stream of the arrays' own queue.

It is called directly, since ordering against CuPy's stream takes as long as a large product does.
"""

import contextlib
import ctypes
from ctypes import byref, c_char_p, c_void_p

from dpx.compiler.kernels.matmul.library import Gemm
from dpx.engine.array import Array
from dpx.libraries.nvidia import _native
from dpx.program.cuda import driver, nvrtc
from dpx.program.cuda.kernel import ordinal
from dpx.runtime import SyclDevice
from dpx.runtime.errors import SyclError

_NO_REDUCED_PRECISION = 16  # partial sums of float16 products stay in float32
_OUT_OF_MEMORY = 3


def load(device: SyclDevice) -> "CuBlas | None":
    """Return the library, from NVIDIA's wheel, the toolkit or the system, if any has it."""
    for file in nvrtc.candidates("cublas", "cublas", driver.major_version()):
        with contextlib.suppress(OSError):
            return CuBlas(ctypes.CDLL(file), device)
    return None


class CuBlas:
    """A handle for one device."""

    def __init__(self, library: ctypes.CDLL, device: SyclDevice) -> None:
        self._describe, handle = library.cublasGetStatusString, c_void_p()
        self._describe.restype = c_char_p
        with driver.on_device(ordinal(device)):
            self._check(library.cublasCreate_v2(byref(handle)))
            self._check(library.cublasSetMathMode(handle, _NO_REDUCED_PRECISION))
        pointers = library.cublasSetStream_v2, library.cublasGemmStridedBatchedEx, handle
        self._set_stream, self._multiply, self._handle = (
            ctypes.cast(pointer, c_void_p).value or 0 for pointer in pointers
        )

    def _check(self, status: int) -> None:
        if status:
            raise (MemoryError if status == _OUT_OF_MEMORY else SyclError)(
                f"cuBLAS says: {self._describe(status).decode()}. With DPX_LIBRARY=numpy, matmul "
                "runs dpx's own kernel"
            )

    def gemm(self, numbers: Gemm, a: Array, b: Array, c: Array) -> None:
        """Submit a stack of products."""
        self._check(
            _native.submit_product(self._set_stream, self._multiply, self._handle, numbers, a, b, c)
        )
