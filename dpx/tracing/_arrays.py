"""Operations on arrays: recorded on the tape where dpx has them, and else run by their owner.

Whatever dpx refuses goes to the plain function with real arrays. So an error is NumPy's own.
"""

import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from dpx import tensor
from dpx.engine.array import DTYPES
from dpx.engine.trace import Tracer
from dpx.tensor import usm_ndarray
from dpx.tracing._as_numpy import AFFECTED, for_numpy
from dpx.tracing._constants import frozen, known_elements, remember
from dpx.tracing._numbers import NumberStandIn
from dpx.tracing._reads import Read
from dpx.tracing._stand_ins import ArrayStandIn, ObjectStandIn, array_stand_in, unwrapped
from dpx.tracing._values import (
    PLAIN,
    REAL_ARRAYS,
    Opaque,
    is_constant,
    is_sequence,
    like,
    name_of,
    package_of,
)

if TYPE_CHECKING:
    from dpx.tracing._session import Session

ARRAYS = REAL_ARRAYS | {ArrayStandIn}
SPLIT = "writes to NumPy arrays that overlap and cannot share one copy on the device"
# What gives an array, and not a scalar, when its result has no axes.
KEEPS_ARRAYS = frozenset(
    """T mT real imag view copy astype reshape squeeze transpose permute_dims moveaxis swapaxes
    broadcast_to broadcast_arrays array asarray asanyarray empty zeros ones full empty_like
    zeros_like ones_like full_like where tensordot roll tile __copy__ expand_dims pad block
    select piecewise isin i0 cov""".split()
)


class Unviewable(Opaque):
    """NumPy has to make a view, which is no array work and gets no warning."""


def is_numpy(x: Any) -> bool:
    """Tell whether an array, or a stand-in for one, is NumPy's."""
    return x.__class__ is not usm_ndarray


def is_scalar(x: Any) -> bool:
    """Tell whether something stands in for one of NumPy's scalars."""
    return type(x) is ArrayStandIn and x._is_scalar


def described(x: Any) -> Any:
    """Return the array or the tracer that has the shape and dtype of an array or a stand-in."""
    return x if type(x) is not ArrayStandIn else x._tracer if x._real is None else x._real


class Conversion:
    """Turns the arguments of one operation into those of dpx's function."""

    __slots__ = ("has_dpx", "is_constant", "originals", "session", "takes_objects")

    def __init__(self, session: "Session", takes_objects: bool) -> None:
        self.session, self.takes_objects = session, takes_objects
        self.originals: dict[int, tuple[Any, Tracer]] = {}  # by the id of each one's tracer
        self.has_dpx = False
        self.is_constant = session.is_watching

    def convert(self, value: Any) -> Any:
        """Return an argument with tracers for its arrays."""
        kind = type(value)
        if kind in PLAIN:
            return value
        if kind is ArrayStandIn:
            if value._is_scalar and value._real is not None:
                return value._real
            return self._noted(value, self.session.tracer_of(value))
        if kind in REAL_ARRAYS:
            return self._noted(value, self.session.lift(value))
        if kind is NumberStandIn:
            self.is_constant = False
            return value if value.numbers.is_open else value.value
        if kind is slice:
            return slice(*map(self.convert, (value.start, value.stop, value.step)))
        if is_sequence(kind):
            return like(value, self._items(value))
        if kind is ObjectStandIn:
            return self.convert(unwrapped(value))
        if is_constant(value):
            return value
        if self.takes_objects and kind.__hash__ is not None and not hasattr(kind, "__array__"):
            self.session.guards.hold(value)
            return value
        raise Opaque(f"dpx cannot take a {kind.__name__} in its place")

    def _items(self, sequence: Any) -> list[Any]:
        guards = self.session.guards
        if guards.is_open and guards.is_foreign(sequence):
            count = guards.follow(Read.LENGTH, sequence)
            sequence = [guards.follow(Read.ITEM, sequence, k, True) for k in range(count)]
        return [x if type(x) in PLAIN else self.convert(x) for x in sequence]

    def _noted(self, original: Any, tracer: Tracer) -> Tracer:
        storage = tracer._storage
        self.originals[id(tracer)] = original, tracer
        self.has_dpx |= not storage.is_numpy
        self.is_constant &= storage.recipe is not None
        return tracer


