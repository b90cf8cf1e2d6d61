"""How a first call's time grows with its program: `python -m benchmarks.planning [SIZE ...]`.

A first call traces, lowers, loads its kernels and runs. Each size is timed in a new process,
after another has left the kernels in the disk cache. Growth is the power of the size that the time
follows from the first size to the last: 1 is linear.
"""

import json
import math
import subprocess
import sys
import time

import numpy as np

import dpx
import dpx.tensor as dpt

SIZES = (375, 750, 1500, 3000)


def running_sum(u):
    for i in range(1, len(u)):
        u[i] += u[i - 1]
    return u


def chain(x):
    for _ in range(len(x)):
        x = x * 0.5 + x / 2
    return x


def smoothing(u):
    for _ in range(len(u)):
        u[1:-1] = (u[:-2] + u[2:]) / 2
    return u


def parts(size):
    return list(np.arange(4 * size, dtype="f4").reshape(size, 4))


def vector(size):
    return np.ones(size, "f4")


# Each is a function for NumPy's arrays, its counterpart for dpx's, and a maker of its argument.
CASES = {
    "stack": (np.stack, dpt.stack, parts),
    "concat": (np.concatenate, dpt.concat, parts),
    "asarray": (np.asarray, dpt.asarray, parts),
    "stack, jit": (np.stack, dpx.jit(np.stack), parts),
    "concat, jit": (np.concatenate, dpx.jit(np.concatenate), parts),
    "asarray, jit": (np.asarray, dpx.jit(dpt.asarray), parts),
    "u[i] += u[i - 1]": (running_sum, running_sum, vector),
    "u[i] += u[i - 1], jit": (running_sum, dpx.jit(running_sum), vector),
    "x = x * 0.5 + x / 2, jit": (chain, dpx.jit(chain), vector),
    "a stencil in place, jit": (smoothing, dpx.jit(smoothing), vector),
}


def first_call(name, size):
    """Return the seconds until the result is there, which must be NumPy's."""
    oracle, function, make = CASES[name]
    host = make(size)
    argument = list(map(dpt.asarray, host)) if isinstance(host, list) else dpt.asarray(host)
    start = time.perf_counter()
    result = function(argument)
    result.sycl_queue.wait()
    seconds = time.perf_counter() - start
    np.testing.assert_array_equal(dpt.asnumpy(result), oracle(host))
    return seconds


def in_new_process(name, size):
    command = [sys.executable, "-m", "benchmarks.planning", "--one", name, str(size)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def main(arguments):
    if arguments[:1] == ["--one"]:
        print(first_call(arguments[1], int(arguments[2])))
        return
    sizes = sorted(set(map(int, arguments))) or SIZES
    print("| First call |", " | ".join(f"{size:,}" for size in sizes), "| Growth |")
    print("|---" * (len(sizes) + 2) + "|")
    for name in CASES:
        times = [min(in_new_process(name, size) for _ in range(2)) for size in sizes]
        growth = math.log(times[-1] / times[0], sizes[-1] / sizes[0]) if sizes[1:] else math.nan
        print(f"| `{name}` |", *(f"{1000 * t:.0f} ms |" for t in times), f"{growth:.2f} |")


if __name__ == "__main__":
    main(sys.argv[1:])
