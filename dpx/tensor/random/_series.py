"""`log` and `cospi` on (0, 1), which normals are made of, by polynomials.

On a CPU the library's functions are much of a normal's time: they are calls, and handle every
argument. These are accurate to a few ulp.
"""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from dpx.compiler import ir
from dpx.compiler.ir import Expr

_ROOT_OF_HALF = math.sqrt(0.5)


def _shortened(series: list[float], largest: float, count: int) -> list[float]:
    """Return so many coefficients that are closest to a longer series, from 0 to `largest`."""
    rest = Polynomial([0] * count + series[count:]).convert([0, largest], Chebyshev)
    shortened = Polynomial(series[:count]) + rest.truncate(count).convert(kind=Polynomial)
    return [float(coefficient) for coefficient in shortened.coef]


def _polynomial(x: Expr, coefficients: list[float]) -> Expr:
    """Estrin's scheme, whose chains of dependent operations are short."""
    terms = [ir.const(coefficient, x.dtype) for coefficient in coefficients]
    while len(terms) > 1:
        x = ir.let("power", x)
        pairs = zip(terms[::2], terms[1::2], strict=False)
        terms = [ir.call("fma", high, x, low) for low, high in pairs] + terms[len(terms) & ~1 :]
        x = x * x
    return terms[0]


def log(u: Expr, factor: float) -> Expr:
    """Return `factor` times the logarithm of a positive number that is not subnormal."""
    real, whole, facts = u.dtype, ir.unsigned_of(u.dtype), np.finfo(u.dtype)
    digits, bias = facts.nmant, facts.maxexp - 1
    one, least, large = np.array([1, _ROOT_OF_HALF, 2**digits], real).view(whole).tolist()
    # u is m * 2**exponent, with m between the roots of 1/2 and 2.
    bits = ir.let("bits", ir.bitcast(u, whole) + (one - least))
    exponent = ir.bitcast(bits >> digits | large, real) - (2.0**digits + bias)
    m = ir.let("m", ir.bitcast((bits & 2**digits - 1) + least, real))
    s = ir.let("s", (m - 1) / (m + 1))
    largest = ((1 - _ROOT_OF_HALF) / (1 + _ROOT_OF_HALF)) ** 2
    series = [factor * 2 / k for k in range(1, 26, 2)]
    ratio = _polynomial(s * s, _shortened(series, largest, 7 if real == ir.float64 else 4))
    return ir.call("fma", s, ratio, exponent * (factor * math.log(2)))


def cospi(u: Expr) -> Expr:
    """Return `cos(pi * u)` of a number from 0 to 1."""
    x = ir.let("x", 0.5 - u)
    sine = [(-1) ** (k // 2) * math.pi**k / math.factorial(k) for k in range(1, 26, 2)]
    return x * _polynomial(x * x, _shortened(sine, 0.25, 8 if u.dtype == ir.float64 else 5))
