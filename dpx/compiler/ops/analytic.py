"""Complex roots, logarithms, exponentials and circular functions, with C99's special values.

Each is arranged so that neither part cancels or overflows early. The inverse functions follow
Kahan's "Branch Cuts for Complex Elementary Functions". Signed zeros choose the side of a cut.
"""

import math
from collections.abc import Callable

import numpy as np

from dpx.compiler import ir
from dpx.compiler.ir import Expr, call, let, make_complex, select
from dpx.compiler.ops.complexes import divide, has_inf, has_nan, rescaled
from dpx.compiler.ops.reals import is_finite, is_inf, is_nan

_LN2 = math.log(2)
_TAIL = 20  # from here on, exp(-x) is lost beside exp(x)


def _parts(z: Expr) -> tuple[Expr, Expr]:
    return let("x", z.real), let("y", z.imag)


def _abs(x: Expr) -> Expr:
    return call("fabs", x)


def _is_far(z: Expr) -> Expr:
    """Tell whether a part is so large that 1 is lost beside it, or is not a number."""
    limit = 1 / float(np.finfo(z.dtype).eps)
    return ~((_abs(z.real) < limit) & (_abs(z.imag) < limit))


def _times_i(z: Expr) -> Expr:
    return make_complex(-z.imag, z.real)


def turned(hyperbolic: Callable[[Expr], Expr]) -> Callable[[Expr], Expr]:
    """Return the circular function -i f(i z) of an odd hyperbolic one."""
    return lambda z: -_times_i(let("w", hyperbolic(_times_i(z))))


