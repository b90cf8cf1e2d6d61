"""The warm path of every array function: one cache look-up, then a replay of its plan."""

cimport cython
from cpython.object cimport PyObject_Hash
from libc.stdlib cimport getenv

from dpx.caches cimport Cache
from dpx.runtime cimport SyclQueue, get_device_cached_queue, profiler, usm_kind_from_name
from dpx.engine.array cimport Array, Layout
from dpx.engine.replay cimport Replay, aliases, result_kind

import dataclasses
import functools
import time

import numpy as np

from dpx.compiler.graph import Host
from dpx.compiler.lowering import lower
from dpx.compiler.passes import exact_key
from dpx.program.targets import target_for
from dpx.engine.host import as_operand
from dpx.engine.primitives import scalar
from dpx.engine.trace import SCALAR_TYPES, Tracer, current, record_call, state


# What a function does with each of its parameters.
cdef enum:
    STATIC
    ARRAY
    WEAK
    SEQUENCE
    OUT

cdef enum:
    MAX_DEPTH = 100
    MAX_KEY = 4_000_000  # an item takes up to four entries

cdef object ndarray = np.ndarray
cdef object scalar_types = SCALAR_TYPES
cdef object tracing = state
cdef object tracer_type = Tracer
cdef frozenset plain_types = frozenset([type(None), bool, int, str])
cdef object float_types = (float, complex, np.inexact)
cdef object STATIC_MARK = object()  # tells a static value's type from a number's in a key
cdef object REPEAT_MARK = object()
cdef dict NO_KEYWORDS = {}


@cython.final
@cython.freelist(4)
cdef class Call:
    def __cinit__(self):
        self.key, self.arrays, self.scalars = [], [], []

    cdef int descend(self, Py_ssize_t length) except -1:
        """Enter a container. Cython's recursion has no limit of its own, and ends in a crash."""
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise ValueError(
                f"the arguments nest more than {MAX_DEPTH} deep, or one of them contains itself"
            )
        if len(self.key) + length > MAX_KEY:
            raise ValueError("the arguments hold over a million items; pass them as an array")
        return 0

    cdef int add_array(self, Array array) except -1:
        if self.merges and self.arrays and array is self.arrays[0]:
            self.repeats.push_back(len(self.arrays) + self.repeats.size())
            self.key.append(REPEAT_MARK)
            return 0
        if array.allocation is None:
            raise ValueError("this array was made without memory; use usm_ndarray(shape, dtype)")
        if self.queue is None:
            self.queue = array.queue
        elif self.queue.context_id != array.queue.context_id:
            raise ValueError(
                f"the arrays are in different SYCL contexts, on {self.queue.sycl_device.name} and "
                f"{array.queue.sycl_device.name}; move one with to_device"
            )
        self.arrays.append(array)
        self.key.append(array._layout.key)
        self.key.append(array.readonly + 2 * (<size_t>array.data % 16 == 0))
        return 0

    cdef int add_tracer(self, object tracer) except -1:
        self.arrays.append(tracer)
        self.key.append((<Layout?>tracer._layout).key)
        self.key.append(tracer._readonly)
        return 0

    cdef int add_scalar(self, object value) except -1:
        self.scalars.append(value)
        self.key.append(value.__class__)
        return 0

    cdef int add_static(self, object value) except -1:
        """Key on a value, keeping apart those that only compare equal: 1 and True, 0.0 and -0.0."""
        self.key.append(STATIC_MARK)
        self.key.append(type(value))
        if type(value) is int or value is None:
            self.key.append(value)
        elif isinstance(value, (tuple, list)):
            self.key.append(len(value))
            self.descend(len(value))
            for item in value:
                self.add_static(item)
            self.depth -= 1
        elif isinstance(value, slice):
            self.add_static((value.start, value.stop, value.step))
        elif isinstance(value, float_types):
            self.key.append(exact_key(value))
        else:
            try:
                PyObject_Hash(value)
            except TypeError:
                value = object()  # equal to nothing, so the call is traced each time
            self.key.append(value)
        return 0

    cdef tuple finish(self):
        """Return the key; it ends with where the plan runs."""
        cdef char *forced = getenv("DPX_TARGET")
        self.key.append(<size_t>self.queue.place)
        if forced:
            self.key.append(<bytes>forced)
        return tuple(self.key)


