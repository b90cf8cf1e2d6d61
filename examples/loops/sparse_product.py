"""A sparse matrix times a vector. The bounds of each row's slice come from the data."""

import numpy as np

import dpx


@dpx.jit
def times(starts, columns, values, x):
    """The matrix is in compressed rows: row i has the entries from starts[i] to starts[i + 1]."""
    y = np.empty(len(starts) - 1, values.dtype)
    for row in range(len(y)):
        first, last = starts[row], starts[row + 1]
        y[row] = values[first:last] @ x[columns[first:last]]
    return y


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    dense = rng.random((20_000, 500), np.float32) * (rng.random((20_000, 500)) < 0.05)
    rows, columns = np.nonzero(dense)
    matrix = np.searchsorted(rows, np.arange(len(dense) + 1)), columns, dense[rows, columns]
    x = rng.random(500, np.float32)
    np.testing.assert_allclose(times(*matrix, x), dense @ x, rtol=1e-4)
    print(times.explain(*matrix, x))
