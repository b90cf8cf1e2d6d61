"""NumPy's functions and methods that are written directly, so that their extents may vary.

Each is called with a `Caller` and NumPy's own parameters. A call that does not fit those, or that
returns NotImplemented, is traced by `graphs`, which needs known shapes.
"""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dpx.compiler import ir
from dpx.compiler.loops.linear import Linear
from dpx.compiler.loops.statements import Fixed, converted
from dpx.compiler.ops import TABLE, Op
from dpx.engine.array import DTYPES
from dpx.tensor import usm_ndarray
from dpx.tracing.loops import arrays, graphs, indexing, integers, numbers
from dpx.tracing.loops.compaction import compacted
from dpx.tracing.loops.values import Axis, Kind, Masked, Number, Unsupported, View
from dpx.tracing.loops.writer import Writer, typed


class Caller(NamedTuple):
    """A call's writer, and the type of array that its library makes."""

    w: Writer
    made: type


DIRECT: dict[str, Callable[..., Any]] = {}
MAKERS = frozenset(
    "empty zeros ones full ndarray arange array asarray eye identity linspace".split()
)


def _direct(*names: str) -> Callable[[Any], Any]:
    def register(function: Any) -> Any:
        DIRECT.update(dict.fromkeys(names or [function.__name__.strip("_")], function))
        return function

    return register


def _apply(w: Writer, name: str, *operands: Any) -> Any:
    return arrays.elementwise(w, TABLE[name], operands)


def _dtype(w: Writer, given: Any) -> ir.DType:
    try:
        dtype = np.dtype(given)
    except TypeError:
        raise Unsupported("names a dtype that is not constant") from None
    dtype = arrays.device_dtype(w, dtype) if given in (None, float, complex) else dtype
    if dtype not in DTYPES or dtype != arrays.device_dtype(w, dtype):
        raise Unsupported(f"uses {dtype}, which the device does not have")
    return dtype


def update(w: Writer, to: Any, result: Any) -> None:
    """Store a ufunc's result to its `out`."""
    if isinstance(to, Masked) and isinstance(result, Masked) and to.key == result.key:
        to, result = to.values, result.values
    result = compacted(w, result)
    dtypes = (
        [result.dtype] if isinstance(result, View) else [x.dtype for x in w.number(result).kinds]
    )
    if not isinstance(to, View) or not all(np.can_cast(x, to.dtype, "same_kind") for x in dtypes):
        raise Unsupported("stores a result in an array that cannot take it")
    if getattr(result, "ndim", 0) > to.ndim:
        raise Unsupported("stores a result in an array of fewer axes")
    if not isinstance(result, View):
        term = w.define("t", converted(w.number(result).term, to.dtype))
        result = typed(term, Kind(np.generic, to.dtype))
    arrays.assign(w, to, result)


def ufunc(c: Caller, op: Op, /, *operands: Any, out: Any = None) -> Any:
    """Call a ufunc."""
    if len(operands) == op.arity + 1:
        *operands, out = operands  # type: ignore[assignment]
    if len(operands) != op.arity:
        return NotImplemented
    result = arrays.elementwise(c.w, op, operands)
    if out is not None:
        update(c.w, out := out[0] if type(out) is tuple else out, result)
    return result if out is None else out


def ufunc_outer(c: Caller, op: Op, a: Any, b: Any, /) -> Any:
    """Call a ufunc's method `outer`."""
    a, b = arrays.as_view(c.w, a), arrays.as_view(c.w, b)
    return arrays.elementwise(c.w, op, [a.viewed([*a.axes, *[a.new_axis()] * b.ndim]), b])


@_direct()
def _where(c: Caller, condition: Any, x: Any, y: Any, /) -> Any:
    result = _apply(c.w, "where", condition, x, y)
    return result if isinstance(result, Masked) else arrays.as_view(c.w, result)


@_direct()
def _clip(c: Caller, a: Any, a_min: Any, a_max: Any) -> Any:
    kinds = a.kinds if isinstance(a, View | Number) else ()
    if not kinds or any(x.dtype.kind != "f" for x in kinds) or (a_min is None and a_max is None):
        return NotImplemented
    a = a if a_min is None else _apply(c.w, "maximum", a, a_min)
    return a if a_max is None else _apply(c.w, "minimum", a, a_max)


# New arrays


def _axes(w: Writer, shape: Any) -> list[Axis]:
    extents = [
        integers.as_index(w, x) for x in (shape if type(shape) in (tuple, list) else [shape])
    ]
    w.require(w.test(*extents), ValueError, "negative dimensions are not allowed", True)
    return [Axis(x, x.high) for x in extents]


