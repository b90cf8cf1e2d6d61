"""The commands of `python -m dpx`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import dpx
from dpx.cli import _flags
from dpx.cli._demo import demo
from dpx.cli._doctor import describe_cache, devices, doctor, say
from dpx.cli._new import new
from dpx.cli._profile import add_profile_arguments, profile
from dpx.cli._wheel import add_wheel_arguments, wheel
from dpx.program import cache, toolchain

_FLAGS = {
    "--includes": (_flags.includes, "the compiler flags for dpx's and SYCL's headers"),
    "--libs": (_flags.libs, "the linker flags for libsycl and its run path"),
    "--cmakedir": (_flags.cmakedir, "the folder of dpxConfig.cmake"),
    "--compiler": (_flags.compiler, "the path of the SYCL compiler"),
}


def _toolchain_command() -> int:
    # Progress goes to stderr, so that $(python -m dpx toolchain) is the compiler.
    print(toolchain.install(say))
    return 0


def _check_command(device: str | None, only: str) -> int:
    from dpx.cli._check import check  # it loads every front end, which no other command needs

    return check(device, only)


def _tune_command(device: str | None, forget: bool) -> int:
    from dpx.cli._tune import tune

    return tune(device, forget)


def _cache_command(action: str) -> int:
    if action == "clear":
        print(f"Removed {cache.clear_cache()} kernels.")
    print(describe_cache())
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m dpx", description="SYCL for Python.")
    parser.add_argument("--version", action="version", version=dpx.__version__)
    for flag, (getter, what) in _FLAGS.items():
        parser.add_argument(
            flag, dest="getters", action="append_const", const=getter, help=f"print {what}"
        )
    commands = parser.add_subparsers(metavar="command")
    added = {}
    for name, run, what in [
        ("devices", devices, "list the devices"),
        ("doctor", doctor, "check the installation, and say what is missing"),
        ("check", _check_command, "run every kind of kernel on a device against NumPy, and report"),
        ("profile", profile, "run a script, and show where its time on devices goes"),
        ("tune", _tune_command, "find the kernel shapes that suit a device, and keep them"),
        ("demo", demo, "run array mod on the default device"),
        ("toolchain", _toolchain_command, "install the SYCL compiler, and print its path"),
        ("new", new, "write a starter project for an extension"),
        ("wheel", wheel, "build a project's manylinux wheel, with no SYCL runtime inside"),
        ("cache", _cache_command, "show or clear the cache of compiled kernels"),
    ]:
        added[name] = commands.add_parser(name, help=what, description=what)
        added[name].set_defaults(run=run)
    for name in "check", "tune":
        added[name].add_argument("device", nargs="?", help="a filter string, as in level_zero:gpu")
    added["tune"].add_argument("--forget", action="store_true", help="remove what it has kept")
    added["check"].add_argument("--only", default="", metavar="WORD", help="the cases with WORD")
    added["new"].add_argument("folder", metavar="NAME", type=Path, help="its folder and its name")
    add_profile_arguments(added["profile"])
    add_wheel_arguments(added["wheel"])
    added["cache"].add_argument("action", nargs="?", choices=["info", "clear"], default="info")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, or print the flags asked for, one a line; return the exit status."""
    parser = _parser()
    options = vars(parser.parse_args(arguments))
    getters, run = options.pop("getters"), options.pop("run", None)
    if getters and run:
        parser.error("give either a command or flags to print, not both")
    try:
        if run:
            return int(run(**options))
        print("\n".join(getter() for getter in getters) if getters else parser.format_help())
    except (dpx.SyclError, OSError, ValueError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0
