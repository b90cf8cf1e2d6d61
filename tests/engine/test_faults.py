"""Out of memory, Ctrl-C, fork, exit and leaks, as a user of arrays and jit meets them."""

import textwrap

import pytest

import dpx

PRELUDE = """
    import os, signal, sys, threading, time
    import pytest
    import dpx.tensor as dpt
    from process_memory import mapped, resident
    double = dpx.jit(lambda a: a + a)
    x = dpt.ones(4, dtype="i4")
"""


@pytest.fixture
def run(run_with_kernels):
    def run(source, **options):
        return run_with_kernels(textwrap.dedent(PRELUDE) + textwrap.dedent(source), **options)

    return run


@pytest.mark.skipif(not dpx.SyclDevice().is_cpu, reason="limits the memory of a CPU device")
def test_out_of_memory_changes_nothing_and_dpx_works_afterwards(run):
    run(
        """
        import resource
        MIB = 1 << 20
        @dpx.jit
        def update_and_widen(a, wide):
            a += 1
            return wide + 1
        def wide(nbytes):
            return dpt.broadcast_to(x[0], (nbytes // 4,))
        x[0].item(), wide(8 * MIB) + 1, update_and_widen(x.copy(), wide(8 * MIB)), queue.wait()
        resource.setrlimit(resource.RLIMIT_AS, (mapped() + 700 * MIB, -1))

        dpt.empty(400 * MIB, dtype="u1")
        held = dpt.empty(500 * MIB, dtype="u1")  # fits once the pool has given back the first
        used = dpx.memory.pool_info().used_bytes
        for call in (
            lambda: dpt.empty(500 * MIB, dtype="u1"),
            lambda: wide(800 * MIB) + 1,
            lambda: update_and_widen(x, wide(800 * MIB)),
            lambda: dpt.empty(2**60, dtype="u1"),
        ):
            with pytest.raises(MemoryError, match="cannot allocate"):
                call()
        assert dpx.memory.pool_info().used_bytes == used
        del held
        assert x.tolist() == [1] * 4
        assert int(update_and_widen(x, wide(8 * MIB))[-1]) == 3
        """
    )


def test_ctrl_c_ends_every_read_and_other_queues_go_on(run):
    run(
        """
        import pickle
        signal.signal(signal.SIGINT, signal.default_int_handler)
        host, index = np.ones(4, "i4"), dpt.asarray([0])
        reads = [
            lambda: dpt.asnumpy(x), lambda: int(x[0]), lambda: repr(x), lambda: x[index],
            lambda: np.asarray(double(x)), lambda: double(host), lambda: pickle.dumps(x),
            lambda: dpt.nonzero(x),
        ]
        if queue.backend.name != "cuda":  # there the consumer's stream waits, not the host
            reads.append(x.__dlpack__)
        for read in reads:
            read()
        queue.submit_async(spin, [x, 10**15], [1])
        for read in reads:
            with pytest.raises(KeyboardInterrupt):
                threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
                read()
        assert dpt.asarray(host, sycl_queue=dpx.SyclQueue()).tolist() == [1] * 4
        """
    )


@pytest.mark.skipif(not dpx.SyclDevice().is_cpu, reason="leaves a kernel running for ever")
@pytest.mark.parametrize(
    "call",
    [
        "dpt.sum(dpt.broadcast_to(x[0], (10**6, 10**6)), dtype=dpt.float32)",
        "dpt.sum(endless(dpt.broadcast_to(x[0], (999,))))",
        "endlessly(dpt.broadcast_to(x[0], (999,)))",
    ],
)
def test_ctrl_c_ends_the_wait_for_a_long_reduction_of_a_small_array(run, call):
    run(
        f"""
        from dpx.compiler import ir
        def spin(a, b=0):
            state = ir.var("state", a + b)
            with ir.while_(state != 0):
                state.set(state * 3 | 1)
            return state
        endless = dpt.elementwise("endless", "i->i", spin)
        endlessly = dpt.reduction("endlessly", 0, spin)
        queue.wait()
        result = dpx.jit(lambda x: {call})(x)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
            queue.wait()
        os._exit(0)
        """
    )


def test_ctrl_c_while_tracing_leaves_no_trace_behind():
    calls = []

    @dpx.jit
    def interrupted_once(a):
        a += 1
        calls.append(None)
        if len(calls) == 1:
            raise KeyboardInterrupt
        return a

    x = dpx.tensor.ones(4, dtype="i4")
    with pytest.raises(KeyboardInterrupt):
        interrupted_once(x)
    assert (x + x).tolist() == [2] * 4 and interrupted_once(x).tolist() == [2] * 4


def test_fork_after_arrays_were_used(run):
    run(
        """
        host = np.ones(4, "i4")
        y, _ = double(x), double(host)
        if os.fork() == 0:
            for use in (
                lambda: x + x, lambda: x.sum(), lambda: double(x), lambda: double(host),
                lambda: dpt.asnumpy(y), lambda: dpt.asarray(host), lambda: dpt.zeros(3),
                lambda: repr(y), lambda: y.__dlpack__(), lambda: x.fill(0),
            ):
                with pytest.raises(dpx.SyclError, match="spawn"):
                    use()
            del x, y
            sys.exit(7)
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
        assert (x + y).tolist() == [3] * 4
        """
    )


def test_exit_while_daemon_threads_compute(run):
    result = run(
        """
        def work(q):
            while True:
                y = double(dpt.ones(1 << 16, dtype="i4", sycl_queue=q))
                dpt.asnumpy(y), double(np.ones(4, "i4"))
                started.set()
        dpx.memory.set_pool_limit(0)
        started = threading.Event()
        for q in queue, queue, dpx.SyclQueue():
            threading.Thread(target=work, args=[q], daemon=True).start()
        started.wait(), time.sleep(0.1)
        sys.exit(5)
        """,
        check=False,
    )
    assert (result.returncode, result.stderr) == (5, "")


def test_discarded_results_do_not_pile_up(run):
    run(
        """
        def churn(rounds):
            for _ in range(rounds // 500):
                for _ in range(250):
                    x + x, double(x)
                queue.wait()  # commands that wait their turn take memory too
            return resident()
        before = churn(10_000)
        assert churn(100_000) - before < 3e6
        """
    )
