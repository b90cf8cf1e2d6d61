"""The functions that index: take, put, compress, repeat, bincount and a ufunc's `at`."""

import math
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from dpx.compiler import ir
from dpx.compiler.graph import Host
from dpx.compiler.kernels.tally import MOST_BINS
from dpx.compiler.ops import TABLE, Op, operand_type, resolve
from dpx.compiler.ops.scalars import NEGATIVE_POWER
from dpx.compiler.strides import Shape
from dpx.engine.array import Layout
from dpx.engine.dispatch import traced
from dpx.engine.primitives import (
    assign,
    cast,
    check,
    copied,
    default_dtype,
    deliver,
    index,
    mapped,
    scalar,
)
from dpx.engine.trace import Tracer, WrongGuess, current
from dpx.tensor import _elementwise, _reductions
from dpx.tensor._axes import as_ints, normalize_axis
from dpx.tensor._compaction import flatnonzero, nonzero
from dpx.tensor._conversion import as_array, asnumpy, static_value
from dpx.tensor._gather import gather, scatter
from dpx.tensor._indexing import as_index, as_value, pending_check, split_key
from dpx.tensor._manipulation import repeat_each
from dpx.tensor._operands import destination
from dpx.tensor._ranks import tally
from dpx.tensor._scans import cumulative_sum
from dpx.tensor._searching import search
from dpx.tensor._views import axis_or_flat, basic_index, broadcast_to, reshape

__all__ = [
    "bincount",
    "compress",
    "extract",
    "put",
    "put_along_axis",
    "repeat",
    "take",
    "take_along_axis",
    "unravel_index",
    "where",
]


def _integers(indices: Any, x: Any, what: str = "indices") -> Any:
    indices = as_index(indices, x)
    if indices.dtype.kind not in "biu":
        raise TypeError(f"{what} must be integers, not {indices.dtype}")
    return indices


def _wrap(position: ir.Expr, extent: ir.Expr) -> ir.Expr:
    return ir.cast(position, ir.int64) % extent  # a negative remainder counts from the end


def _clip(position: ir.Expr, extent: ir.Expr) -> ir.Expr:
    return ir.maximum(ir.minimum(ir.cast(position, ir.int64), extent - 1), 0)


def _bounded(indices: Tracer, extent: int, mode: str, axis: int | None) -> tuple[Tracer, Any]:
    """Return the indices that a `mode` makes of those given, and the check that they need."""
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    if mode == "raise" or not extent:
        return indices, (axis,)
    return mapped(_wrap if mode == "wrap" else _clip, ir.int64, indices, scalar(extent)), (None,)


@traced("x", "indices")
def _take(x: Tracer, indices: Tracer, axis: int, mode: str, named: Any, out: Any) -> Tracer:
    indices, checks = _bounded(indices, x.shape[axis], mode, named)
    return deliver(gather(x, [indices], (axis,), axis, checks), out)


def take(
    a: Any, indices: Any, axis: int | None = None, out: Any = None, mode: str = "raise"
) -> Any:
    """Return the elements at `indices` along an axis, by default of the flattened array.

    An index that is out of bounds raises IndexError, unless `mode` is "wrap" or "clip".
    """
    a, axis = axis_or_flat(a, axis)
    indices = _integers(indices, a)
    named = pending_check(indices, a.shape[axis], axis) if mode == "raise" else axis
    return _take(a, indices, axis, mode, named, out)


def _scatter_flat(x: Tracer, positions: Tracer, checks: Any, value: Tracer) -> None:
    """Store at positions in the flattened array, which need not be a view of `x`."""
    if x._layout.c_contiguous or x.ndim == 1:
        return scatter(reshape(x, -1), [positions], (0,), 0, checks, value)
    flat = reshape(x, -1, copy=True)
    scatter(flat, [positions], (0,), 0, checks, value)
    return assign(x, reshape(flat, x.shape))


@traced("x", "indices", "values")
def _put(x: Tracer, indices: Tracer, values: Tracer, mode: str) -> None:
    indices, checks = _bounded(reshape(indices, -1), x.size, mode, 0)
    if values.size:
        values = reshape(values, -1)
        if values.size not in (1, indices.size):
            values = _take(values, index(indices.shape, (1,)), 0, "wrap", None, None)
        _scatter_flat(x, indices, checks, values)


def put(a: Any, ind: Any, v: Any, mode: str = "raise") -> None:
    """Store the values `v`, repeated if too few, at the positions `ind` in the flattened array."""
    ind = _integers(ind, destination(a))
    v = as_value([v] if type(v) in (int, float, complex) else v, a)
    _put(a, ind, v, mode)


