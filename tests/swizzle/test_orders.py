"""Tiled shapes, grids and offsets: worked examples, and each tile taken exactly once."""

import itertools
import pickle
import random

import numpy as np
import pytest

from dpx import swizzle
from dpx.swizzle import (
    BatchedIdentitySwizzle,
    Conv2dProblemSize,
    Conv3dProblemSize,
    ConvOperator,
    GemmCoord,
    HorizontalSwizzle,
    IdentitySwizzle1,
    IdentitySwizzle2,
    IdentitySwizzle4,
    IdentitySwizzle8,
    StridedDgradHorizontalSwizzle,
    StridedDgradIdentitySwizzle1,
    StridedDgradIdentitySwizzle4,
    ThreadblockSwizzleStreamK,
    dim3,
)

ORDERS = [getattr(swizzle, name)() for name in swizzle.__all__ if "Swizzle" in name[1:]]
SQUARE = GemmCoord(128, 128, 32)
CONV2D = Conv2dProblemSize(8, 56, 56, 64, 128, 3, 3, pad_h=1, pad_w=1)
CONV3D = Conv3dProblemSize(
    2, 8, 28, 28, 32, 96, 3, 3, 3, pad_d=1, pad_h=1, pad_w=1, stride_d=2, stride_h=2, stride_w=2
)
STRIDED = Conv2dProblemSize(1, 17, 17, 320, 64, 3, 3, stride_h=2, stride_w=2)


def offsets(order, tiled):
    blocks = itertools.product(*map(range, order.get_grid_shape(tiled)))
    return [order.get_tile_offset(tiled, dim3(*block)) for block in blocks]


@pytest.mark.parametrize(
    ("order", "problem", "slices", "tiled", "grid", "idle"),
    [
        (IdentitySwizzle1(), (1000, 700, 512), 1, (8, 6, 1), (8, 6, 1), 0),
        (IdentitySwizzle2(), (1000, 700, 512), 1, (8, 6, 1), (16, 3, 1), 0),
        (IdentitySwizzle4(), (1000, 700, 512), 1, (8, 6, 1), (32, 2, 1), 16),
        (IdentitySwizzle8(), (1000, 700, 512), 1, (8, 6, 1), (64, 1, 1), 16),
        (HorizontalSwizzle(), (1000, 700, 512), 1, (8, 6, 1), (6, 8, 1), 0),
        (IdentitySwizzle8(), (512, 640, 4096), 4, (4, 5, 4), (16, 2, 4), 48),
    ],
)
def test_matrix_products(order, problem, slices, tiled, grid, idle):
    assert order.get_tiled_shape(GemmCoord(*problem), SQUARE, slices) == tiled
    assert order.get_grid_shape(tiled_shape=tiled) == dim3(*grid)
    assert sum(tile.n >= tiled[1] for tile in offsets(order, tiled)) == idle


@pytest.mark.parametrize(("batches", "kept"), [(70_000, 4464), (65_536, 0), (65_535, 65_535)])
def test_the_batch_count_wraps(batches, kept):
    order = BatchedIdentitySwizzle()
    tiled = order.get_tiled_shape((100, 200, 64), (64, 64, 8), batches)
    assert (tiled, order.get_grid_shape(tiled)) == ((2, 4, kept), dim3(2, 4, kept))


@pytest.mark.parametrize(
    ("order", "problem", "operator", "side", "slices", "gemm", "tiled", "grid"),
    [
        (IdentitySwizzle4, CONV2D, "fprop", 128, 1, (25088, 128, 576), (196, 1, 1), (196, 1, 1)),
        (IdentitySwizzle4, CONV2D, "dgrad", 128, 1, (25088, 64, 1152), (196, 1, 1), (196, 1, 1)),
        (IdentitySwizzle4, CONV2D, "wgrad", 128, 8, (128, 576, 25088), (1, 5, 8), (4, 2, 8)),
        (IdentitySwizzle2, CONV3D, "fprop", 64, 1, (1568, 96, 864), (25, 2, 1), (50, 1, 1)),
        (IdentitySwizzle2, CONV3D, "dgrad", 64, 1, (12544, 32, 2592), (196, 1, 1), (196, 1, 1)),
        (IdentitySwizzle2, CONV3D, "wgrad", 64, 1, (96, 864, 1568), (2, 14, 1), (4, 7, 1)),
    ],
)
def test_convolutions(order, problem, operator, side, slices, gemm, tiled, grid):
    assert problem.implicit_gemm_size(operator) == gemm
    assert order().get_tiled_shape(operator, problem, (side, side, 8), slices) == tiled
    named = {"problem_size": problem, "tile_size": (side, side, 8), "split_k_slices": slices}
    assert order().get_tiled_shape(conv_operator=ConvOperator(operator), **named) == tiled
    assert order().get_grid_shape(tiled) == dim3(*grid)


@pytest.mark.parametrize(
    ("order", "tiled", "grid"),
    [
        (StridedDgradIdentitySwizzle1(), (8, 3, 1), (8, 3, 1)),
        (StridedDgradIdentitySwizzle4(), (8, 3, 1), (32, 1, 1)),
        (StridedDgradHorizontalSwizzle(), (8, 3, 1), (3, 8, 1)),
        (IdentitySwizzle1(), (5, 3, 1), (5, 3, 1)),
    ],
)
def test_strided_dgrad(order, tiled, grid):
    assert order.get_tiled_shape(ConvOperator.dgrad, STRIDED, (64, 128, 8), 1) == tiled
    assert order.get_grid_shape(tiled) == dim3(*grid)


