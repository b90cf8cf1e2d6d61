"""Scheduling: the loops of a stage, and which other stage's loops it shares."""

import operator
import warnings
from collections.abc import Sequence
from typing import Any, Self, TypeAlias

from dpx.compiler.strides import cdiv
from dpx.pipeline._definition import (
    ComputeWith,
    Definition,
    FuncState,
    LoopAlignStrategy,
    Split,
    StageLoop,
    TailStrategy,
)
from dpx.pipeline._expr import PipelineError, RDom, Var, as_expr

LoopName: TypeAlias = Var | RDom
Alignment: TypeAlias = LoopAlignStrategy | Sequence[tuple[LoopName, LoopAlignStrategy]]


def name_of(var: Any) -> str:
    """Return the name of the loop that a Var stands for."""
    if not isinstance(var := as_expr(var) if isinstance(var, RDom) else var, Var):
        raise TypeError(f"a loop is named by a Var, not by a {type(var).__name__}")
    return var.name


class Schedulable:
    """The scheduling calls of a Stage. A Func has them too, for its pure stage. They chain."""

    _function: FuncState
    _index: int

    @property
    def _definition(self) -> Definition:
        return self._function.stages[self._index] if self._index else self._function.pure

    def _set_loops(self, loops: list[StageLoop]) -> Self:
        self._definition.loops = loops
        self._function.revision += 1
        return self

    def split(
        self,
        old: LoopName,
        outer: Var,
        inner: Var,
        factor: int,
        tail: TailStrategy = TailStrategy.Auto,
    ) -> Self:
        """Replace a loop by two, so that `old = min + outer * factor + inner`."""
        stage, factor = self._definition, operator.index(factor)
        position = stage.find(name_of(old))
        loop, names = stage.loops[position], (name_of(inner), name_of(outer))
        taken = {x.var for x in stage.loops if x is not loop}
        if factor <= 0:
            raise PipelineError(f"{stage} splits {loop.var} by {factor}; it must be positive")
        if names[0] == names[1] or not taken.isdisjoint(names):
            raise PipelineError(
                f"{stage} splits {loop.var} into {names[1]} and {names[0]}; "
                "the names must differ from each other and from its other loops"
            )
        if tail is TailStrategy.ShiftInwards and stage.index:
            raise PipelineError(
                f"{stage} cannot split {loop.var} with ShiftInwards: it is an update"
            )
        if tail is TailStrategy.RoundUp and loop.is_reduction:
            raise PipelineError(f"{stage} cannot split the reduction loop {loop.var} with RoundUp")
        count = loop.constant and (0, cdiv(loop.constant[1], factor))
        new = [
            loop._replace(name=f"{loop.name}.{var}", var=var, constant=constant)
            for var, constant in zip(names, ((0, factor), count), strict=True)
        ]
        stage.splits.append(Split(loop.name, new[1].name, new[0].name, factor, TailStrategy(tail)))
        return self._set_loops([*stage.loops[:position], *new, *stage.loops[position + 1 :]])

    def reorder(self, *loops: LoopName) -> Self:
        """Put these loops in this order, innermost first, in the places that they hold."""
        stage = self._definition
        positions = [stage.find(name_of(var)) for var in loops]
        if len(set(positions)) != len(positions):
            raise PipelineError(f"{stage} reorders {', '.join(map(name_of, loops))}: one repeats")
        reordered = list(stage.loops)
        for place, position in zip(sorted(positions), positions, strict=True):
            reordered[place] = stage.loops[position]
        before, after = ([x.var for x in xs if x.is_reduction] for xs in (stage.loops, reordered))
        if before != after and not stage.is_commutative():
            raise PipelineError(
                f"{stage} cannot reorder the reduction loops {', '.join(before)}: "
                "its update is not known to be associative and commutative"
            )
        return self._set_loops(reordered)

    def tile(
        self,
        x: LoopName,
        y: LoopName,
        x_outer: Var,
        y_outer: Var,
        x_inner: Var,
        y_inner: Var,
        width: int,
        height: int,
        tail: TailStrategy = TailStrategy.Auto,
    ) -> Self:
        """Split two loops, and run both inner ones inside both outer ones."""
        return self._tile([x, y], [x_outer, y_outer], [x_inner, y_inner], [width, height], tail)

    def gpu_tile(self, *args: Any, tail: TailStrategy = TailStrategy.Auto) -> Self:
        """Tile one, two or three loops into work-groups and their items.

        Call it as `gpu_tile(x, bx, tx, width)`, `gpu_tile(x, y, bx, by, tx, ty, width, height)`
        or the like for three.
        """
        rank = len(args) // 4
        if len(args) not in (4, 8, 12):
            raise TypeError(f"gpu_tile takes 4, 8 or 12 arguments, not {len(args)}")
        old, blocks, threads, sizes = (args[i * rank : (i + 1) * rank] for i in range(4))
        return (
            self._tile(old, blocks, threads, sizes, tail).gpu_blocks(*blocks).gpu_threads(*threads)
        )

    def _tile(self, old: Any, outer: Any, inner: Any, sizes: Any, tail: TailStrategy) -> Self:
        stage = self._definition
        loops, splits = stage.loops, list(stage.splits)
        try:
            for arguments in zip(old, outer, inner, sizes, strict=True):
                self.split(*arguments, tail=tail)
            return self.reorder(*inner, *outer)
        except (PipelineError, TypeError):
            stage.loops, stage.splits = loops, splits
            raise

    def gpu_blocks(self, *loops: LoopName) -> Self:
        """Spread up to three loops over work-groups."""
        return self._mark("gpu_block", loops)

    def gpu_threads(self, *loops: LoopName) -> Self:
        """Spread up to three loops, inside the block loops, over a work-group's items."""
        return self._mark("gpu_thread", loops)

    def unroll(self, loop: LoopName, factor: int | None = None) -> Self:
        """Unroll a loop of constant extent, or the inner part of its split by `factor`."""
        if factor is not None:
            old, loop = loop, Var(f"{name_of(loop)}_unrolled")
            self.split(old, Var(name_of(old)), loop, factor)
        return self._mark("unrolled", [loop])

    def _mark(self, kind: str, names: Sequence[LoopName]) -> Self:
        stage = self._definition
        loops = list(stage.loops)
        for position in (stage.find(name_of(var)) for var in names):
            loop = loops[position] = loops[position]._replace(kind=kind)
            if kind == "unrolled" and not loop.constant:
                raise PipelineError(f"{stage} cannot unroll {loop.var}; give a factor to split by")
            if kind != "unrolled" and loop.is_reduction:
                raise PipelineError(f"{stage} cannot run the reduction loop {loop.var} in parallel")
        marked = [loop.var for loop in loops if loop.kind == kind]
        if kind != "unrolled" and len(marked) > 3:
            raise PipelineError(f"{stage} has more than three {kind} loops: {', '.join(marked)}")
        return self._set_loops(loops)

    def compute_with(
        self,
        parent: "Schedulable | LoopLevel",
        var: LoopName | None = None,
        align: Alignment = LoopAlignStrategy.Auto,
    ) -> Self:
        """Share the parent's loops, from the outermost down to and including `var`.

        The parent is a Func (its pure stage) or a Stage, or a LoopLevel in place of both. `align`
        is one strategy, or a list of (loop, strategy).
        """
        if isinstance(parent, LoopLevel) and isinstance(var, LoopAlignStrategy | list):
            var, align = None, var
        level = parent if isinstance(parent, LoopLevel) else LoopLevel(Stage(parent), var)
        stage = self._definition
        if isinstance(level._place, str):
            raise PipelineError(f"{stage} cannot be computed with {level._place}; name a loop")
        other, loop = level._place
        if other.function is stage.function:
            raise PipelineError(
                f"{stage} cannot be computed with {other} at {loop}: it is the same Func"
            )
        if stage.fusion is not None:
            old = stage.fusion
            warnings.warn(f"{stage} was computed with {old.parent} at {old.var}", stacklevel=2)
        strategies: dict[str | None, LoopAlignStrategy] = (
            {None: align}
            if isinstance(align, LoopAlignStrategy)
            else {name_of(x): LoopAlignStrategy(strategy) for x, strategy in align}
        )
        stage.fusion = ComputeWith(other, loop, strategies)
        return self._set_loops(stage.loops)


