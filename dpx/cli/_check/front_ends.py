"""A pipeline and three block kernels, for the families that exist only in a user's program."""

import operator
from typing import Any

import numpy as np

import dpx.tensor as dpt
from dpx import block
from dpx.pipeline import Func, Input, Pipeline, Var, repeat_edge

_ROW = block.BlockedLayout([1], [32], [4], [0])
_TILE = block.BlockedLayout([2, 4], [4, 8], [4, 1], [1, 0])
_SWIZZLED = block.SwizzledSharedLayout(vec=4, per_phase=1, max_phase=8, order=[1, 0])


def gradients(schedule: str, image: Any) -> Any:
    """Return both central differences of an image's square, under the schedule of that name."""
    x, y, xo, yo, xi, yi = map(Var, ["x", "y", "xo", "yo", "xi", "yi"])
    source = repeat_edge(Input(image.T, "image"))
    square, across, down = map(Func, ["square", "across", "down"])
    square[x, y] = source[x, y] * source[x, y]
    across[x, y] = square[x + 1, y] - square[x - 1, y]
    down[x, y] = source[x, y + 1] * source[x, y + 1] - source[x, y - 1] * source[x, y - 1]
    if schedule == "local memory":
        across.gpu_tile(x, y, xo, yo, xi, yi, 32, 8)
        square.compute_at(across, xo)
    elif schedule == "shared loop":
        down.compute_with(across, x)
    return dpt.stack(Pipeline([across, down]).realize(image.T.shape)).mT


def numpy_gradients(image: Any) -> Any:
    """Return what `gradients` should."""
    square = np.pad(image, 1, mode="edge") ** 2
    return np.stack([square[1:-1, 2:] - square[1:-1, :-2], square[2:, 1:-1] - square[:-2, 1:-1]])


def softmax(x: Any) -> Any:
    """Return the softmax of each row."""
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


@block.kernel
def _normalise(x: Any, columns: Any) -> None:
    column = block.arange(0, 2048, _ROW)
    places, inside = block.program_id(0) * columns + column, column < columns
    powers = block.exp(block.load(x, places, inside, other=-np.inf))
    block.store(x, places, powers / block.reduce(powers, 0, operator.add), inside)


def block_softmax(x: Any) -> Any:
    """Return `softmax` of up to 2048 small numbers a row."""
    result = dpt.asarray(x, copy=True)
    _normalise[x.shape[0]](result, x.shape[1])
    return result


@block.kernel
def _gram(x: Any, out: Any, rows: Any, columns: Any) -> None:
    i = block.arange(0, 32, block.SliceLayout(1, _TILE))[:, None]
    j = block.arange(0, 32, block.SliceLayout(0, _TILE))[None, :]
    tile = block.load(x, i * columns + j, (i < rows) & (j < columns), other=0)
    shared = block.allocate_shared(x.dtype, [32, 32], _SWIZZLED, tile)
    turned = block.shared_load(block.memdesc_trans(shared, [1, 0]), _TILE)
    product = block.dot(tile, turned, block.full([32, 32], 0, x.dtype, _TILE))
    block.store(out, i * rows + j, product, (i < rows) & (j < rows))


def block_gram(x: Any) -> Any:
    """Return `x @ x.T` for a matrix of up to 32 by 32."""
    out = dpt.empty((x.shape[0],) * 2, dtype=x.dtype, sycl_queue=x.sycl_queue)
    _gram[1](x, out, *x.shape)
    return out


@block.kernel
def _tally(x: Any, totals: Any, size: Any) -> None:
    places = block.program_id(0) * 512 + block.arange(0, 512, _ROW)
    counts = block.histogram(block.load(x, places, places < size), 16, places < size, _ROW)
    block.atomic_add(totals, block.arange(0, 16, _ROW), counts)


def block_bincount(x: Any) -> Any:
    """Return how often each number below 16 occurs, in the same kind of USM."""
    totals = dpt.zeros_like(x, shape=16, dtype="int64")
    _tally[-(-x.size // 512)](x, totals, x.size)
    return totals
