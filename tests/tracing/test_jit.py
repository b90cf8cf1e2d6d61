"""What a jit function takes, returns and changes, with the undecorated function as the oracle."""

import collections
import math
import threading
import types

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt

F = np.float32
WEIGHTS = np.arange(6, dtype=F)
SCALE = 2.0


def sample(*shape, seed=0):
    return np.random.default_rng(seed).uniform(1, 2, shape).astype(F)


def agrees(function, *args, **kwargs):
    """Compare the results, and what became of the arguments."""
    copies = [x.copy() if isinstance(x, np.ndarray) else x for x in args]
    expected = function(*copies, **kwargs)
    got = dpx.jit(function)(*args, **kwargs)
    assert type(got) is type(expected)
    if expected is not None:
        np.testing.assert_allclose(got, expected, rtol=1e-5, strict=True)
    for changed, copy in zip(args, copies, strict=True):
        np.testing.assert_allclose(changed, copy, rtol=1e-5)


@dpx.jit
def shifted(x, by=1.0):
    """Add `by`."""
    return x + by


def test_numpy_in_gives_numpy_out_and_dpx_in_gives_dpx_out():
    x = sample(6)
    assert type(shifted(x)) is np.ndarray
    result = shifted(dpt.asarray(x, usm_type="shared"), by=x)
    assert isinstance(result, dpt.usm_ndarray)
    np.testing.assert_array_equal(dpt.asnumpy(result), x + x)
    assert type(dpx.jit(np.sum)(x)) is F


def test_it_keeps_the_function_and_its_name():
    assert (shifted.__name__, shifted.__doc__) == ("shifted", "Add `by`.")
    assert shifted.__wrapped__(1) == 2
    with pytest.raises(TypeError, match="takes a function, not a str"):
        dpx.jit("cpu")


def test_device_chooses_where_it_runs(queue):
    other = dpx.SyclQueue(queue.sycl_context, queue.sycl_device)
    x = dpt.asarray(sample(6), sycl_queue=queue)
    result = dpx.jit(device=other)(shifted)(x)
    assert result.sycl_queue == other
    np.testing.assert_array_equal(dpt.asnumpy(result), sample(6) + 1)


def test_containers_keywords_and_nested_calls():
    Pair = collections.namedtuple("Pair", "low high")

    @dpx.jit
    def f(data, *, mode):
        a, (b, c) = data["a"], data["rest"]
        return {"pair": Pair(shifted(a, by=c), [a * b]), "mode": mode, "twice": 2 * c, "no": None}

    a, b = sample(6), sample(6, seed=1)
    for c in (3.0, 4.0):
        got = f({"a": a, "rest": [b, c]}, mode="fast")
        np.testing.assert_array_equal(got["pair"].low, a + c)
        np.testing.assert_array_equal(got["pair"].high[0], a * b)
        assert (got["mode"], got["twice"], got["no"]) == ("fast", 2 * c, None)


@pytest.mark.parametrize(
    "layout",
    [
        lambda x: x[::-1, ::2],
        lambda x: x.T,
        lambda x: np.broadcast_to(x[0], x.shape),
        lambda x: x.astype(">f4"),
        lambda x: np.frombuffer(b"\0" + x.tobytes(), F, offset=1),
        lambda x: x[:0],
        lambda x: x[1, 2, ...],
    ],
)
def test_any_host_layout(layout):
    x = layout(sample(4, 6))
    np.testing.assert_array_equal(shifted(x), x + 1.0)


def test_numbers_are_arguments_not_constants(traces):
    f = dpx.jit(lambda x, a, n: x * (a / 2 + np.sqrt(F(1) * a)) + n % 3)
    x = sample(6)
    for a, n in [(1.5, 1), (2.5, 5), (9.0, -4)]:
        np.testing.assert_allclose(f(x, a, n), f.__wrapped__(x, a, n), rtol=1e-6, strict=True)
    assert len(traces) == 1


def test_numbers_mix_with_every_kind_of_operand():
    def f(x, a, n):
        scaled = np.arange(6, dtype=F) * a + np.minimum(a, x) + np.where(a > 1, x, 0)
        return scaled + np.roll(x, n) + np.clip(x, a, 9) ** n + x[n] + np.full_like(x, a)

    agrees(f, sample(6), 1.5, 2)


def test_a_number_that_python_needs_is_specialised_on(traces):
    def body(x, steps, axis, limit):
        for _ in range(steps):
            x = x + math.sqrt(steps)
        return (x if limit > 0 else -x).sum(axis=axis) * limit

    f = dpx.jit(body)
    x = sample(4, 6)
    for args in [(1, 0, 1.0), (2, 0, 1.0), (2, 1, 1.0), (2, 1, -1.0), (1, 0, 7.0), (2, 1, -3.0)]:
        np.testing.assert_allclose(f(x, *args), body(x, *args), rtol=1e-6)
    assert len(traces) == 4


def test_captured_values_are_read_on_each_call(monkeypatch):
    settings = types.SimpleNamespace(offset=1.0, bias=dpt.asarray(sample(6)))
    f = dpx.jit(lambda x: x * WEIGHTS[::-1] * SCALE + settings.offset + settings.bias)
    x = sample(6)

    def check():
        expected = x * WEIGHTS[::-1] * SCALE + settings.offset + dpt.asnumpy(settings.bias)
        np.testing.assert_allclose(dpt.asnumpy(f(x)), expected, rtol=1e-6)

    check()
    monkeypatch.setitem(globals(), "WEIGHTS", sample(6, seed=2))
    check()
    WEIGHTS[:] += 1
    settings.bias += 1
    check()
    monkeypatch.setitem(globals(), "SCALE", 5.0)
    check()
    settings.offset = -2.0
    check()


