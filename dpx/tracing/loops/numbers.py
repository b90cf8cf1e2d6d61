"""Arithmetic on numbers, by Python's rules or by NumPy's as their types decide."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dpx.compiler import ir
from dpx.compiler.loops.dependence import larger, smaller
from dpx.compiler.loops.linear import Linear, Symbol, limits
from dpx.compiler.loops.statements import Applied, Computed, Fixed, converted
from dpx.compiler.ops import TABLE, Op, Signature, operand_type, resolve
from dpx.compiler.ops.scalars import NEGATIVE_POWER, constant_power
from dpx.tensor import usm_ndarray
from dpx.tracing.loops import integers
from dpx.tracing.loops.cases import by_cases, choose
from dpx.tracing.loops.forms import cast, constant_of
from dpx.tracing.loops.values import (
    PYTHON_NUMBERS,
    Kind,
    Number,
    Unsupported,
    View,
    is_constant_number,
    is_host_number,
)
from dpx.tracing.loops.writer import Writer, row, typed

COMPARISONS = frozenset("less less_equal greater greater_equal equal not_equal".split())
_NEVER_RAISE = COMPARISONS | {"add", "subtract", "multiply", "negative", "positive"}
_ON_BITS = ("bitwise_and", "bitwise_or", "bitwise_xor")


class Typing(NamedTuple):
    """The dtypes that an operation is computed in, and the type of its result."""

    signature: Signature
    type: type


def signature_for(w: Writer, op: Op, kinds: Sequence[Kind]) -> Signature:
    """Return the dtypes that NumPy would use. A Python int is compared as it is."""
    types = [operand_type(x.type) if x.is_python else x.dtype for x in kinds]
    if op.name in COMPARISONS and all(x.dtype.kind in "biu" for x in kinds):
        types = [x.dtype for x in kinds]
    try:
        return resolve(op, types, w.target.fp64)
    except TypeError as error:
        raise Unsupported(f"meets an error: {error}") from None


def _typing(w: Writer, op: Op, kinds: Sequence[Kind], is_operator: bool) -> Typing | None:
    if not all(x.has_value for x in kinds):
        return None
    if kinds[0].type is complex and kinds[-1] == w.kind(np.float64) and is_operator:
        kinds = [kinds[0], w.kind(float)]  # a float64 is a float, which a complex accepts
    if not (is_operator and all(x.is_python for x in kinds)):
        is_dpx = any(x.type is usm_ndarray for x in kinds)
        return Typing(signature_for(w, op, kinds), usm_ndarray if is_dpx else np.generic)
    widest = max((x.type for x in kinds), key=PYTHON_NUMBERS.index)
    if widest is complex and op.name in COMPARISONS - {"equal", "not_equal"}:
        raise Unsupported("orders complex numbers")
    common = Kind(
        np.generic, w.kind(int if widest is bool and op.name not in _ON_BITS else widest)[1]
    )
    found = signature_for(w, op, [common] * len(kinds))
    return Typing(found, {"b": bool, "i": int, "f": float, "c": complex}[found.output.kind])


def operand_term(w: Writer, x: Number, dtype: ir.DType) -> tuple[Computed, integers.Range]:
    """Return a number in the dtype that an operation takes it in, and its range there."""
    bounds = limits(dtype)
    if dtype.kind in "iu" and x.term.dtype.kind in "biu":
        bounds = integers.require_fit(w, x, dtype)
    return cast(x.term, dtype), bounds


def formula(op: Op, terms: Sequence[Computed], dtype: ir.DType) -> Applied:
    """Return an operation of terms that have the dtypes which it takes."""
    if op in (TABLE["pow"], TABLE["float_power"]):
        if (quicker := constant_power(dtype, constant_of(terms[1]))) is not None:
            return Applied(quicker, dtype, (terms[0],))
    return Applied(op, dtype, tuple(terms))


def arithmetic(w: Writer, op: Op, values: Sequence[Any], is_operator: bool) -> Any:
    """Return an operator or a ufunc of numbers."""
    operands = list(map(w.number, values))
    cases = list(itertools.product(*(x.kinds for x in operands)))
    typings = [_typing(w, op, case, is_operator) for case in cases]
    if len(cases) == 1 and typings[0] is not None:
        return _computed(w, op, operands, typings[0])
    if not _is_one_computation(op, operands, typings):
        return by_cases(w, lambda *given: arithmetic(w, op, given, is_operator), *operands)
    signature = typings[0].signature  # type: ignore[union-attr]
    result = w.number(_computed(w, op, operands, Typing(signature, np.generic)))
    kinds = [Kind(x.type, signature.output) for x in typings if x]
    result.kinds, result.tag = tuple(dict.fromkeys(kinds)), Linear(w.code(kinds[0]))
    for case, kind in zip(cases, kinds, strict=True):
        if kind != kinds[0]:
            gaps = [w.tag(x) - w.code(own) for x, own in zip(operands, case, strict=True)]
            if isinstance(test := w.test(*gaps, *(-gap for gap in gaps)), Symbol):
                chosen = row("where", test, Linear(w.code(kind)), result.tag, dtype=ir.int64)
                result.tag = Linear.of(w.define("tag", chosen, 0, 2**20))
    return result


def _is_one_computation(op: Op, operands: list[Number], typings: list[Typing | None]) -> bool:
    """Tell whether an operation does the same whichever kinds its operands have."""
    if None in typings or len({x.signature for x in typings if x}) > 1:
        return False
    inputs = typings[0].signature.inputs  # type: ignore[union-attr]
    if any(x.type in PYTHON_NUMBERS for x in typings if x):
        return op.name in (_NEVER_RAISE if inputs[0].kind == "f" else COMPARISONS)
    return all(
        dtype.kind in "fc" or integers.fits((x.low, x.high), dtype)
        for x, dtype in zip(operands, inputs, strict=True)
    )


def _computed(w: Writer, op: Op, operands: list[Number], typing: Typing) -> Any:
    (inputs, output), name = typing.signature, op.name
    kind = Kind(typing.type, output)
    if name in COMPARISONS and all(x.term.dtype.kind in "biu" and x.high < 2**63 for x in operands):
        holds = integers.compared(w, name, *(integers.linear(w, x) for x in operands))
        if holds is not None:
            return holds if holds.__class__ is typing.type else as_bool(holds, kind)
    if typing.type is int:
        return integers.python_int(w, name, *(integers.linear(w, x) for x in operands))
    pairs = (operand_term(w, x, dtype) for x, dtype in zip(operands, inputs, strict=True))
    terms, ranges = zip(*pairs, strict=True)
    if name == "pow" and output.kind == "i" and ranges[1][0] < 0:
        w.require(row("greater_equal", terms[1], Fixed(0, output)), ValueError, NEGATIVE_POWER)
    is_whole = output.kind in "iu" and all(x.kind in "iu" for x in inputs)
    bounds = integers.range_of(name, output, *ranges) if is_whole else ()
    result = w.define("t", formula(op, terms, output), *bounds)
    if typing.type in (float, complex) and name not in _NEVER_RAISE:
        _python_errors(w, name, terms, result)
    return typed(result, kind)


def _python_errors(w: Writer, name: str, terms: Sequence[Computed], result: Symbol) -> None:
    """Raise where Python's floats do, and NumPy's give an infinity or a NaN."""
    first, last = terms[0], terms[-1]
    if name in ("divide", "floor_divide", "remainder"):
        divisor = constant_of(last)
        is_usable = (
            row("not_equal", last, Fixed(0, last.dtype)) if divisor is None else divisor != 0
        )
        w.require(is_usable, ZeroDivisionError, "division by zero")
    elif name == "pow" and first.dtype.kind == "c":
        w.require(row("isfinite", result), None, "a complex power is not finite")
    elif name == "pow":
        exponent = constant_of(last)
        if exponent is None or exponent < 0:
            is_usable = row("logical_or", _is("not_equal", first), _is("greater_equal", last))
            is_usable = row("logical_or", is_usable, row("logical_not", row("isfinite", last)))
            w.require(is_usable, ZeroDivisionError, "zero cannot be raised to a negative power")
        if exponent is None or not float(exponent).is_integer():
            require_unless(w, "isnan", result, terms, None, "a power is complex")
        if exponent is None or not 0 <= exponent <= 1:
            require_unless(w, "isinf", result, terms, OverflowError, "result out of range")
    elif name == "abs" and first.dtype.kind == "c":
        require_unless(w, "isinf", result, terms, OverflowError, "absolute value too large")


def _is(comparison: str, x: Computed) -> Applied:
    return row(comparison, x, Fixed(0, x.dtype))


def require_unless(
    w: Writer, fault: str, result: Symbol, terms: Sequence[Computed], error: Any, message: str
) -> None:
    """Raise if a result "isnan" or "isinf", and no operand explains that."""
    excuses = [row("isnan", x) if fault == "isnan" else _not(row("isfinite", x)) for x in terms]
    either = functools.partial(row, "logical_or")
    w.require(functools.reduce(either, excuses, _not(row(fault, result))), error, message)


def _not(x: Computed) -> Applied:
    return row("logical_not", x)


def as_bool(condition: Symbol | bool, kind: Kind) -> Number:
    """Return a condition as a number."""
    if isinstance(condition, bool):
        return Number(Fixed(condition, ir.bool_), (kind,), condition, condition)
    return typed(condition, kind)


def truth(w: Writer, value: Any) -> Symbol | bool:
    """Return `bool(value)` for a scalar, or for an array of one element."""
    if isinstance(value, View) and value.ndim:
        if value.bounds != (1,) * value.ndim or not all(value.shape):
            raise Unsupported("tests the truth of an array")
        value = value.viewed(())
    x = w.number(value)
    if (constant := constant_of(x.term)) is not None:
        return bool(constant)
    if x.term.dtype.kind in "iu" and x.high < 2**63:
        found = integers.compared(w, "not_equal", integers.linear(w, x), Linear())
    else:
        found = x.term if isinstance(x.term, Symbol) and x.term.dtype == ir.bool_ else None
    found = w.define("holds", converted(x.term, ir.bool_)) if found is None else found
    nothing = w.kind(type(None))
    return found if nothing not in x.kinds else both(w, w.negation(w.is_of(x, nothing)), found)


def both(w: Writer, a: Symbol | bool, b: Symbol | bool) -> Symbol | bool:
    """Return whether two conditions hold."""
    if isinstance(a, bool) or isinstance(b, bool):
        return a is not False and b is not False and (b if a is True else a)
    result = w.define("holds", row("logical_and", a, b))
    result.if_true = (*a.if_true, *b.if_true)
    return result


def picked(w: Writer, op: Op, best: Any, other: Any) -> Any:
    """Return `other if op(other, best) else best`, as Python's `max` and `min` do."""
    a, b, is_max = w.number(best), w.number(other), op.name == "greater"
    kind = a.kinds[0]
    if a.kinds != b.kinds or len(a.kinds) > 1 or kind.dtype.kind not in "iuf":
        wins = truth(w, arithmetic(w, op, [b, a], True))
        return choose(w, wins, lambda: other, lambda: best)
    name = "maximum" if is_max else "minimum"
    if kind.type is int:
        ends = (integers.linear(w, x) for x in (a, b))
        return integers.as_int(w, integers.extreme(w, name, *ends))
    if kind.dtype.kind == "f":
        result = w.define("t", Applied(larger if is_max else smaller, kind.dtype, (a.term, b.term)))
    else:
        bounds = integers.range_of(name, kind.dtype, (a.low, a.high), (b.low, b.high))
        result = w.define("t", row(name, a.term, b.term, dtype=kind.dtype), *bounds)
    made = typed(result, kind)
    return w.borrowed(made, best, other) if made.is_array else made