def test_output_extents():
    assert (CONV3D.Z, CONV3D.P, CONV3D.Q) == (4, 14, 14)
    assert Conv2dProblemSize(1, 10, 10, 1, 1, 3, 3, dilation_h=2).P == 6
    given = Conv2dProblemSize(1, 10, 10, 1, 1, 3, 3, dilation_h=2, P=5)
    assert given.implicit_gemm_size("fprop").m == 5 * 8


def test_offsets():
    order, tiled = IdentitySwizzle4(), (8, 6, 1)
    blocks = [(13, 0, 0), (13, 1, 0), (14, 1, 0)]
    assert [order.get_tile_offset(tiled, b) for b in blocks] == [(3, 1, 0), (3, 5, 0), (3, 6, 0)]
    assert HorizontalSwizzle().get_tile_offset(tiled, dim3(5, 2, 0)) == (2, 5, 0)
    logs = [IdentitySwizzle8().get_log_tile((9, n, 1)) for n in range(1, 8)]
    assert logs == [0, 1, 2, 2, 2, 3, 3]
    stream = ThreadblockSwizzleStreamK()
    assert stream.get_tile_offset((3, 2, 1), (1, 0, 0)) == (0, 1, 0)
    assert stream.get_tile_offset((2, 3, 1), (1, 0, 0)) == (1, 0, 0)


@pytest.mark.parametrize("order", ORDERS, ids=repr)
def test_each_tile_is_taken_once(order):
    for tiled in itertools.product((0, 1, 2, 5), range(18), (1, 2)):
        busy = [tile for tile in offsets(order, tiled) if tile.n < tiled[1]]
        assert sorted(busy) == list(itertools.product(*map(range, tiled)))


def test_there_are_ten_orders_and_they_are_values():
    assert len(set(ORDERS)) == len({order.tag() for order in ORDERS}) == 10
    values = [*ORDERS, CONV2D, CONV3D, SQUARE, dim3(1, 2, 3), ConvOperator.wgrad]
    assert pickle.loads(data := pickle.dumps(values)) == values
    assert b"dpx.swizzle._" not in data
    grid = dim3()
    grid.y = 7
    assert tuple(grid) == (1, 7, 1)


def test_stream_k_example():
    order = ThreadblockSwizzleStreamK()
    partition = order.get_partition((384, 384, 1024), SQUARE, compute_units=4)
    assert (partition.sk_tiles, partition.dp_tiles, partition.score) == (5, 4, 17)
    assert order.get_grid_shape(partition) == dim3(8, 1, 1)
    starts = [partition.get_iterations(block).start for block in range(8)]
    assert starts == [0, 40, 80, 120, 160, 192, 224, 256]
    assert order.get_partition((512, 384, 1024), SQUARE, 4).sk_tiles == 0  # whole waves
    assert order.get_partition((384, 384, 64), SQUARE, 4).sk_tiles == 0  # too shallow to pay


def test_stream_k_takes_each_iteration_once():
    rng, order, kinds = random.Random(0), ThreadblockSwizzleStreamK(), set()
    for _ in range(300):
        problem = rng.randint(1, 900), rng.randint(1, 900), rng.randint(1, 9000)
        partition = order.get_partition(problem, SQUARE, *(rng.randint(1, n) for n in (40, 3, 2)))
        shares = [partition.get_iterations(b) for b in range(order.get_grid_shape(partition).x)]
        total = np.prod(partition.tiled_shape) * partition.iterations_per_tile
        assert [share.start for share in shares] + [total] == [0] + [s.stop for s in shares]
        if lengths := [len(share) for share in shares[: partition.sk_blocks]]:
            assert 2 <= min(lengths) >= max(lengths) - 1
            kinds.add(partition.sk_blocks % partition.sk_tiles == 0)
    assert kinds == {False, True}


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: IdentitySwizzle1().get_tiled_shape((1, 2), SQUARE), TypeError, "three integers"),
        (lambda: IdentitySwizzle1().get_tiled_shape((1, 2.0, 3), SQUARE), TypeError, "2.0"),
        (lambda: IdentitySwizzle1().get_tiled_shape(SQUARE, (0, 1, 1)), ValueError, "tile_size"),
        (lambda: IdentitySwizzle1().get_tiled_shape(SQUARE, SQUARE, 0), ValueError, "split_k"),
        (lambda: IdentitySwizzle1().get_tiled_shape(CONV2D, SQUARE), TypeError, "conv_operator"),
        (lambda: IdentitySwizzle1().get_tiled_shape("x", CONV2D, SQUARE), ValueError, "'fprop'"),
        (lambda: IdentitySwizzle1().get_tiled_shape("fprop", SQUARE, SQUARE), TypeError, "convol"),
        (lambda: HorizontalSwizzle().get_tiled_shape("fprop", CONV2D, SQUARE), TypeError, "Conv2d"),
        (lambda: StridedDgradIdentitySwizzle1().get_tiled_shape(SQUARE, SQUARE), TypeError, "Gemm"),
        (lambda: IdentitySwizzle1().get_tile_offset((2, 2, 1), (2, 0, 0)), IndexError, "outside"),
        (lambda: IdentitySwizzle1().device_function("metal"), ValueError, "opencl"),
        (lambda: ThreadblockSwizzleStreamK().get_partition(SQUARE, SQUARE, 0), ValueError, "units"),
        (lambda: Conv2dProblemSize(1, 2, 9, 1, 1, 3, 3), ValueError, "spans 3 along H"),
        (lambda: Conv2dProblemSize(1, 9, 9, 1, 1, 3, 3, stride_w=0), ValueError, "stride_w"),
        (swizzle.Swizzle, TypeError, "base class"),
    ],
)
def test_bad_arguments(call, error, words):
    with pytest.raises(error, match=words):
        call()
