"""dpnp, with oneMKL. The examples copy their NumPy arguments in, and their results out."""

import dpnp
import numpy as np

from benchmarks.operations import EXAMPLES, each, forms

VERSION = dpnp.__version__
FORMS = forms(dpnp)
fetch = dpnp.asnumpy


def prepare(task):
    form = FORMS[task.operation]
    if task.operation in EXAMPLES:
        return lambda: each(fetch, form(*each(dpnp.asarray, task.inputs, np.ndarray)))
    inputs = each(dpnp.asarray, task.inputs)
    wait = inputs[0].sycl_queue.wait

    def call():
        result = form(*inputs)
        wait()
        return result

    return call
