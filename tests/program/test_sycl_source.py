"""create_program_from_sycl_source, with the real toolchain."""

import subprocess

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt
from dpx.program import SyclProgramCompilationError, create_program_from_sycl_source

PRELUDE = """
#include <sycl/sycl.hpp>
#include <cmath>
#define KERNEL \\
    SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((sycl::ext::oneapi::experimental::nd_range_kernel<1>))
inline size_t id() {
    return sycl::ext::oneapi::this_work_item::get_nd_item<1>().get_global_linear_id();
}
"""
SOURCE = """
#include "parts/prelude.hpp"
extern "C" KERNEL void wave(float *x, int unused, float k) { x[id()] = k * std::sin(x[id()]); }
namespace algo {
template <class T> KERNEL void add(T *x, T k) { x[id()] += k + EXTRA; }
}
"""
ARGUMENTS = {
    "headers": [("parts/prelude.hpp", PRELUDE), ("empty.hpp", "")],
    "registered_names": ["algo::add<std::int64_t>", "algo::add<float>"],
    "copts": ["-DEXTRA=100"],
}


@pytest.fixture(scope="module")
def queue():
    queue = dpx.SyclQueue()
    if queue.backend.name == "cuda":
        pytest.skip("the CUDA backend takes no SPIR-V")
    return queue


@pytest.fixture(scope="module")
def program(queue):
    return create_program_from_sycl_source(queue, SOURCE, **ARGUMENTS)


def test_a_kernel_keeps_its_parameters_and_gets_the_device_library(queue, program):
    host = np.linspace(0, 3, 64, dtype=np.float32)
    x = dpt.asarray(host, sycl_queue=queue)
    queue.submit(program.get_sycl_kernel("wave"), [x, np.int32(0), np.float32(2)], [64], [8])
    np.testing.assert_allclose(dpt.asnumpy(x), 2 * np.sin(host), atol=1e-5)
    with pytest.raises(TypeError):
        queue.submit(program.get_sycl_kernel("wave"), [x], [64])


@pytest.mark.parametrize(("name", "dtype"), [("std::int64_t", np.int64), ("float", np.float32)])
def test_registered_templates(queue, program, name, dtype):
    x = dpt.asarray(np.arange(3, dtype=dtype), sycl_queue=queue)
    queue.submit(program.get_sycl_kernel(f"algo::add<{name}>"), [x, dtype(5)], [3])
    assert dpt.asnumpy(x).tolist() == [105, 106, 107]


def test_exported_spirv_runs_under_its_names_with_no_compiler(program, run_script, tmp_path):
    (tmp_path / "kernels.spv").write_bytes(program.to_spirv())
    script = """
        import pathlib, sys
        import dpx, numpy as np
        assert not dpx.program.is_sycl_source_compilation_available()
        module = pathlib.Path(sys.argv[1]).read_bytes()
        program = dpx.program.create_program_from_spirv(dpx.SyclQueue(), module)
        x = np.float32([0, np.pi / 2])
        program.get_sycl_kernel("wave")(2, x, 0, 3)
        program.get_sycl_kernel("algo::add<float>")(2, x, 5)
        assert np.allclose(x, [105, 108])
    """
    for _ in "compiled", "loaded":
        variables = {"DPX_TOOLCHAIN": tmp_path / "none", "DPX_CACHE_DIR": tmp_path}
        run_script(script, tmp_path / "kernels.spv", env=variables)


def test_a_missing_kernel_lists_the_others(program):
    with pytest.raises(ValueError, match=r"algo::add<float>, algo::add<std::int64_t>, wave"):
        program.get_sycl_kernel("algo::add<int>")


def test_only_an_unchanged_build_comes_from_the_cache(queue, program, monkeypatch):
    def compile_again(*args, **kwargs):
        raise InterruptedError

    monkeypatch.setattr(subprocess, "run", compile_again)
    assert create_program_from_sycl_source(queue, SOURCE, **ARGUMENTS).has_sycl_kernel("wave")
    edited = [(name, text + "\n") for name, text in ARGUMENTS["headers"]]
    for change in [{"copts": "-DEXTRA=1"}, {"headers": edited}]:
        with pytest.raises(InterruptedError):
            create_program_from_sycl_source(queue, SOURCE, **ARGUMENTS | change)


def test_a_header_on_disk_is_read_anew(queue, tmp_path):
    # Without SYCL's headers, which take seconds; this is the attribute that its macro gives.
    source = f"""
    #include "{tmp_path}/value.h"
    extern "C" [[__sycl_detail__::add_ir_attributes_function("sycl-single-task-kernel", 0)]]
    void put(int *x) {{ *x = VALUE; }}
    """
    x = dpt.asarray(np.zeros(1, np.int32), sycl_queue=queue)
    for value in (1, 2):
        (tmp_path / "value.h").write_text(f"#define VALUE {value}")
        queue.submit(
            create_program_from_sycl_source(queue, source).get_sycl_kernel("put"), [x], [1]
        )
        assert dpt.asnumpy(x).tolist() == [value]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("\nint f() { return nonsense; }", r"(?s)source\.cpp:2:.*return nonsense"),
        ("int x;", "no kernel"),
    ],
)
def test_build_errors(queue, source, message):
    with pytest.raises(SyclProgramCompilationError, match=message):
        create_program_from_sycl_source(queue, source)


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"headers": [("../a.h", "")]}, ValueError),
        ({"headers": [("/a.h", "")]}, ValueError),
        ({"headers": ["a.h"]}, TypeError),
        ({"registered_names": "add<int>"}, TypeError),
        ({"copts": [1]}, TypeError),
    ],
)
def test_bad_arguments(queue, arguments, error):
    with pytest.raises(error, match="must be"):
        create_program_from_sycl_source(queue, "int x;", **arguments)


def test_without_the_toolchain(queue, monkeypatch, tmp_path):
    monkeypatch.setenv("DPX_TOOLCHAIN", str(tmp_path))
    with pytest.raises(dpx.SyclError, match="python -m dpx toolchain"):
        create_program_from_sycl_source(queue, "int x;")
