"""Each front end refuses an array of another context, and says which one and what to do."""

import pytest

import dpx
import dpx.tensor as dpt
from dpx import block
from dpx.pipeline import Func, Input, Var


def by_jit(x, other):
    dpx.jit(lambda a: a + other)(x)


def by_pipeline(x, other):
    i, total = Var(), Func()
    total[i] = Input(x)[i] + Input(other, "other")[i]
    total.realize(4, device=x.sycl_queue)


def by_block(x, other):
    @block.kernel
    def copy(x, other):
        block.store(x, 0, block.load(other, 0))

    copy[1](x, other)


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (by_jit, "the arrays are in different"),
        (by_pipeline, "other is in another"),
        (by_block, "other is in another"),
    ],
)
def test_another_context_is_refused(call, name):
    x = dpt.zeros(4, dtype="int32")
    queue = dpx.SyclQueue(dpx.SyclContext(x.sycl_device), x.sycl_device)
    with pytest.raises(ValueError, match=f"{name} SYCL context.*to_device"):
        call(x, dpt.ones(4, dtype="int32", sycl_queue=queue))
    assert x.tolist() == [0] * 4
