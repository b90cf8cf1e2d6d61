"""Launches that are recorded as graphs, which hold addresses and numbers."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt
from dpx.memory import release_pool

pytestmark = pytest.mark.usefixtures("gpu_shape")
SIZE = 2**17


def shifted(u, shift):
    for _ in range(200):
        u[1:] = (u[:-1] + shift) % 1009


def shifted_by_the_index(u, shift):
    for step in range(200):
        u[1:] = (u[:-1] + step + shift) % 1009


def after(*shifts):
    u = np.zeros(SIZE, np.int32)
    for shift in shifts:
        shifted(u, shift)
    return u


@pytest.mark.parametrize("function", [shifted, shifted_by_the_index])
def test_a_repeated_step_follows_its_arguments(function, any_queue):
    jitted = dpx.jit(function)
    arrays = [dpt.zeros(SIZE, dtype="int32", sycl_queue=any_queue) for _ in range(2)]
    expected = [np.zeros(SIZE, np.int32) for _ in arrays]
    for which, shift in [(0, 1), (0, 2), (0, 2), (0, 2), (1, 2), (0, 3), (0, 2)]:
        jitted(arrays[which], shift)
        function(expected[which], shift)
    assert all(map(np.array_equal, arrays, expected))


def test_a_graph_keeps_its_place_among_the_work_of_other_queues(queue, any_queue):
    jitted, u = dpx.jit(shifted), dpt.zeros(SIZE, dtype="int32", sycl_queue=any_queue)
    elsewhere, copies = dpt.asarray(u, sycl_queue=queue), []
    for _ in range(3):
        jitted(u, 5)
        copies.append(elsewhere + 0)
        elsewhere[...] = 0
    assert all(np.array_equal(copy, after(5)) for copy in copies)


def test_threads_record_and_free_their_own():
    jitted = dpx.jit(shifted)

    def run(shift):
        jitted(u := dpt.zeros(SIZE, dtype="int32"), shift)
        release_pool()
        return dpt.asnumpy(u)

    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(run, [1, 2] * 4))
    assert np.array_equal(results, [after(1), after(2)] * 4)


@pytest.mark.skipif(not dpx.has_cpu_devices(), reason="no CPU device is selected")
@pytest.mark.parametrize(("target", "is_recorded"), [("cpu", False), ("intel-gpu", True)])
def test_the_cpu_device_records_only_in_a_gpus_shape(run_script, target, is_recorded):
    """The process also ends while its graphs run."""
    # When it traces, Intel's loader passes `free` a string from `new`, which ASan would report.
    sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":alloc_dealloc_mismatch=0"
    done = run_script(
        f"""
        import dpx
        import dpx.tensor as dpt

        @dpx.jit
        def shifted(u):
            for _ in range(200):
                u[1:] = u[:-1] + 1

        shifted(dpt.zeros({SIZE}, dtype="int32", device="cpu"))
        """,
        env={"DPX_TARGET": target, "SYCL_UR_TRACE": 2, "ASAN_OPTIONS": sanitizer},
    )
    assert ("urEnqueueCommandBufferExp" in done.stdout) == is_recorded