def as_python(w: Writer, to: type, value: Any) -> Any:
    """Return `int(value)`, `float(value)` or `complex(value)`."""
    x, kind = w.number(value), w.kind(to)
    if not all(own.has_value and (to is complex or own.dtype.kind != "c") for own in x.kinds):
        if len(x.kinds) == 1:
            raise Unsupported(f"converts a complex number or None to {to.__name__}")
        return by_cases(w, functools.partial(as_python, w, to), x)
    if to is not int:
        return typed(w.define("t", cast(x.term, kind.dtype)), kind)
    if x.term.dtype.kind == "f":
        wide = converted(x.term, w.kind(float).dtype)
        w.require(_not(row("isinf", wide)), OverflowError, "cannot convert infinity to integer")
        integers.require_whole(w, wide, ir.int64, None)
        return integers.as_int(w, w.define("whole", converted(wide, ir.int64)))
    if x.high >= 2**63:
        w.require(row("less", x.term, Fixed(2**63, ir.uint64)), None, "an int outgrows 63 bits")
    return integers.as_int(w, integers.linear(w, x))


def make_complex(w: Writer, real: Number, imag: Number) -> Number:
    """Return `complex(real, imag)` of two floats."""
    kind = w.kind(complex)
    return typed(w.define("z", Applied(ir.make_complex, kind.dtype, (real.term, imag.term))), kind)


