"""Calling a jit function: replay a plan whose guards hold, or else run the function's Python."""

cimport cython

from dpx.caches cimport Cache
from dpx.engine.array cimport Array, reaches_host
from dpx.engine.dispatch cimport Call, Traced
from dpx.engine.replay cimport Replay, aliases
from dpx.runtime cimport SyclQueue, get_device_cached_queue
from dpx.tracing._reads cimport holds

import functools
import sys
from types import FunctionType, MethodType

import numpy as np

from dpx.compiler.target import as_target
from dpx.engine.array import array_over
from dpx.engine.host import from_interface
from dpx.engine.trace import WrongGuess, state
from dpx.program.targets import target_for
from dpx.tracing import _hooks
from dpx.tracing._lowered import Lowered
from dpx.tracing._reads import all_equal
from dpx.tracing._report import Report
from dpx.tracing._run import run
from dpx.tracing._segments import SegmentCache
from dpx.tracing._session import Session, Settings
from dpx.tracing._source import with_code
from dpx.tracing._staging import packing_splits, stage, to_numpy, view_of, write_back
from dpx.tracing._stand_ins import forward
from dpx.tracing._values import package_of
from dpx.tracing._variant import Leaf


cdef enum:
    MAX_SIGNATURES = 128
    MAX_VARIANTS = 64  # of one signature
    PATIENCE = 32  # new variants in a row, after which what is guarded evidently keeps changing
    LONGEST_PAUSE = 256  # calls between two attempts to find that a live function can be replayed

cdef object ndarray = np.ndarray
cdef object tracing = state
cdef object current_session = _hooks.current
cdef object leaf_type = Leaf
cdef object NO_FIT = object()
cdef object USUAL = object()  # the key of a segment's plan for arrays that are aligned and apart


