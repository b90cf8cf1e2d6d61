"""What a loop reads from before it. Making the same reads again tells whether a nest still fits.

They go through the session, which guards them. None runs any of the user's code.
"""

import math
import types
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dpx.compiler.loops.statements import Area
from dpx.compiler.passes import exact_key
from dpx.engine.dispatch import Traced
from dpx.engine.trace import Tracer
from dpx.tensor import usm_ndarray
from dpx.tracing import _hooks, _numpy, _objects
from dpx.tracing._arrays import ARRAYS, is_scalar
from dpx.tracing._numbers import NumberStandIn, fixed, value_of
from dpx.tracing._reads import MISSING, Read
from dpx.tracing._source import is_traceable
from dpx.tracing._stand_ins import ArrayStandIn, unwrapped
from dpx.tracing._values import NUMBERS, Opaque, is_constant, is_sequence, name_of
from dpx.tracing.loops.graphs import overlaps_itself
from dpx.tracing.loops.values import UNBOUND, Kind, Outside, Unsupported, View, described
from dpx.tracing.loops.writer import varying_range

if TYPE_CHECKING:
    from dpx.tracing._session import Session

# What totals start from. As constants they are known to fit any float type.
_STARTS = (0, 1, -1, math.inf, -math.inf)
_LONGEST_TUPLE = 32


class Place(NamedTuple):
    """What an earlier read gave."""

    number: int


class OutsideRead(NamedTuple):
    """A read, `function(reads, *args)`. `path` names it in any nest of the same loop."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    path: Hashable


class Pinned(NamedTuple):
    """The look of a number that is written into the nest."""

    type: type
    key: Any


class Reads:
    """The reads for one run of a loop. Integers are constants, but for those that are `varying`.

    Attributes
    ----------
    looks
        For each of the `values`, all about it that a nest depends on.
    """

    def __init__(
        self, session: "Session", frame: types.FrameType, variables: Any, varying: Collection[Any]
    ) -> None:
        self.session, self.frame, self.variables, self.varying = session, frame, variables, varying
        self.steps: list[OutsideRead] = []
        self.values: list[Any] = []
        self.looks: list[Any] = []
        self.tracers: dict[int, Tracer] = {}
        self.operands: dict[Area, int] = {}
        self._staged: dict[Hashable, Any] = {}

    def make(self, step: OutsideRead) -> Any:
        """Make a read, and return the look of what it gives."""
        args = [self.values[x.number] if type(x) is Place else x for x in step.args]
        try:
            value = unwrapped(step.function(self, *args))
            if type(value) is ArrayStandIn and value._is_scalar and value._real is not None:
                value = value._real
            look = self._look(value, step.path in self.varying and step.function is not length)
        except (Unsupported, Opaque) as refusal:
            value, look = Unsupported(str(refusal)), Unsupported
        self.steps.append(step)
        self.values.append(value)
        self.looks.append(look)
        return look

    def _look(self, value: Any, is_varying: bool) -> Any:
        kind = value.__class__ if type(value) is NumberStandIn else type(value)
        if kind in ARRAYS:
            return self._array_look(value)
        if kind in NUMBERS and issubclass(kind, int | np.integer):
            low, high = bounds = varying_range(value)
            if is_varying and low <= value_of(value) <= high:
                return kind, bounds
            return Pinned(kind, int(value_of(value)))
        if kind in NUMBERS and kind is not np.bool_:
            is_start = type(value) is kind and not is_varying and value in _STARTS
            return Pinned(kind, repr(value)) if is_start else (kind,)
        if kind is bool or kind is np.bool_:
            return Pinned(kind, bool(value_of(value)))
        if is_fixed(value):
            self.session.guards.hold(value)
            return exact_key(value)
        return value.__code__ if kind is types.FunctionType else kind

    def _array_look(self, value: Any) -> Any:
        session = self.session
        try:
            x = session.tracer_of(value) if type(value) is ArrayStandIn else session.lift(value)
        except TypeError:
            raise Unsupported("reads an array whose dtype dpx does not have") from None
        self.tracers[len(self.values)], storage = x, x._storage
        sharers = (place for place, own in self.tracers.items() if own._storage is storage)
        memory = None if storage.number is None else next(sharers)
        is_readonly = x._readonly or (storage.is_packed and overlaps_host(storage.host))
        return x._layout, storage.is_numpy, is_scalar(value), is_readonly, memory

    def read(self, function: Callable[..., Any], *args: Any) -> Any:
        """Make a read, once, and return the staged value."""
        given = tuple(Place(x.place) if isinstance(x, Outside) else x for x in args)
        named = (self.steps[x.number].path if type(x) is Place else exact_key(x) for x in given)
        if (path := (function, *named)) not in self._staged:
            self.make(OutsideRead(function, given, path))
            self._staged[path] = self._as_staged(len(self.values) - 1)
        if isinstance(found := self._staged[path], Unsupported):
            raise found
        return found

    def _as_staged(self, place: int) -> Any:
        value, look = self.values[place], self.looks[place]
        if look is Unsupported or is_fixed(value):
            return value
        if type(look) is Pinned:
            return value_of(value)
        if (x := self.tracers.get(place)) is not None:
            area = Area(_name_in(self.steps[place]), x.dtype, x.shape, x.strides)
            self.operands[area] = place
            view = View.whole(area, Kind(np.ndarray if look[1] else usm_ndarray, x.dtype, place))
            view.is_readonly = look[3] or overlaps_itself(x.shape, x.strides)
            return Scalar(view) if look[2] else view
        found = Outside(place, value)
        if type(value) is tuple and (count := self.read(length, found)) <= _LONGEST_TUPLE:
            return tuple(self.read(item, found, k) for k in range(count))
        return found

    def may_overlap(self, a: Area, b: Area) -> bool:
        """Tell whether two operands may share memory in some call."""
        return bool(self.looks[self.operands[a]][4] == self.looks[self.operands[b]][4])

    def pin(self) -> None:
        """Have a replay depend on what the looks say of the numbers among its arguments."""
        for value, look in zip(self.values, self.looks, strict=True):
            if type(value) is NumberStandIn and type(look) is Pinned:
                value.fixed()
            elif type(value) is NumberStandIn and len(look) > 1:
                fixed(self.session.numbers.derive(_is_within, value, *look[1]))


def _is_within(x: int, low: int, high: int) -> bool:
    return bool(low <= x <= high)


def overlaps_host(array: Any) -> bool:
    """Tell whether two indices of a NumPy array may reach one element."""
    return overlaps_itself((*array.shape, array.itemsize), (*array.strides, 1))


class Scalar(NamedTuple):
    """One of NumPy's scalars that the device has yet to compute. Each use loads it."""

    view: View


