"""Threads, fork, exit, Ctrl-C and asynchronous errors. Each runs in a process of its own."""

import signal
import subprocess
from pathlib import Path

import pytest

from dpx.runtime import loader


@pytest.fixture(scope="module")
def extension(tmp_path_factory):
    library = tmp_path_factory.mktemp("extension") / "host_tasks.so"
    source = Path(__file__).with_name("host_tasks.cpp")
    command = ["g++", "-std=c++17", "-w", "-shared", "-fPIC", source, "-o", library]
    command += ["-isystem", loader.runtime_prefix() / "include", loader.loaded_library("libsycl")]
    subprocess.run(command, check=True)
    return library


def test_a_forked_child_gets_a_prompt_error_that_names_spawn(run_with_kernels):
    run_with_kernels(
        """
        import os, sys
        memory = dpx.memory.MemoryUSMShared(4)
        event = queue.submit_async(slow_fill, [memory, 1], [1])
        if os.fork() == 0:
            for use in (
                dpx.SyclQueue, dpx.get_devices, queue.wait, event.wait, memory.tobytes,
                memory.memset, lambda: memoryview(memory), lambda: queue.name,
                lambda: dpx.memory.MemoryUSMDevice(4, queue=queue),
                lambda: queue.submit(slow_fill, [memory, 2], [1]),
                lambda: dpx.program.create_program_from_source(queue, source),
            ):
                try:
                    use()
                except dpx.SyclError as error:
                    assert "spawn" in str(error)
                else:
                    sys.exit(f"{use} ran in the child")
            del memory, event, queue, program, slow_fill
            sys.exit(7)
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
        assert bytes(memory) == np.int32(1).tobytes()
        """
    )


def test_what_is_sent_to_a_forked_pool_raises_in_the_caller(run_script):
    run_script(
        """
        import functools, multiprocessing, operator
        import numpy as np
        import pytest
        import dpx, dpx.tensor as dpt
        x, queue = dpt.asarray([1, 2]), dpx.SyclQueue()
        uses = np.sum, np.asarray, dpt.sum, len, bool, str, functools.partial(operator.mul, 2)
        calls = [(use, x) for use in (*uses, functools.partial(operator.eq, 1))]
        calls += [(dpx.jit(np.sum), x), (operator.methodcaller("random"), dpt.random.default_rng())]
        others = queue, queue.sycl_device, queue.sycl_context, queue.sycl_device.sycl_platform
        calls += [(operator.attrgetter("name"), it) for it in (*others, x.device, x.usm_data)]
        with multiprocessing.get_context("fork").Pool(1) as pool:
            for function, argument in calls:
                with pytest.raises(dpx.SyclError, match="spawn"):
                    pool.map_async(function, [argument]).get(60)
            with pytest.raises(multiprocessing.pool.MaybeEncodingError, match="spawn"):
                pool.map_async(list, [[x]]).get(60)
            assert pool.map(abs, [-1]) == [1]
        assert x.tolist() == [1, 2]
        """
    )


@pytest.mark.parametrize("how", ["deleted", "too deep"])
def test_a_working_directory_without_a_name(run_script, how):
    script = """
        import os, sys
        for _ in range(1 if sys.argv[1] == "deleted" else 25):
            os.mkdir("x" * 200), os.chdir("x" * 200)
        if sys.argv[1] == "deleted":
            os.rmdir(os.getcwd())
        before = os.stat(".").st_ino
        import dpx.tensor as dpt
        assert dpt.arange(3).tolist() == [0, 1, 2]
        assert os.stat(".").st_ino == before
    """
    run_script(script, how, env={"DPX_CACHE_DIR": "relative"})


def test_a_fork_before_the_first_use_is_fine(run_script):
    run_script(
        """
        import os, sys
        import dpx.memory, dpx.tensor
        child = os.fork()
        memory = dpx.memory.MemoryUSMDevice(1 << 20)
        memory.memset(3)
        assert memory.tobytes() == bytes([3]) * (1 << 20)
        sys.exit(child and os.waitstatus_to_exitcode(os.wait()[1]))
        """
    )


