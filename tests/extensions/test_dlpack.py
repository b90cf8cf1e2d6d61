"""The casters take any object that has DLPack. check_torch.py does the same with real tensors."""

import sys

import numpy as np
import pytest

import dpx.tensor as dpt


class Tensor:
    """An array that shows nothing but DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class OldTensor(Tensor):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


class CopyingTensor(Tensor):
    def __dlpack__(self, *, copy=None, **options):
        if copy is False:
            raise BufferError("this tensor exports only copies")
        return self.array.__dlpack__(copy=True, **options)


def test_reading_and_writing(probe, queue, array_of):
    source, out = array_of(np.arange(12).reshape(3, 4)), array_of(np.zeros((4, 3), np.int64))
    tensor = Tensor(source[::-1, 1:])
    assert probe.same(tensor) is tensor
    assert probe.layout(tensor) == ([3, 3], [-4, 1], False, False)
    assert probe.dtype_name(tensor, 1.0) == "int64"
    probe.increment(queue, tensor, Tensor(out[1:].T), 10**7)
    assert out.tolist() == [[0, 0, 0], [10, 6, 2], [11, 7, 3], [12, 8, 4]]
    with pytest.raises(TypeError, match="float32, got one of int64"):
        probe.explicit_view(tensor)


def test_device_memory_is_not_copied(probe):
    x = dpt.arange(10)
    assert probe.address(Tensor(x[5:])) == probe.address(x) + 40


def test_what_may_not_be_written_is_only_read(probe, queue, host_route):
    frozen, out = np.arange(3), np.zeros(3, np.int64)
    frozen.flags.writeable = False
    for tensor, error, message in [
        (Tensor(frozen), ValueError, "writable Tensor, got a read-only one"),
        (OldTensor(np.arange(3)), ValueError, "read-only"),
        (CopyingTensor(np.arange(3)), BufferError, "only copies"),
    ]:
        out[:] = 0
        probe.increment(queue, tensor, out, 0)
        assert out.tolist() == [1, 2, 3]
        with pytest.raises(error, match=message):
            probe.increment(queue, out, tensor, 0)
        assert tensor.array.tolist() == [0, 1, 2]


def test_a_refused_export_is_reported(toolkit):
    with pytest.raises(BufferError, match="DLPack only supports"):
        toolkit.copy(Tensor(np.array(["a"])))
    with pytest.raises(TypeError, match="incompatible function arguments"):
        toolkit.copy(Tensor)


def test_views_and_overlap(toolkit, array_of):
    x = array_of(np.arange(6, dtype=np.int8).reshape(2, 3))
    assert toolkit.overlap(Tensor(x), x) == (True, True)
    assert toolkit.set_row_then_copy(Tensor(x), 1, 9, True).tolist() == [[0, 1, 2], [9, 9, 9]]
    assert toolkit.select(Tensor(x), 1, 0).tolist() == [0, 9]


def test_every_export_is_given_back(probe, queue, array_of):
    x = array_of(np.arange(3))
    before = sys.getrefcount(x)
    for _ in range(5):
        probe.increment(queue, Tensor(x), Tensor(x), 0)
        probe.dtype_name(Tensor(x), 1.0)
    queue.wait()
    assert sys.getrefcount(x) == before
