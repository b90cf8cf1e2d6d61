"""The cost of passing a queue or an array to a pybind11 function: dpx's casters against dpctl's.

Run it as `python -m benchmarks.casters`. It needs g++, pybind11 and a dpctl on the same libsycl.
"""

import importlib.machinery
import importlib.util
import shlex
import subprocess
import sys
import sysconfig
import tempfile
import timeit
from pathlib import Path
from types import ModuleType

import dpctl
import dpctl.tensor
import numpy as np
import pybind11

import dpx
import dpx.tensor

_SOURCE = """
#include <{header}>
PYBIND11_MODULE({name}, m) {{
    m.def("queue", [](sycl::queue &q) {{ return q.is_in_order(); }});
    m.def("array", [](const {array} &x) {{ return x.{size}(); }});
    m.def("by_value", []({array} x) {{ return x.{size}(); }});
}}
"""
_CALLS = 20_000


def _build(folder: Path, name: str, **words: str) -> ModuleType:
    source = folder / f"{name}.cpp"
    source.write_text(_SOURCE.format(name=name, **words))
    flags = subprocess.check_output(
        [sys.executable, "-m", "dpx", "--includes", "--libs"], text=True
    )
    includes = [sysconfig.get_path("include"), pybind11.get_include(), dpctl.get_include()]
    command = ["g++", "-std=c++17", "-O2", "-DNDEBUG", "-w", "-shared", "-fPIC", str(source)]
    command += ["-fvisibility=hidden", *(f"-I{each}" for each in includes), *shlex.split(flags)]
    subprocess.run([*command, "-o", str(source.with_suffix(".so"))], check=True)
    spec = importlib.machinery.PathFinder.find_spec(name, [str(folder)])
    assert spec
    assert spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def build() -> tuple[ModuleType, ModuleType]:
    """Compile the same functions with dpx's casters and with dpctl's."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        ours = {"header": "dpx/pybind11.hpp", "array": "dpx::array<const float>", "size": "size"}
        theirs = {"header": "dpctl4pybind11.hpp", "array": "dpctl::tensor::usm_ndarray"}
        return _build(folder, "ours", **ours), _build(folder, "theirs", size="get_size", **theirs)


def measure(ours: ModuleType, theirs: ModuleType) -> dict[str, dict[str, float]]:
    """Return the seconds per call of each case in each library: the best of 9 rounds, in turn."""
    host = np.ones(16, np.float32)
    calls = {
        ("queue", "dpx"): (ours.queue, dpx.SyclQueue(property="in_order"), True),
        ("queue", "dpctl"): (theirs.queue, dpctl.SyclQueue(property="in_order"), True),
        ("array", "dpx"): (ours.array, dpx.tensor.asarray(host), 16),
        ("array", "dpctl"): (theirs.array, dpctl.tensor.asarray(host), 16),
        ("by-value", "dpx"): (ours.by_value, dpx.tensor.asarray(host), 16),
        ("by-value", "dpctl"): (theirs.by_value, dpctl.tensor.asarray(host), 16),
    }
    best: dict[str, dict[str, float]] = {case: {} for case, _ in calls}
    for _ in range(9):
        for (case, library), (function, argument, expected) in calls.items():
            if function(argument) != expected:
                raise AssertionError(f"{library}'s {case} function gave a wrong result")
            seconds = timeit.timeit("f(x)", globals={"f": function, "x": argument}, number=_CALLS)
            best[case][library] = min(best[case].get(library, np.inf), seconds / _CALLS)
    return best


if __name__ == "__main__":
    for case, times in measure(*build()).items():
        print(
            f"{case}: dpx {1e6 * times['dpx']:.3f} us, dpctl {1e6 * times['dpctl']:.3f} us, "
            f"{times['dpctl'] / times['dpx']:.2f}x"
        )
