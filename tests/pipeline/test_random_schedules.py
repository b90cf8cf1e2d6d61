"""No legal schedule changes a result: seeded random ones agree exactly with NumPy."""

import os
import random

import numpy as np
import pytest

import dpx
import dpx.pipeline as pl
from dpx.pipeline import Func, Input, LoopAlignStrategy, Pipeline, RDom, TailStrategy, Var

SCHEDULES = int(os.environ.get("DPX_TEST_SCHEDULES", 20))
x, y, xo, yo, xi, yi, ro, ri = map(Var, "x y xo yo xi yi ro ri".split())
r = RDom([(-1, 3), (0, 2)], "r")
DATA = np.random.default_rng(0).integers(-99, 99, (45, 38)).astype(np.int32)


def define():
    image = pl.mirror_image(Input(DATA))
    p, q, s, a, b = funcs = [Func(name) for name in "pqsab"]
    p[x, y] = image[x - 1, y] * 3 + image[x / 2, y + 1] + x
    q[x, y] = image[x, y] - y
    s[x, y] = p[x, y]
    s[x, y] += p[x + r.x, y + r.y] * q[x + 2, y]
    a[x, y] = s[x + 1, y] - s[x, y - 1] + q[x - 3, y]
    b[x, y] = p[x, y] + 1
    b[x, y] = b[x, y] * 2 + s[x, y]
    return funcs


def expected(shapes):
    def image(i, j):
        return np.pad(DATA, 100, mode="symmetric")[i + 100, j + 100]

    def p(i, j):
        return image(i - 1, j) * 3 + image(i // 2, j + 1) + i

    def q(i, j):
        return image(i, j) - j

    def s(i, j):
        return p(i, j) + sum(p(i + u, j + v) * q(i + 2, j) for u in (-1, 0, 1) for v in (0, 1))

    (i, j), (k, m) = (np.indices(shape) for shape in shapes)
    return s(i + 1, j) - s(i, j - 1) + q(i - 3, j), (p(k, m) + 1) * 2 + s(k, m)


def random_loops(rng, kinds):
    """Return a function that gives a stage one random nest, and the loops of that nest."""
    kind, (w, h) = rng.choice(kinds), rng.choices([1, 2, 3, 4, 8, 16], k=2)
    steps, loops = {
        "plain": (lambda s: s, [x, y]),
        "swapped": (lambda s: s.reorder(y, x), [x, y]),
        "unrolled": (lambda s: s.unroll(x, min(w, 4)), [x, y]),
        "tiled": (lambda s: s.tile(x, y, xo, yo, xi, yi, w, h), [xi, yi, xo, yo]),
        "threads": (lambda s: s.split(y, yo, yi, h).gpu_threads(x, yi), [x, yi, yo]),
        "gpu": (lambda s: s.gpu_tile(x, y, xo, yo, xi, yi, w, h), [xo, yo, xi, yi]),
        "strips": (lambda s: s.gpu_tile(x, xo, xi, w), [xo, xi]),
        "rows": (lambda s: s.split(y, yo, yi, h).gpu_blocks(yo).gpu_threads(x), [yo, yi, x]),
    }[kind]
    return steps, loops


def schedule(rng, p, q, s, a, b):
    local, blocks = ["plain", "swapped", "unrolled", "tiled"], ["gpu", "strips", "rows"]
    root, in_groups = local + blocks, rng.random() < 0.5
    steps, loops = random_loops(rng, blocks if in_groups else root)
    stages = [a, b, b.update()]
    if in_groups or rng.random() < 0.5:
        var = rng.choice([loop for loop in loops if loop is not yo or loops[0] is yo])
        if loops[0] is not x and loops[0] is not xi:  # b's stages must share their thread loops
            var = x if loops[0] is yo else xi
        align = rng.choice(list(LoopAlignStrategy))
        steps(a)
        for stage in stages[1:]:
            steps(stage).compute_with(a, var, align)
    else:
        for stage in stages:
            random_loops(rng, root)[0](stage)
    at_root = False
    for func in (s, rng.choice([p, q]), p, q):
        if func._function.level is not None:
            continue
        if in_groups and not at_root and rng.random() < 0.8:
            func.compute_at(a, loops[0])
            kinds = [*local, "threads"]
        elif func is s or rng.random() < 0.6:
            func.compute_root()
            at_root, kinds = at_root or func is s, root
        else:
            func.compute_inline()
            continue
        for stage in [func, func.update()] if func is s else [func]:
            random_loops(rng, kinds)[0](stage)
    if rng.random() < 0.5:
        s.update().split(r.x, ro, ri, 2).reorder(r.y, ro, ri)


@pytest.mark.parametrize("seed", range(SCHEDULES))
def test_a_random_schedule(seed, monkeypatch):
    if seed % 2 and dpx.select_default_device().is_cpu:
        monkeypatch.setenv("DPX_TARGET", "intel-gpu-no-fp64")
    rng, funcs = random.Random(seed), define()
    schedule(rng, *funcs)
    shapes = [(rng.randint(17, 70), rng.randint(17, 60)) for _ in range(2)]
    for result, wanted in zip(Pipeline(funcs[-2:]).realize(shapes), expected(shapes), strict=True):
        np.testing.assert_array_equal(np.asarray(result), wanted)


@pytest.mark.parametrize("tail", [TailStrategy.RoundUp, TailStrategy.ShiftInwards])
def test_tail_strategies(tail):
    *_, a, b = define()
    a.gpu_tile(x, y, xo, yo, xi, yi, 8, 4, tail=tail)
    shapes = [(24, 12) if tail is TailStrategy.RoundUp else (21, 10), (3, 3)]
    np.testing.assert_array_equal(np.asarray(a.realize(shapes[0])), expected(shapes)[0])
