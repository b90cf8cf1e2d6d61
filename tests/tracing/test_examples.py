"""The jit examples run, and each checks itself against NumPy."""

import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("jit/black_scholes", "in 1 kernels"),
        ("jit/softmax", "in 1 kernels"),
        ("jit/jacobi", "<2 operations in "),
        ("jit/kmeans", "cluster sizes"),
        ("loops/conjugate_gradient", "solve is replayed"),
        ("loops/fractal", "fractal.py:20: work-items"),
        ("loops/knapsack", "31 items weigh 1000 and are worth 2008\nknapsack is replayed"),
        ("loops/sparse_product", "sparse_product.py:12: work-items"),
    ],
)
def test_example(name, printed, capsys):
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    assert printed in capsys.readouterr().out
