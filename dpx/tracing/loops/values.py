"""What a Python expression stands for while a loop is staged.

A constant stands for itself, and a tuple, list or slice holds other such values.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from types import NoneType
from typing import Any, NamedTuple

import numpy as np

from dpx.compiler import ir
from dpx.compiler.loops.linear import Linear
from dpx.compiler.loops.statements import Area, Computed, Element
from dpx.compiler.strides import axis_order
from dpx.tensor import usm_ndarray
from dpx.tracing._values import NUMBERS


class Unsupported(Exception):
    """Python has to run the loop. The message goes after "it"."""


class NeedsConstant(Unsupported):
    """The same, unless a short loop is unrolled."""


class Ended(Exception):
    """What follows in this block is never reached."""


class Unbound:
    """The type of a variable that has no value."""


UNBOUND = Unbound()
FRESH, BORROWED = -1, -2
PYTHON_NUMBERS = (bool, int, float, complex)


class Kind(NamedTuple):
    """A type that a number or an array may have.

    Attributes
    ----------
    type
        A type of Python's, `np.generic`, `np.ndarray` or `usm_ndarray`.
    origin
        For an array: FRESH if it has its memory to itself, BORROWED if it shares that, or else
        the place of the outside value that it is.
    """

    type: type
    dtype: ir.DType
    origin: int = FRESH

    @property
    def is_python(self) -> bool:
        """Whether it is one of Python's own numbers."""
        return self.type in PYTHON_NUMBERS

    @property
    def has_value(self) -> bool:
        """Whether it is anything but None or unbound."""
        return self.type is not NoneType and self.type is not Unbound


@dataclass(eq=False)
class Loan:
    """Says that a value is a copy of what, in Python, would share memory with `roots`.

    It must not be written, or read after one of those is. `stamp` is where it starts in the log of
    writes, and `loop` is the loop whose first iteration might be run apart to avoid it.
    """

    stamp: int
    roots: set[Any] = field(default_factory=set)
    parents: list["Loan"] = field(default_factory=list)
    loop: Any = None


@dataclass(eq=False)
class Outside:
    """An object from before the loop, or a float that the host works out for each call."""

    place: int
    value: Any


@dataclass(eq=False)
class Number:
    """A number that a kernel computes; a dpx array with no axes counts as one.

    With several `kinds`, `term` has a dtype that holds each exactly, and `tag` says which it is.
    `low` and `high` bound it if it is an integer. `root` names a dpx array's memory.
    """

    term: Computed
    kinds: tuple[Kind, ...]
    low: int = 0
    high: int = 0
    tag: Linear | None = None
    loan: Loan | None = None
    root: Any = field(default_factory=object)

    @property
    def is_array(self) -> bool:
        """Whether it may be one of dpx's arrays, which can change."""
        return any(x.type is usm_ndarray for x in self.kinds)


class Axis(NamedTuple):
    """An axis of a view: its extent, a bound on that, and how it moves the area's indices."""

    extent: Linear
    bound: int
    steps: tuple[int, ...] = ()

    @classmethod
    def fixed(cls, extent: int) -> "Axis":
        """Return an axis whose extent is known."""
        return cls(Linear(extent), extent)


@dataclass(eq=False)
class View:
    """An array: the elements of an area from the indices `start` on, along some axes."""

    area: Area
    start: tuple[Linear, ...]
    axes: tuple[Axis, ...]
    kinds: tuple[Kind, ...]
    tag: Linear | None = None
    loan: Loan | None = None
    is_readonly: bool = False

    @classmethod
    def whole(
        cls, area: Area, kind: Kind, axes: Sequence[Axis] = (), first: Sequence[Linear] = ()
    ) -> "View":
        """Return all of an area, or as much as some axes reach after its `first` indices."""
        axes, count = axes or list(map(Axis.fixed, area.shape)), len(area.shape)
        units = (tuple(int(k == own) for k in range(count)) for own in range(len(first), count))
        moving = tuple(axis._replace(steps=unit) for axis, unit in zip(axes, units, strict=True))
        return cls(area, (*first, *[Linear()] * len(axes)), moving, (kind,))

    @property
    def dtype(self) -> ir.DType:
        """The type of the elements."""
        return self.area.dtype

    @property
    def root(self) -> Area:
        """The area that owns the memory."""
        return self.area.root

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.axes)

    @property
    def type(self) -> type:
        """`np.ndarray` or `usm_ndarray`."""
        return self.kinds[0].type

    @property
    def bounds(self) -> tuple[int, ...]:
        """The greatest shape that it may have."""
        return tuple(axis.bound for axis in self.axes)

    @property
    def strides(self) -> tuple[int, ...]:
        """The step along each axis, in elements."""
        pairs = (zip(axis.steps, self.area.strides, strict=True) for axis in self.axes)
        return tuple(sum(map(math.prod, own)) for own in pairs)

    @property
    def order(self) -> tuple[int, ...]:
        """Its axes, the slowest first."""
        return tuple(axis_order(self.bounds, self.strides))

    @property
    def offset(self) -> Linear:
        """How many elements from the area's first it starts."""
        return sum((x * k for x, k in zip(self.start, self.area.strides, strict=True)), Linear())

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape, which has to be known."""
        if any(axis.extent.terms for axis in self.axes):
            raise NeedsConstant("needs the shape of an array whose size varies")
        return tuple(axis.extent.constant for axis in self.axes)

    def place(self, indices: Sequence[Linear]) -> tuple[Linear, ...]:
        """Return the area's indices for some of its own, which are broadcast to it."""
        found = list(self.start)
        for axis, index in zip(reversed(self.axes), reversed(indices), strict=False):
            if axis.extent != 1:
                found = [x + index * step for x, step in zip(found, axis.steps, strict=True)]
        return tuple(found)

    def at(self, indices: Sequence[Linear] = ()) -> Element:
        """Return one element."""
        return Element(self.area, self.place(indices))

    def viewed(self, axes: Sequence[Axis], start: tuple[Linear, ...] | None = None) -> "View":
        """Return another array in the same memory."""
        origin = FRESH if all(x.origin == FRESH for x in self.kinds) else BORROWED
        kinds, start = (Kind(self.type, self.dtype, origin),), start or self.start
        return View(self.area, start, tuple(axes), kinds, None, self.loan, self.is_readonly)

    def new_axis(self) -> Axis:
        """Return an axis of extent 1."""
        return Axis(Linear(1), 1, (0,) * len(self.start))


@dataclass(eq=False)
class Masked:
    """`values[mask]`, with nothing picked out yet. Equal masks have the same `key`.

    If `values` is a copy, the `source` has the same elements while both have their `versions`.
    """

    values: View
    mask: View
    key: Any
    source: View | None = None
    versions: Any = None


def described(value: Any) -> str:
    """Return what a message calls a value's type."""
    if isinstance(value, Outside):
        value = value.value
    names = {Number: "number", View: "array", Masked: "masked array"}
    name = names.get(type(value), type(value).__name__)
    return f"{'an' if name[0] in 'aeiouAEIOU' else 'a'} {name}"


def is_constant_number(value: Any) -> bool:
    """Tell whether a value is a number that is known while staging."""
    return type(value) in PYTHON_NUMBERS or isinstance(value, np.number | np.bool_)


def is_host_number(value: Any) -> bool:
    """Tell whether a value is a number that the host has, or works out, for each call."""
    return isinstance(value, Outside) and value.value.__class__ in NUMBERS
