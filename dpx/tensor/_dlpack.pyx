"""DLPack's capsules: making one, and checking and taking over another library's.

Which device a tensor is said to be on, and when to copy or wait, is decided in _exchange.py.
"""

from cpython.pycapsule cimport (
    PyCapsule_GetPointer,
    PyCapsule_IsValid,
    PyCapsule_New,
    PyCapsule_SetName,
)
from cpython.ref cimport Py_INCREF, PyObject
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free

from dpx.runtime cimport SyclEvent, SyclQueue, pending_events, record_event
from dpx.engine.array cimport Array, Layout

from dpx.engine.array import DTYPES, MAX_RANK


cdef extern from "Python.h":
    """
    #if PY_VERSION_HEX < 0x030D0000
    #define Py_IsFinalizing _Py_IsFinalizing
    #endif

    // A consumer may let go on any thread, without the GIL, and after Python has ended.
    static void dpx_drop_reference(void *object) {
        if (!Py_IsInitialized() || Py_IsFinalizing())
            return;
        PyGILState_STATE state = PyGILState_Ensure();
        Py_DECREF((PyObject *)object);
        PyGILState_Release(state);
    }
    """
    void dpx_drop_reference(void *object) nogil
    int is_named "PyCapsule_IsValid"(PyObject *capsule, const char *name)
    void *content "PyCapsule_GetPointer"(PyObject *capsule, const char *name)


# The layout of these structures is DLPack's ABI, major version 1.
cdef struct Tensor:
    void *data
    int32_t device_type
    int32_t device_id
    int32_t ndim
    uint8_t code
    uint8_t bits
    uint16_t lanes
    int64_t *shape
    int64_t *strides
    uint64_t byte_offset

cdef struct Legacy:
    Tensor tensor
    void *owner
    void (*deleter)(Legacy *) noexcept nogil

cdef struct Versioned:
    uint32_t major
    uint32_t minor
    void *owner
    void (*deleter)(Versioned *) noexcept nogil
    uint64_t flags
    Tensor tensor

cdef enum:
    READ_ONLY = 1
    IS_COPIED = 2

ctypedef fused Managed:
    Legacy
    Versioned

ctypedef void (*Destructor)(object) noexcept

cdef const char *LEGACY = "dltensor"
cdef const char *VERSIONED = "dltensor_versioned"

cdef dict CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
cdef dict BY_CODE = {(CODES[t.kind], 8 * t.itemsize, 1): t for t in DTYPES}


cdef void delete(Managed *managed) noexcept nogil:
    dpx_drop_reference(managed.owner)
    free(managed)


cdef void destroy_capsule(PyObject *capsule) noexcept:
    """A consumer renames the capsule, so one that still has its name was never used."""
    if is_named(capsule, VERSIONED):
        delete(<Versioned *>content(capsule, VERSIONED))
    elif is_named(capsule, LEGACY):
        delete(<Legacy *>content(capsule, LEGACY))


def make_capsule(
    owner,
    size_t pointer,
    Layout layout not None,
    tuple device not None,
    bint versioned,
    bint readonly,
    bint copied,
):
    """Return a capsule for the elements at `pointer`, which `owner` keeps valid."""
    cdef Tensor tensor
    cdef int axis
    # dpctl needs `data` to be the lowest address, so negative strides come with an offset.
    tensor.data, tensor.byte_offset = <char *>pointer + layout.low, -layout.low
    tensor.device_type, tensor.device_id = device
    tensor.ndim = layout.ndim
    tensor.code, tensor.bits, tensor.lanes = CODES[layout.dtype.kind], 8 * layout.itemsize, 1

    # One block holds either header, then the extents and the strides.
    cdef char *block = <char *>calloc(1, sizeof(Versioned) + 2 * layout.ndim * sizeof(int64_t))
    if block == NULL:
        raise MemoryError()
    tensor.shape = <int64_t *>(block + sizeof(Versioned))
    tensor.strides = tensor.shape + layout.ndim
    for axis in range(layout.ndim):
        tensor.shape[axis], tensor.strides[axis] = layout.c_shape[axis], layout.c_strides[axis]
    if versioned:
        flags = READ_ONLY * readonly + IS_COPIED * copied
        (<Versioned *>block)[0] = Versioned(1, 0, <void *>owner, delete[Versioned], flags, tensor)
    else:
        (<Legacy *>block)[0] = Legacy(tensor, <void *>owner, delete[Legacy])
    try:
        capsule = PyCapsule_New(
            block, VERSIONED if versioned else LEGACY, <Destructor>destroy_capsule
        )
    except MemoryError:
        free(block)
        raise
    Py_INCREF(owner)
    return capsule


