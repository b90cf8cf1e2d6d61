"""NumPy's arrays to a GPU and back: dpx beside CuPy. `benchmarks.gpu` runs these cases."""

import importlib
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import cupy
import numpy as np
import pybind11

import dpx
import dpx.tensor as dpt

NAMES = ("upload", "download", "jit", "caster")
_EXTENSION = """
#include <dpx/pybind11.hpp>
PYBIND11_MODULE(clearing, m) {
    m.def("clear_first", [](sycl::queue &queue, dpx::array<double> x) {
        dpx::submit(queue, {x}, [&](sycl::handler &h) { h.memset(x.data(), 0, sizeof(double)); });
    });
}
"""


def build_extension() -> ModuleType:
    """Compile a function that takes a NumPy array through dpx's caster, and writes to it."""
    flags = subprocess.check_output(
        [sys.executable, "-m", "dpx", "--includes", "--libs"], text=True
    )
    includes = f"-I{sysconfig.get_path('include')}", f"-I{pybind11.get_include()}"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "clearing.cpp").write_text(_EXTENSION)
        command = ["g++", "-std=c++17", "-O1", "-w", "-shared", "-fPIC", "clearing.cpp", *includes]
        subprocess.run([*command, *shlex.split(flags), "-o", "clearing.so"], cwd=folder, check=True)
        sys.path.append(folder)
        return importlib.import_module("clearing")


def cases(
    size: int, queue: dpx.SyclQueue, extension: ModuleType
) -> Iterator[tuple[str, str, dict[str, Callable[[], Any]], np.ndarray]]:
    """Yield each case's name, title, contenders and expected result."""
    host = np.random.default_rng(0).random(size)
    ours, theirs, title = dpt.asarray(host), cupy.asarray(host), f"{host.nbytes >> 20} MiB"
    runs = {"dpx": lambda: dpt.asarray(host), "cupy": lambda: cupy.asarray(host)}
    yield "upload", f"asarray, {title}", runs, host
    runs = {"dpx": lambda: dpt.asnumpy(ours), "cupy": lambda: cupy.asnumpy(theirs)}
    yield "download", f"asnumpy, {title}", runs, host
    doubled = dpx.jit(lambda x: 2 * x)
    runs = {"dpx": lambda: doubled(host), "cupy": lambda: cupy.asnumpy(2 * cupy.asarray(host))}
    yield "jit", f"`2 * x` under jit, from and to NumPy, {title}", runs, 2 * host

    def by_extension() -> np.ndarray:
        host[0] = 1
        extension.clear_first(queue, host)
        return host

    def by_cupy() -> np.ndarray:
        host[0] = 1
        x = cupy.asarray(host)
        x[0] = 0
        return x.get(out=host)

    runs = {"dpx": by_extension, "cupy": by_cupy}
    yield "caster", f"an extension writes to NumPy's array, {title}", runs, np.r_[0, host[1:]]
