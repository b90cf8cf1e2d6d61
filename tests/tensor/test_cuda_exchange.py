"""Arrays on an NVIDIA GPU share memory with CuPy and PyTorch, and their streams stay in order."""

import functools
import importlib

import numpy as np
import pytest

import dpx.tensor as dpt
from dpx.program import create_program_from_source

# It idles for tens of milliseconds, so work that is not ordered after it sees the old values.
SLOW_COPY = """
extern "C" __global__ void slow_copy(float *to, const float *from)
{
    for (long long start = clock64(); clock64() - start < 100000000;) {}
    to[threadIdx.x] = from[threadIdx.x];
}
"""
VALUES = np.arange(1, 65, dtype="f4")


@pytest.fixture
def cupy(queue):
    if queue.backend.name != "cuda":
        pytest.skip("the default device is not an NVIDIA GPU")
    return importlib.import_module("cupy")


@pytest.fixture
def torch(cupy):
    return importlib.import_module("torch")


@pytest.fixture(params=["default stream", "own stream"])
def stream(request, cupy):
    own = request.param == "own stream"
    with cupy.cuda.Stream(non_blocking=True) if own else cupy.cuda.Stream.null:
        cupy.zeros(64, "f4").copy().get()  # a first call loads code, which waits for the GPU
        yield
    cupy.cuda.Device().synchronize()


def still_being_written(queue):
    kernel = create_program_from_source(queue, SLOW_COPY).get_sycl_kernel("slow_copy")
    x, values = dpt.asarray(0 * VALUES, sycl_queue=queue), dpt.asarray(VALUES, sycl_queue=queue)
    queue.submit_async(kernel, [x, values], [64], [64])
    return x


def cupy_slow_copy(cupy, to, source):
    cupy.RawKernel(SLOW_COPY, "slow_copy")((1,), (64,), (to, source))
    return to


@pytest.mark.parametrize("take", ["from_dlpack", "asarray"])
def test_cupy_waits_for_dpx(cupy, stream, any_queue, take):
    borrowed = getattr(cupy, take)(still_being_written(any_queue))
    np.testing.assert_array_equal(borrowed.copy().get(), VALUES)


@pytest.mark.parametrize("take", [dpt.from_dlpack, dpt.asarray])
def test_dpx_waits_for_cupy(cupy, stream, take):
    dpt.asarray(VALUES) * 2
    theirs = cupy_slow_copy(cupy, cupy.zeros(64, "f4"), cupy.asarray(VALUES))
    np.testing.assert_array_equal(dpt.asnumpy(take(theirs) * 2), VALUES * 2)


@pytest.mark.parametrize("take", ["from_dlpack", "asarray"])
def test_the_pool_waits_for_a_borrower_that_is_still_reading(cupy, stream, take):
    borrowed = getattr(cupy, take)(dpt.asarray(VALUES))
    copied = cupy.zeros(64, "f4")
    dpt.zeros(64, dtype="f4")
    cupy_slow_copy(cupy, copied, borrowed)
    del borrowed
    reused = [dpt.zeros(64, dtype="f4") for _ in range(8)]
    np.testing.assert_array_equal(copied.get(), VALUES)
    assert not dpt.asnumpy(dpt.stack(reused)).any()


def test_torch_waits_for_dpx_and_dpx_for_torch(torch, any_queue):
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.ones(64, device="cuda") * 2
        borrowed = torch.from_dlpack(still_being_written(any_queue))
        torch.cuda._sleep(100_000_000)
        doubled = borrowed * 2
        np.testing.assert_array_equal(dpt.asnumpy(dpt.from_dlpack(doubled)), VALUES * 2)
        torch.cuda._sleep(100_000_000)
        np.testing.assert_array_equal(dpt.asnumpy(dpt.asarray(borrowed * 3)), VALUES * 3)


@pytest.mark.parametrize("usm_type", ["device", "shared"])
@pytest.mark.parametrize("view", [lambda m: m.T, lambda m: m[5:, ::3], lambda m: m[2, 3, ...]])
def test_views_are_shared_with_their_offset_and_strides(cupy, torch, view, usm_type):
    host = VALUES.reshape(8, 8).copy()
    x = dpt.asarray(host, usm_type=usm_type)
    as_tensor = functools.partial(torch.as_tensor, device="cuda")
    for take in cupy.from_dlpack, cupy.asarray, torch.from_dlpack, as_tensor:
        borrowed = take(view(x))
        borrowed += 100
        view(host)[...] += 100
        for back in dpt.from_dlpack(borrowed), dpt.asarray(borrowed):
            assert back._pointer == view(x)._pointer
            np.testing.assert_array_equal(dpt.asnumpy(back), view(host))
    np.testing.assert_array_equal(dpt.asnumpy(x), host)


def test_reversed_and_empty_arrays(cupy):
    for host in VALUES, VALUES[:0]:
        np.testing.assert_array_equal(
            dpt.asnumpy(dpt.asarray(cupy.asarray(host)[::-1])), host[::-1]
        )
        np.testing.assert_array_equal(cupy.asarray(dpt.asarray(host)[::-1]).get(), host[::-1])


def test_a_stream_must_be_an_integer(cupy):
    with pytest.raises(TypeError, match="CUDA stream's address"):
        dpt.asarray(VALUES).__dlpack__(stream="default")


def test_only_arrays_on_an_nvidia_gpu_have_the_interface(queue):
    assert hasattr(dpt.asarray(VALUES), "__cuda_array_interface__") == (
        queue.backend.name == "cuda"
    )
    assert not hasattr(dpt.asarray(VALUES, usm_type="host"), "__cuda_array_interface__")
