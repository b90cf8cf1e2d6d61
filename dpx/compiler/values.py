"""What lowering rules work on: regions of memory, and values that are not computed yet.

A `Value` is a recipe for each element of an array. Elementwise operations and views only
extend the recipe, and the kernel that finally needs the elements evaluates it. That is fusion.
"""

import math
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from dpx.compiler import ir
from dpx.compiler.graph import Host
from dpx.compiler.ir import DType
from dpx.compiler.strides import Shape, broadcast_strides, compose, same_strides, span

Formula: TypeAlias = Callable[..., ir.Operand]

_QUICK = frozenset(
    """add subtract multiply negative square abs minimum maximum where less less_equal greater
    greater_equal equal not_equal""".split()
)


@dataclass(eq=False, slots=True)
class Buffer:
    """An input of the program, or memory that its plan allocates."""

    nbytes: int
    aligned: bool = True


class Region(NamedTuple):
    """A strided array in a buffer. `strides` count elements and `offset` counts bytes."""

    buffer: Buffer
    dtype: DType
    shape: Shape
    strides: Shape
    offset: int = 0

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def aligned(self) -> bool:
        """Whether the first element is on a 16-byte boundary."""
        return self.buffer.aligned and self.offset % 16 == 0

    def view(self, shape: Shape, strides: Shape, start: int = 0) -> "Region":
        """Return another array in the same memory, `start` elements further on."""
        offset = self.offset + start * self.dtype.itemsize
        return Region(self.buffer, self.dtype, shape, strides, offset)

    def value(self) -> "Value":
        """Return the value that reads this region."""
        return Value(self.shape, Node("read", self.dtype, (), self, self.strides))

    def same_elements(self, other: "Region") -> bool:
        """Tell whether every index reaches the same bytes in both."""
        return (
            self.buffer is other.buffer
            and (self.offset, self.dtype, self.shape) == (other.offset, other.dtype, other.shape)
            and same_strides(self.shape, self.strides, other.strides)
        )

    def may_overlap(self, other: "Region") -> bool:
        """Tell whether the two ranges of bytes meet."""
        if self.buffer is not other.buffer:
            return False
        (low, high), (other_low, other_high) = self.byte_range(), other.byte_range()
        return max(low, other_low) < min(high, other_high)

    def byte_range(self) -> tuple[int, int]:
        """Return the first byte that it reaches in its buffer, and the one after the last."""
        (low, high), size = span(self.shape, self.strides), self.dtype.itemsize
        return self.offset + low * size, self.offset + high * size


class Node:
    """One step of a recipe. `strides` run over the shape of the value that it belongs to.

    ======  ====================  =======================================================
    kind    detail                element
    ======  ====================  =======================================================
    read    a Region              loaded from the region's start, by `strides`
    gather  (a Region, a Region)  loaded from the first, by `strides`, moved on by the
                                  int64 node in `args`; the second bounds what it reaches
    index   an int                that plus the dot product of `strides` and the index
    scalar  a Host                the same everywhere
    apply   a Formula             the formula of the nodes in `args`, cast to `dtype`
    ======  ====================  =======================================================

    `steps` counts the recipe that ends here, and `operands` those of its steps that apply nothing.
    Both count a shared step once for each use, so they are bounds that need no walk.
    """

    __slots__ = ("args", "detail", "dtype", "kind", "operands", "steps", "strides")

    def __init__(
        self,
        kind: str,
        dtype: DType,
        args: tuple["Node", ...],
        detail: Any,
        strides: Shape | None = None,
    ) -> None:
        self.kind = kind
        self.dtype = dtype
        self.args = args
        self.detail = detail
        self.strides = strides
        self.steps: int = 1
        self.operands: int = kind != "apply"
        for arg in args:
            self.steps += arg.steps
            self.operands += arg.operands

    def with_args(self, args: tuple["Node", ...]) -> "Node":
        """Return the same step on other operands."""
        if args == self.args:
            return self
        return Node(self.kind, self.dtype, args, self.detail, self.strides)

    def moved(self, shape: Shape, strides: Shape, start: int) -> "Node":
        """Return a strided step for another shape, starting `start` elements further on."""
        if self.kind == "index":
            detail = self.detail + start
        elif self.kind == "read":
            detail = self.detail.view(shape, strides, start)
        else:
            detail = (self.detail[0].view(shape, strides, start), self.detail[1])
        return Node(self.kind, self.dtype, self.args, detail, strides)


def walk(roots: Iterable[Node], skipped: Container[Node] = ()) -> list[Node]:
    """Return every step of the recipes once, operands before their users.

    Steps in `skipped` are left out, with what lies only beneath them.
    """
    seen: dict[Node, None] = {}
    users: list[tuple[Node, Iterator[Node]]] = []  # each with where to go on after it
    pending = iter(roots)
    while True:
        for node in pending:
            if node in seen or node in skipped:
                continue
            if node.args:
                users.append((node, pending))
                pending = iter(node.args)
                break
            seen[node] = None
        else:
            if not users:
                return list(seen)
            node, pending = users.pop()
            seen[node] = None


