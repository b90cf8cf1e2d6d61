"""Not a peer: a queue copy that moves as many bytes as the operation reads and writes."""

import numpy as np

import dpx

VERSION = None


def prepare(task):
    queue = dpx.get_device_cached_queue()
    size = sum(x.nbytes for x in (*task.inputs, task.expected)) // 2
    source, destination = (dpx.memory.MemoryUSMDevice(size, queue=queue) for _ in range(2))
    queue.memcpy(source, np.ones(size, np.uint8), size)
    return lambda: queue.memcpy(destination, source, size)
