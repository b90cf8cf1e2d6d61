"""Two operations as NumPy has them, for its arrays under jit.

At infinities the table's rows follow the array API standard, and NumPy does not.
"""

import math
from collections.abc import Callable

from dpx.compiler import ir
from dpx.compiler.ir import Expr
from dpx.compiler.ops.reals import in_single, is_inf
from dpx.compiler.ops.row import Op
from dpx.compiler.ops.scalars import uniform_power
from dpx.compiler.ops.table import TABLE


def _variant(name: str, of_floats: Callable[..., Expr]) -> Op:
    row = TABLE[name]

    def expression(a: Expr, b: Expr) -> ir.Operand:
        return of_floats(a, b) if a.dtype.kind == "f" else row(a, b)

    return Op(name, map(str, row.signatures), expression, row.doc, row.promote, row.label)


@in_single
def _floor_divide(a: Expr, b: Expr) -> Expr:
    """An infinity gives NaN, and what is just below 0 rounds down, as in Python."""
    quotient = ir.let("quotient", TABLE["floor_divide"](a, b))
    is_below_zero = (quotient == 0) & (a != 0) & ((a < 0) != (b < 0))
    return ir.select(is_inf(a) & (b != 0), math.nan, ir.select(is_below_zero, -1, quotient))


def _power(x: Expr, y: Expr) -> Expr:
    """An exponent of 0.5 for all the elements gives the square root, even of -0 and -infinity."""
    return ir.select(y == 0.5, ir.call("sqrt", x), uniform_power(x, y))


FLOOR_DIVIDE = _variant("floor_divide", _floor_divide)
POWER_BY_A_NUMBER = _variant("pow", _power)
