"""A histogram of bytes: each work-group counts its share locally, and adds that to the total."""

import numpy as np

import dpx.tensor as dpt
from dpx import block

BINS, CHUNK, GROUPS = 256, 512, 64
VALUES = block.BlockedLayout([4], [32], [4], [0])
COUNTS = block.BlockedLayout([1], [32], [4], [0])


@block.kernel
def count(x, totals, size):
    def add_chunk(start, counts):
        offsets = start + block.arange(0, CHUNK, VALUES)
        inside = offsets < size
        return counts + block.histogram(block.load(x, offsets, inside), BINS, inside, COUNTS)

    first, step = block.program_id(0) * CHUNK, block.num_programs(0) * CHUNK
    counts = block.fori_loop(first, size, add_chunk, block.full([BINS], 0, "int32"), step)
    block.atomic_add(totals, block.arange(0, BINS, COUNTS), counts)


def histogram(x):
    """Return how often each byte occurs in a contiguous uint8 array."""
    totals = dpt.zeros(BINS, dtype="int64", sycl_queue=x.sycl_queue)
    count[GROUPS](x, totals, x.size)
    return totals


if __name__ == "__main__":
    x = np.random.default_rng(0).binomial(255, 0.4, 100_003).astype(np.uint8)
    result = dpt.asnumpy(histogram(dpt.asarray(x)))
    np.testing.assert_array_equal(result, np.bincount(x, minlength=BINS))
    print(f"the histogram of {x.size} bytes matches NumPy")
