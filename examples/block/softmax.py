"""Row softmax: each work-group holds one row in registers, and reads and writes it once."""

import functools
import operator

import numpy as np

import dpx.tensor as dpt
from dpx import block


@block.kernel
def softmax_rows(x, out, columns, width: block.constexpr, layout):
    column = block.arange(0, width, layout)
    offsets, inside = block.program_id(0) * columns + column, column < columns
    row = block.load(x, offsets, inside, other=-np.inf)
    powers = block.exp(row - block.reduce(row, 0, block.maximum))
    block.store(out, offsets, powers * (1 / block.reduce(powers, 0, operator.add)), inside)


@functools.cache
def layout_for(width, aligned):
    """Runs of 4 floats load as one vector if rows are aligned; a longer row gets more warps."""
    return block.BlockedLayout([4 if aligned else 1], [32], [min(max(width // 512, 1), 8)], [0])


def softmax(x):
    """Return the softmax of each row of a C-contiguous matrix."""
    rows, columns = x.shape
    width, out = 1 << (columns - 1).bit_length(), dpt.empty_like(x)
    softmax_rows[rows](x, out, columns, width, layout_for(width, columns % 4 == 0))
    return out


if __name__ == "__main__":
    for shape in (37, 781), (5, 300):
        x = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
        powers = np.exp(x - x.max(axis=1, keepdims=True))
        result = dpt.asnumpy(softmax(dpt.asarray(x)))
        np.testing.assert_allclose(result, powers / powers.sum(axis=1, keepdims=True), rtol=1e-5)
        print(f"the softmax of {shape} matches NumPy")
