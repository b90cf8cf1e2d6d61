"""A loop as a step of a plan: launches, with the few instructions by which the host repeats them.

The host has integer *registers*, which are symbols. A launch may take one as an argument.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from dpx.compiler.footprint import Access
from dpx.compiler.graph import Host
from dpx.compiler.loops.linear import Linear, Symbol
from dpx.compiler.steps import Step, whole_buffer
from dpx.compiler.target import Target
from dpx.compiler.values import Buffer, Region


class SetRegister(NamedTuple):
    """Gives a register a sum of registers, one of the call's numbers, or an int64 in memory."""

    register: Symbol
    value: Linear | Host | Region


class Label:
    """A place to jump to."""


class Jump(NamedTuple):
    """Goes on at a label if a sum is negative. `work` is the device's ns since the last."""

    label: Label
    value: Linear = Linear(-1)
    work: float = 0


class Raise(NamedTuple):
    """Ends the plan with an error."""

    error: type[BaseException]
    message: str


@dataclass(eq=False)
class LoopStep(Step):
    """Actions and instructions. `notes` say what each of the user's loops became.

    Loops that may never end stop when the int64 at `status` is not 0.
    """

    actions: Sequence[Any]
    regions: Sequence[Region]
    written: Sequence[Region]
    notes: Sequence[tuple[str, str]]
    status: Region | None
    may_raise = True

    def reads(self) -> list[Access]:
        return [(whole_buffer(x), False) for x in self.regions]

    def writes(self) -> list[Access]:
        return [(whole_buffer(x), False) for x in self.written]

    def expand(self, target: Target) -> list[Any]:
        return [self]

    def keeping(self, needed: set[Buffer]) -> Step:
        return self
