"""Tracing one call of a jit function."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np

from dpx.compiler.graph import Host
from dpx.compiler.target import Target
from dpx.engine.array import Array
from dpx.engine.host import NDArray, as_operand, check_context, upload
from dpx.engine.primitives import copied, layout_like
from dpx.engine.scalars import Packer
from dpx.engine.trace import SCALAR_TYPES, Storage, Trace, Tracer, user_line
from dpx.runtime import SyclQueue
from dpx.tracing._captures import Captures, owner
from dpx.tracing._creation import with_traced_creation
from dpx.tracing._scalar import Guards, TracedScalar, is_traced
from dpx.tracing._staging import stage
from dpx.tracing._tree import map_leaves, mutables


@dataclass(slots=True)
class Slot:
    """Stands in a function's returned value for one of the plan's arrays or numbers."""

    is_array: bool
    number: int


class Recorder(Trace):
    """Runs a function on stand-ins for its arrays and numbers.

    `tree` is the call's (args, kwargs), `arrays` and `scalars` what stands at its leaves. Arrays
    that the function captures become further inputs. Where they overlap arrays that it writes,
    it is traced again with `known` as the first trace's `captured`, and with the `aliases`.

    Attributes
    ----------
    captured
        What the further inputs are: NumPy arrays, to be staged for each call, or dpx arrays.
    captured_arrays
        The same as dpx arrays, for this call.
    """

    has_scalars = True

    def __init__(
        self,
        function: Callable[..., Any],
        tree: tuple[tuple[Any, ...], dict[str, Any]],
        arrays: Sequence[Array],
        scalars: Sequence[Any],
        queue: SyclQueue,
        target: Target,
        known: "Recorder | None" = None,
        aliases: Sequence[tuple[int, int] | None] | None = None,
    ) -> None:
        super().__init__(queue, target)
        self.captured: list[Array | NDArray] = list(known.captured) if known else []
        self.captured_arrays: list[Array] = list(known.captured_arrays) if known else []
        self.takes_dpx_arrays: bool = known.takes_dpx_arrays if known else False
        self._positions: dict[Hashable, int] = dict(known._positions) if known else {}
        self._from_numpy: set[int] = set(known._from_numpy) if known else set()
        self._guards: Guards = {}
        self._returned: list[Tracer] = []
        self._returned_hosts: list[Host] = []

        tracers = iter(self.add_inputs([*arrays, *self.captured_arrays], aliases))
        numbers = iter(enumerate(scalars))
        others = []

        def stand_in(leaf: Any) -> Any:
            if is_array(leaf):
                return next(tracers)
            if is_number(leaf):
                position, value = next(numbers)
                return TracedScalar(Host(type(value), position=position), value, self._guards)
            others.append(leaf)
            return leaf

        args, kwargs = map_leaves(stand_in, tree)
        self.captures = Captures([function, *others])
        given = [(x, x.copy()) for x in mutables(args + tuple(kwargs.values()))]
        with self.active():
            returned = with_traced_creation(function)(*args, **kwargs)
            self.template = map_leaves(self._slot_for, returned)
        self._refuse_lost_changes(given, returned)
        self.recording = self.finish(self._returned)

    def _refuse_lost_changes(self, given: list[tuple[Any, Any]], returned: Any) -> None:
        """A replay changes the elements of arrays, and no Python object."""
        advice = "return the new value, or change an array in place with `a[...] = value`"
        if self.captures.undo(lambda x: isinstance(x, Tracer) or is_traced(x)):
            raise TypeError(
                f"a jit function cannot store a result in an attribute or outer variable; {advice}"
            )
        handed_back = set(map(id, mutables(returned)))
        for now, before in given:
            if id(now) not in handed_back and _items(now) != _items(before):
                kind = type(now).__name__
                raise TypeError(f"a jit function cannot change a {kind} that it is given; {advice}")

    def guards(self) -> tuple[Packer, list[Any]] | None:
        """Return the numbers that the trace is specialised on, and the values they had."""
        return (_packer(self._guards), list(self._guards.values())) if self._guards else None

    def returned_numbers(self) -> Packer | None:
        """Return what computes the numbers among the results."""
        return _packer(self._returned_hosts) if self._returned_hosts else None

    def _slot_for(self, leaf: Any) -> Any:
        if is_traced(leaf):
            self._returned_hosts.append(leaf.host)
            return Slot(False, len(self._returned_hosts) - 1)
        if isinstance(leaf, Tracer) or is_array(leaf):
            tracer = leaf if isinstance(leaf, Tracer) else self._lift(leaf)
            if tracer._storage.input in self._from_numpy:  # the caller may change the result
                tracer = copied(tracer, layout_like(tracer.dtype, [tracer]))
            self._returned.append(tracer)
            return Slot(True, len(self._returned) - 1)
        if any(isinstance(x, Tracer) for x in Captures([leaf]).reached):
            raise TypeError(
                f"a jit function cannot return arrays inside a {type(leaf).__name__}; "
                "return them in tuples, named tuples, lists or dicts"
            )
        return leaf

    def operand(self, value: Any) -> Tracer | Host:
        if is_traced(value):
            return value.host
        if isinstance(value, SCALAR_TYPES):
            return Host.constant(value)
        return self._lift(value)

    def static(self, value: Any) -> Any:
        def plain(leaf: Any) -> Any:
            if isinstance(leaf, slice):
                return slice(*map(plain, (leaf.start, leaf.stop, leaf.step)))
            return leaf.fixed() if is_traced(leaf) else leaf

        return map_leaves(plain, value)

    def pinned(self, array: Any) -> Any:
        if id(owner(array)) in self.captures.arrays:
            self.captures.watch_elements(array)
        return array

    def _writable_storage(self, x: Tracer) -> Storage:
        if x._storage.is_element:
            raise TypeError(
                f"{user_line()}: this is a scalar, as in NumPy, and cannot be written to; "
                "x[i, ...] is a view of one element"
            )
        if x._storage.input in self._from_numpy:
            raise TypeError(
                f"{user_line()}: a jit function can change only its arguments, dpx arrays, and "
                "arrays from zeros, empty, full and the like; pass this NumPy array as an "
                "argument, or write `a = a + b` for `a += b`"
            )
        return super()._writable_storage(x)

    def _lift(self, value: Any) -> Tracer:
        """Return the input for an array that is not an argument."""
        if isinstance(value, list | tuple | range):
            value = np.asarray(self.static(value))
        if not isinstance(value, np.ndarray):
            self.takes_dpx_arrays = True
            array = value if isinstance(value, Array) else as_operand(value, self.queue)
            check_context(array, self.queue, f"{user_line()}: this array")
            return self._input((array._pointer, *_identity(array)), lambda: (array, array))
        if id(owner(value)) in self.captures.arrays:
            key: Hashable = (value.ctypes.data, *_identity(value), "live")
            tracer = self._input(key, lambda: (value, stage([value], self.queue)[0]))
        else:  # made while tracing, so it is a constant, whatever NumPy does to it later
            key = (value.tobytes(), value.shape, value.dtype)
            tracer = self._input(key, lambda: (constant := upload(value, self.queue), constant))
        self._from_numpy.add(self._positions[key])
        return tracer

    def _input(self, key: Hashable, make: Callable[[], tuple[Array | NDArray, Array]]) -> Tracer:
        if key not in self._positions:
            source, array = make()
            self._positions[key] = len(self.inputs)
            self.captured.append(source)
            self.captured_arrays.append(array)
            self.add_inputs([array])
        return self.inputs[self._positions[key]]


def is_array(leaf: Any) -> bool:
    """Tell whether an argument is passed to the plan as an array."""
    return isinstance(leaf, Array | np.ndarray) or hasattr(leaf, "__sycl_usm_array_interface__")


def is_number(leaf: Any) -> bool:
    """Tell whether it is passed as a number. A bool or an enum is a switch, to specialise on."""
    return isinstance(leaf, SCALAR_TYPES) and not isinstance(leaf, bool | Enum)


def _items(container: Any) -> list[tuple[Any, int]]:
    pairs = container.items() if isinstance(container, dict) else enumerate(container)
    return [(key, id(item)) for key, item in pairs]


def _identity(array: Array | NDArray) -> tuple[Hashable, ...]:
    return array.shape, array.strides, array.dtype


def _packer(hosts: Any) -> Packer:
    return Packer([(host, np.dtype(object)) for host in hosts])
