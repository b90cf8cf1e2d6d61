"""Rewrites of a graph that keep its meaning."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from dpx.compiler.graph import Equation, Graph, Host, Var


def simplify(graph: Graph) -> Graph:
    """Run every pass."""
    return remove_dead_code(share_common_subexpressions(graph))


def remove_dead_code(graph: Graph) -> Graph:
    """Drop the equations that neither an output nor an effect depends on."""
    needed, kept = set(graph.outputs), []
    for equation in reversed(graph.equations):
        if equation.has_effect or not needed.isdisjoint(equation.outputs):
            needed.update(equation.inputs)
            kept.append(equation)
    return Graph(graph.inputs, kept[::-1], graph.outputs)


def share_common_subexpressions(graph: Graph) -> Graph:
    """Compute once what several equations compute from the same inputs.

    Arrays that are returned or updated in place keep storage of their own. Equal constants
    count as the same input but stay apart, so that their values never shape a kernel.
    """
    updated = {var for equation in graph.equations for var in equation.inputs[: equation.in_place]}
    returned = set(graph.outputs)
    renamed: dict[Var, Var] = {}
    constants: dict[Var, Hashable] = {}
    seen: dict[Hashable, Equation] = {}
    kept = []
    for equation in graph.equations:
        if not renamed.keys().isdisjoint(equation.inputs):
            inputs = tuple([renamed.get(var, var) for var in equation.inputs])
            equation = replace(equation, inputs=inputs)
        if not (equation.has_effect or equation.in_place) and updated.isdisjoint(equation.outputs):
            key = (
                equation.op,
                tuple([constants.get(var, var) for var in equation.inputs]),
                tuple([(var.shape, var.dtype, var.strides) for var in equation.outputs]),
                tuple([(name, _identity(value)) for name, value in equation.params.items()]),
            )
            if equation.op == "scalar":
                constants[equation.outputs[0]] = key
            elif (first := seen.setdefault(key, equation)) is not equation:
                if returned.isdisjoint(equation.outputs):
                    renamed.update(zip(equation.outputs, first.outputs, strict=True))
                    continue
        kept.append(equation)
    return Graph(graph.inputs, kept, graph.outputs)


def _identity(value: Any) -> Hashable:
    """Return what is equal only for interchangeable parameters."""
    if type(value) is int:  # by far the most common
        return id(int), value
    if isinstance(value, Host) and value.is_constant:
        value = value.value
    if isinstance(value, list | tuple):
        return tuple(map(_identity, value))
    if not isinstance(value, Hashable):
        return id(value)
    return exact_key(value)


def exact_key(value: Any) -> tuple[int, Any]:
    """Keep apart the constants that only compare equal, such as 1 and True, or 0.0 and -0.0."""
    if isinstance(value, np.inexact):  # whose `repr` depends on NumPy's print options
        return id(type(value)), value.tobytes()
    return id(type(value)), repr(value) if isinstance(value, float | complex) else value
