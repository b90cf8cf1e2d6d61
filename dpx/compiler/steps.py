"""The units of work that lowering produces and fusion regroups."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

from dpx.compiler import ir
from dpx.compiler.footprint import Access, Footprint
from dpx.compiler.graph import Host
from dpx.compiler.render import render
from dpx.compiler.target import Target
from dpx.compiler.values import Buffer, Region


class Step(ABC):
    """Work that reads and writes regions, and becomes launches once fusion is over."""

    # Then nothing is moved past it, so that an error leaves later destinations untouched.
    may_raise = False
    origin = ""  # that of the last equation whose result it stores

    @abstractmethod
    def reads(self) -> list[Access]:
        """Return what it reads."""

    @abstractmethod
    def writes(self) -> list[Access]:
        """Return what it writes."""

    @abstractmethod
    def expand(self, target: Target) -> "Sequence[Action]":
        """Return the launches that do the work."""

    def effort(self) -> int:
        """Return the work of a step whose kernels loop, or 0 if nothing bounds it.

        Its unit is a work-item of an elementwise kernel. Waits for little work are cheaper.
        """
        return 0

    @cached_property
    def footprints(self) -> tuple[Footprint, Footprint]:
        """What it reads, and what it writes."""
        return Footprint(self.reads()), Footprint(self.writes())

    def conflicts(self, later: "Step") -> list[tuple[Access, Access]]:
        """Return the pairs of accesses, one of them a write, that may touch the same bytes."""
        (read, written), (read_later, written_later) = self.footprints, later.footprints
        overwritten = read.meetings(written_later) + written.meetings(written_later)
        return overwritten + written.meetings(read_later)

    def absorb(self, later: "Step", target: Target) -> "Step | None":
        """Return one step that does this one's work and then `later`'s, if there is one."""
        return None

    def follow(self, earlier: "Step", target: Target) -> "Step | None":
        """The same from the other side, for an `earlier` step that does not know this kind."""
        return None

    def keeping(self, needed: set[Buffer]) -> "Step | None":
        """Return the step without its stores to other buffers, or None if nothing is left."""
        return self if any(region.buffer in needed for region, _ in self.writes()) else None


@dataclass(eq=False)
class Launch(Step):
    """A kernel with its arguments: a Region for each pointer, a number or Host for the rest.

    `groups` and `group_size` are (x, y, z), x fastest.
    """

    kernel: ir.Kernel
    target: Target
    arguments: Sequence[Any]
    groups: tuple[int, ...]
    group_size: tuple[int, ...] = ()
    known_effort: int = 0

    def __post_init__(self) -> None:
        self.groups = (*self.groups, 1, 1)[:3]
        self.group_size = (*(self.kernel.group_size or self.group_size), 1, 1, 1)[:3]
        given, expected = len(self.arguments), len(self.kernel.parameters)
        if given != expected:
            raise TypeError(f"the kernel {self.name} takes {expected} arguments, not {given}")
        if any(n > most for n, most in zip(self.groups, self.target.max_groups, strict=True)):
            sizes = [x.buffer.nbytes for x in self.arguments if isinstance(x, Region)]
            if (nbytes := max(sizes, default=0)) >= 2**40:
                raise MemoryError(f"cannot allocate {nbytes:,} bytes, which no device has")
            raise ValueError(
                f"{self.name} needs {self.groups} work-groups, and the device allows "
                f"{self.target.max_groups}; work on smaller pieces"
            )

    @property
    def name(self) -> str:
        """The kernel's name."""
        return self.kernel.name

    @property
    def source(self) -> str:
        """The kernel's complete source."""
        return render(self.kernel, self.target)

    def effort(self) -> int:
        return self.known_effort

    def _pointers(self) -> list[tuple[Region, bool]]:
        pairs = zip(self.kernel.parameters, self.arguments, strict=True)
        return [(region, p.pointer.writable) for p, region in pairs if p.pointer is not None]

    def reads(self) -> list[Access]:
        return [(whole_buffer(region), False) for region, _ in self._pointers()]

    def writes(self) -> list[Access]:
        return [(whole_buffer(region), False) for region, writable in self._pointers() if writable]

    def expand(self, target: Target) -> "list[Launch]":
        return [self] if all(self.groups) else []


def whole_buffer(region: Region) -> Region:
    """A kernel's pointer may reach anywhere in its buffer."""
    return Region(region.buffer, ir.uint8, (2**64,), (1,), -(2**63))


@dataclass(eq=False)
class Check(Step):
    """Waits for a one-element bool, and raises `error(message)` if it is set."""

    flag: Region
    error: type[BaseException]
    message: str
    may_raise = True

    def reads(self) -> list[Access]:
        return [(self.flag, False)]

    def writes(self) -> list[Access]:
        return []

    def expand(self, target: Target) -> "list[Check]":
        return [self]

    def keeping(self, needed: set[Buffer]) -> Step:
        return self


@dataclass(eq=False)
class NativeCall(Step):
    """Calls `function(*arguments)` with an array for each Region and a number for each Host."""

    name: str
    function: Callable[..., Any]
    arguments: Sequence[Region | Host]
    written: Sequence[int]  # positions among the arguments
    may_raise = True

    def reads(self) -> list[Access]:
        return [(whole_buffer(x), False) for x in self.arguments if isinstance(x, Region)]

    def writes(self) -> list[Access]:
        arguments = (self.arguments[position] for position in self.written)
        return [(whole_buffer(x), False) for x in arguments if isinstance(x, Region)]

    def expand(self, target: Target) -> "list[NativeCall]":
        return [self]

    def keeping(self, needed: set[Buffer]) -> Step:
        return self


# What is left of steps in a plan.
Action: TypeAlias = Launch | Check | NativeCall


def bytes_moved(action: Action) -> int:
    """Return the bytes that an action is given to read, plus those that it is given to write."""
    if isinstance(action, Launch):
        operands = action._pointers()
    else:
        operands = [(x, False) for x in getattr(action, "arguments", ()) if isinstance(x, Region)]
    totals: Counter[tuple[Buffer, bool]] = Counter()
    for x, is_written in set(operands):
        extents = (n if stride else min(n, 1) for n, stride in zip(x.shape, x.strides, strict=True))
        totals[x.buffer, is_written] += math.prod(extents) * x.dtype.itemsize
    return sum(min(nbytes, buffer.nbytes) for (buffer, _), nbytes in totals.items())
