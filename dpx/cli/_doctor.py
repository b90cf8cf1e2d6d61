"""`python -m dpx devices` and `doctor`: what is installed, and what to install."""

from __future__ import annotations

import contextlib
import os
import platform
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import dpx
import dpx.tensor as dpt
from dpx import _capi
from dpx.libraries import library_for
from dpx.program import cache
from dpx.program.cuda import nvrtc
from dpx.program.level_zero import ocloc
from dpx.program.targets import untuned_target
from dpx.program.toolchain import find_compiler
from dpx.program.tuned import load_table, table_path
from dpx.runtime import SYCL_VERSION, intel_gpu, loader
from dpx.runtime.loader import RELEASE, loaded_library, runtime_prefix

_PCI_DEVICES = Path("/sys/bus/pci/devices")
_RENDER_NODES = Path("/dev/dri")
_SETTINGS = ("ONEAPI_", "OCL_ICD_", "DPX_", "SYCL_", "UR_", "ZE_", "LD_LIBRARY_PATH", "LD_PRELOAD")
# By PCI vendor number: the word in the device's `vendor`, and what its GPUs need.
_GPU_VENDORS = {
    "0x8086": (
        "Intel",
        "Install Intel's compute runtime: on Debian and Ubuntu, the package intel-opencl-icd; on "
        "Fedora and Arch, intel-compute-runtime. It must be newer than the GPU: docs/devices.md "
        "lists the versions.",
    ),
    "0x10de": (
        "NVIDIA",
        "It needs NVIDIA's driver and the CUDA adapter of the Unified Runtime "
        "(libur_adapter_cuda.so.0), which Intel's packages leave out. Put it beside libsycl; "
        "docs/devices.md says how to build it.",
    ),
}


def describe_device(device: dpx.SyclDevice) -> str:
    """Return a device's filter string, name, size and driver, on one line."""
    return (
        f"{device.filter_string:<18}{device.name.strip()}: {device.max_compute_units} compute "
        f"units, {device.global_mem_size / 2**30:.1f} GiB, driver {device.driver_version}"
    )


def _device_lines(found: Sequence[dpx.SyclDevice]) -> Iterator[str]:
    default = dpx.select_default_device()  # with no device, its error says what to install
    for device in found:
        yield describe_device(device) + " (default)" * (device == default)


def devices() -> int:
    """List each device with its filter string."""
    print("\n".join(_device_lines(dpx.get_devices())))
    return 0


def describe_cache() -> str:
    """Return the disk cache's folder and size."""
    info = cache.cache_info()
    return (
        f"{info.directory}: {info.entries} kernels, {info.nbytes / 2**20:.1f} MiB "
        f"of at most {info.limit / 2**20:.0f} MiB{info.problem and '; ' + info.problem}"
    )


def tuned_tables(found: Sequence[dpx.SyclDevice]) -> Iterator[str]:
    """Yield a line for each device that has a table from `tune`."""
    for device in found:
        with contextlib.suppress(ValueError):  # a bad DPX_TARGET, which the kernels report
            target = untuned_target(device)
            if (path := table_path(device, target)).exists():
                names = ", ".join(load_table(device, target)) or "damaged, and ignored"
                yield f"{device.filter_string}: {path}: {names}"


def _gpu_vendors_on_bus() -> set[str]:
    return {
        (entry / "vendor").read_text().strip()
        for entry in _PCI_DEVICES.glob("*")
        if (entry / "class").read_text().startswith("0x03")  # display controllers
    }


