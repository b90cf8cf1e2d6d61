"""Real floating-point expressions that C has no single function for.

They choose with `select` rather than branch, so that a CPU's compiler can vectorise them.
"""

import functools
import math
from collections.abc import Callable

from dpx.compiler import ir
from dpx.compiler.ir import Expr, call, select


def in_single(expression: Callable[..., Expr]) -> Callable[..., Expr]:
    """Work float16 operands in float32, so that the result is rounded only once."""

    @functools.wraps(expression)
    def widened(*operands: Expr) -> Expr:
        return expression(
            *(ir.cast(x, ir.float32) if x.dtype == ir.float16 else x for x in operands)
        )

    return widened


def is_nan(x: Expr) -> Expr:
    return x != x


def is_inf(x: Expr) -> Expr:
    return call("fabs", x) == math.inf


def is_finite(x: Expr) -> Expr:
    return call("fabs", x) < math.inf


def sign(x: Expr) -> Expr:
    return select(x > 0, 1, select(x < 0, -1, select(x == 0, 0, x)))


def maximum(a: Expr, b: Expr) -> Expr:
    return select((a > b) | is_nan(a), a, b)


def minimum(a: Expr, b: Expr) -> Expr:
    return select((a < b) | is_nan(a), a, b)


def fmax(a: Expr, b: Expr) -> Expr:
    return select((a > b) | is_nan(b), a, b)


def fmin(a: Expr, b: Expr) -> Expr:
    return select((a < b) | is_nan(b), a, b)


def heaviside(x: Expr, at_zero: Expr) -> Expr:
    return select(x > 0, 1, select(x < 0, 0, select(x == 0, at_zero, x)))


def _truncated(a: Expr, b: Expr) -> tuple[Expr, Expr]:
    """Return C's exact remainder, and whether it lies on the wrong side of zero for Python."""
    rest = ir.let("rest", call("fmod", a, b))
    return rest, (rest != 0) & ((rest < 0) ^ (b < 0))


@in_single
def remainder(a: Expr, b: Expr) -> Expr:
    rest, crosses = _truncated(a, b)
    return call("copysign", select(crosses, rest + b, rest), b)


@in_single
def floor_divide(a: Expr, b: Expr) -> Expr:
    """Divide what is left after the remainder, since `floor(a / b)` can be one too many.

    With an infinity it is `a / b`, as the array API standard has it. NumPy gives NaN or -1.
    """
    rest, crosses = _truncated(a, b)
    near = ir.let("near_whole", (a - rest) / b - ir.cast(crosses, a.dtype))
    below = ir.let("below", call("floor", near))
    whole = select(near - below > 0.5, below + 1, below)
    ratio = ir.let("ratio", a / b)
    return select((b == 0) | is_inf(a) | is_inf(b), ratio, call("copysign", whole, ratio))


def log_of_sum(power: str, scale: float) -> Callable[..., Expr]:
    """Return log(power(a) + power(b)) without overflow; `scale` converts from base e."""

    def expression(a: Expr, b: Expr) -> Expr:
        gap = select(a == b, 0, -call("fabs", a - b))  # equal infinities have no difference
        return maximum(a, b) + scale * call("log1p", call(power, gap))

    return in_single(expression)


def scaling(factor: float) -> Callable[..., Expr]:
    return in_single(lambda x: x * factor)


@in_single
def sinc(x: Expr) -> Expr:
    # Below this the quotient rounds to 1, and its two sides would lose bits as subnormals.
    return select(call("fabs", x) < 1e-10, 1, call("sinpi", x) / x / math.pi)


@in_single
def ndtr(x: Expr) -> Expr:
    return 0.5 * call("erfc", x * -math.sqrt(0.5))


@in_single
def expit(x: Expr) -> Expr:
    return 1 / (1 + call("exp", -x))


@in_single
def logit(x: Expr) -> Expr:
    """Take the logarithm of 1 plus something positive, which stays accurate near 0.5."""
    centred, least = ir.let("centred", 2 * x - 1), ir.let("least", minimum(x, 1 - x))
    ratio = ir.let("ratio", call("fabs", centred / least))
    size = select(is_inf(ratio), -call("log", least), call("log1p", ratio))
    return select(least < 0, math.nan, call("copysign", size, centred))


def gammaln(x: Expr) -> Expr:
    return select(is_finite(x), call("lgamma", x), x)


def ldexp(x: Expr, n: Expr) -> Expr:
    return call("ldexp", x, ir.minimum(ir.maximum(n, -4096), 4096))


@in_single
def exponent(x: Expr) -> Expr:
    """Return the second result of frexp."""
    return select(is_finite(x) & (x != 0), call("ilogb", x) + 1, 0)


def nextafter(a: Expr, b: Expr) -> Expr:
    if a.dtype != ir.float16:
        return call("nextafter", a, b)
    bits = ir.let("bits", ir.bitcast(a, ir.int16))
    stepped = ir.bitcast(select((a < b) ^ (a > 0), bits - 1, bits + 1), a.dtype)
    moved = select(a == 0, call("copysign", ir.const(2.0**-24, a.dtype), b), stepped)
    return select(is_nan(a) | is_nan(b), math.nan, select(a == b, b, moved))


def spacing(x: Expr) -> Expr:
    """As in NumPy, the step of a float16 is upwards whatever its sign."""
    up = ir.const(math.inf, x.dtype)
    towards = up if x.dtype == ir.float16 else select(x < 0, -up, up)
    return select(is_inf(x), math.nan, nextafter(x, ir.let("towards", towards)) - x)