cdef class Foreign:
    """Another library's tensor, which is given back when this object goes.

    A capsule that fails the checks is left unused, for its own destructor to release.
    """

    cdef Legacy *legacy
    cdef Versioned *versioned
    cdef readonly Layout layout
    cdef readonly size_t pointer
    cdef readonly tuple device
    cdef readonly bint readonly
    cdef readonly bint copied

    def __cinit__(self, capsule):
        cdef Versioned *versioned
        cdef Legacy *legacy
        if PyCapsule_IsValid(capsule, VERSIONED):
            versioned = <Versioned *>PyCapsule_GetPointer(capsule, VERSIONED)
            if versioned.major != 1:
                raise BufferError(f"dpx reads DLPack 1.x, not {versioned.major}.{versioned.minor}")
            self.read(&versioned.tensor)
            self.readonly = versioned.flags & READ_ONLY != 0
            self.copied = versioned.flags & IS_COPIED != 0
            PyCapsule_SetName(capsule, "used_dltensor_versioned")
            self.versioned = versioned
        elif PyCapsule_IsValid(capsule, LEGACY):
            legacy = <Legacy *>PyCapsule_GetPointer(capsule, LEGACY)
            self.read(&legacy.tensor)
            PyCapsule_SetName(capsule, "used_dltensor")
            self.legacy = legacy
        else:
            raise BufferError(f"expected a DLPack capsule that is not used yet, got {capsule!r}")

    def __dealloc__(self):
        if self.versioned != NULL and self.versioned.deleter != NULL:
            self.versioned.deleter(self.versioned)
        elif self.legacy != NULL and self.legacy.deleter != NULL:
            self.legacy.deleter(self.legacy)

    cdef int read(self, const Tensor *tensor) except -1:
        if not 0 <= tensor.ndim <= MAX_RANK:
            raise BufferError(f"the DLPack tensor has {tensor.ndim} axes, not 0 to {MAX_RANK}")
        if tensor.ndim and tensor.shape == NULL:
            raise BufferError("the DLPack tensor has no shape")
        dtype = BY_CODE.get((tensor.code, tensor.bits, tensor.lanes))
        if dtype is None:
            raise BufferError(
                f"dpx has no dtype for DLPack's type code {tensor.code} with {tensor.bits} bits "
                f"and {tensor.lanes} lanes"
            )
        shape, strides = [tensor.shape[axis] for axis in range(tensor.ndim)], None
        if tensor.strides != NULL:
            strides = [tensor.strides[axis] for axis in range(tensor.ndim)]
        try:
            self.layout = Layout(dtype, shape, strides)
        except ValueError as error:
            raise BufferError(f"the DLPack tensor is not valid: {error}") from None
        first = <object><size_t>tensor.data + <object>tensor.byte_offset
        low, high = self.layout.span
        if self.layout.size and (tensor.data == NULL or first + low <= 0 or first + high >> 64):
            raise BufferError("the DLPack tensor's elements lie outside the address space")
        self.pointer = <size_t>tensor.data + tensor.byte_offset
        self.device = tensor.device_type, tensor.device_id
        return 0


def order_after(Array array not None, SyclQueue queue not None):
    """Make the work that `queue` gets from now on wait for what is pending on an array."""
    if queue.context_id != array.queue.context_id:
        array._wait(True)
    elif events := pending_events(array.allocation, True, queue):
        queue.submit_barrier(events)


def pending(Array array not None):
    """Return the events that someone who writes to an array has to wait for."""
    return pending_events(array.allocation, True, None)


def record_write(Array array not None, SyclEvent event not None):
    """Note that an array may change until `event`, which its queue got after `order_after`."""
    record_event(array.allocation, True, array.queue, event)
