"""usm_ndarray, and the methods that it shares with the arrays of a trace."""

from dpx.tensor._array import Array, set_array_class
from dpx.tensor._trace import Tracer


class ArrayMethods:
    """The operators and methods of an array."""

    __slots__ = ()


class usm_ndarray(ArrayMethods, Array):  # noqa: N801 - dpctl's name
    """An N-dimensional array in the unified shared memory of a SYCL device."""

    __slots__ = ()


class TracedArray(ArrayMethods, Tracer):
    """What a function gets in place of an array while it is traced."""

    __slots__ = ()


set_array_class(usm_ndarray)
