"""A traced program: array operations in single-assignment form."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dpx.compiler.ir import DType
from dpx.compiler.strides import Shape


@dataclass(eq=False, slots=True)
class Host:
    """A number that the host works out for each call and passes to kernels as an argument.

    It is a constant (`value`), the call's scalar at `position`, or a `function` of others.
    """

    type: type
    value: Any = None
    position: int | None = None
    function: Callable[..., Any] | None = None
    args: tuple["Host", ...] = ()

    @classmethod
    def constant(cls, value: Any) -> "Host":
        """Return a number that is the same in every call."""
        return cls(value.__class__, value)

    @property
    def is_constant(self) -> bool:
        """Whether `value` holds in every call."""
        return self.position is None and self.function is None

    def derive(self, function: Callable[..., Any], result: Any, *others: "Host") -> "Host":
        """Return `function(self, *others)`, of type `result`; constants are folded at once."""
        args = (self, *others)
        if all(x.is_constant for x in args):
            return Host(result, function(*(x.value for x in args)))
        return Host(result, function=function, args=args)

    def __repr__(self) -> str:
        if self.function is not None:
            return f"{getattr(self.function, '__name__', 'computed')}(...)"
        return repr(self.value) if self.position is None else f"scalar{self.position}"


@dataclass(eq=False, slots=True)
class Var:
    """An array that is assigned once.

    `strides` say how it is stored, if it ever is; views and updates address that storage.
    `aligned` says that it starts on a 16-byte boundary.
    """

    shape: Shape
    dtype: DType
    strides: Shape
    aligned: bool = True


class Window(NamedTuple):
    """A strided array in the storage of an equation's input; `offset` counts bytes."""

    input: int
    dtype: DType
    shape: Shape
    strides: Shape
    offset: int
    is_written: bool

    def __repr__(self) -> str:
        return f"{'out' if self.is_written else 'in'}{self.input}{list(self.shape)}"


@dataclass(eq=False, slots=True)
class Equation:
    """One operation. `op` is a name, or an object whose class has a rule.

    The first `in_place` outputs take over the storage of as many inputs, which are not read
    again. One that `has_effect` is never dropped or shared. `origin` is the user's line,
    or a call's name in a live segment; it is empty in an eager call, whose plan serves all lines.
    """

    op: Hashable
    inputs: tuple[Var, ...]
    outputs: tuple[Var, ...]
    params: dict[str, Any] = field(default_factory=dict)
    in_place: int = 0
    origin: str = ""
    has_effect: bool = False

    @property
    def name(self) -> str:
        """The operation's name."""
        return str(getattr(self.op, "name", self.op))


@dataclass(eq=False)
class Graph:
    """Equations in the order they run. It prints as a listing."""

    inputs: list[Var] = field(default_factory=list)
    equations: list[Equation] = field(default_factory=list)
    outputs: list[Var] = field(default_factory=list)

    def __str__(self) -> str:
        names: dict[Var, str] = {}

        def name(var: Var) -> str:
            return names.setdefault(var, f"v{len(names)}")

        def typed(variables: list[Var] | tuple[Var, ...]) -> str:
            return ", ".join(f"{name(v)}: {v.dtype}{list(v.shape)}" for v in variables)

        lines = [f"graph({typed(self.inputs)}):"]
        for equation in self.equations:
            args = [name(var) for var in equation.inputs]
            args += (f"{k}={getattr(v, '__name__', v)}" for k, v in equation.params.items())
            results = f"{typed(equation.outputs)} = " if equation.outputs else ""
            lines.append(f"  {results}{equation.name}({', '.join(args)})")
        return "\n".join([*lines, f"  return {', '.join(map(name, self.outputs))}"])
