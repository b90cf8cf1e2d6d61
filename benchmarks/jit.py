"""What a call of dpx.jit costs: `python -m benchmarks.jit [PATTERN ...]`.

Live programs run beside the same code on NumPy's arrays and on eager dpx arrays. The contenders
take turns, and each figure is a contender's best turn. Replayed calls are on 16 elements.
"""

import fnmatch
import functools
import sys
import time

import numpy as np

import dpx
import dpx.tensor as dpt

ROUNDS, TURN = 5, 0.05


def laplacian(u):
    result = 4 * u
    result[1:] -= u[:-1]
    result[:-1] -= u[1:]
    result[:, 1:] -= u[:, :-1]
    result[:, :-1] -= u[:, 1:]
    return result


def conjugate_gradients(b, tolerance=1e-6):
    x, r, p = np.zeros_like(b), b.copy(), b.copy()
    rr = np.sum(r * r)
    enough = tolerance**2 * rr
    while rr > enough:
        q = laplacian(p)
        alpha = rr / np.sum(p * q)
        x += alpha * p
        r -= alpha * q
        rr, before = np.sum(r * r), rr
        p = r + rr / before * p
    return x


class Adam:
    def __init__(self, parameters):
        self.p, self.t = parameters, 0
        self.m, self.v = np.zeros_like(parameters), np.zeros_like(parameters)

    def step(self, gradient):
        self.t += 1
        self.m = 0.9 * self.m + 0.1 * gradient
        self.v = 0.999 * self.v + 0.001 * gradient * gradient
        m, v = self.m / (1 - 0.9**self.t), self.v / (1 - 0.999**self.t)
        self.p -= 1e-3 * m / (np.sqrt(v) + 1e-8)
        return self.p


def one_operation(log, x):
    log[0] += 1
    return x + x


def waiting_loop(x):
    for _ in range(200):
        if x.sum() > 0:
            x = x * 0.99
    return x


def long_loop(log, x):
    log[0] += 1
    for _ in range(1000):
        x = x * 0.5 + 1
    return x


def element_loop(log, u):
    log[0] += 1
    u = u.copy()
    for i in range(1, len(u)):
        u[i] += u[i - 1]
    return u


def mostly_python(log, x):
    log[0] += 1
    total = 0
    for i in range(20_000):
        total += i * i % 7
    return x + total


def random(*shape):
    return np.random.default_rng(0).random(shape)


# Each is a function, and what makes its arguments from a converter of arrays.
LIVE = {
    "conjugate gradients, 1000 x 1000": (conjugate_gradients, lambda to: [to(random(1000, 1000))]),
    "Adam, 10^7 parameters": (Adam.step, lambda to: [Adam(to(random(10**7))), to(random(10**7))]),
    "Adam, 16 parameters": (Adam.step, lambda to: [Adam(to(random(16))), to(random(16))]),
    "one effect and one operation, 16 elements": (one_operation, lambda to: [[0], to(random(16))]),
    "200 branches on data, 16 elements": (waiting_loop, lambda to: [to(random(16))]),
    "2,000 operations, 16 elements": (long_loop, lambda to: [[0], to(random(16))]),
    "`u[i] += u[i - 1]`, 1,000 elements": (element_loop, lambda to: [[0], to(random(1000))]),
    "20,000 steps of plain Python": (mostly_python, lambda to: [[0], to(random(16))]),
}


def awaited(function, *args):
    result = function(*args)
    if isinstance(result, dpt.usm_ndarray):
        result.sycl_queue.wait()
    return result


def best_times(calls):
    """Return the seconds of each call. One that takes seconds gets a single turn."""
    times = dict.fromkeys(calls, np.inf)
    for _ in range(ROUNDS):
        for name, call in calls.items():
            if 1 < times[name] < np.inf:
                continue
            count, start = 0, time.perf_counter()
            while (elapsed := time.perf_counter() - start) < TURN or not count:
                call()
                count += 1
            times[name] = min(times[name], elapsed / count)
    return times


def live_row(function, arguments):
    traced = dpx.jit(function)
    contenders = {
        "NumPy": (function, np.asarray),
        "eager": (function, dpt.asarray),
        "jit on NumPy": (traced, np.asarray),
        "jit on dpx": (traced, dpt.asarray),
    }
    calls = {k: functools.partial(awaited, f, *arguments(to)) for k, (f, to) in contenders.items()}
    expected, *results = (np.array(call()) for call in calls.values())
    for result in results:
        np.testing.assert_allclose(result, expected, rtol=1e-4)
    t = best_times(calls)
    ratios = t["NumPy"] / t["jit on NumPy"], t["jit on dpx"] / t["eager"]
    return [*map(shown, t.values()), *(f"{ratio:.2f}x" for ratio in ratios)]


def replayed_row():
    x, formula = random(16), lambda x, a: x * a
    traced, on_device = dpx.jit(formula), dpt.asarray(x)
    calls = [(formula, on_device), (traced, on_device), (traced, x)]
    times = best_times({k: functools.partial(awaited, *call, 2.0) for k, call in enumerate(calls)})
    return map(shown, times.values())


def shown(seconds):
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{seconds * scale:.3g} {unit}"


def main(patterns):
    print(
        "A replayed `x * a`: {} eagerly, {} on a dpx array, {} on NumPy's.\n".format(
            *replayed_row()
        )
    )
    print("| Live call | NumPy | Eager dpx | jit, NumPy's arrays | jit, dpx's |", end=" ")
    print("Speed-up over NumPy | jit's time over eager |\n" + "|---" * 7 + "|")
    for name, case in LIVE.items():
        if any(fnmatch.fnmatch(name, pattern) for pattern in patterns or ["*"]):
            print(f"| {name} |", " | ".join(live_row(*case)), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