def operate(
    session: "Session",
    plain: Any,
    args: Any,
    kwargs: dict[str, Any],
    ours: Any = None,
    *,
    name: str = "",
    makes_numpy: bool | None = None,
    takes_objects: bool = False,
) -> Any:
    """Do what `plain(*args, **kwargs)` does, by calling `ours`, or itself, on tracers.

    The results are NumPy's if `makes_numpy`; by default, unless an operand is dpx's.
    """
    operands = Conversion(session, takes_objects)
    written: list[Any] = []
    session.written = written
    try:
        if session.traps_errors:
            raise Opaque("only NumPy raises the floating-point errors that np.errstate asks for")
        given = [x if type(x) in PLAIN else operands.convert(x) for x in args]
        named = {key: operands.convert(x) for key, x in kwargs.items()} if kwargs else kwargs
        makes_numpy = session.makes_numpy = (
            not operands.has_dpx if makes_numpy is None else makes_numpy
        )
        if makes_numpy and id(plain) in AFFECTED:
            ours = for_numpy(plain, given, is_scalar(args[0]))
        result = session.deferred(ours or plain, given, dict(named))
        if result is NotImplemented:
            raise Opaque("dpx does not take these operands")
        wrapped = _wrapped(operands, result, name, written)
    except Exception as error:
        is_own = isinstance(error, Opaque | TypeError)
        must_plan = session.is_dry or session.settings.is_strict
        if error is session.failure or written or (must_plan and not is_own):
            raise
        failure: Exception = error.with_traceback(None)
    else:
        if session.is_split and any(storage.host is not None for storage in written):
            session.for_untraced(None, SPLIT)
        if operands.is_constant and makes_numpy and isinstance(result, Tracer) and not written:
            remember(plain, given, named, result)
        return wrapped
    is_dpx = operands.has_dpx or makes_numpy is False or any(type(x) is usm_ndarray for x in args)
    del operands
    return by_owner(session, plain, args, kwargs, failure, not is_dpx, name)


def _wrapped(operands: Conversion, result: Any, name: str, written: list[Any]) -> Any:
    """Return the result of dpx's function as the plain one would give it."""
    session = operands.session
    if not isinstance(result, Tracer):
        if type(result) in PLAIN or type(result) is NumberStandIn or is_constant(result):
            return result
        if is_sequence(type(result)):
            return like(result, [_wrapped(operands, x, name, written) for x in result])
        if type(result) is np.ndarray:
            return constant_array(session, result)
        if written:
            session.go_live(f"gets a {type(result).__name__} from {name}")
            return result
        raise Opaque(f"it gives a {type(result).__name__}")

    makes_numpy, storage = session.makes_numpy, result._storage
    as_scalar = makes_numpy and not result._layout.shape and name not in KEEPS_ARRAYS
    sharers = [x for x, tracer in operands.originals.values() if tracer._storage is storage]
    if sharers or storage.number is None:
        is_apart = as_scalar or storage.is_numpy != makes_numpy or any(map(is_scalar, sharers))
        if id(result) in operands.originals and (storage in written or not is_apart):
            return operands.originals[id(result)][0]
        if is_apart:
            result = session.deferred(tensor.copy, [result], {})
        elif storage.is_packed:
            raise Unviewable("the array is copied to the device without its gaps")
    if makes_numpy and name and result.ndim and _swaps_bytes(operands, result):
        raise Opaque("dpx has no arrays in another byte order")
    result._readonly |= as_scalar
    return array_stand_in(result, as_scalar)


def _swaps_bytes(operands: Conversion, result: Tracer) -> bool:
    """Tell whether NumPy might keep an operand's byte order, as it does outside ufuncs."""
    hosts = (x._storage.host for _, x in operands.originals.values() if x._storage.is_packed)
    return any(not x.dtype.isnative and x.dtype.type is result.dtype.type for x in hosts)


def constant_array(session: "Session", array: Any) -> Any:
    """Return a new NumPy array that followed from guarded values; each call gets its own."""
    if session.is_watching and (array.dtype not in DTYPES or not array.flags.writeable):
        session.go_live(f"makes an array of {array.dtype}, which dpx cannot hold")
    if not session.is_watching:
        return array
    session.makes_numpy = True
    made = session.deferred(tensor.asarray, [array], {})
    remember(array.copy, (), {}, made)
    return array_stand_in(made)


