"""Einstein's summation, as a chain of matrix products."""

import math
import operator
import re
import string
import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from dpx.engine.dispatch import traced
from dpx.engine.dtypes import as_dtype
from dpx.engine.primitives import cast, copied, deliver, layout_like
from dpx.engine.trace import Tracer
from dpx.tensor import _reductions
from dpx.tensor._conversion import as_order
from dpx.tensor._dtypes import result_type
from dpx.tensor._elementwise import multiply
from dpx.tensor._linalg import matmul
from dpx.tensor._operands import check_cast
from dpx.tensor._views import permute_dims, reshape

__all__ = ["einsum", "einsum_path"]

# A letter for each axis. Those that "..." stands for are numbered from the right: -2, -1.
_Labels: TypeAlias = list[str | int]
_Term: TypeAlias = tuple[Tracer, _Labels]
_LETTERS = string.ascii_uppercase + string.ascii_lowercase
_EXHAUSTIVE = 5  # operands whose every order is tried: 180 orders, and 2,700 for one more
_SEARCHED = 64  # operands beyond which even the greedy search is made only when asked for


def _labels(term: str, broadcast: int) -> _Labels:
    before, dots, after = term.partition("...")
    return [*before, *range(-broadcast if dots else 0, 0), *after]


def _parsed(subscripts: str, operands: Sequence[Tracer]) -> tuple[list[_Labels], _Labels]:
    """Return the labels of each operand, and of the result."""
    left, arrow, right = subscripts.replace(" ", "").partition("->")
    terms = left.split(",")
    if not all(re.fullmatch(r"[A-Za-z]*(\.\.\.)?[A-Za-z]*", term) for term in [*terms, right]):
        raise ValueError(f"each term of {subscripts!r} must be letters, with at most one '...'")
    inputs = [_labels(t, x.ndim - len(t) + 3) for t, x in zip(terms, operands, strict=False)]
    if len(terms) != len(operands) or list(map(len, inputs)) != [x.ndim for x in operands]:
        shapes = [x.shape for x in operands]
        raise ValueError(f"{subscripts!r} does not describe operands of the shapes {shapes}")
    uses = Counter(label for labels in inputs for label in labels)
    if not arrow:
        right = "..." + "".join(sorted(k for k in uses if isinstance(k, str) and uses[k] == 1))
    broadcast = sum(isinstance(label, int) for label in uses)
    output = _labels(right, broadcast)
    if len(uses.keys() & output) != len(output) or (broadcast and "..." not in right):
        raise ValueError(
            f"the result in {subscripts!r} must take letters of the operands, once each, "
            "and '...' if they have it"
        )
    return inputs, output


def _by_labels(x: Tracer, labels: _Labels, extents: dict[Any, int]) -> tuple[Tracer, _Labels]:
    """Return the view with one axis of full extent for each label: a repeat is a diagonal."""
    strides, own = dict.fromkeys(labels, 0), dict(zip(labels, x.shape, strict=True))
    for label, extent, stride in zip(labels, x.shape, x.strides, strict=True):
        if extent != own[label] or extent not in (1, extents[label]):
            raise ValueError(f"the axes labelled {label!r} differ in extent; one is of {x.shape}")
        strides[label] += stride if extent > 1 else 0
    return x._view([extents[k] for k in strides], list(strides.values())), list(strides)


def _arranged(x: Tracer, labels: _Labels, *groups: _Labels) -> Any:
    """Return `x` with an axis for each group of labels, and summed over the other labels."""
    kept = [labels.index(label) for group in groups for label in group]
    rest = [axis for axis in range(x.ndim) if axis not in kept]
    shape = [math.prod(x.shape[labels.index(label)] for label in group) for group in groups]
    x = permute_dims(x, rest + kept)
    return reshape(_reductions.sum(x, tuple(range(len(rest))), x.dtype) if rest else x, shape)


def _contracted(terms: list[_Term], needed: set[Any], extents: dict[Any, int]) -> _Term:
    """Return the product of some terms, from left to right, summed over what is not `needed`."""
    (a, mine), *others = terms
    last_use = {k: place for place, (_, labels) in enumerate(terms) for k in labels}
    for place, (b, theirs) in enumerate(others, 1):
        kept = {k for k in (*mine, *theirs) if k in needed or last_use[k] > place}
        stack = [k for k in mine if k in theirs and k in kept]
        inner = [k for k in mine if k in theirs and k not in kept]
        rows = [k for k in mine if k not in theirs and k in kept]
        columns = [k for k in theirs if k not in mine and k in kept]
        a, b = _arranged(a, mine, stack, rows, inner), _arranged(b, theirs, stack, inner, columns)
        mine = stack + rows + columns
        a = reshape(matmul(a, b) if inner else multiply(a, b), [extents[k] for k in mine])
    return a, mine


