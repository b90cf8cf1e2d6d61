"""Boundary conditions: Funcs that extend an input, or a box of a Func, to the whole grid.

Each takes an Input, or a Func with `bounds`, a (min, extent) for each dimension. Away from the
box's edges, kernels run a copy of their body without the boundary's arithmetic.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from dpx.pipeline._expr import (
    Expr,
    Input,
    Operand,
    PipelineError,
    Var,
    as_bound,
    as_expr,
    clamp,
    select,
)
from dpx.pipeline._func import Func

Bounds: TypeAlias = Sequence[tuple[Operand, Operand]] | None


def _box(source: Input | Func, bounds: Bounds) -> list[tuple[Var, Expr, Expr]]:
    if bounds is None:
        if not isinstance(source, Input):
            raise PipelineError("a boundary condition takes an Input, or a Func and its bounds")
        bounds = [(0, extent) for extent in source.shape]
    return [
        (Var(f"_{i}"), as_bound(low), as_bound(extent)) for i, (low, extent) in enumerate(bounds)
    ]


def _edge(x: Var, low: Expr, extent: Expr, inside: Expr, anywhere: Expr) -> Expr:
    return Expr("edge", inside.dtype, None, x, low, low + extent - 1, inside, anywhere)


def _folded(
    name: str, source: Input | Func, bounds: Bounds, fold: Callable[[Expr, Expr], Expr]
) -> Func:
    """Return the Func that reads `source` at `fold(distance from min, extent)` outside."""
    box, func = _box(source, bounds), Func(f"{name}({source.name})")
    func[tuple(x for x, _, _ in box)] = source[
        tuple(_edge(x, low, n, x, low + clamp(fold(x - low, n), 0, n - 1)) for x, low, n in box)
    ]
    return func


def repeat_edge(source: Input | Func, bounds: Bounds = None) -> Func:
    """Extend with the nearest element: `a a | a b c | c c`."""
    return _folded("repeat_edge", source, bounds, lambda x, n: x)


def repeat_image(source: Input | Func, bounds: Bounds = None) -> Func:
    """Extend periodically: `b c | a b c | a b`."""
    return _folded("repeat_image", source, bounds, lambda x, n: x % n)


def mirror_image(source: Input | Func, bounds: Bounds = None) -> Func:
    """Extend by reflection, with the edge repeated: `b a | a b c | c b`."""

    def fold(x: Expr, n: Expr) -> Expr:
        x = x % (2 * n)
        return select(x < n, x, 2 * n - 1 - x)

    return _folded("mirror_image", source, bounds, fold)


def mirror_interior(source: Input | Func, bounds: Bounds = None) -> Func:
    """Extend by reflection about the edge: `c b | a b c | b a`."""
    return _folded(
        "mirror_interior", source, bounds, lambda x, n: n - 1 - abs(x % (2 * n - 2) - (n - 1))
    )


def constant_exterior(source: Input | Func, value: Operand = 0, bounds: Bounds = None) -> Func:
    """Extend with one value: `v v | a b c | v v`."""
    box, func = _box(source, bounds), Func(f"constant_exterior({source.name})")
    point = tuple(x for x, _, _ in box)
    inside = as_expr(True)
    for x, low, n in box:
        inside &= _edge(x, low, n, as_expr(True), (x >= low) & (x < low + n))
    func[point] = select(inside, repeat_edge(source, bounds)[point], value)
    return func
