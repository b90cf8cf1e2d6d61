"""Where the SYCL runtime may be installed. setup.py runs this too, so it imports nothing of dpx."""

import os
import sys
from collections.abc import Iterator


def candidates() -> Iterator[str]:
    """Yield the folders that may hold the runtime's lib/ and include/, the best first."""
    if chosen := os.environ.get("DPX_SYCL_ROOT"):
        yield chosen
        return
    for entry in sys.path:
        if _has_runtime_wheel(entry or "."):
            # A wheel's data files go to the prefix above lib/pythonX.Y/site-packages, which under
            # pip's build isolation or --user is not sys.prefix. With --target they stay beside it.
            yield os.path.abspath(os.path.join(entry, "..", "..", ".."))
            yield os.path.abspath(entry)
    yield sys.prefix
    if oneapi := os.environ.get("CMPLR_ROOT"):
        yield oneapi


def _has_runtime_wheel(folder: str) -> bool:
    try:
        return any(name.startswith("intel_sycl_rt-") for name in os.listdir(folder))
    except OSError:
        return False


def find(*parts: str) -> str | None:
    """Return the first candidate that holds the file `parts`."""
    return next((top for top in candidates() if os.path.isfile(os.path.join(top, *parts))), None)
