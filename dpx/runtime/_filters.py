"""Filter strings, such as "opencl:cpu:0" or "gpu,cpu", and what to say when none matches."""

import os
from enum import Enum
from typing import NamedTuple, TypeVar

from dpx.runtime import loader
from dpx.runtime.errors import SyclDeviceCreationError

_BACKENDS = ("opencl", "level_zero", "cuda", "hip")
_TYPES = ("cpu", "gpu", "accelerator", "custom")
_E = TypeVar("_E", bound=Enum)


class Filter(NamedTuple):
    """One alternative. `number` counts among the devices of that backend and type."""

    backend: str = "all"
    device_type: str = "all"
    number: int | None = None


def parse(text: str) -> list[Filter]:
    """Return the comma-separated alternatives of a filter string. Case and spaces are ignored."""
    return [_parse_one(alternative, text) for alternative in text.lower().split(",")]


def _parse_one(alternative: str, text: str) -> Filter:
    parts = [part.strip() for part in alternative.split(":")]
    backend = parts.pop(0) if parts[0] in _BACKENDS else "all"
    kind = parts.pop(0) if parts and parts[0] in _TYPES else "all"
    number = None
    if parts and parts[0].isascii() and parts[0].isdigit() and len(parts[0]) < 10:
        number = int(parts.pop(0))
    if parts:
        raise SyclDeviceCreationError(
            f"{text!r} is not a filter string. Expected backend:type:number, any of which may be "
            f"left out, as in 'opencl:cpu:0' or 'gpu'. Backends: {', '.join(_BACKENDS)}. "
            f"Types: {', '.join(_TYPES)}"
        )
    return Filter(backend, kind, number)


def member(kind: type[_E], value: object) -> _E:
    """Return `value` as a member of `kind`; it may be one already, or be its name."""
    if isinstance(value, kind):
        return value
    if not isinstance(value, str):
        raise TypeError(f"expected a {kind.__name__} or its name, got {type(value).__name__}")
    try:
        return kind[value.strip().lower()]
    except KeyError:
        names = list(kind.__members__)
        raise ValueError(f"unknown {kind.__name__} {value!r}; expected one of {names}") from None


def explain_absence(wanted: str, present: list[str]) -> str:
    """Return the message for a selection that found nothing among the devices `present`."""
    lines = [f"there is no {wanted}."]
    if present:
        lines.append(f"The devices are {', '.join(present)}.")
    if selector := os.environ.get("ONEAPI_DEVICE_SELECTOR"):
        lines.append(f"ONEAPI_DEVICE_SELECTOR={selector!r} hides all that it does not match.")
    if not any(":cpu:" in device for device in present):
        lines.append(
            f"For a CPU device, run `pip install 'intel-opencl-rt=={loader.RELEASE}'`."
            if loader.cpu_runtime() is None
            else f"The CPU runtime (intel-opencl-rt) is installed at {loader.cpu_runtime()}."
        )
        if loader.opencl_was_loaded:
            lines.append(
                "OpenCL was loaded before dpx, and its first query fixes the list of drivers: "
                "import dpx first."
            )
    if loader.level_zero_problem:
        lines.append(loader.level_zero_problem)
    if not any(":gpu:" in device for device in present):
        lines.append("For an Intel GPU, install its driver (intel-opencl-icd, libze-intel-gpu1).")
    lines.append("`python -m dpx doctor` says more.")
    return " ".join(lines)
