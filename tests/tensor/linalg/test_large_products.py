"""Large products go to the device's library, if it has one. Small integers keep them exact."""

import dataclasses

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt
from dpx.libraries import DeviceBlas
from dpx.program import targets

VIEWS = {
    "plain": lambda x: x[0, :37, :37].copy(),
    "transposed": lambda x: x[0, :37, :37].T,
    "misaligned": lambda x: x[0, 1:38, 3:40],
    "strided": lambda x: x[0, 73::-2, :74:2],
    "stack": lambda x: x[:, :37, :37],
    "reversed stack": lambda x: x[::-1, :37, :37].mT,
}


@pytest.fixture
def calls(queue, monkeypatch):
    """Send small products to the library too, and list what it is asked."""
    gemm, made = DeviceBlas(queue.sycl_device).load(), []
    if gemm is None:
        pytest.skip("the device has no library for products; `make mkl` tests oneMKL's")
    target = targets.target_for(queue.sycl_device)
    target = dataclasses.replace(target, tuned=target.tuning._replace(matmul_library_least=(8, 1)))
    monkeypatch.setattr(targets, "_target", lambda *_: target)
    monkeypatch.setattr(DeviceBlas, "load", lambda _: lambda *x: made.append(x[0]) or gemm(*x))
    return made


def values(shape, dtype):
    x = np.random.default_rng(list(shape)).integers(-3, 4, (2, *shape))
    return (x[0] + 1j * x[1] if np.dtype(dtype).kind == "c" else x[0]).astype(dtype)


@pytest.mark.parametrize("dtype", ["float16", "float64", "complex128"])
def test_layouts(calls, dtype, on_device):
    a, b = values((3, 80, 81), dtype), values((3, 83, 79), dtype)
    x, y = on_device(a), on_device(b)
    for first in VIEWS.values():
        for second in VIEWS.values():
            got = dpt.asnumpy(first(x)[..., :33, :] @ second(y)[..., :35])
            np.testing.assert_array_equal(
                got, first(a)[..., :33, :] @ second(b)[..., :35], strict=True
            )
    assert len(calls) >= 20


def test_float16_is_summed_in_float32(calls):
    a = dpt.ones((16, 60_000), dtype="float16")
    assert (dpt.asnumpy(a @ a.T) == 60_000).all() and calls


def test_the_call_keeps_its_place_among_kernels(calls, any_queue):
    def step(x):
        x[...] = (x + 1) @ x.T % 5
        np.matmul(x, x, out=x)
        return x % 3

    host = values((131, 131), "float16")
    x, compiled = dpt.asarray(host, sycl_queue=any_queue), dpx.jit(step)
    results = [compiled(x)] + [compiled(x % 2) for _ in range(3)]
    expected = [step(host)] + [step(host % 2) for _ in range(3)]
    np.testing.assert_array_equal(list(map(dpt.asnumpy, results)), expected)
    assert len(calls) == 8


def test_which_products_go_to_it(monkeypatch):
    monkeypatch.setattr(DeviceBlas, "load", lambda _: print)

    def is_called(m, k, n, dtype, **options):
        operands = np.empty((m, k), dtype), np.empty((k, n), dtype)
        product = dpx.jit(lambda a, b: dpt.matmul(a, b, **options))
        return not product.lower(*operands, target="cuda").kernels

    assert is_called(900, 900, 900, "f8") and is_called(900, 900, 900, "f2")
    assert not is_called(900, 900, 900, "f4") and not is_called(900, 900, 900, "i8")
    assert not is_called(512, 512, 512, "f8") and not is_called(9000, 8, 9000, "f8")
    assert not is_called(900, 900, 900, "f8", split_k_slices=1)
