"""Not a peer: `a + a` submitted from C++, into memory that is already allocated."""

import ctypes
import functools
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import dpx
import dpx.tensor as dpt
from benchmarks.operations import STREAM

VERSION = None
KERNEL = """
kernel void twice(global const double* a, global double* out)
{
    out[get_global_id(0)] = a[get_global_id(0)] + a[get_global_id(0)];
}
"""


@functools.cache
def library():
    flags = subprocess.check_output(
        [sys.executable, "-m", "dpx", "--includes", "--libs"], text=True
    )
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(__file__).with_name("bare_submit.cpp"), f"{folder}/bare_submit.so"
        command = ["g++", "-std=c++17", "-O2", "-DNDEBUG", "-w", "-shared", "-fPIC", source]
        subprocess.run([*command, *shlex.split(flags), "-o", built], check=True)
        return ctypes.CDLL(built)


def prepare(task):
    queue = dpx.get_device_cached_queue()
    kernel = dpx.program.create_program_from_source(queue, KERNEL).get_sycl_kernel("twice")
    a = dpt.asarray(task.inputs[0], dtype=np.float64)
    out, submit = dpt.empty_like(a), library().submit_and_wait
    addresses = [queue.addressof_ref(), kernel.addressof_ref()]
    addresses += (x.__sycl_usm_array_interface__["data"][0] for x in (a, out))
    count = STREAM if task.operation == "double_stream" else 1
    arguments = [*map(ctypes.c_void_p, addresses), ctypes.c_size_t(a.size), ctypes.c_int(count)]

    def call(owners=(kernel, a)):
        submit(*arguments)
        return out

    return call