def _along_axis(x: Tracer, indices: Tracer, axis: int) -> tuple[list[Tracer], Shape, int, Any]:
    """Return the arguments that select `indices` along one axis, and everything on the others."""
    if indices.dtype.kind not in "iu":
        raise IndexError(f"indices must be integers, not {indices.dtype}")
    if indices.ndim != x.ndim:
        raise ValueError(f"indices must have the array's {x.ndim} axes, not {indices.ndim}")
    axis, axes = normalize_axis(axis, x.ndim), tuple(range(x.ndim))
    every = [
        index(tuple(x.shape[k] if j == k else 1 for j in axes), tuple(int(j == k) for j in axes))
        for k in axes
    ]
    every[axis] = indices
    return every, axes, 0, tuple(k if k == axis else None for k in axes)


@traced("arr", "indices")
def take_along_axis(arr: Tracer, indices: Tracer, axis: int | None = -1) -> Tracer:
    """Return from each line along an axis the elements that that line of `indices` names."""
    if axis is None:
        arr, axis = reshape(arr, -1), 0
    return gather(arr, *_along_axis(arr, indices, axis))


@traced("x", "indices", weak=["values"])
def _put_along_axis(x: Tracer, indices: Tracer, values: Any, axis: int | None) -> None:
    if axis is not None:
        return scatter(x, *_along_axis(x, indices, axis), values)
    checks = _along_axis(index((x.size,), (1,)), indices, 0)[-1]
    return _scatter_flat(x, indices, checks, values)


def put_along_axis(arr: Any, indices: Any, values: Any, axis: int | None = -1) -> None:
    """Store `values` to the elements that `take_along_axis` would return."""
    _put_along_axis(destination(arr), indices, as_value(values, arr), axis)


def where(condition: Any, /, *choices: Any, **options: Any) -> Any:
    """Return the first of two choices where `condition` is true, and the second elsewhere.

    The options are `out` and `order`. Without choices it is `nonzero(condition)`.
    """
    if len(choices) == 1:
        raise ValueError("where takes two choices or none, and got one")
    if choices or options:
        return _elementwise.where(condition, *choices, **options)
    return nonzero(condition)


def compress(condition: Any, a: Any, axis: int | None = None, out: Any = None) -> Any:
    """Return the slices along an axis where a 1-d `condition` is true."""
    a = as_array(a, condition)
    condition = as_array(condition, a)
    if condition.ndim != 1:
        raise ValueError(f"the condition must have one axis, and has shape {condition.shape}")
    return take(a, flatnonzero(condition), axis, out)


def extract(condition: Any, arr: Any) -> Any:
    """Return the elements of the flattened `arr` where the flattened `condition` is true."""
    return compress(reshape(as_array(condition, arr), -1), arr)


def _is_negative(count: ir.Expr) -> ir.Expr:
    return ir.cast(count, ir.int64) < 0


@traced("counts")
def _repeat_ends(counts: Tracer, extent: int) -> Tracer:
    if counts.shape not in ((), (1,), (extent,)):
        raise ValueError(f"counts of shape {counts.shape} do not fit an axis of size {extent}")
    negative = _reductions.any(mapped(_is_negative, ir.bool_, counts))
    check(negative, ValueError, "the counts of repeats must not be negative")
    counts = broadcast_to(cast(counts, ir.int64), (extent,))
    ends = cumulative_sum(counts, include_initial=True)
    for wrapped in counts, ends:
        negative = _reductions.any(mapped(_is_negative, ir.bool_, wrapped))
        check(negative, ValueError, "the result is too big: the sum of the repeats overflows")
    return ends


@traced("x", "ends")
def _repeated(x: Tracer, ends: Tracer, axis: int, total: int) -> Tracer:
    sources = search(basic_index(ends, slice(1, None)), index((total,), (1,)), right=True)
    return gather(x, [sources], (axis,), axis, (None,))


def repeat(a: Any, repeats: Any, axis: int | None = None) -> Any:
    """Return each element along an axis, by default of the flattened array, `repeats` times.

    `repeats` is one count, or an array with a count for each element.
    """
    a, axis = axis_or_flat(a, axis)
    counts = _integers(repeats, a, "the counts of repeats")
    if isinstance(counts, np.ndarray) and counts.shape in ((), (1,)):
        if counts.item() < 0:
            raise ValueError(f"the count of repeats must not be negative, and is {counts.item()}")
        return repeat_each(a, int(counts.item()), axis)
    ends = _repeat_ends(as_array(counts, a), a.shape[axis])
    return _repeated(a, ends, axis, int(asnumpy(basic_index(ends, -1))))


