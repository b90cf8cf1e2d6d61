"""Functions with effects, or that need elements: their Python runs on every call.

Each scenario yields what it observes, and must observe the same without dpx.jit.
"""

import collections
import contextlib
import copy
import dataclasses
import logging
import random
import threading
import types
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.linalg
import scipy.optimize
import scipy.sparse
import scipy.special

import dpx
import dpx.tensor as dpt

F = np.float32
CALLS = 0


def vector(start=1):
    return np.arange(start, start + 4, dtype=F)


def attempt(function, *args):
    try:
        return function(*args)
    except Exception as error:
        return type(error), str(error)


def state(jit):
    global CALLS
    CALLS, items, total = 0, [0.0], 0

    class Clock:
        t = 0.0

        @jit
        def step(self, u):
            self.t += 0.5
            return u + self.t

    @jit
    def with_global(u):
        global CALLS
        CALLS += 1
        return u * CALLS

    @jit
    def with_item(u):
        items[0] += 0.5
        return u + items[0]

    @jit
    def with_nonlocal(u):
        nonlocal total
        total = total + u
        return total

    clock = Clock()
    for _ in range(3):
        yield [f(vector()) for f in (clock.step, with_global, with_item, with_nonlocal)]
        yield clock.t, CALLS, items, total


def an_optimiser(jit):
    class Adam:
        def __init__(self, p):
            self.p, self.m, self.v, self.t = p, np.zeros_like(p), np.zeros_like(p), 0

        @jit
        def step(self, g):
            self.t += 1
            self.m = 0.9 * self.m + 0.1 * g
            self.v = 0.999 * self.v + 0.001 * g * g
            m, v = self.m / (1 - 0.9**self.t), self.v / (1 - 0.999**self.t)
            self.p -= 0.1 * m / (np.sqrt(v) + 1e-8)

    adam = Adam(parameters := vector())
    for k in range(3):
        yield adam.step(vector(k)), vars(adam), parameters, adam.p is parameters


def what_cannot_be_guarded(jit):
    local = threading.local()

    class Frame:
        def __getattribute__(self, name):
            return columns[name]

    class Counter:
        def __get__(self, instance, owner):
            return next(numbers)

    class Holder:
        count = Counter()

    frame, holder, numbers, recent = Frame(), Holder(), iter(range(99)), collections.deque([1])
    functions = [
        jit(lambda x: x * local.gain),
        jit(lambda x: x + frame.a),
        jit(lambda x: x + holder.count),
        jit(lambda x: x + next(numbers)),
        jit(lambda x: x + recent[-1]),
    ]
    for k in range(3):
        local.gain, columns = k, {"a": vector(k)}
        recent.append(k)
        yield [f(vector()) for f in functions]


def random_numbers(jit):
    rng = np.random.default_rng(0)
    random.seed(0)
    np.random.seed(0)
    f = jit(lambda x: x[rng.permutation(4)] + random.randrange(9) + np.random.randint(9))
    shuffled = jit(lambda x: (y := x + 1, rng.shuffle(y), y * 2)[2])
    yield [(f(vector()), shuffled(vector())) for _ in range(3)]


def escapes(jit):
    history, box = [], types.SimpleNamespace()

    @jit
    def f(x):
        y = x + 1
        history.append(x.sum())
        box.y, box.nested = y, {"parts": [(y[:2], 1)]}
        y *= 2
        box.y[0] = -1
        return y, y is box.y

    for k in range(3):
        y, is_same = f(vector(k))
        y[1] = 99
        yield history, box, is_same, y is box.y


def returned_objects(jit):
    @dataclasses.dataclass
    class Result:
        values: object
        extra: list

    @jit
    def f(x):
        y, shared = x * 2, [x + 1]
        return Result(y, shared), types.SimpleNamespace(y=y), lambda: y + 1, shared

    for k in range(2):
        result, box, closure, shared = f(vector(k))
        result.values[0] = 7
        yield vars(result), box, closure(), shared is result.extra


def generators(jit):
    def steps(x):
        for _ in range(2):
            x = x * 2
            yield x

    yield list(jit(lambda x: (row + 1 for row in steps(x + 1)))(vector()))
    yield list(jit(steps)(vector()))


