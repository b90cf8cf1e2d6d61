"""For each family of kernels, the cases that are timed and the values that are tried.

Every value must give right results in any combination with the others, for all dtypes and shapes:
the tuner checks only its own cases.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from dpx.compiler.target import TARGETS, Target
from dpx.compiler.tuning import MatmulTile


class Workload(NamedTuple):
    """A function of NumPy or dpx.tensor and of arrays, each given as its contents and shape."""

    name: str
    function: Callable[..., Any]
    inputs: Sequence[tuple[Any, ...]]


class Knob(NamedTuple):
    """The values to try for a setting, or for one `item` of a setting that is a tuple."""

    name: str
    values: Sequence[Any]
    item: int | None = None


def _summed_at(xp: Any, index: Any, values: Any) -> Any:
    totals = xp.zeros((PLACES, *values.shape[1:]), dtype=values.dtype)
    xp.add.at(totals, index, values)
    return totals


PLACES = 1000  # an "index" is below this


def workloads(n: int, target: Target) -> dict[str, list[Workload]]:
    """Return each family's cases, on arrays of up to `n` elements.

    No extent is a power of two, so that edges are checked. Smaller cases keep a value that suits
    only the largest arrays from winning.
    """
    long, medium, side = n - 77, n // 32 - 5, math.isqrt(n) // 8 * 8 - 3
    square, product = (side, side), round(n ** (2 / 3) / 208) * 8
    families: dict[str, list[Workload]] = {}

    def case(family: str, name: str, function: Callable[..., Any], *inputs: Any) -> None:
        if target.fp64 or all(kind != "f8" for kind, *_ in inputs):
            families.setdefault(family, []).append(Workload(name, function, inputs))

    case("elementwise", "x + x", lambda xp, x: x + x, ("f4", long))
    case("elementwise", "x + x, medium", lambda xp, x: x + x, ("f4", medium))
    case("elementwise", "strided", lambda xp, x: x[:, 1:] * x[:, :-1], ("f4", *square))
    case("elementwise", "transposed", lambda xp, x: x + x.T, ("f4", *square))
    case("reductions", "sum", lambda xp, x: xp.sum(x), ("f4", long))
    case("reductions", "sum, medium", lambda xp, x: xp.sum(x), ("f4", medium))
    case("reductions", "sums of columns", lambda xp, x: xp.sum(x, axis=0), ("f4", *square))
    for width in 50, 700, side:
        rows = "f4", long // width, width
        case("reductions", f"sums of rows of {width}", lambda xp, x: xp.sum(x, axis=1), rows)
    case(
        "reductions",
        "rows less their sums",
        lambda xp, x: x - xp.sum(x, axis=1, keepdims=True),
        ("f4", *square),
    )
    case("scans", "cumsum", lambda xp, x: xp.cumsum(x), ("f4", long))
    case("scans", "cumsum of int64, medium", lambda xp, x: xp.cumsum(x), ("i4", medium))
    case("scans", "cumsum of rows", lambda xp, x: xp.cumsum(x, axis=1), ("f4", *square))
    case("scans", "cumsum of columns", lambda xp, x: xp.cumsum(x, axis=0), ("f4", *square))
    case("sorting", "sort", lambda xp, x: xp.sort(x), ("keys", long // 4))
    case("sorting", "argsort", lambda xp, x: xp.argsort(x, stable=True), ("keys", long // 8))
    case("sorting", "sort of rows", lambda xp, x: xp.sort(x), ("keys", long // 800, 100))
    case("sorting", "median", lambda xp, x: xp.median(x), ("keys", long // 4))
    case("indexing", "x[x > 0]", lambda xp, x: x[x > 0], ("f4", long))
    case("indexing", "x[x > 0], medium", lambda xp, x: x[x > 0], ("f4", medium))
    case("indexing", "add.at", _summed_at, ("index", long // 4), ("i4", long // 4))
    case("indexing", "add.at of rows", _summed_at, ("index", n // 1200), ("f4", n // 1200, 300))
    for name, kind, (m, k, columns) in [
        ("matmul", "f4", [product] * 3),
        ("matmul, medium", "f4", [product // 4 + more for more in (1, 3, 5)]),
        ("matmul of few rows", "f4", [30, product, product]),
        ("matmul of float64", "f8", [product // 16 * 8] * 3),
    ]:
        case("matmul", name, lambda xp, a, b: a @ b, (kind, m, k), (kind, k, columns))
    return families


def _tile_sets(item: int) -> list[tuple[MatmulTile, ...]]:
    """The tiles of each kind of GPU, and the smaller ones of each behind another large tile."""
    known = [TARGETS[name].tuning.matmul_gpu_tiles[item] for name in ("intel-gpu", "cuda")]
    # At a greater depth, 16-byte elements would not fit in local memory.
    large = [
        MatmulTile(128, 128, 8, 8, 8, 8, 1, 1.0),
        MatmulTile(128, 64, 8, 8, 4, 8, 2, 0.9),
        MatmulTile(64, 64, 8, 8, 8, 8, 4, 0.9),
    ]
    return [*known, *((tile, *known[0]) for tile in large)]


def knobs(target: Target, compute_units: int) -> dict[str, list[Knob]]:
    """Return what to try for each family, in order. "all" is timed on every family's cases."""
    if target.shape == "cpu":
        return {
            "elementwise": [
                Knob("cpu_group_size", [1024, 2048, 4096, 8192]),
                Knob("map_cpu_patch", [(64, 512), (128, 512), (256, 512), (512, 512)]),
            ],
            "reductions": [
                Knob("cpu_task", [8192, 32768, 131072]),
                Knob("reduce_unroll", [2, 4, 8]),
                Knob("streams", [8, 16, 32]),
                Knob("cpu_least_width", [64, 256, 1024]),
            ],
            "scans": [Knob("scan_cpu_whole_tasks", [1, 4, 16])],
            "sorting": [
                Knob("radix_blocks_per_unit", [1, 2, 4, 8]),
                Knob("radix_cpu_batch", [2, 4, 8]),
                Knob("tally_blocks_per_unit", [1, 4, 16]),
                Knob("network_cpu_task", [4096, 16384, 65536]),
            ],
            "indexing": [
                Knob("compact_block", [4096, 16384, 65536]),
                Knob("scatter_cpu_width", [32, 64, 128]),
            ],
            "matmul": [
                Knob("matmul_cpu_register_rows", [4, 6, 8, 12]),
                Knob("matmul_cpu_depth", [128, 256, 512]),
                Knob("matmul_cpu_row_bytes", [1024, 2048, 4096]),
                Knob("matmul_cpu_rows", [264, 528, 1056]),
            ],
        }
    return {
        "all": [
            # A driver counts cores, or else execution units, of which a core has 8 or 16.
            Knob("compute_units", [max(compute_units // each, 1) for each in (1, 8, 16)]),
            Knob("group_size", [128, 256, 512]),
        ],
        "elementwise": [
            Knob("map_gpu_items", [1, 2, 4, 8]),
            Knob("map_gpu_patch", [(16, 8), (16, 16), (32, 4), (32, 8)]),
        ],
        "reductions": [
            Knob("gpu_resident", [256, 512, 1024, 2048]),
            Knob("reduce_gpu_waves", [1, 4, 16, 32]),
            Knob("reduce_unroll", [2, 4, 8]),
            Knob("gpu_small_team", [4, 8, 16]),
            Knob("gpu_long_row", [512, 2048, 8192]),
        ],
        "scans": [
            Knob("groups_keep_running", [False, True]),
            Knob("scan_gpu_waves", [2, 8, 32]),
            Knob("scan_gpu_unroll", [2, 4, 8], 0),
            Knob("scan_gpu_unroll", [2, 4, 8], 1),
        ],
        "sorting": [
            Knob("radix_blocks_per_unit", [4, 8, 16, 32]),
            Knob("radix_gpu_items", [4, 8, 16]),
            Knob("tally_blocks_per_unit", [2, 4, 8]),
        ],
        "indexing": [
            Knob("compact_block", [256, 1024, 4096]),
            Knob("compact_gpu_teams", [2, 4, 8]),
            Knob("local_atomics64", [False, True]),
        ],
        "matmul": [Knob("matmul_gpu_tiles", _tile_sets(item), item) for item in (0, 1)],
    }