@ir.function
def complex_sqrt(z: Expr) -> Expr:
    x, y = _parts(z)
    w, shift = rescaled(z)
    root = call("sqrt", 0.5 * (_abs(w.real) + call("hypot", w.real, w.imag)))
    large = let("large", select(is_inf(x), math.inf, call("ldexp", root, shift // 2)))
    small = let("small", select(z == 0, 0, _abs(y) / (2 * large)))
    result = make_complex(
        select(x < 0, small, large), call("copysign", select(x < 0, large, small), y)
    )
    return select(is_inf(y), make_complex(math.inf, y), result)


def _square(x: Expr) -> tuple[Expr, Expr]:
    """Return x * x, and what rounding took from it."""
    product = let("product", x * x)
    return product, call("fma", x, x, -product)


@ir.function
def log_modulus(z: Expr) -> Expr:
    w, shift = rescaled(z)
    size = let("size", call("hypot", w.real, w.imag))
    with ir.if_((shift == 0) & (size > 0.75) & (size < 1.3)):
        x, y = _abs(z.real), _abs(z.imag)
        large, large_error = _square(let("large", ir.maximum(x, y)))
        small, small_error = _square(let("small", ir.minimum(x, y)))
        ir.return_(0.5 * call("log1p", (large - 1) + small + (large_error + small_error)))
    return call("log", size) + ir.cast(shift, size.dtype) * _LN2


def log(z: Expr) -> Expr:
    return make_complex(log_modulus(z), call("atan2", z.imag, z.real))


def logarithm(base: float) -> Callable[[Expr], Expr]:
    def expression(z: Expr) -> Expr:
        w = log(z)
        return make_complex(w.real / math.log(base), w.imag / math.log(base))

    return expression


@ir.function
def complex_log1p(z: Expr) -> Expr:
    x, y = _parts(z)
    with ir.if_((_abs(x) < 0.5) & (_abs(y) < 1)):
        (xx, xx_error), (yy, yy_error) = _square(x), _square(y)
        head = let("head", 2 * x + xx)
        excess = head + yy + ((2 * x - head + xx) + xx_error + yy_error)  # |1 + z|^2 - 1
        ir.return_(make_complex(0.5 * call("log1p", excess), call("atan2", y, 1 + x)))
    return log(make_complex(1 + x, y))


@ir.function
def polar(x: Expr, y: Expr, scale: Expr) -> Expr:
    """Return scale * exp(x + iy), where exp(x) alone may overflow and a part may not."""
    steep = let("steep", x > math.log(np.finfo(x.dtype).max) - 1)
    step = let("step", call("exp", select(steep, 0.25 * x, x)))

    def grown(factor: Expr) -> Expr:
        start = let("start", factor * (step * scale))
        return select(steep, start * step * step * step, start)

    with ir.if_(is_inf(x) & ~is_finite(y)):
        ir.return_(make_complex(step, select(x < 0, 0, y - y)))
    return make_complex(grown(call("cos", y)), select(y == 0, y, grown(call("sin", y))))


def exp(z: Expr) -> Expr:
    return polar(z.real, z.imag, ir.const(1, z.real.dtype))


@ir.function
def complex_exp2(z: Expr) -> Expr:
    x, y = _parts(z)
    whole = let("whole", select(_abs(x) < 4096, call("rint", x), 0))
    w = let("w", exp(make_complex((x - whole) * _LN2, y * _LN2)))
    return make_complex(call("ldexp", w.real, whole), call("ldexp", w.imag, whole))


@ir.function
def complex_expm1(z: Expr) -> Expr:
    x, y = _parts(z)
    w = let("w", exp(z))
    with ir.if_(_abs(x) < 1):
        sine = let("sine", call("sin", 0.5 * y))
        real = call("expm1", x) * call("cos", y) - 2 * sine * sine
        ir.return_(make_complex(real + 0.0, w.imag))
    return make_complex(w.real - 1, select(x == -math.inf, 0, w.imag))


@ir.function
def hyperbolic(z: Expr, odd: bool) -> Expr:
    """Return sinh(z) if `odd`, else cosh(z)."""
    x, y = _parts(z)
    side = let("side", call("copysign", ir.const(1, x.dtype), x))
    with ir.if_(_abs(x) > _TAIL):
        w = let("w", polar(_abs(x), y, ir.const(0.5, x.dtype)))
        ir.return_(
            make_complex(side * w.real, w.imag) if odd else make_complex(w.real, side * w.imag)
        )

    def product(growth: str, wave: str) -> Expr:
        """Multiply, letting a zero of sinh or sin win over a NaN."""
        a, b = let("a", call(growth, x)), let("b", call(wave, y))
        return select(((a == 0) & is_nan(b)) | ((b == 0) & is_nan(a)), select(a == 0, a, b), a * b)

    first, second = ("sinh", "cosh") if odd else ("cosh", "sinh")
    return make_complex(product(first, "cos"), product(second, "sin"))


def sinh(z: Expr) -> Expr:
    return hyperbolic(z, True)


def cosh(z: Expr) -> Expr:
    return hyperbolic(z, False)


def cos(z: Expr) -> Expr:
    return cosh(_times_i(z))


@ir.function
def complex_tanh(z: Expr) -> Expr:
    x, y = _parts(z)
    side = call("copysign", ir.const(1, x.dtype), x)
    with ir.if_(is_inf(x)):
        ir.return_(make_complex(side, call("copysign", ir.const(0, y.dtype), y)))
    slope = let("slope", call("tan", y))
    secant2 = let("secant2", 1 + slope * slope)
    with ir.if_((_abs(x) > _TAIL) & is_finite(y)):
        decay = let("decay", call("exp", -_abs(x)))
        ir.return_(make_complex(side, 4 * slope / secant2 * decay * decay))
    s = let("s", call("sinh", x))
    scale = let("scale", 1 + secant2 * s * s)
    real = secant2 * call("sqrt", 1 + s * s) * s / scale
    return make_complex(select(x == 0, x, real), select(y == 0, y, slope / scale))


@ir.function
def complex_asinh(z: Expr) -> Expr:
    x, y = _parts(z)
    with ir.if_(_is_far(z)):
        angle = select(y == 0, y, call("atan2", y, _abs(x)))
        ir.return_(make_complex(call("copysign", log_modulus(z) + _LN2, x), angle))
    a = let("a", complex_sqrt(make_complex(1 + y, -x)))
    b = let("b", complex_sqrt(make_complex(1 - y, x)))
    return make_complex(
        call("asinh", a.real * b.imag - b.real * a.imag),
        call("atan2", y, a.real * b.real - a.imag * b.imag),
    )


@ir.function
def complex_acos(z: Expr) -> Expr:
    x, y = _parts(z)
    with ir.if_(_is_far(z)):
        angle = select(x == 0, math.pi / 2, call("atan2", _abs(y), x))
        ir.return_(make_complex(angle, -call("copysign", log_modulus(z) + _LN2, y)))
    a = let("a", complex_sqrt(make_complex(1 - x, -y)))
    b = let("b", complex_sqrt(make_complex(1 + x, y)))
    return make_complex(
        2 * call("atan2", a.real, b.real), call("asinh", b.real * a.imag - b.imag * a.real)
    )


def acosh(z: Expr) -> Expr:
    w = let("w", complex_acos(z))
    return make_complex(_abs(w.imag), call("copysign", w.real, z.imag))


@ir.function
def complex_atanh(z: Expr) -> Expr:
    x, y = _parts(z)
    with ir.if_(_is_far(z)):
        half = let("radius", call("hypot", 0.5 * x, 0.5 * y))
        real = select(has_inf(z) | (x == 0), 0, _abs(x) / half * 0.25 / half)
        quarter_turn = call("copysign", ir.const(math.pi / 2, y.dtype), y)
        angle = select(has_nan(z) & ~is_inf(y), math.nan, quarter_turn)
        ir.return_(make_complex(call("copysign", real, x), angle))
    gap = let("gap", 1 - _abs(x))
    at_pole = (gap == 0) & (_abs(y) < float(np.finfo(y.dtype).eps))  # y * y may underflow
    real = select(
        at_pole,
        0.5 * (_LN2 - call("log", _abs(y))),
        0.25 * call("log1p", 4 * _abs(x) / (gap * gap + y * y)),
    )
    angle = 0.5 * call("atan2", 2 * y, gap * (1 + _abs(x)) - y * y)
    return make_complex(call("copysign", real, x), angle)


@ir.function
def complex_power(z: Expr, w: Expr) -> Expr:
    """A small whole power is a product, as in NumPy, so that `1j ** 2` is exactly -1."""
    one, n = ir.const(1, z.dtype), w.real
    with ir.if_(w == 0):
        ir.return_(one)
    with ir.if_(z == 0):
        ir.return_(select(n > 0, ir.const(0, z.dtype), complex(math.nan, math.nan)))
    with ir.if_((w.imag == 0) & (_abs(n) < 100) & (call("rint", n) == n)):
        count = let("count", ir.cast(_abs(n), ir.int32))
        result = ir.var("result", z)
        with ir.for_("bit", 30 - call("clz", count), -1, -1) as bit:
            result.set(result * result)
            result.set(select((count >> bit) & 1, result * z, result))
        ir.return_(select(n < 0, divide(one, result), result))
    return exp(let("exponent", w * let("logarithm", log(z))))


def complex_sinc(z: Expr) -> Expr:
    angle = let("angle", make_complex(math.pi * z.real, math.pi * z.imag))
    quotient = divide(let("sine", turned(sinh)(angle)), angle)
    return select(z == 0, ir.const(1, z.dtype), quotient)