def by_owner(
    session: "Session",
    plain: Any,
    args: Any,
    kwargs: dict[str, Any],
    failure: Exception,
    is_host: bool,
    name: str = "",
) -> Any:
    """Have NumPy, or eager dpx, make a call that cannot go on the tape."""
    if is_host and session.is_watching:
        try:
            return of_constants(session, plain, args, kwargs)
        except Opaque:
            pass
    label = name if name and package_of(plain) == "dpx" and is_host else name_of(plain)
    cause = str(failure).partition(";")[0]
    has_elements = any(
        type(x) in ARRAYS and described(x).ndim for x in _flat([args, *kwargs.values()])
    )
    is_work = is_host and has_elements and not isinstance(failure, Unviewable)
    warning = f"{label} runs on the host, since {cause}" if is_work else ""
    return session.untraced(plain, args, kwargs, f"calls {label}, and {cause}", warning)


def _flat(values: Any, depth: int = 2) -> list[Any]:
    nested = (_flat(x, depth - 1) if depth and type(x) in (list, tuple) else [x] for x in values)
    return [x for items in nested for x in items]


def of_constants(session: "Session", function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Call a pure function on guarded values. Raise Opaque if some argument is not one."""
    given = [frozen(session, x) for x in args]
    named = {key: frozen(session, x) for key, x in kwargs.items()}
    arrays = [x for x in _flat([given, *named.values()], 4) if type(x) is np.ndarray]
    try:
        result = function(*given, **named)
    except Exception as error:
        if arrays:  # it may have tried to write to one, and these are read-only copies
            raise Opaque(str(error)) from None
        raise
    return _adopted(session, result, arrays)


def _adopted(session: "Session", result: Any, arrays: list[Any]) -> Any:
    kind = type(result)
    if kind is np.ndarray:
        if any(np.may_share_memory(result, x) for x in arrays):
            raise Opaque("it gives a view")
        return constant_array(session, result)
    if is_sequence(kind):
        return like(result, [_adopted(session, x, arrays) for x in result])
    if not (
        is_constant(result) or kind in (slice, set, frozenset) or isinstance(result, BaseException)
    ):
        if arrays:
            raise Opaque(f"it gives a {kind.__name__}")
        session.go_live(f"makes a {kind.__name__}")
    return result


def _indexing(session: "Session") -> Any:
    """Return `getitem`, such that a mask with known elements needs no count from the device."""

    def elements_if_mask(item: Any) -> Any:
        is_mask = isinstance(item, Tracer) and item.dtype.kind == "b"
        mask = known_elements(session, item) if is_mask else None
        return item if mask is None else mask

    def index(x: Any, key: Any) -> Any:
        return x[tuple(map(elements_if_mask, key)) if type(key) is tuple else elements_if_mask(key)]

    return index


def _is_element(session: "Session", x: Any, key: Any) -> bool:
    """Tell whether a key picks one element of a NumPy array that nothing on the tape concerns."""
    if session.is_watching or type(x) is not np.ndarray or session.entries or session.copies:
        return False
    if type(key) is not tuple:
        return type(key) is int and x.ndim == 1
    return len(key) == x.ndim and all(type(k) is int for k in key) and x.dtype in DTYPES


def _is_view_by_scalar(x: Any, key: Any) -> bool:
    """Tell whether NumPy gives a view for a key with computed integers, where dpx would copy."""
    keys = key if type(key) is tuple else (key,)
    if not (any(map(is_scalar, keys)) and is_numpy(x)):
        return False
    if any(is_sequence(type(k)) or (type(k) in ARRAYS and not is_scalar(k)) for k in keys):
        return False
    return len(keys) < described(x).ndim or any(
        k is None or k is ... or type(k) is slice for k in keys
    )


def get_item(session: "Session", x: Any, key: Any) -> Any:
    """Return `x[key]`."""
    if _is_element(session, x, key):
        return x[key]
    if _is_view_by_scalar(x, key):
        key = frozen(session, key)
    is_view = key is ... or (type(key) is tuple and any(k is ... for k in key))
    ours = _indexing(session) if session.is_watching else None
    name = "view" if is_view else ""
    return operate(
        session, operator.getitem, (x, key), {}, ours, name=name, makes_numpy=is_numpy(x)
    )


def set_item(session: "Session", x: Any, key: Any, value: Any) -> Any:
    """Do `x[key] = value`."""
    if type(value) in PLAIN and _is_element(session, x, key):
        return operator.setitem(x, key, value)
    return operate(session, operator.setitem, (x, key, value), {}, makes_numpy=is_numpy(x))
