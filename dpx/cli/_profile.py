"""`python -m dpx profile`: run a script under `dpx.profile`."""

import argparse
import runpy
import sys
import traceback
from pathlib import Path

import dpx


def add_profile_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `profile`."""
    parser.add_argument(
        "-o", "--output", type=Path, help="the trace's file; by default SCRIPT.trace.json, here"
    )
    parser.add_argument("script", type=Path)
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="passed on to the script")


def profile(script: Path, arguments: list[str], output: Path | None) -> int:
    """Print the table on stderr and save the trace, however the script ends; return its status."""
    if not script.is_file():
        raise ValueError(f"there is no script {script}")
    output = (output or Path(f"{script.stem}.trace.json")).absolute()
    if output.exists() and output.samefile(script):
        raise ValueError(f"the trace would overwrite the script {script}")
    output.open("a").close()  # if that fails, better now than after a long run
    sys.argv = [str(script), *arguments]
    sys.path[: not sys.flags.safe_path] = [str(script.resolve().parent)]
    recorded = dpx.profile()
    try:
        with recorded:
            runpy.run_path(str(script.absolute()), run_name="__main__")
    except Exception:
        traceback.print_exc()
        return 1
    finally:
        recorded.save(output)
        print(f"\n{recorded}\nTrace for Perfetto: {output}", file=sys.stderr)
    return 0
