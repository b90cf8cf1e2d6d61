"""Array operations whose extents may vary: elementwise ones, reductions and products."""

import itertools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from dpx.compiler import ir
from dpx.compiler.loops.linear import Linear
from dpx.compiler.loops.statements import Computed, Fill, Fixed, Folded, Put, converted
from dpx.compiler.ops import TABLE, Op, numpy_rows
from dpx.compiler.ops.row import without_fp64
from dpx.compiler.ops.scalars import NEGATIVE_POWER
from dpx.compiler.reductions import REDUCTIONS
from dpx.compiler.strides import axis_order
from dpx.tensor import usm_ndarray
from dpx.tracing.loops import integers, numbers
from dpx.tracing.loops.cases import by_cases
from dpx.tracing.loops.compaction import compacted
from dpx.tracing.loops.forms import constant_of
from dpx.tracing.loops.values import Axis, Kind, Masked, Number, Unsupported, View, described
from dpx.tracing.loops.writer import Writer, indices_over, row, typed

_LONG_SUM = 2**16  # more float32 terms than this, added one by one, would lose several digits
Elements = Callable[[Sequence[Linear]], Computed]


def as_view(w: Writer, x: Any) -> View:
    """Return an array, or a number or a sequence of them as `np.array` would."""
    if isinstance(x, View):
        return x
    if isinstance(x, Masked):
        made: View = w.borrowed(compacted(w, x), x.values)
        return made
    if isinstance(x, tuple | list) and x:
        rows = [as_view(w, item) for item in x]
        if len({(own.shape, own.type) for own in rows}) > 1:
            raise Unsupported("makes an array of items that are not alike")
        kind = Kind(rows[0].type, np.result_type(*(own.dtype for own in rows)))
        made = w.empty(
            kind._replace(dtype=device_dtype(w, kind.dtype)), [Axis.fixed(len(x)), *rows[0].axes]
        )
        for position, own in enumerate(rows):
            first = made.place([Linear(position), *[Linear()] * own.ndim])
            assign(w, made.viewed(made.axes[1:], first), own)
        return made
    number = w.number(x)
    if not all(own.has_value for own in number.kinds):
        raise Unsupported("makes an array of what may be None")
    if len({own[:2] if own.type is usm_ndarray else own.dtype for own in number.kinds}) > 1:
        raise Unsupported("makes an array of a number whose type varies")
    kind = Kind(array_type([number]), number.kinds[0].dtype)
    return w.filled(kind, (), (), lambda _: number.term)


def device_dtype(w: Writer, dtype: ir.DType) -> ir.DType:
    """Return the dtype that the device computes in where NumPy would choose one."""
    return dtype if w.target.fp64 else without_fp64(dtype)


def array_type(operands: Sequence[Any]) -> type:
    """Return the type of an array that is computed from some operands."""
    found = {any(k.type is usm_ndarray for k in getattr(x, "kinds", ())) for x in operands}
    return usm_ndarray if True in found else np.ndarray


def _same_extent(w: Writer, a: Axis, b: Axis) -> Axis:
    """If the extents differ after all, Python broadcasts one or raises."""
    gap = a.extent - b.extent
    if (is_same := w.test(gap, -gap)) is False:
        raise Unsupported("combines arrays whose shapes do not match")
    w.require(is_same, None, "the shapes of two arrays differ", True)
    return min(a, b, key=lambda x: (len(x.extent.terms), x.bound))


def common_axes(w: Writer, *shapes: Sequence[Axis]) -> list[Axis]:
    """Return the axes that some shapes broadcast to."""
    result = []
    for group in itertools.zip_longest(*map(reversed, shapes)):
        first, *others = [x for x in group if x and x.extent != 1] or [Axis.fixed(1)]
        for other in others:
            first = _same_extent(w, first, other)
        result.append(first)
    return result[::-1]


