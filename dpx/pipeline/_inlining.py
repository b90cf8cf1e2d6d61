"""Deciding where each Func is computed, and substituting those that are inlined."""

from collections.abc import Hashable
from typing import TypeAlias

from dpx.compiler import ir, ops
from dpx.pipeline._definition import Definition, FuncState
from dpx.pipeline._expr import Expr, PipelineError, split_offset, subexpressions
from dpx.pipeline._recursion import Recursion, Recursive

# An expression, and the value of each variable if it is in the body of an inlined Func.
_Site: TypeAlias = tuple[Expr, tuple[tuple[str, Expr], ...]]

# An unscheduled Func is stored once inlining it would add this many operations to each point
# of a consumer. Below that, arithmetic is cheaper than a trip through memory.
_MOST_ADDED = 160


class Inliner:
    """The stages of a pipeline with inlined Funcs substituted, and equal subexpressions shared.

    Attributes
    ----------
    levels
        The level of each Func that is not inlined, producers first.
    bodies
        For each of their stages, the left side's coordinates followed by the value.
    """

    def __init__(self, functions: list[FuncState], outputs: list[FuncState]) -> None:
        stages = [stage for function in functions for stage in function.stages]
        needed = {*outputs, *(s.function for s in stages if s.fusion)}
        needed |= {s.fusion.parent.function for s in stages if s.fusion}
        needed |= {f.level[0].function for f in functions if isinstance(f.level, tuple)}
        self.levels: dict[FuncState, str | tuple[Definition, str]] = {}
        self.bodies: dict[Definition, list[Expr]] = {}
        self._interned: dict[Hashable, Expr] = {}
        self._simplified = Recursive(self._simplify)
        self._expanded = Recursive(self._expand)
        self._values = {function: function.pure.value for function in functions}
        calls: dict[FuncState, list[Expr]] = {function: [] for function in functions}
        for expr in subexpressions(x for stage in stages for x in (*stage.args, stage.value)):
            if isinstance(expr._detail, FuncState):
                calls[expr._detail].append(expr)
        returned = set(outputs)
        for function in functions:
            level = "root" if function in returned else function.level
            if level == "inline" and len(function.stages) > 1:
                raise PipelineError(f"{function.name} has updates, so it cannot be inlined")
            if level is None and (
                function in needed or self._is_worth_storing(function, calls[function])
            ):
                level = "root"
            if level not in (None, "inline"):
                self.levels[function] = level
                for stage in function.stages:
                    self.bodies[stage] = [
                        self._expanded((x, ())) for x in (*stage.args, stage.value)
                    ]

    def _is_worth_storing(self, function: FuncState, calls: list[Expr]) -> bool:
        pure = function.pure
        if len(function.stages) > 1 or pure.splits or any(x.kind != "for" for x in pure.loops):
            return True
        repeats = len(set(map(self._simplified, calls))) - 1
        if not repeats:  # to expand each link of a chain would take quadratic time
            return False
        self._values[function] = value = self._expanded((pure.value, ()))
        kinds = [x._kind for x in subexpressions([value], leaves=("call", "edge")) if x._args]
        return kinds.count("op") > 2 and repeats * len(kinds) > _MOST_ADDED

    def _simplify(self, expr: Expr) -> Recursion[Expr, Expr]:
        return self._make(expr._kind, expr.dtype, expr._detail, *(yield expr._args))

    def _expand(self, site: _Site) -> Recursion[_Site, Expr]:
        expr, variables = site
        if expr._kind == "var" and variables:
            return dict(variables)[expr._detail]
        args, callee = (yield [(arg, variables) for arg in expr._args]), expr._detail
        if not isinstance(callee, FuncState) or callee in self.levels:
            return self._make(expr._kind, expr.dtype, expr._detail, *args)
        point = tuple((name, self._coordinate(args[i])) for name, i in callee.pure.pure.items())
        return (yield [(self._values[callee], point)])[0]

    def _coordinate(self, x: Expr) -> Expr:
        return x if x.dtype == ir.int32 else self._make("cast", ir.int32, None, x)

    def _make(self, kind: str, dtype: ir.DType, detail: object, *args: Expr) -> Expr:
        """Return the one Expr of this form. `(x + 1) - 1` is `x`, so stencils share their reads."""
        expr = Expr(kind, dtype, detail, *args)
        base, offset = split_offset(expr)
        if base is not expr:
            base, earlier = split_offset(base)
            if not offset + earlier:
                return base
            constant = self._make("const", dtype, ir.const(offset + earlier, dtype).detail)
            expr = Expr(kind, dtype, detail := ops.lookup("add"), base, constant)
        label = repr(detail) if kind == "const" else id(detail) if kind == "param" else detail
        return self._interned.setdefault((kind, dtype, label, *map(id, expr._args)), expr)
