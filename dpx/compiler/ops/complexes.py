"""Complex arithmetic and order, with NumPy's meaning."""

import math
from collections.abc import Callable

import numpy as np

from dpx.compiler import ir
from dpx.compiler.ir import Expr, call, make_complex, select
from dpx.compiler.ops.reals import is_inf, is_nan, sign


def has_nan(z: Expr) -> Expr:
    return is_nan(z.real) | is_nan(z.imag)


def has_inf(z: Expr) -> Expr:
    return is_inf(z.real) | is_inf(z.imag)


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
    """Squares of parts that a power of two has brought into range, for far less than `hypot`."""
    real, reach = ir.real_of(z.dtype), np.finfo(z.dtype).maxexp
    limit, step = 2.0 ** (reach * 15 // 32), ir.const(2.0 ** (reach * 3 // 4), real)
    back = ir.const(2.0 ** -(reach * 3 // 4), real)
    x, y = (ir.let("part", call("fabs", part)) for part in (z.real, z.imag))
    huge = ir.let("huge", (x > limit) | (y > limit))
    tiny = ir.let("tiny", (x < 1 / limit) & (y < 1 / limit))
    factor = ir.let("factor", select(huge, back, select(tiny, step, 1)))
    a, b = ir.let("a", x * factor), ir.let("b", y * factor)
    # Outside the selection, since a loop with a call behind a condition gets no SIMD lanes.
    root = ir.let("root", call("sqrt", a * a + b * b) * select(huge, step, select(tiny, back, 1)))
    return select((x == np.inf) | (y == np.inf), np.inf, root)


def rescaled(z: Expr) -> tuple[Expr, Expr]:
    """Return `z / 2^shift` and an even `shift`, for a modulus neither infinite nor subnormal."""
    info = np.finfo(z.dtype)
    size = ir.let("size", ir.maximum(call("fabs", z.real), call("fabs", z.imag)))
    huge, tiny = size > float(info.max) / 4, size < float(info.tiny) * 4
    factor = ir.let("factor", select(huge, 0.25, select(tiny, ir.const(2.0**64, size.dtype), 1)))
    scaled = ir.let("scaled", make_complex(z.real * factor, z.imag * factor))
    return scaled, ir.let("shift", select(huge, 2, select(tiny, -64, 0)))


@ir.function
def direction(z: Expr) -> Expr:
    """Return `z / abs(z)`. One infinite part gives its axis, as in NumPy."""
    w, _ = rescaled(z)
    size = ir.let("size", select(z == 0, 1, modulus(w)))
    x, y = (select(is_inf(part), sign(part), part / size) for part in (w.real, w.imag))
    undefined = has_nan(z) | (is_inf(z.real) & is_inf(z.imag))
    return select(undefined, complex(math.nan, math.nan), select(z == 0, 0, make_complex(x, y)))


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
