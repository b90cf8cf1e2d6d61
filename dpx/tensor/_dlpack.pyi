from typing import Any

from dpx.engine.array import Array, Layout
from dpx.runtime import SyclEvent, SyclQueue

def make_capsule(
    owner: object,
    pointer: int,
    layout: Layout,
    device: tuple[int, int],
    versioned: bool,
    readonly: bool,
    copied: bool,
) -> Any: ...

class Foreign:
    layout: Layout
    pointer: int
    device: tuple[int, int]
    readonly: bool
    copied: bool
    def __init__(self, capsule: object) -> None: ...

def order_after(array: Array, queue: SyclQueue) -> None: ...
def pending(array: Array) -> list[SyclEvent]: ...
def record_write(array: Array, event: SyclEvent) -> None: ...
