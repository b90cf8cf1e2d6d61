"""Kernels, device functions and their statements, written as ordinary Python."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from dpx.caches import cached
from dpx.compiler.ir import types
from dpx.compiler.ir.expr import Expr, Operand, as_expr, cast, subexpressions, unify
from dpx.compiler.ir.scope import Body, Statement, block, building, current, emit, identifier
from dpx.compiler.ir.types import DType, Pointer


class Kernel(Body):
    """A kernel: its parameters and statements, and the launch sizes it insists on."""

    def __init__(
        self, name: str, group_size: tuple[int, ...] | None, sub_group_size: int | None
    ) -> None:
        super().__init__()
        self.name = identifier(name)
        self.group_size = group_size and (*group_size, 1, 1)[:3]
        self.sub_group_size = sub_group_size
        self.wants_lanes = True  # whether a CPU should run its work-items in SIMD lanes

    @functools.cached_property
    def has_loop(self) -> bool:
        """Whether a work-item of the finished kernel may repeat something."""
        return _has_loop(self.statements)


def _has_loop(statements: list[Statement]) -> bool:
    if any(x.kind in ("for", "while") or _has_loop(x.body) for x in statements):
        return True
    values = subexpressions(arg for x in statements for arg in x.args if isinstance(arg, Expr))
    if any(x.kind == "atomic" and x.dtype.kind == "f" for x in values):
        return True  # a device without that addition tries an exchange until it succeeds
    functions = {x.detail for x in values if x.kind == "invoke"}
    return any(_has_loop(function.statements) for function in functions)


class Function(Body):
    """A device function, for one list of argument types."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = identifier(name)
        self.result: Expr | None = None


@contextmanager
def kernel(
    name: str, group_size: tuple[int, ...] | None = None, sub_group_size: int | None = None
) -> Iterator[Kernel]:
    """Build a kernel from the statements made inside the `with` block.

    `group_size` is (x, y, z), x fastest; without it each launch chooses its own.
    A kernel that uses sub-groups passes its target's `sub_group_size`.
    """
    built = Kernel(name, group_size, sub_group_size)
    with building(built):
        yield built


def function(define: Callable[..., Expr]) -> Callable[..., Expr]:
    """Make a Python function a device function, emitted once for each list of types.

    Arguments that are not expressions are compile-time constants, and must be hashable.
    """
    names = list(inspect.signature(define).parameters)

    @cached
    def instantiate(signature: tuple[Any, ...]) -> Function:
        tags = dict.fromkeys(types.tag(x[0]) for is_value, x in signature if is_value)
        built = Function("_".join([define.__name__.strip("_"), *tags]))
        with building(built):
            args = [
                _parameter(name, *x) if is_value else x
                for name, (is_value, x) in zip(names, signature, strict=False)
            ]
            built.result = define(*args)
            emit("return", built.result)
        return built

    @functools.wraps(define)
    def invoke(*args: Any) -> Expr:
        built = instantiate(
            tuple(
                (True, (x.dtype, x.lanes, x.pointer)) if isinstance(x, Expr) else (False, x)
                for x in args
            )
        )
        assert built.result is not None
        values = (x for x in args if isinstance(x, Expr))
        return Expr("invoke", built.result.dtype, *values, detail=built, lanes=built.result.lanes)

    return invoke


def _named(kind: str, name: str, dtype: DType, lanes: int, pointer: Pointer | None) -> Expr:
    return Expr(kind, dtype, detail=current().fresh_name(name), lanes=lanes, pointer=pointer)


def _parameter(name: str, dtype: DType, lanes: int = 1, pointer: Pointer | None = None) -> Expr:
    current().parameters.append(parameter := _named("name", name, dtype, lanes, pointer))
    return parameter


def pointer(name: str, dtype: DType, writable: bool = False) -> Expr:
    """Add a kernel parameter that points to global memory."""
    return _parameter(name, dtype, 1, Pointer(dtype, "global", writable))


def scalar(name: str, dtype: DType) -> Expr:
    """Add a kernel parameter that is passed by value."""
    return _parameter(name, dtype)


def let(name: str, value: Operand) -> Expr:
    """Evaluate `value` here, and return a constant that holds it."""
    value = as_expr(value)
    if value.kind in ("const", "name"):
        return value
    held = _named("name", name, value.dtype, value.lanes, value.pointer)
    emit("declare", held, value)
    return held


def var(name: str, initial: Operand) -> Expr:
    """Declare a variable; assign to it with `.set(value)`."""
    initial = as_expr(initial)
    variable = _named("variable", name, initial.dtype, initial.lanes, initial.pointer)
    emit("declare", variable, initial)
    return variable


def local_array(name: str, dtype: DType, size: int) -> Expr:
    """Declare an array that a work-group shares, aligned to 16 bytes."""
    array = _named("name", name, dtype, 1, Pointer(dtype, "local"))
    current().local_arrays.append(Statement("array", (array, size)))
    return array


def private_array(name: str, dtype: DType, size: int) -> Expr:
    """Declare an array that belongs to one work-item."""
    array = _named("name", name, dtype, 1, Pointer(dtype, "private"))
    emit("array", array, size)
    return array


def if_(condition: Operand) -> AbstractContextManager[None]:
    """Run the `with` block where `condition` holds."""
    return block("if", cast(condition, types.bool_))


def else_() -> AbstractContextManager[None]:
    """Run the `with` block where the `if_` just before it did not."""
    return block("else")


def while_(condition: Operand) -> AbstractContextManager[None]:
    """Repeat the `with` block while `condition` holds."""
    return block("while", cast(condition, types.bool_))


@contextmanager
def for_(
    name: str, start: Operand, stop: Operand, step: Operand = 1, unroll: bool | int = False
) -> Iterator[Expr]:
    """Loop as `range` does. The step counts as positive unless it is a negative constant."""
    start, stop, step = unify(start, stop, step)
    index = _named("name", name, start.dtype, 1, None)
    backwards = step.kind == "const" and step.detail < 0
    with block("for", index, start, index > stop if backwards else index < stop, step, unroll):
        yield index


def break_() -> None:
    """Leave the innermost loop."""
    emit("break")


def return_(value: Expr | None = None) -> None:
    """Leave the kernel, or return early from a device function."""
    emit("return", value)


def comment(text: str) -> None:
    """Explain the next statements to whoever reads the kernel."""
    emit("comment", text)
