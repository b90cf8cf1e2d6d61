"""Factorisations, transforms and large matrix products: calls into the device's own library.

A routine has the name and the options of NumPy's function. It gets arrays that are not empty, in
the dtype to compute in, and fills results that the caller has described.
"""

import functools
import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from dpx.engine.array import Array, Layout
from dpx.engine.primitives import native_call
from dpx.engine.tile_orders import Swizzling
from dpx.engine.trace import Tracer, user_line
from dpx.libraries import onemkl
from dpx.libraries.host import OnHost
from dpx.libraries.nvidia import cublas, routines
from dpx.runtime import SyclDevice, intel_gpu
from dpx.runtime.errors import HostWarning
from dpx.swizzle import Swizzle


class Library(Protocol):
    """What runs the routines for a device."""

    name: str

    def run(
        self, routine: str, operands: Sequence[Array], results: Sequence[Array], **options: Any
    ) -> None:
        """Fill the results, or raise NotImplementedError. Work on their queue need not be over."""


class _Absent:
    """Stands for a library that is not installed."""

    def __init__(self, reason: str) -> None:
        self.name = f"NumPy, through the host: {reason}"
        self._reason = reason

    def run(self, routine: str, *arrays: Sequence[Array], **options: Any) -> None:
        raise NotImplementedError(self._reason)


_LOADERS: dict[str, Callable[[], Library]] = {
    "numpy": OnHost,
    "onemkl": onemkl.load,
    "cupy": routines.load,
}
_BUILD_OF_22_43 = 24595  # Debian 12's driver, whose compiler crashes on oneMKL's kernels
_explained: set[str] = set()


@functools.cache
def library_for(device: SyclDevice) -> Library:
    """Return a device's library; DPX_LIBRARY chooses among those that can run on it."""
    usable = ["numpy"]
    if device.backend.name == "cuda":
        usable.insert(0, "cupy")
    elif device.is_cpu:
        usable.append("onemkl")
    elif "Intel" in device.vendor:
        usable.insert(0, "onemkl")
    if (chosen := os.environ.get("DPX_LIBRARY")) and chosen not in _LOADERS:
        raise ValueError(f"DPX_LIBRARY must be one of {', '.join(_LOADERS)}, not {chosen!r}")
    if chosen not in usable and len(usable) == 1:
        return _Absent(f"dpx knows no library to install for {device.name.strip()}")
    if chosen not in usable and device.is_gpu:
        if intel_gpu.is_old(device.vendor, device.driver_version, _BUILD_OF_22_43 + 1):
            return _Absent("oneMKL crashes this GPU driver; install a newer one, and dpx's [mkl]")
    try:
        return _LOADERS[chosen if chosen in usable else usable[0]]()
    except ImportError as error:
        return _Absent(str(error))


@functools.cache
def gemm_for(device: SyclDevice) -> Callable[..., None] | None:
    """Return the matrix product of a device's library, if one is installed."""
    if device.backend.name == "cuda":
        found = None if os.environ.get("DPX_LIBRARY") == "numpy" else cublas.load(device)
        return found.gemm if found else None
    return getattr(library_for(device), "gemm", None)


def _run(routine: str, count: int, options: dict[str, Any], *arrays: Array) -> None:
    operands, results = arrays[:count], arrays[count:]
    try:
        return library_for(arrays[0].sycl_queue.sycl_device).run(
            routine, operands, results, **options
        )
    except NotImplementedError as error:
        reason = str(error)
    if reason not in _explained:
        message = f"{routine} copies its arrays to the host and runs there, because {reason}"
        file, _, line = user_line().rpartition(":")
        warnings.warn_explicit(message, HostWarning, file, int(line))
        _explained.add(reason)
    OnHost().run(routine, operands, results, **options)


def call(
    routine: str, operands: Sequence[Tracer], results: Sequence[Layout], **options: Any
) -> list[Tracer]:
    """Record a call of a routine, and return its results."""
    function = functools.partial(_run, routine, len(operands), options)
    return native_call(routine, function, operands, (), results)


@dataclass(frozen=True)
class DeviceBlas:
    """The compiler's `Blas`. Only a product that is worth it loads the library."""

    device: SyclDevice

    def load(self) -> Any:
        """Return the library's matrix product, if one is installed.

        It follows its arrays, since a staged loop serves all devices that have one Target.
        """
        find: Any = gemm_for
        if find(self.device) is None:
            return None
        return lambda numbers, a, b, c: find(c.sycl_device)(numbers, a, b, c)

    def __repr__(self) -> str:
        return "any"


def product_choices(
    device: SyclDevice, order: Swizzle | None = None, slices: int | None = None
) -> dict[str, Any]:
    """Return the parameters of a matrix product's equation, by which its rule picks a way."""
    return {"ordering": Swizzling(order, slices), "blas": DeviceBlas(device)}
