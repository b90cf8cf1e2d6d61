"""Arrays on SYCL devices, with the Python array API standard and NumPy's protocols.

Attributes
----------
__array_api_version__ : str
    The edition of the standard that this namespace follows.
"""

# Each family of functions is a module, whose `__all__` lists what it adds to this namespace. Those
# that `_lazy_families` names, and the submodules, are loaded on first use.

# ruff: noqa: F403
import importlib as _importlib
import typing as _typing
from typing import TYPE_CHECKING

from dpx.tensor import _einops
from dpx.tensor._compaction import *
from dpx.tensor._conversion import *
from dpx.tensor._creation import *
from dpx.tensor._custom import *
from dpx.tensor._device import *
from dpx.tensor._dtypes import *
from dpx.tensor._elementwise import *
from dpx.tensor._exchange import *
from dpx.tensor._inspection import *
from dpx.tensor._joining import *
from dpx.tensor._linalg import *
from dpx.tensor._manipulation import *
from dpx.tensor._ndarray import *
from dpx.tensor._reductions import *
from dpx.tensor._scans import *
from dpx.tensor._searching import *
from dpx.tensor._selection import *
from dpx.tensor._sorting import *
from dpx.tensor._statistics import *
from dpx.tensor._views import *

if TYPE_CHECKING:
    from dpx.tensor._lazy_families import *
del TYPE_CHECKING

__array_api_version__ = "2025.12"
_SUBMODULES = ("emath", "fft", "lib", "linalg", "random", "special")
_einops.register()


def _public(names: dict[str, _typing.Any]) -> dict[str, _typing.Any]:
    return {k: v for k, v in names.items() if k.startswith("__array_") or not k.startswith("_")}


def __getattr__(name: str) -> _typing.Any:
    if name in _SUBMODULES:
        return _importlib.import_module(f"{__name__}.{name}")
    if name == "testing":  # NumPy's assertions take dpx arrays as they are
        return _importlib.import_module("numpy.testing")
    names = globals()
    if "__all__" not in names and (name == "__all__" or not name.startswith("_")):
        names.update(_public(vars(_importlib.import_module(f"{__name__}._lazy_families"))))
        names["__all__"] = sorted({*_public(names), *_SUBMODULES})
    if name not in names:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return names[name]


def __dir__() -> list[str]:
    return list(__getattr__("__all__"))
