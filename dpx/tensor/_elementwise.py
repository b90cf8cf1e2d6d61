"""The elementwise functions by name: one for each row of the op table, and those made of rows."""

from dpx.compiler.ops import TABLE
from dpx.tensor._composite import (
    angle,
    clip,
    divmod,
    frexp,
    isclose,
    isneginf,
    isposinf,
    modf,
    nan_to_num,
    round,
    where,
)
from dpx.tensor._ufunc import function_of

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
    "round", "sign", "signbit", "sin", "sinc", "sinh", "sqrt", "square", "subtract", "tan", "tanh",
    "true_divide", "trunc", "where",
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
floor_divide = function_of(TABLE["floor_divide"])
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
pow = power = function_of(TABLE["pow"])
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
sqrt = function_of(TABLE["sqrt"])
square = function_of(TABLE["square"])
subtract = function_of(TABLE["subtract"])
tan = function_of(TABLE["tan"])
tanh = function_of(TABLE["tanh"])
trunc = fix = function_of(TABLE["trunc"])
around = round
