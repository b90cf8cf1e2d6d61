"""dpx beside CuPy and PyTorch on an NVIDIA GPU.

    python -m benchmarks.gpu [--log2-size 28] [--only NAME ...] [--json FILE]

A time is the whole call as a user makes it: warm kernel, result allocated, completion awaited. It
is the median of several rounds, in which the contenders take turns. The small operation alone is
timed as a stream of calls with one wait at the end. "floor" is a queue copy that moves as many
bytes. Every contender reads the same memory, and each result is checked against NumPy's.
"""

import argparse
import functools
import json
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cupy
import numpy as np
import torch

import dpx
import dpx.tensor as dpt
from benchmarks import transfers
from dpx.memory import MemoryUSMDevice
from dpx.swizzle import IdentitySwizzle8

ROUNDS, TRANSFER_ROUNDS = 15, 5
Operation = Callable[..., Any]


@dataclass
class Case:
    """`operation(xp, *inputs)` runs in each library, unless `forms` gives its own form or None."""

    name: str
    title: str
    inputs: list[Any]
    operation: Operation
    forms: dict[str, Operation | None] = field(default_factory=dict)
    tolerance: float = 0.0  # relative to the largest value
    calls: int = 1
    has_floor: bool = True

    def expected(self) -> np.ndarray:
        """Return NumPy's result."""
        run = self.forms.get("numpy") or functools.partial(self.operation, np)
        return np.asarray(run(*(x.get() for x in self.inputs)))


def chain(xp: Any, a: Any, b: Any) -> Any:
    """A typical elementwise formula."""
    return xp.sin(a) * xp.exp(-b * b) + 2 * a * b


def cases(size: int) -> Iterator[Case]:
    """Make the cases, with random inputs on the GPU."""
    random = cupy.random.default_rng(0)
    side = 1 << (size.bit_length() - 1) // 2
    integers = random.integers(-(2**62), 2**62, size)
    yield Case("mod", "int64 x % 347", [integers], lambda xp, x: x % 347)
    a, b = random.random(size), random.random(size)
    small = [a[:16].copy()]
    yield Case(
        "small", "a + a, 16 elements", small, lambda xp, a: a + a, calls=5000, has_floor=False
    )
    yield Case("add", "a + b, float64", [a, b], lambda xp, a, b: a + b)
    fused = {
        "dpx": dpx.jit(lambda a, b: chain(dpt, a, b)),
        "cupy.fuse": cupy.fuse(kernel_name="chain")(lambda a, b: chain(cupy, a, b)),
        "torch.compile": torch.compile(lambda a, b: chain(torch, a, b)),
    }
    yield Case("chain", "`sin(a)*exp(-b*b) + 2*a*b`, float64", [a, b], chain, fused, 1e-14)
    matrix, single = a[: side * side].reshape(side, side), a.astype("f4")
    yield Case("sum", "sum, float64", [a], lambda xp, a: xp.sum(a), {}, 1e-12)
    yield Case("sum32", "sum, float32", [single], lambda xp, a: xp.sum(a), {}, 1e-5)
    for axis in (0, 1):
        along = lambda xp, m, axis=axis: xp.sum(m, axis=axis)  # noqa: E731
        yield Case(f"sum{axis}", f"sum(axis={axis}), float64, square", [matrix], along, {}, 1e-12)
    scans = {"dpx": dpt.cumulative_sum}
    yield Case("cumsum", "cumsum, float64", [a], lambda xp, a: xp.cumsum(a, 0), scans, 1e-10)
    copies = {"dpx": lambda m: dpt.asarray(m.T, order="C"), "torch": lambda m: m.T.contiguous()}
    transpose = lambda xp, m: xp.ascontiguousarray(m.T)  # noqa: E731
    yield Case("transpose", "transposed copy, float64, square", [matrix], transpose, copies)
    yield from _orderings(single[: size * 30_000_000 >> 28])
    yield from _products(random, side * 4000 >> 14)


def _orderings(keys: Any) -> Iterator[Case]:
    middle, no_torch = keys.size // 2, {"torch": None}
    stable = {
        "numpy": lambda x: np.argsort(x, stable=True),
        "torch": lambda x: torch.argsort(x, stable=True),
    }
    for name, operation, forms, tolerance in (
        ("sort", lambda xp, x: xp.sort(x), {"torch": lambda x: torch.sort(x).values}, 0),
        ("argsort", lambda xp, x: xp.argsort(x), stable, 0),
        ("median", lambda xp, x: xp.median(x), no_torch, 1e-7),
        ("partition", lambda xp, x: xp.partition(x, middle)[middle], no_torch, 0),
        ("unique", lambda xp, x: xp.unique(x), {}, 0),
        ("histogram", lambda xp, x: xp.histogram(x, 100)[0], no_torch, 1e-4),
    ):
        title = f"{name}, float32, {keys.size:,}"
        yield Case(name, title, [keys], operation, forms, tolerance, has_floor=False)


