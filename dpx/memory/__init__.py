"""Unified shared memory (USM), and the pool that it comes from."""

from dpx.memory._memory import MemoryUSMDevice, MemoryUSMHost, MemoryUSMShared, as_usm_memory
from dpx.memory._pool import pool_info, release_pool, set_pool_limit
from dpx.runtime.errors import USMAllocationError

__all__ = [
    "MemoryUSMDevice",
    "MemoryUSMHost",
    "MemoryUSMShared",
    "USMAllocationError",
    "as_usm_memory",
    "pool_info",
    "release_pool",
    "set_pool_limit",
]
