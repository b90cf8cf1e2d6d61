"""Run array mod in NumPy, in the extension and in dpx; exit non-zero unless all three agree."""

import sys
import timeit

import numpy as np
from array_mod import get_max_compute_units, offloaded_array_mod

import dpx
import dpx.tensor as dpt

SIZE, MOD = 10**6, 347

queue = dpx.SyclQueue()
host = np.random.default_rng().integers(-(2**62), 2**62, SIZE)
x = dpt.asarray(host, sycl_queue=queue)


def with_dpx():
    result = x % MOD
    queue.wait()
    return result


print(f"Device: {queue.sycl_device.name}")
print(
    f"Compute units: {get_max_compute_units(queue)} from C++, "
    f"{queue.sycl_device.max_compute_units} from Python"
)
print(f"{SIZE:,} random integers mod {MOD}, best of 7:")
results = {}
for name, run in {
    "NumPy": lambda: host % MOD,
    "extension": lambda: offloaded_array_mod(queue, host, MOD),
    "dpx": with_dpx,
}.items():
    results[name] = np.asarray(run())  # the first call also compiles
    print(f"  {name:<10}{1e3 * min(timeit.repeat(run, number=1, repeat=7)):8.2f} ms")

if wrong := [name for name, got in results.items() if not np.array_equal(got, results["NumPy"])]:
    sys.exit(f"The result of {' and '.join(wrong)} differs from NumPy's.")
print("All three agree.")
