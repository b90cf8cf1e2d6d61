"""A block kernel as an operation of the graph: its IR for one set of types, and its rule."""

import inspect
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import dpx.tensor  # noqa: F401  (it gives the engine its classes of arrays and tracers)
from dpx.block._arrays import ArrayParameter, GlobalArray
from dpx.block._group import WorkGroup
from dpx.block._tensor import Tensor
from dpx.block._trace import KernelTrace
from dpx.compiler import ir, ops
from dpx.compiler.graph import Host, Window
from dpx.compiler.ir.varying import users_loops
from dpx.compiler.lowering import Context, register_rule
from dpx.compiler.passes import exact_key
from dpx.compiler.target import Target
from dpx.compiler.values import Region, Value
from dpx.engine.array import Array, Layout
from dpx.engine.host import download
from dpx.engine.primitives import bind_in_memory, copied, native_call, scalar
from dpx.engine.trace import Tracer

# What debug mode notes of the first bad access: its site, from 1; its offset; its program.
_REPORT = Layout(ir.int64, (5,))


class ArrayType(NamedTuple):
    """What a kernel depends on in an array. `overlaps` has a bit for each array that it meets."""

    dtype: ir.DType
    is_aligned: bool
    is_readonly: bool
    overlaps: int

    @classmethod
    def of(cls, x: Tracer, arrays: Sequence[Tracer]) -> "ArrayType":
        """Return the type of one of a launch's arrays."""
        overlaps = sum(1 << k for k, other in enumerate(arrays) if _overlap(x, other))
        is_aligned = x._storage.var.aligned and x._offset % 16 == 0
        return cls(x.dtype, is_aligned, x._readonly, overlaps)


def _overlap(a: Tracer, b: Tracer) -> bool:
    (low, high), (start, end) = ([x._offset + n for n in x._layout.span] for x in (a, b))
    return a._storage is b._storage and max(low, start) < min(high, end)


@dataclass(frozen=True)
class Constant:
    """A compile-time argument, equal to another only if the two are interchangeable."""

    key: Hashable
    value: Any = field(compare=False)

    @classmethod
    def of(cls, name: str, value: Any) -> "Constant":
        """Return the constant for a parameter, or refuse what cannot be one."""
        if isinstance(value, tuple | list):
            return cls((type(value), *(cls.of(name, item).key for item in value)), value)
        if isinstance(value, Array | Tracer) or not isinstance(value, Hashable):
            raise TypeError(
                f"{name} holds a {type(value).__name__}, and a kernel takes dpx arrays, numbers "
                "and hashable constants; dpx.tensor.asarray makes an array, which is an argument "
                "by itself"
            )
        return cls(exact_key(value), value)


class BlockOperation:
    """A kernel's function, traced for a target and for `types`.

    Those are an ArrayType, a type of number or a Constant for each of its parameters.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        num_warps: int | None,
        debug: bool,
        types: Sequence[ArrayType | type | Constant],
        target: Target,
    ) -> None:
        self.name, self._debug = function.__name__, debug
        trace, signature = KernelTrace(target, num_warps), inspect.signature(function)
        bound = signature.bind_partial()
        arrays: list[GlobalArray] = []
        scalars: list[Tensor] = []
        with trace.active():
            for name, given in zip(signature.parameters, types, strict=True):
                if isinstance(given, ArrayType):
                    k, (dtype, is_aligned, is_readonly, overlaps) = len(arrays), given
                    parameter = ArrayParameter(name, k, overlaps | 1 << k, is_aligned, is_readonly)
                    arrays.append(GlobalArray(trace.dtype(dtype), parameter))
                    bound.arguments[name] = arrays[-1]
                elif isinstance(given, Constant):
                    bound.arguments[name] = given.value
                else:
                    scalars.append(
                        Tensor(trace.dtype(ops.scalar_dtype(given, target.fp64)), (), None)
                    )
                    scalars[-1]._is_weak = ops.is_weak(given)
                    bound.arguments[name] = scalars[-1]
            returned = function(*bound.args, **bound.kwargs)
        where = f"{function.__code__.co_filename}:{function.__code__.co_firstlineno}"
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
        parameters = [x._parameter for x in arrays]
        with ir.kernel("block", (size,)) as self.kernel, users_loops():
            for x, parameter in zip(arrays, parameters, strict=True):
                parameter.pointer = ir.pointer("array", x.dtype, parameter.is_written)
            report = ir.pointer("report", ir.int64, writable=True) if debug else None
            group = WorkGroup(self.kernel, target, warps * warp_size, report)
            for number in scalars:
                number._held = group.scalar(ir.scalar("number", number.dtype))
            for parameter in parameters if debug else ():
                parameter.bounds = ir.scalar("lowest", ir.int64), ir.scalar("end", ir.int64)
            trace.root.emit(group)
            group.finish()
        self._written = [x.position for x in parameters if x.is_written]
        self._sites = list(group.sites)

    def record(self, grid: tuple[int, ...], arrays: list[Tracer], numbers: list[Host]) -> None:
        """Add a launch to the current trace, and in debug mode the check that follows it."""
        if not self._debug:
            bind_in_memory(self, arrays, self._written, grid=grid, numbers=tuple(numbers))
            return
        report, written = copied(scalar(0), _REPORT), [*self._written, len(arrays)]
        bounds = [Host.constant(n // x.dtype.itemsize) for x in arrays for n in x._layout.span]
        bind_in_memory(self, [*arrays, report], written, grid=grid, numbers=(*numbers, *bounds))
        rank = Host.constant(len(grid))
        native_call("check_bounds", self._raise_reported, [report], numbers=[rank, *bounds])

    def _raise_reported(self, report: Array, rank: int, *bounds: int) -> None:
        site, number, *program = download(report).tolist()
        if site:
            line, subject = self._sites[site - 1]
            what = f"index {number} is outside {subject}"
            if isinstance(subject, ArrayParameter):
                low, end = bounds[2 * subject.position :][:2]
                what = f"offset {number} is outside {subject.name}, which spans [{low}, {end})"
            raise IndexError(f"{line}: {what}, in program {tuple(program[:rank])}")


@register_rule(BlockOperation)
def _launch(
    context: Context,
    *_: Value,
    windows: Sequence[Window],
    grid: tuple[int, ...],
    numbers: Sequence[Host],
) -> list[Region]:
    operation = context.equation.op
    assert isinstance(operation, BlockOperation)
    arrays, updated = context.in_memory(windows)
    context.launch(operation.kernel, [*arrays, *numbers], grid)
    return updated
