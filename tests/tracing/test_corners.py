"""Corners of Python and NumPy where a stand-in or a missing guard would show.

Each scenario yields what it observes, and must observe the same without dpx.jit.
"""

import collections
import itertools
import sys
import types
import typing

import numpy as np
import pytest

import dpx

F = np.float32


def vector(start=1):
    return np.arange(start, start + 4, dtype=F)


def named_tuples_with_operators(jit):
    scale = 2

    class Point(typing.NamedTuple):
        x: object

        def __add__(self, other):
            return Point(self.x + other.x)

        def __mul__(self, factor):
            return Point(self.x * factor * scale)

        __rmul__ = __mul__

    f = jit(lambda x: [p.x for p in (Point(x) + Point(x), Point(x) * 2, 2 * Point(x))])
    g = jit(lambda x: (Point(x) * x).x)
    for scale in (2, 2, 3):
        yield f(vector(scale)), g(vector()), f(vector(7))


def methods_of_named_tuples(jit):
    State = collections.namedtuple("State", "x rate")
    f = jit(lambda s: s._replace(x=typing.cast(np.ndarray, s.x) * s._asdict()["rate"]))
    for rate in (2.0, 3.0):
        yield f(State(vector(rate), rate))


def loops_over_indices(jit):
    yield jit(lambda x: [x[k] * 2 for k in np.ndindex(x.shape)])(vector().reshape(2, 2))


def attributes_of_numbers(jit):
    f = jit(lambda x, n: (x * getattr(n, "value", n), hasattr(n, "__index__"), n.real))
    for n in (2.0, 3.0, 4):
        yield f(vector(), n)


def scalars_of_a_real_array(jit):
    @jit
    def f(x):
        s = x[0]
        return np.real(s), np.imag(s), np.squeeze(s), np.reshape(s, ()), np.transpose(s), np.copy(s)

    yield f(vector())
    yield jit(lambda x: (np.cov(x), np.isin(x[0], x), np.select([x[0] > 0], [x[1]])))(vector())


def conjugates(jit):
    @jit
    def f(x, z):
        x.conj()[0] = 0
        return z.conj()

    yield f(x := vector(), np.array(1j, np.complex64)), x


def other_kinds_of_number(jit):
    class Rate(float):
        pass

    second = np.timedelta64(1, "s")
    f, g = jit(lambda x, span: x * (span / second)), jit(lambda x, n: x if n > 2 else -x)
    for n in (2, 3):
        yield f(vector(), n * second), g(vector(), Rate(n)), g(vector(), np.longdouble(n))


def rows_chosen_by_data(jit):
    @jit
    def f(table):
        row, column = table[table[:, 0].argmax()], table[:, table[0].argmin()]
        row *= 2
        table[0] = -1
        return column

    yield f(table := vector().reshape(2, 2)), table


def copies_of_ordered_dicts(jit):
    @jit
    def f(parameters):
        changed = parameters.copy()
        changed["w"] = parameters["w"] + 1
        return changed

    yield f(collections.OrderedDict(w=vector()))
    yield f(collections.defaultdict(list, w=vector()))


def repeated_objects(jit):
    @jit
    def f(x):
        items = []
        for same in itertools.repeat(items, 2):
            same.append(x + 1)
        return items

    yield f(vector())


def comparisons_with_objects(jit):
    yield jit(lambda x: (x == None, x != "auto", x[0] == "auto"))(vector())  # noqa: E711


def python_ufuncs(jit):
    factor = [1]
    scaled = np.frompyfunc(lambda a: a * factor[0], 1, 1)
    f = jit(lambda x: x * scaled(2))
    for factor[0] in (1, 3):
        yield f(vector())


def flags_and_methods(jit):
    f = jit(lambda x: x.flags.owndata)
    yield f(vector()), f(vector()[:]), jit(lambda x: x.sum.__name__)(vector())


def floating_point_errors(jit):
    @jit
    def f(x):
        try:
            with np.errstate(divide="raise"):
                y = 1 / x
        except FloatingPointError:
            return None
        return y + 1

    yield f(vector(1)), f(vector(0))


def messages_of_assertions(jit):
    names = {}
    exec("def f(x):\n    assert x.ndim == 2, x.sum()", names)  # pytest rewrites those in this file
    with pytest.raises(AssertionError) as raised:
        jit(names["f"])(vector())
    yield raised.value.args


def scalar_types_and_scalar_powers(jit):
    @jit
    def function(x):
        same, other = F(x), np.int32(x)
        x += 1
        return same, other, (x[0] > 1) ** 2, (x > 1) ** 2

    for start in range(3):
        yield function(vector(start))


def numpy_arrays_filled_from_dpx_arrays(jit):
    function = jit(lambda x: (np.full(2, x[0]), np.full(2, x[0], like=x)))
    for start in range(3):
        yield function(dpx.tensor.asarray(vector(start)))


REPLAYED = [
    scalar_types_and_scalar_powers,
    numpy_arrays_filled_from_dpx_arrays,
    named_tuples_with_operators,
    methods_of_named_tuples,
    loops_over_indices,
    attributes_of_numbers,
    scalars_of_a_real_array,
    conjugates,
]
LIVE = [
    other_kinds_of_number,
    rows_chosen_by_data,
    copies_of_ordered_dicts,
    repeated_objects,
    comparisons_with_objects,
    python_ufuncs,
    flags_and_methods,
    floating_point_errors,
    messages_of_assertions,
]


@pytest.mark.parametrize("scenario", REPLAYED + LIVE)
def test_it_behaves_alike(scenario, behaves_alike, has_source):
    behaves_alike(scenario, dpx.jit(strict=has_source and scenario in REPLAYED))


def test_imported_values_are_guarded(behaves_alike, monkeypatch):
    monkeypatch.setitem(sys.modules, "model_settings", settings := types.ModuleType("settings"))

    def scenario(jit):
        @jit
        def f(x):
            from math import pi

            from model_settings import rate, weights

            return x * rate * pi + weights

        for settings.rate, settings.weights in ((2, vector()), (2, vector(5)), (3, vector(5))):
            yield f(vector())

    behaves_alike(scenario, dpx.jit(strict=True))
