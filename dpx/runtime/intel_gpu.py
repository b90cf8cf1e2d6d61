"""What dpx has to know of Intel's GPU driver: its compiler, its age, and its two backends."""

import contextlib
import ctypes
import functools
import re
from collections.abc import Sequence


def is_old(vendor: str, driver_version: str, first_good: int) -> bool:
    """Tell whether a GPU's driver is Intel's, and older than a build known to be good."""
    # The third number is the build in both "22.43.24595" and Level Zero's "1.3.24595".
    build = re.match(r"\d+\.\d+\.(\d+)", driver_version)
    return "Intel" in vendor and build is not None and int(build[1]) < first_good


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
