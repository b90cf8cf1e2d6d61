"""Regroups steps into fewer kernels, and drops the stores that this leaves unread."""

from dpx.compiler.steps import Step
from dpx.compiler.target import Target
from dpx.compiler.values import Buffer

# How many steps back a partner is looked for. It keeps long programs linear to compile.
_WINDOW = 16


def fuse(steps: list[Step], results: set[Buffer], target: Target) -> list[Step]:
    """Return steps that leave the same contents in the buffers `results`."""
    fused: list[Step] = []
    for step in steps:
        _append(fused, step, target)
    needed, kept = set(results), []
    for step in reversed(fused):
        if (rest := step.keeping(needed)) is not None:
            needed.update(region.buffer for region, _ in rest.reads())
            rest.origin = step.origin
            kept.append(rest)
    return kept[::-1]


def _append(fused: list[Step], step: Step, target: Target) -> None:
    """Add a step, joining it to the earlier ones that it can be moved back to."""
    home, first = len(fused), max(len(fused) - _WINDOW, 0)
    refused = None  # the kind of step that would not take this one's partner, which has only grown
    for place in reversed(range(first, home)):
        earlier, joined = fused[place], None
        if type(earlier) is not refused:
            joined = earlier.absorb(step, target) or step.follow(earlier, target)
        if joined is not None:
            del fused[place]
            joined.origin = step.origin
            step, home = joined, place
            refused = type(joined) if type(joined) is type(earlier) else None
            if {*map(type, fused[first:place])} <= {refused}:
                break
        elif earlier.may_raise or step.may_raise or earlier.conflicts(step):
            break
    fused.insert(home, step)
