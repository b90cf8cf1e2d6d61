"""`log` and `cospi` on (0, 1), which normals are made of, by series.

In float64 on a CPU, the library's functions took a sixth of a normal's time more: they are calls,
and handle every argument. These are accurate to a few ulp.
"""

import math

from dpx.compiler import ir
from dpx.compiler.ir import Expr

_ONE, _ROOT_OF_HALF = 0x3FF0000000000000, 0x3FE6A09E667F3BCD  # as the bits of float64
_DIGITS = 52


def _polynomial(x: Expr, coefficients: list[float]) -> Expr:
    """Estrin's scheme, whose chains of dependent operations are short."""
    terms = [ir.const(coefficient, x.dtype) for coefficient in coefficients]
    while len(terms) > 1:
        x = ir.let("power", x)
        pairs = zip(terms[::2], terms[1::2], strict=False)
        terms = [ir.call("fma", high, x, low) for low, high in pairs] + terms[len(terms) & ~1 :]
        x = x * x
    return terms[0]


def log(u: Expr) -> Expr:
    """Return the logarithm of a positive number that is not subnormal."""
    if u.dtype != ir.float64:
        return ir.call("log", u)
    # u is m * 2**exponent, with m between the roots of 1/2 and 2.
    bits = ir.let("bits", ir.bitcast(u, ir.uint64) + (_ONE - _ROOT_OF_HALF))
    shifted = ir.bitcast(bits >> _DIGITS | _ONE + (_DIGITS << _DIGITS), ir.float64)
    exponent = shifted - (2.0**_DIGITS + 1023)
    m = ir.let("m", ir.bitcast((bits & 2**_DIGITS - 1) + _ROOT_OF_HALF, ir.float64))
    s = ir.let("s", (m - 1) / (m + 1))
    series = _polynomial(s * s, [2 / k for k in range(1, 20, 2)])
    return ir.call("fma", exponent, math.log(2), s * series)


def cospi(u: Expr) -> Expr:
    """Return `cos(pi * u)` of a number from 0 to 1."""
    if u.dtype != ir.float64:
        return ir.call("cospi", u)
    x = ir.let("x", 0.5 - u)
    sine = [(-1) ** (k // 2) * math.pi**k / math.factorial(k) for k in range(1, 22, 2)]
    return x * _polynomial(x * x, sine)
