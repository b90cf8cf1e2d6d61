"""The arguments of a pipeline's kernel, and the table for numbers that are too many to pass."""

from collections.abc import Sequence
from typing import Any

from dpx.caches import cached
from dpx.compiler import ir
from dpx.compiler.steps import Launch
from dpx.compiler.target import Target
from dpx.engine.array import Layout

MOST_ARGUMENTS = 256  # what a replay can pass to one kernel
_SLOT = 16  # bytes, which hold a number of any dtype
_NUMBERS_PER_FILL = 60  # their slots fit in the 1,024 bytes of arguments that OpenCL promises


class KernelArguments:
    """Declares the parameters of the kernel being built, and lists what each one gets.

    With `has_table` the kernel reads its numbers from memory, which small kernels fill first.

    Attributes
    ----------
    values
        Ints and Params; for a pointer, the Func or Input that it points to, or this object for
        its table.
    """

    def __init__(self, has_table: bool) -> None:
        self.values: list[Any] = []
        self._tabled: list[tuple[Any, ir.DType]] = []
        self._table = self.pointer(self, "numbers", ir.uint8) if has_table else None

    def pointer(self, source: Any, name: str, dtype: ir.DType, writable: bool = False) -> ir.Expr:
        """Return a new pointer."""
        self.values.append(source)
        return ir.pointer(name, dtype, writable)

    def number(self, value: Any, name: str, dtype: ir.DType = ir.int64) -> ir.Expr:
        """Return a new number."""
        if self._table is None:
            self.values.append(value)
            return ir.scalar(name, dtype)
        self._tabled.append((value, dtype))
        return ir.bitcast(self._table + _SLOT * (len(self._tabled) - 1), dtype)[0]

    def table_layout(self) -> Layout:
        """Return the memory that the table takes."""
        return Layout(ir.uint8, (_SLOT * len(self._tabled),))

    def fill_table(self, target: Target) -> list[Launch]:
        """Return the launches that write the table."""
        launches = []
        for first in range(0, len(self._tabled), _NUMBERS_PER_FILL):
            values, dtypes = zip(*self._tabled[first : first + _NUMBERS_PER_FILL], strict=True)
            launches.append(Launch(_fill(dtypes), target, [self, _SLOT * first, *values], (1,)))
        return launches


@cached
def _fill(dtypes: Sequence[ir.DType]) -> ir.Kernel:
    with ir.kernel("pipeline_numbers", (1,)) as kernel:
        table = ir.pointer("numbers", ir.uint8, writable=True) + ir.scalar("start", ir.int64)
        for slot, dtype in enumerate(dtypes):
            ir.bitcast(table + _SLOT * slot, dtype)[0] = ir.scalar("p", dtype)
    return kernel
