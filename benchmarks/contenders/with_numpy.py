"""NumPy, with the OpenBLAS of its wheel."""

import functools

import numpy as np

from benchmarks.operations import forms

VERSION = np.__version__
FORMS = forms(np)


def prepare(task):
    return functools.partial(FORMS[task.operation], *task.inputs)
