"""Deciding where each Func is computed, and substituting those that are inlined."""

from collections.abc import Hashable

from dpx.compiler import ir, ops
from dpx.pipeline._definition import Definition, FuncState
from dpx.pipeline._expr import Expr, PipelineError, subexpressions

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
        for function in functions:
            if function.level == "inline" and len(function.stages) > 1 and function not in outputs:
                raise PipelineError(f"{function.name} has updates, so it cannot be inlined")
            level = "root" if function in outputs else function.level
            if level is None and (function in needed or self._is_worth_storing(function, stages)):
                level = "root"
            if level not in (None, "inline"):
                self.levels[function] = level
            for stage in function.stages:
                self.bodies[stage] = self._expand([*stage.args, stage.value], {})

    def _is_worth_storing(self, function: FuncState, stages: list[Definition]) -> bool:
        pure = function.pure
        if len(function.stages) > 1 or pure.splits or any(x.kind != "for" for x in pure.loops):
            return True
        calls = (
            x for s in stages for x in subexpressions([*s.args, s.value]) if x._detail is function
        )
        sites = {tuple(self._expand(list(x._args), {}, calls=False)) for x in calls}
        body = subexpressions(self._expand([pure.value], {}), leaves=("call", "edge"))
        kinds = [x._kind for x in body if x._args]
        return kinds.count("op") > 2 and (len(sites) - 1) * len(kinds) > _MOST_ADDED

    def _expand(self, roots: list[Expr], values: dict[str, Expr], calls: bool = True) -> list[Expr]:
        new: dict[Expr, Expr] = {}
        for expr in subexpressions(roots):
            args, callee = [new[arg] for arg in expr._args], expr._detail
            if expr._kind == "var" and callee in values:
                new[expr] = values[callee]
            elif calls and isinstance(callee, FuncState) and callee not in self.levels:
                at = {name: self._coordinate(args[i]) for name, i in callee.pure.pure.items()}
                (new[expr],) = self._expand([self.bodies[callee.pure][-1]], at)
            else:
                new[expr] = self._make(expr._kind, expr.dtype, expr._detail, *args)
        return [new[root] for root in roots]

    def _coordinate(self, x: Expr) -> Expr:
        return x if x.dtype == ir.int32 else self._make("cast", ir.int32, None, x)

    def _make(self, kind: str, dtype: ir.DType, detail: object, *args: Expr) -> Expr:
        """Return the one Expr of this form. `(x + 1) - 1` is `x`, so stencils share their reads."""
        add, subtract = ops.lookup("add"), ops.lookup("subtract")
        is_sum = kind == "op" and (detail is add or detail is subtract) and dtype == ir.int32
        if is_sum and args[1]._kind == "const":
            base, offset = args[0], args[1]._detail * (1 if detail is add else -1)
            if base._detail is add and base._args[1]._kind == "const":
                base, offset = base._args[0], offset + base._args[1]._detail
            if not offset:
                return base
            detail, args = add, (base, self._make("const", dtype, ir.const(offset, dtype).detail))
        label = repr(detail) if kind == "const" else id(detail) if kind == "param" else detail
        key = (kind, dtype, label, *map(id, args))
        if key not in self._interned:
            self._interned[key] = Expr(kind, dtype, detail, *args)
        return self._interned[key]
