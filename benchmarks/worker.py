"""One contender in a process of its own. It reads a request a line, and answers in JSON."""

import ctypes
import gc
import importlib
import json
import os
import pickle
import re
import statistics
import sys
import time
from pathlib import Path

import numpy as np

TURN = 0.04  # seconds of calls that make one sample


def check(result, expected, tolerance, fetch):
    """Raise unless a result is NumPy's, to a tolerance that is relative to the largest value."""
    if isinstance(expected, tuple):
        for got, wanted in zip(result, expected, strict=True):
            check(got, wanted, tolerance, fetch)
        return
    result = np.asarray(result if isinstance(result, np.ndarray) else fetch(result))
    if (result.shape, result.dtype) != (expected.shape, expected.dtype):
        raise AssertionError(
            f"got {result.dtype}{result.shape}, and NumPy gives {expected.dtype}{expected.shape}"
        )
    allowed = tolerance * max(expected.max(), -expected.min()) if expected.dtype.kind == "f" else 0
    pieces = (np.array_split(x.ravel(), 1 + x.size // 2**18) for x in (result, expected))
    for got, wanted in zip(*pieces, strict=True):
        if not (np.abs(got - wanted) <= allowed if allowed else got == wanted).all():
            raise AssertionError(f"the result is off by {np.abs(got - wanted).max()}")


def resident(field):
    """Return the bytes of memory that this process holds, or has held at most."""
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def settle():
    """Wait until idle threads stop spinning, so that they take nothing from the next contender."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.001:
            break


def one_turn(call, is_quick=True):
    """Return the median time of the calls in one turn."""
    if is_quick:
        call()  # wakes the threads, and fills the caches
    times, end = [], time.perf_counter() + TURN
    while (start := time.perf_counter()) < end or not times:
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


class Worker:
    """The requests are this class's methods."""

    def __init__(self, name):
        self.library = importlib.import_module(f"benchmarks.contenders.with_{name}")
        self.call = None

    def version(self):
        return self.library.VERSION

    def prepare(self, path):
        """Check one call, and return the next one's extra memory; None without such a form."""
        task = pickle.loads(Path(path).read_bytes())
        self.call = self.library.prepare(task)
        if self.call is None:
            return None
        if (result := self.call()) is not None:  # the floor has none
            check(result, task.expected, task.tolerance, getattr(self.library, "fetch", np.asarray))
        del result, task
        settle()  # some libraries free memory on another thread
        self.give_back()
        Path("/proc/self/clear_refs").write_text("5")  # resets VmHWM
        before, start = resident("VmRSS"), time.perf_counter()
        self.call()
        self.is_quick = time.perf_counter() - start < TURN
        return max(resident("VmHWM") - before, 0)

    def sample(self):
        return one_turn(self.call, self.is_quick)

    def finish(self):
        self.call = None
        self.give_back()

    def give_back(self):
        gc.collect()
        getattr(self.library, "release", lambda: None)()
        ctypes.CDLL(None).malloc_trim(0)


def main():
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what a library prints must not be taken for an answer
    worker = Worker(sys.argv[1])
    gc.freeze()
    for line in sys.stdin:
        request, *arguments = json.loads(line)
        answer = getattr(worker, request)(*arguments)
        settle()
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
