"""Chains of matrix products, and the forms that `linalg` gives to functions of dpx.tensor."""

import functools
import operator
from typing import Any

from numpy.linalg import LinAlgError

import dpx.tensor as xp
from dpx.engine.array import Layout
from dpx.engine.dispatch import traced
from dpx.engine.primitives import deliver
from dpx.tensor.linalg._factors import identities
from dpx.tensor.linalg._solvers import inv
from dpx.tensor.linalg._stacks import matrices


def diagonal(x: Any, /, *, offset: int = 0) -> Any:
    """Return a read-only view of a diagonal of each matrix."""
    return xp.diagonal(x, offset, -2, -1)


def trace(x: Any, /, *, offset: int = 0, dtype: Any = None) -> Any:
    """Return the sum along a diagonal of each matrix."""
    return xp.trace(x, offset, -2, -1, dtype)


@traced("x1", "x2")
def cross(x1: Any, x2: Any, /, *, axis: int = -1) -> Any:
    """Return the cross products of the vectors of three elements that lie along an axis."""
    if (x1.shape[axis], x2.shape[axis]) != (3, 3):
        raise ValueError(
            "Both input arrays must be (arrays of) 3-dimensional vectors, along axis "
            f"{axis} of {x1.shape} and {x2.shape}"
        )
    return xp.cross(x1, x2, axis=axis)


@traced("x1", "x2")
def outer(x1: Any, x2: Any, /) -> Any:
    """Return the matrix of each element of one vector times each element of another."""
    if (x1.ndim, x2.ndim) != (1, 1):
        raise ValueError(f"Input arrays must be one-dimensional, not {x1.shape} and {x2.shape}")
    return xp.outer(x1, x2)


@traced("x")
def matrix_power(x: Any, /, n: int) -> Any:
    """Return square matrices to an integer power, by repeated squaring."""
    matrices(x, square=True)
    if not hasattr(n, "__index__"):
        raise TypeError(f"exponent must be an integer, not {n!r}")
    if (n := operator.index(n)) == 0:
        return identities(Layout(x.dtype, x.shape))
    result = base = inv(x) if n < 0 else x
    for digit in f"{abs(n):b}"[1:]:
        result = result @ result @ base if digit == "1" else result @ result
    return result


@traced(sequences=["arrays"])
def multi_dot(arrays: list[Any], *, out: Any = None) -> Any:
    """Return the product of matrices, in the cheapest order. The ends may be vectors."""
    if len(arrays) < 2:
        raise ValueError("Expecting at least two arrays.")
    if len(arrays) == 2:
        return xp.dot(*arrays, out=out)
    for k, x in enumerate(arrays):
        if x.ndim != 2 and (x.ndim != 1 or 0 < k < len(arrays) - 1):
            raise LinAlgError(f"{x.ndim}-dimensional array given. Array must be two-dimensional")
    first, last = arrays[0], arrays[-1]
    sides = [len(first) if first.ndim == 2 else 1, *map(len, arrays[1:])]
    sides.append(last.shape[1] if last.ndim == 2 else 1)

    @functools.cache
    def cheapest(start: int, stop: int) -> tuple[int, int]:
        """Return the multiplications that a run of the arrays takes, and where it is split."""
        costs = (
            (
                cheapest(start, k)[0]
                + cheapest(k, stop)[0]
                + sides[start] * sides[k] * sides[stop],
                k,
            )
            for k in range(start + 1, stop)
        )
        return min(costs, default=(0, start))

    def product(start: int, stop: int) -> Any:
        split = cheapest(start, stop)[1]
        return arrays[start] if split == start else product(start, split) @ product(split, stop)

    return deliver(product(0, len(arrays)), out)
