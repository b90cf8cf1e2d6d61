"""The caches in memory: one bound in bytes, and what goes to keep it."""

import gc
import sys
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt
from dpx import caches
from dpx.caches import Bulk, Cache, holds
from dpx.libraries.transforms import Batch, FourierPlans
from dpx.program import build

KIB, MIB = 1 << 10, 1 << 20
BOUND = "DPX_MEMORY_CACHE_MAX_BYTES"


class Users:
    """An object that is not dpx's."""


def weight():
    return caches.trim(sys.maxsize)


@pytest.fixture
def bound(monkeypatch):
    caches.trim(0)
    return lambda nbytes: monkeypatch.setenv(BOUND, str(nbytes))


@pytest.mark.parametrize("size", [KIB, 100 * KIB])
def test_all_caches_share_the_bound_and_what_is_in_use_stays(bound, size):
    bound(MIB)
    hot, *others = Cache(), Cache(), Cache()
    hot.put("hot", bytes(size))
    for n in range(5 * MIB // size):
        others[n % 2].put(n, bytes(size))
        assert hot.get("hot") is not None
        assert sum(map(len, others)) * size < MIB
    assert sum(map(len, others)) * size > MIB // 2
    assert others[0].get(0) is None and others[n % 2].get(n) is not None


def test_keys_are_weighed_and_a_shared_part_counts_once(bound):
    cache, kernel = Cache(), Users()
    cache.put(tuple(range(1000, 11_000)), True)
    assert 360_000 < weight() < 800_000
    caches.trim(0)
    shared = Bulk(MIB, None)
    for n in range(10):
        cache.put(n, [shared, kernel])
    assert MIB < weight() < MIB + 10 * KIB


def test_what_is_held_unseen_lives_as_long_as_its_holder():
    holder, held = Users(), Users()
    holds(holder, held)
    held = weakref.ref(held)
    assert held() is not None
    del holder
    assert held() is None


def test_an_entry_over_the_bound_is_kept_and_leaves_room(bound):
    bound(MIB)
    cache = Cache()
    cache.put("small", 1)
    cache.put("huge", bytes(10 * MIB))
    assert len(cache) == 2


def test_the_number_of_entries_is_capped_too(bound):
    cache = Cache(8)
    for n in range(100):
        cache.put(n, Users())
        assert cache.get(0) is not None and len(cache) <= 8


def test_a_bad_bound_is_named(bound):
    bound("1G")
    with pytest.raises(ValueError, match=f"{BOUND}.*'1G'"):
        dpt.ones(3) + 1


def test_threads_fill_and_trim_at_once(bound):
    bound(64 * KIB)
    square = caches.cached(lambda n: [n * n])

    def work(start):
        return all(Cache().put(n, n) or square(n % 500) == [(n % 500) ** 2] for n in start)

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(work, [range(k, 5000, 3) for k in range(4)]))
    assert weight() < 64 * KIB


def test_a_weight_is_no_less_than_the_memory_that_it_stands_for(bound, monkeypatch):
    for name in "_CPU_PROGRAM_BYTES", "_GPU_PROGRAM_BYTES", "_BYTES_PER_BINARY_BYTE":
        monkeypatch.setattr(build, name, 0)
    function = dpx.jit(lambda x: np.sum(x[1:] * 2 + x[:-1]))

    def plan(sizes):
        for n in sizes:
            function(dpt.ones(n) + 1)
        gc.collect()

    plan([100])
    before = weight()
    tracemalloc.start()
    try:
        plan(range(101, 121))
        taken = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert taken < weight() - before < 8 * taken  # small objects count in each entry
    caches.trim(0)


def test_functions_that_are_kept_let_go_of_their_kernels_and_still_work(bound, monkeypatch):
    kernels, make = [], build.CachedProgram.kernel

    def noted(program, name):
        kernels.append(weakref.ref(kernel := make(program, name)))
        return kernel

    monkeypatch.setattr(build.CachedProgram, "kernel", noted)
    bound(256 * KIB)
    host = np.arange(1, 9, dtype=np.int32)
    x = dpt.asarray(host)
    operations = [np.add, np.subtract, np.multiply, np.maximum, np.minimum, np.bitwise_or]
    functions = {op: dpx.jit(lambda x, op=op: op(x, 3)) for op in operations}
    for _ in range(2):
        results = {op: function(x) for op, function in functions.items()}
        assert len({id(kernel()) for kernel in kernels if kernel()}) <= 3 < len(kernels)
        assert all(np.array_equal(got, op(host, 3)) for op, got in results.items())


@pytest.mark.parametrize(("share", "kept"), [(10**6, 16), (28, 4), (1, 2)])
def test_the_plans_of_transforms_take_a_share_of_the_device(queue, share, kept):
    plans = FourierPlans(lambda queue, batch: Users())
    shape = (queue.sycl_device.global_mem_size // share // 8,)
    first, *others = (Batch(np.dtype("c8"), shape, 1, True, scale) for scale in range(20))
    plan = plans.take(queue, first)
    for batch in others:
        plans.take(queue, batch)
        assert plans.take(queue, first) is plan
    assert len(plans) == kept


def test_with_no_room_at_all_results_are_the_same(bound):
    bound(0)
    x, function = dpt.arange(5), dpx.jit(lambda x: x * 2 + 1)
    for _ in range(2):
        assert function(x + 1).tolist() == [3, 5, 7, 9, 11]
    assert weight() == 0
