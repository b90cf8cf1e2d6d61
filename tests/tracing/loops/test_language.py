"""Loops give what Python gives: the same values, types, changes and errors."""

import math

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt

N = 300  # more than Python would unroll
LOOPS = []


def loop(function):
    """Register a function of (x, k, t): floats, integers that index them, and a Python float."""
    LOOPS.append(function)
    return function


@loop
def a_total_that_starts_as_an_int(x, k, t):
    total = 0
    for value in x:
        total += value
    return total


@loop
def a_python_float_from_an_argument(x, k, t):
    time = 0.0
    for i in range(len(x)):
        time += t
        x[i] = time
    return time


@loop
def a_type_that_depends_on_the_data(x, k, t):
    best = 0
    for value in x - 50 * t:
        best = max(best, value)
    return best


@loop
def a_variable_that_may_stay_none(x, k, t):
    found = None
    for i, value in enumerate(x, 1):
        if value > 14 * t:
            found = i
    return found


@loop
def every_way_to_leave(x, k, t):
    count = 0
    for i in range(len(x)):
        for j in k[:9]:
            if j < 3:
                continue
            if x[j] > x[i]:
                break
        else:
            count += 1
        if count > 8 * t:
            return i, count
    return -1


@loop
def tuples_and_zip(x, k, t):
    low, high = math.inf, -math.inf
    for value, j in zip(x[::-1], k[3:], strict=False):
        low, high = min(low, float(value * j)), max(high, float(value - j))
    return low, high


def clipped(value, low=1.0, *, high):
    if value < low or not value <= high:
        return low if value < low else high
    return value


@loop
def helpers_and_math(x, k, t):
    for i in reversed(range(len(x))):
        x[i] = (
            math.sqrt(clipped(float(x[i]), high=9.0)) + math.floor(t * i) % 3 + abs(int(k[i]) - 7)
        )


@loop
def arrays_that_change_places(x, k, t):
    a, b = x, np.zeros_like(x)
    for _ in range(N + 1):
        b[1:] = a[:-1] + 1
        a, b = b, a
    return a, b is x


@loop
def an_array_that_is_rebound(x, k, t):
    y = x
    for _ in range(N):
        y += 1
        y = y[::-1] - t
    return y


@loop
def repeated_indices(x, k, t):
    counts = np.zeros_like(k)
    for i in range(len(k)):
        counts[k[i] % 7] += 1
        x[k[i]] = i
    return counts


@loop
def slices_from_the_data(x, k, t):
    out = np.empty_like(x)
    for i in range(len(k)):
        part = x[k[i] : k[i - 1]]
        out[i] = part @ part[::-1] + len(part)
    return out


@loop
def sums_down_columns(x, k, t):
    a, out = np.outer(x[:40], np.tile(x, 2)) % 5, np.zeros((40, 2 * N), x.dtype)
    for i in range(1, len(a)):
        out[i, i:] = a[:, i] @ a[:, i:] + out[i - 1, : i - 1 : -1] % 7
        for j in range(i, 2 * N):
            scale = a[0, j] + 1
            for row in range(len(a)):
                out[i, j] += scale * a[row, j]
    return out


@loop
def masks(x, k, t):
    for i in range(N):
        chosen = k > i
        x[chosen] = (x[chosen] + k[chosen]) % 16
        x[i] = x[k <= k[i]].max()


@loop
def arrays_that_shrink(x, k, t):
    values, places, steps = x + 1, np.argsort(k, stable=True), np.zeros_like(k)
    while len(values):
        values += 3
        is_done = values > 40 * t
        steps[places[is_done]] = len(values)
        values, places = values[~is_done], places[~is_done]
    return steps


@loop
def arrays_that_shrink_at_times_and_change_places(x, k, t):
    a, b, sums = x[x > 1], x[k > 9] + 1, np.zeros_like(x)
    for i in range(N):
        if k[i] % 3 == 0:
            a = a[a != i % 16][::-1] + 1
        a, b = b, a
        sums[i] = a.sum() + 2 * b[:3].sum()
        if len(a) < 40:
            break
    return sums


@loop
def a_shrinking_array_for_each_element(x, k, t):
    rounds = np.zeros_like(k)
    for i in range(N):
        z = x + 1j * x[::-1]
        while len(z) > k[i]:
            z = z[z.real > 1] - 1
            rounds[i] += len(z) + int(z.imag.sum())
    return rounds


@loop
def rows_that_are_dropped(x, k, t):
    rows, sums = x.reshape(-1, 3).copy(), np.zeros_like(x)
    for i in range(N):
        rows = rows[k[i] % 2 :][::-1] + 1
        sums[i] = rows[:2, 1].sum()
    return sums


@loop
def a_solver(x, k, t):
    root = x + 1
    while np.abs(root * root - x - 1).max() > 1e-3:
        root = (root + (x + 1) / root) / 2
    return root


@loop
def functions_with_kernels_of_their_own(x, k, t):
    for i in range(N):
        x[:] = np.sort(np.cumsum(x) % 16)[::-1] + i


@loop
def small_integers_wrap(x, k, t):
    small, out = k.astype(np.uint8), np.empty_like(k)
    for i in range(len(k)):
        out[i] = (small[i] * small[i - 1] >> 1) // 3
    return out


@loop
def a_flag_that_is_constant_in_an_inner_loop(x, k, t):
    out = np.zeros(len(x) * 64, np.int64)
    for i in range(len(out)):
        flag, low = x[i % len(x)] > 7, np.int64(0)
        for step in k[:40]:
            low = low + step if (low < 900) & flag else low
        out[i] = low
    return out


