"""Users' own array functions: a row like those of the op table, or an operation with a rule."""

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any

from dpx.compiler import ir
from dpx.compiler.ir.varying import users_loops
from dpx.compiler.ops import Op
from dpx.engine.array import Array, Layout
from dpx.engine.dispatch import traced
from dpx.engine.dtypes import as_dtype
from dpx.engine.primitives import bind, deliver, native_call
from dpx.engine.trace import Tracer
from dpx.tensor._ufunc import Function, function_of

__all__ = ["elementwise", "operation"]


def elementwise(
    name: str, signatures: str | Iterable[str], expression: Callable[..., ir.Operand]
) -> Function:
    """Define an elementwise function, as dpx defines its own.

    It broadcasts, promotes, takes `out=` and the other arguments of `add`, fuses under `dpx.jit`
    and has its kernels cached.

    Parameters
    ----------
    name
        What messages call it. It never becomes part of a kernel.
    signatures
        Its types in NumPy's notation, such as "ff->f dd->d". Operands are cast to the first
        signature that holds them safely.
    expression
        A function from one `dpx.compiler.ir` value for each operand to the result's value. It
        is called when a kernel is generated, not for each element.
    """
    if not isinstance(name, str) or not callable(expression):
        raise TypeError(
            "elementwise takes a name, signatures and a function, and got a "
            f"{type(name).__name__} as the name and a {type(expression).__name__} as the function"
        )
    listed = signatures.split() if isinstance(signatures, str) else signatures
    doc = getattr(expression, "__doc__", None) or f"Return {name} of each element."
    return function_of(Op(name, listed, users_loops()(expression), doc))


def operation(
    name: str,
    describe: Callable[..., Any],
    *,
    call: Callable[..., Any] | None = None,
    writes: int | Iterable[int] = (),
) -> Function:
    """Define an operation `f(*arrays, out=None, **parameters)` that a rule or a function computes.

    Parameters
    ----------
    name
        What messages call it, and what its rule is registered under, with
        `dpx.compiler.register_rule`. Put a dot in it, as in "mylib.blur": dpx's own names have
        none.
    describe
        `describe(*arrays, **parameters)` returns the result's `(shape, dtype)`, a list of such
        pairs for several results, or None for none. The arrays have no elements yet.
    call
        In place of a rule: each run calls `call(*inputs, *outputs, **parameters)` with dpx
        arrays. It fills the outputs, by work on their queue, and need not wait.
    writes
        The positions of the inputs that `call` changes. The others are read-only to it.
    """
    if not isinstance(name, str) or not callable(describe):
        raise TypeError(
            "operation takes a name and a function, and got a "
            f"{type(name).__name__} and a {type(describe).__name__}"
        )
    if call is not None and not callable(call):
        raise TypeError(f"call must be a function, not a {type(call).__name__}")
    written = tuple(map(operator.index, writes if isinstance(writes, Iterable) else [writes]))
    if written and call is None:
        raise TypeError("writes names the inputs that call changes, and there is no call")
    if any(position < 0 for position in written):
        raise ValueError(f"writes counts the inputs from 0, and got {written}")

    def function(*arrays: Tracer, out: Tracer | None = None, **parameters: Any) -> Any:
        described = describe(*arrays, **parameters)
        layouts = _layouts(name, [] if described is None and call else described)
        if out is not None and not isinstance(described, tuple):
            raise TypeError(f"{name} has {len(layouts)} results in a list, so it takes no out")
        if call is None:
            results = bind(name, arrays, layouts, **parameters)
        else:
            bound = functools.partial(call, **{k: _unshared(v) for k, v in parameters.items()})
            results = native_call(name, bound, arrays, written, layouts)
        if isinstance(described, tuple):
            return deliver(results[0], out)
        return None if described is None else tuple(results)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = describe.__doc__
    planned = traced("*")(function)
    if not written:
        return planned

    @functools.wraps(function)
    def writing(*arrays: Any, **parameters: Any) -> Any:
        for position in written:
            if position >= len(arrays):
                raise TypeError(f"{name} writes input {position}, and got {len(arrays)} arrays")
            if not isinstance(arrays[position], Array | Tracer):
                raise TypeError(
                    f"{name} writes input {position}, so that must be a dpx array, "
                    f"not a {type(arrays[position]).__name__}"
                )
        return planned(*arrays, **parameters)

    return writing


def _layouts(name: str, described: Any) -> list[Layout]:
    pairs = described if isinstance(described, list) else [described]
    if not all(isinstance(pair, tuple) and len(pair) == 2 for pair in pairs):
        raise TypeError(f"{name} is described as {described!r}; expected (shape, dtype)")
    return [Layout(as_dtype(dtype), shape) for shape, dtype in pairs]


def _unshared(parameter: Any) -> Any:
    """A plan is found by the items of a list, so it keeps none that the caller can change."""
    if type(parameter) in (list, tuple):
        return type(parameter)(map(_unshared, parameter))
    return parameter
