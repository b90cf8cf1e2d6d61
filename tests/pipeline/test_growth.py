"""Thousands of terms and long chains work, at a cost in proportion to their size."""

import functools
import sys

import numpy as np
import pytest

import dpx.pipeline as pl
import dpx.tensor as dpt
from dpx.pipeline import Func, Input, Param, Pipeline, RDom, Var, _operation

x, y, xo, xi = map(Var, ["x", "y", "xo", "xi"])
ROW = np.arange(64, dtype=np.int32) * 7 % 64
DEEP = 1200  # deeper than Python's stack


def defined(value, *args):
    func = Func()
    func[args or x] = value
    return func


def equal(result, expected):
    np.testing.assert_array_equal(dpt.asnumpy(result), expected)


def repeated(n, step, start):
    return functools.reduce(lambda value, _: step(value), range(n), start)


def chain(n, step, schedule=lambda func: func):
    start = defined(pl.repeat_edge(Input(ROW))[x])
    return repeated(n, lambda func: schedule(defined(step(func))), start)


def local_chain(n):
    funcs = [defined(Input(ROW)[x])]
    for _ in range(n):
        funcs.append(defined(funcs[-1][x] * 3 + 1))
    funcs[-1].gpu_tile(x, xo, xi, 2)
    for func in funcs[:-1]:
        func.compute_at(funcs[-1], xo)
    return funcs[-1]


def many_updates(n):
    func = defined(x)
    for k in range(n):
        func[x] += k
    return func


def long_index(n):
    return repeated(n, lambda i: i + 0 * i, x)  # each step uses the one before twice


def test_a_19_by_19_convolution():
    random = np.random.default_rng(0)
    data, weights = (random.integers(-9, 9, s, dtype=np.int32) for s in [(70, 30), (19, 19)])
    source, taps = pl.repeat_edge(Input(data)), list(np.ndindex(19, 19))
    func = defined(sum(source[x + i - 9, y + j - 9] * weights[i, j] for i, j in taps), x, y)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(data, 9, mode="edge"), (19, 19))
    equal(func.realize(data.shape), (windows * weights).sum((2, 3)))


def test_more_params_than_a_kernel_has_arguments():
    dtypes = ["?", "i1", "u2", "i4", "i8", "f2", "f4", "c8"]
    params, image = [Param(dtypes[k % 8], 1) for k in range(300)], Input(ROW)
    terms = (pl.cast(np.int32, p) * (image[x] + k) for k, p in enumerate(params))
    func = defined(sum(terms) + image.shape[0])
    for values in np.ones(300, int), np.where(np.arange(300) % 8, np.arange(300) % 100, 0):
        for param, value in zip(params, values, strict=True):
            param.set(value)
        equal(func.realize(64), (ROW[:, None] + np.arange(300)) @ values + 64)


@pytest.mark.parametrize(
    ("n", "make"),
    [
        (DEEP, lambda n: chain(n, lambda f: f[x] * 3 + 1)),
        (250, lambda n: chain(n, lambda f: f[x] * 3 + 1, Func.compute_root)),
    ],
)
def test_a_long_chain(n, make):
    equal(make(n).realize(64), repeated(n, lambda a: a * 3 + 1, ROW))


def test_a_chain_in_local_memory_has_its_bounds_in_a_table(monkeypatch):
    assert "numbers" in Pipeline(local_chain(250)).sources(64)[-1]
    monkeypatch.setattr(_operation, "MOST_ARGUMENTS", 4)  # 500 barriers take minutes to compile
    equal(local_chain(3).realize(64), repeated(3, lambda a: a * 3 + 1, ROW))


def test_a_chain_of_250_stencils():
    func = chain(250, lambda f: f[x - 1] + f[x + 1] * 3)
    padded = np.pad(ROW, 250, mode="edge")
    equal(func.realize(64), repeated(250, lambda a: a[:-2] + a[2:] * 3, padded))


def test_deep_indices():
    equal(defined(Input(ROW)[long_index(40)]).realize(64), ROW)
    assert (
        len(Pipeline(defined(pl.repeat_edge(Input(ROW))[long_index(DEEP // 2)])).sources(64)) == 1
    )
    r = RDom([(0, sum([Param(np.int32, 1)] * DEEP) - DEEP + 2), (0, 2)])
    counts = defined(0)
    counts[r.x + sum([r.y] * DEEP)] = counts[r.x + sum([r.y] * DEEP)] + 1
    counts.update().reorder(r.y, r.x)
    assert np.flatnonzero(counts.realize(DEEP + 9)).tolist() == [0, 1, DEEP, DEEP + 1]


def test_a_local_func_that_inlining_leaves_unread():
    unread = defined(x + 1)
    func = defined(defined(5)[unread[x]] + x).gpu_tile(x, xo, xi, 4)
    unread.compute_at(func, xo)
    equal(func.realize(9), np.arange(5, 14))


@pytest.mark.parametrize(
    "make",
    [
        lambda n: defined(sum(pl.repeat_edge(Input(ROW))[x + k] for k in range(n))),
        lambda n: defined(sum(defined(x * k)[x] for k in range(n))),
        lambda n: defined(Input(ROW)[long_index(n)]),
        lambda n: defined(Input(ROW)[repeated(n, lambda i: (i + 1) / 2, x)]),
        lambda n: chain(n, lambda f: f[x + 1] * 3),
        lambda n: chain(n, lambda f: f[x - 1] + f[x + 1] * 3),
        lambda n: chain(n, lambda f: f[x] + 1, Func.compute_root),
        local_chain,
        many_updates,
    ],
)
def test_the_work_is_linear(make):
    def calls(n):
        events = []
        sys.setprofile(lambda frame, event, arg: events.append(None))
        try:
            Pipeline(make(n)).sources(32)
        finally:
            sys.setprofile(None)
        return len(events)

    assert calls(100) < 4.6 * calls(25)