@cython.final
cdef class Variant:
    """A Replayable, laid out for the warm path."""

    cdef list guards, inputs, hosts, pinned, leaves
    cdef SyclQueue queue
    cdef Traced segment
    cdef tuple kinds
    cdef object packer, template
    cdef bint may_split
    cdef list last_numbers, last_derived

    def __cinit__(self, described):
        self.guards, self.queue, self.segment = described.guards, described.queue, described.segment
        self.inputs, self.kinds = described.inputs, described.kinds
        self.packer, self.pinned = described.numbers, described.pinned
        self.template, self.leaves = described.template, described.leaves
        self.hosts = [(k, x) for k, x in enumerate(self.inputs) if x.is_numpy]
        is_packed = any([x.layout is None for _, x in self.hosts])
        self.may_split = is_packed and any([x.is_written for _, x in self.hosts])

    def __sizeof__(self):
        return object.__sizeof__(self) + sum([x.array.nbytes for x in self.inputs if x.place < 0])

    cdef list derive(self, list numbers):
        """Return what follows from the numbers, or None if they take another path."""
        cdef Py_ssize_t i
        last_numbers, last_derived = self.last_numbers, self.last_derived
        if last_numbers is not None:
            for i in range(len(numbers)):
                if numbers[i] is not last_numbers[i]:
                    break
            else:
                return last_derived
        try:
            derived = self.packer.evaluate(numbers)
        except Exception:  # the function's Python raises it again, or handles it
            return None
        if not all_equal(derived, self.pinned):
            return None
        self.last_numbers, self.last_derived = numbers, derived
        return derived

    cdef list operands(self, list values):
        cdef list operands = []
        cdef Py_ssize_t place
        for described in self.inputs:
            place = (<tuple>described)[0]
            operands.append((<tuple>described)[1] if place < 0 else values[place])
        if self.hosts:
            hosts, layouts = [operands[k] for k, _ in self.hosts], [x.layout for _, x in self.hosts]
            if self.may_split and packing_splits(hosts, layouts):
                return None
            for (k, _), array in zip(self.hosts, stage(hosts, layouts, self.queue)):
                operands[k] = array
        return operands

    cdef object attempt(self, tuple args, dict kwargs, object function):
        """Return the call's result, or NO_FIT."""
        cdef list values = [args, kwargs, function], numbers = []
        if not holds(self.guards, values, numbers):
            return NO_FIT
        return self.replay(values, numbers)

    cdef object replay(self, list values, list numbers):
        cdef list derived = None, operands, results
        if self.packer is not None and (derived := self.derive(numbers)) is None:
            return NO_FIT
        if (operands := self.operands(values)) is None:
            return NO_FIT
        try:
            plan = self.plan_for(operands, numbers)
            results = plan.run(operands, numbers, self.queue, 0, self.kinds)
        except Exception:  # not Ctrl-C, which must not be answered with another wait
            self.return_to_host(values, operands)
            raise
        if self.hosts:
            self.return_to_host(values, operands)
        cdef list leaves = []
        for leaf in self.leaves:
            if type(leaf) is int:
                leaves.append(values[leaf] if leaf >= 0 else derived[~leaf])
            else:
                leaves.append(array_for(<tuple>leaf, values, results))
        return filled(self.template, leaves)

    cdef Replay plan_for(self, list arrays, list numbers):
        """Guards have fixed all of a plan's key but for alignment and overlap."""
        cdef Array array
        cdef Replay usual = self.segment.plans.get(USUAL)
        cdef bint is_usual = True
        for array in arrays:
            is_usual &= <size_t>array.data % 16 == 0
        if is_usual and usual is not None:
            if not usual.written or aliases(arrays, usual.written) is None:
                return usual
        operands = (*arrays, *numbers)
        call = self.segment.sort(operands, {}, self.queue, None)
        plan = self.segment.replay_for(call, operands, {})
        if is_usual and aliases(arrays, plan.written) is None:
            self.segment.plans.put(USUAL, plan)
        return plan

    cdef object graph(self, list values, list numbers, object target):
        return self.segment.graph((*self.operands(values), *numbers), self.queue, target)

    cdef int return_to_host(self, list values, list operands) except -1:
        """NumPy knows nothing of queues, so its arrays must be up to date and free to change."""
        cdef bint is_in_place = reaches_host(self.queue)
        for k, described in self.hosts:
            if is_in_place and described.layout is not None:
                operands[k]._wait(True)
            elif described.is_written:
                write_back(values[described.place], operands[k])
        return 0


cdef object array_for(tuple leaf, list values, list results):
    cdef Py_ssize_t source = leaf[0]
    layout, offset, readonly = leaf[1], leaf[2], leaf[3]
    base = values[source] if source >= 0 else results[~source]
    if not leaf[4]:
        return base if layout is None else array_over(base, layout, offset, None, readonly)
    if isinstance(base, Array):
        results[~source] = base = to_numpy(base)
    array = base if layout is None else view_of(base, layout, offset, readonly)
    return array[()] if leaf[5] else array


cdef object filled(object template, list leaves):
    kind = type(template)
    if kind is leaf_type:
        return leaves[template.position]
    if kind is dict:
        return {key: filled(item, leaves) for key, item in template.items()}
    if kind is list:
        return [filled(item, leaves) for item in template]
    if isinstance(template, tuple):
        return tuple.__new__(kind, [filled(item, leaves) for item in template])
    return template


@cython.final
cdef class Variants:
    """The variants for arguments of one outward look, the newest first."""

    cdef list variants
    cdef Py_ssize_t misses  # the watched calls since one was replayed
    cdef Py_ssize_t pause, unwatched  # how many calls go unwatched, and how many of those are left
    cdef bint is_eager  # whether those are better off without a session

    def __cinit__(self):
        self.variants = []

    cdef void note_watched(self, bint is_live) noexcept:
        """Watching costs time, so it gets rarer while it brings no replay."""
        self.misses += 1
        self.unwatched = self.pause if is_live or self.misses > PATIENCE else 0
        if is_live or self.misses > PATIENCE:
            self.pause = min(2 * self.pause + 1, LONGEST_PAUSE)


