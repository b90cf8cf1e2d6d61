from collections.abc import Callable, Hashable, Sequence
from typing import Any

from dpx.engine.array import Array
from dpx.engine.replay import Replay
from dpx.runtime import SyclQueue

class Call:
    arrays: list[Array]
    scalars: list[Any]
    queue: SyclQueue

class PlanCache:
    def __init__(self, limit: int) -> None: ...
    def __len__(self) -> int: ...
    def get(self, key: Hashable) -> Any: ...
    def put(self, key: Hashable, entry: Any) -> None: ...
    def store(self, key: tuple[Any, ...], arrays: list[Array], replay: Replay) -> Replay: ...

class Traced:
    __name__: str
    __wrapped__: Callable[..., Any]
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

def traced(
    *arrays: str, weak: Sequence[str] = (), sequences: Sequence[str] = ()
) -> Callable[[Callable[..., Any]], Traced]: ...
