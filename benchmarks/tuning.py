"""What `python -m dpx tune` makes of the Intel GPUs' shapes on an NVIDIA GPU, beside its own.

    python -m benchmarks.tuning

The table goes to a temporary cache. The times are measured after the tuning, in turns.
"""

import os
import tempfile
from concurrent.futures import wait
from statistics import geometric_mean

import numpy as np

import dpx
from dpx.cli._tune import tune
from dpx.cli._tune.bench import Bench
from dpx.cli._tune.families import workloads
from dpx.program.targets import untuned_target
from dpx.program.tuned import changed, load_table

SIZE, ROUNDS = 1 << 25, 15


def compare(queue: dpx.SyclQueue) -> None:
    """Tune from the shapes of `intel-gpu`, and print each case's times over those of `cuda`."""
    os.environ["DPX_TARGET"] = "cuda"
    own = untuned_target(queue.sycl_device)
    os.environ["DPX_TARGET"] = "intel-gpu"
    start = untuned_target(queue.sycl_device)
    tune(None, forget=False)
    targets = [own, start, changed(start, load_table(queue.sycl_device, start))]
    bench = Bench(queue, [x for cases in workloads(SIZE, own).values() for x in cases], SIZE)
    bench.prepare()
    wait([bench.build(name, target) for name in bench.cases for target in targets])
    print(
        "\n| Case | `cuda`, us | `intel-gpu`'s time over it | The same, tuned |\n|---|---|---|---|"
    )
    rows = []
    for name in bench.cases:
        for target in targets:
            bench.check(name, target)
        first, *others = bench.times(name, targets, ROUNDS)
        rows.append(ratios := [np.median(seconds / first) for seconds in others])
        print(f"| {name} | {1e6 * np.median(first):.1f} | {ratios[0]:.2f} | {ratios[1]:.2f} |")
    before, after = map(geometric_mean, zip(*rows, strict=True))
    print(f"| geometric mean | | {before:.2f} | {after:.2f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["DPX_CACHE_DIR"] = folder
        compare(dpx.get_device_cached_queue())
