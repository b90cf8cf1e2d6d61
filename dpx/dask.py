"""dpx arrays as the chunks of Dask arrays. Importing this module tells Dask about them.

Dask's own defaults reach most of dpx through NumPy's protocols. What is registered here is what
they would get wrong, or would do by way of the host.
"""

import collections
import functools
import pickle
from collections.abc import Callable, Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.array import backends, dispatch
from dask.sizeof import sizeof
from dask.tokenize import normalize_token
from dask.utils import Dispatch
from distributed import Client, WorkerPlugin
from distributed.protocol import dask_deserialize, dask_serialize
from distributed.protocol.pickle import dumps

from dpx import tensor
from dpx.runtime import SyclDevice, get_devices, set_default_device
from dpx.tensor import usm_ndarray

__all__ = ["setup_workers"]

_to_dpx = Dispatch("to_dpx")
_to_dpx.register(object, tensor.asarray)


def _like_dpx(name: str, keyword: str = "meta") -> Any:
    """Return one of Dask's creation functions, with a dpx array as the model for its chunks."""

    def create(*args: Any, **kwargs: Any) -> Any:
        if kwargs.get(keyword) is None:
            kwargs[keyword] = tensor.empty(())
        with dask.config.set({"array.backend": "numpy"}):
            return getattr(da, name)(*args, **kwargs)

    return staticmethod(create)


class _Backend(backends.ArrayBackendEntrypoint):
    """What `dask.config.set({"array.backend": "dpx"})` selects."""

    empty, zeros, ones, full = map(_like_dpx, ["empty", "zeros", "ones", "full"])
    arange = _like_dpx("arange", "like")

    @property
    def RandomState(self) -> Any:
        raise NotImplementedError(
            "dpx makes no random numbers for Dask; make the array under the 'numpy' backend, "
            "and call its to_backend('dpx')"
        )

    default_bit_generator = RandomState

    @classmethod
    def to_backend_dispatch(cls) -> Any:
        return _to_dpx

    @classmethod
    def to_backend(cls, data: Any, **kwargs: Any) -> Any:
        if isinstance(data._meta, usm_ndarray):
            return data
        return data.map_blocks(tensor.asarray, **kwargs)


def _token(x: usm_ndarray) -> Any:
    return "dpx", x.usm_type, repr(x.device), normalize_token(tensor.asnumpy(x))


def _count(x: usm_ndarray, **kwargs: Any) -> Any:
    """How many elements a reduction takes, as a dpx array so that it can join the sums."""
    count = dispatch.numel_lookup.dispatch(object)(x, **kwargs)
    return tensor.asarray(count, device=x.device) if isinstance(count, np.ndarray) else count


backends.array_creation_dispatch.register_backend("dpx", _Backend())
da.register_chunk_type(usm_ndarray)
sizeof.register(usm_ndarray, lambda x: x.nbytes)
normalize_token.register(usm_ndarray, _token)
dispatch.concatenate_lookup.register(usm_ndarray, tensor.concatenate)
dispatch.tensordot_lookup.register(usm_ndarray, np.tensordot)
dispatch.empty_lookup.register(usm_ndarray, tensor.empty)
dispatch.numel_lookup.register(usm_ndarray, _count)
dispatch.percentile_lookup.register(usm_ndarray, backends.percentile)
dispatch.to_numpy_dispatch.register(usm_ndarray, lambda x, **_: tensor.asnumpy(x))


def _serialize(x: usm_ndarray) -> tuple[dict[str, Any], list[Any]]:
    host = tensor.asnumpy(x)
    header, frames = dask_serialize.dispatch(np.ndarray)(host)
    return {"elements": header, "usm_type": x.usm_type}, frames


def _deserialize(header: dict[str, Any], frames: list[Any]) -> Any:
    """Unlike a pickle, the array lands on the receiver's device wherever it came from."""
    host = dask_deserialize.dispatch(np.ndarray)(header["elements"], frames)
    return tensor.asarray(host, host.dtype, usm_type=header["usm_type"])


@functools.cache
def _register_serializers() -> None:
    """Not done on import: a process that lacks them could not read what they write."""
    dask_serialize.register(usm_ndarray, _serialize)
    dask_deserialize.register(usm_ndarray, _deserialize)


def _devices_like_the_default() -> list[SyclDevice]:
    default = SyclDevice()
    return get_devices(default.backend, default.device_type)


def _claim(address: str, count: int, dask_scheduler: Any) -> int:
    """On the scheduler: give a worker the least used of its machine's `count` devices."""
    worker = dask_scheduler.workers[address]
    others = (w for w in dask_scheduler.workers.values() if w.host == worker.host)
    users = collections.Counter(w.extra.get("dpx-device") for w in others if w is not worker)
    worker.extra["dpx-device"] = number = min(range(count), key=users.__getitem__)
    return number


class _Plugin(WorkerPlugin):
    name = "dpx"

    def __init__(self, devices: Callable[[], Sequence[Any]] | Sequence[Any]) -> None:
        self.devices = devices

    async def setup(self, worker: Any) -> None:
        _register_serializers()
        set_default_device(None)
        devices = self.devices() if callable(self.devices) else self.devices
        if not devices:
            raise ValueError("devices is empty; each worker needs one")
        reply = await worker.scheduler.run_function(
            function=dumps(_claim), args=pickle.dumps((worker.address, len(devices)))
        )
        if reply["status"] != "OK":
            raise RuntimeError(f"the scheduler chose no device: {reply['exception_text']}")
        set_default_device(SyclDevice(devices[reply["result"]]))


def setup_workers(
    client: Client, devices: Callable[[], Sequence[Any]] | Sequence[Any] | None = None
) -> Any:
    """Give each worker process of a cluster, present or future, a default device of its own.

    Arrays that reach a worker are put on that device. Where a machine has more workers than
    devices they share evenly, and a worker that replaces a dead one takes over its device.

    Parameters
    ----------
    client
        Every client that exchanges dpx arrays with these workers must make this call. For an
        asynchronous client, await the result.
    devices
        Filter strings or devices; or a function, run in each worker, that returns them. By
        default all the devices with the backend and type of the default one.
    """
    if isinstance(devices, str) or not (callable(devices) or isinstance(devices, Sequence | None)):
        raise TypeError(f"devices must be a list or a function that returns one, not {devices!r}")
    _register_serializers()
    return client.register_plugin(
        _Plugin(_devices_like_the_default if devices is None else devices)
    )