cdef class PlanCache(Cache):
    """The plans of one function.

    A plan that writes to its inputs also depends on how they overlap. The one for inputs that lie
    apart is under the key, and any other under the key and the overlap. Until the first exists,
    the key holds the numbers of the written inputs.
    """

    cdef Replay find(self, tuple key, list arrays):
        entry = self.get(key)
        if entry is None:
            return None
        cdef bint is_plan = type(entry) is not tuple
        overlap = aliases(arrays, (<Replay>entry).written if is_plan else entry)
        if overlap is not None:
            return self.get((key, overlap))
        return entry if is_plan else None

    cpdef Replay store(self, tuple key, list arrays, Replay replay):
        if (overlap := aliases(arrays, replay.written)) is not None:
            if self.get(key) is None:
                self.put(key, replay.written)
            key = (key, overlap)
        self.put(key, replay)
        return replay


cdef class Traced:
    """An array function. See `traced`."""

    def __cinit__(self, function, arrays=(), weak=(), sequences=(), fast_math=False):
        code = function.__code__
        self.__wrapped__ = function
        self.roles = {"out": OUT}
        for role, names in ((ARRAY, arrays), (WEAK, weak), (SEQUENCE, sequences)):
            self.roles.update(dict.fromkeys(names, role))
        names = code.co_varnames[: code.co_argcount]
        self.positional = tuple([self.roles.get(name, STATIC) for name in names])
        self.rest = self.roles.get("*", STATIC)
        self.plans, self.outlines = PlanCache(1024), Cache(1024)
        self.fast_math = fast_math

    def __get__(self, instance, owner):
        return self  # a descriptor counts as a routine to inspect and pydoc

    def __reduce__(self):
        return self.__qualname__

    def __repr__(self):
        return f"<dpx function {self.__name__}>"

    def __call__(self, *args, **kwargs):
        if kwargs and kwargs.get("where") is True and "where" in self.roles:
            del kwargs["where"]  # NumPy's way to say that there is no mask
        if (trace := tracing.trace) is not None:
            if trace.is_deferred:
                return self.defer(trace, args, kwargs)
            kwargs.pop("_on", None)
            return self.invoke(args, kwargs, trace.operand, trace.static)
        return self.eagerly(args, kwargs)

    cdef object eagerly(self, tuple args, dict kwargs):
        placement = kwargs.pop("_on", None) if kwargs else None
        cdef SyclQueue queue = None if placement is None else placement[0]
        cdef Call call = self.sort(args, kwargs, queue, None, True)
        cdef Replay replay = self.replay_for(call, args, kwargs)
        usm_type = None if placement is None else placement[1]
        kind = result_kind(call.arrays) if usm_type is None else usm_kind_from_name(usm_type)
        cdef list results = replay.run(call.arrays, call.scalars, call.queue, kind)
        return results[0] if replay.rebuild is None else replay.rebuild(results)

    cpdef list run(self, tuple operands, SyclQueue queue, tuple kinds):
        """Call it on a queue, with a kind of USM for each new array in its list of results."""
        cdef Call call = self.sort(operands, NO_KEYWORDS, queue, None)
        return self.replay_for(call, operands, NO_KEYWORDS).run(
            call.arrays, call.scalars, queue, 0, kinds
        )

    def graph(self, tuple operands, SyclQueue queue not None, target):
        """Return the graph that `run` would lower, if the queue's device had that Target."""
        cdef Call call = self.sort(operands, NO_KEYWORDS, queue, None)
        return self.record(call, operands, NO_KEYWORDS, target)[0].graph

    cdef Call sort(self, tuple args, dict kwargs, SyclQueue queue, deferred, bint merges=False):
        cdef Call call = Call.__new__(Call)
        cdef Py_ssize_t i
        call.queue, call.deferred, call.merges = queue, deferred, merges
        for i in range(len(args)):
            self.add(call, args[i], self.role_at(i), args, kwargs)
        for name, value in kwargs.items():
            call.key.append(name)
            self.add(call, value, self.roles.get(name, STATIC), args, kwargs)
        if call.queue is None:
            call.queue = get_device_cached_queue()
        return call

    cdef Replay replay_for(self, Call call, tuple args, dict kwargs):
        key = call.finish()
        cdef Replay replay = self.plans.find(key, call.arrays)
        if replay is None:
            replay = self.plans.store(key, call.arrays, self.build(call, args, kwargs))
        return replay

    cdef object defer(self, object trace, tuple args, dict kwargs):
        """Put the call on a deferred trace. Only the first of its kind is traced for that."""
        placement = kwargs.pop("_on", None) if kwargs else None
        cdef Call call = self.sort(args, kwargs, trace.queue, trace)
        call.key.append(trace.target_key)
        key = tuple(call.key)
        if (outline := self.outlines.get(key)) is None:
            given = tuple([blank(x, self.role_at(i), trace) for i, x in enumerate(args)])
            named = {k: blank(x, self.roles.get(k, STATIC), trace) for k, x in kwargs.items()}
            function = functools.partial(self.substituted, given, named, ())
            self.outlines.put(key, outline := trace.outline(function, call.arrays, call.scalars))
        return trace.append(outline, call.arrays, call.scalars, placement and placement[1])

    def substituted(self, tuple args, dict kwargs, repeats, tracers, hosts):
        """Call the function with tracers and Hosts in place of its operands, in their order."""
        tracers = list(tracers)
        for place in repeats:
            tracers.insert(place, tracers[0])
        return self.invoke(args, kwargs, Substitute(iter(tracers), iter(hosts)), None)

    cdef int role_at(self, Py_ssize_t i) noexcept:
        return self.positional[i] if i < len(self.positional) else self.rest

    cdef int add(self, Call call, object value, int role, tuple args, dict kwargs) except -1:
        if role == STATIC or value is None:
            if call.deferred is not None and type(value) not in plain_types:
                value = call.deferred.static(value)
            return call.add_static(value)
        if role == SEQUENCE:
            call.add_static(len(as_sequence(value)))
            for item in value:
                self.add(call, item, ARRAY, args, kwargs)
            return 0
        if isinstance(value, Array):
            if call.deferred is not None:
                return call.add_tracer(call.deferred.operand(value))
            return call.add_array(value)
        if isinstance(value, tracer_type):
            if call.deferred is None:
                current()
            return call.add_tracer(value)
        if role == OUT:
            raise TypeError(f"out must be a dpx array, not a {type(value).__name__}")
        if isinstance(value, ndarray) and value.ndim == 0:
            value = value[()]
        if isinstance(value, scalar_types):
            return call.add_scalar(value)
        if call.deferred is not None:
            return call.add_tracer(call.deferred.operand(value))
        queue = call.queue or first_queue([*args, *kwargs.values()]) or get_device_cached_queue()
        return call.add_array(as_operand(value, queue))

    cdef object invoke(self, tuple args, dict kwargs, operand, static):
        """Call the function on tracers, which `operand` supplies in the order of `add`."""
        code = self.__wrapped__.__code__
        required = code.co_argcount - len(self.__wrapped__.__defaults__ or ())
        module = self.__wrapped__.__module__ or ""
        if not module.startswith("dpx.tensor") or code.co_name.startswith("_"):
            required = min(code.co_posonlyargcount, required)  # None may mean something to these
        for i, x in enumerate(args[:required]):
            if x is None and self.role_at(i) != STATIC:
                raise TypeError(f"{self.__name__} takes arrays and numbers, and got None")
        given = [convert(x, self.role_at(i), operand, static) for i, x in enumerate(args)]
        named = {
            name: convert(x, self.roles.get(name, STATIC), operand, static)
            for name, x in kwargs.items()
        }
        return self.__wrapped__(*given, **named)

    cdef tuple record(self, Call call, tuple args, dict kwargs, target):
        """Trace the call; a second time if it turns out to write where its arrays overlap."""
        function = functools.partial(self.substituted, args, kwargs, call.repeats)
        given = (function, call.arrays, call.scalars, call.queue, target)
        recording = record_call(*given)
        written = recording.written
        if (shared := aliases(call.arrays, written)) is not None:
            recording = record_call(*given, shared)
        return recording, written

    cdef Replay build(self, Call call, tuple args, dict kwargs):
        start, target = time.perf_counter(), target_for(call.queue.sycl_device)
        if self.fast_math:
            target = dataclasses.replace(target, fast_math=True)
        recording, written = self.record(call, args, kwargs, target)
        plan = lower(recording.graph, target)
        if profiler is not None:
            profiler.note("plan", self.__wrapped__.__name__, start)
        replay = Replay(plan, call.queue, recording.results, written)
        replay.rebuild = recording.rebuild
        return replay


