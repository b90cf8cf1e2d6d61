"""Loads libsycl and readies its backends, with no run path and no activation script."""

import contextlib
import ctypes
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from dpx.runtime import _prefix
from dpx.runtime._built import LIBSYCL, RELEASE

# The wheel's libOpenCL needs these and has no run path of its own.
_INTEL_LIBRARIES = ("libintlc.so.5", "libimf.so", "libsvml.so", "libirng.so")
_SYSTEM_VENDORS = "/etc/OpenCL/vendors"
_PATH_MAX = 4096
# SYCL's adapters call older Level Zero loaders with the wrong arguments, or for what they lack.
_OLDEST_LEVEL_ZERO = (1, 17, 25)

opencl: ctypes.CDLL | None = None
opencl_was_loaded = False
level_zero: ctypes.CDLL | None = None
level_zero_problem = ""  # why Level Zero is switched off, and the remedy


def loaded_library(name: str) -> Path | None:
    """Return the file from which a library, such as "libsycl", was loaded into this process."""
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        for line in maps:
            if f"/{name}.so" in line:
                return Path(line.split(maxsplit=5)[5].rstrip("\n"))
    return None


def runtime_prefix() -> Path:
    """Return the folder whose lib/ holds libsycl, and whose include/ holds SYCL's headers."""
    if prefix := _prefix.find("lib", LIBSYCL):
        return Path(prefix)
    return (loaded_library("libsycl") or Path(LIBSYCL)).parent.parent


def cpu_runtime() -> Path | None:
    """Return the OpenCL CPU runtime that was installed beside the SYCL runtime."""
    prefix = _prefix.find("lib", "libintelocl.so")
    return Path(prefix, "lib", "libintelocl.so") if prefix else None


def _already_loaded(soname: str) -> ctypes.CDLL | None:
    with contextlib.suppress(OSError):
        return ctypes.CDLL(soname, os.RTLD_NOLOAD)
    return None


def _open(soname: str, prefix: str | None) -> ctypes.CDLL:
    """Prefer the copy in the process, then the prefix's, then the system's."""
    path = os.path.join(prefix or "", "lib", soname)
    return _already_loaded(soname) or ctypes.CDLL(
        path if prefix and os.path.exists(path) else soname
    )


def _listed_drivers() -> list[str]:
    """The OpenCL drivers that the user or the system lists."""
    setting = os.environ.get("OCL_ICD_VENDORS")
    vendors = Path(setting or os.environ.get("OPENCL_VENDOR_PATH") or _SYSTEM_VENDORS)
    if setting and vendors.suffix == ".icd":
        files = [vendors if vendors.exists() else Path(_SYSTEM_VENDORS, vendors)]
    elif setting and ".so" in vendors.name and not vendors.is_dir():
        return [setting]
    else:
        files = sorted(vendors.glob("*.icd"))
    drivers = []
    for file in files:
        with contextlib.suppress(OSError):
            drivers.append(os.fsdecode(file.read_bytes().strip()))
    return drivers


def _is_usable_cpu_runtime(driver: str) -> bool:
    if not os.path.basename(driver).startswith("libintelocl.so"):
        return False
    try:
        ctypes.CDLL(driver)
    except OSError:
        return False
    return True


@contextlib.contextmanager
def temporarily_set(name: str, value: str) -> Iterator[None]:
    """Give an environment variable a value until the block ends."""
    before = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        if before is None:
            del os.environ[name]
        else:
            os.environ[name] = before


@contextlib.contextmanager
def in_a_named_folder() -> Iterator[None]:
    """SYCL's loader crashes as it starts, if it cannot get the working directory's path."""
    try:
        is_named = len(os.getcwdb()) < _PATH_MAX
    except OSError:
        is_named = False
    if is_named:
        yield
        return
    here = os.open(".", os.O_PATH)
    try:
        os.chdir("/")
        yield
    finally:
        os.fchdir(here)
        os.close(here)


def _list_cpu_runtime(loader: ctypes.CDLL) -> None:
    """Make OpenCL's first query, which fixes its drivers, with the CPU runtime among them.

    The .icd file in the runtime's wheel names a path that does not exist, so it is of no use.
    """
    ours = cpu_runtime()
    if ours is None:
        return
    drivers = _listed_drivers()
    named = [name for name in os.environ.get("OCL_ICD_FILENAMES", "").split(":") if name]
    if not any(map(_is_usable_cpu_runtime, drivers + named)):
        drivers.append(str(ours))
    with contextlib.ExitStack() as stack:
        try:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="dpx-icd-"))
            for number, driver in enumerate(drivers):
                Path(folder, f"{number:03}.icd").write_bytes(os.fsencode(driver) + b"\n")
            stack.enter_context(temporarily_set("OCL_ICD_VENDORS", folder))
        except OSError:
            # Nowhere to write. The wheel's loader reads this variable too; Debian's does not.
            stack.enter_context(temporarily_set("OCL_ICD_FILENAMES", ":".join(named + drivers)))
        loader.clGetPlatformIDs(0, None, ctypes.byref(ctypes.c_uint()))


def _is_fit(loader: ctypes.CDLL, file: Path) -> bool:
    """A loader tells its version only once it has started a driver, so its file's name is read."""
    if hasattr(loader, "zeInitDrivers"):  # since 1.18
        return True
    version = re.search(r"\.so\.(\d+)\.(\d+)\.(\d+)", file.name)
    return version is not None and tuple(map(int, version.groups())) >= _OLDEST_LEVEL_ZERO


def _open_level_zero(prefix: str | None) -> None:
    """Keep SYCL from a loader that would crash it, or lose it every device."""
    global level_zero, level_zero_problem
    try:
        found = _open("libze_loader.so.1", prefix)
    except OSError:
        return
    file = loaded_library("libze_loader") or Path(found._name)
    if _is_fit(found, file):
        level_zero = found
        return
    level_zero_problem = (
        f"Level Zero is switched off, since its loader, {file}, is older than the "
        f"{'.'.join(map(str, _OLDEST_LEVEL_ZERO))} that SYCL needs. Intel GPUs are still reached "
        "through OpenCL. For Level Zero, install a newer libze1 (Debian 13's, or that of Intel's "
        "own packages), or put the lib folder of conda-forge's level-zero on LD_LIBRARY_PATH."
    )
    # This call picks the adapters, once for the process. SYCL applies the user's selector later.
    with temporarily_set("ONEAPI_DEVICE_SELECTOR", "!level_zero:*"), in_a_named_folder():
        _open("libur_loader.so.0", prefix).urLoaderInit(0, None)


def load() -> None:
    """Load the runtime's libraries, so that dpx's modules and any extension find them by name."""
    global opencl, opencl_was_loaded
    prefix = _prefix.find("lib", LIBSYCL)
    opencl_was_loaded = _already_loaded("libOpenCL.so.1") is not None
    for soname in _INTEL_LIBRARIES:
        with contextlib.suppress(OSError):
            _open(soname, prefix)
    with contextlib.suppress(OSError):
        opencl = _open("libOpenCL.so.1", prefix)
    try:
        _open(LIBSYCL, prefix)
    except OSError as error:
        raise ImportError(
            f"dpx needs {LIBSYCL}, which did not load ({error}). If the environment has moved to "
            "another runtime, install dpx again, and it will follow. Otherwise run "
            f"`pip install 'intel-sycl-rt=={RELEASE}'`, or set DPX_SYCL_ROOT to the folder whose "
            f"lib/ holds it. Looked in: {', '.join(_prefix.candidates())}"
        ) from None
    if opencl is not None:
        _list_cpu_runtime(opencl)
    _open_level_zero(prefix)
