"""Control flow: program ids, loops with run-time bounds, and partitions of a work-group."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

from dpx.block._group import Held, Registers, WorkGroup, combinations
from dpx.block._layouts import (
    AutoLayout,
    as_int,
    as_ints,
    index_bits,
    layouts_agree,
    log2,
    powers_of_two,
)
from dpx.block._shared import Shared
from dpx.block._tensor import Operand, Tensor, as_tensor
from dpx.block._trace import Partition, Scope, Scoped, kernel_trace, record_results
from dpx.compiler import ir


def _counter() -> Tensor:
    counter = Tensor(ir.int64, (), None)
    counter._is_weak = True
    return counter


def _grid_value(read: Callable[[int], ir.Expr], axis: int) -> Tensor:
    if as_int("axis", axis) not in range(3):
        raise ValueError(f"a grid has the axes 0, 1 and 2, not {axis}")
    record_results([result := _counter()], lambda group: group.scalar(read(axis)))
    return result


def program_id(axis: int) -> Tensor:
    """Return this work-group's index along an axis of the grid."""
    return _grid_value(ir.group_id, axis)


def num_programs(axis: int) -> Tensor:
    """Return the extent of the grid along an axis."""
    return _grid_value(ir.num_groups, axis)


def as_tuple(values: Any) -> tuple[Any, ...]:
    """Return what is None, one value or several as a tuple."""
    if values is None:
        return ()
    return tuple(values) if isinstance(values, tuple | list) else (values,)


def shaped_like(given: Any, values: Sequence[Any]) -> Any:
    """Undo `as_tuple`."""
    return tuple(values) if isinstance(given, tuple | list) else values[0] if values else None


def _of_same_type(x: Tensor) -> Tensor:
    result = Tensor(x.dtype, x.shape, x.layout)
    result._is_weak = x._is_weak
    kernel_trace().link(x, result)
    return result


def _present_values(variables: Registers) -> Registers:
    return {key: ir.let("c", variable) for key, variable in variables.items()}


def fori_loop(
    start: Operand, stop: Operand, body: Callable[..., Any], init: Any = None, step: Operand = 1
) -> Any:
    """Loop over `range(start, stop, step)` in the kernel; the three may be run-time scalars.

    Each iteration is `carried = body(i, carried)`, starting from `init`, and the last value is
    returned. It is a tensor, a scalar or a tuple of them, and keeps its types. With no `init`,
    an iteration is `body(i)`.
    """
    return loop(start, stop, body, init, step, unroll=False)


def loop(start: Any, stop: Any, body: Any, init: Any, step: Any, unroll: int) -> Any:
    """`fori_loop`, with a hint for the device's compiler."""
    trace, bounds = kernel_trace(), [as_tensor(x) for x in (start, stop, step)]
    if any(x.shape or x.dtype.kind not in "iu" for x in bounds):
        raise ValueError(f"a loop's start, stop and step are integer scalars, not {bounds}")
    if not isinstance(step, Tensor) and step == 0:
        raise ValueError("a loop's step must not be 0")
    firsts = [as_tensor(x) for x in as_tuple(init)]
    with trace.scope("loop") as scope:
        index, carried = _counter(), [_of_same_type(x) for x in firsts]
        returned = as_tuple(
            body(index) if init is None else body(index, shaped_like(init, carried))
        )
        if init is not None and len(returned) != len(carried):
            raise ValueError(
                f"the loop carries {len(carried)} values, and its body returns {returned}"
            )
        nexts = [_next_carried(old, new) for old, new in zip(carried, returned, strict=False)]
        trace.use(*nexts)
    results = [_of_same_type(x) for x in firsts]

    def emit(group: WorkGroup) -> None:
        low, high, by = (ir.cast(x._held.registers[0], ir.int64) for x in bounds)
        variables = [
            {k: ir.var("carried", v) for k, v in x._held.registers.items()} for x in firsts
        ]

        def hold(tensors: list[Tensor]) -> None:
            for tensor, first, registers in zip(tensors, firsts, variables, strict=True):
                tensor._held = Held(first._held.threads, _present_values(registers))

        sign = None
        if by.kind != "const":  # count upwards whatever the step's sign, and not at all for 0
            sign = ir.let("sign", ir.select(by > 0, 1, ir.select(by < 0, -1, 0)))
            low, high, by = low * sign, ir.let("stop", high * sign), ir.let("by", by * sign)
        with ir.for_("k", low, high, by, unroll) as k, group.barriers.loop(), group.releasing():
            index._held = group.scalar(k if sign is None else k * sign)
            hold(carried)
            scope.emit(group)
            for first, new, registers in zip(firsts, nexts, variables, strict=True):
                for key, value in group.move(new._held, first._held.threads).registers.items():
                    registers[key].set(value)
        hold(results)

    trace.record(emit, *bounds, *firsts)
    return shaped_like(init, results)


