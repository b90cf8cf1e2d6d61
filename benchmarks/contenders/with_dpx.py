"""dpx. What has several operations runs under `dpx.jit`, and everything else eagerly."""

import numpy as np

import dpx
import dpx.tensor as dpt
from benchmarks.operations import EXAMPLES, each, forms

VERSION = dpx.__version__
FORMS = forms(dpt) | {"transpose": lambda m: dpt.asarray(m.T, order="C")}
FORMS |= {name: dpx.jit(forms(np)[name]) for name in ("chain", "normal_product", *EXAMPLES)}
release = dpx.memory.release_pool


def prepare(task):
    form, wait = FORMS[task.operation], dpx.get_device_cached_queue().wait
    inputs = task.inputs
    if task.operation not in EXAMPLES:
        inputs = each(dpt.asarray, inputs)

    def call():
        result = form(*inputs)
        wait()
        return result

    return call
