"""Complex expressions."""

from collections.abc import Callable

from dpx.compiler import ir
from dpx.compiler.ir import Expr, call, make_complex, select
from dpx.compiler.ops.reals import is_nan


def has_nan(z: Expr) -> Expr:
    return is_nan(z.real) | is_nan(z.imag)


def ordering(compare: Callable[[Expr, Expr], Expr]) -> Callable[[Expr, Expr], Expr]:
    """Return a comparison by real parts and then imaginary ones; with a NaN it is false."""
    return lambda a, b: select(
        a.real == b.real,
        compare(a.imag, b.imag),
        compare(a.real, b.real) & ~is_nan(a.imag) & ~is_nan(b.imag),
    )


def extreme(compare: Callable[[Expr, Expr], Expr], nan_wins: bool) -> Callable[[Expr, Expr], Expr]:
    return lambda a, b: select(has_nan(a if nan_wins else b) | ordering(compare)(a, b), a, b)


def modulus(z: Expr) -> Expr:
    return call("hypot", z.real, z.imag)


@ir.function
def divide(a: Expr, b: Expr) -> Expr:
    """Smith's method, which scales by the divisor's larger part to keep clear of overflow."""
    flat = ir.let("flat", call("fabs", b.real) >= call("fabs", b.imag))
    large = ir.let("large", select(flat, b.real, b.imag))
    small = ir.let("small", select(flat, b.imag, b.real))
    ratio = ir.let("ratio", small / large)
    scale = ir.let("scale", large + small * ratio)
    real = select(flat, a.real + a.imag * ratio, a.real * ratio + a.imag)
    imag = select(flat, a.imag - a.real * ratio, a.imag * ratio - a.real)
    zero = b == 0
    scale = ir.let("scale", select(zero, 0, scale))
    return make_complex(select(zero, a.real, real) / scale, select(zero, a.imag, imag) / scale)
