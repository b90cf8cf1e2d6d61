"""Checks and times one port of one program, in a process of its own.

It prints each finding as a line of JSON at once, so that a time limit loses only what came later.
"""

import functools
import json
import os
import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.npbench import suite

PATIENCE = 0.4  # seconds of warm calls, after which no more are started
MOST_CALLS = 200


class NumPy:
    """A library: how it takes a function, and how arrays go to it and come back."""

    port = None  # the port that it runs, if that is not the one named
    version = np.__version__

    def __init__(self, device):
        self.device = device

    def wrap(self, function):
        return function

    def put(self, array):
        return np.array(array)

    def fetch(self, value):
        return np.asarray(value)

    def wait(self, values):
        pass


class Numba(NumPy):
    def __init__(self, device):
        import numba

        jit, self.version = numba.jit, numba.__version__
        numba.jit = lambda *args, **options: jit(*args, cache=options.get("nopython"), **options)
        numba.get_num_threads()  # starts the threads, which cached parallel code expects


class CuPy(NumPy):
    def __init__(self, device):
        import cupy

        self.put, self.fetch, self.version = cupy.array, cupy.asnumpy, cupy.__version__
        self.wait = lambda values: cupy.cuda.Device().synchronize()


class Jax(NumPy):
    def __init__(self, device):
        import jax

        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_default_matmul_precision", "highest")  # float32, not TF32
        self.put, self.wait, self.version = jax.numpy.array, jax.block_until_ready, jax.__version__


class Dpx(NumPy):
    """On the CPU device it is given NumPy's arrays, and elsewhere arrays on the device."""

    port = "numpy"

    def __init__(self, device):
        import dpx
        import dpx.tensor as dpt

        self.version, self.wrap = dpx.__version__, functools.partial(dpx.jit, device=device)
        if not dpx.SyclDevice(device).is_cpu:
            queue = dpt.empty(0, device=device).sycl_queue
            self.put = functools.partial(dpt.asarray, device=device)
            self.wait = lambda values: queue.wait()


LIBRARIES = {"numpy": NumPy, "numba": Numba, "cupy": CuPy, "jax": Jax, "dpx": Dpx}


def fault(got: np.ndarray, wanted: np.ndarray, info: dict[str, Any]) -> str | None:
    """Say how a value differs from NumPy's by more than NPBench allows. Integers must be equal,
    unless the program has a tolerance of its own."""
    if got.shape != wanted.shape:
        return f"has the shape {got.shape}, not {wanted.shape}"
    if np.array_equal(got, wanted):
        return None
    is_inexact = wanted.dtype.kind in "fc"
    tolerances = info.get("rtol", 1e-5), info.get("atol", 1e-8)
    if is_inexact and np.allclose(got, wanted, *tolerances, equal_nan=True):
        return None
    with np.errstate(all="ignore"):
        error = np.linalg.norm(got * 1.0 - wanted) / np.linalg.norm(wanted * 1.0)
    return None if error < info.get("norm_error", 1e-5 * is_inexact) else f"is off by {error:.2g}"


