"""Einstein's summation, as a chain of matrix products."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeAlias

from dpx.engine.dispatch import traced
from dpx.engine.dtypes import as_dtype
from dpx.engine.primitives import cast, copied, deliver
from dpx.engine.trace import Tracer
from dpx.tensor import _reductions
from dpx.tensor._dtypes import result_type
from dpx.tensor._elementwise import multiply
from dpx.tensor._linalg import matmul
from dpx.tensor._views import permute_dims, reshape

__all__ = ["einsum"]

# A letter for each axis. Those that "..." stands for are numbered from the right: -2, -1.
_Labels: TypeAlias = list[str | int]


def _labels(term: str, broadcast: int) -> _Labels:
    before, dots, after = term.partition("...")
    return [*before, *range(-broadcast if dots else 0, 0), *after]


def _parsed(subscripts: Any, operands: Sequence[Tracer]) -> tuple[list[_Labels], _Labels]:
    """Return the labels of each operand, and of the result."""
    if not isinstance(subscripts, str):
        raise TypeError("einsum takes its subscripts first, as a string such as 'ij,jk->ik'")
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


@traced("*")
def einsum(
    subscripts: str,
    /,
    *operands: Tracer,
    out: Tracer | None = None,
    dtype: Any = None,
    optimize: Any = False,
) -> Tracer:
    """Return the sum of products that subscripts such as "ij,jk->ik" describe.

    The operands are multiplied from left to right, whatever `optimize` says.
    """
    inputs, output = _parsed(subscripts, operands)
    dtype = result_type(*(x.dtype for x in operands)) if dtype is None else as_dtype(dtype)
    extents: dict[Any, int] = {}
    for x, labels in zip(operands, inputs, strict=True):
        extents |= {k: n for k, n in zip(labels, x.shape, strict=True) if extents.get(k, 1) == 1}
    (a, mine), *others = (
        _by_labels(cast(x, dtype), labels, extents)
        for x, labels in zip(operands, inputs, strict=True)
    )
    last_use = {k: place for place, labels in enumerate([*inputs, output]) for k in labels}
    for place, (b, theirs) in enumerate(others, 1):
        needed = {k for k in (*mine, *theirs) if last_use[k] > place}
        stack = [k for k in mine if k in theirs and k in needed]
        inner = [k for k in mine if k in theirs and k not in needed]
        rows = [k for k in mine if k not in theirs and k in needed]
        columns = [k for k in theirs if k not in mine and k in needed]
        a, b = _arranged(a, mine, stack, rows, inner), _arranged(b, theirs, stack, inner, columns)
        mine = stack + rows + columns
        a = reshape(matmul(a, b) if inner else multiply(a, b), [extents[k] for k in mine])
    result = _arranged(a, mine, *([label] for label in output))
    return deliver(result if result.ndim else copied(result, result._layout), out)
