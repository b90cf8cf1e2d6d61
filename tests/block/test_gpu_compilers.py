"""The GPUs' own compilers accept the examples, and a kernel with everything else in it."""

import runpy
from pathlib import Path

import pytest

import dpx.tensor as dpt
from dpx import block
from dpx.compiler.target import TARGETS

ROOT = Path(__file__).parents[2]
ROW = block.BlockedLayout([4], [32], [2], [0])
WORKER = block.BlockedLayout([1], [32], [1], [0])


def everything(x, halves, scale):
    i = block.arange(0, 256, ROW)
    values, small = block.load(x, i) * scale, block.load(halves, i)
    memory = block.allocate_shared("f2", [2, 256], block.PaddedSharedLayout([(32, 4)]))
    block.shared_store(block.memdesc_index(memory, block.program_id(0)), small)
    words = block.memdesc_reinterpret(memory, "u4", [32], block.SwizzledSharedLayout(1, 1, 1, [0]))

    def worker(x, words):
        block.store(x, block.arange(256, 288, WORKER), block.shared_load(words, WORKER))

    def default():
        return block.split(block.join(small > 0, small < 1))

    flags, _ = block.warp_specialize([(default, ()), (worker, (x, words))], [1])
    sums, _ = block.associative_scan(
        (values, flags), 0, lambda a, f, b, g: (block.where(g, b, a + b), f | g), reverse=True
    )
    block.store(halves, i, sums + block.atomic_add(x, 0, block.reduce(small, 0, block.minimum)))


@pytest.mark.parametrize("name", ["intel-gpu", "intel-gpu-no-fp64", "cuda"])
def test_kernels_compile(name, request, launch_of):
    compilers = runpy.run_path(str(ROOT / "tests/gpu/test_compilers.py"))
    one_source = runpy.run_path(str(ROOT / "tests/gpu/kernels.py"))["one_source"]
    compilers["need_compiler"](request, name)

    def example(file, kernel):
        return runpy.run_path(str(ROOT / f"examples/block/{file}.py"))[kernel]

    x, y, z, halves, data, totals = (dpt.empty(4, dtype=code) for code in "fffeBl")
    calls = [
        (example("softmax", "softmax_rows"), x, y, 1, 512, ROW),
        (example("transpose", "transpose_tiles"), x, y, 1, 1, *example("transpose", "ALIGNED")),
        (example("histogram", "count"), data, totals, 1),
        (example("matmul", "multiply_tiles"), x, y, z, 1, 1, 1, 0),
        (block.kernel(everything), x, halves, 0.5),
        (block.kernel(debug=True)(everything), x, halves, 0.5),
    ]
    target = TARGETS[name]
    source = one_source([launch_of(*call, target=target).kernel for call in calls], target)
    for gpu in compilers["GPUS"][name]:
        compilers["compile_for"](gpu, source)
