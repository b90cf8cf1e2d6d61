"""Functions that only read, and change array elements: replayed, and never stale.

Each scenario yields what it observes. It runs with `strict=True`, so going live fails it.
"""

import collections
import dataclasses
import enum
import functools
import itertools
import math
import operator
import types

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt

F = np.float32
SCALE = 2.0
Pair = collections.namedtuple("Pair", "low high")


def vector(start=1):
    return np.arange(start, start + 4, dtype=F)


def captured_array(jit):
    w = np.ones(4, F)
    f = jit(lambda x: x * (2 * w) + w + w[0] + w.sum())
    yield f(vector())
    w[:] = 10
    yield f(vector())
    w = vector()[::-1]
    yield f(vector())


def captured_write(jit):
    t = np.zeros(4, F)

    @jit
    def f(x):
        t[:] = 1
        a = x + t
        t[:] = 5
        np.add(t, x, out=t)
        return a

    yield f(vector()), t
    yield f(t), t
    yield f(t[::-1]), t


def captured_views_that_overlap(jit):
    whole = np.arange(8, dtype=F)
    low, high = whole[:4], whole[4:]

    @jit
    def f():
        low[...] += high
        return whole * 1

    yield f(), f(), whole


def large_containers(jit):
    table, row = {k: float(k) for k in range(5000)}, list(range(5000))
    f = jit(lambda x: x + table[4000] + row[-1] + len(row) + table.get("none", 0))
    yield f(vector())
    table[4000] = -1.0
    yield f(vector())
    row.append(7)
    yield f(vector())
    table["none"] = 3
    yield f(vector())


def containers_that_grow(jit):
    terms, options, flags = [1.0], {}, {"a"}
    f = jit(lambda x: x * sum(terms) + sum(options.values()) + ("b" in flags) + bool(options))
    yield f(vector())
    for change in (lambda: terms.append(2.0), lambda: options.update(a=5), lambda: flags.add("b")):
        change()
        yield f(vector())


def a_global(jit):
    global SCALE
    f = jit(lambda x: x * SCALE)
    for SCALE in (3.0, 3, -0.0, 0.0, 2.0):
        yield 1 / f(np.arange(1, 3)) if SCALE else np.signbit(f(np.arange(1, 3)))


def defaults_and_module_attributes(jit):
    config = types.ModuleType("config")
    config.bias = 1.0

    def helper(x, gain=2.0, *, extra=0):
        return x * gain + config.bias + extra

    f = jit(lambda x: helper(x))
    yield f(vector())
    config.bias = 3.0
    yield f(vector())
    helper.__defaults__ = (5.0,)
    yield f(vector())
    helper.__kwdefaults__["extra"] = 1
    yield f(vector())
    helper.__code__ = (lambda x, gain=0, *, extra=0: x - config.bias).__code__
    yield f(vector())


def classes(jit):
    @dataclasses.dataclass(slots=True)
    class Settings:
        gain: float

    class Base:
        bias = 1.0

        @property
        def gain(self):
            return settings.gain

        @staticmethod
        def half(x):
            return x / 2

        @classmethod
        def offset(cls):
            return cls.bias

    class Model(Base):
        def __init__(self):
            self.__weights = vector()

        @jit
        def predict(self, x):
            return self.half(x) * self.gain * self.__weights + self.bias + self.offset()

    settings, model = Settings(2.0), Model()
    yield model.predict(vector())
    for owner, name in [(settings, "gain"), (Base, "bias"), (model, "bias"), (Model, "bias")]:
        setattr(owner, name, len(name) + len(type(owner).__name__) + 0.5)
        yield model.predict(vector()), Model().predict(vector())
    Model.half = lambda self, x: x
    yield model.predict(vector())


