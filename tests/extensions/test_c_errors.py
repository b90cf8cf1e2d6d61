"""Bad arguments to the C API, passed through ctypes: each fails with an error that names it."""

import ctypes
from ctypes import c_char_p, c_int, c_ssize_t, c_void_p, py_object

import numpy as np
import pytest

import dpx.tensor as dpt
from dpx import _capi
from dpx.engine import array

NULL = c_void_p()
QUEUE_CLASS, ARRAY_CLASS, INT64, DEVICE, READ, WRITE = 0, 10, 7, 1, 0, 1


def call(name, *arguments):
    """Call a function of the API. An int is a C int, and what is not of ctypes is an object."""
    get_name = ctypes.PYFUNCTYPE(c_char_p, py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    get_pointer = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    capsule = _capi.__pyx_capi__[f"dpx_impl_{name}"]
    values = [
        value
        if isinstance(value, c_void_p | c_ssize_t | ctypes.Array)
        else (c_int if type(value) is int else py_object)(value)
        for value in arguments
    ]
    result = py_object if get_name(capsule).startswith(b"PyObject *") else c_int
    prototype = ctypes.PYFUNCTYPE(result, *map(type, values))
    return prototype(get_pointer(capsule, get_name(capsule)))(*values)


def extents(*values):
    return (c_ssize_t * len(values))(*values)


def new_view():
    return ctypes.create_string_buffer(1120)


def test_bad_arguments(queue, kernels):
    x = dpt.asarray(np.arange(4), sycl_queue=queue)
    data, event, eight = c_void_p(x._pointer), queue.submit_barrier(), c_ssize_t(8)
    frozen = call("array_from_pointer", queue, data, INT64, 1, extents(4), NULL, READ, x)
    odd = c_void_p(x._pointer + 1)
    zero, one, no_kind, spin = c_ssize_t(0), c_ssize_t(1), extents(9, 0, 0), kernels["spin"]
    call("view_open", x, INT64, READ, reading := new_view())
    for error, message, *arguments in [
        (ValueError, "DPX_CLASS", "get_type", 99),
        (ValueError, "usm_ndarray", "get_ref", x, ARRAY_CLASS),
        (TypeError, "got NoneType", "get_ref", NULL, QUEUE_CLASS),
        (ValueError, "NULL", "from_ref", NULL, QUEUE_CLASS),
        (ValueError, "NULL", "set_sycl_error", NULL),
        (TypeError, "NoneType", "wait", NULL),
        (TypeError, "got str", "memcpy", "cpu", data, data, eight, NULL),
        (ValueError, "NULL", "memcpy", queue, NULL, data, eight, NULL),
        (ValueError, "negative", "memcpy", queue, data, data, c_ssize_t(-1), NULL),
        (TypeError, "[Ee]vent", "memcpy", queue, data, data, eight, [1]),
        (ValueError, "negative", "memory_new", queue, c_ssize_t(-1), DEVICE),
        (MemoryError, "", "memory_new", queue, c_ssize_t(2**62), DEVICE),
        (ValueError, "owner", "memory_from_pointer", queue, data, eight, NULL),
        (ValueError, "9 is not a type number", "array_new", queue, 9, 1, extents(1), DEVICE),
        (ValueError, "-1 is not a type number", "array_new", queue, -1, 1, extents(1), DEVICE),
        (ValueError, "NULL", "array_new", queue, INT64, 1, NULL, DEVICE),
        (ValueError, "got -1", "array_new", queue, INT64, -1, NULL, DEVICE),
        (ValueError, "multiple", "array_from_pointer", queue, odd, INT64, 0, NULL, NULL, READ, x),
        (ValueError, "type number", "view_check", x, 99),
        (ValueError, "access is 5", "view_open", x, INT64, 5, new_view()),
        (ValueError, "read-only", "view_open", frozen, INT64, WRITE, new_view()),
        (ValueError, "not open", "view_bind", new_view(), NULL),
        (TypeError, "numpy.ndarray", "pending_events", queue, np.ones(1), READ),
        (ValueError, "read-only", "record_event", queue, event, frozen, WRITE),
        (TypeError, "SyclEvent", "keep_alive", queue, queue, x),
        (ValueError, "type number", "view_try", x, 99, READ, new_view()),
        (ValueError, "not open", "view_overlap", reading, NULL),
        (ValueError, "not open", "view_part", new_view(), zero, 0, NULL, NULL, READ, new_view()),
        (ValueError, "DPX_READ", "view_part", reading, zero, 0, NULL, NULL, WRITE, new_view()),
        (ValueError, "NULL", "common_queue", NULL, eight),
        (ValueError, "owner", "memory_from_const_pointer", queue, data, eight, NULL),
        (TypeError, "SyclDevice, got NoneType", "device_queue", NULL),
        (ValueError, "source code, got NULL", "program_from_source", queue, NULL, NULL),
        (ValueError, "NULL", "program_from_spirv", queue, NULL, eight, NULL),
        (TypeError, "SyclProgram", "program_get_kernel", queue, NULL),
        (ValueError, "NULL", "launch", queue, spin, NULL, eight, 1, extents(1), NULL, NULL),
        (ValueError, "NULL", "launch", queue, spin, NULL, zero, 1, NULL, NULL, NULL),
        (ValueError, "DPX_ARG", "launch", queue, spin, no_kind, one, 1, extents(1), NULL, NULL),
    ]:
        with pytest.raises(error, match=message or None):
            call(*arguments)
    call("view_close", reading)
    assert dpt.asnumpy(frozen).tolist() == [0, 1, 2, 3]


def test_an_array_without_memory_is_refused():
    hollow = array.Array.__new__(array.Array)
    for name, *rest in [("wait",), ("get_usm_pointer",), ("view_open", -1, READ, new_view())]:
        with pytest.raises(ValueError, match="never initialised"):
            call(name, hollow, *rest)


def test_empty_blocks_need_no_pointer(queue):
    assert call("memory_from_pointer", queue, NULL, c_ssize_t(0), None).nbytes == 0
    empty = call("array_from_pointer", queue, NULL, INT64, 2, extents(0, 3), NULL, WRITE, None)
    assert dpt.asnumpy(empty).shape == (0, 3)
    call("memcpy", queue, NULL, NULL, c_ssize_t(0), NULL).wait()