class Trial:
    """One port, with its arguments. Those that a call changes are made anew for the next."""

    def __init__(self, program: suite.Program, port: str, library: NumPy, folder: Path) -> None:
        self.info, self.library, self.folder = program.info, library, folder
        self.function = library.wrap(program.function(library.port or port))
        self.inputs = suite.load(folder / "inputs")
        self.arrays = [name for name, x in self.inputs.items() if isinstance(x, np.ndarray)]
        self.arguments, self.changed = dict(self.inputs), self.arrays
        self.results: dict[str, Any] = {}
        self.program, self.chaotic = program, set[str]()

    def renewed(self) -> list[Any]:
        self.results = {}
        for name in self.changed:
            self.arguments[name] = None  # so that its memory is reused
            self.arguments[name] = self.library.put(self.inputs[name])
        self.library.wait(self.arguments)
        return list(self.arguments.values())

    def call(self) -> float:
        arguments = self.renewed()
        start = time.perf_counter()
        result = self.function(*arguments)
        self.library.wait(result)
        seconds = time.perf_counter() - start
        results = result if isinstance(result, tuple | list) else [result] * (result is not None)
        self.results = {f"result {k}": value for k, value in enumerate(results)}
        return seconds

    def outcome(self) -> dict[str, np.ndarray]:
        """Return the last call's results, and the arguments that it changed."""
        fetch = self.library.fetch
        after = {name: fetch(self.arguments[name]) for name in self.arrays}
        self.changed = [name for name, x in after.items() if not _same(x, self.inputs[name])]
        return {name: fetch(x) for name, x in self.results.items()} | {
            name: after[name] for name in self.changed
        }

    def faults(self) -> Iterator[str]:
        """Check the last call. The first of NumPy's calls says what is right."""
        got, path = self.outcome(), self.folder / "expected"
        if not suite.is_saved(path):
            suite.save(got, path)
        expected = suite.load(path)
        if not isinstance(self.library, Dpx):
            # A port may return what NumPy changes in place, and need not change its scratch.
            for name, wanted in expected.items():
                matters = name not in self.arrays or name in self.info["output_args"]
                if matters and all(fault(x, wanted, self.info) for x in got.values()):
                    yield f"nothing matches {name}"
            return
        for name in {**expected, **got}:
            value, wanted = (side.get(name, self.inputs.get(name)) for side in (got, expected))
            if value is None or wanted is None:
                yield f"{name} is {'missing' if value is None else 'one too many'}"
            elif value.dtype != wanted.dtype:
                yield f"{name} is {value.dtype}, not {wanted.dtype}"
            elif text := fault(value, wanted, self.info):
                if self.is_chaotic(name):
                    self.chaotic.add(name)
                else:
                    yield f"{name} {text}"

    def is_chaotic(self, name: str) -> bool:
        """Tell whether NumPy fails that check against itself, once its floats move by one bit."""
        plain, nudged = (Trial(self.program, "numpy", NumPy(None), self.folder) for _ in range(2))
        for key in nudged.arrays:
            if (x := nudged.inputs[key]).dtype.kind == "f":
                nudged.inputs[key] = np.where(x == 0, x, np.nextafter(x, np.inf))
        plain.call(), nudged.call()
        wanted, got = (trial.outcome().get(name) for trial in (plain, nudged))
        return wanted is not None and got is not None and fault(got, wanted, self.info) is not None


def _same(a: np.ndarray, b: np.ndarray) -> bool:
    return np.array_equal(a, b) or np.array_equal(a, b, equal_nan=True)  # the second is slow


def findings(program: suite.Program, port: str, size: str, device: str, folder: Path) -> Iterator:
    if not suite.is_saved(folder / "inputs"):
        suite.save(program.arguments(size), folder / "inputs")
    library = LIBRARIES[port.split("_")[0]](device)
    trial = Trial(program, port, library, folder)
    yield {"first": trial.call(), "version": library.version}
    if faults := list(trial.faults()):
        yield {"error": f"wrong: {'; '.join(faults)}"}
    times, end = [], time.perf_counter() + PATIENCE
    while not times or (time.perf_counter() < end and len(times) < MOST_CALLS):
        times.append(trial.call())
    if port == "dpx" and not faults and (faults := list(trial.faults())):
        yield {"error": f"wrong when warm: {'; '.join(faults)}"}
    yield {"seconds": min(times), "chaotic": sorted(trial.chaotic)}
    if port == "dpx":
        yield {"explain": trial.function.explain(*trial.renewed())}


def main(checkout: str, name: str, port: str, size: str, device: str, folder: str) -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what a program prints must not be taken for an answer
    warnings.simplefilter("ignore")
    for finding in findings(suite.Program(Path(checkout), name), port, size, device, Path(folder)):
        print(json.dumps(finding), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
