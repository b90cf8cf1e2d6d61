"""What rewritten code calls in place of each of Python's operations.

Every operation becomes `call(function, *operands)`, which the thread's session carries out. The
other hooks only skip that for plain values. They are compiled so that the callee's caller is the
user's frame, which `super()`, `locals()`, warnings and logging look at.
"""

cimport cython
from cpython.object cimport Py_TYPE, PyObject, PyTypeObject

import contextlib
import functools
import math
import operator
from types import BuiltinFunctionType

import numpy as np


cdef extern from *:
    """
    static thread_local PyObject *dpx_session = nullptr;
    static bool dpx_has_plain_lookup(PyObject *kind) {
        return ((PyTypeObject *)kind)->tp_getattro == PyObject_GenericGetAttr;
    }
    """
    PyObject *dpx_session  # borrowed from `run_in`
    bint dpx_has_plain_lookup(object kind)
    PyObject *_PyType_Lookup(PyTypeObject *kind, object name)

cdef object float32 = np.float32, float64 = np.float64, int64 = np.int64, bool_ = np.bool_
cdef object getitem = operator.getitem, setitem = operator.setitem
cdef object builtin_function = BuiltinFunctionType
cdef set of_plain_values = {
    id(f) for f in (abs, bool, float, int, len, max, min, range, round, str, *vars(math).values())
}
cdef object realise = None


def set_realiser(function):
    """Supply what turns stand-ins into real values where no session is running."""
    global realise
    realise = function


cdef class SessionFlags:
    """The part of a session that decides whether a hook may take its short cut."""

    cdef public bint is_watching  # reads are guarded, since the call may yet be replayed
    cdef public bint may_raise  # work that is not yet run may raise, so effects must wait for it


def current():
    """Return this thread's session, or None."""
    return None if dpx_session == NULL else <object>dpx_session


def run_in(SessionFlags session, function, /, *args, **kwargs):
    """Call a function with `session`, or with None, as this thread's."""
    return switched(session, function, args, kwargs)


cdef object switched(SessionFlags session, object function, tuple args, dict kwargs):
    global dpx_session
    cdef PyObject *outer = dpx_session
    dpx_session = <PyObject *>NULL if session is None else <PyObject *>session
    try:
        return function(*args, **kwargs)
    finally:
        dpx_session = outer


@cython.final
cdef class Handover:
    """What a session answers when the hook is to make the call itself.

    Unless it `is_traced`, the session is suspended meanwhile. `after` is called if it returns.
    """

    cdef object function, after
    cdef tuple args
    cdef dict kwargs
    cdef bint is_traced

    def __cinit__(self, function, tuple args, dict kwargs, bint is_traced, after=None):
        self.function, self.args, self.kwargs = function, args, kwargs
        self.is_traced, self.after = is_traced, after


cdef inline bint is_plain(object x) noexcept:
    kind = type(x)
    return (
        kind is int or kind is float or kind is str or kind is bool or x is None
        or kind is float64 or kind is float32 or kind is int64 or kind is bool_
    )


cdef inline bint is_container(object x) noexcept:
    return type(x) is list or type(x) is tuple or type(x) is dict


cdef inline bint is_unguarded() noexcept:
    return dpx_session != NULL and not (<SessionFlags>dpx_session).is_watching


cdef inline bint allows_effects() noexcept:
    return is_unguarded() and not (<SessionFlags>dpx_session).may_raise


cdef object dispatch(object function, tuple args, dict kwargs):
    if dpx_session == NULL:
        function, args, kwargs = realise((function, args, kwargs))
        return function(*args, **kwargs)
    result = (<object>dpx_session).call(function, args, kwargs)
    if type(result) is not Handover:
        return result
    cdef Handover handover = result
    if handover.is_traced:
        return handover.function(*handover.args, **handover.kwargs)
    result = switched(None, handover.function, handover.args, handover.kwargs)
    if handover.after is not None:
        handover.after()
    return result


def call(function, /, *args, **kwargs):
    if not kwargs and 0 < len(args) <= 2 and is_plain(args[0]) and is_plain(args[-1]):
        if id(function) in of_plain_values:
            return function(*args)
        if type(function) is builtin_function and allows_effects():
            if type(function.__self__) is list and function.__name__ == "append":
                return function(*args)
    return dispatch(function, args, kwargs)


def unary(function, x):
    return function(x) if is_plain(x) else dispatch(function, (x,), {})


def binary(function, a, b):
    return function(a, b) if is_plain(a) and is_plain(b) else dispatch(function, (a, b), {})


def truth(x):
    if x is True or x is False:
        return x
    if is_plain(x) or (is_container(x) and is_unguarded()):
        return bool(x)
    return dispatch(bool, (x,), {})


def identical(a, b):
    if a is b or a is None or b is None:
        return a is b
    return dispatch(operator.is_, (a, b), {})


def contained(item, container):
    if is_plain(item) and is_unguarded() and (type(container) is dict or type(container) is set):
        return item in container
    return dispatch(operator.contains, (container, item), {})