def _made(w: Writer, kind: Kind, axes: Any, order: Any, value: Any) -> Any:
    if value is None:
        return w.empty(kind, axes, order)
    if not numbers.is_scalar(value):
        return NotImplemented
    term = numbers.as_element(w, value, kind.dtype, False)
    return w.filled(kind, axes, order, lambda _: term)


def _new(value: Any, c: Caller, shape: Any, dtype: Any = None) -> Any:
    return _made(c.w, Kind(c.made, _dtype(c.w, dtype)), _axes(c.w, shape), None, value)


def _like(value: Any, c: Caller, a: Any, dtype: Any = None) -> Any:
    a = arrays.as_view(c.w, a)
    kind = Kind(a.type, a.dtype if dtype is None else _dtype(c.w, dtype))
    return _made(c.w, kind, a.axes, a.order, value)


for _name, _value in (("empty", None), ("ndarray", None), ("zeros", 0), ("ones", 1)):
    DIRECT[_name] = functools.partial(_new, _value)
    DIRECT[f"{_name}_like"] = functools.partial(_like, _value)


@_direct()
def _full(c: Caller, shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    dtype = arrays.as_view(c.w, fill_value).dtype if dtype is None else dtype
    return _new(c.w.number(fill_value), c, shape, dtype)


@_direct()
def _arange(c: Caller, start: Any, stop: Any = None, /) -> Any:
    ends = [c.w.number(x) for x in ((0, start) if stop is None else (start, stop))]
    if any(x.kinds != (c.w.kind(int),) for x in ends):
        return NotImplemented
    first, last = (integers.linear(c.w, x) for x in ends)
    count = integers.extreme(c.w, "maximum", last - first, Linear())
    return c.w.filled(
        Kind(c.made, ir.int64), [Axis(count, count.high)], None, lambda at: at[0] + first
    )


def _converted(copies: bool, c: Caller, a: Any, dtype: Any = None) -> Any:
    x = arrays.as_view(c.w, a)
    dtype = x.dtype if dtype is None else _dtype(c.w, dtype)
    is_risky = x is not a and dtype.kind in "iu" and not np.can_cast(x.dtype, dtype)
    if is_risky or (x.dtype.kind == "c" and dtype.kind != "c") or (x is a and x.type is not c.made):
        return NotImplemented
    if x is not a:
        x = replace(x, kinds=(Kind(c.made, x.dtype),))
    return c.w.copy(x, dtype) if copies or dtype != x.dtype else x


DIRECT["array"], DIRECT["asarray"] = (functools.partial(_converted, x) for x in (True, False))


@_direct()
def _astype(c: Caller, a: View, dtype: Any) -> Any:
    return (
        _converted(True, c._replace(made=a.type), a, dtype) if type(a) is View else NotImplemented
    )


@_direct()
def _copy(c: Caller, a: Any, order: str = "K") -> Any:
    if not isinstance(a, View) or order not in ("K", "C"):
        return NotImplemented
    return c.w.copy(a, order=range(a.ndim) if order == "C" else None)


@_direct()
def _fill(c: Caller, a: View, value: Any, /) -> Any:
    return arrays.assign(c.w, a, value) if numbers.is_scalar(value) else NotImplemented


# Views


@_direct()
def _flip(c: Caller, m: Any, axis: Any = None) -> Any:
    m = arrays.as_view(c.w, m)
    chosen = arrays.axes_of(m, axis)
    key = tuple(slice(None, None, -1 if k in chosen else 1) for k in range(m.ndim))
    return indexing.get_item(c.w, m, key)


@_direct("transpose", "permute_dims")
def _transpose(c: Caller, a: Any, axes: Any = None) -> Any:
    if not isinstance(a, View):
        return NotImplemented
    order = range(a.ndim)[::-1] if axes is None else arrays.axes_of(a, axes)
    return a.viewed([a.axes[k] for k in order]) if len(order) == a.ndim else NotImplemented


def part_of(w: Writer, x: Any, name: str) -> Any:
    """Return `x.real` or `x.imag`."""
    if isinstance(x, View) and x.dtype.kind != "c" and name == "real":
        return x
    if not isinstance(x, View | Masked) and w.number(x).kinds == (w.kind(bool),):
        x = numbers.as_python(w, int, x)
    made = arrays.elementwise(w, TABLE[name], [x], is_operator=not isinstance(x, View))
    if isinstance(x, View) and x.type is np.ndarray:
        made = arrays.as_view(w, made)
    return w.borrowed(made, x) if isinstance(x, View) or getattr(x, "is_array", False) else made


for _name in ("real", "imag"):
    DIRECT[_name] = functools.partial(lambda name, c, val: part_of(c.w, val, name), _name)


# Reductions


def _total(
    name: str, c: Caller, a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False
) -> Any:
    if type(keepdims) is not bool:
        return NotImplemented
    return arrays.reduced(c.w, name, a, axis, dtype and _dtype(c.w, dtype), keepdims)


def _extreme(name: str, c: Caller, a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return _total(name, c, a, axis, keepdims=keepdims)


DIRECT["sum"], DIRECT["prod"] = (functools.partial(_total, x) for x in ("add", "multiply"))
for _name, _row in {
    "min": "minimum",
    "max": "maximum",
    "any": "logical_or",
    "all": "logical_and",
}.items():
    DIRECT[_name] = functools.partial(_extreme, _row)
DIRECT["amin"], DIRECT["amax"] = DIRECT["min"], DIRECT["max"]


def _elements(w: Writer, a: Any) -> View:
    return a.values if isinstance(a, Masked) else arrays.as_view(w, a)


@_direct()
def _mean(c: Caller, a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    w, dtype = c.w, _elements(c.w, a).dtype
    if dtype == ir.float16 or type(keepdims) is not bool:
        return NotImplemented
    a = a if isinstance(a, Masked) else arrays.as_view(w, a)
    total = arrays.reduced(
        w, "add", a, axis, dtype if dtype.kind in "fc" else _dtype(w, None), keepdims
    )
    return _apply(w, "divide", total, arrays.count_of(w, a, axis))


@_direct()
def _var(c: Caller, a: Any, /) -> Any:
    if _elements(c.w, a).dtype.char in "eFD":
        return NotImplemented
    return _mean(c, _apply(c.w, "square", _apply(c.w, "subtract", a, _mean(c, a))))


@_direct()
def _std(c: Caller, a: Any, /) -> Any:
    return found if (found := _var(c, a)) is NotImplemented else _apply(c.w, "sqrt", found)


@_direct("linalg.norm")
def _norm(c: Caller, x: Any, /) -> Any:
    if _elements(c.w, x).dtype.char not in "fd":
        return NotImplemented
    return _apply(c.w, "sqrt", _total("add", c, _apply(c.w, "square", x)))


def _position(name: str, c: Caller, a: Any, /) -> Any:
    """The first of the best elements, or the first NaN."""
    if not isinstance(a, View) or a.ndim != 1 or a.dtype.kind == "c":
        return NotImplemented
    w = c.w
    is_best = _apply(w, "equal", a, arrays.reduced(w, name, a, None))
    places = w.filled(Kind(a.type, ir.int64), a.axes, None, lambda at: at[0])
    chosen = _apply(
        w, "where", _apply(w, "logical_or", is_best, _apply(w, "isnan", a)), places, a.bounds[0]
    )
    found = w.number(arrays.reduced(w, "minimum", chosen, None))
    return typed(w.define("place", found.term, 0, max(a.bounds[0] - 1, 0)), found.kinds[0])


DIRECT["argmin"], DIRECT["argmax"] = (
    functools.partial(_position, x) for x in ("minimum", "maximum")
)


# Products


@_direct()
def _matmul(c: Caller, a: Any, b: Any, /) -> Any:
    if isinstance(a, Masked) and isinstance(b, Masked):
        terms = _apply(c.w, "multiply", a, b)
        return arrays.reduced(c.w, "add", terms, None, terms.values.dtype)
    a, b = arrays.as_view(c.w, a), arrays.as_view(c.w, b)
    return NotImplemented if graphs.is_large_product(a, b) else arrays.product(c.w, a, b)


@_direct()
def _dot(c: Caller, a: Any, b: Any, /) -> Any:
    is_alike = all(0 < _elements(c.w, x).ndim < 3 for x in (a, b))
    return _matmul(c, a, b) if is_alike else NotImplemented


@_direct()
def _outer(c: Caller, a: Any, b: Any) -> Any:
    if not all(isinstance(x, View) and x.ndim == 1 for x in (a, b)):
        return NotImplemented
    return ufunc_outer(c, TABLE["multiply"], a, b)


def scalar_of(w: Writer, to: type, value: Any) -> Any:
    """Return `np.float32(value)` or the like."""
    dtype = _dtype(w, to)
    if not numbers.is_scalar(value):
        return _converted(False, Caller(w, np.ndarray), value, dtype)
    term = numbers.as_element(w, value, dtype, False)
    return typed(term if isinstance(term, Fixed) else w.define("t", term), Kind(np.generic, dtype))


def update_number(w: Writer, x: Number, result: Any) -> Number:
    """Return a dpx array with no axes as an operator changes it in place."""
    (kind,) = x.kinds
    if isinstance(result, View) or not np.can_cast(
        w.number(result).term.dtype, kind.dtype, "same_kind"
    ):
        raise Unsupported("stores a result in an array that cannot take it")
    made = w.number(result)
    if made.term.dtype != kind.dtype:
        made = typed(w.define("t", converted(made.term, kind.dtype)), kind)
    return replace(made, kinds=(Kind(usm_ndarray, kind.dtype),))
