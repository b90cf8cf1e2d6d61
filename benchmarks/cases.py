"""The rows of the tables: what is measured, and on which inputs."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from benchmarks.operations import EXAMPLES, STREAM, example

PEERS = ("numpy", "dpnp", "numexpr", "numba", "jax", "pyopencl")
# Under its own name a peer reuses freed memory, as dpx does. With this ending it has glibc's
# default allocator, which takes new pages from the kernel for every large array.
DEFAULT = "-default"


class Case(NamedTuple):
    """One row. `references` are measured too, and are not peers."""

    name: str
    title: str
    operation: str
    inputs: Callable[[], tuple[Any, ...]]
    references: tuple[str, ...] = ()
    tolerance: float = 0.0
    calls: int = 1


def random(dtype: str, *shapes: Any) -> Callable[[], tuple[Any, ...]]:
    """Return a maker of arrays: integers of either sign, or floats from 0 to 1."""

    def make() -> tuple[Any, ...]:
        rng = np.random.default_rng(0)
        if np.dtype(dtype).kind == "f":
            return tuple(rng.random(shape, dtype) for shape in shapes)
        limit = np.iinfo(dtype).max // 2
        return tuple(rng.integers(-limit, limit, shape, dtype) for shape in shapes)

    return make


N, ODD, SQUARE = 10**7, 7_654_321, (3000, 3000)
FLOOR, BARE = ("floor",), ("bare",)

# fmt: off
OPERATIONS = [
    Case("mod", "int64 `x % 347`, 10^7", "mod", random("i8", N), FLOOR),
    Case("mod-million", "int64 `x % 347`, 10^6", "mod", random("i8", 10**6), FLOOR),
    Case("chain", "`sin(a)*exp(-b*b) + 2*a*b`, float64, 10^7", "chain", random("f8", N, N),
         FLOOR, 1e-14),
    Case("add", "`a + b`, float64, 10^7", "add", random("f8", N, N), FLOOR),
    Case("sum", "`sum`, float64, 10^7", "sum", random("f8", N), FLOOR, 1e-12),
    Case("sum-columns", "`sum(axis=0)`, float64, 3000 x 3000", "sum_columns", random("f8", SQUARE),
         FLOOR, 1e-12),
    Case("cumsum", "`cumsum`, float64, 10^7", "cumsum", random("f8", N), FLOOR, 1e-11),
    Case("transpose", "transposed copy, float64, 3000 x 3000", "transpose", random("f8", SQUARE),
         FLOOR),
    Case("sort", "`sort`, float32, 10^6", "sort", random("f4", 10**6)),
    Case("matmul", "`matmul`, float32, 1024^3", "matmul", random("f4", *[(1024, 1024)] * 2),
         tolerance=1e-5),
    Case("small", "`a + a`, 16 elements, each awaited", "double", random("f8", 16), BARE),
    Case("small-stream", f"`a + a`, 16 elements, {STREAM} to a wait", "double_stream",
         random("f8", 16), BARE, calls=STREAM),
]

VARIANTS = [
    Case("mod-int32", "int32 `x % 347`, 7,654,321", "mod", random("i4", ODD), FLOOR),
    Case("chain-float32", "the chain, float32, 7,654,321", "chain", random("f4", ODD, ODD),
         FLOOR, 1e-5),
    Case("add-strided", "`a[::2] + b[1::2]`, float32, 7,654,322", "add_strided",
         random("f4", ODD + 1, ODD + 1), FLOOR),
    Case("sum-float32", "`sum`, float32, 7,654,321", "sum", random("f4", ODD), FLOOR, 1e-4),
    Case("sum-columns-tall", "`sum(axis=0)`, float64, 300,007 x 13", "sum_columns",
         random("f8", (300_007, 13)), FLOOR, 1e-11),
    Case("transpose-odd", "transposed copy, float32, 2047 x 3001", "transpose",
         random("f4", (2047, 3001)), FLOOR),
    Case("sort-int64", "`sort`, int64, 654,321", "sort", random("i8", 654_321)),
    Case("matmul-odd", "`a @ b.T`, float64, 999 x 1001 x 777", "matmul_transposed",
         random("f8", (999, 1001), (777, 1001)), tolerance=1e-13),
    Case("matmul-vector", "matrix times vector, float32, 3001 x 2999", "matmul",
         random("f4", (3001, 2999), 2999), FLOOR, 1e-5),
    Case("matmul-normal", "`(a @ x) @ a`, float64, 5003 x 2999", "normal_product",
         random("f8", (5003, 2999), 2999), FLOOR, 1e-12),
    Case("matmul-batched", "`matmul`, float32, 70,000 of 8^3", "matmul",
         random("f4", *[(70_000, 8, 8)] * 2), FLOOR, 1e-5),
]
# fmt: on

PROGRAMS = [
    Case(name.replace("_", "-"), f"`{name}`", name, example(name)["arguments"], tolerance=tolerance)
    for name, tolerance in zip(EXAMPLES, (1e-12, 1e-5, 1e-12, 1e-10), strict=True)
]

TABLES = {"operations": OPERATIONS, "programs": PROGRAMS, "variants": VARIANTS}

STARTUP = {
    "import": "importing the array namespace",
    "array": "first array, which finds the device",
    "call": "first call, warm disk cache",
    "cold-call": "first call, empty disk cache",
}
CASTERS = {
    "queue": "a queue passed to a pybind11 function",
    "array": "an array passed to a pybind11 function",
    "by-value": "the same, by value",
}
# Modules that print their own Markdown.
MODULES = ("pipeline", "jit", "linalg", "planning")

SIZES = [10**power for power in range(2, 9)]
SWEEPS = {
    "int64 `x % 347`": lambda n: Case("", "", "mod", random("i8", n)),
    "`a + b`, float32": lambda n: Case("", "", "add", random("f4", n, n)),
    "the chain, float32": lambda n: Case("", "", "chain", random("f4", n, n), tolerance=1e-5),
}
