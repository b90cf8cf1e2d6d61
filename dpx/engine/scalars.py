"""Working out a plan's scalar arguments on the host, as the bytes that kernels take."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dpx.compiler import ir
from dpx.compiler.graph import Host

SLOT_BYTES = 16


def argument_size(dtype: ir.DType) -> int:
    """Return the size of a kernel's parameter; a float16 is passed as a float32."""
    return 4 if dtype == ir.float16 else dtype.itemsize


def pack(value: Any, dtype: ir.DType) -> bytes:
    """Convert as NumPy does an operand, so an int that does not fit is an OverflowError."""
    held = np.array(value, dtype)
    if dtype == ir.float16:
        held = held.astype(ir.float32)
    return held.tobytes().ljust(SLOT_BYTES, b"\0")


class Packer:
    """A straight-line program from a call's scalars to one slot of bytes for each argument."""

    def __init__(self, wanted: Sequence[tuple[Host, ir.DType]]) -> None:
        numbers: dict[Host, int] = {}
        pending = [host for host, _ in wanted]
        while pending:  # not recursive: a loop that updates a scalar makes a long chain
            host = pending[-1]
            if missing := [arg for arg in host.args if arg not in numbers]:
                pending += missing
            else:
                numbers.setdefault(pending.pop(), len(numbers))
        self._program = [(host, [numbers[arg] for arg in host.args]) for host in numbers]
        self._wanted = [(numbers[host], dtype) for host, dtype in wanted]

    def evaluate(self, scalars: Sequence[Any]) -> list[Any]:
        """Return the wanted numbers."""
        values: list[Any] = []
        for host, args in self._program:
            if host.function is not None:
                values.append(host.function(*[values[arg] for arg in args]))
            else:
                values.append(host.value if host.position is None else scalars[host.position])
        return [values[number] for number, _ in self._wanted]

    def __call__(self, scalars: Sequence[Any]) -> bytes:
        pairs = zip(self.evaluate(scalars), self._wanted, strict=True)
        return b"".join([pack(value, dtype) for value, (_, dtype) in pairs])
