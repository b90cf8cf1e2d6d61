"""The reads that a replay repeats, and the tests of what they give.

Guards form a straight-line program. Each reads from an earlier value and appends its own, so an
argument is described by the path to it, and need not be kept.
"""

cimport cython
from cpython.dict cimport PyDict_GetItemWithError
from cpython.object cimport PyObject, PyTypeObject

from dpx.engine.array cimport Array

from numpy import inexact


cdef extern from "Python.h":
    PyObject *_PyType_Lookup(PyTypeObject *kind, object name)

cpdef enum Read:
    GIVEN  # the key itself
    ITEM  # of a dict, a list or a tuple
    ATTRIBUTE
    OWN  # an attribute in the holder's `__dict__`
    INHERITED  # what a class or its bases define, before any descriptor is applied
    LENGTH
    MEMBER  # whether a dict or a set has the key
    CALLED  # `key(holder)`
    IDENTICAL  # whether the holder is the value that the key numbers

cpdef enum Test:
    IS
    EQUALS
    TYPE
    NUMBER  # the type; the value goes to the plan
    EARLIER  # it is the value that `expected` numbers
    FUNCTION  # the code and the globals
    NUMPY_ARRAY
    DPX_ARRAY

MISSING = object()
cdef object missing = MISSING


cpdef object read(int how, object holder, object key):
    """Return what a read gives now, or MISSING."""
    cdef PyObject *found
    if how == OWN:
        holder = getattr(holder, "__dict__", None)
        return missing if holder is None else holder.get(key, missing)
    if how == ITEM and isinstance(holder, dict):
        found = PyDict_GetItemWithError(holder, key)
        return missing if found == NULL else <object>found
    if how == ITEM:
        return holder[key] if -len(holder) <= key < len(holder) else missing
    if how == ATTRIBUTE:
        return getattr(holder, key, missing)
    if how == INHERITED and isinstance(holder, type):
        found = _PyType_Lookup(<PyTypeObject *>holder, key)
        return missing if found == NULL else <object>found
    if how == LENGTH:
        return len(holder)
    if how == MEMBER:
        return key in holder
    return key if how == GIVEN else key(holder)


cpdef object expectation(int test, object value):
    """Return what a guard keeps in order to test for a value like this one."""
    if test == TYPE or test == NUMBER:
        return type(value)
    if test == FUNCTION:
        return type(value), value.__code__, value.__globals__
    if test == NUMPY_ARRAY:
        flags = value.flags
        return type(value), value.dtype, value.shape, value.strides, flags.writeable, flags.aligned
    if test == DPX_ARRAY:
        return value._layout, dpx_key(value), value.sycl_queue  # which keeps its address its own
    return value


cdef inline Py_ssize_t dpx_key(Array array) noexcept:
    """The queue's address, with the kind of memory and the read-only flag in its spare bits."""
    if array.allocation is None:
        return 0
    return 8 * <Py_ssize_t>array.queue.state + 2 * array.allocation.kind + array.readonly


cdef bint is_equal(object a, object b) except -1:
    """Keep apart the values that only compare equal: 1 and True, 0.0 and -0.0."""
    if a is b or type(a) is not type(b):
        return a is b
    if type(a) is tuple:
        return len(a) == len(b) and all([is_equal(x, y) for x, y in zip(a, b)])
    if type(a) is int or type(a) is str or type(a) is bytes:
        return a == b
    if isinstance(a, inexact):  # whose `repr` depends on NumPy's print options
        return a.tobytes() == b.tobytes()
    return repr(a) == repr(b) if hasattr(a, "imag") or type(a) is range else a == b


@cython.final
cdef class Guard:
    """A read from the value that `holder` numbers, and a test of what it gives."""

    def __cinit__(self, int how, Py_ssize_t holder, key, int test, expected):
        self.how, self.holder, self.key, self.test, self.expected = how, holder, key, test, expected


cdef bint holds(list guards, list values, list numbers) except -1:
    """Run guards on `values`, which gets what they read, as `numbers` gets what the plan takes."""
    cdef Guard guard
    cdef int test
    for guard in guards:
        if guard.how == IDENTICAL:
            value = values[guard.holder] is values[guard.key]
        else:
            value = read(guard.how, values[guard.holder], guard.key)
        values.append(value)
        test, expected = guard.test, guard.expected
        if test == IS:
            if value is not expected:
                return False
        elif test == EQUALS:
            if value is not expected and not is_equal(value, expected):
                return False
        elif test == TYPE or test == NUMBER:
            if type(value) is not expected:
                return False
            if test == NUMBER:
                numbers.append(value)
        elif test == EARLIER:
            if value is not values[expected]:
                return False
        elif test == DPX_ARRAY:
            if not isinstance(value, Array) or dpx_key(value) != <Py_ssize_t>(<tuple>expected)[1]:
                return False
            if (<Array>value)._layout != (<tuple>expected)[0]:
                return False
        elif type(value) is not (<tuple>expected)[0]:
            return False
        elif test == FUNCTION:
            if value.__code__ is not expected[1] or value.__globals__ is not expected[2]:
                return False
        elif expectation(test, value) != expected:
            return False
    return True


def all_equal(list values, list expected):
    """Tell whether numbers are those that a trace was specialised on."""
    return all([is_equal(value, other) for value, other in zip(values, expected)])
