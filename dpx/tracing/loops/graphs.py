"""Any other array function, on arrays of known shapes: it is traced as an eager call would be.

A graph of simple equations is written out as statements, and any other becomes a plan of its own.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dpx.compiler import ir
from dpx.compiler.graph import Equation, Graph, Host, Var
from dpx.compiler.loops.linear import Linear
from dpx.compiler.loops.statements import Applied, Area, Computed, Portion, Subplan
from dpx.compiler.ops import TABLE, Op
from dpx.compiler.reductions import REDUCTIONS
from dpx.compiler.strides import Shape, axis_order
from dpx.engine.array import Layout
from dpx.engine.primitives import assign
from dpx.engine.trace import Recording, Trace, Tracer
from dpx.runtime import SyclQueue
from dpx.tracing._arrays import KEEPS_ARRAYS
from dpx.tracing._values import is_constant, is_sequence, like
from dpx.tracing.loops import arrays, numbers
from dpx.tracing.loops.values import Axis, Kind, NeedsConstant, Number, Unsupported, View, described
from dpx.tracing.loops.writer import Writer, row

_SIMPLE = frozenset("scalar empty index copy map view update check".split())


class _Varying(Host):
    """A number that changes in the loop, so that a function which tests it cannot be staged."""

    __slots__ = ()
    __hash__ = Host.__hash__

    def __bool__(self) -> bool:
        raise TypeError("it tests a number that varies")

    def __eq__(self, other: object) -> bool:
        if isinstance(other, int | float | complex):
            raise TypeError("it compares a number that varies")
        return self is other


class _Call:
    """One call. Its `inputs` are the arrays among its arguments, and `scalars` Python's numbers."""

    def __init__(self, w: Writer, function: Callable[..., Any], args: Any, kwargs: Any) -> None:
        self.w, self.function = w, function
        self.inputs: list[View] = []
        self.scalars: list[Number] = []
        self.args, self.kwargs = self._taken(args), {k: self._taken(x) for k, x in kwargs.items()}

    def _taken(self, value: Any) -> Any:
        """Return an argument with a placeholder for each operand."""
        if type(value) in (tuple, list):
            return type(value)(map(self._taken, value))
        if is_constant(value):
            return value
        if not isinstance(value, View) and not numbers.is_scalar(value):
            raise Unsupported(f"passes {described(value)} to an array function")
        if not isinstance(value, View) and (x := self.w.number(value)).kinds[0].is_python:
            if len(x.kinds) == 1:
                self.scalars.append(x)
                return _Varying(x.kinds[0].type, position=len(self.scalars) - 1)
        self.inputs.append(arrays.as_view(self.w, value))
        self.w.note_read(self.inputs[-1])
        return Portion(self.inputs[-1].area, len(self.inputs) - 1)

    def traced(self, queue: SyclQueue, outs: Sequence[View] = ()) -> tuple[Recording, Any]:
        """Return the recording, and what the function returns. With `outs`, results go there."""
        trace = Trace(queue, self.w.target)
        layouts = [Layout(x.dtype, x.shape, x.strides) for x in (*self.inputs, *outs)]
        tracers = trace.add_inputs([Tracer._concrete(None, layout) for layout in layouts])
        for var in trace.graph.inputs:
            var.aligned = False

        def given(value: Any) -> Any:
            if type(value) is Portion:
                return tracers[value.start]
            return type(value)(map(given, value)) if type(value) in (tuple, list) else value

        try:
            with trace.active():
                named = {name: given(x) for name, x in self.kwargs.items()}
                returned = self.function(*given(self.args), **named)
                results = returned if is_sequence(type(returned)) else [returned]
                results = [x for x in results if isinstance(x, Tracer)]
                for out, x in zip(tracers[len(self.inputs) :], results, strict=False):
                    assign(out, x)
        except Exception as error:
            cause = str(error).partition(";")[0]
            raise NeedsConstant(f"calls a function that cannot be staged here: {cause}") from None
        return trace.finish([] if outs else results), returned


