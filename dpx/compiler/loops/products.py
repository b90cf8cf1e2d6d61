"""Computing a loop's many dot products beforehand, as one product of matrices.

In `c[i, i:] = x[:, i] @ x[:, i:]` each term takes two loads, and in a tiled kernel almost none.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from dpx.compiler import ir
from dpx.compiler.graph import Equation, Graph, Var
from dpx.compiler.loops.dependence import Dependences
from dpx.compiler.loops.linear import Linear, Symbol
from dpx.compiler.loops.statements import (
    Applied,
    Area,
    Command,
    Computed,
    Element,
    Folded,
    Loop,
    Portion,
    Subplan,
    converted,
    leaves,
)
from dpx.compiler.ops import TABLE
from dpx.compiler.reductions import REDUCTIONS
from dpx.compiler.strides import dense_strides
from dpx.compiler.tuning import Tuning
from dpx.compiler.values import identity

_MOST_BYTES = 256 << 20
_MOST_WASTE = 3  # elements of the product for each that is used; a triangle has two


class _Factor(NamedTuple):
    """A matrix whose rows hold one side of the dot products, and the row that a term is in."""

    portion: Portion
    shape: tuple[int, int]
    strides: tuple[int, int]
    row: Linear


def with_products_first(
    statement: Command, facts: Dependences, tuning: Tuning, choices: Mapping[str, Any]
) -> list[Command]:
    """Return the products that a statement gains by, and then the statement reading them."""
    if not isinstance(statement, Loop):
        return [statement]
    finder = _Finder(statement, facts, tuning, choices)
    changed = finder.changed(statement, 1)
    return [*finder.products, changed]


class _Finder:
    def __init__(
        self, loop: Loop, facts: Dependences, tuning: Tuning, choices: Mapping[str, Any]
    ) -> None:
        self.loop, self.facts, self.tuning, self.choices = loop, facts, tuning, choices
        self.products: list[Command] = []

    def changed(self, x: Command, times: float) -> Command:
        """`times` is how often it runs; under a branch, or in a loop that may end, nobody knows."""
        if isinstance(x, Loop) and x.stop is not None and not leaves(x.body):
            return replace(x, body=[self.changed(y, times * x.trips) for y in x.body])
        if x.BLOCKS or getattr(x, "mask", None) is not None:
            return x
        times *= math.prod(count.typical for _, count in getattr(x, "ranges", ()))
        return x.with_terms(lambda term: self._from_product(term, times) or term)

    def _from_product(self, term: Computed, times: float) -> Computed | None:
        if not (isinstance(term, Folded) and term.reduction is REDUCTIONS["add"]):
            return None
        each = term.args[0]
        if isinstance(each, Applied) and each.formula is identity:
            if (each.args[0].dtype, each.dtype) == (ir.float32, ir.float64):  # as a long sum is
                each = each.args[0]
        if not (isinstance(each, Applied) and each.formula is TABLE["multiply"]):
            return None
        if len(term.ranges) != 1 or any(x.dtype != each.dtype for x in each.args):
            return None
        if each.dtype.kind not in "iuf" or each.dtype == ir.float16:
            return None
        a, b = (self._factor(x, *term.ranges[0]) for x in each.args)
        if a is None or b is None:
            return None
        shape, depth = (a.shape[0], b.shape[0]), a.shape[1]
        product = Area("product", each.dtype, shape, dense_strides(shape))
        extent, work = self.tuning.loop_least_product
        if min(*shape, depth) < extent or times * depth < work:
            return None
        if math.prod(shape) > _MOST_WASTE * times or product.nbytes > _MOST_BYTES:
            return None
        self.products.append(self._multiplication(a, b, product))
        return converted(Element(product, (a.row, b.row)), term.dtype)

    def _factor(self, x: Computed, index: Symbol, count: Linear) -> _Factor | None:
        """One index has to be the sum's, one has to vary apart from it, and the rest are fixed."""
        if not isinstance(x, Element) or x.area.parent is not None or count.terms:
            return None
        places: list[Any] = list(x.args)
        if not all(isinstance(at, Linear) for at in places):
            return None
        along = [k for k, at in enumerate(places) if at.terms == {index: 1}]
        across = [k for k, at in enumerate(places) if at.terms and k not in along]
        if len(along) != 1 or len(across) != 1 or index in (row := places[across[0]]).terms:
            return None
        first, last = [at.constant for at in places], [at.constant for at in places]
        last[along[0]] += count.constant - 1
        first[across[0]] = top = max(row.low, 0)
        last[across[0]] = bottom = min(row.high, x.area.shape[across[0]] - 1)
        is_inside = all(0 <= a <= b < n for a, b, n in zip(first, last, x.area.shape, strict=True))
        if not is_inside or self.facts.overlap([x.area], self.loop.effects.writes):
            return None
        start = sum(at * stride for at, stride in zip(first, x.area.strides, strict=True))
        strides = x.area.strides[across[0]], x.area.strides[along[0]]
        shape = bottom - top + 1, count.constant
        return _Factor(Portion(x.area, start), shape, strides, row - top)

    def _multiplication(self, a: _Factor, b: _Factor, product: Area) -> Subplan:
        dtype, place = product.dtype, {"shape": product.shape, "strides": product.strides}
        before, after = (Var(product.shape, dtype, product.strides) for _ in range(2))
        left = Var(a.shape, dtype, a.strides, aligned=False)
        right = Var(b.shape[::-1], dtype, b.strides[::-1], aligned=False)
        params = {**self.choices, **place, "offset": 0}
        inputs = before, left, right
        equation = Equation("matmul_into", inputs, (after,), params, 1, self.loop.origin)
        graph = Graph(list(inputs), [equation], [after])
        return Subplan(graph, [Portion(product, 0), a.portion, b.portion], [0])
