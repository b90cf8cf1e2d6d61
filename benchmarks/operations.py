"""The operations, written once for every library that has NumPy's interface."""

import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

ROOT = Path(__file__).parent.parent
EXAMPLES = ("black_scholes", "softmax", "jacobi", "kmeans")
STREAM = 100  # calls before one wait


class Task(NamedTuple):
    """What a worker is given. `expected` is NumPy's result."""

    operation: str
    inputs: tuple[Any, ...]
    expected: Any
    tolerance: float


def example(name: str, xp: Any = np) -> dict[str, Any]:
    """Return the names in one of examples/jit, undecorated, and with `xp` in NumPy's place."""
    path, names = ROOT / "examples" / "jit" / f"{name}.py", {"__name__": name}
    with mock.patch.dict(sys.modules, dpx=types.SimpleNamespace(jit=lambda function: function)):
        exec(compile(path.read_text(), path, "exec"), names)
    names["np"] = xp
    return names


def stream(call: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Return a function that makes many calls, and keeps only the last result."""

    def run(a: Any) -> Any:
        for _ in range(STREAM - 1):
            call(a)
        return call(a)

    return run


def forms(xp: Any) -> dict[str, Callable[..., Any]]:
    """Return every operation in terms of one namespace."""
    return {
        "mod": lambda x: x % 347,
        "chain": lambda a, b: xp.sin(a) * xp.exp(-b * b) + 2 * a * b,
        "add": lambda a, b: a + b,
        "add_strided": lambda a, b: a[::2] + b[1::2],
        "sum": xp.sum,
        "sum_columns": lambda m: xp.sum(m, axis=0),
        "cumsum": xp.cumsum,
        "transpose": lambda m: xp.array(m.T, order="C"),
        "sort": xp.sort,
        "matmul": lambda a, b: a @ b,
        "matmul_transposed": lambda a, b: a @ b.T,
        "normal_product": lambda a, x: (a @ x) @ a,
        "double": lambda a: a + a,
        "double_stream": stream(lambda a: a + a),
        **{name: example(name, xp)[name] for name in EXAMPLES},
    }


def each(function: Callable[[Any], Any], values: Any, kind: Any = object) -> Any:
    """Apply a function to a value, or to those of a tuple's values that are of one kind."""
    if isinstance(values, tuple):
        return tuple(function(x) if isinstance(x, kind) else x for x in values)
    return function(values)
