from collections.abc import Callable, Sequence
from typing import Any

from dpx.caches import Cache
from dpx.compiler.graph import Graph
from dpx.compiler.target import Target
from dpx.engine.array import Array
from dpx.engine.replay import Replay
from dpx.runtime import SyclQueue

class Call:
    arrays: list[Array]
    scalars: list[Any]
    queue: SyclQueue

class PlanCache(Cache):
    def store(self, key: tuple[Any, ...], arrays: list[Array], replay: Replay) -> Replay: ...

class Traced:
    __name__: str
    __wrapped__: Callable[..., Any]
    def __init__(
        self,
        function: Callable[..., Any],
        arrays: Sequence[str] = (),
        weak: Sequence[str] = (),
        sequences: Sequence[str] = (),
        fast_math: bool = False,
    ) -> None: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
    def run(
        self, operands: tuple[Any, ...], queue: SyclQueue, kinds: tuple[int, ...]
    ) -> list[Array]: ...
    def graph(self, operands: tuple[Any, ...], queue: SyclQueue, target: Target) -> Graph: ...

def with_shortcut(function: Any, method: Callable[..., Any]) -> Callable[..., Any]: ...
def traced(
    *arrays: str, weak: Sequence[str] = (), sequences: Sequence[str] = ()
) -> Callable[[Callable[..., Any]], Traced]: ...
