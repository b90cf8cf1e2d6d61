"""The storage of an array: its layout, its memory, and raw transfers to and from the host."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.number cimport PyNumber_Index
from libc.stdlib cimport getenv
from libc.string cimport strcmp

from dpx.memory cimport memory_from_allocation
from dpx.memory cimport allocate
from dpx.runtime cimport (
    USM_HOST,
    USM_UNKNOWN,
    Allocation,
    SyclQueue,
    USMView,
    copy_from_host,
    copy_to_host,
    open_to_host,
    usm_kind_from_name,
    usm_kind_name,
    wait_for_host,
    wrap_pointer,
)

import numpy as np


cdef extern from *:
    bint multiply_overflows "__builtin_mul_overflow"(Py_ssize_t, Py_ssize_t, Py_ssize_t *)
    bint add_overflows "__builtin_add_overflow"(Py_ssize_t, Py_ssize_t, Py_ssize_t *)

MAX_RANK = 64
DTYPES = {dtype: dtype for dtype in map(np.dtype, "?bhilBHILefdFD")}

cdef type array_class = Array


def set_array_class(type cls):
    """Name the subclass that every new array gets; it is defined above this module."""
    global array_class
    array_class = cls


cdef class Layout:
    """A dtype, a shape and strides in elements, which are C's unless given."""

    def __cinit__(self, dtype, shape, strides=None):
        cdef Py_ssize_t axis, extent, reach, nbytes
        cdef Py_ssize_t *end
        cdef bint overflow = False
        self.dtype = DTYPES.get(dtype)
        if self.dtype is None:
            raise TypeError(
                f"dpx arrays cannot hold {dtype!r}; the dtypes are {', '.join(map(str, DTYPES))}"
            )
        self.itemsize = nbytes = self.dtype.itemsize
        self.typenum = self.dtype.num
        self.shape = tuple([PyNumber_Index(n) for n in shape])
        self.ndim = len(self.shape)
        if self.ndim > MAX_RANK:
            raise ValueError(f"an array has at most {MAX_RANK} axes, not {self.ndim}")
        if strides is not None and len(strides) != self.ndim:
            raise ValueError(f"strides {tuple(strides)} do not match the shape {self.shape}")

        # The key doubles as the storage of the C arrays: the type number, extents, strides.
        self.key = PyBytes_FromStringAndSize(NULL, (1 + 2 * self.ndim) * sizeof(Py_ssize_t))
        self.c_shape = <Py_ssize_t *>PyBytes_AS_STRING(self.key) + 1
        self.c_strides = self.c_shape + self.ndim
        self.c_shape[-1] = self.typenum
        self.size = 1
        self.high = self.itemsize
        for axis in reversed(range(self.ndim)):
            try:
                self.c_shape[axis] = extent = self.shape[axis]
                self.c_strides[axis] = (
                    nbytes // self.itemsize if strides is None else PyNumber_Index(strides[axis])
                )
            except OverflowError:
                overflow = True
                break
            if extent < 0:
                raise ValueError(f"negative dimensions are not allowed: {self.shape}")
            overflow |= multiply_overflows(nbytes, max(extent, 1), &nbytes)
            overflow |= multiply_overflows(self.c_strides[axis], max(extent - 1, 0), &reach)
            overflow |= multiply_overflows(reach, self.itemsize, &reach)
            end = &self.low if reach < 0 else &self.high
            overflow |= add_overflows(end[0], reach, end)
            if overflow:
                break
            self.size *= extent
        if overflow:
            raise ValueError(f"an array of shape {self.shape} is too big: its size overflows")
        if not self.size:
            self.low = self.high = 0
        self.strides = tuple([self.c_strides[axis] for axis in range(self.ndim)])
        self.c_contiguous = is_dense(self, self.ndim - 1, -1)
        self.f_contiguous = is_dense(self, 0, 1)

    def __hash__(self):
        return hash(self.key)

    def __eq__(self, other):
        return type(other) is Layout and self.key == (<Layout>other).key

    @property
    def span(self):
        """The bytes that the elements lie in, as (low, high) from the first element."""
        return self.low, self.high


cdef bint is_dense(Layout layout, int axis, int step) noexcept:
    cdef Py_ssize_t expected = 1
    while layout.size and 0 <= axis < layout.ndim:
        if layout.c_shape[axis] != 1 and layout.c_strides[axis] != expected:
            return False
        expected *= layout.c_shape[axis]
        axis += step
    return True