def _order(axes: Sequence[Axis], arrays: Sequence[View]) -> list[int]:
    """Return NumPy's order "K" for a result."""
    walks = (
        (0,) * (len(axes) - x.ndim)
        + tuple(s * (n > 1) for s, n in zip(x.strides, x.bounds, strict=True))
        for x in arrays
    )
    return axis_order(tuple(x.bound for x in axes), *walks)


def contents(w: Writer, x: View | Number) -> Hashable:
    """Return what is equal only for values that have equal elements."""
    if isinstance(x, Number):
        constant = constant_of(x.term)
        return x.kinds, x.term if constant is None else repr(constant)
    return w.recipes.get(x.area) or (x.area, w.version(x.root)), x.start, x.axes


def elementwise(w: Writer, op: Op, values: Sequence[Any], is_operator: bool = False) -> Any:
    """Return an operator or a ufunc of arrays and numbers."""
    if is_operator and op.name == "pow" and _is_array_of_bools(values[0]):
        if type(values[1]) is int and values[1] == 2:
            return elementwise(w, TABLE["square"], values[:1])
    if array_type([getattr(x, "values", x) for x in values]) is np.ndarray:
        op = _for_numpy(w, op, values, is_operator)
    if all(map(numbers.is_scalar, values)):
        return numbers.arithmetic(w, op, values, is_operator)
    if masked := [x for x in values if isinstance(x, Masked)]:
        others = (x for x in values if not isinstance(x, Masked))
        if len({x.key for x in masked}) > 1 or not all(map(numbers.is_scalar, others)):
            return elementwise(w, op, [compacted(w, x) for x in values], is_operator)
        result = elementwise(w, op, [getattr(x, "values", x) for x in values], is_operator)
        if op.name == "pow" and result.dtype.kind == "i" and not numbers.is_scalar(values[1]):
            raise Unsupported("raises masked integers to powers")
        return Masked(result, masked[0].mask, masked[0].key)
    operands = [
        as_view(w, x) if isinstance(x, View | tuple | list) else w.number(x) for x in values
    ]
    operands = [w.number(x) if numbers.is_scalar(x) else x for x in operands]
    cases = list(itertools.product(*(x.kinds for x in operands)))
    if not all(own.has_value for case in cases for own in case):
        return by_cases(w, lambda *given: elementwise(w, op, given, is_operator), *operands)
    signatures = {numbers.signature_for(w, op, case) for case in cases}
    if len(signatures) > 1:
        return by_cases(w, lambda *given: elementwise(w, op, given, is_operator), *operands)

    ((inputs, output),), arrays = signatures, [x for x in operands if isinstance(x, View)]
    axes = common_axes(w, *(x.axes for x in arrays))
    # Where the result overwrites a broadcast operand, a copy of that is all that has to be kept.
    size = math.prod(axis.bound for axis in axes)
    small = [x for x in arrays if x.root in w.operands and 16 * math.prod(x.bounds) <= size]
    pairs = zip((w.copy(x) if x in small else x for x in operands), inputs, strict=True)
    sources = [_elements(w, x, dtype) for x, dtype in pairs]
    if op.name == "pow" and output.kind == "i" and getattr(operands[1], "low", -1) < 0:
        indices, ranges = indices_over(axes, range(len(axes)))
        is_natural = row("greater_equal", sources[1](indices), Fixed(0, output))
        all_are = Folded(REDUCTIONS["logical_and"], ranges, (is_natural,))
        w.require(all_are, ValueError, NEGATIVE_POWER)
    made = w.filled(
        Kind(array_type(operands), output),
        axes,
        _order(axes, arrays),
        lambda at: numbers.formula(op, [source(at) for source in sources], output),
    )
    w.recipes[made.area] = _Recipe(w, op, operands)
    return made


def _for_numpy(w: Writer, op: Op, values: Sequence[Any], is_operator: bool) -> Op:
    """Return the row that has NumPy's values, which for a quotient are Python's too."""
    if op is TABLE["floor_divide"]:
        return numpy_rows.FLOOR_DIVIDE
    if op is not TABLE["pow"] or not numbers.is_scalar(values[1]):
        return op
    exponent = w.number(values[1]).term
    may_be_a_half = exponent.dtype.kind == "f" and constant_of(exponent) in (None, 0.5)
    is_ufunc = not is_operator or isinstance(values[0], View)
    return numpy_rows.POWER_BY_A_NUMBER if is_ufunc and may_be_a_half else op