def test_exit_with_work_in_flight(run_with_kernels):
    result = run_with_kernels(
        """
        for q in queue, dpx.SyclQueue():
            memory = dpx.memory.MemoryUSMDevice(4, queue=q)
            q.submit_async(spin, [memory, 10**8], [1])
            q.memcpy_async(np.zeros(1, "i4"), memory, 4)
        del q, memory
        print("done")
        """
    )
    assert (result.stdout, result.stderr) == ("done\n", "")


def test_exit_while_daemon_threads_submit_and_compile(run_with_kernels, tmp_path):
    script = """
        import itertools, os, sys, threading, time
        os.environ["DPX_CACHE_DIR"] = sys.argv[1]
        def submit():
            while True:
                queue.submit(slow_fill, [dpx.memory.MemoryUSMDevice(4), 1], [1])
        def build():
            for n in itertools.count():
                dpx.program.create_program_from_source(queue, f"{source} // {n}")
        for work in submit, submit, build:
            threading.Thread(target=work, daemon=True).start()
        time.sleep(0.3)
        sys.exit(5)
    """
    result = run_with_kernels(script, tmp_path, check=False)
    assert (result.returncode, result.stderr) == (5, "")


ENDLESS_WORK = """
    import os, signal, threading
    signal.signal(signal.SIGINT, signal.default_int_handler)
    memory = dpx.memory.MemoryUSMDevice(4)
    event = queue.submit_async(spin, [memory, 10**15], [1])
    def interrupt_soon():
        threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
"""


def test_ctrl_c_ends_every_kind_of_wait(run_with_kernels):
    script = """
    for wait in queue.wait, event.wait, memory.tobytes, memory.memset:
        try:
            interrupt_soon()
            wait()
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run_with_kernels(ENDLESS_WORK + script).stdout.split() == ["interrupted"] * 4


def test_an_uncaught_ctrl_c_ends_the_process(run_with_kernels):
    result = run_with_kernels(ENDLESS_WORK + "    interrupt_soon(); queue.wait()", check=False)
    assert result.returncode == -signal.SIGINT


def test_an_asynchronous_error_is_raised_by_the_next_wait_only(run_with_kernels, extension):
    script = """
        import ctypes, sys
        import pytest
        from concurrent.futures import ThreadPoolExecutor
        for q in queue, dpx.SyclQueue():
            for wait in q.wait, lambda: ThreadPoolExecutor().submit(q.wait).result():
                ctypes.CDLL(sys.argv[1]).fail_later(ctypes.c_void_p(q.addressof_ref()))
                with pytest.raises(dpx.SyclAsynchronousError, match="the disk is on fire"):
                    wait()
            q.wait()
            memory = dpx.memory.MemoryUSMDevice(4, queue=q)
            q.submit(slow_fill, [memory, 3], [1])
            assert bytes(memory) == np.int32(3).tobytes()
    """
    run_with_kernels(script, extension)


def test_threads_share_a_queue_while_an_extension_waits_holding_the_gil(
    run_with_kernels, extension
):
    script = """
        import ctypes, sys
        from concurrent.futures import ThreadPoolExecutor
        sys.setswitchinterval(1e-4)
        wait_holding_gil = ctypes.PyDLL(sys.argv[1]).wait_for_queue
        queues = [queue, queue, dpx.SyclQueue(), dpx.SyclQueue(property="in_order")]
        def work(step):
            total = dpx.memory.MemoryUSMDevice(64)
            total.memset(0)
            for n in range(300):
                q = queues[(n + step) % 4]
                term = dpx.memory.MemoryUSMDevice(64, queue=q)
                q.memcpy_async(term, np.full(16, step, "i4"), 64)
                queues[n % 4].submit_async(add_to, [total, term, 0], [16])
                if n % 50 == step:
                    wait_holding_gil(ctypes.c_void_p(queue.addressof_ref()))
                if n % 70 == step:
                    q.wait()
            return set(total.copy_to_host().view("i4"))
        with ThreadPoolExecutor(6) as threads:
            assert list(threads.map(work, range(6))) == [{300 * step} for step in range(6)]
    """
    run_with_kernels(script, extension)


def test_discarded_objects_do_not_pile_up(run_with_kernels):
    run_with_kernels(
        """
        from process_memory import resident
        def churn(rounds):
            event = queue.submit_barrier()
            for n in range(rounds):
                queue._get_capsule(), queue.sycl_context._get_capsule(), event._get_capsule()
                dpx.SyclQueue(queue._get_capsule())
                queue.memset_async(dpx.memory.MemoryUSMDevice(256), 0)
                if n % 10 == 0:
                    queue.memcpy_async(dpx.memory.MemoryUSMDevice(256), bytes(256), 256)
                if n % 100 == 0:
                    dpx.SyclQueue().submit_barrier()
            queue.wait()
            return resident()
        before = churn(20_000)
        assert churn(100_000) - before < 20e6
        """
    )


def test_many_threads_wait_for_out_of_order_queues_at_once(run_with_kernels):
    """Left to wait in Intel's CPU driver side by side, they deadlock in some runs."""
    run_with_kernels(
        """
        from concurrent.futures import ThreadPoolExecutor
        def work(kind):
            q = dpx.SyclQueue(property=kind)
            ones, *totals = (dpx.memory.MemoryUSMDevice(4096) for _ in range(5))
            ones.copy_from_host(np.ones(1024, "i4"))
            for total in totals:
                total.memset(0)
            for _ in range(1000):
                for total in totals:
                    q.submit_async(add_to, [total, ones, 20], [1024])
                q.wait()
            return {n for total in totals for n in total.copy_to_host().view("i4")}
        with ThreadPoolExecutor(8) as threads:
            assert list(threads.map(work, ["in_order"] * 2 + ["default"] * 6)) == [{1000}] * 8
        """,
        timeout=300,
    )


