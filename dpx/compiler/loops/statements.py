"""The language of loop nests: areas of memory, terms that compute a number, and statements.

Nothing is changed once it is made. Every index is in range, or a `Require` before it has said so.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, TypeAlias

from dpx.compiler import ir
from dpx.compiler.graph import Graph
from dpx.compiler.loops.linear import Linear, Symbol
from dpx.compiler.reductions import Reduction
from dpx.compiler.strides import Shape
from dpx.compiler.values import Formula, identity


@dataclass(eq=False, repr=False)
class Area:
    """A strided array: an operand or result of the nest, or a temporary. With no axes, a *cell*.

    One with a `parent` is that area's memory in another shape; its first axis is the offset.
    """

    name: str
    dtype: ir.DType
    shape: Shape
    strides: Shape
    parent: "Area | None" = None

    @property
    def root(self) -> "Area":
        """The area that owns the memory."""
        return self.parent or self

    @property
    def nbytes(self) -> int:
        """The size of a temporary."""
        return math.prod(self.shape) * self.dtype.itemsize

    def __repr__(self) -> str:
        return self.name


@dataclass(eq=False)
class Fixed:
    """A number that is written into the kernel."""

    value: Any
    dtype: ir.DType


@dataclass(eq=False)
class Applied:
    """A formula of other terms, cast to `dtype`."""

    formula: Formula
    dtype: ir.DType
    args: tuple["Computed", ...]


@dataclass(eq=False)
class Element:
    """What an area holds at some indices."""

    area: Area
    args: tuple["Computed", ...] = ()

    @property
    def dtype(self) -> ir.DType:
        """The area's dtype."""
        return self.area.dtype


@dataclass(eq=False)
class AllHold:
    """Whether none of some sums is negative."""

    args: tuple[Linear, ...]
    dtype = ir.bool_


# Indices that run from 0 to below a count, the slowest first.
Ranges: TypeAlias = tuple[tuple[Symbol, Linear], ...]


@dataclass(eq=False)
class Folded:
    """The one term in `args`, reduced over some indices."""

    reduction: Reduction
    ranges: Ranges
    args: tuple["Computed"]

    @property
    def dtype(self) -> ir.DType:
        """The term's dtype."""
        return self.args[0].dtype


Computed: TypeAlias = Symbol | Linear | Fixed | Applied | Element | AllHold | Folded


def converted(x: Computed, dtype: ir.DType) -> Computed:
    """Return a term cast to a dtype."""
    return x if x.dtype == dtype else Applied(identity, dtype, (x,))


def parts(*terms: Computed) -> Iterator[Computed]:
    """Yield some terms, and all that they are made of."""
    pending = list(terms)
    while pending:
        yield (term := pending.pop())
        if isinstance(term, Linear):
            pending += term.terms
        elif isinstance(term, Folded):
            pending += (*term.args, *(count for _, count in term.ranges))
        else:
            pending += getattr(term, "args", ())


def rebuilt(term: Any, change: Callable[[Any], Any]) -> Any:
    """Rebuild a term from its leaves up, passing each part through `change`."""
    if args := getattr(term, "args", None):
        new = tuple([rebuilt(arg, change) for arg in args])
        if any(a is not b for a, b in zip(args, new, strict=True)):
            term = replace(term, args=new)
    return change(term)


def substitution(values: Mapping[Symbol, Linear]) -> Callable[[Any], Any]:
    """Return the change that puts sums in place of indices."""
    return lambda term: term.substituted(values) if isinstance(term, Linear) else term


class Effects(NamedTuple):
    """What statements touch: the roots of areas, the symbols they use, and whether they raise."""

    reads: frozenset[Area]
    writes: frozenset[Area]
    symbols: frozenset[Symbol]
    may_fail: bool


class Command:
    """A statement. `TERMS` names its attributes that are terms, and `BLOCKS` its inner blocks."""

    TERMS: ClassVar[tuple[str, ...]] = ()
    BLOCKS: ClassVar[tuple[str, ...]] = ()

    @property
    def terms(self) -> list[Computed]:
        """What it evaluates itself. Of a destination, that is the indices."""
        found = [x for name in self.TERMS if (x := getattr(self, name)) is not None]
        return [*found[0].args, *found[1:]] if isinstance(self, Put) else found

    @property
    def children(self) -> "list[Command]":
        """The statements directly inside it."""
        return [x for name in self.BLOCKS for x in getattr(self, name)]

    @cached_property
    def effects(self) -> Effects:
        """What it touches, with all that is inside it."""
        own, inner = list(parts(*self.terms)), effects_of(self.children)
        reads = {x.area.root for x in own if isinstance(x, Element)}
        writes = {self.to.area.root} if isinstance(self, Put) else set()
        if isinstance(self, Subplan):
            reads = {x.area.root for x in self.operands}
            writes = {self.operands[k].area.root for k in self.written}
        symbols = inner.symbols.union([x for x in own if isinstance(x, Symbol)])
        may_fail = inner.may_fail or isinstance(self, Require)
        return Effects(inner.reads | reads, inner.writes | writes, symbols, may_fail)

    def with_blocks(self, change: "Callable[[Any], Sequence[Command]]") -> Any:
        """Return it with each inner block changed."""
        blocks = {name: change(getattr(self, name)) for name in self.BLOCKS}
        return replace(self, **blocks) if blocks else self  # type: ignore[type-var]

    def with_terms(self, change: Callable[[Any], Any]) -> Any:
        """Return it with every term in it `rebuilt`, destinations included."""
        terms = {name: rebuilt(getattr(self, name), change) for name in self.TERMS}
        changed = replace(self, **terms)  # type: ignore[type-var]
        return changed.with_blocks(lambda block: [x.with_terms(change) for x in block])


