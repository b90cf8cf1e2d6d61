"""Numba: each operation rewritten as loops, in parallel where its work divides."""

import functools

import numba
import numpy as np
from numba import prange

from benchmarks.operations import stream

VERSION = numba.__version__
parallel = numba.njit(parallel=True, error_model="numpy")
# Lets a sum be reordered into SIMD lanes, as the other libraries do.
summing = numba.njit(parallel=True, error_model="numpy", fastmath={"reassoc", "nsz"})


@parallel
def mod(x):
    out = np.empty_like(x)
    for i in prange(len(x)):
        out[i] = x[i] % 347
    return out


@parallel
def chain(a, b):
    out = np.empty_like(a)
    for i in prange(len(a)):
        out[i] = np.sin(a[i]) * np.exp(-b[i] * b[i]) + 2 * a[i] * b[i]
    return out


@parallel
def add(a, b):
    return a + b


@summing
def total(x):
    result = 0.0
    for i in prange(len(x)):
        result += x[i]
    return x.dtype.type(result)


@parallel
def sum_columns(m):
    parts = np.zeros((numba.get_num_threads(), m.shape[1]), m.dtype)
    for part in prange(len(parts)):
        for i in range(part * len(m) // len(parts), (part + 1) * len(m) // len(parts)):
            for j in range(m.shape[1]):
                parts[part, j] += m[i, j]
    return parts.sum(axis=0)


@parallel
def transpose(m):
    out = np.empty((m.shape[1], m.shape[0]), m.dtype)
    for j in prange(m.shape[1]):
        for i in range(m.shape[0]):
            out[j, i] = m[i, j]
    return out


@numba.njit(error_model="numpy")
def normal_cdf(x):
    t = 1 / (1 + 0.2316419 * abs(x))
    series = 0.319381530 + t * (
        -0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))
    )
    tail = 0.3989422804014327 * np.exp(-0.5 * x * x) * t * series
    return 1 - tail if x > 0 else tail


@parallel
def black_scholes(price, strike, years, rate, volatility):
    call, put = np.empty_like(price), np.empty_like(price)
    for i in prange(len(price)):
        spread = volatility * np.sqrt(years[i])
        d1 = (np.log(price[i] / strike[i]) + (rate + 0.5 * volatility**2) * years[i]) / spread
        discounted = strike[i] * np.exp(-rate * years[i])
        call[i] = price[i] * normal_cdf(d1) - discounted * normal_cdf(d1 - spread)
        put[i] = call[i] - price[i] + discounted
    return call, put


@summing
def softmax(x):
    out = np.empty_like(x)
    for i in prange(len(x)):
        top, row_sum = x[i].max(), x.dtype.type(0)
        for j in range(x.shape[1]):
            out[i, j] = np.exp(x[i, j] - top)
            row_sum += out[i, j]
        for j in range(x.shape[1]):
            out[i, j] /= row_sum
    return out


@parallel
def relax(u, v):
    for i in prange(1, len(u) - 1):
        for j in range(1, u.shape[1] - 1):
            v[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])


def jacobi(u, sweeps):
    v = u.copy()
    for _ in range(sweeps // 2):
        relax(u, v)
        relax(v, u)
    return u


@parallel
def label(points, centres, labels):
    for i in prange(len(points)):
        nearest = np.inf
        for c in range(len(centres)):
            distance = 0.0
            for f in range(points.shape[1]):
                distance += (points[i, f] - centres[c, f]) ** 2
            if distance < nearest:
                nearest, labels[i] = distance, c


@numba.njit(error_model="numpy")
def kmeans(points, centres, iterations):
    labels = np.empty(len(points), np.int64)
    for _ in range(iterations):
        label(points, centres, labels)
        sums, counts = np.zeros_like(centres), np.zeros((len(centres), 1))
        for i in range(len(points)):
            counts[labels[i], 0] += 1
            for f in range(points.shape[1]):
                sums[labels[i], f] += points[i, f]
        centres = sums / np.maximum(counts, 1)
    return centres, labels


double = numba.njit(lambda a: a + a)
FORMS = {
    "sum": lambda x: x.dtype.type(total(x)),
    "add_strided": lambda a, b: add(a[::2], b[1::2]),
    "cumsum": numba.njit(lambda x: np.cumsum(x)),
    "double": double,
    "double_stream": stream(double),
    **{f.__name__: f for f in (mod, chain, add, sum_columns, transpose)},
    **{f.__name__: f for f in (black_scholes, softmax, jacobi, kmeans)},
}


def prepare(task):
    form = FORMS.get(task.operation)
    return form and functools.partial(form, *task.inputs)
