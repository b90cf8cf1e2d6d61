"""Arrays from and to files, text, buffers and iterators. NumPy reads and writes; dpx transfers.

The arguments are NumPy's. What makes an array also takes `device`, `usm_type` and `sycl_queue`.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from dpx.tensor._conversion import asarray
from dpx.tensor._operands import fetched

__all__ = [
    *("frombuffer", "fromfile", "fromiter", "fromstring", "genfromtxt", "load", "loadtxt"),
    *("save", "savetxt", "savez", "savez_compressed"),
]

_PLACEMENT = ("device", "like", "sycl_queue", "usm_type")


class _Archive(np.lib.npyio.NpzFile):
    """An .npz file whose arrays go to a device as they are read."""

    place: dict[str, Any]

    def __getitem__(self, key: str) -> Any:
        return asarray(super().__getitem__(key), **self.place)


def _like(theirs: Any, ours: Any, doc: str) -> Callable[..., Any]:
    ours.__doc__ = doc.format(f"`numpy.{theirs.__name__}`")
    return functools.update_wrapper(ours, theirs, ("__name__", "__qualname__"), ())


def _reader(read: Any) -> Callable[..., Any]:
    def function(*args: Any, **kwargs: Any) -> Any:
        place = {name: kwargs.pop(name) for name in _PLACEMENT if name in kwargs}
        found = read(*args, **kwargs)
        if isinstance(found, np.lib.npyio.NpzFile):
            found.__class__ = _Archive
            vars(found)["place"] = place
            return found
        result = asarray(found, **place)
        if read is np.frombuffer or isinstance(found, np.memmap):
            result.flags.writable = False  # a write to this copy would not reach its source
        return result

    return _like(read, function, "Return what {} does, copied to a device.")


def _writer(write: Any) -> Callable[..., Any]:
    def function(*args: Any, **kwargs: Any) -> None:
        write(*map(fetched, args), **{name: fetched(x) for name, x in kwargs.items()})

    return _like(write, function, "Call {} with host copies of the dpx arrays.")


frombuffer = _reader(np.frombuffer)
fromfile = _reader(np.fromfile)
fromiter = _reader(np.fromiter)
fromstring = _reader(np.fromstring)
genfromtxt = _reader(np.genfromtxt)
load = _reader(np.load)
loadtxt = _reader(np.loadtxt)
save = _writer(np.save)
savetxt = _writer(np.savetxt)
savez = _writer(np.savez)
savez_compressed = _writer(np.savez_compressed)
