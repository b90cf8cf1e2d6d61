"""dpx beside CuPy and PyTorch on an NVIDIA GPU.

    python benchmarks/gpu.py [--log2-size 28] [--only NAME ...] [--json FILE]

A time is the whole call as a user makes it: warm kernel, result allocated, completion awaited. It
is the median of several rounds, in which the contenders take turns. The small operation alone is
timed as a stream of calls with one wait at the end. "floor" is a queue copy that moves as many
bytes. Every contender reads the same memory, and each result is checked against NumPy's.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cupy
import numpy as np
import torch

import dpx
import dpx.tensor as dpt
from dpx.memory import MemoryUSMDevice

ROUNDS = 15
Operation = Callable[..., Any]


@dataclass
class Case:
    """`operation(xp, *inputs)` runs in each library, unless `forms` gives that one's own form."""

    name: str
    title: str
    inputs: list[Any]
    operation: Operation
    forms: dict[str, Operation] = field(default_factory=dict)
    tolerance: float = 0.0  # relative to the largest value
    calls: int = 1
    has_floor: bool = True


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
    keys, sorts = [single[: size // 16]], {"torch": lambda x: torch.sort(x).values}
    title = "sort, float32, a 16th of the size"
    yield Case("sort", title, keys, lambda xp, x: xp.sort(x), sorts, has_floor=False)
    factors = [random.standard_normal((side // 4, side // 4), dtype="f4") for _ in range(2)]
    title = f"matmul, float32 without TF32, {side // 4}^3"
    yield Case("matmul", title, factors, lambda xp, a, b: a @ b, {}, 1e-5, has_floor=False)


def measure(case: Case, queue: dpx.SyclQueue) -> dict[str, float]:
    """Check each contender's result, and return its time in microseconds."""
    expected = np.asarray(case.operation(np, *(x.get() for x in case.inputs)))
    reference = cupy.asarray(expected)
    libraries = {"dpx": dpt, "cupy": cupy, "torch": torch}
    runs: dict[str, tuple[Operation, list[Any], Callable[[], None]]] = {}
    for name in libraries | case.forms:
        xp = libraries[name.split(".")[0]]
        run = case.forms.get(name) or _specialise(case.operation, xp)
        inputs = [xp.from_dlpack(x) for x in case.inputs]
        result = cupy.from_dlpack(run(*inputs))
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype), (case.name, name)
        error = float(abs(result - reference).max())
        assert error <= case.tolerance * float(abs(reference).max()), (case.name, name, error)
        del result
        runs[name] = run, inputs, queue.wait if xp is dpt else cupy.cuda.Stream.null.synchronize
    if case.has_floor:
        half = (sum(x.nbytes for x in case.inputs) + expected.nbytes) // 2
        blocks = [MemoryUSMDevice(half, queue=queue) for _ in range(2)]
        runs["floor"] = queue.memcpy_async, [*blocks, half], queue.wait
    times: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(ROUNDS):
        for name, (run, inputs, wait) in runs.items():
            start = time.perf_counter()
            for _ in range(case.calls):
                run(*inputs)
            wait()
            times[name].append((time.perf_counter() - start) / case.calls * 1e6)
    return {name: statistics.median(rounds) for name, rounds in times.items()}


def _specialise(operation: Operation, xp: Any) -> Operation:
    return lambda *inputs: operation(xp, *inputs)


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
    for case in cases(1 << options.log2_size):
        if options.only and case.name not in options.only:
            continue
        results[case.name] = times = measure(case, queue)
        ours = times["dpx"]
        others = (f"{name} {t:.1f} ({ours / t:.2f})" for name, t in times.items() if name != "dpx")
        print(f"| {case.title} | {ours:.1f} | {', '.join(others)} |", flush=True)
    if options.json:
        options.json.write_text(json.dumps({**report, "microseconds": results}, indent=2) + "\n")


if __name__ == "__main__":
    main()
