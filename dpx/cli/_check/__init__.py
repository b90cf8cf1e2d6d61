"""`python -m dpx check`: run everything once on a device, and report.

The cases run in a child process, so that a crash or a hang costs one case and not the report.
"""

import contextlib
import multiprocessing
import platform
import signal
import sys
import time
from collections.abc import Generator, Sequence
from multiprocessing.connection import Connection

import numpy as np

import dpx
from dpx.cli import _doctor
from dpx.cli._check import families, ordering, timings
from dpx.cli._check.cases import difference
from dpx.program.targets import target_for
from dpx.runtime import SYCL_VERSION

CASES = families.CASES | ordering.CASES
_TIMINGS = "timings"
_PATIENCE = 180  # seconds for one case; the slowest compiles for about 10
_FAILURES_SHOWN = 12


def _run(name: str, device: str) -> tuple[bool, str]:
    """Return whether a case passed, and what it has to say."""
    try:
        queue = dpx.get_device_cached_queue(device)
        if name == _TIMINGS:
            return True, timings.measure(queue)
        wrong = difference(*CASES[name](queue))
    except Exception as error:
        return False, f"{type(error).__name__}: {error}"
    return not wrong, wrong


def _serve(names: Sequence[str], device: str, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends this process
    for name in names:
        pipe.send(_run(name, device))


def _results(names: Sequence[str], device: str) -> Generator[tuple[bool, str], None, None]:
    """Yield each case's result. After one that ends its process, another process goes on."""
    done, context = 0, multiprocessing.get_context("spawn")
    while done < len(names):
        ours, theirs = context.Pipe(duplex=False)
        child = context.Process(target=_serve, args=(names[done:], device, theirs))
        child.start()
        theirs.close()
        try:
            while done < len(names):
                done += 1
                if not ours.poll(_PATIENCE):
                    raise TimeoutError
                yield ours.recv()
        except TimeoutError:
            yield False, f"no answer in {_PATIENCE} s"
        except EOFError:
            child.join()
            status = child.exitcode or 0
            yield False, f"crash: {signal.strsignal(-status) if status < 0 else f'status {status}'}"
        finally:
            child.kill()
            ours.close()


def _surroundings(device: dpx.SyclDevice) -> dict[str, list[str]]:
    system = platform.release()
    with contextlib.suppress(OSError):
        system += f", {platform.freedesktop_os_release()['PRETTY_NAME']}"
    model = (
        f", PCI {device._intel_device_id:#06x}" if device.is_gpu and device._intel_device_id else ""
    )
    return {
        "dpx": [
            f"{dpx.__version__}, libsycl {'.'.join(map(str, SYCL_VERSION))}, "
            f"Python {platform.python_version()}, NumPy {np.__version__}"
        ],
        "System": [f"Linux {system}"],
        "Device": [
            _doctor.describe_device(device),
            f"{device.sycl_platform.name}; target {target_for(device).name}{model}",
        ],
        "GPU tools": [
            line for line in _doctor.gpu_tools() if device.is_gpu and ": not " not in line
        ],
        "Tuned": list(_doctor.tuned_tables([device])),
        "Settings": _doctor.settings(),
    }


def check(device: str | None, only: str) -> int:
    """Show progress on stderr and print a report; the status is 1 if any case fails."""
    chosen, start = dpx.SyclDevice(device), time.monotonic()
    names = [name for name in [*CASES, _TIMINGS] if only in name]
    if not names:
        raise ValueError(f"no case has {only!r} in its name; they are {', '.join(CASES)}, timings")
    sections, failures = _surroundings(chosen), []
    with contextlib.closing(_results(names, chosen.filter_string)) as results:
        for number, name in enumerate(names, 1):
            print(f"[{number:2}/{len(names)}] {name:<34}", end="", file=sys.stderr, flush=True)
            passed, remark = next(results)
            print("ok" if passed else f"FAILED: {remark}", file=sys.stderr)
            if not passed:
                failures.append(f"{name}: {' '.join(remark.split())[:200]}")
            elif remark:
                sections["Timings"] = remark.splitlines()
    more = len(failures) - _FAILURES_SHOWN
    sections["Failures"] = failures[:_FAILURES_SHOWN] + [f"and {more} more"] * (more > 0)
    sections["Result"] = [
        f"{len(names) - len(failures)} passed, {len(failures)} failed, "
        f"in {time.monotonic() - start:.0f} s"
    ]
    print(file=sys.stderr)
    _doctor.print_sections({title: lines for title, lines in sections.items() if lines})
    return int(bool(failures))