def test_a_captured_dpx_array_can_be_changed_even_when_it_is_also_an_argument():
    total = dpt.zeros(6, dtype=F)

    @dpx.jit
    def f(x):
        total[...] += x
        return x * 1

    f(sample(6))
    np.testing.assert_array_equal(dpt.asnumpy(f(total)), 2 * sample(6))


def test_arrays_made_inside_the_function():
    def helper(n):
        return np.full(n, 2, F)

    def f(x, n):
        out = np.zeros((2, n), dtype=F)
        out[0, 1:] = x[:-1]
        out[1] += np.asarray(x) * np.ones(n, F) + helper(n)
        steps = np.arange(6, dtype=F)
        out += steps
        steps *= 2
        return out + steps + np.array([x.min(), x.max()])[:, None]

    agrees(f, sample(6), 6)
    agrees(f, sample(6, seed=1), 6)


def test_results_do_not_share_memory_with_each_other_or_with_constants():
    f = dpx.jit(lambda x: (x + 1, x + 1, x.copy(), np.arange(3)))
    x = sample(6)
    for result in f(x):
        result[:] = 0
    a, b, _, constant = f(x)
    assert not np.shares_memory(a, b)
    assert constant.tolist() == [0, 1, 2]
    np.testing.assert_array_equal(x, sample(6))


def test_an_argument_that_is_returned_is_itself():
    x = sample(6)
    assert dpx.jit(lambda x: np.add(x, 1, out=x))(x) is x


def update_with_overlap(x):
    x[1:] += x[:-1]
    x[::-1] = x
    x += x.T


def read_before_write(x):
    old, view = x * 2, x[1]
    x[1:3] = 0
    return old + view


def write_to_a_copy(x):
    y, z = x + 1, x + 1
    c = x.copy()
    y[0] = c[:, 1] = 7
    z.T[2] *= 3
    return y + z + c + x


def swap(x):
    x[0], x[1] = x[1].copy(), x[0].copy()
    x[2], x[3] = x[3], x[2]


@pytest.mark.parametrize("f", [update_with_overlap, read_before_write, write_to_a_copy, swap])
def test_updates_behave_as_in_numpy(f):
    agrees(f, sample(5, 5))


def test_single_elements_are_scalars():
    def f(x):
        x[0], x[1] = x[1], x[0]
        first, *_, last = x
        total, count = x[2], (x > 1.5).sum()
        before = total
        total += x[3]
        count /= 4
        product = kept = x @ x
        product += 1
        x[x.argmax()] += 1
        view = x[0, ...]
        view *= 2
        x[-1] = 0
        return x * total + before + count.astype(F) + first + last + kept

    agrees(f, sample(6))


def test_a_long_chain_of_casts():
    def f(x):
        for _ in range(600):
            x = x.astype(np.int32).astype(np.int16)
        return x

    assert dpx.jit(f).lower(np.int16([1, 2])).kernels


@pytest.mark.parametrize("wrap", [lambda x: x, dpt.asarray])
def test_aliased_arguments(wrap):
    def body(a, b):
        a += 1
        a *= b
        return b + 0

    f = dpx.jit(body)
    low, high = np.s_[:4], np.s_[4:]
    for a, b in [(low, high), (low, low), (np.s_[1:5], low), (low, np.s_[3::-1]), (low, high)]:
        expected, x = sample(8), wrap(sample(8))
        np.testing.assert_array_equal(np.asarray(f(x[a], x[b])), body(expected[a], expected[b]))
        np.testing.assert_array_equal(np.asarray(x), expected)


def test_arrays_that_cannot_be_shared_are_written_back():
    x = sample(6).astype(">f4")
    agrees(lambda x: x.__setitem__(np.s_[::2], 0), x)


def test_a_bad_index_raises_on_the_call_that_has_it():
    f = dpx.jit(lambda x, at: x[at] * 2)
    x = sample(6)
    np.testing.assert_array_equal(f(x, np.array([0, -1])), 2 * x[[0, -1]])
    with pytest.raises(IndexError):
        f(x, np.array([0, 6]))


def test_methods():
    class Model:
        def __init__(self):
            self.weights = sample(6)

        @dpx.jit
        def predict(self, x):
            return x + self.weights

    model, x = Model(), sample(6, seed=1)
    for seed in (2, 3):
        np.testing.assert_array_equal(model.predict(x), x + model.weights)
        model.weights = sample(6, seed=seed)


def test_the_cache_is_bounded(traces):
    f = dpx.jit(lambda x: x + 1)
    for n in [*range(2, 300), 299, 2]:
        f(np.ones(n, F))
    assert len(traces) == 298 + 1


def test_threads_share_a_function():
    f = dpx.jit(lambda x, n: sum(x + i for i in range(n)))
    wrong = []

    def work(seed):
        for size, n in np.random.default_rng(seed).integers((2, 1), (60, 4), (40, 2)).tolist():
            x = np.arange(size, dtype=F)
            wrong.append(not np.array_equal(f(x, n), f.__wrapped__(x, n)))

    threads = [threading.Thread(target=work, args=(seed,)) for seed in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert wrong == [False] * 160


def test_copied_arguments_still_overlap_around_an_empty_one(monkeypatch):
    monkeypatch.setenv("DPX_COPY_NUMPY", "1")

    def body(a, nothing, b):
        a += 1
        return b + 0

    x, expected = sample(8), sample(8)
    got = dpx.jit(body)(x[:6], x[1:2][:0], x[2:])
    np.testing.assert_array_equal(got, body(expected[:6], None, expected[2:]))
    np.testing.assert_array_equal(x, expected)