def _products(random: Any, side: int) -> Iterator[Case]:
    factors = [random.standard_normal((side, side)) for _ in range(2)]
    by_single = {"numpy": lambda a, b: (a.astype("f4") @ b.astype("f4")).astype("f2")}
    # Naming an order, here the usual one, keeps a product from the library.
    generated = {"dpx": functools.partial(dpt.matmul, swizzle=IdentitySwizzle8())}
    for name, dtype, kind, forms, tolerance in (
        ("matmul16", "f2", "float16", by_single, 2e-3),
        ("matmul", "f4", "float32 without TF32", {}, 1e-5),
        ("matmul64", "f8", "float64", {}, 1e-13),
        ("generated64", "f8", "float64, dpx without cuBLAS", generated, 1e-13),
    ):
        inputs, title = [x.astype(dtype) for x in factors], f"matmul, {side}^3, {kind}"
        yield Case(name, title, inputs, lambda xp, a, b: a @ b, forms, tolerance, has_floor=False)


def measure(case: Case, expected: np.ndarray, queue: dpx.SyclQueue) -> dict[str, float]:
    """Check each contender's result, and return its time in microseconds."""
    reference = cupy.asarray(expected)
    libraries = {"dpx": dpt, "cupy": cupy, "torch": torch}
    usual = {name: functools.partial(case.operation, xp) for name, xp in libraries.items()}
    runs = {}
    for name, run in (usual | case.forms).items():
        if run is None or name == "numpy":
            continue
        xp = libraries[name.split(".")[0]]
        inputs = [xp.from_dlpack(x) for x in case.inputs]
        result = cupy.from_dlpack(run(*inputs))
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype), (case.name, name)
        error = float(abs(result - reference).max())
        assert error <= case.tolerance * float(abs(reference).max()), (case.name, name, error)
        del result
        runs[name] = functools.partial(run, *inputs)
    if case.has_floor:
        half = (sum(x.nbytes for x in case.inputs) + expected.nbytes) // 2
        blocks = [MemoryUSMDevice(half, queue=queue) for _ in range(2)]
        runs["floor"] = functools.partial(queue.memcpy_async, *blocks, half)
    return _in_turns(runs, queue, ROUNDS, case.calls)


def _in_turns(
    runs: dict[str, Operation], queue: dpx.SyclQueue, rounds: int, calls: int = 1
) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(rounds):
        for name, run in runs.items():
            wait = queue.wait if name in ("dpx", "floor") else cupy.cuda.Stream.null.synchronize
            start = time.perf_counter()
            for _ in range(calls):
                run()
            wait()
            times[name].append((time.perf_counter() - start) / calls * 1e6)
    return {name: statistics.median(each) for name, each in times.items()}


def rows(
    size: int, queue: dpx.SyclQueue, only: list[str] | None
) -> Iterator[tuple[str, str, dict[str, float]]]:
    """Yield the name, title and times of each case, or of `only` some."""
    chosen = [case for case in cases(size) if not only or case.name in only]
    has_transfers = not only or not set(only).isdisjoint(transfers.NAMES)
    with ThreadPoolExecutor() as pool:  # all this is over before anything is timed
        extension = pool.submit(transfers.build_extension) if has_transfers else None
        results = list(pool.map(Case.expected, chosen))
    for case, expected in zip(chosen, results, strict=True):
        yield case.name, case.title, measure(case, expected, queue)
    if extension is None:
        return
    for name, title, runs, expected in transfers.cases(size // 4, queue, extension.result()):
        if not only or name in only:
            for library, run in runs.items():
                result = dpt.asnumpy(run()) if library == "dpx" else cupy.asnumpy(run())
                assert np.array_equal(result, expected), (name, library)
            yield name, title, _in_turns(runs, queue, TRANSFER_ROUNDS)


def main() -> None:
    """Run the cases and print a table."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--log2-size", type=int, default=28, help="2 to this power of elements")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="the cases to run")
    parser.add_argument("--json", type=Path, help="also write the times here")
    options = parser.parse_args()
    torch.backends.cuda.matmul.allow_tf32 = False
    queue = dpt.empty(0, device="cuda:gpu").sycl_queue
    versions = {"dpx": dpx.__version__, "cupy": cupy.__version__, "torch": torch.__version__}
    report = {"device": queue.sycl_device.name, "log2_size": options.log2_size, **versions}
    print(", ".join(f"{key} {value}" for key, value in report.items()), end="\n\n")
    print("| Case | dpx, us | Others, us (dpx's time over theirs) |\n|---|---|---|")
    results = {}
    for case, title, times in rows(1 << options.log2_size, queue, options.only):
        results[case], ours = times, times["dpx"]
        others = (f"{name} {t:.1f} ({ours / t:.2f})" for name, t in times.items() if name != "dpx")
        print(f"| {title} | {ours:.1f} | {', '.join(others)} |", flush=True)
    if options.json:
        options.json.write_text(json.dumps({**report, "microseconds": results}, indent=2) + "\n")


if __name__ == "__main__":
    main()
