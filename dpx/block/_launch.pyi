import inspect
from collections.abc import Callable, Container, Sequence

OPERAND: object

class HashedOnce:
    def __hash__(self) -> int: ...
    def __eq__(self, other: object) -> bool: ...

class Launcher:
    def __init__(
        self, function: Callable[..., object], signature: inspect.Signature, fixed: Container[str]
    ) -> None: ...
    def __getitem__(self, grid: int | Sequence[int]) -> Callable[..., None]: ...
