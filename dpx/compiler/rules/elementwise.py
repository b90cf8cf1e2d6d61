"""The one rule for every row of the op table, and for users' own rows."""

from dpx.compiler.lowering import Context, register_rule
from dpx.compiler.ops import TABLE, Op
from dpx.compiler.ops.scalars import NEGATIVE_POWER, specialise
from dpx.compiler.reductions import REDUCTIONS
from dpx.compiler.rules.reductions import reduce
from dpx.compiler.steps import Check
from dpx.compiler.values import Value


@register_rule(Op)
def _elementwise(context: Context, *operands: Value) -> Value:
    op, (result,) = context.equation.op, context.equation.outputs
    assert isinstance(op, Op)
    if op is TABLE["pow"] and result.dtype.kind == "i" and all(result.shape):
        _refuse_negative(context, operands[1])
    if op is TABLE["conj"] and result.dtype.kind == "f" and operands[0].shape == result.shape:
        return operands[0]  # so that `a @ a.conj().T` is seen to be symmetric
    formula, arguments = specialise(op, operands, context.target)
    if not all(result.shape) and op is not TABLE["pow"]:  # unused numbers must fit too
        context.numbers += ((x.node.detail, x.dtype) for x in arguments if x.node.kind == "scalar")
    return context.apply(formula, result.dtype, result.shape, *arguments)


def _refuse_negative(context: Context, exponent: Value) -> None:
    """Check an array of exponents. The host checks a number, which needs no wait."""
    if exponent.node.kind != "scalar":
        negative, axes = context.compute("less", exponent, 0), tuple(range(len(exponent.shape)))
        (found,) = reduce(context, REDUCTIONS["logical_or"], [negative], axes)
        context.add(Check(context.stored(found), ValueError, NEGATIVE_POWER))
