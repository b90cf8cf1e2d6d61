"""Tracing: a kernel's function runs once, and records steps that make kernel IR afterwards.

The IR has to wait, since a later line may decide an earlier tensor's AutoLayout.
"""

import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, Literal, NamedTuple, TypeAlias

from dpx.block._group import Held, WorkGroup
from dpx.block._layouts import (
    AutoLayout,
    Distributed,
    TensorLayout,
    Threads,
    index_bits,
    layouts_agree,
)
from dpx.compiler import ir
from dpx.compiler.strides import Shape
from dpx.compiler.target import Target
from dpx.engine.dtypes import as_dtype
from dpx.engine.trace import user_line

Inference: TypeAlias = Callable[[Distributed], Distributed | None]

_MOST_REGISTERS = 1024
_CHECKS = (ValueError, TypeError, IndexError, OverflowError)


@dataclass(eq=False)
class Partition:
    """Warps that run the same code. Unless it is given, the first layout sets their number."""

    warps: int | None


@dataclass(eq=False)
class Scope:
    """The steps of the kernel, or of a function that the kernel passes to dpx."""

    kind: Literal["kernel", "loop", "combiner", "default partition", "worker"]
    partition: Partition
    steps: list[tuple[str, Callable[[WorkGroup], None]]] = field(default_factory=list)

    def emit(self, group: WorkGroup) -> None:
        """Make the IR of each step."""
        outer = group.line
        for group.line, step in self.steps:
            with errors_at(group.line):
                step(group)
        group.line = outer


class Scoped:
    """Something that exists only in the kernel, and only in the scope that made it."""

    def __init__(self) -> None:
        self._scope = kernel_trace().scopes[-1]


class BaseTensor(Scoped):
    """The type of a tensor or scalar, and its registers once its step has made them."""

    _held: Held

    def __init__(self, dtype: ir.DType, shape: Shape, layout: TensorLayout | None) -> None:
        super().__init__()
        self.dtype, self.shape, self.layout = dtype, shape, layout if shape else None
        self._placed = self.layout if isinstance(self.layout, Distributed) else None
        self._is_used = False
        if shape:
            kernel_trace().admit(self)

    def _threads(self, group: WorkGroup) -> Threads:
        return (0,) * group.bits if self._placed is None else self._placed._threads(self.shape)


class _Link(NamedTuple):
    """How the layouts of an operand and a result follow from each other, where they do."""

    line: str
    operand: BaseTensor
    result: BaseTensor
    forward: Inference
    backward: Inference