cdef bint is_foreign_array(object value) except -1:
    kind = type(value)
    is_array = hasattr(kind, "__sycl_usm_array_interface__") and hasattr(kind, "dtype")
    return is_array and not isinstance(value, Array)


cdef object adopted(object value):
    """Another library's array in USM is taken as dpx's."""
    return from_interface(value) if is_foreign_array(value) else value


cdef inline tuple adopted_all(tuple args, dict kwargs):
    return tuple([adopted(x) for x in args]), {k: adopted(x) for k, x in kwargs.items()}


cdef class Jit:
    """A function that runs as fused kernels. See `dpx.jit`."""

    cdef readonly object _function
    cdef object device, settings, copy
    cdef bint fastmath, strict
    cdef Cache signatures
    cdef dict __dict__
    cdef object __weakref__

    _is_jit_function = True

    def __cinit__(self, function, device=None, fastmath=False, strict=False):
        if not callable(function):
            raise TypeError(f"dpx.jit takes a function, not a {type(function).__name__}")
        self._function, self.device, self.fastmath, self.strict = function, device, fastmath, strict
        self.signatures = Cache(MAX_SIGNATURES)
        segments = SegmentCache(self.fastmath)
        self.settings = Settings(package_of(function), device is not None, self.strict, segments)
        functools.update_wrapper(self, function)

    def __get__(self, instance, owner):
        return self if instance is None else MethodType(self, instance)

    def __repr__(self):
        return f"dpx.jit({self._function!r})"

    @property
    def _by_name(self):
        """A copy of the function, under a name that leads to the copy and not to this wrapper."""
        if self.copy is None:
            plain = self._function
            copy = with_code(plain, plain.__code__, plain.__globals__, plain.__closure__)
            copy.__module__, copy.__qualname__ = self.__module__, f"{self.__qualname__}._by_name"
            self.copy = copy
        return self.copy

    def __reduce__(self):
        function = self._function
        if isinstance(function, FunctionType) and find(self.__module__, self.__qualname__) is self:
            if self.__module__ != "__main__":
                return self.__qualname__
            function = self._by_name  # which cloudpickle sends by value, and pickle by name
        return restore, (function, self.device, self.fastmath, self.strict)

    cdef Call look_of(self, tuple args, dict kwargs):
        """Return a key that tells most calls apart at once, and the queue. Guards do the rest.

        None if an argument has to be `adopted` first.
        """
        cdef Call call = Call.__new__(Call)
        for value in (*args, *kwargs.values()) if kwargs else args:
            if isinstance(value, Array):
                call.key.append((<Array>value)._layout.key)
                if call.queue is None and self.device is None:
                    call.queue = (<Array>value).queue
            elif type(value) is ndarray:
                call.key.append(value.shape)
            elif type(value) is float or type(value) is int:
                call.key.append(None)
            elif is_foreign_array(value):
                return None
            else:
                call.key.append(id(type(value)))
        if call.queue is None:
            call.queue = get_device_cached_queue(self.device)
        call.key.append(<size_t>call.queue.state + reaches_host(call.queue))
        return call

    def __call__(self, /, *args, **kwargs):
        if tracing.trace is not None:  # from an operation's `describe`, or the like
            return self._function(*args, **kwargs)
        if current_session() is not None:
            return forward(self, *args, **kwargs)
        cdef Call call = self.look_of(args, kwargs)
        if call is None:
            args, kwargs = adopted_all(args, kwargs)
            call = self.look_of(args, kwargs)
        cdef Variant variant
        key = call.finish()
        cdef Variants signature = self.signatures.get(key)
        if signature is None:
            self.signatures.put(key, signature := Variants())
        try:
            for variant in signature.variants:
                if (result := variant.attempt(args, kwargs, self._function)) is not NO_FIT:
                    signature.misses = signature.pause = 0
                    return result
            if signature.unwatched == 0 or self.strict:
                return self.watched(self.session(args, kwargs, call.queue), signature, key)
            signature.unwatched -= 1
            reason = None
        except WrongGuess as guess:
            reason = str(guess)
        if signature.is_eager and reason is None:
            return self._function(*args, **kwargs)
        return live(self.session(args, kwargs, call.queue), reason)

    cdef object session(self, tuple args, dict kwargs, SyclQueue queue, report=None):
        return Session(self.settings, [args, kwargs, self._function], queue, None, report)

    cdef object watched(self, object session, Variants signature, tuple key=None):
        """Run the function's Python, and keep the call as a variant if it can be replayed."""
        values, numbers = session.guards.values, session.numbers.arguments
        described, result = run(session)
        signature.note_watched(described is None)
        signature.is_eager = described is None and self.device is None and session.is_light
        if described is None:
            return result
        cdef Variant variant = Variant(described)
        signature.variants = [variant, *signature.variants[: MAX_VARIANTS - 1]]
        if key is not None:
            self.signatures.put(key, signature)
        if session.report is not None:
            graph = variant.graph(values, numbers, session.target)
            session.report.note_plan(described.size, graph, session.target, len(described.guards))
        return variant.replay(values, numbers)

    def explain(self, /, *args, **kwargs):
        """Make the call, and return a report of how it ran, with the reasons and their lines."""
        args, kwargs = adopted_all(args, kwargs)
        queue, name = self.look_of(args, kwargs).queue, getattr(self, "__qualname__", repr(self))
        try:
            self.watched(self.session(args, kwargs, queue, report := Report(name)), Variants())
        except WrongGuess as guess:
            live(self.session(args, kwargs, queue, report := Report(name)), str(guess))
        return str(report)

    def lower(self, /, *args, target=None, **kwargs):
        """Return the graph and the kernels for these arguments, without running any.

        `target` is "cpu", "intel-gpu", "intel-gpu-no-fp64" or "cuda"; by default the device's.
        A function that is not one plan raises TypeError, with the line that ends its first.
        """
        args, kwargs = adopted_all(args, kwargs)
        queue = self.look_of(args, kwargs).queue
        target = target_for(queue.sycl_device) if target is None else as_target(target)
        session = Session(self.settings, [args, kwargs, self._function], queue, target)
        values, numbers = session.guards.values, session.numbers.arguments
        cdef Variant variant = Variant(run(session)[0])
        graph = variant.graph(values, numbers, session.target)
        return Lowered(graph, session.target, self.fastmath)


