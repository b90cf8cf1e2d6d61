"""Fixtures for every test. ONEAPI_DEVICE_SELECTOR chooses the device that the tests run on."""

import ctypes
import os
import runpy
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace

import pytest

import dpx
from dpx.compiler.ops.row import without_fp64
from dpx.program.targets import target_for
from dpx.runtime import SYCL_VERSION, intel_gpu

KERNELS = Path(__file__).parent / "runtime" / "kernels.cl"
PROCESS_MEMORY = Path(__file__).parent / "process_memory.py"


@pytest.fixture(scope="session")
def queue():
    """The default device's cached, in-order queue."""
    return dpx.get_device_cached_queue()


@pytest.fixture(params=["in_order", "default"], ids=["in-order", "out-of-order"])
def any_queue(request, queue):
    """A new queue of each kind, in the context of `queue`."""
    return dpx.SyclQueue(queue.sycl_device, property=request.param)


@pytest.fixture(scope="session")
def run_script(tmp_path_factory):
    """Run Python source in a new process, under a time limit, and return the CompletedProcess.

    `env` adds variables, or removes those set to None. Unless `check` is false, the script must
    exit with status 0.
    """

    def run(source, *args, env=None, timeout=120, check=True):
        script = tmp_path_factory.mktemp("script") / "script.py"
        script.write_text(textwrap.dedent(source))
        shutil.copy(PROCESS_MEMORY, script.parent)
        variables = {**os.environ, **(env or {})}
        result = subprocess.run(
            [sys.executable, str(script), *map(str, args)],
            env={name: str(value) for name, value in variables.items() if value is not None},
            cwd=script.parent,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        if check:
            assert result.returncode == 0, f"{result.stdout}\n{result.stderr}"
        return result

    return run


@pytest.fixture(scope="session")
def process_memory():
    """process_memory.py, for a test that measures its own process."""
    return SimpleNamespace(**runpy.run_path(str(PROCESS_MEMORY)))


@pytest.fixture(scope="session")
def their_tensor():
    """The module of dpctl's usm_ndarray, which has been in dpnp since runtime 2026."""
    return "dpctl.tensor" if SYCL_VERSION[0] == 8 else "dpnp.tensor"


@pytest.fixture(scope="session")
def capture():
    """drivers/capture.py, which fetches Intel's GPU driver and runs it with no GPU."""
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parent / "drivers/capture.py")))


@pytest.fixture(scope="session")
def has_ocloc(capture):
    """Whether the compiler of Intel's GPU driver is installed, or else could be fetched."""
    if intel_gpu.ocloc() is None and shutil.which("apt-get"):
        libraries = capture.distribution_driver() / capture.LIBRARIES
        searched = [os.environ.get("LD_LIBRARY_PATH"), str(libraries)]
        os.environ["LD_LIBRARY_PATH"] = ":".join(filter(None, searched))  # for child processes
        ctypes.CDLL(libraries / "libocloc.so")
        intel_gpu.ocloc.cache_clear()
    return intel_gpu.ocloc() is not None


@pytest.fixture(scope="session")
def ocloc(has_ocloc):
    """For tests that need that compiler."""
    if not has_ocloc:
        pytest.skip("Intel's GPU driver is not installed, and there is no apt to fetch it")


@pytest.fixture(scope="session")
def kernels(queue):
    """The kernels of kernels.cl, by name, built for `queue`'s device."""
    program = dpx.program.create_program_from_source(queue, KERNELS.read_text())
    return {name: program.get_sycl_kernel(name) for name in ("slow_fill", "add_to", "spin")}


@pytest.fixture(scope="session")
def run_with_kernels(run_script):
    """`run_script`, with `dpx`, `np`, `queue`, `slow_fill`, `add_to` and `spin` defined."""
    prelude = f"""
        import pathlib
        import numpy as np
        import dpx
        queue = dpx.get_device_cached_queue()
        source = pathlib.Path({str(KERNELS)!r}).read_text()
        program = dpx.program.create_program_from_source(queue, source)
        slow_fill, add_to, spin = map(program.get_sycl_kernel, ["slow_fill", "add_to", "spin"])
    """

    def run(source, *args, **options):
        return run_script(textwrap.dedent(prelude) + textwrap.dedent(source), *args, **options)

    return run


def has_fp64():
    return target_for(dpx.get_device_cached_queue().sycl_device).fp64


@pytest.fixture(scope="session")
def narrowed():
    """Return a result of NumPy's as dpx gives it: without fp64, in single precision at most."""

    def narrow(expected):
        single = without_fp64(expected.dtype)
        return expected if single == expected.dtype or has_fp64() else expected.astype(single)

    return narrow


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """On a device without fp64, skip the rest of a test that asks for double precision."""
    try:
        return (yield)
    except ValueError as error:
        if "needs a device with fp64" in str(error) and not has_fp64():
            pytest.skip("the device has no fp64")
        raise
