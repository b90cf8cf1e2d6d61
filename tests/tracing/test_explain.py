"""What dpx.jit says of a call: `explain`, `strict=True`, and the warning about the host."""

import types
import warnings

import numpy as np
import pytest
import scipy.linalg

import dpx
import dpx.tensor as dpt

X = np.arange(1, 5, dtype=np.float32)
STATE = types.SimpleNamespace(count=0, log=[])
RNG = np.random.default_rng(0)


def line_of(function, offset=0):
    return f"test_explain.py:{function.__code__.co_firstlineno + offset}"


def counting(x):
    y = x * 2
    STATE.count += 1
    return y + STATE.count


def test_a_replayed_call(traces):
    f, x = dpx.jit(lambda x: np.add(x, np.sin(x), out=x)), X.copy()
    report = f.explain(x)
    assert "is replayed: 2 operations in 1 kernel" in report and "live" not in report
    np.testing.assert_allclose(x, X + np.sin(X), rtol=1e-6)


def test_a_live_call_lists_its_reasons_segments_and_host_calls():
    def f(x):
        for _ in range(3):
            x = x * float(x.sum() + 1)
        return scipy.linalg.toeplitz(x - 1)

    with pytest.warns(dpx.HostWarning):
        report = dpx.jit(f).explain(X)
    assert "runs live, in 4 segments" in report and "replayed" not in report
    assert f"{line_of(f, 2)}: it needs the elements of an array" in report
    assert "run because Python needs the elements of an array (2 times)" in report
    assert f"{line_of(f, 3)}: scipy.linalg" in report.partition("On the host:")[2]


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: x if x.sum() > 0 else -x, "needs the elements of an array"),
        (lambda x: x[x > 1], "needs the elements of an array"),
        (lambda x: STATE.log.append(x), "changes a list that it did not make"),
        (lambda x: setattr(STATE, "count", -1), "changes SimpleNamespace.count"),
        (lambda x: print(x), "calls print, which is not traced"),
        (lambda x: x + RNG.random(), "Generator.random, which is not traced"),
        (lambda x: x.astype(object), "dpx has no dtype object"),
    ],
)
def test_strict_names_the_cause_and_the_line_before_it_happens(function, cause, capsys):
    with pytest.raises(TypeError, match=f"{line_of(function)}: it .*{cause}.*strict=True"):
        dpx.jit(strict=True)(function)(X)
    assert (STATE.log, STATE.count >= 0, capsys.readouterr().out) == ([], True, "")


def test_strict_is_not_silenced_by_a_handler_and_hides_no_other_error():
    def f(x):
        try:
            return float(x[0])
        except TypeError:
            return 0

    with pytest.raises(TypeError, match=line_of(f, 2)):
        dpx.jit(strict=True)(f)(X)
    with pytest.raises(ValueError, match="broadcast"):
        dpx.jit(strict=True)(lambda x: x + x[1:])(X)


def test_each_place_on_the_host_warns_once():
    def f(x):
        for _ in range(2):
            x = scipy.linalg.toeplitz(x)[0]
        print(end="")
        return x.astype(np.longdouble)

    traced = dpx.jit(f)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        traced(X), traced(X)
    places = [(x.category, f"test_explain.py:{x.lineno}") for x in caught]
    assert places == [(dpx.HostWarning, line_of(f, 2)), (dpx.HostWarning, line_of(f, 4))]


def test_a_generator_or_coroutine_warns_once_that_it_runs_on_the_host(has_source):
    def generator(x):
        yield x * 2

    async def coroutine(x):
        return x * 2

    for function in generator, coroutine, lambda x: (row for row in x * 2):
        traced = dpx.jit(function)
        with pytest.warns(dpx.HostWarning, match="runs on the host") as caught:
            for _ in range(2):
                traced(X).close()
        assert [x.filename for x in caught] == [__file__]


def test_lower_takes_a_function_that_is_one_plan():
    assert len(dpx.jit(counting).lower(X).kernels) == 1
    branching = lambda x: x if x.sum() > 0 else -x  # noqa: E731
    with pytest.raises(TypeError, match=f"{line_of(branching)}: .* not one plan"):
        dpx.jit(branching).lower(X)


def test_a_function_is_replayed_again_once_it_settles(traces):
    settings = types.SimpleNamespace(is_counting=True)
    f = dpx.jit(lambda x: counting(x) if settings.is_counting else x * 2)
    for settings.is_counting in [True] * 100 + [False] * 200:
        f(X)
    assert 100 < len(traces) < 200


def test_a_live_function_of_small_dpx_arrays_runs_eagerly(traces):
    f = dpx.jit(counting)
    for size, sessions in [(4, range(1, 10)), (2**22, [40])]:
        traces.clear()
        x, STATE.count = dpt.ones(size, dtype="float32"), 0
        assert [float(f(x)[0]) for _ in range(40)] == list(range(3, 43))
        assert len(traces) in sessions
