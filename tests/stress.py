"""Threads mix eager calls, jit, extension kernels, queues and dropped references.

Each thread keeps a few arrays, each with a NumPy twin. It sends one through a chain of operations,
dropping every step's input while it is in use, and later compares the end of the chain. Each
operation is one-to-one, so any wrong result shows there. The run fails on a wrong result, a hang,
or memory that keeps growing.

Between the first rounds come the mishaps of a long run, and last a process of its own runs ever new
formulas. Every other round sends NumPy's arrays through copies, as a discrete GPU does.
"""

import argparse
import collections
import ctypes
import faulthandler
import gc
import multiprocessing
import os
import pickle
import random
import resource
import runpy
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import DEVNULL, Popen
from types import SimpleNamespace

import numpy as np

import dpx
import dpx.tensor as dpt
from dpx import caches
from dpx.memory import MemoryUSMDevice, pool_info, release_pool, set_pool_limit

THREADS = 8
ROUNDS = 10
CHAIN = 25
SIZES = {2: 10, 74: 10, 1024: 4, 12_000: 1}  # each with how often it is drawn
KEPT = 4  # arrays of each size that a thread holds
MIB = 1 << 20
MOST_RESIDENT = 500e6  # on the CPU device, however many formulas have run
STEPS = np.add, np.subtract, np.multiply, np.bitwise_xor, np.bitwise_or, np.maximum, np.minimum

Pair = collections.namedtuple("Pair", ["device", "host", "made_by"], defaults=[None])
process_memory = SimpleNamespace(**runpy.run_path(str(Path(__file__).parent / "process_memory.py")))


def blend(x, y, k):
    mixed = x * 3 + y[::-1]
    return (mixed ^ ((mixed >> 7) & (2**57 - 1))) + k


def bump(x, k):
    x[1:] += x[:-1] + k
    return x


def branch(x, y, k, log):
    """Live under jit, since it looks at an element and changes a list."""
    total = x + y
    log.append(int(total[0]))
    return (total + k if log[-1] % 2 else total - k) * 3


def running(x, k):
    """Its loops become one in order, independent ones, and a step that the host repeats."""
    for i in range(1, len(x)):
        x[i] += x[i - 1]
    for i in range(len(x)):
        x[i] ^= i
    while k > 0:
        x += k
        k //= 8
    return x


def offset_by(x, out, *, k):
    out[...] = x + k


offset = dpt.operation("stress.offset", lambda x, k: (x.shape, x.dtype), call=offset_by)


@dpx.jit
def offset_between_kernels(x, y):
    return offset(x * 3, k=5) + y


blend_jit, bump_jit, branch_jit = dpx.jit(blend), dpx.jit(bump), dpx.jit(branch)
running_jit = dpx.jit(running)


