"""The op table: every elementwise operation, with NumPy's meaning, for every front end."""

from dpx.compiler.ops.row import (
    Op,
    OperandType,
    Signature,
    is_weak,
    operand_type,
    resolve,
    scalar_dtype,
)
from dpx.compiler.ops.table import TABLE, apply, lookup

__all__ = [
    "TABLE",
    "Op",
    "OperandType",
    "Signature",
    "apply",
    "is_weak",
    "lookup",
    "operand_type",
    "resolve",
    "scalar_dtype",
]
