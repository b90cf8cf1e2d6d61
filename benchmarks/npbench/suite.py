"""Reads a checkout of NPBench, and keeps a program's inputs and results in files."""

import importlib.util
import json
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np


def names(checkout: Path) -> list[str]:
    """Return the names of the programs."""
    return sorted(path.stem for path in (checkout / "bench_info").glob("*.json"))


class Program:
    """One program. A port is the end of a file's name, such as "numpy" or "numba_np"."""

    def __init__(self, checkout: Path, name: str) -> None:
        self.info = json.loads((checkout / "bench_info" / f"{name}.json").read_text())["benchmark"]
        self._folder = checkout / "npbench" / "benchmarks" / self.info["relative_path"]
        self._stem = self.info["module_name"]

    def ports(self, library: str) -> list[str]:
        """Return the ports to a library."""
        paths = self._folder.glob(f"{self._stem}_{library}*.py")
        return sorted(path.stem.removeprefix(f"{self._stem}_") for path in paths)

    def function(self, port: str) -> Callable[..., Any]:
        """Import a port, and return its function."""
        return getattr(self._module(f"{self._stem}_{port}"), self.info["func_name"])

    def arguments(self, size: str) -> dict[str, Any]:
        """Make the arguments, in the function's order."""
        values = dict(self.info["parameters"][size])
        if init := self.info.get("init"):
            initialize = getattr(self._module(self._stem), init["func_name"])
            made = initialize(*(values[name] for name in init["input_args"]))
            made = made if len(init["output_args"]) > 1 else [made]
            values |= zip(init["output_args"], made, strict=True)
        return {name: values[name] for name in self.info["input_args"]}

    def _module(self, name: str) -> Any:
        spec = importlib.util.spec_from_file_location(name, self._folder / f"{name}.py")
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module


def save(values: dict[str, Any], folder: Path) -> None:
    """Write named values. An array gets a file of its own, so that it can be mapped."""
    folder.mkdir(parents=True, exist_ok=True)
    index = dict(values)
    for name, value in values.items():
        if isinstance(value, np.ndarray):
            np.save(folder / f"{name}.npy", value)
            index[name] = np.ndarray
    (folder / "index").write_bytes(pickle.dumps(index))


def is_saved(folder: Path) -> bool:
    """Return whether `save` finished there."""
    return (folder / "index").exists()


def load(folder: Path) -> dict[str, Any]:
    """Return what `save` wrote, with read-only arrays."""
    return {
        name: np.asarray(np.load(folder / f"{name}.npy", "r")) if value is np.ndarray else value
        for name, value in pickle.loads((folder / "index").read_bytes()).items()
    }
