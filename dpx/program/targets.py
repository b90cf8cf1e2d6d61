"""The Target that kernels are generated for on a device: from its properties, or DPX_TARGET."""

from __future__ import annotations

import functools
import os
from dataclasses import replace

from dpx.compiler.target import TARGETS, Target
from dpx.program.cuda import route
from dpx.program.tuned import changed, load_table
from dpx.runtime import SyclDevice

_UNITS_PER_CORE = 8  # an Intel GPU counts execution units, of which 8 or 16 share local memory
_MOST_ITEMS = 2**32 - 1  # Intel's GPUs count the work-items of one axis in 32 bits
_FIRST_WITH_MATRIX_UNITS = 80  # NVIDIA's Ampere


def target_for(device: SyclDevice) -> Target:
    """Return the device's Target, in the shape that DPX_TARGET names, and with its tuned table."""
    return _target(device, os.environ.get("DPX_TARGET", "").strip())


def untuned_target(device: SyclDevice) -> Target:
    """Return the Target that the device has without a table."""
    return _untuned(device, os.environ.get("DPX_TARGET", "").strip())


def _natural_name(device: SyclDevice) -> str:
    if device.backend.name == "cuda":
        return "cuda"
    if device.is_cpu:
        return "cpu"
    return "intel-gpu" if device.has_aspect_fp64 else "intel-gpu-no-fp64"


@functools.cache
def _target(device: SyclDevice, forced: str) -> Target:
    target = _untuned(device, forced)
    return changed(target, changes) if (changes := load_table(device, target)) else target


def _untuned(device: SyclDevice, forced: str) -> Target:
    natural = TARGETS[_natural_name(device)]
    # CPU shapes compute on vectors, which the CUDA dialect only loads and stores.
    choices = [name for name in TARGETS if (name, natural.dialect) != ("cpu", "cuda")]
    if forced and forced not in choices:
        raise ValueError(
            f"DPX_TARGET is {forced!r}; on {device.name} it must be unset or one of "
            f"{', '.join(choices)}"
        )
    target = TARGETS[forced] if forced else natural
    if target is natural:
        target = _sized(target, device)
    sizes = device.sub_group_sizes or [1]
    group_size = min(target.max_group_size, device.max_work_group_size)
    groups = target.max_groups
    if (target.shape, target.dialect) == ("gpu", "opencl"):
        groups = (_MOST_ITEMS // group_size, *groups[1:])
    return replace(
        target,
        dialect=natural.dialect,
        fp64=target.fp64 and device.has_aspect_fp64,
        fp16=target.fp16 and device.has_aspect_fp16,
        host_atomics=target.host_atomics and device.has_aspect_usm_atomic_host_allocations,
        max_group_size=group_size,
        max_groups=groups,
        sub_group_size=min(sizes, key=lambda size: abs(size - target.sub_group_size)),
        local_memory=min(target.local_memory, device.local_mem_size),
    )


def _sized(target: Target, device: SyclDevice) -> Target:
    """Put in the width and the core count of a device of the target's own kind."""
    units = device.max_compute_units
    if target.shape == "cpu":
        width = max(16, 4 * device.native_vector_width_float)
        return replace(target, compute_units=units, vector_bytes=width)
    if target.dialect == "opencl":
        units = max(1, units // _UNITS_PER_CORE)
        target = replace(target, narrowest_sub_group=min(device.sub_group_sizes, default=None))
    elif route.architecture(device) < _FIRST_WITH_MATRIX_UNITS:
        target = replace(target, fp64_matrix_units=False)
    return replace(target, compute_units=units)


def build_options(target: Target, device: SyclDevice) -> str:
    """Return the compiler options that give a target's floating-point behaviour."""
    if target.fast_math:
        return "-cl-fast-relaxed-math"
    return "" if device.is_cpu else "-cl-fp32-correctly-rounded-divide-sqrt"