def effects_of(block: Iterable[Command]) -> Effects:
    """Return what a block touches."""
    each = [x.effects for x in block]
    return Effects(
        frozenset(area for x in each for area in x.reads),
        frozenset(area for x in each for area in x.writes),
        frozenset(symbol for x in each for symbol in x.symbols),
        any(x.may_fail for x in each),
    )


def nested(block: Iterable[Command]) -> Iterator[Command]:
    """Yield the statements of a block, and all that are inside them, in order."""
    for statement in block:
        yield statement
        yield from nested(statement.children)


@dataclass(eq=False)
class Define(Command):
    """Gives a symbol its value."""

    symbol: Symbol
    value: Computed
    TERMS = ("value",)


@dataclass(eq=False)
class Put(Command):
    """Stores to one element."""

    to: Element
    value: Computed
    TERMS: ClassVar[tuple[str, ...]] = ("to", "value")


class PutLarger(Put):
    """Stores an integer if the element is less, atomically. The area is not a small private one."""


@dataclass(eq=False)
class Fill(Put):
    """Stores for all the indices in `ranges`, in any order, where `mask` holds or there is none.

    One that `is_definition` gives a new temporary all its elements, at exactly those indices.
    """

    ranges: Ranges = ()
    mask: Computed | None = None
    is_definition: bool = False
    TERMS = ("to", "value", "mask")

    @property
    def terms(self) -> list[Computed]:
        return [*super().terms, *(count for _, count in self.ranges)]


@dataclass(eq=False)
class Branch(Command):
    """Runs one of two blocks."""

    condition: Symbol
    body: Sequence[Command]
    otherwise: Sequence[Command] = ()
    TERMS, BLOCKS = ("condition",), ("body", "otherwise")


class Accumulator(NamedTuple):
    """A cell that iterations update in any order, and how to join what two sets of them give.

    Each set starts from `identity`; if that is None, from what the cell holds.
    """

    cell: Area
    combine: Formula
    identity: Fixed | None


@dataclass(eq=False)
class Loop(Command):
    """Runs its body for each index from `start` to below `stop`, or for ever if that is None.

    Attributes
    ----------
    origin
        The user's line, or empty for a loop over the elements of an array operation.
    private
        The temporaries whose contents do not outlive one iteration.
    is_parallel
        Whether iterations may run at once, given care for the `accumulators`.
    obstacle
        If not, why.
    """

    index: Symbol
    stop: Linear | None
    body: Sequence[Command]
    start: Linear = Linear()
    origin: str = ""
    private: frozenset[Area] = frozenset()
    is_parallel: bool = False
    accumulators: tuple[Accumulator, ...] = ()
    obstacle: str = ""
    TERMS, BLOCKS = ("start", "stop"), ("body",)

    @cached_property
    def local(self) -> frozenset[Area]:
        """What is private to it, or to a loop inside it."""
        return frozenset(x for y in nested([self]) if isinstance(y, Loop) for x in y.private)

    @property
    def trips(self) -> float:
        """A guess at the number of iterations."""
        return 64 if self.stop is None else max((self.stop - self.start).typical, 1)


@dataclass(eq=False)
class Leave(Command):
    """Ends the innermost loop."""


def leaves(block: Iterable[Command]) -> bool:
    """Tell whether a block may end the loop around it."""
    return any(
        isinstance(x, Leave) or (isinstance(x, Branch) and leaves(x.children)) for x in block
    )


@dataclass(eq=False)
class Require(Command):
    """Ends the whole nest with an error unless a condition holds.

    With no `error`, Python has to run the loop instead. Unless it `guards_memory`, what follows
    may run all the same.
    """

    condition: Computed
    error: type[BaseException] | None
    message: str
    guards_memory: bool = True
    TERMS = ("condition",)


class Portion(NamedTuple):
    """A strided array in an area, starting `start` elements into it."""

    area: Area
    start: int


@dataclass(eq=False)
class Subplan(Command):
    """Array operations that have kernels of their own. The graph's inputs lie at `operands`."""

    graph: Graph
    operands: Sequence[Portion]
    written: Sequence[int]


@dataclass(eq=False)
class LoopNest:
    """A loop as an operation of a graph.

    Its equation has a window for each of `operands`, an output for each of `results`, and a Host
    for each of `numbers`. Errors that need Python are raised as `redo`, with the operands restored.
    It is one of those if two operands that have to be `apart` are not. `product_choices` are
    the parameters of a matrix product's equation.
    """

    body: Sequence[Command]
    operands: Sequence[Area]
    results: Sequence[Area]
    numbers: Sequence[Symbol]
    redo: type[BaseException]
    apart: Sequence[tuple[Area, Area]]
    product_choices: Mapping[str, Any]
    name = "loop"
