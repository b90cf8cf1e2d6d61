"""Layouts: which work-item holds each element of a tensor, and where shared memory keeps it.

Extents are powers of two, so an index is a set of bits. All that a distributed layout decides
is which of those bits each bit of a work-item's number stands for; the rest number its
registers. An index is kept as one int, with a field of 32 bits for each axis.
"""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeAlias

from dpx.block._launch import HashedOnce
from dpx.compiler.strides import Shape

# For each bit of a work-item's number, the index bit that it stands for, or 0 if items that
# differ in it hold copies.
Threads: TypeAlias = tuple[int, ...]

_FIELD = 32


def log2(n: int) -> int:
    """Return how many bits an index below `n` needs."""
    return (n - 1).bit_length()


def axis_bits(shape: Shape, axis: int) -> list[int]:
    """Return the index bits of one axis, lowest first."""
    return [1 << _FIELD * axis + k for k in range(log2(shape[axis]))]


def index_bits(shape: Shape) -> list[int]:
    """Return all index bits, in the order of a row-major position's."""
    return [bit for axis in reversed(range(len(shape))) for bit in axis_bits(shape, axis)]


def _coordinates(index: int, rank: int) -> list[int]:
    return [(index >> _FIELD * axis) % 2**_FIELD for axis in range(rank)]


def _index(coordinates: Sequence[int]) -> int:
    return sum(n << _FIELD * axis for axis, n in enumerate(coordinates))


def as_int(name: str, value: Any) -> int:
    """Return an int that is known while tracing."""
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an int, not {value!r}")
    return operator.index(value)


def as_ints(name: str, values: Any) -> tuple[int, ...]:
    """Return a list of ints as a tuple."""
    if not isinstance(values, Sequence):
        raise TypeError(f"{name} must be a list of ints, not {values!r}")
    return tuple(as_int(f"each entry of {name}", value) for value in values)


def powers_of_two(name: str, values: Any) -> tuple[int, ...]:
    """Return a list of powers of two as a tuple."""
    numbers = as_ints(name, values)
    if not all(0 < n < 2**31 and n.bit_count() == 1 for n in numbers):
        raise ValueError(f"{name} must be powers of two below 2**31, not {list(numbers)}")
    return numbers


def permutation(order: Any, rank: int) -> tuple[int, ...]:
    """Return an order of all the axes as a tuple."""
    axes = as_ints("order", order)
    if sorted(axes) != list(range(rank)):
        raise ValueError(f"order must be a permutation of {list(range(rank))}, not {list(axes)}")
    return axes


def _freeze(layout: object, **values: Any) -> None:
    for name, value in values.items():
        object.__setattr__(layout, name, value)


class _Public(HashedOnce):
    """Pickles a layout as a call by its public name, so that all else is free to change."""

    def __init_subclass__(cls) -> None:
        cls.__module__ = "dpx.block"

    def __reduce__(self: Any) -> tuple[type, tuple[Any, ...]]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))


@dataclass(frozen=True, eq=False)
class AutoLayout(_Public):
    """A placeholder, which dpx replaces with the layout that the tensor's uses call for."""


class Distributed(_Public):
    """A layout that spreads a tensor over the registers of a work-group."""

    _rank: int
    _lanes: Threads
    _warps: Threads

    def _threads(self, shape: Shape) -> Threads:
        present = sum(index_bits(shape))
        return tuple(bit & present for bit in self._lanes + self._warps)


TensorLayout: TypeAlias = Distributed | AutoLayout


@dataclass(frozen=True, eq=False)
class BlockedLayout(Distributed):
    """Runs of elements for each work-item, items side by side in a warp, and warps side by side.

    Each list has an entry for each axis. `order` lists the axes, fastest first. A tensor larger
    than the block repeats it in more registers, and a smaller one is replicated.
    """

    size_per_thread: Sequence[int]
    threads_per_warp: Sequence[int]
    warps_per_cta: Sequence[int]
    order: Sequence[int]

    def __post_init__(self) -> None:
        names = ("size_per_thread", "threads_per_warp", "warps_per_cta")
        s, t, w = lists = [powers_of_two(name, getattr(self, name)) for name in names]
        if not 0 < len(s) == len(t) == len(w):
            raise ValueError(f"{', '.join(names)} need one entry for each axis, not {lists}")
        order = permutation(self.order, len(s))
        block = tuple(map(math.prod, zip(s, t, w, strict=True)))
        lanes = [bit for a in order for bit in axis_bits(block, a)[log2(s[a]) : log2(s[a] * t[a])]]
        warps = [bit for a in order for bit in axis_bits(block, a)[log2(s[a] * t[a]) :]]
        _freeze(self, **dict(zip(names, lists, strict=True)), order=order)
        _freeze(self, _rank=len(s), _lanes=tuple(lanes), _warps=tuple(warps))


