"""An escape-time fractal: each pixel is a work-item, which loops for as long as it needs."""

import numpy as np

import dpx


def escape_time(c, limit):
    z = c
    for step in range(limit):
        if z.real * z.real + z.imag * z.imag > 4:
            return step
        z = z * z + c
    return limit


@dpx.jit
def mandelbrot(xs, ys, limit):
    steps = np.empty((len(ys), len(xs)), np.int32)
    for row, y in enumerate(ys):
        for column, x in enumerate(xs):
            steps[row, column] = escape_time(x + 1j * y, limit)
    return steps


if __name__ == "__main__":
    xs, ys = np.linspace(-2, 0.6, 78, dtype="f4"), np.linspace(-1.2, 1.2, 25, dtype="f4")
    steps = mandelbrot(xs, ys, 60)
    assert np.mean(steps == mandelbrot.__wrapped__(xs, ys, 60)) > 0.99  # the edge is chaotic
    for line in steps:
        print("".join(" .:-=+*#"[min(n // 3, 7)] for n in line))
    print(mandelbrot.explain(xs, ys, 60))
