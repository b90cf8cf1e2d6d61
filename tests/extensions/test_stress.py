"""The short form of tests/stress.py."""

import sys
from pathlib import Path

STRESS = Path(__file__).parents[1] / "stress.py"


def test_threads_queues_jit_and_extension_kernels_together(workshop):
    workshop.probe("pybind11")
    options = ["--operations=20000", "--formulas=0", "--patience=240", f"--builds={workshop.root}"]
    # Kernels may still be compiling in the second half of so short a run.
    lines = workshop.run(sys.executable, STRESS, *options, "--growth=100").stdout.splitlines()
    assert lines[-2].split()[:2] == ["20,000", "operations"] and lines[-1] == "passed"
