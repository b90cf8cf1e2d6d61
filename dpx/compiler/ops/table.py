"""The rows of the op table.

A row has a form and an expression for each kind of dtype: b, i (signed or not), f and c. In a
form, x stands for each dtype of those kinds in turn, and r for the type of its real part.
"""

import functools
import math
import operator
from collections.abc import Callable, Sequence

import numpy as np

from dpx.compiler import ir
from dpx.compiler.ir import Expr
from dpx.compiler.ops import analytic, complexes, integers, reals
from dpx.compiler.ops.analytic import turned
from dpx.compiler.ops.integers import wrapping
from dpx.compiler.ops.row import (
    TYPE_CODES,
    Op,
    OperandType,
    Promotion,
    operand_type,
    resolve,
    strong,
)

TABLE: dict[str, Op] = {}


def lookup(op: Op | str) -> Op:
    """Return the row of that name, or the row itself."""
    if isinstance(op, Op):
        return op
    if op not in TABLE:
        raise ValueError(f"there is no elementwise operation {op!r}; expected {', '.join(TABLE)}")
    return TABLE[op]


def apply(op: Op | str, *operands: ir.Operand, fp64: bool = True) -> Expr:
    """Return an elementwise operation of kernel values, with NumPy's types and meaning.

    The operands are evaluated here, once. Without `fp64`, what NumPy would compute in double
    precision is computed in single.
    """
    op = lookup(op)
    types = [x.dtype if isinstance(x, Expr) else operand_type(type(x)) for x in operands]
    inputs, output = resolve(op, types, fp64)
    lanes = max(x.lanes if isinstance(x, Expr) else 1 for x in operands)
    args = []
    for x, to in zip(operands, inputs, strict=True):
        value = ir.cast(x, to) if isinstance(x, Expr) else ir.const(np.array(x, to), to)
        args.append(ir.splat(ir.let("t", value), lanes))
    return ir.cast(op(*args), output)


def _kind(dtype: ir.DType) -> str:
    return dtype.kind.replace("u", "i")


def _row(
    name: str,
    form: str,
    doc: str,
    promote: Promotion | None = None,
    **expressions: Callable[..., ir.Operand],
) -> None:
    by_kind = {kind: expression for kinds, expression in expressions.items() for kind in kinds}
    signatures = []
    for code in TYPE_CODES:
        if _kind(dtype := np.dtype(code)) in by_kind:
            signatures += form.replace("x", code).replace("r", ir.real_of(dtype).char).split()
        if code == "L" and form == "xx->?" and "i" in by_kind:
            signatures += ["lL->?", "Ll->?"]
    deciding = form.index("x")

    def expression(*operands: Expr) -> ir.Operand:
        return by_kind[_kind(operands[deciding].dtype)](*operands)

    doc = f"Return, for each element, {doc}."
    TABLE[name] = Op(name, signatures, expression, doc, promote, label=name)


def _c(name: str) -> Callable[..., Expr]:
    return functools.partial(ir.call, name)


def _same(x: Expr) -> Expr:
    return x


def _not_bool(name: str, instead: str = "convert it to an integer dtype") -> Promotion:
    def promote(types: list[OperandType]) -> Sequence[OperandType]:
        if all(strong(t) == ir.bool_ for t in types):
            raise TypeError(f"{name} is not defined for bool; {instead}")
        return types

    return promote


def _integers_as_double(types: list[OperandType]) -> Sequence[OperandType]:
    return [ir.float64] * 2 if all(strong(t).kind in "biu" for t in types) else types


def _as_double(types: list[OperandType]) -> Sequence[OperandType]:
    return [np.promote_types(strong(t), ir.float64) for t in types]


def _truth_values(types: list[OperandType]) -> Sequence[OperandType]:
    return [ir.bool_] * len(types)


def _condition_first(types: list[OperandType]) -> Sequence[OperandType]:
    return [ir.bool_, *types[1:]]


# fmt: off

# Arithmetic
_row("add", "xx->x", "the sum", b=operator.or_, i=wrapping(operator.add), fc=operator.add)
_row("subtract", "xx->x", "the difference", _not_bool("subtract", "use ^ or logical_xor"),
     i=wrapping(operator.sub), fc=operator.sub)
_row("multiply", "xx->x", "the product",
     b=operator.and_, i=wrapping(operator.mul), fc=operator.mul)
_row("divide", "xx->x", "the quotient, in floating point", _integers_as_double,
     f=operator.truediv, c=complexes.divide)
_row("floor_divide", "xx->x", "the quotient rounded down; an integer over 0 gives 0",
     i=integers.floor_divide, f=reals.floor_divide)
_row("remainder", "xx->x", "the remainder with the divisor's sign; an integer over 0 gives 0",
     i=integers.remainder, f=reals.remainder)
_row("fmod", "xx->x", "the remainder with the dividend's sign", i=integers.fmod, f=_c("fmod"))
_row("pow", "xx->x", "x1 to the power x2; a negative power of an integer is a ValueError",
     i=integers.integer_power, f=_c("pow"), c=analytic.complex_power)