def exits(jit):
    @jit
    def f(x, kind):
        x += 1
        raise kind

    for kind in SystemExit, GeneratorExit, BaseException:
        for x in vector(), dpt.asarray(vector()):
            with pytest.raises(kind):
                f(x, kind)
            yield x


def changed_arguments(jit):
    @jit
    def f(state, log):
        state["a"] += 1
        state["b"] = state["b"] * 2
        del state[log.pop()]
        log += [len(state)]

    for _ in range(2):
        given, log = {"a": vector(), "b": vector(), "c": 0}, ["c"]
        yield f(given, log), given, log


def branches_on_data(jit):
    @jit
    def f(x):
        steps = 0
        while x.max() > 1:
            x, steps = x / 2, steps + 1
        sign = 1 if x[0] > 0.3 or x.sum() < 0 else -1
        return x * sign, steps, float(x[0]), max(x[1], 0.5), x.tolist(), f"{x.sum():.2f}"

    yield f(vector()), f(vector(20)), f(-vector())


def shapes_from_data(jit):
    @jit
    def f(x):
        positive = x[x > 2]
        x[x > 3] = x[x > 3] * 2
        return positive.mean(), np.unique(x // 2), np.nonzero(x > 1), np.zeros(x.argmax(), F)

    yield f(vector()), f(vector(2)[::-1])


def output(jit):
    @jit
    def f(x):
        print("before", x)
        x += 1
        print(f"after {x}", x.sum(), [x[0]], sep="; ")

    yield f(vector()), f(vector())


def other_libraries(jit):
    matrix = scipy.sparse.identity(4, F, format="csr") * 2

    @jit
    def f(x):
        y = matrix @ (x + 1)
        solved = scipy.linalg.solve(np.diag(y), x)
        root = scipy.optimize.brentq(lambda t: float((y - t).sum()), 0, 99)
        return solved * 2, root, copy.deepcopy([y]), np.apply_along_axis(np.sort, 0, -y)

    yield f(vector()), f(vector(3))


def arrays_that_dpx_lacks(jit):
    f = jit(lambda x: (x + x, x[1:], x.copy()))
    yield f(np.array(["a", "b"])), f(np.array([1, 2], object)), f(np.array([1, 2], "m8[s]"))
    yield f(vector().astype(">f4")), f(np.ma.masked_less(vector(), 2))[0].mask


def errors_are_numpys(jit):
    def f(x, y):
        x += 1
        return x + y

    x = vector()
    yield attempt(jit(f), x, np.ones(3, F)), x
    yield attempt(jit(lambda x: x[9]), x), attempt(jit(lambda x: x.nothing), x)
    yield attempt(jit(lambda x: bool(x + 1)), x), attempt(jit(lambda x: len(x.sum())), x)
    yield attempt(jit(lambda x: np.sum(x, out=x[0])), x), attempt(jit(f), x)
    x.flags.writeable = False
    yield attempt(jit(f), x, x)


def a_number_that_does_not_fit(jit):
    @jit
    def f(x, n):
        x += 1
        x *= n
        x += 1

    x = np.ones(4, np.uint8)
    yield [(attempt(f, x, n), x.copy()) for n in (2, 300, 3, -1)]


def handled_errors(jit):
    log = []

    @jit
    def handled(x, at):
        y = x * 2
        try:
            picked = y[at]
            log.append("picked")
        except IndexError:
            picked = y[:1]
        finally:
            log.append("done")
        with contextlib.suppress(IndexError):
            picked = picked + x[at + 1]
        return picked

    @jit
    def unhandled(x, at):
        picked = x[at]
        log.append("after")
        return picked

    for at in ([0, 1], [0, 9], [3, 3]):
        yield handled(vector(), np.array(at)), log
        with contextlib.suppress(IndexError):
            yield unhandled(vector(), np.array(at))
        yield log


def native_code(jit):
    w = dpt.ones(4, dtype=F)
    source = "kernel void twice(global float *x) { x[get_global_id(0)] *= 2; }"
    kernel = dpx.program.create_program_from_source(w.sycl_queue, source).get_sycl_kernel("twice")

    @jit
    def f(a):
        before = a * w
        w.sycl_queue.submit(kernel, [w], [4])
        return before, a * w

    yield [f(vector()) for _ in range(3)]


def other_threads(jit):
    @jit
    def f(x):
        y = x + 1
        with ThreadPoolExecutor(2) as pool:
            sums = list(pool.map(lambda k: (y * k).sum(), range(3)))
        return y + sums[-1]

    yield f(vector()), f(vector(2))


def overlapping_arrays_that_are_copied_apart(jit):
    @jit
    def f(a, b):
        a += 1
        a[1:] *= b[:-1]
        return b + 0

    swapped, wide = np.arange(6).astype(">f4"), np.arange(3 * 10**5, dtype=F).reshape(3, -1)
    for _ in range(2):
        yield f(swapped[1:], swapped[:-1]), swapped
        yield f(wide[:, 0], wide[:, 0]), f(wide[:, 0], wide[:, 1]), wide[:, :2]


def a_loop_over_elements(jit):
    @jit
    def f(u):
        for i in range(1, len(u)):
            if u[i - 1] < 40:
                u[i] += u[i - 1]
        return u * 2

    yield f(np.ones(60, F))


SCENARIOS = [
    state,
    an_optimiser,
    what_cannot_be_guarded,
    random_numbers,
    escapes,
    returned_objects,
    generators,
    exits,
    changed_arguments,
    branches_on_data,
    shapes_from_data,
    output,
    other_libraries,
    arrays_that_dpx_lacks,
    errors_are_numpys,
    a_number_that_does_not_fit,
    handled_errors,
    native_code,
    other_threads,
    overlapping_arrays_that_are_copied_apart,
    a_loop_over_elements,
]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_it_behaves_alike(scenario, behaves_alike, numpy_memory, has_source):
    behaves_alike(scenario)


def test_no_stand_in_escapes_from_a_function_that_dpx_cannot_follow(behaves_alike):
    source = """if True:
        def f(x):
            global last
            last = y = x + 1
            history.append((y.sum(), [y * 2]))
            box.view = y[:2]
            weights[:] += 1
            return y * weights
    """

    def scenario(jit):
        space = {"history": [], "box": types.SimpleNamespace(), "weights": vector()}
        exec(source, space)
        f = jit(space["f"])
        for k in range(2):
            result = f(vector(k))
            space["last"][0] = 9
            yield result, [space[name] for name in ("last", "history", "box", "weights")]

    behaves_alike(scenario)


def test_special_functions_run_on_the_device():
    special = scipy.special

    @dpx.jit(strict=True)
    def f(x):
        return special.erf(x) + special.expit(x) + special.ndtr(x) + special.gammaln(x)

    np.testing.assert_allclose(f(vector()), f.__wrapped__(vector()), rtol=1e-5, strict=True)
    assert len(f.lower(vector()).kernels) == 1


def test_a_long_loop_runs_in_segments(monkeypatch):
    monkeypatch.setattr("dpx.tracing._session.MAX_OPERATIONS", 400)

    @dpx.jit
    def f(x, steps):
        for step in [1] * steps:  # a list, so it is unrolled
            x = (x * 3 + step) % 1000
        return x

    x = np.arange(4)
    assert np.array_equal(f(x, 1000), f.__wrapped__(x, 1000))
    assert "has more than 400 operations" in f.explain(x, 1000)
    assert "is replayed" in f.explain(x, 5)


def test_segments_that_never_repeat(behaves_alike):
    def scenario(jit):
        rng = random.Random(0)

        @jit
        def f(x):
            for _ in range(60):
                for _ in range(6):
                    x = x[::-1] if rng.random() < 0.5 else x + 1
                x[0] = int(x[1]) % 7
            return x

        yield f(np.arange(4))

    behaves_alike(scenario)


def test_frames_are_the_users(caplog):
    @dpx.jit
    def f(x):
        y = x + 1
        logging.getLogger("test").warning("here")
        warnings.warn("there", stacklevel=1)
        return sorted(locals()), y[9]

    line = f.__wrapped__.__code__.co_firstlineno
    with pytest.warns(UserWarning, match="there") as caught, pytest.raises(IndexError) as raised:
        f(vector())
    assert (caplog.records[0].funcName, caplog.records[0].lineno) == ("f", line + 3)
    assert (caught[0].filename, caught[0].lineno) == (__file__, line + 4)
    assert [x.lineno + 1 for x in raised.traceback if x.name == "f"] == [line + 5]
    assert f(np.ones(10, F))[0] == ["x", "y"]