cdef class Substitute:
    """Hands out the stand-in of each of a call's operands in turn."""

    cdef object tracers, hosts

    def __cinit__(self, tracers, hosts):
        self.tracers, self.hosts = tracers, hosts

    def __call__(self, value):
        if isinstance(value, ndarray) and value.ndim == 0:
            value = value[()]
        return next(self.hosts if isinstance(value, scalar_types) else self.tracers)


cdef object blank(object value, int role, object trace):
    """Return an argument with placeholders for its operands, so that none of them is kept."""
    if role == STATIC or value is None:
        return trace.static(value)
    if role == SEQUENCE:
        return [blank(item, ARRAY, trace) for item in value]
    is_scalar = isinstance(value, scalar_types) or (isinstance(value, ndarray) and not value.ndim)
    return 0 if is_scalar else Ellipsis


cdef object as_sequence(object value):
    if not isinstance(value, (list, tuple)):
        raise TypeError(f"expected a list or tuple of arrays, and got a {type(value).__name__}")
    if any([item is None for item in value]):
        raise TypeError("expected a list or tuple of arrays, and one of its items is None")
    return value


cdef object convert(object value, int role, operand, static):
    if role == STATIC or value is None:
        return value if static is None else static(value)
    if role == SEQUENCE:
        return [convert(item, ARRAY, operand, static) for item in as_sequence(value)]
    if not isinstance(value, (Tracer, Host)):
        value = operand(value)
    if role != WEAK and isinstance(value, Host):
        if role == OUT:
            raise TypeError("out must be an array, not a number")
        return scalar(value)
    return value