def call(
    w: Writer, queue: SyclQueue, name: str, function: Any, args: Any, kwargs: Any, made: type | None
) -> Any:
    """Return `function(*args, **kwargs)`. New arrays have the type `made`, or the operands'."""
    one = _Call(w, function, args, kwargs)
    recording, returned = one.traced(queue)
    made = made or arrays.array_type(one.inputs)
    if all(map(_is_simple, recording.graph.equations)):
        values = _written_out(w, recording.graph, one, made)
        results = [
            one.inputs[x.same_as]
            if x.same_as is not None
            else restrided(values[x.output], x.layout, x.offset, x.readonly)
            for x in recording.results
        ]
    else:
        results = _as_subplan(w, queue, one, recording, made)
    if name not in KEEPS_ARRAYS:
        results = [arrays.as_result(w, x) for x in results]
    remaining = iter(results)

    def staged(value: Any) -> Any:
        if isinstance(value, Tracer):
            return next(remaining)
        if not is_constant(value):
            raise Unsupported(f"gets {described(value)} from {name}")
        return value

    if is_sequence(type(returned)):
        return like(returned, list(map(staged, returned)))
    return staged(returned)


def _is_simple(x: Equation) -> bool:
    if x.op == "reduce":
        return REDUCTIONS.get(name := x.params["reduction"].name) is x.params["reduction"] and (
            name in ("add", "multiply", "minimum", "maximum") or name.startswith("logical")
        )
    if x.op == "scalar":
        return x.params["value"].function is None
    if isinstance(x.op, Op):
        return x.op is not TABLE["pow"] or x.outputs[0].dtype.kind != "i"
    return x.op in _SIMPLE


def _written_out(w: Writer, graph: Graph, one: _Call, made: type) -> list[View]:
    values: dict[Var, Any] = dict(zip(graph.inputs, one.inputs, strict=True))

    def at(var: Var, indices: Sequence[Linear]) -> Computed:
        return values[var].at(indices) if isinstance(values[var], View) else values[var]

    def filled(var: Var, element: Callable[..., Computed]) -> View:
        axes, order = list(map(Axis.fixed, var.shape)), axis_order(var.shape, var.strides)
        return w.filled(Kind(made, var.dtype), axes, order, element)

    def stored(var: Var) -> View:
        if not isinstance(term := values[var], View):
            values[var] = filled(var, lambda _: term)
        return values[var]

    def computed(x: Equation, out: Var) -> Any:
        params = x.params
        if x.op == "scalar" and (host := params["value"]).is_constant:
            return numbers.as_element(w, host.value, out.dtype, False)
        if x.op == "scalar":
            return numbers.as_element(w, one.scalars[host.position], out.dtype, False)
        if x.op == "empty":
            axes = list(map(Axis.fixed, out.shape))
            return w.empty(Kind(made, out.dtype), axes, axis_order(out.shape, out.strides))
        if x.op == "index":
            steps, first = params["strides"], Linear(params["start"])
            return filled(out, lambda own: sum(map(Linear.__mul__, own, steps), first))
        if x.op == "view":
            layout = Layout(out.dtype, out.shape, params["strides"])
            return filled(out, restrided(stored(x.inputs[0]), layout, params["offset"]).at)
        if x.op == "update":
            layout = Layout(x.inputs[1].dtype, params["shape"], params["strides"])
            to = restrided(stored(x.inputs[0]), layout, params["offset"])
            arrays.assign(w, to, stored(x.inputs[1]))
            return values[x.inputs[0]]
        if x.op == "reduce":
            name, source = params["reduction"].name, stored(x.inputs[0])
            return filled(
                out,
                arrays.as_view(
                    w, arrays.reduced(w, name, source, params["axes"], out.dtype, True)
                ).at,
            )

        def element(indices: Sequence[Linear]) -> Computed:
            terms = tuple(at(var, indices) for var in x.inputs)
            if isinstance(x.op, Op):
                return numbers.formula(x.op, terms, out.dtype)
            return terms[0] if x.op == "copy" else Applied(params["formula"], out.dtype, terms)

        return filled(out, element)

    for x in graph.equations:
        if x.op == "check":
            passes = row("logical_not", at(x.inputs[0], []))
            w.require(passes, x.params["error"], x.params["message"], True)
        else:
            values[x.outputs[0]] = computed(x, x.outputs[0])
    return list(map(stored, graph.outputs))


