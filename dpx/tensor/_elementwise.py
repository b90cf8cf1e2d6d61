"""The elementwise functions by name: one for each row of the op table, and those made of rows."""

import builtins
import math
import operator
from typing import Any

import numpy as np

from dpx.compiler import ir
from dpx.compiler.graph import Host
from dpx.compiler.ops import TABLE, numpy_rows
from dpx.engine.dispatch import traced
from dpx.engine.primitives import cast, copied, default_dtype, deliver, layout_like, mapped
from dpx.engine.trace import Tracer
from dpx.tensor._ufunc import Operand, evaluate, function_of, with_two_results

# fmt: off
__all__ = [
    "abs", "absolute", "acos", "acosh", "add", "angle", "arccos", "arccosh", "arcsin", "arcsinh",
    "arctan", "arctan2", "arctanh", "around", "asin", "asinh", "atan", "atan2", "atanh",
    "bitwise_and", "bitwise_count", "bitwise_invert", "bitwise_left_shift", "bitwise_not",
    "bitwise_or", "bitwise_right_shift", "bitwise_xor", "cbrt", "ceil", "clip", "conj", "conjugate",
    "copysign", "cos", "cosh", "deg2rad", "degrees", "divide", "divmod", "equal",
    "erf", "erfc", "exp", "exp2", "expm1", "fabs", "fix", "float_power", "floor", "floor_divide",
    "fmax", "fmin", "fmod", "frexp", "gcd", "greater", "greater_equal", "heaviside", "hypot",
    "imag", "invert", "isclose", "isfinite", "isinf", "isnan", "isneginf", "isposinf", "lcm",
    "ldexp", "left_shift", "less", "less_equal", "log", "log10", "log1p", "log2", "logaddexp",
    "logaddexp2", "logical_and", "logical_not", "logical_or", "logical_xor", "maximum", "minimum",
    "mod", "modf", "multiply", "nan_to_num", "negative", "nextafter", "not_equal", "positive",
    "pow", "power", "rad2deg", "radians", "real", "reciprocal", "remainder", "right_shift", "rint",
    "round", "sign", "signbit", "sin", "sinc", "sinh", "spacing", "sqrt", "square", "subtract",
    "tan", "tanh", "true_divide", "trunc",
]
# fmt: on