cdef class Array(USMView):
    """The data of a usm_ndarray."""

    def __cinit__(self):
        self._layout = NO_LAYOUT

    cdef bint is_contiguous(self) noexcept:
        return self._layout.c_contiguous or self._layout.f_contiguous

    @property
    def dtype(self):
        """The type of the elements."""
        return self._layout.dtype

    @property
    def shape(self):
        """The extent of each axis."""
        return self._layout.shape

    @property
    def strides(self):
        """The step along each axis, in elements."""
        return self._layout.strides

    @property
    def ndim(self):
        """The number of axes."""
        return self._layout.ndim

    @property
    def size(self):
        """The number of elements."""
        return self._layout.size

    @property
    def sycl_queue(self):
        """The queue that operations on this array run on."""
        return live(self).queue

    @property
    def usm_type(self):
        """The kind of memory: "device", "shared" or "host"."""
        cdef int kind = live(self).allocation.kind
        return usm_kind_name(USM_HOST if kind == USM_UNKNOWN else kind)

    @property
    def usm_data(self):
        """The whole block of memory that this array is a view of."""
        cdef Allocation block = live(self).allocation
        return memory_from_allocation(block, block.data, block.nbytes, self.queue, self.readonly)

    @property
    def _pointer(self):
        return <size_t>self.data

    @property
    def _readonly(self):
        return self.readonly

    @_readonly.setter
    def _readonly(self, bint readonly):
        if readonly != self.readonly:
            if not (readonly or self.locked):
                raise ValueError("a view of read-only memory cannot be made writable; copy it")
            self.readonly = self.locked = readonly

    @property
    def _is_usm(self):
        """False for plain host memory that is shared with the device."""
        return live(self).allocation.kind != USM_UNKNOWN

    def _view(self, shape, strides, start=0, dtype=None, bint readonly=False):
        """Return a view that begins `start` of this array's elements further on."""
        layout = Layout(self._layout.dtype if dtype is None else dtype, shape, strides)
        offset = PyNumber_Index(start) * self._layout.itemsize
        return array_over(self, layout, offset, None, readonly)

    def _wait(self, bint write=False):
        """Wait until the host may read the memory, or write it."""
        wait_for_host(live(self).allocation, write)

    def _open_to_host(self):
        """Wait until the host, and its system calls, may read and write the memory."""
        open_to_host(live(self), True)


cdef Layout NO_LAYOUT = Layout(np.dtype(bool), (0,))


cdef Array live(Array array):
    if array.allocation is None:
        raise ValueError("this array was made without memory; use usm_ndarray(shape, dtype)")
    return array


cdef Array make_array(
    Layout layout, Allocation allocation, char *data, SyclQueue queue, bint readonly
):
    cdef Array array = Array.__new__(array_class)
    array._layout = layout
    array.allocation = allocation
    array.data = data
    array.nbytes = layout.size * layout.itemsize
    array.queue = queue
    array.readonly = readonly
    return array


cpdef Array new_array(Layout layout, SyclQueue queue, str usm_type):
    """Return an array in new memory, which is not initialised."""
    cdef Allocation block = allocate(queue, layout.high - layout.low, usm_kind_from_name(usm_type))
    return make_array(layout, block, block.data - layout.low, queue, False)


cpdef bint reaches_host(SyclQueue queue) except -1:
    """Whether kernels use NumPy's memory in place. DPX_COPY_NUMPY=1 says no, as a GPU would."""
    cdef const char *setting = getenv("DPX_COPY_NUMPY")
    return queue.system_allocations and (setting == NULL or strcmp(setting, "1") != 0)


def array_over(
    USMView source not None,
    Layout layout not None,
    offset=0,
    SyclQueue queue=None,
    bint readonly=False,
):
    """Return an array that starts `offset` bytes into an array or a memory object."""
    cdef Allocation block = source.allocation
    if block is None:
        raise ValueError("the buffer has no memory")
    if queue is None:
        queue = source.queue
    elif queue.context_id != source.queue.context_id:
        raise ValueError("the queue and the memory are in different contexts; use to_device")
    if not layout.size:
        offset = 0
    start = <object>(source.data - block.data) + PyNumber_Index(offset)
    if start + layout.low < 0 or start + layout.high > block.nbytes:
        raise ValueError(
            f"an array of shape {layout.shape} and strides {layout.strides} at byte {start} "
            f"does not fit in a buffer of {block.nbytes} bytes"
        )
    cdef char *data = block.data + <Py_ssize_t>start
    check_alignment(data, layout)
    return make_array(layout, block, data, queue, readonly or source.readonly)


def array_at(size_t pointer, Layout layout not None, SyclQueue queue not None, owner, readonly):
    """Return an array whose first element is at `pointer`, in memory that `owner` keeps valid."""
    cdef char *data = <char *>pointer
    check_alignment(data, layout)
    block = wrap_pointer(data + layout.low, layout.high - layout.low, queue, owner)
    return make_array(layout, block, data, queue, readonly)


cdef int check_alignment(char *data, Layout layout) except -1:
    cdef size_t needed = layout.dtype.alignment
    if layout.size and <size_t>data % needed:
        raise ValueError(f"{layout.dtype} elements need an address that is a multiple of {needed}")
    return 0


def copy_span(Array array not None, size_t host, bint to_host):
    """Copy the bytes that an array spans, between it and a like array at the address `host`."""
    cdef Layout layout = live(array)._layout
    cdef char *there = <char *>host + layout.low
    cdef char *here = array.data + layout.low
    if to_host and layout.size:
        copy_to_host(array.queue, there, here, array.allocation, layout.high - layout.low)
    elif layout.size:
        copy_from_host(array.queue, here, array.allocation, there, layout.high - layout.low)
