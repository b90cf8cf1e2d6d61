"""A few timings, each beside a copy of the same array."""

import timeit
from collections.abc import Callable
from typing import Any

import numpy as np

import dpx
import dpx.tensor as dpt

_SIZE = 1 << 24  # 64 MiB of int32, which is more than most devices' caches hold


def measure(queue: dpx.SyclQueue) -> str:
    """Return two lines: the time of a copy and of a small call, and others' as ratios to a copy."""

    def seconds(function: Callable[[Any], Any], x: Any) -> float:
        def run() -> None:
            function(x)
            queue.wait()

        return min(timeit.repeat(run, number=1, repeat=5))

    x = dpt.arange(_SIZE, dtype="int32", sycl_queue=queue)
    target = dpt.empty_like(x)
    copy = seconds(lambda x: queue.memcpy_async(target, x, x.nbytes), x)
    operations: dict[str, Callable[[Any], Any]] = {
        "x + 1": lambda x: x + 1,
        "x % 347": lambda x: x % 347,
        "sum": np.sum,
        "cumsum": lambda x: np.cumsum(x, dtype="int32"),
        "to host": dpt.asnumpy,
    }
    ratios = [f"{name} {seconds(run, x) / copy:.1f}" for name, run in operations.items()]
    return (
        f"copy of {x.nbytes >> 20} MiB {1e3 * copy:.2f} ms; "
        f"small call with its wait {1e6 * seconds(operations['x + 1'], x[:1024]):.0f} us\n"
        f"in copies: {', '.join(ratios)}"
    )
