"""What loops become: their kernels, what `explain` says, and how a long one is stopped."""

import numpy as np
import pytest

import dpx


def notes(function, *args):
    """Return what `explain` says of each loop, in the order of the source."""
    lines = dpx.jit(function).explain(*args).partition("Loops:\n")[2].splitlines()
    return [line.split(": ", 1)[1] for line in sorted(lines)]


def smooth(u, steps):
    for step in range(steps):
        u[1:-1] = 0.5 * (u[:-2] + u[2:]) + step


def test_the_plan_does_not_grow_with_the_trip_count():
    u = np.ones((1000, 1000), np.float32)
    plans = [dpx.jit(smooth).lower(u, steps) for steps in (100, 10**9)]
    assert [len(plan.kernels) for plan in plans] == [2, 2]
    assert plans[1].temporary_bytes < 1.01 * u.nbytes


@pytest.mark.parametrize("target", ["cpu", "intel-gpu", "cuda"])
def test_independent_iterations_do_not_all_get_their_temporaries_at_once(target):
    def function(x, out):
        for i in range(len(out)):
            y = np.sin(x * i)
            out[i] = y @ y[::-1]

    x, out = np.empty(2**23, np.float32), np.empty(10**4, np.float32)
    assert dpx.jit(function).lower(x, out, target=target).temporary_bytes < 9 * x.nbytes


def test_a_new_trip_count_is_traced_only_twice(traces):
    jitted = dpx.jit(smooth)
    for steps in range(100, 110):
        jitted(u := np.zeros(9, np.float32), steps)
        smooth(expected := np.zeros(9, np.float32), steps)
        np.testing.assert_allclose(u, expected, rtol=1e-6)
    assert len(traces) == 2


def test_explain_says_what_each_loop_became():
    def function(a):
        for i in range(1, len(a)):
            a[i] = np.sin(a[i - 1] + a[i - 1, ::-1])
        for j in range(a.shape[1]):
            a[0, j] = np.exp(a[1, j])
        total = a[0, 0]
        for j in range(a.shape[1]):
            total += np.cos(a[0, j])
        for _ in range(9):
            a[0] += len(str(a.shape))
        return total

    assert notes(function, np.zeros((9, 10**6), np.float32))[:3] == [
        "a step of the plan, which the host repeats, in order because iterations may share an "
        "element of a",
        "work-items",
        "work-items, reducing total",
    ]
    assert notes(function, np.zeros((9, 9), np.float32))[3].endswith("it calls str")


def test_prange_asserts_what_cannot_be_shown():
    def scatter(x, order, loop_over):
        out = np.empty_like(x)
        for i in loop_over(len(x)):
            out[order[i]] = np.sqrt(x[i])
        return out

    x, order = np.arange(10**6, dtype=np.float32), np.random.default_rng(0).permutation(10**6)
    assert "may share an element of out" in notes(scatter, x, order, range)[0]
    assert notes(scatter, x, order, dpx.prange) == ["work-items"]
    assert np.array_equal(dpx.jit(scatter)(x, order, dpx.prange)[order], np.sqrt(x))
    assert dpx.prange(1, 9, 2) == range(1, 9, 2)


def test_prange_does_not_reorder_a_variable():
    @dpx.jit
    def function(x):
        last = x[0]
        for i in dpx.prange(len(x)):
            x[i], last = last, x[i]

    function(x := np.arange(10**6))
    assert np.array_equal(x[1:], np.arange(10**6 - 1))


def test_a_loop_that_leaves_a_python_number_can_still_be_one_plan():
    @dpx.jit(strict=True)
    def function(x):
        time = 0.0
        for _ in range(100):
            time += 0.5
            x += time
        return time

    x = np.zeros(3, np.float32)
    assert function.lower(x).kernels
    assert function(x) == 50 and x.tolist() == [2525] * 3


def test_a_few_steps_around_a_large_function_are_unrolled_to_fuse_with_it():
    def function(a, steps):
        for _ in range(steps):
            a[:, 0] = np.argmin(a * a, axis=1)

    a = np.ones((99, 9), np.float32)
    assert notes(function, a, 20) == ["run by Python, since it is short"]
    assert notes(function, a, 2000)[0].startswith("a step of the plan")


def test_masked_statements_are_one_plan():
    @dpx.jit(strict=True)
    def function(x, y):
        m = x > 2
        x[m] = x[m] * y[m] + 1
        return x[y > 3].mean()

    x, y = np.arange(6, dtype=np.float32), np.arange(6, dtype=np.float32)
    assert function(x, y) == 21.5 and x.tolist() == [0, 1, 2, 10, 17, 26]


@pytest.mark.parametrize(
    "body",
    [
        "for i in range(10**13): x[i % 7] = np.sin(x[i % 5])",
        "while x[0] < 2: x[1] = np.sin(x[1])",
        "while x.max() < 2: x[1:] = np.sin(x[:-1])",
    ],
)
def test_ctrl_c_ends_a_long_loop(body, run_script):
    done = run_script(f"""
        import os, signal, threading
        import numpy as np
        import dpx

        @dpx.jit
        def function(x):
            {body}

        x = np.ones(10**5, np.float32)
        function.lower(x)
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
        threading.Timer(2, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            function(x)
        except KeyboardInterrupt:
            dpx.get_device_cached_queue().wait()
            print(dpx.jit(np.sum)(np.ones(3)))
    """)
    assert done.stdout == "3.0\n"