def _is_array_of_bools(x: Any) -> bool:
    kinds = getattr(x, "kinds", ())
    are_arrays = all(own.type in (np.ndarray, usm_ndarray) for own in kinds)
    return are_arrays and {own.dtype for own in kinds} == {ir.bool_}


class _Recipe:
    """How a temporary was computed. It is slow to compare, which only masks need."""

    def __init__(self, w: Writer, op: Op, operands: Sequence[View | Number]) -> None:
        self.parts = op, *(contents(w, x) for x in operands)
        self.hash = hash(self.parts)

    def __hash__(self) -> int:
        return self.hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Recipe) and self.hash == other.hash and self.parts == other.parts


def _elements(w: Writer, x: View | Number, dtype: ir.DType) -> Elements:
    if isinstance(x, Number):
        term, _ = numbers.operand_term(w, x, dtype)
        return lambda _: term
    w.note_read(x)
    return lambda indices: converted(x.at(indices), dtype)


def stored_elements(w: Writer, value: Any, to: View, axes: Sequence[Axis]) -> Elements:
    """Return what assigning a value to some axes of an array stores, read before any is stored."""
    if numbers.is_scalar(value) and not (isinstance(value, View) and value.type is np.ndarray):
        term = numbers.as_element(
            w, value, to.dtype, to.dtype.kind == "i" and to.type is np.ndarray
        )
        return lambda _: term
    if not isinstance(value := compacted(w, value), View | tuple | list):
        raise Unsupported(f"stores {described(value)} in an array")
    source = as_view(w, value)
    if source.dtype.kind == "c" and to.dtype.kind not in "bc":
        raise Unsupported("stores complex numbers in a real array")
    if source is not value and to.dtype.kind in "iu" and not np.can_cast(source.dtype, to.dtype):
        raise Unsupported("stores a sequence whose items may not fit")
    while source.ndim > len(axes) > 0 and source.axes[0].extent == 1:
        source = source.viewed(source.axes[1:])
    pairs = zip(reversed(source.axes), reversed(axes), strict=False)
    if source.ndim > len(axes) or any(own.extent != 1 == other.extent for own, other in pairs):
        raise Unsupported("stores an array where it does not fit")
    common_axes(w, source.axes, axes)
    copy = w.copy(source)
    return lambda indices: converted(copy.at(indices), to.dtype)


def assign(w: Writer, to: View, value: Any, mask: View | None = None) -> None:
    """Do `to[...] = value`; with a mask, only where that holds."""
    source = stored_elements(w, value, to, to.axes)
    w.note_write(to)
    indices, ranges = indices_over(to.axes, to.order)
    if ranges or mask is not None:
        chosen = None if mask is None else mask.at(indices)
        w.emit(Fill(to.at(indices), source(indices), ranges, chosen))
    else:
        w.emit(Put(to.at(indices), source(indices)))


def as_result(w: Writer, x: View) -> Any:
    """Return a new array; one with no axes as NumPy's scalar, or as dpx's array."""
    return x if x.ndim else w.number(x)


def _folded(
    w: Writer, name: str, kind: Kind, axes: Sequence[Axis], order: Any, along: Any, term: Elements
) -> Any:
    """Reduce a term over the axes `along`. Their indices follow those of `axes` in its argument."""
    dtype = kind.dtype
    if dtype == ir.float16:
        dtype = ir.float32
    elif name == "add" and dtype.char in "fF" and math.prod(x.bound for x in along) > _LONG_SUM:
        dtype = device_dtype(w, np.promote_types(dtype, ir.float64))

    def element(outer: Sequence[Linear]) -> Computed:
        inner, ranges = indices_over(along, range(len(along)))
        return Folded(REDUCTIONS[name], ranges, (converted(term([*outer, *inner]), dtype),))

    if axes:
        return w.filled(kind, axes, order, element)
    scalar = Kind(np.generic, kind.dtype) if kind.type is np.ndarray else kind
    return typed(w.define("total", converted(element([]), kind.dtype)), scalar)


