"""The memory that a step touches, arranged so that two steps are quick to compare."""

from collections.abc import Iterable
from typing import TypeAlias

from dpx.compiler.values import Buffer, Region

# A region, and whether the step's element i touches only the region's element i.
Access: TypeAlias = tuple[Region, bool]
# The first byte, the one after the last, and what touches them.
_Range: TypeAlias = tuple[int, int, Access]


def in_step(a: Access, b: Access) -> bool:
    """Tell whether two accesses meet only at equal indices, so one work-item makes both."""
    return a[1] and b[1] and a[0].same_elements(b[0])


class Footprint:
    """Accesses by their buffer, with the range of bytes of each and of them all."""

    __slots__ = ("buffers",)

    def __init__(self, accesses: Iterable[Access], base: "Footprint | None" = None) -> None:
        """Take the `accesses`, and those of `base`."""
        self.buffers: dict[Buffer, tuple[int, int, tuple[_Range, ...]]]
        self.buffers = buffers = {} if base is None else base.buffers.copy()
        for access in accesses:
            buffer, (low, high) = access[0].buffer, access[0].byte_range()
            if buffer in buffers:
                first, last, ranges = buffers[buffer]
                buffers[buffer] = min(first, low), max(last, high), (*ranges, (low, high, access))
            else:
                buffers[buffer] = low, high, ((low, high, access),)

    def meetings(self, other: "Footprint") -> list[tuple[Access, Access]]:
        """Return the pairs of an access here and one there that may touch the same bytes."""
        pairs = []
        for buffer in self.buffers.keys() & other.buffers.keys():
            first, last, mine = self.buffers[buffer]
            other_first, other_last, theirs = other.buffers[buffer]
            if first < other_last and other_first < last:
                pairs += [
                    (a, b)
                    for start, stop, b in theirs
                    if first < stop and start < last and start < stop
                    for low, high, a in mine
                    if low < stop and start < high and low < high
                ]
        return pairs