cdef SyclQueue first_queue(list arguments):
    """The queue of the first array that is an argument, or an item of one."""
    for argument in arguments:
        for value in argument if isinstance(argument, (list, tuple)) else [argument]:
            if isinstance(value, Array):
                return (<Array>value).queue
    return None


def with_shortcut(function, method):
    """Return an operator's method, which goes straight to its function for the usual operands."""
    if not isinstance(function, Traced):
        return method

    def shortened(self, other):
        is_usual = isinstance(other, Array) or type(other) is float or type(other) is int
        if is_usual and tracing.trace is None:
            return (<Traced>function).eagerly((self, other), NO_KEYWORDS)
        return method(self, other)

    return shortened


def traced(*arrays, weak=(), sequences=()):
    """Make an array function from one that is written for tracers.

    It is traced once for each combination of layouts and other arguments, and its plan is
    replayed after that. Inside another trace it is simply called. It returns a tracer, a list or
    tuple of them, or None. A call may add `_on=(queue, usm_type)` to say where it runs;
    with None for `usm_type`, the results follow the operands as usual.

    Parameters
    ----------
    *arrays
        The parameters that take an array; a number becomes a 0-d array. "*" stands for *args.
        A parameter called `out` always takes a dpx array.
    weak
        Those that take an array or a number, which arrives as a `Host` without a dtype.
    sequences
        Those that take a list of arrays.
    """

    def decorate(function):
        wrapper = Traced(function, arrays, weak, sequences)
        for name in ("__module__", "__name__", "__qualname__", "__doc__"):
            setattr(wrapper, name, getattr(function, name))
        return wrapper

    return decorate
