"""More ways to join, split, pack and walk through arrays, and to ask for one of a certain kind."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

import dpx.tensor as xp
from dpx.compiler.strides import cdiv, replaced
from dpx.engine.dispatch import traced
from dpx.tensor._axes import as_ints, normalize_axis
from dpx.tensor._conversion import as_array, first_array
from dpx.tensor._operands import one_of

__all__ = [
    *("apply_along_axis", "apply_over_axes", "asanyarray", "asarray_chkfinite", "block", "dsplit"),
    *("hsplit", "packbits", "require", "rollaxis", "row_stack", "unpackbits", "vsplit"),
]

asanyarray = xp.asarray
row_stack = xp.vstack


def asarray_chkfinite(a: Any, dtype: Any = None, order: str | None = None) -> Any:
    """Return `asarray(a)`, or raise ValueError if it holds a NaN or an infinity."""
    x = xp.asarray(a, dtype, order)
    if not xp.isfinite(x).all():
        raise ValueError("the array must not contain infs or NaNs")
    return x


def require(a: Any, dtype: Any = None, requirements: Any = None, *, like: Any = None) -> Any:
    """Return `a`, copied if need be to have order "C" or "F", be writable or own its memory."""
    known = "C C_CONTIGUOUS CONTIGUOUS F F_CONTIGUOUS FORTRAN A ALIGNED W WRITEABLE O OWNDATA"
    flags = set()
    for flag in requirements or ():
        one_of("a requirement", flag.upper(), [*known.split(), "E", "ENSUREARRAY"])
        flags.add(flag.upper()[0])
    if {"C", "F"} <= flags:
        raise ValueError("an array cannot be required to have both order 'C' and order 'F'")
    x = xp.asarray(a, dtype, "C" if "C" in flags else "F" if "F" in flags else "K", like=like)
    return xp.copy(x) if "O" in flags or ("W" in flags and not x.flags.writable) else x


def rollaxis(a: Any, axis: int, start: int = 0) -> Any:
    """Return a view with an axis moved to lie before the axis `start`."""
    x = as_array(a)
    axis = normalize_axis(axis, x.ndim)
    start = start if start == x.ndim else normalize_axis(start, x.ndim)
    return xp.moveaxis(x, axis, start - (axis < start))


def _split(ary: Any, where: Any, axis: int, least: int) -> list[Any]:
    if (x := as_array(ary)).ndim < least:
        raise ValueError(f"this split needs {least} or more axes, and the shape is {x.shape}")
    return xp.split(x, where, min(axis, x.ndim - 1))


def vsplit(ary: Any, indices_or_sections: Any) -> list[Any]:
    """Return `split` along axis 0."""
    return _split(ary, indices_or_sections, 0, 2)


def hsplit(ary: Any, indices_or_sections: Any) -> list[Any]:
    """Return `split` along axis 1, or along a vector."""
    return _split(ary, indices_or_sections, 1, 1)


def dsplit(ary: Any, indices_or_sections: Any) -> list[Any]:
    """Return `split` along axis 2."""
    return _split(ary, indices_or_sections, 2, 3)


def _nesting(blocks: Any) -> tuple[int, int]:
    """Return how deep lists are nested, and the most axes that an array in them has."""
    if isinstance(blocks, tuple):
        raise TypeError("only lists arrange blocks, and one of these is a tuple")
    if not isinstance(blocks, list):
        return 0, xp.ndim(blocks)
    if not blocks:
        raise ValueError("a list of blocks cannot be empty")
    depths, ranks = zip(*map(_nesting, blocks), strict=True)
    if len(set(depths)) > 1:
        raise ValueError(f"the list depths are mismatched: blocks lie {sorted(set(depths))} deep")
    return depths[0] + 1, max(ranks)


def block(arrays: Any) -> Any:
    """Join nested lists of arrays: the innermost along the last axis, and so on outwards."""
    (depth, rank), like = _nesting(arrays), first_array([arrays])

    def leaf(x: Any) -> Any:
        return xp.array(as_array(x, like), copy=None if depth else True, ndmin=max(depth, rank))

    return _joined(arrays, depth, leaf)


def _joined(blocks: Any, depth: int, leaf: Callable[[Any], Any]) -> Any:
    if not depth:
        return leaf(blocks)
    return xp.concat([_joined(part, depth - 1, leaf) for part in blocks], -depth)


def apply_along_axis(
    func1d: Callable[..., Any], axis: int, arr: Any, *args: Any, **kwargs: Any
) -> Any:
    """Call a function on each line along an axis; the axes of its results take that one's place."""
    x = as_array(arr)
    axis = normalize_axis(axis, x.ndim)
    lines, result = xp.moveaxis(x, axis, -1), None
    for index in np.ndindex(lines.shape[:-1]):
        found = as_array(func1d(lines[index], *args, **kwargs), x)
        if result is None:
            result = xp.empty(lines.shape[:-1] + found.shape, found.dtype, like=x)
        result[index] = found
    if result is None:
        raise ValueError(f"the shape {x.shape} has no lines along axis {axis} to apply it to")
    return xp.moveaxis(result, range(x.ndim - 1, result.ndim), range(axis, axis + found.ndim))


