"""Reductions that users define, as rows like those of dpx's own table."""

from collections.abc import Callable, Sequence
from typing import Any

from dpx.compiler.ir import DType
from dpx.compiler.reductions import Reduction
from dpx.compiler.strides import broadcast_shapes
from dpx.engine.dispatch import traced
from dpx.engine.primitives import cast
from dpx.engine.trace import SCALAR_TYPES, Tracer
from dpx.tensor._axes import normalize_axis
from dpx.tensor._reduce_and_scan import (
    axes_of,
    broadcast,
    deliver_reduced,
    folded,
    scanned,
    widened,
)

__all__ = ["reduction"]


def reduction(name: str, identity: Any, combine: Callable[..., Any]) -> Callable[..., Any]:
    """Define a reduction, as dpx defines its own.

    The result is `f(*arrays, axis=None, keepdims=False)`, and its scan is
    `f.accumulate(*arrays, axis=0, include_initial=False)`. Both take an array for each part of
    the state, broadcast them, and return one for each part, in the same dtype. They work along
    any axes, fuse under `dpx.jit` and have their kernels cached.

    Parameters
    ----------
    name
        What messages call it. It never becomes part of a kernel.
    identity
        The state that changes no other: a number, a tuple with a number for each part, or a
        function from the parts' dtypes to either.
    combine
        A function from the parts of two states, as `dpx.compiler.ir` values, to those of one.
        It must be associative and commutative.
    """
    if not isinstance(name, str) or not callable(combine):
        raise TypeError(
            "reduction takes a name, an identity and a function, and got a "
            f"{type(name).__name__} as the name and a {type(combine).__name__} as the function"
        )

    def identities(*dtypes: DType) -> Sequence[Any]:
        numbers = identity(*dtypes) if callable(identity) else identity
        numbers = numbers if isinstance(numbers, tuple) else (numbers,)
        if len(numbers) != len(dtypes):
            raise TypeError(
                f"{name} takes {len(numbers)} arrays, one for each part of its identity, "
                f"and got {len(dtypes)}"
            )
        for number in numbers:
            if not isinstance(number, SCALAR_TYPES):
                raise TypeError(
                    f"the identity of {name} holds a {type(number).__name__}, not a number"
                )
        return numbers

    row = Reduction("custom", identities, combine, rounds=True)

    def state_of(arrays: Sequence[Tracer]) -> list[Tracer]:
        if not arrays or any(x is None for x in arrays):
            raise TypeError(f"{name} takes an array for each part of its state")
        shape = broadcast_shapes(*(x.shape for x in arrays))
        state = [broadcast(widened(x), shape) for x in arrays]
        identities(*(x.dtype for x in state))
        return state

    def function(*arrays: Tracer, axis: Any = None, keepdims: bool = False) -> Any:
        state = state_of(arrays)
        axes = axes_of(state[0], axis)
        pairs = zip(folded(row, state, axes), arrays, strict=True)
        results = [deliver_reduced(cast(part, x.dtype), axes, keepdims) for part, x in pairs]
        return tuple(results) if len(results) > 1 else results[0]

    def accumulate(*arrays: Tracer, axis: int = 0, include_initial: bool = False) -> Any:
        """Return the running states along an axis; `include_initial` puts the identity first."""
        state, dtypes = state_of(arrays), [x.dtype for x in arrays]
        axis = normalize_axis(axis, state[0].ndim)
        results = scanned(row, state, axis, dtypes, bool(include_initial))
        return tuple(results) if len(results) > 1 else results[0]

    function.__name__ = function.__qualname__ = name
    function.__doc__ = getattr(combine, "__doc__", None) or f"Return the {name} along some axes."
    made: Any = traced("*")(function)
    made.accumulate = traced("*")(accumulate)
    return made