class KernelTrace:
    """One run of a kernel's function."""

    def __init__(self, target: Target, warps: int | None) -> None:
        self.target = target
        self.root = Scope("kernel", Partition(warps))
        self.scopes = [self.root]
        self.warp_size: int | None = None
        self.worker_warps = 0
        self._tensors: list[tuple[str, BaseTensor]] = []
        self._links: list[_Link] = []

    @contextmanager
    def active(self) -> Iterator[None]:
        """Record this thread's operations."""
        outer, _state.trace = _state.trace, self
        try:
            with errors_at():
                yield
        finally:
            _state.trace = outer

    @contextmanager
    def scope(self, kind: Any, partition: Partition | None = None) -> Iterator[Scope]:
        """Record steps apart, for the step that runs them."""
        self.scopes.append(Scope(kind, partition or self.scopes[-1].partition))
        try:
            yield self.scopes[-1]
        finally:
            self.scopes.pop()

    def dtype(self, given: Any) -> ir.DType:
        """Return a dtype that the device has."""
        dtype = as_dtype(given)
        if ir.real_of(dtype) == ir.float64 and not self.target.fp64:
            raise ValueError(f"the device has no {dtype}; use single precision")
        return dtype

    def use(self, *things: Scoped) -> None:
        """Check that things can be seen from here."""
        for thing in things:
            if thing._scope not in self.scopes:
                raise ValueError(
                    f"{thing!r} was made in a {thing._scope.kind} that has ended; a value leaves "
                    "a loop or the default partition only by being returned"
                )
            if any(x.kind == "worker" for x in self.scopes[self.scopes.index(thing._scope) + 1 :]):
                raise ValueError(f"a worker sees only its arguments; pass {thing!r} as one")
            if isinstance(thing, BaseTensor):
                thing._is_used = True

    def record(self, step: Callable[[WorkGroup], None], *used: Scoped, pure: bool = False) -> None:
        """Add a step. Only `pure` ones, which compute on scalars, may stand in a combiner."""
        self.use(*used)
        if not pure and self.scopes[-1].kind == "combiner":
            raise ValueError("a function that combines elements can only compute on scalars")
        self.scopes[-1].steps.append((user_line(), step))

    # Layouts

    def admit(self, tensor: BaseTensor) -> None:
        """Check a new tensor's layout, or keep it for `resolve`."""
        if isinstance(tensor.layout, AutoLayout):
            self._tensors.append((user_line(), tensor))
        else:
            self._check(tensor, tensor.layout)

    def _check(self, tensor: BaseTensor, layout: Any) -> None:
        if not isinstance(layout, Distributed):
            raise ValueError(f"a tensor needs a distributed layout or AutoLayout, not {layout!r}")
        if layout._rank != len(tensor.shape):
            raise ValueError(f"{layout} has rank {layout._rank}, and the shape is {tensor.shape}")
        partition = tensor._scope.partition
        lanes, warps = 2 ** len(layout._lanes), 2 ** len(layout._warps)
        self.warp_size, partition.warps = self.warp_size or lanes, partition.warps or warps
        if (lanes, warps) != (self.warp_size, partition.warps):
            raise ValueError(
                f"{layout} has {warps} warps of {lanes} threads, and this code runs on "
                f"{partition.warps} warps of {self.warp_size}; its layouts must all agree on that"
            )
        registers = 2 ** len(set(index_bits(tensor.shape)) - set(layout._threads(tensor.shape)))
        if registers > _MOST_REGISTERS:
            raise ValueError(
                f"shape {tensor.shape} gives each work-item {registers} elements, and the most is "
                f"{_MOST_REGISTERS}; use more threads, or a loop over smaller tensors"
            )

    def link(
        self,
        operand: BaseTensor,
        result: BaseTensor,
        forward: Inference = lambda layout: layout,
        backward: Inference = lambda layout: layout,
    ) -> None:
        """Tie two layouts together, if one is still open; by default they are equal."""
        if operand.shape and result.shape and not (operand._placed and result._placed):
            self._links.append(_Link(user_line(), operand, result, forward, backward))

    def resolve(self) -> None:
        """Spread layouts forwards and backwards until every AutoLayout has one."""
        onward: dict[BaseTensor, list[tuple[str, BaseTensor, Inference]]] = {}
        for line, a, b, forward, backward in self._links:
            onward.setdefault(a, []).append((line, b, forward))
            onward.setdefault(b, []).append((line, a, backward))
        placed = [(tensor, tensor._placed) for tensor in onward if tensor._placed]
        for source, layout in placed:  # the list grows
            for line, tensor, infer in onward[source]:
                if not tensor._placed and (found := infer(layout)):
                    with errors_at(line):
                        self._check(tensor, found)
                    tensor._placed = found
                    placed.append((tensor, found))
        for line, a, b, forward, backward in self._links:
            if a._placed and b._placed:
                options = (forward(a._placed), b._placed, b), (backward(b._placed), a._placed, a)
                if not any(x and layouts_agree(x, y, tensor.shape) for x, y, tensor in options):
                    raise ValueError(
                        f"{line}: conflicting layouts reach an AutoLayout: {a._placed} from one "
                        f"side and {b._placed} from the other; use convert_layout, or make the "
                        "tensor once for each use"
                    )
            elif a._placed or b._placed:
                raise ValueError(
                    f"{line}: an AutoLayout here becomes {a._placed or b._placed}, and this "
                    "operation needs a SliceLayout of its axis; use convert_layout"
                )
        for line, tensor in self._tensors:
            if not tensor._placed:
                raise ValueError(
                    f"{line}: nothing decides this tensor's AutoLayout, and there is no default; "
                    "give it a layout, or call set_auto_layout on it or on a result of it"
                )


class _ThreadTrace(threading.local):
    trace: KernelTrace | None = None


_state = _ThreadTrace()


def is_tracing() -> bool:
    """Tell whether a kernel's function is running on this thread."""
    return _state.trace is not None


def kernel_trace() -> KernelTrace:
    """Return the trace that is being recorded."""
    if _state.trace is None:
        raise RuntimeError("dpx.block's operations work only inside a @block.kernel function")
    return _state.trace


def record_results(
    results: Sequence[BaseTensor], compute: Callable[..., Any], *operands: BaseTensor
) -> None:
    """Record that `compute(group, *held operands)` gives one Held, or one for each result."""

    def step(group: WorkGroup) -> None:
        made = compute(group, *(x._held for x in operands))
        for result, held in zip(results, [made] if isinstance(made, Held) else made, strict=True):
            result._held = group.move(held, result._threads(group))

    kernel_trace().record(step, *operands, pure=not any(x.shape for x in (*results, *operands)))


@contextmanager
def errors_at(line: str | None = None) -> Iterator[None]:
    """Start the message of a failed check with the user's line; by default, the traceback's."""
    try:
        yield
    except _CHECKS as error:
        frames = [*traceback.walk_tb(error.__traceback__)]
        users = [f"{f.f_code.co_filename}:{number}" for f, number in frames if not _is_ours(f)]
        if _is_ours(frames[-1][0]) and (line or users) and not hasattr(error, "_line"):
            error._line = line or users[-1]  # type: ignore[union-attr]
            error.args = (f"{line or users[-1]}: {error}",)
        raise


def _is_ours(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__", "").partition(".")[0] in ("dpx", "numpy", "contextlib")