def apply_over_axes(func: Callable[..., Any], a: Any, axes: Any) -> Any:
    """Call `func(a, axis)` for each axis in turn, and keep the axes that it removes."""
    x = as_array(a)
    for axis in (normalize_axis(k, x.ndim) for k in as_ints(axes)):
        result = as_array(func(x, axis), x)
        if result.ndim not in (x.ndim, x.ndim - 1):
            raise ValueError(f"the function made the shape {result.shape} out of {x.shape}")
        x = result if result.ndim == x.ndim else xp.expand_dims(result, axis)
    return x


def _bit_lines(a: Any, axis: int | None, bitorder: str) -> tuple[Any, int, Any]:
    """Return an array with an axis moved last, that axis, and the shift of each bit of a byte."""
    one_of("bitorder", bitorder, ("big", "little"))
    x, axis = (a.ravel(), 0) if axis is None else (xp.atleast_1d(a), axis)
    shifts = xp.arange(8, dtype=np.uint8)
    return xp.moveaxis(x, axis, -1), axis, 7 - shifts if bitorder == "big" else shifts


def _fitted(x: Any, count: int) -> Any:
    """Cut the last axis short, or extend it with zeros."""
    if count <= x.shape[-1]:
        return x[..., :count]
    return xp.concat([x, xp.zeros(replaced(x.shape, x.ndim - 1, count - x.shape[-1]), x.dtype)], -1)


@traced("a")
def packbits(a: Any, /, axis: int | None = None, bitorder: str = "big") -> Any:
    """Return bytes that each hold whether 8 elements along an axis are true."""
    if a.dtype.kind not in "biu":
        raise TypeError(f"packbits takes integers or bool, not {a.dtype}")
    x, axis, shifts = _bit_lines(a, axis, bitorder)
    count = cdiv(x.shape[-1], 8)
    bits = _fitted(x != 0, 8 * count).reshape(*x.shape[:-1], count, 8)
    return xp.moveaxis((bits << shifts).sum(-1, np.uint8), -1, axis).copy()


@traced("a")
def unpackbits(
    a: Any, /, axis: int | None = None, count: int | None = None, bitorder: str = "big"
) -> Any:
    """Return the bits of bytes along an axis: `count` of them, or if it is negative that fewer."""
    if a.dtype != np.uint8:
        raise TypeError(f"unpackbits takes uint8, not {a.dtype}")
    x, axis, shifts = _bit_lines(a, axis, bitorder)
    total = 8 * x.shape[-1]
    if (count := total if count is None else operator.index(count)) < -total:
        raise ValueError(f"count is {count}, and there are only {total} bits")
    bits = ((x[..., None] >> shifts) & 1).reshape(*x.shape[:-1], total)
    return xp.moveaxis(_fitted(bits, count), -1, axis).copy()
