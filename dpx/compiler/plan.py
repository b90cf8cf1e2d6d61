"""A program ready to run: launches in order, and the memory that they need."""

import bisect
from collections.abc import Sequence
from typing import Any

from dpx.compiler.graph import Host
from dpx.compiler.ir import DType, int64
from dpx.compiler.loops.control import LoopStep, SetRegister
from dpx.compiler.steps import Action, Launch
from dpx.compiler.values import Buffer, Region


class Plan:
    """Launches over numbered slots of memory: first the inputs, then what a call allocates.

    Attributes
    ----------
    slots
        The slot of each buffer. Temporaries whose lives do not meet share one.
    allocations
        The size in bytes of each slot after the inputs.
    temporary_bytes
        How much of that is not returned.
    numbers
        What each call converts only to raise if it does not fit.
    """

    def __init__(
        self,
        inputs: Sequence[Buffer],
        steps: Sequence[Action | LoopStep],
        outputs: Sequence[Region] = (),
        numbers: Sequence[tuple[Host, DType]] = (),
    ) -> None:
        self.inputs = list(inputs)
        self.steps = list(steps)
        self.outputs = list(outputs)
        self.numbers = list(numbers)
        self.slots = {buffer: slot for slot, buffer in enumerate(inputs)}
        self.allocations: list[int] = []
        for region in outputs:
            if region.buffer not in self.slots:
                self.slots[region.buffer] = self._new_slot(region.buffer.nbytes)
        self.first_temporary = len(self.inputs) + len(self.allocations)
        self._place_temporaries()
        self.temporary_bytes = sum(self.allocations[self.first_temporary - len(self.inputs) :])

    @property
    def actions(self) -> list[Any]:
        """The steps, with each loop's own launches and instructions in its place."""
        return [
            x
            for step in self.steps
            for x in (step.actions if isinstance(step, LoopStep) else [step])
        ]

    @property
    def has_graphs(self) -> bool:
        """Whether it has loops whose launches are worth recording."""
        has_loops = any(isinstance(x, SetRegister) for x in self.actions)
        return has_loops and any(x.target.tuning.loop_graphs for x in self.kernels)

    @property
    def kernels(self) -> list[Launch]:
        """The launches."""
        return [x for x in self.actions if isinstance(x, Launch)]

    def varying_numbers(self) -> list[tuple[Host, DType]]:
        """Return what each call has to work out and convert, in the order of first use."""
        found: dict[tuple[Host, DType], None] = {}
        for launch in self.kernels:
            for parameter, x in zip(launch.kernel.parameters, launch.arguments, strict=True):
                if isinstance(x, Host) and not x.is_constant:
                    found[x, parameter.dtype] = None
        for action in self.actions:
            if isinstance(action, SetRegister) and isinstance(action.value, Host):
                found[action.value, int64] = None
        return list(found | dict.fromkeys(self.numbers))

    def _new_slot(self, nbytes: int) -> int:
        self.allocations.append(nbytes)
        return len(self.inputs) + len(self.allocations) - 1

    def _place_temporaries(self) -> None:
        used = [{region.buffer: None for region, _ in step.reads()} for step in self.steps]
        last_use = {buffer: when for when, buffers in enumerate(used) for buffer in buffers}
        free: list[tuple[int, int]] = []  # (bytes, slot), in order
        for when, buffers in enumerate(used):
            for buffer in buffers:
                if buffer not in self.slots:
                    best = bisect.bisect_left(free, (buffer.nbytes,))
                    fits = best < len(free)
                    self.slots[buffer] = (
                        free.pop(best)[1] if fits else self._new_slot(buffer.nbytes)
                    )
            for buffer in buffers:
                if (
                    last_use[buffer] == when
                    and (slot := self.slots[buffer]) >= self.first_temporary
                ):
                    bisect.insort(free, (self.allocations[slot - len(self.inputs)], slot))