def _name_in(step: OutsideRead) -> str:
    return next((x for x in reversed(step.args) if type(x) is str), "array")


def is_fixed(value: Any) -> bool:
    """Tell whether an object is a constant of a nest that is not a number."""
    if type(value) in NUMBERS or type(value) is NumberStandIn:
        return False
    if type(value) is types.FunctionType:
        return str(value.__module__).partition(".")[0] == "dpx" or _numpy.is_function(value)
    return value is UNBOUND or is_constant(value) or isinstance(value, Traced)


# The reads


def variable(reads: Reads, name: str) -> Any:
    """Read a variable of the function that the loop is in."""
    code = reads.frame.f_code
    if name in code.co_varnames or name in code.co_cellvars or name in code.co_freevars:
        return reads.variables.get(name, UNBOUND)
    return _global(reads, reads.frame.f_globals, name)


def _global(reads: Reads, namespace: dict[str, Any], name: str) -> Any:
    if (value := reads.session.guards.load_global(namespace, name)) is MISSING:
        raise Unsupported(f"reads {name}, which is not defined")
    return value


def outer_variable(reads: Reads, function: types.FunctionType, name: str) -> Any:
    """Read a global of a helper's, or a variable in its closure."""
    if name not in (free := function.__code__.co_freevars):
        return _global(reads, function.__globals__, name)
    value = reads.session.guards.load_cells(function)[free.index(name)]
    return UNBOUND if value is MISSING else value


def default(reads: Reads, function: types.FunctionType, key: int | str) -> Any:
    """Read a parameter's default: by name, or by its place from the end."""
    reads.session.guards.load_cells(function)
    defaults: Any = function.__kwdefaults__ if type(key) is str else function.__defaults__
    try:
        return defaults[key]
    except (LookupError, TypeError):
        raise Unsupported(f"calls {name_of(function)} with too few arguments") from None


def is_helper(reads: Reads, function: types.FunctionType) -> bool:
    """Read whether a function is one that jit traces."""
    return is_traceable(function, reads.session.settings.package)


def part(reads: Reads, holder: Any, name: str) -> Any:
    """Read the function or the object inside a bound method, or a jit function."""
    return reads.session.guards.follow(Read.ATTRIBUTE, holder, name)


def getter(reads: Reads, obj: Any, name: str) -> Any:
    """Read the function of a property, or None if an attribute is none."""
    found = reads.session.guards.inherited(type(obj), name)
    return part(reads, found, "fget") if type(found) is property else None


def attribute(reads: Reads, obj: Any, name: str) -> Any:
    """Read an attribute that no code computes."""
    if (value := _objects.plain_attribute(reads.session, obj, name)) is MISSING:
        raise Unsupported(f"reads {name}, which is not a plain attribute of {described(obj)}")
    return value


def is_settable(reads: Reads, obj: Any, name: str) -> bool:
    """Read whether assigning an attribute what it holds already would do nothing."""
    return _objects.is_plain_store(reads.session, obj, name)


def length(reads: Reads, container: Any) -> int:
    """Read the length of a list, a tuple or a dict."""
    if not (is_sequence(type(container)) or type(container) is dict):
        raise Unsupported(f"takes the length of {described(container)}, or iterates over it")
    return int(_hooks.call(len, container))


def item(reads: Reads, container: Any, key: Any) -> Any:
    """Read an item of a list, a tuple or a dict."""
    count = length(reads, container)
    if type(container) is dict:
        reads.session.guards.keys(container)
    if not (key in container if type(container) is dict else _is_position(key, count)):
        raise Unsupported(f"reads an item that {described(container)} does not have")
    return _hooks.item(container, key)


def _is_position(key: Any, count: int) -> bool:
    return isinstance(key, int | np.integer) and bool(-count <= key < count)


def computed(reads: Reads, function: Callable[..., Any], *operands: Any) -> Any:
    """Have the host work out a pure function of numbers."""
    try:
        with np.errstate(all="ignore"):
            return reads.session.numbers.derive(function, *operands)
    except (ArithmeticError, ValueError, TypeError) as error:
        raise Unsupported(f"may meet an error: {error}") from None


def repeated(
    reads: Reads, steps: Sequence[OutsideRead], looks: Sequence[Any]
) -> set[Hashable] | None:
    """Make some reads again. Return the numbers that have changed, or None if more has."""
    changed = set()
    for step, expected in zip(steps, looks, strict=True):
        if (look := reads.make(step)) != expected or type(look) is not type(expected):
            is_number = type(expected) is Pinned and expected.type not in (bool, np.bool_)
            if not (is_number and reads.values[-1].__class__ is expected.type):
                return None
            changed.add(step.path)
    return changed