abs = absolute = function_of(TABLE["abs"])
acos = arccos = function_of(TABLE["acos"])
acosh = arccosh = function_of(TABLE["acosh"])
add = function_of(TABLE["add"])
asin = arcsin = function_of(TABLE["asin"])
asinh = arcsinh = function_of(TABLE["asinh"])
atan = arctan = function_of(TABLE["atan"])
atan2 = arctan2 = function_of(TABLE["atan2"])
atanh = arctanh = function_of(TABLE["atanh"])
bitwise_and = function_of(TABLE["bitwise_and"])
bitwise_count = function_of(TABLE["bitwise_count"])
bitwise_invert = bitwise_not = invert = function_of(TABLE["bitwise_invert"])
bitwise_left_shift = left_shift = function_of(TABLE["bitwise_left_shift"])
bitwise_or = function_of(TABLE["bitwise_or"])
bitwise_right_shift = right_shift = function_of(TABLE["bitwise_right_shift"])
bitwise_xor = function_of(TABLE["bitwise_xor"])
cbrt = function_of(TABLE["cbrt"])
ceil = function_of(TABLE["ceil"])
conj = conjugate = function_of(TABLE["conj"])
copysign = function_of(TABLE["copysign"])
cos = function_of(TABLE["cos"])
cosh = function_of(TABLE["cosh"])
deg2rad = radians = function_of(TABLE["deg2rad"])
divide = true_divide = function_of(TABLE["divide"])
equal = function_of(TABLE["equal"])
erf = function_of(TABLE["erf"])
erfc = function_of(TABLE["erfc"])
exp = function_of(TABLE["exp"])
exp2 = function_of(TABLE["exp2"])
expm1 = function_of(TABLE["expm1"])
fabs = function_of(TABLE["fabs"])
float_power = function_of(TABLE["float_power"])
floor = function_of(TABLE["floor"])
floor_divide = function_of(TABLE["floor_divide"], numpy_rows.FLOOR_DIVIDE)
fmax = function_of(TABLE["fmax"])
fmin = function_of(TABLE["fmin"])
fmod = function_of(TABLE["fmod"])
gcd = function_of(TABLE["gcd"])
greater = function_of(TABLE["greater"])
greater_equal = function_of(TABLE["greater_equal"])
heaviside = function_of(TABLE["heaviside"])
hypot = function_of(TABLE["hypot"])
imag = function_of(TABLE["imag"])
isfinite = function_of(TABLE["isfinite"])
isinf = function_of(TABLE["isinf"])
isnan = function_of(TABLE["isnan"])
lcm = function_of(TABLE["lcm"])
ldexp = function_of(TABLE["ldexp"])
less = function_of(TABLE["less"])
less_equal = function_of(TABLE["less_equal"])
log = function_of(TABLE["log"])
log10 = function_of(TABLE["log10"])
log1p = function_of(TABLE["log1p"])
log2 = function_of(TABLE["log2"])
logaddexp = function_of(TABLE["logaddexp"])
logaddexp2 = function_of(TABLE["logaddexp2"])
logical_and = function_of(TABLE["logical_and"])
logical_not = function_of(TABLE["logical_not"])
logical_or = function_of(TABLE["logical_or"])
logical_xor = function_of(TABLE["logical_xor"])
maximum = function_of(TABLE["maximum"])
minimum = function_of(TABLE["minimum"])
multiply = function_of(TABLE["multiply"])
negative = function_of(TABLE["negative"])
nextafter = function_of(TABLE["nextafter"])
not_equal = function_of(TABLE["not_equal"])
positive = function_of(TABLE["positive"])
pow = power = function_of(TABLE["pow"], numpy_rows.POWER_BY_A_NUMBER)
rad2deg = degrees = function_of(TABLE["rad2deg"])
real = function_of(TABLE["real"])
reciprocal = function_of(TABLE["reciprocal"])
remainder = mod = function_of(TABLE["remainder"])
rint = function_of(TABLE["rint"])
sign = function_of(TABLE["sign"])
signbit = function_of(TABLE["signbit"])
sin = function_of(TABLE["sin"])
sinc = function_of(TABLE["sinc"])
sinh = function_of(TABLE["sinh"])
spacing = function_of(TABLE["spacing"])
sqrt = function_of(TABLE["sqrt"])
square = function_of(TABLE["square"])
subtract = function_of(TABLE["subtract"])
tan = function_of(TABLE["tan"])
tanh = function_of(TABLE["tanh"])
trunc = fix = function_of(TABLE["trunc"])


# The rest are a few rows each, which fuse into one kernel.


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


@traced("a", "where", weak=("min", "max", "a_min", "a_max"))
def clip(
    a: Tracer,
    min: Operand | None = None,
    max: Operand | None = None,
    out: Tracer | None = None,
    *,
    a_min: Operand | None = None,
    a_max: Operand | None = None,
    **kwargs: Any,
) -> Tracer:
    """Return `a` limited to the range from `min` to `max`; None is no limit, and NaN spreads.

    `a_min` and `a_max` are NumPy's names for the limits. Other keywords are those of `minimum`.
    """
    if (min is not None and a_min is not None) or (max is not None and a_max is not None):
        raise ValueError("a limit is given twice, as min or max and as a_min or a_max")
    min, max = min if a_min is None else a_min, max if a_max is None else a_max
    result = _copy(a)
    for name, bound in (("maximum", min), ("minimum", max)):
        if isinstance(bound, Host) and bound.type is int and result.dtype.kind in "iu":
            bound = _within(bound, result.dtype, name)
        if bound is not None:
            result = _op(name, result, bound)
    return minimum(result, result, out, **kwargs) if kwargs else deliver(result, out)


