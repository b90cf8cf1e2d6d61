"""The warm path of a launch: from `kernel[grid](*arguments)` to an array function's call."""

cimport cython
from cpython.number cimport PyIndex_Check, PyNumber_Index

from dpx.engine.array cimport Array

import operator

from dpx.engine.host import check_context
from dpx.engine.trace import SCALAR_TYPES, Tracer

cdef object operand_types = (*SCALAR_TYPES, Tracer)
cdef object missing = object()


@cython.auto_pickle(False)
cdef class HashedOnce:
    """An immutable object that `__reduce__` describes. Every launch hashes its layouts."""

    cdef Py_hash_t known_hash

    def __hash__(self):
        if self.known_hash == 0:
            self.known_hash = hash(self.__reduce__())
        return self.known_hash

    def __eq__(self, other):
        if type(other) is not type(self):
            return NotImplemented
        return self is other or self.__reduce__() == other.__reduce__()


@cython.auto_pickle(False)
cdef class Launcher:
    """Makes `self[grid](*args, **kwargs)` call `function(grid, mask, constants, *operands)`.

    The operands are the arrays and numbers, and `mask` has a bit for each parameter that got one.
    The parameters of `signature` that are named in `fixed` always get constants.
    """

    cdef object function, signature
    cdef tuple names, is_fixed
    cdef dict defaults
    cdef Py_ssize_t fewest, most  # of the arguments that are given by position

    def __init__(self, function, signature, fixed):
        parameters = signature.parameters.values()
        self.function, self.signature = function, signature
        self.names = tuple(signature.parameters)
        self.is_fixed = tuple([name in fixed for name in self.names])
        self.defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        self.fewest = sum([p.kind is p.POSITIONAL_ONLY for p in parameters])
        self.most = sum([p.kind is not p.KEYWORD_ONLY for p in parameters])

    def __getitem__(self, grid):
        cdef GridLaunch launch = GridLaunch.__new__(GridLaunch)
        launch.launcher, launch.grid = self, as_grid(grid)
        return launch

    cdef list in_order(self, tuple args, dict kwargs):
        """Return each parameter's argument. `Signature.bind` is slow, so it gets the rare cases."""
        cdef list values = list(args)
        cdef Py_ssize_t named = 0
        if len(args) == len(self.names) or self.fewest <= len(args) <= self.most:
            for name in self.names[len(args) :]:
                named += name in kwargs
                value = kwargs.get(name, self.defaults.get(name, missing))
                if value is not missing:
                    values.append(value)
            if len(values) == len(self.names) and named == len(kwargs):
                return values
        bound = self.signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return list(bound.arguments.values())

    cdef object run(self, tuple grid, list values):
        cdef list operands = [], constants = []
        cdef Array first = None
        cdef Py_ssize_t k
        cdef object mask = 0, one = 1
        for k in range(len(values)):
            value = values[k]
            if self.is_fixed[k] or not is_operand(value):
                constants.append(value)
                continue
            operands.append(value)
            mask |= one << k
            if isinstance(value, Array) and (<Array>value).queue is not None:
                if first is None:
                    first = value
                elif first.queue.context_id != (<Array>value).queue.context_id:
                    check_context(value, first.queue, self.names[k])
        return self.function(grid, mask, constants, *operands)


cdef inline bint is_operand(object value) except -1:
    if isinstance(value, (Array, int, float)):
        return True
    return not isinstance(value, HashedOnce) and isinstance(value, operand_types)


@cython.auto_pickle(False)
cdef class GridLaunch:
    """A kernel with its grid; call it with the kernel's arguments."""

    cdef Launcher launcher
    cdef tuple grid

    def __call__(self, /, *args, **kwargs):
        self.launcher.run(self.grid, self.launcher.in_order(args, kwargs))

    def __reduce__(self):
        return operator.getitem, (self.launcher, self.grid)


cdef tuple as_grid(object grid):
    cdef tuple extents
    if type(grid) is int and grid >= 0:
        return (grid,)
    try:
        extents = tuple([PyNumber_Index(n) for n in ((grid,) if PyIndex_Check(grid) else grid)])
    except TypeError:
        raise TypeError(f"a grid is one to three ints, not {grid!r}") from None
    if not 1 <= len(extents) <= 3 or any([n < 0 for n in extents]):
        raise ValueError(f"a grid is one to three ints, none negative, not {grid!r}")
    return extents
