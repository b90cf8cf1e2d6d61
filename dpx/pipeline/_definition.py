"""What a Func is made of: its stages, their loops, and where it is computed."""

from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from dpx.compiler.ir import DType
from dpx.pipeline._expr import Expr, PipelineError, RVar, Var, subexpressions
from dpx.pipeline._recursion import Recursion, Recursive

_COMMUTATIVE = ("add", "multiply", "minimum", "maximum", "bitwise_and", "bitwise_or", "bitwise_xor")


class TailStrategy(Enum):
    """What a split does about a last tile that the extent does not fill."""

    GuardWithIf = "skip the points past the end"
    Auto = GuardWithIf
    RoundUp = "test nothing; the factor must divide the extent"
    ShiftInwards = "move the tile back, and compute the overlap twice"


class LoopAlignStrategy(Enum):
    """How `compute_with` lines a stage's range up with its parent's."""

    NoAlign = "as they are"
    Auto = NoAlign
    AlignStart = "start together"
    AlignEnd = "end together"


class StageLoop(NamedTuple):
    """A loop. `name` is qualified by the loops it was split from, and `var` is its last part."""

    name: str
    var: str
    kind: str = "for"  # or unrolled, gpu_block, gpu_thread
    is_reduction: bool = False
    constant: tuple[int, int] | None = None  # its min and extent, if they never change


class Split(NamedTuple):
    """`old = min + outer * factor + inner`, by the loops' qualified names."""

    old: str
    outer: str
    inner: str
    factor: int
    tail: TailStrategy


class ComputeWith(NamedTuple):
    """A stage shares `parent`'s loops from the outermost down to `var`."""

    parent: "Definition"
    var: str
    align: dict[str | None, LoopAlignStrategy]  # None stands for every other loop


@dataclass(eq=False)
class FuncState:
    """The state of a Func. `level` is None, "inline", "root", or a (Definition, loop)."""

    name: str
    stages: list["Definition"] = field(default_factory=list)
    level: "str | tuple[Definition, str] | None" = None
    is_used: bool = False
    revision: int = 0

    @property
    def dtype(self) -> DType:
        """The type of its values."""
        return self.pure.value.dtype

    @property
    def pure(self) -> "Definition":
        """Its first stage."""
        if not self.stages:
            raise PipelineError(f"{self.name} is not defined yet; assign to {self.name}[x, ...]")
        return self.stages[0]

    def callees(self) -> list["FuncState"]:
        """Return the other Funcs that its stages read."""
        exprs = subexpressions(x for stage in self.stages for x in (*stage.args, stage.value))
        found = {x._detail: None for x in exprs if isinstance(x._detail, FuncState)}
        return [function for function in found if function is not self]


class Definition:
    """One stage: `function[args] = value` at each point of its `loops`, innermost first.

    Attributes
    ----------
    pure
        The dimension of each Var that stands alone on the left.
    domain
        The reduction variables.
    """

    def __init__(self, function: FuncState, args: list[Expr], value: Expr) -> None:
        self.function = function
        self.index = len(function.stages)
        self.args = args
        self.value = value
        self.pure = {x.name: i for i, x in enumerate(args) if type(x) is Var}
        self.splits: list[Split] = []
        self.fusion: ComputeWith | None = None
        used = [x for x in subexpressions([*args, value]) if isinstance(x, Var)]
        domains = {x._domain for x in used if isinstance(x, RVar)}
        self.domain: list[RVar] = [x for domain in domains for x in domain._vars]
        self._check(used, len(domains))
        self.loops = [
            StageLoop(r.name, r.name, "for", True, _constant_range(r)) for r in self.domain
        ]
        self.loops += (StageLoop(name, name) for name in self.pure)

    def __str__(self) -> str:
        return self.function.name + (f".update({self.index - 1})" if self.index else "")

    def _check(self, used: list[Var], domains: int) -> None:
        if not self.index and (len(self.pure) != len(self.args) or domains):
            raise PipelineError(
                f"the first definition of {self} takes distinct Vars on the left and no RDom; "
                "give it a starting value first, and update it afterwards"
            )
        if domains > 1:
            raise PipelineError(f"{self} uses {domains} RDoms; make one with all the dimensions")
        for var in used:
            if type(var) is Var and var.name not in self.pure:
                raise PipelineError(f"{self} uses {var.name}, which is not alone on its left side")
        if not self.index:
            return
        if self.value.dtype != self.function.dtype:
            raise PipelineError(
                f"{self.function.name} is {self.function.dtype}, and its update is "
                f"{self.value.dtype}; cast one of them"
            )
        # Points that differ in a pure variable are independent, which lets them run in parallel.
        for point in [
            self.args,
            *(x._args for x in self.self_references([*self.args, self.value])),
        ]:
            for name, dimension in self.pure.items():
                if type(x := point[dimension]) is not Var or x.name != name:
                    raise PipelineError(
                        f"{self} must read {self.function.name} with {name} itself as coordinate "
                        f"{dimension}; use an RDom for a recurrence along it"
                    )

    def self_references(self, exprs: list[Expr]) -> list[Expr]:
        """Return the reads of this stage's own Func."""
        return [x for x in subexpressions(exprs) if x._detail is self.function]

    def is_commutative(self) -> bool:
        """Tell whether it is `f[p] = f[p] op other`, for an op that ignores order."""
        references = self.self_references([*self.args, self.value])
        name = getattr(self.value._detail, "name", None) if self.value._kind == "op" else None
        if len(references) != 1 or name not in (*_COMMUTATIVE, "subtract"):
            return False
        (own,), (a, b) = references, self.value._args
        other = b if a is own else a if b is own and name != "subtract" else own
        return not self.self_references([other]) and all(map(_are_equal, own._args, self.args))

    def find(self, var: str) -> int:
        """Return the position of a loop, innermost first."""
        for position, loop in enumerate(self.loops):
            if loop.var == var:
                return position
        names = ", ".join(loop.var for loop in self.loops)
        raise PipelineError(f"{self} has no loop {var}; its loops are {names}")


def _constant_range(r: RVar) -> tuple[int, int] | None:
    fixed = r._min._kind == r._extent._kind == "const"
    return (r._min._detail, r._extent._detail) if fixed else None


def _are_equal(first: Expr, second: Expr) -> bool:
    def compare(pair: tuple[Expr, Expr]) -> Recursion[tuple[Expr, Expr], bool]:
        a, b = pair
        details = a._detail is b._detail or (
            a._kind == b._kind != "param" and a._detail == b._detail
        )
        alike = (a._kind, a.dtype) == (b._kind, b.dtype) and details
        return a is b or (alike and all((yield zip(a._args, b._args, strict=True))))

    return Recursive(compare)((first, second))
