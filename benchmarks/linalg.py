"""dpx.tensor's linalg, fft and random, beside their peers, on the default device.

    python -m benchmarks.linalg [WORD ...]

A word selects the rows that contain it. A time is the whole call: warm, result allocated,
completion awaited. It is the median of several rounds, in which dpx and its peer take turns.
A call of the device's library is compared with that library called directly: NumPy on the CPU
device, and CuPy on NVIDIA's GPUs. Everything else is compared with NumPy.
"""

import importlib
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import dpx
import dpx.tensor as dpt
from dpx.libraries import library_for

ROUNDS = 11
PATIENCE = 1000  # milliseconds, after which a row stops at three rounds
STACK = 10**5
Row = tuple[str, Callable[[], Any], Callable[[], Any]]  # a title, dpx and its peer


def checked(name: str, path: str, peer: Any, *hosts: Any) -> Row:
    """Return the row of a function such as "linalg.inv", once the results' norms agree."""
    family, function = path.split(".")
    ours, theirs = (getattr(getattr(xp, family), function) for xp in (dpt, peer))
    mine, others = ([xp.asarray(host) for host in hosts] for xp in (dpt, peer))
    got, want = (x[-1] if isinstance(x, tuple) else x for x in (ours(*mine), theirs(*others)))
    norms = float(dpt.linalg.norm(got)), float(peer.linalg.norm(want))
    np.testing.assert_allclose(*norms, rtol=1e-6)
    return name, lambda: ours(*mine), lambda: theirs(*others)


def rows(library: Any, is_wanted: Callable[[str], bool]) -> Iterator[Row]:
    """Yield the rows that are wanted. All are in float64."""
    random = np.random.default_rng(0)

    def positive(*shape: int) -> Any:
        a = random.standard_normal(shape)
        return (a @ a.mT + np.eye(shape[-1])) / shape[-1]

    for n in (2, 3, 4, 6, 8):
        for function in ("solve", "inv", "det", "cholesky"):
            if is_wanted(name := f"small {function}, 10^5 of {n} x {n}"):
                sides = [random.standard_normal((STACK, n, 1))] * (function == "solve")
                yield checked(name, f"linalg.{function}", np, positive(STACK, n, n), *sides)
    sizes = dict.fromkeys(["solve", "inv", "slogdet", "cholesky"], 2000)
    for function, n in (sizes | dict.fromkeys(["qr", "eigh", "svd", "lstsq"], 700)).items():
        if is_wanted(name := f"library {function}, {n} x {n}"):
            sides = [random.standard_normal((n, 4))] * (function in ("solve", "lstsq"))
            yield checked(name, f"linalg.{function}", library, positive(n, n), *sides)
    for function, shape in [("fft", (2**22,)), ("rfft", (4096, 4096)), ("ifft2", (2048, 2048))]:
        if is_wanted(name := f"library {function}, {' x '.join(map(str, shape))}"):
            signal = random.standard_normal(shape) + (0 if function == "rfft" else 1j)
            yield checked(name, f"fft.{function}", library, signal)

    rng = dpt.random.default_rng(0)
    if is_wanted(name := "random normals, 10^7"):
        yield name, lambda: rng.standard_normal(10**7), lambda: random.standard_normal(10**7)

    def mean(source: Any) -> Any:
        return (source.random(10**8) ** 2).mean()

    if is_wanted(name := "random Monte Carlo mean, 10^8 draws"):
        fused = dpx.jit(lambda: mean(rng))
        np.testing.assert_allclose(float(fused()), 1 / 3, rtol=1e-3)
        name += f", {fused.lower().temporary_bytes} bytes of temporaries"
        yield name, fused, lambda: mean(random)


def table(library: Any, waits: Any, words: list[str]) -> None:
    """Run the rows that have one of the words; dpx and the peer each have their wait."""
    print("| Case | dpx, ms | Peer, ms | Speed-up |\n|---|---|---|---|")
    for case, *runs in rows(library, lambda case: any(word in case for word in words)):
        times: list[list[float]] = [[], []]
        while len(times[0]) <= (ROUNDS if sum(map(sum, times)) < PATIENCE else 3):
            for run, wait, taken in zip(runs, waits, times, strict=True):
                start = time.perf_counter()
                run()
                wait()
                taken.append((time.perf_counter() - start) * 1e3)
        ours, theirs = (statistics.median(taken[1:]) for taken in times)
        print(f"| {case} | {ours:.2f} | {theirs:.2f} | {theirs / ours:.2f}x |", flush=True)


def main() -> None:
    """Print the table for the default device."""
    queue = dpx.get_device_cached_queue()
    name, words = library_for(queue.sycl_device).name, sys.argv[1:] or [""]
    print(f"{queue.sycl_device.name.strip()}, {name}\n")
    if not name.startswith("CuPy"):
        return table(np, [queue.wait, lambda: None], words)
    cupy, cupyx = map(importlib.import_module, ["cupy", "cupyx"])
    with cupyx.errstate(linalg="raise"):  # so that CuPy too reports a singular matrix
        table(cupy, [queue.wait, cupy.cuda.Device().synchronize], words)


if __name__ == "__main__":
    main()
