"""Builds each extension once per run, whichever xdist worker asks first, as a user would."""

import asyncio
import fcntl
import functools
import importlib
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import nanobind
import numpy as np
import pybind11
import pytest
import rattler

import dpx
import dpx.tensor as dpt

EXAMPLES = Path(__file__).parents[2] / "examples"
SOURCES = Path(__file__).parent / "sources"
FIRST_HEADERS = Path(__file__).parent / "api_1_0"
PYTHON_INCLUDE = f"-I{sysconfig.get_path('include')}"
# pip's cmake and ninja are there, and the environment need not be activated.
PATH = f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"


class Workshop:
    """Runs commands, and keeps each build in a folder of its own."""

    def __init__(self, root):
        self.root = root

    def run(self, *command, cwd=None, check=True, **environment):
        done = subprocess.run(
            [str(part) for part in command],
            cwd=cwd or self.root,
            env={**os.environ, "PATH": PATH, **environment},
            capture_output=True,
            text=True,
            timeout=3000,
        )
        assert not check or done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
        return done

    def python(self, code, *folders, check=True, **environment):
        """Run code in a new process that can import from the folders."""
        path = [*map(str, folders), *filter(None, [os.environ.get("PYTHONPATH")])]
        environment["PYTHONPATH"] = os.pathsep.join(path)
        return self.run(sys.executable, "-c", code, check=check, **environment)

    @functools.cache  # noqa: B019
    def flags(self, *options):
        return shlex.split(self.run(sys.executable, "-m", "dpx", *options).stdout)

    def once(self, name, build):
        folder = self.root / name
        with open(self.root / f"{name}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (folder / "built").exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                build(folder)
                (folder / "built").touch()
        return folder

    def example(self, name):
        """Install a copy of an example with the command in examples/README.md."""

        def build(folder):
            source = folder / "source"
            shutil.copytree(EXAMPLES / name, source, ignore=shutil.ignore_patterns("build", "*.so"))
            pip = [sys.executable, "-m", "pip", "install", "--no-build-isolation", "--no-index"]
            self.run(*pip, "--target", folder, source)

        return self.once(name, build)

    def probe(self, kind):
        """Build sources/probe.cpp with nothing but the flags that dpx prints.

        `kind` is a binding library, or "first" for pybind11 and the headers of version 1.0.
        """

        def build(folder):
            if kind != "nanobind":
                extra = [f"-I{pybind11.get_include()}"]
                if kind == "first":
                    extra += [f"-I{FIRST_HEADERS}", "-Dprobe_pybind11=probe_first"]
            else:
                robin_map = Path(nanobind.source_dir()).parent / "ext/robin_map/include"
                headers = [f"-I{nanobind.include_dir()}", f"-I{robin_map}"]
                combined = Path(nanobind.source_dir(), "nb_combined.cpp")
                self.run("g++", "-c", "-fPIC", PYTHON_INCLUDE, *headers, combined, cwd=folder)
                extra = ["-DNANOBIND", *headers, folder / "nb_combined.o"]
            compiler, *flags = self.flags("--compiler", "--includes", "--libs")
            self.run(
                *[compiler, "-fsycl", "-O1", "-Wall", "-Werror", "-shared", "-fPIC"],
                *["-fvisibility=hidden", PYTHON_INCLUDE, SOURCES / "probe.cpp", *extra, *flags],
                *["-o", folder / f"probe_{kind}.so"],
            )

        return self.once(f"probe_{kind}", build)

    def toolkit(self):
        """Build sources/toolkit.cpp with g++."""

        def build(folder):
            self.run(
                *["g++", "-std=c++17", "-Wall", "-Werror", "-Wno-deprecated-declarations"],
                *["-shared", "-fPIC", "-fvisibility=hidden", PYTHON_INCLUDE],
                *[f"-I{pybind11.get_include()}", SOURCES / "toolkit.cpp"],
                *[*self.flags("--includes", "--libs"), "-o", folder / "toolkit.so"],
            )

        return self.once("toolkit", build)

    def c_module(self, source, name, include, *options):
        """Build one of sources/*.c as strict C, or as the options say."""

        def build(folder):
            self.run(
                *["gcc", "-Wall", "-Werror", "-pedantic", "-shared", "-fPIC", PYTHON_INCLUDE],
                *[f"-I{include}", *(options or ["-std=c99"]), SOURCES / f"{source}.c"],
                *["-o", folder / f"{source}.so"],
            )

        return self.once(name, build)

    @staticmethod
    def conda(prefix, specs, *channels):
        """Make a conda environment, and return its bin/."""

        async def solve_and_install():
            here = rattler.VirtualPackage.detect()
            records = await rattler.solve([*channels, "conda-forge"], specs, virtual_packages=here)
            await rattler.install(records, prefix, show_progress=False)

        asyncio.run(solve_and_install())
        return prefix / "bin"

    @staticmethod
    def load(folder, name):
        spec = importlib.machinery.PathFinder.find_spec(name, [str(folder)])
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module


@pytest.fixture(scope="session")
def workshop(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    root = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "extensions"
    root.mkdir(exist_ok=True)
    return Workshop(root)


@pytest.fixture(scope="session", params=["pybind11", "nanobind", "first"])
def probe(request, workshop):
    return workshop.load(workshop.probe(request.param), f"probe_{request.param}")


@pytest.fixture(scope="session")
def toolkit(workshop):
    return workshop.load(workshop.toolkit(), "toolkit")


@pytest.fixture(scope="session")
def second_queue(queue):
    """A queue whose memory the default one cannot reach, as that of a second device."""
    return dpx.SyclQueue(dpx.SyclContext(queue.sycl_device), queue.sycl_device)


@pytest.fixture(scope="session")
def in_new_process(probe, workshop):
    """Runs code where `PROBE` stands for the probe's name, and returns what it prints."""

    def run(code, **environment):
        code = code.replace("PROBE", probe.__name__)
        return workshop.python(code, Path(probe.__file__).parent, **environment).stdout.strip()

    return run


@pytest.fixture(params=["dpx", "numpy", "numpy, copied"])
def array_of(request, monkeypatch):
    """Copies a NumPy array to each kind of argument."""
    monkeypatch.setenv("DPX_COPY_NUMPY", str(int("copied" in request.param)))
    return dpt.asarray if request.param == "dpx" else np.array


@pytest.fixture(params=["in_place", "staged"])
def host_route(request, monkeypatch):
    """NumPy arrays go each way: a device that reaches host memory is treated as if it did not."""
    monkeypatch.setenv("DPX_COPY_NUMPY", "1" if request.param == "staged" else "0")
    if request.param == "in_place" and not dpx.SyclDevice().has_aspect_usm_system_allocations:
        pytest.skip("this device cannot reach host memory")
    return request.param
