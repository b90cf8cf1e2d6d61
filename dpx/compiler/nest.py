"""The loops over strided operands that every array kernel shares.

A `Nest` splits the axes of a shape into groups (kept and reduced axes, say), merges what can be
merged inside each, and separates the outcome into a `Pattern`, which decides the kernel's text,
and `arguments`, which do not. A generator sees one flat index for each group::

    nest = Nest(x.shape, [kept, reduced], [x], target=target)
    launch(generate(nest.pattern, target), groups, [*nest.arguments, ...])

    operands = Operands(pattern)                      # in the generator, inside ir.kernel
    rows, columns = operands.extents
    element = operands.at(row, column).value(0)
"""

import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from dpx.compiler import ir
from dpx.compiler.strides import Shape, merge_axes, span
from dpx.compiler.target import Target
from dpx.compiler.values import Node, Value, walk

# Leaves room for a kernel to round an extent up to whole work-groups.
_INT32_LIMIT = 2**31 - 2**24


class Term(NamedTuple):
    """A recipe's step without its run-time numbers. A destination has the kind "write"."""

    kind: str
    dtype: ir.DType
    args: tuple[int, ...]
    formula: Any
    walk: int | None


class Pattern(NamedTuple):
    """All that a nest contributes to a kernel's text.

    `ranks` counts each group's merged axes. Each of `walks` gives a stride for every merged
    axis: 0, 1, or None for one that is an argument. `values` and `destinations` index `terms`.
    """

    index_type: ir.DType
    ranks: tuple[int, ...]
    walks: tuple[tuple[int | None, ...], ...]
    terms: tuple[Term, ...]
    values: tuple[int, ...]
    destinations: tuple[int, ...]

    def last_stride(self, term: int, group: int) -> int | None:
        """Return a term's stride along a group's fastest axis: 0, 1, or None for any other."""
        which = self.terms[term].walk
        if which is None or not self.ranks[group]:
            return 0
        return self.walks[which][sum(self.ranks[: group + 1]) - 1]


class Nest:
    """Values to evaluate and destinations to store to, all of one shape.

    `groups` lists axes, slowest first. A destination is a value that reads, or gathers from,
    the memory to write.
    """

    def __init__(
        self,
        shape: Shape,
        groups: Sequence[Sequence[int]],
        values: Sequence[Value],
        destinations: Sequence[Value] = (),
        *,
        target: Target,
    ) -> None:
        written = [x.node for x in destinations]
        nodes = walk([*(x.node for x in values), *(a for node in written for a in node.args)])
        strided = list({n.strides: None for n in nodes + written if n.strides is not None})
        runs = [merge_axes(shape, axes, strided) for axes in groups]
        self.extents = tuple(math.prod(extent for extent, _ in run) for run in runs)
        if not any(runs):  # one element: take the kernel of a contiguous run
            runs[-1] = [(1, -1)]
        axes = [axis for run in runs for _, axis in run]
        self._merged = {old: tuple(old[a] if a >= 0 else 1 for a in axes) for old in strided}
        self._walks = {new: i for i, new in enumerate(dict.fromkeys(self._merged.values()))}
        self._terms: list[Term] = []
        self._numbers: dict[Hashable, int] = {}
        self.arguments: list[Any] = []

        for node in nodes:
            self._numbers[node] = self._add(node, node.kind)
        outputs = tuple(self._add(node, "write") for node in written)
        self.arguments += (extent for run in runs for extent, _ in run)
        self.arguments += (s for new in self._walks for s in new if s not in (0, 1))

        reach = max((max(map(abs, span(shape, old))) for old in strided), default=0)
        narrow = target.shape == "gpu" and max(reach, math.prod(shape)) < _INT32_LIMIT
        self.pattern = Pattern(
            ir.int32 if narrow else ir.int64,
            tuple(map(len, runs)),
            tuple(tuple(s if s in (0, 1) else None for s in new) for new in self._walks),
            tuple(self._terms),
            tuple(self._numbers[x.node] for x in values),
            outputs,
        )

    def _add(self, node: Node, kind: str) -> int:
        """Return the number of a step's term; steps that give the same elements share one."""
        term = Term(
            kind,
            node.dtype,
            tuple(self._numbers[arg] for arg in node.args),
            node.detail if kind == "apply" else None,
            None if node.strides is None else self._walks[self._merged[node.strides]],
        )
        argument = source = node.detail[0] if node.kind == "gather" else node.detail
        if node.kind in ("read", "gather"):
            source = (argument.buffer, argument.offset)
        elif kind == "index":
            source = node
        number = self._numbers.setdefault((term, source), len(self._terms))
        if number == len(self._terms):
            self._terms.append(term)
            if kind != "apply":
                self.arguments.append(argument)
        return number


