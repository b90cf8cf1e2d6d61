"""The one rule for every row of the op table, and for users' own rows."""

from dpx.compiler.lowering import Context, register_rule
from dpx.compiler.ops import Op
from dpx.compiler.ops.scalars import specialise
from dpx.compiler.values import Value


@register_rule(Op)
def _elementwise(context: Context, *operands: Value) -> Value:
    op, (result,) = context.equation.op, context.equation.outputs
    assert isinstance(op, Op)
    formula, arguments = specialise(op, operands, context.target)
    return context.apply(formula, result.dtype, result.shape, *arguments)
