"""Placing barriers: one goes before each access that may race with an earlier one."""

from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple, TypeAlias

from dpx.compiler import ir

UseKind: TypeAlias = Literal["read", "write", "atomic"]


class MemoryUse(NamedTuple):
    """What the work-group does to memory.

    `where` has a bit for each byte of local memory, or for each array in global memory. In
    accesses with the same `pattern`, no element is touched by two work-items.
    """

    is_global: bool
    where: int
    kind: UseKind
    pattern: Hashable = None

    def races(self, other: "MemoryUse") -> bool:
        """Tell whether the two need a barrier between them."""
        if self.is_global != other.is_global or not self.where & other.where:
            return False
        if self.pattern is not None and self.pattern == other.pattern:
            return False
        return self.kind != other.kind or self.kind == "write"


class _LoopStart(NamedTuple):
    """Stands among the pending accesses for those of the iteration before, not yet known."""

    is_global: bool
    depth: int


def _add(uses: set[Any], new: MemoryUse) -> None:
    """Add a use to others, merged with any for which that changes no race, so they stay few."""
    for old in [x for x in uses if isinstance(x, MemoryUse)]:
        is_alike = (old.is_global, old.kind) == (new.is_global, new.kind)
        if is_alike and (old.where == new.where or old.pattern is new.pattern is None):
            uses.remove(old)
            pattern = new.pattern if old.pattern == new.pattern else None
            new = new._replace(where=old.where | new.where, pattern=pattern)
    uses.add(new)


def _depend(these: Iterable[MemoryUse], those: Iterable[MemoryUse]) -> bool:
    """Stores to an array are left unordered among partitions, as among work-groups."""
    pairs = ((a, b) for b in those for a in these)
    return any(a.races(b) and not (a.is_global and a.kind == b.kind) for a, b in pairs)


class Barriers:
    """The accesses since the last barrier, as a kernel's statements are made in order."""

    def __init__(self) -> None:
        self.count = 0  # of the barriers placed
        self._pending: set[MemoryUse | _LoopStart] = set()
        self._heads: list[set[MemoryUse]] = []  # what each open loop does before its first barrier
        self._partitions: list[set[MemoryUse]] | None = None

    def _accesses(self) -> list[MemoryUse]:
        return [x for x in self._pending if isinstance(x, MemoryUse)]

    def touch(self, access: MemoryUse) -> None:
        """Announce an access, outside any branch that only some work-items take."""
        self._separate([access])
        for depth, head in enumerate(self._heads):
            if _LoopStart(access.is_global, depth) in self._pending:
                _add(head, access._replace(pattern=None))
        _add(self._pending, access)
        if self._partitions is not None:
            if any(_depend([access], other) for other in self._partitions[:-1]):
                raise ValueError(
                    "these partitions are not independent: one writes memory that another uses. "
                    "SYCL has no barrier for part of a work-group, so they cannot wait for each "
                    "other; use one warp_specialize after another"
                )
            _add(self._partitions[-1], access._replace(pattern=None))

    def _separate(self, coming: Collection[MemoryUse]) -> None:
        if self._partitions is None:
            if racing := [a for a in self._accesses() if any(map(a.races, coming))]:
                self._barrier(any(a.is_global for a in racing))
        elif _depend(coming, self._accesses()):
            self.refuse_in_partition("using memory that other work-items have just used")

    def refuse_in_partition(self, what: str) -> None:
        """Raise if only part of the work-group runs the statements being made."""
        if self._partitions is not None:
            raise ValueError(
                f"{what} needs a barrier, which a partition cannot hold: in SYCL the whole "
                "work-group must reach it. Do this before or after warp_specialize"
            )

    def _barrier(self, is_global: bool) -> None:
        ir.barrier(is_global)
        self.count += 1
        self._pending = {x for x in self._pending if x.is_global and not is_global}

    @contextmanager
    def loop(self) -> Iterator[None]:
        """Surround a loop's body, which may follow itself or never run."""
        before, depth = set(self._pending), len(self._heads)
        self._heads.append(set())
        self._pending |= {_LoopStart(False, depth), _LoopStart(True, depth)}
        yield
        self._separate(self._heads.pop())
        self._pending -= {_LoopStart(False, depth), _LoopStart(True, depth)}
        self._pending |= before

    @contextmanager
    def fork(self) -> Iterator[None]:
        """Surround partitions, each of which starts with `next_partition`."""
        if self._pending:
            self._barrier(True)
        self._partitions = []
        yield
        self._partitions = None
        self._barrier(True)

    def next_partition(self) -> None:
        """Start on statements that other work-items run."""
        assert self._partitions is not None
        self._partitions.append(set())
        self._pending = set()
