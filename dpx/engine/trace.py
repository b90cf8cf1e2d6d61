"""Tracing: arrays that record what is done to them as a graph.

Every array function is written for tracers. A tracer is a strided view of a `Storage`, just as
an array is of memory, so views and in-place updates mean what they do in NumPy. The storage
names the variable that holds its current contents, which keeps the graph single-assignment.
"""

import os
import sys
import threading
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from dpx.caches import cached
from dpx.compiler.graph import Equation, Graph, Host, Var, Window
from dpx.compiler.ir import DType
from dpx.compiler.passes import simplify
from dpx.compiler.strides import (
    Shape,
    axis_order,
    broadcast_shapes,
    broadcast_strides,
    dense_strides,
    same_strides,
)
from dpx.compiler.target import Target
from dpx.engine.array import Array, Layout
from dpx.runtime import SyclQueue

SCALAR_TYPES = (bool, int, float, complex, np.number, np.bool_)

_LIBRARIES = tuple(
    os.path.dirname(path) + os.sep for path in (os.path.dirname(__file__), np.__file__)
)


def user_line() -> str:
    """Return "file:line" of the innermost call that is in neither dpx nor NumPy."""
    frame = sys._getframe(1)
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_LIBRARIES):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


@cached
def dense_layout(dtype: DType, order: str, *operands: tuple[Shape, Shape]) -> Layout:
    """Return the layout in order "C", "F" or "K" that some (shape, strides) broadcast to."""
    shape = broadcast_shapes(*(own for own, _ in operands))
    if order == "K":
        axes = axis_order(shape, *(broadcast_strides(*operand, shape) for operand in operands))
    else:
        axes = list(range(len(shape)))[:: 1 if order == "C" else -1]
    return Layout(dtype, shape, dense_strides(shape, axes))


@dataclass(eq=False, slots=True)
class Storage:
    """What views share: the variable with the current contents, and the input it came from."""

    trace: "Trace"
    var: Var
    input: int | None = None
    usm_type: ClassVar[str] = "device"  # where results go is decided for each call


class Tracer:
    """An array while a function is traced: it has a layout, and no elements yet."""

    __slots__ = ("_layout", "_offset", "_readonly", "_storage")
    _concrete: ClassVar[type["Tracer"]]

    def __init_subclass__(cls) -> None:
        """The one subclass adds the array methods, which are defined above this module."""
        Tracer._concrete = cls

    def __init__(
        self, storage: Any, layout: Layout, offset: int = 0, readonly: bool = False
    ) -> None:
        self._storage = storage  # a Storage, or what a deferred trace has in its place
        self._layout = layout
        self._offset = offset  # in bytes
        self._readonly = readonly

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return self._layout.dtype

    @property
    def shape(self) -> Shape:
        """The extent of each axis."""
        return self._layout.shape

    @property
    def strides(self) -> Shape:
        """The step along each axis, in elements."""
        return self._layout.strides

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._layout.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._layout.size

    @property
    def sycl_queue(self) -> SyclQueue:
        """The queue that the function is traced for."""
        return self._storage.trace.queue

    @property
    def usm_type(self) -> str:
        """The kind of memory."""
        return self._storage.usm_type

    def _view(
        self,
        shape: Sequence[int],
        strides: Sequence[int] | None,
        start: int = 0,
        dtype: DType | None = None,
        readonly: bool = False,
    ) -> Self:
        """Return a view that begins `start` of this array's elements further on."""
        layout = Layout(self.dtype if dtype is None else dtype, shape, strides)
        offset = self._offset + start * self.dtype.itemsize * bool(layout.size)
        return type(self)(self._storage, layout, offset, readonly or self._readonly)

    def _is_whole(self) -> bool:
        """Tell whether this view is its storage's variable, element for element."""
        var, layout = self._storage.var, self._layout
        alike = (var.shape, var.dtype, 0) == (layout.shape, layout.dtype, self._offset)
        return alike and same_strides(var.shape, var.strides, layout.strides)

    def _elements(self) -> np.ndarray[Any, Any]:
        """Return a NumPy copy, if the trace can supply one."""
        return self._storage.trace.elements(self)

    def __repr__(self) -> str:
        return f"<traced {self.dtype}{list(self.shape)}>"


