"""dpx: SYCL devices, queues and memory, shared by Python and native extensions.

Attributes
----------
__version__ : str
    The release.
"""

import importlib as _importlib
import os as _os
import typing as _typing

from dpx import _source_tree  # noqa: F401  (first: it decides where the rest comes from)
from dpx._version import __version__
from dpx.runtime import (
    LocalAccessor,
    RawKernelArg,
    SyclContext,
    SyclDevice,
    SyclEvent,
    SyclPlatform,
    SyclQueue,
    SyclTimer,
    WorkGroupMemory,
    get_composite_devices,
    get_device_cached_queue,
    get_devices,
    get_num_devices,
    get_platforms,
    has_accelerator_devices,
    has_cpu_devices,
    has_gpu_devices,
    lsplatform,
    select_accelerator_device,
    select_cpu_device,
    select_default_device,
    select_device_with_aspects,
    select_gpu_device,
)
from dpx.runtime import set_kernel_caller as _set_kernel_caller
from dpx.runtime.enums import (
    backend_type,
    device_type,
    event_status_type,
    fp_config,
    global_mem_cache_type,
    local_mem_type,
    memory_order,
    memory_scope,
    partition_property,
)
from dpx.runtime.errors import (
    HostWarning,
    SyclAsynchronousError,
    SyclContextCreationError,
    SyclDeviceCreationError,
    SyclError,
    SyclKernelInvalidRangeError,
    SyclKernelSubmitError,
    SyclProgramCompilationError,
    SyclQueueCreationError,
    SyclSubDeviceCreationError,
    USMAllocationError,
)

if _typing.TYPE_CHECKING:
    from dpx.engine.profiler import profile
    from dpx.tracing import jit, prange

__all__ = [
    "HostWarning",
    "LocalAccessor",
    "RawKernelArg",
    "SyclAsynchronousError",
    "SyclContext",
    "SyclContextCreationError",
    "SyclDevice",
    "SyclDeviceCreationError",
    "SyclError",
    "SyclEvent",
    "SyclKernelInvalidRangeError",
    "SyclKernelSubmitError",
    "SyclPlatform",
    "SyclProgramCompilationError",
    "SyclQueue",
    "SyclQueueCreationError",
    "SyclSubDeviceCreationError",
    "SyclTimer",
    "USMAllocationError",
    "WorkGroupMemory",
    "__version__",
    "backend_type",
    "device_type",
    "event_status_type",
    "fp_config",
    "get_composite_devices",
    "get_device_cached_queue",
    "get_devices",
    "get_include",
    "get_num_devices",
    "get_platforms",
    "global_mem_cache_type",
    "has_accelerator_devices",
    "has_cpu_devices",
    "has_gpu_devices",
    "jit",
    "local_mem_type",
    "lsplatform",
    "memory_order",
    "memory_scope",
    "partition_property",
    "prange",
    "profile",
    "select_accelerator_device",
    "select_cpu_device",
    "select_default_device",
    "select_device_with_aspects",
    "select_gpu_device",
]

# Imported on first use, so that an extension which needs only a queue does not pay for them.
_SUBMODULES = ("block", "memory", "pipeline", "program", "swizzle", "tensor", "tracing", "utils")


def get_include() -> str:
    """Return the folder to put on an extension's include path, for "dpx/capi.h" and its kin."""
    return _os.path.join(_os.path.dirname(__file__), "include")


def _call_kernel(*arguments: _typing.Any) -> None:
    """The first call of a SyclKernel, which imports the arrays that calls are made with."""
    call_kernel = _importlib.import_module("dpx.tensor._kernel_call").call_kernel
    _set_kernel_caller(call_kernel)
    call_kernel(*arguments)


_set_kernel_caller(_call_kernel)


def __getattr__(name: str) -> _typing.Any:
    if name in ("jit", "prange"):
        return getattr(_importlib.import_module("dpx.tracing"), name)
    if name == "profile":
        return _importlib.import_module("dpx.engine.profiler").profile
    if name in _SUBMODULES:
        return _importlib.import_module(f"dpx.{name}")
    raise AttributeError(f"module 'dpx' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*__all__, *_SUBMODULES})