def reads_of(nodes: Sequence[Node]) -> list[tuple[Region, bool]]:
    """Return the regions that steps read, each with whether element i reads only element i."""
    loads = [(node.detail, True) for node in nodes if node.kind == "read"]
    return loads + [(node.detail[1], False) for node in nodes if node.kind == "gather"]


def rewrite(root: Node, change: Callable[[Node], Node]) -> Node:
    """Rebuild a recipe from its leaves up, passing each step through `change`."""
    new: dict[Node, Node] = {}
    for node in walk([root]):
        new[node] = change(
            node.with_args(tuple([new[arg] for arg in node.args])) if node.args else node
        )
    return new[root]


def identity(x: ir.Expr) -> ir.Expr:
    """The formula of a cast."""
    return x


def is_built_in(formula: Formula) -> bool:
    """Tell whether a formula is a cast, or a row of dpx's own table."""
    return formula is identity or getattr(formula, "label", None) is not None


def is_quick(formula: Formula) -> bool:
    """Tell whether a formula is known to take about one instruction."""
    return formula is identity or getattr(formula, "label", None) in _QUICK


class Value:
    """An array whose elements a later kernel computes."""

    __slots__ = ("_reads", "node", "shape")

    def __init__(self, shape: Shape, node: Node) -> None:
        self.shape = shape
        self.node = node
        self._reads: list[tuple[Region, bool]] | None = None

    @classmethod
    def scalar(cls, number: Host | complex, dtype: DType) -> "Value":
        """Return a 0-d value that is a kernel argument."""
        host = number if isinstance(number, Host) else Host.constant(number)
        return cls((), Node("scalar", dtype, (), host))

    @classmethod
    def index(cls, shape: Shape, strides: Shape, start: int = 0) -> "Value":
        """Return the int64 value `start + dot(strides, index)`."""
        return cls(shape, Node("index", ir.int64, (), start, strides))

    @classmethod
    def gather(cls, source: Region, strides: Shape, shift: "Value") -> "Value":
        """Return the elements of `source` at the offsets `dot(strides, index) + shift`."""
        detail = (source.view(shift.shape, strides), source)
        return cls(shift.shape, Node("gather", source.dtype, (shift.node,), detail, strides))

    @classmethod
    def apply(cls, formula: Formula, dtype: DType, shape: Shape, *operands: "Value") -> "Value":
        """Return a formula of the operands, which are broadcast to `shape`.

        The formula takes and returns IR expressions. It is part of the key of generated kernels,
        so it must compare equal from call to call: a module's function, not a fresh lambda.
        """
        args = tuple([operand.broadcast_to(shape).node for operand in operands])
        return cls(shape, Node("apply", dtype, args, formula))

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return self.node.dtype

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def region(self) -> Region | None:
        """The memory that holds the elements as they are, if any does."""
        return self.node.detail if self.node.kind == "read" else None

    @property
    def is_cheap(self) -> bool:
        """Whether computing it twice costs no more than storing it and reading it back."""
        node = self.node
        while node.detail is identity:
            node = node.args[0]
        return not node.args or all(n.kind in ("scalar", "apply") for n in walk([node]))

    def is_light(self, most: int) -> bool:
        """Tell whether it is at most so many quick steps on one array, as a stencil is.

        Computing that again reads no more memory than loading it would.
        """
        if self.node.operands > most or len(nodes := walk([self.node])) > most:
            return False
        if not all(is_quick(n.detail) if n.args else n.kind != "index" for n in nodes):
            return False
        arrays = {(x.buffer, x.strides, x.dtype.itemsize) for x, _ in self.reads()}
        return (
            len(arrays) == 1 and self.dtype.kind != "c" and arrays.pop()[2] <= self.dtype.itemsize
        )

    def reads(self) -> list[tuple[Region, bool]]:
        """Return the regions it reads; see `reads_of`."""
        if self._reads is None:
            self._reads = reads_of(walk([self.node]))
        return self._reads

    def astype(self, dtype: DType) -> "Value":
        """Return the elements converted to `dtype`."""
        return self if dtype == self.dtype else Value.apply(identity, dtype, self.shape, self)

    def restrided(self, shape: Shape, change: Callable[[Shape], tuple[Shape, int]]) -> "Value":
        """Return a view; `change` maps each operand's strides to its new strides and start."""

        def move(node: Node) -> Node:
            return node if node.strides is None else node.moved(shape, *change(node.strides))

        return Value(shape, rewrite(self.node, move))

    def broadcast_to(self, shape: Shape) -> "Value":
        """Return the value repeated to fill `shape`."""
        if shape == self.shape:
            return self
        return self.restrided(shape, lambda s: (broadcast_strides(self.shape, s, shape), 0))

    def viewed(self, dense: Shape, shape: Shape, strides: Shape, start: int) -> "Value | None":
        """Return a view of what storage with strides `dense` would hold, if a recipe can."""
        walks = {node.strides for node in walk([self.node]) if node.strides is not None}
        moved = {}
        for old in walks:
            if (new := compose(self.shape, dense, old, (shape, strides, start))) is None:
                return None
            moved[old] = new
        return self.restrided(shape, moved.__getitem__)
