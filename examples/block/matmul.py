"""A tiled matrix product, whose work-groups take their tiles in an order from dpx.swizzle."""

import numpy as np

import dpx.tensor as dpt
from dpx import block, swizzle

M, N, K = 32, 64, 16
LAYOUT = block.BlockedLayout([2, 4], [2, 16], [4, 1], [1, 0])
ORDER = swizzle.IdentitySwizzle8()


def tile_at(row, column, shape, rows, columns):
    """Return the offsets of a tile in a matrix, and which of them lie inside it."""
    i, j = row + block.arange(0, shape[0])[:, None], column + block.arange(0, shape[1])[None, :]
    return block.set_auto_layout(i * columns + j, LAYOUT), (i < rows) & (j < columns)


@block.kernel
def multiply_tiles(a, b, out, m, n, k, log_tile):
    # Consecutive work-groups walk down a strip 2**log_tile tiles wide, and share its part of b.
    x, y = block.program_id(0), block.program_id(1)
    row, column = (x >> log_tile) * M, ((y << log_tile) + x % (1 << log_tile)) * N

    def add_product(depth, total):
        left = block.load(a, *tile_at(row, depth, (M, K), m, k))
        right = block.load(b, *tile_at(depth, column, (K, N), k, n))
        return block.dot(left, right, total)

    total = block.fori_loop(0, k, add_product, block.full([M, N], 0, out.dtype, LAYOUT), K)
    offsets, inside = tile_at(row, column, (M, N), m, n)
    block.store(out, offsets, total, inside)


def matmul(a, b):
    """Return the product of two C-contiguous matrices."""
    (m, k), n = a.shape, b.shape[1]
    out = dpt.empty((m, n), dtype=a.dtype, sycl_queue=a.sycl_queue)
    tiles = ORDER.get_tiled_shape((m, n, k), (M, N, K))
    multiply_tiles[ORDER.get_grid_shape(tiles)](a, b, out, m, n, k, ORDER.get_log_tile(tiles))
    return out


if __name__ == "__main__":
    random = np.random.default_rng(0)
    a, b = (random.standard_normal(shape, dtype=np.float32) for shape in [(70, 45), (45, 300)])
    result = dpt.asnumpy(matmul(dpt.asarray(a), dpt.asarray(b)))
    np.testing.assert_allclose(result, a @ b, atol=1e-4)
    print(f"the product of {a.shape} and {b.shape} matches NumPy")