def reduced(
    w: Writer, name: str, x: Any, axis: Any, dtype: Any = None, keepdims: Any = False
) -> Any:
    """Return `ufunc.reduce` for the ufunc of a name, in NumPy's dtype unless one is given."""
    mask = None
    if isinstance(x, Masked):
        if axis not in (None, 0, -1) or keepdims:
            raise Unsupported("reduces a masked array along an axis")
        x, mask, axis = x.values, x.mask, None
    x = as_view(w, x)
    w.note_read(x)
    chosen = axes_of(x, axis)
    dtype = dtype or device_dtype(w, getattr(np, name).reduce(np.zeros(1, x.dtype)).dtype)
    kept = [k for k in range(x.ndim) if k not in chosen]
    along = [k for k in x.order if k in chosen]
    if name in ("minimum", "maximum"):
        is_some = w.test(*(x.axes[k].extent - 1 for k in along))
        if mask is not None:
            is_some = numbers.truth(w, reduced(w, "logical_or", mask, None))
        w.require(is_some, ValueError, f"zero-size array to reduction operation {name}")
    neutral = Fixed(REDUCTIONS[name].neutral([dtype])[0], dtype)

    def term(indices: Sequence[Linear]) -> Computed:
        at = [indices[(kept + along).index(k)] for k in range(x.ndim)]
        value = converted(x.at(at), dtype)
        return value if mask is None else row("where", mask.at(at), value, neutral, dtype=dtype)

    order = [kept.index(k) for k in x.order if k in kept]
    shapes = ([x.axes[k] for k in part] for part in (kept, along))
    result = _folded(w, name, Kind(x.type, dtype), next(shapes), order, next(shapes), term)
    if not keepdims or not x.ndim:
        return result
    result = as_view(w, result)
    own = iter(result.axes)
    return result.viewed([next(own) if k in kept else result.new_axis() for k in range(x.ndim)])


def axes_of(x: View, axis: Any) -> tuple[int, ...]:
    """Return the axes that an argument names."""
    try:
        return tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)
    except (TypeError, ValueError):
        raise Unsupported("names an axis that is not constant, or does not exist") from None


def count_of(w: Writer, x: Any, axis: Any = None) -> Any:
    """Return the number of elements along some axes, as a Python int."""
    if isinstance(x, Masked):
        total = w.number(reduced(w, "add", x.mask, None, ir.int64))
        return integers.as_int(w, w.define("count", total.term, 0, math.prod(x.mask.bounds)))
    count: Any = 1
    for k in axes_of(x, axis):
        count = integers.python_int(w, "multiply", integers.as_index(w, count), x.axes[k].extent)
    return count


def product(w: Writer, a: View, b: View) -> Any:
    """Return `a @ b` as a reduction."""
    if not (a.ndim and b.ndim):
        raise Unsupported("multiplies matrices of which one has no axes")
    w.note_read(a)
    w.note_read(b)
    dtype = device_dtype(w, np.result_type(a.dtype, b.dtype))
    wide = ir.total_type(dtype)
    rows, columns = a.axes[-2:-1], b.axes[-1:] * (b.ndim > 1)
    depth = _same_extent(w, a.axes[-1], b.axes[-1 - len(columns)])
    stack = common_axes(w, a.axes[:-2], b.axes[:-2])

    def term(indices: Sequence[Linear]) -> Computed:
        outer, (*own, k) = indices[: len(stack)], indices[len(stack) :]
        pair = a.at([*outer, *own[: len(rows)], k]), b.at([*outer, k, *own[len(rows) :]])
        return row("multiply", *(converted(x, wide) for x in pair), dtype=wide)

    kind = Kind(array_type([a, b]), dtype)
    return _folded(w, "add", kind, [*stack, *rows, *columns], None, [depth], term)
