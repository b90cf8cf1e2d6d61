"""Platforms, devices, contexts, queues and events. Their public home is the `dpx` namespace.

The names below are what the layers above use.
"""

# ruff: noqa: E402, F401
import sys

from dpx.runtime import loader

# A free-threaded Python turns its GIL on to import the compiled modules, unless told not to.
if getattr(sys.flags, "gil", None) == 0:
    raise ImportError("dpx needs the GIL: run Python without PYTHON_GIL=0 and -X gil=0")

loader.load()  # the compiled modules carry no run path

from dpx.runtime._arguments import (
    LocalAccessor,
    Parameter,
    RawKernelArg,
    WorkGroupMemory,
    parameters_for,
)
from dpx.runtime._core import (
    HAS_IPC,
    PICKLE_FORMAT,
    SYCL_VERSION,
    DriverCall,
    SyclContext,
    SyclDevice,
    SyclEvent,
    SyclKernel,
    SyclPlatform,
    SyclQueue,
    USMView,
    as_device,
    as_queue,
    check_format,
    export_ipc,
    fences,
    get_composite_devices,
    get_device_cached_queue,
    get_devices,
    get_num_devices,
    get_platforms,
    get_profiler,
    has_accelerator_devices,
    has_cpu_devices,
    has_gpu_devices,
    is_forked,
    lsplatform,
    open_ipc,
    queue_of_syclobj,
    select_accelerator_device,
    select_cpu_device,
    select_default_device,
    select_device_with_aspects,
    select_gpu_device,
    set_default_device,
    set_kernel_caller,
    set_profiler,
    span,
    timestamp,
    view_of_layout,
    wait_for_fences,
)
from dpx.runtime._timer import SyclTimer
from dpx.runtime.forked import Unusable
