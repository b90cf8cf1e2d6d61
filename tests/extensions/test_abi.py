"""The C API is promised for ever: what its first release said must stay true.

api_1_0/ is that release's headers, unchanged. Never edit it, nor a line of SIGNATURES. The
`probe` fixture runs every test of the casters against its C++ headers too.
"""

import ctypes
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import pytest

import dpx
import dpx.memory
import dpx.program
import dpx.tensor as dpt
from dpx import _capi

FIRST = Path(__file__).parent / "api_1_0"
CURRENT = Path(dpx.get_include())
OBJECT = "PyObject *"
# The signature that an extension's import compares (O is OBJECT), and the minor that added it.
SIGNATURES = {
    "get_type": ("PyTypeObject *(int)", 0),
    "convert": ("int (O, int, O*)", 0),
    "get_ref": ("void *(O, int)", 0),
    "from_ref": ("O(void const *, int)", 0),
    "set_sycl_error": ("int (void const *)", 0),
    "default_queue": ("O(void)", 0),
    "wait": ("int (O)", 0),
    "memcpy": ("O(O, void *, void const *, Py_ssize_t, O)", 0),
    "get_usm_pointer": ("void *(O)", 0),
    "memory_new": ("O(O, Py_ssize_t, int)", 0),
    "memory_from_pointer": ("O(O, void *, Py_ssize_t, O)", 0),
    "array_new": ("O(O, int, int, Py_ssize_t const *, int)", 0),
    "array_from_pointer": (
        "O(O, void *, int, int, Py_ssize_t const *, Py_ssize_t const *, int, O)",
        0,
    ),
    "view_check": ("int (O, int)", 0),
    "view_open": ("int (O, int, int, DpxView *)", 0),
    "view_bind": ("int (DpxView *, O)", 0),
    "view_close": ("int (DpxView *)", 0),
    "pending_events": ("O(O, O, int)", 0),
    "record_event": ("int (O, O, O, int)", 0),
    "keep_alive": ("int (O, O, O)", 0),
    "get_platforms": ("O(void)", 1),
    "get_devices": ("O(O)", 1),
    "select_device": ("O(char const *)", 1),
    "device_queue": ("O(O)", 1),
    "memory_from_const_pointer": ("O(O, void const *, Py_ssize_t, O)", 1),
    "view_try": ("int (O, int, int, DpxView *)", 1),
    "view_part": (
        "int (DpxView const *, Py_ssize_t, int, Py_ssize_t const *, Py_ssize_t const *, int, "
        "DpxView *)",
        1,
    ),
    "view_overlap": ("int (DpxView const *, DpxView const *)", 1),
    "common_queue": ("O(DpxView **, Py_ssize_t)", 1),
    "program_from_source": ("O(O, char const *, char const *)", 1),
    "program_from_spirv": ("O(O, void const *, Py_ssize_t, char const *)", 1),
    "program_get_kernel": ("O(O, char const *)", 1),
    "launch": (
        "O(O, O, DpxKernelArg const *, Py_ssize_t, int, Py_ssize_t const *, Py_ssize_t const *, O)",
        1,
    ),
}


def test_exported_names_and_signatures():
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
        ("PyCapsule_GetName", ctypes.pythonapi)
    )
    exported = {
        name.removeprefix("dpx_impl_"): name_of(capsule).decode().replace(OBJECT, "O")
        for name, capsule in _capi.__pyx_capi__.items()
    }
    assert exported == {name: signature for name, (signature, _) in SIGNATURES.items()}
    assert _capi.VERSION[:2] == (1, max(minor for _, minor in SIGNATURES.values()))


def test_constants_keep_their_values():
    def constants(include):
        text = (include / "dpx/types.h").read_text()
        return set(re.findall(r"(DPX_(?!API_MINOR)\w+) (?:= )?(-?\d+)", text))

    assert len(constants(FIRST)) == 38
    assert constants(FIRST) <= constants(CURRENT)
    overlaps = enumerate(["DISJOINT", "OVERLAPPING", "IDENTICAL"])
    kinds = enumerate(["ARG_VIEW", "ARG_VALUE", "ARG_LOCAL", "ARG_POINTER"])
    assert {(f"DPX_{name}", str(n)) for n, name in [*overlaps, *kinds]} <= constants(CURRENT)


def test_every_call_is_declared_for_cython():
    calls = set(
        re.findall(r"static inline [^(]*\b(dpx_\w*[a-z])\(", (CURRENT / "dpx/capi.h").read_text())
    )
    declared = set(re.findall(r"\w+(?=\()", (CURRENT.parent / "__init__.pxd").read_text()))
    assert calls - declared == {"dpx_get_ref", "dpx_from_ref", "dpx_get_usm_pointer"}  # by macros


