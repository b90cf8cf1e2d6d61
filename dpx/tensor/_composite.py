"""The elementwise functions that are a few rows of the op table. They fuse into one kernel."""

import math
import operator
from typing import Any

import numpy as np

from dpx.compiler import ir
from dpx.compiler.graph import Host
from dpx.compiler.ops import TABLE
from dpx.engine.dispatch import traced
from dpx.engine.primitives import cast, copied, default_dtype, deliver, layout_like, mapped
from dpx.engine.trace import Tracer
from dpx.tensor._ufunc import Operand, evaluate


def _op(name: str, *operands: Any, **options: Any) -> Tracer:
    wrapped = [Host.constant(x) if isinstance(x, int | float) else x for x in operands]
    return evaluate(TABLE[name], wrapped, **options)


def _copy(x: Tracer) -> Tracer:
    return copied(x, layout_like(x.dtype, [x]))


@traced(weak=("condition", "x1", "x2"))
def where(
    condition: Operand, x1: Operand, x2: Operand, /, *, out: Tracer | None = None, order: str = "K"
) -> Tracer:
    """Return the elements of `x1` where `condition` is true, and those of `x2` elsewhere."""
    return _op("where", condition, x1, x2, out=out, order=order)


@traced("x", weak=("min", "max"))
def clip(
    x: Tracer,
    /,
    min: Operand | None = None,
    max: Operand | None = None,
    out: Tracer | None = None,
) -> Tracer:
    """Return `x` limited to the range from `min` to `max`; None is no limit, and NaN spreads."""
    result = _copy(x)
    for name, bound in (("maximum", min), ("minimum", max)):
        if isinstance(bound, Host) and bound.type is int and result.dtype.kind in "iu":
            bound = _within(bound, result.dtype, name)
        if bound is not None:
            result = _op(name, result, bound)
    return deliver(result, out)


def _within(bound: Host, dtype: ir.DType, name: str) -> Host:
    """A Python int beyond the dtype's range, on the side that it limits, limits nothing."""
    if name == "maximum":
        return bound.derive(max, int, Host.constant(int(np.iinfo(dtype).min)))
    return bound.derive(min, int, Host.constant(int(np.iinfo(dtype).max)))


@traced("x")
def round(x: Tracer, /, decimals: int = 0, out: Tracer | None = None) -> Tracer:
    """Return `x` rounded to a number of decimal places, with ties to even."""
    decimals = operator.index(decimals)
    if x.dtype.kind in "iu" and decimals >= 0:
        result = _copy(x)
    elif decimals == 0:
        result = _op("rint", x)
    elif x.dtype.kind == "c":
        parts = (round(_op(part, x), decimals) for part in ("real", "imag"))
        result = mapped(ir.make_complex, x.dtype, *parts)
    elif x.dtype.kind == "b":
        raise TypeError("a bool array cannot be rounded to decimals; convert it first")
    else:
        scale = 10.0 ** abs(decimals) if abs(decimals) <= 308 else math.inf
        there, back = ("multiply", "divide") if decimals > 0 else ("divide", "multiply")
        result = cast(_op(back, _op("rint", _op(there, x, scale)), scale), x.dtype)
    return deliver(result, out)


@traced(weak=("x1", "x2"))
def divmod(x1: Operand, x2: Operand, /) -> tuple[Tracer, Tracer]:
    """Return `x1 // x2` and `x1 % x2`."""
    return _op("floor_divide", x1, x2), _op("remainder", x1, x2)


@traced("x")
def modf(x: Tracer, /) -> tuple[Tracer, Tracer]:
    """Return the fractional and the integral part, both with the sign of `x`."""
    x = _op("copysign", x, x)  # in floating point
    whole = _op("trunc", x)
    fraction = _op("where", _op("isinf", x), 0, _op("subtract", x, whole))
    return _op("copysign", fraction, x), whole


@traced("x")
def frexp(x: Tracer, /) -> tuple[Tracer, Tracer]:
    """Return a mantissa from 0.5 to 1 in magnitude, and the power of 2 that scales it to `x`."""
    exponent = _op("exponent", x)
    return _op("ldexp", x, _op("negative", exponent)), exponent


@traced(weak=("a", "b", "rtol", "atol"))
def isclose(
    a: Operand, b: Operand, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False
) -> Tracer:
    """Return where `abs(a - b) <= atol + rtol * abs(b)`; an infinity is close only to itself."""
    if isinstance(b, Host):
        b = b.derive(float, float) if b.type in (bool, int) else b
    elif b.dtype.kind in "biu":
        b = cast(b, default_dtype(float))
    rtol, atol = (Host.constant(x) if isinstance(x, float) else x for x in (rtol, atol))
    if isinstance(b, Host) and isinstance(rtol, Host) and isinstance(atol, Host):
        tolerance: Operand = b.derive(lambda b, r, a: a + r * abs(b), float, rtol, atol)
    else:
        tolerance = _op("add", atol, _op("multiply", rtol, _op("abs", b)))
    near = _op("less_equal", _op("abs", _op("subtract", a, b)), tolerance)
    close = _op("logical_or", _op("logical_and", near, _op("isfinite", b)), _op("equal", a, b))
    if equal_nan:
        close = _op("logical_or", close, _op("logical_and", _op("isnan", a), _op("isnan", b)))
    return close


@traced("x", weak=("nan", "posinf", "neginf"))
def nan_to_num(
    x: Tracer, /, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Tracer:
    """Replace NaN by `nan`, and infinities by the given or the largest finite numbers.

    With `copy=False`, `x` itself is changed.
    """
    if x.dtype.kind == "c":
        parts = (nan_to_num(_op(part, x), True, nan, posinf, neginf) for part in ("real", "imag"))
        result = mapped(ir.make_complex, x.dtype, *parts)
    elif x.dtype.kind == "f":
        largest = float(np.finfo(x.dtype).max)
        result = _op("where", _op("isnan", x), nan, x)
        result = _op("where", isposinf(x), largest if posinf is None else posinf, result)
        result = _op("where", isneginf(x), -largest if neginf is None else neginf, result)
        result = cast(result, x.dtype)
    else:
        result = _copy(x)
    return deliver(result, None if copy else x)


@traced("z")
def angle(z: Tracer, /, deg: bool = False) -> Tracer:
    """Return the argument of a complex number, in radians or in degrees."""
    radians = _op("atan2", _op("imag", z) if z.dtype.kind == "c" else 0, _op("real", z))
    return _op("rad2deg", radians) if deg else radians


@traced("x")
def isposinf(x: Tracer, /, out: Tracer | None = None) -> Tracer:
    """Return where `x` is positive infinity."""
    return _op("logical_and", _op("isinf", x), _op("logical_not", _op("signbit", x)), out=out)


@traced("x")
def isneginf(x: Tracer, /, out: Tracer | None = None) -> Tracer:
    """Return where `x` is negative infinity."""
    return _op("logical_and", _op("isinf", x), _op("signbit", x), out=out)
