"""Func: a function over a grid, defined by assignment."""

from collections.abc import Hashable, Sequence
from typing import Any, Self

from dpx.pipeline._definition import Definition, FuncState
from dpx.pipeline._expr import (
    Expr,
    Operand,
    PipelineError,
    as_expr,
    coordinates,
    subexpressions,
    unique_name,
)
from dpx.pipeline._pipeline import Pipeline
from dpx.pipeline._schedule import LoopLevel, LoopName, Schedulable, Stage


class Func(Schedulable):
    """A function over an integer grid.

    The first assignment, `f[x, y] = value`, defines it everywhere. Later ones update it, over
    the points of an RDom if they use one. It stands for its pure stage wherever a Stage is taken.
    """

    _index = 0
    __iter__ = None

    def __init__(self, name: str | None = None) -> None:
        self._function = FuncState(unique_name("f") if name is None else str(name))
        self._alone: Pipeline | None = None

    @property
    def name(self) -> str:
        """The name that errors and the loop nest show."""
        return self._function.name

    def dimensions(self) -> int:
        """Return the number of its arguments."""
        return len(self._function.pure.args)

    def __repr__(self) -> str:
        return f"Func({self.name!r})"

    def __getitem__(self, point: Any) -> Expr:
        function = self._function
        return Expr("call", function.dtype, function, *self._coordinates(point))

    def __setitem__(self, point: Any, value: Operand) -> None:
        function = self._function
        if function.is_used:
            raise PipelineError(f"{self.name} cannot be updated once another Func reads it")
        like = function.dtype if function.stages else None
        stage = Definition(function, self._coordinates(point), as_expr(value, like))
        function.stages.append(stage)
        function.revision += 1
        for expr in subexpressions([*stage.args, stage.value]):
            if isinstance(expr._detail, FuncState) and expr._detail is not function:
                expr._detail.is_used = True

    def _coordinates(self, point: Any) -> list[Expr]:
        return coordinates(point, self.name, self.dimensions() if self._function.stages else None)

    def update(self, index: int = 0) -> Stage:
        """Return one of its updates, to schedule."""
        count = len(self._function.stages) - 1
        if not 0 <= index < count:
            raise PipelineError(f"{self.name} has {max(count, 0)} updates, and no update {index}")
        stage = Stage(self)
        stage._index = index + 1
        return stage

    def compute_at(self, consumer: Schedulable | LoopLevel, var: LoopName | None = None) -> Self:
        """Compute what each work-group of `consumer` needs, into local memory.

        `var` is one of the consumer's block loops.
        """
        level = consumer if isinstance(consumer, LoopLevel) else LoopLevel(consumer, var)
        self._function.level = level._place
        self._function.revision += 1
        return self

    def compute_root(self) -> Self:
        """Compute all of it that is needed into device memory, before its consumers."""
        return self.compute_at(LoopLevel.root())

    def compute_inline(self) -> Self:
        """Compute it again wherever it is read."""
        return self.compute_at(LoopLevel.inlined())

    def realize(self, shape: Sequence[int] = (), *, device: Any = None) -> Any:
        """Return its values over a box at the origin. See `Pipeline.realize`."""
        return self._pipeline().realize(shape, device=device)[0]

    def print_loop_nest(self) -> None:
        """Print the loops that compute it."""
        self._pipeline().print_loop_nest()

    def _inputs(self) -> list[Any]:
        """See `Pipeline._inputs`."""
        return self._pipeline()._inputs()

    def _state(self) -> Hashable:
        """See `Pipeline._state`."""
        return self._pipeline()._state()

    def _pipeline(self) -> Pipeline:
        self._alone = self._alone or Pipeline([self])
        return self._alone