def attribute(obj, name):
    cdef PyObject *inherited
    if is_unguarded() and dpx_has_plain_lookup(type(obj)):
        inherited = _PyType_Lookup(Py_TYPE(obj), name)
        if inherited == NULL or is_container(obj):
            return getattr(obj, name)
    return dispatch(getattr, (obj, name), {})


def item(obj, key):
    if is_container(obj) and is_plain(key) and is_unguarded():
        return obj[key]
    return dispatch(getitem, (obj, key), {})


@cython.final
cdef class KeyMaker:
    """`key[a:b, c]` is the key of that subscript."""

    def __getitem__(self, key):
        return key


key = KeyMaker()


@cython.final
cdef class Destination:
    """Takes an object's place left of `=`, `+=` or after `del`."""

    cdef object obj

    def __cinit__(self, obj):
        self.obj = obj

    def __getattribute__(self, name):
        return Hooked(attribute(self.obj, name))

    def __setattr__(self, name, value):
        dispatch(setattr, (self.obj, name, value), {})

    def __delattr__(self, name):
        dispatch(delattr, (self.obj, name), {})

    def __getitem__(self, key):
        return Hooked(item(self.obj, key))

    def __setitem__(self, key, value):
        if is_container(self.obj) and is_plain(key) and is_plain(value) and allows_effects():
            self.obj[key] = value
        else:
            dispatch(setitem, (self.obj, key, value), {})

    def __delitem__(self, key):
        dispatch(operator.delitem, (self.obj, key), {})


@cython.final
cdef class Hooked:
    """Takes a value's place where Python's own syntax has to stay: `a < b < c`, `a or b`, `+=`.

    Every augmented assignment is rewritten as `+= (function, operand)`.
    """

    cdef object value

    def __cinit__(self, value):
        self.value = value

    def __bool__(self):
        return truth(self.value)

    def __richcmp__(self, Hooked other, int comparison):
        return Hooked(binary(COMPARISONS[comparison], self.value, other.value))

    def __iadd__(self, tuple update):
        return binary(update[0], self.value, update[1])


cdef tuple COMPARISONS = tuple([getattr(operator, x) for x in ("lt", "le", "eq", "ne", "gt", "ge")])


def value_of(x):
    return (<Hooked>x).value if type(x) is Hooked else x


@cython.final
cdef class Items:
    """An iterator that the session made (`is_traced`), or one whose code it does not see."""

    cdef readonly object iterator
    cdef readonly bint is_traced

    def __cinit__(self, iterator, bint is_traced):
        self.iterator, self.is_traced = iterator, is_traced

    def __iter__(self):
        return self

    def __next__(self):
        if not self.is_traced:
            return dispatch(next, (self.iterator,), {})
        return yielded(next(self.iterator))

    def __getattr__(self, name):  # `yield from` looks for send, throw and close
        method = getattr(self.iterator, name)
        return lambda *args: call(method, *args)


def iterate(x):
    if type(x) is range or (is_container(x) and is_unguarded()):
        return x
    return dispatch(iter, (x,), {})


def unpacked(x, tuple pattern):
    """Return what an assignment to nested targets may take apart.

    `pattern` has None for a plain target, `...` for a starred one, and a tuple for nested ones.
    """
    if is_plain(x):
        return x
    cdef list items = []
    cdef Py_ssize_t k, position, count = len(pattern)
    cdef Py_ssize_t star = pattern.index(...) if ... in pattern else count
    for value in iterate(x):
        items.append(value)
        if star == count and len(items) > count:
            break
    for k in range(count if len(items) >= count - (star < count) else 0):
        if type(pattern[k]) is tuple:
            position = k if k < star else k - count
            items[position] = unpacked(items[position], pattern[k])
    return items


def each_unpacked(x, tuple pattern):
    return (unpacked(value, pattern) for value in iterate(x))


def as_tuple(x):
    return tuple(x)


def through(decorator):
    return functools.partial(call, decorator)


def yielded(x):
    return x if dpx_session != NULL or is_plain(x) else realise(x)


def stored(name, x):
    """Return what to bind to a global (`name` is None) or to a nonlocal variable."""
    return yielded(x) if dpx_session == NULL else (<object>dpx_session).stored(name, x)


# The hooks below do nothing by themselves, and the session has a handler for each.


def opaque(x):
    """`x` is about to be used by syntax that has no hook."""
    return x


def exposed(x):
    """`x` is about to be assigned to several targets, and taken apart for some of them."""
    return x


def escaping(x):
    """`x` is about to be kept or changed by code that has no hooks."""
    return x


def keywords(mapping):
    """`mapping` follows `**`."""
    return mapping


def managed(manager):
    """`manager` follows `with`."""
    return manager


def handling():
    """Return a context manager for the body of a `try`."""
    return contextlib.nullcontext()


def importing(*names):
    """An import statement for these modules follows."""


def imported(*values):
    """An import statement has bound these."""


def defining_class():
    """A class statement follows."""
