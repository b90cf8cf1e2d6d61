"""Every kernel family runs in each GPU's shape, and that GPU's own compiler accepts it.

None of this needs a GPU. dg2 has no fp64, so it refuses any kernel with a double.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pybind11
import pytest

import dpx
from dpx.compiler import ir
from dpx.compiler.ops import TABLE
from dpx.compiler.render import render
from dpx.compiler.target import TARGETS
from dpx.program.cuda import nvrtc
from dpx.program.cuda import route as cuda_route
from dpx.program.level_zero import ocloc
from dpx.program.toolchain import find_compiler

HERE = Path(__file__).parent
GPUS = {"intel-gpu": ["pvc"], "intel-gpu-no-fp64": ["dg2"], "cuda": ["sm_90"]}
OPTIONS = "-cl-fp32-correctly-rounded-divide-sqrt"


def compile_for(gpu, source):
    if gpu.startswith("sm_"):
        binary = cuda_route.to_image(nvrtc.load(), source, int(gpu[3:]), OPTIONS)
    else:
        binary = ocloc.to_binary(source, gpu, OPTIONS)
    assert binary.startswith(b"\x7fELF")


def need_compiler(request, target):
    if target != "cuda":
        request.getfixturevalue("ocloc")


@pytest.mark.parametrize("target", GPUS)
def test_each_family_runs_and_compiles(request, queue, tmp_path, target):
    if target != "intel-gpu-no-fp64" and not queue.sycl_device.has_aspect_fp64:
        pytest.skip("the device has no fp64")
    done = subprocess.run(
        [sys.executable, HERE / "kernels.py", tmp_path / "kernels"],
        env={**os.environ, "DPX_TARGET": target},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    need_compiler(request, target)
    for gpu in GPUS[target]:
        compile_for(gpu, (tmp_path / "kernels").read_text())


def whole_table(dtypes, target):
    """Return one kernel that evaluates each row of the op table for each of some dtypes."""
    with ir.kernel("table", (64,)) as kernel:
        memory, place = ir.pointer("memory", ir.uint8, writable=True), ir.global_id() * 4096
        for op in dict.fromkeys(TABLE.values()):
            for inputs, output in op.signatures:
                doubles = any(dtype.char in "dD" for dtype in (*inputs, output))
                if inputs[-1].char in dtypes and (target.fp64 or not doubles):
                    place = ir.let("place", place + 3)
                    operands = [
                        ir.let("x", ir.bitcast(memory, dtype)[place + k])
                        for k, dtype in enumerate(inputs)
                    ]
                    ir.bitcast(memory, output)[place] = op(*operands)
    return render(kernel, target)


@pytest.mark.parametrize("target", GPUS)
def test_each_elementwise_operation_compiles(request, target):
    need_compiler(request, target)
    for dtypes in ("?bLe", "fd", "F", "D") if TARGETS[target].fp64 else ("?bHiLle", "fF"):
        source = whole_table(dtypes, TARGETS[target])
        assert source.count("\n") > 100
        for gpu in GPUS[target]:
            compile_for(gpu, source)


@pytest.mark.usefixtures("ocloc")
def test_the_examples_device_code_compiles_for_intel_gpus(capture, tmp_path):
    compiler = find_compiler()
    assert compiler, "there is no SYCL compiler; run python -m dpx toolchain"
    includes = [dpx.get_include(), pybind11.get_include(), sysconfig.get_path("include")]
    source = HERE.parents[1] / "examples/array_mod/array_mod.cpp"
    flags = ["-fsycl", "-fsycl-device-only", "-fsycl-device-obj=spirv", "-O2"]
    flags += ["-fno-sycl-instrument-device-code", *(f"-I{folder}" for folder in includes)]
    subprocess.run([compiler, *flags, source, "-o", "hinted.spv"], cwd=tmp_path, check=True)
    # icpx adds hints from extensions of SPIR-V that Debian 12's ocloc predates; this drops them.
    translator = Path(compiler).parent / "compiler/llvm-spirv"
    for step in ["-r", "hinted.spv", "-o", "device.bc"], ["device.bc", "-o", "device.spv"]:
        subprocess.run([translator, *step], cwd=tmp_path, check=True)
    assert b"launch" in (tmp_path / "device.spv").read_bytes()  # the function with the kernel
    program = shutil.which("ocloc") or capture.distribution_driver() / "usr/bin/ocloc"
    for gpu in "tgllp", "dg2", "pvc":
        command = [program, "compile", "-spirv_input", "-file", "device.spv", "-device", gpu]
        subprocess.run(command, cwd=tmp_path, check=True)
