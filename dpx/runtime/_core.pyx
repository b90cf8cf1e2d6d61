"""The SYCL classes and the ordering of work, as one extension module in several source files."""

cimport cython
from cpython.buffer cimport (
    PyBUF_ANY_CONTIGUOUS,
    PyBuffer_Release,
    PyObject_CheckBuffer,
    PyObject_GetBuffer,
)
from cpython.exc cimport PyErr_CheckSignals, PyErr_SetObject
from cpython.object cimport PyObject, PyTypeObject
from cpython.pycapsule cimport (
    PyCapsule_CheckExact,
    PyCapsule_GetName,
    PyCapsule_GetPointer,
    PyCapsule_IsValid,
    PyCapsule_New,
    PyCapsule_SetName,
)
from cpython.ref cimport Py_XDECREF
from cpython.type cimport PyType_Modified
from libc.stdint cimport uint64_t
from libc.string cimport memmove
from libcpp.string cimport string
from libcpp.vector cimport vector

from dpx.runtime cimport _sycl as sycl

import atexit
import contextlib
import operator
import os
import sys
import threading
import weakref

from dpx.caches import Bulk, Cache
from dpx.runtime import (
    _addresses,
    _arguments,
    _filters,
    enums,
    errors,
    forked,
    intel_gpu,
    loader,
    usm_interface,
)

SYCL_VERSION = (sycl.LIBSYCL_MAJOR, sycl.LIBSYCL_MINOR, sycl.LIBSYCL_PATCH)

# Asks a constructor for an object whose handle the caller sets at once.
cdef object BLANK = object()

include "process.pxi"
include "properties.pxi"
include "interop.pxi"
include "platform.pxi"
include "device.pxi"
include "selection.pxi"
include "context.pxi"
include "event.pxi"
include "kernel.pxi"
include "usm.pxi"
include "ipc.pxi"
include "order.pxi"
include "profiling.pxi"
include "launch.pxi"
include "batch.pxi"
include "operands.pxi"
include "queue.pxi"
include "pickling.pxi"

add_properties(SyclPlatform, sycl.platform_properties)
add_properties(SyclDevice, sycl.device_properties)
add_properties(SyclContext, sycl.context_properties)
add_properties(SyclKernel, sycl.kernel_properties)
