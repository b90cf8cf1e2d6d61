"""Branches, and values whose type is known only when the nest runs."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from dpx.compiler import ir
from dpx.compiler.loops.linear import Symbol, limits
from dpx.compiler.loops.statements import (
    Branch,
    Command,
    Computed,
    converted,
)
from dpx.tracing.loops.values import (
    UNBOUND,
    Ended,
    Kind,
    Number,
    View,
)
from dpx.tracing.loops.variables import Path, is_same, loaded, merged, roots_of
from dpx.tracing.loops.writer import Writer, row, typed


def branched(w: Writer, condition: Symbol, *ways: Callable[[], Any]) -> list[tuple[Any, Any]]:
    """Write a branch, and return the block and the result of each way that goes on after it.

    If only one does, its statements come after the branch, so that its numbers stay in reach.
    """
    w.has_branches = True
    blocks: list[list[Command]] = [[], []]
    going_on, known = [], w.known
    for block, facts, way in zip(
        blocks, (condition.if_true, condition.if_false), ways, strict=True
    ):
        with w.inside(block, *facts), contextlib.suppress(Ended):
            going_on.append((block, way()))
            known = w.known
    if len(going_on) != 1:
        w.emit(Branch(condition, *blocks))
        if not going_on:
            raise Ended
        return going_on
    w.emit(Branch(condition, *([] if x is going_on[0][0] else x for x in blocks)))
    w.block += going_on[0][0]
    w.known = known
    return going_on


def choose(w: Writer, condition: Symbol | bool, *ways: Callable[[], Any]) -> Any:
    """Return what the first of two functions gives if a condition holds, and else the second."""
    if isinstance(condition, bool):
        return ways[not condition]()
    stamp, going_on = len(w.log), branched(w, condition, *ways)
    if len(going_on) == 1 or is_same(going_on[0][1], going_on[1][1]):
        return going_on[0][1]
    paths = [Path(block, {"x": x}, [*w.roots_held(), *roots_of(x)]) for block, x in going_on]
    return loaded(merged(w, paths, {"x": None}, stamp), "x")


def narrowed(w: Writer, x: Any, kinds: Sequence[Kind]) -> Any:
    """Return a value that is known to have one of fewer kinds."""
    if len(kinds) > 1 or isinstance(x, View):
        return replace(x, kinds=tuple(kinds))
    (kind,) = kinds
    if not kind.has_value:
        return UNBOUND if kind.type is type(UNBOUND) else None
    term = x.term
    if term.dtype != kind.dtype:
        least, most = limits(kind.dtype)
        bounds = (max(x.low, least), min(x.high, most)) if kind.dtype.kind in "iu" else ()
        term = w.define("narrow", converted(_real(term, kind.dtype), kind.dtype), *bounds)
    return replace(typed(term, kind), loan=x.loan, root=x.root)


def _real(term: Computed, dtype: ir.DType) -> Computed:
    is_needed = term.dtype.kind == "c" and dtype.kind != "c"
    return row("real", term, dtype=ir.real_of(term.dtype)) if is_needed else term


def by_cases(w: Writer, function: Callable[..., Any], *values: Any) -> Any:
    """Call a function for each kind that some values may have, under a branch on their tags."""
    for position, x in enumerate(values):
        is_open = isinstance(x, Number) or (isinstance(x, View) and not x.kinds[-1].has_value)
        if is_open and len(x.kinds) > 1:

            def given(kinds: Sequence[Kind], x: Any = x, position: int = position) -> Any:
                narrow = narrowed(w, x, kinds)
                return by_cases(w, function, *values[:position], narrow, *values[position + 1 :])

            ways = (functools.partial(given, part) for part in (x.kinds[-1:], x.kinds[:-1]))
            return choose(w, w.is_of(x, x.kinds[-1]), *ways)
    if any(x is None for x in values):
        w.fail(None, "None is used as a number")
    return function(*values)


def certain(w: Writer, x: Any, kind: type, check: str) -> Any:
    """Return a value that is not None, or not unbound. With a `check`, Python runs if it is."""
    if type(x) is tuple:
        return tuple(certain(w, item, kind, check) for item in x)
    if type(x) is kind and check:
        w.fail(None, check)
    if not isinstance(x, Number | View) or (unwanted := w.kind(kind)) not in x.kinds:
        return x
    if check:
        w.require(w.negation(w.is_of(x, unwanted)), None, check, True)
    return narrowed(w, x, [k for k in x.kinds if k != unwanted])
