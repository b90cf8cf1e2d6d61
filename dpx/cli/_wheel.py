"""`python -m dpx wheel`: builds a project's manylinux wheel, with no SYCL runtime inside."""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from dpx.cli._doctor import say
from dpx.program.toolchain import manylinux_variables

# These come with the runtime, and dpx loads them. A process can use only one copy of libsycl: with
# a second, which auditwheel would add, every kernel fails.
_RUNTIME_LIBRARIES = ("sycl", "ur_loader", "OpenCL", "svml", "imf", "intlc", "irng")
_TOOLS = ("auditwheel>=6.2", "patchelf", "pip>=25")  # an older pip may not know the Python


def add_wheel_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the arguments of `wheel`."""
    add = parser.add_argument
    add("project", nargs="?", type=Path, default=Path(), help="its folder (default: this one)")
    add("--out", type=Path, metavar="FOLDER", help="where to put the wheel (default: its dist/)")
    add("--python", default=sys.executable, help="the interpreter to build for, which needs no dpx")
    add(
        "--exclude",
        action="append",
        default=[],
        metavar="LIBRARY",
        help="leave out a library that a dependency brings, as in 'libmkl_*'",
    )
    add(
        "--system-libraries",
        action="store_true",
        help="build on this machine's glibc and libstdc++: newer C++, for fewer machines",
    )


def _run(step: str, *command: object, **variables: str) -> None:
    """Its output goes to stderr, which leaves stdout for the wheel's path."""
    if subprocess.run(list(map(str, command)), env=os.environ | variables, stdout=2).returncode:
        raise OSError(f"could not {step}; the output above says why")


def wheel(
    project: Path, out: Path | None, python: str, exclude: list[str], system_libraries: bool
) -> int:
    """Build the wheel, and print its path."""
    if not (project / "pyproject.toml").is_file():
        raise ValueError(f"{project.absolute()} has no pyproject.toml; name a project's folder")
    if not (interpreter := shutil.which(python)):
        raise ValueError(f"there is no Python at {python}")
    out = out or project / "dist"
    out.mkdir(parents=True, exist_ok=True)
    compilers = {} if system_libraries else manylinux_variables(say)
    with tempfile.TemporaryDirectory(prefix="dpx-wheel-") as folder:
        tools, built, repaired = (Path(folder, name) for name in ("tools", "built", "repaired"))
        pip = [tools / "bin/python", "-m", "pip"]
        _run("make an environment for auditwheel", sys.executable, "-m", "venv", tools)
        _run("install auditwheel", *pip, "install", "--quiet", *_TOOLS)
        _run(
            f"build {project}",
            *[*pip, "--python", interpreter, "wheel", "--no-deps", "--wheel-dir", built],
            *[f"--config-settings=cmake.define.DPX_PYTHON={sys.executable}", project.absolute()],
            **compilers,
        )
        left_out = [*(f"lib{name}.so*" for name in _RUNTIME_LIBRARIES), *exclude]
        _run(
            "make it a manylinux wheel",
            *[tools / "bin/auditwheel", "repair", *built.iterdir(), "--wheel-dir", repaired],
            *[f"--exclude={pattern}" for pattern in left_out],
            PATH=os.pathsep.join([str(tools / "bin"), *os.get_exec_path()]),
        )
        (result,) = repaired.iterdir()
        print(shutil.move(result, out / result.name))
    return 0
