"""`python -m dpx demo`: array mod on the default device, checked against NumPy."""

from __future__ import annotations

import timeit
from collections.abc import Callable

import numpy as np

import dpx.tensor as dpt

_SIZE, _MOD = 10**6, 347


def _milliseconds(run: Callable[[], object]) -> float:
    return 1e3 * min(timeit.repeat(run, number=1, repeat=7))


def demo() -> int:
    """Print both times; the status is 1 if the results differ."""
    host = np.random.default_rng().integers(-(2**62), 2**62, _SIZE)
    x = dpt.asarray(host)
    agree = np.array_equal(dpt.asnumpy(x % _MOD), host % _MOD)
    print(f"Device: {x.sycl_queue.sycl_device.name}")
    print(f"{_SIZE:,} random integers mod {_MOD}, best of 7:")
    print(f"  NumPy {_milliseconds(lambda: host % _MOD):8.2f} ms")
    print(f"  dpx   {_milliseconds(lambda: (x % _MOD).sycl_queue.wait()):8.2f} ms")
    print("The results agree." if agree else "The results DIFFER.")
    return 0 if agree else 1
