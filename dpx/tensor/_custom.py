"""Users' own array functions: a row like those of the op table, or an operation with a rule."""

from collections.abc import Callable, Iterable
from typing import Any

from dpx.compiler import ir
from dpx.compiler.ops import Op
from dpx.engine.array import Layout
from dpx.engine.dispatch import traced
from dpx.engine.dtypes import as_dtype
from dpx.engine.primitives import bind, deliver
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
    return function_of(Op(name, listed, expression, doc))


def operation(name: str, describe: Callable[..., Any]) -> Function:
    """Define an operation `f(*arrays, out=None, **parameters)` that a lowering rule computes.

    Parameters
    ----------
    name
        What its rule is registered under, with `dpx.compiler.register_rule`. Put a dot in it,
        as in "mylib.blur": dpx's own names have none.
    describe
        `describe(*arrays, **parameters)` returns the result's `(shape, dtype)`, or a list of
        such pairs for several results. The arrays have no elements yet.
    """
    if not isinstance(name, str) or not callable(describe):
        raise TypeError(
            "operation takes a name and a function, and got a "
            f"{type(name).__name__} and a {type(describe).__name__}"
        )

    def function(*arrays: Tracer, out: Tracer | None = None, **parameters: Any) -> Any:
        described = describe(*arrays, **parameters)
        pairs = described if isinstance(described, list) else [described]
        if not all(isinstance(pair, tuple) and len(pair) == 2 for pair in pairs):
            raise TypeError(f"{name} is described as {described!r}; expected (shape, dtype)")
        layouts = [Layout(as_dtype(dtype), shape) for shape, dtype in pairs]
        results = bind(name, arrays, layouts, **parameters)
        if not isinstance(described, list):
            return deliver(results[0], out)
        if out is not None:
            raise TypeError(f"{name} has several results, so it takes no out")
        return tuple(results)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = describe.__doc__
    return traced("*")(function)
