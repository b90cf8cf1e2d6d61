"""The standard's constants, and its inspection API: what the namespace and devices can do."""

import sys
from math import e, inf, nan, pi
from types import ModuleType
from typing import Any

from dpx.compiler import ir
from dpx.compiler.ir import DType
from dpx.engine.array import DTYPES, MAX_RANK
from dpx.runtime import get_devices
from dpx.tensor._device import Device, placement
from dpx.tensor._dtypes import isdtype

__all__ = ["__array_namespace_info__", "e", "inf", "nan", "newaxis", "pi"]

newaxis = None

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")


def namespace(api_version: str | None) -> ModuleType:
    """Return dpx.tensor, which serves every version of the standard up to its own."""
    if api_version is not None and api_version not in API_VERSIONS:
        raise ValueError(f"api_version must be one of {API_VERSIONS}, not {api_version!r}")
    return sys.modules["dpx.tensor"]


class Info:
    """The capabilities, devices and dtypes of dpx.tensor."""

    def capabilities(self) -> dict[str, Any]:
        """Return which of the standard's optional features are there."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": MAX_RANK}

    def default_device(self) -> Device:
        """Return the device that arrays are made on unless another is named."""
        return Device()

    def devices(self) -> tuple[Device, ...]:
        """Return every root device."""
        return tuple(map(Device, get_devices()))

    def default_dtypes(self, *, device: Any = None) -> dict[str, DType]:
        """Return the dtypes that Python's numbers get on a device."""
        place = placement(device, None, None)
        return {
            "real floating": place.narrowed(ir.float64),
            "complex floating": place.narrowed(ir.complex128),
            "integral": ir.int64,
            "indexing": ir.int64,
        }

    def dtypes(self, *, device: Any = None, kind: Any = None) -> dict[str, DType]:
        """Return the standard's dtypes that a device has, by name. float16 is not among them."""
        place = placement(device, None, None)
        usable = (t for t in DTYPES if t != ir.float16 and place.narrowed(t) == t)
        return {t.name: t for t in usable if kind is None or isdtype(t, kind)}


def __array_namespace_info__() -> Info:
    """Return an object that tells the capabilities, devices and dtypes of this namespace."""
    return Info()