def objects_made_inside(jit):
    @dataclasses.dataclass(frozen=True)
    class Vector:
        x: object
        y: object = 1.0

        def __add__(self, other):
            return Vector(self.x + other.x, self.y + other.y)

        def __rmul__(self, factor):
            return Vector(factor * self.x, factor * self.y)

    @jit
    def f(a):
        total = Vector(a) + 2 * Vector(a, a)
        box = types.SimpleNamespace(value=total.x)
        box.value = box.value * total.y
        return Pair(box.value, Pair(1, a).high)

    yield f(vector()), f(vector(5))


def arguments_in_containers(jit):
    @jit
    def f(data, *more, mode, **rest):
        a, (b, c) = data["a"], data["rest"]
        total = sum(more) + sum(x * k for k, x in enumerate(rest.values()))
        return {"pair": Pair(a + c, [a * b]), "mode": mode, "twice": 2 * c, "total": total}

    for c in (3.0, 4.0, 4):
        yield f({"a": vector(), "rest": [vector(c), c]}, vector(), 1, mode="m", u=vector(), v=c)


def identity(jit):
    w = vector()
    f = jit(lambda x, y: (x + 1 if x is y else x - 1, x is w, np.asarray(x) is x, x[:] is x))
    yield f(vector(), vector()), f(w, w), f(w, vector()), f(vector(), vector())


def what_is_returned_is_itself(jit):
    w, options = vector(), {"a": 1}
    f = jit(lambda x: (np.add(x, 1, out=x), w, options, x[1:], w.T[::2]))
    for x in (vector(), vector(5)):
        same, captured, mapping, view, captured_view = f(x)
        view[0], captured_view[1] = -1, x[0]
        yield same is x, captured is w, mapping is options, x, w


def results_that_share_memory(jit):
    @jit
    def f(x):
        y = x + 1
        return y, y, y[::2], x + 1, np.arange(3), np.array([1, 2])

    for _ in range(2):
        a, b, view, other, *constants = f(vector())
        yield a is b, constants
        view[...] = constants[0][0] = constants[1][0] = 9
        yield a, other


def types_as_numpy_has_them(jit):
    @jit
    def f(x, n):
        y, total = (x + 1).reshape(2, 2).T, x.sum()
        arrays = [isinstance(a, np.ndarray) for a in (x, y, total, x[0], x[0, ...], n)]
        numbers = [np.isscalar(total), type(total) is F, isinstance(n, int), type(n) is int]
        kinds = type(x) is np.ndarray, type(y) is np.ndarray, hasattr(y, "sycl_queue")
        return arrays, numbers, kinds, x.strides, y.strides, x.flags.c_contiguous, len(y)

    yield f(vector(), 3), f(np.arange(8, dtype=F)[::2], 4)


def arrays_without_axes(jit):
    @jit
    def f(x, z):
        total = x.sum()
        kept = total
        total += 1
        z += 1
        made = np.asarray(kept), np.zeros((), F), np.where(kept > 0, z, z), x[:1].reshape(())
        return total, kept, z, z * 2, z[()], z.copy(), kept.astype(int), kept.real, x @ x, made

    yield f(vector(), np.array(1, F)), f(vector(2), np.array(2, F))


def both_kinds_of_array(jit):
    d = dpt.asarray(vector(), usm_type="shared")

    @jit
    def f(x, y):
        copied = dpt.asarray(x)
        copied += 1
        return x * 2, y * 2, x + y, d * d, d + y, np.sin(d), copied, y[0], y.sum(), dpt.ones(2)

    for x in (vector(), vector(2)):
        yield f(x, dpt.asarray(x, usm_type="host")), x


def handled_arithmetic(jit):
    @jit
    def f(x, a):
        try:
            unused = 1 / a  # noqa: F841
        except ZeroDivisionError:
            return -x
        return x * math.sqrt(abs(a))

    yield [f(vector(), a) for a in (2, 0, 4, 0.0, -9.0)]


