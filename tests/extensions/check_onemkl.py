"""`make mkl`: the oneMKL example, whose library is too large for every run."""

import numpy as np
import pytest

import dpx.tensor as dpt


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_gemm_is_ordered_with_dpxs_own_work(workshop, any_queue, dtype):
    if dtype == "float64" and not any_queue.sycl_device.has_aspect_fp64:
        pytest.skip("this device has no float64")
    matmul = workshop.load(workshop.example("onemkl_gemm"), "onemkl_gemm").matmul
    random = np.random.default_rng(0)
    a, b = (random.integers(-9, 9, shape).astype(dtype) for shape in [(301, 200), (200, 100)])
    x = dpt.asarray(a, sycl_queue=any_queue)
    result = matmul((x * 2)[1:], dpt.asarray(b, sycl_queue=any_queue)) + 1
    np.testing.assert_array_equal(dpt.asnumpy(result), (a * 2)[1:] @ b + 1)
    np.testing.assert_array_equal(dpt.asnumpy(matmul(x, b)), a @ b)
    with pytest.raises(ValueError, match="shapes"):
        matmul(x, x)
