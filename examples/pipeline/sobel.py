"""Sobel's two gradients, computed in one loop."""

import numpy as np

from dpx.pipeline import Func, Input, Pipeline, Var, repeat_edge

x, y = Var("x"), Var("y")


def sobel(image):
    """Return the pipeline of both gradients. `image` is indexed [y, x], as NumPy's images are."""
    source = repeat_edge(Input(image.T, "image"))
    dx, dy, gx, gy = map(Func, ["dx", "dy", "gx", "gy"])
    dx[x, y] = source[x + 1, y] - source[x - 1, y]
    dy[x, y] = source[x, y + 1] - source[x, y - 1]
    gx[x, y] = dx[x, y - 1] + 2 * dx[x, y] + dx[x, y + 1]
    gy[x, y] = dy[x - 1, y] + 2 * dy[x, y] + dy[x + 1, y]
    gy.compute_with(gx, x)
    return Pipeline([gx, gy])


def numpy_sobel(image):
    padded = np.pad(image, 1, mode="edge")
    dx, dy = padded[:, 2:] - padded[:, :-2], padded[2:] - padded[:-2]
    return dx[:-2] + 2 * dx[1:-1] + dx[2:], dy[:, :-2] + 2 * dy[:, 1:-1] + dy[:, 2:]


if __name__ == "__main__":
    image = np.random.default_rng(0).random((301, 403), dtype=np.float32)
    pipeline = sobel(image)
    pipeline.print_loop_nest()
    for gradient, expected in zip(pipeline.realize(image.T.shape), numpy_sobel(image), strict=True):
        np.testing.assert_array_equal(np.asarray(gradient).T, expected)
