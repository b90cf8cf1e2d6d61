"""NumPy's settings belong to the program, and change nothing that dpx computes."""

import numpy as np
import pytest

import dpx
from dpx.compiler.passes import exact_key

ONE = np.float32(1000.00006)
NEXT = np.nextafter(ONE, np.inf)


@pytest.fixture(autouse=True)
def few_digits():
    with np.printoptions(legacy="1.13"):
        assert repr(ONE) == repr(NEXT)
        yield


def test_a_kernel_has_all_the_digits_of_a_constant():
    @dpx.jit
    def scale(x):
        for i in range(len(x)):
            x[i] *= 1.2345678

    scale(x := np.ones(1000, "f4"))
    assert (x == np.float32(1.2345678)).all()


def test_numbers_that_print_alike_are_kept_apart():
    assert exact_key(ONE) != exact_key(NEXT)