def arguments(seed):
    rng = np.random.default_rng(seed)
    return rng.integers(0, 16, N).astype(np.float32), rng.integers(0, N, N), 0.25 + seed


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("function", LOOPS)
def test_a_loop_is_staged_and_does_what_python_does(function, behaves_alike):
    def scenario(jit):
        jitted = jit(function)
        for seed in range(3):
            given = arguments(seed)
            yield jitted(*given), given

    behaves_alike(scenario)
    report = dpx.jit(function).explain(*arguments(0))
    assert "Loops:" in report and "by Python" not in report


@pytest.mark.parametrize(
    "function", [a_total_that_starts_as_an_int, repeated_indices, arrays_that_shrink, a_solver]
)
def test_on_dpx_arrays(function, behaves_alike):
    def scenario(jit):
        x, k, t = arguments(0)
        given = dpt.asarray(x[:70]), dpt.asarray(k[:70] % 70), t
        yield jit(function)(*given), given

    behaves_alike(scenario)


def test_a_python_int_never_wraps(behaves_alike):
    def scenario(jit):
        @jit
        def powers(x, base):
            power = 1
            for i in range(len(x)):
                x[i] += power % 1000
                power *= base
            return power

        for base in 1, 3, -1:
            x = np.arange(N)
            yield powers(x, base), x

    behaves_alike(scenario)


@pytest.mark.parametrize(
    ("error", "statement"),
    [
        (IndexError, lambda x, i: x[i + 1]),
        (IndexError, lambda x, i: x[-i - 2]),
        (IndexError, lambda x, i: x[x[:5] * i].sum()),
        (ZeroDivisionError, lambda x, i: 1 // (i - 200)),
        (ZeroDivisionError, lambda x, i: int(1.0 / (i - 200))),
        (ValueError, lambda x, i: int(math.sqrt(200 - i))),
        (ValueError, lambda x, i: x[i:200].max()),
        (ValueError, lambda x, i: (x[:i] + x[:250][:i]).sum()),
        (OverflowError, lambda x, i: np.uint8(0) + i),
        (ValueError, lambda x, i: math.nan if i == 200 else 1.0),  # which is out of bounds too
        (OverflowError, lambda x, i: math.inf if i == 200 else 1.0),
    ],
)
def test_errors_are_pythons(error, statement):
    def function(x, out):
        for i in range(len(x)):
            out[i] = statement(x, i)

    for each in function, dpx.jit(function):
        memory = np.arange(3 * N)
        with pytest.raises(error):
            each(np.arange(N), memory[N:-N])
        assert np.array_equal(memory[:N], np.arange(N)) and memory[-N] == 2 * N


def test_an_error_that_is_handled_finds_pythons_state(behaves_alike):
    def scenario(jit):
        @jit
        def follow(x, k):
            try:
                for i in range(len(k)):
                    x[k[i]] += 1
            except IndexError:
                return i
            return None

        for bad in N - 1, N:
            x, k = np.zeros(N, int), np.arange(N)
            k[200] = bad
            yield follow(x, k), x

    behaves_alike(scenario)


def test_raise_and_assert(behaves_alike):
    def scenario(jit):
        @jit
        def checked(x):
            for i in range(len(x)):
                assert x[i] != 7, f"seven at {i}"
                if x[i] < 0:
                    raise KeyError(i)
                x[i] *= 2

        for bad in 1, 7, -1:
            x = np.ones(N, int)
            x[100] = bad
            try:
                checked(x)
            except (AssertionError, KeyError) as error:
                yield type(error), str(error).split("\n")[0]
            yield x

    behaves_alike(scenario)


@pytest.mark.parametrize("offset", [0, 1, -1, N])
def test_arguments_may_overlap(offset, numpy_memory, behaves_alike):
    def scenario(jit):
        @jit
        def add(a, b):
            for i in range(len(a)):
                a[i] += b[i]

        x = np.arange(3 * N)
        add(x[:N], np.ones(N, int))
        add(x[N : 2 * N], x[N + offset : 2 * N + offset])
        yield x

    behaves_alike(scenario)


def test_what_a_loop_reads_is_read_again(behaves_alike):
    class Model:
        rate, passes = 2, 100

        def run(self, x):
            for _ in range(self.passes):
                x[1:] = (x[:-1] * self.rate + table["shift"]) % 1000

    def scenario(jit):
        model, run, x = Model(), jit(Model.run), np.arange(N)
        for model.rate, model.passes, table["shift"] in (2, 100, 1), (3, 100, 1), (3, 7, -5):
            run(model, x)
            yield x

    table = {}
    behaves_alike(scenario)


def test_a_list_whose_length_changes():
    @dpx.jit
    def function(x, weights):
        for _ in range(N):
            for weight in weights:
                x += weight

    for count in 1, 2, 3:
        function(x := np.zeros(4, int), [1] * count)
        assert x.tolist() == [N * count] * 4
        assert "by Python" not in function.explain(x, [1] * count)


def test_a_loop_with_effects_is_left_to_python(behaves_alike):
    def scenario(jit):
        @jit
        def logged(x, log):
            for i in range(len(x)):
                x[i] += 1
                log.append(int(x[i]))

        x, log = np.arange(70), []
        logged(x, log)
        yield x, log

    behaves_alike(scenario)


def test_a_long_float32_sum_keeps_its_digits():
    @dpx.jit
    def totals(x):
        out = np.empty(5, np.float32)
        for i in range(len(out)):
            out[i] = x[i:].sum()
        return out

    x = np.full(2**22, 0.1, np.float32)
    np.testing.assert_allclose(totals(x), totals.__wrapped__(x), rtol=1e-4)