def tables(jit):
    class Encoder:
        def encode(self, labels):
            counts = np.zeros(4, F)
            counts[1:] += labels[:3]
            return counts

    encoder = Encoder()

    @jit
    def f(labels):
        grid = np.eye(4, dtype=F)
        grid[0, labels] = 7
        return np.eye(3, dtype=F)[labels], grid, encoder.encode(labels), np.array([5, 6, 7])[labels]

    yield f(np.array([0, 2, 2])), f(np.array([1, 0, 1]))


def constants_need_no_device(jit):
    mask = vector() > 2

    @jit
    def f(x):
        count = int(np.prod(np.array(x.shape))) + int(np.arange(4).sum())
        window = np.hanning(4).astype(F) * np.i0(np.arange(4))
        evens = x[np.arange(4) % 2 == 0]
        return sum(x[k] for k in np.arange(2)) * count + window.astype(F), evens, x[mask]

    yield f(vector()), f(vector(3))
    mask[0] = True
    yield f(vector())


def python_at_large(jit):
    weights = {"a": 1, "b": 2}

    def scaled(x):
        for name, weight in sorted(weights.items(), key=lambda item: -item[1]):
            yield name, x * weight

    def counter():
        count = 0

        def step():
            nonlocal count
            count += 1
            return count

        return step

    @jit
    def f(x, n):
        step = counter()
        first, *rest = parts = [x * step() for _ in range(n)]
        named = dict(scaled(x))
        named |= {f"n{n}": functools.reduce(operator.add, rest, first)}
        pairs = [a * b for a, b in itertools.pairwise(reversed(parts))]
        with np.errstate(all="ignore"):
            low = min(n, 3) if 0 < n < 9 and not x.ndim > 1 or n is None else max(n, 0)
        return named, list(map(np.negative, pairs)), functools.partial(np.add, low)(x)

    yield f(vector(), 2), f(vector(), 3)
    weights["a"] = 5
    yield f(vector(), 3)


def enums_and_equal_values(jit):
    Mode = enum.IntEnum("Mode", "UP DOWN", start=0)
    Gain = dataclasses.make_dataclass("Gain", ["value"], frozen=True)
    f = jit(lambda x, mode, gain: x * gain.value + mode.value if mode is Mode.DOWN else -x)
    for mode, value in [(0, 1), (1, 1), (1, True), (1, F(1)), (0, 1)]:
        yield f(np.arange(4, dtype=np.int8), Mode(mode), Gain(value))


def functions_as_arguments(jit):
    f = jit(lambda x, g: g(x))
    for k in range(3):
        w = vector(k)
        yield f(vector(), lambda x, w=w: x + w), f(vector(), np.sin), f(vector(), jit(abs))


SCENARIOS = [
    captured_array,
    captured_write,
    captured_views_that_overlap,
    large_containers,
    containers_that_grow,
    a_global,
    defaults_and_module_attributes,
    classes,
    objects_made_inside,
    arguments_in_containers,
    identity,
    what_is_returned_is_itself,
    results_that_share_memory,
    types_as_numpy_has_them,
    arrays_without_axes,
    both_kinds_of_array,
    handled_arithmetic,
    tables,
    constants_need_no_device,
    python_at_large,
    enums_and_equal_values,
    functions_as_arguments,
]
# Without source, a generator or an assignment to a closure cannot be followed.
NEED_SOURCE = {python_at_large}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_it_is_replayed_and_behaves_alike(scenario, behaves_alike, numpy_memory, has_source):
    behaves_alike(scenario, dpx.jit(strict=has_source or scenario not in NEED_SOURCE))


def test_syntax_that_needs_source(behaves_alike):
    class Base:
        def apply(self, x):
            return x + 1

    class Derived(Base):
        def apply(self, x):
            import numpy
            from numpy import square

            match self.mode:
                case "square" | "power":
                    return square(super().apply(x))
                case _:
                    return numpy.negative(x)

    def scenario(jit):
        model = Derived()
        f = jit(model.apply)
        for model.mode in ("square", "other", "power"):
            yield f(vector())

    behaves_alike(scenario, dpx.jit(strict=True))