_row("float_power", "xx->x", "x1 to the power x2, in double precision", _as_double,
     f=_c("pow"), c=analytic.complex_power)
_row("square", "x->x", "x * x", i=wrapping(lambda x: x * x), fc=lambda x: x * x)
_row("reciprocal", "x->x", "1 / x, in the dtype of x", i=integers.reciprocal,
     f=lambda x: 1 / x, c=lambda z: complexes.divide(ir.const(1, z.dtype), z))
_row("negative", "x->x", "-x", _not_bool("negative", "use ~ or logical_not"),
     i=integers.negative, fc=operator.neg)
_row("positive", "x->x", "+x", _not_bool("positive"), ifc=_same)
_row("abs", "x->r", "the absolute value",
     b=_same, i=integers.absolute, f=_c("fabs"), c=complexes.modulus)
_row("fabs", "x->x", "the absolute value, in floating point", f=_c("fabs"))
_row("sign", "x->x", "x / abs(x), and 0 for 0", _not_bool("sign"),
     i=integers.sign, f=reals.sign, c=complexes.direction)
_row("heaviside", "xx->x", "0 where x1 < 0, x2 where x1 is 0, and 1 above", f=reals.heaviside)
_row("gcd", "xx->x", "the greatest common divisor", _not_bool("gcd"), i=integers.gcd)
_row("lcm", "xx->x", "the least common multiple", _not_bool("lcm"), i=integers.lcm)

# Comparison and choice
for _name, _symbol, _compare in (
    ("less", "<", operator.lt), ("less_equal", "<=", operator.le),
    ("greater", ">", operator.gt), ("greater_equal", ">=", operator.ge),
):
    _row(_name, "xx->?", f"whether x1 {_symbol} x2",
         bf=_compare, i=integers.comparing(_compare), c=complexes.ordering(_compare))
_row("equal", "xx->?", "whether x1 == x2", bfc=operator.eq, i=integers.comparing(operator.eq))
_row("not_equal", "xx->?", "whether x1 != x2", bfc=operator.ne, i=integers.comparing(operator.ne))
_row("maximum", "xx->x", "the larger value, or NaN if either is NaN",
     b=operator.or_, i=ir.maximum, f=reals.maximum, c=complexes.extreme(operator.ge, True))
_row("minimum", "xx->x", "the smaller value, or NaN if either is NaN",
     b=operator.and_, i=ir.minimum, f=reals.minimum, c=complexes.extreme(operator.le, True))
_row("fmax", "xx->x", "the larger value, ignoring a NaN",
     b=operator.or_, i=ir.maximum, f=reals.fmax, c=complexes.extreme(operator.ge, False))
_row("fmin", "xx->x", "the smaller value, ignoring a NaN",
     b=operator.and_, i=ir.minimum, f=reals.fmin, c=complexes.extreme(operator.le, False))
_row("where", "?xx->x", "x2 where x1 is true, and x3 elsewhere", _condition_first, bifc=ir.select)

# Logic and bits
_row("logical_and", "xx->x", "whether both are true", _truth_values, b=operator.and_)
_row("logical_or", "xx->x", "whether either is true", _truth_values, b=operator.or_)
_row("logical_xor", "xx->x", "whether exactly one is true", _truth_values, b=operator.xor)
_row("logical_not", "x->x", "whether x is false", _truth_values, b=operator.invert)
_row("bitwise_and", "xx->x", "x1 & x2", bi=operator.and_)
_row("bitwise_or", "xx->x", "x1 | x2", bi=operator.or_)
_row("bitwise_xor", "xx->x", "x1 ^ x2", bi=operator.xor)
_row("bitwise_invert", "x->x", "~x", bi=operator.invert)
_row("bitwise_left_shift", "xx->x", "x1 << x2; every bit can be shifted out",
     i=integers.left_shift)
_row("bitwise_right_shift", "xx->x", "x1 >> x2; every bit can be shifted out",
     i=integers.right_shift)
_row("bitwise_count", "x->B", "the number of ones in abs(x)", i=integers.count_bits)

# Rounding, and the parts of a number
_row("floor", "x->x", "the nearest integer at or below x", bi=_same, f=_c("floor"))
_row("ceil", "x->x", "the nearest integer at or above x", bi=_same, f=_c("ceil"))
_row("trunc", "x->x", "the nearest integer towards zero", bi=_same, f=_c("trunc"))
_row("rint", "x->x", "the nearest integer in floating point, with ties to even", f=_c("rint"),
     c=lambda z: ir.make_complex(ir.call("rint", z.real), ir.call("rint", z.imag)))
_row("isnan", "x->?", "whether x is NaN", bi=lambda x: False, f=reals.is_nan, c=complexes.has_nan)
_row("isinf", "x->?", "whether x is infinite", bi=lambda x: False, f=reals.is_inf,
     c=complexes.has_inf)