def _blank(x: Any) -> Any:
    """Return a host array of the shape of `x` that takes no memory."""
    return np.broadcast_to(0, np.shape(x))


def _path(terms: list[_Term], output: _Labels, optimize: Any) -> list[Any]:
    """Return which terms to multiply at each step. Each product goes to the end of the list."""
    if len(terms) < 3 or (len(terms) > _SEARCHED and not optimize):
        return [range(len(terms))]
    if isinstance(optimize, bool) or optimize is None:
        optimize = "optimal" if len(terms) <= _EXHAUSTIVE else "greedy"
    if isinstance(optimize, str):  # NumPy's own limit on size would leave the hard cases unordered
        optimize = (optimize, sys.maxsize)
    numbers = {k: n for n, k in enumerate(dict.fromkeys(k for _, labels in terms for k in labels))}
    listed = [item for x, labels in terms for item in (_blank(x), [numbers[k] for k in labels])]
    return np.einsum_path(*listed, [numbers[k] for k in output], optimize=optimize)[0][1:]


@traced(sequences=["operands"])
def _einsum(subscripts: str, operands: list[Tracer], out: Tracer | None, **options: Any) -> Tracer:
    inputs, output = _parsed(subscripts, operands)
    dtype, casting, order = options["dtype"], options["casting"], as_order(options["order"])
    dtype = result_type(*operands) if dtype is None else as_dtype(dtype)
    extents: dict[Any, int] = {}
    for x, labels in zip(operands, inputs, strict=True):
        check_cast(x.dtype, dtype, casting)
        extents |= {k: n for k, n in zip(labels, x.shape, strict=True) if extents.get(k, 1) == 1}
    pairs = zip(operands, inputs, strict=True)
    terms = [_by_labels(cast(x, dtype), labels, extents) for x, labels in pairs]
    for step in _path(terms, output, options["optimize"]):
        others = [term for k, term in enumerate(terms) if k not in step]
        needed = set(output).union(*(labels for _, labels in others))
        terms = [*others, _contracted([terms[k] for k in step], needed, extents)]
    result = _arranged(*terms[0], *([label] for label in output))
    if not result.ndim or (out is None and order in "CF"):
        result = copied(result, layout_like(dtype, [result], order))
    return deliver(result, out, "unsafe" if casting == "unsafe" else "same_kind")


def _as_text(arguments: tuple[Any, ...]) -> tuple[str, list[Any]]:
    """Return the subscripts and operands, also where each operand is followed by its labels."""
    if not arguments:
        raise ValueError("einsum needs subscripts and at least one operand")
    if isinstance(arguments[0], str):
        return arguments[0], list(arguments[1:])

    def term(labels: Any) -> str:
        if not all(k is ... or 0 <= operator.index(k) < len(_LETTERS) for k in labels):
            raise ValueError(f"a label must be from 0 to {len(_LETTERS) - 1}, unlike {labels}")
        return "".join("..." if k is ... else _LETTERS[k] for k in labels)

    if len(arguments) < 2 or not isinstance(arguments[1], list | tuple | range):
        raise TypeError("einsum takes its subscripts first, or a list of labels after each operand")
    result = "->" + term(arguments[-1]) if len(arguments) % 2 else ""
    return ",".join(map(term, arguments[1::2])) + result, list(arguments[:-1:2])


def einsum(
    *operands: Any,
    out: Any = None,
    optimize: Any = False,
    dtype: Any = None,
    order: str = "K",
    casting: str = "same_kind",
) -> Any:
    """Return the sum of products that subscripts such as "ij,jk->ik", given first, describe.

    The operands are multiplied in pairs, in an order that keeps the work small. `optimize` may
    give that order, as `einsum_path` returns it, or name the search: "greedy" or "optimal".
    """
    options = {"optimize": optimize, "dtype": dtype, "order": order, "casting": casting}
    return _einsum(*_as_text(operands), out, **options)


def einsum_path(*operands: Any, optimize: Any = "greedy", einsum_call: bool = False) -> Any:
    """Return NumPy's order of contraction for the operands' shapes, and its report."""
    subscripts, arrays = _as_text(operands)
    options: Any = {"optimize": optimize, "einsum_call": einsum_call}
    return np.einsum_path(subscripts, *map(_blank, arrays), **options)
