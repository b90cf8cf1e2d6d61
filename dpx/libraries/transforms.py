"""The transforms fftn, ifftn, rfftn and irfftn, for a library that takes packed batches."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from dpx.compiler.ir import DType
from dpx.compiler.strides import Shape

ROUTINES = ("fftn", "ifftn", "rfftn", "irfftn")


class Batch(NamedTuple):
    """`number` transforms, side by side in C's order. `dtype` and `shape` are the signal's."""

    dtype: DType
    shape: Shape
    number: int
    is_forward: bool
    scale: float


def transform(
    execute: Callable[[Batch, Any, Any], None],
    routine: str,
    x: Any,
    result: Any,
    s: Shape,
    axes: Sequence[int],
    norm: str,
) -> None:
    """Have `execute(batch, source, destination)` fill `result`; it may change only a copy."""
    xp, is_forward = x.__array_namespace__(), not routine.startswith("i")
    order = [*(axis for axis in range(x.ndim) if axis not in axes), *axes]
    source, wanted = x.transpose(order), result.transpose(order)
    source = xp.asarray(source, order="C", copy=routine == "irfftn" or None)
    if routine == "irfftn":  # NumPy ignores these parts, where the libraries assume zeros
        source.imag[..., :: s[-1] // 2 if s[-1] % 2 == 0 else s[-1]] = 0
    elif source._pointer % (2 * source.real.itemsize):  # cuFFT reads real numbers in pairs
        source = source.copy()
    is_packed = wanted._layout.c_contiguous
    destination = wanted if is_packed else xp.empty_like(wanted, order="C")
    signal, points = source if is_forward else destination, math.prod(s)
    power = 0.5 if norm == "ortho" else (norm == "forward") == is_forward
    execute(
        Batch(signal.dtype, s, signal.size // points, is_forward, points**-power),
        source,
        destination,
    )
    if not is_packed:
        wanted[...] = destination