def _advice(found: Sequence[dpx.SyclDevice]) -> Iterator[str]:
    if selector := os.environ.get("ONEAPI_DEVICE_SELECTOR"):
        yield f"ONEAPI_DEVICE_SELECTOR={selector} hides every device that it does not match."
    elif not any(device.is_cpu for device in found):
        yield f"There is no CPU device. It comes from: pip install 'intel-opencl-rt=={RELEASE}'"
    for number in sorted(_gpu_vendors_on_bus() & _GPU_VENDORS.keys()):
        name, remedy = _GPU_VENDORS[number]
        if not any(device.is_gpu and name in device.vendor for device in found):
            yield f"This machine has an {name} GPU that SYCL does not list. {remedy}"
    for node in sorted(_RENDER_NODES.glob("renderD*")):
        if not os.access(node, os.R_OK | os.W_OK):
            yield f"You may not use {node}. Join its group (render, as a rule) and log in again."
    backends = {each.backend.name for each in found if each.is_gpu and "Intel" in each.vendor}
    if loader.level_zero_problem:
        yield loader.level_zero_problem
    elif backends == {"opencl"} and not selector:
        yield (
            "The Intel GPU is reached through OpenCL alone, which is enough. For Level Zero too, "
            "install its loader, libze1 1.17.25 or newer, and libze-intel-gpu1 if that is separate."
        )
    if "level_zero" in backends and intel_gpu.ocloc() is None:
        yield f"Level Zero devices cannot build kernels. {ocloc.INSTALL_HINT}"
    loaded = loaded_library("libsycl")
    if loaded and loaded.resolve().parent != (runtime_prefix() / "lib").resolve():
        yield (
            f"The libsycl in use is not the one in {runtime_prefix()}. Look at LD_LIBRARY_PATH and "
            "LD_PRELOAD, which oneAPI's activation scripts set."
        )


def gpu_tools() -> Iterator[str]:
    """Yield a line for each library that some GPU needs."""
    yield f"Level Zero loader: {loaded_library('libze_loader') or 'not installed'}"
    yield f"ocloc (Level Zero): {ocloc.version() if intel_gpu.ocloc() else 'not installed'}"
    try:
        yield f"NVRTC (CUDA): {nvrtc.load().version}"
    except dpx.SyclError:
        yield "NVRTC (CUDA): not installed"
    yield f"CUDA adapter: {loaded_library('libur_adapter_cuda') or 'not loaded'}"


def _try_kernel(device: dpx.SyclDevice) -> str | None:
    """Return what goes wrong with a small kernel on the device, if anything."""
    try:
        got = dpt.asnumpy(dpt.asarray([7, -7], dtype="int32", device=device) % 3).tolist()
    except dpx.SyclError as error:
        return str(error)
    return None if got == [1, 2] else f"[7, -7] % 3 gave {got}"


def settings() -> list[str]:
    """Return the environment's variables that bear on SYCL and dpx."""
    return [f"{k}={v}" for k, v in sorted(os.environ.items()) if k.startswith(_SETTINGS)]


def say(line: str) -> None:
    """Show progress on stderr, which leaves stdout for a command's result."""
    print(line, file=sys.stderr, flush=True)


def print_sections(sections: dict[str, list[str]]) -> None:
    """Print each title, with its lines beside it."""
    for title, lines in sections.items():
        print(f"{title:<10}" + f"\n{'':<10}".join(lines or ["none"]))


def doctor() -> int:
    """Describe the installation; the status is 1 unless there are devices and all run a kernel."""
    found = dpx.get_devices()
    failures = {device.filter_string: _try_kernel(device) for device in found}
    api_major, api_minor, _ = _capi.VERSION
    sections = {
        "dpx": [f"{dpx.__version__}, C API {api_major}.{api_minor}, {Path(dpx.__file__).parent}"],
        "Python": [f"{platform.python_version()}, {sys.executable}"],
        "Runtime": [f"libsycl {'.'.join(map(str, SYCL_VERSION))}, {loaded_library('libsycl')}"],
        "Drivers": [f"{each.name}: {each.version.strip()}" for each in dpx.get_platforms()],
        "Devices": list(_device_lines(found)) if found else [],
        "Kernels": [f"{name}: {failure or 'ran'}" for name, failure in failures.items()],
        "Libraries": [f"{device.filter_string}: {library_for(device).name}" for device in found],
        "GPU tools": list(gpu_tools()),
        "Compiler": [str(find_compiler() or "none; for extensions, run: python -m dpx toolchain")],
        "Cache": [describe_cache()],
        "Tuned": list(tuned_tables(found)),
        "Settings": settings(),
        "Advice": list(_advice(found)),
    }
    print_sections(sections)
    return 0 if found and not any(failures.values()) else 1
