"""Calling a SyclKernel: a launch that takes NumPy arrays too, and can be a step of a plan."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dpx.compiler.graph import Host
from dpx.engine.array import Array
from dpx.engine.dispatch import traced
from dpx.engine.host import NDArray, address_of, download, from_interface, share, unmasked, upload
from dpx.engine.primitives import native_call
from dpx.engine.trace import Tracer, state
from dpx.memory import MemoryUSMDevice, MemoryUSMHost, MemoryUSMShared
from dpx.runtime import (
    LocalAccessor,
    Parameter,
    RawKernelArg,
    SyclKernel,
    SyclQueue,
    WorkGroupMemory,
    get_device_cached_queue,
    parameters_for,
)

_Memory = MemoryUSMDevice | MemoryUSMHost | MemoryUSMShared
# The arguments that a plan keeps as they are. They never change, and compare by value.
_CONSTANT = (LocalAccessor, WorkGroupMemory, RawKernelArg, type(None))


def call_kernel(kernel: SyclKernel, args: Sequence[Any], global_size: Any, local_size: Any) -> None:
    """Launch a kernel, or record its launch if a function is being traced."""
    if state.trace is None:
        _launch(kernel, args, global_size, local_size)
        return
    items, group = _as_list(global_size), _as_list(local_size)
    values = dict(enumerate([*args, *items, *group]))
    constants = {k: x for k, x in values.items() if isinstance(x, _CONSTANT)}
    step = _Step(kernel, len(args), len(items), tuple(constants.items()))
    places = [k for k in values if k not in constants]
    _record(step, places, *(values[k] for k in places))


def _as_list(sizes: Any) -> list[Any]:
    if sizes is None:
        return []
    return list(sizes) if getattr(sizes, "ndim", isinstance(sizes, Sequence)) else [sizes]


@dataclass(frozen=True)
class _Step:
    """A launch in a plan. Its places number the arguments, the global sizes and the local ones."""

    kernel: SyclKernel
    nargs: int
    rank: int
    constants: tuple[tuple[int, Any], ...]  # by place

    def run(self, places: list[int], *operands: Any) -> None:
        filled = dict(self.constants) | dict(zip(places, operands, strict=True))
        values = [filled[place] for place in range(len(filled))]
        args, sizes = values[: self.nargs], values[self.nargs :]
        _launch(self.kernel, args, sizes[: self.rank], sizes[self.rank :] or None)


@traced(weak=["*"])
def _record(step: _Step, places: list[int], *operands: Tracer | Host) -> None:
    given = dict(zip(places, operands, strict=True))
    arrays = {place: x for place, x in given.items() if isinstance(x, Tracer)}
    numbers = {place: x for place, x in given.items() if isinstance(x, Host)}
    parameters = parameters_for(step.kernel, step.nargs)
    written = [
        k
        for k, (place, x) in enumerate(arrays.items())
        if place < step.nargs and _may_write(parameters[place]) and not x._readonly
    ]
    run = functools.partial(step.run, [*arrays, *numbers])
    native_call(step.kernel.name, run, [*arrays.values()], written, numbers=[*numbers.values()])


def _may_write(parameter: Parameter) -> bool:
    return parameter.space in ("global", None) and not parameter.const


def _describe(kernel: SyclKernel, position: int) -> str:
    return f"argument {position} of kernel {kernel.name!r}"


def _launch(kernel: SyclKernel, given: Sequence[Any], global_size: Any, local_size: Any) -> None:
    parameters = parameters_for(kernel, len(given))
    args, hosts, is_foreign = list(given), {}, False
    for position, (arg, parameter) in enumerate(zip(given, parameters, strict=True)):
        if not isinstance(arg, Array | _Memory) and hasattr(arg, "__sycl_usm_array_interface__"):
            is_foreign = True
            arg = args[position] = from_interface(arg) if hasattr(arg, "dtype") else arg
        if not isinstance(arg, Array | np.ndarray):
            continue
        if not (arg._layout if isinstance(arg, Array) else arg.flags).c_contiguous:
            raise ValueError(
                f"{_describe(kernel, position)} must be C-contiguous; copy it, or pass its "
                "strides and use SyclQueue.submit"
            )
        if parameter.space == "value":
            args[position] = download(arg) if isinstance(arg, Array) else arg
        elif isinstance(arg, np.ndarray):
            hosts[position] = _structs_as_bytes(unmasked(arg))
    queue = next((x.sycl_queue for x in args if isinstance(x, Array | _Memory)), None)
    queue = queue or get_device_cached_queue((kernel.sycl_context, kernel.sycl_device))

    written = {k for k, x in hosts.items() if _may_write(parameters[k]) and x.flags.writeable}
    _check_apart(kernel, hosts, written)
    copies: dict[tuple[Any, ...], Array] = {}
    for position, host in hosts.items():
        array = _on_device(host, queue, copies)
        args[position] = array._view(array.shape, None, readonly=not host.flags.writeable)
    event = queue.submit_async(kernel, args, global_size, local_size)
    if hosts or is_foreign:
        event.wait()
    for position in written:
        if (copy := copies.get(_identity(hosts[position]))) is not None:
            hosts[position][...] = download(copy).reshape(hosts[position].shape)


def _structs_as_bytes(host: NDArray) -> NDArray:
    """An array of structs goes as its bytes."""
    return host.reshape(-1).view(np.uint8) if host.dtype.kind == "V" else host


def _identity(host: NDArray) -> tuple[Any, ...]:
    return address_of(host), host.size, host.dtype


def _check_apart(kernel: SyclKernel, hosts: dict[int, NDArray], written: set[int]) -> None:
    """Refuse what copies would give another meaning, even where none is made."""
    for (j, first), (k, second) in itertools.combinations(hosts.items(), 2):
        overlap = written & {j, k} and np.may_share_memory(first, second)
        if overlap and _identity(first) != _identity(second):
            raise ValueError(
                f"{_describe(kernel, k)} overlaps a part of argument {j}, and one of them is "
                "written; pass views of a dpx array, or copy one"
            )


def _on_device(host: NDArray, queue: SyclQueue, copies: dict[tuple[Any, ...], Array]) -> Array:
    """Return the array in place if the device reaches it, and otherwise its one copy."""
    if (shared := share(host, queue)) is not None:
        return shared
    if (key := _identity(host)) not in copies:
        copies[key] = upload(host, queue)
    return copies[key]
