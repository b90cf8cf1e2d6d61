"""Unified shared memory (USM), and the pool that it comes from."""

from dpx.memory._ipc import (
    IPCMemoryHandle,
    MemoryIPCDevice,
    SyclIPCCloseMemHandle,
    SyclIPCGetMemHandle,
    SyclIPCOpenMemHandle,
)
from dpx.memory._memory import MemoryUSMDevice, MemoryUSMHost, MemoryUSMShared, as_usm_memory
from dpx.memory._pool import pool_info, release_pool, set_pool_limit
from dpx.runtime.errors import USMAllocationError

__all__ = [
    "IPCMemoryHandle",
    "MemoryIPCDevice",
    "MemoryUSMDevice",
    "MemoryUSMHost",
    "MemoryUSMShared",
    "SyclIPCCloseMemHandle",
    "SyclIPCGetMemHandle",
    "SyclIPCOpenMemHandle",
    "USMAllocationError",
    "as_usm_memory",
    "pool_info",
    "release_pool",
    "set_pool_limit",
]
