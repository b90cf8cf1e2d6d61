"""Coordinates, and the sizes of convolutions with the matrix products that they amount to."""

import enum
import math
import operator
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, NamedTuple


def cdiv(a: int, b: int) -> int:
    """Divide, rounding up."""
    return -(-a // b)


def checked_int(name: str, value: Any, least: int) -> int:
    """Return an argument as an int, or raise an error that names it."""
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if (number := operator.index(value)) < least:
        raise ValueError(f"{name} must be at least {least}, not {number}")
    return number


def triple(name: str, value: Any, least: int) -> tuple[int, int, int]:
    """Return an argument as three ints, or raise an error that names it."""
    try:
        first, second, third = value
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be three integers, not {value!r}") from None
    each = f"each of {name}"
    return (
        checked_int(each, first, least),
        checked_int(each, second, least),
        checked_int(each, third, least),
    )


@dataclass(slots=True)
class dim3:
    """The size of a grid of work-groups, or a place in it. x varies fastest."""

    x: int = 1
    y: int = 1
    z: int = 1

    def __iter__(self) -> Iterator[int]:
        return iter((self.x, self.y, self.z))


class GemmCoord(NamedTuple):
    """Rows, columns and depth: of a matrix product, of a tile, or counted in tiles."""

    m: int
    n: int
    k: int


class ConvOperator(enum.StrEnum):
    """What a convolution computes: its output, or the gradient of its input or its filter."""

    fprop = "fprop"
    dgrad = "dgrad"
    wgrad = "wgrad"


class _Convolution:
    """What the two sizes share. Each spatial axis has an input, a filter and an output extent."""

    _AXES: tuple[str, ...]
    N: int
    C: int
    K: int

    def __post_init__(self: Any) -> None:
        outputs = [output for _, _, output in self._AXES]
        for field in fields(self):
            name, value = field.name, getattr(self, field.name)
            if value is not None or name not in outputs:
                object.__setattr__(
                    self, name, checked_int(name, value, int(not name.startswith("pad")))
                )
        for size, taps, output in self._AXES:
            pad, stride, dilation = (
                getattr(self, f"{name}_{size.lower()}") for name in ("pad", "stride", "dilation")
            )
            padded, reach = getattr(self, size) + 2 * pad, (getattr(self, taps) - 1) * dilation + 1
            if getattr(self, output) is None:
                if reach > padded:
                    raise ValueError(
                        f"the filter spans {reach} along {size}, and the padded input only {padded}"
                    )
                object.__setattr__(self, output, (padded - reach) // stride + 1)

    def implicit_gemm_size(self, conv_operator: ConvOperator | str) -> GemmCoord:
        """Return the size of the matrix product that computes the same as an operator."""
        if conv_operator not in list(ConvOperator):
            raise ValueError(
                f"conv_operator must be 'fprop', 'dgrad' or 'wgrad', not {conv_operator!r}"
            )
        inputs, taps, outputs = (
            math.prod(getattr(self, axis[which]) for axis in self._AXES) for which in range(3)
        )
        if conv_operator == ConvOperator.fprop:
            return GemmCoord(self.N * outputs, self.K, taps * self.C)
        if conv_operator == ConvOperator.dgrad:
            return GemmCoord(self.N * inputs, self.C, taps * self.K)
        return GemmCoord(self.K, taps * self.C, self.N * outputs)


@dataclass(frozen=True)
class Conv2dProblemSize(_Convolution):
    """An input (N, H, W, C), a filter (K, R, S, C) and an output (N, P, Q, K).

    P defaults to `(H + 2 * pad_h - (R - 1) * dilation_h - 1) // stride_h + 1`, and Q alike.
    """

    _AXES = ("HRP", "WSQ")

    N: int
    H: int
    W: int
    C: int
    K: int
    R: int
    S: int
    _: KW_ONLY
    P: int | None = None
    Q: int | None = None
    pad_h: int = 0
    pad_w: int = 0
    stride_h: int = 1
    stride_w: int = 1
    dilation_h: int = 1
    dilation_w: int = 1


@dataclass(frozen=True)
class Conv3dProblemSize(_Convolution):
    """An input (N, D, H, W, C), a filter (K, T, R, S, C) and an output (N, Z, P, Q, K).

    Z, P and Q default as in `Conv2dProblemSize`.
    """

    _AXES = ("DTZ", "HRP", "WSQ")

    N: int
    D: int
    H: int
    W: int
    C: int
    K: int
    T: int
    R: int
    S: int
    _: KW_ONLY
    Z: int | None = None
    P: int | None = None
    Q: int | None = None
    pad_d: int = 0
    pad_h: int = 0
    pad_w: int = 0
    stride_d: int = 1
    stride_h: int = 1
    stride_w: int = 1
    dilation_d: int = 1
    dilation_h: int = 1
    dilation_w: int = 1
