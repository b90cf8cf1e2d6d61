"""Kernels with atomics work on copies of host USM, in the targets of Intel's GPUs."""

PRELUDE = """
import numpy as np
import pytest
import dpx.tensor as dpt
from dpx import block

@block.kernel
def add_then_read(first, second, out):
    i = block.arange(0, 32, block.BlockedLayout([1], [32], [1], [0]))
    block.atomic_add(first, i, 5)
    block.store(out, i, block.atomic_add(second, i, 0) + block.load(second, i + 32))

host = np.arange(200, dtype="i4")
x, out = dpt.asarray(host, usm_type="host"), dpt.empty(32, dtype="i4", usm_type="host")
"""


def test_views_of_one_block_share_its_copy(run_script):
    source = """
add_then_read[1](x[3:], x[3:], out)
host[3:35] += 5
assert np.array_equal(x, host)
assert np.array_equal(out, host[3:35] + host[35:67])
index = np.array([0, 0, 7, 0, 7])
np.add.at(x[100::-3], dpt.asarray(index), 2)
np.add.at(host[100::-3], index, 2)
assert np.array_equal(x, host)

class Exporter:
    __sycl_usm_array_interface__ = x[1:].__sycl_usm_array_interface__

with pytest.raises(ValueError, match="no atomics on host USM"):
    add_then_read[1](x, dpt.asarray(Exporter(), copy=False), out)
assert np.array_equal(x, host)
"""
    run_script(PRELUDE + source, env={"DPX_TARGET": "intel-gpu-no-fp64"})
