"""The common functions of `scipy.special`, for real operands and with SciPy's result types.

SciPy's ufuncs of these names run them when they are given dpx arrays.
"""

from collections.abc import Sequence

from dpx.compiler import ir
from dpx.compiler.ops import TABLE, Op, OperandType
from dpx.compiler.ops.row import strong
from dpx.tensor._ufunc import Function, function_of

__all__ = ["erf", "erfc", "expit", "gammaln", "logit", "ndtr"]


def _single_or_double(types: list[OperandType]) -> Sequence[OperandType]:
    """SciPy keeps float32, and computes every other real dtype in double precision."""
    (given,) = map(strong, types)
    return [given if given == ir.float32 or given.kind == "c" else ir.float64]


def _function(name: str) -> Function:
    row = TABLE[name]
    made = function_of(Op(name, ["f->f", "d->d"], row.expression, row.doc, _single_or_double, name))
    made.__module__ = __name__
    return made


erf = _function("erf")
erfc = _function("erfc")
expit = _function("expit")
gammaln = _function("gammaln")
logit = _function("logit")
ndtr = _function("ndtr")
