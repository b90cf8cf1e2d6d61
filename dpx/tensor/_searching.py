"""Looking elements up in another array, by binary search."""

import numpy as np

from dpx.compiler import ir
from dpx.compiler.graph import Host
from dpx.engine.array import Layout
from dpx.engine.dispatch import traced
from dpx.engine.primitives import (
    bind,
    cast,
    copied,
    default_dtype,
    index,
    mapped,
    scalar,
    supported_dtype,
)
from dpx.engine.trace import Tracer
from dpx.tensor._gather import gather
from dpx.tensor._operands import one_of
from dpx.tensor._sorting import sorted_rows
from dpx.tensor._views import reshape

__all__ = ["isin", "searchsorted"]


def in_common_type(a: Tracer | Host, b: Tracer | Host) -> tuple[Tracer, Tracer]:
    """Promote with a number as an array of its own, but keep a Python int and uint64 exact."""
    dtype = np.result_type(
        *(default_dtype(x.type) if isinstance(x, Host) else x.dtype for x in (a, b))
    )
    for x, number in ((a, b), (b, a)):
        if isinstance(x, Tracer) and x.dtype == ir.uint64 and getattr(number, "type", None) is int:
            dtype = ir.uint64
    dtype = supported_dtype(dtype)
    return cast(a, dtype), cast(b, dtype)


def search(table: Tracer, x: Tracer, right: bool) -> Tracer:
    """Return how many elements of a sorted table of its dtype come before each of `x`."""
    if not (table.size and x.size):
        return index(x.shape, (0,) * x.ndim)
    return bind("search", [table, x], [Layout(ir.int64, x.shape)], right=right)[0]


@traced("a", "sorter", weak=["v"])
def searchsorted(
    a: Tracer, v: Tracer | Host, side: str = "left", sorter: Tracer | None = None
) -> Tracer:
    """Return where each element of `v` would go in the sorted 1-d array `a`.

    `side` says whether it goes before or after equal elements. If `a` is not sorted, `sorter`
    holds the indices that sort it.
    """
    if side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', not {side!r}")
    if a.ndim != 1:
        raise ValueError(f"the array to search must have one axis, and has shape {a.shape}")
    if sorter is not None:
        if sorter.dtype.kind not in "iu":
            raise TypeError(f"sorter must hold integers, not {sorter.dtype}")
        if sorter.shape != a.shape:
            raise ValueError(f"sorter has shape {sorter.shape}, and the array has {a.shape}")
        a = gather(a, [sorter], (0,), 0, (0,))
    return search(*in_common_type(a, v), right=side == "right")


def _matches(found: ir.Expr, wanted: ir.Expr, invert: ir.Expr) -> ir.Expr:
    return (found == wanted) ^ invert


@traced(weak=["element", "test_elements"])
def isin(
    element: Tracer | Host,
    test_elements: Tracer | Host,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: str | None = None,
) -> Tracer:
    """Tell for each element whether it equals one of `test_elements`, or with `invert` none.

    Whatever `kind` says, `test_elements` is sorted and searched.
    """
    one_of("kind", kind, (None, "sort", "table"))
    x, members = in_common_type(element, test_elements)
    if not members.size:
        return copied(scalar(bool(invert)), Layout(ir.bool_, x.shape))
    (table,) = sorted_rows(reshape(members, -1))
    but_last = table._view((table.size - 1,), None)
    found = gather(table, [search(but_last, x, right=False)], (0,), 0, (None,))
    return mapped(_matches, ir.bool_, found, x, scalar(bool(invert)), order="C")
