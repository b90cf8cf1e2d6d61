"""Calling a jit function: sort its arguments, find the plan that fits, and replay it."""

from cpython.object cimport PyObject

from dpx.runtime cimport (
    USM_DEVICE,
    USM_SHARED,
    USM_UNKNOWN,
    SyclQueue,
    get_device_cached_queue,
    wait_for_host,
)
from dpx.engine.array cimport Array
from dpx.engine.dispatch cimport Call, PlanCache
from dpx.engine.replay cimport Replay, aliases, result_kind

import dataclasses
import functools
import sys
from types import FunctionType, MethodType

import numpy as np

from dpx.compiler.lowering import lower
from dpx.compiler.target import as_target
from dpx.program.targets import target_for
from dpx.engine.host import from_interface
from dpx.engine.trace import Tracer, current, state
from dpx.tracing._captures import LENGTH, read
from dpx.tracing._creation import with_globals, with_traced_creation
from dpx.tracing._lowered import Lowered
from dpx.tracing._recorder import Recorder, Slot, is_array, is_number
from dpx.tracing._staging import stage, to_numpy, write_back
from dpx.tracing._tree import map_leaves


cdef extern from "Python.h":
    PyObject *PyDict_GetItem(object, object)

cdef enum:
    MAX_SIGNATURES = 128
    MAX_VARIANTS = 32  # of one signature

cdef object ndarray = np.ndarray
cdef object length = LENGTH


cdef class Arguments(Call):
    """A call whose arrays may be NumPy's."""

    cdef list given  # the arrays as the caller passed them
    cdef bint from_numpy, from_dpx

    cdef int collect(self, object tree) except -1:
        """Visit the leaves in the order of `map_leaves`."""
        kind = type(tree)
        if kind is dict or kind is list or kind is tuple or hasattr(kind, "_make"):
            self.descend(len(tree))
            self.key.append(kind)
            self.key.append(len(tree))
            if kind is dict:
                for name in tree:
                    self.add_static(name)
            for item in tree.values() if kind is dict else tree:
                self.collect(item)
            self.depth -= 1
        elif kind is ndarray or isinstance(tree, Array):
            self.key.append(None)
            self.given.append(tree)
        elif kind is float or kind is int or is_number(tree):
            self.add_scalar(tree)
        elif isinstance(tree, Tracer):
            current()
        elif is_array(tree):
            self.key.append(None)
            self.given.append(tree if isinstance(tree, ndarray) else from_interface(tree))
        else:
            self.add_static(tree)
            for name in getattr(kind, "__dataclass_fields__", ()):  # 1 equals 1.0
                self.key.append(type(getattr(tree, name, None)))
        return 0

    cdef list on_device(self, list given):
        cdef list hosts = [x for x in given if not isinstance(x, Array)]
        if not hosts:
            return given
        self.from_numpy = True
        staged = iter(stage(hosts, self.queue))
        return [x if isinstance(x, Array) else next(staged) for x in given]


cdef Arguments sort_arguments(tuple args, dict kwargs, object device):
    cdef Arguments call = Arguments.__new__(Arguments)
    call.given = []
    call.collect(args)
    call.collect(kwargs)
    for array in call.given:
        if isinstance(array, Array):
            call.from_dpx, call.queue = True, (<Array>array).queue
            break
    if device is not None or call.queue is None:
        call.queue = get_device_cached_queue(device)
    for array in call.on_device(call.given):
        call.add_array(array)
    return call


cdef class Variant:
    """A trace, with what must hold for a call to reuse it."""

    cdef Replay replay
    cdef list bindings, captured
    cdef tuple guards, shared
    cdef object template, numbers
    cdef bint takes_dpx_arrays

    cdef bint is_current(self) except -1:
        for holder, key, value in self.bindings:
            if type(holder) is dict and PyDict_GetItem(holder, key) == <PyObject *>value:
                continue
            if key is length and len(holder) == <Py_ssize_t>value:
                continue
            if read(holder, key) is not value:
                return False
        return True

    cdef bint accepts(self, list scalars) except -1:
        if self.guards is None:
            return True
        try:
            values = self.guards[0].evaluate(scalars)
        except (ArithmeticError, ValueError, TypeError):  # these numbers take another path
            return False
        for value, expected in zip(values, self.guards[1]):
            # repr tells 0.0 from -0.0, and lets a NaN match.
            if value is not expected and repr(value) != repr(expected):
                return False
        return True


