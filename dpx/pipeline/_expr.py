"""The expressions that Funcs are defined by."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from dpx.compiler import ir, ops
from dpx.compiler.ir import DType
from dpx.compiler.ir.types import common_type
from dpx.compiler.ops.operators import Operators
from dpx.engine.dtypes import as_dtype

Operand: TypeAlias = "Expr | complex | np.generic"

_SIGNS = {"add": 1, "subtract": -1}

_numbers = itertools.count()


class PipelineError(ValueError):
    """A definition or a schedule is not legal, or a pipeline would read outside an input."""


def unique_name(prefix: str) -> str:
    """Return a name for something that was given none."""
    return f"{prefix}{next(_numbers)}"


class Expr(Operators):
    """A value at each point of a grid.

    Mixed types combine as in C, a Python number takes the type of the other operand, and `/`
    on integers rounds down.

    Attributes
    ----------
    dtype
        The type of the value.
    """

    # kind      detail          args
    # var       its name
    # const     the number
    # param     the Param
    # extent    (Input, axis)
    # call      Input or Func   the coordinates
    # op        the op's row    the operands
    # cast                      the operand
    # edge                      (x, low, high, inside, anywhere): `anywhere`, which is simply
    #                           `inside` where low <= x <= high
    __slots__ = ("_args", "_detail", "_kind", "_reads", "dtype")

    def __init__(self, kind: str, dtype: DType, detail: Any = None, *args: "Expr") -> None:
        self._kind = kind
        self.dtype = dtype
        self._detail = detail
        self._args = args
        self._reads: bool = kind == "call" or any(arg._reads for arg in args)

    __array_ufunc__ = None

    @staticmethod
    def _apply(name: str, *operands: Operand) -> "Expr":
        return apply(name, *operands)

    def __bool__(self) -> bool:
        raise TypeError("an Expr has no truth value; use select(condition, a, b), and & | ~")


class Var(Expr):
    """A coordinate of the grid, and the name of its loop. Vars of one name are the same."""

    __slots__ = ()

    def __init__(self, name: str | None = None) -> None:
        super().__init__("var", ir.int32, unique_name("v") if name is None else str(name))

    @property
    def name(self) -> str:
        """The name that the loop nest shows."""
        return str(self._detail)

    def __repr__(self) -> str:
        return f"Var({self.name!r})"


class RVar(Var):
    """One coordinate of a reduction domain."""

    __slots__ = ("_domain", "_extent", "_min")

    def __init__(self, name: str, domain: "RDom", start: Operand, extent: Operand) -> None:
        super().__init__(name)
        self._domain = domain
        self._min, self._extent = as_bound(start), as_bound(extent)


class RDom:
    """A box of points that an update visits in order, `x` fastest.

    `ranges` holds a (min, extent) for each dimension; use `r.x`, `r.y`, `r.z` or `r[i]`.
    """

    def __init__(self, ranges: Sequence[tuple[Operand, Operand]], name: str | None = None) -> None:
        name = unique_name("r") if name is None else name
        if not ranges or not all(isinstance(x, tuple | list) and len(x) == 2 for x in ranges):
            raise TypeError("an RDom takes a list of (min, extent) pairs, such as [(0, 10)]")
        suffixes = itertools.chain("xyzw", itertools.count(4))
        self._vars = [RVar(f"{name}${s}", self, *x) for x, s in zip(ranges, suffixes, strict=False)]

    def __getitem__(self, dimension: int) -> RVar:
        return self._vars[dimension]

    x = property(lambda self: self[0], doc="The first dimension.")
    y = property(lambda self: self[1], doc="The second dimension.")
    z = property(lambda self: self[2], doc="The third dimension.")


class Param(Expr):
    """A number that can change between runs without a new kernel.

    Attributes
    ----------
    name
        What messages call it.
    """

    __slots__ = ("_value", "name")

    def __init__(self, dtype: Any, value: complex | None = None, name: str | None = None) -> None:
        super().__init__("param", as_dtype(dtype), self)
        self.name = unique_name("p") if name is None else name
        self._value: Any = None
        if value is not None:
            self.set(value)

    def set(self, value: complex) -> None:
        """Give it the value that later runs use."""
        if self.dtype.kind in "iu" and not isinstance(value, int | np.integer):
            raise TypeError(f"the Param {self.name} is {self.dtype}, and cannot hold {value!r}")
        self._value = np.array(value, self.dtype).item()


class Input:
    """An array that a pipeline reads: `image[x, y]` is element [x, y] of the array.

    It is a NumPy array, used in place where the device can, or a usm_ndarray. `shape` holds its
    extents as expressions.
    """

    def __init__(self, array: Any, name: str | None = None) -> None:
        self.name = unique_name("input") if name is None else name
        if not hasattr(array, "__array_interface__") and not hasattr(array, "sycl_queue"):
            raise TypeError(f"an Input takes a NumPy or dpx array, not a {type(array).__name__}")
        self.dtype = as_dtype(array.dtype)
        self.shape = tuple(Expr("extent", ir.int32, (self, i)) for i in range(len(array.shape)))
        self._array = array

    def set(self, array: Any) -> None:
        """Read another array, of the same dtype and rank, in later runs."""
        other = Input(array)
        if (other.dtype, len(other.shape)) != (self.dtype, len(self.shape)):
            raise TypeError(
                f"the Input {self.name} takes {self.dtype} in {len(self.shape)} dimensions, "
                f"not {other.dtype} in {len(other.shape)}"
            )
        self._array = array

    def __getitem__(self, point: Any) -> Expr:
        return Expr("call", self.dtype, self, *coordinates(point, self.name, len(self.shape)))


def as_expr(value: Any, like: DType | None = None) -> Expr:
    """Return an expression; a Python number takes the dtype `like` if its kind fits."""
    if isinstance(value, Expr):
        return value
    if isinstance(value, RDom) and len(value._vars) == 1:
        return value[0]
    if not isinstance(value, int | float | complex | np.number | np.bool_):
        raise TypeError(f"a {type(value).__name__} is not an expression; index a Func or Input")
    dtype = ir.as_expr(value, None if like is None else ir.const(0, like)).dtype
    return Expr("const", dtype, np.array(value, dtype).item())


def coordinates(point: Any, name: str, rank: int | None) -> list[Expr]:
    """Return an index as integer expressions, one for each dimension."""
    found = [as_expr(x) for x in (point if isinstance(point, tuple) else (point,))]
    if rank is not None and len(found) != rank:
        raise PipelineError(f"{name} has {rank} dimensions, and is indexed with {len(found)}")
    for x in found:
        if x.dtype.kind not in "iu":
            raise TypeError(f"{name} is indexed with a {x.dtype}; cast it to an integer")
    return found


def as_bound(value: Operand) -> Expr:
    """Return an integer expression that is known before a pipeline runs."""
    expr = as_expr(value)
    if expr.dtype.kind not in "iu" or any(
        x._kind in ("var", "call") for x in subexpressions([expr])
    ):
        raise PipelineError("a bound must be an integer made of numbers, Params and Input shapes")
    return expr


def subexpressions(roots: Iterable[Expr], leaves: Sequence[str] = ()) -> Iterator[Expr]:
    """Yield every subexpression once, operands first, without entering the kinds `leaves`."""
    seen: set[Expr] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        expr, expanded = stack.pop()
        if expanded:
            yield expr
        elif expr not in seen:
            seen.add(expr)
            args = () if expr._kind in leaves else expr._args
            stack += [(expr, True), *((arg, False) for arg in reversed(args))]


def split_offset(x: Expr) -> tuple[Expr, int]:
    """Return `base` and `n` of an int32 `base + n` or `base - n`; else the expression and 0."""
    if x._kind == "op" and x.dtype == ir.int32 and x._args[-1]._kind == "const":
        if sign := _SIGNS.get(x._detail.name):
            return x._args[0], sign * x._args[1]._detail
    return x, 0


def cast(dtype: Any, value: Operand) -> Expr:
    """Convert a value as NumPy's `astype` does."""
    dtype = as_dtype(dtype)
    expr = as_expr(value, dtype)
    return expr if expr.dtype == dtype else Expr("cast", dtype, None, expr)