class Stage(Schedulable):
    """One definition of a Func, to schedule. `Stage(f)` is the pure one; see `Func.update`."""

    def __init__(self, func: Schedulable) -> None:
        if not isinstance(func, Schedulable):
            raise TypeError(f"expected a Func or a Stage, not a {type(func).__name__}")
        self._function, self._index = func._function, func._definition.index

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stage) and self._definition is other._definition

    def __hash__(self) -> int:
        return hash(self._definition)

    def __repr__(self) -> str:
        return f"<Stage {self._definition}>"


class LoopLevel:
    """A loop of a stage. For a Func, `stage_index` picks the stage: by default its last."""

    _place: str | tuple[Definition, str]

    def __init__(self, func: Schedulable, var: LoopName | None, stage_index: int = -1) -> None:
        stage = Stage(func)._definition
        if not isinstance(func, Stage):
            stages = stage.function.stages
            if not -1 <= stage_index < len(stages):
                raise PipelineError(f"{stage} has {len(stages)} stages, and no stage {stage_index}")
            stage = stages[stage_index]
        self._place = (stage, name_of(var))

    @classmethod
    def root(cls) -> "LoopLevel":
        """Return the level outside every loop."""
        return cls._named("root")

    @classmethod
    def inlined(cls) -> "LoopLevel":
        """Return the level of a Func that is computed wherever it is read."""
        return cls._named("inline")

    @classmethod
    def _named(cls, place: str) -> "LoopLevel":
        level = cls.__new__(cls)
        level._place = place
        return level