cdef class Jit:
    """A function that runs as fused kernels. See `dpx.jit`."""

    cdef object function, device
    cdef bint fastmath
    cdef PlanCache variants
    cdef dict __dict__
    cdef object __weakref__

    def __cinit__(self, function, device=None, fastmath=False):
        if not callable(function):
            raise TypeError(f"dpx.jit takes a function, not a {type(function).__name__}")
        self.function, self.device, self.fastmath = function, device, fastmath
        self.variants = PlanCache(MAX_SIGNATURES)
        functools.update_wrapper(self, function)

    def __get__(self, instance, owner):
        return self if instance is None else MethodType(self, instance)

    def __repr__(self):
        return f"dpx.jit({self.function!r})"

    def __reduce__(self):
        name, function = getattr(self, "__qualname__", ""), self.function
        if self.__module__ != "__main__":
            if getattr(sys.modules.get(self.__module__), name, None) is self:
                return name
        if isinstance(function, FunctionType):
            # The function's own name leads to this wrapper, so pickle gets a copy under a name
            # that leads to the copy. cloudpickle sends it by value where it must.
            if not hasattr(self, "_by_name"):
                self._by_name = with_globals(function, function.__globals__)
                self._by_name.__qualname__ = name + "._by_name"
            function = self._by_name
        return Jit, (function, self.device, self.fastmath)

    def lower(self, *args, target=None, **kwargs):
        """Return the graph and the kernels for these arguments, without running anything.

        `target` is "cpu", "intel-gpu", "intel-gpu-no-fp64" or "cuda"; by default the device's.
        """
        cdef Arguments call = sort_arguments(args, kwargs, self.device)
        target = target_for(call.queue.sycl_device) if target is None else as_target(target)
        recorder = self.record(call, (args, kwargs), target)[0]
        return Lowered(recorder.recording.graph, recorder.target)

    def __call__(self, *args, **kwargs):
        if state.trace is not None:
            return with_traced_creation(self.function)(*args, **kwargs)
        cdef Arguments call = sort_arguments(args, kwargs, self.device)
        cdef Variant variant
        cdef list arrays
        key = call.finish()
        cdef list known = self.variants.get(key) or []
        for variant in known:
            if variant.accepts(call.scalars) and variant.is_current():
                arrays = call.arrays + call.on_device(variant.captured)
                if aliases(arrays, variant.replay.written) == variant.shared:
                    return run(variant, call, arrays)
        variant = self.build(call, (args, kwargs))
        kept = [other for other in known if (<Variant>other).is_current()]
        self.variants.put(key, [variant, *kept[: MAX_VARIANTS - 1]])
        return run(variant, call, call.arrays + call.on_device(variant.captured))

    cdef tuple record(self, Arguments call, tuple tree, target):
        if self.fastmath:
            target = dataclasses.replace(target, fast_math=True)
        given = (self.function, tree, call.arrays, call.scalars, call.queue, target)
        recorder = Recorder(*given)
        written = recorder.recording.written
        if (shared := aliases(call.arrays + recorder.captured_arrays, written)) is not None:
            recorder = Recorder(*given, recorder, shared)
        return recorder, written

    cdef Variant build(self, Arguments call, tuple tree):
        cdef Variant variant = Variant()
        recorder, written = self.record(call, tree, target_for(call.queue.sycl_device))
        graph, results, _ = recorder.recording
        variant.replay = Replay(lower(graph, recorder.target), call.queue, results, written)
        variant.shared = aliases(call.arrays + recorder.captured_arrays, written)
        variant.bindings = recorder.captures.bindings()
        variant.captured = recorder.captured
        variant.guards = recorder.guards()
        variant.template = recorder.template
        variant.numbers = recorder.returned_numbers()
        variant.takes_dpx_arrays = recorder.takes_dpx_arrays
        return variant


cdef object run(Variant variant, Arguments call, list arrays):
    cdef SyclQueue queue = call.queue
    cdef bint as_numpy = not (call.from_dpx or variant.takes_dpx_arrays)
    cdef int kind = USM_SHARED if queue.system_allocations else USM_DEVICE
    numbers = None if variant.numbers is None else variant.numbers.evaluate(call.scalars)
    try:
        results = variant.replay.run(
            arrays, call.scalars, queue, kind if as_numpy else result_kind(arrays)
        )
    except Exception:  # not Ctrl-C, which must not be answered with another wait
        if call.from_numpy:
            return_to_host(variant, call, arrays)
        raise
    if call.from_numpy:
        return_to_host(variant, call, arrays)
    if call.from_numpy or as_numpy:
        originals = {id(array): given for array, given in zip(call.arrays, call.given)}
        for i, result in enumerate(results):
            if id(result) in originals:
                results[i] = originals[id(result)]
            elif as_numpy:
                results[i] = to_numpy(result)
    if type(variant.template) is Slot and numbers is None:
        return results[0]
    return map_leaves(functools.partial(fill, results, numbers), variant.template)


def fill(results, numbers, leaf):
    return (results if leaf.is_array else numbers)[leaf.number] if type(leaf) is Slot else leaf


cdef int return_to_host(Variant variant, Arguments call, list arrays) except -1:
    """NumPy knows nothing of queues, so its arrays must be up to date and free to change."""
    cdef Array array
    for array in arrays:
        if array.allocation.kind == USM_UNKNOWN:
            wait_for_host(array.allocation, True)
    for i in variant.replay.written:
        if i < len(call.given) and isinstance(call.given[i], ndarray):
            if (<Array>arrays[i]).allocation.kind != USM_UNKNOWN:
                write_back(call.given[i], arrays[i])
    return 0


def jit(function=None, /, *, device=None, fastmath=False):
    """Run a function written with NumPy or dpx.tensor as fused kernels on a SYCL device.

    The function is traced once for each combination of shapes and dtypes. NumPy arrays in give
    NumPy arrays out; if any array is a usm_ndarray, so are the results, and the call does not
    wait for them. Numbers are kernel arguments unless Python itself needs their value.

    Parameters
    ----------
    device
        A device, filter string or queue. By default that of the first usm_ndarray, or else the
        default device.
    fastmath
        Let the compiler contract and approximate floating-point operations, and assume that
        there are no NaNs or infinities.
    """
    if function is None:
        return functools.partial(Jit, device=device, fastmath=fastmath)
    return Jit(function, device, fastmath)
