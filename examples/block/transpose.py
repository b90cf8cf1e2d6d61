"""A transpose through swizzled shared memory, so that loads and stores both run along rows."""

import numpy as np

import dpx.tensor as dpt
from dpx import block

TILE = 64
# The XOR spreads a column of the tile over the banks. Aligned rows move as vectors of 4, which
# their swizzle keeps together; in other rows, neighbouring work-items take neighbouring elements.
ALIGNED = (
    block.BlockedLayout([1, 4], [2, 16], [8, 1], [1, 0]),
    block.SwizzledSharedLayout(vec=4, per_phase=4, max_phase=8, order=[1, 0]),
)
UNALIGNED = (
    block.BlockedLayout([1, 1], [1, 32], [8, 1], [1, 0]),
    block.SwizzledSharedLayout(vec=1, per_phase=1, max_phase=32, order=[1, 0]),
)


def tile_at(row, column, rows, columns, layout):
    """Return the offsets of a tile in a matrix, and which of them lie inside it."""
    i = row * TILE + block.arange(0, TILE, block.SliceLayout(1, layout))[:, None]
    j = column * TILE + block.arange(0, TILE, block.SliceLayout(0, layout))[None, :]
    return i * columns + j, (i < rows) & (j < columns)


@block.kernel
def transpose_tiles(x, out, rows, columns, layout, swizzled):
    row, column = block.program_id(0), block.program_id(1)
    tile = block.load(x, *tile_at(row, column, rows, columns, layout))
    shared = block.allocate_shared(x.dtype, [TILE, TILE], swizzled, tile)
    turned = block.shared_load(block.memdesc_trans(shared, [1, 0]), layout)
    offsets, inside = tile_at(column, row, columns, rows, layout)
    block.store(out, offsets, turned, inside)


def transpose(x):
    """Return the transpose of a C-contiguous matrix, as another."""
    rows, columns = x.shape
    out = dpt.empty((columns, rows), dtype=x.dtype, sycl_queue=x.sycl_queue)
    layouts = UNALIGNED if rows % 4 or columns % 4 else ALIGNED
    transpose_tiles[-(-rows // TILE), -(-columns // TILE)](x, out, rows, columns, *layouts)
    return out


if __name__ == "__main__":
    for shape in (128, 192), (67, 131):
        x = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
        np.testing.assert_array_equal(dpt.asnumpy(transpose(dpt.asarray(x))), x.T)
        print(f"the transpose of {shape} matches NumPy")