class Result(NamedTuple):
    """A returned array: a view of a graph's output, or the input `same_as` itself."""

    output: int
    layout: Layout
    offset: int
    readonly: bool
    same_as: int | None


class Recording(NamedTuple):
    """A finished trace. `written` lists the inputs that it changes.

    `rebuild` turns the list of results into what the function returned; None for a single array.
    """

    graph: Graph
    results: list[Result]
    written: tuple[int, ...]
    rebuild: Callable[[list[Any]], Any] | None = None


class WrongGuess(BaseException):
    """Raised by a check of what an array function assumed, where its trace `may_guess`."""


class _State(threading.local):
    trace: "Trace | None" = None


state = _State()


@contextmanager
def paused() -> Iterator[None]:
    """Make this thread's array functions run at once, as they do outside a trace."""
    outer, state.trace = state.trace, None
    try:
        yield
    finally:
        state.trace = outer


def current() -> "Trace":
    """Return this thread's trace."""
    if state.trace is None:
        raise RuntimeError("a traced array was used after the function that made it returned")
    return state.trace


class Trace:
    """A graph being recorded for one queue and target."""

    # Then array functions are not traced into this, and are handed to its `append` instead.
    is_deferred = False
    # Whether a function may assume something of elements in order not to read them. Then nothing
    # has happened yet, so after a WrongGuess the whole call is made again, without guesses.
    may_guess = False
    origin = ""  # for new equations

    def __init__(self, queue: SyclQueue, target: Target) -> None:
        self.queue = queue
        self.target = target
        self.graph = Graph()
        self.inputs: list[Tracer] = []
        self._written: set[int] = set()

    @contextmanager
    def active(self) -> Iterator[None]:
        """Make this thread's array functions record here."""
        outer, state.trace = state.trace, self
        try:
            yield
        finally:
            state.trace = outer

    def add_inputs(
        self,
        arrays: Sequence[Array | Tracer],
        aliases: Sequence[tuple[int, int] | None] | None = None,
    ) -> list[Tracer]:
        """Return inputs like `arrays`; an alias is an earlier input, and the bytes from it."""
        first = len(self.inputs)
        for array, alias in zip(arrays, aliases or [None] * len(arrays), strict=True):
            is_aligned = isinstance(array, Tracer) or array._pointer % 16 == 0
            var = Var(array.shape, array.dtype, array.strides, is_aligned)
            storage, offset = Storage(self, var, len(self.inputs)), 0
            if alias is not None:
                storage, offset = self.inputs[alias[0]]._storage, alias[1]
            self.graph.inputs.append(var)
            self.inputs.append(Tracer._concrete(storage, array._layout, offset, array._readonly))
        return self.inputs[first:]

    def operand(self, value: Any) -> Any:
        """Return an operand that is not a tracer as a tracer, or a number as a Host."""
        if isinstance(value, SCALAR_TYPES):
            return Host.constant(value)
        raise TypeError(f"a {type(value).__name__} cannot be an operand in an array function")

    def static(self, value: Any) -> Any:
        """Return an argument that is not an operand as the plain value that Python needs."""
        return value

    def elements(self, x: Tracer) -> np.ndarray[Any, Any]:
        """Return the elements of one of this trace's arrays."""
        raise TypeError(
            f"{user_line()}: an operation is being described here, and its arrays have no "
            "elements yet"
        )

    def record(
        self,
        op: Hashable,
        inputs: Sequence[Var],
        layouts: Sequence[Layout],
        params: dict[str, Any],
        in_place: int = 0,
        has_effect: bool = False,
    ) -> tuple[Var, ...]:
        """Append an equation, and return its outputs."""
        for layout in layouts:
            if not self.target.fp64 and layout.dtype.char in "dD":
                raise ValueError(f"{layout.dtype} needs a device with fp64; use single precision")
        outputs = tuple([Var(x.shape, x.dtype, x.strides) for x in layouts])
        for before, after in zip(inputs[:in_place], outputs, strict=False):
            after.aligned = before.aligned
        equation = Equation(op, tuple(inputs), outputs, params, in_place, self.origin, has_effect)
        self.graph.equations.append(equation)
        return outputs

    def read(self, x: Tracer) -> Var:
        """Return the variable that holds a tracer's elements as they are now."""
        storage = self._storage_of(x)
        if x._is_whole():
            return storage.var
        layout = dense_layout(x.dtype, "K", (x.shape, x.strides))
        params = {"strides": x.strides, "offset": x._offset}
        return self.record("view", [storage.var], [layout], params)[0]

    def write(self, x: Tracer, op: Hashable, operands: Sequence[Tracer], **params: Any) -> None:
        """Record an operation that changes `x`.

        Its rule gets the storage and the operands, with `shape`, `strides` and a byte `offset`
        that place `x` in the storage, and returns the storage.
        """
        storage = self._writable_storage(x)
        inputs = [storage.var, *map(self.read, operands)]
        var = storage.var
        if op == "update" and storage.input is None and x._is_whole():
            # Nothing of the old contents is left, so they need not be stored at all.
            (storage.var,) = self.record("copy", inputs[1:], [x._layout], {})
        elif x.size:
            params.update(shape=x.shape, strides=x.strides, offset=x._offset)
            layout = Layout(var.dtype, var.shape, var.strides)
            (storage.var,) = self.record(op, inputs, [layout], params, in_place=1)
            if storage.input is not None:
                self._written.add(storage.input)

    def record_in_memory(
        self,
        op: Hashable,
        operands: Sequence[Tracer],
        written: Collection[int],
        layouts: Sequence[Layout],
        params: dict[str, Any],
        has_effect: bool = False,
    ) -> tuple[Var, ...]:
        """Record an operation that addresses its operands' memory, and return its new outputs.

        It may change the operands at the positions `written`. See `Context.in_memory`.
        """
        changed = list(dict.fromkeys(self._writable_storage(operands[k]) for k in written))
        storages = list(dict.fromkeys([*changed, *map(self._storage_of, operands)]))
        number = {storage: k for k, storage in enumerate(storages)}
        windows = [
            Window(number[x._storage], x.dtype, x.shape, x.strides, x._offset, k in written)
            for k, x in enumerate(operands)
        ]
        inputs = [storage.var for storage in storages]
        updated = [Layout(var.dtype, var.shape, var.strides) for var in inputs[: len(changed)]]
        params = {"windows": windows, **params}
        outputs = self.record(op, inputs, [*updated, *layouts], params, len(changed), has_effect)
        for storage, var in zip(changed, outputs, strict=False):
            storage.var = var
            if storage.input is not None:
                self._written.add(storage.input)
        return outputs[len(changed) :]

    def _writable_storage(self, x: Tracer) -> Storage:
        if x._readonly:
            raise ValueError("the destination array is read-only")
        return self._storage_of(x)

    def _storage_of(self, x: Tracer) -> Storage:
        if x._storage.trace is not self:
            raise RuntimeError(
                f"{user_line()}: this array is left over from tracing another call; "
                "return it from the function instead of keeping it"
            )
        return x._storage

    def finish(self, returned: Sequence[Tracer]) -> Recording:
        """End the trace with these results."""
        storages = [self._storage_of(x) for x in returned]
        storages += (self.inputs[which]._storage for which in sorted(self._written))
        outputs = dict.fromkeys(storage.var for storage in storages)
        self.graph.outputs = list(outputs)
        number = {var: which for which, var in enumerate(outputs)}
        given = {id(x): which for which, x in enumerate(self.inputs)}
        results = [
            Result(number[x._storage.var], x._layout, x._offset, x._readonly, given.get(id(x)))
            for x in returned
        ]
        return Recording(simplify(self.graph), results, tuple(sorted(self._written)))


def record_call(
    function: Callable[[list[Tracer], list[Host]], Any],
    arrays: Sequence[Array | Tracer],
    scalars: Sequence[Any],
    queue: SyclQueue,
    target: Target,
    aliases: Sequence[tuple[int, int] | None] | None = None,
) -> Recording:
    """Trace `function(tracers, hosts)`, which returns a tracer, a sequence of them, or None."""
    trace = Trace(queue, target)
    tracers = trace.add_inputs(arrays, aliases)
    with trace.active():
        returned = function(tracers, [Host(x.__class__, position=k) for k, x in enumerate(scalars)])
    if isinstance(returned, Tracer):
        return trace.finish([returned])
    kind = type(returned)
    # For None, a built-in that gives None: a warm call runs no Python.
    rebuild = list.clear if returned is None else getattr(kind, "_make", kind)
    return trace.finish(returned or [])._replace(rebuild=rebuild)