class Worker:
    """One thread's arrays. An operation gets two pairs and a number, and returns a new pair."""

    def __init__(self, seed, extension, queues, constants, mailboxes):
        self.random = random.Random(seed)
        self.extension, self.queues = extension, queues
        self.constants, self.mailboxes = constants, mailboxes
        self.kept = {n: [copy_of(constants[n]) for _ in range(KEPT)] for n in SIZES}
        self.done = 0

    def queue(self):
        return self.random.choice(self.queues)

    def moved(self, pair):
        return pair.device.to_device(self.queue())

    def eager(self, x, y, k):
        return self.moved(x) + y.device, x.host + y.host

    def eager_with_number(self, x, y, k):
        return x.device * (2 * k + 1), x.host * (2 * k + 1)

    def eager_in_place(self, x, y, k):
        moved = self.moved(x)
        return dpt.subtract(moved, k, out=moved), x.host - k

    def scan(self, x, y, k):
        return dpt.cumsum(self.moved(x)), np.cumsum(x.host)

    def jit(self, x, y, k):
        return blend_jit(self.moved(x), y.device, k), blend(x.host, y.host, k)

    def jit_in_place(self, x, y, k):
        return bump_jit(self.moved(x), k), bump(x.host.copy(), k)

    def jit_on_numpy(self, x, y, k):
        result = blend_jit(dpt.asnumpy(x.device), y.host, k)
        return dpt.asarray(result, sycl_queue=self.queue()), blend(x.host, y.host, k)

    def jit_live(self, x, y, k):
        got, expected = [], []
        result = branch_jit(self.moved(x), y.device, k, got), branch(x.host, y.host, k, expected)
        assert got == expected
        return result

    def jit_in_place_on_numpy(self, x, y, k):
        host = bump_jit(dpt.asnumpy(x.device), k)
        return dpt.asarray(host, sycl_queue=self.queue()), bump(x.host.copy(), k)

    def jit_loops(self, x, y, k):
        expected = np.cumsum(x.host) ^ np.arange(x.host.size)
        return running_jit(self.moved(x), k), expected + sum(k >> bits for bits in (0, 3, 6, 9))

    def native_call(self, x, y, k):
        if k % 2:
            return offset(self.moved(x), k=k % 4), x.host + k % 4
        return offset_between_kernels(self.moved(x), y.device), x.host * 3 + 5 + y.host

    def profiled(self, x, y, k):
        """A profile opens and closes while the other threads have work in flight."""
        with dpx.profile() as recorded:
            result = self.random.choice([self.eager, self.jit, self.extension_kernel])(x, y, k)
        assert {"kernel", "extension"} & {record.kind for record in recorded.records}
        return result

    def extension_kernel(self, x, y, k):
        increment = self.extension.increment_without_gil if k % 2 else self.extension.increment
        out = dpt.empty_like(x.device)
        increment(self.queue(), x.device, out, 4 * k)
        return out, x.host + 1

    def extension_memory(self, x, y, k):
        """The extension's own block must be freed, and only after the kernel that reads it."""
        block = self.extension.wrapped(self.queue())
        return x.device + block[0, 2:], x.host + 2

    def new_queue(self, x, y, k):
        """Out of order, since Intel's CPU runtime never frees an in-order queue that has run."""
        queue = dpx.SyclQueue()
        return (x.device.to_device(queue) + y.device).to_device(self.queue()), x.host + y.host

    def copy_from_dropped_buffer(self, x, y, k):
        out = dpt.empty_like(x.device)
        self.queue().memcpy_async(out, y.host + k, out.nbytes)
        return x.device + out, x.host + y.host + k

    def garbage_cycle(self, x, y, k):
        cycle = [x.device]
        cycle.append(cycle)
        return self.eager(x, y, k)

    def exchange(self, x, y, k):
        again = dpt.from_dlpack(x.device) if k % 2 else pickle.loads(pickle.dumps(x.device, 5))
        return again, x.host

    def hand_over(self, x, y, k):
        """Leave unfinished work for another thread, and take over what one left."""
        mailbox = self.mailboxes[x.host.size]
        mailbox.append(self.eager(x, y, k))
        return mailbox.popleft()

    def disturb(self, x, y, k):
        result = self.eager(x, y, k)
        if k % 50 == 0:
            caches.trim(k * 10_000)  # plans and kernels go while their work is pending
        elif k % 8 == 0:
            release_pool()
        elif k % 2:
            self.extension.wait_holding_gil(self.queues[0])
        else:
            self.queue().wait()
        return result

    OPERATIONS = {
        eager: 50,
        eager_with_number: 30,
        eager_in_place: 20,
        scan: 4,
        jit: 40,
        jit_in_place: 10,
        jit_on_numpy: 1,
        jit_live: 3,
        jit_in_place_on_numpy: 1,
        jit_loops: 2,
        native_call: 4,
        profiled: 0.2,
        extension_kernel: 20,
        extension_memory: 1,
        new_queue: 1,
        copy_from_dropped_buffer: 4,
        garbage_cycle: 6,
        exchange: 1,
        hand_over: 11,
        disturb: 1,
    }

    def run(self, chains):
        draw = self.random
        for size in draw.choices(list(SIZES), SIZES.values(), k=chains):
            kept = self.kept[size]
            x, others = kept.pop(draw.randrange(KEPT)), [*kept, self.constants[size]]
            self.check(x)
            operations = draw.choices(list(self.OPERATIONS), self.OPERATIONS.values(), k=CHAIN)
            for operation in operations:
                x = Pair(*operation(self, x, draw.choice(others), draw.randrange(1, 1000)))
                self.done += 1
            kept.append(x._replace(made_by=[operation.__name__ for operation in operations]))

    def check(self, pair):
        got = dpt.asnumpy(pair.device)
        assert np.array_equal(got, pair.host), f"{pair.made_by} gave {got}, not {pair.host}"


def copy_of(pair):
    return Pair(dpt.asarray(pair.host), pair.host.copy())


def resident_in_use():
    """Leave out what the pool and glibc keep for reuse, which follows the threads' timing."""
    gc.collect()
    release_pool()
    ctypes.CDLL(None).malloc_trim(0)
    return process_memory.resident()


def formula(number):
    """Return a function whose kernel is that of no other number."""
    steps = [STEPS[int(digit)] for digit in np.base_repr(number, len(STEPS))]

    def function(x, y):
        for step in steps:
            x = step(x, y) + y[::-1]
        return x

    return function


def run_formulas(numbers):
    """Keep every function, and call the first again at the end. Return the most resident bytes."""
    x, y = np.random.default_rng(0).integers(-(2**63), 2**63, (2, 64))
    operands, functions, most = (dpt.asarray(x), dpt.asarray(y)), {}, 0
    for count, number in enumerate([*numbers, numbers[0]], 1):
        function = functions.setdefault(number, dpx.jit(formula(number)))
        assert np.array_equal(function(*operands), formula(number)(x, y)), number
        most = max(most, process_memory.resident())
        if count % 250 == 0:
            print(f"{count:9,} formulas {most / 1e6:7.1f} MB at most", flush=True)
    return most


def start_formulas(count, **options):
    command = [sys.executable, "-P", os.path.abspath(__file__), "--operations=0"]
    return Popen([*command, f"--formulas={count}"], **options)


