"""Tests on Intel's GPU driver in capture mode. They check builds, launches and errors, no value.

DPX_TEST_DRIVER=current, which `make test-drivers` sets, chooses Debian unstable's driver.
"""

import os
import shutil
import subprocess
import textwrap
from typing import NamedTuple

import pytest

DRIVER = os.environ.get("DPX_TEST_DRIVER", "distribution")
PRELUDE = """
import os, sys
import numpy as np
import pytest
import dpx
import dpx.tensor as dpt
from dpx.program import create_program_from_source as build
queue = dpx.get_device_cached_queue()
assert queue.sycl_device.is_gpu
"""


class Gpu(NamedTuple):
    python: str
    variables: dict[str, str]

    def start(self, *arguments, check=True, **changes):
        """Run Python with these arguments; a variable that is changed to None is removed."""
        ours = {name: text for name, text in os.environ.items() if name != "DPX_TARGET"}
        variables = {**ours, **self.variables, **changes}
        done = subprocess.run(
            [self.python, *map(str, arguments)],
            env={name: str(text) for name, text in variables.items() if text is not None},
            capture_output=True,
            text=True,
            timeout=1500,
        )
        assert not check or done.returncode == 0, f"{done.stdout[-3000:]}\n{done.stderr[-6000:]}"
        return done

    def run(self, source, **changes):
        """Run source in which `queue` is the GPU's, and `np`, `dpt` and `build` are defined."""
        return self.start("-c", PRELUDE + textwrap.dedent(source), **changes)


@pytest.fixture(scope="session")
def gpu_of(capture):
    """Return the Gpu of a model, of which SYCL lists the device of one backend, or all devices."""
    if not shutil.which("apt-get"):
        pytest.skip("Intel's GPU driver is fetched with apt, which this machine lacks")

    def gpu_of(model, backend=None):
        python, variables = capture.setup(DRIVER, model)
        return Gpu(python, variables | {"ONEAPI_DEVICE_SELECTOR": backend and f"{backend}:gpu"})

    return gpu_of


@pytest.fixture(params=["level_zero", "opencl"])
def backend(request):
    return request.param


@pytest.fixture
def discrete(gpu_of, backend):
    """A card without fp64, whose shared memory moves by page faults."""
    return gpu_of("dg2", backend)


@pytest.fixture(
    params={
        "distribution": ["tgllp", "dg2"],
        "current": ["bmg", "lnl", "mtl", "dg2", "pvc"],
    }[DRIVER]
)
def model(request):
    return request.param


@pytest.fixture
def current_driver():
    if DRIVER != "current":
        pytest.skip("it needs the current driver: make test-drivers")


@pytest.fixture
def distribution_driver():
    if DRIVER != "distribution":
        pytest.skip("the current driver brings its own loader")


def pytest_terminal_summary(terminalreporter):
    reports = [
        report for kind in ("passed", "failed") for report in terminalreporter.getreports(kind)
    ]
    lines = [line for report in reports for key, line in report.user_properties if key == "spills"]
    if lines:
        terminalreporter.section("kernels that spill registers")
        terminalreporter.write_line("\n".join(sorted(lines)))
