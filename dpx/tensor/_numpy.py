"""NumPy's protocols: `np.sin(x)` and `np.sum(x, axis=0)` run as dpx's functions of that name."""

import functools
import inspect
import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from dpx.engine.trace import SCALAR_TYPES
from dpx.tensor._conversion import ARRAYS, as_array, asarray, asnumpy, first_array
from dpx.tensor._inspection import namespace
from dpx.tensor._manipulation import copyto
from dpx.tensor._operands import fetched
from dpx.tensor._ufunc import ufunc_methods

_Function = Callable[..., Any]
_Parameter = inspect.Parameter
_POSITIONAL = (_Parameter.POSITIONAL_ONLY, _Parameter.POSITIONAL_OR_KEYWORD)

# Names that some releases of NumPy give parameters, and ours for the same thing.
_RENAMED = {"start_or_stop": "start", "newshape": "shape"}


# What dpx.tensor has under no name, or with another meaning.
_SPECIAL: dict[Any, _Function] = {
    np.real: lambda val: val.real,
    np.imag: lambda val: val.imag,
    np.linalg.eig: lambda a: namespace(None).linalg._factors.eig_as_numpy(a),
    np.linalg.eigvals: lambda a: namespace(None).linalg._factors.eigvals_as_numpy(a),
}
_SUBMODULES = {
    "numpy.fft": "fft",
    np.emath.sqrt.__module__: "emath",
    np.lib.stride_tricks.sliding_window_view.__module__: "lib.stride_tricks",
    "numpy.linalg": "linalg",
}
# These compute nothing: they take elements from the host, or put them in a file.
_READERS = {np.frombuffer, np.fromfile, np.fromiter, np.fromstring, np.genfromtxt, np.loadtxt}
_WRITERS = {np.save, np.savez, np.savez_compressed, np.savetxt}


def _unsupported(what: str) -> TypeError:
    return TypeError(
        f"dpx does not support {what}; to run it on the host, pass it dpx.tensor.asnumpy(x)"
    )


def _is_scipy_special(function: Any) -> bool:
    return function is getattr(sys.modules.get("scipy.special._ufuncs"), function.__name__, None)


def _counterpart(function: Any, label: str) -> Any:
    home, name = namespace(None), function.__name__
    if _is_scipy_special(function):
        home = home.special
    elif (path := _SUBMODULES.get(getattr(function, "__module__", ""))) is not None:
        home = operator.attrgetter(path)(home)
    elif getattr(np, name, None) is not function:
        raise _unsupported(label)
    if (found := _SPECIAL.get(function) or getattr(home, name, None)) is None:
        raise _unsupported(label)
    return found


@functools.cache
def _signature(function: _Function) -> inspect.Signature | None:
    try:
        return inspect.signature(function)
    except ValueError:  # before NumPy 2.4, its C functions have none
        return None


@functools.lru_cache(maxsize=1024)
def _names(theirs: _Function, ours: _Function) -> dict[str, str]:
    """Pair NumPy's parameters with ours: by name, and the leading operands by position."""
    their_signature, our_signature = _signature(theirs), _signature(ours)
    assert our_signature is not None
    mine = our_signature.parameters
    names = {name: name for name in mine} | {
        name: other for name, other in _RENAMED.items() if other in mine and name not in mine
    }
    if their_signature is not None:
        given = their_signature.parameters
        for a, b in zip(given.values(), mine.values(), strict=False):
            is_free = a.name not in names and b.name not in given
            is_operand = b.kind is b.POSITIONAL_ONLY or b.default is b.empty
            if is_free and is_operand and a.kind in _POSITIONAL and b.kind in _POSITIONAL:
                names[a.name] = b.name
    return names


def _is_default(value: Any, default: Any) -> bool:
    return value is default or (type(value) is type(default) and value == default)