@traced("x", "weights")
def _bincount(x: Tracer, weights: Tracer | None, size: int, is_guess: bool) -> Tracer:
    negative = _reductions.any(mapped(_is_negative, ir.bool_, x))
    check(negative, ValueError, "bincount counts integers that are not negative")
    if is_guess:
        beyond = _reductions.any(_elementwise.greater_equal(x, size))
        check(beyond, WrongGuess, "bincount has an element that is not below minlength")
    if weights is None and x.size and size <= MOST_BINS:
        return tally(cast(x, ir.int64), size)
    dtype = ir.int64 if weights is None else default_dtype(float)
    bins = copied(scalar(0, dtype), Layout(dtype, (size,)))
    step = scalar(1) if weights is None else cast(weights, dtype)
    scatter(bins, [x], (0,), 0, (None,), step, TABLE["add"])
    return bins


def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> Any:
    """Return how often each of 0, 1, 2... occurs in a 1-d array, or the sum of its `weights`.

    On a GPU the weights are added in no fixed order.
    """
    x = np.empty(0, np.int64) if isinstance(x, list | tuple) and not x else x
    x, size = as_array(x, weights), operator.index(static_value(minlength))
    weights = None if weights is None else as_array(weights, x)
    if x.dtype.kind not in "biu" or (weights is not None and weights.dtype.kind == "c"):
        given = x.dtype if weights is None else f"{x.dtype} with {weights.dtype}"
        raise TypeError(f"bincount takes integers and real weights, not {given}")
    if x.ndim != 1 or (weights is not None and weights.shape != x.shape):
        given = x.shape if weights is None else f"{x.shape} and {weights.shape}"
        raise ValueError(f"bincount takes a 1-d array and a weight for each element, not {given}")
    if size < 0:
        raise ValueError(f"minlength must not be negative, and is {size}")
    if isinstance(x, Tracer) and size and current().may_guess:
        return _bincount(x, weights, size, True)
    if x.size:
        size = max(size, int(asnumpy(_reductions.max(x))) + 1)
    return _bincount(x, weights, size, False)


@dataclass(frozen=True)
class _Update:
    """The formula of an operation on an array's element, and on a value if it takes two."""

    op: Op
    dtype: ir.DType

    @property
    def label(self) -> str | None:
        return self.op.label

    def __call__(self, old: ir.Expr, value: ir.Expr) -> ir.Operand:
        return self.op(*[ir.let("old", ir.cast(old, self.dtype)), value][: self.op.arity])


@traced("x", weak=["value"], sequences=["indices"])
def _at(op: Op, value: Any, x: Tracer, indices: list[Tracer], *selected: Any) -> None:
    operands = [x] if value is None else [x, value]
    types = [operand_type(y.type) if isinstance(y, Host) else y.dtype for y in operands]
    inputs, _ = resolve(op, types, current().target.fp64)
    value = scalar(False) if value is None else cast(value, inputs[1])
    if op is TABLE["pow"] and value.dtype.kind == "i" and all(y.size for y in (x, *indices)):
        check(_reductions.any(mapped(_is_negative, ir.bool_, value)), ValueError, NEGATIVE_POWER)
    scatter(x, indices, *selected, value, _Update(op, inputs[0]))


def at(function: Any, x: Any, key: Any, value: Any = None, /) -> None:
    """Apply a function to `x[key]` in place, once for each time that an element is selected."""
    if (op := getattr(function, "_op", None)) is None:
        raise TypeError(f"dpx does not support the ufunc {function.__name__}.at")
    selection = split_key(destination(x), key)
    if not selection.arrays:
        selection = split_key(basic_index(selection.view, None), np.zeros((), ir.int64))
    if isinstance(value, list | tuple | range | np.ndarray):
        value = as_array(value, x)
    _at(op, value, *selection.as_integers())


@traced("indices")
def unravel_index(indices: Any, shape: Any, order: str = "C") -> tuple[Any, ...]:
    """Return the index along each axis of `shape` for positions in the flattened array."""
    if indices.dtype.kind not in "iu":
        raise TypeError(f"indices must be integers, not {indices.dtype}")
    if order not in ("C", "F"):
        raise ValueError(f"order must be 'C' or 'F', not {order!r}")
    shape = as_ints(shape)
    flat: Any = cast(indices, np.dtype(np.int64))
    outside = ((flat < 0) | (flat >= math.prod(shape))).any()
    check(outside, ValueError, f"an index is out of bounds for an array of shape {shape}")
    faster = (shape[k + 1 :] if order == "C" else shape[:k] for k in range(len(shape)))
    return tuple(flat // math.prod(rest) % n for n, rest in zip(shape, faster, strict=True))
