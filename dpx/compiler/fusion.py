"""Regroups steps into fewer kernels, and drops the stores that this leaves unread."""

from dpx.compiler.steps import Access, Step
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
            kept.append(rest)
    return kept[::-1]


def _append(fused: list[Step], step: Step, target: Target) -> None:
    """Add a step, joining it to the earlier ones that it can be moved back to."""
    home = len(fused)
    for place in reversed(range(max(home - _WINDOW, 0), home)):
        earlier = fused[place]
        if (joined := earlier.absorb(step, target) or step.follow(earlier, target)) is not None:
            del fused[place]
            step, home = joined, place
        elif earlier.may_raise or step.may_raise or conflicts(earlier, step):
            break
    fused.insert(home, step)


def conflicts(first: Step, second: Step) -> list[tuple[Access, Access]]:
    """Return the pairs of accesses, one of them a write, that may touch the same bytes."""
    pairs = [(a, b) for b in second.writes() for a in first.reads()]
    pairs += [(a, b) for b in second.reads() + second.writes() for a in first.writes()]
    return [(a, b) for a, b in pairs if a[0].may_overlap(b[0])]


def in_step(a: Access, b: Access) -> bool:
    """Tell whether two accesses meet only at equal indices, so one work-item makes both."""
    return a[1] and b[1] and a[0].same_elements(b[0])
