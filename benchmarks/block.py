"""The softmax and the transpose of examples/block beside Triton's, on an NVIDIA GPU.

    python benchmarks/block.py [--sweep]

A time is the whole call as a user makes it: warm kernel, result allocated, completion awaited. It
is the median of several rounds, in which the two take turns. Triton gets the fastest of several
warp counts and tile sizes. Both read the same memory, and are checked against PyTorch's result.

`--sweep` says where a gap comes from. It gives what a launch of one small row costs, and the time
of the softmax kernel alone, from launches back to back, for each layout.
"""

import argparse
import functools
import itertools
import runpy
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl

import dpx
import dpx.tensor as dpt
from dpx.block import BlockedLayout

EXAMPLES = Path(__file__).parents[1] / "examples" / "block"
ROUNDS = 25


@triton.jit
def _softmax_rows(x, out, columns, width: tl.constexpr):
    column = tl.arange(0, width)
    offsets, inside = tl.program_id(0) * columns + column, column < columns
    row = tl.load(x + offsets, inside, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(out + offsets, powers / tl.sum(powers, 0), inside)


@triton.jit
def _transpose_tiles(x, out, rows, columns, tile: tl.constexpr):
    i = tl.program_id(0) * tile + tl.arange(0, tile)[:, None]
    j = tl.program_id(1) * tile + tl.arange(0, tile)[None, :]
    inside = (i < rows) & (j < columns)
    tl.store(out + j * rows + i, tl.load(x + i * columns + j, inside), inside)


def _softmax(x: Any, warps: int) -> Any:
    (rows, columns), out = x.shape, torch.empty_like(x)
    _softmax_rows[(rows,)](x, out, columns, triton.next_power_of_2(columns), num_warps=warps)
    return out


def _transpose(x: Any, tile: int, warps: int) -> Any:
    rows, columns = x.shape
    out, grid = x.new_empty((columns, rows)), (triton.cdiv(rows, tile), triton.cdiv(columns, tile))
    _transpose_tiles[grid](x, out, rows, columns, tile, num_warps=warps)
    return out


# For each example: the shapes, what PyTorch gives, and the forms of Triton's kernel.
CASES = {
    "softmax": (
        [(65536, 1024), (16384, 4096), (8192, 8192), (65536, 781)],
        lambda x: torch.softmax(x, 1),
        [functools.partial(_softmax, warps=warps) for warps in (2, 4, 8)],
    ),
    "transpose": (
        [(8192, 8192), (8191, 8193)],
        lambda x: x.T,
        [functools.partial(_transpose, tile=t, warps=w) for t, w in [(32, 4), (64, 4), (64, 8)]],
    ),
}


def measure(ours: Any, forms: list[Any], x: Any, expected: Any) -> tuple[float, float]:
    """Check every result; return dpx's time and Triton's best, in microseconds."""
    shared = dpt.from_dlpack(x)
    runs: list[tuple[Callable[..., Any], Any, Callable[[], None]]]
    runs = [(ours, shared, shared.sycl_queue.wait)]
    runs += [(form, x, torch.cuda.synchronize) for form in forms]
    for run, argument, _ in runs:
        torch.testing.assert_close(torch.from_dlpack(run(argument)), expected, rtol=1e-5, atol=0)
    torch.cuda.synchronize()
    times: list[list[float]] = [[] for _ in runs]
    for _ in range(ROUNDS):
        for (run, argument, wait), taken in zip(runs, times, strict=True):
            start = time.perf_counter()
            run(argument)
            wait()
            taken.append((time.perf_counter() - start) * 1e6)
    first, *others = map(statistics.median, times)
    return first, min(others)


def per_launch(launch: Callable[[], Any], wait: Callable[[], None], count: int) -> float:
    """Return the median time, in microseconds, of a launch when `count` share one wait."""
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        for _ in range(count):
            launch()
        wait()
        times.append((time.perf_counter() - start) * 1e6 / count)
    return statistics.median(times)


def sweep() -> None:
    """Print the parts of the softmax's time."""
    example = runpy.run_path(str(EXAMPLES / "softmax.py"))
    small = torch.randn(1, 128, device="cuda")
    shared = dpt.from_dlpack(small)
    wait = shared.sycl_queue.wait
    for name, count in ("with a wait", 1), ("back to back", 200):
        ours = per_launch(functools.partial(example["softmax"], shared), wait, count)
        theirs = per_launch(functools.partial(_softmax, small, 1), torch.cuda.synchronize, count)
        print(f"One row of 128, {name}: dpx {ours:.1f} us, Triton {theirs:.1f} us")
    print("\n| Kernel alone, us | warps | runs of 1 | with int32 columns | runs of 4 | Triton |")
    print("|---|---|---|---|---|---|")
    for (rows, columns), warps in itertools.product(CASES["softmax"][0], (1, 2, 4, 8, 16)):
        if not 4 <= (width := triton.next_power_of_2(columns)) // (32 * warps) <= 64:
            continue
        x = torch.randn(rows, columns, device="cuda")
        torch.cuda.synchronize()
        shared, out = dpt.from_dlpack(x), dpt.empty(x.shape, dtype="float32", device=shared.device)
        kernel, times = example["softmax_rows"][rows], []
        for run, number in (1, int), (1, np.int32), (4, int):
            layout = BlockedLayout([run], [32], [warps], [0])
            launch = functools.partial(kernel, shared, out, number(columns), width, layout)
            times.append(per_launch(launch, wait, 20))
        times.append(per_launch(functools.partial(_softmax, x, warps), torch.cuda.synchronize, 20))
        print(f"| {rows} x {columns} | {warps} | {' | '.join(f'{t:.1f}' for t in times)} |")


def main() -> None:
    """Run the cases and print a table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sweep", action="store_true", help="also print the parts of the time")
    options = parser.parse_args()
    print(f"{torch.cuda.get_device_name()}, dpx {dpx.__version__}, triton {triton.__version__}\n")
    print("| Case, float32 | dpx.block, us | Triton, us | dpx's time over Triton's |")
    print("|---|---|---|---|")
    torch.manual_seed(0)
    for name, (shapes, reference, forms) in CASES.items():
        function = runpy.run_path(str(EXAMPLES / f"{name}.py"))[name]
        for rows, columns in shapes:
            x = torch.randn(rows, columns, device="cuda")
            ours, theirs = measure(function, forms, x, reference(x))
            print(
                f"| {name}, {rows} x {columns} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.2f} |"
            )
    if options.sweep:
        print()
        sweep()


if __name__ == "__main__":
    main()
