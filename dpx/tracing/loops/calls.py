"""Operators, attributes, and the calls of functions that are not the user's."""

import ast
import contextlib
import functools
import inspect
import math
import operator
import types
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dpx import tensor
from dpx.compiler.loops.linear import Linear
from dpx.compiler.ops import TABLE, Op
from dpx.engine.trace import current
from dpx.tensor import usm_ndarray
from dpx.tracing import _numpy
from dpx.tracing._values import PLAIN, name_of, package_of
from dpx.tracing.loops import (
    arrays,
    attributes,
    graphs,
    integers,
    iteration,
    numbers,
    numpy_calls,
    outside,
)
from dpx.tracing.loops.attributes import Method
from dpx.tracing.loops.cases import by_cases
from dpx.tracing.loops.forms import constant_of
from dpx.tracing.loops.numpy_calls import DIRECT, MAKERS, Caller
from dpx.tracing.loops.outside import Reads
from dpx.tracing.loops.prange import prange
from dpx.tracing.loops.values import (
    PYTHON_NUMBERS,
    Masked,
    Number,
    Outside,
    Unsupported,
    View,
    described,
    is_constant_number,
    is_host_number,
)
from dpx.tracing.loops.writer import Writer, typed

# For each operator, Python's function and the row of the op table.
OPERATORS: dict[type, tuple[Any, str]] = {
    ast.Add: (operator.add, "add"),
    ast.Sub: (operator.sub, "subtract"),
    ast.Mult: (operator.mul, "multiply"),
    ast.Div: (operator.truediv, "divide"),
    ast.FloorDiv: (operator.floordiv, "floor_divide"),
    ast.Mod: (operator.mod, "remainder"),
    ast.Pow: (operator.pow, "pow"),
    ast.LShift: (operator.lshift, "bitwise_left_shift"),
    ast.RShift: (operator.rshift, "bitwise_right_shift"),
    ast.BitAnd: (operator.and_, "bitwise_and"),
    ast.BitOr: (operator.or_, "bitwise_or"),
    ast.BitXor: (operator.xor, "bitwise_xor"),
    ast.Invert: (operator.invert, "bitwise_invert"),
    ast.UAdd: (operator.pos, "positive"),
    ast.USub: (operator.neg, "negative"),
    ast.Eq: (operator.eq, "equal"),
    ast.NotEq: (operator.ne, "not_equal"),
    ast.Lt: (operator.lt, "less"),
    ast.LtE: (operator.le, "less_equal"),
    ast.Gt: (operator.gt, "greater"),
    ast.GtE: (operator.ge, "greater_equal"),
}
# The functions of `math` that have a row, with the error for an infinite result.
_MATH: dict[str, Any] = dict.fromkeys("sin cos tan asin acos atan atan2 tanh asinh acosh".split())
_MATH |= dict.fromkeys("sqrt cbrt fabs copysign erf erfc hypot fmod".split())
_MATH |= dict.fromkeys("exp exp2 expm1 sinh cosh".split(), OverflowError)
_MATH |= dict.fromkeys("log log2 log10 log1p atanh".split(), ValueError)
_ALWAYS_DEFINED = "atan atan2 tanh asinh cbrt fabs copysign erf erfc hypot exp exp2 expm1".split()
_PURE = (abs, bool, complex, divmod, float, int, max, min, pow, round)


