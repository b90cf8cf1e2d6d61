"""Integer expressions with NumPy's meaning: overflow wraps, and nothing traps."""

from collections.abc import Callable

from dpx.compiler import ir
from dpx.compiler.ir import Expr


def unsigned(x: Expr) -> Expr:
    """Return `x` in an unsigned type that C will not promote to a signed one."""
    return ir.cast(x, ir.uint64 if x.dtype.itemsize == 8 else ir.uint32)


def wrapping(operation: Callable[..., Expr]) -> Callable[..., Expr]:
    """Return an operation modulo 2^bits; C leaves signed overflow undefined."""
    return lambda *xs: ir.cast(operation(*map(unsigned, xs)), xs[0].dtype)


def negative(x: Expr) -> Expr:
    return ir.cast(0 - unsigned(x), x.dtype)


def absolute(x: Expr) -> Expr:
    return ir.select(x < 0, negative(x), x) if x.dtype.kind == "i" else x


def magnitude(x: Expr) -> Expr:
    """Return the absolute value as an unsigned integer, where the most negative one fits."""
    return unsigned(ir.cast(absolute(x), ir.unsigned_of(x.dtype)))


def sign(x: Expr) -> Expr:
    return ir.cast(x > 0, x.dtype) - ir.cast(x < 0, x.dtype)


def reciprocal(x: Expr) -> Expr:
    return ir.select(absolute(x) == 1, x, 0)


def _safe_divisor(b: Expr) -> Expr:
    """Put 1 in place of the divisors that trap: 0, and -1 under the most negative number."""
    traps = (b == 0) | (b == -1) if b.dtype.kind == "i" else b == 0
    return ir.let("divisor", ir.select(traps, 1, b))


def _truncated(a: Expr, divisor: Expr) -> Expr:
    """Divide as C does. Small integers go through float32, which CPUs divide in vectors."""
    if a.dtype.itemsize >= 4:
        return a // divisor
    # Moved half a unit from zero, no quotient is near enough to a whole number to round past it.
    x = ir.let("dividend", ir.cast(a, ir.float32))
    return ir.cast((x + ir.call("copysign", 0.5, x)) / ir.cast(divisor, ir.float32), a.dtype)


def fmod(a: Expr, b: Expr) -> Expr:
    divisor = _safe_divisor(b)
    return a - _truncated(a, divisor) * divisor


def remainder(a: Expr, b: Expr) -> Expr:
    if a.dtype.kind == "u":
        return fmod(a, b)
    rest = ir.let("rest", fmod(a, b))
    return ir.select((rest != 0) & ((rest ^ b) < 0), rest + b, rest)


def floor_divide(a: Expr, b: Expr) -> Expr:
    divisor = _safe_divisor(b)
    quotient = ir.let("quotient", _truncated(a, divisor))
    if a.dtype.kind == "i":
        rounded_up = (quotient * divisor != a) & ((a ^ b) < 0)
        quotient = ir.select(b == -1, negative(a), quotient - ir.cast(rounded_up, a.dtype))
    return ir.select(b == 0, 0, quotient)


def _within_width(count: Expr) -> Expr:
    return unsigned(count) < 8 * count.dtype.itemsize


def left_shift(a: Expr, count: Expr) -> Expr:
    return ir.select(_within_width(count), ir.cast(unsigned(a) << count, a.dtype), 0)


def right_shift(a: Expr, count: Expr) -> Expr:
    if a.dtype.kind == "u":
        return ir.select(_within_width(count), a >> count, 0)
    return a >> ir.select(_within_width(count), count, 8 * a.dtype.itemsize - 1)


def count_bits(x: Expr) -> Expr:
    return ir.call("popcount", magnitude(x))


@ir.function
def integer_power(x: Expr, n: Expr) -> Expr:
    """Square and multiply. A negative exponent, which callers refuse, counts as 0."""
    base, rest = ir.var("base", unsigned(x)), ir.var("rest", n)
    result = ir.var("result", ir.const(1, base.dtype))
    with ir.while_(rest > 0):
        result.set(ir.select((rest & 1) != 0, result * base, result))
        base.set(base * base)
        rest.set(rest >> 1)
    return ir.cast(result, x.dtype)


@ir.function
def euclid(first: Expr, second: Expr) -> Expr:
    a, b = ir.var("a", first), ir.var("b", second)
    with ir.while_(b != 0):
        rest = ir.let("rest", a % b)
        a.set(b)
        b.set(rest)
    return a


def gcd(a: Expr, b: Expr) -> Expr:
    return euclid(magnitude(a), magnitude(b))


def lcm(a: Expr, b: Expr) -> Expr:
    return magnitude(a) // ir.maximum(gcd(a, b), 1) * magnitude(b)


def comparing(compare: Callable[[Expr, Expr], Expr]) -> Callable[[Expr, Expr], Expr]:
    """Return a comparison that is exact between int64 and uint64 too."""

    def exact(a: Expr, b: Expr) -> Expr:
        if a.dtype == b.dtype:
            return compare(a, b)
        zero = ir.const(0, ir.int64)
        signs = (a, zero) if a.dtype.kind == "i" else (zero, b)
        below_zero = (a if a.dtype.kind == "i" else b) < 0
        return ir.select(below_zero, compare(*signs), compare(unsigned(a), unsigned(b)))

    return exact
