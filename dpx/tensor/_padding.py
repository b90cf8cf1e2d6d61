"""Extending an array at both ends of each axis."""

from typing import Any

import numpy as np

import dpx.tensor as xp
from dpx.engine.dispatch import traced
from dpx.tensor._axes import normalize_axis
from dpx.tensor._conversion import ARRAYS, as_array, static_value
from dpx.tensor._operands import one_of

__all__ = ["pad"]

_STATISTICS = {"maximum": xp.max, "minimum": xp.min, "mean": xp.mean, "median": xp.median}
# The keyword that each mode takes, and its default.
_OPTIONS: dict[str, tuple[str | None, Any]] = {
    "constant": ("constant_values", 0),
    "linear_ramp": ("end_values", 0),
    **dict.fromkeys(_STATISTICS, ("stat_length", None)),
    **dict.fromkeys(["reflect", "symmetric"], ("reflect_type", "even")),
    **dict.fromkeys(["edge", "wrap", "empty"], (None, None)),
}


def _continued(line: Any, start: int, stop: int, mode: str, odd: bool) -> None:
    """Repeat or mirror what lies from `start` to `stop`, which doubles it, to the line's end."""
    while stop < len(line):
        known = line[start:stop]
        source = known if mode == "wrap" else known[::-1][int(mode == "reflect") :]
        source = source[: len(line) - stop]
        line[stop : stop + len(source)] = 2 * known[-1] - source if odd else source
        stop += len(source)


def _extend(line: Any, start: int, stop: int, mode: str, option: Any) -> None:
    """Fill axis 0 from `stop` on, from the elements between `start` and `stop`."""
    known, rest = line[start:stop], line[stop:]
    if mode == "constant":
        rest[...] = option
    elif mode in _STATISTICS:
        known = known if option is None else known[max(len(known) - option, 0) :]
        if not len(known) and mode in ("maximum", "minimum"):
            raise ValueError("stat_length of 0 yields no value for padding")
        value = _STATISTICS[mode](known, 0)
        rest[...] = xp.round(value) if line.dtype.kind in "iu" else value
    elif mode == "linear_ramp":
        rest[::-1] = xp.linspace(option, known[-1], len(rest), False, dtype=line.dtype)
    elif mode == "edge" or len(known) == 1:
        rest[...] = known[-1]
    else:
        _continued(line, start, stop, mode, odd=option == "odd")


@traced("x", sequences=["values"])
def _pad(x: Any, widths: list[list[int]], mode: str, options: list[Any], values: list[Any]) -> Any:
    """An option or value goes with each end of each axis."""
    result = xp.empty([n + sum(w) for n, w in zip(x.shape, widths, strict=True)], x.dtype)
    inside = tuple(slice(w[0], w[0] + n) for n, w in zip(x.shape, widths, strict=True))
    result[inside] = x
    for axis, (before, after) in enumerate(widths if mode != "empty" else []):
        if (before or after) and not x.shape[axis] and mode != "constant":
            raise ValueError(f"axis {axis} is empty, so only 'constant' and 'empty' can pad it")
        line = xp.moveaxis(result[(..., *inside[axis + 1 :])], axis, 0)
        first, last = (values or options)[2 * axis : 2 * axis + 2]
        if after:
            _extend(line, before, before + x.shape[axis], mode, last)
        if before:
            _extend(line[::-1], after, after + x.shape[axis], mode, first)
    return result


def _counts(name: str, value: Any, ndim: int) -> Any:
    counts = np.asarray(static_value(value))
    if counts.dtype.kind not in "iu":
        raise TypeError(f"{name} must hold integers, not {value!r}")
    if (counts < 0).any():
        raise ValueError(f"{name} must not be negative, and is {value!r}")
    return np.broadcast_to(counts, (ndim, 2))


def pad(array: Any, pad_width: Any, mode: Any = "constant", **kwargs: Any) -> Any:
    """Return a copy that is extended at both ends of each axis.

    Parameters
    ----------
    pad_width, constant_values, end_values, stat_length
        One number, one (before, after) pair, or a pair for each axis. The widths may also be a
        dict by axis.
    mode
        "constant", "edge", "wrap" or "empty"; "reflect" or "symmetric", with `reflect_type`
        "even" or "odd"; "linear_ramp" to `end_values`; the "maximum", "minimum", "mean" or
        "median" of `stat_length` elements; or `function(line, widths, axis, kwargs)`.
    """
    x = as_array(array)
    if isinstance(pad_width, dict):
        given = {normalize_axis(k, x.ndim): np.broadcast_to(w, 2) for k, w in pad_width.items()}
        pad_width = [given.get(axis, (0, 0)) for axis in range(x.ndim)]
    widths = _counts("pad_width", pad_width, x.ndim).tolist()
    if callable(mode):
        result = pad(x, widths)
        for axis, width in enumerate(widths):
            lines = xp.moveaxis(result, axis, -1)
            for index in np.ndindex(lines.shape[:-1]):
                mode(lines[index], tuple(width), axis, kwargs)
        return result
    one_of("mode", mode, _OPTIONS)
    keyword, default = _OPTIONS[mode]
    if unknown := kwargs.keys() - {keyword}:
        raise ValueError(f"unsupported keyword arguments for mode {mode!r}: {unknown}")
    option = kwargs.get(keyword or "", default)
    if keyword in ("constant_values", "end_values"):
        if isinstance(option, list | tuple | np.ndarray):
            option = np.asarray(static_value(option), x.dtype if mode == "constant" else None)
        elif not isinstance(option, ARRAYS) or not option.ndim:
            return _pad(x, widths, mode, [], [option] * (2 * x.ndim))
        return _pad(x, widths, mode, [], list(np.broadcast_to(option, (x.ndim, 2)).flat))
    if keyword == "stat_length" and option is not None:
        return _pad(x, widths, mode, _counts(keyword, option, x.ndim).ravel().tolist(), [])
    if keyword == "reflect_type":
        one_of(keyword, option, ("even", "odd"))
    return _pad(x, widths, mode, [option] * (2 * x.ndim), [])
