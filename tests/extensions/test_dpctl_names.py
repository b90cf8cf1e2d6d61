"""The headers and declarations that let an extension written for dpctl keep its names."""

import sys
import sysconfig
from pathlib import Path

import pybind11
import pytest

import dpx
from dpx.memory import MemoryUSMDevice

CYTHON = """
cimport dpx
from dpx.sycl cimport device, unwrap_device, wrap_device

def round_trip(dpx.SyclDevice given):
    cdef device *native = unwrap_device(dpx.get_device_ref(given))
    return dpx.dpx_device_from_ref(wrap_device(native))
"""


def compile_module(workshop, source, folder):
    includes = [f"-I{sysconfig.get_path('include')}", f"-I{pybind11.get_include()}"]
    workshop.run(
        *["g++", "-std=c++17", "-Wall", "-shared", "-fPIC", "-fvisibility=hidden", *includes],
        *[source, *workshop.flags("--includes", "--libs"), "-o", folder / f"{source.stem}.so"],
    )
    return workshop.load(folder, source.stem)


def test_pybind11_and_c(workshop, tmp_path, any_queue, queue):
    module = compile_module(workshop, Path(__file__).parent / "sources/as_dpctl.cpp", tmp_path)
    out = MemoryUSMDevice(3, queue=any_queue)
    module.copy(any_queue, out, module.letters(any_queue), []).wait()
    assert bytes(out) == b"abc"
    with pytest.raises(ValueError, match="queues differ"):
        module.copy(queue, out, out, [])
    with pytest.raises(TypeError, match="MemoryUSMDevice"):
        module.copy(any_queue, out, b"abc", [])
    assert module.platforms() == [platform.describe(1) for platform in dpx.get_platforms()]


def test_cython(workshop, tmp_path, queue):
    (source := tmp_path / "typed.pyx").write_text(CYTHON)
    workshop.run(sys.executable, "-m", "cython", "--cplus", "-I", dpx.__path__[0] + "/..", source)
    module = compile_module(workshop, source.with_suffix(".cpp"), tmp_path)
    assert module.round_trip(queue.sycl_device) == queue.sycl_device
    with pytest.raises(TypeError, match="SyclDevice"):
        module.round_trip(queue)
