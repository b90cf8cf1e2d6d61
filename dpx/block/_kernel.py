"""Kernels: functions that are launched over a grid, as array functions are called."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeAlias, overload

from dpx.block._launch import Launcher
from dpx.block._layouts import powers_of_two
from dpx.block._operation import ArrayType, BlockOperation, Constant
from dpx.block._trace import is_tracing
from dpx.caches import cached
from dpx.compiler.graph import Host
from dpx.engine.dispatch import traced
from dpx.engine.trace import Tracer, current, paused

constexpr: TypeAlias = Annotated[Any, "constexpr"]


class BlockKernel(Launcher):
    """A function that each work-group runs, launched as `kernel[grid](*arguments)`."""

    __wrapped__: Callable[..., Any]

    def __init__(self, function: Callable[..., Any], num_warps: int | None, debug: bool) -> None:
        if not inspect.isfunction(function):
            raise TypeError(f"block.kernel takes a Python function, not {function!r}")
        functools.update_wrapper(self, function)
        signature = inspect.signature(function)
        kinds = {p.kind for p in signature.parameters.values()}
        if kinds & {inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD}:
            raise TypeError("a kernel names each of its parameters, with no *args or **kwargs")
        fixed = {
            name
            for name, p in signature.parameters.items()
            if p.annotation is constexpr or str(p.annotation).split(".")[-1] == "constexpr"
        }
        warps = None if num_warps is None else powers_of_two("num_warps", [num_warps])[0]
        # A new size or grid needs a new plan, but the function is not traced again for it.
        operation_for = cached(functools.partial(BlockOperation, function, warps, bool(debug)))

        @traced(weak=["*"])
        def launch(
            grid: tuple[int, ...], mask: int, constants: list[Any], *operands: Tracer | Host
        ) -> None:
            arrays = [x for x in operands if isinstance(x, Tracer)]
            given = (x.type if isinstance(x, Host) else ArrayType.of(x, arrays) for x in operands)
            others = iter(constants)
            types = tuple(
                next(given) if mask >> k & 1 else Constant.of(name, next(others))
                for k, name in enumerate(signature.parameters)
            )
            target = current().target
            with paused():  # array functions that the kernel's Python calls run at once
                operation = operation_for(types, target)
            operation.record(grid, arrays, [x for x in operands if isinstance(x, Host)])

        super().__init__(launch, signature, fixed)

    def __repr__(self) -> str:
        return f"<dpx.block kernel {self.__wrapped__.__name__}>"

    def __reduce__(self) -> str:
        return self.__wrapped__.__qualname__

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not is_tracing():
            raise TypeError(f"launch it over a grid: {self.__wrapped__.__name__}[grid](...)")
        return self.__wrapped__(*args, **kwargs)

    __iter__ = None


@overload
def kernel(function: Callable[..., Any], /) -> BlockKernel: ...
@overload
def kernel(
    *, num_warps: int | None = None, debug: bool = False
) -> Callable[[Callable[..., Any]], BlockKernel]: ...
def kernel(function: Any = None, /, *, num_warps: int | None = None, debug: bool = False) -> Any:
    """Make a kernel of a function, which is traced once for each set of types and constants.

    Arrays and numbers are run-time arguments. Parameters annotated `constexpr`, and all other
    arguments, are compile-time constants.

    Parameters
    ----------
    num_warps
        The warps that its layouts must have. By default the first layout decides.
    debug
        Whether to check each access. One that is out of bounds is skipped, and the launch waits
        and raises IndexError.
    """
    if function is None:
        return lambda function: BlockKernel(function, num_warps, debug)
    return BlockKernel(function, num_warps, debug)