def _translated(
    theirs: _Function, ours: _Function, label: str, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    """Return NumPy's arguments as ours. One that we lack passes only with its default value."""
    signature, mine = _signature(theirs), _signature(ours).parameters  # type: ignore[union-attr]
    positional, given = list(args), dict(kwargs)
    parameters = {} if signature is None else signature.parameters
    if signature is not None and not any(p.kind is p.VAR_POSITIONAL for p in mine.values()):
        if len(args) > len(parameters):
            raise TypeError(f"{label} takes at most {len(parameters)} arguments, got {len(args)}")
        given.update(zip(parameters, args, strict=False))
        positional = []
    names, named = _names(theirs, ours), {}
    takes_more = any(p.kind is p.VAR_KEYWORD for p in mine.values())
    for name, value in given.items():
        default = parameters[name].default if name in parameters else None
        if value is np._NoValue or name == "subok":
            continue
        if name in names or name == "out":
            named[names.get(name, name)] = value
        elif not _is_default(value, default):
            if not takes_more:
                raise _unsupported(f"the argument {name!r} of {label}")
            named[name] = value
    for name, parameter in mine.items():
        if parameter.kind is parameter.POSITIONAL_ONLY and signature is not None:
            if name in named or parameter.default is not parameter.empty:
                positional.append(named.pop(name, parameter.default))
    return positional, named


def _call(function: _Function, args: Any, kwargs: dict[str, Any], like: Any) -> Any:
    """Call a function with any `out=`: one that it does not take, or a NumPy array."""
    out = kwargs.pop("out", None)
    if out is None:
        return function(*args, **kwargs)
    if isinstance(out, np.ndarray):
        if not out.flags.writeable:
            raise ValueError("the destination array is read-only")
        mirror = asarray(out, sycl_queue=like.sycl_queue)
        out[...] = asnumpy(_call(function, args, kwargs | {"out": mirror}, like))
        return out
    if "out" in _signature(function).parameters:  # type: ignore[union-attr]
        return function(*args, out=out, **kwargs)
    result = function(*args, **kwargs)
    if result.shape != out.shape:
        raise ValueError(f"out has shape {out.shape}, and the result has shape {result.shape}")
    copyto(out, result)
    return out


def array_function(self: Any, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    """Run a NumPy function on the device."""
    if not all(issubclass(kind, (*ARRAYS, np.ndarray)) for kind in types):
        return NotImplemented
    label = f"{function.__module__}.{function.__name__}"
    if function in _WRITERS or (function is np.copyto and args and isinstance(args[0], np.ndarray)):
        return function(*map(fetched, args), **{k: fetched(v) for k, v in kwargs.items()})
    ours = _counterpart(function, label)
    if function in _READERS:  # like=
        return ours(*args, sycl_queue=self.sycl_queue, **kwargs)
    args, kwargs = _translated(function, ours, label, args, kwargs)
    if first_array([*args, *kwargs.values()]) is None and function not in _SPECIAL:  # like=
        parameters = _signature(ours).parameters  # type: ignore[union-attr]
        if "sycl_queue" in parameters or "place" in parameters:
            kwargs["sycl_queue"] = self.sycl_queue
        elif "like" in parameters:
            kwargs["like"] = self
    return _call(ours, args, kwargs, self)


def _defers(x: Any) -> bool:
    """Tell whether an operand has its own idea of ufuncs."""
    if isinstance(x, (*ARRAYS, *SCALAR_TYPES)):
        return False
    own = getattr(type(x), "__array_ufunc__", np.ndarray.__array_ufunc__)
    return own is not np.ndarray.__array_ufunc__ or hasattr(x, "mask")


def _is_single_in_scipy(ufunc: np.ufunc, x: Any) -> bool:
    """Tell whether a special function gives float32; for small dtypes SciPy's releases differ."""
    applies = _is_scipy_special(ufunc) and isinstance(x, ARRAYS)
    return applies and ufunc.resolve_dtypes((x.dtype, None))[1] == "f"


def array_ufunc(self: Any, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
    """Run a NumPy ufunc, or one of its methods, on the device."""
    outs = kwargs.pop("out", ())
    if any(map(_defers, (*inputs, *outs))):
        return NotImplemented
    label = f"the ufunc {ufunc.__name__}" + ("" if method == "__call__" else f".{method}")
    function = _counterpart(ufunc, label)
    if method != "__call__":
        function, inputs = getattr(ufunc_methods(), method), (function, *inputs)
    elif _is_single_in_scipy(ufunc, inputs[0]):
        kwargs.setdefault("dtype", np.float32)
    if kwargs and method != "outer":
        parameters = _signature(function).parameters  # type: ignore[union-attr]
        if (name := next((name for name in kwargs if name not in parameters), None)) is not None:
            raise _unsupported(f"the argument {name!r} of {label}")
    if len(outs) > 1:
        if not any(isinstance(out, np.ndarray) for out in outs):
            return function(*inputs, out=outs, **kwargs)
        if "where" in kwargs:
            raise _unsupported(f"where= with NumPy arrays as out in {label}")
        pairs = zip(function(*inputs, **kwargs), outs, strict=True)
        return tuple(_call(as_array, [result], {"out": out}, self) for result, out in pairs)
    return _call(function, inputs, kwargs | {"out": outs[0] if outs else None}, self)
