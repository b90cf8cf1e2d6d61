"""The order of DLPack exchanges with libraries that, like PyTorch on an XPU, order nothing.

PyTorch has no SYCL device without an Intel GPU. Its part is played by a queue whose work dpx does
not see, behind the four functions of `torch.xpu` that dpx calls.
"""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt
from dpx.tensor._dlpack import Foreign

SIZE, DELAY = 16, 2_000_000


@pytest.fixture
def theirs(queue):
    if queue.backend.name == "cuda":
        pytest.skip("an NVIDIA GPU's memory is exchanged as CUDA's")
    return dpx.SyclQueue(queue.sycl_device, property="in_order")


@pytest.fixture(params=["pooled stream", "external stream"])
def torch(request, theirs, monkeypatch):
    idle = dpx.SyclQueue(theirs.sycl_device)
    pooled, current = (theirs, idle) if request.param == "pooled stream" else (idle, theirs)
    xpu = SimpleNamespace(
        is_initialized=lambda: True,
        device_count=lambda: 1,
        synchronize=lambda device: pooled.wait(),
        current_stream=lambda device: SimpleNamespace(synchronize=current.wait),
    )
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(xpu=xpu))


def unseen(pointer, queue):
    """Return an array at an address, which keeps nothing alive and is ordered against nothing."""
    described = {"data": (pointer, False), "shape": (SIZE,), "typestr": "|i4", "strides": None}
    interface = described | {"version": 1, "syclobj": queue}
    return dpt.asarray(SimpleNamespace(__sycl_usm_array_interface__=interface), copy=False)


def test_dpx_follows_the_producers_kernel(torch, theirs, kernels):
    x = dpt.zeros(SIZE, dtype="i4")
    capsule = x.__dlpack__()
    tensor = SimpleNamespace(__dlpack__=lambda **_: capsule, __dlpack_device__=x.__dlpack_device__)
    written = unseen(x._pointer, theirs)
    theirs.submit_async(kernels["slow_fill"], [written, 7], [SIZE])
    assert dpt.asnumpy(dpt.from_dlpack(tensor)).tolist() == [7] * SIZE


def check_a_borrowers_read(theirs, kernels, keeps_array, **options):
    dpx.memory.release_pool()
    x, total = dpt.full(SIZE, 5, dtype="i4"), dpt.zeros(SIZE, dtype="i4", sycl_queue=theirs)
    tensor, fives = Foreign(x.__dlpack__(**options)), unseen(x._pointer, theirs)
    theirs.submit_async(kernels["add_to"], [total, fives, DELAY], [SIZE])
    del tensor
    if keeps_array:
        x.sycl_queue.memset(x, 0)
    else:
        del x
        later = [dpx.memory.MemoryUSMDevice(4 * SIZE) for _ in range(50)]
        for memory in later:
            memory.copy_from_host(np.zeros(SIZE, "i4"))
    assert dpt.asnumpy(total).tolist() == [5] * SIZE


@pytest.mark.parametrize("keeps_array", [True, False], ids=["write", "reuse"])
def test_dpx_follows_torchs_kernel_once_it_lets_go(torch, theirs, kernels, keeps_array):
    check_a_borrowers_read(theirs, kernels, keeps_array)


@pytest.mark.parametrize("keeps_array", [True, False], ids=["write", "reuse"])
def test_dpx_follows_the_stream_that_a_borrower_named(theirs, kernels, keeps_array):
    check_a_borrowers_read(theirs, kernels, keeps_array, stream=theirs)
