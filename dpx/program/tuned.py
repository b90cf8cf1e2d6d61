"""The table in which `python -m dpx tune` keeps what it found for one device and driver.

A table holds changes to a Target. Its file's name and its digest depend on the device, the driver,
dpx's version and the Target that it changes, so that any other table is passed over.
"""

import dataclasses
import json
import os
from pathlib import Path
from typing import Any, TypeAlias

from dpx._version import __version__
from dpx.compiler.target import Target
from dpx.compiler.tuning import Tuning
from dpx.program import cache
from dpx.runtime import SyclDevice

Changes: TypeAlias = dict[str, Any]

# The properties that are guessed for a kind of device, and that no result depends on.
_GUESSES = ("compute_units", "groups_keep_running", "local_atomics64")
_LARGEST_TABLE = 1 << 16


def setting(target: Target, name: str) -> Any:
    """Return one of the numbers that a table may change."""
    return getattr(target if name in _GUESSES else target.tuning, name)


def changed(target: Target, changes: Changes) -> Target:
    """Return a target with other values for some of its `setting`s."""
    guesses = {name: x for name, x in changes.items() if name in _GUESSES}
    numbers = {name: x for name, x in changes.items() if name in Tuning._fields}
    return dataclasses.replace(target, **guesses, tuned=target.tuning._replace(**numbers))


def table_path(device: SyclDevice, target: Target) -> Path:
    """Return where the table for a device's untuned target is, or would be."""
    hardware = device.name, device._intel_device_id, device.max_compute_units
    driver = device.backend.name, device.driver_version
    key = cache.make_key(repr((__version__, hardware, driver, target, target.tuning)))
    return cache.cache_root() / "tuning" / f"{key[:32]}.json"


def _digest(path: Path, changes: Changes) -> str:
    return cache.make_key(path.name, json.dumps(changes))


def store_table(device: SyclDevice, target: Target, changes: Changes) -> Path:
    """Keep changes for later processes, and return their file."""
    path = table_path(device, target)
    path.parent.mkdir(parents=True, exist_ok=True)
    table = {"device": device.name, "driver": device.driver_version, "changes": changes}
    partial = path.with_suffix(f".{os.getpid()}.tmp")
    partial.write_text(json.dumps(table | {"digest": _digest(path, changes)}))
    partial.replace(path)
    return path


def load_table(device: SyclDevice, target: Target) -> Changes:
    """Return the stored changes; none if their table is absent, damaged or another device's."""
    path = table_path(device, target)
    try:
        if not path.is_file() or path.stat().st_size > _LARGEST_TABLE:
            return {}
        table = json.loads(path.read_bytes())
        changes = table["changes"]
        if table["digest"] != _digest(path, changes):
            return {}
        return {name: _like(setting(target, name), value) for name, value in changes.items()}
    except (OSError, ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return {}


def _like(model: Any, value: Any) -> Any:
    """Return a value from JSON in the types of `model`."""
    if hasattr(model, "_fields"):
        return model._make(_like(*pair) for pair in zip(model, value, strict=True))
    if isinstance(model, tuple):
        return tuple(_like(model[0], item) for item in value)
    if type(value) is not type(model):
        raise TypeError(f"expected a value like {model!r}, got {value!r}")
    return value
