"""The op table: every elementwise operation, with NumPy's meaning, for every front end."""

from dpx.compiler.ops.row import Op, OperandType, Signature, operand_type, resolve
from dpx.compiler.ops.table import TABLE, apply, lookup

__all__ = ["TABLE", "Op", "OperandType", "Signature", "apply", "lookup", "operand_type", "resolve"]
