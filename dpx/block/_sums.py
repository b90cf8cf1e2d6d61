"""Which integers of a kernel differ by a constant: that tells which offsets are adjacent."""

from collections.abc import Hashable

from dpx.compiler.ir import Expr


class Sums:
    """Splits integer values into an unknown and a constant. A value is never a variable.

    Unknowns are numbered, and 0 stands for none. Two values with the same unknown differ by the
    difference of their constants.
    """

    def __init__(self) -> None:
        self._parts: dict[Expr, tuple[int, int]] = {}
        self._unknowns: dict[Hashable, int] = {}

    def split(self, value: Expr) -> tuple[int, int]:
        """Return a value's unknown and its constant."""
        if value.kind == "const":
            return 0, value.detail
        if value not in self._parts:
            self._parts[value] = self._unknown(len(self._parts)), 0
        return self._parts[value]

    def note(self, value: Expr, left: Expr, sign: int, right: Expr | None = None) -> None:
        """Record that a value is `left + sign * right`, or `left` in another integer type."""
        (a, m), (b, n) = self.split(left), (0, 0) if right is None else self.split(right)
        if b or value.dtype != left.dtype:
            a = self._unknown((a, sign, b, value.dtype))
        self._parts.setdefault(value, (a, m + sign * n))

    def _unknown(self, key: Hashable) -> int:
        return self._unknowns.setdefault(key, len(self._unknowns) + 1)
