"""Stride arithmetic, with NumPy's views as the oracle."""

import random

import numpy as np
from numpy.lib.stride_tricks import as_strided

from dpx.compiler.strides import axis_order, compose, dense_strides


def random_view(rng, x):
    for _ in range(rng.randint(1, 3)):
        x = x.transpose(rng.sample(range(x.ndim), x.ndim))
        x = x[tuple(slice(rng.randrange(n), None, rng.choice([1, 1, 2, -1])) for n in x.shape)]
    return x


def layout(view, base):
    start = (view.ctypes.data - base.ctypes.data) // 8
    return view.shape, tuple(stride // 8 for stride in view.strides), start


def test_a_view_carried_over_to_an_operand_reads_the_same_elements():
    rng, memory, fused = random.Random(0), np.arange(500), 0
    for _ in range(1500):
        operand = random_view(rng, memory[:240].reshape(4, 6, 10))
        result = operand.copy(order=rng.choice("CFK"))
        flat = result.ravel(order="K")
        source = rng.choice([result, result.diagonal(), flat, flat.reshape(-1, result.shape[0])])
        view = random_view(rng, source)
        _, walk, start = layout(operand, memory)
        moved = compose(result.shape, layout(result, result)[1], walk, layout(view, result))
        if moved is not None:
            fused += 1
            strides = [8 * stride for stride in moved[0]]
            np.testing.assert_array_equal(
                as_strided(memory[start + moved[1] :], view.shape, strides), view
            )
        assert moved is not None or source is not result
    assert fused > 750


def test_results_are_laid_out_as_numpy_lays_them_out():
    rng = random.Random(0)
    for _ in range(300):
        a, b = (np.zeros((3, 3, 3)).transpose(rng.sample(range(3), 3)) for _ in range(2))
        b = np.broadcast_to(
            b[(slice(None),) * rng.randrange(3) + (slice(rng.choice([1, 3])),)], a.shape
        )
        strides = dense_strides(a.shape, axis_order(a.shape, a.strides, b.strides))
        assert tuple(8 * stride for stride in strides) == (a + b).strides
