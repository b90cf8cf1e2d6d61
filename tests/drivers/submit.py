"""Build and submit every case of `python -m dpx check`, and random loops, and look at no value.

The last line is JSON: each kernel that was built, and the bytes of registers that it spills,
which only Level Zero tells.
"""

import contextlib
import json
import os
import runpy
import tempfile
from pathlib import Path

import numpy as np

import dpx
import dpx.tensor as dpt
from dpx.cli._check import CASES
from dpx.compiler.loops.control import Jump, LoopStep, Raise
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


def straight_on(step, target):
    """Nor can the flags that end a loop or report its errors. Each kernel is launched once."""
    step.actions = [x for x in step.actions if not isinstance(x, Jump | Raise)]
    return [step]


def random_nests(queue):
    nests = runpy.run_path(str(Path(__file__).parents[1] / "tracing/loops/nests.py"))
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(int(os.environ.get("DPX_TEST_PROGRAMS", 6))):
            # Without its results, whose types Python would ask for.
            path = Path(folder, f"nest_{seed}.py")
            path.write_text(nests["Nest"](seed, True).source.rpartition("\n")[0])
            function = dpx.jit(runpy.run_path(str(path))["nest"])
            arguments = nests["arguments"](seed, dpt.asarray)
            with contextlib.suppress(TypeError):  # it is not one plan
                function.lower(*arguments)
                function(*arguments)


host.copy_span, replay.build_kernel = copy_of_ones, recording
Check.expand = lambda self, target: []  # nor can a flag of a bad index be believed
LoopStep.expand = straight_on
spills, queue = {}, dpx.get_device_cached_queue()
for name, case in {"array mod": array_mod, "random nests": random_nests, **CASES}.items():
    print(name, flush=True)
    case(queue)
queue.wait()
print(json.dumps(list(spills.values())))
