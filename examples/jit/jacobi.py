"""Jacobi iteration for Laplace's equation: slice assignment in a loop, on the argument itself."""

import numpy as np

import dpx


@dpx.jit
def jacobi(u, sweeps):
    """Relax the inside of `u` in place; its edges are the boundary values."""
    v = u.copy()
    for _ in range(sweeps // 2):
        v[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
        u[1:-1, 1:-1] = 0.25 * (v[:-2, 1:-1] + v[2:, 1:-1] + v[1:-1, :-2] + v[1:-1, 2:])
    return u


def arguments(side=1500, sweeps=20, dtype=np.float64):
    return np.random.default_rng(0).random((side, side)).astype(dtype), sweeps


if __name__ == "__main__":
    grid, sweeps = arguments(200, dtype=np.float32)
    expected = jacobi.__wrapped__(grid.copy(), sweeps)
    jacobi(grid, sweeps)
    np.testing.assert_allclose(grid, expected, rtol=1e-5)
    print(f"deviation inside {grid[10:-10, 10:-10].std():.4f}", jacobi.lower(grid, sweeps))