def run_out_of_memory():
    """With the pool full of what was dropped, a new kernel still compiles."""
    if not dpx.SyclDevice().is_cpu:
        return
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (process_memory.mapped() + 600 * MIB, before[1]))
    set_pool_limit(1 << 40)
    try:
        [MemoryUSMDevice(16 * MIB) for _ in range(1000)]
    except dpx.USMAllocationError:
        run_formulas([random.randrange(10**6)])
    else:
        raise AssertionError("memory did not run out")
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)
        set_pool_limit(None)


def use_contexts_briefly():
    device = dpx.SyclDevice()
    set_pool_limit(4 * MIB)
    for _ in range(10):
        MemoryUSMDevice(2 * MIB, queue=dpx.SyclQueue(dpx.SyclContext(device), device))
    assert pool_info().cached_bytes < 8 * MIB, "the pool's limit is not the device's"
    set_pool_limit(None)


def send_to_a_forked_pool():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        try:
            pool.map(np.sum, [dpt.ones(3)])
        except dpx.SyclError as error:
            assert "spawn" in str(error)
        else:
            raise AssertionError("a forked worker used a device")


def share_a_small_disk_cache():
    """The processes start in a working directory that is deleted under them."""
    with tempfile.TemporaryDirectory() as root:
        settings = os.environ | {"DPX_CACHE_DIR": root, "DPX_CACHE_MAX_BYTES": "30000"}
        with tempfile.TemporaryDirectory() as here:
            started = [start_formulas(8, cwd=here, env=settings, stdout=DEVNULL) for _ in range(2)]
        assert [process.wait() for process in started] == [0, 0]
        assert 0 < sum(path.stat().st_size for path in Path(root).glob("*/*")) < 45_000


MISHAPS = run_out_of_memory, use_contexts_briefly, send_to_a_forked_pool, share_a_small_disk_cache


def stress(extension, options):
    """Run the rounds, and return the resident bytes after each."""
    queues = [dpx.get_device_cached_queue(), dpx.SyclQueue(property="in_order")]
    queues += [dpx.SyclQueue(), dpx.SyclQueue()]
    rng = np.random.default_rng(options.seed)
    constants = {n: copy_of(Pair(None, rng.integers(-(2**63), 2**63, n))) for n in SIZES}
    mailboxes = {n: collections.deque([copy_of(constants[n])[:2]]) for n in SIZES}
    seeds = range(options.seed * THREADS, (options.seed + 1) * THREADS)
    workers = [Worker(seed, extension, queues, constants, mailboxes) for seed in seeds]
    count = -(-options.operations // (THREADS * ROUNDS * CHAIN))
    sizes, start = [], time.monotonic()
    with ThreadPoolExecutor(THREADS) as threads:
        for number in range(ROUNDS):
            faulthandler.dump_traceback_later(options.patience, exit=True)
            os.environ["DPX_COPY_NUMPY"] = str(number % 2)
            list(threads.map(lambda worker: worker.run(count), workers))
            if number < len(MISHAPS):
                MISHAPS[number]()
            sizes.append(resident_in_use())
            done = sum(worker.done for worker in workers)
            seconds = time.monotonic() - start
            print(f"{done:9,} operations {seconds:7.1f} s {sizes[-1] / MIB:7.1f} MiB", flush=True)
    left = [pair for worker in workers for kept in worker.kept.values() for pair in kept]
    left += [Pair(*mailbox.pop()) for mailbox in mailboxes.values()]
    for pair in [*left, *constants.values()]:
        workers[0].check(pair)
    for queue in queues:
        queue.wait()
    faulthandler.cancel_dump_traceback_later()
    return sizes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--operations", type=int, default=10**6)
    parser.add_argument("--formulas", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--builds", type=Path, help="a folder that keeps the extension's build")
    parser.add_argument("--patience", type=float, default=1200, help="seconds for a round")
    parser.add_argument("--growth", type=float, default=6, help="MiB allowed in the second half")
    options = parser.parse_args()
    if not options.operations:
        most = run_formulas(range(options.formulas))
        is_plain = dpx.SyclDevice().is_cpu and "libasan" not in os.environ.get("LD_PRELOAD", "")
        assert most < MOST_RESIDENT or not is_plain, f"{most:,} bytes were resident"
        return

    workshop = runpy.run_path(Path(__file__).parent / "extensions" / "conftest.py")["Workshop"]
    with tempfile.TemporaryDirectory() as scratch:
        built = workshop(options.builds or Path(scratch)).probe("pybind11")
        extension = workshop.load(built, "probe_pybind11")
    sys.setswitchinterval(5e-4)
    sizes = stress(extension, options)

    gc.collect()
    release_pool()
    assert (pool_info().used_bytes, extension.live_blocks()) == (0, 0), "memory was not given back"
    growth = (sizes[-1] - max(sizes[: ROUNDS // 2])) / MIB
    assert growth < options.growth, f"memory grew by {growth:.0f} MiB in the second half"
    assert not options.formulas or start_formulas(options.formulas).wait() == 0
    print("passed")


if __name__ == "__main__":
    main()