@dataclass(frozen=True, eq=False)
class SliceLayout(Distributed):
    """`parent` without the axis `dim`; work-items that differed only along it hold copies."""

    dim: int
    parent: Distributed

    def __post_init__(self) -> None:
        parent, dim = self.parent, as_int("dim", self.dim)
        if not isinstance(parent, Distributed):
            raise ValueError(f"a SliceLayout's parent must be a distributed layout, not {parent!r}")
        if not 0 <= dim < parent._rank or parent._rank < 2:
            raise ValueError(f"cannot take axis {dim} out of a layout of rank {parent._rank}")

        def without(bits: Threads) -> Threads:
            rows = (_coordinates(bit, parent._rank) for bit in bits)
            return tuple(_index(row[:dim] + row[dim + 1 :]) for row in rows)

        _freeze(self, dim=dim, _rank=parent._rank - 1)
        _freeze(self, _lanes=without(parent._lanes), _warps=without(parent._warps))


@dataclass(frozen=True, eq=False)
class DistributedLinearLayout(Distributed):
    """The index that each bit of the register, lane and warp number adds, for one shape.

    It is what `reshape` infers. A basis is zero, for copies, or one power of two on one axis.
    `block_bases` must be empty, since SYCL has no clusters of work-groups.
    """

    reg_bases: Sequence[Sequence[int]]
    lane_bases: Sequence[Sequence[int]]
    warp_bases: Sequence[Sequence[int]]
    block_bases: Sequence[Sequence[int]]
    shape: Sequence[int]

    def __post_init__(self) -> None:
        shape = powers_of_two("a tensor's extents", self.shape)
        if self.block_bases:
            raise ValueError("block_bases must be empty: SYCL has no clusters of work-groups")
        names = ("reg_bases", "lane_bases", "warp_bases")
        bases = {name: tuple(as_ints(name, x) for x in getattr(self, name)) for name in names}
        rows = [row for group in bases.values() for row in group]
        wanted = [tuple(_coordinates(bit, len(shape))) for bit in index_bits(shape)]
        if not shape or sorted(x for x in rows if x != (0,) * len(shape)) != sorted(wanted):
            raise ValueError(
                f"apart from zeros, the bases for shape {shape} must be {sorted(wanted)}, once "
                f"each and in any order, not {rows}"
            )
        _, lanes, warps = (tuple(map(_index, group)) for group in bases.values())
        _freeze(self, **bases, block_bases=(), shape=shape)
        _freeze(self, _rank=len(shape), _lanes=lanes, _warps=warps)


def with_renamed_bits(layout: Distributed, names: dict[int, int], shape: Shape) -> Distributed:
    """Return the layout that moves no data when the index bits get these new names."""
    lanes, warps = ([names.get(bit, 0) for bit in bits] for bits in (layout._lanes, layout._warps))
    registers = [bit for bit in index_bits(shape) if bit not in lanes + warps]
    r, t, w = ([_coordinates(x, len(shape)) for x in bits] for bits in (registers, lanes, warps))
    return DistributedLinearLayout(r, t, w, (), shape)


def layouts_agree(a: Distributed, b: Distributed, shape: Shape) -> bool:
    """Tell whether layouts are equal; a linear one equals any that places `shape` as it does."""
    if not (_is_linear(a) or _is_linear(b)):
        return a == b
    return a._rank == b._rank and a._threads(shape) == b._threads(shape)


def _is_linear(layout: Distributed) -> bool:
    if isinstance(layout, SliceLayout):
        return _is_linear(layout.parent)
    return isinstance(layout, DistributedLinearLayout)


@dataclass(frozen=True, eq=False)
class SwizzledSharedLayout(_Public):
    """Shared memory in which each row's runs of `vec` columns are permuted by an XOR.

    Row r keeps column c at `((c // vec) ^ (r // per_phase % max_phase)) * vec + c % vec`.
    `order` lists the axes, fastest first: the columns, then the rows.
    """

    vec: int
    per_phase: int
    max_phase: int
    order: Sequence[int]

    def __post_init__(self) -> None:
        given = self.vec, self.per_phase, self.max_phase
        vec, per_phase, max_phase = powers_of_two("vec, per_phase and max_phase", given)
        order = as_ints("order", self.order)
        _freeze(self, vec=vec, per_phase=per_phase, max_phase=max_phase)
        _freeze(self, order=permutation(order, max(len(order), 1)))


@dataclass(frozen=True, eq=False)
class PaddedSharedLayout(_Public):
    """Shared memory that keeps offset i at `i + sum(i // interval * pad)`.

    `order` lists the axes, fastest first; by default the last is the fastest.
    """

    interval_padding_pairs: Sequence[Sequence[int]]
    order: Sequence[int] = ()

    def __post_init__(self) -> None:
        pairs = tuple(powers_of_two("intervals and pads", x) for x in self.interval_padding_pairs)
        if not pairs or any(len(pair) != 2 for pair in pairs):
            raise ValueError(f"expected one or more (interval, pad) pairs, not {list(pairs)}")
        if len(dict(pairs)) != len(pairs):  # type: ignore[arg-type]
            raise ValueError(f"the intervals must be distinct, and the pairs are {list(pairs)}")
        order = as_ints("order", self.order)
        _freeze(self, interval_padding_pairs=pairs, order=permutation(order, len(order)))


SharedLayout: TypeAlias = SwizzledSharedLayout | PaddedSharedLayout
