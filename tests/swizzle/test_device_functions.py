"""The emitted functions, pasted into a user's kernels, agree with Python."""

import itertools
import subprocess

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt
from dpx import swizzle
from dpx.program.cuda import nvrtc

ORDERS = [getattr(swizzle, name)() for name in swizzle.__all__ if "Swizzle" in name[1:]]
STREAM = swizzle.ThreadblockSwizzleStreamK()

PLACES = """
kernel void places_TAG(global int* out, int m, int n)
{
    int row, column;
    const int x = get_group_id(0), y = get_group_id(1);
    const int busy = TAG(m, n, x, y, &row, &column);
    global int* place = out + 3 * (y * get_num_groups(0) + x);
    place[0] = row, place[1] = column, place[2] = busy;
}
"""
STARTS = """
kernel void starts(global long* out, long blocks, long iterations)
{
    out[get_global_id(0)] = TAG_first_iteration(blocks, iterations, get_global_id(0));
}
"""


@pytest.fixture(scope="module")
def program(queue):
    sources = [order.device_function() + PLACES.replace("TAG", order.tag()) for order in ORDERS]
    source = "".join(sources) + STARTS.replace("TAG", STREAM.tag())
    return dpx.program.create_program_from_source(queue, source)


@pytest.mark.parametrize("order", ORDERS, ids=repr)
def test_offsets(queue, program, order):
    kernel = program.get_sycl_kernel(f"places_{order.tag()}")
    for m, n in itertools.product((1, 3, 7), (1, 2, 3, 5, 6, 9, 16)):
        x, y, _ = order.get_grid_shape((m, n, 1))
        out = dpt.empty((y, x, 3), dtype="int32")
        queue.submit(kernel, [out, np.int32(m), np.int32(n)], [y, x], [1, 1])
        tiles = [order.get_tile_offset((m, n, 1), (i, j, 0)) for j in range(y) for i in range(x)]
        expected = [[tile.m, tile.n, tile.n < n] for tile in tiles]
        assert dpt.asnumpy(out).reshape(-1, 3).tolist() == expected


@pytest.mark.parametrize("problem", [(384, 384, 1000), (256, 128, 2**40 + 77)])
def test_stream_k_shares(queue, program, problem):
    partition = STREAM.get_partition(problem, (128, 128, 32), 4)
    out = dpt.empty(partition.sk_blocks + 1, dtype="int64")
    queue.submit(
        program.get_sycl_kernel("starts"), [out, *map(np.int64, partition.cut)], [out.size]
    )
    shares = map(partition.get_iterations, range(partition.sk_blocks))
    assert dpt.asnumpy(out).tolist() == [0, *(share.stop for share in shares)]


def test_the_other_dialects_compile():
    calls = "".join(f"out[0] += {order.tag()}(3, 7, 1, 0, out + 1, out + 2);" for order in ORDERS)
    cuda, sycl = ("".join(o.device_function(name) for o in ORDERS) for name in ("cuda", "sycl"))
    assert nvrtc.load().compile(f"{cuda} __global__ void use(int* out) {{ {calls} }}", 90)
    command = ["g++", "-fsyntax-only", "-Wall", "-Werror", "-xc++", "-"]
    subprocess.run(command, input=f"{sycl} void use(int* out) {{ {calls} }}", text=True, check=True)