def _as_subplan(
    w: Writer, queue: SyclQueue, one: _Call, first: Recording, made: type
) -> list[View]:
    inputs = set(first.graph.inputs)
    if one.scalars or first.written or any(x in inputs for x in first.graph.outputs):
        raise NeedsConstant("calls a large array function in place, or with a number that varies")
    one.inputs = [w.copy(x) if x.offset.terms or x.area.parent else x for x in one.inputs]
    outs = [
        w.empty(
            Kind(made, x.layout.dtype),
            list(map(Axis.fixed, x.layout.shape)),
            axis_order(x.layout.shape, x.layout.strides),
        )
        for x in first.results
    ]
    recording, _ = one.traced(queue, outs)
    portions = [Portion(x.area, x.offset.constant) for x in (*one.inputs, *outs)]
    w.emit(Subplan(recording.graph, portions, recording.written))
    return outs


def restrided(x: View, layout: Layout, offset: int, is_readonly: bool = False) -> View:
    """Return a view with some strides, that starts `offset` bytes after another of known shape."""
    size, new_size = x.dtype.itemsize, layout.dtype.itemsize
    moves = [
        offset // size,
        *(s * (n > 1) for s, n in zip(layout.strides, layout.shape, strict=True)),
    ]
    found: list[Any] = [_digits(x, move) for move in moves]
    first, *digits = found
    reach = list(zip(digits, layout.shape, strict=True))
    is_inside = None not in found and all(
        0 <= first[k] + sum(pick(own[k] * (n - 1), 0) for own, n in reach) < extent
        for k, extent in enumerate(x.shape)
        for pick in (min, max)
    )
    if layout.dtype == x.dtype and offset % size == 0 and is_inside:
        start = x.place(list(map(Linear, first)))
        places = (x.place(list(map(Linear, own))) for own in digits)
        steps = [tuple((a - b).constant for a, b in zip(p, x.start, strict=True)) for p in places]
        result = x.viewed(
            [Axis(Linear(n), n, s) for n, s in zip(layout.shape, steps, strict=True)], start
        )
    elif size % new_size == 0 and offset % new_size == 0:
        axes = [Axis(Linear(n), n, (s,)) for n, s in zip(layout.shape, layout.strides, strict=True)]
        result = x.viewed(axes, (x.offset * (size // new_size) + offset // new_size,))
        result.area = Area(x.area.name, layout.dtype, (1,), (1,), x.root)
        result.kinds = (result.kinds[0]._replace(dtype=layout.dtype),)
    else:
        raise Unsupported("views an array in a wider dtype")
    result.is_readonly |= is_readonly or overlaps_itself(layout.shape, layout.strides)
    return result


def _digits(x: View, move: int) -> list[int] | None:
    """Return steps along a view's axes that add up to some elements of memory, if any are found."""
    digits = [0] * x.ndim
    for k in sorted(range(x.ndim), key=lambda k: -abs(x.strides[k])):
        if x.strides[k] and x.shape[k] > 1:
            digits[k] = int(math.copysign(abs(move) // abs(x.strides[k]), move * x.strides[k]))
            move -= digits[k] * x.strides[k]
    return None if move else digits


def overlaps_itself(shape: Shape, strides: Shape) -> bool:
    """Tell whether two indices of an array may reach one element."""
    reach = 0
    for stride, extent in sorted((abs(s), n) for s, n in zip(strides, shape, strict=True) if n > 1):
        if stride <= reach:
            return 0 not in shape
        reach += stride * (extent - 1)
    return False


def is_large_product(a: View, b: View) -> bool:
    """Tell whether `a @ b` is worth the launches of a tiled kernel."""
    is_known = not any(axis.extent.terms for axis in (*a.axes, *b.axes))
    if not is_known or min(a.ndim, b.ndim) < 2 or np.result_type(a.dtype, b.dtype) == ir.bool_:
        return False
    return min(*a.shape[-2:], b.shape[-1]) >= 16 and math.prod(a.shape) * b.shape[-1] >= 2**18
