"""Finding and installing the SYCL compiler that matches the runtime.

dpx itself never needs it. Extensions with lambda kernels do, and so do kernels in SYCL C++ source.
A wheel for other machines also needs the old C and C++ libraries that manylinux asks for.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from dpx.runtime.errors import SyclError
from dpx.runtime.loader import LIBSYCL, RELEASE, runtime_prefix

_PACKAGE = "dpcpp_impl_linux-64"
_UNFINISHED = ".unfinished"
# What RHEL 8 has, which is the oldest system that Intel's runtime runs on.
_MANYLINUX = ("gxx_impl_linux-64 8.5.*", "libstdcxx-ng 8.5.*", "sysroot_linux-64 2.28.*")


def _cache() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(home, "dpx-toolchain").absolute()


def toolchain_prefix() -> Path:
    """Return where `install` puts the compiler: DPX_TOOLCHAIN, or a folder in the user's cache."""
    if chosen := os.environ.get("DPX_TOOLCHAIN"):
        return Path(chosen).expanduser().absolute()
    return _cache() / RELEASE.removesuffix(".*")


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


@contextlib.contextmanager
def _locked(prefix: Path) -> Iterator[None]:
    """Make the folder, and wait for any other process that is installing there."""
    prefix.mkdir(parents=True, exist_ok=True)
    lock = os.open(prefix, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
    finally:
        os.close(lock)


def install(report: Callable[[str], None]) -> Path:
    """Install the compiler from conda-forge unless there is one, and return its path."""
    if compiler := find_compiler():
        return compiler
    prefix = toolchain_prefix()
    with _locked(prefix):
        if not _compiler_in(prefix):
            if any(prefix.iterdir()) and not (prefix / _UNFINISHED).exists():
                raise SyclError(
                    f"{prefix} holds other files and no compiler for {LIBSYCL}. "
                    "Set DPX_TOOLCHAIN to a new or empty folder."
                )
            (prefix / _UNFINISHED).touch()
            _download(prefix, report)
            (prefix / _UNFINISHED).unlink()
    return require_compiler()


def _download(prefix: Path, report: Callable[[str], None]) -> None:
    # Leave out conda's own GCC headers, linker and sysroot. Code built with them can need a
    # newer libstdc++ than the machine has; without them the compiler uses the machine's g++.
    def wanted(name: str) -> bool:
        return name == _PACKAGE or not name.endswith("_linux-64")

    remedy = f"Try again, or set DPX_TOOLCHAIN to the prefix of a compiler for {LIBSYCL}."
    _from_conda_forge(prefix, [f"{_PACKAGE} {RELEASE}"], report, remedy, wanted)
    for link_library in ("libstdc++.so", "libgcc_s.so"):  # for the same reason
        (prefix / "lib" / link_library).unlink(missing_ok=True)
    report(f"The compiler is under Intel's licence: see {prefix / 'licensing'}")


def manylinux_variables(report: Callable[[str], None]) -> dict[str, str]:
    """Return the variables under which a build suits glibc 2.28, installing what that takes."""
    prefix, triple = _cache() / "manylinux_2_28", "x86_64-conda-linux-gnu"
    options = prefix / "icpx.cfg"  # written last, so it also marks a whole installation
    with _locked(prefix):
        if not options.exists():
            _from_conda_forge(prefix, _MANYLINUX, report, "Try again, or pass --system-libraries.")
            # Without this file, GCC gives what it links no run path into the prefix.
            for specs in prefix.glob(f"lib/gcc/{triple}/*/specs"):
                specs.unlink()
            folders = f'"--gcc-toolchain={prefix}" "--sysroot={prefix}/{triple}/sysroot"'
            options.write_text(f"--target={triple} {folders}\n")
    compilers = f"{prefix}/bin/{triple}"
    return {"CC": f"{compilers}-gcc", "CXX": f"{compilers}-g++", "ICPXCFG": str(options)}


def _from_conda_forge(
    prefix: Path,
    specs: Sequence[str],
    report: Callable[[str], None],
    remedy: str,
    wanted: Callable[[str], bool] = lambda name: True,
) -> None:
    # Both are slow to import, and are needed once on a machine.
    import asyncio

    try:
        import rattler
    except ModuleNotFoundError:
        raise SyclError(
            f"Installing {specs[0]} takes py-rattler. Run `pip install py-rattler`; or, as it has "
            "no wheel for a free-threaded Python, run this command once under an ordinary one."
        ) from None

    class Progress(rattler.InstallerReporter):
        """One line a package, for a log; a terminal gets rattler's bars."""

        def on_link_start(self, operation: int, package_name: str) -> int:
            report(f"  installing {package_name}")
            return operation

    async def solve_and_install() -> None:
        report(f"Looking up {specs[0]} on conda-forge")
        here = rattler.VirtualPackage.detect()
        solved = await rattler.solve(["conda-forge"], specs, virtual_packages=here)
        records = [record for record in solved if wanted(record.name.normalized)]
        megabytes = sum(record.size or 0 for record in records) >> 20
        report(f"Installing {len(records)} packages ({megabytes} MB to download) in {prefix}")
        progress = None if sys.stderr.isatty() else Progress()  # type: ignore[abstract]
        await rattler.install(records, prefix, reporter=progress)

    try:
        asyncio.run(solve_and_install())
    except Exception as error:  # rattler's errors have no common base
        message = f"Could not install {specs[0]} from conda-forge: {error}"
        raise SyclError(f"{message}\n{remedy}") from error
