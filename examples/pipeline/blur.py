"""A separable 3 x 3 box blur, under two schedules that give the same result."""

import numpy as np

from dpx.pipeline import Func, Input, Var, repeat_edge

x, y, xo, yo, xi, yi = map(Var, ["x", "y", "xo", "yo", "xi", "yi"])


def blur(image, tiled=False):
    """Return the blurred Func. `image` is indexed [y, x], as NumPy's images are."""
    source = repeat_edge(Input(image.T, "image"))
    across, down = Func("across"), Func("down")
    across[x, y] = (source[x - 1, y] + source[x, y] + source[x + 1, y]) * (1 / 3)
    down[x, y] = (across[x, y - 1] + across[x, y] + across[x, y + 1]) * (1 / 3)
    if tiled:  # each work-group computes its rows of `across` once, in local memory
        down.gpu_tile(x, y, xo, yo, xi, yi, 32, 8)
        across.compute_at(down, xo)
    return down


def numpy_blur(image):
    padded = np.pad(image, 1, mode="edge")
    across = (padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]) * (1 / 3)
    return (across[:-2] + across[1:-1] + across[2:]) * (1 / 3)


if __name__ == "__main__":
    image = np.random.default_rng(0).random((301, 403), dtype=np.float32)
    for tiled in (False, True):
        func = blur(image, tiled)
        func.print_loop_nest()
        np.testing.assert_array_equal(np.asarray(func.realize(image.T.shape)).T, numpy_blur(image))
