"""The array and jit tests, in the shapes of Intel's GPUs, on whatever the default device is.

These are parts that do not choose a GPU's shape by themselves; `make test-shapes` runs them all.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

PARTS = {
    "intel-gpu": [
        "tensor/elementwise/test_arguments.py",
        "tensor/elementwise/test_custom.py",
        "tracing/test_examples.py",
    ],
    "intel-gpu-no-fp64": [
        "tensor/elementwise/test_scalars.py",
        "tensor/test_creation.py",
        "tensor/test_manipulation.py",
        "tracing/test_jit.py",
    ],
}


@pytest.mark.parametrize("target", PARTS)
def test_the_tests_pass_in_a_gpus_shape(target, has_ocloc):
    by_spirv = target == "intel-gpu" and has_ocloc
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *PARTS[target]],
        cwd=Path(__file__).parent.parent,
        env={**os.environ, "DPX_TARGET": target, "DPX_FORCE_SPIRV": str(int(by_spirv))},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