class Calls:
    """Stages operations on values."""

    def __init__(self, w: Writer, reads: Reads) -> None:
        self.w, self.reads = w, reads

    def read(self, function: Any, *args: Any) -> Any:
        """Return what an outside read gives."""
        return self._loaded(self.reads.read(function, *args))

    def _loaded(self, found: Any) -> Any:
        if type(found) is tuple:
            return tuple(map(self._loaded, found))
        return self.w.number(found.view) if type(found) is outside.Scalar else found

    def _on_host(self, function: Any, args: Sequence[Any]) -> Any:
        """Return a pure function of numbers that the host has, or else NotImplemented."""
        if not all(type(x) in PLAIN or is_host_number(x) for x in args):
            return NotImplemented
        hosts = [x.value.__class__ for x in args if isinstance(x, Outside)]
        if hosts and all(issubclass(x, int | np.integer) for x in hosts):
            return NotImplemented  # as sums, they can be reasoned about
        try:
            if hosts:
                return self.read(outside.computed, function, *args)
            with np.errstate(all="ignore"):
                return function(*args)
        except (ArithmeticError, ValueError, TypeError, Unsupported):
            return NotImplemented  # it is raised only if this point is reached

    def operator(self, kind: type, *operands: Any) -> Any:
        """Return a unary or binary operator, or a comparison."""
        if kind is ast.MatMult:
            return self._array_function("matmul", operator.matmul, operands, {}, None)
        function, name = OPERATORS[kind]
        if (found := self._on_host(function, operands)) is not NotImplemented:
            return found
        if kind is ast.Add and all(type(x) is tuple for x in operands):
            return operands[0] + operands[1]
        if kind in (ast.Eq, ast.NotEq) and all(map(_is_plain, operands)):
            return function(*operands)
        if not any(isinstance(x, View) for x in operands):
            if any(type(x) in (tuple, list) for x in operands):
                raise Unsupported("applies an operator to a tuple or a list")
        return arrays.elementwise(self.w, TABLE[name], operands, True)

    def in_place(self, kind: type, target: Any, operand: Any, is_shared: bool) -> Any:
        """Return what `+=` or the like binds. Others may hold a target that `is_shared`."""
        w = self.w
        if kind is ast.MatMult or isinstance(target, list):
            raise Unsupported(f"applies an operator to {described(target)} in place")
        if isinstance(target, Number) and target.is_array:
            if is_shared:
                raise Unsupported("changes in place an array with no axes that has another name")
            result = self.operator(kind, target, operand)
            w.note_write(target)
            owns = {x.dtype for x in target.kinds if x.type is usm_ndarray}
            if isinstance(result, Number) and {x.dtype for x in result.kinds} == owns:
                return result
            if len(target.kinds) == 1:
                return numpy_calls.update_number(w, target, result)
            return by_cases(w, lambda x: self.in_place(kind, x, operand, False), target)
        result = self.operator(kind, target, operand)
        if isinstance(target, View | Masked):
            numpy_calls.update(w, target, result)
            return target
        return result

    def truth(self, value: Any) -> Any:
        """Return `bool(value)`, as a Python bool or as a symbol."""
        if type(value) in PLAIN or type(value) in (tuple, list):
            return bool(value)
        if (found := self._on_host(bool, [value])) is not NotImplemented:
            return found
        return numbers.truth(self.w, value)

    def attribute(self, obj: Any, name: str) -> Any:
        """Return an attribute that is not a property."""
        if isinstance(obj, np.ufunc | tensor.ufunc) and callable(getattr(obj, name, None)):
            return Method(obj, name)
        if obj is np or obj is math:
            if type(found := vars(obj).get(name)) is float:
                return found
        if is_constant_number(obj) and name in ("real", "imag"):
            return getattr(obj, name)
        if isinstance(obj, View | Masked) or numbers.is_scalar(obj):
            return attributes.attribute(self.w, obj, name)
        if not (isinstance(obj, Outside) or outside.is_fixed(obj)):
            raise Unsupported(f"reads an attribute of {described(obj)}")
        return self.read(outside.attribute, obj, name)

    def call(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Call a function of Python's, NumPy's or dpx's."""
        if isinstance(function, Method):
            return self._method(function.owner, function.name, args, kwargs)
        name, package = getattr(function, "__name__", ""), package_of(function)
        is_scalar_type = isinstance(function, type) and issubclass(function, np.number | np.bool_)
        is_pure = function in _PURE or package == "math" or type(function) is np.ufunc
        if (is_pure or is_scalar_type) and not kwargs:
            if (found := self._on_host(function, args)) is not NotImplemented:
                return found
        if function is np.finfo and len(args) == 1 and outside.is_fixed(args[0]) and not kwargs:
            with contextlib.suppress(TypeError, ValueError):
                return np.finfo(args[0])
        if is_scalar_type and len(args) == 1 and not kwargs:
            return numpy_calls.scalar_of(self.w, function, args[0])
        if package in ("builtins", "math") or function is prange:
            handler = getattr(self, f"_{name}", None) if package != "math" else None
            found = _fitting(handler or functools.partial(self._math, name), args, kwargs)
        elif _numpy.is_function(function) or function is np.ndarray:
            found = self._library(function, np, args, kwargs)
        elif str(getattr(function, "__module__", "")).startswith("dpx.tensor") or hasattr(
            function, "_op"
        ):
            found = self._library(function, tensor, args, kwargs)
        else:
            found = NotImplemented
        if found is NotImplemented:
            raise Unsupported(f"calls {name_of(getattr(function, 'value', function))}")
        return found

    def _library(self, function: Any, library: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        name = function.__name__
        if "random" in str(getattr(function, "__module__", "")):
            return NotImplemented
        made = usm_ndarray if library is tensor else np.ndarray
        if library is tensor and name not in MAKERS and arrays.array_type(_flat(args)) is not made:
            raise Unsupported(f"calls dpx.tensor.{name} without one of dpx's arrays")
        if _numpy.is_converter(function) and arrays.array_type(_flat(args)) is usm_ndarray:
            raise Unsupported("copies a dpx array to the host")
        if getattr(library, name, None) is not function:
            name = "linalg.norm" if function is np.linalg.norm else ""
        if (op := _row_of(function)) is not None and name != "where":
            found = _fitting(numpy_calls.ufunc, (Caller(self.w, made), op, *args), kwargs)
            if found is not NotImplemented:
                return found

        def traced(*given: Any, **named: Any) -> Any:
            if library is tensor or type(function) is np.ufunc:
                return function(*given, **named)
            like = types.SimpleNamespace(sycl_queue=current().queue)
            return usm_ndarray.__array_function__(like, function, (), given, named)

        return self._array_function(name, traced, args, kwargs, made if name in MAKERS else None)

    def _array_function(self, name: str, traced: Any, args: Any, kwargs: Any, made: Any) -> Any:
        if name in DIRECT:
            found = _fitting(DIRECT[name], (Caller(self.w, made or np.ndarray), *args), kwargs)
            if found is not NotImplemented:
                return found
        return graphs.call(self.w, self.reads.session.queue, name, traced, args, kwargs, made)

    def _method(self, owner: Any, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
        if isinstance(owner, np.ufunc | tensor.ufunc):
            if name == "outer" and (op := _row_of(owner)) and len(args) == 2 and not kwargs:
                return numpy_calls.ufunc_outer(Caller(self.w, np.ndarray), op, *args)
            return self._array_function("", getattr(owner, name), args, kwargs, None)
        if name == "item" and not (args or kwargs) and numbers.is_scalar(owner):
            return by_cases(self.w, self._item, self.w.number(owner))
        if name in ("conj", "conjugate") and not (args or kwargs):
            if isinstance(owner, View) and owner.dtype.kind != "c" and owner.type is np.ndarray:
                return owner
            kinds = getattr(getattr(owner, "values", owner), "kinds", ())
            if any(x.dtype.kind == "b" and not x.is_python for x in kinds):
                raise Unsupported("conjugates a bool")  # the ufunc would give int8
            is_scalar = not isinstance(owner, View)
            return arrays.elementwise(self.w, TABLE["conj"], [owner], is_scalar and name != "conj")
        if not isinstance(owner, View | Masked) or not hasattr(np.ndarray, name):
            raise Unsupported(f"calls the method {name} of {described(owner)}")
        if name == "copy" and not (args or kwargs):
            kwargs = {"order": "C"}
        if name == "transpose" and len(args) > 1:
            args = (tuple(args),)

        def traced(x: Any, *given: Any, **named: Any) -> Any:
            return getattr(x, name)(*given, **named)

        return self._array_function(name, traced, (owner, *args), kwargs, None)

    def _item(self, x: Number) -> Any:
        if x.kinds[0].is_python:
            raise Unsupported("calls the method item of a Python number")
        kind = PYTHON_NUMBERS["bifc".index(x.kinds[0].dtype.kind.replace("u", "i"))]
        return self._bool(x) if kind is bool else numbers.as_python(self.w, kind, x)

    # Python's own functions

    def _range(self, *args: Any) -> Any:
        return iteration.Range.of(self.w, args, False) if 1 <= len(args) <= 3 else NotImplemented

    def _prange(self, *args: Any) -> Any:
        return iteration.Range.of(self.w, args, True) if 1 <= len(args) <= 3 else NotImplemented

    def _len(self, x: Any, /) -> Any:
        if isinstance(x, Masked):
            return arrays.count_of(self.w, x)
        return integers.as_int(self.w, iteration.items_of(self, x).count)

    def _abs(self, x: Any, /) -> Any:
        if type(x) in (tuple, list):
            return NotImplemented
        return arrays.elementwise(self.w, TABLE["abs"], [x], True)

    def _pow(self, a: Any, b: Any, /) -> Any:
        return self.operator(ast.Pow, a, b)

    def _divmod(self, a: Any, b: Any, /) -> Any:
        return self.operator(ast.FloorDiv, a, b), self.operator(ast.Mod, a, b)

    def _bool(self, x: Any, /) -> Any:
        return as_value(self.w, self.truth(x))

    def _int(self, x: Any, /) -> Any:
        return numbers.as_python(self.w, int, x)

    def _float(self, x: Any, /) -> Any:
        return numbers.as_python(self.w, float, x)

    def _complex(self, real: Any, imag: Any = None, /) -> Any:
        if imag is None:
            return numbers.as_python(self.w, complex, real)
        return numbers.make_complex(self.w, self._float(real), self._float(imag))

    def _round(self, x: Any, /) -> Any:
        is_rounded = numbers.is_scalar(x) and attributes.has(self.w, x, "__round__")
        return self._whole("rint", x) if is_rounded else NotImplemented

    def _whole(self, name: str, x: Any) -> Any:
        if self.w.number(x).term.dtype.kind in "biu":
            return self._int(x)
        return self._int(numbers.arithmetic(self.w, TABLE[name], [self._float(x)], False))

    def _best(self, comparison: str, args: Sequence[Any]) -> Any:
        if len(args) == 1:
            args = iteration.items_of(self, args[0]).listed()
        if not args or not all(map(numbers.is_scalar, args)):
            return NotImplemented
        return functools.reduce(functools.partial(numbers.picked, self.w, TABLE[comparison]), args)

    def _max(self, *args: Any) -> Any:
        return self._best("greater", args)

    def _min(self, *args: Any) -> Any:
        return self._best("less", args)

    def _math(self, name: str, /, *args: Any) -> Any:
        w = self.w
        if not all(map(numbers.is_scalar, args)) or not hasattr(math, name):
            return NotImplemented
        if name in ("floor", "ceil", "trunc") and len(args) == 1:
            is_taken = name != "trunc" or attributes.has(w, args[0], "__trunc__")
            return self._whole(name, args[0]) if is_taken else NotImplemented
        if name == "pow" and len(args) == 2:
            return numbers.math_power(w, *map(self._float, args))
        is_test = name in ("isnan", "isinf", "isfinite")
        if not (is_test or name in _MATH) or len(args) != TABLE[name].arity:
            return NotImplemented
        terms = [self._float(x).term for x in args]
        kind = w.kind(bool if is_test else float)
        result = w.define("t", numbers.formula(TABLE[name], terms, kind.dtype))
        if not is_test and name not in _ALWAYS_DEFINED:
            numbers.require_unless(w, "isnan", result, terms, ValueError, "math domain error")
        if (error := _MATH.get(name)) is not None:
            message = f"math {'domain' if error is ValueError else 'range'} error"
            numbers.require_unless(w, "isinf", result, terms, error, message)
        return typed(result, kind)


def as_value(w: Writer, condition: Any) -> Any:
    """Return a condition as a Python bool."""
    return condition if isinstance(condition, bool) else typed(condition, w.kind(bool))


def as_constant(value: Any) -> Any:
    """Return an integer that is known after all as a constant."""
    is_int = isinstance(value, Number) and isinstance(value.term, Linear) and len(value.kinds) == 1
    return constant_of(value.term) if is_int and not value.term.terms else value


def _is_plain(x: Any) -> bool:
    return all(map(_is_plain, x)) if type(x) is tuple else type(x) in PLAIN or outside.is_fixed(x)


def _flat(args: Sequence[Any]) -> list[Any]:
    return [y for x in args for y in (_flat(x) if type(x) in (tuple, list) else [x])]


def _row_of(function: Any) -> Op | None:
    if type(function) is np.ufunc:
        is_numpys = getattr(np, function.__name__, None) is function
        function = getattr(tensor, function.__name__, None) if is_numpys else None
    return found if isinstance(found := getattr(function, "_op", None), Op) else None


def _fitting(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Call a function if it has those parameters, and else return NotImplemented."""
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError:
        return NotImplemented
    return function(*args, **kwargs)