def _unified(operands: Sequence[Operand]) -> list[Expr]:
    like = next((x.dtype for x in operands if isinstance(x, Expr)), None)
    exprs = [as_expr(x, like) for x in operands]
    dtype = exprs[0].dtype
    for expr in exprs:
        dtype = common_type(dtype, expr.dtype)
    return [cast(dtype, as_expr(x, dtype)) for x in operands]


def apply(name: str, *operands: Operand) -> Expr:
    """Apply a row of the op table. Integers that must become floats become float32."""
    args = _unified(operands)
    dtype = args[0].dtype
    row = ops.lookup("floor_divide" if name == "divide" and dtype.kind in "iu" else name)
    inputs, output = ops.resolve(row, [x.dtype for x in args], True)
    if dtype.kind in "biu" and inputs[0].kind == "f":
        return apply(name, *(cast(ir.float32, x) for x in args))
    return Expr("op", output, row, *map(cast, inputs, args))


def select(condition: Operand, if_true: Operand, if_false: Operand) -> Expr:
    """Choose between two values. Both are evaluated, so both must read inside their inputs."""
    a, b = _unified([if_true, if_false])
    return Expr("op", a.dtype, ops.lookup("where"), cast(bool, condition), a, b)


def clamp(value: Operand, low: Operand, high: Operand) -> Expr:
    """Limit a value to [low, high]. It makes an index that depends on data safe to use."""
    return apply("maximum", apply("minimum", value, high), low)
