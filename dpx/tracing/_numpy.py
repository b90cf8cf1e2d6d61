"""NumPy's functions, and the attributes and methods of arrays, in a traced function."""

import functools
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from dpx.engine.trace import Tracer
from dpx.tensor import usm_ndarray
from dpx.tracing._arrays import (
    ARRAYS,
    by_owner,
    described,
    is_numpy,
    is_scalar,
    of_constants,
    operate,
)
from dpx.tracing._as_numpy import AFFECTED, method_for_numpy
from dpx.tracing._numbers import is_number
from dpx.tracing._stand_ins import ArrayMethod, ArrayStandIn, unwrapped
from dpx.tracing._values import NumPyFunction, Opaque, is_sequence, name_of

if TYPE_CHECKING:
    from dpx.tracing._session import Session


def _ids(names: str, module: Any = np) -> frozenset[int]:
    return frozenset(id(getattr(module, name)) for name in names.split())


# These make their array on the device even when no argument is one.
_MAKERS = _ids("empty zeros ones full arange linspace eye identity")
_CONVERTERS = _ids("array asarray asanyarray ascontiguousarray asfortranarray")
# The pure functions that do not dispatch on their arguments, and so cannot be told by their type.
_PURE = _ids("bartlett blackman hamming hanning kaiser indices tri tril_indices triu_indices")
_PURE |= _ids("diag_indices dtype finfo iinfo issubdtype isdtype promote_types broadcast_shapes")
_PURE |= _MAKERS | _CONVERTERS | _ids("fftfreq rfftfreq", np.fft)
# The functions that do dispatch, and whose outcome is more than their operands' elements.
_IMPURE = _ids(
    """save savez savez_compressed savetxt shares_memory may_share_memory array2string array_repr
    array_str"""
)
# These leave the work to their operand's method, and a scalar's methods give scalars.
_CALL_A_METHOD = _ids("real imag astype reshape squeeze transpose moveaxis")
_LAYOUT = frozenset({"shape", "ndim", "size", "dtype", "itemsize", "nbytes"})
_PLACEMENT = frozenset(
    {"device", "sycl_queue", "sycl_device", "sycl_context", "usm_type", "strides"}
)
_VIEWS = frozenset({"T", "mT", "real", "imag"})
Flags = type(np.empty(0).flags)
_FLAGS = frozenset(
    "c_contiguous f_contiguous forc fnc writeable writable C F C_CONTIGUOUS F_CONTIGUOUS".split()
)
_IMPURE_METHODS = frozenset(
    "tofile dump dumps setflags resize byteswap __array__ __dlpack__".split()
)


def is_function(function: Any) -> bool:
    """Tell whether something is a function of NumPy's that `call` takes."""
    kind = type(function)
    if kind is np.ufunc:  # one from `np.frompyfunc` runs Python
        return function.ntypes != 1 or "O" not in function.types[0]
    if kind is NumPyFunction:
        return id(function) not in _IMPURE
    if kind is type(np.add.reduce):
        owner = function.__self__
        return id(function) in _PURE or (type(owner) is np.ufunc and is_function(owner))
    return id(function) in _PURE or (kind is type and issubclass(function, np.number | np.bool_))


def is_converter(function: Any) -> bool:
    """Tell whether a function is `np.asarray` or the like, which copies dpx's to the host."""
    return id(function) in _CONVERTERS


def has_arrays(values: Any, depth: int = 0) -> bool:
    """Tell whether there is an array among values, or in the sequences among them."""
    for value in map(unwrapped, values):
        if type(value) in ARRAYS:
            return True
        if is_sequence(type(value)) and depth < 64 and has_arrays(value, depth + 1):
            return True
    return False


