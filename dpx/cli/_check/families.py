"""Every family of kernels, in each of its forms, beside NumPy.

Sizes are odd, to reach the edges of tiles.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import dpx
import dpx.tensor as dpt
from dpx.cli._check import front_ends, loops
from dpx.cli._check.cases import Case, Outcome
from dpx.program.targets import target_for

CASES: dict[str, Case] = {}
_WITHOUT_FP64 = {"f8": "f4", "c16": "c8"}


def _run(function: Any, oracle: Any, inputs: Any, queue: dpx.SyclQueue) -> Outcome:
    random = np.random.default_rng(0)
    narrowed = {} if target_for(queue.sycl_device).fp64 else _WITHOUT_FP64
    hosts = [random.integers(0, 16, shape).astype(narrowed.get(t, t)) for t, *shape in inputs]
    result = function(*(dpt.asarray(host, sycl_queue=queue) for host in hosts))
    if not isinstance(result, dpt.usm_ndarray):
        raise TypeError(f"expected an array on the device, and got a {type(result).__name__}")
    return dpt.asnumpy(result), oracle(*hosts)


def _case(name: str, function: Callable[..., Any], *inputs: Any, oracle: Any = None) -> None:
    """Each input is a dtype and a shape, and gets whole numbers from 0 to 15."""
    oracle = oracle or getattr(function, "__wrapped__", function)
    CASES[name] = functools.partial(_run, function, oracle, inputs)


def _assigned(x: Any, key: Any, value: Any) -> Any:
    x[key] = value
    return x


def _updated(ufunc: np.ufunc, x: Any, index: Any, value: Any) -> Any:
    ufunc.at(x, index, value)
    return x


def _draws(x: Any) -> Any:
    """Return how often each of 16 numbers comes in a permutation, times the number."""
    order = dpt.random.default_rng(0, device=x.sycl_queue).permutation(16)
    return np.bincount(order, minlength=16) * np.sort(order)


def _in_float32(a: Any, b: Any) -> Any:
    return np.matmul(a, b, dtype=np.float32).astype(a.dtype)


_case("map vectors", lambda x: (x - 9) % 7, ("i8", 10007))
_case("map bytes", lambda a, b: a < b, ("i1", 10007), ("u1", 10007))
_case("map unaligned", lambda x: x[1:] // 3, ("i4", 10007))
_case("map strided", lambda a, b: a[::-1, :, ::2] * b, ("c16", 5, 7, 61), ("f2", 7, 1))
_case("map fused", dpx.jit(lambda a: np.sin(a) * np.exp(-a * 0.1) + 2.5 * a), ("f4", 4099))
_case("map tiles", lambda a, b: a + b.mT, ("f8", 3, 67, 131), ("i2", 3, 131, 67))
_case("reduce all", np.sum, ("f4", 300007))
_case("reduce columns", lambda x: x.sum(axis=0), ("f8", 1201, 67))
_case("reduce short rows", lambda x: x.max(axis=1), ("i1", 1003, 37))
_case("reduce rows", lambda x: x.argmin(axis=1), ("f4", 37, 1003))
_case("reduce two axes", lambda x: x.sum(axis=(0, 2)), ("c16", 23, 5, 2101))
_case("reduce variance", lambda x: x.var(axis=1), ("f4", 9, 5003))
_case("reduce and map", dpx.jit(front_ends.softmax), ("f4", 133, 2053))
_case("scan long", np.cumsum, ("i8", 100003))
_case("scan long floats", lambda x: np.cumsum(x[::-1]), ("f4", 200003))
_case("scan columns", lambda x: np.cumsum(x, axis=0), ("f4", 301, 67))
_case("scan short rows", lambda x: np.cumsum(x, axis=1), ("f8", 67, 37))
_case("sort radix", np.sort, ("f4", 50021))
_case("sort stable rows", lambda x: np.argsort(x, stable=True), ("i8", 3, 5003))
_case("sort short rows", np.sort, ("i2", 67, 13))
_case("select median", np.median, ("f4", 2**22 + 2))
_case("tally histogram", lambda x: np.histogram(x, 7, (0, 14))[0], ("f4", 50021))
_case("search", lambda a, b: np.searchsorted(np.sort(a), b), ("f4", 13), ("f4", 1003))
_case("compact nonzero", lambda x: np.stack(np.nonzero(x > 9)), ("i4", 301, 67))
_case("compact mask", lambda x: x[x > 9], ("f4", 50021))
_case("compact assign", lambda x: _assigned(x, x > 9, x[x > 9] + 1), ("f4", 5003))
_case("gather", lambda x, i: x[i - 5], ("f4", 17, 67), ("i8", 1003))
_case("scatter", _assigned, ("f4", 16), ("i4", 1003), ("f4", 1003))
for dtype in "i8", "f4":
    _case(
        f"scatter add {dtype}",
        lambda *a: _updated(np.add, *a),
        (dtype, 16),
        ("i4", 999),
        (dtype, 999),
    )
_case("scatter maximum", lambda *a: _updated(np.maximum, *a), ("i2", 99), ("i4", 999), ("i2", 999))
_case("bincount", np.bincount, ("i4", 20011))
_case("bincount wide", lambda i, w: np.bincount(i * 512, w), ("i4", 20011), ("f4", 20011))
_case("matmul large", np.matmul, ("f4", 9, 515, 35), ("f4", 35, 517))
_case("matmul transposed", lambda a, b: a.T @ b.T, ("f8", 67, 131), ("f8", 133, 67))
_case("matmul few rows", lambda a, b: a.T @ b.T, ("f4", 35, 15), ("f4", 8191, 35))
_case("matmul deep", np.matmul, ("i4", 35, 4099), ("i4", 4099, 37))
_case("matmul library", np.matmul, ("f2", 915, 653), ("f2", 653, 919), oracle=_in_float32)
_case("matmul small", np.matmul, ("c16", 67, 3, 5), ("c16", 67, 5, 3))
_case("small matrices", lambda a: np.linalg.det(a + 64 * np.eye(4, dtype="f4")), ("f4", 1003, 4, 4))

_case("random integers", _draws, ("i8", 1003), oracle=lambda x: np.arange(16))
_case("fft", lambda x: np.round(np.fft.irfft(np.fft.rfft(x))) + 1, ("f4", 9, 64))
_case("largest singular value", lambda a: np.linalg.svdvals(a)[0], ("f4", 67, 35))

_case("loop items", dpx.jit(loops.collatz), ("i4", 20011))
_case("loop rows", dpx.jit(loops.ragged_sums), ("f4", 301, 2053), ("i8", 301))
_case("loop in order", dpx.jit(loops.recurrence), ("i8", 67, 131))
_case("loop reduction", dpx.jit(loops.largest_gap), ("i4", 300007))
_case("loop steps", dpx.jit(loops.smoothed), ("i4", 515, 517))
_case("loop scatter", dpx.jit(loops.last_places), ("i4", 50021))
_case("loop compaction", dpx.jit(loops.sieve), ("i4", 50021))

_IMAGE = "f4", 67, 131
for schedule in "inlined", "local memory", "shared loop":
    _case(
        f"pipeline {schedule}",
        functools.partial(front_ends.gradients, schedule),
        _IMAGE,
        oracle=front_ends.numpy_gradients,
    )
_case("block reduce", front_ends.block_softmax, ("f4", 37, 1301), oracle=front_ends.softmax)
_case("block shared memory", front_ends.block_gram, ("f4", 29, 31), oracle=lambda x: x @ x.T)
_case("block atomics", front_ends.block_bincount, ("u1", 100003), oracle=np.bincount)
