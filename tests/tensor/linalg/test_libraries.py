"""Choosing a device's library, and the order of its calls."""

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt
from dpx.libraries import library_for

SLOW_COPY = """
kernel void slow_copy(global float *out, global const float *x, int count) {
    uint noise = 1;
    for (int k = 0; k < 5000000; ++k) noise = noise * 1664525 + 1013904223 | 1;
    for (int k = 0; k < count; ++k) out[k] = x[k] + (noise == 0);
}
"""


@pytest.mark.parametrize(
    "function",
    [np.linalg.cholesky, np.linalg.inv, np.linalg.eigvalsh, np.linalg.svdvals, np.fft.rfft2],
)
def test_a_call_waits_for_its_operand(function, any_queue, sample, close):
    program = dpx.program.create_program_from_source(any_queue, SLOW_COPY)
    a = sample((12, 12))
    source = dpt.asarray(a := a @ a.T + np.eye(12, dtype="f"), sycl_queue=any_queue)
    for _ in range(3):
        x = dpt.zeros_like(source)
        any_queue.submit_async(
            program.get_sycl_kernel("slow_copy"), [x, source, np.int32(144)], [1]
        )
        close(function(x) * 2, function(a) * 2)


def test_doctor_names_the_library(run_script, queue):
    source = "import runpy; runpy.run_module('dpx', run_name='__main__')"
    name = library_for(queue.sycl_device).name
    assert name.split()[0].rstrip(",") in ("NumPy", "oneMKL", "CuPy")
    assert f"{queue.sycl_device.filter_string}: {name}" in run_script(source, "doctor").stdout


def test_an_unknown_library_is_refused(queue, monkeypatch):
    monkeypatch.setenv("DPX_LIBRARY", "lapack")
    with pytest.raises(ValueError, match="DPX_LIBRARY must be one of numpy, onemkl, cupy"):
        library_for.__wrapped__(queue.sycl_device)


def test_without_its_library_a_device_goes_through_the_host(run_script, queue):
    if not queue.sycl_device.is_cpu:
        pytest.skip("this hides oneMKL from the CPU device")
    source = """
        import warnings, numpy as np, dpx, dpx.tensor as dpt
        from dpx.libraries import onemkl
        onemkl._VERSIONS = dict.fromkeys(onemkl._VERSIONS, (0, 0))  # which no file has
        x = dpt.asarray([[2.0, 0], [0, 4]], dtype="float32")
        with warnings.catch_warnings(record=True) as seen:
            warnings.simplefilter("always")
            assert dpt.linalg.svdvals(x).tolist() == [4, 2]
            assert dpt.fft.rfft(x.T).tolist() == [[2, 2], [4, -4]]
        (warning,) = seen
        assert warning.category is dpx.HostWarning and warning.filename == __file__, warning
        assert "pip install 'onemkl-sycl-lapack==" in str(warning.message)
    """
    run_script(source, env={"DPX_LIBRARY": "onemkl", "DPX_COPY_NUMPY": "1"})
