"""Kernels: tracing a function for its arguments' types, and launching what that gives."""

import functools
import inspect
import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Annotated, Any, TypeAlias, overload

from dpx.block import _arrays
from dpx.block._group import Group
from dpx.block._layouts import _Public, powers_of_two
from dpx.block._tensor import Tensor, scalar_type
from dpx.block._trace import Trace, is_tracing
from dpx.compiler import ir
from dpx.compiler.graph import Host
from dpx.compiler.passes import exact_key
from dpx.compiler.plan import Plan
from dpx.compiler.steps import Launch
from dpx.compiler.target import Target
from dpx.compiler.values import Buffer, Region
from dpx.engine.array import Array
from dpx.engine.dispatch import PlanCache
from dpx.engine.host import check_context
from dpx.engine.replay import Replay, aliases
from dpx.engine.trace import SCALAR_TYPES, Tracer
from dpx.program.targets import target_for
from dpx.runtime import get_device_cached_queue
from dpx.tensor import asnumpy, zeros

constexpr: TypeAlias = Annotated[Any, "constexpr"]


def _constant_key(name: str, value: Any) -> tuple[Any, ...]:
    """Return the key of a compile-time constant, or refuse what cannot be one."""
    if isinstance(value, (int, _Public)):
        return type(value), value
    if isinstance(value, tuple | list):
        return type(value), *(_constant_key(name, item) for item in value)
    if isinstance(value, Tracer):
        raise TypeError(f"{name} is being traced: launch a block kernel outside dpx.jit")
    if isinstance(value, Array) or not isinstance(value, Hashable):
        raise TypeError(
            f"{name} holds a {type(value).__name__}, and a kernel takes dpx arrays, numbers and "
            "hashable constants; dpx.tensor.asarray makes an array, which is an argument by itself"
        )
    return exact_key(value)


def _grid(grid: Any) -> tuple[int, ...]:
    try:
        extents = (operator.index(grid),) if hasattr(grid, "__index__") else tuple(grid)
        extents = tuple(map(operator.index, extents))
    except TypeError:
        raise TypeError(f"a grid is one to three ints, not {grid!r}") from None
    if not 1 <= len(extents) <= 3 or min(extents) < 0:
        raise ValueError(f"a grid is one to three ints, none negative, not {grid!r}")
    return extents


