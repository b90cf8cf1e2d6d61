"""Fixtures for every test. ONEAPI_DEVICE_SELECTOR chooses the device that the tests run on."""

import os
import subprocess
import sys
import textwrap

import pytest

import dpx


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
