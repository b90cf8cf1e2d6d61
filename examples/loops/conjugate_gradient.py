"""A solver that iterates to convergence. No Python runs between its steps."""

import numpy as np

import dpx


def operator(u):
    """Return the five-point form of u - laplacian(u), with zeros beyond the edges."""
    result = 5 * u
    result[1:] -= u[:-1]
    result[:-1] -= u[1:]
    result[:, 1:] -= u[:, :-1]
    result[:, :-1] -= u[:, 1:]
    return result


@dpx.jit
def solve(b, tolerance):
    """Return the u for which operator(u) is b."""
    u, residual, direction = np.zeros_like(b), b.copy(), b.copy()
    size = np.sum(residual**2)
    while np.sqrt(size) > tolerance:
        image = operator(direction)
        step = size / np.sum(direction * image)
        u += step * direction
        residual -= step * image
        size, before = np.sum(residual**2), size
        direction = residual + size / before * direction
    return u


if __name__ == "__main__":
    b = np.random.default_rng(0).random((400, 400), np.float32)
    np.testing.assert_allclose(operator(solve(b, 1e-3)), b, atol=1e-3)
    print(solve.explain(b, 1e-3))
