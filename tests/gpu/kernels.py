"""Run the cases of `python -m dpx check`, and collect their kernels.

    python tests/gpu/kernels.py FILE

It is a script so that it can run under DPX_TARGET. It writes all the kernels as one source file.
"""

import copy
import dataclasses
import sys
from pathlib import Path

import dpx
from dpx.cli._check import CASES
from dpx.cli._check.cases import difference
from dpx.compiler.render import DIALECTS
from dpx.compiler.steps import Launch
from dpx.program.targets import target_for


def one_source(kernels, target):
    """A compiler's start-up costs more than most kernels, so they are compiled together."""
    if target.name == "cuda":
        target = dataclasses.replace(target, dialect="cuda")
    renderer, definitions = DIALECTS[target.dialect](target), []
    for number, kernel in enumerate(map(copy.copy, kernels)):
        kernel.name += f"_{number}"
        definitions.append(renderer.kernel(kernel))
    return "\n\n".join([*renderer.prelude, *definitions]) + "\n"


def record_kernels():
    """Return a set, in order, that gets each kernel that is planned from now on."""
    kernels, finish = {}, Launch.__post_init__

    def record(launch):
        finish(launch)
        kernels[launch.kernel] = None

    Launch.__post_init__ = record
    return kernels


if __name__ == "__main__":
    kernels, queue = record_kernels(), dpx.get_device_cached_queue()
    for name, case in CASES.items():
        print(name, flush=True)
        if wrong := difference(*case(queue)):
            sys.exit(wrong)
    Path(sys.argv[1]).write_text(one_source(kernels, target_for(queue.sycl_device)))