def _bounds(array: Array) -> list[int]:
    """Return the lowest offset that lies in an array, and the one after the highest."""
    return [end // array.dtype.itemsize for end in array._layout.span]


class _Call:
    """The arguments of one launch, split into what a kernel depends on and what it runs with."""

    def __init__(self, kernel: "Kernel", args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        if not kwargs and len(args) == len(kernel._names):  # `bind` takes microseconds
            self.arguments = dict(zip(kernel._names, args, strict=True))
        else:
            bound = kernel._signature.bind(*args, **kwargs)
            bound.apply_defaults()
            self.arguments = bound.arguments
        self.arrays: list[Array] = []
        self.scalars: list[Any] = []
        key: list[Hashable] = []
        for name, value in self.arguments.items():
            if name in kernel._constants:
                key.append(_constant_key(name, value))
            elif isinstance(value, Array):
                self.arrays.append(value)
                check_context(value, self.arrays[0].sycl_queue, name)
                key.append((value.dtype, value._readonly, value._pointer % 16 == 0))
            elif isinstance(value, SCALAR_TYPES):
                self.scalars.append(value)
                key.append(type(value).__name__)
            else:
                key.append(_constant_key(name, value))
        self.queue = self.arrays[0].sycl_queue if self.arrays else get_device_cached_queue()
        shared = aliases(self.arrays, tuple(range(len(self.arrays))))
        # For each array, the first of those that it overlaps.
        self.memories = tuple([x[0] if x else k for k, x in enumerate(shared)]) if shared else ()
        self.key = (*key, self.memories)


class _Compiled:
    """A kernel's IR for one target and one set of types and constants."""

    def __init__(self, kernel: "Kernel", call: _Call, target: Target) -> None:
        trace = Trace(target, kernel._num_warps)
        bound = kernel._signature.bind_partial()
        bound.arguments.update(call.arguments)
        arrays: list[_arrays.Array] = []
        scalars: list[Tensor] = []
        with trace.active():
            for name, value in bound.arguments.items():
                if isinstance(value, Array):
                    k, is_aligned = len(arrays), value._pointer % 16 == 0
                    memory = call.memories[k] if call.memories else k
                    parameter = _arrays.Parameter(name, k, memory, is_aligned, value._readonly)
                    arrays.append(_arrays.Array(trace.dtype(value.dtype), parameter))
                    bound.arguments[name] = arrays[-1]
                elif isinstance(value, SCALAR_TYPES) and name not in kernel._constants:
                    dtype, is_weak = scalar_type(type(value))
                    scalars.append(Tensor(dtype, (), None))
                    bound.arguments[name], scalars[-1]._is_weak = scalars[-1], is_weak
            returned = kernel.__wrapped__(*bound.args, **bound.kwargs)
        code = kernel.__wrapped__.__code__
        where = f"{code.co_filename}:{code.co_firstlineno}"
        if returned is not None:
            raise ValueError(f"{where}: a kernel returns nothing; store its results to an array")
        trace.resolve()
        warps, warp_size = trace.root.partition.warps or 1, trace.warp_size or 1
        size = (warps + trace.worker_warps) * warp_size
        if size > target.max_group_size:
            raise ValueError(
                f"{where}: the layouts need {size} work-items in a group, and the device allows "
                f"{target.max_group_size}; use fewer warps"
            )
        self.target = target
        self._buffers = [Buffer(0) for _ in range(len(arrays) + kernel._debug)]
        with ir.kernel("block", (size,)) as self.kernel:
            parameters = [x._parameter for x in arrays]
            for x, parameter in zip(arrays, parameters, strict=True):
                parameter.pointer = ir.pointer("array", x.dtype, parameter.is_written)
            report = ir.pointer("report", ir.int64, writable=True) if kernel._debug else None
            group = Group(self.kernel, target, warps * warp_size, report)
            for scalar in scalars:
                scalar._held = group.scalar(ir.scalar("number", scalar.dtype))
            for parameter in parameters if kernel._debug else ():
                parameter.bounds = ir.scalar("lowest", ir.int64), ir.scalar("end", ir.int64)
            trace.root.emit(group)
        self.sites = group.sites

    def plan(self, grid: tuple[int, ...]) -> Plan:
        """Return the launch over a grid; its pointers come first, and then its numbers."""
        regions = [Region(buffer, ir.uint8, (), ()) for buffer in self._buffers]
        count = len(self.kernel.parameters) - len(regions)
        hosts = [Host(object, position=k) for k in range(count)]
        launch = Launch(self.kernel, self.target, [*regions, *hosts], grid)
        return Plan(self._buffers, launch.expand(self.target))


class Kernel:
    """A function that each work-group runs, launched as `kernel[grid](*arguments)`."""

    __wrapped__: Callable[..., Any]

    def __init__(self, function: Callable[..., Any], num_warps: int | None, debug: bool) -> None:
        if not inspect.isfunction(function):
            raise TypeError(f"block.kernel takes a Python function, not {function!r}")
        functools.update_wrapper(self, function)
        self._signature = inspect.signature(function)
        self._constants = {
            name
            for name, p in self._signature.parameters.items()
            if p.annotation is constexpr or str(p.annotation).split(".")[-1] == "constexpr"
        }
        kinds = {p.kind for p in self._signature.parameters.values()}
        if kinds & {inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD}:
            raise TypeError("a kernel names each of its parameters, with no *args or **kwargs")
        self._names = tuple(self._signature.parameters)
        self._num_warps = None if num_warps is None else powers_of_two("num_warps", [num_warps])[0]
        self._debug = bool(debug)
        self._compiled, self._replays = PlanCache(256), PlanCache(1024)

    def __repr__(self) -> str:
        return f"<dpx.block kernel {self.__wrapped__.__name__}>"

    def __reduce__(self) -> str:
        return self.__wrapped__.__qualname__

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not is_tracing():
            raise TypeError(f"launch it over a grid: {self.__wrapped__.__name__}[grid](...)")
        return self.__wrapped__(*args, **kwargs)

    __iter__ = None

    def __getitem__(self, grid: int | Sequence[int]) -> Callable[..., None]:
        return functools.partial(self._launch, _grid(grid))

    def _launch(self, grid: tuple[int, ...], /, *args: Any, **kwargs: Any) -> None:
        call = _Call(self, args, kwargs)
        queue, arrays, scalars = call.queue, call.arrays, call.scalars
        target = target_for(device := queue.sycl_device)
        if (compiled := self._compiled.get((call.key, target))) is None:
            self._compiled.put((call.key, target), compiled := _Compiled(self, call, target))
        key = (compiled, grid, queue.sycl_context, device)
        if (replay := self._replays.get(key)) is None:
            self._replays.put(key, replay := Replay(compiled.plan(grid), queue))
        if not self._debug:
            replay.run(arrays, scalars, queue, 0)
            return
        report = zeros(5, dtype=ir.int64, sycl_queue=queue)
        replay.run([*arrays, report], scalars + [n for x in arrays for n in _bounds(x)], queue, 0)
        site, number, *program = asnumpy(report).tolist()
        if site:
            line, subject = compiled.sites[site - 1]
            what = f"index {number} is outside {subject}"
            if isinstance(subject, _arrays.Parameter):
                low, end = _bounds(arrays[subject.position])
                what = f"offset {number} is outside {subject.name}, which spans [{low}, {end})"
            raise IndexError(f"{line}: {what}, in program {tuple(program[: len(grid)])}")


@overload
def kernel(function: Callable[..., Any], /) -> Kernel: ...
@overload
def kernel(
    *, num_warps: int | None = None, debug: bool = False
) -> Callable[[Callable[..., Any]], Kernel]: ...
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
        return lambda function: Kernel(function, num_warps, debug)
    return Kernel(function, num_warps, debug)
