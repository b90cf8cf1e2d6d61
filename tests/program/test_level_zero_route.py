"""OpenCL C to SPIR-V with ocloc. An OpenCL device takes the result as a Level Zero one does."""

import numpy as np
import pytest

import dpx.tensor as dpt
from dpx.program import SyclProgramCompilationError
from dpx.program.build import explain
from dpx.program.level_zero import ocloc
from dpx.program.level_zero import route as level_zero_route
from dpx.runtime import intel_gpu

SOURCE = """
kernel void scale(global float *x)
{
    x[get_global_id(0)] *= FACTOR;
}
"""


@pytest.mark.usefixtures("ocloc")
def test_source_becomes_a_kernel_that_runs(queue):
    if queue.backend.name == "cuda":
        pytest.skip("NVIDIA GPUs take no SPIR-V")
    where = queue.sycl_context, queue.sycl_device
    options = "-DFACTOR=3 -cl-std=CL2.0 -cl-fp32-correctly-rounded-divide-sqrt"
    spirv, _ = level_zero_route.compile(*where, SOURCE, options)
    assert spirv[:4] == b"\x03\x02\x23\x07"
    x = dpt.asarray(np.arange(5, dtype="f4"))
    queue.submit(level_zero_route.load(*where, spirv, options).kernel("scale"), [x], [5])
    assert dpt.asnumpy(x).tolist() == [0, 3, 6, 9, 12]


@pytest.mark.usefixtures("ocloc")
def test_an_error_shows_the_source_line():
    with pytest.raises(SyclProgramCompilationError) as caught:
        ocloc.to_spirv(SOURCE, "0x9a49")
    assert "4 |     x[get_global_id(0)] *= FACTOR;" in str(explain(caught.value, SOURCE))


@pytest.mark.usefixtures("ocloc")
@pytest.mark.parametrize("device", ["tgllp", "dg2"])
def test_these_gpus_reject_double(device):
    """The compile tests rely on it to show that no double is left in a kernel."""
    with pytest.raises(SyclProgramCompilationError) as caught:
        ocloc.to_binary(SOURCE.replace("float", "double"), device, "-DFACTOR=3")
    assert "cl_khr_fp64" in caught.value.log


def test_without_ocloc_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setattr(ocloc, "ocloc", lambda: None)
    with pytest.raises(SyclProgramCompilationError, match=r"intel-opencl-icd.*opencl:gpu"):
        ocloc.to_spirv(SOURCE, "dg2")


def test_without_ocloc_the_same_gpu_is_reached_through_opencl(monkeypatch):
    devices = [("level_zero", 0x56A0), ("opencl", 0), ("opencl", 0x9A49), ("opencl", 0x56A0)]
    monkeypatch.setattr(intel_gpu, "ocloc", lambda: None)
    assert intel_gpu.buildable_twin(0, devices) == 3
    assert intel_gpu.buildable_twin(0, devices[:3]) == 0
    monkeypatch.setattr(intel_gpu, "ocloc", object)
    assert intel_gpu.buildable_twin(0, devices) == 0


@pytest.mark.usefixtures("ocloc")
def test_a_compiler_that_crashes_gives_an_error():
    with pytest.raises(SyclProgramCompilationError, match="ocloc could not compile"):
        ocloc.to_spirv(f"#pragma clang __debug crash\n{SOURCE}", "dg2", "-DFACTOR=3")
