"""Discrete Fourier transforms, as in `numpy.fft` and the array API's extension of that name.

`n`, or `s` for several axes, is the length of the signal, to which the input is cut or padded with
zeros. `norm` says which direction is divided by that length: "backward" (the default), "forward",
or "ortho" for both by its root.
"""

import operator
from typing import Any

import numpy as np

import dpx.tensor as xp
from dpx import libraries
from dpx.compiler import ir
from dpx.compiler.strides import axis_order, dense_strides, replaced
from dpx.engine.array import Layout
from dpx.engine.dispatch import traced
from dpx.engine.primitives import cast, default_dtype, deliver, uninitialised
from dpx.tensor._axes import as_ints, normalize_axis
from dpx.tensor._conversion import as_array, static_value

__all__ = [
    "fft",
    "fft2",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
]

_OPPOSITE = {None: "forward", "backward": "forward", "ortho": "ortho", "forward": "backward"}
_MOST_AXES = 3  # in one transform of oneMKL or cuFFT


def _opposite(norm: Any) -> str:
    if norm not in _OPPOSITE:
        raise ValueError(f'Invalid norm value {norm}; should be "backward", "ortho" or "forward".')
    return _OPPOSITE[norm]


def _resized(x: Any, axis: int, n: int) -> Any:
    if n > x.shape[axis]:
        return xp.concat(
            [x, xp.zeros(replaced(x.shape, axis, n - x.shape[axis]), x.dtype)], axis=axis
        )
    return x._view(replaced(x.shape, axis, n), x.strides)