@pytest.fixture(scope="module", params=["first", "current", "lazy", "c++"])
def module(request, workshop):
    options = {"lazy": ["-DLAZY"], "c++": ["-xc++", "-std=c++11"]}.get(request.param, [])
    include = FIRST if request.param == "first" else CURRENT
    return workshop.load(
        workshop.c_module("abi_probe", request.param, include, *options), "abi_probe"
    )


def test_view_layout(module):
    assert module.view_layout() == {
        **{"data": 0, "object": 8, "queue": 16, "handle": 24, "size": 32, "itemsize": 40},
        **{"typenum": 48, "ndim": 52, "flags": 56, "access": 60, "shape": 96, "strides": 608},
        "sizeof": 1120,
    }


def test_types(module):
    memory = dpx.memory
    assert module.types() == [
        *[dpx.SyclQueue, dpx.SyclDevice, dpx.SyclContext, dpx.SyclEvent, dpx.program.SyclKernel],
        *[dpx.SyclPlatform, memory.MemoryUSMHost.__base__, memory.MemoryUSMHost],
        *[memory.MemoryUSMDevice, memory.MemoryUSMShared, dpt.usm_ndarray],
    ]


def test_getters_and_constructors(module):
    queue = dpx.SyclQueue()
    for value in (queue, queue.sycl_device, queue.sycl_context):
        assert module.rewrap(value) == value
    assert type(module.rewrap(queue.submit_barrier())) is dpx.SyclEvent
    with pytest.raises(TypeError, match=r"expected a dpx\.SyclQueue, got int"):
        module.rewrap(1)
    x = dpt.asarray(np.arange(10))
    assert module.pointer(x[5:]) == module.pointer(x) + 40
    with pytest.raises(TypeError, match=r"got numpy\.ndarray"):
        module.pointer(np.arange(3))
    assert bytes(module.upload_tail(b"abcdef").copy_to_host()) == b"def"


def test_the_c_example_built_for_the_first_release(workshop):
    def build(folder):
        shutil.copytree(Path(__file__).parents[2] / "examples/c_roll", folder, dirs_exist_ok=True)
        code = f"import dpx, runpy, sys; dpx.get_include = lambda: {str(FIRST)!r}; "
        code += f"import os; os.chdir({str(folder)!r}); sys.argv[1:] = ['build_ext', '-if']; "
        workshop.python(code + "runpy.run_path('setup.py')")

    roll = workshop.load(workshop.once("first_roll", build), "c_roll").roll
    assert dpt.asnumpy(roll(dpt.asarray([1, 2, 3]), 1)).tolist() == [3, 1, 2]


@pytest.mark.parametrize(
    ("old", "new", "built_for"),
    [("MAJOR 1", "MAJOR 2", "2.0"), ("MAJOR 1", "MAJOR 0", "0.0"), ("MINOR 0", "MINOR 99", "1.99")],
)
def test_another_api_version_fails_the_import(workshop, tmp_path, old, new, built_for):
    types = shutil.copytree(FIRST, tmp_path / "include") / "dpx/types.h"
    types.write_text(types.read_text().replace(old, new))
    folder = workshop.c_module("abi_probe", f"version_{built_for}", tmp_path / "include")
    with pytest.raises(ImportError, match=rf"version {built_for} .* version 1\.{_capi.VERSION[1]}"):
        workshop.load(folder, "abi_probe")


def test_another_libsycl_fails_the_import(workshop, tmp_path):
    ours = _capi.VERSION[2]
    (tmp_path / "sycl").mkdir()
    (tmp_path / "sycl/version.hpp").write_text(f"#define __LIBSYCL_MAJOR_VERSION {ours + 1}\n")
    folder = workshop.c_module("abi_probe", "other_libsycl", CURRENT, "-xc++", f"-I{tmp_path}")
    with pytest.raises(ImportError, match=rf"libsycl\.so\.{ours + 1}, .* libsycl\.so\.{ours};"):
        workshop.load(folder, "abi_probe")


@pytest.mark.parametrize(
    ("header", "struct"),
    [
        ("runtime/_core", "PySyclQueueObject"),
        ("memory/_memory", "PyMemoryUSMSharedObject"),
        ("tensor/_array", "PyUSMArrayObject"),
    ],
)
def test_the_classes_own_headers_are_installed(header, struct):
    source = f"""
        #include "dpx/runtime/_core_api.h"
        #include "dpx/{header}_api.h"
        size_t size = sizeof(struct {struct});
        int (*load)(void) = import_dpx__{header.replace("/", "__")};
    """
    flags = ["-fsyntax-only", f"-I{CURRENT}", f"-I{sysconfig.get_path('include')}", "-xc++", "-"]
    subprocess.run(["g++", *flags], input=source, text=True, check=True)
