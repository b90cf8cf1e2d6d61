"""Telling einops about dpx arrays, whichever of the two is imported first.

einops looks among the subclasses of its AbstractBackend, so one has to exist once it is loaded.
"""

import sys
from typing import Any

from dpx.tensor._conversion import ARRAYS
from dpx.tensor._inspection import namespace


class _EinopsBackend:
    """What differs from einops's backend for NumPy."""

    framework_name = "dpx"

    def __init__(self) -> None:
        self.np = namespace(None)

    def is_appropriate_type(self, tensor: Any) -> bool:
        return isinstance(tensor, ARRAYS)

    def from_numpy(self, x: Any) -> Any:
        return self.np.asarray(x)

    def to_numpy(self, x: Any) -> Any:
        return self.np.asnumpy(x)


class _Watcher:
    """An import finder that finds nothing. einops imports other modules after its backends."""

    backend: type | None = None

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if self.backend is None and name.startswith("einops."):
            if base := getattr(sys.modules.get("einops._backends"), "NumpyBackend", None):
                self.backend = type("DpxBackend", (_EinopsBackend, base), {})


def register() -> None:
    """Define the backend now if einops is loaded, and else when it is."""
    watcher = _Watcher()
    watcher.find_spec("einops._backends")
    sys.meta_path.insert(0, watcher)