def _call(routine: str, x: Any, lengths: dict[int, int], norm: str) -> Any:
    """Transform distinct axes, each to its length; "irfftn" takes only one."""
    last, n = list(lengths.items())[-1]
    for axis, length in lengths.items():
        x = _resized(x, axis, length // 2 + 1 if routine == "irfftn" else length)
    dtype = ir.real_of(x.dtype) if routine == "irfftn" else ir.complex_of(x.dtype)
    shape = replaced(x.shape, last, n // 2 + 1 if routine == "rfftn" else n)
    layout = Layout(dtype, shape, dense_strides(shape, axis_order(x.shape, x.strides)))
    if not layout.size:
        return uninitialised(layout)
    options = {"s": tuple(lengths.values()), "axes": tuple(lengths), "norm": norm}
    return libraries.call(routine, [x], [layout], **options)[0]


def _steps(routine: str, x: Any, s: Any, axes: Any) -> list[tuple[int, int]]:
    """Return each axis with the length of its signal."""
    lengths = None if s is None else list(s)
    if axes is None:
        axes = range(x.ndim) if lengths is None else range(-len(lengths), 0)
    axes = [normalize_axis(axis, x.ndim) for axis in axes]
    if lengths is not None and len(lengths) != len(axes):
        raise ValueError("Shape and axes have different lengths.")
    steps = []
    for k, axis in enumerate(axes):
        n = None if lengths is None else lengths[k]
        if n is None and routine == "irfftn" and k == len(axes) - 1:
            n = 2 * (x.shape[axis] - 1)
        elif n is None or n == -1:
            n = x.shape[axis]
        steps.append((axis, _length(n)))
    return steps


def _length(n: Any) -> int:
    if (length := operator.index(n)) < 1:
        raise ValueError(f"Invalid number of FFT data points ({n}) specified.")
    return length


@traced("x")
def _transform(routine: str, x: Any, s: Any, axes: Any, norm: Any, out: Any = None) -> Any:
    norm, steps = _opposite(_opposite(norm)), _steps(routine, x, s, axes)
    if routine == "rfftn" and x.dtype.kind == "c":
        raise TypeError(f"rfft and its kin take real numbers, not {x.dtype}; use fft")
    if routine in ("rfftn", "irfftn") and not steps:
        raise IndexError("a real transform needs at least one axis")
    dtype = np.promote_types(x.dtype, ir.float32) if x.dtype.kind in "fc" else default_dtype(float)
    if steps:
        x = cast(x, dtype if routine == "rfftn" else ir.complex_of(dtype))
    final = steps.pop() if routine == "irfftn" else None
    if final is not None:
        routine, steps = "ifftn", steps[::-1]
    while steps:  # from the last axis on, as in NumPy, which matters if one is repeated
        lengths = dict([steps.pop()])
        while steps and len(lengths) < _MOST_AXES and steps[-1][0] not in lengths:
            lengths = dict([steps.pop(), *lengths.items()])
        x = _call(routine, x, lengths, norm)
        routine = routine.removeprefix("r")
    result = x if final is None else _call("irfftn", x, dict([final]), norm)
    if out is not None and out.shape != result.shape:
        raise ValueError(f"output array has wrong shape: {out.shape}, not {result.shape}")
    return deliver(result, out)


def _along(routine: str, x: Any, n: Any, axis: Any, norm: Any, out: Any) -> Any:
    return _transform(routine, x, None if n is None else (_length(n),), (axis,), norm, out)


def _across(routine: str, x: Any, s: Any, axes: Any, norm: Any, out: Any) -> Any:
    s, axes = (None if items is None else tuple(items) for items in (s, axes))
    return _transform(routine, x, s, axes, norm, out)


def fft(x: Any, /, n: Any = None, axis: int = -1, norm: Any = None, out: Any = None) -> Any:
    """Return the transform, along an axis."""
    return _along("fftn", x, n, axis, norm, out)


def ifft(x: Any, /, n: Any = None, axis: int = -1, norm: Any = None, out: Any = None) -> Any:
    """Return the inverse of `fft`, along an axis."""
    return _along("ifftn", x, n, axis, norm, out)


def rfft(x: Any, /, n: Any = None, axis: int = -1, norm: Any = None, out: Any = None) -> Any:
    """Return the frequencies from 0 up of the transform of real numbers, along an axis."""
    return _along("rfftn", x, n, axis, norm, out)


def irfft(x: Any, /, n: Any = None, axis: int = -1, norm: Any = None, out: Any = None) -> Any:
    """Return the real signal, by default of even length, whose `rfft` is `x`, along an axis."""
    return _along("irfftn", x, n, axis, norm, out)


def hfft(x: Any, /, n: Any = None, axis: int = -1, norm: Any = None, out: Any = None) -> Any:
    """Return the real transform of a Hermitian signal, of which `x` is the first half."""
    return irfft(xp.conj(x), n, axis, _opposite(norm), out)


def ihfft(x: Any, /, n: Any = None, axis: int = -1, norm: Any = None, out: Any = None) -> Any:
    """Return the inverse of `hfft`."""
    result = rfft(x, n, axis, _opposite(norm), out)
    return xp.conj(result, out=result)


def fftn(x: Any, /, s: Any = None, axes: Any = None, norm: Any = None, out: Any = None) -> Any:
    """Return `fft` over several axes, by default all."""
    return _across("fftn", x, s, axes, norm, out)


def ifftn(x: Any, /, s: Any = None, axes: Any = None, norm: Any = None, out: Any = None) -> Any:
    """Return `ifft` over several axes, by default all."""
    return _across("ifftn", x, s, axes, norm, out)


def rfftn(x: Any, /, s: Any = None, axes: Any = None, norm: Any = None, out: Any = None) -> Any:
    """Return `rfft` over several axes, by default all; the last of them is halved."""
    return _across("rfftn", x, s, axes, norm, out)


def irfftn(x: Any, /, s: Any = None, axes: Any = None, norm: Any = None, out: Any = None) -> Any:
    """Return `irfft` over several axes, by default all; the last of them becomes real."""
    return _across("irfftn", x, s, axes, norm, out)


def fft2(x: Any, /, s: Any = None, axes: Any = (-2, -1), norm: Any = None, out: Any = None) -> Any:
    """Return `fftn`, by default over the last two axes."""
    return fftn(x, s, axes, norm, out)


def ifft2(x: Any, /, s: Any = None, axes: Any = (-2, -1), norm: Any = None, out: Any = None) -> Any:
    """Return `ifftn`, by default over the last two axes."""
    return ifftn(x, s, axes, norm, out)


def rfft2(x: Any, /, s: Any = None, axes: Any = (-2, -1), norm: Any = None, out: Any = None) -> Any:
    """Return `rfftn`, by default over the last two axes."""
    return rfftn(x, s, axes, norm, out)


def irfft2(
    x: Any, /, s: Any = None, axes: Any = (-2, -1), norm: Any = None, out: Any = None
) -> Any:
    """Return `irfftn`, by default over the last two axes."""
    return irfftn(x, s, axes, norm, out)


def _shifted(x: Any, axes: Any, direction: int) -> Any:
    x = as_array(x)
    axes = tuple(range(x.ndim)) if axes is None else as_ints(axes)
    return xp.roll(x, tuple(direction * (x.shape[axis] // 2) for axis in axes), axes)


def fftshift(x: Any, /, axes: Any = None) -> Any:
    """Return a spectrum with frequency 0 in the middle of some axes, by default all."""
    return _shifted(x, axes, 1)


def ifftshift(x: Any, /, axes: Any = None) -> Any:
    """Return the inverse of `fftshift`."""
    return _shifted(x, axes, -1)


def _frequencies(n: Any, d: Any, is_real: bool, dtype: Any, device: Any) -> Any:
    if not isinstance(n := static_value(n), int | np.integer) or n < 0:
        raise ValueError(f"n should be an integer that is not negative, and is {n!r}")
    if dtype is not None and np.dtype(dtype).kind != "f":
        raise ValueError(f"frequencies have a real floating-point dtype, not {np.dtype(dtype)}")
    k = xp.arange(n // 2 + 1 if is_real else n, device=getattr(d, "sycl_queue", device))
    result = (k if is_real else xp.where(2 * k < n, k, k - n)) * (1.0 / (n * d))
    return result if dtype is None else xp.astype(result, dtype, copy=False)


def fftfreq(n: int, /, d: Any = 1.0, device: Any = None, *, dtype: Any = None) -> Any:
    """Return the frequencies of `fft` for `n` samples that are `d` apart."""
    return _frequencies(n, d, False, dtype, device)


def rfftfreq(n: int, /, d: Any = 1.0, device: Any = None, *, dtype: Any = None) -> Any:
    """Return the frequencies of `rfft` for `n` samples that are `d` apart."""
    return _frequencies(n, d, True, dtype, device)