_row("isfinite", "x->?", "whether x is neither infinite nor NaN", bi=lambda x: True,
     f=reals.is_finite, c=lambda z: reals.is_finite(z.real) & reals.is_finite(z.imag))
_row("signbit", "x->?", "whether the sign bit is set", f=_c("signbit"))
_row("copysign", "xx->x", "x1 with the sign of x2", f=_c("copysign"))
_row("nextafter", "xx->x", "the neighbour of x1 in the direction of x2", f=reals.nextafter)
_row("spacing", "x->x", "the step to the neighbour of x, away from 0", f=reals.spacing)
_row("ldexp", "xi->x xl->x", "x1 * 2**x2", f=reals.ldexp)
_row("exponent", "x->i", "the n for which 0.5 <= abs(x) / 2**n < 1, or else 0", f=reals.exponent)
_row("real", "x->r", "the real part", bifc=lambda z: z.real)
_row("imag", "x->r", "the imaginary part", bifc=lambda z: z.imag)
_row("conj", "x->x", "the complex conjugate",
     fi=_same, c=lambda z: ir.make_complex(z.real, -z.imag))

# Roots, exponentials and logarithms
_row("sqrt", "x->x", "the principal square root", f=_c("sqrt"), c=analytic.complex_sqrt)
_row("cbrt", "x->x", "the real cube root", f=_c("cbrt"))
_row("hypot", "xx->x", "sqrt(x1**2 + x2**2), without needless overflow", f=_c("hypot"))
_row("exp", "x->x", "e**x", f=_c("exp"), c=analytic.exp)
_row("exp2", "x->x", "2**x", f=_c("exp2"), c=analytic.complex_exp2)
_row("expm1", "x->x", "exp(x) - 1, accurate near 0", f=_c("expm1"), c=analytic.complex_expm1)
_row("log", "x->x", "the natural logarithm", f=_c("log"), c=analytic.log)
_row("log2", "x->x", "the logarithm to base 2", f=_c("log2"), c=analytic.logarithm(2))
_row("log10", "x->x", "the logarithm to base 10", f=_c("log10"), c=analytic.logarithm(10))
_row("log1p", "x->x", "log(1 + x), accurate near 0", f=_c("log1p"), c=analytic.complex_log1p)
_row("logaddexp", "xx->x", "log(exp(x1) + exp(x2))", f=reals.log_of_sum("exp", 1))
_row("logaddexp2", "xx->x", "log2(2**x1 + 2**x2)", f=reals.log_of_sum("exp2", 1 / math.log(2)))

# Special functions
_row("erf", "x->x", "the error function", f=_c("erf"))
_row("erfc", "x->x", "1 - erf(x), accurate for large x", f=_c("erfc"))
_row("ndtr", "x->x", "the standard normal distribution's integral up to x", f=reals.ndtr)
_row("expit", "x->x", "1 / (1 + exp(-x))", f=reals.expit)
_row("logit", "x->x", "log(x / (1 - x))", f=reals.logit)
_row("gammaln", "x->x", "the logarithm of the gamma function's magnitude", f=reals.gammaln)

# Angles
_row("sin", "x->x", "the sine", f=_c("sin"), c=turned(analytic.sinh))
_row("cos", "x->x", "the cosine", f=_c("cos"), c=analytic.cos)
_row("tan", "x->x", "the tangent", f=_c("tan"), c=turned(analytic.complex_tanh))
_row("asin", "x->x", "the inverse sine", f=_c("asin"), c=turned(analytic.complex_asinh))
_row("acos", "x->x", "the inverse cosine", f=_c("acos"), c=analytic.complex_acos)
_row("atan", "x->x", "the inverse tangent", f=_c("atan"), c=turned(analytic.complex_atanh))
_row("atan2", "xx->x", "the angle of the point (x2, x1)", f=_c("atan2"))
_row("sinh", "x->x", "the hyperbolic sine", f=_c("sinh"), c=analytic.sinh)
_row("cosh", "x->x", "the hyperbolic cosine", f=_c("cosh"), c=analytic.cosh)
_row("tanh", "x->x", "the hyperbolic tangent", f=_c("tanh"), c=analytic.complex_tanh)
_row("asinh", "x->x", "the inverse hyperbolic sine", f=_c("asinh"), c=analytic.complex_asinh)
_row("acosh", "x->x", "the inverse hyperbolic cosine", f=_c("acosh"), c=analytic.acosh)
_row("atanh", "x->x", "the inverse hyperbolic tangent", f=_c("atanh"), c=analytic.complex_atanh)
_row("deg2rad", "x->x", "degrees as radians", f=reals.scaling(math.pi / 180))
_row("rad2deg", "x->x", "radians as degrees", f=reals.scaling(180 / math.pi))
_row("sinc", "x->x", "sin(pi x) / (pi x), and 1 for 0",
     lambda types: _integers_as_double(types)[:1], f=reals.sinc, c=analytic.complex_sinc)

# fmt: on