class Operands:
    """Declares a pattern's parameters in the kernel being built, in the order of `arguments`.

    Attributes
    ----------
    extents
        The number of elements in each group.
    parameters
        The pointer or scalar of each term that has one.
    """

    def __init__(self, pattern: Pattern) -> None:
        self.pattern = pattern
        self.parameters: dict[int, ir.Expr] = {}
        for number, term in enumerate(pattern.terms):
            if term.kind in ("read", "gather"):
                self.parameters[number] = ir.pointer("x", term.dtype)
            elif term.kind == "write":
                self.parameters[number] = ir.pointer("out", term.dtype, writable=True)
            elif term.kind != "apply":
                name = "s" if term.kind == "scalar" else "start"
                self.parameters[number] = ir.scalar(name, term.dtype)
        index = pattern.index_type
        self.sizes = [[ir.scalar("n", index) for _ in range(rank)] for rank in pattern.ranks]
        self.strides = [
            [ir.scalar("stride", index) if s is None else s for s in strides]
            for strides in pattern.walks
        ]
        one = ir.const(1, index)
        self.extents = [ir.let("count", math.prod(sizes, start=one)) for sizes in self.sizes]

    def at(self, *indices: ir.Operand, given: dict[int, ir.Expr] | None = None) -> "Point":
        """Return the element at a flat index in each group; `given` terms are not loaded."""
        coordinates: list[ir.Expr] = []
        for index, sizes in zip(indices, self.sizes, strict=True):
            if not sizes:
                continue
            rest, found = ir.let("i", ir.cast(index, self.pattern.index_type)), []
            for size in sizes[:0:-1]:
                quotient = ir.let("i", rest // size)
                found.append(ir.let("i", rest - quotient * size))
                rest = quotient
            coordinates += [rest, *found[::-1]]
        return Point(self, coordinates, dict(given or {}))


class Point:
    """The operands at one element. It names what it computes, so use it within one block."""

    def __init__(
        self, operands: Operands, coordinates: list[ir.Expr], evaluated: dict[int, ir.Expr]
    ) -> None:
        self._operands = operands
        self._pattern = operands.pattern
        self._coordinates = coordinates
        self._evaluated = evaluated
        self._offsets: dict[int, ir.Expr] = {}

    def value(self, which: int) -> ir.Expr:
        """Evaluate one of the nest's values."""
        return self.term(self._pattern.values[which])

    def store(self, which: int, value: ir.Operand) -> None:
        """Store to one of the nest's destinations."""
        number = self._pattern.destinations[which]
        self._operands.parameters[number][self.offset(number)] = value

    def offset(self, number: int) -> ir.Expr:
        """Return how many elements from its pointer a strided term is."""
        term = self._pattern.terms[number]
        assert term.walk is not None
        if term.walk not in self._offsets:
            pairs = zip(self._coordinates, self._operands.strides[term.walk], strict=True)
            zero = ir.const(0, self._pattern.index_type)
            self._offsets[term.walk] = ir.let("at", sum((i * s for i, s in pairs), zero))
        return sum(map(self.term, term.args), self._offsets[term.walk])

    def term(self, number: int) -> ir.Expr:
        """Evaluate a term, once, after its operands from left to right."""
        terms, evaluated, pending = self._pattern.terms, self._evaluated, [number]
        while pending:
            term = terms[top := pending[-1]]
            missing = [arg for arg in term.args if arg not in evaluated]
            if top in evaluated:
                pending.pop()
            elif term.kind == "apply" and missing:
                pending += missing[::-1]
            else:
                evaluated[top] = ir.let("t", self._expression(top))
        return evaluated[number]

    def _expression(self, number: int) -> ir.Expr:
        term = self._pattern.terms[number]
        if term.kind == "apply":
            return ir.cast(term.formula(*map(self._evaluated.get, term.args)), term.dtype)
        parameter = self._operands.parameters[number]
        if term.kind == "scalar":
            return parameter
        offset = self.offset(number)
        return parameter + offset if term.kind == "index" else parameter[offset]