def call(session: "Session", function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Call a function for which `is_function` holds."""
    if not (id(function) in _MAKERS or has_arrays(args) or has_arrays(kwargs.values())):
        is_scalar_function = type(function) in (np.ufunc, type) and args and not kwargs
        if is_scalar_function and all(map(is_number, args)):
            return session.numbers.derive(function, *args)
        try:
            return of_constants(session, function, args, kwargs)
        except Opaque as failure:
            return by_owner(session, function, args, kwargs, failure, False)
    if type(function) is type and len(args) == 1 and type(args[0]) in ARRAYS:
        copies = not is_numpy(args[0])  # NumPy hands back an array that has the dtype already
        converted = operator.methodcaller("astype", function, copy=copies)
        return operate(session, function, args, kwargs, converted, makes_numpy=True)
    if id(getattr(function, "__self__", None)) in AFFECTED:

        def method(*given: Any, **named: Any) -> Any:
            chosen = method_for_numpy(function, given) if session.makes_numpy else function
            return chosen(*given, **named)

        return operate(session, function, args, kwargs, method)
    if type(function) is not NumPyFunction and id(function) not in _PURE:  # a ufunc or its method
        return operate(session, function, args, kwargs)

    def ours(*given: Any, **named: Any) -> Any:
        if is_converter(function) and "like" not in named and not session.makes_numpy:
            raise Opaque("it copies a dpx array to the host")
        named.pop("like", None)
        if type(function) is NumPyFunction and given and isinstance(given[0], Tracer):
            return function(*given, **named)
        return usm_ndarray.__array_function__(session, function, (), given, named)

    gives_scalar = id(function) in _CALL_A_METHOD and args and is_scalar(args[0])
    name = "" if gives_scalar else function.__name__
    never_dispatches = id(function) in _MAKERS and type(function) is not NumPyFunction
    makes_numpy = True if never_dispatches and "like" not in kwargs else None
    return operate(session, function, args, kwargs, ours, name=name, makes_numpy=makes_numpy)


def attribute(session: "Session", x: Any, name: str) -> Any:
    """Return an attribute of an array or a stand-in."""
    known = described(x)
    is_traced = isinstance(known, Tracer)
    if name in _LAYOUT or (name in _PLACEMENT and not (is_traced and is_numpy(x))):
        return getattr(known, name)
    if name == "strides":
        return tuple([stride * known.itemsize for stride in known.strides])
    if name == "device":
        return "cpu"
    if name == "__class__":
        return x.__class__
    found = getattr(x.__class__, name, None)
    if name in _VIEWS and found is not None:
        kept = "" if is_scalar(x) else name
        return operate(session, operator.attrgetter(name), (x,), {}, name=kept)
    if callable(found) and name not in _IMPURE_METHODS:
        return ArrayMethod(x, name)
    if found is None and type(known) is not np.memmap:
        raise AttributeError(f"'{name_of(x.__class__)}' object has no attribute '{name}'")
    if name == "flags" and not is_traced:
        return known.flags
    return session.untraced(getattr, (x, name), {}, f"reads the attribute {name} of an array")


def is_guarded_flag(flags: Any, name: Any) -> bool:
    """Tell whether something is an array's flags, and the array's guard covers this one."""
    return type(flags) is Flags and type(name) is str and name in _FLAGS


def _method(name: str, x: Any, /, *args: Any, **kwargs: Any) -> Any:
    return getattr(x, name)(*args, **kwargs)


def call_method(session: "Session", method: ArrayMethod, args: Any, kwargs: dict[str, Any]) -> Any:
    """Call a method of an array or a stand-in."""
    x, name = method.array, method.name
    if name in ("conj", "conjugate") and not (args or kwargs):
        if is_numpy(x) and described(x).dtype.kind != "c":
            return x  # NumPy makes no copy
    plain = functools.partial(_method, name)
    plain.__qualname__ = f"the method {name}"  # type: ignore[attr-defined]
    plain.__module__ = "builtins"
    # A scalar's methods give scalars.
    kept = "" if is_scalar(x) or name.startswith("__i") else name
    makes_numpy = is_numpy(x)
    return operate(session, plain, (x, *args), kwargs, name=kept, makes_numpy=makes_numpy)


def as_number(session: "Session", function: Any, x: Any) -> Any:
    """Return `function(x)` for a conversion such as `bool` or `float`, and an array or stand-in."""
    if type(x) is ArrayStandIn and x._real is not None and x._is_scalar:
        return function(x._real)
    if not is_numpy(x):
        return operate(session, function, (x,), {})
    if described(x).size != 1 or (type(x) is not ArrayStandIn and not session.is_watching):
        return session.untraced(function, (x,), {}, "needs the elements of an array")
    as_scalar = is_scalar(x)

    def ours(tracer: Tracer) -> Any:
        elements = session.elements(tracer)
        return function(elements[()] if as_scalar else elements)

    return operate(session, function, (x,), {}, ours)
