"""What a build needs to know to compile an extension against this dpx."""

from __future__ import annotations

import shlex
from pathlib import Path

import dpx
from dpx.program.toolchain import find_compiler, require_compiler
from dpx.runtime.loader import LIBSYCL, RELEASE, runtime_prefix


def includes() -> str:
    """Return the compiler flags for dpx's and SYCL's headers."""
    flags = [f"-I{dpx.get_include()}", "-DSYCL_DISABLE_FSYCL_SYCLHPP_WARNING"]
    if runtime_prefix() != Path("/usr"):  # naming /usr/include again breaks libstdc++'s headers
        flags.append(f"-isystem{runtime_prefix() / 'include'}")
    return shlex.join(flags)


def libs() -> str:
    """Return the linker flags for libsycl and its run path."""
    folder = runtime_prefix() / "lib"
    return shlex.join([f"-L{folder}", f"-Wl,-rpath,{folder}", "-lsycl"])


def cmakedir() -> str:
    """Return the folder of dpxConfig.cmake."""
    return str(Path(dpx.__file__).parent / "cmake")


def compiler() -> str:
    """Return the path of the SYCL compiler."""
    return str(require_compiler())


def runtime_requirement() -> str:
    """Return the runtimes that an extension built here runs on, as pip writes it."""
    return f"intel-sycl-rt>={RELEASE.removesuffix('.*')},<{int(RELEASE[:4]) + 1}"


def cmake_settings() -> str:
    """Return the CMake list that dpxConfig.cmake reads."""
    paths = f"{dpx.get_include()};{runtime_prefix()};{find_compiler() or 'NOTFOUND'}"
    return f"{paths};{LIBSYCL.rpartition('.')[2]};{runtime_requirement()}"
