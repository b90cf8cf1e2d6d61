"""Build and submit every case of `python -m dpx check` in capture mode, and look at no value.

The last line is JSON: each kernel that was built, and the bytes of registers that it spills,
which only Level Zero tells.
"""

import json

import numpy as np

import dpx
import dpx.tensor as dpt
from dpx.cli._check import CASES
from dpx.compiler.steps import Check
from dpx.engine import host, replay


def copy_of_ones(array, address, to_host, copy=host.copy_span):
    """A download is garbage here. With ones, a count that is read back leads to the next kernel."""
    copy(array, address, to_host)
    if to_host:
        host.host_view(None, address, array._layout, False)[...] = 1


def recording(*arguments, build=replay.build_kernel):
    kernel = build(*arguments)
    nbytes = kernel._spill_size if queue.backend.name == "level_zero" else None
    spills.setdefault(kernel, (f"{name}: {kernel.name}", nbytes))
    return kernel


def array_mod(queue):
    return dpt.asnumpy(dpt.asarray(np.arange(10**6), sycl_queue=queue) % 347), None


host.copy_span, replay.build_kernel = copy_of_ones, recording
Check.expand = lambda self, target: []  # nor can a flag of a bad index be believed
spills, queue = {}, dpx.get_device_cached_queue()
for name, case in {"array mod": array_mod, **CASES}.items():
    print(name, flush=True)
    case(queue)
queue.wait()
print(json.dumps(list(spills.values())))
