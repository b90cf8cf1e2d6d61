"""`python -m dpx tune`: let a device choose among the generators' numbers, and keep its choice."""

import time
import timeit
from concurrent.futures import wait

import numpy as np

import dpx
import dpx.tensor as dpt
from dpx.cli._doctor import describe_device, say
from dpx.cli._tune.bench import Bench
from dpx.cli._tune.families import knobs, workloads
from dpx.cli._tune.search import Search
from dpx.program.targets import untuned_target
from dpx.program.tuned import store_table, table_path

_SIZES = [1 << power for power in range(22, 26)]
_LONGEST_PASS = 2e-3  # seconds for x + x; larger arrays would take a slow device too long
_BYTES_FOR_EACH = 512  # of the device's memory for an element; all arrays take under a third


def _size(queue: dpx.SyclQueue) -> int:
    """Return the most elements that suit the device's speed and memory."""
    x = dpt.ones(_SIZES[0], dtype="float32", sycl_queue=queue)

    def add() -> None:
        dpt.add(x, x)
        queue.wait()

    each = min(timeit.repeat(add, number=1, repeat=5)) / x.size
    most = min(_LONGEST_PASS / each, queue.sycl_device.global_mem_size / _BYTES_FOR_EACH)
    return max((size for size in _SIZES if size <= most), default=_SIZES[0])


def _search(search: Search, families: dict[str, list[str]]) -> None:
    bench, default = search.bench, search.default
    say(f"Checking {len(bench.cases)} cases of up to {bench.size} elements against NumPy")
    bench.prepare()
    wait([bench.build(name, default) for name in bench.cases])
    for name in bench.cases:
        bench.check(name, default)
    tried = knobs(default, bench.queue.sycl_device.max_compute_units)
    steps = [(family, knob) for family in tried for knob in tried[family]]
    for number, (family, knob) in enumerate(steps, 1):
        gain = search.improve(knob, families.get(family, list(bench.cases)))
        outcome = "stays"
        if gain:
            value = str(search.changes[knob.name])
            outcome = f"{value if len(value) < 20 else 'changed'}: up to {gain:.2f}x"
        say(f"[{number:2}/{len(steps)}] {family:<12} {knob.name:<26} {outcome}")


def _report(search: Search) -> None:
    """Print the gains from a measurement of their own, since the one that chose them flatters."""
    default, best, names = search.default, search.best, list(search.bench.cases)
    affected = search.affected(names, best, default)
    print(f"{'Case':<26}{'Before':>12}{'After':>12}{'Gain':>8}")
    for name in affected:
        before, after = search.bench.times(name, [default, best], 15)
        times = "".join(f"{1e3 * np.median(x):9.3f} ms" for x in (before, after))
        print(f"{name:<26}{times}{np.median(before / after):7.2f}x")
    print(f"The other {len(names) - len(affected)} cases run as before.")


def tune(device: str | None, forget: bool) -> int:
    """Show progress on stderr, store the winners and print the gains; or `forget` them."""
    chosen, start = dpx.SyclDevice(device), time.monotonic()
    default = untuned_target(chosen)
    path = table_path(chosen, default)
    if forget:
        print(f"Removed {path}" if path.exists() else f"{chosen.name.strip()} has no table.")
        path.unlink(missing_ok=True)
        return 0
    path.parent.mkdir(parents=True, exist_ok=True)  # if that fails, better now than at the end
    say(f"{describe_device(chosen)}; target {default.name}")
    queue = dpx.get_device_cached_queue(chosen)
    families = workloads(size := _size(queue), default)
    bench = Bench(queue, [case for cases in families.values() for case in cases], size)
    search = Search(bench, default, say)
    try:
        _search(search, {name: [x.name for x in cases] for name, cases in families.items()})
    finally:
        bench.pool.shutdown(cancel_futures=True)
    if search.changes:
        _report(search)
        outcome = f"Stored in {store_table(chosen, default, search.changes)}"
    else:
        path.unlink(missing_ok=True)
        outcome = "Nothing beat the defaults by more than the noise, so they hold"
    print(f"{outcome}. It took {time.monotonic() - start:.0f} s.")
    return 0
