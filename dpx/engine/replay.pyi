from collections.abc import Sequence
from typing import Any

from dpx.compiler.plan import Plan
from dpx.engine.array import Array
from dpx.engine.trace import Result
from dpx.runtime import SyclQueue

class Replay:
    written: tuple[int, ...]
    rebuild: Any
    def __init__(
        self,
        plan: Plan,
        queue: SyclQueue,
        results: Sequence[Result] = (),
        written: tuple[int, ...] = (),
    ) -> None: ...
    def run(
        self,
        arrays: list[Array],
        scalars: list[Any],
        queue: SyclQueue,
        kind: int,
        kinds: tuple[int, ...] | None = None,
    ) -> list[Array]: ...

def aliases(
    arrays: list[Array], written: tuple[int, ...]
) -> tuple[tuple[int, int] | None, ...] | None: ...
def result_kind(arrays: list[Array]) -> int: ...
