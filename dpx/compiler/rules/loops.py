"""The rule for a loop nest."""

from collections.abc import Sequence

from dpx.compiler import ir
from dpx.compiler.graph import Host, Window
from dpx.compiler.loops.control import LoopStep
from dpx.compiler.loops.dependence import Dependences
from dpx.compiler.loops.inlining import as_loops, inlined, without_dead_code
from dpx.compiler.loops.linear import Linear, Symbol
from dpx.compiler.loops.products import with_products_first
from dpx.compiler.loops.regrouping import Regrouper
from dpx.compiler.loops.schedule import Scheduler
from dpx.compiler.loops.statements import (
    Area,
    Command,
    Element,
    Fill,
    Fixed,
    LoopNest,
    Require,
    nested,
)
from dpx.compiler.lowering import Context, register_rule
from dpx.compiler.steps import Step
from dpx.compiler.strides import axis_order, dense_strides
from dpx.compiler.values import Region, Value


@register_rule(LoopNest)
def _loop(
    context: Context, *_: Value, windows: Sequence[Window], numbers: Sequence[Host]
) -> list[Region]:
    nest = context.equation.op
    assert isinstance(nest, LoopNest)
    operands, updated = context.in_memory(windows)
    results = [context.empty(x.shape, x.dtype, x.strides) for x in nest.results]
    regions = dict(zip([*nest.operands, *nest.results], operands + results, strict=True))
    facts, kept = Dependences(regions), set(regions)

    body = without_dead_code(inlined(nest.body, kept, facts), kept)
    if any(facts.overlap([a], [b]) for a, b in nest.apart):
        body = [Require(Fixed(False, ir.bool_), None, "two arrays that a loop uses overlap")]
    settings = facts, context.target.tuning, nest.product_choices
    body = [y for x in body for y in with_products_first(x, *settings)]
    body = Regrouper(facts, context.target, kept).nest(as_loops(body, set()))
    saves, undo = [], []
    if any(isinstance(x, Require) and x.error is None for x in nested(body)):
        for area in (
            x for x, window in zip(nest.operands, windows, strict=True) if window.is_written
        ):
            order = axis_order(area.shape, area.strides)
            saved = Area("saved", area.dtype, area.shape, dense_strides(area.shape, order))
            saves += _copy(saved, area, order)
            undo += _copy(area, saved, order)

    scheduler = Scheduler(facts, dict(zip(nest.numbers, numbers, strict=True)), context.target)
    scheduler.nest(saves, body, undo, nest.redo)
    steps = (x for x in scheduler.actions if isinstance(x, Step))
    others = [region for step in steps for region, _ in step.reads()]
    written = [*updated, *results, scheduler.scratch]
    everything = [*operands, *written, *others]
    status = scheduler.regions[scheduler.status] if scheduler.may_never_end else None
    context.add(LoopStep(scheduler.actions, everything, written, scheduler.notes, status))
    return updated + results


def _copy(to: Area, source: Area, order: Sequence[int]) -> list[Command]:
    indices = [Symbol("i", ir.int64, 0, extent - 1) for extent in to.shape]
    at = tuple(map(Linear.of, indices))
    ranges = tuple((indices[axis], Linear(to.shape[axis])) for axis in order)
    return as_loops([Fill(Element(to, at), Element(source, at), ranges)], set())
