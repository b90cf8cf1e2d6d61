"""What `lower` returns: a plan to read rather than to run."""

import dataclasses
from typing import NamedTuple

from dpx.compiler.graph import Graph
from dpx.compiler.lowering import lower
from dpx.compiler.target import Target


class LoweredKernel(NamedTuple):
    """One launch. `groups` and `group_size` are (x, y, z), x fastest."""

    name: str
    source: str
    groups: tuple[int, ...]
    group_size: tuple[int, ...]


class Lowered:
    """A function, traced and lowered for one list of arguments.

    Attributes
    ----------
    graph
        The operations that are left after simplification; print it.
    kernels
        The launches in order, each with its `name` and its complete `source`.
    temporary_bytes
        The memory that a call needs besides its arguments and results.
    target
        What the kernels were generated for.
    """

    def __init__(self, graph: Graph, target: Target, fast_math: bool) -> None:
        target = dataclasses.replace(target, fast_math=True) if fast_math else target
        plan = lower(graph, target)
        self.graph = graph
        self.kernels = [
            LoweredKernel(k.name, k.source, k.groups, k.group_size) for k in plan.kernels
        ]
        self.temporary_bytes = plan.temporary_bytes
        self.target = target

    def __repr__(self) -> str:
        return (
            f"<{len(self.graph.equations)} operations in {len(self.kernels)} kernels for "
            f"{self.target.name}, with {self.temporary_bytes} bytes of temporaries>"
        )
