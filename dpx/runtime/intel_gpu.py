"""An Intel GPU is listed twice, and its Level Zero device is of use to dpx only with ocloc."""

import contextlib
import ctypes
import functools
from collections.abc import Sequence


@functools.cache
def ocloc() -> ctypes.CDLL | None:
    """Return the compiler library of Intel's GPU driver, if it is installed."""
    for name in ("libocloc.so", "libocloc_legacy1.so"):
        with contextlib.suppress(OSError):
            return ctypes.CDLL(name)
    return None


def buildable_twin(best: int, devices: Sequence[tuple[str, int]]) -> int:
    """Return `best`, or the same GPU's OpenCL device if kernels can be built only for that.

    Each of `devices` is a backend's name and a PCI device number or 0; `best` indexes them.
    """
    backend, model = devices[best]
    twin = ("opencl", model)
    if backend == "level_zero" and model and twin in devices and ocloc() is None:
        return devices.index(twin)
    return best
