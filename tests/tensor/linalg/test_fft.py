"""dpx.tensor.fft against NumPy."""

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt
from dpx.tensor import fft

REAL_INPUT = ("rfft", "ihfft", "rfft2", "rfftn")
PRECISIONS = pytest.mark.parametrize("dtype", ["complex64", "complex128"])


def test_all_of_numpys_names():
    assert set(fft.__all__) == set(np.fft.__all__)


@PRECISIONS
@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"])
def test_one_axis(name, dtype, sample, on_device, close):
    function, a = getattr(np.fft, name), sample((6, 3, 10), dtype)
    x = on_device(a := a.real.copy() if name in REAL_INPUT else a)
    for n, axis, norm in [(None, -1, None), (7, 2, "ortho"), (16, 0, "forward"), (1, 1, None)]:
        close(function(x, n, axis, norm), function(a, n, axis, norm))
    close(function(x.T[::-1], axis=0), function(a.T[::-1], axis=0))
    close(function(x.reshape(-1)[1:]), function(a.reshape(-1)[1:]))
    close(function(x.real), function(a.real))
    close(function(x[:0]), function(a[:0]))
    assert np.array_equal(x, a)


@PRECISIONS
@pytest.mark.parametrize(
    "name", [kind + n for kind in ("fft", "ifft", "rfft", "irfft") for n in "2n"]
)
def test_several_axes(name, dtype, sample, on_device, close):
    function, a = getattr(np.fft, name), sample((2, 5, 4, 6), dtype)
    x = on_device(a := a.real.copy() if name in REAL_INPUT else a)
    close(function(x), function(a))
    for s, axes in [((3, 8), (3, 1)), ((-1, 7), (0, 2)), (None, (1, 2, 3)), ((4, 6), (1, 1))]:
        close(function(x, s, axes, "ortho"), function(a, s, axes, "ortho"))
    assert np.array_equal(x, a)


def test_out_may_be_the_operand(sample, on_device, close):
    x = on_device(a := sample((4, 8), "complex64"))
    assert np.fft.fft(x, out=x) is x
    close(x, np.fft.fft(a))


def test_other_dtypes_become_numpys(on_device, close):
    for dtype in ("float16", "float64", "bool", "int8"):
        a = np.arange(6).astype(dtype)
        close(fft.fft(on_device(a)), np.fft.fft(a))
        close(fft.rfft(on_device(a)), np.fft.rfft(a))


@pytest.mark.parametrize("n", [1, 4, 7])
def test_frequencies_and_shifts(n, sample, on_device, close):
    close(fft.fftfreq(n, 0.1, dtype="float32"), np.fft.fftfreq(n, 0.1).astype("float32"))
    close(fft.rfftfreq(n, d=2, dtype="float32"), np.fft.rfftfreq(n, d=2).astype("float32"))
    x = on_device(a := sample((n, 5)))
    for axes in (None, 0, (1,)):
        close(np.fft.fftshift(x, axes), np.fft.fftshift(a, axes))
        close(np.fft.ifftshift(x, axes), np.fft.ifftshift(a, axes))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: fft.fft(x, 0), ValueError, "number of FFT data points"),
        (lambda x: fft.fft(x, -1), ValueError, "number of FFT data points"),
        (lambda x: fft.irfft(x[:, :1]), ValueError, "number of FFT data points"),
        (lambda x: fft.fft(x, axis=2), IndexError, "axis 2"),
        (lambda x: fft.ifft(x, norm="none"), ValueError, "Invalid norm"),
        (lambda x: fft.fftn(x, (2,), (0, 1)), ValueError, "different lengths"),
        (lambda x: fft.rfft(x + 1j), TypeError, "real numbers"),
        (lambda x: fft.fft(x, out=x), TypeError, "cannot cast"),
        (lambda x: fft.fftfreq(2.5), ValueError, "integer"),
    ],
)
def test_errors(call, error, words):
    with pytest.raises(error, match=words):
        call(dpt.ones((2, 4), dtype="float32"))


def diffuse(u, decay):
    return np.fft.irfft2(np.fft.rfft2(u * u) * decay) + u


def test_transforms_are_steps_of_one_plan(any_queue, sample, close):
    fast = dpx.jit(diffuse)
    for _ in range(3):
        a, b = sample((128, 256)), sample((128, 129))
        x, y = (dpt.asarray(host, sycl_queue=any_queue) for host in (a, b))
        close(fast(x, y), diffuse(a, b))
    assert all(f"name={name}" in str(fast.lower(x, y).graph) for name in ("rfftn", "irfftn"))
