from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar, overload

from dpx.compiler.target import Target
from dpx.tracing._lowered import Lowered

_P = ParamSpec("_P")
_R = TypeVar("_R")

class Jit(Generic[_P, _R]):
    __wrapped__: Callable[_P, _R]
    def __call__(self, *args: _P.args, **kwargs: _P.kwargs) -> _R: ...
    def __get__(self, instance: object, owner: type | None = None) -> Any: ...
    def explain(self, *args: _P.args, **kwargs: _P.kwargs) -> str: ...
    def lower(self, *args: Any, target: Target | str | None = None, **kwargs: Any) -> Lowered: ...

@overload
def jit(
    function: Callable[_P, _R],
    /,
    *,
    device: Any = None,
    fastmath: bool = False,
    strict: bool = False,
) -> Jit[_P, _R]: ...
@overload
def jit(
    *, device: Any = None, fastmath: bool = False, strict: bool = False
) -> Callable[[Callable[_P, _R]], Jit[_P, _R]]: ...
