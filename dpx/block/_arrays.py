"""Global memory: loads, stores and atomic additions on a kernel's array arguments."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from dpx.block._barriers import MemoryUse, UseKind
from dpx.block._group import (
    ALWAYS,
    Held,
    Registers,
    WorkGroup,
    bits_of,
    combinations,
    load_run,
    masked_by,
    store_run,
    vector_bits,
)
from dpx.block._tensor import Operand, Tensor, as_tensor, broadcast
from dpx.block._trace import Scoped, kernel_trace
from dpx.compiler import ir
from dpx.compiler.ir import Expr
from dpx.compiler.ops.row import CATEGORIES


@dataclass(eq=False)
class ArrayParameter:
    """An array argument. `memory` has its own bit, and that of each array that it overlaps."""

    name: str
    position: int
    memory: int
    is_aligned: bool
    is_readonly: bool
    is_written: bool = False
    pointer: Expr = field(init=False)
    bounds: tuple[Expr, Expr] = field(init=False)  # of the valid offsets, in debug mode


class GlobalArray(Scoped):
    """An array argument as the kernel sees it. Its sizes are passed as arguments of their own."""

    def __init__(self, dtype: ir.DType, parameter: ArrayParameter) -> None:
        super().__init__()
        self.dtype, self._parameter = dtype, parameter

    def __repr__(self) -> str:
        return f"<{self.dtype} array {self._parameter.name}>"


def as_mask(mask: Operand | None) -> Tensor:
    """Return a mask, which by default leaves out nothing."""
    given = as_tensor(True if mask is None else mask)
    if given.dtype != ir.bool_:
        raise ValueError(f"a mask must be boolean, not {given.dtype}; compare it with something")
    return given


class _Transfer:
    """The operands of one access, broadcast, and the statements that carry it out."""

    def __init__(
        self, kind: UseKind, array: GlobalArray, offsets: Any, value: Any, mask: Any
    ) -> None:
        if not isinstance(array, GlobalArray):
            raise TypeError(f"expected one of the kernel's array arguments, not {array!r}")
        self.kind, self.array, self.parameter = kind, array, array._parameter
        if kind != "read":
            if self.parameter.is_readonly:
                raise ValueError(f"{self.parameter.name} is read-only; pass a copy to write to")
            self.parameter.is_written = True
        given = as_tensor(offsets)
        if given.dtype.kind not in "iu":
            raise ValueError(f"offsets count elements, so they are integers, not {given.dtype}")
        dtype = as_tensor(value).dtype
        is_default = kind == "read" and type(value) is int and value == 0
        if CATEGORIES[dtype.kind] > CATEGORIES[array.dtype.kind] and not is_default:
            raise TypeError(f"{array!r} cannot hold {dtype} values; convert them with astype")
        operands = broadcast(given, as_tensor(value, array.dtype), as_mask(mask))
        self.offsets, self.values, self.mask = operands
        if self.offsets.shape != given.shape:
            raise ValueError(
                f"the values and the mask must broadcast to the offsets' shape, {given.shape}, "
                f"and they need {self.offsets.shape}"
            )
        self.pattern = (self.parameter, id(given)) if given._is_distinct else None

    def record(self, step: Callable[[WorkGroup], None]) -> None:
        kernel_trace().record(step, self.array, self.offsets, self.values, self.mask)

    def result(self) -> Tensor:
        result = Tensor(self.array.dtype, self.offsets.shape, self.offsets.layout)
        kernel_trace().link(self.offsets, result)
        return result

    def begin(self, group: WorkGroup) -> Registers:
        """Place any barrier, and return where the access takes part."""
        threads, offsets = self.offsets._held
        pattern = self.pattern if group.is_first_copy(threads) is ALWAYS else None
        group.barriers.touch(MemoryUse(True, self.parameter.memory, self.kind, pattern))
        masks = self.mask._held.registers
        if group.report is None:
            return masks
        low, high = self.parameter.bounds
        wide = {key: ir.cast(offset, ir.int64) for key, offset in offsets.items()}
        return {
            key: group.within((low <= x) & (x < high), masks[key], x, self.parameter)
            for key, x in wide.items()
        }

    def each(self, group: WorkGroup, masks: Registers, access: Callable[..., None]) -> None:
        """Call `access(pointer, offset, keys)` under the mask, for single registers or runs.

        Runs need adjacent offsets, which is known here, and alignment and a mask that does not
        cut them, which each work-item tests. So sizes and strides never change the kernel.
        """
        pointer, offsets = self.parameter.pointer, self.offsets._held.registers
        sums = {key: group.sums.split(offset) for key, offset in offsets.items()}
        steps = {}
        for bit in bits_of(max(offsets)) if self.parameter.is_aligned else ():
            step = sums[bit][1] - sums[0][1]
            if all(sums[k | bit] == (x, n + step) for k, (x, n) in sums.items() if not k & bit):
                steps[step] = bit
        bits = vector_bits(steps, pointer.dtype, group.target)
        if not bits:
            for key, offset in offsets.items():
                with masked_by(masks[key]):
                    access(pointer, offset, [key])
            return
        runs = [[key | k for k in combinations(bits)] for key in offsets if not key & sum(bits)]
        width, tests = len(runs[0]), {}
        bases: dict[Any, tuple[Expr, int]] = {}
        places = {}
        for run in runs:
            unknown, constant = sums[run[0]]
            if (alike := (unknown, constant % width)) not in bases:
                bases[alike] = ir.let("at", pointer + offsets[run[0]]), constant
                tests[alike] = (offsets[run[0]] & width - 1) == 0
            places[run[0]] = bases[alike][0], constant - bases[alike][1]
            for a, b in ((masks[run[0]], masks[key]) for key in run):
                if a is not b:
                    tests[id(a), id(b)] = a == b
        whole = ir.const(1, ir.int32)
        for test in tests.values():  # as integers, since && would branch for each
            whole = ir.let("whole", whole & ir.cast(test, ir.int32))
        with ir.if_(whole):
            for run in runs:
                with masked_by(masks[run[0]]):
                    access(*places[run[0]], run)
        with ir.else_():
            for run in runs:
                base, start = places[run[0]]
                for k, key in enumerate(run):
                    with masked_by(masks[key]):
                        access(base, start + k, [key])


def load(
    array: GlobalArray, offsets: Operand, mask: Operand | None = None, other: Operand = 0
) -> Tensor:
    """Return the elements at `offsets` from the first, and `other` where `mask` is false."""
    transfer = _Transfer("read", array, offsets, other, mask)
    result = transfer.result()

    def step(group: WorkGroup) -> None:
        masks, (threads, others) = transfer.begin(group), transfer.values._held
        variables = {key: ir.var("loaded", value) for key, value in others.items()}

        def access(pointer: Expr, offset: ir.Operand, keys: list[int]) -> None:
            for key, value in zip(keys, load_run(pointer, offset, len(keys)), strict=True):
                variables[key].set(value)

        transfer.each(group, masks, access)
        result._held = Held(threads, {key: ir.let("x", x) for key, x in variables.items()})

    transfer.record(step)
    return result


def store(
    array: GlobalArray, offsets: Operand, value: Operand, mask: Operand | None = None
) -> None:
    """Write `value`, in the array's dtype, at `offsets` where `mask` is true."""
    transfer = _Transfer("write", array, offsets, value, mask)

    def step(group: WorkGroup) -> None:
        masks, (threads, values) = transfer.begin(group), transfer.values._held
        with masked_by(group.is_first_copy(threads)):
            transfer.each(
                group, masks, lambda p, at, keys: store_run(p, at, [values[k] for k in keys])
            )

    transfer.record(step)


def atomic_add(
    array: GlobalArray, offsets: Operand, value: Operand, mask: Operand | None = None
) -> Tensor:
    """Add `value` at `offsets` atomically; return what was there, and 0 where `mask` is false."""
    transfer = _Transfer("atomic", array, offsets, value, mask)
    if array.dtype.kind not in "iuf" or array.dtype.itemsize < 4:
        raise TypeError(f"atomic_add needs integers or floats of 32 or 64 bits, not {array.dtype}")
    result = transfer.result()

    def step(group: WorkGroup) -> None:
        masks, (threads, values) = transfer.begin(group), transfer.values._held
        olds = {key: ir.var("before", ir.const(0, array.dtype)) for key in values}
        with masked_by(first := group.is_first_copy(threads)):
            for key, offset in transfer.offsets._held.registers.items():
                with masked_by(masks[key]):
                    olds[key].set(
                        ir.atomic("add", transfer.parameter.pointer + offset, values[key])
                    )
        if result._is_used:
            held = Held(threads, {key: ir.let("x", old) for key, old in olds.items()})
            result._held = held if first is ALWAYS else group.through_memory(held, threads)

    transfer.record(step)
    return result
