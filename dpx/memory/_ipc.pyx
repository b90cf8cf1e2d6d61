"""Device memory shared between processes."""

from dpx.memory._memory cimport MemoryUSMDevice, _Memory, as_usm_memory
from dpx.runtime cimport get_device_cached_queue, wait_for_host

from dpx.runtime import HAS_IPC, export_ipc, open_ipc
from dpx.runtime.errors import SyclError


cdef class MemoryIPCDevice(MemoryUSMDevice):
    """Another process's device memory, as `IPCMemoryHandle.open` gives it."""

    @property
    def is_closed(self):
        """Whether `IPCMemoryHandle.close_mapping` has emptied this object."""
        return self.data == NULL


class IPCMemoryHandle:
    """Lets other processes on this machine reach a MemoryUSMDevice, and keeps that alive.

    Making it waits for dpx's work on the memory. After that, no work is ordered between the
    processes: each must wait for its own before it tells the other to go on.
    """

    def __init__(self, usm_memory):
        if not isinstance(usm_memory, MemoryUSMDevice):
            raise TypeError(f"expected a MemoryUSMDevice, got {type(usm_memory).__name__}")
        if not usm_memory.nbytes or (<_Memory>usm_memory).readonly:
            raise ValueError("memory that is empty or read-only cannot be shared")
        self._handle = export_ipc(usm_memory)
        self._memory = usm_memory

    def __reduce__(self):
        raise TypeError("an IPCMemoryHandle cannot be pickled; send its to_bytes()")

    @staticmethod
    def is_available():
        """Return whether the SYCL runtime has this. A device also needs the aspect for it."""
        return HAS_IPC

    def to_bytes(self):
        """Return what to send to another process, for `open`."""
        if self._memory is None:
            raise SyclError("this IPCMemoryHandle is closed")
        return self._handle

    def close(self):
        """Stop keeping the memory alive. Other processes must have closed their mappings."""
        self._memory = None

    @staticmethod
    def open(handle_bytes, device, nbytes):
        """Return the first `nbytes` of another process's memory, on a device's cached queue."""
        view = open_ipc(handle_bytes, nbytes, get_device_cached_queue(device))
        return MemoryIPCDevice(as_usm_memory(view))

    @staticmethod
    def close_mapping(usm_memory):
        """Empty what `open` gave. The mapping itself ends when no array uses it any more."""
        if not isinstance(usm_memory, MemoryIPCDevice):
            raise SyclError(f"cannot close a non-IPC {type(usm_memory).__name__}")
        cdef _Memory mapped = usm_memory
        cdef _Memory empty = MemoryUSMDevice(0, queue=mapped.queue)
        wait_for_host(mapped.allocation, True)
        mapped.data = NULL
        mapped.nbytes = 0
        mapped.allocation = empty.allocation


def SyclIPCGetMemHandle(usm_memory):
    """Return `IPCMemoryHandle(usm_memory).to_bytes()`. The caller keeps the memory alive."""
    return IPCMemoryHandle(usm_memory).to_bytes()


SyclIPCOpenMemHandle = IPCMemoryHandle.open
SyclIPCCloseMemHandle = IPCMemoryHandle.close_mapping
