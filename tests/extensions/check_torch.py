"""`make torch`: extensions on real PyTorch tensors. PyTorch is too large for every run."""

import numpy as np
import pytest
import torch

import dpx.tensor as dpt


@pytest.fixture(scope="session")
def numerics(workshop):
    return workshop.load(workshop.example("numerics"), "numerics")


def test_tensors_are_read_and_written(numerics, host_route):
    x = torch.arange(24.0).reshape(4, 6)
    start, end, out = x.T[1::2], torch.tensor(2.0).expand(4), torch.zeros(4, 3)
    assert numerics.lerp(start, end, 0.5, out=(target := out.T)) is target
    assert torch.equal(target, torch.lerp(start, end, 0.5))
    assert torch.equal(torch.tensor(numerics.diff(x, 0).tolist()), torch.diff(x, dim=0))
    assert float(numerics.sum_of_squares(x[:0])) == 0
    expected = (x[:-1] + x[1:]) / 2
    numerics.lerp(x[:-1], dpt.asarray(x[1:].numpy()), 0.5, out=x[1:])
    assert torch.equal(x[1:], expected)


def test_a_tensor_is_in_place_where_the_device_reaches_it(probe, host_route):
    x = torch.arange(10)[5:]
    assert (probe.address(x) == x.data_ptr()) == (host_route == "in_place")
    probe.increment_reopened(x)
    assert x.tolist() == [6, 7, 8, 9, 10]


def test_every_dtype(toolkit):
    for dtype in map(np.dtype, "?bBhHiIlLefdFD"):
        x = torch.zeros(2, dtype=getattr(torch, dtype.name))
        assert toolkit.typenum_among_all(x) == dtype.num


@pytest.mark.parametrize(
    ("tensor", "message"),
    [
        (torch.ones(2, requires_grad=True), "detach"),
        (torch.ones(2, dtype=torch.bfloat16), "dtype"),
        (torch.ones(2, dtype=torch.complex64).conj(), "resolve_conj"),
        (torch.tensor([1j]).conj().imag, "resolve_neg"),
        (torch.ones(2).to_sparse(), "strided"),
        (torch.ones(2, device="meta"), "meta"),
    ],
)
def test_what_dlpack_cannot_describe_is_refused(toolkit, tensor, message):
    with pytest.raises((BufferError, RuntimeError, ValueError), match=message):
        toolkit.copy(tensor)


@pytest.mark.parametrize(
    ("tensor", "remedy"),
    [
        (torch.tensor([1 + 2j]).conj().imag, "resolve_neg"),
        (torch.tensor([2j]).conj(), "resolve_conj"),
    ],
)
def test_a_lazy_sign_is_never_lost(tensor, remedy):
    for copy in (None, True, False):
        with pytest.raises(BufferError, match=remedy):
            dpt.from_dlpack(tensor, copy=copy)
    for convert in (dpt.asarray, lambda x: dpt.asarray([x]), lambda x: dpt.add(1, x)):
        with pytest.raises(RuntimeError, match=remedy):  # PyTorch's own, from __array__
            convert(tensor)
    marked = type("Marked", (torch.Tensor,), {"__cuda_array_interface__": {}})  # as on a GPU
    with pytest.raises(BufferError, match=remedy):
        dpt.asarray(tensor.as_subclass(marked))
    resolved = getattr(tensor, remedy)()
    assert dpt.from_dlpack(resolved).tolist() == dpt.asarray(resolved).tolist() == tensor.tolist()
