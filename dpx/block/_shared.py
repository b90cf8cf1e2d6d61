"""Shared memory and its views, which are index arithmetic on the work-group's local memory."""

import copy
import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dpx.block._barriers import MemoryUse, UseKind
from dpx.block._group import (
    ALWAYS,
    Held,
    WorkGroup,
    bit_weights,
    bit_weights_in_kernel,
    combinations,
    load_run,
    masked_by,
    store_run,
    vector_bits,
)
from dpx.block._layouts import (
    PaddedSharedLayout,
    SharedLayout,
    SwizzledSharedLayout,
    TensorLayout,
    Threads,
    as_int,
    as_ints,
    index_bits,
    log2,
    permutation,
    powers_of_two,
)
from dpx.block._tensor import Tensor, require_distributed
from dpx.block._trace import Scoped, kernel_trace
from dpx.compiler import ir
from dpx.compiler.ir import Expr
from dpx.compiler.strides import Shape, replaced

_MOST_ELEMENTS = 2**24


class _SharedAllocation(Scoped):
    start: int  # in local memory, once its step has run

    def __init__(self, nbytes: int) -> None:
        super().__init__()
        self.nbytes, self.is_live = nbytes, True


class _Arrangement:
    """A layout applied to a shape. An element's offset is its address before swizzle or pads.

    The shape may have more axes than the layout's order: those in front number buffers.
    """

    def __init__(self, shape: Shape, layout: SharedLayout) -> None:
        if not isinstance(layout, SwizzledSharedLayout | PaddedSharedLayout):
            raise ValueError(f"shared memory needs a swizzled or padded layout, not {layout!r}")
        if not shape or shape[0] < 1 or len(layout.order) > len(shape):
            raise ValueError(f"{layout} does not fit the shape {shape}")
        if math.prod(shape) > _MOST_ELEMENTS:
            raise ValueError(f"no device has the local memory for shape {shape}")
        buffers = len(shape) - len(layout.order)
        powers_of_two("extents, but for a leading count of buffers,", shape[min(buffers, 1) :])
        order = [*(buffers + axis for axis in layout.order), *reversed(range(buffers))]
        strides = {axis: math.prod(shape[a] for a in order[:k]) for k, axis in enumerate(order)}
        # For each axis, what each bit of an index along it adds to the offset.
        self.weights = [[strides[a] << k for k in range(log2(n))] for a, n in enumerate(shape)]
        self.pads: Sequence[Sequence[int]] = ()
        self.phases = self.vec = self.period = 1
        if isinstance(layout, PaddedSharedLayout):
            self.pads = layout.interval_padding_pairs
        elif len(layout.order) > 1:
            columns, rows = shape[order[0]], shape[order[1]]
            self.phases = max(
                1, min(layout.max_phase, columns // layout.vec, rows // layout.per_phase)
            )
            self.vec, self.period = layout.vec, columns * layout.per_phase
        self.size = self.padded(math.prod(shape) - 1) + 1

    def padded(self, offset: Any) -> Any:
        return sum(((offset >> log2(interval)) * pad for interval, pad in self.pads), offset)

    def address(self, offset: Any) -> Any:
        """Return where an offset is kept; it is an IR value, an int or an array of ints."""
        if self.phases == 1:
            return self.padded(offset)
        return offset ^ ((offset >> log2(self.period)) & self.phases - 1) * self.vec

    def is_in_pattern(self, step: int) -> bool:
        return any(low <= step < low * self.phases for low in (self.vec, self.period))

    def keeps_runs(self, length: int) -> bool:
        """Tell whether aligned runs of offsets stay aligned runs."""
        whole = self.phases == 1 or self.vec >= length
        return whole and all(min(pair) >= length for pair in self.pads)


class Shared(Scoped):
    """A descriptor of shared memory: a `dtype`, `shape`, `layout` and `alloc_shape`."""

    def __init__(
        self, dtype: Any, shape: Any, layout: SharedLayout, base: "Shared | None" = None
    ) -> None:
        super().__init__()
        self.dtype, self.layout = kernel_trace().dtype(dtype), layout
        self.shape = self.alloc_shape = as_ints("shape", shape)
        self._storage = _Arrangement(self.shape, layout)
        self._weights = self._storage.weights
        self._start = 0
        self._indices: list[tuple[Tensor, list[int]]] = []  # run-time ones, with their weights
        self._base = base  # the view that this one reinterprets
        self._base_origins = base._origins() if base else [0]
        nbytes = self._storage.size * self.dtype.itemsize
        self._allocation: _SharedAllocation = (
            base._allocation if base else _SharedAllocation(nbytes)
        )
        self._reach = np.zeros(1, np.int64)  # what the run-time indices may add to the offset

    def __repr__(self) -> str:
        return f"<{self.dtype} shared memory of shape {self.shape}>"

    def _view(self, **changes: Any) -> "Shared":
        view = copy.copy(self)
        vars(view).update(changes, _scope=kernel_trace().scopes[-1])
        return view

    def _offsets(self, axis: int) -> Any:
        numbers = np.arange(self.shape[axis])
        return sum(((numbers >> k & 1) * w for k, w in enumerate(self._weights[axis])), 0 * numbers)

    def _bytes(self, offsets: Any) -> Any:
        """Return each byte of the allocation at which such an address may lie."""
        return np.add.outer(self._base_origins, offsets * self.dtype.itemsize).ravel()

    def _origins(self) -> Any:
        return self._bytes(self._storage.padded(self._start + self._reach))

    def _footprint(self) -> int:
        offsets = self._start + self._reach
        for axis in range(len(self.shape)):
            offsets = np.add.outer(offsets, self._offsets(axis)).ravel()
        firsts = self._bytes(self._storage.address(offsets))
        touched = np.zeros(self._allocation.nbytes, bool)
        touched[np.add.outer(firsts, np.arange(self.dtype.itemsize))] = True
        packed = np.packbits(touched, bitorder="little").tobytes()
        return int.from_bytes(packed, "little") << self._allocation.start

    def _origin(self) -> Expr:
        parts = (
            bit_weights_in_kernel(index._held.registers[0], weights)
            for index, weights in self._indices
        )
        return ir.let("origin", sum(parts, ir.const(self._start, ir.int32)))

    def _pointer(self, group: WorkGroup) -> Expr:
        views = [self]
        while views[-1]._base is not None:
            views.append(views[-1]._base)
        pointer = group.pointer(self._allocation.start, views[-1].dtype)
        for base, view in itertools.pairwise(reversed(views)):
            first = pointer + base._storage.padded(base._origin())
            pointer = ir.let("tile", ir.bitcast(first, view.dtype))
        return pointer

    def _announce(self, group: WorkGroup, kind: UseKind) -> None:
        group.barriers.touch(MemoryUse(False, self._footprint(), kind))

    def _runs(self, group: WorkGroup, threads: Threads) -> Iterator[tuple[Expr, Expr, list[int]]]:
        """Yield a pointer, an address and the registers of each access that a work-item makes."""
        flat = (w for weights in reversed(self._weights) for w in weights)
        weights = dict(zip(index_bits(self.shape), flat, strict=True))
        own = [bit for bit in weights if bit not in threads]
        steps = {weights[bit]: bit for bit in own if self._storage.keeps_runs(2 * weights[bit])}
        bits = [] if self._base else vector_bits(steps, self.dtype, group.target)
        pointer = self._pointer(group)
        first = ir.let("first", self._origin() + group.position(threads, weights))
        for key in combinations(bit for bit in own if bit not in bits):
            address = self._storage.address(ir.let("offset", first + bit_weights(key, weights)))
            yield pointer, address, [key | k for k in combinations(bits)]


def _require_live(memory: Any) -> Shared:
    if not isinstance(memory, Shared):
        raise ValueError(f"expected shared memory from allocate_shared, not {memory!r}")
    kernel_trace().use(memory)
    if not memory._allocation.is_live:
        raise ValueError(f"{memory!r} is used after shared_dealloc")
    return memory


def allocate_shared(
    dtype: Any, shape: Sequence[int], layout: SharedLayout, value: Tensor | None = None
) -> Shared:
    """Return memory that the whole work-group can reach, holding `value` if one is given."""
    memory = Shared(dtype, shape, layout)
    allocation = memory._allocation
    kernel_trace().record(
        lambda group: setattr(allocation, "start", group.allocate(allocation.nbytes))
    )
    if value is not None:
        shared_store(memory, value)
    return memory


def shared_dealloc(memory: Shared) -> None:
    """End the life of an allocation and all its views, so that its bytes can be used again."""
    allocation = _require_live(memory)._allocation
    if allocation._scope is not kernel_trace().scopes[-1]:
        raise ValueError(f"{memory!r} must be released in the loop or partition that allocated it")
    allocation.is_live = False
    if all(scope.kind in ("kernel", "loop") for scope in kernel_trace().scopes):
        # Partitions run side by side, so one cannot hand its bytes to the next.
        kernel_trace().record(lambda group: group.release(allocation.start))


def shared_load(memory: Shared, layout: TensorLayout) -> Tensor:
    """Return the contents as a tensor in `layout`."""
    shape = powers_of_two("a tensor's extents", _require_live(memory).shape)
    result = Tensor(memory.dtype, shape, layout)

    def step(group: WorkGroup) -> None:
        memory._announce(group, "read")
        result._held = Held(result._threads(group), {})
        for pointer, address, keys in memory._runs(group, result._held.threads):
            result._held.registers.update(
                zip(keys, load_run(pointer, address, len(keys)), strict=True)
            )

    kernel_trace().record(step)
    return result


def shared_store(memory: Shared, value: Tensor) -> None:
    """Write a tensor of the same shape and dtype."""
    require_distributed("shared_store", value)
    if (value.shape, value.dtype) != (_require_live(memory).shape, memory.dtype):
        raise ValueError(f"{value!r} must have the shape and dtype of {memory!r}")

    def step(group: WorkGroup) -> None:
        memory._announce(group, "write")
        threads, registers = value._held
        with masked_by(group.is_first_copy(threads)):
            for pointer, address, keys in memory._runs(group, threads):
                store_run(pointer, address, [registers[key] for key in keys])

    kernel_trace().record(step, value)


def memdesc_slice(memory: Shared, start: int, length: int, dim: int = 0) -> Shared:
    """Return a view of `length` indices along `dim`, from a constant multiple of `length`."""
    shape, dim = _require_live(memory).shape, as_int("dim", dim)
    if isinstance(start, Tensor):
        raise ValueError("a slice's start must be a constant; memdesc_index takes a run-time one")
    start, (length,) = as_int("start", start), powers_of_two("a slice's extents", [length])
    if not 0 <= dim < len(shape) or not 0 <= start <= shape[dim] - length:
        raise ValueError(f"{start} to {start + length} along dim {dim} is outside shape {shape}")
    if start % length:
        raise ValueError(f"a slice's start must be a multiple of its length, {length}, not {start}")
    weights = list(memory._weights)
    weights[dim], cut = weights[dim][: log2(length)], weights[dim][log2(length) :]
    if any(map(memory._storage.is_in_pattern, cut)):
        raise ValueError(
            f"a slice of {length} along dim {dim} cuts the swizzle pattern of {memory.layout}; "
            "take a longer one"
        )
    first = memory._start + int(memory._offsets(dim)[start])
    return memory._view(shape=replaced(shape, dim, length), _weights=weights, _start=first)


def memdesc_index(memory: Shared, index: "int | Tensor") -> Shared:
    """Return the view at one index of the first dimension; it may be a run-time scalar."""
    count, *rest = _require_live(memory).shape
    if not rest:
        raise ValueError(f"memdesc_index needs two or more dimensions, not {memory!r}")
    view = memory._view(shape=tuple(rest), _weights=memory._weights[1:])
    if not isinstance(index, Tensor):
        if not 0 <= as_int("index", index) < count:
            raise ValueError(f"index {index} is out of range for {memory!r}")
        view._start += int(memory._offsets(0)[index])
        return view
    if index.shape or index.dtype.kind not in "iu":
        raise ValueError(f"memdesc_index takes an integer scalar, not {index!r}")
    clamped = Tensor(ir.int32, (), None)

    def step(group: WorkGroup) -> None:
        number = ir.cast(index._held.registers[0], ir.int64)
        inside = ir.cast(number, ir.uint64) < count
        if group.report is not None:
            inside = group.within(inside, ALWAYS, number, repr(memory))
        clamped._held = group.scalar(ir.cast(ir.select(inside, number, 0), ir.int32))

    kernel_trace().record(step, index)
    view._indices = [*memory._indices, (clamped, memory._weights[0])]
    view._reach = np.add.outer(memory._reach, memory._offsets(0)).ravel()
    return view


def memdesc_trans(memory: Shared, order: Sequence[int]) -> Shared:
    """Return a view with its dimensions in another order."""
    rank, layout = len(_require_live(memory).shape), memory.layout
    axes = permutation(order, rank)
    if len(layout.order) == rank:
        layout = dataclasses.replace(layout, order=[axes.index(axis) for axis in layout.order])
    front, tail = memory.alloc_shape[:-rank], memory.alloc_shape[-rank:]
    return memory._view(
        shape=tuple(memory.shape[axis] for axis in axes),
        alloc_shape=(*front, *(tail[axis] for axis in axes)),
        layout=layout,
        _weights=[memory._weights[axis] for axis in axes],
    )


def memdesc_reshape(memory: Shared, shape: Sequence[int]) -> Shared:
    """Return a view of the same elements, in row-major order, in another shape."""
    old, new = _require_live(memory).shape, as_ints("shape", shape)
    if not new or math.prod(old) != math.prod(new):
        raise ValueError(f"cannot reshape {old} to {new}: it needs an axis, and as many elements")
    powers_of_two("extents, but for a leading count of buffers,", old[1:] + new[1:])
    flat = (w for weights in reversed(memory._weights) for w in weights)
    weights = [[next(flat) for _ in range(log2(n))] for n in reversed(new)][::-1]
    front = memory.alloc_shape[: -len(old)]
    return memory._view(shape=new, alloc_shape=(*front, *new), _weights=weights)


def memdesc_reinterpret(
    memory: Shared, dtype: Any, shape: Sequence[int], layout: SharedLayout
) -> Shared:
    """Return the bytes from the start of `memory` as another dtype, shape and layout."""
    view = Shared(dtype, shape, layout, _require_live(memory))
    origins, size = memory._origins(), view.dtype.itemsize
    if origins.max() + view._storage.size * size > memory._allocation.nbytes:
        raise ValueError(
            f"{view!r} would end outside its allocation of {memory._allocation.nbytes} bytes"
        )
    if (origins % size).any():
        raise ValueError(f"{memory!r} does not start at a multiple of {size} bytes")
    return view
