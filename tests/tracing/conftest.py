"""The plain function is the oracle: a scenario is run with and without dpx.jit, and compared."""

import collections
import contextlib
import functools
import io
import types
import warnings

import numpy as np
import pytest

import dpx
import dpx.tensor as dpt
from dpx.tracing import _jit, _source


def snapshot(value, narrowed):
    """Return plain data that is equal for values that a program could not tell apart."""
    kind, of = type(value), functools.partial(snapshot, narrowed=narrowed)
    if kind is dpt.usm_ndarray:
        return "dpx", value.usm_type, of(dpt.asnumpy(value))
    if isinstance(value, np.ndarray | np.generic):
        value = narrowed(value)
        # Four digits: the order of floating-point sums is no part of the contract.
        show = "{:.4g}".format if value.dtype.kind in "fc" else repr
        return type(value), value.dtype, value.shape, list(map(show, np.ravel(value).tolist()))
    if isinstance(value, dict):
        return kind, [(of(key), of(item)) for key, item in value.items()]
    if isinstance(value, list | tuple | collections.deque):
        return kind.__name__, list(map(of, value))
    if kind is types.SimpleNamespace:
        return kind, of(vars(value))
    return kind, f"{value:.4g}" if kind is float else repr(value)


def observed(scenario, jit, narrowed):
    """Return what a scenario yields, each as it is at that moment, and what it prints."""
    with contextlib.redirect_stdout(io.StringIO()) as printed, warnings.catch_warnings():
        warnings.simplefilter("ignore", dpx.HostWarning)
        return [snapshot(x, narrowed) for x in scenario(jit)], printed.getvalue()


@pytest.fixture(scope="session")
def behaves_alike(narrowed):
    """Check a generator function, which takes a decorator and yields what it observes."""

    def check(scenario, jit=dpx.jit):
        expected = observed(scenario, lambda function: function, narrowed)
        assert expected[0]
        assert observed(scenario, jit, narrowed) == expected

    return check


@pytest.fixture(params=["in place", "copied"])
def numpy_memory(request, monkeypatch):
    """Use NumPy's arrays in place where the device can, and through copies as on a GPU."""
    monkeypatch.setenv("DPX_COPY_NUMPY", str(int(request.param == "copied")))


@pytest.fixture(params=["source", "no source"])
def has_source(request, monkeypatch):
    """Let dpx find the source of functions, or not, as for those from `eval`."""
    if request.param == "no source":
        monkeypatch.setattr(_source, "_text", lambda function: "")
        monkeypatch.setattr(_source, "_known", {})
    return request.param == "source"


@pytest.fixture
def traces(monkeypatch):
    """A list that gets an entry for each call that runs a jit function's Python."""
    entries, run = [], _jit.run
    monkeypatch.setattr(_jit, "run", lambda session: (entries.append(None), run(session))[1])
    return entries
