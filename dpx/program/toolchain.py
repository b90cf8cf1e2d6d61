"""Finding and installing the SYCL compiler that matches the runtime.

dpx itself never needs it. Extensions with lambda kernels do, and so do kernels in SYCL C++ source.
"""

from __future__ import annotations

import fcntl
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from dpx.runtime.errors import SyclError
from dpx.runtime.loader import LIBSYCL, RELEASE, runtime_prefix

_PACKAGE = "dpcpp_impl_linux-64"
_UNFINISHED = ".unfinished"


def toolchain_prefix() -> Path:
    """Return where `install` puts the compiler: DPX_TOOLCHAIN, or a folder in the user's cache."""
    if chosen := os.environ.get("DPX_TOOLCHAIN"):
        return Path(chosen).expanduser().absolute()
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(cache, "dpx-toolchain", RELEASE.removesuffix(".*")).absolute()


def _compiler_in(prefix: Path) -> Path | None:
    """Return the prefix's SYCL compiler, if it links the libsycl that dpx runs on."""
    if (prefix / _UNFINISHED).exists() or not (prefix / "lib" / LIBSYCL).exists():
        return None
    if (prefix / "bin/icpx").exists():
        return prefix / "bin/icpx"
    # An open-source DPC++ build. A clang++ without that tool beside it is an ordinary one.
    return prefix / "bin/clang++" if (prefix / "bin/sycl-post-link").exists() else None


def find_compiler() -> Path | None:
    """Look in the toolchain's folder and, unless the user set that, by the runtime and on PATH."""
    prefixes = [toolchain_prefix()]
    if not os.environ.get("DPX_TOOLCHAIN"):
        prefixes.append(runtime_prefix())
        if on_path := shutil.which("icpx"):
            prefixes.append(Path(on_path).resolve().parent.parent)
    return next(filter(None, map(_compiler_in, prefixes)), None)


def require_compiler() -> Path:
    """Return the compiler, or say how to get one."""
    if compiler := find_compiler():
        return compiler
    raise SyclError(
        f"There is no SYCL compiler for {LIBSYCL} in {toolchain_prefix()}. "
        "Install one with `python -m dpx toolchain`, or set DPX_TOOLCHAIN to the prefix of yours."
    )


def install(report: Callable[[str], None]) -> Path:
    """Install the compiler from conda-forge unless there is one, and return its path."""
    if compiler := find_compiler():
        return compiler
    prefix = toolchain_prefix()
    prefix.mkdir(parents=True, exist_ok=True)
    lock = os.open(prefix, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)  # another process may be installing it
        if not _compiler_in(prefix):
            if any(prefix.iterdir()) and not (prefix / _UNFINISHED).exists():
                raise SyclError(
                    f"{prefix} holds other files and no compiler for {LIBSYCL}. "
                    "Set DPX_TOOLCHAIN to a new or empty folder."
                )
            (prefix / _UNFINISHED).touch()
            _download(prefix, report)
            (prefix / _UNFINISHED).unlink()
    finally:
        os.close(lock)
    return require_compiler()


def _download(prefix: Path, report: Callable[[str], None]) -> None:
    # Both are slow to import, and are needed once on a machine.
    import asyncio

    import rattler

    class Progress(rattler.InstallerReporter):
        """One line a package, for a log; a terminal gets rattler's bars."""

        def on_link_start(self, operation: int, package_name: str) -> int:
            report(f"  installing {package_name}")
            return operation

    async def solve_and_install() -> None:
        report(f"Looking up {_PACKAGE} {RELEASE} on conda-forge")
        solved = await rattler.solve(
            ["conda-forge"],
            [f"{_PACKAGE} {RELEASE}"],
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        # Leave out conda's own GCC headers, linker and sysroot. Code built with them can need a
        # newer libstdc++ than the machine has; without them the compiler uses the machine's g++.
        records = [
            record
            for record in solved
            if record.name.normalized == _PACKAGE
            or not record.name.normalized.endswith("_linux-64")
        ]
        megabytes = sum(record.size or 0 for record in records) >> 20
        report(f"Installing {len(records)} packages ({megabytes} MB to download) in {prefix}")
        progress = None if sys.stderr.isatty() else Progress()  # type: ignore[abstract]
        await rattler.install(records, prefix, reporter=progress)

    try:
        asyncio.run(solve_and_install())
    except Exception as error:  # rattler's errors have no common base
        raise SyclError(
            f"Could not install {_PACKAGE} {RELEASE} from conda-forge: {error}\n"
            "Try again, or set DPX_TOOLCHAIN to the prefix of a compiler of your own."
        ) from error
    for link_library in ("libstdc++.so", "libgcc_s.so"):  # for the same reason
        (prefix / "lib" / link_library).unlink(missing_ok=True)
    report(f"The compiler is under Intel's licence: see {prefix / 'licensing'}")