def math_power(w: Writer, x: Number, y: Number) -> Number:
    """Return `math.pow(x, y)` of two floats."""
    terms, dtype = (x.term, y.term), x.term.dtype
    result = w.define("t", formula(TABLE["pow"], terms, dtype))
    require_unless(w, "isnan", result, terms, ValueError, "math domain error")
    require_unless(w, "isinf", result, terms, None, "a power is infinite")
    return typed(result, x.kinds[0])


def as_element(w: Writer, value: Any, dtype: ir.DType, checks_numpy: bool) -> Computed:
    """Return a number as an array of some dtype stores it.

    Python's have to fit. With `checks_numpy`, so have NumPy's scalars for a signed integer.
    """
    x = w.number(value)
    if x.term.dtype.kind == "c" and dtype.kind not in "bc":
        raise Unsupported("stores a complex number in a real array")
    is_checked = {
        dtype.kind in "iu" and (k.is_python or (k.type is np.generic and checks_numpy))
        for k in x.kinds
    }
    is_fitting = x.term.dtype.kind in "biu" and integers.fits((x.low, x.high), dtype)
    if not all(k.has_value for k in x.kinds) or (len(is_checked) > 1 and not is_fitting):

        def one(case: Any) -> Number:
            term = w.define("t", as_element(w, case, dtype, checks_numpy))
            return typed(term, Kind(np.generic, dtype))

        return w.number(by_cases(w, one, x if x.kinds[0].has_value else None)).term
    if True in is_checked and x.term.dtype.kind == "f":
        integers.require_whole(w, converted(x.term, w.kind(float).dtype), dtype)
    elif True in is_checked:
        integers.require_fit(w, x, dtype)
    return cast(x.term, dtype)


def is_scalar(value: Any) -> bool:
    """Tell whether a value is a number, or an array with no axes."""
    if isinstance(value, View):
        return not value.ndim
    return isinstance(value, Number) or is_constant_number(value) or is_host_number(value)