def test_threads_wait_for_an_in_order_queue_while_others_submit(run_script):
    """Freed memory is overwritten at once, so that a read of a freed event shows."""
    run_script(
        """
        from concurrent.futures import ThreadPoolExecutor
        import dpx.memory
        queue = dpx.SyclQueue(property="in_order")
        def work(last):
            memory = dpx.memory.MemoryUSMDevice(64, queue=queue)
            for count in range(3000, -1, -1):
                queue.memset_async(memory, (last + count) % 256)
                queue.submit_barrier()
                queue.wait()
            return set(bytes(memory))
        with ThreadPoolExecutor(8) as threads:
            assert list(threads.map(work, range(8))) == [{last} for last in range(8)]
        """,
        env={"MALLOC_PERTURB_": 165, "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"},
    )


def test_threads_that_compile_do_not_each_keep_a_compiler(run_script, tmp_path):
    """They go on after the main thread has ended, and an error reaches the one that caused it."""
    done = run_script(
        """
        import threading
        import dpx.program
        from process_memory import resident
        queue, turn, all_built = dpx.SyclQueue(), threading.Lock(), threading.Barrier(8)
        sizes = []
        def build(value):
            source = f"kernel void f(global int *x) {{ *x = {value}; }}"
            dpx.program.create_program_from_source(queue, source)
        def work(number):
            threading.main_thread().join()
            with turn:
                build(number)
                sizes.append(resident())
            if all_built.wait() == 0:
                try:
                    build("missing")
                except dpx.SyclProgramCompilationError as error:
                    print("missing" in error.log, (sizes[-1] - sizes[1]) >> 20)
        build(-1)
        for number in range(8):
            threading.Thread(target=work, args=[number]).start()
        """,
        env={"DPX_CACHE_DIR": tmp_path},
    )
    has_log, mebibytes = done.stdout.split()
    assert has_log == "True" and int(mebibytes) < 60