def _next_carried(old: Tensor, returned: Any) -> Tensor:
    """Return a carried value for the next iteration, which must be of the same type."""
    new = as_tensor(returned)
    if new._is_weak and new.dtype.kind == old.dtype.kind and new is not returned:
        new = as_tensor(returned, old.dtype)
    if (new.dtype, new.shape) != (old.dtype, old.shape):
        raise ValueError(
            f"a carried value starts as {old!r}, and the loop's body returns {new!r}; make the "
            "first with full(shape, value, dtype), or convert the second with astype"
        )
    if old._placed and new._placed and not layouts_agree(old._placed, new._placed, old.shape):
        raise ValueError(
            f"a carried value starts in {old.layout}, and the loop's body returns it in "
            f"{new.layout}; use convert_layout"
        )
    kernel_trace().link(new, old)
    return new


def _for_worker(argument: Any) -> Any:
    """Return a worker's own handle on an argument."""
    if isinstance(argument, tuple | list):
        return tuple(map(_for_worker, argument))
    if not isinstance(argument, Scoped):
        return argument
    trace = kernel_trace()
    worker = trace.scopes.pop()
    try:
        trace.use(argument)
    finally:
        trace.scopes.append(worker)
    if isinstance(argument, Tensor) and argument.shape:
        auto = "has AutoLayout" if isinstance(argument.layout, AutoLayout) else "is distributed"
        raise ValueError(
            f"{argument!r} {auto}, and a worker has other work-items; pass it in shared memory"
        )
    own = copy.copy(argument)
    own._scope = worker
    if isinstance(own, Tensor) and isinstance(argument, Tensor):
        record_results([own], lambda group: group.scalar(argument._held.registers[0]))
    return own


def warp_specialize(
    functions_and_args: Sequence[tuple[Callable[..., Any], Sequence[Any]]],
    worker_num_warps: Sequence[int],
    worker_num_regs: Sequence[int] | None = None,
) -> Any:
    """Run independent functions side by side on different warps, and wait for them all.

    Parameters
    ----------
    functions_and_args
        Pairs of a function and its arguments. The first, the default partition, runs on the
        kernel's warps, and its results are returned. The others are workers.
    worker_num_warps
        How many more warps the work-group gets for each worker.
    worker_num_regs
        A register count for each worker. SYCL has no such budget, so it has no effect.
    """
    trace, warps = kernel_trace(), powers_of_two("the workers' warp counts", worker_num_warps)
    if any(scope.kind in ("default partition", "worker") for scope in trace.scopes):
        raise ValueError("warp_specialize cannot be nested; list all the partitions in one call")
    pairs = [as_tuple(pair) for pair in as_tuple(functions_and_args)]
    if not pairs or not all(len(pair) == 2 and callable(pair[0]) for pair in pairs):
        raise TypeError(f"expected a list of (function, arguments), not {functions_and_args!r}")
    (default, arguments), *workers = pairs
    registers = warps if worker_num_regs is None else as_ints("worker_num_regs", worker_num_regs)
    for what, counts in ("warp", warps), ("register", registers):
        if len(counts) != len(workers):
            raise ValueError(f"{len(workers)} workers need a {what} count each, not {list(counts)}")
    with trace.scope("default partition") as first:
        returned = default(*as_tuple(arguments))
        if any(isinstance(x, Shared) for x in as_tuple(returned)):
            raise ValueError("a partition returns tensors; allocate shared memory before it")
        outputs = [as_tensor(x) for x in as_tuple(returned)]
        trace.use(*outputs)
    scopes: list[Scope] = [first]
    for (worker, arguments), count in zip(workers, warps, strict=True):
        with trace.scope("worker", Partition(count)) as scope:
            if worker(*_for_worker(as_tuple(arguments))) is not None:
                raise ValueError("a worker returns nothing; store its results to memory")
        scopes.append(scope)
    trace.worker_warps = max(trace.worker_warps, sum(warps))
    results = [_of_same_type(x) for x in outputs]

    def emit(group: WorkGroup) -> None:
        variables = []
        for x in results:
            keys = combinations(bit for bit in index_bits(x.shape) if bit not in x._threads(group))
            variables.append({key: ir.var("result", ir.const(0, x.dtype)) for key in keys})
        item, bits, extra, start = group.item, group.bits, group.extra, 0
        with group.barriers.fork(), group.releasing():
            for scope in scopes:
                count = (scope.partition.warps or 1) * (trace.warp_size or 1)
                group.barriers.next_partition()
                with ir.if_((item >= start) & (item < start + count)):
                    group.item = ir.let("item", item - start)
                    group.bits, group.extra = log2(count), False
                    scope.emit(group)
                    for x, own in zip(outputs, variables, strict=True) if scope is first else ():
                        for key, value in x._held.registers.items():
                            own[key].set(value)
                start += count
        group.item, group.bits, group.extra = item, bits, extra
        for x, own in zip(results, variables, strict=True):
            if x._is_used:  # the workers' items follow along as copies, so they need it too
                held = Held(x._threads(group), _present_values(own))
                x._held = group.through_memory(held, held.threads)

    trace.record(emit)
    return shaped_like(returned, results)
