"""The attributes and methods that arrays and tracers share."""

import functools
import operator
import pickle
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from types import GenericAlias, ModuleType
from typing import Any

from dpx.tensor import (
    _compaction,
    _conversion,
    _creation,
    _elementwise,
    _indexing,
    _linalg,
    _reductions,
    _scans,
    _searching,
    _selection,
    _sorting,
    _statistics,
    _views,
)
from dpx.tensor._device import Device
from dpx.tensor._flags import Flags
from dpx.tensor._flat import flatiter
from dpx.tensor._inspection import namespace
from dpx.tensor._numpy import array_function, array_ufunc
from dpx.tensor._operators import ArrayOperators


def _method(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function of an array as its method."""

    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        return function(self, *args, **kwargs)

    method.__name__, method.__doc__ = function.__name__, function.__doc__
    vars(method)["__wrapped__"] = function  # for its signature
    return method


@functools.wraps(_elementwise.conj, updated=())
def _conj(x: Any, *args: Any, **kwargs: Any) -> Any:
    keeps_bools = x.dtype.kind == "b" and not (args or kwargs)  # the ufunc gives int8
    return x.copy("K") if keeps_bools else _elementwise.conj(x, *args, **kwargs)


def _one_sequence(values: tuple[Any, ...]) -> Any:
    """Return one sequence from either `f(2, 3)` or `f((2, 3))`."""
    return values[0] if len(values) == 1 else values


class ArrayMethods(ArrayOperators):
    """What an array offers beyond its storage, traced or not."""

    __slots__ = ()

    @property
    def itemsize(self: Any) -> int:
        """The bytes in one element."""
        return int(self._layout.itemsize)

    @property
    def nbytes(self: Any) -> int:
        """The bytes in all elements."""
        return int(self._layout.itemsize * self._layout.size)

    @property
    def device(self: Any) -> Device:
        """The device and queue, for the `device=` of other functions."""
        return Device(self.sycl_queue)

    @property
    def real(self: Any) -> Any:
        """A view of the real parts."""
        return _views.complex_part(self, 0) if self.dtype.kind == "c" else self

    @real.setter
    def real(self: Any, value: Any) -> None:
        self.real[...] = value

    @property
    def imag(self: Any) -> Any:
        """A view of the imaginary parts; read-only zeros for a real array."""
        if self.dtype.kind == "c":
            return _views.complex_part(self, 1)
        return _views.broadcast_to(_creation.zeros_like(self, shape=()), self.shape)

    @imag.setter
    def imag(self: Any, value: Any) -> None:
        if self.dtype.kind != "c":
            raise TypeError(f"a {self.dtype} array has no imaginary part to set")
        self.imag[...] = value

    @property
    def flat(self) -> flatiter:
        """The elements in C's order, to iterate over or to index as one axis."""
        return flatiter(self)

    @flat.setter
    def flat(self, value: Any) -> None:
        self.flat[:] = value

    flags = property(Flags, doc="Whether the array is contiguous and writable.")
    sycl_device = property(operator.attrgetter("sycl_queue.sycl_device"), doc="The SYCL device.")
    sycl_context = property(operator.attrgetter("sycl_queue.sycl_context"), doc="Its context.")
    T = property(_views.permute_dims, doc="A view with the axes reversed.")
    mT = property(_views.matrix_transpose)

    __class_getitem__: Any = classmethod(GenericAlias)
    __array_ufunc__ = array_ufunc
    __array_function__ = array_function

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        return namespace(api_version)

    def __len__(self: Any) -> int:
        if not self.ndim:
            raise TypeError("a 0-d array has no length")
        return int(self.shape[0])

    def __iter__(self: Any) -> Iterator[Any]:
        if not self.ndim:
            raise TypeError("a 0-d array cannot be iterated over")
        return (_views.basic_index(self, position) for position in range(self.shape[0]))

    def __contains__(self: Any, value: Any) -> bool:
        return (matches := self == value) is not False and bool(matches.any())

    def __getitem__(self, key: Any) -> Any:
        return _indexing.getitem(self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        _indexing.setitem(self, key, value)

    def _element(self: Any, kind: str) -> Any:
        """Return the only element as a Python number, for a conversion to `kind`."""
        if self.size != 1:
            raise TypeError(f"only one element converts to {kind}, not an array of {self.size}")
        return _conversion.asnumpy(self).item()

    def __bool__(self: Any) -> bool:
        if self.size != 1:
            raise ValueError(
                f"the truth value of an array of {self.size} elements is ambiguous; "
                "use any(), all() or size"
            )
        return bool(self._element("bool"))

    def __int__(self) -> int:
        return int(self._element("int"))

    def __float__(self) -> float:
        return float(self._element("float"))

    def __complex__(self) -> complex:
        return complex(self._element("complex"))

    def __index__(self: Any) -> int:
        if self.ndim or self.dtype.kind not in "iu":
            raise TypeError(
                f"only a 0-d integer array is an index, not {self.dtype} of shape {self.shape}"
            )
        return int(self._element("an index"))

    def __round__(self: Any, ndigits: int | None = None) -> Any:
        if self.ndim:
            raise TypeError(f"round() takes a 0-d array, not shape {self.shape}; use x.round()")
        return round(self.item()) if ndigits is None else self.round(ndigits)

    def item(self: Any, *position: Any) -> Any:
        """Return one element as a Python number: the only one, or that at a flat or full index."""
        if len(position) == 1 and not isinstance(position[0], tuple):
            return self.reshape(-1)[operator.index(position[0])].item()
        chosen = self[_one_sequence(position)]
        if chosen.size != 1:
            raise ValueError(f"item() needs one element, and the array has {chosen.size}")
        return chosen._element("a number")

    def tolist(self) -> Any:
        """Return the elements as nested lists of Python numbers."""
        return _conversion.asnumpy(self).tolist()

    def tobytes(self, order: Any = "C") -> bytes:
        """Return the elements as bytes."""
        return _conversion.asnumpy(self).tobytes(order)

    def tofile(self, fid: Any, /, sep: str = "", format: str = "%s") -> None:
        """Write the elements to a file in C's order: as bytes, or with `sep` as text."""
        _conversion.asnumpy(self).tofile(fid, sep, format)

    def dumps(self) -> bytes:
        """Return the array's pickle."""
        return pickle.dumps(self)

    def dump(self, file: Any) -> None:
        """Write the array's pickle to a path, or an open file."""
        with nullcontext(file) if hasattr(file, "write") else open(file, "wb") as opened:
            pickle.dump(self, opened)

    def setflags(self: Any, write: Any = None, align: Any = None, uic: Any = None) -> None:
        """Set whether the array is writable. It is always aligned, and never written back."""
        if uic or (align is not None and not align):
            raise ValueError("only the flag write can be changed")
        if write is not None:
            self.flags.writable = write

    def to_device(self: Any, device: Any, /, *, stream: Any = None) -> Any:
        """Return the array on a device or queue: a view if that reaches the memory, or a copy.

        `stream`, a queue or None, is accepted; work on the result is ordered without it.
        """
        if stream is not None:
            Device(stream)
        return _conversion.asarray(self, device=Device(device))

    def copy(self, order: str = "C") -> Any:
        """Return a copy in new memory."""
        return _conversion.copy(self, order)

    def __copy__(self) -> Any:
        return _conversion.copy(self)

    def __deepcopy__(self, memo: Any) -> Any:
        return _conversion.copy(self)

    def reshape(self, shape: Any, *more: int, order: str = "C", copy: bool | None = None) -> Any:
        """Return the elements in another shape, as a view where strides allow it."""
        return _views.reshape(self, _one_sequence((shape, *more)), order, copy=copy)

    def transpose(self, *axes: Any) -> Any:
        """Return a view with the axes in the order given, by default reversed."""
        return _views.permute_dims(self, _one_sequence(axes) if axes else None)

    def flatten(self: Any, order: str = "C") -> Any:
        """Return a copy with one axis."""
        return _views.ravel(_conversion.copy(self, order), order)

    def view(self: Any, dtype: Any = None, type: Any = None) -> Any:
        """Return a view of the same bytes, as another dtype if one is given."""
        if type is not None and not isinstance(self, type):
            raise TypeError(f"a dpx array cannot be viewed as a {type.__name__}")
        return _views.reinterpreted(self, self.dtype if dtype is None else dtype)

    def getfield(self: Any, dtype: Any, offset: int = 0) -> Any:
        """Return a view of the bytes from `offset` in each element, as a dtype that fits there."""
        size = _views.as_stored_dtype(dtype).itemsize
        if not 0 <= offset <= self.itemsize - size or offset % size:
            raise ValueError(f"{self.dtype} has no aligned field of {size} bytes at {offset}")
        return self[..., None].view(dtype)[..., offset // size]

    def setfield(self, val: Any, /, dtype: Any, offset: int = 0) -> None:
        """Store to the view that `getfield` returns."""
        self.getfield(dtype, offset)[...] = val

    def byteswap(self: Any, inplace: bool = False) -> Any:
        """Return the elements with the bytes of each real number reversed."""
        result = self if inplace else _conversion.copy(self)
        numbers = result[..., None].view(self.real.dtype)[..., None].view("uint8")
        numbers[...] = numbers[..., ::-1]
        return result

    def fill(self, value: Any) -> None:
        """Set every element to a number."""
        self[...] = value

    def sort(
        self,
        axis: int = -1,
        kind: str | None = None,
        order: None = None,
        *,
        stable: bool | None = True,
        descending: bool = False,
    ) -> None:
        """Sort along an axis, in place."""
        axis = operator.index(axis)
        self[...] = _sorting.sort(self, axis, kind, order, stable=stable, descending=descending)

    def partition(
        self, kth: Any, axis: int = -1, kind: str = "introselect", order: None = None
    ) -> None:
        """Put the `kth` element along an axis in its sorted place, in place."""
        self[...] = namespace(None).partition(self, kth, operator.index(axis), kind, order)

    def argpartition(
        self, kth: Any, axis: int | None = -1, kind: str = "introselect", order: None = None
    ) -> Any:
        """Return the indices that would `partition` the array."""
        return namespace(None).argpartition(self, kth, axis, kind, order)

    def choose(self, choices: Any, out: Any = None, mode: str = "raise") -> Any:
        """Return for each element that of the array in `choices` which it numbers."""
        return namespace(None).choose(self, choices, out, mode)

    def compress(self, condition: Any, axis: int | None = None, out: Any = None) -> Any:
        """Return the slices along an axis where a 1-d `condition` is true."""
        return _selection.compress(condition, self, axis, out)

    argsort = _method(_sorting.argsort)
    searchsorted = _method(_searching.searchsorted)
    nonzero = _method(_compaction.nonzero)
    take = _method(_selection.take)
    put = _method(_selection.put)
    repeat = _method(_selection.repeat)
    astype = _method(_conversion.astype)
    ravel = _method(_views.ravel)
    squeeze = _method(_views.squeeze)
    swapaxes = _method(_views.swapaxes)
    diagonal = _method(_views.diagonal)
    clip = _method(_elementwise.clip)
    round = _method(_elementwise.round)
    conj = conjugate = _method(_conj)
    sum = _method(_reductions.sum)
    prod = _method(_reductions.prod)
    min = _method(_reductions.min)
    max = _method(_reductions.max)
    argmin = _method(_reductions.argmin)
    argmax = _method(_reductions.argmax)
    any = _method(_reductions.any)
    all = _method(_reductions.all)
    mean = _method(_statistics.mean)
    var = _method(_statistics.var)
    std = _method(_statistics.std)
    cumsum = _method(_scans.cumsum)
    cumprod = _method(_scans.cumprod)
    dot = _method(_linalg.dot)
    trace = _method(_linalg.trace)