def _within(bound: Host, dtype: ir.DType, name: str) -> Host:
    """A Python int beyond the dtype's range, on the side that it limits, limits nothing."""
    if name == "maximum":
        return bound.derive(max, int, Host.constant(int(np.iinfo(dtype).min)))
    return bound.derive(min, int, Host.constant(int(np.iinfo(dtype).max)))


@traced("a")
def round(a: Tracer, decimals: int = 0, out: Tracer | None = None) -> Tracer:
    """Return `a` rounded to a number of decimal places, with ties to even."""
    decimals = operator.index(decimals)
    if a.dtype.kind in "iu" and decimals >= 0:
        result = _copy(a)
    elif decimals == 0:
        result = _op("rint", a)
    elif a.dtype.kind == "c":
        parts = (round(_op(part, a), decimals) for part in ("real", "imag"))
        result = mapped(ir.make_complex, a.dtype, *parts)
    elif a.dtype.kind == "b":
        raise TypeError("a bool array cannot be rounded to decimals; convert it first")
    else:
        scale = 10.0 ** builtins.abs(decimals) if builtins.abs(decimals) <= 308 else math.inf
        there, back = ("multiply", "divide") if decimals > 0 else ("divide", "multiply")
        result = cast(_op(back, _op("rint", _op(there, a, scale)), scale), a.dtype)
    return deliver(result, out)


def _divmod(x1: Operand, x2: Operand, **options: Any) -> tuple[Tracer, Tracer]:
    """Return `x1 // x2` and `x1 % x2`."""
    return _op("floor_divide", x1, x2, **options), _op("remainder", x1, x2, **options)


def _modf(x: Operand, **options: Any) -> tuple[Tracer, Tracer]:
    """Return the fractional and the integral part, both with the sign of `x`."""
    x = _op("copysign", x, x, **options)  # in floating point
    whole = _op("trunc", x)
    fraction = _op("where", _op("isinf", x), 0, _op("subtract", x, whole))
    return _op("copysign", fraction, x), whole


def _frexp(x: Operand, **options: Any) -> tuple[Tracer, Tracer]:
    """Return a mantissa from 0.5 to 1 in magnitude, and the power of 2 that scales it to `x`."""
    x = _op("copysign", x, x, **options)
    exponent = _op("exponent", x)
    return _op("ldexp", x, _op("negative", exponent)), exponent


divmod = with_two_results(_divmod, 2)
modf = with_two_results(_modf, 1)
frexp = with_two_results(_frexp, 1)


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
        tolerance: Operand = b.derive(lambda b, r, a: a + r * builtins.abs(b), float, rtol, atol)
    else:
        tolerance = _op("add", atol, _op("multiply", rtol, _op("abs", b)))
    near = _op("less_equal", _op("abs", _op("subtract", a, b)), tolerance)
    close = _op("logical_or", _op("logical_and", near, _op("isfinite", b)), _op("equal", a, b))
    if equal_nan:
        close = _op("logical_or", close, _op("logical_and", _op("isnan", a), _op("isnan", b)))
    return close


@traced("x", weak=("nan", "posinf", "neginf"))
def nan_to_num(
    x: Tracer, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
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
def angle(z: Tracer, deg: bool = False) -> Tracer:
    """Return the argument of a complex number, in radians or in degrees."""
    radians = _op("atan2", _op("imag", z) if z.dtype.kind == "c" else 0, _op("real", z))
    return _op("rad2deg", radians) if deg else radians


@traced("x")
def isposinf(x: Tracer, out: Tracer | None = None) -> Tracer:
    """Return where `x` is positive infinity."""
    return _op("logical_and", _op("isinf", x), _op("logical_not", _op("signbit", x)), out=out)


@traced("x")
def isneginf(x: Tracer, out: Tracer | None = None) -> Tracer:
    """Return where `x` is negative infinity."""
    return _op("logical_and", _op("isinf", x), _op("signbit", x), out=out)


around = round
