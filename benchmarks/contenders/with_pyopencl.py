"""PyOpenCL's arrays, with its memory pool, on Intel's CPU runtime."""

import warnings

import pyopencl as cl
import pyopencl.array as cla
from pyopencl import clmath, tools

from benchmarks.operations import each, stream

warnings.simplefilter("ignore", cl.CompilerWarning)
VERSION = cl.VERSION_TEXT
context = cl.Context(dev_type=cl.device_type.CPU)
queue = cl.CommandQueue(context)
pool = tools.MemoryPool(tools.ImmediateAllocator(queue))
release, fetch = pool.free_held, cla.Array.get

FORMS = {
    "chain": lambda a, b: clmath.sin(a) * clmath.exp(-b * b) + 2 * a * b,
    "add": lambda a, b: a + b,
    "sum": cla.sum,
    "cumsum": cla.cumsum,
    "double": lambda a: a + a,
    "double_stream": stream(lambda a: a + a),
}


def prepare(task):
    if (form := FORMS.get(task.operation)) is None:
        return None
    inputs = each(lambda x: cla.to_device(queue, x, allocator=pool), task.inputs)

    def call():
        result = form(*inputs)
        queue.finish()
        return result

    return call