cdef object live(object session, object wrong_guess):
    """Run the function's Python without watching it."""
    if wrong_guess is not None:
        session.go_live(f"finds that {wrong_guess}")
    session.stop_watching()
    return run(session)[1]


def find(module, qualname):
    """Return what a name in a module leads to, or None."""
    found = sys.modules.get(module)
    for name in qualname.split("."):
        found = getattr(found, name, None)
    return found


def restore(function, *options):
    """Return the jit function of a pickle: the one this process has, if it was sent by name."""
    name = getattr(function, "__qualname__", "").removesuffix("._by_name")
    known = find(getattr(function, "__module__", None), name)
    if isinstance(known, Jit) and (<Jit>known).copy is function:
        return known
    return Jit(function, *options)


def jit(function=None, /, *, device=None, fastmath=False, strict=False):
    """Run a function written with NumPy or dpx.tensor as fused kernels on a SYCL device.

    The result does what the function does, on every call. Where dpx can show that a call reads
    only its inputs and changes only array elements, later calls replay its plan and run no Python.
    Otherwise the Python runs each time, and its array operations are fused in segments.

    Parameters
    ----------
    device
        A device, filter string or queue. By default that of the first usm_ndarray, or else the
        default device.
    fastmath
        Let the compiler contract and approximate floating-point operations, and assume that
        there are no NaNs or infinities.
    strict
        Raise TypeError at the first thing that keeps a call from being replayed.
    """
    if function is None:
        return functools.partial(Jit, device=device, fastmath=fastmath, strict=strict)
    return Jit(function, device, fastmath, strict)
