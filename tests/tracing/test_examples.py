"""The jit examples run, and each checks itself against NumPy."""

import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples" / "jit"


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("black_scholes", "in 1 kernels"),
        ("softmax", "in 1 kernels"),
        ("jacobi", "with 160000 bytes of temporaries"),
        ("kmeans", "cluster sizes"),
    ],
)
def test_example(name, printed, capsys):
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    assert printed in capsys.readouterr().out
